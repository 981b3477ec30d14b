//! Hedging, reading ahead and pacing, on the model of the service. Its clock is paused, so none of this
//! depends on the machine.

use std::time::Duration;

use dynasharp::Capacity;
use dynasharp::prelude::*;
use dynasharp::testing::Faults;
use futures_util::StreamExt;
use tokio::time::{Instant, sleep};

use crate::model::Side::{Ours, Sdk};
use crate::model::{Row, Service, Setup, loads, reads};
use crate::support::fails;

const USUAL: Setup = Setup::USUAL;

/// The requests beyond one for each get.
async fn hedges(service: &Service, table: &Table, gets: usize) -> usize {
    let before = service.bill().requests;
    for _ in 0..gets {
        table.get(Row::key("a", 1)).send().await.unwrap();
    }
    service.bill().requests - before - gets
}

#[tokio::test(start_paused = true)]
async fn hedging_cuts_the_tail_within_its_budget() {
    let setup = Setup { outliers: 0.02, ..USUAL };
    let (sdk, _) = reads::gets(Sdk, setup, 3000, 1).await;
    for together in [1, 200] {
        let (ours, bill) = reads::gets(Ours, setup, 6000, together).await;
        assert!(ours * 5 < sdk && bill.requests <= 6300, "{ours:?} {sdk:?} {bill:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn hedging_is_off_where_tests_count_requests_and_never_for_writes() {
    let service = Service::new(USUAL);
    let config = service.config();
    let sdk = Client::from_sdk(aws_sdk_dynamodb::Client::new(&config));
    for client in
        [Client::new(&config).hedging(false), sdk, Client::new(&Faults::new().in_front_of(&config))]
    {
        assert_eq!(hedges(&service, &client.table("Rows"), 300).await, 0);
    }
    let (table, before) = (service.table(), service.bill().requests);
    for row in loads::rows(500) {
        table.put(&row).send().await.unwrap();
    }
    assert_eq!(service.bill().requests - before, 500);
}

#[tokio::test(start_paused = true)]
async fn hedging_stops_when_all_is_slow_or_the_table_throttles() {
    let service = Service::new(USUAL);
    let table = service.table();
    assert!(hedges(&service, &table, 2000).await > 20);
    service.state().setup.median_millis = 400.0;
    assert!(hedges(&service, &table, 20).await <= 5);

    let service = Service::new(USUAL);
    let table = service.table();
    hedges(&service, &table, 1000).await;
    service.state().setup.capacity = 0.0;
    let put = table.put(&loads::rows(1).next().unwrap()).timeout(Duration::from_millis(300));
    assert!(put.send().await.is_err());
    service.state().setup.capacity = f64::MAX;
    assert_eq!(hedges(&service, &table, 400).await, 0);
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_attempt_counts_as_the_winner_does() {
    let (service, used) = (Service::new(USUAL), Capacity::new());
    let table = service.table();
    for _ in 0..1000 {
        table.get(Row::key("a", 1)).capacity(&used).send().await.unwrap();
    }
    assert!(
        used.units() > 500.0
            && used.units() == service.bill().read_units
            && service.bill().in_flight == 0
    );
}

#[tokio::test(start_paused = true)]
async fn streams_read_ahead_of_a_slow_consumer() {
    let setup = Setup { items: 16 * 104, item_bytes: 10_000, outliers: 0.0, ..USUAL };
    let query = reads::streamed_query(Sdk, setup, 2)
        .await
        .div_duration_f64(reads::streamed_query(Ours, setup, 2).await);
    let setup = Setup { items: 4 * setup.items, ..setup };
    let scan = reads::parallel_scan(Sdk, setup, 4, 9)
        .await
        .div_duration_f64(reads::parallel_scan(Ours, setup, 4, 9).await);
    assert!(query > 1.7 && scan > 1.5, "{query} {scan}");
}

#[tokio::test(start_paused = true)]
async fn reading_ahead_is_bounded_and_ends_with_its_stream() {
    for (taken, requests) in [(20, 1), (60, 2), (110, 3)] {
        let service = Service::new(Setup { items: 2000, item_bytes: 10_000, ..USUAL });
        let mut stream = service.table().query(Row::partition("a")).stream();
        assert_eq!(stream.by_ref().take(taken).count().await, taken);
        sleep(Duration::from_secs(5)).await;
        assert_eq!(service.bill().requests, requests);
    }
    let service = Service::new(Setup { items: 20_000, item_bytes: 10_000, ..USUAL });
    let scan = service.table().scan::<Row>().parallel(50).concurrency(4).stream();
    assert_eq!(scan.take(1000).count().await, 1000);
    tokio::task::yield_now().await;
    let (bill, tasks) =
        (service.bill(), tokio::runtime::Handle::current().metrics().num_alive_tasks());
    assert!(
        bill.most_in_flight == 4
            && bill.requests <= 10 + 2 * 4
            && (bill.in_flight, tasks) == (0, 0),
        "{bill:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_filtered_page_reads_little_beyond_its_end() {
    let (units, requests) = reads::filtered_pages(USUAL, 25, 100).await;
    assert!(units < 1.25 && requests < 2.8, "{units} {requests}");
}

#[tokio::test(start_paused = true)]
async fn a_load_ends_near_the_tables_rate_and_leaves_room_for_single_calls() {
    for capacity in [5.0, 100.0, 1000.0] {
        let (setup, count) = (Setup { capacity, ..USUAL }, 300 + 10 * capacity as usize);
        let share =
            loads::share_of_rate(setup, count, loads::load(Ours, setup, count).await.0.unwrap());
        let (beside, puts) = loads::load_beside_puts(setup, count).await;
        assert!(
            share > 0.9 && beside > 0.85 && puts.iter().all(Option::is_some),
            "{capacity}: {share} {beside}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_load_widens_to_a_ceiling() {
    let (ours, bill) = loads::load(Ours, Setup { outliers: 0.0, ..USUAL }, 10_000).await;
    let (sdk, _) = loads::load(Sdk, Setup { outliers: 0.0, ..USUAL }, 10_000).await;
    assert!(ours.unwrap() * 3 < sdk.unwrap() && bill.most_in_flight == 64, "{bill:?}");
    let service = Service::new(USUAL);
    service.table().batch_write().concurrency(3).put_all(loads::rows(2000)).send().await.unwrap();
    assert_eq!(service.bill().most_in_flight, 3);
}

#[tokio::test(start_paused = true)]
async fn all_bulk_work_outlasts_throttling_unless_it_gets_nowhere() {
    let service = Service::new(Setup { capacity: 5.0, items: 300, item_bytes: 10_000, ..USUAL });
    let (table, schema) = (service.table(), Schema::new().including::<Row>());
    let keys = loads::rows(300).map(|row| row.primary_key());
    assert!(table.batch_get(keys).send().await.unwrap().iter().all(Option::is_some));
    assert_eq!(table.scan::<Row>().parallel(2).count().await.unwrap(), 300);
    assert_eq!(table.audit(&schema).send().await.unwrap().scanned, 300);
    assert_eq!(table.backfill(&schema).send().await.unwrap().scanned, 300);
    assert_eq!(table.query(Row::partition("a")).delete_all().await.unwrap(), 300);
    assert!(service.bill().most_in_flight <= 17);

    service.state().setup.capacity = 0.0;
    let started = Instant::now();
    let error = fails(
        table.batch_write().put_all(loads::rows(60)).send().await,
        ErrorKind::Throttled,
        &["two minutes"],
    );
    assert!(
        (120..130).contains(&started.elapsed().as_secs())
            && error.unwritten().unwrap().not_written.len() == 60
    );
}

#[tokio::test(start_paused = true)]
async fn tasks_that_modify_one_item_take_turns() {
    let (requests, failures) = loads::busy_item(USUAL, 64).await;
    assert!(requests <= 3.0 && failures == 0, "{requests} {failures}");

    let table = Service::new(USUAL).table();
    let add = || table.modify(Row::key("a", 0), |row| row.count += 1).send();
    let mut forgotten = Box::pin(add());
    tokio::time::timeout(Duration::from_millis(1), &mut forgotten).await.unwrap_err();
    assert_eq!((add().await.unwrap().count, forgotten.await.unwrap().count), (1, 2));
}
