//! Queries, scans, pages and cursors against a sorted model.

use std::collections::BTreeSet;
use std::ops::{Bound, RangeBounds};

use dynasharp::convert::EpochSeconds;
use dynasharp::ops::{Query, Read, access};
use dynasharp::prelude::*;
use dynasharp::testing::Fault;
use dynasharp::{Cursor, CursorKey};
use fastrand::Rng;
use futures_util::StreamExt;
use jiff::Timestamp;
use serde_json::json;

use crate::support::shop::{Customer, Order, Shop, Status, customer, order};
use crate::support::{Sender, TestTable, canonical, fails, scripted};

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "P#{part}", sort_key = "E#{name}#{n}")]
#[dynamo(local_index(by_name, sort_key = name))]
#[dynamo(global_index(by_day, partition_key = "{part}", sort_key = "{at:day}"))]
#[dynamo(global_index(by_n, partition_key = "ALL", sort_key = "{n:2}#{part}"))]
struct Entry {
    part: u8,
    name: String,
    n: i16,
    at: Timestamp,
    padding: String,
}

/// Its keys lie between those of `Entry`.
#[derive(Debug, Clone, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "P#{part}", sort_key = "E#{label}#{n}#NOTE")]
struct Note {
    part: u8,
    label: String,
    n: i16,
}

#[derive(Debug, PartialEq, DynamoEntitySet)]
enum Both {
    Entry(Entry),
    Note(Note),
}

fn name(rng: &mut Rng) -> String {
    (0..rng.u8(1..4))
        .map(|_| rng.choice([' ', '!', '#', '$', 'a', 'a', 'é', '語']).unwrap())
        .collect()
}

fn time(rng: &mut Rng) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + rng.i64(0..20) * 6 * 3600).unwrap()
}

fn sort_key(entry: &Entry) -> String {
    entry.to_item().unwrap()["sk"].as_s().unwrap().clone()
}

/// Entries in the order of their sort keys, which differ across partitions too.
async fn filled(count: usize, padding: usize) -> (TestTable, Vec<Entry>) {
    let (table, mut rng) = (TestTable::of::<Both>().await, Rng::with_seed(9));
    let entry = |_| Entry {
        part: rng.u8(..2),
        name: name(&mut rng),
        n: rng.i16(-12..12),
        at: time(&mut rng),
        padding: "x".repeat(padding),
    };
    let mut entries: Vec<Entry> = (0..count).map(entry).collect();
    entries.sort_by_cached_key(sort_key);
    entries.dedup_by_key(|entry| sort_key(entry));
    let notes = entries.iter().step_by(2).map(|entry| Note {
        part: entry.part,
        label: entry.name.clone(),
        n: entry.n,
    });
    table.beside.batch_write().put_all(&entries).put_all(notes).send().await.unwrap();
    (table, entries)
}

/// Reads page by page, with the cursor going through text each time.
async fn paged<E, T: Readable, A: access::Whole, M>(
    read: &Read<E, T, A, M>,
    size: usize,
) -> Vec<T> {
    let (mut items, mut cursor) = (Vec::new(), None);
    loop {
        let page = read.clone().page(size, cursor).await.unwrap();
        assert!(page.items.len() == size || (page.items.len() < size && page.next.is_none()));
        items.extend(page.items);
        let Some(next) = page.next else { return items };
        cursor = Some(Cursor::from_plain(&next.to_plain()).unwrap());
    }
}

/// A sort field under a random range, and the same range for Rust.
macro_rules! ranged {
    ($rng:ident, $field:expr, $value:expr) => {{
        use Bound::{Excluded, Included, Unbounded};
        let (a, b) = ($value, $value);
        match $rng.u8(..5) {
            0 => ($field.lt(&a), (Unbounded, Excluded(a))),
            1 => ($field.le(&a), (Unbounded, Included(a))),
            2 => ($field.gt(&a), (Excluded(a), Unbounded)),
            3 => ($field.ge(&a), (Included(a), Unbounded)),
            _ => ($field.between(&a, &b), (Included(a), Included(b))),
        }
    }};
}

