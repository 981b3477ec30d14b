//! Gets, streams and pages.

use std::time::Duration;

use dynasharp::AttributeValue::{N, S};
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, sleep};

use super::{Bill, Row, Service, Setup, Side};

/// The 99th percentile of so many gets, of which `together` are in flight.
pub async fn gets(side: Side, setup: Setup, count: usize, together: usize) -> (Duration, Bill) {
    let service = Service::new(setup);
    let (table, sdk) = (&service.table(), &service.sdk());
    let get = |_| async move {
        let started = Instant::now();
        match side {
            Side::Ours => assert!(table.get(Row::key("a", 1)).send().await.unwrap().is_some()),
            Side::Sdk => {
                let get = sdk
                    .get_item()
                    .table_name("Rows")
                    .key("pk", S("a".into()))
                    .key("n", N("1".into()));
                assert!(get.send().await.unwrap().item.is_some());
            }
        }
        started.elapsed()
    };
    let mut times: Vec<_> =
        stream::iter(0..count).map(get).buffer_unordered(together).collect().await;
    times.sort();
    (times[count * 99 / 100], service.bill())
}

/// Takes items, and pauses for a millisecond after every `per_milli`.
async fn consume<T>(items: impl futures_util::Stream<Item = T>, per_milli: usize) -> usize {
    let take = |taken: usize, _| async move {
        if (taken + 1).is_multiple_of(per_milli) {
            sleep(Duration::from_millis(1)).await;
        }
        taken + 1
    };
    items.fold(0, take).await
}

pub async fn streamed_query(side: Side, setup: Setup, per_milli: usize) -> Duration {
    let (service, started) = (Service::new(setup), Instant::now());
    let taken = match side {
        Side::Ours => {
            consume(
                service.table().query(Row::partition("a")).stream().map(Result::unwrap),
                per_milli,
            )
            .await
        }
        Side::Sdk => {
            let query =
                service.sdk().query().table_name("Rows").key_condition_expression("pk = :pk");
            let items = query
                .expression_attribute_values(":pk", S("a".into()))
                .into_paginator()
                .items()
                .send();
            consume(
                stream::unfold(items, async |mut items| {
                    Some((items.next().await?.unwrap(), items))
                }),
                per_milli,
            )
            .await
        }
    };
    assert_eq!(taken, setup.items);
    started.elapsed()
}

/// One consumer takes the items of all segments.
pub async fn parallel_scan(side: Side, setup: Setup, segments: u32, per_milli: usize) -> Duration {
    let (service, started) = (Service::new(setup), Instant::now());
    let taken = match side {
        Side::Ours => {
            consume(
                service.table().scan::<Row>().parallel(segments).stream().map(Result::unwrap),
                per_milli,
            )
            .await
        }
        Side::Sdk => {
            let segment = |index: u32| {
                let scan = service
                    .sdk()
                    .scan()
                    .table_name("Rows")
                    .segment(index as i32)
                    .total_segments(segments as i32);
                let next = async |mut items: aws_smithy_async::future::pagination_stream::PaginationStream<Result<_, _>>| Some((items.next().await?.unwrap(), items));
                Box::pin(stream::unfold(scan.into_paginator().items().send(), next))
            };
            consume(stream::select_all((0..segments).map(segment)), per_milli).await
        }
    };
    assert_eq!(taken, setup.items);
    started.elapsed()
}

/// The read units of filtered pages over those of the items that they passed over, and the requests a page.
pub async fn filtered_pages(setup: Setup, size: usize, pages: usize) -> (f64, f64) {
    let service = Service::new(Setup { items: usize::MAX / 2, ..setup });
    let query = service
        .table()
        .client()
        .hedging(false)
        .table("Rows")
        .query(Row::partition("a"))
        .filter(Row::PASSES.eq(true));
    let (mut cursor, mut passed) = (None, 0);
    for _ in 0..pages {
        let page = query.clone().page(size, cursor).await.unwrap();
        (cursor, passed) = (page.next, page.items[size - 1].n + 1);
    }
    let needed = passed as f64 * setup.item_bytes as f64 / 8192.0;
    (service.bill().read_units / needed, service.bill().requests as f64 / pages as f64)
}
