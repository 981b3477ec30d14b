//! Batches of any size: `Ok` means all.

use std::collections::BTreeSet;
use std::time::Duration;

use dynasharp::prelude::*;
use dynasharp::testing::{Fault, SentRequest};
use futures_util::stream::{self, StreamExt, TryStreamExt};

use crate::support::shop::{Customer, Order, Product, Shop, customer, order, product};
use crate::support::{Sender, TestTable, canonical, embedded_only, fails, scripted};

fn products(count: u32) -> impl Iterator<Item = Product> + Clone {
    (0..count).map(|n| product(&n.to_string(), n))
}

fn skus(keys: &[dynasharp::Attributes]) -> BTreeSet<u32> {
    keys.iter().map(|key| Product::parse_key(key).unwrap().sku.parse().unwrap()).collect()
}

#[tokio::test]
async fn ten_thousand_items_pass_with_work_left_unprocessed() {
    embedded_only!("the fault rewrites signed requests, and moto is slow at this size");
    let (shop, mut rng) = (TestTable::of::<Product>().await, fastrand::Rng::with_seed(4));
    let mut leave = |most| {
        (0..150)
            .map(|n| if n % 2 == 0 { Fault::Unprocessed(rng.usize(1..=most)) } else { Fault::Pass })
            .collect::<Vec<_>>()
    };
    shop.faults.script_for("BatchWriteItem", leave(25));
    shop.faults.script_for("BatchGetItem", leave(100).into_iter().take(100));
    shop.batch_write().put_stream(stream::iter(products(10_000))).send().await.unwrap();
    let keys = stream::iter(products(10_000)).map(|product| product.primary_key());
    let found: Vec<_> = shop.batch_get_stream(keys).stream().try_collect().await.unwrap();
    assert!(found.into_iter().eq(products(10_000).map(Some)));
    assert_eq!(shop.faults.unused(), 0);
}

#[tokio::test]
async fn gets_come_in_order_with_repeats_and_several_entities() {
    let shop = TestTable::of::<Shop>().await;
    shop.batch_write().send().await.unwrap();
    assert_eq!(shop.batch_get(products(0).map(|p| p.primary_key())).send().await.unwrap(), []);
    assert!(shop.faults.take_operations().is_empty());

    shop.batch_write()
        .put_all([customer("a")])
        .put_all(products(2))
        .ignore_version()
        .put_all([&order("a", 1)])
        .send()
        .await
        .unwrap();
    let keys = [
        Shop::key(Product::key("1")),
        Shop::key(Customer::key("b")),
        Shop::key(Order::key("a", 1)),
        Shop::key(Product::key("1")),
    ];
    let one = || Some(Shop::Product(product("1", 1).into()));
    let version = shop.get(Order::key("a", 1)).consistent().send().await.unwrap().unwrap().version;
    assert_eq!(
        shop.batch_get(&keys).consistent().send().await.unwrap(),
        [one(), None, Some(Shop::Order(Order { version, ..order("a", 1) })), one()]
    );
}

#[tokio::test]
async fn the_last_write_of_a_key_wins_even_when_an_earlier_request_is_slow() {
    let shop = TestTable::of::<Product>().await;
    shop.faults.script([Fault::Delay(Duration::from_millis(300))]);
    let batch = shop
        .batch_write()
        .put_all([product("0", 7)])
        .put_all(products(60))
        .put_all([product("1", 99)]);
    batch.delete_all([Product::key("2"), Product::key("59")]).send().await.unwrap();
    let stock =
        shop.batch_get(["0", "1", "2", "59"].map(Product::key)).consistent().send().await.unwrap();
    assert_eq!(
        stock.into_iter().map(|found| found.map(|product| product.stock)).collect::<Vec<_>>(),
        [Some(0), Some(99), None, None]
    );
}

