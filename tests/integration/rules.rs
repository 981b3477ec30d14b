//! What each rule adds to a request. No server takes part, and the clock stands still.

use std::time::{Duration, UNIX_EPOCH};

use aws_smithy_async::time::StaticTimeSource;
use dynasharp::convert::EpochSeconds;
use dynasharp::prelude::*;
use dynasharp::testing::Faults;
use jiff::Timestamp;
use serde_json::Value;

use crate::support::fails;

fn table() -> Table {
    let now = StaticTimeSource::new(UNIX_EPOCH + Duration::from_secs(2_000_000_000));
    Client::new(&Faults::new().offline().into_builder().time_source(now).build()).table("Docs")
}

/// The update and the condition, with their placeholders filled in.
fn expressions(request: dynasharp::Result<String>) -> [String; 2] {
    let request: Value = serde_json::from_str(&request.unwrap()).unwrap();
    let names = request["ExpressionAttributeNames"].as_object().into_iter().flatten();
    let values = request["ExpressionAttributeValues"].as_object().into_iter().flatten();
    let values = values.map(|(placeholder, value)| {
        (placeholder, value.as_object().unwrap().values().next().unwrap())
    });
    let texts: Vec<_> = names.chain(values).collect();
    ["UpdateExpression", "ConditionExpression"].map(|member| {
        let fill = |text: String, (placeholder, value): &(&String, &Value)| {
            text.replace(*placeholder, value.as_str().unwrap())
        };
        texts.iter().rev().fold(request[member].as_str().unwrap_or_default().to_owned(), fill)
    })
}

macro_rules! doc {
    ($(#[$option:meta])* { $($field:tt)* }) => {
        #[derive(Default, DynamoEntity)]
        $(#[$option])*
        struct Doc {
            #[dynamo(partition_key)]
            id: u8,
            n: u8,
            $($field)*
        }
    };
}

#[test]
fn presence_and_ranges() {
    doc!({});
    assert_eq!(expressions(table().put(&Doc::default()).to_request_json())[1], "");
    assert_eq!(
        expressions(table().create(&Doc::default()).to_request_json())[1],
        "attribute_not_exists(id)"
    );
    assert_eq!(
        expressions(table().update(Doc::key(1)).subtract(Doc::N, 3).to_request_json()),
        ["ADD n -3", "attribute_exists(id) AND n >= 3"]
    );
    fails(table().upsert(Doc::key(1)).to_request_json(), ErrorKind::InvalidRequest, &["`n`"]);
}

#[test]
fn entity() {
    doc!(
        #[dynamo(discriminator = "doc")]
        {}
    );
    assert_eq!(
        expressions(table().upsert(Doc::key(1)).set(Doc::N, 1).to_request_json()),
        ["SET n = 1, type = doc", "attribute_not_exists(id) OR type = doc"]
    );
}

#[test]
fn expiry() {
    doc!({ #[dynamo(ttl)] until: Option<Timestamp> });
    let expired = "until BETWEEN 1842212000 AND 2000000000";
    let [_, create] = expressions(table().create(&Doc::default()).to_request_json());
    assert_eq!(create, format!("attribute_not_exists(id) OR {expired}"));
    let [_, update] = expressions(table().update(Doc::key(1)).set(Doc::N, 1).to_request_json());
    assert_eq!(update, format!("attribute_exists(id) AND NOT {expired}"));
}

#[test]
fn version() {
    doc!({ #[dynamo(version)] v: i32 });
    let put = table().put(&Doc { v: 7, ..Doc::default() }).to_request_json();
    assert!(put.as_ref().unwrap().contains(r#""v":{"N":"8"}"#));
    assert_eq!(expressions(put)[1], "v = 7");
    let last = table().put(&Doc { v: i32::MAX, ..Doc::default() });
    fails(last.to_request_json(), ErrorKind::OutOfRange, &["maximum"]);
}

#[test]
fn stamps_and_index_keys() {
    doc!(#[dynamo(global_index(recent, partition_key = "{n}", sort_key = "T{at:raw}#N{n}"))] {
        #[dynamo(updated_at, with = EpochSeconds)]
        at: Timestamp
    });
    let update = table().update(Doc::key(1));
    assert_eq!(
        expressions(update.clone().set(Doc::N, 2).to_request_json())[0],
        "SET n = 2, at = 2000000000, recent_pk = 002, recent_sk = T2000000000#N002"
    );
    fails(update.to_request_json(), ErrorKind::ReadRequired, &["`given`"]);
}
