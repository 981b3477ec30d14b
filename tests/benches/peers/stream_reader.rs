//! The stream reader on a shard that never runs dry, beside a loop on the streams SDK.

use std::cell::RefCell;

use aws_sdk_dynamodbstreams::types::AttributeValue;
use dynasharp::Client;

use crate::canned::{ByOperation, config_with};
use crate::cases::records;
use crate::measure::Bench;
use crate::shapes::Shape;
use crate::subjects::TABLE;

/// serde_dynamo reads this SDK's values only behind a feature, which does the same.
fn plain(value: AttributeValue) -> serde_dynamo::AttributeValue {
    use serde_dynamo::AttributeValue as Plain;
    match value {
        AttributeValue::S(text) => Plain::S(text),
        AttributeValue::N(number) => Plain::N(number),
        AttributeValue::B(bytes) => Plain::B(bytes.into_inner()),
        AttributeValue::Bool(flag) => Plain::Bool(flag),
        AttributeValue::Ss(set) => Plain::Ss(set),
        AttributeValue::Ns(set) => Plain::Ns(set),
        AttributeValue::L(list) => Plain::L(list.into_iter().map(plain).collect()),
        AttributeValue::M(map) => {
            Plain::M(map.into_iter().map(|(name, value)| (name, plain(value))).collect())
        }
        _ => Plain::Null(true),
    }
}

pub fn run<S: Shape>(bench: &Bench, expected: &[S], stored: &[String]) {
    let name = format!("{}: stream reader, {}", S::NAME, expected.len());
    if !bench.wants(&name) {
        return;
    }
    let arn = "arn:aws:dynamodb:eu-west-1:123456789012:table/Shop/stream/2027-01-01T00:00:00.000";
    let view = r#""StreamViewType":"NEW_IMAGE""#;
    let config = config_with(ByOperation::new([
        (
            "DescribeTable",
            format!(
                r#"{{"Table":{{"LatestStreamArn":"{arn}","StreamSpecification":{{"StreamEnabled":true,{view}}}}}}}"#
            ),
        ),
        (
            "DescribeStream",
            format!(
                r#"{{"StreamDescription":{{{view},"Shards":[{{"ShardId":"one","SequenceNumberRange":{{"StartingSequenceNumber":"1"}}}}]}}}}"#
            ),
        ),
        ("GetShardIterator", r#"{"ShardIterator":"next"}"#.to_owned()),
        (
            "GetRecords",
            records(&stored[..expected.len()]).replacen('{', r#"{"NextShardIterator":"next","#, 1),
        ),
    ]));
    // The reader paces its calls, which is no cost.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .start_paused(true)
        .build()
        .unwrap();
    let reader =
        runtime.block_on(Client::new(&config).table(TABLE).changes::<S>().start()).unwrap();
    let (reader, sdk) = (RefCell::new(reader), aws_sdk_dynamodbstreams::Client::new(&config));
    let ours = || {
        let (mut reader, mut all) = (reader.borrow_mut(), Vec::new());
        runtime.block_on(async {
            while all.len() < expected.len() {
                all.extend(reader.next().await.unwrap().unwrap().kind.into_images().1);
            }
        });
        all
    };
    let peer = || {
        let reply = runtime.block_on(sdk.get_records().shard_iterator("next").send()).unwrap();
        let images = reply
            .records
            .unwrap()
            .into_iter()
            .map(|record| record.dynamodb.unwrap().new_image.unwrap());
        Vec::<S>::from_iter(images.map(|image| {
            serde_dynamo::from_attribute_value(plain(AttributeValue::M(image))).unwrap()
        }))
    };
    assert_eq!([ours(), peer()], [expected; 2]);
    let [ours, peer] =
        [&ours as &dyn Fn() -> Vec<S>, &peer].map(|work| -> Option<crate::measure::Runner<'_>> {
            Some(Box::new(move |calls| (0..calls).for_each(|_| drop(std::hint::black_box(work())))))
        });
    bench.report(&name, [ours, None, peer, None, None], 0, 0);
}
