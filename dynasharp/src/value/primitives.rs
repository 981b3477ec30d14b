//! Codecs of text, numbers, booleans and bytes.

use std::borrow::Cow;
use std::num::NonZero;
use std::sync::Arc;

use aws_sdk_dynamodb::primitives::Blob;

use super::codec::builtin;
use super::{
    AttributeType as Type, Builtin, Class, Codec, Decoder, Encoder, Form, Math, Native, Number,
    Scalar, kind,
};
use crate::error::{Error, ErrorKind, Result};

/// A stored number, exactly.
pub(super) fn parse_number(text: &str) -> Result<Number> {
    text.parse().map_err(|error: Error| error.with_kind(ErrorKind::Decode))
}

macro_rules! texts {
    ($($text:ty),*) => {$(
        builtin!($text);
        impl Codec<$text> for Builtin {
            type Kind = kind::Text;
            const FORM: Form = Form::new(Type::S, Class::Text);

            #[inline]
            fn encode(value: &$text, out: &mut Encoder) -> Result<()> {
                out.string(value);
                Ok(())
            }

            #[inline(always)]
            fn decode(input: &mut Decoder<'_>) -> Result<$text> {
                Ok(input.string()?.into_owned().into())
            }

            #[inline]
            fn to_scalar<'a>(value: &'a $text) -> Result<Scalar<'a>> {
                Ok(Scalar::Text(Cow::Borrowed(value)))
            }

            fn from_scalar(scalar: Scalar<'_>) -> Result<$text> {
                Ok(scalar.into_text()?.into_owned().into())
            }
        }
    )*};
}
texts!(String, Box<str>, Arc<str>, Cow<'static, str>);

builtin!(char, bool, Number);

impl Codec<char> for Builtin {
    type Kind = kind::Ordinal;
    const FORM: Form = Form::new(Type::S, Class::Text).only("S char");

    fn decode(input: &mut Decoder<'_>) -> Result<char> {
        Self::from_scalar(Scalar::Text(input.string()?))
    }

    fn to_scalar(value: &char) -> Result<Scalar<'_>> {
        Ok(Scalar::Text(value.to_string().into()))
    }

    fn from_scalar(scalar: Scalar<'_>) -> Result<char> {
        scalar.into_text()?.parse().map_err(|_| Scalar::unfit("a single character"))
    }
}

impl Codec<bool> for Builtin {
    type Kind = kind::Opaque;
    const FORM: Form = Form::new(Type::Bool, Class::Bool);

    #[inline]
    fn encode(value: &bool, out: &mut Encoder) -> Result<()> {
        out.bool(*value);
        Ok(())
    }

    #[inline]
    fn decode(input: &mut Decoder<'_>) -> Result<bool> {
        input.bool()
    }

    #[inline]
    fn to_scalar(value: &bool) -> Result<Scalar<'_>> {
        Ok(Scalar::Bool(*value))
    }

    fn from_scalar(scalar: Scalar<'_>) -> Result<bool> {
        match scalar {
            Scalar::Bool(flag) => Ok(flag),
            _ => Err(Scalar::unfit("bool")),
        }
    }
}

impl Codec<Number> for Builtin {
    type Kind = kind::Numeric;
    const FORM: Form = Form::new(Type::N, Class::Decimal);

    fn decode(input: &mut Decoder<'_>) -> Result<Number> {
        parse_number(&input.number()?)
    }

    fn to_scalar(value: &Number) -> Result<Scalar<'_>> {
        Ok(Scalar::Decimal(*value))
    }

    fn from_scalar(scalar: Scalar<'_>) -> Result<Number> {
        scalar.to_number()
    }
}

#[inline(never)]
fn any_integer<T: std::str::FromStr>(input: &mut Decoder<'_>) -> Result<T>
where
    Builtin: Codec<T>,
{
    let text = input.number()?;
    text.parse().or_else(|_| Builtin::from_scalar(Scalar::Decimal(parse_number(&text)?)))
}

macro_rules! integers {
    ($($integer:ident: $kind:ident, $digits:literal;)*) => {$(
        builtin!($integer, NonZero<$integer>);
        impl Codec<$integer> for Builtin {
            type Kind = kind::$kind;
            const FORM: Form = Form {
                math: Math::bounded($integer::MIN as i128, $integer::MAX as u128),
                byte: $integer::MAX as u128 == 255,
                ..Form::new(Type::N, Class::Integer { digits: $digits })
            };

            #[inline]
            fn encode(value: &$integer, out: &mut Encoder) -> Result<()> {
                if $digits > 38 {
                    return Self::to_scalar(value)?.encode(out);
                }
                out.number_text(itoa::Buffer::new().format(*value));
                Ok(())
            }

            #[inline(always)]
            fn decode(input: &mut Decoder<'_>) -> Result<$integer> {
                input.short_integer().map_or_else(|| any_integer(input), Ok)
            }

            #[inline]
            fn to_scalar(value: &$integer) -> Result<Scalar<'_>> {
                Ok(Scalar::Integer {
                    negative: value.cmp(&0).is_lt(),
                    magnitude: value.abs_diff(0) as u128,
                })
            }

            fn from_scalar(scalar: Scalar<'_>) -> Result<$integer> {
                scalar.to_integer().ok_or_else(|| Scalar::unfit(stringify!($integer)))
            }
        }

        impl Codec<NonZero<$integer>> for Builtin {
            type Kind = kind::Numeric;
            const FORM: Form = Form {
                math: match $integer::MIN {
                    0 => Math::bounded(1, $integer::MAX as u128),
                    _ => Math::Checked,
                },
                ..Form::new(Type::N, Class::Integer { digits: $digits })
            };

            fn decode(input: &mut Decoder<'_>) -> Result<NonZero<$integer>> {
                Self::from_scalar(Scalar::Decimal(Self::decode(input)?))
            }

            fn to_scalar(value: &NonZero<$integer>) -> Result<Scalar<'_>> {
                Self::to_scalar(&value.get()).map(Scalar::into_owned)
            }

            fn from_scalar(scalar: Scalar<'_>) -> Result<NonZero<$integer>> {
                (scalar.to_integer().and_then(NonZero::new))
                    .ok_or_else(|| Scalar::unfit(concat!("a non-zero ", stringify!($integer))))
            }
        }
    )*};
}

