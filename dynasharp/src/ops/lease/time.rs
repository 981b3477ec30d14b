//! Time, for one who must never take a lease to last longer than it does.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::transport::{Clock, millis};

/// How often a wait looks at the wall clock, which sets no timers.
const TICK: Duration = Duration::from_millis(250);

/// A moment by two clocks. The monotonic one may stand still while a machine is suspended, and the
/// wall clock can be set back.
#[derive(Clone)]
pub(super) struct Mark {
    clock: Clock,
    steady: Instant,
    wall_millis: i64,
}

impl Mark {
    pub(super) fn now(clock: &Clock) -> Self {
        Self { clock: clock.clone(), steady: Instant::now(), wall_millis: millis(clock.own_time()) }
    }

    /// By whichever clock says more.
    pub(super) fn elapsed(&self) -> Duration {
        let wall = u64::try_from(millis(self.clock.own_time()) - self.wall_millis).unwrap_or(0);
        self.steady.elapsed().max(Duration::from_millis(wall))
    }

    pub(super) async fn reaches(&self, age: Duration) {
        while let Some(left) = age.checked_sub(self.elapsed()).filter(|left| !left.is_zero()) {
            sleep(left.min(TICK)).await;
        }
    }
}

/// The service's time in whole seconds, from the reply to a request that left at `asked`.
#[derive(Clone)]
pub(super) struct Dated {
    pub(super) seconds: i64,
    pub(super) asked: Mark,
}

impl Dated {
    /// In milliseconds, a time that the service's clock has surely reached.
    pub(super) fn earliest(&self) -> i64 {
        self.seconds.saturating_mul(1000)
    }

    /// In milliseconds, the most that the service's clock can show after `wait`.
    pub(super) fn latest_after(&self, wait: Duration) -> i64 {
        self.earliest().saturating_add(1001 + (self.asked.elapsed() + wait).as_millis() as i64)
    }
}
