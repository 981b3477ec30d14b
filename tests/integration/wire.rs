//! The wire reader against the SDK's, on any spelling of JSON.

use dynasharp::Attributes;
use dynasharp::prelude::*;
use dynasharp::testing::Fault;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::shop::{Customer, Order, customer, order, product};
use crate::support::{Sender, canonical, fails, scripted};

fn random_text(rng: &mut Rng) -> String {
    const CHARACTERS: [char; 14] =
        ['a', 'S', '"', '\\', '/', '\n', '\0', '\u{1f}', ' ', '}', ':', 'é', '語', '🦀'];
    (0..rng.usize(1..20)).map(|_| rng.choice(CHARACTERS).unwrap()).collect()
}

fn random_value(rng: &mut Rng, depth: u8) -> Value {
    match rng.u8(..if depth == 0 { 8 } else { 10 }) {
        0 => json!({ "S": random_text(rng) }),
        1 => json!({ "N": format!("{}.{}", rng.i32(..), rng.u8(..)) }),
        2 => json!({ "B": "AP8Q/w==" }),
        3 => json!({ "BOOL": rng.bool() }),
        4 => json!({ "NULL": true }),
        5 => json!({ "SS": [random_text(rng), ""] }),
        6 => json!({ "NS": ["1", "-2.5"] }),
        7 => json!({ "BS": ["AA==", "//8="] }),
        8 => {
            json!({ "L": (0..rng.u8(..4)).map(|_| random_value(rng, depth - 1)).collect::<Value>() })
        }
        _ => json!({ "M": random_item(rng, depth - 1) }),
    }
}

fn random_item(rng: &mut Rng, depth: u8) -> Value {
    Value::Object((0..rng.u8(..5)).map(|_| (random_text(rng), random_value(rng, depth))).collect())
}

/// The same JSON with random white space, escapes and member order.
fn respell(value: &Value, rng: &mut Rng) -> String {
    let space = |rng: &mut Rng| rng.choice(["", "", "", "", " ", "\n\t", "\r\n"]).unwrap();
    let inner = match value {
        Value::String(text) => {
            let spell = |c: char| match rng.u8(..12) == 0 || c.is_control() || c == '"' || c == '\\'
            {
                true if c == '/' => "\\/".to_owned(),
                true => c
                    .encode_utf16(&mut [0; 2])
                    .iter()
                    .map(|unit| format!("\\u{unit:04X}"))
                    .collect(),
                false => c.to_string(),
            };
            format!("\"{}\"", text.chars().map(spell).collect::<String>())
        }
        Value::Array(list) => format!(
            "[{}{}]",
            list.iter().map(|value| respell(value, rng)).collect::<Vec<_>>().join(","),
            space(rng)
        ),
        Value::Object(members) => {
            let mut members: Vec<_> = members
                .iter()
                .map(|(name, value)| {
                    format!("{}:{}", respell(&json!(name), rng), respell(value, rng))
                })
                .collect();
            rng.shuffle(&mut members);
            format!("{{{}{}}}", members.join(","), space(rng))
        }
        other => other.to_string(),
    };
    format!("{}{inner}{}", space(rng), space(rng))
}

#[tokio::test]
async fn agrees_with_the_sdk_on_any_spelling() {
    let (table, faults) = scripted(Sender::Direct);
    let (untyped, mut rng) = (table.with_partition_key("id"), Rng::with_seed(1));
    let key = Item::new().with("id", 1).unwrap();
    for _ in 0..500 {
        let reply = respell(
            &json!({ "Item": random_item(&mut rng, 3), "Future": [{ "a": -1.5e3, "b": null }] }),
            &mut rng,
        );
        faults.script([Fault::reply(&reply), Fault::reply(&reply)]);
        let ours = untyped.get(&key).send().await.unwrap().unwrap();
        let theirs =
            table.client().sdk().get_item().table_name("Shop").send().await.unwrap().item.unwrap();
        assert_eq!(canonical(&ours), canonical(&theirs), "{reply}");
    }
}

fn order_json() -> Value {
    serde_json::from_str(&canonical(&order("a\"#語", 1).to_item().unwrap())).unwrap()
}

#[tokio::test]
async fn reads_an_entity_in_any_spelling_past_unknown_attributes() {
    let ((table, faults), mut rng) = (scripted(Sender::Direct), Rng::with_seed(2));
    for _ in 0..300 {
        let mut stored = order_json();
        stored.as_object_mut().unwrap().append(random_item(&mut rng, 3).as_object_mut().unwrap());
        faults.script([Fault::reply(respell(&json!({ "Item": stored }), &mut rng))]);
        assert_eq!(
            table.get(Order::key("a\"#語", 1)).send().await.unwrap(),
            Some(order("a\"#語", 1))
        );
    }
}

