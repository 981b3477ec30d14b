//! What derived code refers to. It is not public API, and changes with the derive.

pub use core::option::Option::{self, None, Some};
pub use core::primitive::{bool, str, usize};
pub use core::result::Result::{Err, Ok};
pub use std::boxed::Box;
pub use std::string::String;

pub use crate::AttributeValue;
pub use crate::entity::{
    DerivedKey, Distance, DynamoEntity, DynamoEntitySet, DynamoProjection, EntityKey, EntityMeta,
    Envelope, FieldRule, IndexMeta, Item, Keyed, Projected, Readable, Rules, Scannable, SetMember,
    Single, Source, Storable, UniqueMeta, Variant, VectorMeta, Visitor, When, markers, validated,
};
pub use crate::error::Result;
pub use crate::expr::{Flattened, Operand, Path, Projecting, kind, role};
pub use crate::key::{Case, Fields, Format, Input, KeyAttribute, KeyForm, Segment, Slot, Template};
pub use crate::ops::write::{Write, delete_member, returning::Returning};
pub use crate::ops::{
    BatchItem, Computed, Deletable, DynamoPatch, Index, KeyCondition, SearchPartition, Searchable,
    Select, Similar, SortField, Table, UniqueKey, Update, access,
};
pub use crate::schema::{check_set_member, check_unique};
pub use crate::value::{
    AsLabel, AsNewtype, AsStruct, AttributeType, Attributes, Builtin, Class, Clock, Codec, Decoder,
    Depth, DynamoValue, Each, Encoder, Extra, FieldCodec, Fits, Form, Formatted, Formatting,
    Labels, Layout, MapOf, MapWriter, Marks, Member, Misfit, Native, Newtype, Record, RecordMeta,
    Scalar, Shape, Tagging, TimeFormat, Ttl, VariantMeta, ViaSerde, With, Wrap, Writing,
    decode_variant, encode_other, encode_unless_shadowed, reach, read_content, read_null, read_tag,
    read_tagged, read_untagged, unknown_variant,
};
