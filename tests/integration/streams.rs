//! Typed changes, from the Streams API and from Lambda.

use std::collections::BTreeMap;
use std::time::Duration;

use dynasharp::StreamViewType;
use dynasharp::prelude::*;
use dynasharp::stream::{BatchResponse, Change, ChangeKind, Changes, Checkpoint, StreamEvent};
use dynasharp::testing::{Fault, Faults};
use lambda_runtime::{LambdaEvent, Service};
use serde_json::{Value, json};

use crate::support::shop::{Customer, Order, Product, Shop, customer, order, product};
use crate::support::{Sender, TestTable, canonical, embedded_only, fails, scripted};

async fn streaming(view: StreamViewType) -> TestTable {
    TestTable::new(Sender::Direct, &Schema::new().including::<Shop>().stream(view)).await
}

async fn next<T>(changes: &mut Changes<T>) -> Change<T> {
    tokio::time::timeout(Duration::from_secs(60), changes.next()).await.unwrap().unwrap().unwrap()
}

fn through_json(checkpoint: &Checkpoint) -> Checkpoint {
    serde_json::from_str(&serde_json::to_string(checkpoint).unwrap()).unwrap()
}

#[test]
fn a_change_made_for_a_test_has_its_entitys_key() {
    let change =
        Change::new(Order::key("a#b", 1), ChangeKind::<Order>::Removed { old: None }).unwrap();
    assert_eq!(
        (change.entity, Order::parse_key(&change.key).unwrap()),
        ("Order", Order::key("a#b", 1))
    );
}

#[tokio::test]
async fn replaying_random_writes_rebuilds_the_table_across_a_resume() {
    embedded_only!(
        "on AWS streams have their own endpoint, and moto records an upsert as two changes"
    );
    let (shop, mut rng) =
        (streaming(StreamViewType::NewAndOldImages).await, fastrand::Rng::with_seed(8));
    let (mut replica, mut checkpoint) = (BTreeMap::new(), None);
    for round in 0..3 {
        for _ in 0..60 {
            let sku = rng.u8(..8).to_string();
            match rng.u8(..5) {
                0 => shop.delete(Product::key(sku)).send().await.unwrap(),
                1 => shop.put(&customer(&sku)).send().await.unwrap(),
                2 => shop
                    .batch_write()
                    .put_all([product(&sku, rng.u32(..100))])
                    .send()
                    .await
                    .unwrap(),
                _ => shop.upsert(Product::key(sku)).add(Product::STOCK, 1).send().await.unwrap(),
            }
        }
        // Each reader stops at a marker, with later records fetched but not handed out.
        shop.put(&product("marker", round)).send().await.unwrap();
        if round < 2 {
            shop.upsert(Product::key("0")).add(Product::STOCK, 1000).send().await.unwrap();
        }
        let reader = checkpoint
            .into_iter()
            .fold(shop.beside.changes::<Product>(), |reader, at| reader.from_checkpoint(at));
        let mut changes = reader.start().await.unwrap();
        while replica.get("marker") != Some(&product("marker", round)) {
            let change = next(&mut changes).await;
            let (sku, (old, new)) =
                (Product::parse_key(&change.key).unwrap().sku, change.kind.into_images());
            assert_eq!(replica.remove(&sku), old);
            replica.extend(new.map(|new| (sku, new)));
        }
        checkpoint = Some(through_json(&changes.checkpoint()));
    }
    let stored = shop.scan::<Product>().all().await.unwrap();
    assert_eq!(replica, stored.into_iter().map(|product| (product.sku.clone(), product)).collect());
}

