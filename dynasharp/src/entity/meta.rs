//! What the derive knows about an entity, and the questions that the runtime asks of it.

use super::{Loaded, Rules, VectorMeta, bits};
use crate::error::{Error, Result};
use crate::key::{Fields, Input, KeyAttribute, Parts, PrimaryKey, Template};
use crate::value::{
    AttributeType, Attributes, Class, Encoder, ErasedField, FieldMeta, Message, RecordMeta, Scalar,
    TimeStyle, Value, same_text,
};

pub struct EntityMeta {
    pub name: &'static str,
    pub record: &'static RecordMeta,
    pub sources: &'static [Source],
    pub partition: &'static KeyAttribute,
    pub sort: Option<&'static KeyAttribute>,
    pub indexes: &'static [&'static IndexMeta],
    /// The key attributes of the indexes that are not also the table's, each once.
    pub index_keys: &'static [&'static KeyAttribute],
    /// Those of them that are templates, and so exist only for indexes.
    pub derived_keys: &'static [DerivedKey],
    /// The attribute and the value that tell this entity from those with like keys.
    pub discriminator: Option<(&'static str, &'static str)>,
    /// Text attributes that every item is written with.
    pub constants: &'static [(&'static str, &'static str)],
    /// Whether its keys may coincide with another entity's.
    pub may_share_keys: bool,
    pub ttl: Option<&'static FieldMeta>,
    pub version: Option<&'static Input>,
    /// Where versions start, if not at random.
    pub first_version: Option<u32>,
    pub created_at: Option<&'static Input>,
    pub updated_at: Option<&'static Input>,
    pub rules: Rules,
    /// The derive has reported a mistake, and made up what it lacked.
    pub is_broken: bool,
}

/// A field that keys, stamps or the version read.
pub struct Source {
    pub field: &'static FieldMeta,
    pub codec: &'static dyn ErasedField,
}

/// One access pattern. Several may share a DynamoDB index, each under its own `when`.
pub struct IndexMeta {
    pub name: &'static str,
    pub method: &'static str,
    pub is_global: bool,
    pub partition: &'static [&'static KeyAttribute],
    pub sort: &'static [&'static KeyAttribute],
    pub projected: Projected,
    pub when: Option<When>,
    /// The sources that decide whether an item is in the index.
    pub membership: u64,
    pub vector: Option<&'static VectorMeta>,
}

/// A templated attribute that exists only for indexes.
pub struct DerivedKey {
    pub name: &'static str,
    /// Each access pattern that uses the attribute, with its own template for it.
    pub users: &'static [(&'static IndexMeta, &'static KeyAttribute)],
}

#[derive(Clone, Copy)]
pub enum Projected {
    All,
    /// The keys, these fields, the TTL and the discriminator.
    Include(&'static [&'static FieldMeta]),
    /// The keys and these fields alone, as other code made the index.
    Only(&'static [&'static FieldMeta]),
}

#[derive(Clone, Copy)]
pub struct When {
    /// The predicate and its fields, as written.
    pub text: &'static str,
    pub sources: u64,
    pub test: fn(&dyn Fields) -> Result<bool>,
}

/// What a read can give: an entity, whole or just some `fields`.
#[derive(Clone, Copy)]
pub struct SetMember {
    pub entity: &'static EntityMeta,
    pub fields: Option<&'static [&'static FieldMeta]>,
}

impl SetMember {
    pub(crate) fn read_fields(&self) -> Vec<&'static FieldMeta> {
        self.fields.map_or_else(|| self.entity.record.all_fields(), <[_]>::to_vec)
    }
}

impl IndexMeta {
    pub(crate) fn keys(&self) -> impl Iterator<Item = &'static KeyAttribute> + use<> {
        self.partition.iter().chain(self.sort).copied()
    }

    /// Whether every item of the entity is in the index.
    #[inline(always)]
    fn is_dense(&self) -> bool {
        self.membership == 0 && self.when.is_none()
    }

    /// Whether an item is in the index, as far as the `known` sources tell.
    fn admits(&self, fields: &dyn Fields, known: u64) -> Result<Option<bool>> {
        let mut verdict = Some(true);
        for input in self.keys().flat_map(KeyAttribute::inputs).filter(|input| input.form.optional)
        {
            if input.sources & !known != 0 {
                verdict = None;
            } else if input.read(fields)? == Scalar::Absent {
                return Ok(Some(false));
            }
        }
        match self.when {
            Some(when) if when.sources & !known != 0 => Ok(None),
            Some(when) if !(when.test)(fields)? => Ok(Some(false)),
            _ => Ok(verdict),
        }
    }
}