#[tokio::test]
async fn requests_are_split_by_bytes_too() {
    #[derive(DynamoEntity)]
    struct Blanks {
        #[dynamo(partition_key)]
        id: u8,
        blanks: Vec<String>,
    }
    let (shop, faults) = scripted(Sender::Direct);
    faults.script([Fault::reply("{}"), Fault::reply("{}")]);
    // DynamoDB counts one byte for each, and its JSON has nine.
    let large = |id| Blanks { id, blanks: vec![String::new(); 378_000] };
    shop.batch_write().concurrency(1).put_all((0..5).map(large)).send().await.unwrap();
    let requests = faults.take_requests();
    assert!(requests.iter().all(|request| request.body.len() <= 16 << 20));
    let ids = requests.iter().map(|request| written(request, "id", "N"));
    assert_eq!(Vec::from_iter(ids), [vec!["0", "1", "2", "3"], vec!["4"]]);
}

/// One attribute of each item that a batch request puts.
fn written(request: &SentRequest, attribute: &str, tag: &str) -> Vec<String> {
    let text = |put: &serde_json::Value| {
        put["PutRequest"]["Item"][attribute][tag].as_str().map(String::from)
    };
    request.json()["RequestItems"]["Shop"].as_array().unwrap().iter().filter_map(text).collect()
}