/// `in_order` says that the read is by the table's sort key, which has no ties.
async fn agrees<A: access::Whole>(
    query: Query<Entry, Entry, A>,
    entries: &[Entry],
    matches: impl Fn(&Entry) -> bool,
    in_order: bool,
    rng: &mut Rng,
) {
    let (floor, descending) = (rng.i16(-30..12), rng.bool());
    let query = if descending { query.descending() } else { query }.filter(Entry::N.ge(floor));
    let mut expected: Vec<Entry> =
        entries.iter().filter(|entry| matches(entry) && entry.n >= floor).cloned().collect();
    assert_eq!(
        query.clone().count().await.unwrap(),
        expected.len() as u64,
        "{:?}",
        query.to_request_json()
    );
    if descending && in_order {
        expected.reverse();
    }
    let streamed = query.clone().stream().map(Result::unwrap).collect().await;
    for mut found in
        [query.clone().all().await.unwrap(), paged(&query, rng.usize(3..30)).await, streamed]
    {
        if !in_order {
            found.sort_by_cached_key(sort_key);
        }
        assert!(found == expected, "{:?}", query.to_request_json());
    }
}

#[tokio::test]
async fn ranges_and_pages_agree_with_the_model() {
    let (table, entries) = filled(200, 0).await;
    let mut rng = Rng::with_seed(10);
    let rounds = if crate::support::external_endpoint().is_some() { 3 } else { 30 };
    for _ in 0..rounds {
        let (range, bounds) = ranged!(rng, Entry::partition(0).name(), name(&mut rng));
        agrees(
            table.query(range),
            &entries,
            |e| e.part == 0 && bounds.contains(&e.name),
            true,
            &mut rng,
        )
        .await;
        let (range, bounds) = ranged!(
            rng,
            Entry::by_name(0).name(),
            if rng.u8(..8) == 0 { String::new() } else { name(&mut rng) }
        );
        agrees(
            table.query(range),
            &entries,
            |e| e.part == 0 && bounds.contains(&e.name),
            false,
            &mut rng,
        )
        .await;
        let (range, bounds) = ranged!(rng, Entry::by_day(1).at(), time(&mut rng));
        agrees(
            table.query(range),
            &entries,
            |e| e.part == 1 && bounds.contains(&e.at),
            false,
            &mut rng,
        )
        .await;
        let (range, bounds) =
            ranged!(rng, Entry::by_n().n(), rng.choice([-999, -12, -1, 0, 5, 999]).unwrap());
        agrees(table.query(range), &entries, |e| bounds.contains(&e.n), false, &mut rng).await;

        let text: String = name(&mut rng).chars().take(rng.usize(1..3)).collect();
        let (range, bounds) =
            ranged!(rng, Entry::partition(1).name().eq(&text).n(), rng.i16(-12..12));
        agrees(
            table.query(range),
            &entries,
            |e| e.part == 1 && e.name == text && bounds.contains(&e.n),
            true,
            &mut rng,
        )
        .await;
        agrees(
            table.query(Entry::partition(0).name().eq(&text)),
            &entries,
            |e| e.part == 0 && e.name == text,
            true,
            &mut rng,
        )
        .await;
        let fan_out = table
            .query_many([0, 1, 2, 1].map(|part| Entry::partition(part).name().begins_with(&text)));
        agrees(fan_out.concurrency(2), &entries, |e| e.name.starts_with(&text), true, &mut rng)
            .await;
    }
}

#[tokio::test]
async fn pages_cut_at_one_megabyte_drop_nothing() {
    let (table, entries) = filled(40, 150_000).await;
    let mut rng = Rng::with_seed(11);
    assert_eq!(
        table.query(Entry::partition(0)).count().await.unwrap(),
        entries.iter().filter(|e| e.part == 0).count() as u64
    );
    assert!(table.faults.take_operations().len() > 1);
    agrees(table.query(Entry::partition(0)), &entries, |e| e.part == 0, true, &mut rng).await;
    agrees(table.query_many([0, 1].map(Entry::partition)), &entries, |_| true, true, &mut rng)
        .await;

    table.faults.take_requests();
    let mut lazy = table.scan::<Entry>().stream();
    assert!(table.faults.take_operations().is_empty());
    lazy.next().await.unwrap().unwrap();
    assert_eq!(table.faults.take_operations(), ["Scan"]);
}

