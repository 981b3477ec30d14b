//! Leases, on the embedded engine under a paused clock.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use aws_smithy_async::time::TimeSource;
use dynasharp::Lease;
use dynasharp::prelude::*;
use dynasharp::testing::{Clock, Fault, Faults};
use futures_util::future::join_all;
use tokio::time::{Instant, sleep};

use crate::support::{SENDERS, Sender, TestTable, canonical, fails, item, scripted};

const DURATION: Duration = Duration::from_secs(30);

#[derive(Debug, DynamoEntity)]
#[dynamo(partition_key = "LOG")]
struct Log {
    tokens: Vec<u64>,
}

async fn jobs(client: Client) -> Table {
    let table = client.table("Jobs");
    table.create_table().including::<Log>().send().await.unwrap();
    table.put(&Log { tokens: Vec::new() }).send().await.unwrap();
    table
}

/// A wall clock that keeps up with tokio's, from a start of its own.
#[derive(Debug)]
struct Skewed(SystemTime, Instant);

impl TimeSource for Skewed {
    fn now(&self) -> SystemTime {
        self.0 + self.1.elapsed()
    }
}

/// Another process, whose clock is so many minutes off.
fn process(table: &Table, sender: Sender, minutes: i64) -> (Table, Faults) {
    let (faults, start) = (
        Faults::new(),
        SystemTime::now() - Duration::from_secs(3600)
            + Duration::from_secs((60 + minutes) as u64 * 60),
    );
    let config = table
        .client()
        .engine()
        .unwrap()
        .config()
        .to_builder()
        .time_source(Skewed(start, Instant::now()));
    (sender.client(&faults.in_front_of(&config.build())).table(table.name()), faults)
}

async fn write(table: &Table, lease: &Lease) -> dynasharp::Result<()> {
    let append = table.update(Log::key()).append(Log::TOKENS, [lease.token()]);
    table.client().transact_write().step(lease.check()).step(append).send().await
}

#[tokio::test]
async fn a_lease_has_one_holder_and_is_no_entity() {
    let table = TestTable::of::<Log>().await;
    table.put(&Log { tokens: Vec::new() }).send().await.unwrap();
    let first = table.lease("job").acquire().await.unwrap();
    assert!(table.beside.lease("job").try_acquire().await.unwrap().is_none());
    assert!(table.lease("other").try_acquire().await.unwrap().is_some());
    write(&table, &first).await.unwrap();
    let (token, stale) = (first.token(), first.check());
    first.release().await.unwrap();

    let second = table.lease("job").try_acquire().await.unwrap().unwrap();
    assert!(second.token() > token);
    let error =
        fails(table.client().transact_write().step(stale).send().await, ErrorKind::LeaseLost, &[]);
    assert_eq!(error.step(), Some(0));
    assert_eq!(table.scan::<Log>().all().await.unwrap().len(), 1);
    assert!(table.audit(&Schema::new().including::<Log>()).send().await.unwrap().is_clean());
    fails(
        table.lease("job").duration(Duration::ZERO).acquire().await,
        ErrorKind::InvalidRequest,
        &["duration"],
    );
}

