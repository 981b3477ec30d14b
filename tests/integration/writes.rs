//! `create`, `put`, `delete` and `modify`: versions, stamps, expiry, and why a write failed.

use std::time::SystemTime;

use dynasharp::Capacity;
use dynasharp::convert::EpochMillis;
use dynasharp::prelude::*;
use dynasharp::testing::Fault;
use futures_util::future::try_join_all;
use jiff::Timestamp;

use crate::support::shop::{
    Customer, Order, Product, Shop, Status, customer, line, order, product,
};
use crate::support::{SENDERS, TestTable, canonical, embedded_only, fails, item, number, text};

#[tokio::test]
async fn the_main_job_works_through_both_senders() {
    for sender in SENDERS {
        let shop = TestTable::new(sender, &Schema::new().including::<Shop>()).await;
        let mut placed = order("alice", 1);
        placed.version = shop.create(&placed).send().await.unwrap();
        shop.put(&customer("alice")).send().await.unwrap();
        assert_eq!(shop.get(Order::key("alice", 1)).send().await.unwrap().as_ref(), Some(&placed));

        let paid = (shop.update(Order::key("alice", 1)))
            .set(Order::STATUS, Status::Paid)
            .add(Order::TOTAL_CENTS, 499)
            .append(Order::LINES, [line("MUG")])
            .delete(Order::PROMO_CODES, ["SAVE10"])
            .remove(Order::NOTE)
            .condition(Order::STATUS.eq(Status::Placed).and(Order::TOTAL_CENTS.lt(100_000)));
        let paid = paid.return_new().send().await.unwrap();
        let lines = vec![line("TEA"), line("MUG")];
        assert_eq!(
            paid,
            Order {
                status: Status::Paid,
                total_cents: 1499,
                lines,
                promo_codes: [].into(),
                note: None,
                version: placed.version + 1,
                ..placed
            }
        );
        assert_eq!(
            shop.query(Order::by_status(Status::Paid)).all().await.unwrap(),
            std::slice::from_ref(&paid)
        );
        assert_eq!(shop.delete(&paid).return_old().send().await.unwrap(), Some(paid));
        assert_eq!(
            shop.query(Order::partition("alice")).of::<Shop>().all().await.unwrap(),
            [Shop::Customer(customer("alice"))]
        );
        assert_eq!(
            shop.faults.take_operations(),
            ["PutItem", "PutItem", "GetItem", "UpdateItem", "Query", "DeleteItem", "Query"]
        );
    }
}

#[tokio::test]
async fn a_failed_write_says_why_and_offers_the_stored_entity() {
    let shop = TestTable::of::<Shop>().await;
    let key = Order::key("alice", 1);
    fails(
        shop.update(&key).set(Order::NOTE, "x").send().await,
        ErrorKind::NotFound,
        &["UpdateItem", "Order"],
    );
    fails(
        shop.put(&Order { version: 3, ..order("alice", 1) }).send().await,
        ErrorKind::VersionConflict,
        &[],
    );
    assert!(shop.stored().await.is_empty());

    let stored =
        Order { version: shop.put(&order("alice", 1)).send().await.unwrap(), ..order("alice", 1) };
    let failures = [
        (shop.create(&stored).send().await.map(drop), ErrorKind::AlreadyExists),
        (shop.put(&order("alice", 1)).send().await.map(drop), ErrorKind::VersionConflict),
        (shop.delete(&order("alice", 1)).send().await, ErrorKind::VersionConflict),
        (shop.delete(&key).if_version(stored.version + 1).send().await, ErrorKind::VersionConflict),
        (
            shop.update(&key)
                .if_version(stored.version + 1)
                .condition(Order::NOTE.is_none())
                .send()
                .await,
            ErrorKind::VersionConflict,
        ),
        (
            shop.update(&key)
                .if_version(stored.version)
                .condition(Order::NOTE.is_none())
                .send()
                .await,
            ErrorKind::ConditionFailed,
        ),
        (
            shop.put(&stored)
                .condition(Order::STATUS.is_in([Status::Paid; 0]))
                .send()
                .await
                .map(drop),
            ErrorKind::ConditionFailed,
        ),
    ];
    for (result, kind) in failures {
        let error = fails(result, kind, &[]);
        assert_eq!(error.stored(), Some(stored.clone()));
        assert_eq!(Order::parse_key(error.key().unwrap()).unwrap(), key);
    }
    assert_eq!(shop.put(&stored).send().await.unwrap(), stored.version + 1);
    shop.delete(&key).send().await.unwrap();
    assert_eq!(shop.delete(&key).return_old().send().await.unwrap(), None);
}

