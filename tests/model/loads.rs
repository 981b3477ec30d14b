//! Bulk loads, and one busy item.

use std::sync::Mutex;
use std::time::Duration;

use aws_sdk_dynamodb::types::{PutRequest, WriteRequest};
use dynasharp::DynamoEntity;
use futures_util::future::{join_all, try_join_all};
use tokio::time::{Instant, sleep};

use super::{Bill, Row, Service, Setup, Side};

pub fn rows(count: usize) -> impl Iterator<Item = Row> {
    (0..count as u64).map(|n| Row { pk: format!("p{}", n % 500), n, passes: false, count: 0 })
}

/// Eight loops that resend what is left with backoff, as AWS advises.
async fn load_by_hand(service: &Service, count: usize) -> Option<()> {
    let (sdk, rows) = (&service.sdk(), &Mutex::new(rows(count)));
    let put = |row: Row| {
        WriteRequest::builder()
            .put_request(PutRequest::builder().set_item(row.to_item().ok()).build().unwrap())
            .build()
    };
    let work = |_| async move {
        loop {
            let mut left: Vec<_> = rows.lock().unwrap().by_ref().take(25).map(put).collect();
            if left.is_empty() {
                return Ok::<_, ()>(());
            }
            for round in 0.. {
                let reply = sdk
                    .batch_write_item()
                    .request_items("Rows", left)
                    .send()
                    .await
                    .map_err(drop)?;
                let Some(rest) =
                    reply.unprocessed_items.and_then(|mut tables| tables.remove("Rows"))
                else {
                    break;
                };
                left = rest;
                sleep(Duration::from_millis(50 << round.min(6))).await;
            }
        }
    };
    try_join_all((0..8).map(work)).await.ok().map(drop)
}

/// How long it took, unless it gave up.
pub async fn load(side: Side, setup: Setup, count: usize) -> (Option<Duration>, Bill) {
    let (service, started) = (Service::new(setup), Instant::now());
    let ended = match side {
        Side::Ours => service.table().batch_write().put_all(rows(count)).send().await.ok(),
        Side::Sdk => load_by_hand(&service, count).await,
    };
    assert!(ended.is_none() || service.bill().written == count);
    (ended.map(|()| started.elapsed()), service.bill())
}

/// The share of the table's rate that was used, beyond what it had saved up.
pub fn share_of_rate(setup: Setup, written: usize, took: Duration) -> f64 {
    let units = (written * setup.item_bytes.div_ceil(1024)) as f64;
    (units - setup.capacity * setup.burst_seconds) / setup.capacity / took.as_secs_f64()
}

/// A load beside single puts that take a tenth of the rate. Gives the share of the rate, and each put's time.
pub async fn load_beside_puts(setup: Setup, count: usize) -> (f64, Vec<Option<Duration>>) {
    let (service, started) = (Service::new(setup), Instant::now());
    let table = service.table();
    let load = tokio::spawn(table.batch_write().put_all(rows(count)).send());
    let mut puts = Vec::new();
    for row in rows(usize::MAX).take_while(|_| !load.is_finished()) {
        let (put, at) = (table.put(&row), Instant::now());
        puts.push(tokio::spawn(async move { put.send().await.ok().map(|()| at.elapsed()) }));
        sleep(Duration::from_secs_f64(10.0 / setup.capacity)).await;
    }
    let share = share_of_rate(setup, service.bill().written, started.elapsed());
    load.await.unwrap().unwrap();
    (share, try_join_all(puts).await.unwrap())
}

/// The requests of each of so many tasks that `modify` one item, and how many failed.
pub async fn busy_item(setup: Setup, tasks: usize) -> (f64, usize) {
    let service = Service::new(setup);
    let table = service.table();
    let results = join_all(
        (0..tasks)
            .map(|_| tokio::spawn(table.modify(Row::key("a", 0), |row| row.count += 1).send())),
    )
    .await;
    let failures = results.into_iter().filter(|result| result.as_ref().unwrap().is_err()).count();
    assert_eq!(service.state().count as usize, tasks - failures);
    (service.bill().requests as f64 / tasks as f64, failures)
}
