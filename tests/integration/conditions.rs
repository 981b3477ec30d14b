//! Each condition against Rust's own answer on what a read gives.

use std::collections::BTreeSet;

use dynasharp::AttributeType;
use dynasharp::convert::EpochSeconds;
use dynasharp::prelude::*;
use jiff::Timestamp;

use crate::support::{TestTable, external_endpoint};

fn five() -> i32 {
    5
}

#[derive(Debug, Clone, PartialEq, DynamoValue)]
struct Inner {
    #[dynamo(default = five, alias = "lvl")]
    level: i32,
}

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "ROW")]
struct Row {
    #[dynamo(sort_key)]
    id: u32,
    #[dynamo(default = five, alias = "old")]
    n: i32,
    #[dynamo(default)]
    m: i32,
    note: Option<String>,
    tags: BTreeSet<String>,
    list: Vec<u32>,
    inner: Option<Inner>,
    #[dynamo(with = EpochSeconds)]
    at: Option<Timestamp>,
}

const ROWS: [&str; 7] = [
    r#""x":{"N":"0"}"#,
    r#""n":{"NULL":true},"m":{"NULL":true},"note":{"NULL":true},"tags":{"NULL":true},"list":{"NULL":true},"inner":{"NULL":true}"#,
    r#""n":{"N":"5"},"m":{"N":"5"},"note":{"S":"hello"},"tags":{"SS":["a","b"]},"list":{"L":[{"N":"1"}]},"inner":{"M":{}},"at":{"N":"10"}"#,
    r#""n":{"N":"-1"},"note":{"S":""},"tags":{"SS":["b"]},"list":{"L":[]},"inner":{"M":{"level":{"N":"9"}}},"at":{"N":"11"}"#,
    r#""old":{"N":"9"},"m":{"N":"9"},"note":{"S":"help"},"inner":{"M":{"lvl":{"N":"1"}}}"#,
    r#""old":{"N":"9"},"n":{"N":"0"},"list":{"L":[{"N":"2"},{"N":"1"}]}"#,
    r#""old":{"NULL":true},"m":{"N":"7"},"inner":{"M":{"level":{"NULL":true}}}"#,
];

fn half_past_ten() -> Timestamp {
    Timestamp::from_millisecond(10_500).unwrap()
}

