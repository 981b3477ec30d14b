//! How many of a batch's requests are in flight: more, until the table pushes back.

use std::time::Duration;

const FIRST: usize = 8;
const MAX: usize = 64;
/// No request is added beyond the first ones once so many bytes are in flight.
const MAX_BYTES: usize = 16 * 1024 * 1024;
/// Requests that take this many times as long as the quickest are waiting in some queue.
const QUEUED: u32 = 3;

pub(super) struct Window {
    pub(super) size: usize,
    ceiling: usize,
    quickest: Duration,
}

impl Window {
    /// `ceiling` is the caller's choice.
    pub(super) fn new(ceiling: Option<usize>) -> Self {
        Self {
            size: ceiling.unwrap_or(FIRST),
            ceiling: ceiling.unwrap_or(MAX),
            quickest: Duration::MAX,
        }
    }

    /// A request of so many bytes, there and back, was wholly done without having waited for its turn.
    pub(super) fn widen(&mut self, took: Duration, bytes: usize) {
        self.quickest = self.quickest.min(took);
        let has_room =
            took <= self.quickest.saturating_mul(QUEUED) && self.size * bytes < MAX_BYTES;
        self.size = (self.size + usize::from(has_room)).min(self.ceiling);
    }

    pub(super) fn narrow(&mut self) {
        self.size -= usize::from(self.size > FIRST);
    }
}
