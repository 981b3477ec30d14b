//! Rust values to attribute values and back, written once against [`Encoder`] and [`Decoder`].

mod attribute_type;
mod codec;
mod collections;
mod constant;
pub mod convert;
mod decoder;
mod derived;
pub(crate) mod dynamic;
mod encoder;
mod escape;
mod foreign;
pub(crate) mod json;
pub mod kind;
mod literal;
mod moment;
mod number;
mod primitives;
mod record;
mod scalar;
pub(crate) mod scan;
mod shape;
mod spellings;
mod tagged;
mod time_format;
mod times;
mod vector;
mod via_serde;

pub use attribute_type::AttributeType;
pub(crate) use codec::missing_value;
pub use codec::{Builtin, Class, Codec, DynamoValue, Form, Math, Native};
pub(crate) use collections::respell_key;
pub use collections::{Each, MapOf};
pub(crate) use constant::{Message, same_text};
pub use convert::machinery::{Clock, Depth, Fits, Misfit, Ttl, With, Wrap, reach};
pub use convert::time::Formatted;
pub use decoder::Decoder;
pub(crate) use decoder::TextFinder;
pub use derived::{
    AsLabel, AsNewtype, AsStruct, Labels, Member, Newtype, VariantMeta, decode_variant,
    encode_other, unknown_variant,
};
pub use encoder::{Encoder, MapWriter};
pub use literal::Literal;
pub(crate) use moment::TimeText;
pub use moment::{Moment, TimeStyle};
pub use number::Number;
pub use record::{ErasedField, Extra, FieldCodec, FieldMeta, Record, RecordMeta};
pub use scalar::Scalar;
pub use shape::Shape;
pub use spellings::{Marks, Speller, Spellings};
pub use tagged::{
    Tagging, encode_unless_shadowed, read_content, read_null, read_tag, read_tagged, read_untagged,
};
pub use time_format::{Formatting, Layout, TimeFormat, Writing};
pub use vector::Vector;
pub use via_serde::ViaSerde;

pub(crate) use aws_sdk_dynamodb::types::AttributeValue as Value;

/// An item as the AWS SDK holds it.
pub type Attributes = std::collections::HashMap<String, Value>;

/// The deepest level at which DynamoDB holds a value; a top-level attribute is level 1.
pub(crate) const MAX_DEPTH: usize = 32;
