//! What all commands share: a time limit, a capacity meter, and the step from a body to a reply.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::time::Instant;

use super::capacity::Meters;
use super::pace::{Pace, Turn};
use super::{Client, Table};
use crate::entity::{Expiry, Readable, SetMember};
use crate::error::{Error, ErrorKind, Result};
use crate::observe::{Command, Subject, Watch};
use crate::transport::{Answer, Call, Effect};
use crate::wire::usage::Usage;
use crate::wire::{Body, Operation};

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub(crate) timeout: Option<Duration>,
    pub(crate) meters: Meters,
    /// Set once the command has begun, if it is watched.
    pub(crate) watch: Option<Arc<Watch>>,
    /// Set for the requests of bulk work.
    pub(crate) pace: Option<Arc<Pace>>,
}

impl Settings {
    /// The same, as bulk work with a pace of its own.
    pub(crate) fn paced(&self, pace: &Arc<Pace>) -> Self {
        Self { pace: Some(pace.clone()), ..self.clone() }
    }

    /// Begins a command, unless the table is in use by one that this is part of.
    #[inline]
    pub(crate) fn begin(&mut self, table: &Table, subject: Subject<'_>) -> Command {
        if let Some(whole) = table.watch() {
            self.watch = Some(whole.clone());
            return Command::default();
        }
        self.begin_on(table.client(), Subject { table: Some(table.name()), ..subject })
    }

    #[inline]
    pub(crate) fn begin_on(&mut self, client: &Client, subject: Subject<'_>) -> Command {
        let command = Command::begin(&client.observers, subject, false);
        self.watch = command.watch().cloned();
        command
    }

    /// Starts the clock.
    #[inline]
    pub(crate) fn start(&self) -> Session {
        let deadline = self.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        Session {
            deadline,
            meters: self.meters.clone(),
            watch: self.watch.clone(),
            pace: self.pace.clone(),
        }
    }

    pub(crate) fn show(&self, client: &Client, body: Body) -> String {
        body.into_text(!self.meters.is_empty() || !client.observers.is_empty())
    }
}

/// One run of a command, over however many requests.
#[derive(Clone)]
pub(crate) struct Session {
    deadline: Option<Instant>,
    pub(super) meters: Meters,
    pub(super) watch: Option<Arc<Watch>>,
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
        body.into_bytes(self.counts_usage())
    }

    #[inline]
    fn counts_usage(&self) -> bool {
        !self.meters.is_empty() || self.watch.as_ref().is_some_and(|watch| watch.has_observers())
    }

    #[cold]
    fn count_usage(&self, answer: &Answer) {
        // A damaged reply is for the command to report, which knows what it means.
        let usage = Usage::of(&answer.body).unwrap_or_default();
        let copies = if answer.has_twin { 2.0 } else { 1.0 };
        self.meters.charge(&usage, copies);
        if let Some(mut event) = self.watch.as_ref().map(|watch| watch.event()) {
            event.capacity += copies * usage.units.iter().map(|(_, units)| units).sum::<f64>();
            event.search_bytes += copies * usage.search_bytes;
            event.items_read += usage.items_read;
        }
    }

    pub(crate) fn note_replan(&self) {
        self.watch.iter().for_each(|watch| watch.event().replans += 1);
    }

    /// A batch's reply left some of its items undone.
    pub(crate) fn note_unprocessed(&self, items: usize) {
        self.watch.iter().filter(|_| items > 0).for_each(|watch| watch.note_throttling(None));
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
            watch: self.watch.as_deref(),
            size,
            may_hedge: client.hedges,
            is_paced: self.pace.is_some(),
        };
        let answer = client.transport.send(call).await?;
        if self.counts_usage() {
            self.count_usage(&answer);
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

impl Subject<'_> {
    #[inline(always)]
    pub(crate) fn of(verb: &'static str, members: &[SetMember]) -> Self {
        let entity = if let [member] = members { Some(member.entity.name) } else { None };
        Self { verb, entity, ..Self::default() }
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
            self.settings.meters.push(meter);
            self
        }
    };
}
pub(crate) use settings_methods;