#[tokio::test(start_paused = true)]
async fn a_resend_holds_the_last_write_of_each_unprocessed_key() {
    let (shop, faults) = scripted(Sender::Direct);
    let left = ["c", "a"].map(|sku| {
        format!(r#"{{"PutRequest":{{"Item":{}}}}}"#, canonical(&product(sku, 0).to_item().unwrap()))
    });
    faults.script([
        Fault::reply(format!(r#"{{"UnprocessedItems":{{"Shop":[{}]}}}}"#, left.join(","))),
        Fault::reply("{}"),
    ]);
    let puts = [product("a", 1), product("b", 2), product("c", 3), product("a", 4)];
    shop.batch_write().put_all(puts).send().await.unwrap();
    let stocks = faults.take_requests().into_iter().map(|request| written(&request, "stock", "N"));
    assert_eq!(Vec::from_iter(stocks), [vec!["2", "3", "4"], vec!["3", "4"]]);
}

#[tokio::test]
async fn a_failure_lists_what_was_not_written_and_what_is_unknown() {
    embedded_only!("the fault rewrites signed requests");
    let shop = TestTable::of::<Product>().await;
    shop.faults.script([Fault::Unprocessed(8)]);
    shop.batch_write().put_all(products(60)).send().await.unwrap();
    assert_eq!(shop.stored().await.len(), 60);

    let shop = TestTable::of::<Product>().await;
    shop.faults.script([Fault::Pass, Fault::Unprocessed(8), Fault::error("AccessDeniedException")]);
    let error = fails(
        shop.batch_write().concurrency(1).put_all(products(90)).send().await,
        ErrorKind::AccessDenied,
        &[],
    );
    let left = error.unwritten().unwrap();
    assert_eq!((skus(&left.not_written), left.unknown.len()), ((42..90).collect(), 0));
    assert_eq!(skus(&shop.stored().await), (0..42).collect());

    shop.faults.script([Fault::DropAfter, Fault::error("AccessDeniedException")]);
    let error = fails(
        shop.batch_write().concurrency(1).put_all(products(30)).send().await,
        ErrorKind::OutcomeUnknown,
        &[],
    );
    let left = error.unwritten().unwrap();
    assert_eq!(
        (skus(&left.unknown), skus(&left.not_written)),
        ((0..25).collect(), (25..30).collect())
    );

    let unstorable =
        Product { labels: [(String::new(), String::new())].into(), ..product("100", 0) };
    let error = fails(
        shop.batch_write().put_all([product("101", 0), unstorable]).send().await,
        ErrorKind::InvalidValue,
        &["`labels`"],
    );
    assert_eq!(skus(&error.unwritten().unwrap().not_written), [100, 101].into());
}

#[tokio::test(start_paused = true)]
async fn neither_endless_unprocessed_work_nor_an_idle_stream_hangs() {
    let (shop, faults) = scripted(Sender::Direct);
    faults.script(vec![Fault::Unprocessed(25); 200]);
    let error =
        fails(shop.batch_write().put_all(products(3)).send().await, ErrorKind::Throttled, &[]);
    assert_eq!(error.unwritten().unwrap().not_written.len(), 3);

    let (shop, faults) = scripted(Sender::Direct);
    faults.script([Fault::reply("{}")]);
    let idle = stream::iter(products(2)).chain(stream::pending());
    let error = fails(
        shop.batch_write().put_stream(idle).timeout(Duration::from_secs(5)).send().await,
        ErrorKind::Timeout,
        &[],
    );
    let left = error.unwritten().unwrap();
    assert_eq!((left.not_written.len(), left.stream_unread), (0, true));
}

#[tokio::test(start_paused = true)]
async fn requests_in_flight_keep_to_the_bound() {
    let (table, faults) = scripted(Sender::Direct);
    let in_flight = async |command: &mut (dyn Future<Output = ()> + Unpin)| {
        tokio::time::timeout(Duration::from_secs(1), command).await.unwrap_err();
        faults.take_requests().len()
    };
    faults.script(vec![Fault::Stall; 30]);
    let keys = || (0..1000).map(|n| Product::key(n.to_string()));
    let deletes = table.batch_write().concurrency(3).delete_stream(stream::iter(keys()));
    assert_eq!(in_flight(&mut Box::pin(async { deletes.send().await.unwrap() })).await, 3);
    let gets = table.batch_get(keys());
    assert_eq!(in_flight(&mut Box::pin(async { drop(gets.send().await) })).await, 8);
    let queries = table.query_many((0..50).map(|n| Order::partition(n.to_string()))).concurrency(5);
    assert_eq!(in_flight(&mut Box::pin(async { drop(queries.all().await) })).await, 5);
}

#[tokio::test(start_paused = true)]
async fn a_batch_get_that_makes_no_progress_backs_off_and_gives_up() {
    let (table, faults) = scripted(Sender::Direct);
    let key = r#"{"pk":{"S":"PRODUCT#a"},"sk":{"S":"DETAILS"}}"#;
    faults.script(vec![
        Fault::reply(format!(
            r#"{{"UnprocessedKeys":{{"Shop":{{"Keys":[{key}]}}}}}}"#
        ));
        200
    ]);
    fails(
        table.batch_get([Product::key("a")]).send().await,
        ErrorKind::Throttled,
        &["BatchGetItem"],
    );
    let requests = faults.take_requests();
    assert!(
        faults.unused() > 0
            && requests.last().unwrap().at - requests[0].at > Duration::from_secs(1)
    );
}

#[tokio::test(start_paused = true)]
async fn capacity_adds_up_over_tables_and_pages() {
    let ((table, faults), used) = (scripted(Sender::Direct), dynasharp::Capacity::new());
    let more = r#""LastEvaluatedKey":{"pk":{"S":"a"},"sk":{"S":"b"}}"#;
    faults.script([
        Fault::reply(
            r#"{"ConsumedCapacity":[{"CapacityUnits":1},{"TableName":"B","CapacityUnits":2.0}]}"#,
        ),
        Fault::reply(format!(
            r#"{{"Items":[],"ConsumedCapacity":{{"CapacityUnits":0.5}},{more}}}"#
        )),
        Fault::reply(r#"{"Items":[],"ConsumedCapacity":{"CapacityUnits":4}}"#),
    ]);
    table.batch_write().put_all(products(1)).capacity(&used).send().await.unwrap();
    table.scan::<Product>().capacity(&used).all().await.unwrap();
    assert_eq!(used.units(), 7.5);
    assert!(
        faults.take_requests().iter().all(|sent| sent.json()["ReturnConsumedCapacity"] == "TOTAL")
    );
}
