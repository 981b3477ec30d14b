//! Waiting for a lease, and taking it.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::items::{Heartbeat, Items, token_of};
use super::time::Dated;
use super::{Lease, is_passing};
use crate::error::{Error, ErrorKind, Result};
use crate::ops::request::Settings;
use crate::ops::write::random_text;
use crate::ops::{Table, time_limited};

const DEFAULT_DURATION: Duration = Duration::from_secs(30);
const DURATIONS: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(100)..=Duration::from_secs(24 * 3600);
/// How far the clocks of the service's own machines may be apart.
const MARGIN_MILLIS: i64 = 1000;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// How long the table may fail every request before a waiter gives up.
const PATIENCE: Duration = Duration::from_secs(120);

impl Table {
    /// A [`Lease`] with this name, to be acquired.
    pub fn lease(&self, name: impl Into<String>) -> Acquire {
        Acquire {
            table: self.clone(),
            name: name.into(),
            duration: DEFAULT_DURATION,
            timeout: Duration::MAX,
        }
    }
}

/// A lease that is yet to be acquired. [`Lease`] has an example.
#[must_use = "a command does nothing until it is sent"]
#[derive(Clone)]
pub struct Acquire {
    table: Table,
    name: String,
    duration: Duration,
    timeout: Duration,
}

crate::debug::opaque_debug!([] Acquire;);

impl Acquire {
    /// How long the lease outlasts a holder that has crashed: from 100 ms to a day, and 30 seconds by default.
    pub fn duration(self, duration: Duration) -> Self {
        Self { duration, ..self }
    }

    /// Bounds the wait. Past it the error is [`Timeout`](ErrorKind::Timeout).
    pub fn timeout(self, limit: Duration) -> Self {
        Self { timeout: limit, ..self }
    }

    /// Waits until the lease is free, and takes it.
    ///
    /// # Errors
    ///
    /// If the table cannot hold a lease, refuses the requests, or fails them all for two minutes.
    pub async fn acquire(self) -> Result<Lease> {
        let work = async {
            let mut seeker = self.seeker().await?;
            let mut last_answer = Instant::now();
            loop {
                match seeker.attempt().await {
                    Ok(Attempt::Won(lease)) => return Ok(lease),
                    Ok(_) => last_answer = Instant::now(),
                    Err(error) if is_passing(&error) && last_answer.elapsed() < PATIENCE => {}
                    Err(error) => return Err(error),
                }
                seeker.pause().await;
            }
        };
        time_limited(self.timeout, work).await
    }

    /// Takes the lease if it is free. On a server that sends no `Date` header, it watches the holder for
    /// a sign of life, for up to one duration.
    ///
    /// # Errors
    ///
    /// If the table cannot hold a lease, or a request fails.
    pub async fn try_acquire(self) -> Result<Option<Lease>> {
        let work = async {
            let (mut seeker, mut doubts) = (self.seeker().await?, 0);
            loop {
                match seeker.attempt().await {
                    Ok(Attempt::Won(lease)) => return Ok(Some(lease)),
                    Ok(Attempt::Held) => return Ok(None),
                    Ok(Attempt::Unsure) => seeker.pause().await,
                    // The next look shows whether the grant was made.
                    Err(error) if error.kind() == ErrorKind::OutcomeUnknown && doubts < 3 => {
                        doubts += 1
                    }
                    Err(error) => return Err(error),
                }
            }
        };
        time_limited(self.timeout, work).await
    }

    async fn seeker(&self) -> Result<Seeker> {
        if self.name.is_empty() || !DURATIONS.contains(&self.duration) {
            return Err(Error::request(
                "a lease needs a name that is not empty, and a duration from 100 ms to a day",
            ));
        }
        let items =
            Items::find(&self.table, &self.name, &Settings::default().start()).await?.into();
        let (id, duration) = (random_text().into(), self.duration);
        Ok(Seeker {
            items,
            id,
            duration,
            watched: None,
            fenced: 0,
            pause: FIRST_PAUSE,
            until_free: None,
        })
    }
}

enum Attempt {
    Won(Lease),
    Held,
    Unsure,
}

struct Seeker {
    items: std::sync::Arc<Items>,
    id: String,
    duration: Duration,
    /// The last heartbeat, and since when it has been seen. Only the monotonic clock can vouch for that.
    watched: Option<(Heartbeat, Instant)>,
    /// The fence's token, where that proved to be ahead of the heartbeat's.
    fenced: u64,
    pause: Duration,
    until_free: Option<Duration>,
}

impl Seeker {
    async fn attempt(&mut self) -> Result<Attempt> {
        let (items, limit) = (&*self.items, (self.duration / 3).max(Duration::from_secs(1)));
        self.until_free = None;
        let (seen, date) =
            items.command("look_at_lease", limit, |session| items.look(session)).await;
        let seen = seen?;
        let is_anothers =
            |seen: &&Heartbeat| seen.holder.as_ref().is_some_and(|holder| *holder != self.id);
        if let Some(held) = seen.as_ref().filter(is_anothers) {
            let is_alive = self.watched.take_if(|(earlier, _)| earlier != held).is_some();
            let (_, since) = self.watched.get_or_insert_with(|| (held.clone(), Instant::now()));
            let by_date = held.until.zip(date.as_ref()).map(|(until, date)| {
                Duration::from_millis(
                    until.saturating_add(MARGIN_MILLIS).saturating_sub(date.earliest()).max(0)
                        as u64,
                )
            });
            let left =
                held.duration.saturating_sub(since.elapsed()).min(by_date.unwrap_or(Duration::MAX));
            if !left.is_zero() {
                (self.until_free, self.pause) = (Some(left), self.pause.min(held.duration / 4));
                return Ok(if is_alive || by_date.is_some() {
                    Attempt::Held
                } else {
                    Attempt::Unsure
                });
            }
        }
        self.take(seen, date, limit).await
    }

    async fn take(
        &mut self,
        seen: Option<Heartbeat>,
        date: Option<Dated>,
        limit: Duration,
    ) -> Result<Attempt> {
        let last = seen.as_ref().map_or(0, |seen| seen.token).max(self.fenced);
        let token = last.checked_add(1).ok_or_else(|| {
            Error::new(ErrorKind::OutOfRange, "the lease's token is at its maximum")
        })?;
        let (items, duration, sent) = (&*self.items, self.duration, self.items.now());
        let until = date.as_ref().map(|date| date.latest_after(duration));
        let new = Heartbeat { token, beat: 0, holder: Some(self.id.clone()), duration, until };
        match items
            .command("acquire_lease", limit, |session| items.grant(seen.as_ref(), &new, session))
            .await
            .0
        {
            Ok(()) => Ok(Lease::start(self.items.clone(), new, sent, date)
                .map_or(Attempt::Unsure, Attempt::Won)),
            Err(error) if error.kind() == ErrorKind::ConditionFailed => {
                let fence = error.stored_item().filter(|_| error.step() == Some(0));
                self.fenced = fence.map_or(Ok(self.fenced), token_of)?;
                Ok(Attempt::Unsure)
            }
            Err(error) => Err(error),
        }
    }

    /// Soon at first, then about four times in a duration, and when the lease is due to be free.
    async fn pause(&mut self) {
        let longest = self.watched.as_ref().map_or(self.duration, |(held, _)| held.duration) / 4;
        sleep(
            self.pause
                .mul_f64(0.75 + fastrand::f64() / 2.0)
                .min(self.until_free.unwrap_or(Duration::MAX)),
        )
        .await;
        self.pause = (self.pause * 2).min(longest).max(FIRST_PAUSE / 4);
    }
}
