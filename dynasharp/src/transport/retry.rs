//! The retry policy. It never resends a write that twice would differ from once.

use std::pin::pin;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::task::Poll;
use std::time::Duration;

use aws_sdk_dynamodb::config::retry::RetryConfig;
use bytes::Bytes;
use tokio::time::Instant;
use tracing::Instrument;

use super::attempt::{Lost, Reply, confirms};
use super::clock::notice_closed_connections;
use super::refusal::{self, Cause};
use super::{Sender, Traffic, Transport, span};
use crate::error::{Details, Error, ErrorKind, Result};
use crate::observe::{CommandEvent, Watch};
use crate::value::Moment;
use crate::wire::{self, Operation};

const DEFAULT_ATTEMPT_LIMIT: Duration = Duration::from_secs(30);
const BUDGET: u32 = 500;
/// Conflicts are a busy item's normal state, and no sign of a sick service.
const CONFLICT_ATTEMPTS: u32 = 16;
/// A shorter pause between requests is no sign of a frozen process.
const BRIEF_MILLIS: i64 = 20;

/// What sending a request twice would do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    Read,
    /// A write that may be sent again after it may have landed.
    Repeatable,
    Unrepeatable,
}

pub(crate) struct Call<'a> {
    pub(crate) operation: Operation,
    pub(crate) table: &'a str,
    pub(crate) body: Bytes,
    pub(crate) effect: Effect,
    pub(crate) deadline: Option<Instant>,
    /// The correction of the clock that the body went by, if it holds the time.
    pub(crate) skew: Option<i64>,
    pub(crate) traffic: &'a Traffic,
    pub(crate) watch: Option<&'a Watch>,
    /// Reads of one size take about equally long.
    pub(crate) size: u8,
    pub(crate) may_hedge: bool,
    /// Whether the caller deals with throttling.
    pub(crate) is_paced: bool,
}

impl Call<'_> {
    #[inline]
    fn count(&self, change: impl FnOnce(&mut CommandEvent)) {
        if let Some(watch) = self.watch {
            change(&mut watch.event());
        }
    }

    /// Whether a success means that a write was applied whole, whatever the reply's body says.
    fn is_done_by_success(&self) -> bool {
        self.effect != Effect::Read && self.operation != Operation::BatchWriteItem
    }
}

pub(crate) struct Answer {
    /// Empty if a write was applied, but its reply was damaged.
    pub(crate) body: Bytes,
    /// Whether an earlier attempt may have been applied as well.
    pub(crate) followed_doubt: bool,
    /// Whether a second attempt was cancelled, which costs as much as this one.
    pub(crate) has_twin: bool,
}

pub(super) struct Policy {
    max_attempts: u32,
    transient_backoff: Duration,
    throttling_backoff: Duration,
    max_backoff: Duration,
    attempt_limit: Duration,
    call_limit: Option<Duration>,
    budget: AtomicU32,
}

/// A random wait of up to `base` doubled `doublings` times, and at most `cap`.
pub(crate) fn backoff(base: Duration, doublings: u32, cap: Duration) -> Duration {
    base.saturating_mul(1 << doublings.min(20)).min(cap).mul_f64(fastrand::f64())
}

impl Policy {
    pub(super) fn new(config: &aws_sdk_dynamodb::Config) -> Self {
        let standard = RetryConfig::standard().with_max_attempts(4);
        let retry = config.retry_config().unwrap_or(&standard);
        let timeouts = config.timeout_config();
        Self {
            max_attempts: retry.max_attempts(),
            // The SDK's default is meant for throttling, and it waits far less after other failures.
            transient_backoff: match retry.initial_backoff() {
                default if default == standard.initial_backoff() => Duration::from_millis(25),
                chosen => chosen,
            },
            throttling_backoff: retry.initial_backoff(),
            max_backoff: retry.max_backoff(),
            attempt_limit: timeouts
                .and_then(|t| t.operation_attempt_timeout())
                .unwrap_or(DEFAULT_ATTEMPT_LIMIT),
            call_limit: timeouts.and_then(|t| t.operation_timeout()),
            budget: BUDGET.into(),
        }
    }

    fn refund(&self, tokens: u32) {
        if self.budget.load(Relaxed) < BUDGET {
            self.budget.update(Relaxed, Relaxed, |left| (left + tokens).min(BUDGET));
        }
    }

