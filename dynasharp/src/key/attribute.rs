//! Key attributes and their values.

use smol_str::{SmolStr, SmolStrBuilder};

use super::{Fields, Input, Template};
use crate::error::{Error, Result};
use crate::value::{
    AttributeType, Builtin, Class, Codec, Literal, MapWriter, Message, Number, Scalar, Value,
};

/// One attribute of a table's or an index's key.
pub struct KeyAttribute {
    pub name: &'static str,
    pub form: KeyForm,
    /// 1,024 bytes if it is anywhere a sort key, else 2,048.
    pub max_len: usize,
    /// The sources that the value depends on.
    pub sources: u64,
}

#[derive(Clone, Copy)]
pub enum KeyForm {
    /// A field's own attribute.
    Plain(&'static Input),
    Template(&'static Template),
    /// An attribute of an untyped item.
    Untyped,
}

const KEY_TYPES: &str =
    "use text, an integer, a decimal, bytes, a time, a unit enum or a newtype of one";

impl KeyForm {
    #[track_caller]
    pub const fn plain(input: &'static Input) -> Self {
        let is_scalar =
            matches!(input.form.tag, Some(AttributeType::S | AttributeType::N | AttributeType::B));
        if !is_scalar {
            let problem = "` cannot be a key, since it is not stored as S, N or B: ";
            Message::of(&["`", input.name, problem, KEY_TYPES]).fail();
        }
        Self::Plain(input)
    }
}

impl Input {
    /// Fails the build unless the input can be in a table's key. The types that no key can hold
    /// are left to the checks of plain keys and slots, so that each mistake gives one error.
    #[track_caller]
    pub const fn check_table_key(&self, is_plain: bool) {
        let problem = match (self.form.class, is_plain) {
            _ if self.form.optional => {
                "it is optional, and every item needs its key; drop the `Option`"
            }
            (Class::Float, true) => "floats are inexact; use an integer or a decimal",
            _ => return,
        };
        Message::of(&["`", self.name, "` cannot be in the table's key: ", problem]).fail();
    }
}

impl KeyAttribute {
    #[inline(always)]
    pub(crate) const fn template(&self) -> Option<&'static Template> {
        match self.form {
            KeyForm::Template(template) => Some(template),
            _ => None,
        }
    }

    pub(crate) const fn attribute_type(&self) -> Option<AttributeType> {
        match self.form {
            KeyForm::Plain(input) => input.form.tag,
            KeyForm::Template(_) => Some(AttributeType::S),
            KeyForm::Untyped => None,
        }
    }

    pub(crate) fn inputs(&self) -> impl Iterator<Item = &'static Input> + use<> {
        let plain = if let KeyForm::Plain(input) = self.form { Some(input) } else { None };
        let slots = self.template().into_iter().flat_map(Template::slots);
        plain.into_iter().chain(slots.map(|slot| slot.input))
    }

