//! Transactions: all or nothing, and at most once.

use std::time::Duration;

use dynasharp::prelude::*;
use dynasharp::testing::{Fault, SentRequest};
use futures_util::future::try_join_all;

use crate::support::shop::{Customer, Order, Product, Shop, customer, order, product};
use crate::support::{Sender, TestTable, embedded_only, fails, scripted};

async fn stock(shop: &TestTable, sku: &str) -> u32 {
    shop.beside.get(Product::key(sku)).consistent().send().await.unwrap().unwrap().stock
}

fn tokens(requests: &[SentRequest]) -> Vec<serde_json::Value> {
    requests.iter().map(|request| request.json()["ClientRequestToken"].take()).collect()
}

#[tokio::test]
async fn a_failure_names_the_step_its_reason_and_the_stored_entity() {
    let shop = TestTable::of::<Shop>().await;
    let other = TestTable::of::<Shop>().await;
    let stale = Order { version: shop.put(&order("a", 1)).send().await.unwrap(), ..order("a", 1) };
    shop.update(stale.primary_key()).set(Order::NOTE, "newer").send().await.unwrap();
    shop.put(&product("tea", 1)).send().await.unwrap();
    let first = || shop.client().transact_write().step(shop.create(&customer("a")));

    let error = fails(
        first().step(shop.delete(&stale)).send().await,
        ErrorKind::VersionConflict,
        &["step 1", "Order"],
    );
    assert_eq!(
        (error.step(), error.stored::<Order>().unwrap().version),
        (Some(1), stale.version + 1)
    );
    fails(
        first().step(shop.update(Product::key("tea")).subtract(Product::STOCK, 2)).send().await,
        ErrorKind::OutOfRange,
        &["step 1"],
    );
    fails(
        first().step(shop.check(Product::key("mug"))).send().await,
        ErrorKind::NotFound,
        &["step 1"],
    );
    fails(
        first().step(shop.check(Product::key("tea")).absent()).send().await,
        ErrorKind::AlreadyExists,
        &["step 1"],
    );
    fails(
        first().step(other.put(&customer("a"))).send().await,
        ErrorKind::InvalidRequest,
        &["step 1", "another client"],
    );
    assert_eq!(shop.stored().await.len(), 2);
}

#[tokio::test]
async fn steps_and_gets_span_tables_and_entities() {
    let shop = TestTable::of::<Shop>().await;
    let archive = shop.client().table(format!("{}-archive", shop.name()));
    archive.create_table().including::<Shop>().wait_until_active().send().await.unwrap();
    let steps = shop
        .client()
        .transact_write()
        .step(shop.put(&customer("a")))
        .step(archive.put(&customer("a")));
    steps.step(archive.upsert(Product::key("tea")).add(Product::STOCK, 2)).send().await.unwrap();
    let gets = (
        shop.get(Customer::key("a")),
        vec![shop.get(Product::key("tea")), archive.get(Product::key("tea"))],
    );
    let found = shop.client().transact_get(gets).send().await;
    archive.delete_table().await.unwrap();
    assert_eq!(found.unwrap(), (Some(customer("a")), vec![None, Some(product("tea", 2))]));
}

#[tokio::test]
async fn limits_are_errors_before_sending() {
    let (shop, faults) = scripted(Sender::Direct);
    let (transaction, invalid) = (|| shop.client().transact_write(), ErrorKind::InvalidRequest);
    let puts = |count, size| {
        (0..count)
            .map(move |n: u32| Customer { name: "x".repeat(size), ..customer(&n.to_string()) })
            .map(|c| shop.put(&c))
    };
    fails(transaction().steps(puts(101, 1)).send().await, invalid, &["101 steps"]);
    fails(transaction().steps(puts(11, 400_000)).send().await, invalid, &["4 MB"]);
    fails(
        transaction().steps(puts(2, 1)).step(shop.delete(Customer::key("1"))).send().await,
        invalid,
        &["step 2", "step 1 is on the same item"],
    );
    fails(transaction().steps(puts(1, 1)).token("").send().await, invalid, &["token"]);
    fails(
        shop.client().transact_get(vec![shop.get(Customer::key("a")); 2]).send().await,
        invalid,
        &["same item"],
    );
    transaction().send().await.unwrap();
    assert!(faults.take_operations().is_empty());
}

#[tokio::test]
async fn a_resend_is_the_same_bytes_and_takes_effect_once() {
    embedded_only!("moto ignores a transaction's token");
    let shop = TestTable::of::<Product>().await;
    shop.beside.put(&product("tea", 10)).send().await.unwrap();
    let add = || shop.update(Product::key("tea")).add(Product::STOCK, 5);

    shop.faults.script([Fault::Conflict, Fault::DropAfter, Fault::Throttle]);
    add().exactly_once().send().await.unwrap();
    let requests = shop.faults.take_requests();
    assert!(
        requests.len() == 4 && requests.iter().all(|request| request.json() == requests[0].json())
    );
    assert_eq!(stock(&shop, "tea").await, 15);

    let once = add().exactly_once();
    shop.faults.script(vec![Fault::DropAfter; 4]);
    fails(once.clone().send().await, ErrorKind::OutcomeUnknown, &[]);
    shop.faults.script([Fault::error("AccessDeniedException")]);
    fails(once.clone().send().await, ErrorKind::OutcomeUnknown, &[]);
    once.clone().send().await.unwrap();
    once.send().await.unwrap();
    assert_eq!(stock(&shop, "tea").await, 20);

    shop.faults.script([Fault::DropAfter]);
    add().at_least_once().send().await.unwrap();
    assert_eq!(stock(&shop, "tea").await, 30);
}

