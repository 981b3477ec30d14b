//! The write commands, and the one loop that runs them.

mod commands;
mod modify;
mod recover;
pub mod returning;
mod run;
mod transaction;
mod update;

pub use commands::{Check, Delete, Put};
pub use modify::Modify;
pub(crate) use run::{Run, random};
pub(super) use transaction::check_steps;
pub use transaction::{Step, Transaction};
pub use update::Update;

use super::Table;
use crate::error::Error;
use crate::write::{Intent, Verb};

/// An intent, and the table that it is for.
#[derive(Clone)]
pub struct Write {
    table: Table,
    intent: Intent,
}

impl Write {
    /// Boxed, since each builder method moves its command.
    #[inline(always)]
    pub(crate) fn new(table: &Table, intent: Intent) -> Box<Self> {
        let mut write = Box::new(Self { table: table.clone(), intent });
        write.intent.delivery = table.delivery();
        write
    }

    /// Names the operation, entity and key in an error.
    fn explain(&self, error: Error) -> Error {
        let operation = match self.intent.verb {
            Verb::Put(_) => "PutItem",
            Verb::Delete => "DeleteItem",
            Verb::Check { .. } => "ConditionCheck",
            _ => "UpdateItem",
        };
        error
            .in_operation(operation, self.table.name())
            .in_entity(self.intent.meta.name)
            .with_key(self.intent.key.to_attributes())
    }
}
