//! Eight clients use every verb on four items, with a fault on one request in five. Porcupine then
//! looks for an order in which their operations, one at a time, give the answers that they got.
//!
//! `DYNASHARP_HISTORY_OPERATIONS=1000000` runs the long form. The seed fixes each client's choices and
//! the run of faults, but not the scheduler.

mod declared;
mod entities;
mod model;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use aws_sdk_dynamodb::config::retry::RetryConfig;
use aws_sdk_dynamodb::config::timeout::TimeoutConfig;
use dynasharp::prelude::*;
use entities::{COUNTED, Command, EXPIRING, Expiring, Kind, LOCK, Lock, PLAIN, Seen, VERSIONED};
use fastrand::Rng;
use futures_util::future::{join_all, try_join_all};
use model::{Action, Event, Items, Outcome, SLOTS, Step};
use porcupine_rs::{CheckResult, Operation, check_operations_timeout};

use crate::support::{SENDERS, TestTable, embedded_only};

const CLIENTS: u32 = 8;
/// A history ends after so many operations of each client, since the search grows with those of
/// unknown outcome.
const TURNS: u32 = 10;
/// About twice the operations of unknown outcome that the faults cause in one history.
const MAX_UNKNOWN: usize = 16;
/// Tables that run side by side, since each mostly waits.
const TABLES: u32 = 8;
/// How long a client waits for a reply, at first and at most. On a busy machine sound requests time
/// out too, and each doubles the search. Such a history is made again, with twice the patience.
const PATIENCE: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(64)];

#[derive(Clone, Copy)]
struct Setup {
    kinds: &'static [Kind; SLOTS],
    resends_overwrites: bool,
}

const DEFAULTS: Setup =
    Setup { kinds: &[PLAIN, EXPIRING, VERSIONED, LOCK], resends_overwrites: false };

/// One history in the making.
struct Round {
    setup: Setup,
    id: u32,
    clock: AtomicI64,
}

struct User<'a> {
    round: &'a Round,
    table: &'a Table,
    rng: Rng,
    /// The item that it mostly uses, so that it acts on what it has seen.
    favourite: usize,
    /// Kept until the item is seen again, and so often stale.
    copies: [Seen; SLOTS],
}

impl Round {
    fn tick(&self) -> i64 {
        self.clock.fetch_add(1, Ordering::SeqCst)
    }

    /// An operation of unknown outcome never returns.
    fn record(&self, call_time: i64, op: Event) -> Operation<Items> {
        let is_open = matches!(op, Event::Call { outcome: Outcome::Unknown, .. });
        let return_time = if is_open { i64::MAX } else { self.tick() };
        Operation { client_id: None, call_time, return_time, op, metadata: None }
    }
}

/// `None` for a failure that says nothing of the items, and that nothing was applied.
fn outcome(result: dynasharp::Result<Option<Vec<Seen>>>) -> Option<Outcome> {
    use ErrorKind::*;
    let cells = |items: Vec<Seen>| items.iter().map(|item| item.map(|(cell, _)| cell)).collect();
    let error = match result {
        Ok(seen) => return Some(Outcome::Applied(seen.map(cells))),
        Err(error) => error,
    };
    match error.kind() {
        DecodeAfterWrite => Some(Outcome::Applied(None)),
        OutcomeUnknown => Some(Outcome::Unknown),
        AlreadyExists | NotFound | VersionConflict | ConditionFailed | OutOfRange => {
            Some(Outcome::Refused(error.step().unwrap_or(0), error.kind()))
        }
        AccessDenied | Contended | Throttled | Timeout | Unavailable => None,
        _ => panic!("{error:?}"),
    }
}

