//! A value in an expression. Unlike the SDK's, it is small, and mostly needs no allocation.

use std::borrow::Cow;
use std::sync::Arc;

use smol_str::SmolStr;

use super::{
    AttributeType, Builtin, Class, Codec, Decoder, Encoder, Number, Scalar, Value, dynamic,
};
use crate::error::Result;

#[derive(Clone)]
pub enum Literal {
    Text(SmolStr),
    Number(Number),
    Other(Arc<Value>),
}

impl From<Value> for Literal {
    fn from(value: Value) -> Self {
        match (value.as_s(), dynamic::number(&value)) {
            (Ok(text), _) => Self::Text(text.into()),
            (_, Some(number)) => Self::Number(number),
            _ => Self::Other(Arc::new(value)),
        }
    }
}

impl Literal {
    /// The stored form of a value that will sit at level `depth`.
    #[inline]
    pub(crate) fn of<T, C: Codec<T>>(value: &T, depth: usize) -> Result<Self> {
        match C::FORM.class {
            Class::Other | Class::Bytes => {
                Encoder::to_value(depth, |out| C::encode(value, out)).map(Self::from)
            }
            _ => Self::of_scalar(&C::to_scalar(value)?),
        }
    }

    #[inline]
    pub(crate) fn of_scalar(scalar: &Scalar<'_>) -> Result<Self> {
        match scalar {
            Scalar::Text(text) => Ok(Self::Text(SmolStr::new(text))),
            Scalar::Integer { .. } | Scalar::Decimal(_) => scalar.to_number().map(Self::Number),
            _ => scalar.to_value().map(Self::from),
        }
    }

    pub(crate) fn value(&self) -> Cow<'_, Value> {
        match self {
            Self::Text(text) => Cow::Owned(Value::S(text.to_string())),
            Self::Number(number) => Cow::Owned(Value::N(number.to_string())),
            Self::Other(value) => Cow::Borrowed(value),
        }
    }

    pub(crate) fn attribute_type(&self) -> Option<AttributeType> {
        match self {
            Self::Text(_) => Some(AttributeType::S),
            Self::Number(_) => Some(AttributeType::N),
            Self::Other(value) => AttributeType::of(value),
        }
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self, Self::Other(value) if value.is_null())
    }

    /// The bytes that DynamoDB counts.
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Number(number) => number.stored_size(),
            Self::Other(value) => dynamic::size(value),
        }
    }

    #[inline]
    pub(crate) fn encode(&self, out: &mut Encoder) -> Result<()> {
        match self {
            Self::Text(text) => out.string(text),
            Self::Number(number) => out.number(*number),
            Self::Other(value) => return Builtin::encode(&**value, out),
        }
        Ok(())
    }

    pub(crate) fn decode<T>(&self, read: impl FnOnce(Decoder<'_>) -> T) -> T {
        match self {
            Self::Text(text) => read(Decoder::text_value(text)),
            _ => read(Decoder::value(&self.value())),
        }
    }
}
