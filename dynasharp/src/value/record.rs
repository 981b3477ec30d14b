//! Struct fields: their metadata, and the steps that derived code calls.

use std::any::Any;

use super::codec::missing_value;
use super::decoder::FieldCursor;
use super::dynamic::sorted;
use super::{
    Attributes, Builtin, Codec, Decoder, Encoder, Form, MapWriter, Message, Scalar, Shape, Value,
    same_text,
};
use crate::error::{Error, Result};

/// A struct stored as named attributes.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be flattened",
    label = "needs a struct with named fields, or an enum with a `tag`, that derives `DynamoValue`"
)]
pub trait Record: Sized + 'static {
    const RECORD: &'static RecordMeta;

    fn write(&self, map: &mut MapWriter<'_>) -> Result<()>;

    fn read(input: &mut Decoder<'_>) -> Result<Self>;
}

pub struct RecordMeta {
    /// Tells types apart within one build. It is never stored.
    pub id: &'static str,
    pub fields: &'static [&'static FieldMeta],
    pub flattened: &'static [&'static RecordMeta],
    pub has_extra: bool,
    /// The `flattened` are an enum's variants, of which an item has one.
    pub is_enum: bool,
}

impl RecordMeta {
    /// The field stored under `name`, now or by an alias.
    pub(crate) const fn field(&self, name: &str) -> Option<&'static FieldMeta> {
        let mut at = 0;
        while at < self.fields.len() {
            if self.fields[at].answers_to(name) {
                return Some(self.fields[at]);
            }
            at += 1;
        }
        at = 0;
        while at < self.flattened.len() {
            if let Some(field) = self.flattened[at].field(name) {
                return Some(field);
            }
            at += 1;
        }
        None
    }

    /// Visits the fields, flattened ones included.
    pub(crate) fn each_field(&self, visit: &mut dyn FnMut(&'static FieldMeta)) {
        self.fields.iter().for_each(|field| visit(field));
        self.flattened.iter().for_each(|record| record.each_field(visit));
    }

    pub(crate) fn all_fields(&self) -> Vec<&'static FieldMeta> {
        let mut fields = Vec::new();
        self.each_field(&mut |field| fields.push(field));
        fields
    }

    /// Fails the build if the flattened struct at `position` clashes with what precedes it.
    #[track_caller]
    pub const fn check_flattened(&self, position: usize) {
        let (earlier, rest) = self.flattened.split_at(position);
        if rest[0].has_extra {
            Message::of(&[match self.is_enum {
                true => "a variant beside a `tag` cannot have an `extra` field; add `content = \"..\"`, or drop it",
                false => "a flattened struct cannot have an `extra` field; move it here",
            }])
            .fail();
        }
        // Variants may have the same names, since an item has only one of them.
        let earlier = if self.is_enum { &[] } else { earlier };
        if let Some(name) = rest[0].name_shared_with(&Self { flattened: earlier, ..*self }) {
            Message::of(&["two fields are stored as `", name, "`; `rename` one of them"]).fail();
        }
    }

    const fn name_shared_with(&self, other: &Self) -> Option<&'static str> {
        let mut at = 0;
        while at < self.fields.len() {
            let field = self.fields[at];
            let mut spelling = 0;
            while spelling <= field.aliases.len() {
                let name = if spelling == 0 { field.name } else { field.aliases[spelling - 1] };
                if other.field(name).is_some() {
                    return Some(name);
                }
                spelling += 1;
            }
            at += 1;
        }
        at = 0;
        while at < self.flattened.len() {
            if let Some(name) = self.flattened[at].name_shared_with(other) {
                return Some(name);
            }
            at += 1;
        }
        None
    }
}

#[derive(Clone, Copy)]
pub struct FieldMeta {
    /// The stored name.
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub form: Form,
    /// Held only in a key, with no attribute of its own.
    pub key_only: bool,
    /// The stored form of what a missing attribute reads as.
    pub missing: fn() -> Option<Value>,
    pub shape: fn() -> Shape,
    /// The name as JSON, with its colon.
    pub(crate) quoted: &'static str,
}

