//! What derived code refers to. It is not public API, and changes with the derive.

pub use core::option::Option::{self, None, Some};
pub use core::primitive::{bool, str, usize};
pub use core::result::Result::{Err, Ok};

pub use crate::entity::{
    DerivedKey, DynamoEntity, DynamoEntitySet, DynamoProjection, EntityKey, EntityMeta, Envelope,
    IndexMeta, Keyed, Projected, Readable, SetMember, Single, Source, Variant, When,
};
pub use crate::error::Result;
pub use crate::expr::{Flattened, Operand, Path, Projecting, kind, role};
pub use crate::key::{Fields, Format, Input, KeyAttribute, KeyForm, Segment, Slot, Template};
pub use crate::ops::{Index, KeyCondition, Select, SortField, access};
pub use crate::schema::check_set_member;
pub use crate::value::{
    AsLabel, AsNewtype, AsStruct, AttributeType, Builtin, Class, Codec, Decoder, Depth,
    DynamoValue, Each, Encoder, Extra, FieldCodec, Fits, Form, Labels, MapOf, MapWriter, Member,
    Misfit, Native, Newtype, Record, RecordMeta, Scalar, Shape, Ttl, VariantMeta, ViaSerde, With,
    Wrap, decode_variant, encode_other, reach, unknown_variant,
};
