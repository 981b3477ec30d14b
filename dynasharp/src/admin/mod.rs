//! A table's life cycle: creating it, checking it, and taking it from drift to a right table.

mod apply;
mod audit;
mod backfill;
mod checkpoint;
mod claims;
mod control;
mod create;
mod findings;
mod migrate;
mod pages;
mod searchable;
mod spellings;
mod sweep;
mod ttl;
mod wait;

pub use apply::{Applied, Apply};
#[cfg(feature = "cli")]
pub(crate) use audit::dead_ttl;
pub use audit::{Audit, AuditReport};
pub use backfill::{Backfill, BackfillReport};
pub use checkpoint::BackfillCheckpoint;
pub use create::{CreateTable, TableOutcome};
pub use findings::Findings;
pub use migrate::{Migrate, MigrationReport};
pub use wait::WaitUntilActive;