/// What a templated index attribute must hold.
pub(crate) enum Derived {
    Absent,
    Rendered(&'static KeyAttribute),
    /// That depends on these sources, which are not known.
    Needs(u64),
}

impl DerivedKey {
    /// The sources on which its presence or value depends.
    pub(crate) fn sources(&self) -> u64 {
        self.users.iter().fold(0, |mask, (index, key)| mask | index.membership | key.sources)
    }

    pub(crate) fn serves(&self, index: &str) -> bool {
        self.users.iter().any(|(user, _)| user.name == index)
    }

    /// Its template, if that is the same for every item.
    #[inline(always)]
    pub(crate) fn of_every_item(&self) -> Option<&'static KeyAttribute> {
        self.users.first().filter(|(index, _)| index.is_dense()).map(|(_, key)| *key)
    }

    /// The first access pattern that admits the item decides the attribute.
    pub(crate) fn derive(&self, fields: &dyn Fields, known: u64) -> Result<Derived> {
        for (index, key) in self.users {
            match if index.is_dense() { Some(true) } else { index.admits(fields, known)? } {
                Some(false) => {}
                Some(true) if key.sources & !known == 0 => return Ok(Derived::Rendered(key)),
                Some(true) => return Ok(Derived::Needs(key.sources & !known)),
                None => return Ok(Derived::Needs(index.membership & !known)),
            }
        }
        Ok(Derived::Absent)
    }
}