#[tokio::test]
async fn an_adopted_item_with_no_version_counts_as_zero() {
    let shop = TestTable::of::<Order>().await;
    let mut adopted = order("alice", 1).to_item().unwrap();
    adopted.remove("version");
    for write in 0..3 {
        shop.seed(&canonical(&adopted)).await;
        let loaded = shop.get(Order::key("alice", 1)).consistent().send().await.unwrap().unwrap();
        match write {
            0 => drop(shop.put(&loaded).send().await.unwrap()),
            1 => shop.update(loaded.primary_key()).if_version(0).send().await.unwrap(),
            _ => shop.update(loaded.primary_key()).send().await.unwrap(),
        }
        let first = Order::from_item(&shop.only_item().await).unwrap().version;
        assert!(loaded.version == 0 && (2..1 << 30).contains(&first));
    }
}

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
#[dynamo(global_index(by_change, partition_key = "POST", sort_key = "{updated:secs}"))]
struct Post {
    #[dynamo(partition_key)]
    id: u32,
    #[dynamo(default)]
    likes: u32,
    #[dynamo(created_at, with = EpochMillis)]
    created: Option<SystemTime>,
    #[dynamo(updated_at)]
    updated: Timestamp,
}

#[tokio::test]
async fn stamps_come_from_the_configured_clock_and_feed_keys() {
    let posts = TestTable::of::<Post>().await;
    let load = async || {
        let stored = posts.only_item().await;
        let post = Post::from_item(&stored).unwrap();
        assert_eq!(canonical(&stored), canonical(&post.to_item().unwrap()));
        assert!(posts.clock.after(0).duration_since(post.updated).abs().as_secs() < 60);
        posts.clock.advance(100);
        post
    };
    posts.clock.advance(100);
    posts.upsert(Post::key(1)).send().await.unwrap();
    let first = load().await;
    assert!(first.created.unwrap() > SystemTime::now());
    posts.upsert(Post::key(1)).add(Post::LIKES, 1).send().await.unwrap();
    assert_eq!(load().await.created, first.created);
    posts.modify(Post::key(1), |post| post.likes += 1).send().await.unwrap();
    assert_eq!(load().await.created, first.created);
    posts.clock.advance(0);
    posts.put(&first).send().await.unwrap();
    assert_eq!(load().await.created, first.created);
    posts.put(&Post { created: None, ..first }).send().await.unwrap();
    assert_eq!(load().await.created, first.created);

    let blank = Post { id: 1, likes: 0, created: None, updated: Timestamp::UNIX_EPOCH };
    posts.delete(&blank).send().await.unwrap();
    posts.create(&Post { created: first.created, ..blank }).send().await.unwrap();
    let created = load().await.created;
    assert!(created > first.created);
    posts.batch_write().put_all([&blank]).send().await.unwrap();
    let batched = load().await.created;
    assert!(batched > created);
    posts.client().transact_write().step(posts.put(&blank)).send().await.unwrap();
    assert_eq!(load().await.created, batched);
}

#[tokio::test]
async fn an_error_names_its_operation_table_entity_and_key() {
    let posts = TestTable::of::<Post>().await;
    let update = posts.update(Post::key(7)).add(Post::LIKES, 1);
    let error = fails(update.send().await, ErrorKind::NotFound, &[]);
    assert_eq!(
        [error.operation(), error.table(), error.entity()],
        ["UpdateItem", posts.name(), "Post"].map(Some)
    );
    assert_eq!(Post::parse_key(error.key().unwrap()).unwrap(), Post::key(7));
}

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
struct Limiter {
    #[dynamo(partition_key)]
    id: String,
    hits: u32,
    #[dynamo(ttl)]
    until: Timestamp,
}

