//! An entity framework for Amazon DynamoDB.
//!
//! Derive [`DynamoEntity`](derive@DynamoEntity) on a struct to declare its keys, indexes and TTL.
//! A [`Table`] then creates itself from its entities, and reads and writes them with typed
//! commands. The manual is in the repository's `docs` directory.
//!
//! ```
//! use dynasharp::prelude::*;
//!
//! #[derive(DynamoEntity)]
//! #[dynamo(partition_key = "CUSTOMER#{customer}", sort_key = "ORDER#{number}")]
//! struct Order {
//!     customer: String,
//!     number: u32,
//!     total_cents: i64,
//! }
//!
//! # #[tokio::main] async fn main() -> dynasharp::Result<()> {
//! let shop = Client::embedded().await?.table("Shop");
//! shop.create_table().including::<Order>().wait_until_active().send().await?;
//!
//! shop.create(&Order { customer: "alice".into(), number: 1, total_cents: 1000 }).send().await?;
//! let order = shop.update(Order::key("alice", 1)).add(Order::TOTAL_CENTS, 499).return_new().send().await?;
//! assert_eq!(order.total_cents, 1499);
//! # Ok(()) }
//! ```

#![warn(missing_docs)]

// Each module uses only those above it. Where docs may be missing, items are public for derived
// code alone.
mod debug;
mod error;

#[allow(missing_docs)]
mod value;

#[allow(missing_docs)]
mod key;

mod entity;

pub mod expr;

pub mod schema;

mod write;

mod wire;

mod observe;

mod transport;

pub mod ops;

pub mod admin;

pub mod stream;

#[cfg(feature = "cli")]
pub mod cli;

#[cfg(feature = "testing")]
pub mod testing;

#[doc(hidden)]
#[path = "support.rs"]
pub mod __private;

pub use aws_sdk_dynamodb as sdk;
pub use aws_sdk_dynamodb::types::{AttributeValue, StreamViewType, TableClass};
pub use aws_types::SdkConfig;
pub use dynasharp_derive::{
    DynamoEntity, DynamoEntitySet, DynamoPatch, DynamoProjection, DynamoValue,
};

pub use crate::entity::{
    DynamoEntity, DynamoEntitySet, DynamoProjection, EntityKey, Item, Keyed, Lookup, Readable,
    Scannable, SetKey, Storable, Version, Versioned, markers as declared,
};
pub use crate::error::{Error, ErrorKind, Result};
pub use crate::expr::{Condition, legacy};
pub use crate::observe::{CommandEvent, CommandOutcome};
pub use crate::ops::{
    Acquire, BatchItem, Capacity, Client, Computed, Cursor, CursorKey, Deletable, DynamoPatch,
    Findable, Hit, Lease, Once, Page, Patch, Save, Table, Transact, TransactOnce, TransactionOnce,
    Tx, UniqueKey,
};
pub use crate::schema::{Drift, Schema};
#[cfg(feature = "embedded")]
pub use crate::transport::Engine;
pub use crate::value::{AttributeType, Attributes, DynamoValue, Number, Vector, convert};

/// The derives, their traits, and the types that most programs name.
pub mod prelude {
    pub use crate::{
        AttributeValue, Client, Condition, DynamoEntity, DynamoEntitySet, DynamoPatch,
        DynamoProjection, DynamoValue, ErrorKind, Item, Once, Patch, Readable, Schema, Table,
    };
}