#[tokio::test]
async fn scans_cover_every_item_once() {
    let (table, entries) = filled(120, 0).await;
    let scan = || table.scan::<Entry>();
    let mut by_machine = Vec::new();
    for machine in 0..3 {
        by_machine.extend(scan().segment(machine, 3).all().await.unwrap());
    }
    let by_index = scan().index(Entry::BY_DAY_INDEX).all().await.unwrap();
    for mut found in [
        scan().parallel(5).concurrency(2).all().await.unwrap(),
        paged(&scan().parallel(3), 7).await,
        by_machine,
        by_index,
    ] {
        found.sort_by_cached_key(sort_key);
        assert_eq!(found, entries);
    }
    assert_eq!(
        scan().of::<Both>().count().await.unwrap(),
        (entries.len() + entries.len().div_ceil(2)) as u64
    );
    fails(scan().segment(3, 3).all().await, ErrorKind::InvalidRequest, &["segments"]);
    fails(scan().parallel(2).segment(0, 2).all().await, ErrorKind::InvalidRequest, &["once"]);

    let Entry { part, name, n, .. } = entries[0].clone();
    let with_its_note = table
        .query(Entry::partition(part).name().eq(&name).n().eq(n))
        .of::<Both>()
        .all()
        .await
        .unwrap();
    assert_eq!(
        with_its_note,
        [Both::Entry(entries[0].clone()), Both::Note(Note { part, label: name, n })]
    );
}

async fn hundred_orders() -> TestTable {
    let shop = TestTable::of::<Shop>().await;
    shop.beside
        .batch_write()
        .ignore_version()
        .put_all((0..100).map(|n| order("a", n)))
        .put_all([customer("a")])
        .send()
        .await
        .unwrap();
    shop
}

fn numbers(orders: &[Order]) -> Vec<u32> {
    orders.iter().map(|order| order.number).collect()
}