#[tokio::test]
async fn each_token_goes_with_one_body() {
    let shop = TestTable::of::<Product>().await;
    let bare =
        r#"{"pk":{"S":"PRODUCT#tea"},"sk":{"S":"DETAILS"},"sku":{"S":"tea"},"stock":{"N":"1"}}"#;
    let label =
        || shop.update(Product::key("tea")).set(Product::LABELS.key("a"), "b").exactly_once();
    shop.seed(bare).await;
    label().send().await.unwrap();
    let [first, second] = tokens(&shop.faults.take_requests()).try_into().unwrap();
    assert_ne!(first, second);

    // The first request may still arrive, so no other plan can follow it.
    shop.seed(bare).await;
    shop.faults.script([Fault::DropBefore]);
    fails(label().send().await, ErrorKind::OutcomeUnknown, &[]);
    let requests = shop.faults.take_requests();
    assert!(requests.len() == 2 && requests[0].json() == requests[1].json());
}

#[tokio::test]
async fn a_callers_token_stops_another_process_from_repeating() {
    embedded_only!("moto ignores a transaction's token");
    let shop = TestTable::of::<Shop>().await;
    shop.put(&product("tea", 0)).send().await.unwrap();
    let add = |amount| {
        shop.update(Product::key("tea"))
            .add(Product::STOCK, amount)
            .exactly_once()
            .token("delivery-1")
    };
    add(5).send().await.unwrap();
    add(5).send().await.unwrap();
    fails(add(6).send().await, ErrorKind::TokenReused, &[]);
    assert_eq!(stock(&shop, "tea").await, 5);

    // This step reads first, and there finds the work of the first run.
    let doubling = shop
        .update(Product::key("tea"))
        .set(Product::STOCK, Product::STOCK + Product::STOCK)
        .condition(Product::STOCK.eq(5));
    doubling.clone().exactly_once().token("delivery-2").send().await.unwrap();
    fails(
        doubling.clone().exactly_once().token("delivery-2").send().await,
        ErrorKind::TokenReused,
        &[],
    );
    fails(
        doubling.exactly_once().token("delivery-3").send().await,
        ErrorKind::ConditionFailed,
        &[],
    );
}

#[tokio::test(start_paused = true)]
async fn a_token_that_dynamodb_may_have_forgotten_is_not_resent() {
    let (shop, faults) = scripted(Sender::Direct);
    let once = shop.put(&customer("a")).exactly_once();
    faults.script(vec![Fault::DropBefore; 4]);
    fails(once.clone().send().await, ErrorKind::OutcomeUnknown, &[]);
    tokio::time::sleep(Duration::from_secs(600)).await;
    fails(once.send().await, ErrorKind::OutcomeUnknown, &["too old"]);
    assert_eq!(faults.take_operations().len(), 4);
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_transfers_keep_the_total() {
    embedded_only!("moto's transactions are not isolated");
    let shop = TestTable::of::<Product>().await;
    shop.batch_write().put_all(["0", "1", "2"].map(|sku| product(sku, 50))).send().await.unwrap();
    shop.faults.script_for(
        "TransactWriteItems",
        (0..60).map(|n| if n % 3 == 0 { Fault::Conflict } else { Fault::Pass }),
    );
    let task = |seed| {
        let (shop, mut rng) = (Table::clone(&shop), fastrand::Rng::with_seed(seed));
        tokio::spawn(async move {
            let mut committed = 0;
            for _ in 0..15 {
                let (from, amount) = (rng.u8(..3), rng.u32(1..60));
                let account = |n: u8| shop.update(Product::key((n % 3).to_string()));
                let transfer = shop
                    .client()
                    .transact_write()
                    .step(account(from).subtract(Product::STOCK, amount));
                let result =
                    transfer.step(account(from + 1).add(Product::STOCK, amount)).send().await;
                assert!(
                    result.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::OutOfRange),
                    "{result:?}"
                );
                committed += u32::from(result.is_ok());
                let all = shop
                    .client()
                    .transact_get(["0", "1", "2"].map(|sku| shop.get(Product::key(sku))).to_vec());
                assert_eq!(
                    all.send()
                        .await
                        .unwrap()
                        .iter()
                        .flatten()
                        .map(|account| account.stock)
                        .sum::<u32>(),
                    150
                );
            }
            committed
        })
    };
    assert!(try_join_all((0..8).map(task)).await.unwrap().iter().sum::<u32>() > 20);
    assert_eq!(shop.faults.unused(), 0);
}
