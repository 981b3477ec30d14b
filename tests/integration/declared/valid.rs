//! Validators and immutable fields.

use std::error::Error as _;

use dynasharp::prelude::*;

use crate::support::people::{NoAtSign, User, load, two_users, user};
use crate::support::{TestTable, fails};

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "BAG#{id}")]
struct Bag {
    id: u32,
    #[dynamo(validate = is_small)]
    weight: u32,
    #[dynamo(validate = is_short)]
    things: Vec<String>,
    note: Option<String>,
}

fn is_small(weight: &u32) -> Result<(), &'static str> {
    if *weight <= 10 { Ok(()) } else { Err("too heavy") }
}

fn is_short(things: &[String]) -> Result<(), String> {
    if things.len() <= 1 { Ok(()) } else { Err(format!("{} things", things.len())) }
}

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "SPAN#{id}", validate = Self::check)]
struct Span {
    id: u32,
    start: u32,
    end: u32,
}

impl Span {
    fn check(&self) -> Result<(), &'static str> {
        if self.start <= self.end { Ok(()) } else { Err("it ends before it starts") }
    }
}

#[tokio::test]
async fn no_verb_stores_an_invalid_field() {
    let table = two_users().await;
    let (key, mut bad) = (User::key(1), User { email: "secret".into(), ..load(&table, 1).await });
    let results = [
        table.create(&user(3, "secret")).send().await.map(drop),
        table.put(&bad).send().await.map(drop),
        table.save(&mut bad).send().await,
        table.update(&key).set(User::EMAIL, "secret").send().await,
        table.upsert(User::key(3)).set(User::ORG, "o").set(User::EMAIL, "secret").send().await,
        table.client().transact_write().step(table.put(&bad)).send().await,
        table.modify(&key, |user| user.email = "secret".into()).send().await.map(drop),
    ];
    for result in results {
        let error = fails(result, ErrorKind::Invalid, &["User", "email"]);
        assert_eq!(error.path(), Some("email"));
        assert_eq!(error.source().unwrap().downcast_ref(), Some(&NoAtSign("secret".into())));
        assert!(!format!("{error:?}").contains("secret"));
    }
    assert_eq!(table.faults.take_operations(), ["GetItem"]);
}

#[tokio::test]
async fn an_update_reads_only_where_its_operands_cannot_tell() {
    let (table, key) = (TestTable::of::<Bag>().await, Bag::key(1));
    let bag = Bag { id: 1, weight: 8, things: vec!["a".into()], note: None };
    let heavy = table.batch_write().put_all([Bag { weight: 11, ..bag.clone() }]);
    fails(heavy.send().await, ErrorKind::Invalid, &["weight"]);
    table.put(&bag).send().await.unwrap();
    table.update(&key).set(Bag::WEIGHT, 9).set(Bag::NOTE, "n").send().await.unwrap();
    assert_eq!(table.faults.take_operations(), ["PutItem", "UpdateItem"]);

    fails(table.update(&key).add(Bag::WEIGHT, 2).send().await, ErrorKind::Invalid, &["weight"]);
    fails(
        table.update(&key).append(Bag::THINGS, ["b"]).send().await,
        ErrorKind::Invalid,
        &["things"],
    );
    fails(
        table.update(&key).add(Bag::WEIGHT, 1).no_reads().send().await,
        ErrorKind::ReadRequired,
        &[],
    );
    let add = |table: &Table| table.update(&key).add(Bag::WEIGHT, 1).send();
    fails(
        table.overtaken("UpdateItem", add(&table), add(&table.beside)).await,
        ErrorKind::Invalid,
        &[],
    );
}

#[tokio::test]
async fn an_entitys_validator_sees_the_whole_item_as_it_will_be() {
    let (table, key) = (TestTable::of::<Span>().await, Span::key(1));
    fails(table.put(&Span { id: 1, start: 2, end: 1 }).send().await, ErrorKind::Invalid, &["Span"]);
    let backwards = table.upsert(&key).set(Span::START, 2).set(Span::END, 1);
    fails(backwards.send().await, ErrorKind::Invalid, &[]);
    table.put(&Span { id: 1, start: 0, end: 9 }).send().await.unwrap();
    fails(table.modify(&key, |span| span.start = 10).send().await, ErrorKind::Invalid, &[]);

    let (start, end) =
        (table.update(&key).set(Span::START, 6), table.beside.update(&key).set(Span::END, 5));
    let error = fails(
        table.overtaken("UpdateItem", start.send(), end.send()).await,
        ErrorKind::Invalid,
        &[],
    );
    assert_eq!(error.source().unwrap().to_string(), "it ends before it starts");
}

#[tokio::test]
async fn an_invalid_item_can_be_read_repaired_and_deleted() {
    let table = TestTable::of::<Span>().await;
    let bad = r#"{"pk":{"S":"SPAN#0000000001"},"id":{"N":"1"},"start":{"N":"5"},"end":{"N":"1"}}"#;
    table.seed(bad).await;
    assert_eq!(table.get(Span::key(1)).send().await.unwrap().unwrap().start, 5);
    assert_eq!(
        table.audit(&Schema::new().including::<Span>()).send().await.unwrap().invalid.count,
        1
    );
    table.update(Span::key(1)).set(Span::END, 5).send().await.unwrap();
    table.seed(bad).await;
    table.delete(Span::key(1)).send().await.unwrap();
}

#[tokio::test]
async fn no_verb_changes_an_immutable_field() {
    let table = two_users().await;
    let mut moved = User { org: "other".into(), ..load(&table, 1).await };
    let upsert = |id, org| {
        table.upsert(User::key(id)).set(User::ORG, org).set(User::EMAIL, format!("{id}@y")).send()
    };
    let results = [
        table.put(&moved).send().await.map(drop),
        table.save(&mut moved).send().await,
        upsert(1, "other").await,
        table.modify(User::key(1), |user| user.org.push('!')).send().await.map(drop),
    ];
    for result in results {
        fails(result, ErrorKind::Invalid, &["org", "immutable"]);
    }
    upsert(1, "acme").await.unwrap();
    upsert(3, "other").await.unwrap();
    assert_eq!([load(&table, 1).await.org, load(&table, 3).await.org], ["acme", "other"]);
}

#[tokio::test]
async fn an_immutable_value_under_an_alias_cannot_be_erased() {
    #[derive(Debug, DynamoEntity)]
    #[dynamo(partition_key = "DEED#{id}")]
    struct Deed {
        id: u8,
        #[dynamo(immutable, alias = "old")]
        holder: Option<String>,
    }
    let table = TestTable::of::<Deed>().await;
    table.seed(r#"{"pk":{"S":"DEED#001"},"id":{"N":"1"},"old":{"S":"ann"}}"#).await;
    fails(
        table.modify(Deed::key(1), |deed| deed.holder = None).send().await,
        ErrorKind::Invalid,
        &["holder"],
    );
}