impl EntityMeta {
    pub(crate) fn table_keys(&self) -> impl Iterator<Item = &'static KeyAttribute> + use<> {
        std::iter::once(self.partition).chain(self.sort)
    }

    /// The keys of the table and of each access pattern, with repeats.
    pub(crate) fn all_keys(&self) -> impl Iterator<Item = &'static KeyAttribute> + use<> {
        self.table_keys().chain(self.indexes.iter().flat_map(|index| index.keys()))
    }

    pub(crate) fn table_key_sources(&self) -> u64 {
        self.table_keys().fold(0, |mask, key| mask | key.sources)
    }

    /// The sources on which any derived key depends.
    pub(crate) fn derived_key_sources(&self) -> u64 {
        self.derived_keys.iter().fold(0, |mask, key| mask | key.sources())
    }

    /// The plain index keys that read as a default where they are missing, and so leave older items
    /// out of their index until the default is written.
    pub(crate) fn defaulted_index_keys(&self) -> impl Iterator<Item = (&'static FieldMeta, Value)> {
        let filters = self.filters().enumerate().filter(|(at, filter)| {
            let mut earlier = self.index_keys.iter().copied().chain(self.filters().take(*at));
            earlier.all(|other| other.name != filter.name)
        });
        let keys = self.index_keys.iter().copied().chain(filters.map(|(_, filter)| filter));
        let fields = keys.filter_map(|key| self.record.field(key.name));
        fields.filter_map(|field| {
            Some((field, (field.missing)().filter(|default| !default.is_null())?))
        })
    }

    /// Where a source can be parsed back from: an attribute, its template and a segment.
    pub(crate) fn homes_of(
        &self,
        source: usize,
    ) -> impl Iterator<Item = (&'static str, &'static Template, usize)> + use<> {
        let dense = self.indexes.iter().filter(|index| index.is_dense());
        let index_keys = dense.flat_map(|index| index.keys());
        self.table_keys().chain(index_keys).filter_map(move |key| {
            let template = key.template()?;
            Some((key.name, template, template.lossless_segment(source)?))
        })
    }

    pub(crate) fn source_of(&self, field: &str) -> Option<usize> {
        self.sources.iter().position(|source| source.field.name == field)
    }

    #[inline(always)]
    pub(crate) fn has_managed_fields(&self) -> bool {
        self.version.is_some() || self.created_at.is_some() || self.updated_at.is_some()
    }

    /// The version and the stamps.
    pub(crate) fn managed_fields(&self) -> impl Iterator<Item = &'static Input> + use<> {
        [self.version, self.created_at, self.updated_at].into_iter().flatten()
    }

    #[inline(always)]
    pub(crate) fn stamp_sources(&self) -> u64 {
        let sources = |stamp: Option<&Input>| stamp.map_or(0, |stamp| stamp.sources);
        sources(self.created_at) | sources(self.updated_at)
    }

    /// The field that the version or a stamp is.
    pub(crate) fn field_of(&self, input: &Input) -> &'static FieldMeta {
        self.sources[input.field.unwrap_or_default()].field
    }

    /// The bit of the source that is stored under this name, or 0.
    pub(crate) fn source_bit(&self, field: &str) -> u64 {
        self.source_of(field).map_or(0, |source| 1 << source)
    }

    /// An input's stored name if it is a field, and otherwise its own.
    pub(crate) fn name_of(&self, input: &Input) -> &'static str {
        input.field.map_or(input.name, |source| self.sources[source].field.name)
    }

    /// Whether some table key does not tell its values.
    #[inline(always)]
    pub(crate) const fn can_be_ambiguous(&self) -> bool {
        self.partition.can_be_ambiguous()
            || matches!(self.sort, Some(sort) if sort.can_be_ambiguous())
    }

    /// Whether anything but its key shows an item to be this entity's.
    pub(crate) fn can_be_told(&self) -> bool {
        self.discriminator.is_some() || self.telling_fields().next().is_some()
    }

    pub(crate) fn has_unescaped_keys(&self) -> bool {
        self.table_keys().filter_map(KeyAttribute::template).any(|template| !template.escapes)
    }

    /// The attributes that every item has, and that so tell it from another entity's.
    pub(crate) fn telling_fields(&self) -> impl Iterator<Item = &'static FieldMeta> + use<> {
        self.record
            .fields
            .iter()
            .copied()
            .filter(|field| !field.key_only && (field.missing)().is_none())
    }

    pub(super) fn has_telling_fields(&self, item: &Attributes) -> bool {
        self.telling_fields().all(|field| field.stored(item).is_some())
    }

    /// The attributes that some sources are read from.
    pub(crate) fn attributes_of(&self, sources: u64) -> Vec<&'static str> {
        let mut names = Vec::new();
        for source in bits(sources) {
            match self.sources[source].field {
                field if field.key_only => {
                    names.extend(self.homes_of(source).map(|(name, ..)| name).next())
                }
                field => field.names().for_each(|name| names.push(name)),
            }
        }
        names
    }

    /// The values in the table key of these fields, if others could give the same key.
    #[inline(always)]
    pub(crate) fn doubtful_parts(&self, fields: &dyn Fields) -> Result<Option<Parts>> {
        if self.can_be_ambiguous() {
            for key in self.table_keys() {
                if key.is_ambiguous(fields)? {
                    if !self.has_unescaped_keys() && !self.can_be_told() {
                        let message = "nothing would tell this item from another entity's with a longer key; store the field, or declare a `discriminator`";
                        return Err(Error::value(message).in_field(key.name));
                    }
                    return Parts::of(self.table_keys(), fields).map(Some);
                }
            }
        }
        Ok(None)
    }

    /// Whether a stored item's table key was made from these values.
    pub(crate) fn has_parts(&self, item: &Attributes, parts: &Parts) -> bool {
        if self.discriminator.is_none() && !self.has_telling_fields(item) {
            return false;
        }
        let fields = Loaded::from_item(self, self.table_key_sources(), item);
        fields
            .and_then(|fields| Parts::of(self.table_keys(), &fields))
            .is_ok_and(|own| own == *parts)
    }

    pub(crate) fn stored_key(&self, item: &Attributes) -> Result<PrimaryKey> {
        let mut json = Vec::new();
        Encoder::to_json_item(&mut json, |map| {
            self.table_keys().try_for_each(|key| key.write_stored(item.get(key.name), map))
        })?;
        Ok(PrimaryKey(json))
    }

    /// Whether an item with this entity's key carries another entity's discriminator.
    pub(crate) fn disowns(&self, item: &Attributes) -> bool {
        self.discriminator.is_some_and(|(name, own)| {
            item.get(name).and_then(|value| value.as_s().ok()).is_none_or(|found| found != own)
        })
    }

    /// Whether the entity writes an attribute of this name.
    pub fn models(&self, name: &str) -> bool {
        self.record.models(name)
            || self.table_keys().chain(self.index_keys.iter().copied()).any(|key| key.name == name)
            || self.fixed_attributes().any(|(attribute, _)| attribute == name)
    }

    /// Takes the name of an `extra` attribute, which is data, out of an error about a whole attribute.
    pub(crate) fn hide_extra(&self, error: Error) -> Error {
        let is_extra = self.record.has_extra
            && !self.is_untyped()
            && error.path().is_some_and(|name| !self.models(name));
        if is_extra { error.without_path().in_entry() } else { error }
    }

    /// The discriminator and the constants.
    #[inline(always)]
    pub(crate) fn fixed_attributes(
        &self,
    ) -> impl Iterator<Item = (&'static str, &'static str)> + use<> {
        self.discriminator.into_iter().chain(self.constants.iter().copied())
    }

    pub(crate) const fn is(&self, other: &Self) -> bool {
        same_text(self.record.id, other.record.id)
    }

    /// The non-key attributes that an index must project, or `None` for all.
    pub(crate) fn projection(&self, index: &IndexMeta) -> Option<Vec<&'static str>> {
        let names = (0..).map_while(|position| self.projected_name(index, position));
        (!matches!(index.projected, Projected::All))
            .then(|| names.filter(|name| !name.is_empty()).collect())
    }

    /// One of those attributes, "" for a position to pass over, or `None` past the last.
    pub(crate) const fn projected_name(
        &self,
        index: &IndexMeta,
        mut position: usize,
    ) -> Option<&'static str> {
        let (Projected::Include(fields) | Projected::Only(fields)) = index.projected else {
            return None;
        };
        let mut at = 0;
        while at < fields.len() && position > fields[at].aliases.len() {
            position -= 1 + fields[at].aliases.len();
            at += 1;
        }
        let name = match (at < fields.len(), position, index.projected) {
            (true, _, _) if fields[at].key_only => "",
            (true, 0, _) => fields[at].name,
            (true, _, _) => fields[at].aliases[position - 1],
            (false, 0, Projected::Include(_)) => {
                if let Some(ttl) = self.ttl {
                    ttl.name
                } else {
                    ""
                }
            }
            (false, 1, Projected::Include(_)) => {
                if let Some((name, _)) = self.discriminator {
                    name
                } else {
                    ""
                }
            }
            _ => return None,
        };
        let is_key = find_key(index.partition, name).is_some()
            || find_key(index.sort, name).is_some()
            || find_key(index.filters(), name).is_some()
            || self.table_key_named(name).is_some();
        Some(if is_key { "" } else { name })
    }

    pub(crate) const fn table_key_named(&self, name: &str) -> Option<&'static KeyAttribute> {
        if same_text(self.partition.name, name) {
            Some(self.partition)
        } else {
            find_key(self.sort.as_slice(), name)
        }
    }

    /// The type of whatever the entity stores under this name, where that is one type.
    pub(crate) const fn attribute_type(&self, name: &str) -> Option<AttributeType> {
        match (
            self.table_key_named(name),
            find_key(self.index_keys, name),
            self.record.field(name),
            self.discriminator,
        ) {
            (Some(key), ..) | (_, Some(key), ..) => key.attribute_type(),
            (_, _, Some(field), _) if !field.key_only => field.form.tag,
            (.., Some((attribute, _))) if same_text(attribute, name) => Some(AttributeType::S),
            _ => None,
        }
    }
}

