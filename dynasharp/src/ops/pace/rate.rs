//! How fast bulk work may go on a table that has throttled it. It reads no clock.
//!
//! The table's spare capacity is empty at every throttle. So what it took between two of them is the
//! rate that it has for us. Work goes on a little below that, which leaves room for others, and then
//! speeds up until the next throttle.

use std::time::Duration;

use tokio::time::Instant;

/// The share of the measured rate at the start and at the end of a round. Their mean is over 1, so that
/// throttling that has nothing to do with our rate cannot wear it down.
const SHARES: [f64; 2] = [0.9, 1.15];
const ROUND: Duration = Duration::from_secs(2);
/// The round after the client's single calls were throttled, in which capacity builds up for them.
const GENTLE_ROUND: Duration = Duration::from_secs(20);
const SHORTEST_ROUND: Duration = Duration::from_millis(400);
/// At this multiple of the measured rate, the measure is out of date.
const MAX_SHARE: f64 = 64.0;
/// One request takes so many seconds' worth of items.
const PORTION: f64 = 0.05;
const GAPS: [Duration; 2] = [Duration::from_millis(20), Duration::from_secs(1)];
/// Timers are late by up to this, which the next request may make up for.
const SLACK: Duration = Duration::from_millis(10);

pub(super) struct Rate {
    /// Items a second, once a round has shown that.
    measured: Option<f64>,
    round_start: Instant,
    round: Duration,
    accepted: f64,
    /// When the rate allows the next request.
    next: Instant,
    /// The least time between two requests, while they are being refused, and when the last one left.
    gap: Duration,
    gap_start: Instant,
    gap_changed: Instant,
}

impl Rate {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            measured: None,
            round_start: now,
            round: ROUND,
            accepted: 0.0,
            next: now,
            gap: GAPS[0],
            gap_start: now,
            gap_changed: now,
        }
    }

    fn share(&self, now: Instant) -> f64 {
        let rounds = (now - self.round_start).div_duration_f64(self.round);
        match rounds {
            ..=1.0 => SHARES[0] + (SHARES[1] - SHARES[0]) * rounds,
            _ => SHARES[1] * 4_f64.powf(rounds - 1.0),
        }
    }

    fn per_second(&self, now: Instant) -> Option<f64> {
        self.measured.map(|measured| (measured * self.share(now).min(MAX_SHARE)).max(1.0))
    }

    pub(super) fn is_outdated(&self, now: Instant) -> bool {
        self.share(now) > MAX_SHARE
    }

    /// How long the table takes to gather capacity for a few items.
    pub(super) fn lead(&self) -> Duration {
        Duration::from_secs_f64(self.measured.map_or(0.25, |measured| (3.0 / measured).min(1.0)))
    }

    pub(super) fn next_request(&self) -> Instant {
        self.next.max(self.gap_start + self.gap)
    }

    /// How many of the `wanted` items may leave now.
    pub(super) fn take(&mut self, wanted: usize, now: Instant) -> usize {
        self.gap_start = now;
        let Some(rate) = self.per_second(now) else { return wanted };
        let count = ((rate * PORTION) as usize).max(1).min(wanted);
        self.next = self.next.max(now.checked_sub(SLACK).unwrap_or(now))
            + Duration::from_secs_f64(count as f64 / rate);
        count
    }

    /// A request that left at `sent` had these items taken and refused.
    pub(super) fn learn(
        &mut self,
        sent: Instant,
        [accepted, refused]: [usize; 2],
        is_crowded: bool,
        now: Instant,
    ) {
        self.accepted += accepted as f64;
        // Requests that were on their way together say the same thing.
        if sent >= self.gap_changed {
            let gap = match (accepted, refused) {
                (_, 0) if self.measured.is_some() || self.gap < GAPS[0] / 16 => Duration::ZERO,
                (_, 0) => self.gap / 2,
                (0, _) => (self.gap * 2).clamp(GAPS[0], GAPS[1]),
                _ if self.measured.is_some() => Duration::ZERO,
                _ => self.gap.max(GAPS[0] / 4),
            };
            self.gap_changed = if gap > self.gap { now } else { self.gap_changed };
            self.gap = gap;
        }
        if refused == 0 {
            return;
        }
        let (elapsed, rate) = (now - self.round_start, self.per_second(now));
        let unused = rate.map_or(0.0, |rate| refused as f64 / rate);
        self.next = self.next.checked_sub(Duration::from_secs_f64(unused)).unwrap_or(now);

        let offered = self
            .measured
            .zip(rate)
            .map(|(measured, rate)| (measured * SHARES[0] + rate) / 2.0 * elapsed.as_secs_f64());
        let falls_behind = offered.is_none_or(|offered| self.accepted + 1.0 < 0.95 * offered);
        let round = if is_crowded { GENTLE_ROUND } else { ROUND };
        if elapsed >= self.round.min(round)
            || elapsed >= SHORTEST_ROUND && (falls_behind || round != self.round)
        {
            // A pause in the input makes the table look slower than it is.
            let least = self.measured.map_or(0.0, |earlier| earlier / 2.0);
            self.measured = Some(((self.accepted + 0.5) / elapsed.as_secs_f64()).max(least));
            (self.round_start, self.round, self.accepted) = (now, round, 0.0);
        }
    }
}
