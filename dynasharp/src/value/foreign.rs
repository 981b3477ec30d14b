//! Codecs of other crates' types, behind features.

#[cfg(feature = "rust_decimal")]
mod with_rust_decimal {
    use rust_decimal::Decimal;

    use crate::error::Result;
    use crate::value::codec::builtin;
    use crate::value::{
        AttributeType, Builtin, Class, Codec, Decoder, Form, Math, Number, Scalar, kind,
    };

    builtin!(Decimal);

    impl Codec<Decimal> for Builtin {
        type Kind = kind::Numeric;
        // DynamoDB adds with 38 digits, and `Decimal` could read only 28 of them.
        const FORM: Form =
            Form { math: Math::Checked, ..Form::new(AttributeType::N, Class::Decimal) }
                .only("N decimal");

        fn decode(input: &mut Decoder<'_>) -> Result<Decimal> {
            Self::from_scalar(Scalar::Decimal(Self::decode(input)?))
        }

        fn to_scalar(value: &Decimal) -> Result<Scalar<'_>> {
            let mantissa = value.mantissa();
            Number::new(mantissa < 0, mantissa.unsigned_abs(), -i64::from(value.scale()))
                .map(Scalar::Decimal)
        }

        fn from_scalar(scalar: Scalar<'_>) -> Result<Decimal> {
            let number = scalar.to_number()?;
            (number.scaled(-(number.scale() as i32)))
                .and_then(|units| Decimal::try_from_i128_with_scale(units, number.scale()).ok())
                .ok_or_else(|| Scalar::unfit("a `Decimal` without rounding"))
        }
    }
}

#[cfg(feature = "json")]
mod with_serde_json {
    use serde_json::Value as Json;

    use crate::error::{Error, Result};
    use crate::value::codec::builtin;
    use crate::value::collections::decode_list;
    use crate::value::{
        AttributeType as Type, Builtin, Codec, Decoder, Encoder, Form, Native, Number, Scalar, kind,
    };

    builtin!(Json);

    impl Codec<Json> for Builtin {
        type Kind = kind::Opaque;
        const FORM: Form = Form::ANY;

        fn encode(value: &Json, out: &mut Encoder) -> Result<()> {
            match value {
                Json::Null => out.null(),
                Json::Bool(flag) => out.bool(*flag),
                // Through text, which is the same with and without `arbitrary_precision`.
                Json::Number(number) => out.number(number.to_string().parse()?),
                Json::String(text) => out.string(text),
                Json::Array(list) => {
                    out.list(list.len(), |at, out| Self::encode(&list[at], out))?
                }
                Json::Object(entries) => out.map(entries.len(), |map| {
                    (entries.iter())
                        .try_for_each(|(name, value)| map.entry(name, |o| Self::encode(value, o)))
                })?,
            }
            Ok(())
        }

        fn decode(input: &mut Decoder<'_>) -> Result<Json> {
            Ok(match input.peek()? {
                Type::Null => input.skip().map(|()| Json::Null)?,
                Type::Bool => Json::Bool(input.bool()?),
                Type::S => Json::String(input.string()?.into_owned()),
                Type::N => {
                    let exact: Number = Self::decode(input)?;
                    (exact.to_string().parse::<serde_json::Number>().ok())
                        .filter(|number| number.to_string().parse().ok() == Some(exact))
                        .ok_or_else(|| Scalar::unfit("a JSON number without rounding"))?
                        .into()
                }
                Type::L | Type::Ss | Type::Ns => Json::Array(decode_list::<Json, Native>(input)?),
                Type::M => {
                    let mut object = serde_json::Map::new();
                    let mut entries = input.entries()?;
                    while let Some(name) = input.next_entry(&mut entries)? {
                        object.insert(name.into(), Self::decode(input).map_err(Error::in_entry)?);
                    }
                    Json::Object(object)
                }
                Type::B | Type::Bs => return Err(Scalar::unfit("JSON, which has no bytes")),
            })
        }
    }
}