#[tokio::test]
async fn expired_is_absent() {
    let table = TestTable::of::<Limiter>().await;
    let (key, later) = (Limiter::key("a"), table.clock.after(1000));
    let expired = format!(
        r#"{{"id":{{"S":"a"}},"hits":{{"N":"90"}},"unknown":{{"N":"1"}},"until":{{"N":"{}"}}}}"#,
        table.clock.after(100).as_second()
    );
    table.seed(&expired).await;
    assert!(table.get(&key).consistent().send().await.unwrap().is_some());
    table.clock.advance(101);

    assert_eq!(table.get(&key).send().await.unwrap(), None);
    assert_eq!(table.batch_get([&key]).send().await.unwrap(), [None]);
    assert_eq!(table.scan::<Limiter>().count().await.unwrap(), 0);
    assert_eq!(table.query(Limiter::partition("a")).include_expired().count().await.unwrap(), 1);
    fails(table.update(&key).add(Limiter::HITS, 1).send().await, ErrorKind::NotFound, &[]);
    fails(
        table.delete(&key).condition(Limiter::HITS.eq(90)).send().await,
        ErrorKind::ConditionFailed,
        &[],
    );
    assert_eq!(
        table
            .update(&key)
            .add(Limiter::HITS, 1)
            .include_expired()
            .return_new()
            .send()
            .await
            .unwrap()
            .hits,
        91
    );

    let fresh = Limiter { id: "a".into(), hits: 1, until: later };
    let upsert = table.upsert(&key).add(Limiter::HITS, 1).set_if_absent(Limiter::UNTIL, later);
    assert_eq!(upsert.return_new().send().await.unwrap(), fresh);
    assert_eq!(table.only_item().await, fresh.to_item().unwrap());

    table.seed(&expired).await;
    table.create(&fresh).send().await.unwrap();
    table.seed(&expired).await;
    assert_eq!(table.delete(&key).return_old().send().await.unwrap(), None);
    assert!(table.stored().await.is_empty());

    table.put(&Limiter { until: Timestamp::UNIX_EPOCH, ..fresh.clone() }).send().await.unwrap();
    fails(table.create(&fresh).send().await, ErrorKind::AlreadyExists, &[]);
    assert!(table.get(&key).consistent().send().await.unwrap().is_some());
}

#[tokio::test]
async fn modify_writes_only_what_changed_and_keeps_unknown_attributes() {
    let shop = TestTable::of::<Shop>().await;
    let stored = r#"{"pk":{"S":"CUSTOMER#a"},"sk":{"S":"PROFILE"},"customer_id":{"S":"a"},"name":{"S":"Ann"},"tier":{"S":"gold"},
        "ship_to":{"M":{"city":{"S":"Oslo"},"zip":{"S":"1"},"floor":{"N":"3"}}}}"#;
    shop.seed(stored).await;
    shop.update(Customer::key("a")).set(Customer::NAME, "Anne").send().await.unwrap();
    let moved = shop.modify(Customer::key("a"), |customer| {
        customer.ship_to.as_mut().unwrap().city = "Bergen".into()
    });
    assert_eq!(moved.send().await.unwrap().name, "Anne");
    assert_eq!(
        shop.only_item().await,
        item(&stored.replace("Ann", "Anne").replace("Oslo", "Bergen"))
    );
    assert_eq!(
        shop.faults.take_requests().last().unwrap().json()["UpdateExpression"],
        "SET #0 = :0"
    );

    shop.modify(Customer::key("a"), |_| {}).send().await.unwrap();
    assert_eq!(shop.faults.take_operations(), ["GetItem"]);
    fails(
        shop.modify(Customer::key("a"), |c| c.customer_id.push('b')).send().await,
        ErrorKind::InvalidRequest,
        &["table key"],
    );
    fails(shop.modify(Customer::key("b"), |_| {}).send().await, ErrorKind::NotFound, &[]);
}

