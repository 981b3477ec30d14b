//! What all commands share: a time limit, a capacity meter, and the step from a body to a reply.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use tokio::time::Instant;

use super::Table;
use super::pace::{Pace, Turn};
use crate::entity::{Expiry, Readable};
use crate::error::{Error, ErrorKind, Result};
use crate::transport::{Answer, Call, Effect};
use crate::wire::{self, Body, Operation};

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
pub struct Capacity(Arc<Mutex<f64>>);

impl Capacity {
    /// A meter at zero.
    pub fn new() -> Self {
        Self::default()
    }

    /// The units that successful requests have reported, indexes included.
    pub fn units(&self) -> f64 {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn add(&self, units: f64) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) += units;
    }
}

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub(crate) timeout: Option<Duration>,
    pub(crate) meter: Option<Capacity>,
    /// Set for the requests of bulk work.
    pub(crate) pace: Option<Arc<Pace>>,
}

impl Settings {
    /// The same, as bulk work with a pace of its own.
    pub(crate) fn paced(&self, pace: &Arc<Pace>) -> Self {
        Self { pace: Some(pace.clone()), ..self.clone() }
    }

    /// Starts the clock.
    pub(crate) fn start(&self) -> Session {
        let deadline = self.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        Session { deadline, meter: self.meter.clone(), pace: self.pace.clone() }
    }

    pub(crate) fn show(&self, body: Body) -> String {
        body.into_text(self.meter.is_some())
    }
}

/// One run of a command, over however many requests.
#[derive(Clone)]
pub(crate) struct Session {
    deadline: Option<Instant>,
    meter: Option<Capacity>,
    pace: Option<Arc<Pace>>,
}

/// A request that is ready to leave. [`Call`] explains its parts.
#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) operation: Operation,
    pub(crate) body: Bytes,
    pub(crate) effect: Effect,
    pub(crate) skew: Option<i64>,
    pub(crate) size: u8,
}

impl Session {
    /// A read of so many items, or with `None` of as many as fit.
    pub(crate) fn read_of(
        &self,
        operation: Operation,
        body: Body,
        items: Option<usize>,
    ) -> Request {
        let size = items.map_or(u8::MAX, |items| items.max(1).ilog2() as u8 / 2);
        Request { operation, body: self.seal(body), effect: Effect::Read, skew: None, size }
    }

    #[inline]
    pub(crate) fn seal(&self, body: Body) -> Bytes {
        body.into_bytes(self.meter.is_some())
    }

    #[inline(always)]
    pub(crate) fn call(
        &self,
        table: &Table,
        operation: Operation,
        body: Body,
        effect: Effect,
    ) -> impl Future<Output = Result<Answer>> {
        self.call_sealed(table, operation, self.seal(body), effect, None)
    }

    #[inline(always)]
    pub(crate) fn call_sealed(
        &self,
        table: &Table,
        operation: Operation,
        body: Bytes,
        effect: Effect,
        skew: Option<i64>,
    ) -> impl Future<Output = Result<Answer>> {
        self.send(table, Request { operation, body, effect, skew, size: 0 })
    }

    #[inline]
    pub(crate) async fn send(&self, table: &Table, request: Request) -> Result<Answer> {
        let Some(pace) = &self.pace else { return self.send_now(table, request).await };
        let paced = async {
            loop {
                let turn = self.turn(pace, table, request.operation, 1).await?;
                match self.send_now(table, request.clone()).await {
                    Err(error) if error.is_pushback() => {
                        pace.report(table, turn, 1, 0, Some(error))?
                    }
                    Ok(answer) => return pace.report(table, turn, 0, 0, None).map(|()| answer),
                    failure => return failure,
                }
            }
        };
        Box::pin(paced).await
    }

    /// Waits until some of the `wanted` items of bulk work may leave.
    pub(crate) async fn turn(
        &self,
        pace: &Pace,
        table: &Table,
        operation: Operation,
        wanted: usize,
    ) -> Result<Turn> {
        let late = || {
            Error::new(ErrorKind::Timeout, "the time limit passed while the table was throttling")
        };
        self.in_time(pace.turn(table, operation, wanted)).await.ok_or_else(late)
    }

    #[inline]
    pub(crate) async fn send_now(&self, table: &Table, request: Request) -> Result<Answer> {
        let (Request { operation, body, effect, skew, size }, client) = (request, table.client());
        let call = Call {
            operation,
            table: table.name(),
            body,
            effect,
            deadline: self.deadline,
            skew,
            traffic: &table.facts().traffic,
            size,
            may_hedge: client.hedges,
            is_paced: self.pace.is_some(),
        };
        let answer = client.transport.send(call).await?;
        if let Some(meter) = &self.meter {
            // A damaged reply is for the command to report, which knows what it means.
            let units = wire::consumed_capacity(&answer.body).unwrap_or_default();
            meter.add(if answer.has_twin { 2.0 * units } else { units });
        }
        Ok(answer)
    }

    /// `None` if the deadline comes first.
    pub(crate) async fn in_time<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        crate::transport::within(self.deadline, future).await
    }

    /// Whether a request that must be made anew may follow so many lost replies. If so, it waits.
    pub(crate) async fn waits_after_loss(&self, table: &Table, error: &Error, losses: u32) -> bool {
        let Some(wait) = table.client().transport.wait_after_loss(error, losses) else {
            return false;
        };
        self.pause(wait).await;
        true
    }

    /// Waits, but not past the deadline, at which the next call fails unsent.
    pub(crate) async fn pause(&self, wait: Duration) {
        let wake = Instant::now() + wait;
        tokio::time::sleep_until(self.deadline.map_or(wake, |deadline| deadline.min(wake))).await;
    }
}

/// The expiry for a read of `T`. The clock is consulted only if some member has a TTL.
pub(crate) fn expiry_for<T: Readable>(table: &Table, include_expired: bool) -> Option<Expiry> {
    (!include_expired && T::MEMBERS.iter().any(|member| member.entity.ttl.is_some()))
        .then(|| table.expiry())
}

/// The methods of every command with a `settings` field.
macro_rules! settings_methods {
    () => {
        /// Bounds the whole command, retries included. Past it the error is
        /// [`Timeout`](crate::ErrorKind::Timeout), or
        /// [`OutcomeUnknown`](crate::ErrorKind::OutcomeUnknown) where a write may have landed.
        pub fn timeout(mut self, limit: std::time::Duration) -> Self {
            self.settings.timeout = Some(limit);
            self
        }

        /// Adds the capacity that the command consumes to `meter`.
        pub fn capacity(mut self, meter: &$crate::Capacity) -> Self {
            self.settings.meter = Some(meter.clone());
            self
        }
    };
}
pub(crate) use settings_methods;