    /// Writes the attribute that these fields give.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn write(&self, fields: &dyn Fields, map: &mut MapWriter<'_>) -> Result<()> {
        match self.form {
            KeyForm::Template(template) => map.composed_string(
                self.name,
                #[inline(always)]
                |out| {
                    let start = out.len();
                    template.render_fields(fields, out)?;
                    self.check_len(out.len() - start)
                },
            ),
            KeyForm::Plain(input) => self.write_scalar(&input.read(fields)?, map),
            KeyForm::Untyped => self.write_stored(fields.attribute(self.name), map),
        }
    }

    /// Writes the attribute as an item has it.
    pub(crate) fn write_stored(
        &self,
        value: Option<&Value>,
        map: &mut MapWriter<'_>,
    ) -> Result<()> {
        let scalar = match value.map(Builtin::to_scalar) {
            Some(Ok(Scalar::Bool(_) | Scalar::Absent)) => Err(not_a_key()),
            Some(scalar) => scalar,
            None => Err(Error::value("the key attribute is missing")),
        };
        self.write_scalar(&scalar.map_err(|error| error.in_field(self.name))?, map)
    }

    #[inline]
    fn write_scalar(&self, scalar: &Scalar<'_>, map: &mut MapWriter<'_>) -> Result<()> {
        self.check(scalar)?;
        map.attribute(self.name, |out| scalar.encode(out))
    }

    /// Fails if DynamoDB would refuse the value for its length.
    #[inline(always)]
    pub(crate) fn check(&self, scalar: &Scalar<'_>) -> Result<()> {
        match scalar {
            Scalar::Text(text) => self.check_len(text.len()),
            Scalar::Bytes(bytes) => self.check_len(bytes.len()),
            _ => Ok(()),
        }
    }

    /// Fails unless a stored value of this type and size can be the attribute's.
    pub(crate) fn check_stored(&self, tag: Option<AttributeType>, size: usize) -> Result<()> {
        match tag {
            Some(AttributeType::S | AttributeType::N | AttributeType::B) => self.check_len(size),
            _ => Err(not_a_key().in_field(self.name)),
        }
    }

    pub(crate) fn value(&self, fields: &dyn Fields) -> Result<KeyValue> {
        self.value_from(&mut |input| input.read(fields))
    }

    pub(crate) fn value_from<'a>(
        &self,
        value_of: &mut dyn FnMut(&'static Input) -> Result<Scalar<'a>>,
    ) -> Result<KeyValue> {
        self.checked(match self.form {
            KeyForm::Template(template) => {
                let mut text = SmolStrBuilder::new();
                template.render(value_of, &mut text)?;
                KeyValue::S(text.finish())
            }
            KeyForm::Plain(input) => {
                KeyValue::new(value_of(input)?).map_err(|error| error.in_field(self.name))?
            }
            KeyForm::Untyped => return Err(Error::request("an untyped key has no fields")),
        })
    }

    pub(crate) fn checked(&self, value: KeyValue) -> Result<KeyValue> {
        self.check_len(value.len()).map(|()| value)
    }

    #[inline(always)]
    pub(crate) fn check_len(&self, len: usize) -> Result<()> {
        if (1..=self.max_len).contains(&len) { Ok(()) } else { Err(self.wrong_len(len)) }
    }

    #[cold]
    fn wrong_len(&self, len: usize) -> Error {
        let template = self.template().map(|t| format!(" `{}`", t.text)).unwrap_or_default();
        let max = self.max_len;
        Error::value(format!("the key{template} has {len} bytes, and must have 1 to {max}"))
            .in_field(self.name)
    }
}

fn not_a_key() -> Error {
    Error::value("a key must be text, a number or bytes")
}

/// The value of one key attribute, ordered as DynamoDB orders it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum KeyValue {
    S(SmolStr),
    N(Number),
    B(Vec<u8>),
}

impl KeyValue {
    pub(crate) fn new(scalar: Scalar<'_>) -> Result<Self> {
        match scalar {
            Scalar::Integer { .. } | Scalar::Decimal(_) => scalar.to_number().map(Self::N),
            Scalar::Bytes(bytes) => Ok(Self::B(bytes.into_owned())),
            Scalar::Bool(_) => Err(not_a_key()),
            _ => Ok(Self::S(SmolStr::new(scalar.into_text()?))),
        }
    }

    pub(crate) fn from_value(value: &Value) -> Result<Self> {
        Self::new(Builtin::to_scalar(value)?)
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::S(text) => text.len(),
            Self::N(_) => 1,
            Self::B(bytes) => bytes.len(),
        }
    }

    pub(crate) fn as_text(&self) -> Option<&str> {
        if let Self::S(text) = self { Some(text) } else { None }
    }

    pub(crate) fn into_value(self) -> Value {
        match self {
            Self::S(text) => Value::S(text.into()),
            Self::N(number) => Value::N(number.to_string()),
            Self::B(bytes) => Value::B(bytes.into()),
        }
    }
}

impl From<KeyValue> for Literal {
    #[inline]
    fn from(key: KeyValue) -> Self {
        match key {
            KeyValue::S(text) => Self::Text(text),
            KeyValue::N(number) => Self::Number(number),
            bytes => bytes.into_value().into(),
        }
    }
}
