//! The update grammar, and index keys that never go stale.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use dynasharp::ops::Update;
use dynasharp::prelude::*;
use rust_decimal::Decimal;

use crate::support::shop::Address;
use crate::support::{Sender, TestTable, canonical, embedded_only, fails, item, scripted, text};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default, DynamoValue)]
struct Points(u8);

fn ten() -> i32 {
    10
}

#[derive(Debug, Clone, Default, PartialEq, DynamoEntity)]
struct Sheet {
    #[dynamo(partition_key)]
    id: u8,
    #[dynamo(default)]
    a: u32,
    #[dynamo(default, alias = "old_b")]
    b: u32,
    #[dynamo(default = ten)]
    credit: i32,
    points: Option<Points>,
    #[dynamo(default)]
    money: Decimal,
    note: Option<String>,
    list: Vec<u16>,
    tags: HashSet<String>,
    address: Option<Address>,
    counts: BTreeMap<String, u32>,
    groups: BTreeMap<u8, BTreeMap<String, Vec<BTreeSet<i8>>>>,
    raw: Option<AttributeValue>,
}

/// The sheet after an update of one that was stored with these attributes.
async fn after(
    stored: &str,
    update: impl FnOnce(Update<Sheet>) -> Update<Sheet>,
) -> dynasharp::Result<Sheet> {
    let table = TestTable::of::<Sheet>().await;
    table
        .seed(&format!(
            r#"{{"id":{{"N":"0"}}{}{stored}}}"#,
            if stored.is_empty() { "" } else { "," }
        ))
        .await;
    let before = table.only_item().await;
    let result = update(table.update(Sheet::key(0))).return_new().send().await;
    let stored = table.only_item().await;
    match &result {
        Ok(sheet) => assert_eq!(&Sheet::from_item(&stored).unwrap(), sheet),
        Err(_) => assert_eq!(stored, before),
    }
    result
}

#[test]
fn keywords_come_once_and_in_order_with_placeholders_for_everything() {
    let (table, _) = scripted(Sender::Direct);
    let update = table
        .update(Sheet::key(0))
        .delete(Sheet::TAGS, ["x"])
        .add(Sheet::A, 1)
        .remove(Sheet::NOTE)
        .set(Sheet::COUNTS.key("a.b #0"), 2);
    let request = update
        .remove(Sheet::LIST.index(3))
        .set_if_absent(Sheet::POINTS, Points(1))
        .to_request_json()
        .unwrap();
    let request: serde_json::Value = serde_json::from_str(&request).unwrap();
    assert_eq!(
        request["UpdateExpression"],
        "SET #0.#1 = :0, #2 = if_not_exists(#2, :1) REMOVE #3, #4[3] ADD #5 :2 DELETE #6 :3"
    );
    assert_eq!(request["ExpressionAttributeNames"]["#1"], "a.b #0");
}

