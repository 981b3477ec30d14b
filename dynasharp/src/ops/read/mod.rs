//! Queries and scans. Every read is some *lanes*, each a run of paged requests.

pub mod access;
mod command;
mod cursor;
mod delete_all;
mod fetch;
mod fingerprint;
mod lane;
mod lanes;
mod options;
mod pager;
mod progress;
mod projection;
mod search;
mod select;
mod similar;

pub use command::{GlobalQuery, Items, Page, Query, Read, Scan};
pub use cursor::{Cursor, CursorKey};
pub use search::{Hit, Ranking, Search};
pub use select::{Computed, Index, KeyCondition, Select, SortField};
pub use similar::{SearchPartition, Searchable, Similar};
