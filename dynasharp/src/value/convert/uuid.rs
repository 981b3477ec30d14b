//! UUIDs, in lower case or upper.

use uuid::Uuid;

use super::{ConvertError, Converter};
use crate::error::Result;
use crate::value::codec::builtin;
use crate::value::{
    AttributeType, Builtin, Class, Codec, Decoder, Encoder, Form, Marks, Scalar, Spellings, kind,
};

/// A UUID in upper case, as Apple's platforms and SQL Server write it.
///
/// ```
/// use dynasharp::convert::UpperUuid;
/// use dynasharp::prelude::*;
///
/// #[derive(DynamoEntity)]
/// struct Phone {
///     #[dynamo(partition_key, with = UpperUuid)]
///     id: uuid::Uuid,
/// }
///
/// let item = Phone { id: uuid::Uuid::max() }.to_item()?;
/// assert_eq!(item["id"], AttributeValue::S("FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF".into()));
/// # Ok::<(), dynasharp::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct UpperUuid;

pub struct InUpperCase(Uuid);

impl Converter<Uuid> for UpperUuid {
    type Stored = InUpperCase;
    const ONE_SPELLING: bool = true;

    fn store(value: &Uuid) -> Result<InUpperCase, ConvertError> {
        Ok(InUpperCase(*value))
    }

    fn load(stored: InUpperCase) -> Result<Uuid, ConvertError> {
        Ok(stored.0)
    }
}

/// With and without hyphens, in braces and as a URN, each in both cases.
fn other_spellings(ours: &str) -> Vec<String> {
    let forms = |id: Uuid| {
        let (simple, braced, urn) = (id.simple(), id.braced(), id.urn());
        format!("{id:x} {id:X} {simple:x} {simple:X} {braced:x} {braced:X} {urn:x} {urn:X}")
    };
    let all = Uuid::try_parse(ours).map(forms).unwrap_or_default();
    let mut others: Vec<_> =
        all.split_whitespace().filter(|text| *text != ours).map(str::to_owned).collect();
    others.dedup();
    others
}

macro_rules! uuids {
    ($($uuid:ty: $name:literal, $encode:ident, $lacks:expr, $wrap:expr, $unwrap:expr;)*) => {$(
        builtin!($uuid);

        impl Codec<$uuid> for Builtin {
            type Kind = kind::Ordinal;
            const FORM: Form = Form {
                spellings: Spellings::Few(other_spellings),
                marks: Some(&Marks { len: 36, has: &[], lacks: &$lacks }),
                ..Form::new(AttributeType::S, Class::Text).only($name)
            };

            fn encode(value: &$uuid, out: &mut Encoder) -> Result<()> {
                out.string($unwrap(value).hyphenated().$encode(&mut Uuid::encode_buffer()));
                Ok(())
            }

            fn decode(input: &mut Decoder<'_>) -> Result<$uuid> {
                Self::from_scalar(Scalar::Text(input.string()?))
            }

            fn to_scalar(value: &$uuid) -> Result<Scalar<'_>> {
                let text = $unwrap(value).hyphenated().$encode(&mut Uuid::encode_buffer()).to_owned();
                Ok(Scalar::Text(text.into()))
            }

            fn from_scalar(scalar: Scalar<'_>) -> Result<$uuid> {
                Uuid::try_parse(&scalar.into_text()?).map($wrap).map_err(|_| Scalar::unfit("a UUID"))
            }
        }
    )*};
}

uuids! {
    Uuid: "S uuid", encode_lower, ["A", "B", "C", "D", "E", "F"], Uuid::from, Uuid::clone;
    InUpperCase: "S upper-case uuid", encode_upper, ["a", "b", "c", "d", "e", "f"], InUpperCase, (|id: &InUpperCase| id.0);
}