const fn find_key(keys: &[&'static KeyAttribute], name: &str) -> Option<&'static KeyAttribute> {
    let mut at = 0;
    while at < keys.len() && !same_text(keys[at].name, name) {
        at += 1;
    }
    if at < keys.len() { Some(keys[at]) } else { None }
}

const TIMES: &str = "use `SystemTime`, `jiff::Timestamp`, `chrono::DateTime<Utc>`, `time::OffsetDateTime`, or an `Option` or newtype of one";

/// Checks that run in the compiler, each at the span of the field that it is about.
impl FieldMeta {
    #[track_caller]
    pub const fn check_ttl(&self, has_converter: bool) {
        if !matches!(self.form.class, Class::Epoch { per_second: 1 }) {
            Message::of(&match has_converter {
                true => [
                    "the TTL `",
                    self.name,
                    "` must be stored as epoch seconds: ",
                    "drop its converter, or use `EpochSeconds`",
                ],
                false => ["the TTL `", self.name, "` must be a time: ", TIMES],
            })
            .fail();
        }
    }

    #[track_caller]
    pub const fn check_stamp(&self, is_converted_time: bool) {
        let is_converted = is_converted_time && !matches!(self.form.class, Class::Other)
            || matches!(self.form.class, Class::Time(style) if matches!(style.base(), TimeStyle::Utc));
        if !is_converted && !matches!(self.form.class, Class::Epoch { .. }) {
            Message::of(&["the stamp `", self.name, "` must be a time: ", TIMES]).fail();
        }
    }
}

impl RecordMeta {
    /// Fails the build if a flattened field is stored under a key's or the discriminator's name.
    #[track_caller]
    pub const fn check_free(&self, name: &str) {
        if self.field(name).is_some() {
            Message::of(&[
                "a flattened field is stored as `",
                name,
                "`, which the entity uses too",
            ])
            .fail();
        }
    }
}

impl IndexMeta {
    /// Fails the build if the index is sparse, since the `key_only` field would be lost.
    #[track_caller]
    pub const fn check_holds(&self, field: &str, is_sparse: bool) {
        if is_sparse {
            let advice =
                "` is sparse, and an item outside it would lose the value; store the field";
            Message::of(&["`", field, "` cannot be `key_only`: the index `", self.method, advice])
                .fail();
        }
    }
}
