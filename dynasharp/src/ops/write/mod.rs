//! The write commands, and the one loop that runs them.

mod claims;
mod commands;
mod delete;
mod modify;
mod once;
mod patch;
mod put;
mod recover;
pub mod returning;
mod run;
mod transact;
mod transaction;
mod tx;
mod update;

pub use delete::{Check, Deletable, Delete, delete_member};
pub use modify::Modify;
pub use once::{Once, TransactOnce, TransactionOnce};
pub use patch::{DynamoPatch, Patch, PatchField};
pub use put::{Put, Save};
pub(crate) use run::{MAX_RACES, Run, after_races, random, random_text};
pub use transact::Transact;
pub(super) use transaction::check_steps;
pub use transaction::{Step, Transaction};
pub use tx::Tx;
pub use update::Update;

use super::Table;
use super::capacity::Meters;
use crate::error::Error;
use crate::write::{Intent, Verb};

/// An intent, and the table that it is for.
#[derive(Clone)]
pub struct Write {
    table: Table,
    pub(super) intent: Intent,
    /// Its own, where it is a transaction's step.
    meters: Meters,
}

/// What a write command is, even if it could not be made.
#[derive(Clone)]
struct Origin {
    table: Table,
    verb: &'static str,
}

impl Write {
    /// Boxed, since each builder method moves its command.
    #[inline(always)]
    pub(crate) fn new(table: &Table, intent: Intent) -> Box<Self> {
        let mut write = Box::new(Self { table: table.clone(), intent, meters: Meters::default() });
        write.intent.delivery = table.delivery();
        write
    }

    /// Names the operation, entity and key in an error.
    fn explain(&self, error: Error) -> Error {
        let operation = match self.intent.verb {
            Verb::Put(_) | Verb::Receipt(_) => "PutItem",
            Verb::Delete => "DeleteItem",
            Verb::Check { .. } | Verb::Reclaim(_) | Verb::Watch | Verb::Fence(_) => {
                "ConditionCheck"
            }
            _ => "UpdateItem",
        };
        error
            .in_operation(operation, self.table.name())
            .in_entity(self.intent.meta.name)
            .with_key(self.intent.key.to_attributes())
    }
}
