//! The stored format. A change to a golden file breaks the promise that stored data keeps opening.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use dynasharp::prelude::*;
use rust_decimal::Decimal;

use crate::support::{canonical, item};

#[derive(Debug, Clone, PartialEq, DynamoValue)]
enum Kind {
    Plain,
    Tagged(u8),
    Rich { depth: Option<u8>, tags: BTreeSet<String> },
}

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
#[dynamo(
    partition_key = "T#{text}#{signed}",
    sort_key = "{at}#{unsigned}",
    discriminator = "specimen"
)]
#[dynamo(global_index(
    formats,
    partition_key = "{text:upper}#{price:4.2}#{signed:3}#{bytes}#{flag}",
    sort_key = "{at:month}#{at:millis}#{at:raw}#{signed:raw}"
))]
#[dynamo(global_index(bare, partition_key = "{text}", sort_key = price))]
#[dynamo(global_index(sparse, partition_key = "{nothing}", sort_key = "{unsigned}"))]
struct Specimen {
    text: String,
    signed: i32,
    #[dynamo(key_only)]
    unsigned: u16,
    at: SystemTime,
    price: Decimal,
    ratio: f64,
    flag: bool,
    bytes: Vec<u8>,
    nothing: Option<String>,
    no_members: BTreeSet<u8>,
    no_elements: Vec<u32>,
    numbers: BTreeSet<i64>,
    holes: Vec<Option<String>>,
    by_number: BTreeMap<u8, Duration>,
    kinds: Vec<Kind>,
    #[dynamo(ttl)]
    until: SystemTime,
    #[dynamo(version)]
    version: u32,
}

#[test]
fn format_1_is_written_and_read() {
    let specimen = Specimen {
        text: "a#b$c é".into(),
        signed: -42,
        unsigned: 7,
        at: UNIX_EPOCH + Duration::new(1_930_367_167, 89_000_000),
        price: Decimal::new(-1250, 2),
        ratio: 1e21,
        flag: true,
        bytes: vec![0, 0xff, 0x10],
        nothing: None,
        no_members: BTreeSet::new(),
        no_elements: Vec::new(),
        numbers: [-1, 2].into(),
        holes: vec![None, Some(String::new())],
        by_number: [(3, Duration::from_millis(1500))].into(),
        kinds: vec![
            Kind::Plain,
            Kind::Tagged(1),
            Kind::Rich { depth: None, tags: BTreeSet::new() },
        ],
        until: UNIX_EPOCH + Duration::from_secs(2_366_841_600),
        version: 3,
    };
    let golden = item(include_str!("../golden/item-format-1.json"));
    assert_eq!(canonical(&specimen.to_item().unwrap()), canonical(&golden));
    assert_eq!(Specimen::from_item(&golden).unwrap(), specimen);
}

#[test]
fn the_snapshot_format_is_stable() {
    let snapshot = Schema::new().including::<Specimen>().to_snapshot().unwrap();
    assert_eq!(snapshot.trim(), include_str!("../golden/snapshot-format-1.json").trim());
}
