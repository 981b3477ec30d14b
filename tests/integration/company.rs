//! Writes beside other writers, and lost and late requests.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use dynasharp::prelude::*;
use dynasharp::testing::Fault;
use jiff::Timestamp;
use serde_json::json;

use crate::support::shop::{Order, Product, Shop, order, product};
use crate::support::{SENDERS, Sender, TestTable, embedded_only, fails, scripted};

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "LOCK#{name}", sort_key = "LOCK")]
struct Lock {
    name: String,
    holder: String,
    #[dynamo(ttl)]
    until: Option<Timestamp>,
    #[dynamo(version)]
    version: i32,
}

fn lock(holder: &str, until: Option<Timestamp>) -> Lock {
    Lock { name: "nightly".into(), holder: holder.into(), until, version: 0 }
}

async fn stock(shop: &TestTable) -> Option<u32> {
    let tea = shop.beside.get(Product::key("tea")).consistent().send().await.unwrap();
    tea.map(|tea| tea.stock)
}

#[tokio::test]
async fn a_version_does_not_come_round_again_by_any_route() {
    let table = TestTable::of::<Lock>().await;
    let (key, mut versions) = (Lock::key("nightly"), BTreeSet::new());
    for route in 0..14 {
        let soon = Some(table.clock.after(100));
        let mut stale = lock("a", soon);
        stale.version = table.create(&stale).send().await.unwrap();
        match route % 2 {
            0 => table.clock.advance(101),
            _ => table.delete(&key).send().await.unwrap(),
        }
        let (new, upsert) = (lock("b", None), table.upsert(&key).set(Lock::HOLDER, "b"));
        match route / 2 {
            0 => drop(
                table.create(&Lock { version: stale.version - 1, ..new }).send().await.unwrap(),
            ),
            1 => drop(table.put(&new).send().await.unwrap()),
            2 => upsert.send().await.unwrap(),
            3 => drop(upsert.return_old().send().await.unwrap()),
            4 => table.client().transact_write().step(upsert).send().await.unwrap(),
            5 => drop(table.create(&new).exactly_once().send().await.unwrap()),
            _ => {
                let loaded = Lock { version: stale.version - 1, ..new };
                table.batch_write().ignore_version().put_all([loaded]).send().await.unwrap();
            }
        }
        let error = fails(table.put(&stale).send().await, ErrorKind::VersionConflict, &[]);
        let current: Lock = error.stored().unwrap();
        assert!((1..1 << 30).contains(&current.version) && current.holder == "b");
        assert!(versions.insert(current.version) && versions.insert(stale.version));
        table.delete(&current).send().await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn no_two_attempts_carry_one_first_version() {
    let (table, faults) = scripted(Sender::Direct);
    let versions = |path: &str| {
        let sent = faults.take_requests();
        Vec::from_iter(
            sent.iter().filter_map(|request| request.json().pointer(path).map(ToString::to_string)),
        )
    };
    faults.script([Fault::DropBefore, Fault::ServerErrorBefore, Fault::reply("{}")]);
    table.batch_write().ignore_version().put_all([lock("a", None)]).send().await.unwrap();
    let sent = versions("/RequestItems/Shop/0/PutRequest/Item/version/N");
    assert_eq!(BTreeSet::from_iter(sent).len(), 3);

    // Each lost reply is followed by a read, which finds nothing.
    faults.script([Fault::DropBefore, Fault::reply("{}"), Fault::reply("{}")]);
    let version = table.create(&lock("a", None)).at_least_once().send().await.unwrap();
    let sent = versions("/Item/version/N");
    assert!(sent[0] != sent[1] && sent[1] == format!("\"{version}\""), "{sent:?}");

    faults.script(vec![Fault::DropBefore; 4]);
    let batch = table.batch_write().ignore_version().put_all([lock("a", None)]);
    let error = fails(batch.send().await, ErrorKind::OutcomeUnknown, &[]);
    assert_eq!((error.unwritten().unwrap().unknown.len(), faults.unused()), (1, 0));
}

#[tokio::test]
async fn versions_can_count_from_one_and_then_give_up_the_resend() {
    #[derive(DynamoEntity)]
    struct Page {
        #[dynamo(partition_key)]
        id: u8,
        #[dynamo(version(start = 1))]
        revision: u32,
    }
    let table = TestTable::of::<Page>().await;
    assert_eq!(table.create(&Page { id: 1, revision: 0 }).send().await.unwrap(), 1);
    assert_eq!(table.put(&Page { id: 1, revision: 1 }).send().await.unwrap(), 2);
    assert_eq!(table.upsert(Page::key(2)).return_new().send().await.unwrap().revision, 1);
    table
        .batch_write()
        .ignore_version()
        .put_all([Page { id: 3, revision: 0 }])
        .send()
        .await
        .unwrap();
    assert_eq!(table.get(Page::key(3)).consistent().send().await.unwrap().unwrap().revision, 1);

    table.faults.take_requests();
    table.faults.script([Fault::DropBefore]);
    fails(table.put(&Page { id: 1, revision: 2 }).send().await, ErrorKind::OutcomeUnknown, &[]);
    assert_eq!(table.faults.take_operations(), ["PutItem"]);
}

/// Only one request may go out, so none can follow the other writer.
async fn lose_reply<T>(shop: &TestTable, write: impl Future<Output = dynasharp::Result<T>>) {
    shop.faults.take_requests();
    shop.faults.script([Fault::DropAfter]);
    fails(write.await, ErrorKind::OutcomeUnknown, &[]);
    assert_eq!(shop.faults.take_operations().len(), 1);
}

#[tokio::test]
async fn a_lost_reply_never_undoes_another_writer() {
    for sender in SENDERS {
        let shop = TestTable::new(sender, &Schema::new().including::<Shop>()).await;
        let (key, other) = (Product::key("tea"), &shop.beside);
        lose_reply(&shop, shop.create(&product("tea", 1)).send()).await;
        other.delete(&key).send().await.unwrap();
        assert_eq!(stock(&shop).await, None);

        lose_reply(&shop, shop.put(&product("tea", 10)).send()).await;
        other.update(&key).add(Product::STOCK, 5).send().await.unwrap();
        assert_eq!(stock(&shop).await, Some(15));

        lose_reply(&shop, shop.update(&key).set(Product::STOCK, 1).send()).await;
        lose_reply(&shop, shop.delete(&key).send()).await;
        other.create(&product("tea", 7)).send().await.unwrap();
        assert_eq!(stock(&shop).await, Some(7));
    }
}

#[tokio::test]
async fn only_its_own_first_version_proves_a_write() {
    let table = TestTable::of::<Lock>().await;
    table.faults.script([Fault::DropAfter]);
    let version = table.create(&lock("a", None)).send().await.unwrap();
    assert_eq!(table.faults.take_operations(), ["PutItem", "GetItem"]);
    let held = table.beside.get(Lock::key("nightly")).consistent().send().await.unwrap();
    assert_eq!(held, Some(Lock { version, ..lock("a", None) }));

    // The same content, but another request's work.
    table.faults.script([Fault::DropBefore]);
    fails(table.create(&lock("a", None)).send().await, ErrorKind::OutcomeUnknown, &[]);
}

#[tokio::test]
async fn a_refusal_proves_nothing_while_an_attempt_may_be_on_its_way() {
    embedded_only!("moto ignores a transaction's token");
    let shop = TestTable::of::<Shop>().await;
    shop.put(&product("tea", 0)).send().await.unwrap();
    let take = shop.update(Product::key("tea")).subtract(Product::STOCK, 1).exactly_once();
    shop.faults.script([Fault::Late(Duration::from_secs(2))]);
    fails(take.clone().send().await, ErrorKind::OutcomeUnknown, &[]);
    shop.beside.put(&product("tea", 5)).send().await.unwrap();
    shop.faults.wait_for_late_requests().await;
    assert_eq!(stock(&shop).await, Some(4));
    take.send().await.unwrap();
    assert_eq!(stock(&shop).await, Some(4));

    // A version that has been left for good settles it.
    let version = shop.put(&order("a", 1)).send().await.unwrap();
    let note = || shop.update(Order::key("a", 1)).set(Order::NOTE, "x").if_version(version);
    note().send().await.unwrap();
    shop.faults.script([Fault::DropBefore]);
    fails(note().exactly_once().send().await, ErrorKind::VersionConflict, &[]);
    shop.faults.script([Fault::DropBefore]);
    fails(note().send().await, ErrorKind::OutcomeUnknown, &[]);
}

#[tokio::test]
async fn exactly_once_works_on_every_write_and_on_a_table() {
    embedded_only!("moto ignores a transaction's token");
    let shop = TestTable::of::<Shop>().await;
    let (key, once) = (Product::key("tea"), shop.exactly_once());
    macro_rules! lost_once {
        ($write:expr) => {{
            shop.faults.script_for("TransactWriteItems", [Fault::DropAfter]);
            let output = $write.send().await.unwrap();
            assert_eq!(shop.faults.unused(), 0);
            output
        }};
    }
    assert_eq!(lost_once!(shop.put(&product("tea", 1)).return_old().exactly_once()), None);
    lost_once!(once.update(&key).add(Product::STOCK, 1));
    assert_eq!(
        lost_once!(once.update(&key).add(Product::STOCK, 1).return_new()),
        product("tea", 3)
    );
    let add = shop.update(&key).add(Product::STOCK, 1);
    assert_eq!(lost_once!(add.return_old().exactly_once()), product("tea", 3));
    assert_eq!(lost_once!(shop.modify(&key, |tea| tea.stock *= 2).exactly_once()).stock, 8);
    assert_eq!(lost_once!(once.delete(&key).return_old()), Some(product("tea", 8)));
    assert_eq!(
        lost_once!(once.upsert(&key).add(Product::STOCK, 2).return_new()),
        product("tea", 2)
    );

    let version = lost_once!(once.create(&order("a", 1)));
    let noted = lost_once!(once.update(Order::key("a", 1)).set(Order::NOTE, "x").return_new());
    assert_eq!(noted.version, version + 1);
    assert_eq!(shop.get(Order::key("a", 1)).send().await.unwrap(), Some(noted));
}

#[tokio::test]
async fn at_least_once_works_on_every_write() {
    let shop = TestTable::of::<Shop>().await;
    let key = Product::key("tea");
    shop.faults.script([Fault::DropAfter]);
    shop.put(&product("tea", 1)).at_least_once().send().await.unwrap();
    shop.faults.script_for("UpdateItem", [Fault::DropAfter]);
    assert_eq!(
        shop.modify(&key, |tea| tea.stock += 1).at_least_once().send().await.unwrap().stock,
        3
    );
    shop.faults.script([Fault::DropAfter]);
    shop.delete(&key).at_least_once().send().await.unwrap();

    // The second request is refused for the first one's work.
    shop.faults.script([Fault::DropAfter]);
    fails(
        shop.create(&product("tea", 1)).at_least_once().send().await,
        ErrorKind::OutcomeUnknown,
        &[],
    );
}

#[tokio::test]
async fn a_put_keeps_the_creation_time_that_it_was_not_given() {
    #[derive(Debug, Clone, PartialEq, DynamoEntity)]
    #[dynamo(global_index(by_age, partition_key = "{topic}", sort_key = "{created}#{rank}"))]
    struct Note {
        #[dynamo(partition_key)]
        id: u8,
        topic: String,
        rank: u8,
        #[dynamo(created_at)]
        created: Option<SystemTime>,
    }
    let table = TestTable::of::<Note>().await;
    let note = Note { id: 1, topic: "a".into(), rank: 1, created: None };
    table.create(&note).send().await.unwrap();
    let first = Note::from_item(&table.only_item().await).unwrap();
    table.clock.advance(100);
    table.put(&Note { rank: 2, ..note.clone() }).send().await.unwrap();
    assert_eq!(table.only_item().await, Note { rank: 2, ..first.clone() }.to_item().unwrap());
    table.client().transact_write().step(table.put(&note)).send().await.unwrap();
    assert_eq!(table.only_item().await, first.to_item().unwrap());
}

#[tokio::test]
async fn a_callers_token_never_says_that_an_earlier_request_was_not_applied() {
    embedded_only!("moto ignores a transaction's token");
    #[derive(DynamoEntity)]
    #[dynamo(partition_key = "JOB#{id}", sort_key = "JOB")]
    struct Job {
        id: u8,
        #[dynamo(version)]
        version: u64,
    }
    let table =
        TestTable::new(Sender::Direct, &Schema::new().including::<Lock>().including::<Job>()).await;
    let job = || table.create(&Job { id: 1, version: 0 }).exactly_once().token("job");
    let held = || table.create(&lock("a", None)).exactly_once().token("lock");
    let version = job().send().await.unwrap();
    held().send().await.unwrap();
    table.clock.advance(2);
    assert_eq!(job().send().await.unwrap(), version);
    fails(
        held().send().await,
        ErrorKind::TokenReused,
        &["an earlier request", "may have been applied"],
    );
}

#[tokio::test]
async fn a_transactions_error_names_the_right_table_or_none() {
    let shop = TestTable::of::<Shop>().await;
    let missing = shop.client().table("dynasharp-test-missing");
    let both = || {
        shop.client()
            .transact_write()
            .step(shop.put(&product("a", 1)))
            .step(missing.put(&product("a", 1)))
    };
    let gets = (shop.get(Product::key("a")), missing.get(Product::key("a")));
    for error in [
        both().send().await.unwrap_err(),
        shop.client().transact_get(gets).send().await.unwrap_err(),
    ] {
        assert!(
            error.table() != Some(shop.name()) && !error.to_string().contains(shop.name()),
            "{error}"
        );
    }
    let reasons = json!([{ "Code": "None" }, { "Code": "ValidationError" }]);
    let body = json!({ "__type": "#TransactionCanceledException", "CancellationReasons": reasons });
    shop.faults.script([Fault::Reply {
        status: 400,
        headers: vec![],
        body: body.to_string().into(),
    }]);
    assert_eq!(both().send().await.unwrap_err().table(), Some(missing.name()));
}

#[tokio::test]
async fn a_refusal_without_the_item_is_still_explained() {
    let shop = TestTable::of::<Shop>().await;
    let bare = || shop.faults.script([Fault::error("ConditionalCheckFailedException")]);
    shop.beside.put(&product("tea", u32::MAX)).send().await.unwrap();
    shop.beside.put(&order("a", 1)).send().await.unwrap();
    bare();
    fails(shop.create(&product("tea", 1)).send().await, ErrorKind::AlreadyExists, &[]);
    assert_eq!(shop.faults.take_operations(), ["PutItem"]);
    bare();
    fails(shop.put(&order("a", 1)).send().await, ErrorKind::VersionConflict, &[]);
    bare();
    fails(
        shop.upsert(Product::key("tea")).add(Product::STOCK, 1).send().await,
        ErrorKind::OutOfRange,
        &[],
    );
    shop.faults.script_for("UpdateItem", [Fault::error("ConditionalCheckFailedException")]);
    assert_eq!(
        shop.modify(Product::key("tea"), |tea| tea.stock = 1).send().await.unwrap().stock,
        1
    );
}

#[test]
fn gaining_a_version_fails_the_snapshot() {
    macro_rules! doc {
        ($($field:tt)*) => {{
            #[derive(DynamoEntity)]
            struct Doc {
                #[dynamo(partition_key)]
                id: u8,
                $($field)*
            }
            Schema::new().including::<Doc>()
        }};
    }
    let versioned = doc!(#[dynamo(version)] revision: u32);
    for earlier in [doc!(), doc!(revision: u32), doc!(#[dynamo(default)] revision: u32)] {
        let changes = versioned.breaking_changes(&earlier.to_snapshot().unwrap()).unwrap();
        assert!(
            changes.len() == 1
                && changes[0].contains("version `revision`")
                && changes[0].contains("older code"),
            "{changes:?}"
        );
    }
    assert_eq!(versioned.breaking_changes(&versioned.to_snapshot().unwrap()).unwrap(), [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_batch_says_truly_what_it_wrote() {
    embedded_only!("the injector rewrites signed requests");
    let shop = TestTable::of::<Product>().await;
    let mut impatient = shop
        .config
        .to_builder()
        .retry_config(aws_sdk_dynamodb::config::retry::RetryConfig::disabled());
    impatient.insert_origin("retry_config", aws_types::origin::Origin::shared_config());
    let table = Client::new(&impatient.build()).table(shop.name());
    let skus = |keys: &[dynasharp::Attributes]| {
        BTreeSet::from_iter(keys.iter().map(|key| Product::parse_key(key).unwrap().sku))
    };
    shop.faults.randomize(1, 0.4);
    let batch = async |first: u32| {
        let products = Vec::from_iter((first..first + 3).map(|n| product(&n.to_string(), n)));
        let result =
            table.batch_write().put_all(&products).timeout(Duration::from_secs(2)).send().await;
        let left = result.err().map(|error| error.unwritten().unwrap().clone()).unwrap_or_default();
        (products, skus(&left.not_written), skus(&left.unknown))
    };
    let batches = futures_util::future::join_all((0..60).map(|n| batch(3 * n))).await;
    shop.faults.wait_for_late_requests().await;
    let stored = skus(&shop.stored().await);
    for (products, not_written, unknown) in &batches {
        for sku in products.iter().map(|product| &product.sku).filter(|sku| !unknown.contains(*sku))
        {
            assert_eq!(stored.contains(sku), !not_written.contains(sku), "{sku}");
        }
    }
    assert!(
        batches.iter().any(|batch| !batch.1.is_empty())
            && batches.iter().any(|batch| !batch.2.is_empty())
    );
}

#[tokio::test]
async fn an_item_that_goes_after_it_was_read_is_not_found() {
    let shop = TestTable::of::<Shop>().await;
    shop.beside.put(&product("tea", 5)).send().await.unwrap();
    let update =
        shop.update(Product::key("tea")).set(Product::STOCK, 9).condition(Product::STOCK.lt(9));
    let delete = shop.beside.delete(Product::key("tea")).send();
    let update = update.return_new().exactly_once().send();
    fails(shop.overtaken("TransactWriteItems", update, delete).await, ErrorKind::NotFound, &[]);
}
