//! Codecs of the types that `#[derive(DynamoValue)]` describes.

use std::borrow::Cow;
use std::marker::PhantomData;

use super::kind::{self, Kind};
use super::{
    AttributeType as Type, Class, Codec, Decoder, DynamoValue, Encoder, FieldCodec, Form, Native,
    Record, Scalar, Shape, Spellings, Tagging, Value,
};
use crate::error::{Error, Result};

/// Stores a struct as a map.
pub struct AsStruct;

impl<T: Record> Codec<T> for AsStruct {
    type Kind = kind::Struct<T>;
    const FORM: Form = Form::new(Type::M, Class::Other);

    #[inline]
    fn encode(value: &T, out: &mut Encoder) -> Result<()> {
        out.map(T::RECORD.fields.len(), |map| value.write(map))
    }

    #[inline]
    fn decode(input: &mut Decoder<'_>) -> Result<T> {
        T::read(input)
    }

    fn shape() -> Shape {
        Shape::Record(T::RECORD)
    }
}

/// A struct's field that a key template can reach. `NAME` is a hash of its Rust name.
#[diagnostic::on_unimplemented(
    message = "a key template names a field that `{Self}` does not offer",
    note = "the struct must derive `DynamoValue`, and the field must be as visible as the struct and have no converter"
)]
pub trait Member<const NAME: u64> {
    type Type: 'static;
    const FIELD: &'static FieldCodec<Self::Type>;
    const OPTIONAL: bool = false;

    fn get(&self) -> Option<&Self::Type>;
}

#[diagnostic::do_not_recommend]
impl<T: Member<NAME>, const NAME: u64> Member<NAME> for Option<T> {
    type Type = T::Type;

    const FIELD: &'static FieldCodec<T::Type> = T::FIELD;
    const OPTIONAL: bool = true;

    fn get(&self) -> Option<&T::Type> {
        self.as_ref()?.get()
    }
}

pub trait Newtype: 'static {
    type Inner: 'static;

    fn new(inner: Self::Inner) -> Self;

    fn inner(&self) -> &Self::Inner;
}

/// Stores a newtype or a pointer as `C` stores its content.
pub struct AsNewtype<C>(PhantomData<C>);

impl<T: Newtype, C: Codec<T::Inner>> Codec<T> for AsNewtype<C> {
    type Kind = <C::Kind as Kind>::Wrapped;
    const FORM: Form = Form { byte: false, ..C::FORM };

    #[inline]
    fn encode(value: &T, out: &mut Encoder) -> Result<()> {
        C::encode(value.inner(), out)
    }

    #[inline]
    fn decode(input: &mut Decoder<'_>) -> Result<T> {
        C::decode(input).map(T::new)
    }

    fn missing() -> Option<T> {
        C::missing().map(T::new)
    }

    fn is_absent(value: &T) -> bool {
        C::is_absent(value.inner())
    }

    fn to_scalar(value: &T) -> Result<Scalar<'_>> {
        C::to_scalar(value.inner())
    }

    fn to_bound(value: &T) -> Result<Scalar<'_>> {
        C::to_bound(value.inner())
    }

    fn from_scalar(scalar: Scalar<'_>) -> Result<T> {
        C::from_scalar(scalar).map(T::new)
    }

    fn shape() -> Shape {
        C::shape()
    }
}

pub struct VariantMeta {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub payload: Option<fn() -> Shape>,
}

impl VariantMeta {
    pub(crate) fn answers_to(&self, name: &str) -> bool {
        self.name == name || self.aliases.contains(&name)
    }
}

fn is_known(variants: &[VariantMeta], name: &str) -> bool {
    variants.iter().any(|variant| variant.answers_to(name))
}

pub(super) fn would_not_round_trip() -> Error {
    Error::value(
        "the variant is stored just as an earlier or a known variant is, and would read back as it",
    )
}

#[cold]
pub fn unknown_variant(variants: &[VariantMeta]) -> Error {
    let names: Vec<_> = variants.iter().map(|variant| variant.name).collect();
    Error::decode(format!("expected one of the variants {}, found another", names.join(", ")))
}

