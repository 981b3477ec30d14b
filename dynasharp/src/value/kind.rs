//! What expressions can do with a field, as types. These appear in compiler errors; you do not
//! name them.

use std::marker::PhantomData;

use super::{Codec, Native};

/// A family of stored values.
pub trait Kind: 'static {
    /// The kind of a value that a converter stores this way.
    type Converted: Kind;
    /// The kind of a newtype around it.
    type Wrapped: Kind;
    /// The kind of a `Vec` of it.
    type Many<T: 'static, C: 'static>: Kind;
}

macro_rules! kinds {
    ($($(#[$doc:meta])* $name:ident $(<$($param:ident),*>)? => $converted:ty;)*) => {$(
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $name $(<$($param),*>(PhantomData<fn() -> ($($param,)*)>))?;

        impl $(<$($param: 'static),*>)? Kind for $name $(<$($param),*>)? {
            type Converted = $converted;
            type Wrapped = Self;
            type Many<Element: 'static, Codec: 'static> = List<Element, Codec>;
        }
    )*};
}

kinds! {
    /// Text.
    Text => Text;
    /// A number that takes arithmetic.
    Numeric => Ordinal;
    /// A point in time.
    Instant => Instant;
    /// Another value whose stored order is its own order.
    Ordinal => Ordinal;
    /// Bytes.
    Binary => Binary;
    /// A value that can only be tested for equality, such as a boolean or an enum.
    Opaque => Opaque;
    /// An untyped value.
    Dynamic => Opaque;
    /// A list.
    List<T, C> => Opaque;
    /// A set.
    Set<T, C> => Opaque;
    /// A map.
    Map<K, KC, V, VC> => Opaque;
    /// A struct.
    Struct<T> => Opaque;
}

/// A `u8`.
#[derive(Debug)]
pub struct Byte;

impl Kind for Byte {
    type Converted = Ordinal;
    type Wrapped = Numeric;
    type Many<T: 'static, C: 'static> = Binary;
}

/// An `Option`, which can do all that its content can.
#[derive(Debug)]
pub struct Maybe<K>(PhantomData<K>);

impl<K: Kind> Kind for Maybe<K> {
    type Converted = Maybe<K::Converted>;
    type Wrapped = Self;
    type Many<T: 'static, C: 'static> = List<T, C>;
}

macro_rules! ability {
    ($(#[$attribute:meta])* $name:ident: $($kind:ident $(<$($param:ident),*>)?),*) => {
        $(#[$attribute])*
        pub trait $name {}
        $(#[diagnostic::do_not_recommend] impl $(<$($param),*>)? $name for $kind $(<$($param),*>)? {})*
        #[diagnostic::do_not_recommend]
        impl<K: $name> $name for Maybe<K> {}
    };
}

ability! {
    /// Kinds whose stored order is their own order.
    #[diagnostic::on_unimplemented(
        message = "this field has no order in DynamoDB",
        label = "needs text, a number, bytes or a time",
        note = "enums and numbers stored as strings would sort as text; use `eq` or `is_in`"
    )]
    Ordered: Text, Numeric, Byte, Instant, Ordinal, Binary, Dynamic
}

ability! {
    /// Kinds that take arithmetic.
    #[diagnostic::on_unimplemented(
        message = "this field is not a number",
        label = "arithmetic needs a number with no converter"
    )]
    Arithmetic: Numeric, Byte, Dynamic
}

ability! {
    /// Kinds that have prefixes.
    #[diagnostic::on_unimplemented(message = "`begins_with` needs a field of text or bytes")]
    Prefixed: Text, Binary, Dynamic
}

ability! {
    /// Kinds that have a size.
    #[diagnostic::on_unimplemented(message = "`size` needs text, bytes, a list, a set or a map")]
    Measured: Text, Binary, Dynamic, List<T, C>, Set<T, C>, Map<K, KC, V, VC>
}

/// Kinds that can be `None`.
#[diagnostic::on_unimplemented(message = "this field is not an `Option`")]
pub trait Optional {}
#[diagnostic::do_not_recommend]
impl<K> Optional for Maybe<K> {}
#[diagnostic::do_not_recommend]
impl Optional for Dynamic {}

/// Points in time.
#[diagnostic::on_unimplemented(
    message = "this converter needs a time",
    note = "use `SystemTime`, `jiff::Timestamp`, `chrono::DateTime<Utc>`, `time::OffsetDateTime` or a newtype of one"
)]
pub trait Timelike {}
#[diagnostic::do_not_recommend]
impl Timelike for Instant {}

