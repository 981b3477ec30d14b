//! An entity as the derive understands it.

use proc_macro2::{Ident, Span, TokenStream};
use syn::LitStr;

use crate::field::{Field, Storage};
use crate::options::Options;
use crate::record::Record;

pub struct Entity<'a> {
    pub record: Record<'a>,
    /// The flattened structs' fields that keys use. Their positions follow the record's.
    pub inner: Vec<Field>,
    pub options: Options,
    pub inputs: Vec<Input>,
    pub partition: Key,
    pub sort: Option<Key>,
    pub indexes: Vec<Index>,
    pub uniques: Vec<Unique>,
    pub style: Style,
    pub constants: Vec<(LitStr, LitStr)>,
    pub discriminator: Option<(String, String)>,
    /// The position of the TTL field.
    pub ttl: Option<usize>,
    pub first_version: Option<u32>,
    /// The positions of the version's and the stamps' inputs.
    pub version: Option<usize>,
    pub created_at: Option<usize>,
    pub updated_at: Option<usize>,
}

pub struct Unique {
    pub method: Ident,
    pub key: Key,
}

/// How all of an entity's templates are written.
#[derive(Clone, Copy)]
pub struct Style {
    pub delimiter: char,
    pub escapes: bool,
    pub case: Case,
}

impl Style {
    /// Claims are ours alone, so an entity's options for other programs' keys do not apply to them.
    pub const OF_CLAIMS: Self = Self { delimiter: '#', escapes: true, case: Case::Kept };
}

#[derive(Clone, Copy, PartialEq)]
pub enum Case {
    Kept,
    Lower,
    Upper,
}

/// A field, a nested field, or a function of fields.
pub struct Input {
    pub name: String,
    pub span: Span,
    /// The positions of the fields that it reads.
    pub fields: Vec<usize>,
    pub origin: Origin,
}

pub enum Origin {
    /// The names that lead on from the field, if any.
    Field(Vec<String>),
    Computed {
        ty: TokenStream,
        function: TokenStream,
    },
}

impl Input {
    pub fn whole_field(&self) -> Option<usize> {
        matches!(&self.origin, Origin::Field(path) if path.is_empty()).then(|| self.fields[0])
    }
}

#[derive(Clone)]
pub struct Key {
    pub attribute: String,
    pub form: KeyForm,
    /// Where it was declared.
    pub at: TokenStream,
}

#[derive(Clone, PartialEq)]
pub enum KeyForm {
    /// The position of an input.
    Plain(usize),
    Template {
        text: String,
        segments: Vec<Segment>,
    },
}

#[derive(Clone, Default, PartialEq)]
pub struct Segment {
    pub prefix: String,
    pub slot: Option<Slot>,
    pub suffix: String,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Slot {
    pub input: usize,
    pub format: Format,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Default,
    Raw,
    Lower,
    Upper,
    Fold,
    Digits(u8, u8),
    Time(u8),
    ExactTime(u8),
}

impl Format {
    pub fn is_lossless(self) -> bool {
        matches!(self, Self::Default | Self::Raw | Self::Digits(..) | Self::ExactTime(_))
    }
}

impl Key {
    pub fn is_plain(&self) -> bool {
        matches!(self.form, KeyForm::Plain(_))
    }

    /// The values in the key, in order. A plain key has one.
    pub fn slots(&self) -> Vec<Slot> {
        match &self.form {
            KeyForm::Plain(input) => vec![Slot { input: *input, format: Format::Default }],
            KeyForm::Template { segments, .. } => {
                segments.iter().filter_map(|segment| segment.slot).collect()
            }
        }
    }
}

pub struct Index {
    pub method: Ident,
    pub name: String,
    pub is_global: bool,
    pub partition: Vec<Key>,
    pub sort: Vec<Key>,
    /// `Include` or `Only`, and the positions of the fields; `None` for all.
    pub projection: Option<(Ident, Vec<usize>)>,
    /// The positions of the fields, and the predicate.
    pub when: Option<(Vec<usize>, TokenStream)>,
    pub vector: Option<VectorIndex>,
}

pub struct VectorIndex {
    /// The position of the vector's field, and where it is named.
    pub field: usize,
    pub at: Ident,
    pub distance: Ident,
    pub filters: Vec<Key>,
}

impl Index {
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.partition.iter().chain(&self.sort)
    }

