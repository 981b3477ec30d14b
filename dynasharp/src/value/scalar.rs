//! Single values in the form that keys, map keys and arithmetic work on.

use std::borrow::Cow;

use super::{Class, Encoder, Moment, Number, TimeStyle, Value};
use crate::error::{Error, Result};

#[derive(Clone, Debug, PartialEq)]
pub enum Scalar<'a> {
    Absent,
    Text(Cow<'a, str>),
    Integer { negative: bool, magnitude: u128 },
    Decimal(Number),
    Bool(bool),
    Bytes(Cow<'a, [u8]>),
    Time(Moment, TimeStyle),
}

impl<'a> Scalar<'a> {
    pub(crate) fn integer(value: i128) -> Self {
        Self::Integer { negative: value < 0, magnitude: value.unsigned_abs() }
    }

    #[inline]
    pub fn into_owned(self) -> Scalar<'static> {
        match self {
            Self::Absent => Scalar::Absent,
            Self::Text(text) => Scalar::Text(text.into_owned().into()),
            Self::Integer { negative, magnitude } => Scalar::Integer { negative, magnitude },
            Self::Decimal(number) => Scalar::Decimal(number),
            Self::Bool(flag) => Scalar::Bool(flag),
            Self::Bytes(bytes) => Scalar::Bytes(bytes.into_owned().into()),
            Self::Time(moment, style) => Scalar::Time(moment, style),
        }
    }

    pub(crate) fn borrowed(&self) -> Scalar<'_> {
        match self {
            Self::Text(text) => Scalar::Text(Cow::Borrowed(text)),
            Self::Bytes(bytes) => Scalar::Bytes(Cow::Borrowed(bytes)),
            other => other.clone(),
        }
    }

    pub(crate) fn to_number(&self) -> Result<Number> {
        match *self {
            Self::Integer { negative, magnitude } => match u64::try_from(magnitude) {
                Ok(small) if negative => Ok(-Number::from(small)),
                Ok(small) => Ok(small.into()),
                Err(_) => Number::new(negative, magnitude, 0),
            },
            Self::Decimal(number) => Ok(number),
            _ => Err(Error::value("the value is not a number")),
        }
    }

    pub(crate) fn to_integer<T: TryFrom<i128> + TryFrom<u128>>(&self) -> Option<T> {
        let (negative, magnitude) = match *self {
            Self::Integer { negative, magnitude } => (negative, magnitude),
            Self::Decimal(number) => (number.is_negative(), number.magnitude_in(0)?),
            _ => return None,
        };
        if negative {
            T::try_from(0_i128.checked_sub_unsigned(magnitude)?).ok()
        } else {
            T::try_from(magnitude).ok()
        }
    }

    #[inline(always)]
    pub(crate) fn encode(&self, out: &mut Encoder) -> Result<()> {
        match self {
            Self::Absent => out.null(),
            Self::Text(text) => out.string(text),
            Self::Integer { .. } | Self::Decimal(_) => out.number(self.to_number()?),
            Self::Bool(flag) => out.bool(*flag),
            Self::Bytes(bytes) => out.binary(bytes),
            Self::Time(moment, style) => out.time(&moment.text(*style)?),
        }
        Ok(())
    }

    pub(crate) fn to_value(&self) -> Result<Value> {
        Encoder::to_value(1, |out| self.encode(out))
    }

    /// The lossless text of a map key or a raw key segment.
    pub(crate) fn into_text(self) -> Result<Cow<'a, str>> {
        Ok(match self {
            Self::Absent => return Err(Error::value("a key cannot be made from `None`")),
            Self::Text(text) => text,
            Self::Integer { negative: true, magnitude } => format!("-{magnitude}").into(),
            Self::Integer { magnitude, .. } => magnitude.to_string().into(),
            Self::Decimal(number) => number.to_string().into(),
            Self::Bool(flag) => if flag { "true" } else { "false" }.into(),
            Self::Bytes(bytes) => bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
            Self::Time(moment, style) => moment.text(style)?.as_str().to_owned().into(),
        })
    }

    /// Passes the text of a set's member, which is not bytes, to `take`.
    #[inline(always)]
    pub(super) fn with_text(self, take: impl FnOnce(&str)) -> Result<()> {
        match self {
            Self::Text(text) => take(&text),
            Self::Integer { negative: false, magnitude } if magnitude <= u64::MAX.into() => {
                take(itoa::Buffer::new().format(magnitude as u64))
            }
            Self::Integer { .. } => take(&self.to_number()?.to_string()),
            other => take(&other.into_text()?),
        }
        Ok(())
    }

    /// The inverse of [`into_text`](Self::into_text).
    pub(crate) fn from_text(text: Cow<'a, str>, class: Class) -> Result<Self> {
        let unfit =
            |expected: &str| Error::decode(format!("expected {expected}, found other text"));
        Ok(match class {
            Class::Text | Class::Other => Self::Text(text),
            Class::Integer { .. } | Class::Epoch { .. } => {
                let digits = text.strip_prefix('-');
                let magnitude = digits.unwrap_or(&text).parse().map_err(|_| unfit("an integer"))?;
                Self::Integer { negative: digits.is_some() && magnitude != 0, magnitude }
            }
            Class::Decimal | Class::Float => {
                Self::Decimal(text.parse().map_err(|_| unfit("a number"))?)
            }
            Class::Bool => Self::Bool(text.parse().map_err(|_| unfit("`true` or `false`"))?),
            Class::Bytes => {
                let byte = |at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
                let bytes: Option<Vec<u8>> = (0..text.len()).step_by(2).map(byte).collect();
                Self::Bytes(bytes.ok_or_else(|| unfit("hexadecimal bytes"))?.into())
            }
            Class::Time(style) => Self::Time(Moment::parse(&text, style)?, style),
        })
    }

    /// Orders two scalars of one class by value.
    pub(crate) fn compare(&self, other: &Self) -> Option<std::cmp::Ordering> {
        match (self, other) {
            (Self::Time(a, _), Self::Time(b, _)) => Some(a.cmp(b)),
            (Self::Text(a), Self::Text(b)) => Some(a.cmp(b)),
            (Self::Bytes(a), Self::Bytes(b)) => Some(a.cmp(b)),
            _ => Some(self.to_number().ok()?.cmp(&other.to_number().ok()?)),
        }
    }

    #[cold]
    pub(crate) fn unfit(expected: &str) -> Error {
        Error::decode(format!("the stored value does not fit {expected}"))
    }
}