    /// The wait before the next attempt and its price, if there is to be one.
    fn permit(&self, failure: &Failure, attempts: u32) -> Option<(Duration, u32)> {
        let (base, price, max_attempts) = match failure.cause? {
            Cause::Conflict if self.max_attempts > 1 => {
                let wait = backoff(Duration::from_millis(10), attempts - 1, Duration::from_secs(1));
                return (attempts < CONFLICT_ATTEMPTS).then_some((wait, 0));
            }
            Cause::Throttling | Cause::InProgress => {
                (self.throttling_backoff, 5, self.max_attempts)
            }
            _ => (self.transient_backoff, 14, self.max_attempts),
        };
        if attempts >= max_attempts {
            return None;
        }
        self.budget.try_update(Relaxed, Relaxed, |left| left.checked_sub(price)).ok()?;
        let wait = match backoff(base, attempts - 1, self.max_backoff) {
            // AWS advises that the last look at a running transaction come after five seconds.
            wait if failure.cause == Some(Cause::InProgress) && attempts + 1 == max_attempts => {
                wait.max(Duration::from_secs(5))
            }
            wait => wait,
        };
        Some((failure.retry_after.clamp(wait, wait + Duration::from_secs(5)), price))
    }
}

struct Failure {
    error: Error,
    cause: Option<Cause>,
    may_have_applied: bool,
    is_confirmed: bool,
    retry_after: Duration,
}

impl From<Lost> for Failure {
    fn from(lost: Lost) -> Self {
        Self {
            error: lost.error,
            cause: lost.is_transient.then_some(Cause::Transient),
            may_have_applied: lost.may_have_arrived,
            is_confirmed: lost.is_confirmed,
            retry_after: Duration::ZERO,
        }
    }
}

impl Transport {
    #[inline]
    pub(crate) async fn send(&self, call: Call<'_>) -> Result<Answer> {
        let span = span::open(call.operation.name(), call.table, call.watch);
        let result = pin!(self.send_with_retries(&call, &span)).instrument(span.clone()).await;
        result.map_err(|error| {
            span::record_failure(&span, &error);
            error.in_operation(call.operation.name(), call.table)
        })
    }

    /// For a request that must be made anew before it is sent again: the wait after so many lost
    /// replies, if there is to be another attempt.
    pub(crate) fn wait_after_loss(&self, error: &Error, losses: u32) -> Option<Duration> {
        self.policy.permit(&Lost::midway(error.clone()).into(), losses).map(|(wait, _)| wait)
    }

    #[inline]
    async fn send_with_retries(&self, call: &Call<'_>, span: &tracing::Span) -> Result<Answer> {
        let mut now = Instant::now();
        let own_deadline = self.policy.call_limit.and_then(|limit| now.checked_add(limit));
        let deadline = call.deadline.into_iter().chain(own_deadline).min();
        let (mut attempts, mut spent, mut in_doubt) = (0, 1, false);
        loop {
            attempts += 1;
            span.record("dynasharp.attempts", attempts);
            let until =
                now.checked_add(self.policy.attempt_limit).into_iter().chain(deadline).min();
            let mut attempt = pin!(self.attempt(call, now, until, span));
            let may_hedge = call.may_hedge && attempts == 1 && call.operation.is_read();
            let unless_hedged = std::future::poll_fn(
                #[inline(always)]
                |context| match attempt.as_mut().poll(context) {
                    Poll::Pending if may_hedge => Poll::Ready(None),
                    poll => poll.map(Some),
                },
            );
            let result = match unless_hedged.await {
                Some(result) => result.map(|body| (body, false)),
                None => {
                    let again = || {
                        call.count(|event| event.hedges += 1);
                        self.attempt(call, Instant::now(), until, span)
                    };
                    // Boxed, or every call would carry its state.
                    Box::pin(self.hedging.race(call, now, attempt, again)).await
                }
            };
            let failure = match result {
                Ok((body, has_twin)) => {
                    self.policy.refund(spent);
                    return Ok(Answer { body, followed_doubt: in_doubt, has_twin });
                }
                Err(failure) if failure.is_confirmed && call.is_done_by_success() => {
                    return Ok(Answer {
                        body: Bytes::new(),
                        followed_doubt: in_doubt,
                        has_twin: false,
                    });
                }
                Err(failure) => failure,
            };
            in_doubt |= failure.may_have_applied && call.effect != Effect::Read;
            let is_throttled = failure.cause == Some(Cause::Throttling);
            if is_throttled
                && call.is_paced
                && (!in_doubt || call.operation == Operation::BatchWriteItem)
            {
                call.count(|event| event.retries += 1);
                let error = failure.error.with(Details::Pushback);
                return Err(if in_doubt { error.into_unknown_outcome() } else { error });
            }
            let may_resend = !(in_doubt && call.effect == Effect::Unrepeatable);
            let permit = may_resend.then(|| self.policy.permit(&failure, attempts)).flatten();
            if is_throttled {
                call.traffic
                    .reserve(call.operation, permit.map_or(Duration::ZERO, |(wait, _)| wait));
            }
            let error = match permit {
                Some((wait, price))
                    if deadline.is_none_or(|deadline| Instant::now() + wait < deadline) =>
                {
                    tokio::time::sleep(wait).await;
                    call.count(|event| event.retries += 1);
                    (now, spent) = (Instant::now(), price.max(1));
                    continue;
                }
                Some(_) => {
                    failure.error.causing(ErrorKind::Timeout, "no time is left for another attempt")
                }
                None => failure.error,
            };
            return Err(if in_doubt { error.into_unknown_outcome() } else { error });
        }
    }