// `usize` and `isize` have the key width of 64 bits on every target.
integers! {
    u8: Byte, 3; u16: Numeric, 5; u32: Numeric, 10; u64: Numeric, 20; u128: Numeric, 39;
    i8: Numeric, 3; i16: Numeric, 5; i32: Numeric, 10; i64: Numeric, 19; i128: Numeric, 39;
    usize: Numeric, 20; isize: Numeric, 19;
}

/// Refuses a number that would become infinite, or zero.
fn parse_float<T: std::str::FromStr + Into<f64> + Copy>(text: &str, name: &str) -> Result<T> {
    let is_zero = || parse_number(text).is_ok_and(|exact| exact == Number::ZERO);
    let fits = |value: f64| value.is_finite() && (value != 0.0 || is_zero());
    text.parse().ok().filter(|value: &T| fits((*value).into())).ok_or_else(|| Scalar::unfit(name))
}

/// A float's shortest text, in the range where that is plain decimal and surely fits.
#[inline(always)]
pub(super) fn plain_text<T: zmij::Float + Into<f64> + Copy>(
    value: T,
    buffer: &mut zmij::Buffer,
) -> Option<&str> {
    let text = (1e-4..1e7).contains(&value.into().abs()).then(|| buffer.format_finite(value))?;
    Some(text.strip_suffix(".0").unwrap_or(text))
}

macro_rules! floats {
    ($($float:ident: $math:ident;)*) => {$(
        builtin!($float);
        impl Codec<$float> for Builtin {
            type Kind = kind::Numeric;
            const FORM: Form = Form { math: Math::$math, ..Form::new(Type::N, Class::Float) }.only(concat!("N ", stringify!($float)));

            fn encode(value: &$float, out: &mut Encoder) -> Result<()> {
                match plain_text(*value, &mut zmij::Buffer::new()) {
                    Some(text) => out.number_text(text),
                    None => Self::to_scalar(value)?.encode(out)?,
                }
                Ok(())
            }

            fn decode(input: &mut Decoder<'_>) -> Result<$float> {
                parse_float(&input.number()?, stringify!($float))
            }

            fn to_scalar(value: &$float) -> Result<Scalar<'_>> {
                if !value.is_finite() {
                    return Err(Error::value("DynamoDB cannot hold NaN or infinity"));
                }
                zmij::Buffer::new().format_finite(*value).parse().map(Scalar::Decimal)
            }

            fn from_scalar(scalar: Scalar<'_>) -> Result<$float> {
                parse_float(&scalar.into_text()?, stringify!($float))
            }
        }
    )*};
}
floats! { f32: Checked; f64: Float; }

/// Bytes from B, or from the list of numbers that serde-based mappers write.
pub(super) fn decode_bytes(input: &mut Decoder<'_>) -> Result<Vec<u8>> {
    match input.peek()? {
        Type::L => super::collections::decode_list::<u8, Native>(input),
        Type::Null => input.skip().map(|()| Vec::new()),
        _ => input.binary(),
    }
}

macro_rules! byte_strings {
    ($($bytes:ty),*) => {$(
        builtin!($bytes);
        impl Codec<$bytes> for Builtin {
            type Kind = kind::Binary;
            const FORM: Form = Form::new(Type::B, Class::Bytes);

            fn decode(input: &mut Decoder<'_>) -> Result<$bytes> {
                decode_bytes(input).map(<$bytes>::from)
            }

            fn missing() -> Option<$bytes> {
                Some(Vec::new().into())
            }

            fn to_scalar(value: &$bytes) -> Result<Scalar<'_>> {
                Ok(Scalar::Bytes(Cow::Borrowed(value.as_ref())))
            }

            fn from_scalar(scalar: Scalar<'_>) -> Result<$bytes> {
                match scalar {
                    Scalar::Bytes(bytes) => Ok(bytes.into_owned().into()),
                    _ => Err(Scalar::unfit("bytes")),
                }
            }
        }
    )*};
}
byte_strings!(bytes::Bytes, Blob);
