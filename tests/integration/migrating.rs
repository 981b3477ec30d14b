//! `migrate`, alone, beside writers, and stopped.

use std::time::{Duration, SystemTime};

use dynasharp::admin::BackfillCheckpoint;
use dynasharp::prelude::*;
use dynasharp::testing::Fault;
use futures_util::FutureExt;

use crate::support::{TestTable, canonical, embedded_only, fails, number, text};

#[derive(Clone, Debug, PartialEq, DynamoValue)]
struct Address {
    city: String,
}

#[derive(Clone, Debug, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "account-{id:raw}", unique(by_email, key = "EMAIL#{email}"))]
struct Old {
    id: u32,
    email: String,
    euros: u32,
    address: Address,
    #[dynamo(created_at)]
    since: Option<SystemTime>,
    #[dynamo(ttl)]
    until: Option<SystemTime>,
    #[dynamo(version)]
    version: u64,
}

macro_rules! new {
    ($name:ident, $key:literal) => {
        #[derive(Clone, Debug, PartialEq, DynamoEntity)]
        #[dynamo(partition_key = $key, may_share_keys, unique(by_email, key = "EMAIL#{email}"))]
        struct $name {
            id: u32,
            email: String,
            cents: u32,
            home: Address,
            #[dynamo(created_at)]
            since: Option<SystemTime>,
            #[dynamo(version)]
            version: u64,
        }

        impl From<Old> for $name {
            fn from(Old { id, email, euros, address, .. }: Old) -> Self {
                Self { id, email, cents: euros * 100, home: address, since: None, version: 0 }
            }
        }
    };
}
new!(Moved, "ACCOUNT#{id}");
new!(Stayed, "account-{id:raw}");

fn old(id: u32) -> Old {
    let (email, address) = (format!("{id}@example.com"), Address { city: "Oslo".into() });
    Old { id, email, euros: id, address, since: None, until: None, version: 0 }
}

async fn accounts(count: u32) -> TestTable {
    let table = TestTable::of::<Old>().await;
    for id in 1..=count {
        table.beside.create(&old(id)).send().await.unwrap();
    }
    table
}

fn stored_key(key: &str) -> Item {
    Item::from_iter([("pk", text(key))])
}

