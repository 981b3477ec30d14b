//! Single writes, and the one plan from which they and transactions are made.

mod changes;
mod commands;
mod plan;
pub mod returning;
mod send;
mod update;

pub(crate) use changes::{Changes, repair_index_keys};
pub use commands::{Check, Delete, Put};
pub(crate) use plan::{Form, Known, Planned, Verb, Write};
pub(crate) use send::{MAX_RACES, lost_races, race_pause};
pub use update::Update;
