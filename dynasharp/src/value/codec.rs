//! The traits that tie a Rust type to its stored form.

use super::kind::Kind;
use super::{
    AttributeType, Decoder, Encoder, Marks, Number, Scalar, Shape, Spellings, TimeStyle, Value,
};
use crate::error::{Error, Result};

/// A type that can be stored in an attribute.
///
/// Derive it for your own structs and enums. For a type from another crate, put
/// `#[dynamo(serde)]` or `#[dynamo(with = ..)]` on the field: see [`convert`](crate::convert).
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored in DynamoDB",
    label = "this type has no stored form",
    note = "derive `DynamoValue` for it, enable its crate's feature of dynasharp, or put `#[dynamo(serde)]` or `#[dynamo(with = Converter)]` on the field"
)]
pub trait DynamoValue: Sized + 'static {
    #[doc(hidden)]
    type Codec: Codec<Self>;
}

/// One way to store a `T`: [`Native`], or a converter's. Name it as a bound to write code that takes
/// any field's handle; only this crate implements it.
#[diagnostic::on_unimplemented(
    message = "`{T}` cannot be stored by `{Self}`",
    note = "a converter reaches into options, lists, sets and map values; use `keys_with` for map keys"
)]
pub trait Codec<T>: 'static {
    /// What expressions can do with the value.
    type Kind: Kind;
    #[doc(hidden)]
    const FORM: Form;

    #[doc(hidden)]
    fn encode(value: &T, out: &mut Encoder) -> Result<()> {
        Self::to_scalar(value)?.encode(out)
    }

    #[doc(hidden)]
    fn decode(input: &mut Decoder<'_>) -> Result<T>;

    /// What a missing attribute reads as.
    #[doc(hidden)]
    fn missing() -> Option<T> {
        None
    }

    /// Whether a struct omits the value.
    #[doc(hidden)]
    fn is_absent(_: &T) -> bool {
        false
    }

    #[doc(hidden)]
    fn to_scalar(_: &T) -> Result<Scalar<'_>> {
        Err(Error::value("the value is not text, a number, bytes or a time"))
    }

    /// As the end of a range, which keeps the fraction that a stored epoch time drops.
    #[doc(hidden)]
    fn to_bound(value: &T) -> Result<Scalar<'_>> {
        Self::to_scalar(value)
    }

    #[doc(hidden)]
    fn from_scalar(_: Scalar<'_>) -> Result<T> {
        Err(Scalar::unfit("the field's type"))
    }

    #[doc(hidden)]
    fn shape() -> Shape {
        Shape::Leaf(Self::FORM)
    }
}

/// How a value appears in a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Text,
    Integer {
        digits: u8,
    },
    /// A time stored as a count of units since 1970.
    Epoch {
        per_second: u32,
    },
    Decimal,
    Float,
    Bool,
    Bytes,
    Time(TimeStyle),

    Other,
}

/// How server-side arithmetic stays within a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Math {
    /// Every result that DynamoDB gives can be read.
    Free,
    /// Every result can be read, but one with over 38 digits is refused, and then rounded here.
    Float,
    /// A condition keeps the result within these bounds.
    Bounded { min: i128, max: i128 },
    /// No condition can, so the result is worked out and checked here.
    Checked,
}

impl Math {
    pub(crate) const fn bounded(min: i128, max: u128) -> Self {
        const LIMIT: i128 = Number::MAX_INTEGER;
        Self::Bounded {
            min: if min < -LIMIT { -LIMIT } else { min },
            max: if max > LIMIT as u128 { LIMIT } else { max as i128 },
        }
    }
}

/// What the compiler knows about a stored form.
#[derive(Clone, Copy)]
pub struct Form {
    /// `None` where the type depends on the value.
    pub tag: Option<AttributeType>,
    pub class: Class,
    pub math: Math,
    pub spellings: Spellings,
    pub marks: Option<&'static Marks>,
    /// An `Option`.
    pub optional: bool,
    /// Some value is stored as no attribute: `None` or an empty set.
    pub omissible: bool,
    /// Different values may be stored alike.
    pub lossy: bool,
    /// Only a converter's stored type gives a missing attribute a value, so an upsert must not.
    pub is_required: bool,
    /// A `u8`, lists of which are bytes.
    pub byte: bool,
    /// Those of a `Vector`.
    pub dimensions: Option<usize>,
    /// For snapshots, the name of a type that reads only some values of its tag.
    pub subset: Option<&'static str>,
    /// Why values would not come back as written.
    pub flaw: Option<&'static str>,
}

impl Form {
    pub const ANY: Self = Self {
        tag: None,
        class: Class::Other,
        math: Math::Free,
        spellings: Spellings::Many,
        marks: None,
        is_required: false,
        optional: false,
        omissible: false,
        lossy: false,
        byte: false,
        dimensions: None,
        subset: None,
        flaw: None,
    };

    pub const fn new(tag: AttributeType, class: Class) -> Self {
        let (spellings, marks) = match class {
            Class::Time(TimeStyle::Date) => (Spellings::One, None),
            Class::Time(style) => (Spellings::Many, style.marks()),
            Class::Float | Class::Bytes | Class::Other => (Spellings::Many, None),
            _ => (Spellings::One, None),
        };
        Self { tag: Some(tag), class, spellings, marks, ..Self::ANY }
    }

    pub(crate) const fn only(self, subset: &'static str) -> Self {
        Self { subset: Some(subset), ..self }
    }

    pub(crate) const fn or_flaw(mut self, flaw: Option<&'static str>) -> Self {
        if self.flaw.is_none() {
            self.flaw = flaw;
        }
        self
    }
}

/// The codec of a field with no converter: the type's own.
#[derive(Clone, Copy, Debug)]
pub struct Native;

/// The codec of the leaf types that this crate supports.
pub struct Builtin;

impl<T: DynamoValue> Codec<T> for Native {
    type Kind = <T::Codec as Codec<T>>::Kind;
    const FORM: Form = T::Codec::FORM;

    #[inline(always)]
    fn encode(value: &T, out: &mut Encoder) -> Result<()> {
        T::Codec::encode(value, out)
    }

    #[inline(always)]
    fn decode(input: &mut Decoder<'_>) -> Result<T> {
        T::Codec::decode(input)
    }

    fn missing() -> Option<T> {
        T::Codec::missing()
    }

    fn is_absent(value: &T) -> bool {
        T::Codec::is_absent(value)
    }

    fn to_scalar(value: &T) -> Result<Scalar<'_>> {
        T::Codec::to_scalar(value)
    }

    fn to_bound(value: &T) -> Result<Scalar<'_>> {
        T::Codec::to_bound(value)
    }

    fn from_scalar(scalar: Scalar<'_>) -> Result<T> {
        T::Codec::from_scalar(scalar)
    }

    fn shape() -> Shape {
        T::Codec::shape()
    }
}

/// The stored form of what a missing attribute reads as.
pub(crate) fn missing_value<T, C: Codec<T>>() -> Option<Value> {
    let missing = C::missing()?;
    Encoder::to_value(1, |out| C::encode(&missing, out)).ok()
}

/// Declares leaf types storable through [`Builtin`].
macro_rules! builtin {
    ($($leaf:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl $crate::value::DynamoValue for $leaf {
            type Codec = $crate::value::Builtin;
        }
    )*};
}
pub(super) use builtin;