macro_rules! in_place_and_moving {
    ($($module:ident: $new:ident, $key:literal;)*) => {$(mod $module {
        use super::*;

        async fn cents(table: &TestTable) -> Vec<(u32, u32)> {
            let audit = table.beside.audit(&Schema::new().including::<$new>()).send().await.unwrap();
            assert!(audit.is_clean(), "{audit}");
            let mut all = Vec::from_iter(table.beside.scan::<$new>().all().await.unwrap().iter().map(|new| (new.id, new.cents)));
            all.sort_unstable();
            all
        }

        #[tokio::test]
        async fn unknown_attributes_the_first_stamp_and_claims_are_kept() {
            let table = accounts(1).await;
            let untyped = table.beside.with_partition_key("pk");
            let theirs = untyped.update(stored_key("account-1")).set(Item::attribute("theirs"), number(7));
            theirs.set(Item::attribute("address").key("floor"), number(3)).send().await.unwrap();
            let before = table.get(Old::key(1_u32)).send().await.unwrap().unwrap();

            let rehearsal = table.migrate(<$new>::from as fn(Old) -> _).dry_run().send().await.unwrap();
            assert_eq!((rehearsal.migrated, table.get(Old::key(1_u32)).send().await.unwrap()), (1, Some(before.clone())));
            for migrated in [1, 0] {
                let report = table.migrate(|old: Old| $new::from(old)).send().await.unwrap();
                assert_eq!((report.migrated, report.failed.count), (migrated, 0), "{report}");
            }
            let after = table.get($new::by_email("1@example.com")).send().await.unwrap().unwrap();
            assert_eq!((after.cents, after.since, after.version), (100, before.since, before.version + 1));
            let item = untyped.get(stored_key($key)).send().await.unwrap().unwrap();
            assert_eq!((&item["theirs"], &item["home"].as_m().unwrap()["floor"]), (&number(7), &number(3)));
            assert_eq!((item.get("euros"), table.stored().await.len()), (None, 2));
        }

        #[tokio::test]
        async fn a_write_or_a_delete_that_comes_between_stands() {
            let migrate = |table: &TestTable| table.migrate(|old: Old| $new::from(old)).send();
            let table = accounts(1).await;
            let untyped = table.beside.with_partition_key("pk");
            let write = untyped.update(stored_key("account-1")).set(Item::attribute("euros"), number(5)).send();
            table.overtaken("TransactWriteItems", migrate(&table), write).await.unwrap();
            assert_eq!(cents(&table).await, [(1, 500)]);

            let table = accounts(1).await;
            let report = table.overtaken("TransactWriteItems", migrate(&table), table.beside.delete(Old::key(1_u32)).send()).await.unwrap();
            assert_eq!((report.migrated, table.stored().await.len()), (0, 0));

            let table = accounts(1).await;
            let rival = table.beside.migrate(|old: Old| $new::from(old)).send();
            let report = table.overtaken("TransactWriteItems", migrate(&table), rival).await.unwrap();
            assert_eq!((report.migrated, report.failed.count, cents(&table).await), (0, 0, vec![(1, 100)]));
        }

        #[tokio::test]
        async fn it_can_stop_at_any_request_and_run_again() {
            embedded_only!("requests stay in flight");
            for last in [Fault::DropBefore, Fault::DropAfter, Fault::Late(Duration::from_millis(20))] {
                for passing in 0..4 {
                    let table = accounts(3).await;
                    let script = std::iter::repeat_n(Fault::Pass, passing).chain([last.clone()]);
                    table.faults.script(script.chain(std::iter::repeat_n(Fault::Stall, 8)));
                    let mut run = table.migrate(|old: Old| $new::from(old)).parallel(1).send().boxed();
                    while table.faults.unused() > 8 && (&mut run).now_or_never().is_none() {
                        tokio::time::sleep(Duration::from_millis(1)).await;
                    }
                    tokio::time::timeout(Duration::from_millis(5), run).await.unwrap_err();
                    let report = table.beside.migrate(|old: Old| $new::from(old)).send().await.unwrap();
                    table.faults.wait_for_late_requests().await;
                    assert_eq!((report.failed.count, cents(&table).await), (0, vec![(1, 100), (2, 200), (3, 300)]));
                }
            }
        }

        #[tokio::test]
        async fn no_deposit_is_lost_or_doubled_among_writers_and_faults() {
            embedded_only!("it needs concurrent requests");
            let table = accounts(12).await;
            table.faults.randomize(21, 0.2);
            let deposits = async |id: u32| {
                for _ in 0..10 {
                    let to_old = table.beside.update(Old::key(id)).add(Old::EUROS, 1).condition(Old::EUROS.exists());
                    if to_old.send().await.is_err() {
                        table.beside.update($new::key(id)).add($new::CENTS, 100).send().await.unwrap();
                    }
                }
            };
            let migrate = async || {
                while !table.migrate(|old: Old| $new::from(old)).send().await.is_ok_and(|report| report.migrated == 0) {}
            };
            tokio::join!(migrate(), migrate(), futures_util::future::join_all((1..=12).map(deposits)));
            table.faults.wait_for_late_requests().await;
            assert_eq!(cents(&table).await, Vec::from_iter((1..=12).map(|id| (id, (id + 10) * 100))));
        }
    })*};
}
in_place_and_moving! {
    in_place: Stayed, "account-1";
    moving: Moved, "ACCOUNT#0000000001";
}

#[tokio::test]
async fn an_item_that_cannot_be_migrated_stays_and_is_reported() {
    let table = accounts(5).await;
    let untyped = table.beside.with_partition_key("pk");
    table
        .create(&Moved { email: "other@example.com".into(), ..old(1).into() })
        .send()
        .await
        .unwrap();
    untyped
        .update(stored_key("account-2"))
        .set(Item::attribute("euros"), text("many"))
        .send()
        .await
        .unwrap();
    untyped
        .update(stored_key("account-3"))
        .set(Item::attribute("cents"), text("theirs"))
        .send()
        .await
        .unwrap();
    table
        .update(Old::key(5_u32))
        .set(Old::UNTIL, SystemTime::now() + Duration::from_secs(60))
        .send()
        .await
        .unwrap();
    table.clock.advance(120);
    let contents =
        async || std::collections::BTreeSet::from_iter(table.stored().await.iter().map(canonical));
    let before = contents().await;

    let report = table
        .try_migrate(|old: Old| if old.id == 4 { Err("not four") } else { Ok(Moved::from(old)) })
        .send()
        .await
        .unwrap();
    assert_eq!((report.migrated, report.failed.count, contents().await), (0, 4, before));
    for reason in ["an item with this key exists", "euros", "has a value here already", "not four"]
    {
        assert!(report.to_string().contains(reason), "{report}");
    }
}

#[derive(Clone, Debug, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "TAG#{id}")]
struct Tag {
    id: uuid::Uuid,
    weight: u32,
}

#[derive(DynamoEntity)]
#[dynamo(partition_key = "TAG#{id}", may_share_keys)]
struct NotedTag {
    id: uuid::Uuid,
    weight: u32,
    note: Option<String>,
}

#[derive(DynamoEntity)]
#[dynamo(partition_key = "TAG#{id}", may_share_keys)]
struct TagInGrams {
    id: uuid::Uuid,
    grams: u32,
}