#[tokio::test]
async fn each_view_gives_its_images_and_a_sweep_shows_as_expiry() {
    embedded_only!("only the embedded engine sweeps on request");
    use StreamViewType::{KeysOnly, NewAndOldImages, NewImage, OldImage};
    for (view, has_old, has_new) in [
        (KeysOnly, false, false),
        (NewImage, false, true),
        (OldImage, true, false),
        (NewAndOldImages, true, true),
    ] {
        let shop = streaming(view).await;
        shop.put(&customer("earlier")).send().await.unwrap();
        let mut changes = shop.beside.changes::<Shop>().from_now().start().await.unwrap();
        let expiring = Order { expires_at: Some(shop.clock.after(-10)), ..order("a", 1) };
        shop.put(&product("tea", 1)).send().await.unwrap();
        shop.seed(r#"{"pk":{"S":"STRANGER"},"sk":{"S":"1"}}"#).await;
        shop.put(&product("tea", 2)).send().await.unwrap();
        shop.delete(Product::key("tea")).send().await.unwrap();
        let version = shop.put(&expiring).send().await.unwrap();
        assert_eq!(shop.beside.client().engine().unwrap().sweep_expired().unwrap(), 1);

        let (tea, stored) = (
            |stock| Shop::Product(product("tea", stock).into()),
            Shop::Order(Order { version, ..expiring }),
        );
        let expected = [
            ("Product", ChangeKind::Inserted { new: has_new.then(|| tea(1)) }),
            (
                "Product",
                ChangeKind::Modified { old: has_old.then(|| tea(1)), new: has_new.then(|| tea(2)) },
            ),
            ("Product", ChangeKind::Removed { old: has_old.then(|| tea(2)) }),
            ("Order", ChangeKind::Inserted { new: has_new.then(|| stored.clone()) }),
            ("Order", ChangeKind::Expired { old: has_old.then_some(stored) }),
        ];
        for expected in expected {
            let change = next(&mut changes).await;
            assert!(change.time.elapsed().unwrap() < Duration::from_secs(120));
            assert_eq!((change.entity, change.kind), expected);
        }
    }
}

/// A product's insertion, whose stock is its sequence number.
pub fn record(number: u32) -> Value {
    let image: Value =
        serde_json::from_str(&canonical(&product("tea", number).to_item().unwrap())).unwrap();
    let body = json!({ "Keys": { "pk": image["pk"], "sk": image["sk"] }, "NewImage": image, "SequenceNumber": number.to_string(), "ApproximateCreationDateTime": 4_000_000_000.5 });
    json!({ "eventName": "INSERT", "dynamodb": body })
}

pub fn records(numbers: &[u32], next: Option<&str>) -> Fault {
    Fault::reply(
        json!({ "Records": numbers.iter().copied().map(record).collect::<Value>(), "NextShardIterator": next }),
    )
}

/// Each shard is its id and its parent's. Its first sequence number is its id too.
pub fn listing(shards: &[(&str, Option<&str>)], more_after: Option<&str>) -> Fault {
    let shards: Value = shards.iter().map(|(id, parent)| json!({ "ShardId": id, "ParentShardId": parent, "SequenceNumberRange": { "StartingSequenceNumber": id } })).collect();
    Fault::reply(
        json!({ "StreamDescription": { "StreamStatus": "ENABLED", "Shards": shards, "LastEvaluatedShardId": more_after } }),
    )
}

pub fn scripted_stream(arn: &str) -> (Table, Faults) {
    let (table, faults) = scripted(Sender::Direct);
    faults.script_for(
        "DescribeTable",
        [Fault::reply(json!({ "Table": { "LatestStreamArn": arn } }))],
    );
    faults.script_for("GetShardIterator", vec![Fault::reply(r#"{"ShardIterator":"fresh"}"#); 4]);
    (table, faults)
}

fn iterator_requests(faults: &Faults) -> Vec<String> {
    let requests = faults
        .take_requests()
        .into_iter()
        .filter(|request| request.operation == "GetShardIterator")
        .map(|request| request.json());
    requests
        .map(|body| {
            ["ShardId", "ShardIteratorType", "SequenceNumber"]
                .map(|name| body[name].as_str().unwrap_or("-"))
                .join(" ")
        })
        .collect()
}

pub async fn stocks(changes: &mut Changes<Product>, count: usize) -> Vec<u32> {
    let mut stocks = Vec::new();
    while stocks.len() < count {
        stocks.push(next(changes).await.kind.into_images().1.unwrap().stock);
    }
    stocks
}

#[tokio::test(start_paused = true)]
async fn a_childs_records_come_after_its_parents_and_none_is_skipped() {
    let (table, faults) = scripted_stream("arn");
    let (parent, child) = (("90", None), ("100", Some("90")));
    faults.script_for(
        "DescribeStream",
        [
            listing(&[parent], None),
            listing(&[parent], None),
            listing(&[child], Some("100")),
            listing(&[parent], None),
        ],
    );
    faults.script_for(
        "GetRecords",
        [
            records(&[91], Some("a")),
            records(&[], Some("b")),
            records(&[92], None),
            records(&[100, 101], Some("c")),
        ],
    );
    let mut changes = table.changes::<Product>().from_now().start().await.unwrap();
    assert_eq!(stocks(&mut changes, 4).await, [91, 92, 100, 101]);

    let requests = faults.take_requests();
    let of = |operation: &str| {
        requests.iter().filter(|request| request.operation == operation).collect::<Vec<_>>()
    };
    assert_eq!(
        of("GetShardIterator")
            .iter()
            .map(|request| request.json()["ShardIteratorType"].take())
            .collect::<Vec<_>>(),
        ["LATEST", "AT_SEQUENCE_NUMBER"]
    );
    assert_eq!(of("DescribeStream")[3].json()["ExclusiveStartShardId"], "100");
    for (operation, least_millis) in [("DescribeStream", 100), ("GetRecords", 250)] {
        assert!(
            of(operation)
                .windows(2)
                .all(|pair| (pair[1].at - pair[0].at).as_millis() >= least_millis),
            "{operation}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_expired_iterator_is_renewed_and_a_failure_does_not_end_the_stream() {
    let (table, faults) = scripted_stream("arn");
    let expired = || Fault::error("ExpiredIteratorException");
    faults.script_for(
        "DescribeStream",
        [
            listing(&[("20", Some("10")), ("10", None)], None),
            listing(&[("20", Some("10")), ("10", None)], None),
        ],
    );
    faults.script_for(
        "GetRecords",
        [
            expired(),
            records(&[11], Some("a")),
            expired(),
            records(&[12], Some("b")),
            Fault::error("AccessDeniedException"),
            records(&[], None),
            records(&[20], Some("c")),
        ],
    );
    let mut changes = table.changes::<Product>().from_now().start().await.unwrap();
    assert_eq!(stocks(&mut changes, 2).await, [11, 12]);
    fails(changes.next().await.unwrap(), ErrorKind::AccessDenied, &[]);
    assert_eq!(stocks(&mut changes, 1).await, [20]);
    assert_eq!(
        iterator_requests(&faults),
        ["10 LATEST -", "20 LATEST -", "10 TRIM_HORIZON -", "10 AFTER_SEQUENCE_NUMBER 11"]
    );
}

#[tokio::test(start_paused = true)]
async fn trimmed_data_is_an_error() {
    let (table, faults) = scripted_stream("arn");
    faults.script_for("DescribeStream", [listing(&[("10", None)], None)]);
    faults.script_for(
        "GetRecords",
        [records(&[11], Some("a")), Fault::error("TrimmedDataAccessException")],
    );
    let mut changes = table.changes::<Product>().start().await.unwrap();
    stocks(&mut changes, 1).await;
    let checkpoint = changes.checkpoint();
    fails(changes.next().await.unwrap(), ErrorKind::StreamTrimmed, &[]);
    assert!(changes.next().await.is_none());

    let resume = async |arn, checkpoint| {
        let (table, faults) = scripted_stream(arn);
        faults.script_for("DescribeStream", [listing(&[("20", Some("10"))], None)]);
        table.changes::<Product>().from_checkpoint(checkpoint).start().await
    };
    fails(resume("arn", checkpoint.clone()).await, ErrorKind::StreamTrimmed, &["shard 10 is gone"]);
    fails(
        resume("another", checkpoint.clone()).await,
        ErrorKind::InvalidCursor,
        &["another stream"],
    );
    let mut old = serde_json::to_value(checkpoint).unwrap();
    old["taken_at"] = json!(old["taken_at"].as_i64().unwrap() - 24 * 3600);
    fails(
        resume("arn", serde_json::from_value(old).unwrap()).await,
        ErrorKind::StreamTrimmed,
        &["older"],
    );
}

#[tokio::test]
async fn a_lambda_handler_reports_the_first_record_that_fails() {
    let mut expired = json!({ "eventName": "REMOVE", "userIdentity": { "type": "Service", "principalId": "dynamodb.amazonaws.com" }, "dynamodb": record(2)["dynamodb"] });
    expired["dynamodb"]["OldImage"] = expired["dynamodb"]["NewImage"].take();
    let mut undecodable = record(3);
    undecodable["dynamodb"]["NewImage"]["stock"] = json!({ "S": "many" });
    let event = json!({ "Records": [record(1), expired, undecodable, record(4)] });
    let parse = || {
        serde_json::from_str::<StreamEvent>(&serde_json::to_string_pretty(&event).unwrap()).unwrap()
    };

    let changes: Vec<_> = parse().changes::<Product>().collect();
    assert_eq!(
        changes[1].as_ref().unwrap().kind,
        ChangeKind::Expired { old: Some(product("tea", 2)) }
    );
    assert_eq!(
        fails(changes[2].clone(), ErrorKind::Decode, &["`stock`", "record 3"])
            .sequence_number()
            .unwrap()
            .as_str(),
        "3"
    );
    assert!(changes[3].is_ok() && parse().changes::<Customer>().next().is_none());

    for (refused, failed_at) in [("1", "1"), ("4", "3")] {
        let mut handler =
            lambda_runtime::service_fn(move |event: LambdaEvent<StreamEvent>| async move {
                let handle = move |change: Change<Product>| async move {
                    if change.sequence_number.as_str() == refused { Err("refused") } else { Ok(()) }
                };
                Ok::<BatchResponse, lambda_runtime::Error>(
                    event.payload.handle_reporting_batch_item_failures(handle).await,
                )
            });
        let reply = tokio::spawn(
            handler.call(LambdaEvent::new(parse(), lambda_runtime::Context::default())),
        )
        .await
        .unwrap()
        .unwrap();
        assert_eq!(json!(reply), json!({ "batchItemFailures": [{ "itemIdentifier": failed_at }] }));
    }
    assert_eq!(json!(BatchResponse::success()), json!({ "batchItemFailures": [] }));
}

#[test]
fn a_record_with_no_image_cannot_show_its_discriminator() {
    #[derive(Debug, DynamoEntity)]
    #[dynamo(discriminator = "cat")]
    struct Cat {
        #[dynamo(partition_key)]
        id: String,
    }
    let event: StreamEvent = serde_json::from_value(json!({ "Records": [{ "eventName": "REMOVE", "dynamodb": { "Keys": { "id": { "S": "a" } }, "SequenceNumber": "1" } }] })).unwrap();
    fails(event.changes::<Cat>().next().unwrap(), ErrorKind::Decode, &["trust_key_shape"]);
    assert_eq!(event.trust_key_shape().changes::<Cat>().next().unwrap().unwrap().entity, "Cat");
}

#[tokio::test(start_paused = true)]
async fn a_resumed_reader_crosses_a_split_and_passes_an_undecodable_record() {
    let (table, faults) = scripted_stream("arn");
    faults.script_for("DescribeStream", [listing(&[("10", None)], None)]);
    faults.script_for("GetRecords", [records(&[11], Some("a"))]);
    let mut changes = table.changes::<Product>().start().await.unwrap();
    stocks(&mut changes, 1).await;

    let (_, faults) = scripted_stream("arn");
    let table = Sender::ThroughSdk.client(&faults.offline()).table("Shop");
    let resume = || table.changes::<Product>().from_checkpoint(through_json(&changes.checkpoint()));
    fails(resume().start().await, ErrorKind::Configuration, &["with_client"]);
    let mut undecodable = record(20);
    undecodable["dynamodb"]["NewImage"]["stock"] = json!({ "S": "many" });
    let child =
        Fault::reply(json!({ "Records": [undecodable, record(21)], "NextShardIterator": "b" }));
    faults
        .script_for("DescribeStream", vec![listing(&[("20", Some("10")), ("10", None)], None); 2]);
    faults.script_for("GetRecords", [records(&[12], None), child]);
    let client = aws_sdk_dynamodbstreams::Client::new(&faults.offline());
    let mut changes = resume().with_client(client).start().await.unwrap();
    assert_eq!(stocks(&mut changes, 1).await, [12]);
    let error = fails(changes.next().await.unwrap(), ErrorKind::Decode, &["`stock`"]);
    assert_eq!(error.sequence_number().unwrap().as_str(), "20");
    assert_eq!(stocks(&mut changes, 1).await, [21]);
    assert_eq!(iterator_requests(&faults)[0], "10 AFTER_SEQUENCE_NUMBER 11");
}

#[tokio::test(start_paused = true)]
async fn a_checkpoint_of_format_1_resumes() {
    let golden = include_str!("../golden/stream-checkpoint-format-1.json");
    let mut stored: Value = serde_json::from_str(golden).unwrap();
    assert_eq!(json!(serde_json::from_str::<Checkpoint>(golden).unwrap()), stored);
    // Only a checkpoint of the last 24 hours is accepted.
    stored["taken_at"] = jiff::Timestamp::now().as_second().into();

    let (table, faults) = scripted_stream("arn");
    let shards = [("10", None), ("20", Some("10")), ("30", Some("20"))];
    faults.script_for("DescribeStream", [listing(&shards, None)]);
    faults.script_for("GetRecords", [records(&[21], Some("a"))]);
    let resumed =
        table.changes::<Product>().from_checkpoint(serde_json::from_value(stored).unwrap());
    assert_eq!(stocks(&mut resumed.start().await.unwrap(), 1).await, [21]);
    assert_eq!(iterator_requests(&faults), ["20 AFTER_SEQUENCE_NUMBER 20"]);
}

#[test]
fn an_events_text_gives_the_same_changes_or_an_error_wherever_it_is_cut() {
    let read = |text: &str| -> dynasharp::Result<Vec<Change<Product>>> {
        StreamEvent::from_json(text)?.changes().collect()
    };
    let event =
        json!({ "Before": { "Records": [] }, "Records": [record(1), record(2)], "window": {} });
    let through_serde: StreamEvent = serde_json::from_value(event.clone()).unwrap();
    let expected: Vec<Change<Product>> = through_serde.changes().map(Result::unwrap).collect();
    assert_eq!(expected.len(), 2);

    let text = event.to_string();
    let as_saved = format!("\u{feff}{event:#}\n").replace('\n', "\r\n");
    assert_eq!([read(&text).unwrap(), read(&as_saved).unwrap()], [&*expected; 2]);
    for cut in 0..text.len() {
        fails(read(&text[..cut]), ErrorKind::Decode, &["not a DynamoDB stream event"]);
    }
    fails(read(&text.repeat(2)), ErrorKind::Decode, &["damaged"]);
    fails(read(r#"{"Records":[],"Records":[]}"#), ErrorKind::Decode, &["`Records` twice"]);
    for other in ["{}", r#"{"Records":null}"#, r#"{"records":[]}"#] {
        fails(StreamEvent::from_json(other), ErrorKind::Decode, &["no list of `Records`"]);
        assert!(serde_json::from_str::<StreamEvent>(other).is_err());
    }

    let odd = json!({ "Records": [null, { "eventName": 5 }, record(2)] }).to_string();
    let changes =
        StreamEvent::from_json(odd).unwrap().changes().map(Result::ok).collect::<Vec<_>>();
    assert_eq!(changes, [None, None, Some(expected[1].clone())]);
}