#[tokio::test]
async fn conditions_agree_with_what_a_read_gives() {
    let table = TestTable::of::<Row>().await;
    for (id, rest) in ROWS.iter().enumerate() {
        table.seed(&format!(r#"{{"pk":{{"S":"ROW"}},"id":{{"N":"{id}"}},{rest}}}"#)).await;
    }
    let level = || Row::INNER.at(Inner::LEVEL);
    type Case = (Condition<Row>, fn(&Row) -> bool);
    let cases: Vec<Case> = vec![
        (Row::N.eq(5), |r| r.n == 5),
        (Row::N.ne(5), |r| r.n != 5),
        (Row::N.lt(5), |r| r.n < 5),
        (Row::N.le(5), |r| r.n <= 5),
        (Row::N.gt(0), |r| r.n > 0),
        (Row::N.ge(9), |r| r.n >= 9),
        (Row::N.between(0, 5), |r| (0..=5).contains(&r.n)),
        (Row::N.between(5, 0), |_| false),
        (Row::N.is_in([0; 0]), |_| false),
        (Row::M.is_in(-120..=7), |r| r.m <= 7),
        (Row::N.eq(Row::M), |r| r.n == r.m),
        (Row::N.gt(Row::M), |r| r.n > r.m),
        (Row::M.le(Row::M), |_| true),
        (Row::NOTE.is_none(), |r| r.note.is_none()),
        (Row::NOTE.is_some(), |r| r.note.is_some()),
        (Row::NOTE.eq(None), |r| r.note.is_none()),
        (Row::NOTE.ne("hello"), |r| r.note.as_deref() != Some("hello")),
        (Row::NOTE.begins_with("hel"), |r| {
            r.note.as_ref().is_some_and(|note| note.starts_with("hel"))
        }),
        (Row::NOTE.begins_with(""), |r| r.note.is_some()),
        (Row::NOTE.contains("ll"), |r| r.note.as_ref().is_some_and(|note| note.contains("ll"))),
        (Row::NOTE.exists(), |r| (1..=4).contains(&r.id)),
        (Row::NOTE.not_exists(), |r| !(1..=4).contains(&r.id)),
        (Row::NOTE.has_type(AttributeType::Null), |r| r.id == 1),
        (Row::TAGS.contains("a"), |r| r.tags.contains("a")),
        (Row::TAGS.not_contains("a"), |r| !r.tags.contains("a")),
        (Row::TAGS.eq(["b", "a"]), |r| r.tags.len() == 2),
        (Row::TAGS.eq(BTreeSet::new()), |r| r.tags.is_empty()),
        (Row::TAGS.size().lt(2), |r| r.tags.len() < 2),
        (Row::LIST.size().eq(0), |r| r.list.is_empty()),
        (Row::LIST.size().between(1, 2), |r| !r.list.is_empty()),
        (Row::LIST.index(1).eq(1), |r| r.list.get(1) == Some(&1)),
        (level().eq(5), |r| r.inner == Some(Inner { level: 5 })),
        (level().lt(6), |r| r.inner.as_ref().is_some_and(|inner| inner.level < 6)),
        (Row::AT.lt(half_past_ten()), |r| r.at.is_some_and(|at| at < half_past_ten())),
        (Row::AT.ge(half_past_ten()), |r| r.at.is_some_and(|at| at >= half_past_ten())),
        (Condition::any([Row::M.eq(7), Row::ID.eq(2).and(!Row::N.eq(0))]), |r| {
            r.m == 7 || r.id == 2
        }),
        (Condition::all([]), |_| true),
    ];
    let rows = table.query(Row::partition()).consistent().all().await.unwrap();
    for (condition, holds) in cases {
        if external_endpoint().is_some()
            && condition.to_expression().unwrap().text.contains("size(")
        {
            eprintln!("one case skipped: moto fails on the size of a missing attribute");
            continue;
        }
        for (condition, negated) in [(condition.clone(), false), (!condition, true)] {
            let expected: Vec<Row> =
                rows.iter().filter(|row| holds(row) != negated).cloned().collect();
            let query = || table.query(Row::partition()).consistent();
            assert_eq!(
                query().filter(condition.clone()).all().await.unwrap(),
                expected,
                "by the server: {condition:?}"
            );
            // DynamoDB refuses a filter that names the sort key, so this one is decided in the client.
            assert_eq!(
                query().filter(condition.clone().or(Row::ID.eq(99))).all().await.unwrap(),
                expected,
                "by the client: {condition:?}"
            );
        }
    }
    let past_the_limits = Row::M.is_in((1..2000).map(|n| n * 7));
    assert_eq!(table.scan::<Row>().filter(past_the_limits).consistent().count().await.unwrap(), 1);
}

#[test]
fn only_the_needed_parentheses_are_written() {
    let [a, b, c] = ["a", "b", "c"].map(|name| Item::attribute(name).eq("x"));
    let text = |condition: Condition<Item>| condition.to_expression().unwrap().text;
    assert_eq!(text(a.clone().and(b.clone()).or(c.clone())), "#0 = :0 AND #1 = :1 OR #2 = :2");
    assert_eq!(text(a.clone().and(b.clone().or(c.clone()))), "#0 = :0 AND (#1 = :1 OR #2 = :2)");
    assert_eq!(text((!a.clone()).and(!b.and(c))), "NOT #0 = :0 AND NOT (#1 = :1 AND #2 = :2)");
    assert_eq!(text(!!Condition::any([Condition::all([a])])), "#0 = :0");
    let in_two_lists = text(Item::attribute("a").typed::<u8>().is_in(0..101));
    assert!(in_two_lists.ends_with(":99) OR #0 IN (:100)"), "{in_two_lists}");
}