impl User<'_> {
    fn choose(&mut self, slot: usize, writer: u32, is_step: bool) -> (Step, Command) {
        use Action::*;
        let (kind, rng) = (&self.round.setup.kinds[slot], &mut self.rng);
        let n = rng.u8(1..100);
        let [look, edit] = if is_step { [Check, Upsert(n)] } else { [Get, Modify] };
        let end = if kind.has_ttl { Expire } else { Delete };
        let actions = [
            look,
            look,
            look,
            edit,
            Create(n),
            Create(n),
            Put(n),
            Put(n),
            Delete,
            end,
            Set(n),
            SetIfBelow(n),
            Add(n),
            Subtract(n),
            Upsert(n),
            Relabel(n),
        ];
        let (action, copy) = (rng.choice(actions).unwrap(), self.copies[slot]);
        let is_checked = kind.has_version
            && match action {
                Put(_) => true,
                Get | Create(_) | Upsert(_) | Modify => false,
                _ => copy.is_some() && rng.bool(),
            };
        let expects = is_checked.then_some(copy.map(|(cell, _)| cell.writer));
        let version = is_checked.then_some(copy.map_or(0, |(_, version)| version));
        let returns = !matches!(action, Expire) && rng.bool();
        (
            Step { slot, action, expects },
            Command { id: self.round.id, action, writer, version, returns },
        )
    }

    async fn call(&mut self, writer: u32) -> (Vec<Step>, dynasharp::Result<Option<Vec<Seen>>>) {
        let slot = if self.rng.u8(..3) == 0 { self.rng.usize(..SLOTS) } else { self.favourite };
        let (table, kinds) = (self.table, self.round.setup.kinds);
        match self.rng.u8(..20) {
            0..4 => {
                let slots = [slot, (slot + self.rng.usize(1..SLOTS)) % SLOTS];
                let steps = slots.map(|slot| self.choose(slot, writer, true));
                let add = |transaction, (step, command): &(Step, _)| {
                    (kinds[step.slot].step)(transaction, table, *command)
                };
                let transaction = steps.iter().fold(table.client().transact_write(), add);
                let mut result = transaction.clone().send().await;
                if result.as_ref().is_err_and(|error| error.kind() == ErrorKind::OutcomeUnknown) {
                    result = transaction.send().await;
                }
                (steps.map(|(step, _)| step).into(), result.map(|()| None))
            }
            4 => {
                let gets =
                    (table.get(Expiring::key(self.round.id)), table.get(Lock::key(self.round.id)));
                let found = table.client().transact_get(gets).send().await;
                let steps = [1, 3].map(|slot| Step { slot, action: Action::Get, expects: None });
                (
                    steps.into(),
                    found.map(|(a, b)| Some(vec![a.map(Expiring::copy), b.map(Lock::copy)])),
                )
            }
            share => {
                let (step, command) = self.choose(slot, writer, false);
                let table = if share < 8 { table.exactly_once() } else { table.clone() };
                let result = (kinds[slot].send)(table, command).await;
                if let Ok(Some(seen)) = result {
                    self.copies[slot] = seen;
                }
                (vec![step], result.map(|seen| seen.map(|seen| vec![seen])))
            }
        }
    }

    async fn run(mut self, client: u32) -> Vec<Operation<Items>> {
        let mut history = Vec::new();
        for writer in client * TURNS..(client + 1) * TURNS {
            let started = self.round.tick();
            let (steps, result) = self.call(writer).await;
            let event = outcome(result).map(|outcome| Event::Call { writer, steps, outcome });
            history.extend(event.map(|event| self.round.record(started, event)));
        }
        history
    }
}

/// Both senders, with the usual attempts and with one.
fn clients(table: &TestTable, setup: Setup, patience: Duration) -> Vec<Table> {
    let timeouts = TimeoutConfig::builder().operation_attempt_timeout(patience);
    let patient = table.config.to_builder().timeout_config(timeouts.build()).build();
    let mut impatient = patient.to_builder().retry_config(RetryConfig::disabled());
    impatient.insert_origin("retry_config", aws_types::origin::Origin::shared_config());
    let impatient = impatient.build();
    let client = |n: u32| {
        let table = SENDERS[n as usize % 2]
            .client(if n < 6 { &patient } else { &impatient })
            .table(table.name());
        if setup.resends_overwrites { table.resend_overwrites() } else { table }
    };
    (0..CLIENTS).map(client).collect()
}

type Tally = BTreeMap<&'static str, usize>;

