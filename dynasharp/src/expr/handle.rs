//! Field handles, and the paths that lead on from them.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use super::kind::{Composite, Mapping, Sequence};
use super::path::MapKey;
use super::role::{Element, Field, Free};
use super::{Operand, RawPath, Step};
use crate::debug::opaque_debug;
use crate::entity::{EntityMeta, Envelope, Item};
use crate::error::{Error, Result};
use crate::value::{
    Class, Codec, Decoder, DynamoValue, Encoder, FieldMeta, Literal, Native, Value, missing_value,
    respell_key,
};

type Types<E, T, C, R, P> = PhantomData<fn() -> (E, T, C, R, P)>;

/// The way from an entity or struct `E` to a value of type `T`.
///
/// The derives make one for each field, such as `Order::STATUS`. The further parameters are the
/// codec, the field's [role](super::role) and whether the path ends at a field or an element.
pub struct Path<E, T, C = Native, R = Free, P = Field> {
    pub(crate) raw: RawPath,
    types: Types<E, T, C, R, P>,
}

pub(crate) type KindOf<T, C> = <C as Codec<T>>::Kind;

impl<E, T, C, R, P> Path<E, T, C, R, P> {
    #[doc(hidden)]
    pub const fn of_field(field: &'static FieldMeta) -> Self {
        Self::new(RawPath::new(Step::Field(field)))
    }

    const fn new(raw: RawPath) -> Self {
        Self { raw, types: PhantomData }
    }

    /// The name of the top-level attribute that the path starts at.
    pub fn attribute_name(&self) -> &str {
        self.raw.attribute()
    }
}

fn empty_of<T, C: Codec<T>>() -> Option<fn() -> Option<Value>> {
    let is_untyped =
        std::any::TypeId::of::<C::Kind>() == std::any::TypeId::of::<super::kind::Dynamic>();
    (!is_untyped).then_some(missing_value::<T, C>)
}

impl<E, T, C: Codec<T>, R, P> Path<E, T, C, R, P> {
    /// A field of a nested struct: `Customer::SHIP_TO.at(Address::CITY)`.
    pub fn at<U, D, Q>(
        self,
        field: Path<<C::Kind as Composite>::Struct, U, D, Free, Q>,
    ) -> Path<E, U, D, R, Q>
    where
        C::Kind: Composite,
    {
        Path::new(field.raw.steps().cloned().fold(self.raw, RawPath::then))
    }

    /// An element of a list: `Order::LINES.index(2)`.
    pub fn index(self, index: usize) -> ElementOf<E, C::Kind, R>
    where
        C::Kind: Sequence,
    {
        let empty = empty_of::<<C::Kind as Sequence>::Element, <C::Kind as Sequence>::Codec>();
        Path::new(self.raw.then(Step::Index(index, empty)))
    }

    /// An entry of a map: `Product::LABELS.key("a.b")`. The key is taken literally.
    pub fn key(self, key: impl Operand<<C::Kind as Mapping>::Key>) -> EntryOf<E, C::Kind, R>
    where
        C::Kind: Mapping,
    {
        let key = key.into_value();
        let empty = empty_of::<<C::Kind as Mapping>::Value, <C::Kind as Mapping>::Codec>();
        let text = <C::Kind as Mapping>::KeyCodec::to_scalar(&key).and_then(|key| key.into_text());
        let spellings = <C::Kind as Mapping>::KeyCodec::FORM.spellings;
        let respell = respell_key::<_, <C::Kind as Mapping>::KeyCodec>;
        let step = |text: Cow<'_, str>| {
            Step::Key(MapKey { text: text.into(), empty, spellings, respell }.into())
        };
        Path::new(self.raw.then(text.map_or_else(Step::Invalid, step)))
    }
}

type ElementOf<E, K, R> = Path<E, <K as Sequence>::Element, <K as Sequence>::Codec, R, Element>;
type EntryOf<E, K, R> = Path<E, <K as Mapping>::Value, <K as Mapping>::Codec, R, Element>;

impl RawPath {
    /// What to compare with: the stored form, or for an `ordered` comparison the exact bound.
    pub(crate) fn operand<T, C: Codec<T>>(&self, value: &T, ordered: bool) -> Result<Literal> {
        let literal = match C::FORM.class {
            Class::Epoch { .. } | Class::Time(_) if ordered => {
                C::to_bound(value).and_then(|bound| Literal::of_scalar(&bound))
            }
            _ => Literal::of::<T, C>(value, self.depth()),
        };
        literal.map_err(|error| self.blame(error))
    }