    pub fn filters(&self) -> &[Key] {
        self.vector.as_ref().map_or(&[], |vector| &vector.filters)
    }
}

/// The items in order of first appearance.
pub fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

impl Entity<'_> {
    pub fn field(&self, position: usize) -> &Field {
        let fields = &self.record.fields;
        fields.get(position).unwrap_or_else(|| &self.inner[position - fields.len()])
    }

    pub fn table_keys(&self) -> impl Iterator<Item = &Key> {
        std::iter::once(&self.partition).chain(&self.sort)
    }

    pub fn all_keys(&self) -> impl Iterator<Item = &Key> {
        self.table_keys().chain(self.indexes.iter().flat_map(Index::keys))
    }

    /// The attributes that the entity writes beside its fields.
    pub fn own_attributes(&self) -> Vec<&String> {
        let templated = self.all_keys().filter(|key| !key.is_plain()).map(|key| &key.attribute);
        distinct(templated.chain(self.discriminator.iter().map(|(attribute, _)| attribute)))
    }

    pub fn fields_of<'k>(&self, keys: impl Iterator<Item = &'k Key>) -> Vec<usize> {
        distinct(keys.flat_map(Key::slots).flat_map(|slot| self.inputs[slot.input].fields.clone()))
    }

    pub fn when_fields(&self) -> impl Iterator<Item = usize> {
        self.indexes
            .iter()
            .filter_map(|index| index.when.as_ref())
            .flat_map(|(fields, _)| fields.iter().copied())
    }

    /// The fields that the runtime reads with their types.
    pub fn sources(&self) -> Vec<usize> {
        distinct(
            self.inputs
                .iter()
                .flat_map(|input| input.fields.iter().copied())
                .chain(self.when_fields()),
        )
    }

    /// Whether a template holds the whole field without loss.
    pub fn holds_exactly(&self, key: &Key, field: usize) -> bool {
        !key.is_plain()
            && self.style.case == Case::Kept
            && key.slots().iter().any(|slot| {
                slot.format.is_lossless() && self.inputs[slot.input].whole_field() == Some(field)
            })
    }

    /// Whether a `key_only` field is read from this key.
    pub fn is_parsed(&self, key: &Key) -> bool {
        let in_table_key = |field| self.table_keys().any(|key| self.holds_exactly(key, field));
        let is_table_key = self.table_keys().any(|own| own.attribute == key.attribute);
        self.key_only_fields()
            .any(|field| self.holds_exactly(key, field) && (is_table_key || !in_table_key(field)))
    }

    pub fn key_only_fields(&self) -> impl Iterator<Item = usize> {
        (0..self.record.fields.len())
            .filter(|position| self.field(*position).storage == Storage::KeyOnly)
    }

    /// Where a `key_only` time is held only to the second or finer, that format must hold it exactly.
    pub fn make_times_exact(&mut self) {
        for field in self.key_only_fields().collect::<Vec<_>>() {
            if self.all_keys().any(|key| self.holds_exactly(key, field)) {
                continue;
            }
            let indexes = self
                .indexes
                .iter_mut()
                .flat_map(|index| index.partition.iter_mut().chain(&mut index.sort));
            for key in std::iter::once(&mut self.partition).chain(&mut self.sort).chain(indexes) {
                let KeyForm::Template { segments, .. } = &mut key.form else { continue };
                for slot in segments.iter_mut().filter_map(|segment| segment.slot.as_mut()) {
                    if let (Format::Time(len @ 19..), true) =
                        (slot.format, self.inputs[slot.input].whole_field() == Some(field))
                    {
                        slot.format = Format::ExactTime(len);
                    }
                }
            }
        }
    }

    /// The indexes with no `when` from which a field can be parsed back.
    pub fn indexes_holding(&self, field: usize) -> impl Iterator<Item = (usize, &Index)> {
        let holds = move |index: &Index| {
            index.when.is_none() && index.keys().any(|key| self.holds_exactly(key, field))
        };
        self.indexes.iter().enumerate().filter(move |(_, index)| holds(index))
    }
}