    #[inline]
    async fn attempt(
        &self,
        call: &Call<'_>,
        now: Instant,
        until: Option<Instant>,
        span: &tracing::Span,
    ) -> Result<Bytes, Failure> {
        if until.is_some_and(|until| until <= now) {
            return Err(Lost::timed_out(false).into());
        }
        let (skew, mut time) = (self.clock.skew(), self.clock.own_time());
        if call.skew.is_some_and(|used| used != skew) {
            let error = Error::new(ErrorKind::Unavailable, "the clock was corrected meanwhile");
            return Err(Lost::unsent(error.with(Details::ClockCorrected)).into());
        }
        let idle_millis = self.idleness.millis_until(time);
        if idle_millis > BRIEF_MILLIS && call.effect != Effect::Read {
            Box::pin(notice_closed_connections(idle_millis)).await;
        }
        call.count(|event| event.requests += 1);
        let direct = match &self.sender {
            Sender::Direct(direct) => direct,
            Sender::ThroughSdk(send) => {
                let reply = send(&self.sdk, call, until).await?;
                self.idleness.end(time);
                return self.judge(call, reply, skew, span);
            }
        };
        let route = match direct.known_route(call, time) {
            Some(route) => route,
            None => {
                let route = Box::pin(within(until, direct.new_route(&self.sdk, call, time))).await;
                time = self.clock.own_time();
                route.ok_or_else(|| Lost::timed_out(false))?.map_err(Lost::unsent)?
            }
        };
        let signing_time = Moment { seconds: time.seconds + skew, nanos: 0 };
        let reply = route.send(call.operation, call.body.clone(), signing_time, until).await?;
        self.idleness.end(time);
        self.judge(call, reply, skew, span).inspect_err(|failure| {
            if failure.cause == Some(Cause::ExpiredCredentials) {
                direct.forget(&route);
            }
        })
    }

    /// `skew` is the correction with which the request was signed.
    fn judge(
        &self,
        call: &Call<'_>,
        reply: Reply,
        skew: i64,
        span: &tracing::Span,
    ) -> Result<Bytes, Failure> {
        if !span.is_disabled() {
            span.record("aws.request_id", reply.request_id());
        }
        if let Some((watch, date)) =
            call.watch.and_then(|watch| Some((watch, reply.headers.get("date")?)))
        {
            watch.date.get_or_init(|| date.to_owned());
        }
        // Our clock may have been put right meanwhile. And the user's SDK client may have corrected its
        // signatures before we came, so that we never see a refusal.
        let is_unwarned = || matches!(self.sender, Sender::ThroughSdk(_)) && self.clock.is_real();
        if reply.status == 200 && (skew != 0 || is_unwarned()) {
            self.clock.learn(&reply, skew);
        }
        let text = reply.body.trim_ascii();
        let damage = if !reply.matches_checksum() {
            "the reply does not match its checksum"
        } else if reply.status != 200 {
            let failure = self.refused(&reply, skew);
            if failure.cause == Some(Cause::Throttling) {
                call.traffic.note_throttling();
                call.watch.iter().for_each(|watch| watch.note_throttling(Some(&failure.error)));
            }
            return Err(failure);
        } else if text.starts_with(b"{")
            && text.ends_with(b"}")
            && (!call.is_done_by_success() || text.len() == 2 || wire::check_reply(text).is_ok())
        {
            return Ok(reply.body);
        } else {
            "the reply is not a whole JSON object"
        };
        let error = Error::new(ErrorKind::Unavailable, damage).with_request_id(reply.request_id());
        Err(Lost { is_confirmed: confirms(reply.status, &reply.headers), ..Lost::midway(error) }
            .into())
    }

    #[cold]
    fn refused(&self, reply: &Reply, skew: i64) -> Failure {
        let (error, mut cause) = refusal::read(reply);
        if cause == Some(Cause::Signature) && !self.clock.learn(reply, skew) {
            cause = None;
        }
        let retry_after =
            reply.headers.get("x-amz-retry-after").and_then(|millis| millis.parse().ok());
        Failure {
            error: error.with_request_id(reply.request_id()),
            may_have_applied: matches!(cause, Some(Cause::Transient | Cause::InProgress))
                || reply.status < 300,
            is_confirmed: false,
            retry_after: Duration::from_millis(retry_after.unwrap_or(0)),
            cause,
        }
    }
}

/// Sets no timer for a future that is ready at once.
#[inline]
pub(crate) async fn within<T>(
    until: Option<Instant>,
    future: impl Future<Output = T>,
) -> Option<T> {
    let mut future = pin!(future);
    match (std::future::poll_fn(|context| future.as_mut().poll(context).into()).await, until) {
        (Poll::Ready(output), _) => Some(output),
        (_, Some(until)) => tokio::time::timeout_at(until, future).await.ok(),
        (_, None) => Some(future.await),
    }
}