#[tokio::test]
async fn a_query_gives_only_its_entity_and_reads_only_its_span() {
    let shop = hundred_orders().await;
    shop.seed(r#"{"pk":{"S":"CUSTOMER#a"},"sk":{"S":"PERK#1"},"customer_id":{"S":"a"}}"#).await;
    let everyone_passes = Order::CUSTOMER_ID.eq("a");
    assert_eq!(
        shop.query(Order::partition("a")).filter(everyone_passes).count().await.unwrap(),
        100
    );
    assert_eq!(shop.query(Customer::partition("a")).all().await.unwrap(), [customer("a")]);
    assert_eq!(
        shop.query(Order::partition("a")).descending().first().await.unwrap().unwrap().number,
        99
    );

    let set = shop.query(Order::partition("a")).of::<Shop>();
    let request: serde_json::Value =
        serde_json::from_str(&set.to_request_json().unwrap().unwrap()).unwrap();
    assert_eq!(
        request["ExpressionAttributeValues"],
        json!({":0": {"S": "CUSTOMER#a"}, ":1": {"S": "ORDER#"}, ":2": {"S": "PROFILE"}})
    );
    assert_eq!(set.all().await.unwrap().len(), 101);
}

#[tokio::test]
async fn one_bad_item_is_an_error_and_the_stream_yields_the_rest() {
    let shop = hundred_orders().await;
    let mut bad = order("a", 50).to_item().unwrap();
    bad.insert("total_cents".into(), AttributeValue::L(vec![]));
    shop.seed(&canonical(&bad)).await;
    let error = fails(
        shop.query(Order::partition("a")).all().await,
        ErrorKind::Decode,
        &["Order", "`total_cents`", "expected N, found L"],
    );
    assert_eq!(Order::parse_key(error.key().unwrap()).unwrap().number, 50);
    let results: Vec<_> = shop.query(Order::partition("a")).stream().collect().await;
    assert_eq!(
        (results.len(), results.iter().position(Result::is_err), results.iter().flatten().count()),
        (100, Some(50), 99)
    );
}

#[tokio::test]
async fn a_spent_budget_gives_the_matches_so_far_and_a_cursor() {
    let shop = TestTable::of::<Order>().await;
    shop.beside
        .batch_write()
        .ignore_version()
        .put_all((0..400).map(|n| order("a", n)))
        .send()
        .await
        .unwrap();
    let rare = shop.query(Order::partition("a")).filter(Order::NUMBER.is_in([3, 100, 399]));
    let page = rare.clone().max_requests(2).page(20, None).await.unwrap();
    assert_eq!((numbers(&page.items), shop.faults.take_operations().len()), (vec![3, 100], 2));
    let rest = rare.page(20, page.next).await.unwrap();
    assert_eq!((numbers(&rest.items), rest.next), (vec![399], None));
}

#[tokio::test]
async fn an_empty_reply_is_not_the_end() {
    let (shop, faults) = scripted(Sender::Direct);
    let empty = |n: u32| {
        Fault::reply(
            json!({"Items": [], "LastEvaluatedKey": {"pk": {"S": "CUSTOMER#a"}, "sk": {"S": format!("ORDER#0{n:03}")}}}),
        )
    };
    faults.script([
        empty(0),
        empty(1),
        Fault::reply(format!(r#"{{"Items":[{}]}}"#, canonical(&order("a", 1).to_item().unwrap()))),
    ]);
    assert_eq!(shop.query(Order::partition("a")).first().await.unwrap(), Some(order("a", 1)));
    faults.script((0..100).map(empty));
    assert!(shop.query(Order::partition("a")).page(1, None).await.unwrap().next.is_some());
    assert_eq!(faults.unused(), 0);
}

#[tokio::test]
async fn a_cursor_is_tied_to_its_query_and_cannot_be_forged() {
    let shop = hundred_orders().await;
    let query = || shop.query(Order::partition("a").number().between(10, 20));
    let (cursor, key) =
        (query().page(3, None).await.unwrap().next.unwrap(), CursorKey::new([7; 32]));
    let sealed = cursor.seal(&key);
    assert!(
        sealed.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
            && sealed != cursor.seal(&key)
    );
    assert_eq!(
        numbers(&query().page(2, Some(Cursor::open(&sealed, &key).unwrap())).await.unwrap().items),
        [13, 14]
    );

    let invalid = ErrorKind::InvalidCursor;
    for other in [
        query().descending(),
        query().filter(Order::NOTE.is_some()),
        shop.query(Order::partition("b").number().between(10, 20)),
    ] {
        fails(other.page(1, Some(cursor.clone())).await, invalid, &["another read"]);
    }
    fails(Cursor::open(&sealed, &CursorKey::random()), invalid, &["another key"]);
    fails(Cursor::open(&cursor.to_plain(), &key), invalid, &[]);
    fails(Cursor::from_plain(&sealed), invalid, &["damaged"]);
    fails(Cursor::from_plain(&"A".repeat(20_000_000)), invalid, &["limit"]);

    let plain = cursor.to_plain();
    let mut accepted = 0;
    for (at, replacement) in
        (0..plain.len()).flat_map(|at| ["A", "M", "z"].map(|replacement| (at, replacement)))
    {
        let forged = Cursor::from_plain(&[&plain[..at], replacement, &plain[at + 1..]].concat());
        match async { query().page(100, Some(forged?)).await }.await {
            Ok(page) => {
                accepted += usize::from(
                    page.items
                        .iter()
                        .all(|order| order.customer_id == "a" && (10..=20).contains(&order.number))
                        .then_some(true)
                        .unwrap(),
                )
            }
            Err(error) => assert_eq!(error.kind(), invalid),
        }
    }
    assert!(accepted > 0);
}

#[tokio::test]
async fn times_sort_and_range_by_value() {
    #[derive(Debug, DynamoEntity)]
    #[dynamo(partition_key = "TICK", sort_key = "{at}", local_index(by_second, sort_key = second))]
    struct Tick {
        at: Timestamp,
        #[dynamo(with = EpochSeconds)]
        second: Timestamp,
    }
    let table = TestTable::of::<Tick>().await;
    let [whole, quarter]: [Timestamp; 2] =
        ["2031-03-04T09:00:00Z", "2031-03-04T09:00:00.250Z"].map(|text| text.parse().unwrap());
    table
        .batch_write()
        .put_all([quarter, whole].map(|at| Tick { at, second: at }))
        .send()
        .await
        .unwrap();
    let times = |ticks: Vec<Tick>| ticks.iter().map(|tick| tick.at).collect::<Vec<_>>();
    assert_eq!(
        times(
            table
                .query(Tick::partition().at().ge(Timestamp::MIN))
                .consistent()
                .all()
                .await
                .unwrap()
        ),
        [whole, quarter]
    );
    assert_eq!(
        times(table.query(Tick::partition().at().gt(whole)).consistent().all().await.unwrap()),
        [quarter]
    );
    assert_eq!(
        table.query(Tick::by_second().second().lt(quarter)).consistent().count().await.unwrap(),
        2
    );
    assert_eq!(
        table.query(Tick::by_second().second().ge(quarter)).consistent().count().await.unwrap(),
        0
    );
}

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "USER#{id}")]
#[dynamo(global_index(by_team, partition_key = "{team}", projection = include(name)))]
#[dynamo(global_index(adopted, partition_key = team, projection = only()))]
#[dynamo(global_index(open, name = "GSI1", partition_key = "ALL", sort_key = "U#{id}", when(secret) = String::is_empty))]
#[dynamo(global_index(locked, name = "GSI1", partition_key = "ALL", sort_key = "U#{id}#LOCKED", when(secret) = |text: &String| !text.is_empty()))]
struct User {
    id: u32,
    name: String,
    team: String,
    secret: String,
    #[dynamo(ttl)]
    until: Option<Timestamp>,
}

#[derive(Debug, PartialEq, DynamoProjection)]
#[dynamo(entity = User)]
struct Badge {
    id: u32,
    name: String,
}

#[derive(Debug, PartialEq, DynamoProjection)]
#[dynamo(entity = User)]
struct UserId {
    id: u32,
}

#[tokio::test]
async fn a_projection_reads_a_narrow_index_and_only_its_fields() {
    let users = TestTable::of::<User>().await;
    let user = |id, secret: &str, until| User {
        id,
        name: "Ann".into(),
        team: "red".into(),
        secret: secret.into(),
        until,
    };
    users
        .batch_write()
        .put_all([user(1, "", None), user(2, "", Some(users.clock.after(50))), user(3, "x", None)])
        .send()
        .await
        .unwrap();
    users.clock.advance(60);
    let badge = |id| Badge { id, name: "Ann".into() };

    assert_eq!(users.get(User::key(1)).select::<Badge>().send().await.unwrap(), Some(badge(1)));
    let fetched =
        users.faults.take_requests().pop().unwrap().json()["ExpressionAttributeNames"].take();
    assert_eq!(fetched, json!({"#0": "id", "#1": "name", "#2": "pk", "#3": "until"}));
    let by_team = users.query(User::by_team("red")).select::<Badge>();
    assert_eq!(
        by_team.clone().all().await.unwrap().iter().map(|badge| badge.id).collect::<BTreeSet<_>>(),
        [1, 3].into()
    );
    fails(
        by_team.filter(User::SECRET.eq("")).all().await,
        ErrorKind::InvalidRequest,
        &["`secret`"],
    );

    let adopted = || users.query(User::adopted("red"));
    fails(adopted().select::<Badge>().all().await, ErrorKind::InvalidRequest, &["`name`"]);
    fails(
        adopted().select::<UserId>().all().await,
        ErrorKind::InvalidRequest,
        &["`until`", "include_expired"],
    );
    assert_eq!(adopted().select::<UserId>().include_expired().all().await.unwrap().len(), 3);

    assert_eq!(users.query(User::open()).select::<Badge>().all().await.unwrap(), [badge(1)]);
    assert_eq!(users.query(User::locked()).select::<Badge>().all().await.unwrap(), [badge(3)]);
}

#[tokio::test]
async fn a_multi_attribute_key_takes_equality_and_then_a_range() {
    #[derive(Debug, DynamoEntity)]
    #[dynamo(global_index(by_place, partition_key = [country, status], sort_key = [city, score]))]
    struct Store {
        #[dynamo(partition_key)]
        id: u8,
        country: String,
        status: Status,
        city: String,
        score: f64,
    }
    let table = TestTable::of::<Store>().await;
    let store = |(id, city, score): (u8, &str, f64)| Store {
        id,
        country: "NO".into(),
        status: Status::Paid,
        city: city.into(),
        score,
    };
    table
        .batch_write()
        .put_all(
            [(1, "Oslo", 10.5), (2, "Oslo", -1.0), (3, "Oslo", 9.0), (4, "Bergen", 11.0)]
                .map(store),
        )
        .send()
        .await
        .unwrap();
    let ids = |stores: Vec<Store>| stores.iter().map(|store| store.id).collect::<Vec<_>>();
    let place = || Store::by_place("NO", Status::Paid);
    assert_eq!(ids(paged(&table.query(place()), 1).await), [4, 2, 3, 1]);
    assert_eq!(
        ids(table.query(place().city().eq("Oslo").score().gt(0.0)).all().await.unwrap()),
        [3, 1]
    );
    assert_eq!(
        ids(table.query(place()).filter(Store::SCORE.gt(10.0)).all().await.unwrap()),
        [4, 1]
    );
}
