//! Mixed operations from 32 tasks, with a fault on one request in five.
//!
//! `DYNASHARP_CHAOS_OPERATIONS=100000` runs the long form.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use aws_sdk_dynamodb::config::retry::RetryConfig;
use aws_sdk_dynamodb::config::timeout::TimeoutConfig;
use dynasharp::ops::Transaction;
use dynasharp::prelude::*;
use fastrand::Rng;

use crate::support::{SENDERS, TestTable, embedded_only};

const TASKS: u64 = 32;
const COUNTERS: u8 = 16;
const ACCOUNTS: u8 = 8;

/// Counters below `COUNTERS` take plain adds and `modify`; the next as many take exact adds; the
/// rest are accounts.
#[derive(Debug, DynamoEntity)]
#[dynamo(partition_key = "COUNTER#{id}")]
struct Counter {
    id: u8,
    value: u32,
}

#[derive(Debug, DynamoEntity)]
#[dynamo(partition_key = "TICKET#{id}")]
#[dynamo(global_index(by_state, partition_key = "{state}", sort_key = "{state}#{due}"))]
struct Ticket {
    id: u64,
    state: u8,
    due: u8,
}

#[derive(Default)]
struct Tally {
    /// For each counter, the adds that were acknowledged and those of unknown outcome.
    adds: BTreeMap<u8, (u32, u32)>,
    rejected_adds: usize,
    stored: BTreeSet<u64>,
    rejected: BTreeSet<u64>,
}

/// `Some(applied)` once the answer is definite.
fn verdict<T>(result: &dynasharp::Result<T>) -> Option<bool> {
    use ErrorKind::{
        AccessDenied, Contended, OutOfRange, OutcomeUnknown, Throttled, Timeout, Unavailable,
    };
    match result.as_ref().map_err(|error| (error.kind(), error)) {
        Ok(_) => Some(true),
        Err((OutcomeUnknown, _)) => None,
        Err((AccessDenied | Contended | OutOfRange | Throttled | Timeout | Unavailable, _)) => {
            Some(false)
        }
        Err((_, error)) => panic!("{error:?}"),
    }
}

async fn definite(transaction: Transaction) -> bool {
    loop {
        if let Some(applied) = verdict(&transaction.clone().send().await) {
            return applied;
        }
    }
}

async fn task(table: Table, seed: u64, operations: u64) -> Tally {
    let (mut rng, mut tally) = (Rng::with_seed(seed), Tally::default());
    for step in 0..operations {
        let (id, fresh) = (rng.u8(..COUNTERS), 100 + (seed * operations + step) * 3);
        let add = |id: u8, amount: u32| table.update(Counter::key(id)).add(Counter::VALUE, amount);
        let ticket = |id| Ticket { id, state: 0, due: 0 };
        let added = match rng.u8(..10) {
            0 | 1 => (id, verdict(&add(id, 1).send().await)),
            2 => (
                id,
                verdict(&table.modify(Counter::key(id), |counter| counter.value += 1).send().await),
            ),
            3 => (COUNTERS + id, Some(definite(add(COUNTERS + id, 1).exactly_once()).await)),
            other => {
                let account = |offset| 2 * COUNTERS + (id + offset) % ACCOUNTS;
                let busy = table.update(Ticket::key(u64::from(id)));
                match other {
                    4 => {
                        let (from, amount) =
                            (table.update(Counter::key(account(0))), rng.u32(1..80));
                        definite(
                            table
                                .client()
                                .transact_write()
                                .step(from.subtract(Counter::VALUE, amount))
                                .step(add(account(1), amount)),
                        )
                        .await;
                    }
                    5 => match verdict(&table.create(&ticket(fresh)).send().await) {
                        Some(true) => tally.stored.extend([fresh]),
                        Some(false) => tally.rejected.extend([fresh]),
                        None => {}
                    },
                    6 => {
                        let result = table
                            .batch_write()
                            .put_all((fresh..fresh + 3).map(ticket))
                            .send()
                            .await;
                        let left = result
                            .err()
                            .map(|error| error.unwritten().unwrap().clone())
                            .unwrap_or_default();
                        let ids = |keys: &[dynasharp::Attributes]| {
                            keys.iter()
                                .map(|key| Ticket::parse_key(key).unwrap().id)
                                .collect::<BTreeSet<_>>()
                        };
                        tally.stored.extend((fresh..fresh + 3).filter(|id| {
                            !ids(&left.not_written).contains(id) && !ids(&left.unknown).contains(id)
                        }));
                        tally.rejected.extend(ids(&left.not_written));
                    }
                    7 => {
                        _ = verdict(
                            &if rng.bool() {
                                busy.set(Ticket::STATE, rng.u8(1..))
                            } else {
                                busy.set(Ticket::DUE, rng.u8(..))
                            }
                            .send()
                            .await,
                        )
                    }
                    8 => {
                        let accounts = table
                            .client()
                            .transact_get(Vec::from_iter(
                                (0..ACCOUNTS).map(|n| table.get(Counter::key(account(n)))),
                            ))
                            .send()
                            .await;
                        assert!(
                            accounts.is_err()
                                || accounts
                                    .unwrap()
                                    .iter()
                                    .flatten()
                                    .map(|account| account.value)
                                    .sum::<u32>()
                                    == 800
                        );
                    }
                    _ => {
                        let counters =
                            table.batch_get((0..COUNTERS).map(Counter::key)).send().await;
                        assert!(
                            counters.is_err()
                                || counters
                                    .unwrap()
                                    .iter()
                                    .flatten()
                                    .map(|counter| counter.id)
                                    .eq(0..COUNTERS)
                        );
                    }
                }
                continue;
            }
        };
        let (acknowledged, unknown) = tally.adds.entry(added.0).or_default();
        *acknowledged += u32::from(added.1 == Some(true));
        *unknown += u32::from(added.1.is_none());
        tally.rejected_adds += usize::from(added.1 == Some(false));
    }
    tally
}