/// An enum whose variants hold no data, apart from a catch-all.
pub trait Labels: Sized + 'static {
    const ID: &'static str;
    const VARIANTS: &'static [VariantMeta];
    const OPEN: bool;

    /// The stored name; `Err` holds that of the catch-all.
    fn label(&self) -> Result<&'static str, &str>;

    fn from_label(label: &str) -> Option<Self>;
}

/// Stores such an enum as its variant's name.
pub struct AsLabel;

impl<T: Labels> Codec<T> for AsLabel {
    type Kind = kind::Opaque;
    const FORM: Form = {
        let mut at = 0;
        while at < T::VARIANTS.len() && T::VARIANTS[at].aliases.is_empty() {
            at += 1;
        }
        let aliases = |name: &str| {
            let variant = T::VARIANTS.iter().filter(|variant| variant.name == name);
            variant.flat_map(|variant| variant.aliases).map(|alias| (*alias).to_owned()).collect()
        };
        let spellings =
            if at < T::VARIANTS.len() { Spellings::Few(aliases) } else { Spellings::One };
        Form { spellings, ..Form::new(Type::S, Class::Text) }
    };

    #[inline]
    fn decode(input: &mut Decoder<'_>) -> Result<T> {
        T::from_label(&input.string()?).ok_or_else(|| unknown_variant(T::VARIANTS))
    }

    #[inline]
    fn to_scalar(value: &T) -> Result<Scalar<'_>> {
        match value.label() {
            Err(other) if is_known(T::VARIANTS, other) => Err(would_not_round_trip()),
            Ok(label) | Err(label) => Ok(Scalar::Text(Cow::Borrowed(label))),
        }
    }

    fn from_scalar(scalar: Scalar<'_>) -> Result<T> {
        T::from_label(&scalar.into_text()?).ok_or_else(|| unknown_variant(T::VARIANTS))
    }

    fn shape() -> Shape {
        Shape::Enum { id: T::ID, variants: T::VARIANTS, open: T::OPEN, tagging: Tagging::External }
    }
}

/// Reads an enum with data: a variant's name, or a map from that name to its data.
///
/// `read` gets the variant's position. `None` means that no variant matches; nothing is consumed.
pub fn decode_variant<'a, T>(
    input: &mut Decoder<'a>,
    variants: &[VariantMeta],
    read: impl FnOnce(usize, &mut Decoder<'a>) -> Result<T>,
) -> Result<Option<T>> {
    let position = |name: &str, has_payload: bool| {
        (variants.iter()).position(|variant| {
            variant.payload.is_some() == has_payload && variant.answers_to(name)
        })
    };
    let mut ahead = *input;
    let value = match ahead.peek()? {
        Type::S => match position(&ahead.string()?, false) {
            Some(at) => read(at, &mut ahead)?,
            None => return Ok(None),
        },
        Type::M => {
            let mut entries = ahead.entries()?;
            let name = ahead.next_entry(&mut entries)?;
            let Some(at) = name.and_then(|name| position(&name, true)) else {
                return Ok(None);
            };
            let value = read(at, &mut ahead).map_err(|error| error.in_field(variants[at].name))?;
            if ahead.next_entry(&mut entries)?.is_some() {
                return Ok(None);
            }
            value
        }
        _ => return Ok(None),
    };
    *input = ahead;
    Ok(Some(value))
}

/// Writes the catch-all of an enum with data.
pub fn encode_other<T: DynamoValue>(
    value: &T,
    variants: &[VariantMeta],
    out: &mut Encoder,
) -> Result<()> {
    let shadows = match Encoder::to_value(1, |out| Native::encode(value, out))? {
        Value::S(name) => is_known(variants, &name),
        Value::M(map) => map.len() == 1 && map.keys().any(|name| is_known(variants, name)),
        _ => false,
    };
    if shadows { Err(would_not_round_trip()) } else { Native::encode(value, out) }
}