#[tokio::test]
async fn a_key_is_respelled_and_no_value_is_converted_twice() {
    let (table, id) = (TestTable::of::<Tag>().await, uuid::Uuid::from_u128(0xabc));
    table
        .seed(&format!(
            r#"{{"pk": {{"S": "TAG#{0:X}"}}, "id": {{"S": "{0:X}"}}, "weight": {{"N": "2"}}}}"#,
            id
        ))
        .await;
    assert_eq!(table.migrate(|tag: Tag| tag).send().await.unwrap().migrated, 1);
    assert_eq!(table.only_item().await, Tag { id, weight: 2 }.to_item().unwrap());

    let noted =
        |Tag { id, weight }| NotedTag { id, weight: weight * 1000, note: Some("grams".into()) };
    let unmarked =
        table.migrate(|tag: Tag| Tag { weight: tag.weight * 1000, ..tag }).send().await.unwrap();
    for report in [unmarked, table.migrate(noted).send().await.unwrap()] {
        assert!(report.migrated == 0 && report.to_string().contains("converted twice"), "{report}");
    }
    for _ in 0..2 {
        table
            .migrate(|Tag { id, weight }| TagInGrams { id, grams: weight * 1000 })
            .send()
            .await
            .unwrap();
        assert_eq!(table.only_item().await["grams"], number(2000));
    }
}

#[tokio::test(start_paused = true)]
async fn it_keeps_its_rate_and_resumes_from_a_checkpoint() {
    embedded_only!("the clock is paused");
    let table = TestTable::of::<Tag>().await;
    table
        .batch_write()
        .put_all((0..50).map(|id| Tag { id: uuid::Uuid::from_u128(id), weight: 1 }))
        .send()
        .await
        .unwrap();
    let in_grams = |Tag { id, weight }| TagInGrams { id, grams: weight * 1000 };
    let mut kept = String::new();
    let stopped = table
        .migrate(in_grams)
        .rate_limit(10)
        .timeout(Duration::from_millis(2500))
        .on_progress(|report| kept = report.checkpoint.as_ref().unwrap().to_plain());
    fails(stopped.send().await, ErrorKind::Timeout, &[]);

    let checkpoint = BackfillCheckpoint::from_plain(&kept).unwrap();
    fails(
        table.migrate(|tag: Tag| tag).resume(checkpoint.clone()).send().await,
        ErrorKind::InvalidCursor,
        &[],
    );
    let report = table.migrate(in_grams).resume(checkpoint).send().await.unwrap();
    assert_eq!((report.scanned, report.migrated, report.checkpoint), (20, 20, None));
    assert!(table.stored().await.iter().all(|item| item["grams"] == number(1000)));
}

#[tokio::test]
async fn a_new_field_keeps_its_writers_value_and_hides_no_old_item() {
    #[derive(DynamoEntity)]
    #[dynamo(partition_key = "SHOP#{id}")]
    struct Before {
        id: u8,
        address: Address,
        floors: Option<u8>,
        #[dynamo(created_at, with = dynasharp::convert::EpochSeconds)]
        since: SystemTime,
    }
    #[derive(Debug, PartialEq, DynamoValue)]
    struct Place {
        city: String,
        country: Option<String>,
    }
    #[derive(Debug, PartialEq, DynamoEntity)]
    #[dynamo(partition_key = "SHOP#{id}", may_share_keys)]
    struct After {
        id: u8,
        address: Place,
        slug: Option<String>,
        nick: Option<String>,
        #[dynamo(created_at, rename = "since_ms", with = dynasharp::convert::EpochMillis)]
        since: Option<SystemTime>,
    }
    let table = TestTable::of::<Before>().await;
    for (id, rest) in [
        (1, r#", "country": {"S": "DE"}}}, "nick": {"S": "theirs"}"#),
        (2, r#"}}, "floors": {"N": "1.5"}"#),
    ] {
        let start = format!(
            r#""pk": {{"S": "SHOP#00{id}"}}, "id": {{"N": "{id}"}}, "since": {{"N": "1700000000"}}"#
        );
        table
            .seed(&format!(r#"{{{start}, "address": {{"M": {{"city": {{"S": "Bonn"}}{rest}}}"#))
            .await;
    }
    let convert = |Before { id, address, .. }| {
        let address = Place { city: address.city, country: Some("US".into()) };
        After { id, address, slug: Some("made".into()), nick: None, since: None }
    };
    for migrated in [1, 0] {
        let report = table.migrate(convert).send().await.unwrap();
        assert_eq!((report.migrated, report.failed.count), (migrated, 1), "{report}");
    }
    let expected = After {
        id: 1,
        address: Place { city: "Bonn".into(), country: Some("DE".into()) },
        slug: Some("made".into()),
        nick: Some("theirs".into()),
        since: Some(SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000)),
    };
    assert_eq!(table.get(After::key(1_u8)).send().await.unwrap(), Some(expected));
}
