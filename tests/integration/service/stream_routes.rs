//! Changes that come through Lambda, Kinesis and Pipes, and a reader on a long lineage of shards.

use std::time::{Duration, UNIX_EPOCH};

use aws_smithy_types::base64;
use dynasharp::prelude::*;
use dynasharp::stream::{Change, StreamEvent};
use dynasharp::testing::Fault;
use serde_json::{Value, json};

use crate::streams::{listing, record, records, scripted_stream, stocks};
use crate::support::shop::Product;

#[tokio::test]
async fn a_failed_change_fails_the_invocation() {
    let event =
        StreamEvent::from_json(json!({ "Records": [record(1), record(2)] }).to_string()).unwrap();
    let refusing = |number: &'static str| {
        move |change: Change<Product>| async move {
            if change.sequence_number.as_str() == number { Err("refused") } else { Ok(()) }
        }
    };
    event.handle(refusing("3")).await.unwrap();
    let error: lambda_runtime::Error = event.handle(refusing("2")).await.unwrap_err();
    assert!(error.to_string().contains("`2`") && error.to_string().contains("refused"));
}

#[test]
fn records_are_read_from_kinesis_and_pipes() {
    #[derive(Debug, PartialEq, DynamoEntity)]
    struct File {
        #[dynamo(partition_key)]
        hash: Vec<u8>,
    }
    let payload = |time: u64| {
        let image = json!({ "hash": { "B": base64::encode(base64::encode([18, 2, 8, 123])) } });
        let body = json!({ "ApproximateCreationDateTime": time, "Keys": image, "NewImage": image });
        json!({ "eventName": "INSERT", "userIdentity": null, "recordFormat": "application/json", "dynamodb": body })
    };
    let read = |event: Value| {
        Vec::from_iter(StreamEvent::from_json(event.to_string()).unwrap().changes::<File>())
    };
    for time in [1_700_000_000_123, 1_700_000_000_123_000] {
        let envelope =
            json!({ "data": base64::encode(payload(time).to_string()), "sequenceNumber": "49" });
        let in_lambda =
            json!({ "Records": [{ "eventName": "aws:kinesis:record", "kinesis": envelope }] });
        for (event, number) in [(in_lambda, "49"), (json!([envelope]), "49"), (payload(time), "")] {
            let change = read(event).remove(0).unwrap();
            assert_eq!(
                (change.time, change.sequence_number.as_str()),
                (UNIX_EPOCH + Duration::from_millis(1_700_000_000_123), number)
            );
            assert_eq!(change.kind.into_images().1, Some(File { hash: vec![18, 2, 8, 123] }));
        }
    }
    let damaged = read(json!([{ "data": "!", "sequenceNumber": "50" }])).remove(0).unwrap_err();
    assert_eq!(damaged.sequence_number().unwrap().as_str(), "50");
    let piped = StreamEvent::from_json(json!([record(1), record(2)]).to_string()).unwrap();
    assert_eq!(piped.changes::<Product>().flatten().count(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_new_reader_goes_on_when_the_oldest_record_is_trimmed() {
    let (table, faults) = scripted_stream("arn");
    faults.script_for("DescribeStream", [listing(&[("10", None)], None)]);
    faults.script_for(
        "GetRecords",
        [Fault::error("TrimmedDataAccessException"), records(&[11], Some("a"))],
    );
    assert_eq!(stocks(&mut table.changes::<Product>().start().await.unwrap(), 1).await, [11]);
}

#[tokio::test(start_paused = true)]
async fn a_reader_asks_only_for_the_children_that_it_does_not_know() {
    let (table, faults) = scripted_stream("arn");
    let shard = |id: u32, end: Option<String>| {
        let range =
            json!({ "StartingSequenceNumber": id.to_string(), "EndingSequenceNumber": end });
        json!({ "ShardId": id.to_string(), "ParentShardId": (id - 1).to_string(), "SequenceNumberRange": range })
    };
    let lineage: Value = (1..=20).map(|id| shard(id, (id < 20).then(|| id.to_string()))).collect();
    let whole = Fault::reply(json!({ "StreamDescription": { "Shards": lineage } }));
    faults.script_for("DescribeStream", [whole, listing(&[("21", Some("20"))], None)]);
    faults.script_for("GetShardIterator", vec![Fault::reply(r#"{"ShardIterator":"fresh"}"#); 17]);
    faults.script_for("GetRecords", (1..=21).map(|id| records(&[id], None)));
    assert_eq!(
        stocks(&mut table.changes::<Product>().start().await.unwrap(), 21).await,
        Vec::from_iter(1..=21)
    );
    let listings =
        faults.take_requests().into_iter().filter(|request| request.operation == "DescribeStream");
    let filters: Vec<_> = listings.map(|request| request.json()["ShardFilter"].take()).collect();
    assert_eq!(filters, [Value::Null, json!({ "Type": "CHILD_SHARDS", "ShardId": "20" })]);
}

#[tokio::test(start_paused = true)]
async fn seven_generations_of_shards_are_read_from_one_listing() {
    const WIDTH: u32 = 256;
    let (table, faults) = scripted_stream("arn");
    let shard = |id: u32| {
        let range = json!({ "StartingSequenceNumber": id.to_string(), "EndingSequenceNumber": (id < 6 * WIDTH).then(|| id.to_string()) });
        let parent = id.checked_sub(WIDTH).map(|parent| parent.to_string());
        json!({ "ShardId": id.to_string(), "ParentShardId": parent, "SequenceNumberRange": range })
    };
    let shards: Value = (0..7 * WIDTH).map(shard).collect();
    faults.script_for(
        "DescribeStream",
        vec![Fault::reply(json!({ "StreamDescription": { "Shards": shards } })); 512],
    );
    faults.script_for("GetShardIterator", vec![Fault::reply(r#"{"ShardIterator":"fresh"}"#); 1792]);
    faults.script_for(
        "GetRecords",
        (1..=1792).map(|id| records(&[id], (id > 6 * WIDTH).then_some("open"))),
    );
    faults.script_for("GetRecords", vec![records(&[], Some("open")); 4096]);
    let mut read = stocks(&mut table.changes::<Product>().start().await.unwrap(), 1792).await;
    read.sort_unstable();
    assert!(read.into_iter().eq(1..=1792));
    let is_whole_listing = |sent: &&dynasharp::testing::SentRequest| {
        sent.operation == "DescribeStream" && sent.json()["ShardFilter"].is_null()
    };
    assert_eq!(faults.take_requests().iter().filter(is_whole_listing).count(), 1);
}

#[tokio::test(start_paused = true)]
async fn from_now_goes_by_the_services_clock() {
    let (table, faults) = crate::support::scripted(crate::support::Sender::Direct);
    let theirs = std::time::SystemTime::now() - Duration::from_secs(1200);
    faults.script_for(
        "DescribeTable",
        [Fault::SkewedClock(theirs), Fault::reply(r#"{"Table": {"LatestStreamArn": "arn"}}"#)],
    );
    faults.script_for("DescribeStream", [listing(&[("10", None)], None)]);
    faults.script_for("GetShardIterator", vec![Fault::reply(r#"{"ShardIterator":"fresh"}"#); 2]);
    let dated = |number, time: std::time::SystemTime| {
        let mut record = record(number);
        record["dynamodb"]["ApproximateCreationDateTime"] =
            time.duration_since(UNIX_EPOCH).unwrap().as_secs().into();
        record
    };
    // An iterator that has expired is replaced by one from the oldest record, and the time then decides.
    let both =
        [dated(11, theirs - Duration::from_secs(600)), dated(12, theirs + Duration::from_secs(60))];
    faults.script_for(
        "GetRecords",
        [
            Fault::error("ExpiredIteratorException"),
            Fault::reply(json!({ "Records": both, "NextShardIterator": "a" })),
        ],
    );
    assert_eq!(
        stocks(&mut table.changes::<Product>().from_now().start().await.unwrap(), 1).await,
        [12]
    );
}
