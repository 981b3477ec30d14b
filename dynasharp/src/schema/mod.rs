//! A table as the code wants it: the union of its entities, how a real table differs from that,
//! and exports. Nothing here makes a call.

mod conflict;
mod definition;
mod drift;
mod export;
mod layout;
mod markdown;
mod plan;
mod request;
mod snapshot;
mod vector;

pub(crate) use conflict::overwrites;
#[doc(hidden)]
pub use conflict::{check_set_member, check_unique};
pub(crate) use definition::schema_options;
pub use definition::{Schema, TtlAttribute};
pub(crate) use drift::{FoundIndex, found_indexes, provisioned_units};
pub(crate) use layout::Layout;
pub use plan::{Difference, Plan, Remedy};
pub(crate) use request::{bare_name, check_table_name};
#[cfg(feature = "cli")]
pub(crate) use {drift::found_key, layout::KeyLayout};

pub use crate::error::Drift;