#[tokio::test]
async fn set_takes_values_fields_and_sums_of_the_item_as_it_was() {
    let both = r#""a":{"N":"7"},"b":{"N":"2"}"#;
    let pair = |sheet: dynasharp::Result<Sheet>| sheet.map(|sheet| (sheet.a, sheet.b)).unwrap();
    assert_eq!(
        pair(after(both, |u| u.set(Sheet::A, Sheet::B).set(Sheet::B, Sheet::A)).await),
        (2, 7)
    );
    assert_eq!(
        pair(
            after(both, |u| u.set(Sheet::A, Sheet::A - Sheet::B).set(Sheet::B, 10 - Sheet::A))
                .await
        ),
        (5, 3)
    );
    assert_eq!(
        pair(
            after(r#""old_b":{"N":"2"}"#, |u| u.set(Sheet::A, Sheet::B + 1).add(Sheet::B, 5)).await
        ),
        (3, 7)
    );
    assert_eq!(pair(after(r#""b":{"N":"2"}"#, |u| u.set(Sheet::B, Sheet::A)).await), (0, 0));
    for (stored, expected) in
        [("", "new"), (r#""note":{"NULL":true}"#, "new"), (r#""note":{"S":"old"}"#, "old")]
    {
        assert_eq!(
            after(stored, |u| u.set_if_absent(Sheet::NOTE, "new")).await.unwrap().note.unwrap(),
            expected
        );
    }
}

#[tokio::test]
async fn arithmetic_stays_in_the_fields_range() {
    let out = ErrorKind::OutOfRange;
    fails(after(r#""a":{"N":"1"}"#, |u| u.subtract(Sheet::A, 2)).await, out, &["`a`"]);
    fails(after("", |u| u.subtract(Sheet::A, 1)).await, out, &["`a`"]);
    fails(
        after(r#""points":{"N":"250"}"#, |u| u.add(Sheet::POINTS, Points(6))).await,
        out,
        &["`points`"],
    );
    fails(
        after(r#""a":{"N":"1"},"b":{"N":"2"}"#, |u| u.set(Sheet::A, Sheet::A - Sheet::B)).await,
        out,
        &["`a`"],
    );
    fails(after(r#""b":{"N":"11"}"#, |u| u.set(Sheet::A, 10 - Sheet::B)).await, out, &["`a`"]);
    fails(
        after(r#""money":{"N":"0.3333333333333333333333333333"}"#, |u| {
            u.add(Sheet::MONEY, Decimal::ONE_HUNDRED)
        })
        .await,
        out,
        &["`money`"],
    );

    assert_eq!(
        after(r#""points":{"N":"250"}"#, |u| u.add(Sheet::POINTS, Points(5))).await.unwrap().points,
        Some(Points(255))
    );
    assert_eq!(
        after(r#""points":{"NULL":true}"#, |u| u.add(Sheet::POINTS, Points(5)))
            .await
            .unwrap()
            .points,
        Some(Points(5))
    );
    assert_eq!(after("", |u| u.subtract(Sheet::CREDIT, 3)).await.unwrap().credit, 7);
    assert_eq!(
        after(r#""money":{"N":"0.1"}"#, |u| u.add(Sheet::MONEY, Decimal::new(2, 1)))
            .await
            .unwrap()
            .money,
        Decimal::new(3, 1)
    );
}

#[tokio::test]
async fn list_indexes_refer_to_the_list_as_it_was() {
    embedded_only!("moto applies an update's clauses one after another");
    let list = r#""list":{"L":[{"N":"10"},{"N":"11"},{"N":"12"},{"N":"13"}]}"#;
    let edit = |u: Update<Sheet>| {
        u.remove(Sheet::LIST.index(0)).remove(Sheet::LIST.index(2)).add(Sheet::LIST.index(3), 1)
    };
    assert_eq!(after(list, edit).await.unwrap().list, [11, 14]);
    assert_eq!(after(list, |u| edit(u).remove(Sheet::LIST.index(9))).await.unwrap().list, [11, 14]);
}

#[tokio::test]
async fn lists_and_sets_work_whatever_is_stored() {
    for stored in ["", r#""list":{"NULL":true}"#, r#""list":{"L":[]}"#] {
        assert_eq!(after(stored, |u| u.append(Sheet::LIST, [1, 2])).await.unwrap().list, [1, 2]);
    }
    let list = r#""list":{"L":[{"N":"10"},{"N":"11"},{"N":"12"},{"N":"13"}]}"#;
    assert_eq!(
        after(list, |u| u.prepend(Sheet::LIST, [9])).await.unwrap().list,
        [9, 10, 11, 12, 13]
    );
    fails(
        after(list, |u| u.set(Sheet::LIST.index(4), 1)).await,
        ErrorKind::MissingParent,
        &["`list[4]`"],
    );

    for stored in [r#""tags":{"SS":["a"]}"#, r#""tags":{"L":[{"S":"a"}]}"#] {
        assert_eq!(
            after(stored, |u| u.add(Sheet::TAGS, ["b", "a", "b"])).await.unwrap().tags,
            ["a".into(), "b".into()].into()
        );
        assert!(after(stored, |u| u.delete(Sheet::TAGS, ["a"])).await.unwrap().tags.is_empty());
        assert!(
            after(stored, |u| u.set(Sheet::TAGS, HashSet::new())).await.unwrap().tags.is_empty()
        );
    }
}

#[tokio::test]
async fn adding_and_deleting_no_members_does_nothing() {
    embedded_only!("moto fails on an update that has a condition and no action");
    let nothing = |u: Update<Sheet>| u.add(Sheet::TAGS, [""; 0]).delete(Sheet::TAGS, [""; 0]);
    for stored in [r#""tags":{"SS":["a"]}"#, r#""tags":{"L":[{"S":"a"}]}"#] {
        assert_eq!(after(stored, nothing).await.unwrap().tags, ["a".into()].into());
    }
}

#[tokio::test]
async fn nested_paths_create_missing_maps_but_not_missing_structs() {
    let address = r#""address":{"M":{"city":{"S":"Oslo"},"zip":{"S":"0150"}}}"#;
    let city = |u: Update<Sheet>| u.set(Sheet::ADDRESS.at(Address::CITY), "Bergen");
    assert_eq!(
        after(address, city).await.unwrap().address,
        Some(Address { city: "Bergen".into(), zip: "0150".into() })
    );
    fails(after("", city).await, ErrorKind::MissingParent, &["`address.city`"]);

    let counts = after("", |u| u.add(Sheet::COUNTS.key("a"), 1).remove(Sheet::COUNTS.key("b")))
        .await
        .unwrap()
        .counts;
    assert_eq!(counts, [("a".into(), 1)].into());
    let path = || Sheet::GROUPS.key(1).key("x");
    assert_eq!(after("", |u| u.append(path(), [[1]])).await.unwrap().groups[&1]["x"], [[1].into()]);
    let sets = r#""groups":{"M":{"1":{"M":{"x":{"L":[{"NS":["1"]},{"NULL":true}]}}}}}"#;
    let groups = after(sets, |u| u.delete(path().index(0), [1]).add(path().index(1), [2]))
        .await
        .unwrap()
        .groups;
    assert_eq!(groups[&1]["x"], [[].into(), [2].into()]);

    let many = after(r#""counts":{"M":{}}"#, |u| {
        (0..200).fold(u, |u, n| u.add(Sheet::COUNTS.key(n.to_string()), n))
    })
    .await;
    assert_eq!(many.unwrap().counts.values().sum::<u32>(), 19_900);
}

#[tokio::test]
async fn mistakes_are_errors_before_sending() {
    #[derive(DynamoEntity)]
    struct Envelope {
        #[dynamo(partition_key)]
        id: u8,
        payload: AttributeValue,
        sender: String,
    }
    let (table, faults) = scripted(Sender::Direct);
    let (update, invalid) = (|| table.update(Sheet::key(0)), ErrorKind::InvalidRequest);
    fails(update().set(Sheet::A, 1).add(Sheet::A, 1).send().await, invalid, &["`a`", "overlap"]);
    fails(
        update().remove(Sheet::ADDRESS).set(Sheet::ADDRESS.at(Address::ZIP), "1").send().await,
        invalid,
        &["`address.zip`", "overlap"],
    );
    fails(
        (0..400).fold(update(), |u, n| u.set(Sheet::COUNTS.key(n.to_string()), n)).send().await,
        invalid,
        &["4,096 bytes"],
    );
    fails(
        update().condition(Condition::any((0..151).map(|n| Sheet::ID.eq(n)))).send().await,
        invalid,
        &["300 operators"],
    );
    fails(
        update().set(Sheet::NOTE, "x".repeat(500_000)).send().await,
        ErrorKind::InvalidValue,
        &["`note`", "400 KB"],
    );
    fails(update().set(Sheet::COUNTS.key(""), 1).send().await, ErrorKind::InvalidValue, &["empty"]);
    fails(
        update().set(dynasharp::expr::Path::untyped("old_b"), "x").send().await,
        invalid,
        &["modelled"],
    );
    fails(
        table.update(Envelope::key(0)).remove(Envelope::PAYLOAD).send().await,
        invalid,
        &["required"],
    );
    fails(table.upsert(Envelope::key(0)).send().await, invalid, &["`payload`, `sender`"]);
    assert!(faults.take_operations().is_empty());
}

#[tokio::test]
async fn an_upsert_creates_what_a_put_would() {
    let table = TestTable::of::<Sheet>().await;
    let expected = Sheet { a: 1, credit: 10, ..Sheet::default() };
    let upsert = || table.upsert(Sheet::key(0)).add(Sheet::A, 1);
    upsert().send().await.unwrap();
    assert_eq!(
        (table.only_item().await, table.faults.take_operations().len()),
        (expected.to_item().unwrap(), 1)
    );
    assert_eq!(upsert().return_old().send().await.unwrap().as_ref(), Some(&expected));
    table.delete(Sheet::key(0)).send().await.unwrap();
    assert_eq!(upsert().return_old().send().await.unwrap(), None);
    assert_eq!(table.only_item().await, expected.to_item().unwrap());

    #[derive(DynamoEntity)]
    #[dynamo(may_share_keys)]
    struct Flag {
        #[dynamo(partition_key)]
        id: u8,
        note: Option<String>,
    }
    table.upsert(Flag::key(1)).remove(Flag::NOTE).send().await.unwrap();
    assert!(table.get(Flag::key(1)).consistent().send().await.unwrap().is_some());
}

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "PROJECT#{project}", sort_key = "TASK#{id}")]
#[dynamo(global_index(by_due, partition_key = "{project}", sort_key = "{state}#{due}"))]
#[dynamo(global_index(by_state, partition_key = "{state}"))]
#[dynamo(global_index(by_owner, partition_key = "OWNER#{owner}", sort_key = "{due}"))]
#[dynamo(global_index(by_reviewer, partition_key = "{reviewer}", sort_key = table_sort_key))]
#[dynamo(global_index(by_team, partition_key = team))]
struct Task {
    project: String,
    id: u8,
    state: String,
    due: u8,
    owner: Option<String>,
    reviewer: Option<String>,
    team: Option<String>,
}

async fn one_task() -> (TestTable, TaskKey) {
    let task = Task {
        project: "p".into(),
        id: 1,
        state: "open".into(),
        due: 5,
        owner: Some("ann".into()),
        reviewer: Some("bo".into()),
        team: None,
    };
    let table = TestTable::of::<Task>().await;
    table.beside.put(&task).send().await.unwrap();
    (table, task.primary_key())
}

/// The stored item, which must be what a put of it would write.
async fn exact(table: &TestTable) -> dynasharp::Attributes {
    let stored = table.only_item().await;
    assert_eq!(
        canonical(&stored),
        canonical(&Task::from_item(&stored).unwrap().to_item().unwrap())
    );
    stored
}

#[tokio::test]
async fn a_key_takes_its_other_fields_from_the_item_even_in_a_race() {
    let (table, key) = one_task().await;
    let (done, other) =
        (table.update(&key).set(Task::STATE, "done"), table.beside.update(&key).set(Task::DUE, 9));
    let ((), requests) = raced(&table, done.send(), other.send()).await;
    assert_eq!(exact(&table).await["by_due_sk"], text("done#009"));
    assert_eq!(
        (&*requests[0].operation, &requests[0].json()["ConsistentRead"]),
        ("GetItem", &true.into())
    );

    table
        .client()
        .transact_write()
        .step(table.update(&key).set(Task::STATE, "late"))
        .send()
        .await
        .unwrap();
    let stored = exact(&table).await;
    assert_eq!([&stored["by_due_sk"], &stored["by_state_pk"]], [&text("late#009"), &text("late")]);
}

#[tokio::test]
async fn given_saves_the_read_and_is_checked() {
    let (table, key) = one_task().await;
    let done = || table.update(&key).set(Task::STATE, "done").no_reads();
    fails(done().send().await, ErrorKind::ReadRequired, &["given"]);
    fails(done().given(Task::DUE, 6).send().await, ErrorKind::ConditionFailed, &[]);
    done().given(Task::DUE, 5).send().await.unwrap();
    assert_eq!(exact(&table).await["by_due_sk"], text("done#005"));
    assert_eq!(table.faults.take_operations(), ["UpdateItem"; 2]);
}

#[tokio::test]
async fn an_item_leaves_a_sparse_index_and_returns() {
    let (table, key) = one_task().await;
    table
        .update(&key)
        .remove(Task::OWNER)
        .set(Task::REVIEWER, None)
        .no_reads()
        .send()
        .await
        .unwrap();
    let left = r#"{"pk":{"S":"PROJECT#p"},"sk":{"S":"TASK#001"},"project":{"S":"p"},"id":{"N":"1"},"state":{"S":"open"},"due":{"N":"5"},
        "by_due_pk":{"S":"p"},"by_due_sk":{"S":"open#005"},"by_state_pk":{"S":"open"}}"#;
    assert_eq!(exact(&table).await, item(left));
    table
        .update(&key)
        .set(Task::OWNER, "cy")
        .set(Task::REVIEWER, Task::STATE)
        .send()
        .await
        .unwrap();
    let stored = exact(&table).await;
    assert_eq!([&stored["by_owner_sk"], &stored["by_reviewer_pk"]], [&text("005"), &text("open")]);

    fails(
        table.update(&key).set(Task::TEAM, "").send().await,
        ErrorKind::InvalidValue,
        &["`team`", "0 bytes"],
    );
    fails(
        table.update(&key).set(Task::REVIEWER, "").send().await,
        ErrorKind::InvalidValue,
        &["`{reviewer}`", "0 bytes"],
    );
}

#[tokio::test]
async fn a_sum_of_fields_uses_the_operands_that_it_is_stored_beside() {
    let table = TestTable::of::<Sheet>().await;
    table.beside.put(&Sheet { a: 1, b: 2, ..Sheet::default() }).send().await.unwrap();
    let sum = table.update(Sheet::key(0)).set(Sheet::A, Sheet::A + Sheet::B).return_new();
    let other = table.beside.update(Sheet::key(0)).set(Sheet::B, 40);
    let (sheet, _) = raced(&table, sum.send(), other.send()).await;
    assert_eq!((sheet.a, sheet.b), (41, 40));
}

/// Runs `other` after `update` has read the item, and before its write arrives.
async fn raced<T>(
    table: &TestTable,
    update: impl Future<Output = dynasharp::Result<T>>,
    other: impl Future<Output = dynasharp::Result<()>>,
) -> (T, Vec<dynasharp::testing::SentRequest>) {
    let output = table.overtaken("UpdateItem", update, other).await.unwrap();
    let requests = table.faults.take_requests();
    assert_eq!(
        requests.iter().map(|sent| &sent.operation).collect::<Vec<_>>(),
        ["GetItem", "UpdateItem", "UpdateItem"]
    );
    (output, requests)
}
