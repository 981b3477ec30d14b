//! Entities: the traits and static metadata that the derives fill in.

pub(crate) mod auxiliary;
#[allow(missing_docs)]
mod declared;
#[allow(missing_docs)]
mod envelope;
mod expiry;
mod guess;
mod item;
#[allow(missing_docs)]
mod key_checks;
mod loaded;
#[allow(missing_docs)]
mod meta;
mod storable;
mod traits;
#[allow(missing_docs)]
mod vector;
mod write;

pub use declared::{FieldRule, Rules, UniqueMeta, markers, validated};
pub use envelope::Envelope;
pub(crate) use envelope::{Found, Trust};
pub(crate) use expiry::Expiry;
pub use item::Item;
pub(crate) use item::untyped_meta;
pub(crate) use loaded::{Loaded, bits};
pub(crate) use meta::Derived;
pub use meta::{DerivedKey, EntityMeta, IndexMeta, Projected, SetMember, Source, When};
pub use storable::{Storable, Visitor};
pub use traits::{
    DynamoEntity, DynamoEntitySet, DynamoProjection, EntityKey, Keyed, Lookup, Readable, Scannable,
    SetKey, Single, Variant, Version, Versioned,
};
pub use vector::{Distance, VectorMeta};
pub(crate) use write::{MAX_ITEM_SIZE, check_item_size, key_of, write_key, write_unmanaged};
