//! Unique values, through every verb.

use dynasharp::prelude::*;
use dynasharp::testing::Fault;

use crate::support::people::{Member, Robot, User, claims, load, owner, two_users, user};
use crate::support::{TestTable, canonical, embedded_only, fails, item};

#[tokio::test]
async fn no_verb_gives_a_value_a_second_owner() {
    let table = two_users().await;
    let (key, mut taken) = (User::key(2), User { email: "A@X".into(), ..load(&table, 2).await });
    let upsert = |id| table.upsert(User::key(id)).set(User::ORG, "acme").set(User::EMAIL, "a@x");
    let results = [
        table.create(&user(3, "A@x")).send().await.map(drop),
        table.put(&user(3, "a@x")).send().await.map(drop),
        table.put(&taken).send().await.map(drop),
        table.put(&Member::User(taken.clone())).send().await,
        table.save(&mut taken).send().await,
        table.update(&key).set(User::EMAIL, "a@x").send().await,
        table.update(&key).set(User::EMAIL, "a@x").return_new().send().await.map(drop),
        upsert(2).send().await,
        upsert(3).send().await,
        table.modify(&key, |user| user.email = "a@X".into()).send().await.map(drop),
    ];
    for result in results {
        let error = fails(result, ErrorKind::NotUnique, &["User", "by_email"]);
        assert_eq!((error.constraint(), error.step()), (Some("by_email"), None));
        assert!(!format!("{error:?}").contains("@"));
    }
    let steps = table.client().transact_write().step(table.check(User::key(1)));
    let error =
        fails(steps.step(table.create(&user(3, "b@x"))).send().await, ErrorKind::NotUnique, &[]);
    assert_eq!(error.step(), Some(1));
    let twins = [3, 4].map(|id| table.create(&user(id, "c@x")));
    fails(
        table.client().transact_write().steps(twins).send().await,
        ErrorKind::NotUnique,
        &["step 1"],
    );

    let robot = Robot { name: "r".into(), address: "B@x".into() };
    fails(table.create(&robot).send().await, ErrorKind::NotUnique, &["by_address"]);
    assert_eq!(claims(&table).await, ["EMAIL#a@x", "EMAIL#b@x"]);
    assert_eq!(table.scan::<Member>().count().await.unwrap(), 2);
}

#[tokio::test]
async fn every_verb_moves_the_claim_with_the_value() {
    let (table, key) = (two_users().await, User::key(1));
    let has = async |email: &str| {
        assert_eq!(claims(&table).await, ["EMAIL#b@x".to_owned(), format!("EMAIL#{email}")]);
        assert_eq!(owner(&table, &email.to_uppercase()).await, Some(1));
    };
    let updated = table.update(&key).set(User::EMAIL, "c@x").return_new().send().await.unwrap();
    assert_eq!(updated, load(&table, 1).await);
    has("c@x").await;
    let old = table.put(&User { email: "d@x".into(), ..updated.clone() }).return_old().send().await;
    assert_eq!(old.unwrap(), Some(updated));
    has("d@x").await;
    let mut own = table.modify(&key, |user| user.email = "e@x".into()).send().await.unwrap();
    has("e@x").await;
    own.email = "f@x".into();
    table.save(&mut own).send().await.unwrap();
    has("f@x").await;
    table.upsert(&key).set(User::ORG, "acme").set(User::EMAIL, "G@x").send().await.unwrap();
    has("g@x").await;
    table.update(&key).set(User::EMAIL, "g@X").send().await.unwrap();
    has("g@x").await;
    table.delete(&key).send().await.unwrap();
    table.delete(Member::key(User::key(2))).send().await.unwrap();
    assert_eq!(table.stored().await, []);
    assert_eq!(owner(&table, "g@x").await, None);
}

