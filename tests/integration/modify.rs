//! `modify` among other writers, and on items that hold more than their model.

use std::sync::atomic::{AtomicU32, Ordering};

use dynasharp::convert::{ConvertError, Converter, Unordered};
use dynasharp::prelude::*;

use crate::support::shop::{Line, Order, line, order};
use crate::support::{TestTable, canonical, fails, item, number};

/// Runs another writer from inside a closure, and so between its read and its write.
fn meanwhile(other: impl Future<Output = ()>) {
    tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(other));
}

macro_rules! request {
    ($name:ident $(, $version:meta)?) => {
        #[derive(Debug, Clone, PartialEq, DynamoEntity)]
        struct $name {
            #[dynamo(partition_key)]
            id: u8,
            amount: u32,
            approved: bool,
            $(#[$version])?
            version: u32,
        }
    };
}

#[tokio::test(flavor = "multi_thread")]
async fn a_decision_is_never_applied_to_an_item_that_it_did_not_see() {
    macro_rules! check {
        ($($definition:tt)*) => {for is_foreign in [false, true] {
            request!(Request $($definition)*);
            let table = TestTable::of::<Request>().await;
            let small = Request { id: 1, amount: 5, approved: false, version: 0 };
            table.create(&small).send().await.unwrap();
            let mut seen = Vec::new();
            let approve = |request: &mut Request| {
                let large = Request { amount: 1_000_000, ..request.clone() };
                if seen.is_empty() {
                    meanwhile(async {
                        if is_foreign {
                            // It knows nothing of versions.
                            return table.seed(&canonical(&large.to_item().unwrap())).await;
                        }
                        table.beside.delete(Request::key(1)).send().await.unwrap();
                        table.beside.create(&large).send().await.unwrap();
                    });
                }
                seen.push(request.amount);
                request.approved = request.amount < 100;
            };
            assert!(!table.modify(Request::key(1), approve).send().await.unwrap().approved);
            assert_eq!(seen, [5, 1_000_000]);
        }};
    }
    check!();
    check!(, dynamo(version));
    check!(, dynamo(version(start = 1)));
}

#[tokio::test]
async fn a_stale_copy_is_a_version_conflict() {
    let shop = TestTable::of::<Order>().await;
    let stale = Order { version: shop.put(&order("a", 1)).send().await.unwrap(), ..order("a", 1) };
    shop.update(stale.primary_key()).set(Order::NOTE, "newer").send().await.unwrap();
    let assign = shop.modify(stale.primary_key(), |order| *order = stale.clone());
    let error = fails(assign.send().await, ErrorKind::VersionConflict, &["stale"]);
    assert_eq!(error.stored::<Order>().unwrap().note.unwrap(), "newer");
    assert_eq!(Some(&shop.only_item().await), error.stored_item());
}

/// Lines such as `A1` or `B2$9`: a sku, a quantity and perhaps a price, which `Line` lacks.
fn lines(text: &str) -> AttributeValue {
    let line = |text: &str| {
        let (known, price) =
            text.split_once('$').map_or((text, None), |(known, price)| (known, Some(price)));
        let mut line = item(&format!(
            r#"{{"sku":{{"S":"{}"}},"quantity":{{"N":"{}"}}}}"#,
            &known[..1],
            &known[1..]
        ));
        line.extend(price.map(|price| ("price".to_owned(), number(price))));
        AttributeValue::M(line)
    };
    AttributeValue::L(text.split_whitespace().map(line).collect())
}

#[tokio::test]
async fn an_elements_unknown_attributes_are_never_lost_or_given_away() {
    type Change = fn(&mut Vec<Line>);
    let edit_and_push: Change = |lines| {
        lines[0].quantity = 5;
        lines.push(line("C"));
    };
    let cases: [(&str, Change, Option<&str>); 15] = [
        ("A1$9 B1", |lines| lines.swap(0, 1), Some("B1 A1$9")),
        ("A1$9 B1", |lines| lines[0].quantity = 5, Some("A5$9 B1")),
        ("A1$9 B1", |lines| lines.insert(0, line("C")), Some("C1 A1$9 B1")),
        ("A1$9 B1$8", |lines| drop(lines.remove(0)), Some("B1$8")),
        ("A1$9 B1", |lines| lines[1] = line("C"), Some("A1$9 C1")),
        ("A1$9 B1", edit_and_push, Some("A5$9 B1 C1")),
        ("A1 B1$9", |lines| *lines = vec![lines[1].clone(), line("C")], Some("B1$9 C1")),
        ("A1$9 A1$9", |lines| drop(lines.pop()), Some("A1$9")),
        ("A1 B1$9", |lines| drop(lines.splice(1.., [line("C")])), None),
        ("B1$9", edit_and_push, None),
        ("A1$9 B1", |lines| lines[0] = line("C"), None),
        ("A1$9 B1", |lines| *lines = vec![line("B"), Line { quantity: 5, ..line("A") }], None),
        ("A1$9 A1$8", |lines| drop(lines.remove(0)), None),
        ("A1 A1$8", |lines| drop(lines.remove(0)), None),
        ("A1 A2$9", |lines| lines.iter_mut().for_each(|line| line.quantity += 1), None),
    ];
    let shop = TestTable::of::<Order>().await;
    for (before, change, after) in cases {
        let mut stored = order("a", 1).to_item().unwrap();
        stored.insert("lines".into(), lines(before));
        shop.seed(&canonical(&stored)).await;
        let result = shop.modify(Order::key("a", 1), |order| change(&mut order.lines)).send().await;
        assert_eq!(shop.only_item().await["lines"], lines(after.unwrap_or(before)), "{before}");
        match after {
            Some(_) => drop(result.unwrap()),
            None => drop(fails(result, ErrorKind::InvalidRequest, &["`lines`", "extra"])),
        }
    }
}

#[tokio::test]
async fn extra_and_aliases_need_no_guess() {
    #[derive(DynamoValue)]
    struct Part {
        #[dynamo(alias = "count")]
        quantity: u32,
        note: Option<String>,
    }
    #[derive(DynamoValue)]
    struct Open {
        quantity: u32,
        #[dynamo(extra)]
        rest: Item,
    }
    #[derive(DynamoEntity)]
    struct Kit {
        #[dynamo(partition_key)]
        id: u8,
        main: Part,
        parts: Vec<Part>,
        open: Vec<Open>,
    }
    let table = TestTable::of::<Kit>().await;
    let kit = |main: &str, part: &str, open: u8| {
        format!(
            r#"{{"id":{{"N":"1"}},"main":{{"M":{{{main},"price":{{"N":"9"}}}}}},"parts":{{"L":[{{"M":{{{part}}}}}]}},
            "open":{{"L":[{{"M":{{"quantity":{{"N":"{open}"}},"price":{{"N":"9"}}}}}}]}}}}"#
        )
    };
    table.seed(&kit(r#""count":{"N":"1"}"#, r#""count":{"N":"1"},"note":{"NULL":true}"#, 1)).await;
    let change = |kit: &mut Kit| {
        (kit.main.quantity, kit.parts[0].quantity, kit.open[0].quantity) = (2, 2, 2)
    };
    table.modify(Kit::key(1), change).send().await.unwrap();
    assert_eq!(
        table.only_item().await,
        item(&kit(r#""quantity":{"N":"2"}"#, r#""quantity":{"N":"2"}"#, 2))
    );
}

#[tokio::test]
async fn a_wide_item_is_guarded_as_far_as_a_condition_can() {
    #[derive(DynamoEntity)]
    struct Wide {
        #[dynamo(partition_key)]
        id: u8,
        #[dynamo(version)]
        version: u32,
        #[dynamo(extra)]
        rest: Item,
    }
    let table = TestTable::of::<Wide>().await;
    let (untyped, key) = (table.with_partition_key("id"), Item::from_iter([("id", number(1))]));
    let seed = async |width: u32| {
        let attributes =
            (0..width).map(|n| (format!("a{n}"), number(n))).chain([("id".into(), number(1))]);
        table.seed(&canonical(&attributes.collect())).await;
    };
    let count = |item: &mut Item| drop(item.insert("a0".into(), number(7)));
    seed(150).await;
    assert_eq!(untyped.modify(&key, count).send().await.unwrap()["a0"], number(7));
    // DynamoDB allows 300 operators, and the emulators do not count them.
    let condition = table.faults.take_requests()[1].json()["ConditionExpression"].to_string();
    assert_eq!((condition.matches(" = ").count(), condition.matches(" AND ").count()), (150, 149));

    seed(1000).await;
    fails(untyped.modify(&key, count).send().await, ErrorKind::InvalidRequest, &["version"]);
    let wide = table.modify(Wide::key(1), |wide| count(&mut wide.rest)).send().await.unwrap();
    assert_eq!((&wide.rest["a0"], wide.rest.len()), (&number(7), 1000));
}

/// Stores another text each time, as encryption does. It cannot load `unreadable`.
pub struct Salted;

impl Converter<String> for Salted {
    type Stored = Unordered<String>;

    fn store(value: &String) -> Result<Self::Stored, ConvertError> {
        static SALT: AtomicU32 = AtomicU32::new(0);
        Ok(Unordered(format!("{}:{value}", SALT.fetch_add(1, Ordering::Relaxed))))
    }

    fn load(stored: Self::Stored) -> Result<String, ConvertError> {
        let value = stored.0.split_once(':').filter(|(_, value)| *value != "unreadable");
        Ok(value.ok_or("it is damaged")?.1.to_owned())
    }
}

#[tokio::test]
async fn a_converter_whose_output_differs_each_time_is_no_change() {
    #[derive(DynamoValue)]
    struct Secret(#[dynamo(with = Salted)] String);
    #[derive(DynamoEntity)]
    struct Vault {
        #[dynamo(partition_key)]
        id: u8,
        #[dynamo(with = Salted)]
        pin: String,
        older: Vec<Secret>,
        opened: u32,
    }
    let table = TestTable::of::<Vault>().await;
    let vault = Vault { id: 1, pin: "1234".into(), older: vec![Secret("0000".into())], opened: 0 };
    table.beside.put(&vault).send().await.unwrap();
    let before = table.only_item().await;
    table.modify(Vault::key(1), |_| {}).send().await.unwrap();
    assert_eq!(table.faults.take_operations(), ["GetItem"]);
    table.modify(Vault::key(1), |vault| vault.opened += 1).send().await.unwrap();
    let after = table.only_item().await;
    assert_eq!([&after["pin"], &after["older"]], [&before["pin"], &before["older"]]);
    assert_eq!(
        table.modify(Vault::key(1), |vault| vault.pin = "9".into()).send().await.unwrap().pin,
        "9"
    );

    // An error that means "not applied" comes before the write.
    let stored = table.only_item().await;
    let spoil = table.modify(Vault::key(1), |vault| vault.pin = "unreadable".into());
    fails(spoil.send().await, ErrorKind::InvalidValue, &["`pin`"]);
    assert_eq!(table.only_item().await, stored);
}
