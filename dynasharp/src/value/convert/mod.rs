//! Converters: other stored forms for a field, chosen with `#[dynamo(with = ..)]`.
//!
//! A converter reaches inside options, lists, sets and map values; `keys_with` applies one to a
//! map's keys. Keys, table definitions and expression operands all follow it.
//!
//! ```
//! use dynasharp::convert::{AsText, BoolAsNumber, EpochMillis};
//! use dynasharp::prelude::*;
//!
//! #[derive(DynamoEntity)]
//! struct Device {
//!     #[dynamo(partition_key, with = AsText)]
//!     address: std::net::Ipv4Addr,
//!     #[dynamo(with = BoolAsNumber)]
//!     online: bool,
//!     #[dynamo(with = EpochMillis)]
//!     restarts: Vec<std::time::SystemTime>,
//! }
//!
//! let device = Device { address: [127, 0, 0, 1].into(), online: true, restarts: vec![] };
//! assert_eq!(device.to_item()?["online"], AttributeValue::N("1".into()));
//! # Ok::<(), dynasharp::Error>(())
//! ```

#[cfg(feature = "compression")]
mod compressed;
pub(super) mod machinery;
mod stored;
pub(super) mod time;
#[cfg(feature = "uuid")]
mod uuid;

use std::fmt::Display;
use std::str::FromStr;

use serde::Serialize;
use serde::de::DeserializeOwned;
pub use stored::{SinceEpoch, Unordered};

#[cfg(feature = "compression")]
pub use self::compressed::{AsItIs, Compressed, Payload};
pub use self::time::{GroupedTime, ShortestTime};
#[cfg(feature = "uuid")]
pub use self::uuid::UpperUuid;

use super::kind::{Arithmetic, Timelike};
use super::{Codec, DynamoValue, Native, Number, Scalar, TimeStyle};

/// Why a converter refused a value. It is kept out of error text, and offered by
/// [`Error::detail`](crate::Error::detail).
pub type ConvertError = Box<dyn std::error::Error + Send + Sync>;

/// Stores a `T` as another type.
///
/// ```
/// use dynasharp::convert::{ConvertError, Converter};
///
/// struct Rgb(u8, u8, u8);
/// struct Packed;
///
/// impl Converter<Rgb> for Packed {
///     type Stored = [u8; 3];
///     const ONE_SPELLING: bool = true;
///
///     fn store(&Rgb(red, green, blue): &Rgb) -> Result<[u8; 3], ConvertError> {
///         Ok([red, green, blue])
///     }
///
///     fn load([red, green, blue]: [u8; 3]) -> Result<Rgb, ConvertError> {
///         Ok(Rgb(red, green, blue))
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a converter for `{T}`",
    note = "a converter reaches into options, lists, sets and map values; use `keys_with` for map keys"
)]
pub trait Converter<T>: 'static {
    /// The type that is stored. It decides the attribute's type and whether it can be a key.
    /// Ranges compare stored values, so wrap it in [`Unordered`] if they sort otherwise than `T`.
    type Stored: DynamoValue;

    /// Declare this if `load` accepts, for each value, only what `store` gives for it. DynamoDB can
    /// then compare stored values by itself. Otherwise they are loaded and compared here, so a filter
    /// fetches more items, and a write whose condition is not `eq` reads its item first.
    const ONE_SPELLING: bool = false;

    /// The value to store.
    fn store(value: &T) -> Result<Self::Stored, ConvertError>;

    /// The value that was stored.
    fn load(stored: Self::Stored) -> Result<T, ConvertError>;
}

/// A time as a count of `1 / PER_SECOND` seconds since 1970, rounded down.
#[derive(Clone, Copy, Debug)]
pub struct Epoch<const PER_SECOND: u32>;

/// A time as whole seconds since 1970, in an N.
pub type EpochSeconds = Epoch<1>;

/// A time as whole milliseconds since 1970, in an N.
pub type EpochMillis = Epoch<1000>;

impl<T: DynamoValue, const PER_SECOND: u32> Converter<T> for Epoch<PER_SECOND>
where
    <Native as Codec<T>>::Kind: Timelike,
{
    type Stored = SinceEpoch<PER_SECOND>;
    const ONE_SPELLING: bool = true;

    fn store(value: &T) -> Result<Self::Stored, ConvertError> {
        match Native::to_scalar(value)? {
            Scalar::Time(moment, _) => Ok(SinceEpoch(moment)),
            _ => Err("the value is not a time".into()),
        }
    }

    fn load(stored: Self::Stored) -> Result<T, ConvertError> {
        Ok(Native::from_scalar(Scalar::Time(stored.0, TimeStyle::Utc))?)
    }
}

/// A number as its decimal text, in an S. Text does not sort by value, so it has no ranges.
#[derive(Clone, Copy, Debug)]
pub struct NumberAsString;

impl<T: DynamoValue> Converter<T> for NumberAsString
where
    <Native as Codec<T>>::Kind: Arithmetic,
{
    type Stored = Unordered<String>;

    fn store(value: &T) -> Result<Self::Stored, ConvertError> {
        Ok(Unordered(Native::to_scalar(value)?.to_number()?.to_string()))
    }

    fn load(stored: Self::Stored) -> Result<T, ConvertError> {
        Ok(Native::from_scalar(Scalar::Decimal(stored.0.parse::<Number>()?))?)
    }
}

/// A boolean as N `1` or `0`.
#[derive(Clone, Copy, Debug)]
pub struct BoolAsNumber;

impl Converter<bool> for BoolAsNumber {
    type Stored = u8;
    const ONE_SPELLING: bool = true;

    fn store(value: &bool) -> Result<u8, ConvertError> {
        Ok((*value).into())
    }

    fn load(stored: u8) -> Result<bool, ConvertError> {
        if stored <= 1 { Ok(stored == 1) } else { Err("the number is neither 0 nor 1".into()) }
    }
}

/// Any serde type as JSON text, in an S.
#[derive(Clone, Copy, Debug)]
pub struct JsonString;

impl<T: Serialize + DeserializeOwned> Converter<T> for JsonString {
    type Stored = Unordered<String>;

    fn store(value: &T) -> Result<Self::Stored, ConvertError> {
        let text = serde_json::to_string(value)?;
        // serde_json writes NaN and infinity as `null`, which a float cannot read back.
        if text.contains("null") {
            serde_json::from_str::<T>(&text)?;
        }
        Ok(Unordered(text))
    }

    fn load(stored: Self::Stored) -> Result<T, ConvertError> {
        Ok(serde_json::from_str(&stored.0)?)
    }
}

/// Any type with `Display` and `FromStr`, such as a ULID, in an S. Ranges compare the text.
#[derive(Clone, Copy, Debug)]
pub struct AsText;

impl<T: Display + FromStr<Err: Display>> Converter<T> for AsText {
    type Stored = String;

    fn store(value: &T) -> Result<String, ConvertError> {
        Ok(value.to_string())
    }

    fn load(stored: String) -> Result<T, ConvertError> {
        stored.parse().map_err(|error: T::Err| error.to_string().into())
    }
}