    /// The stored form of a value at this path.
    pub(crate) fn literal<T, C: Codec<T>>(&self, value: &T) -> Result<Literal> {
        self.operand::<T, C>(value, false)
    }

    /// The stored form of a value that sits `below` levels under this path.
    pub(crate) fn encode<T, C: Codec<T>>(&self, value: &T, below: usize) -> Result<Value> {
        Encoder::to_value(self.depth() + below, |out| C::encode(value, out))
            .map_err(|error| self.blame(error))
    }
}

impl<E> Path<E, Value> {
    /// A top-level attribute that the entity does not model. The name is taken literally.
    ///
    /// An update refuses a name that the entity does model, since its keys could go stale.
    pub fn untyped(name: impl Into<String>) -> Self {
        Self::new(RawPath::untyped(&name.into()))
    }
}

impl<E, P> Path<E, Value, Native, Free, P> {
    /// Treats an untyped path as holding a `T`, so that its operands are Rust values.
    pub fn typed<T: DynamoValue>(self) -> Path<E, T, Native, Free, Element> {
        Path::new(self.raw)
    }
}

impl Item {
    /// The handle of a top-level attribute. The name is taken literally.
    pub fn attribute(name: impl Into<String>) -> Path<Self, Value> {
        Path::untyped(name)
    }
}

impl<E, T, C, R, P> Clone for Path<E, T, C, R, P> {
    fn clone(&self) -> Self {
        Self::new(self.raw.clone())
    }
}

impl<E, T, C, R, P> fmt::Debug for Path<E, T, C, R, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Path").field(&self.attribute_name()).finish_non_exhaustive()
    }
}

/// The handle of a flattened struct, whose fields are attributes of `E` itself.
pub struct Flattened<E, T>(PhantomData<fn() -> (E, T)>);

impl<E, T> Flattened<E, T> {
    #[doc(hidden)]
    pub const HANDLE: Self = Self(PhantomData);

    /// One of the flattened fields: `Order::AUDIT.at(Audit::AUTHOR)`.
    pub fn at<U, C, P>(self, field: Path<T, U, C, Free, P>) -> Path<E, U, C, Free, P> {
        Path::new(field.raw)
    }
}

opaque_debug!([E, T] Flattened<E, T>;);

/// A projection's field, read as its entity reads it.
#[doc(hidden)]
pub struct Projecting<T> {
    pub field: &'static FieldMeta,
    decode: fn(&mut Decoder<'_>) -> Result<T>,
    from_scalar: fn(crate::value::Scalar<'_>) -> Result<T>,
}

impl<T> Projecting<T> {
    pub const fn new<E, C: Codec<T>, R>(handle: Path<E, T, C, R>) -> Self {
        let Step::Field(field) = handle.raw.root else { panic!("not a field's handle") };
        std::mem::forget(handle);
        Self { field, decode: C::decode, from_scalar: C::from_scalar }
    }

    pub fn read(&self, slot: &mut Option<T>, input: &mut Decoder<'_>) -> Result<()> {
        *slot = Some(self.present(input).map_err(|error| error.in_field(self.field.name))?);
        Ok(())
    }

    fn present(&self, input: &mut Decoder<'_>) -> Result<T> {
        if { *input }.null()?
            && let Some(default) = (self.field.missing)()
        {
            input.skip()?;
            return (self.decode)(&mut Decoder::value(&default));
        }
        (self.decode)(input)
    }

    /// A field that the item lacks may be under an alias, in a key, or have a default.
    pub fn finish(&self, slot: Option<T>, meta: &EntityMeta, envelope: &Envelope<'_>) -> Result<T> {
        let name = self.field.name;
        if let Some(value) = slot.filter(|_| !self.field.key_only) {
            return Ok(value);
        }
        for alias in self.field.aliases {
            if let Some(mut input) = envelope.find(alias)? {
                return self.present(&mut input).map_err(|error| error.in_field(name));
            }
        }
        let from_key = |scalar: crate::value::Scalar<'_>| {
            (self.from_scalar)(scalar).map_err(|error| error.in_field(name))
        };
        if let Some(value) = envelope.parse_back(meta, name, from_key)? {
            return Ok(value);
        }
        let default = (self.field.missing)().ok_or_else(|| self.field.not_found().in_field(name));
        (self.decode)(&mut Decoder::value(&default?)).map_err(|error: Error| error.in_field(name))
    }
}
