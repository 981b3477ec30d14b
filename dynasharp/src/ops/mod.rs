//! The commands. Each is an ordinary value that does nothing until it is sent.

mod batch;
pub(crate) mod capacity;
mod client;
mod describe;
mod facts;
mod get;
mod home;
mod lease;
pub(crate) mod pace;
mod queues;
mod read;
pub(crate) mod request;
mod sdk_call;
pub(crate) mod stored;
mod table;
mod transact_get;
mod unique;
pub(crate) mod write;
mod writers;

pub use batch::{BatchGet, BatchItem, BatchWrite, Batchable, Checked, Unchecked};
pub use capacity::Capacity;
pub use client::Client;
pub(crate) use describe::lacks_description;
pub use get::{ByKey, Findable, Get};
pub use lease::{Acquire, Lease, LeaseCheck};
#[doc(hidden)]
pub use read::SearchPartition;
pub use read::{
    Computed, Cursor, CursorKey, GlobalQuery, Hit, Index, Items, KeyCondition, Page, Query,
    Ranking, Read, Scan, Search, Searchable, Select, Similar, SortField, access,
};
pub(crate) use sdk_call::time_limited;
pub use table::Table;
pub use transact_get::{Gets, TransactGet};
pub use unique::{ByValue, UniqueKey};
pub use write::{
    Check, Deletable, Delete, DynamoPatch, Modify, Once, Patch, PatchField, Put, Save, Step,
    Transact, TransactOnce, Transaction, TransactionOnce, Tx, Update, returning,
};

pub use crate::error::{KeyList, Unwritten};
