//! The commands. Each is an ordinary value that does nothing until it is sent.

mod batch;
mod client;
mod get;
mod modify;
mod read;
pub(crate) mod request;
mod sdk_call;
mod table;
mod transact_get;
mod transact_write;
pub(crate) mod write;

pub use batch::{BatchGet, BatchWrite, Batchable, Checked, Unchecked, Unwritten};
pub use client::Client;
pub use get::Get;
pub use modify::Modify;
pub use read::{
    Cursor, CursorKey, GlobalQuery, Index, Items, KeyCondition, Page, Query, Read, Scan, Select,
    SortField, access,
};
pub use request::Capacity;
pub(crate) use sdk_call::time_limited;
pub use table::Table;
pub use transact_get::{Gets, TransactGet};
pub use transact_write::{Step, Transaction};
pub use write::{Check, Delete, Put, Update, returning};
