//! Any text, as an untyped item and as a typed one in a reply.

#![no_main]

mod offline;

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use dynasharp::Number;
use dynasharp::prelude::*;

#[derive(Debug, PartialEq, DynamoValue)]
enum Node {
    A,
    B(Vec<Node>),
    C { n: Option<Number> },
}

#[derive(Debug, PartialEq, DynamoEntity)]
struct Typed {
    #[dynamo(partition_key)]
    k: String,
    #[dynamo(alias = "j")]
    i: Option<i64>,
    t: Option<SystemTime>,
    b: Vec<u8>,
    s: BTreeSet<u8>,
    m: BTreeMap<String, Node>,
    #[dynamo(serde, default)]
    v: BTreeMap<i8, Result<Vec<bool>, (u8, String)>>,
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let get = async |table: &Table| table.get(Typed::key("a")).send().await;
    let (typed, _) = offline::answered(&format!("{{\"Item\":{text}}}"), get);
    let Ok(item) = Item::from_json(text) else { return };
    if let Ok(json) = item.to_json() {
        assert_eq!(Item::from_json(&json).unwrap().to_json().unwrap(), json);
    }
    if let (Ok(Some(from_wire)), Ok(from_map)) = (typed, Typed::from_item(&item)) {
        // The wire may repeat an aliased attribute, of which the map keeps only the last.
        assert_eq!(Typed { i: None, ..from_wire }, Typed { i: None, ..from_map });
    }
});