#[tokio::test(flavor = "multi_thread")]
async fn sixty_four_tasks_lose_nothing() {
    embedded_only!("moto does not make a conditional write atomic");
    let shop = TestTable::of::<Shop>().await;
    shop.put(&product("tea", 0)).send().await.unwrap();
    let first = shop.put(&order("a", 1)).send().await.unwrap();
    let task = |_| {
        let shop = Table::clone(&shop);
        tokio::spawn(async move {
            shop.update(Product::key("tea")).add(Product::STOCK, 1).send().await.unwrap();
            shop.modify(Product::key("tea"), |product| product.stock += 100).send().await.unwrap();
            shop.modify(Order::key("a", 1), |order| order.total_cents += 1).send().await.unwrap();
        })
    };
    try_join_all((0..64).map(task)).await.unwrap();
    assert_eq!(shop.get(Product::key("tea")).send().await.unwrap().unwrap().stock, 64 * 101);
    let order = shop.get(Order::key("a", 1)).send().await.unwrap().unwrap();
    assert_eq!((order.total_cents, order.version), (1064, first + 64));
}

#[tokio::test]
async fn modify_gives_up_after_its_attempts() {
    let shop = TestTable::of::<Shop>().await;
    shop.put(&product("tea", 0)).send().await.unwrap();
    let stored = canonical(&product("tea", 5).to_item().unwrap());
    let lost = Fault::Reply {
        status: 400,
        headers: vec![],
        body: format!(r##"{{"__type":"#ConditionalCheckFailedException","Item":{stored}}}"##)
            .into(),
    };
    shop.faults.script_for("UpdateItem", [lost.clone(), lost]);
    let mut seen = Vec::new();
    let modify = shop
        .modify(Product::key("tea"), |product| seen.push(std::mem::replace(&mut product.stock, 9)));
    fails(modify.max_attempts(2).send().await, ErrorKind::Contended, &[]);
    assert_eq!(seen, [0, 5]);
}

#[tokio::test]
async fn the_untyped_item_works_with_every_verb() {
    let table = TestTable::uncreated(SENDERS[0]).await;
    fails(table.get(Item::new()).send().await, ErrorKind::InvalidRequest, &["with_keys"]);
    let (table, used) = (table.with_keys("pk", "sk"), Capacity::new());
    table.create_table().wait_until_active().send().await.unwrap();
    let key = |sort: &str| Item::from_iter([("pk", text("p")), ("sk", text(sort))]);

    table.create(&key("a").with("a.b", 1).unwrap()).capacity(&used).send().await.unwrap();
    assert!(used.units() >= 1.0);
    fails(table.create(&key("a")).send().await, ErrorKind::AlreadyExists, &[]);
    fails(
        table.update(key("a")).set(Item::attribute("sk"), "b").send().await,
        ErrorKind::InvalidRequest,
        &["`sk`"],
    );
    let update = table
        .update(key("a"))
        .add(Item::attribute("a.b"), number(2))
        .set(Item::attribute("m").key("k"), "v");
    let updated = update
        .condition(Item::attribute("a.b").typed::<u8>().lt(2))
        .return_new()
        .send()
        .await
        .unwrap();
    assert_eq!(
        updated.to_json().unwrap(),
        r#"{"a.b":{"N":"3"},"m":{"M":{"k":{"S":"v"}}},"pk":{"S":"p"},"sk":{"S":"a"}}"#
    );

    table.batch_write().put_all([key("b"), key("c")]).send().await.unwrap();
    let steps = table
        .client()
        .transact_write()
        .step(table.upsert(key("d")))
        .step(table.delete(key("b")))
        .step(table.check(key("c")));
    steps.send().await.unwrap();
    table.modify(key("c"), |item| drop(item.insert("n".into(), number(1)))).send().await.unwrap();
    assert_eq!(
        table.query(Item::partition("p").sort_key().gt("a")).consistent().all().await.unwrap(),
        [key("c").with("n", 1).unwrap(), key("d")]
    );
    assert_eq!(
        table.batch_get([key("b"), key("d")]).consistent().send().await.unwrap(),
        [None, Some(key("d"))]
    );
    assert_eq!(
        table.client().transact_get(vec![table.get(key("a"))]).send().await.unwrap(),
        [Some(updated)]
    );
    assert_eq!(table.scan::<Item>().consistent().count().await.unwrap(), 3);
}