/// Times and dates, and other ordered values, which a constant then refuses.
#[diagnostic::on_unimplemented(message = "a time format needs a time or a date")]
pub trait Dated {}
#[diagnostic::do_not_recommend]
impl Dated for Instant {}
#[diagnostic::do_not_recommend]
impl Dated for Ordinal {}

/// Lists.
#[diagnostic::on_unimplemented(
    message = "this field is not a list",
    label = "`append`, `prepend` and `index` need a list",
    note = "add to a set with `add`"
)]
pub trait Sequence {
    /// The element type.
    type Element: 'static;
    /// The element's codec.
    type Codec: Codec<Self::Element>;
}

/// Sets.
#[diagnostic::on_unimplemented(
    message = "this field is not a set",
    label = "`delete` takes members out of a set",
    note = "take an element out of a list with `remove(LIST.index(n))`"
)]
pub trait Members {
    /// The member type.
    type Element: 'static;
    /// The member's codec.
    type Codec: Codec<Self::Element>;
}

/// Kinds that `contains` can search. `T` and `C` are the field's own type and codec.
#[diagnostic::on_unimplemented(message = "`contains` needs text, a list or a set")]
pub trait Container {
    /// What is searched for.
    type Element: 'static;
    /// Its codec.
    type Codec: Codec<Self::Element>;
}

macro_rules! elements {
    ($($ability:ident: [$($param:ident),*] $kind:ty => $element:ty, $codec:ty $(where $bound:path)?;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($param: 'static),*> $ability for $kind $(where $codec: $bound)? {
            type Element = $element;
            type Codec = $codec;
        }
    )*};
}

elements! {
    Sequence: [T, C] List<T, C> => T, C where Codec<T>;
    Members: [T, C] Set<T, C> => T, C where Codec<T>;
    Container: [T, C] List<T, C> => T, C where Codec<T>;
    Container: [T, C] Set<T, C> => T, C where Codec<T>;
    Container: [] Text => String, Native;
    Sequence: [] Dynamic => super::Value, Native;
    Members: [] Dynamic => super::Value, Native;
    Container: [] Dynamic => super::Value, Native;
}

#[diagnostic::do_not_recommend]
impl<K: Sequence> Sequence for Maybe<K> {
    type Element = K::Element;
    type Codec = K::Codec;
}

#[diagnostic::do_not_recommend]
impl<K: Container> Container for Maybe<K> {
    type Element = K::Element;
    type Codec = K::Codec;
}

/// Maps.
#[diagnostic::on_unimplemented(
    message = "this field is not a map",
    note = "reach a struct's field with `at(Struct::FIELD)`"
)]
pub trait Mapping {
    /// The key type.
    type Key: 'static;
    /// The key's codec.
    type KeyCodec: Codec<Self::Key>;
    /// The value type.
    type Value: 'static;
    /// The value's codec.
    type Codec: Codec<Self::Value>;
}

#[diagnostic::do_not_recommend]
impl<K: 'static, KC: Codec<K>, V: 'static, VC: Codec<V>> Mapping for Map<K, KC, V, VC> {
    type Key = K;
    type KeyCodec = KC;
    type Value = V;
    type Codec = VC;
}

#[diagnostic::do_not_recommend]
impl Mapping for Dynamic {
    type Key = String;
    type KeyCodec = Native;
    type Value = super::Value;
    type Codec = Native;
}

#[diagnostic::do_not_recommend]
impl<K: Mapping> Mapping for Maybe<K> {
    type Key = K::Key;
    type KeyCodec = K::KeyCodec;
    type Value = K::Value;
    type Codec = K::Codec;
}

/// Structs.
#[diagnostic::on_unimplemented(
    message = "this field is not a struct that derives `DynamoValue`",
    note = "reach a map's entry with `key(..)` and a list's element with `index(..)`"
)]
pub trait Composite {
    /// The struct.
    type Struct;
}

#[diagnostic::do_not_recommend]
impl<T> Composite for Struct<T> {
    type Struct = T;
}

#[diagnostic::do_not_recommend]
impl<K: Composite> Composite for Maybe<K> {
    type Struct = K::Struct;
}
