//! An item's table key.

use crate::value::json::Reader;
use crate::value::{Attributes, Decoder, dynamic};

/// A table key as its JSON object. We spell each key in one way only, so equal bytes are equal keys.
#[derive(Clone, PartialEq, Eq)]
pub struct PrimaryKey(pub(crate) Vec<u8>);

impl PrimaryKey {
    /// Room for most keys.
    pub(crate) const USUAL_LEN: usize = 104;

    pub(crate) fn decoder(json: &[u8]) -> Decoder<'_> {
        Decoder::json_item(Reader::from_bytes(json).expect("we wrote the key"))
    }

    pub(crate) fn attributes_of(json: &[u8]) -> Attributes {
        dynamic::decode_entries(&mut Self::decoder(json)).expect("we wrote the key")
    }

    pub(crate) fn to_attributes(&self) -> Attributes {
        Self::attributes_of(&self.0)
    }
}
