//! Items of other SDKs read here, and ours there.

use std::collections::{BTreeMap, BTreeSet};

use dynasharp::prelude::*;
use serde::{Deserialize, Serialize};

use crate::support::shop::{Line, Status, line};
use crate::support::{SENDERS, TestTable, credentials, external_config, fails, script};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, DynamoValue)]
enum Delivery {
    Pickup,
    Locker(u32),
    Courier { name: String },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, DynamoEntity)]
struct Shared {
    #[dynamo(partition_key)]
    id: String,
    text: String,
    letter: char,
    integer: i64,
    float: f64,
    flag: bool,
    nothing: Option<String>,
    blob: bytes::Bytes,
    byte_list: Vec<u8>,
    list: Vec<Option<u32>>,
    pair: (u8, String),
    map: BTreeMap<String, Delivery>,
    #[serde(with = "serde_dynamo::string_set")]
    strings: BTreeSet<String>,
    #[serde(with = "serde_dynamo::number_set")]
    numbers: BTreeSet<i32>,
    #[serde(with = "serde_dynamo::binary_set")]
    blobs: BTreeSet<bytes::Bytes>,
    time: jiff::Timestamp,
    day: jiff::civil::Date,
    uuid: uuid::Uuid,
    json: serde_json::Value,
}

fn shared(id: &str) -> Shared {
    let deliveries =
        [Delivery::Pickup, Delivery::Locker(7), Delivery::Courier { name: "Bo".into() }];
    Shared {
        id: id.into(),
        text: "é\"\\\n語🦀".into(),
        letter: 'x',
        integer: i64::MIN,
        float: 94.527_069_555_392_23,
        flag: true,
        nothing: None,
        blob: vec![0, 0xff, 0x10].into(),
        byte_list: vec![1, 2],
        list: vec![Some(1), None],
        pair: (1, String::new()),
        map: ["a", "b", "c"].map(String::from).into_iter().zip(deliveries).collect(),
        strings: ["a".into(), "b".into()].into(),
        numbers: [-1, 2].into(),
        blobs: [vec![0].into(), vec![0xff].into()].into(),
        time: "2031-03-04T05:06:07.089Z".parse().unwrap(),
        day: jiff::civil::date(2031, 3, 4),
        uuid: uuid::Uuid::from_u128(0xab),
        json: serde_json::json!({ "n": 7, "x": [94.527_069_555_392_23, null] }),
    }
}

#[tokio::test]
async fn serde_dynamo_and_dynasharp_read_each_other() {
    let table = TestTable::of::<Shared>().await;
    let theirs = table.client().sdk().put_item().table_name(table.name());
    theirs.set_item(Some(serde_dynamo::to_item(shared("a")).unwrap())).send().await.unwrap();
    assert_eq!(table.get(Shared::key("a")).consistent().send().await.unwrap(), Some(shared("a")));

    table.put(&shared("a")).send().await.unwrap();
    let mut stored = table.only_item().await;
    // serde cannot tell a `Vec<u8>` from a list, so there it must be a `Bytes` to read our B.
    assert_eq!(
        stored.insert("byte_list".into(), serde_dynamo::to_attribute_value([1, 2]).unwrap()),
        Some(AttributeValue::B(vec![1, 2].into()))
    );
    assert_eq!(serde_dynamo::from_item::<_, Shared>(stored).unwrap(), shared("a"));
}

#[test]
fn rename_all_gives_serdes_names() {
    macro_rules! agree {
        ($($rule:literal)*) => {$({
            #[derive(Clone, Serialize, DynamoValue)]
            #[serde(rename_all = $rule)]
            #[dynamo(rename_all = $rule)]
            enum Variant { A, HTTPError, Ipv4Addr }

            #[derive(Clone, Serialize, DynamoValue)]
            #[serde(rename_all = $rule)]
            #[dynamo(rename_all = $rule)]
            struct Fields { type_: u8, _line_2b: u8, all_variants: Vec<Variant> }

            let value = Fields { type_: 1, _line_2b: 2, all_variants: vec![Variant::A, Variant::HTTPError, Variant::Ipv4Addr] };
            let theirs: AttributeValue = serde_dynamo::to_attribute_value(&value).unwrap();
            assert_eq!(Item::new().with("v", value).unwrap()["v"], theirs);
        })*};
    }
    agree!("lowercase" "UPPERCASE" "PascalCase" "camelCase" "snake_case" "SCREAMING_SNAKE_CASE" "kebab-case" "SCREAMING-KEBAB-CASE");
}

#[derive(Debug, PartialEq, DynamoEntity)]
#[dynamo(may_share_keys)]
struct ForPython {
    #[dynamo(partition_key)]
    id: String,
    shared: Vec<Line>,
    status: Status,
    exact: dynasharp::Number,
    #[dynamo(ttl)]
    until: jiff::Timestamp,
}

#[tokio::test]
async fn boto3_and_dynasharp_read_each_other() {
    let table = TestTable::of::<Shared>().await;
    let exact = "12345678901234567890.123456789012345678".parse().unwrap();
    let more = |id: &str| ForPython {
        id: id.into(),
        shared: vec![line("TEA")],
        status: Status::Paid,
        exact,
        until: "2045-01-01T00:00:00Z".parse().unwrap(),
    };
    table.batch_write().put_all([shared("rust")]).put_all([more("rust 2")]).send().await.unwrap();
    if script("PYTHON", "python/exchange_items.py", &[table.name()]).is_some() {
        assert_eq!(table.get(Shared::key("python")).send().await.unwrap(), Some(shared("python")));
        assert_eq!(
            table.get(ForPython::key("python 2")).send().await.unwrap(),
            Some(more("python 2"))
        );
    }
}

#[tokio::test]
async fn moto_accepts_our_signature_and_refuses_a_wrong_secret() {
    let Ok(endpoint) = std::env::var("DYNASHARP_TEST_SIGNING_ENDPOINT") else {
        return eprintln!(
            "skipped: needs DYNASHARP_TEST_SIGNING_ENDPOINT, a moto with INITIAL_NO_AUTH_ACTION_COUNT=3"
        );
    };
    let key = script("PYTHON", "python/create_user.py", &[&endpoint]).unwrap();
    let (id, secret) = key.trim().split_once(' ').unwrap();
    for sender in SENDERS {
        let client = sender.client(&external_config(&endpoint));
        let table = client.with_credentials(credentials(id, secret)).table("Signed");
        table.create_table().including::<Shared>().if_not_exists().send().await.unwrap();
        table.put(&shared("a")).send().await.unwrap();
        assert_eq!(table.get(Shared::key("a")).send().await.unwrap(), Some(shared("a")));
        let impostor = client.with_credentials(credentials(id, "wrong")).table("Signed");
        fails(impostor.delete(Shared::key("a")).send().await, ErrorKind::AccessDenied, &[]);
    }
}
