//! What a client has lately seen of one table: throttling, and how long reads take.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

use super::latencies::Latencies;
use crate::wire::Operation;

/// How long bulk work waits beyond a throttled call's next attempt, so that this arrives first.
const HEAD_START: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(crate) struct Traffic(Mutex<Seen>);

#[derive(Default)]
pub(super) struct Seen {
    pub(super) throttled_at: Option<Instant>,
    /// For writes and for reads, when throttled single calls go again.
    retries: [BTreeSet<Instant>; 2],
    /// By the operation and its size.
    pub(super) latencies: foldhash::HashMap<(Operation, u8), Latencies>,
}

impl Traffic {
    pub(super) fn seen(&self) -> MutexGuard<'_, Seen> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn note_throttling(&self) {
        self.seen().throttled_at = Some(Instant::now());
    }

    /// A single call was throttled, and goes again after `wait`.
    pub(super) fn reserve(&self, operation: Operation, wait: Duration) {
        let (now, retries) =
            (Instant::now(), &mut self.seen().retries[usize::from(operation.is_read())]);
        *retries = retries.split_off(&now.checked_sub(HEAD_START).unwrap_or(now));
        retries.insert(now + wait);
    }

    /// Until when bulk work must wait, if a throttled single call is due within `lead`.
    pub(crate) fn reserved_until(
        &self,
        operation: Operation,
        now: Instant,
        lead: Duration,
    ) -> Option<Instant> {
        let retries = &self.seen().retries[usize::from(operation.is_read())];
        let due = retries.range(..now + lead).next_back().map(|at| *at + HEAD_START);
        due.filter(|until| *until > now)
    }

    /// When a throttled single call was last due.
    pub(crate) fn last_retry(&self, operation: Operation) -> Option<Instant> {
        self.seen().retries[usize::from(operation.is_read())].last().copied()
    }
}
