//! The same eight clients and faults, on unique values and `transact`. Someone who meets no faults
//! watches all the while.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use dynasharp::prelude::*;
use dynasharp::{Error, Result, Tx};
use fastrand::Rng;
use futures_util::future::{join, join_all};
use jiff::{SignedDuration, Timestamp};

use super::{DEFAULTS, PATIENCE, clients};
use crate::support::people::{Member, Robot, User, user};
use crate::support::{SENDERS, TestTable, embedded_only};

const USERS: u32 = 4;
const EMAILS: u32 = 5;
const TURNS: u32 = 60;
const START: u32 = 100;

#[derive(Debug, DynamoEntity)]
#[dynamo(partition_key = "PURSE#{id}", sort_key = "PURSE")]
struct Purse {
    id: u32,
    coins: u32,
    payments: u32,
}

#[derive(Debug, DynamoEntity)]
#[dynamo(partition_key = "SAFE#{id}", sort_key = "SAFE")]
struct Safe {
    id: u32,
    coins: u32,
    #[dynamo(version)]
    version: u64,
}

async fn balances(tx: &Tx, table: &Table, (purse, safe): (u32, u32)) -> Result<(Purse, Safe)> {
    let purse = tx.get(table.get(Purse::key(purse))).await?.unwrap();
    Ok((purse, tx.get(table.get(Safe::key(safe))).await?.unwrap()))
}

/// Writes whole values, so that a decision on an outdated read would change the total.
async fn pay(table: &Table, ids: (u32, u32), share: u32, name: Option<String>) -> Result<bool> {
    let payment = table.client().transact(|tx| async move {
        let (purse, safe) = balances(&tx, table, ids).await?;
        let (sum, payments) = (purse.coins + safe.coins, purse.payments + 1);
        tx.step(table.put(&Purse { coins: sum * share / 10, payments, ..purse }));
        tx.step(table.update(safe.primary_key()).set(Safe::COINS, sum - sum * share / 10));
        Ok(())
    });
    match name {
        Some(name) => payment.once(table, name).send().await.map(|once| once != Once::Repeat),
        None => payment.send().await.map(|()| true),
    }
}

async fn change_an_address(table: &Table, rng: &mut Rng) -> Result<()> {
    let (id, email) =
        (rng.u32(..USERS), format!("{}@{}", rng.u32(..EMAILS), rng.choice(['x', 'X']).unwrap()));
    let (key, hours) =
        (User::key(id), |hours| Timestamp::now() + SignedDuration::from_hours(hours));
    match rng.u8(..12) {
        0 | 1 => table.create(&user(id, &email)).send().await.map(drop),
        2 => table.update(key).set(User::EMAIL, email).send().await,
        3 => table.upsert(key).set(User::ORG, "acme").set(User::EMAIL, email).send().await,
        4 => table.modify(key, |user| user.email.clone_from(&email)).send().await.map(drop),
        5 => {
            let mut own = User { email, ..table.get(key).send().await?.unwrap_or(user(id, "")) };
            if rng.bool() {
                table.save(&mut own).send().await
            } else {
                table.put(&own).send().await.map(drop)
            }
        }
        6 => table.delete(key).send().await,
        7 => {
            table
                .update(key)
                .set(User::UNTIL, hours(rng.choice([-2, 2]).unwrap()))
                .include_expired()
                .send()
                .await
        }
        8 => table.put(&Robot { name: "r".into(), address: email }).send().await,
        9 => table.delete(Robot::key("r")).send().await,
        _ => {
            let swap = table.client().transact(|tx| async move {
                let get = |id| tx.get(table.get(User::key(id % USERS)));
                if let (Some(a), Some(b)) = (get(id).await?, get(id + 1).await?) {
                    tx.step(table.update(a.primary_key()).set(User::EMAIL, &b.email));
                    tx.step(table.put(&User { email: a.email, ..b }));
                }
                Ok(())
            });
            swap.send().await
        }
    }
}

/// The values that have an owner, at one moment at which the coins add up.
async fn inspect(table: &Table) -> (BTreeSet<String>, u32) {
    let users = Vec::from_iter((0..USERS).map(|id| table.get(User::key(id))));
    let (purses, safes) = (
        Vec::from_iter((0..2).map(|id| table.get(Purse::key(id)))),
        Vec::from_iter((0..2).map(|id| table.get(Safe::key(id)))),
    );
    let all = table.client().transact_get((users, table.get(Robot::key("r")), purses, safes));
    let (users, robot, purses, safes) = all.send().await.unwrap();
    let emails =
        users.into_iter().flatten().map(|user| user.email).chain(robot.map(|robot| robot.address));
    let emails: Vec<_> = emails.map(|email| email.to_lowercase()).collect();
    let distinct = BTreeSet::from_iter(emails.clone());
    assert_eq!(distinct.len(), emails.len(), "a value has two owners: {emails:?}");
    let coins = purses
        .iter()
        .flatten()
        .map(|purse| purse.coins)
        .chain(safes.iter().flatten().map(|safe| safe.coins));
    assert_eq!(coins.sum::<u32>(), 4 * START);
    (distinct, purses.iter().flatten().map(|purse| purse.payments).sum())
}