impl FieldMeta {
    pub(crate) const fn answers_to(&self, name: &str) -> bool {
        let mut at = 0;
        while at < self.aliases.len() && !same_text(self.aliases[at], name) {
            at += 1;
        }
        at < self.aliases.len() || same_text(self.name, name)
    }

    /// The stored name, then the aliases: the order in which a read tries them.
    pub(crate) fn names(&self) -> impl DoubleEndedIterator<Item = &'static str> + use<> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }

    #[cold]
    pub(crate) fn not_found(&self) -> Error {
        let expected = self.form.tag.map_or("a value", |tag| tag.as_str());
        Error::decode(format!("expected {expected}, found no attribute"))
    }

    /// This field's attribute in `map`, under whichever name it has there.
    pub(crate) fn stored<'a>(&self, map: &'a Attributes) -> Option<&'a Value> {
        self.names().find_map(|name| map.get(name))
    }
}

/// A field's codec as a constant. Naming the codec once gives one error for a type with none.
pub struct FieldCodec<T> {
    pub meta: FieldMeta,
    pub encode: fn(&T, &mut Encoder) -> Result<()>,
    pub decode: fn(&mut Decoder<'_>) -> Result<T>,
    pub to_scalar: fn(&T) -> Result<Scalar<'_>>,
    from_scalar: fn(Scalar<'_>) -> Result<T>,
    is_absent: fn(&T) -> bool,
    missing: fn() -> Option<T>,
    default: Option<fn() -> T>,
}

impl<T> FieldCodec<T> {
    #[track_caller]
    pub const fn new<C: Codec<T>>(name: &'static str, quoted: &'static str) -> Self {
        if let Some(flaw) = C::FORM.flaw {
            Message::of(&["`", name, "` cannot be stored: ", flaw]).fail();
        }
        Self {
            meta: FieldMeta {
                name,
                aliases: &[],
                form: C::FORM,
                key_only: false,
                missing: missing_value::<T, C>,
                shape: C::shape,
                quoted,
            },
            encode: C::encode,
            decode: C::decode,
            to_scalar: C::to_scalar,
            from_scalar: C::from_scalar,
            is_absent: C::is_absent,
            missing: C::missing,
            default: None,
        }
    }

    pub const fn aliases(mut self, aliases: &'static [&'static str]) -> Self {
        self.meta.aliases = aliases;
        self
    }

    pub const fn key_only(mut self) -> Self {
        self.meta.key_only = true;
        self
    }

    /// `stored` must give [`stored_default`](Self::stored_default) of the result.
    #[track_caller]
    pub const fn default(
        mut self,
        default: fn() -> T,
        stored: fn() -> Option<Value>,
        is_custom: bool,
    ) -> Self {
        if !self.meta.form.omissible {
            self.default = Some(default);
            self.meta.form.is_required = false;
            self.meta.missing = stored;
        } else if is_custom {
            let advice = "` cannot have a default: `None` and empty sets are stored as nothing, and would read back as it";
            Message::of(&["`", self.meta.name, advice]).fail();
        }
        self
    }

    pub fn stored_default(&self) -> Option<Value> {
        Encoder::to_value(1, |out| (self.encode)(&self.absent()?, out)).ok()
    }

    #[inline(always)]
    pub fn write(&self, value: &T, map: &mut MapWriter<'_>) -> Result<()> {
        if self.meta.form.omissible && (self.is_absent)(value) {
            return Ok(());
        }
        map.field(&self.meta, |out| (self.encode)(value, out))
    }

    #[inline(always)]
    pub fn read(&self, slot: &mut Option<T>, input: &mut Decoder<'_>) -> Result<()> {
        *slot = Some(self.present(input).map_err(|error| error.in_field(self.meta.name))?);
        Ok(())
    }

    #[inline(always)]
    fn present(&self, input: &mut Decoder<'_>) -> Result<T> {
        match self.default {
            Some(default) if input.null()? => Ok(default()),
            _ => (self.decode)(input),
        }
    }

    /// The value read into `slot`, or else under an alias in the map just read, or the default.
    #[inline(always)]
    pub fn finish<'a>(
        &self,
        slot: Option<T>,
        input: &Decoder<'a>,
        read: &FieldCursor<'a>,
    ) -> Result<T> {
        match slot {
            Some(value) => Ok(value),
            None => self
                .look_further(input.before(read))
                .map_err(|error| error.in_field(self.meta.name)),
        }
    }

