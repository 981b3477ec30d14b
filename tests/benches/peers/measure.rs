//! Times the contestants of one case in turns, so that all meet the same machine.

use std::time::{Duration, Instant};

const ROUNDS: usize = 9;
const ROUND: Duration = Duration::from_millis(8);

/// Makes so many calls.
pub type Runner<'a> = Box<dyn FnMut(u32) + 'a>;

pub struct Bench {
    filter: String,
    pub runtime: tokio::runtime::Runtime,
}

fn time(runner: &mut Runner<'_>, calls: u32) -> Duration {
    let started = Instant::now();
    runner(calls);
    started.elapsed()
}

/// Each runner's microseconds a call. `None` if one was only run for a profiler.
pub fn medians<const N: usize>(runners: &mut [Option<Runner<'_>>; N]) -> Option<[Option<f64>; N]> {
    let calls = runners.each_mut().map(|runner| {
        let runner = runner.as_mut()?;
        runner(3);
        Some((ROUND.div_duration_f64(time(runner, 3) / 3) as u32).max(2))
    });
    if let Some(client) = std::env::var_os("PROFILE") {
        let at = usize::from(client == "from_sdk");
        let (runner, calls) = runners[at].as_mut().zip(calls[at]).unwrap();
        runner(calls * 500);
        return None;
    }
    let mut samples: [Vec<f64>; N] = std::array::from_fn(|_| Vec::new());
    for _ in 0..ROUNDS {
        for ((runner, calls), samples) in runners.iter_mut().zip(calls).zip(&mut samples) {
            samples.extend(
                runner.as_mut().zip(calls).map(|(runner, calls)| {
                    time(runner, calls).as_secs_f64() * 1e6 / f64::from(calls)
                }),
            );
        }
    }
    Some(samples.map(|mut samples| {
        samples.sort_by(f64::total_cmp);
        samples.get(ROUNDS / 2).copied()
    }))
}

pub fn allocations(work: impl FnOnce()) -> u64 {
    allocation_counter::measure(work).count_total
}

impl Bench {
    pub fn new(filter: String) -> Self {
        Self {
            filter,
            runtime: tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap(),
        }
    }

    pub fn wants(&self, name: &str) -> bool {
        name.contains(&self.filter)
    }

    /// False if the filter names another shape, whose samples then need not be made.
    pub fn may_want(&self, shape: &str) -> bool {
        self.filter.split_once(':').is_none_or(|(named, _)| shape.ends_with(named))
    }

    pub fn heading(&self) {
        println!(
            "Median µs a call. `ratio` is the fastest peer over dynasharp; `allocs` leaves out the canned client's."
        );
        println!(
            "| case | new | from_sdk | serde_dynamo | by hand | modyne | ratio | from_sdk ratio | allocs | of the result | peer's allocs |"
        );
        println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|");
    }

    pub fn calls<'a, T>(&'a self, call: impl AsyncFn() -> T + 'a) -> Option<Runner<'a>> {
        Some(Box::new(move |calls| {
            self.runtime.block_on(async {
                for _ in 0..calls {
                    std::hint::black_box(call().await);
                }
            });
        }))
    }

    /// The runners are in the order of the heading's columns. `canned` and `result` are allocations.
    pub fn report(
        &self,
        name: &str,
        mut runners: [Option<Runner<'_>>; 5],
        canned: u64,
        result: u64,
    ) {
        let Some(medians) = medians(&mut runners) else { return };
        let (fastest, peer) = (2..5)
            .filter_map(|at| Some((at, medians[at]?)))
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .unwrap();
        // The least of three, since a call in a new second prepares its signature anew.
        let [own_allocations, peer_allocations] = [0, fastest].map(|at| {
            let counts = [(); 3].map(|()| allocations(|| runners[at].as_mut().unwrap()(1)));
            counts.into_iter().min().unwrap() - canned
        });
        let cell = |value: Option<f64>| {
            value.map_or(String::new(), |value| {
                format!("{value:.*}", if value < 10.0 { 2 } else { 1 })
            })
        };
        let ratios = [medians[0], medians[1]]
            .map(|own| own.map_or(String::new(), |own| format!("{:.1}", peer / own)));
        println!(
            "| {name} | {} | {} | {own_allocations} | {result} | {peer_allocations} |",
            medians.map(cell).join(" | "),
            ratios.join(" | ")
        );
    }
}
