use std::time::Duration;

use dynasharp::prelude::*;
use dynasharp::testing::Fault;
use futures_util::stream::{self, StreamExt};

use crate::support::shop::{Product, product};
use crate::support::{Sender, TestTable, embedded_only, fails, scripted, text};

#[test]
fn a_condition_of_any_depth_or_length_is_an_error() {
    let stock = |n| Product::STOCK.eq(n);
    let deep = (0..8000).fold(stock(0), |all, n| !all.or(stock(n)).and(stock(n)));
    fails(deep.to_expression(), ErrorKind::InvalidRequest, &["deep"]);
    let long = (0..200_000).fold(stock(0), |all, n| stock(n).or(all));
    fails(long.to_expression(), ErrorKind::InvalidRequest, &["300 operators"]);
}

#[tokio::test]
async fn is_in_takes_thousands_of_values() {
    let table = TestTable::of::<Product>().await;
    table
        .batch_write()
        .put_all((0..50).map(|n| product(&n.to_string(), n * 333)))
        .send()
        .await
        .unwrap();
    let even = || Product::STOCK.is_in((0..20_000).map(|n| n * 2));
    assert_eq!(
        table.scan::<Product>().filter(even()).page(100, None).await.unwrap().items.len(),
        25
    );
    table.delete(Product::key("2")).condition(even()).send().await.unwrap();
    fails(
        table.delete(Product::key("3")).condition(even()).send().await,
        ErrorKind::ConditionFailed,
        &[],
    );
}

#[tokio::test]
async fn a_query_of_many_partitions_with_long_keys_reaches_its_end() {
    embedded_only!("it makes a thousand requests");
    #[derive(DynamoEntity)]
    #[dynamo(partition_key = shard, sort_key = rank)]
    struct Entry {
        shard: String,
        rank: u8,
    }
    let table = TestTable::of::<Entry>().await;
    let shards = || (0..1000).map(|n| format!("{n:02000}"));
    let entries =
        shards().flat_map(|shard| [0, 1].map(|rank| Entry { shard: shard.clone(), rank }));
    table.batch_write().put_all(entries).send().await.unwrap();
    let query = table.query_many(shards().map(Entry::partition));
    let first = query.clone().page(1000, None).await.unwrap();
    let cursor = dynasharp::Cursor::from_plain(&first.next.unwrap().to_plain()).unwrap();
    let rest = query.clone().page(1100, Some(cursor)).await.unwrap();
    assert!(
        rest.next.is_none()
            && rest.items.len() == 1000
            && rest.items.iter().all(|entry| entry.rank == 1)
    );
    assert_eq!(query.count().await.unwrap(), 2000);
}

#[test]
fn counting_many_partitions_holds_only_the_pages_in_flight() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let peak = |partitions: u32| {
        let (table, faults) = scripted(Sender::Direct);
        let page = format!(
            r#"{{"Items": [{}]}}"#,
            [r#"{"id": {"S": "a"}, "n": {"N": "1"}}"#; 200].join(",")
        );
        faults.script(vec![Fault::reply(page); partitions as usize]);
        let query = table
            .with_keys("id", "n")
            .query_many((0..partitions).map(|n| Item::partition(text(&n.to_string()))));
        let count =
            || assert_eq!(runtime.block_on(query.count()).unwrap(), u64::from(partitions) * 200);
        allocation_counter::measure(count).bytes_max
    };
    // What grows is each partition's request, which the injector logs.
    assert!(peak(1000) - peak(100) < 900 * 5000);
}