#[tokio::test(start_paused = true)]
async fn it_renews_itself_and_waiters_ask_seldom() {
    let table = jobs(Client::embedded().await.unwrap()).await;
    let lease = table.lease("job").acquire().await.unwrap();
    let (waiter, log) = process(&table, Sender::Direct, 0);
    fails(waiter.lease("job").timeout(20 * DURATION).acquire().await, ErrorKind::Timeout, &[]);
    assert!(lease.is_held() && log.take_requests().len() < 20 * 5);

    drop(lease);
    sleep(Duration::from_secs(1)).await;
    assert!(waiter.lease("job").try_acquire().await.unwrap().is_some());
    sleep(Duration::from_secs(1)).await;
    log.take_requests();
    sleep(2 * DURATION).await;
    assert_eq!(log.take_operations(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_crashed_holders_lease_is_free_after_about_one_duration() {
    for minutes in [-10, 10] {
        let table = jobs(Client::embedded().await.unwrap()).await;
        let (holder, faults) = process(&table, Sender::Direct, minutes);
        let (lease, crashed) = (holder.lease("job").acquire().await.unwrap(), Instant::now());
        faults.script(vec![Fault::Stall; 100]);
        lease.lost().await;
        let (newcomer, _) = process(&table, Sender::ThroughSdk, -minutes);
        assert!(
            crashed.elapsed() < DURATION
                && newcomer.lease("job").try_acquire().await.unwrap().is_none()
        );

        sleep(Duration::from_secs(7)).await;
        assert!(
            newcomer.lease("job").try_acquire().await.unwrap().unwrap().token() > lease.token()
        );
    }
}

#[tokio::test(start_paused = true)]
async fn without_a_date_a_newcomer_watches_for_one_duration() {
    let (table, faults) = scripted(Sender::Direct);
    let heartbeat = include_str!("../golden/lease-format-1.jsonl").lines().nth(1).unwrap();
    faults.script_for("GetItem", vec![Fault::reply(format!(r#"{{"Item":{heartbeat}}}"#)); 20]);
    faults.script_for("TransactWriteItems", [Fault::reply("{}")]);
    let started = Instant::now();
    let lease = table.with_partition_key("pk").lease("job").try_acquire().await.unwrap().unwrap();
    assert_eq!((lease.token(), started.elapsed().as_secs()), (2, 30));
}

#[tokio::test(start_paused = true)]
async fn a_tests_clock_drives_leases_expiry_and_stamps() {
    #[derive(Debug, DynamoEntity)]
    #[dynamo(partition_key = "LOGIN")]
    struct Login {
        #[dynamo(ttl)]
        until: SystemTime,
        #[dynamo(created_at)]
        created: Option<SystemTime>,
    }
    let clock = Clock::at(UNIX_EPOCH + Duration::from_secs(1_800_000_000));
    let table = Client::embedded_with_clock(&clock).await.unwrap().table("Jobs");
    table.create_table().including::<Login>().send().await.unwrap();
    let lease = table.lease("job").acquire().await.unwrap();

    let golden: Vec<_> = include_str!("../golden/lease-format-1.jsonl").lines().map(item).collect();
    let mut stored = table.with_partition_key("pk").scan::<Item>().all().await.unwrap();
    stored
        .iter_mut()
        .filter_map(|item| item.get_mut("$holder"))
        .for_each(|holder| *holder = golden[1]["$holder"].clone());
    stored.sort_by_key(|item| item.len());
    assert_eq!(
        Vec::from_iter(stored.iter().map(|item| canonical(item))),
        Vec::from_iter(golden.iter().map(canonical))
    );

    let login = table.create(&Login { until: clock.now() + DURATION, created: None });
    assert_eq!(login.return_new().send().await.unwrap().created, Some(clock.now()));
    assert_eq!(table.client().engine().unwrap().sweep_expired().unwrap(), 0);
    clock.advance(DURATION + Duration::from_secs(5));
    assert!(!lease.is_held() && table.get(Login::key()).send().await.unwrap().is_none());
    assert_eq!(table.client().engine().unwrap().sweep_expired().unwrap(), 1);
    assert_eq!(table.lease("job").try_acquire().await.unwrap().unwrap().token(), 2);
}

#[tokio::test(start_paused = true)]
async fn tokens_grow_even_if_the_heartbeat_is_deleted() {
    let table = jobs(Client::embedded().await.unwrap()).await;
    let first = table.lease("job").acquire().await.unwrap();
    let heartbeat = Item::new().with("pk", "$dynasharp#heartbeat##job".to_owned()).unwrap();
    table.with_partition_key("pk").delete(heartbeat).send().await.unwrap();
    assert_eq!(table.lease("job").acquire().await.unwrap().token(), 2);
    fails(write(&table, &first).await, ErrorKind::LeaseLost, &[]);
    first.lost().await;
    first.release().await.unwrap();
}

/// Gives how many fenced writes were applied, and how many refused.
async fn contend(table: &Table, leases: &Mutex<Vec<Arc<Lease>>>, seed: u64) -> [usize; 2] {
    let (mut rng, mut tally) = (fastrand::Rng::with_seed(seed), [0; 2]);
    for turn in 0..6 {
        let (own, faults) = process(table, SENDERS[turn % 2], rng.i64(-10..=10));
        faults.randomize(seed << 8 | turn as u64, 0.2);
        let lease = Arc::new(own.with_partition_key("pk").lease("job").acquire().await.unwrap());
        // A lease is never held again once it is lost, so an overlap would show at a grant.
        assert!(
            leases
                .lock()
                .unwrap()
                .iter()
                .all(|other| !other.is_held() && other.token() < lease.token())
        );
        leases.lock().unwrap().push(lease.clone());
        for _ in 0..3 {
            let is_paused = rng.u8(..4) == 0;
            if is_paused {
                faults.script_for("PutItem", vec![Fault::Late(DURATION.mul_f64(rng.f64())); 100]);
            }
            sleep(DURATION.mul_f64(if is_paused {
                1.0 + 2.0 * rng.f64()
            } else {
                rng.f64() / 2.0
            }))
            .await;
            match write(&own, &lease).await {
                Ok(()) => tally[0] += 1,
                Err(error) => tally[1] += usize::from(error.kind() == ErrorKind::LeaseLost),
            }
        }
        leases.lock().unwrap().retain(|other| !Arc::ptr_eq(other, &lease));
        if rng.bool() {
            drop(Arc::into_inner(lease).unwrap().release().await);
        }
    }
    tally
}

#[tokio::test(start_paused = true)]
async fn eight_contenders_with_faults_pauses_and_skewed_clocks_never_overlap() {
    let (table, leases) = (jobs(Client::embedded().await.unwrap()).await, Mutex::default());
    let all = join_all((0..8).map(|seed| contend(&table, &leases, seed)));
    let tallies = tokio::time::timeout(1000 * DURATION, all).await.expect("everyone gets it");
    let [applied, refused] = [0, 1].map(|at| tallies.iter().map(|tally| tally[at]).sum::<usize>());
    let tokens = table.get(Log::key()).consistent().send().await.unwrap().unwrap().tokens;
    assert!(
        tokens.is_sorted() && tokens.len() >= applied && applied > 40 && refused > 5,
        "{tallies:?} {tokens:?}"
    );
}
