//! Any fields give a key that parses back, and any key that parses is what its fields render.

#![no_main]

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use dynasharp::Number;
use dynasharp::prelude::*;

#[derive(Debug, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "{a}#x{b}y#{n}", sort_key = "{price:3.2}#{bytes}#{at}")]
struct Keyed {
    #[dynamo(key_only)]
    a: String,
    #[dynamo(key_only)]
    b: String,
    #[dynamo(key_only)]
    n: i16,
    #[dynamo(key_only)]
    price: Number,
    #[dynamo(key_only)]
    bytes: Vec<u8>,
    #[dynamo(key_only)]
    at: SystemTime,
}

libfuzzer_sys::fuzz_target!(|input: (i16, u64, &str, &str, &[u8])| {
    let (n, nanos, a, b, bytes) = input;
    let price = format!("{n}e-2").parse().unwrap();
    let at = UNIX_EPOCH + Duration::from_nanos(nanos);
    let entity = Keyed { a: a.into(), b: b.into(), n, price, bytes: bytes.into(), at };
    let Ok(item) = entity.to_item() else {
        return assert!(2 * (a.len() + b.len() + bytes.len()) > 900);
    };
    assert_eq!(Keyed::from_item(&item).unwrap(), entity);

    for name in ["pk", "sk"] {
        let (mut stored, mut key) = (item.clone(), item[name].as_s().unwrap().clone());
        let start = key.floor_char_boundary(usize::from(n.unsigned_abs()) % 64);
        key.replace_range(start..key.ceil_char_boundary(start + b.len()), a);
        stored.insert(name.into(), AttributeValue::S(key));
        if let Ok(again) = Keyed::from_item(&stored).and_then(|parsed| parsed.to_item()) {
            assert_eq!(again, stored);
        }
    }
});