#[tokio::test(start_paused = true)]
async fn a_batch_does_not_wait_for_an_input_that_has_paused() {
    let (table, faults) = scripted(Sender::Direct);
    faults.script([Fault::reply("{}"), Fault::reply(r#"{"Responses": {"Shop": []}}"#)]);
    let products =
        |count| stream::iter(0..count).map(|n| product(&n.to_string(), n)).chain(stream::pending());
    let write = table.batch_write().put_stream(products(24)).send();
    assert!(tokio::time::timeout(Duration::from_millis(100), write).await.is_err());
    let mut found =
        table.batch_get_stream(products(99).map(|product| product.primary_key())).stream();
    assert!(tokio::time::timeout(Duration::from_millis(100), found.next()).await.is_ok());
    assert_eq!(faults.take_operations(), ["BatchWriteItem", "BatchGetItem"]);
}

#[test]
fn a_failed_batch_holds_its_keys_as_text() {
    const COUNT: u32 = 50_000;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let (table, faults) = scripted(Sender::Direct);
    faults.script([Fault::error("ValidationException")]);
    let used = allocation_counter::measure(|| {
        let batch = table
            .batch_write()
            .concurrency(1)
            .delete_all((0..COUNT).map(|n| Product::key(n.to_string())));
        let error = runtime.block_on(batch.send()).unwrap_err();
        let left = &error.unwritten().unwrap().not_written;
        assert_eq!(
            (left.len(), &left.each().last().unwrap()["pk"]),
            (COUNT as usize, &text("PRODUCT#49999"))
        );
    });
    assert!(used.bytes_max < u64::from(COUNT) * 200, "{used:?}");
}

#[tokio::test]
async fn the_name_of_an_extra_attribute_stays_out_of_errors() {
    #[derive(DynamoEntity)]
    struct Mailbox {
        #[dynamo(partition_key)]
        id: u8,
        #[dynamo(extra)]
        by_sender: Item,
    }
    let table = TestTable::of::<Mailbox>().await;
    table.put(&Mailbox { id: 1, by_sender: Item::new() }).send().await.unwrap();
    for value in [text(&"x".repeat(500_000)), AttributeValue::N("many".into())] {
        let mailbox = Mailbox { id: 1, by_sender: Item::from_iter([("ann@x.org", value)]) };
        for error in [
            table.put(&mailbox).send().await.err(),
            table.batch_write().put_all([&mailbox]).send().await.err(),
            table
                .modify(Mailbox::key(1), |stored| stored.by_sender = mailbox.by_sender.clone())
                .send()
                .await
                .err(),
        ] {
            assert!(!format!("{:?}", error.unwrap()).contains("ann@"));
        }
    }
}

#[tokio::test]
async fn ten_times_each_limit_is_refused_in_little_memory() {
    let ((table, faults), tea) = (scripted(Sender::Direct), || Product::key("tea"));
    let untyped = table.with_partition_key("id");
    let put = |value| {
        untyped.put(&Item::from_iter([("id", text("a")), ("v", value)])).to_request_json().map(drop)
    };
    let transact = |steps: usize, size: usize| {
        let item = |id: usize| {
            Item::from_iter([("id", text(&id.to_string())), ("v", text(&"x".repeat(size)))])
        };
        let all = (0..steps)
            .fold(table.client().transact_write(), |all, id| all.step(untyped.put(&item(id))));
        all.to_request_json().map(drop)
    };
    let nested_json =
        format!(r#"{{"v":{}{{"N":"1"}}{}}}"#, r#"{"L":["#.repeat(400), "]}".repeat(400));
    let cursor = "A".repeat(160 << 20);
    // Each with the megabytes of its own input.
    let cases: [(u64, &dyn Fn() -> dynasharp::Result<()>); 10] = [
        (4, &|| put(text(&"x".repeat(4_096_000)))),
        (0, &|| put(AttributeValue::N("9".repeat(380)))),
        (0, &|| put((0..320).fold(text("x"), |inner, _| AttributeValue::L(vec![inner])))),
        (0, &|| table.get(Product::key("x".repeat(20_480))).to_request_json().map(drop)),
        (0, &|| transact(1000, 1)),
        (40, &|| transact(100, 400_000)),
        (0, &|| {
            table
                .delete(tea())
                .condition(Condition::any((0..3000).map(|n| Product::STOCK.eq(n))))
                .to_request_json()
                .map(drop)
        }),
        (0, &|| table.scan::<Product>().parallel(10_000_000).to_request_json().map(drop)),
        (0, &|| Item::from_json(&nested_json).map(drop)),
        (0, &|| dynasharp::Cursor::from_plain(&cursor).map(drop)),
    ];
    for (position, (megabytes, case)) in cases.into_iter().enumerate() {
        let started = std::time::Instant::now();
        let used = allocation_counter::measure(|| assert!(case().is_err(), "case {position}"));
        // A cap on runaway work, far above what any case needs in a debug build on a busy machine.
        assert!(started.elapsed() < Duration::from_secs(120), "case {position}");
        assert!(used.bytes_max < (6 * megabytes + 8) << 20, "case {position}: {used:?}");
    }
    assert!(faults.take_operations().is_empty());
}

#[test]
fn an_index_includes_at_most_twenty_attributes() {
    macro_rules! including {
        ($($field:ident)*) => {{
            #[derive(DynamoEntity)]
            #[dynamo(partition_key = id)]
            #[dynamo(global_index(wide, partition_key = "ALL", projection = include($($field),*)))]
            struct Report {
                id: u8,
                $($field: u8),*
            }
            Schema::new().including::<Report>().to_cli_json("Shop")
        }};
    }
    including!(a b c d e f g h i j k l m n o p q r s t).unwrap();
    let too_wide = including!(a b c d e f g h i j k l m n o p q r s t u);
    fails(too_wide, ErrorKind::SchemaConflict, &["`wide`", "20"]);
}
