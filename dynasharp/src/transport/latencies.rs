//! The recent latencies of one kind and size of read, and so when one is late. It reads no clock.

use std::time::Duration;

const WINDOW: usize = 256;
/// The threshold is worked out again after so many reads.
const STRIDE: usize = 16;
/// One read in so many is late, which leaves a fifth of the budget for bursts.
const ONE_IN: usize = 25;
/// A read that is late by less than this share of the median would gain nothing from a second.
const LEAST_FACTOR: f32 = 1.2;
/// The reads that tell whether lateness is still rare.
const MEMORY: f32 = 16.0;
const MAX_LATE_SHARE: f32 = 0.25;

#[derive(Default)]
pub(super) struct Latencies {
    /// In seconds, as a ring.
    samples: Vec<f32>,
    count: usize,
    threshold: Option<Duration>,
    /// The size of the last reply.
    pub(super) size: usize,
    tally: Tally,
}

/// How many reads were on time, and how many late.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    on_time: u64,
    late: u64,
    recent_late_share: f32,
}

impl Latencies {
    /// When a read that starts now is late, once that is known, and what to judge its lateness by.
    pub(super) fn start(&self) -> (Option<Duration>, Tally) {
        (self.threshold, self.tally)
    }

    /// Counts a late read, and tells whether it is an exception. Of reads that start together the late
    /// ones come last, so it is judged by all that happened since its `start`.
    pub(super) fn is_exception(&mut self, start: Tally) -> bool {
        let tally = &mut self.tally;
        tally.late += 1;
        tally.recent_late_share += (1.0 - tally.recent_late_share) / MEMORY;
        let (late, on_time) =
            ((tally.late - start.late) as f32, (tally.on_time - start.on_time) as f32);
        start.recent_late_share * MEMORY + late <= MAX_LATE_SHARE * (MEMORY + late + on_time)
    }

    pub(super) fn finish(&mut self, took: Duration, was_late: bool, size: usize) {
        if !was_late {
            self.tally.on_time += 1;
            self.tally.recent_late_share *= 1.0 - 1.0 / MEMORY;
        }
        match self.samples.get_mut(self.count % WINDOW) {
            Some(oldest) => *oldest = took.as_secs_f32(),
            None => self.samples.push(took.as_secs_f32()),
        }
        (self.count, self.size) = (self.count + 1, size);
        if self.count > ONE_IN && self.count.is_multiple_of(STRIDE) {
            let (mut samples, len) = (self.samples.clone(), self.samples.len());
            let (lower, high, _) =
                samples.select_nth_unstable_by(len - 1 - len / ONE_IN, f32::total_cmp);
            let (_, median, _) = lower.select_nth_unstable_by(len / 2, f32::total_cmp);
            // Whole microseconds, or rounding could put it a timer's tick later.
            self.threshold = Some(Duration::from_micros(
                (high.max(*median * LEAST_FACTOR) * 1e6).round() as u64,
            ));
        }
    }
}
