//! A table's life cycle: creating it, checking it, and taking it from drift to a right table.

mod apply;
mod audit;
mod backfill;
mod checkpoint;
mod claims;
mod control;
mod create;
mod findings;
mod searchable;
mod spellings;
mod sweep;
mod ttl;
mod wait;

pub use apply::{Applied, Apply};
pub use audit::{Audit, AuditReport};
pub use backfill::{Backfill, BackfillReport};
pub use checkpoint::BackfillCheckpoint;
pub use create::{CreateTable, TableOutcome};
pub use findings::Findings;
pub use wait::WaitUntilActive;