#[test]
fn damaged_json_is_an_error() {
    let mut rng = Rng::with_seed(3);
    let mut damaged = 0;
    for _ in 0..5000 {
        let mut text: Vec<char> = respell(&random_item(&mut rng, 3), &mut rng).chars().collect();
        let at = rng.usize(..text.len());
        match rng.u8(..3) {
            0 => text.truncate(at),
            1 => drop(text.remove(at)),
            _ => text.insert(
                at,
                rng.choice(['"', '{', '}', '[', ']', ',', ':', '\\', '\u{1}', 'x']).unwrap(),
            ),
        }
        let text = String::from_iter(text);
        if serde_json::from_str::<Value>(&text).is_err() {
            damaged += 1;
            assert!(Item::from_json(&text).is_err(), "{text}");
        }
    }
    assert!(damaged > 2500);
}

#[tokio::test]
async fn damage_in_a_skipped_attribute_or_deep_nesting_is_an_error() {
    let (table, faults) = scripted(Sender::Direct);
    let deep = format!("{}{}", r#"{"L":["#.repeat(100_000), "]}".repeat(100_000));
    for (unknown, complaint) in [
        (r#"{"L":[{"S":"\q"}]}"#, "damaged"),
        (r#"{"L":[{"S":"a"},]}"#, "damaged"),
        (&deep, "80 levels"),
    ] {
        faults.script([Fault::reply(format!(
            r#"{{"Item":{}}}"#,
            order_json().to_string().replacen('{', &format!(r#"{{"x":{unknown},"#), 1)
        ))]);
        fails(table.get(Order::key("a", 1)).send().await, ErrorKind::Unavailable, &[complaint]);
    }
    fails(Item::from_json(&format!(r#"{{"x":{deep}}}"#)), ErrorKind::Decode, &["32 levels"]);
}

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "K#{k}", partition_key_attribute = "p")]
struct OddNames {
    k: u8,
    kk: i64,
    line: u64,
    line_1: bool,
    line_10: String,
    #[dynamo(rename = "a\\b")]
    backslash: u8,
    #[dynamo(rename = "a\u{8}")]
    backspace: u8,
    #[dynamo(rename = "\"語\":")]
    quoted: u8,
}

#[tokio::test]
async fn tells_short_similar_and_escaped_names_apart_in_any_spelling() {
    let ((table, faults), mut rng) = (scripted(Sender::Direct), Rng::with_seed(4));
    let expected = OddNames {
        k: 1,
        kk: i64::MIN,
        line: 999_999_999_999_999_999,
        line_1: true,
        line_10: "ten".into(),
        backslash: 2,
        backspace: 3,
        quoted: 4,
    };
    assert_eq!(OddNames::from_item(&expected.to_item().unwrap()).unwrap(), expected);
    let request = table.put(&expected).to_request_json().unwrap();
    let mut stored = serde_json::from_str::<Value>(&request).unwrap()["Item"].take();
    for stranger in ["kkk", "lin", "line_", "line_100", "a", "pp"] {
        stored[stranger] = json!({ "N": "9" });
    }
    let reply = json!({ "Item": stored });
    for spelling in (0..300).map(|_| respell(&reply, &mut rng)).chain([reply.to_string()]) {
        faults.script([Fault::reply(&spelling)]);
        let found = table.get(OddNames::key(1)).send().await.unwrap();
        assert_eq!(found.as_ref(), Some(&expected), "{spelling}");
    }
}

#[tokio::test]
async fn a_nested_lookalike_of_a_key_does_not_change_an_items_entity() {
    #[derive(Debug, PartialEq, DynamoEntitySet)]
    enum Either {
        Customer(Customer),
        Order(Order),
    }
    let with_decoy = |item: Attributes, decoy: &str| {
        canonical(&item).replacen('{', &format!(r#"{{"a":{{"M":{{"sk":{{"S":"{decoy}"}}}}}},"#), 1)
    };
    let an_order = with_decoy(order("a", 1).to_item().unwrap(), "PROFILE");
    let a_customer = with_decoy(customer("a").to_item().unwrap(), "ORDER#0000000001");
    let a_product = with_decoy(product("p", 1).to_item().unwrap(), "PROFILE");
    let (table, faults) = scripted(Sender::Direct);
    faults.script([Fault::reply(format!(
        r#"{{"Items":[{an_order},{a_customer},{a_product},{an_order}]}}"#
    ))]);
    assert_eq!(
        table.scan::<Item>().of::<Either>().all().await.unwrap(),
        [
            Either::Order(order("a", 1)),
            Either::Customer(customer("a")),
            Either::Order(order("a", 1))
        ]
    );
}

#[test]
fn escapes_agree_with_serde_json_at_every_length_and_place() {
    let mut rng = Rng::with_seed(5);
    for len in 0..300 {
        let mut text = "a".repeat(len);
        for _ in 0..rng.u8(..4) {
            text.insert_str(
                text.floor_char_boundary(rng.usize(..=text.len())),
                &random_text(&mut rng),
            );
        }
        for text in [format!("{text}{}", char::from(len as u8 % 128)), text] {
            let theirs = json!({ "a": { "S": text } }).to_string();
            let ours = Item::new().with("a", text).unwrap();
            assert_eq!(ours.to_json().unwrap(), theirs);
            assert_eq!(Item::from_json(&theirs).unwrap(), ours);
        }
    }
}