/// The payments that were made, those that may have been, and the values that were refused.
async fn take_turns(table: &Table, mut rng: Rng) -> [u32; 3] {
    let [mut paid, mut unknown, mut refused] = [0; 3];
    for turn in 0..TURNS {
        let ids = (rng.u32(..2), rng.u32(..2));
        let (result, is_payment) = match rng.u8(..8) {
            0 => (pay(table, ids, rng.u32(..=10), None).await, true),
            1 => (pay(table, ids, rng.u32(..=10), Some(format!("{}", turn / 4))).await, true),
            2 => {
                let total = table.client().transact(|tx| async move {
                    let [(a, b), (c, d)] =
                        [balances(&tx, table, (0, 0)).await?, balances(&tx, table, (1, 1)).await?];
                    Ok::<_, Error>(a.coins + b.coins + c.coins + d.coins)
                });
                (
                    total.send().await.map(|total| assert_eq!(total, 4 * START)).map(|()| false),
                    false,
                )
            }
            _ => (change_an_address(table, &mut rng).await.map(|()| false), false),
        };
        use ErrorKind::*;
        match result.as_ref().map_err(Error::kind) {
            Ok(has_paid) => paid += u32::from(*has_paid),
            Err(OutcomeUnknown) => unknown += u32::from(is_payment),
            Err(NotUnique) => refused += 1,
            Err(AlreadyExists | NotFound | VersionConflict) if !is_payment => {}
            Err(AccessDenied | Contended | Throttled | Timeout | Unavailable) => {}
            Err(_) => panic!("{result:?}"),
        }
    }
    [paid, unknown, refused]
}

async fn run(seed: u64) -> [u32; 3] {
    let schema = Schema::new().including::<Member>().including::<Purse>().including::<Safe>();
    let table = TestTable::new(SENDERS[0], &schema).await;
    for id in 0..2 {
        table.beside.create(&Purse { id, coins: START, payments: 0 }).send().await.unwrap();
        table.beside.create(&Safe { id, coins: START, version: 0 }).send().await.unwrap();
    }
    table.faults.randomize(seed, 0.2);
    let (clients, is_over) = (clients(&table, DEFAULTS, PATIENCE[0] * 2), AtomicBool::new(false));
    let work = async {
        let turns =
            (0..).zip(&clients).map(|(n, table)| take_turns(table, Rng::with_seed(seed << 8 | n)));
        let tallies = join_all(turns).await;
        table.faults.wait_for_late_requests().await;
        is_over.store(true, Relaxed);
        [0, 1, 2].map(|at| tallies.iter().map(|tally| tally[at]).sum::<u32>())
    };
    let watch = async {
        while !is_over.load(Relaxed) {
            inspect(&table.beside).await;
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
    };
    let (tally @ [paid, unknown, _], ()) = join(work, watch).await;

    let (owned, payments) = inspect(&table.beside).await;
    assert!((paid..=paid + unknown).contains(&payments), "{payments} payments for {tally:?}");
    for n in 0..EMAILS {
        let email = format!("{n}@x");
        let taken =
            table.beside.create(&user(100 + n, &email)).send().await.map_err(|error| error.kind());
        assert_eq!(taken.err(), owned.contains(&email).then_some(ErrorKind::NotUnique), "{email}");
    }
    let audit = table.beside.audit(&schema).send().await.unwrap();
    assert!(audit.is_clean(), "{audit}");
    tally
}

#[tokio::test(flavor = "multi_thread")]
async fn values_have_one_owner_and_payments_keep_their_total() {
    embedded_only!("it needs tokens and isolated transactions");
    let operations =
        std::env::var("DYNASHARP_HISTORY_OPERATIONS").map_or(0, |count| count.parse().unwrap());
    let mut tallies = Vec::new();
    for round in 0..u64::div_ceil(operations, (3 * super::CLIENTS * TURNS).into()).max(1) {
        tallies.extend(join_all((0..3).map(|table| run(3 * round + table))).await);
    }
    eprintln!("paid, unknown and refused: {tallies:?}");
    assert!(tallies.iter().any(|[paid, _, refused]| *paid > 0 && *refused > 0));
}
