//! `transact` with a closure.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use dynasharp::prelude::*;
use dynasharp::testing::Fault;
use dynasharp::{Error, Tx};

use crate::support::people::{User, load, owner, two_users, user};
use crate::support::{TestTable, embedded_only, fails};

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "DOCTOR#{id}", global_index(by_duty, partition_key = "DUTY#{on_call}"))]
struct Doctor {
    id: u32,
    on_call: bool,
}

#[derive(Debug, PartialEq)]
enum Refusal {
    Alone,
    Store(ErrorKind),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Store(error.kind())
    }
}

async fn two_doctors() -> TestTable {
    let table = TestTable::of::<Doctor>().await;
    table
        .beside
        .batch_write()
        .put_all([1, 2].map(|id| Doctor { id, on_call: true }))
        .send()
        .await
        .unwrap();
    table
}

async fn is_on_call(tx: &Tx, table: &Table, id: u32) -> Result<bool, Error> {
    Ok(tx.get(table.get(Doctor::key(id))).await?.is_some_and(|doctor| doctor.on_call))
}

async fn go_home(table: Table, id: u32) -> Result<(), Refusal> {
    let table = &table;
    let leave = table.client().transact(|tx| async move {
        if !is_on_call(&tx, table, 3 - id).await? {
            return Err(Refusal::Alone);
        }
        tx.step(table.update(Doctor::key(id)).set(Doctor::ON_CALL, false));
        Ok(())
    });
    leave.send().await
}

#[tokio::test]
async fn an_item_that_is_only_read_is_guarded_without_a_version() {
    let table = two_doctors().await;
    let other = async { Ok(tokio::spawn(go_home(table.beside.clone(), 2)).await.unwrap()) };
    assert_eq!(
        table.overtaken("TransactWriteItems", go_home(table.clone(), 1), other).await,
        Err(Refusal::Alone)
    );
    assert_eq!(table.faults.take_operations(), ["GetItem", "TransactWriteItems", "GetItem"]);
}

#[tokio::test]
async fn an_absent_item_is_guarded_too() {
    let table = &two_doctors().await;
    let stand_in = table.client().transact(|tx| async move {
        let is_needed = !is_on_call(&tx, table, 3).await?;
        tx.step(table.put(&Doctor { id: 4, on_call: is_needed }));
        Ok::<_, Error>(is_needed)
    });
    let third = table.beside.put(&Doctor { id: 3, on_call: true }).send();
    assert!(!table.overtaken("TransactWriteItems", stand_in.send(), third).await.unwrap());
}

#[tokio::test]
async fn a_result_without_writes_is_of_one_moment() {
    for refuses in [false, true] {
        let table = &two_doctors().await;
        let set = |id, on_call| table.beside.put(&Doctor { id, on_call });
        set(2, false).send().await.unwrap();
        let count = table.client().transact(|tx| async move {
            match (is_on_call(&tx, table, 1).await?, is_on_call(&tx, table, 2).await?) {
                (true, true) if refuses => Err(Refusal::Alone),
                both => Ok(both),
            }
        });
        let handover =
            table.beside.client().transact_write().step(set(1, false)).step(set(2, true));
        table.faults.script_for("GetItem", [Fault::Pass]);
        assert_eq!(
            table.overtaken("GetItem", count.send(), handover.send()).await,
            Ok((false, true))
        );
    }
}

#[tokio::test]
async fn a_steps_own_failure_is_the_error_and_is_not_tried_again() {
    let (table, runs) = (&two_users().await, &AtomicU32::new(0));
    let overdraw = table.client().transact(|tx| async move {
        runs.fetch_add(1, Relaxed);
        tx.get(table.get(User::key(1))).await?;
        tx.step(table.update(User::key(1)).add(User::CREDIT, 11));
        tx.step(table.update(User::key(2)).subtract(User::CREDIT, 11));
        Ok(())
    });
    assert_eq!(fails(overdraw.send().await, ErrorKind::OutOfRange, &[]).step(), Some(1));
    assert_eq!((runs.load(Relaxed), load(table, 1).await.credit), (1, 10));
}