/// Gives the first history that has no such order.
async fn run_table(setup: Setup, seed: u32, rounds: u32) -> Result<Tally, String> {
    let (table, mut tally) = (TestTable::new(SENDERS[0], &entities::schema()).await, Tally::new());
    table.faults.randomize(seed.into(), 0.2);
    let (mut patience, mut decided) = (PATIENCE[0], 0);
    let mut clients = self::clients(&table, setup, patience);
    for id in 0.. {
        if decided == rounds {
            break;
        }
        let round = &Round { setup, id, clock: AtomicI64::new(0) };
        let user = |(client, table): (u32, _)| {
            let rng =
                Rng::with_seed(u64::from(seed) << 40 | u64::from(id) << 8 | u64::from(client));
            let favourite = (id + client / 4) as usize % SLOTS;
            User { round, table, rng, favourite, copies: [None; SLOTS] }.run(client)
        };
        let mut history: Vec<_> =
            join_all((0..).zip(&clients).map(user)).await.into_iter().flatten().collect();
        let requests = table.faults.take_requests();
        let mut counts =
            Tally::from([("operations", (CLIENTS * TURNS) as usize), ("requests", requests.len())]);
        for operation in &history {
            let Event::Call { outcome, .. } = &operation.op else { continue };
            let name = match outcome {
                Outcome::Applied(_) => "ok",
                Outcome::Refused(..) => "refused",
                Outcome::Unknown => "unknown",
            };
            *counts.entry(name).or_default() += 1;
        }

        table.faults.wait_for_late_requests().await;
        for (slot, kind) in setup.kinds.iter().enumerate() {
            let (started, action) = (round.tick(), Action::Get);
            let command = Command { id, action, writer: 0, version: None, returns: true };
            let seen = (kind.send)(table.beside.clone(), command).await.unwrap();
            let (steps, outcome) = (
                vec![Step { slot, action, expects: None }],
                outcome(Ok(Some(vec![seen.unwrap()]))).unwrap(),
            );
            history.push(round.record(started, Event::Call { writer: 0, steps, outcome }));
        }
        history.push(round.record(round.tick(), Event::End));
        let is_crowded = counts.get("unknown").is_some_and(|count| *count > MAX_UNKNOWN);
        // Off the runtime's threads, or the search would make the other tables' requests time out.
        let search = tokio::task::spawn_blocking(move || match is_crowded {
            true => (CheckResult::Unknown, history),
            false => (check_operations_timeout(&history, Duration::from_secs(10)), history),
        });
        let (verdict, mut history) = search.await.unwrap();
        let usual = if verdict == CheckResult::Ok { patience / 2 } else { patience * 2 };
        assert!(usual <= PATIENCE[1], "no history could be decided: {counts:?}");
        if std::mem::replace(&mut patience, usual.max(PATIENCE[0])) != patience {
            clients = self::clients(&table, setup, patience);
        }
        match verdict {
            CheckResult::Ok => {
                decided += 1;
                counts.into_iter().for_each(|(name, more)| *tally.entry(name).or_default() += more);
            }
            CheckResult::Unknown => *tally.entry("histories made again").or_default() += 1,
            CheckResult::Illegal => {
                history.sort_by_key(|operation| operation.call_time);
                let line = |Operation { call_time, return_time, op, .. }| {
                    format!("{call_time}..{return_time} {op:?}\n")
                };
                let requests = requests.iter().map(|request| {
                    let at = request.at - requests[0].at;
                    format!("{at:?} {:?} {} {}\n", request.fault, request.operation, request.json())
                });
                return Err(history.into_iter().map(line).chain(requests).collect());
            }
        }
    }
    let audit = table.beside.audit(&entities::schema()).send().await.unwrap();
    assert_eq!(audit.wrong_index_keys.count + audit.undecodable.count, 0, "{audit}");
    Ok(tally)
}

async fn run(setup: Setup, operations: u32) -> Result<Tally, String> {
    let rounds = operations.div_ceil(TABLES * CLIENTS * TURNS);
    let tables = (0..TABLES)
        .map(|seed| async move { tokio::spawn(run_table(setup, seed, rounds)).await.unwrap() });
    let mut total = Tally::new();
    for (name, count) in try_join_all(tables).await?.into_iter().flatten() {
        *total.entry(name).or_default() += count;
    }
    Ok(total)
}

#[tokio::test(flavor = "multi_thread")]
async fn histories_are_linearizable() {
    embedded_only!("it needs tokens and isolated transactions");
    let operations =
        std::env::var("DYNASHARP_HISTORY_OPERATIONS").map_or(3200, |count| count.parse().unwrap());
    let tally = run(DEFAULTS, operations).await.unwrap_or_else(|history| panic!("{history}"));
    eprintln!("{tally:?}");
    assert!(tally["ok"] > tally["operations"] / 3 && tally["refused"] > 0 && tally["unknown"] > 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_check_catches_resent_overwrites() {
    embedded_only!("it needs tokens and isolated transactions");
    let setup = Setup { resends_overwrites: true, ..DEFAULTS };
    assert!(run(setup, 200_000).await.is_err());
}

#[tokio::test(flavor = "multi_thread")]
async fn the_check_catches_versions_that_start_at_one() {
    embedded_only!("it needs tokens and isolated transactions");
    let setup = Setup { kinds: &[PLAIN, EXPIRING, COUNTED, LOCK], ..DEFAULTS };
    assert!(run(setup, 200_000).await.is_err());
}
