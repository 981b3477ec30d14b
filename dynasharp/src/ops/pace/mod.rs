//! Bulk work goes as fast as its table allows, and gives up only when it gets nowhere.

mod rate;
mod window;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rate::Rate;
use tokio::time::{Instant, sleep_until};
use window::Window;

use super::Table;
use crate::error::{Error, ErrorKind, Result};
use crate::wire::Operation;

const PATIENCE: Duration = Duration::from_secs(120);
/// How long a throttled single call keeps bulk work gentle.
const CROWDED_FOR: Duration = Duration::from_secs(30);

/// One command's pace.
pub(crate) struct Pace {
    state: Mutex<State>,
    /// Requests leave in the order in which they came.
    gate: tokio::sync::Mutex<()>,
}

struct State {
    window: Window,
    /// `None` while the table does not push back.
    rate: Option<Rate>,
    stalled_since: Option<Instant>,
}

/// Leave to send one request.
pub(crate) struct Turn {
    operation: Operation,
    /// How many items it may hold.
    pub(crate) count: usize,
    at: Instant,
    has_waited: bool,
}

impl Pace {
    /// `concurrency` is the caller's ceiling for a batch.
    pub(crate) fn new(concurrency: Option<usize>) -> Arc<Self> {
        let state = State { window: Window::new(concurrency), rate: None, stalled_since: None };
        Arc::new(Self { state: Mutex::new(state), gate: tokio::sync::Mutex::new(()) })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// How many requests may be in flight.
    pub(super) fn window(&self) -> usize {
        self.state().window.size
    }

    pub(super) async fn turn(&self, table: &Table, operation: Operation, wanted: usize) -> Turn {
        let (came, is_free) = (Instant::now(), self.state().rate.is_none());
        if is_free {
            return Turn { operation, count: wanted, at: came, has_waited: false };
        }
        let _gate = self.gate.lock().await;
        let mut has_waited = false;
        loop {
            let at = Instant::now();
            let reserved =
                |rate: &Rate| table.facts().traffic.reserved_until(operation, at, rate.lead());
            let wake = {
                let mut state = self.state();
                match state
                    .rate
                    .as_ref()
                    .map(|rate| rate.next_request().max(reserved(rate).unwrap_or(at)))
                {
                    Some(wake) if wake > at => wake,
                    _ => {
                        let count =
                            state.rate.as_mut().map_or(wanted, |rate| rate.take(wanted, at));
                        return Turn { operation, count, at, has_waited };
                    }
                }
            };
            has_waited = true;
            sleep_until(wake).await;
        }
    }

    /// Learns that a request of so many `bytes` left some items `refused`. `cause` is its error, if any.
    pub(super) fn report(
        &self,
        table: &Table,
        turn: Turn,
        refused: usize,
        bytes: usize,
        cause: Option<Error>,
    ) -> Result<()> {
        let (now, state) = (Instant::now(), &mut *self.state());
        let accepted = turn.count.saturating_sub(refused);
        if refused == 0 {
            state.rate.take_if(|rate| rate.is_outdated(now));
            if !turn.has_waited {
                state.window.widen(now - turn.at, bytes);
            }
        } else {
            table.facts().traffic.note_throttling();
            state.window.narrow();
        }
        match &mut state.rate {
            Some(rate) => {
                let reserved = table.facts().traffic.last_retry(turn.operation);
                rate.learn(
                    turn.at,
                    [accepted, refused],
                    reserved.is_some_and(|until| now < until + CROWDED_FOR),
                    now,
                )
            }
            rate => *rate = (refused > 0).then(|| Rate::new(now)),
        }
        state.stalled_since = (accepted == 0).then(|| state.stalled_since.unwrap_or(now));
        if state.stalled_since.is_none_or(|since| now - since < PATIENCE) {
            return Ok(());
        }
        let message = "the table has taken none of the work for two minutes";
        Err(cause.map_or_else(
            || Error::new(ErrorKind::Throttled, message),
            |cause| cause.causing(ErrorKind::Throttled, message),
        ))
    }
}