#[tokio::test]
async fn it_gives_up_after_so_many_runs() {
    let (table, runs) = (&two_users().await, &AtomicU32::new(0));
    let outrun = table.client().transact(|tx| async move {
        runs.fetch_add(1, Relaxed);
        let own = tx.get(table.get(User::key(1))).await?.unwrap();
        table.beside.update(User::key(1)).add(User::CREDIT, 1).send().await?;
        assert_eq!(tx.get(table.get(User::key(1))).await?.as_ref(), Some(&own));
        tx.step(table.put(&User { credit: 0, ..own }));
        Ok(())
    });
    fails(outrun.max_attempts(3).send().await, ErrorKind::Contended, &[]);
    assert_eq!((runs.load(Relaxed), load(table, 1).await.credit), (3, 13));
}

#[tokio::test]
async fn a_get_by_a_unique_value_is_guarded_whether_it_finds_or_not() {
    let table = &two_users().await;
    let find_or_create = |id, email: &'static str| {
        let body = move |tx: Tx| async move {
            if let Some(found) = tx.get(table.get(User::by_email(email))).await? {
                return Ok::<_, Error>(found.id);
            }
            tx.step(table.create(&user(id, email)));
            Ok(id)
        };
        table.client().transact(body).send()
    };
    assert_eq!(
        (find_or_create(3, "a@x").await.unwrap(), find_or_create(3, "c@x").await.unwrap()),
        (1, 3)
    );
    assert_eq!(owner(table, "c@x").await, Some(3));
    let rival = table.beside.create(&user(5, "d@x")).send();
    assert_eq!(
        table.overtaken("TransactWriteItems", find_or_create(4, "d@x"), rival).await.unwrap(),
        5
    );
}

#[tokio::test]
async fn an_item_that_expires_meanwhile_is_read_again() {
    let table = &two_users().await;
    table.update(User::key(1)).set(User::UNTIL, table.clock.after(600)).send().await.unwrap();
    let copy = table.client().transact(|tx| async move {
        let credit = tx.get(table.get(User::key(1))).await?.map_or(0, |user| user.credit);
        table.clock.advance(700);
        tx.step(table.update(User::key(2)).add(User::CREDIT, credit));
        Ok::<_, Error>(credit)
    });
    assert_eq!((copy.send().await.unwrap(), load(table, 2).await.credit), (0, 10));
}

#[tokio::test]
async fn a_lost_reply_does_not_run_it_twice() {
    embedded_only!("it needs tokens");
    let table = &two_users().await;
    table.faults.script_for("TransactWriteItems", [Fault::DropAfter]);
    let double = table.client().transact(|tx| async move {
        let own = tx.get(table.get(User::key(1))).await?.unwrap();
        tx.step(table.update(User::key(1)).set(User::CREDIT, own.credit * 2));
        Ok::<_, Error>(())
    });
    double.send().await.unwrap();
    assert_eq!(load(table, 1).await.credit, 20);
}

#[tokio::test]
async fn every_call_can_be_spawned() {
    let table = two_users().await;
    let work = async |table: Table| -> Result<u64, Error> {
        let (table, schema) = (&table, Schema::new().including::<User>());
        let body = |tx: Tx| async move { tx.get(table.get(User::by_email("a@x"))).await };
        table.client().transact(body).once(table, "a").send().await?;
        table.client().transact_write().once(table, "b").send().await?;
        let mut own = table.get(User::by_email("a@x")).consistent().send().await?.unwrap();
        table.save(&mut own).send().await?;
        table.try_modify(User::key(1), |_| Ok::<_, Error>(())).send().await?;
        table.audit(&schema).send().await?;
        table.backfill(&schema).send().await?;
        table.query(User::partition(1)).delete_all().await
    };
    assert_eq!(tokio::spawn(work(table.clone())).await.unwrap().unwrap(), 1);
}

#[tokio::test]
async fn a_value_that_a_stale_claim_seemed_to_hold_is_guarded_as_free() {
    #[derive(Debug, DynamoEntity)]
    #[dynamo(partition_key = "CAT#{id}", unique(by_name, key = "NAME#{name}"))]
    struct Cat {
        id: u8,
        name: Option<String>,
    }
    let table = &TestTable::of::<Cat>().await;
    table.create(&Cat { id: 1, name: Some("Tom".into()) }).send().await.unwrap();
    table.seed(r#"{"pk":{"S":"CAT#001"},"id":{"N":"1"}}"#).await;
    let look = table.client().transact(|tx| async move {
        tx.step(table.put(&Cat { id: 2, name: None }));
        tx.get(table.get(Cat::by_name("Tom"))).await
    });
    let naming = table.beside.update(Cat::key(1)).set(Cat::NAME, "Tom").send();
    assert!(table.overtaken("TransactWriteItems", look.send(), naming).await.unwrap().is_some());
}
