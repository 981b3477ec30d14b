//! Large values, stored as gzip.

use std::io::Read;
use std::marker::PhantomData;

use flate2::Compression;
use flate2::bufread::{GzEncoder, MultiGzDecoder};

use super::{ConvertError, Converter, Unordered};
use crate::value::DynamoValue;

/// Text or bytes as gzip, in a B. `Compressed<JsonString>` stores any serde type so.
///
/// A value over `MAX` bytes before compression, 16 MB by default, is neither written nor read.
///
/// ```
/// use dynasharp::convert::{Compressed, JsonString};
/// use dynasharp::prelude::*;
///
/// #[derive(DynamoEntity)]
/// #[dynamo(partition_key = "REPORT#{id}")]
/// struct Report {
///     id: u32,
///     #[dynamo(with = Compressed)]
///     text: String,
///     #[dynamo(with = Compressed<JsonString>)]
///     rows: Vec<(String, f64)>,
/// }
///
/// let item = Report { id: 1, text: "all is well ".repeat(1000), rows: vec![] }.to_item()?;
/// assert!(item["text"].as_b().unwrap().as_ref().len() < 200);
/// # Ok::<(), dynasharp::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Compressed<C = AsItIs, const MAX: usize = { 16 * 1024 * 1024 }>(PhantomData<C>);

/// What [`Compressed`] does first by default: nothing, to a `String` or a `Vec<u8>`.
#[derive(Clone, Copy, Debug)]
pub struct AsItIs;

/// What can be [`Compressed`]: text or bytes.
pub trait Payload: DynamoValue {
    #[doc(hidden)]
    fn as_bytes(&self) -> &[u8];

    #[doc(hidden)]
    fn from_bytes(bytes: Vec<u8>) -> Result<Self, ConvertError>;
}

impl Payload for Vec<u8> {
    fn as_bytes(&self) -> &[u8] {
        self
    }

    fn from_bytes(bytes: Vec<u8>) -> Result<Self, ConvertError> {
        Ok(bytes)
    }
}

impl Payload for String {
    fn as_bytes(&self) -> &[u8] {
        self.as_ref()
    }

    fn from_bytes(bytes: Vec<u8>) -> Result<Self, ConvertError> {
        Ok(Self::from_utf8(bytes)?)
    }
}

impl<T: Payload> Payload for Unordered<T> {
    fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    fn from_bytes(bytes: Vec<u8>) -> Result<Self, ConvertError> {
        T::from_bytes(bytes).map(Self)
    }
}

impl<T: Payload + Clone> Converter<T> for AsItIs {
    type Stored = T;
    const ONE_SPELLING: bool = true;

    fn store(value: &T) -> Result<T, ConvertError> {
        Ok(value.clone())
    }

    fn load(stored: T) -> Result<T, ConvertError> {
        Ok(stored)
    }
}

fn within(max: usize, bytes: &[u8]) -> Result<&[u8], ConvertError> {
    match bytes.len() <= max {
        true => Ok(bytes),
        false => {
            Err(format!("the value is over the limit of {max} bytes before compression").into())
        }
    }
}

impl<T, C: Converter<T, Stored: Payload>, const MAX: usize> Converter<T> for Compressed<C, MAX> {
    type Stored = Unordered<Vec<u8>>;

    fn store(value: &T) -> Result<Self::Stored, ConvertError> {
        let (plain, mut packed) = (C::store(value)?, Vec::new());
        GzEncoder::new(within(MAX, plain.as_bytes())?, Compression::default())
            .read_to_end(&mut packed)?;
        Ok(Unordered(packed))
    }

    fn load(Unordered(packed): Self::Stored) -> Result<T, ConvertError> {
        let mut plain = Vec::new();
        MultiGzDecoder::new(&packed[..])
            .take((MAX as u64).saturating_add(1))
            .read_to_end(&mut plain)?;
        within(MAX, &plain)?;
        C::load(Payload::from_bytes(plain)?)
    }
}