#[tokio::test]
async fn a_constraint_of_several_fields_is_sparse_and_keeps_its_values_apart() {
    let table = TestTable::of::<User>().await;
    let create = |id, org: &str, handle: Option<&str>| {
        let (org, handle) = (org.into(), handle.map(Into::into));
        table.create(&User { org, handle, ..user(id, &format!("{id}@x")) }).send()
    };
    let distinct =
        [("a", None), ("a", None), ("a", Some("")), ("a#b", Some("c")), ("a", Some("b#c"))];
    for (id, (org, handle)) in (0..).zip(distinct) {
        create(id, org, handle).await.unwrap();
    }
    fails(create(9, "a", Some("b#c")).await, ErrorKind::NotUnique, &["by_handle"]);
    assert_eq!(table.get(User::by_handle("a#b", "c")).send().await.unwrap().unwrap().id, 3);
    assert_eq!(table.get(User::by_handle("a", None::<String>)).send().await.unwrap(), None);
    table.update(User::key(4)).remove(User::HANDLE).send().await.unwrap();
    create(9, "a", Some("b#c")).await.unwrap();

    let long = "h".repeat(5000);
    create(10, "a", Some(&long)).await.unwrap();
    fails(create(11, "a", Some(&long)).await, ErrorKind::NotUnique, &[]);
    assert_eq!(table.get(User::by_handle("a", &*long)).send().await.unwrap().unwrap().id, 10);
}

#[tokio::test]
async fn a_write_that_touches_no_unique_field_is_one_request() {
    let table = two_users().await;
    let mut own = load(&table, 1).await;
    own.version = table.put(&User { credit: 1, ..own.clone() }).send().await.unwrap();
    table.save(&mut own).send().await.unwrap();
    table.update(User::key(1)).add(User::CREDIT, 1).send().await.unwrap();
    table.update(User::key(1)).set(User::UNTIL, table.clock.after(86_400)).send().await.unwrap();
    assert_eq!(
        table.faults.take_operations(),
        ["PutItem", "UpdateItem", "UpdateItem", "UpdateItem"]
    );

    let new = table.create(&user(3, "c@x")).return_new().send().await.unwrap();
    table.delete(&new).send().await.unwrap();
    assert_eq!(table.faults.take_operations(), ["TransactWriteItems"; 2]);
}

#[tokio::test]
async fn two_items_swap_values_in_one_transaction() {
    let table = two_users().await;
    let swap = [(1, "b@x"), (2, "a@x")]
        .map(|(id, email)| table.update(User::key(id)).set(User::EMAIL, email));
    table.client().transact_write().steps(swap).send().await.unwrap();
    assert_eq!((owner(&table, "a@x").await, owner(&table, "b@x").await), (Some(2), Some(1)));

    let robot = Robot { name: "r".into(), address: "a@x".into() };
    let handover =
        table.client().transact_write().step(table.create(&robot)).step(table.delete(User::key(2)));
    handover.send().await.unwrap();
    assert_eq!(owner(&table, "a@x").await, None);
    assert_eq!(table.get(Robot::by_address("A@x")).send().await.unwrap(), Some(robot));
    fails(table.create(&user(2, "a@x")).send().await, ErrorKind::NotUnique, &[]);
}

