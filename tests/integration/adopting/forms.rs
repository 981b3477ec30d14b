use dynasharp::convert::{ConvertError, Converter};
use dynasharp::prelude::*;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::support::{TestTable, fails, item, text};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, DynamoValue)]
struct Iban {
    number: String,
}

macro_rules! payments {
    ($($name:ident($($option:tt)*) { $($more:tt)* })*) => {$(
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize, DynamoValue)]
        #[serde($($option)*)]
        #[dynamo($($option)*)]
        enum $name { Card { last: u16 }, Bank(Iban), Cash, $($more)* }
    )*};
}

payments! {
    Internal(tag = "kind") { Gift { last: u16, from: String } }
    Adjacent(tag = "kind", content = "data") { Split(u8, u8), Token(String) }
    Untagged(untagged) { Token(String), Again(String) }
}

#[track_caller]
fn is_as_serde_has_it<T: DynamoValue + Serialize + Clone + PartialEq + std::fmt::Debug>(
    values: impl IntoIterator<Item = T>,
) {
    for value in values {
        let stored = Item::new().with("v", value.clone()).unwrap();
        assert_eq!(stored["v"], serde_dynamo::to_attribute_value(&value).unwrap());
        assert_eq!(
            Item::from_json(&stored.to_json().unwrap()).unwrap().value("v").unwrap(),
            Some(value)
        );
    }
}

#[test]
fn tagged_enums_are_stored_as_serde_stores_them() {
    let iban = || Iban { number: "DE1".into() };
    is_as_serde_has_it([Internal::Card { last: 1 }, Internal::Bank(iban()), Internal::Cash]);
    is_as_serde_has_it([
        Adjacent::Card { last: 1 },
        Adjacent::Cash,
        Adjacent::Split(1, 2),
        Adjacent::Token("t".into()),
    ]);
    is_as_serde_has_it([
        Untagged::Card { last: 1 },
        Untagged::Bank(iban()),
        Untagged::Cash,
        Untagged::Token("t".into()),
    ]);
    fails(
        Item::new().with("v", Untagged::Again("t".into())),
        ErrorKind::InvalidValue,
        &["read back"],
    );
    let unknown = Item::from(item(r#"{"v": {"M": {"kind": {"S": "Coin"}}}}"#));
    fails(unknown.value::<Internal>("v"), ErrorKind::Decode, &["v.kind", "Card"]);
}

#[test]
fn a_tagged_enum_can_keep_unknown_variants() {
    #[derive(Debug, Clone, PartialEq, DynamoValue)]
    #[dynamo(tag = "kind")]
    enum Open<T> {
        Known {
            value: T,
        },
        #[dynamo(other)]
        Unknown(AttributeValue),
    }
    let stored = Item::from(item(r#"{"v": {"M": {"kind": {"S": "Coin"}}}}"#));
    let read: Open<u8> = stored.value("v").unwrap().unwrap();
    assert_eq!(Item::new().with("v", read).unwrap(), stored);
    let known = Item::new().with("v", Open::Known { value: 1 }).unwrap();
    fails(
        Item::new().with("v", Open::<u8>::Unknown(known["v"].clone())),
        ErrorKind::InvalidValue,
        &["read back"],
    );
}

#[tokio::test]
async fn a_tagged_enum_can_be_flattened() {
    #[derive(Debug, Clone, PartialEq, DynamoEntity)]
    struct Bill {
        #[dynamo(partition_key)]
        id: u8,
        #[dynamo(flatten)]
        payment: Internal,
        tips: Vec<Adjacent>,
        refund: Option<Internal>,
    }
    let table = TestTable::of::<Bill>().await;
    let tips = vec![Adjacent::Cash, Adjacent::Split(1, 2)];
    let bill = Bill {
        id: 1,
        payment: Internal::Gift { last: 7, from: "Bo".into() },
        tips,
        refund: Some(Internal::Card { last: 2 }),
    };
    table.put(&bill).send().await.unwrap();
    assert_eq!(table.only_item().await["kind"], text("Gift"));
    let same = Bill::REFUND.eq(Internal::Card { last: 2 }).and(Bill::TIPS.contains(Adjacent::Cash));
    assert_eq!(table.scan::<Bill>().filter(same).all().await.unwrap(), [bill]);
    let change = |bill: &mut Bill| {
        (bill.payment, bill.refund) = (Internal::Card { last: 8 }, Some(Internal::Cash))
    };
    let changed = table.modify(Bill::key(1), change).send().await.unwrap();
    assert_eq!(table.only_item().await, changed.to_item().unwrap());
}

#[test]
fn a_long_float_is_read_inside_a_tagged_serde_field() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "kind")]
    enum Share {
        Part { of: f64 },
    }
    #[derive(Debug, PartialEq, DynamoValue)]
    struct Holder(#[dynamo(serde)] Share);
    let stored = Item::from(item(
        r#"{"v": {"M": {"kind": {"S": "Part"}, "of": {"N": "0.3333333333333333333333333333"}}}}"#,
    ));
    assert_eq!(stored.value("v").unwrap(), Some(Holder(Share::Part { of: 1.0 / 3.0 })));
}

#[tokio::test]
async fn stamps_can_have_a_text_form() {
    struct Seconds;
    impl Converter<Timestamp> for Seconds {
        type Stored = String;

        fn store(time: &Timestamp) -> Result<String, ConvertError> {
            Ok(format!("s{}", time.as_second()))
        }

        fn load(text: String) -> Result<Timestamp, ConvertError> {
            Ok(Timestamp::from_second(text[1..].parse()?)?)
        }
    }
    #[derive(DynamoEntity)]
    #[dynamo(global_index(recent, partition_key = "ALL", sort_key = "AT#{changed}"))]
    struct Page {
        #[dynamo(partition_key)]
        id: u8,
        #[dynamo(created_at, with = Seconds)]
        made: Option<Timestamp>,
        #[dynamo(updated_at, time_format = "%Y-%m-%d %H:%M:%S%.3f%:z")]
        changed: Timestamp,
    }
    let (table, start) = (TestTable::of::<Page>().await, Timestamp::now());
    table.put(&Page { id: 1, made: None, changed: Timestamp::UNIX_EPOCH }).send().await.unwrap();
    table.clock.advance(100);
    let page = table.update(Page::key(1)).return_new().send().await.unwrap();
    assert!((99..110).contains(&(page.changed.as_second() - page.made.unwrap().as_second())));
    let stored = table.only_item().await;
    assert_eq!(stored["recent_sk"], text(&page.changed.strftime("AT#%F %T%.3f+00:00").to_string()));
    assert_eq!(stored, page.to_item().unwrap());
    assert_eq!(table.query(Page::recent().changed().gt(start)).count().await.unwrap(), 1);
}

#[test]
fn an_item_is_read_from_a_line_of_an_export() {
    let plain = Item::from_json(r#"{"id": {"S": "a"}}"#).unwrap();
    for line in
        [r#"{"Item":{"id":{"S":"a"}}}"#, "\u{feff}{ \"Item\" : {\"id\":{\"S\":\"a\"}} }\r\n"]
    {
        assert_eq!(Item::from_json(line).unwrap(), plain);
    }
    assert_eq!(Item::from_json(r#"{"Item": {"S": "a"}}"#).unwrap()["Item"], text("a"));
    fails(Item::from_json(r#"{"id": "a"}"#), ErrorKind::Decode, &["DynamoDB JSON"]);
}
