//! The commands. Each is an ordinary value that does nothing until it is sent.

mod batch;
mod client;
mod get;
mod read;
pub(crate) mod request;
mod sdk_call;
mod table;
mod transact_get;
pub(crate) mod write;
mod writers;

pub use batch::{BatchGet, BatchWrite, Batchable, Checked, Unchecked};
pub use client::Client;
pub use get::Get;
pub use read::{
    Computed, Cursor, CursorKey, GlobalQuery, Index, Items, KeyCondition, Page, Query, Read, Scan,
    Select, SortField, access,
};
pub use request::Capacity;
pub(crate) use sdk_call::time_limited;
pub use table::Table;
pub use transact_get::{Gets, TransactGet};
pub use write::{Check, Delete, Modify, Put, Step, Transaction, Update, returning};

pub use crate::error::{KeyList, Unwritten};