#[tokio::test(flavor = "multi_thread")]
async fn the_promises_hold_under_faults() {
    embedded_only!("it needs tokens and isolated transactions, and rewrites signed requests");
    let operations: u64 =
        std::env::var("DYNASHARP_CHAOS_OPERATIONS").map_or(2000, |count| count.parse().unwrap());
    let schema = Schema::new().including::<Counter>().including::<Ticket>();
    let table = TestTable::new(SENDERS[0], &schema).await;
    let counters = (0..2 * COUNTERS + ACCOUNTS)
        .map(|id| Counter { id, value: if id < 2 * COUNTERS { 0 } else { 100 } });
    let tickets = (0..COUNTERS).map(|id| Ticket { id: id.into(), state: 0, due: 0 });
    table.batch_write().put_all(counters).put_all(tickets).send().await.unwrap();

    table.faults.randomize(1, 0.2);
    let config = table
        .config
        .to_builder()
        .timeout_config(
            TimeoutConfig::builder().operation_attempt_timeout(Duration::from_millis(700)).build(),
        )
        .build();
    // Half of the tasks give up at once, so that writes are really rejected.
    let mut impatient = config.to_builder().retry_config(RetryConfig::disabled());
    impatient.insert_origin("retry_config", aws_types::origin::Origin::shared_config());
    let configs = [config, impatient.build()];
    let tasks = (0..TASKS).map(|seed| {
        tokio::spawn(task(
            SENDERS[seed as usize % 2].client(&configs[seed as usize / 2 % 2]).table(table.name()),
            seed,
            operations / TASKS,
        ))
    });
    let limit = Duration::from_millis(120_000 + 20 * operations);
    let tallies = tokio::time::timeout(limit, futures_util::future::try_join_all(tasks))
        .await
        .unwrap()
        .unwrap();

    let values: BTreeMap<u8, u32> = table
        .beside
        .scan::<Counter>()
        .all()
        .await
        .unwrap()
        .iter()
        .map(|counter| (counter.id, counter.value))
        .collect();
    let mut all_unknown = 0;
    for id in 0..2 * COUNTERS {
        let (acknowledged, unknown) = tallies
            .iter()
            .filter_map(|tally| tally.adds.get(&id))
            .fold((0, 0), |sum, adds| (sum.0 + adds.0, sum.1 + adds.1));
        assert!(
            (acknowledged..=acknowledged + unknown).contains(&values[&id]),
            "counter {id} is {} after {acknowledged} adds and {unknown} unknown",
            values[&id]
        );
        all_unknown += unknown;
    }
    assert_eq!(values.range(2 * COUNTERS..).map(|(_, value)| value).sum::<u32>(), 800);
    let tickets: BTreeSet<u64> =
        table.beside.scan::<Ticket>().all().await.unwrap().iter().map(|ticket| ticket.id).collect();
    assert!(
        tallies
            .iter()
            .all(|tally| tally.stored.is_subset(&tickets) && tally.rejected.is_disjoint(&tickets))
    );
    let audit = table.beside.audit(&schema).send().await.unwrap();
    assert!(audit.is_clean(), "{audit}");
    let rejected: usize =
        tallies.iter().map(|tally| tally.rejected.len() + tally.rejected_adds).sum();
    assert!(all_unknown > 0 && rejected > 0);
    eprintln!(
        "{} requests, {all_unknown} adds of unknown outcome, {rejected} writes rejected",
        table.faults.take_requests().len()
    );
}
