//! `once`.

use std::time::Duration;

use dynasharp::prelude::*;
use dynasharp::testing::Fault;
use dynasharp::{Error, TransactionOnce};

use crate::support::people::{Member, Robot, User, load, two_users};
use crate::support::{Sender, TestTable, canonical, fails, item, number};

const DAY: u64 = 86_400;

fn spend(table: &Table, amount: u32, name: &str) -> TransactionOnce {
    let step = table.update(User::key(1)).subtract(User::CREDIT, amount);
    table.client().transact_write().step(step).once(table, name)
}

#[tokio::test]
async fn a_repeat_changes_nothing_even_where_it_would_now_fail() {
    let table = &two_users().await;
    fails(spend(table, 11, "a").send().await, ErrorKind::OutOfRange, &["step 0"]);
    let first = spend(table, 6, "a");
    assert_eq!(first.clone().send().await.unwrap(), Once::Applied(()));
    assert_eq!(first.send().await.unwrap(), Once::Repeat);
    let elsewhere = &Sender::ThroughSdk.client(&table.config).table(table.name());
    for amount in [1, 6] {
        assert_eq!(spend(elsewhere, amount, "a").send().await.unwrap(), Once::Repeat);
    }
    let closure = |name, amount| {
        let body = move |tx: dynasharp::Tx| async move {
            let own = tx.get(table.get(User::key(1))).await?.ok_or("gone")?;
            let left = own.credit.checked_sub(amount).ok_or("too poor")?;
            tx.step(table.update(User::key(1)).set(User::CREDIT, left));
            Ok::<_, Box<dyn std::error::Error>>(left)
        };
        table.client().transact(body).once(table, name).send()
    };
    assert_eq!(
        (closure("a", 1).await.unwrap(), closure("a", 6).await.unwrap()),
        (Once::Repeat, Once::Repeat)
    );
    assert_eq!(closure("b", 6).await.unwrap_err().to_string(), "too poor");
    assert_eq!(closure("b", 1).await.unwrap(), Once::Applied(3));
    assert_eq!(load(table, 1).await.credit, 3);
    assert_eq!(table.scan::<Member>().all().await.unwrap().len(), 2);
    assert!(table.audit(&Schema::new().including::<Member>()).send().await.unwrap().is_clean());
}

#[tokio::test]
async fn our_own_lost_attempt_reads_as_applied() {
    let table = &two_users().await;
    let lose = |first| {
        table.faults.script_for(
            "TransactWriteItems",
            [first, Fault::DropBefore, Fault::DropBefore, Fault::DropBefore],
        )
    };
    lose(Fault::DropAfter);
    assert_eq!(spend(table, 1, "a").send().await.unwrap(), Once::Applied(()));
    lose(Fault::DropAfter);
    let closure = table.client().transact(|tx| async move {
        tx.step(table.update(User::key(1)).subtract(User::CREDIT, 1));
        Ok::<_, Error>("done")
    });
    assert_eq!(closure.once(table, "b").send().await.unwrap(), Once::Applied("done"));
    lose(Fault::DropBefore);
    assert_eq!(spend(table, 1, "b").send().await.unwrap(), Once::Repeat);
    lose(Fault::DropBefore);
    fails(spend(table, 1, "c").send().await, ErrorKind::OutcomeUnknown, &[]);
    assert_eq!(load(table, 1).await.credit, 8);
}

#[tokio::test]
async fn a_receipt_counts_for_its_time() {
    let table = &two_users().await;
    let brief = || spend(table, 1, "brief").remember_for(Duration::from_secs(60)).send();
    assert_eq!((brief().await.unwrap(), brief().await.unwrap()), (Once::Applied(()), Once::Repeat));
    table.clock.advance(62);
    assert_eq!(brief().await.unwrap(), Once::Applied(()));
    assert_eq!(table.faults.take_operations(), ["TransactWriteItems"; 3]);
    fails(spend(table, 1, "").send().await, ErrorKind::InvalidRequest, &["name"]);
}

#[tokio::test]
async fn a_receipt_has_the_tables_ttl_and_keeps_its_stored_form() {
    let table = TestTable::of::<Member>().await;
    let robot = Robot { name: "r".into(), address: "r@x".into() };
    let earliest = table.clock.after(30 * DAY as i64).as_second();
    let send =
        |name| table.client().transact_write().step(table.put(&robot)).once(&table, name).send();
    send("event#1").await.unwrap();
    let mut receipt =
        table.stored().await.into_iter().find(|item| item.contains_key("$until")).unwrap();
    let until: i64 = receipt["$until"].as_n().unwrap().parse().unwrap();
    assert!((earliest..earliest + 600).contains(&until) && receipt["until"] == number(until));

    let text = include_str!("../golden/receipt-format-1.json");
    let golden = item(text);
    receipt.extend(
        ["$attempt", "$until", "until"].map(|name| (name.to_owned(), golden[name].clone())),
    );
    assert_eq!(canonical(&receipt), canonical(&golden));
    table.seed(&text.replace("event#1", "event#2")).await;
    assert_eq!(send("event#2").await.unwrap(), Once::Repeat);
}
