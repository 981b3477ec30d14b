//! A constraint that is added to a table with items.

use dynasharp::prelude::*;

use crate::support::people::{User, claims, owner, user};
use crate::support::{TestTable, fails};

mod before {
    #[derive(dynasharp::DynamoEntity)]
    #[dynamo(partition_key = "USER#{id}", sort_key = "USER")]
    pub struct User {
        pub id: u32,
        pub org: String,
        pub email: String,
    }
}

#[tokio::test]
async fn audit_finds_what_is_missing_and_backfill_writes_it() {
    let (table, schema) = (TestTable::of::<User>().await, Schema::new().including::<User>());
    let old =
        |(id, email): (u32, &str)| before::User { id, org: "acme".into(), email: email.into() };
    let olds = [(1, "a@x"), (2, "b@x"), (3, "B@x"), (4, "none")].map(old);
    table.beside.batch_write().put_all(olds).send().await.unwrap();
    let findings = async || {
        let audit = table.audit(&schema).send().await.unwrap();
        [audit.missing_claims.count, audit.duplicates.count, audit.invalid.count]
    };
    assert_eq!(findings().await, [3, 1, 1]);
    assert_eq!(table.backfill(&schema).dry_run().send().await.unwrap().repaired, 4);
    table.apply(&schema).send().await.unwrap();
    assert_eq!(claims(&table).await, [""; 0]);

    let report = table.backfill(&schema).send().await.unwrap();
    assert_eq!((report.repaired, report.duplicates.count), (3, 1), "{report}");
    assert_eq!(findings().await, [0, 1, 1]);
    fails(table.create(&user(5, "a@x")).send().await, ErrorKind::NotUnique, &[]);

    // The duplicate gives up a value whose claim is another's.
    let winner = owner(&table, "b@x").await.unwrap();
    table.update(User::key(5 - winner)).set(User::EMAIL, "c@x").send().await.unwrap();
    assert_eq!(owner(&table, "b@x").await, Some(winner));
    assert_eq!(findings().await, [0, 0, 1]);
    assert_eq!(table.backfill(&schema).send().await.unwrap().repaired, 0);
}

#[tokio::test]
async fn a_backfill_claims_nothing_for_a_value_that_has_gone() {
    let (table, schema) = (TestTable::of::<User>().await, Schema::new().including::<User>());
    table
        .beside
        .put(&before::User { id: 1, org: "acme".into(), email: "a@x".into() })
        .send()
        .await
        .unwrap();
    let change = table.beside.update(before::User::key(1)).set(before::User::EMAIL, "b@x").send();
    table.overtaken("TransactWriteItems", table.backfill(&schema).send(), change).await.unwrap();
    assert_eq!(claims(&table).await, ["EMAIL#b@x"]);
}

#[test]
fn the_snapshot_asks_for_a_backfill() {
    let (earlier, now) =
        (Schema::new().including::<before::User>(), Schema::new().including::<User>());
    let changes = now.breaking_changes(&earlier.to_snapshot().unwrap()).unwrap();
    assert!(
        changes.iter().any(|change| change.contains("`by_email`") && change.contains("backfill"))
    );
    assert_eq!(now.breaking_changes(&now.to_snapshot().unwrap()).unwrap(), [""; 0]);
}
