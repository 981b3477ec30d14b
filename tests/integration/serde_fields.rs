//! `#[dynamo(serde)]` against serde_dynamo, on the wire and in the SDK's map.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Debug};

use dynasharp::prelude::*;
use dynasharp::testing::Fault;
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::{Sender, canonical, fails, item, scripted};

/// Declares the entity `$holder`, whose field `value` is a `$ty` by serde.
macro_rules! holder {
    ($holder:ident: $ty:ty) => {
        #[derive(Debug, Clone, PartialEq, DynamoEntity)]
        struct $holder {
            #[dynamo(partition_key)]
            id: u8,
            #[dynamo(serde)]
            value: $ty,
        }
    };
}

/// The item that a put sends, which must be the one that `to_item` gives.
fn written<E: DynamoEntity>(entity: &E) -> dynasharp::Result<String> {
    let request = scripted(Sender::Direct).0.put(entity).to_request_json();
    assert_eq!(request.is_ok(), entity.to_item().is_ok());
    let sent = serde_json::from_str::<Value>(&request?).unwrap()["Item"].to_string();
    assert_eq!(canonical(&item(&sent)), canonical(&entity.to_item()?));
    Ok(canonical(&item(&sent)))
}

async fn from_the_wire<E: DynamoEntity>(value: &str) -> dynasharp::Result<E> {
    let (table, faults) = scripted(Sender::Direct);
    faults.script([Fault::reply(format!(r#"{{"Items":[{{"value":{value},"id":{{"N":"1"}}}}]}}"#))]);
    Ok(table.scan::<E>().all().await?.remove(0))
}

/// What a stored value reads as, which must be the same from the wire and from the SDK's map.
async fn read<E: DynamoEntity + PartialEq + Debug>(value: &str) -> dynasharp::Result<E> {
    let from_map = E::from_item(&item(&format!(r#"{{"value":{value},"id":{{"N":"1"}}}}"#)));
    let outcome = from_the_wire::<E>(value).await;
    assert_eq!(outcome.as_ref().map_err(|e| e.kind()), from_map.as_ref().map_err(|e| e.kind()));
    outcome
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Variant {
    Unit,
    Newtype(u8),
    Tuple(u8, String),
    Struct { nested: Vec<Variant> },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
enum Tagged {
    Card { digits: u64, fee: f64 },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Untagged {
    Count(i64),
    Large(u64),
    Share(f64),
    Names(Vec<String>),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Id(u32);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Marker;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Everything {
    scalars: (bool, char, i8, u64, f32, f64, String, (), Marker),
    options: [Option<Id>; 2],
    bytes: bytes::Bytes,
    byte_list: Vec<u8>,
    variants: Vec<Variant>,
    tagged: Tagged,
    untagged: Vec<Untagged>,
    by_id: BTreeMap<Id, bool>,
    by_flag: BTreeMap<bool, char>,
    by_variant: BTreeMap<Variant, ()>,
    by_large_id: BTreeMap<u128, u8>,
    #[serde(with = "serde_dynamo::string_set")]
    strings: BTreeSet<String>,
    #[serde(with = "serde_dynamo::number_set")]
    numbers: BTreeSet<u8>,
    #[serde(with = "serde_dynamo::binary_set")]
    blobs: BTreeSet<bytes::Bytes>,
    #[serde(flatten)]
    rest: BTreeMap<String, Value>,
}

holder!(HoldsEverything: Everything);

fn everything() -> Everything {
    let data = vec![Variant::Unit, Variant::Newtype(1), Variant::Tuple(2, "\"語\n".into())];
    Everything {
        scalars: (true, '🦀', -128, u64::MAX, 0.1, -2.5e-9, String::new(), (), Marker),
        options: [None, Some(Id(7))],
        bytes: vec![0, 255].into(),
        byte_list: vec![1, 2],
        variants: vec![Variant::Struct { nested: data }, Variant::Struct { nested: vec![] }],
        tagged: Tagged::Card { digits: 4_242_424_242_424_242, fee: 0.25 },
        untagged: vec![
            Untagged::Count(-1),
            Untagged::Large(u64::MAX),
            Untagged::Share(0.5),
            Untagged::Names(vec!["a".into()]),
        ],
        by_id: [(Id(1), true), (Id(20), false)].into(),
        by_flag: [(true, 'y')].into(),
        by_variant: [(Variant::Unit, ())].into(),
        by_large_id: [(u128::MAX, 1)].into(),
        strings: ["a".into(), "b".into()].into(),
        numbers: [1, 2].into(),
        blobs: [vec![9].into()].into(),
        rest: [("a \"name\"".into(), json!({ "list": [1, null, "two"] }))].into(),
    }
}

#[tokio::test]
async fn every_part_of_serdes_model_has_serde_dynamos_form() {
    let holder = HoldsEverything { id: 1, value: everything() };
    let mut theirs = holder.to_item().unwrap();
    theirs.insert("value".into(), serde_dynamo::to_attribute_value(everything()).unwrap());
    assert_eq!(written(&holder).unwrap(), canonical(&theirs));
    let stored = serde_json::from_str::<Value>(&canonical(&theirs)).unwrap()["value"].to_string();
    assert_eq!(read::<HoldsEverything>(&stored).await.unwrap(), holder);
}

#[tokio::test]
async fn what_would_be_lost_is_an_error() {
    let mut value = everything();
    value.rest.insert("bytes".into(), json!("a second attribute of this name"));
    fails(written(&HoldsEverything { id: 1, value }), ErrorKind::InvalidValue, &["two keys"]);

    holder!(ByList: BTreeMap<Vec<u8>, u8>);
    let by_list = ByList { id: 1, value: [(vec![1], 1)].into() };
    fails(written(&by_list), ErrorKind::InvalidValue, &["keys must be"]);

    holder!(Pair: (u8, u8));
    let three = r#"{"L":[{"N":"1"},{"N":"2"},{"N":"3"}]}"#;
    fails(read::<Pair>(three).await, ErrorKind::Decode, &["too long"]);

    holder!(OneVariant: Variant);
    let two = r#"{"M":{"Unit":{"NULL":true},"Newtype":{"N":"1"}}}"#;
    fails(read::<OneVariant>(two).await, ErrorKind::Decode, &["more entries"]);
}

/// The numbers of a list or map, read by a visitor that passes over all else.
#[derive(Debug, Clone, PartialEq, Serialize)]
struct Lenient(BTreeSet<u32>);

impl<'de> Deserialize<'de> for Lenient {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let empty = || Self(BTreeSet::new());
        Ok(deserializer.deserialize_any(empty()).unwrap_or_else(|_| empty()))
    }
}

impl<'de> Visitor<'de> for Lenient {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list or map")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        while let Some(element) = list.next_element::<u32>().transpose() {
            self.0.extend(element);
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(name) = map.next_key::<String>()? {
            if name != "unread" {
                self.0.extend(map.next_value::<u32>());
            }
        }
        Ok(self)
    }
}

#[tokio::test]
async fn a_type_may_swallow_errors_but_not_damage() {
    holder!(Holder: Vec<Lenient>);
    let list = r#"{"L":[{"S":"x"},{"N":"1"},{"M":{"a":{"N":"9"}}},{"N":"-1"},{"N":"2"}]}"#;
    let map = r#"{"M":{"a":{"L":[]},"unread":{"N":"9"},"b":{"N":"3"}}}"#;
    let found: Holder = read(&format!(r#"{{"L":[{list},{{"S":"text"}},{map}]}}"#)).await.unwrap();
    assert_eq!(found.value, [Lenient([1, 2].into()), Lenient([].into()), Lenient([3].into())]);

    let damaged = r#"{"L":[{"L":[{"N":"1"} {"N":"2"}]}]}"#;
    fails(from_the_wire::<Holder>(damaged).await, ErrorKind::Unavailable, &["damaged"]);
}