    fn look_further(&self, start: Decoder<'_>) -> Result<T> {
        for alias in self.meta.aliases {
            if let Some(mut input) = start.find(alias)? {
                return self.present(&mut input);
            }
        }
        self.absent()
    }

    fn absent(&self) -> Result<T> {
        self.default
            .map(|default| default())
            .or_else(self.missing)
            .ok_or_else(|| self.meta.not_found())
    }

    /// What the field reads as in an item.
    pub fn read_from(&self, item: &Attributes) -> Result<T> {
        self.read_or_default(self.meta.stored(item).map(Decoder::value))
    }

    fn read_or_default(&self, stored: Option<Decoder<'_>>) -> Result<T> {
        let value = match stored {
            Some(mut stored) => self.present(&mut stored),
            None => self.absent(),
        };
        value.map_err(|error| error.in_field(self.meta.name))
    }

    pub(crate) fn parse(&self, scalar: Scalar<'_>) -> Result<T> {
        (self.from_scalar)(scalar).map_err(|error| error.in_field(self.meta.name))
    }
}

/// A field's codec without its type, for the fields that keys are made from.
pub trait ErasedField: Sync {
    fn load(&self, stored: Option<Decoder<'_>>) -> Result<Box<dyn Any>>;

    fn load_scalar(&self, scalar: Scalar<'_>) -> Result<Box<dyn Any>>;

    fn store(&self, value: &dyn Any) -> Result<Value>;
}

impl<T: 'static> ErasedField for FieldCodec<T> {
    fn load(&self, stored: Option<Decoder<'_>>) -> Result<Box<dyn Any>> {
        Ok(Box::new(self.read_or_default(stored)?))
    }

    fn load_scalar(&self, scalar: Scalar<'_>) -> Result<Box<dyn Any>> {
        Ok(Box::new(self.parse(scalar)?))
    }

    fn store(&self, value: &dyn Any) -> Result<Value> {
        let value =
            value.downcast_ref().ok_or_else(|| Error::request("the field has another type"));
        Encoder::to_value(1, |out| (self.encode)(value?, out))
            .map_err(|e| e.in_field(self.meta.name))
    }
}

/// The type of a field that keeps unmodelled attributes.
#[diagnostic::on_unimplemented(
    message = "an `extra` field cannot be a `{Self}`",
    label = "use `dynasharp::Item` or `HashMap<String, AttributeValue>`"
)]
pub trait Extra: From<Attributes> {
    fn attributes(&self) -> &Attributes;

    /// Gathers the attributes of the map at `start` that `is_modelled` does not claim.
    fn gather(mut start: Decoder<'_>, is_modelled: &dyn Fn(&str) -> bool) -> Result<Self> {
        let mut extra = Attributes::new();
        let mut entries = start.entries()?;
        while let Some(name) = start.next_entry(&mut entries)? {
            if is_modelled(&name) {
                start.skip()?;
            } else {
                extra.insert(name.into(), Builtin::decode(&mut start).map_err(Error::in_entry)?);
            }
        }
        Ok(extra.into())
    }

    fn spread(&self, map: &mut MapWriter<'_>, is_modelled: &dyn Fn(&str) -> bool) -> Result<()> {
        match self.attributes().keys().find(|name| is_modelled(name)) {
            Some(name) => Err(Error::value("`extra` holds a modelled attribute").in_field(name)),
            // Their names are data, which errors leave out.
            None => sorted(self.attributes())
                .try_for_each(|(name, value)| map.entry(name, |out| Builtin::encode(value, out))),
        }
    }
}

#[diagnostic::do_not_recommend]
impl Extra for Attributes {
    fn attributes(&self) -> &Attributes {
        self
    }
}

impl RecordMeta {
    pub fn models(&self, name: &str) -> bool {
        self.field(name).is_some()
    }
}
