//! Our clock, and how far the service has told us that it is off.

use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use aws_sdk_dynamodb::config::interceptors::AfterDeserializationInterceptorContextRef;
use aws_sdk_dynamodb::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_smithy_async::time::SharedTimeSource;
use aws_smithy_types::date_time::{DateTime, Format};

use super::attempt::Reply;
use super::refusal::{self, Cause};
use crate::error::BoxError;
use crate::value::Moment;

const TOLERATED_SKEW_SECONDS: i64 = 240;

/// A `Date` header's time.
pub(crate) fn seconds_of_date(date: &str) -> Option<i64> {
    DateTime::from_str(date, Format::HttpDate).ok().map(|date| date.secs())
}

/// Clones share what they learn. A test's clock is corrected only after a refused signature, so that an
/// emulator's `Date` leaves it alone.
#[derive(Clone, Debug)]
pub(crate) struct Clock {
    source: SharedTimeSource,
    is_corrected: bool,
    /// Seconds by which the service's clock is ahead.
    skew: Arc<AtomicI64>,
}

impl Clock {
    pub(super) fn new(config: &aws_sdk_dynamodb::Config) -> Self {
        let is_corrected = config.disable_clock_skew_correction() != Some(true);
        Self {
            source: config.time_source().unwrap_or_default(),
            is_corrected,
            skew: Arc::default(),
        }
    }

    pub(crate) fn own_time(&self) -> Moment {
        Moment::from_system(self.source.now())
    }

    pub(crate) fn skew(&self) -> i64 {
        self.skew.load(Relaxed)
    }

    /// The service's time, as far as we know it.
    pub(super) fn now(&self) -> Moment {
        let own = self.own_time();
        Moment { seconds: own.seconds.saturating_add(self.skew()), ..own }
    }

    /// Whether it is the machine's clock, and not a test's.
    pub(super) fn is_real(&self) -> bool {
        let now = Moment::from_system(std::time::SystemTime::now());
        now.seconds.abs_diff(self.own_time().seconds) <= 1
    }

    /// Whether the reply to a request that was signed with the correction `used` shows that to be wrong.
    pub(super) fn learn(&self, reply: &Reply, used: i64) -> bool {
        let measured = reply
            .headers
            .get("date")
            .and_then(seconds_of_date)
            .map(|date| date - self.own_time().seconds);
        let news = measured.filter(|measured| {
            self.is_corrected && (measured - used).abs() > TOLERATED_SKEW_SECONDS
        });
        news.inspect(|measured| self.skew.store(*measured, Relaxed)).is_some()
    }
}

/// For the calls that the SDK signs again by itself.
impl Intercept for Clock {
    fn name(&self) -> &'static str {
        "dynasharp clock"
    }

    fn read_after_deserialization(
        &self,
        context: &AfterDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        if context.response().status().is_client_error()
            && let Some(reply) = Reply::copied(context.response())
            && refusal::read(&reply).1 == Some(Cause::Signature)
        {
            self.learn(&reply, self.skew());
        }
        Ok(())
    }
}

/// When the last request that was answered left, in milliseconds. Clones share it, as tenants share
/// connections.
#[derive(Clone, Default)]
pub(super) struct Idleness(Arc<AtomicI64>);

#[inline]
pub(crate) fn millis(time: Moment) -> i64 {
    time.seconds.saturating_mul(1000) + i64::from(time.nanos / 1_000_000)
}

impl Idleness {
    #[inline]
    pub(super) fn millis_until(&self, now: Moment) -> i64 {
        match self.0.load(Relaxed) {
            0 => 0,
            last => millis(now) - last,
        }
    }

    #[inline]
    pub(super) fn end(&self, sent_at: Moment) {
        if millis(sent_at) != self.0.load(Relaxed) {
            self.0.store(millis(sent_at), Relaxed);
        }
    }
}

/// A process that was frozen, as in Lambda, has not yet seen the server close its idle connections. A
/// write sent on one would be in doubt, so the runtime first gets to look at its sockets.
pub(super) async fn notice_closed_connections(idle_millis: i64) {
    if idle_millis >= 1000 {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    // One turn polls the sockets, and the next ones run the connections' tasks.
    for _ in 0..3 {
        tokio::task::yield_now().await;
    }
}
