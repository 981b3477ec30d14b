//! Waiting for a table and its global indexes.

use std::time::Duration;

use aws_sdk_dynamodb::types::{IndexStatus, TableDescription, TableStatus};
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::error::{Error, ErrorKind, Result};
use crate::ops::Table;
use crate::schema::found_indexes;

pub(super) const DEFAULT_WAIT: Duration = Duration::from_secs(300);
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 24 * 3600);
/// With pauses that double from 100 ms, the fifth look comes 1.5 seconds in.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const LOOKS_FOR_AN_INDEX: u32 = 5;
/// A limit of zero still gets its one look.
const FIRST_LOOK_LIMIT: Duration = Duration::from_secs(30);

pub(super) fn check_limit(limit: Duration) -> Result<()> {
    if limit <= LONGEST_WAIT {
        Ok(())
    } else {
        Err(Error::request("a wait must be bounded, by a year at most"))
    }
}

/// What is not active yet, in words.
pub(super) fn pending(table: Option<&TableDescription>) -> Option<String> {
    let Some(table) = table else { return Some("the table is not found".to_owned()) };
    if table.table_status() != Some(&TableStatus::Active) {
        return Some(format!(
            "the table is {}",
            table.table_status().map_or("of unknown status", TableStatus::as_str)
        ));
    }
    let index = found_indexes(table)
        .find(|index| index.is_global && index.status != Some(&IndexStatus::Active))?;
    Some(format!(
        "the index `{}` is {}",
        index.name,
        index.status.map_or("of unknown status", IndexStatus::as_str)
    ))
}

impl Table {
    /// Waits until the table and its global indexes are active, and its vector indexes answer a
    /// search, for up to five minutes.
    pub fn wait_until_active(&self) -> WaitUntilActive {
        WaitUntilActive { table: self.clone(), limit: DEFAULT_WAIT }
    }

    /// `latest` is the first look, and is kept up to date. The `declared` indexes must be listed.
    pub(super) async fn wait(
        &self,
        latest: &mut Option<TableDescription>,
        declared: &[&str],
        limit: Duration,
    ) -> Result<()> {
        let deadline = Instant::now() + limit;
        let (mut pause, mut unlisted_looks) = (FIRST_PAUSE, 0);
        loop {
            let lists = |table: &TableDescription, name| {
                found_indexes(table).any(|index| index.is_global && index.name == name)
            };
            let unlisted = latest
                .as_ref()
                .and_then(|table| declared.iter().find(|name| !lists(table, **name)));
            unlisted_looks = if unlisted.is_some() { unlisted_looks + 1 } else { 0 };
            let unlisted =
                unlisted.map(|name| format!("the table does not list the global index `{name}`"));
            let state = match (unlisted.or_else(|| pending(latest.as_ref())), &*latest) {
                (None, Some(table)) => {
                    self.unsearchable(table, deadline.max(Instant::now() + FIRST_LOOK_LIMIT))
                        .await?
                }
                (state, _) => state,
            };
            let Some(state) = state else { return Ok(()) };
            let not_active = |message| {
                Err(Error::new(ErrorKind::TableNotActive, message)
                    .in_operation("DescribeTable", self.name()))
            };
            if unlisted_looks == LOOKS_FOR_AN_INDEX {
                return not_active(state);
            }
            let next_look = Instant::now() + pause;
            sleep_until(next_look.min(deadline)).await;
            let look = if next_look < deadline {
                timeout_at(deadline, self.look()).await.ok()
            } else {
                None
            };
            match look {
                Some(look) => *latest = look?,
                None => return not_active(format!("{state} after {limit:?}")),
            }
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
}

/// A wait for a table.
#[must_use = "a command does nothing until it is sent"]
#[derive(Clone, Debug)]
pub struct WaitUntilActive {
    table: Table,
    limit: Duration,
}

impl WaitUntilActive {
    /// Waits this long instead. Zero looks once.
    pub fn within(mut self, limit: Duration) -> Self {
        self.limit = limit;
        self
    }

    /// Waits, and gives the active table. One that is not found may be about to appear.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::TableNotActive`] if the time passes first.
    pub async fn send(mut self) -> Result<TableDescription> {
        self.table.begin("wait_until_active").end(self.run().await)
    }

    async fn run(self) -> Result<TableDescription> {
        check_limit(self.limit)?;
        let started = Instant::now();
        let first = timeout_at(started + self.limit.max(FIRST_LOOK_LIMIT), self.table.look()).await;
        let silent = |_| {
            Error::new(ErrorKind::TableNotActive, "the service did not answer in time")
                .in_operation("DescribeTable", self.table.name())
        };
        let mut latest = first.map_err(silent)??;
        self.table.wait(&mut latest, &[], self.limit.saturating_sub(started.elapsed())).await?;
        latest.ok_or_else(crate::ops::lacks_description)
    }
}
