//! A table's life cycle: creating it, checking it, and taking it from drift to a right table.

mod apply;
mod audit;
mod backfill;
mod control;
mod create;
mod wait;

pub use apply::{Applied, Apply};
pub use audit::{Audit, AuditReport, Findings};
pub use backfill::{Backfill, BackfillReport};
pub use create::{CreateTable, TableOutcome};
pub use wait::WaitUntilActive;