#[tokio::test]
async fn a_claim_without_a_rightful_owner_blocks_nobody() {
    let table = two_users().await;
    let raw = table.beside.with_keys("pk", "sk");
    let key = |id: u32| {
        Item::from(item(&format!(r#"{{"pk":{{"S":"USER#{id:010}"}},"sk":{{"S":"USER"}}}}"#)))
    };
    raw.delete(key(1)).send().await.unwrap();
    raw.update(key(2)).set(Item::attribute("email"), "z@x").send().await.unwrap();
    assert_eq!((owner(&table, "a@x").await, owner(&table, "b@x").await), (None, None));

    table.create(&Robot { name: "r".into(), address: "b@x".into() }).send().await.unwrap();
    let take = table.modify(User::key(2), |user| user.email = "a@x".into());
    take.max_attempts(1).send().await.unwrap();
    assert_eq!(owner(&table, "a@x").await, Some(2));
}

#[tokio::test]
async fn a_value_is_free_once_its_owner_has_expired() {
    let table = TestTable::of::<Member>().await;
    for (id, email) in [(1, "a@x"), (2, "b@x")] {
        let until = Some(table.clock.after(60));
        table.create(&User { until, ..user(id, email) }).send().await.unwrap();
    }
    table.update(User::key(2)).set(User::UNTIL, table.clock.after(600)).send().await.unwrap();
    table.clock.advance(120);
    assert_eq!(table.get(User::by_email("a@x")).send().await.unwrap(), None);
    assert!(table.get(User::by_email("a@x")).include_expired().send().await.unwrap().is_some());
    fails(table.create(&user(3, "b@x")).send().await, ErrorKind::NotUnique, &[]);
    table.create(&Robot { name: "r".into(), address: "a@x".into() }).send().await.unwrap();

    let revive = table.update(User::key(1)).remove(User::UNTIL).include_expired();
    fails(revive.send().await, ErrorKind::NotUnique, &[]);
    table.delete(User::key(1)).include_expired().send().await.unwrap();
    assert!(table.get(Robot::by_address("a@x")).send().await.unwrap().is_some());
}

#[tokio::test]
async fn a_writer_that_is_overtaken_releases_what_the_item_has_by_then() {
    let table = two_users().await;
    let set = |table: &Table, email| table.update(User::key(1)).set(User::EMAIL, email).send();
    table
        .overtaken("TransactWriteItems", set(&table, "c@x"), set(&table.beside, "d@x"))
        .await
        .unwrap();
    assert_eq!(claims(&table).await, ["EMAIL#b@x", "EMAIL#c@x"]);

    let rival = table.beside.create(&user(3, "e@x")).send();
    fails(
        table.overtaken("TransactWriteItems", set(&table, "e@x"), rival).await,
        ErrorKind::NotUnique,
        &[],
    );
}

#[tokio::test]
async fn a_get_follows_a_value_that_changes_hands() {
    let table = two_users().await;
    let swap = [(1, "b@x"), (2, "a@x")]
        .map(|(id, email)| table.beside.update(User::key(id)).set(User::EMAIL, email));
    let swap = table.beside.client().transact_write().steps(swap).send();
    table.faults.script_for("GetItem", [Fault::Pass]);
    let found = table
        .overtaken("GetItem", table.get(User::by_email("a@x")).consistent().send(), swap)
        .await;
    assert_eq!(found.unwrap().unwrap().id, 2);
}

#[tokio::test]
async fn a_lost_reply_is_asked_for_again() {
    embedded_only!("it needs tokens");
    let table = two_users().await;
    table.faults.script_for("TransactWriteItems", [Fault::DropAfter]);
    table.update(User::key(1)).set(User::EMAIL, "c@x").add(User::CREDIT, 1).send().await.unwrap();
    assert_eq!((load(&table, 1).await.credit, owner(&table, "c@x").await), (11, Some(1)));
}

#[tokio::test]
async fn claims_count_towards_a_transactions_limit() {
    let table = TestTable::of::<User>().await;
    let creates = (0..51).map(|id| table.create(&user(id, &format!("{id}@x"))));
    let sent = table.client().transact_write().steps(creates).send().await;
    fails(sent, ErrorKind::InvalidRequest, &["claims", "102"]);
}

#[tokio::test]
async fn a_batch_of_a_set_refuses_a_member_with_rules() {
    let table = two_users().await;
    let robot = Member::Robot(Robot { name: "r".into(), address: "a@x".into() });
    fails(
        table.batch_write().put_all([robot]).send().await,
        ErrorKind::InvalidRequest,
        &["unique"],
    );
    let delete = table.batch_write().delete_all([Member::key(User::key(1))]);
    fails(delete.send().await, ErrorKind::InvalidRequest, &["unique"]);
    assert_eq!(table.faults.take_operations(), [""; 0]);
}

#[tokio::test]
async fn claims_keep_their_stored_form() {
    let golden: Vec<_> =
        include_str!("../../golden/claims-format-1.jsonl").lines().map(item).collect();
    let table = TestTable::of::<User>().await;
    let handle = Some("a#b".to_owned());
    table.create(&User { handle, ..user(1, "Straße@x") }).send().await.unwrap();
    let is_claim = |item: &&dynasharp::Attributes| item.contains_key("$owner");
    let mut stored: Vec<_> = table.stored().await.iter().filter(is_claim).map(canonical).collect();
    stored.sort();
    assert_eq!(stored, golden.iter().map(canonical).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_callers_token_goes_with_one_body() {
    let table = two_users().await;
    let moved = User { email: "c@x".into(), ..load(&table, 1).await };
    table
        .client()
        .transact_write()
        .step(table.put(&moved))
        .token(table.name())
        .send()
        .await
        .unwrap();
    assert_eq!(table.faults.take_operations(), ["GetItem", "TransactWriteItems"]);
}
