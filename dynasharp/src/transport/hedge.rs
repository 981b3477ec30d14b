//! A read that is late is sent again, and the first answer wins.

use std::pin::{Pin, pin};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::{Either, select};
use tokio::time::{Instant, sleep_until};

use super::Call;

/// Hedges may add this share to the reads, by number and by size.
const SHARE: f32 = 0.05;
/// How many hedges can be saved up.
const MAX_SAVED: f32 = 100.0;
/// With fewer, a read must be twice as late, so that the last ones go to the worst.
const FEW: f32 = 3.0;
/// DynamoDB charges a read for at least this many bytes.
const LEAST_SIZE: usize = 4096;
const CALM_AFTER_THROTTLING: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Hedging(Mutex<Budget>);

#[derive(Default)]
struct Budget {
    requests: f32,
    bytes: f32,
}

impl Budget {
    fn spend(&mut self, size: f32) -> bool {
        let is_covered = self.requests >= 1.0 && self.bytes >= size;
        if is_covered {
            (self.requests, self.bytes) = (self.requests - 1.0, self.bytes - size);
        }
        is_covered
    }

    fn earn(&mut self, size: f32) {
        self.requests = (self.requests + SHARE).min(MAX_SAVED);
        self.bytes += if self.bytes < MAX_SAVED * size { SHARE * size } else { 0.0 };
    }
}

impl Hedging {
    fn budget(&self) -> MutexGuard<'_, Budget> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Awaits a read that left at `started`. Gives its reply, and whether another attempt was cancelled.
    pub(super) async fn race<F: Future<Output = Result<Bytes, E>>, E>(
        &self,
        call: &Call<'_>,
        started: Instant,
        mut first: Pin<&mut F>,
        again: impl FnOnce() -> F,
    ) -> Result<(Bytes, bool), E> {
        let (class, traffic) = ((call.operation, call.size), call.traffic);
        let (threshold, tally) = traffic.seen().latencies.entry(class).or_default().start();
        let late_at = threshold
            .map(|late| started + if self.budget().requests < FEW { 2 * late } else { late });
        let early = match late_at {
            Some(late_at) => match select(first.as_mut(), pin!(sleep_until(late_at))).await {
                Either::Left((reply, _)) => Some(reply),
                Either::Right(_) => None,
            },
            None => Some(first.as_mut().await),
        };
        let was_late = early.is_none();
        let paid = was_late.then(|| {
            let mut seen = traffic.seen();
            let is_calm = seen.throttled_at.is_none_or(|at| at.elapsed() > CALM_AFTER_THROTTLING);
            let latencies = seen.latencies.entry(class).or_default();
            let size = latencies.size as f32;
            (latencies.is_exception(tally) && is_calm && self.budget().spend(size)).then_some(size)
        });
        let (body, has_twin) = match (early, paid.flatten()) {
            (Some(reply), _) => (reply?, false),
            (None, None) => (first.await?, false),
            (None, Some(_)) => match select(first, Box::pin(again())).await {
                Either::Left((Ok(body), _)) | Either::Right((Ok(body), _)) => (body, true),
                Either::Left((Err(failure), second)) => (second.await.or(Err(failure))?, false),
                Either::Right((Err(_), first)) => (first.await?, false),
            },
        };
        let size = body.len().max(LEAST_SIZE);
        traffic.seen().latencies.entry(class).or_default().finish(
            started.elapsed(),
            was_late,
            size,
        );
        let mut budget = self.budget();
        budget.earn(size as f32);
        budget.bytes -= paid.flatten().map_or(0.0, |guess| size as f32 - guess);
        Ok((body, has_twin))
    }
}
