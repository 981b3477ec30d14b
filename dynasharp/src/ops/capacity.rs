//! Capacity meters.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Table;
use crate::schema::bare_name;
use crate::wire::usage::Usage;

/// Adds up the capacity units that commands consume. Clones share the total.
///
/// ```
/// # #[tokio::main] async fn main() -> dynasharp::Result<()> {
/// # use dynasharp::prelude::*;
/// # let table = Client::embedded().await?.table("Notes").with_partition_key("id");
/// # table.create_table().send().await?;
/// let used = dynasharp::Capacity::new();
/// table.put(&Item::new().with("id", "n1".to_owned())?).capacity(&used).send().await?;
/// assert_eq!(used.units(), 1.0);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Default)]
pub struct Capacity(Arc<Mutex<Totals>>);

#[derive(Debug, Default)]
struct Totals {
    units: f64,
    search_bytes: f64,
}

impl Capacity {
    /// A meter at zero.
    pub fn new() -> Self {
        Self::default()
    }

    /// The units that successful requests have reported, indexes included.
    pub fn units(&self) -> f64 {
        self.totals().units
    }

    /// The bytes that vector searches are billed for, which are no part of the units.
    pub fn search_bytes(&self) -> f64 {
        self.totals().search_bytes
    }

    fn totals(&self) -> MutexGuard<'_, Totals> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The meters of one command. That of a transaction's step counts only its own table, since DynamoDB
/// reports no finer.
#[derive(Clone, Default)]
pub struct Meters(Vec<(Capacity, Option<Table>)>);

crate::debug::opaque_debug!([] Meters;);

impl Meters {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn push(&mut self, meter: &Capacity) {
        self.0.push((meter.clone(), None));
    }

    /// Takes in the meters of a step on this table.
    #[inline]
    pub(crate) fn adopt(&mut self, step: &Self, table: &Table) {
        self.0.extend(step.0.iter().map(|(meter, _)| (meter.clone(), Some(table.clone()))));
    }

    /// A meter that was given twice counts once.
    pub(super) fn charge(&self, usage: &Usage<'_>, copies: f64) {
        for (charged, units) in &usage.units {
            let is_charged = |table: &Table| {
                let names = [table, table.home()].map(|table| bare_name(table.name()));
                charged.as_deref().is_none_or(|charged| names.contains(&bare_name(charged)))
            };
            let mut due: Vec<_> =
                self.0.iter().filter(|(_, table)| table.as_ref().is_none_or(is_charged)).collect();
            due.sort_by_key(|(meter, _)| Arc::as_ptr(&meter.0));
            due.dedup_by_key(|(meter, _)| Arc::as_ptr(&meter.0));
            for mut totals in due.into_iter().map(|(meter, _)| meter.totals()) {
                totals.units += units * copies;
                totals.search_bytes += usage.search_bytes * copies;
            }
        }
    }
}
