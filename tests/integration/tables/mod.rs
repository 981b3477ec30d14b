//! `create_table`: each rule, with its result and its exact calls.

mod request;

use std::time::Duration;

use dynasharp::admin::CreateTable;
use dynasharp::prelude::*;
use dynasharp::testing::{Fault, Faults};
use dynasharp::{Drift, StreamViewType, TableClass};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::support::shop::{Address, Customer, Order, Shop};
use crate::support::{Sender, TestTable, embedded_only, fails, scripted};

macro_rules! entities {
    ($($(#[$attribute:meta])* $name:ident { $($(#[$on_field:meta])* $field:ident: $ty:ty),* })*) => {$(
        #[derive(DynamoEntity)]
        $(#[$attribute])*
        struct $name { id: u32, $($(#[$on_field])* $field: $ty),* }
    )*};
}

entities! {
    #[dynamo(partition_key = "A#{id}", sort_key = "A")]
    #[dynamo(global_index(by_rank, name = "GSI1", partition_key = "A", sort_key = rank, projection = include(name)))]
    #[dynamo(local_index(by_name, sort_key = name, projection = keys_only))]
    Indexed { #[dynamo(with = dynasharp::convert::EpochSeconds)] rank: jiff::Timestamp, name: String }

    #[dynamo(partition_key = "B#{id}", sort_key = "B", global_index(overload, name = "GSI1", partition_key = "B#{id}", sort_key = rank, projection = include(size)))]
    Overloaded { rank: i64, size: u8 }

    #[dynamo(partition_key = "C#{id}", sort_key = "C", partition_key_attribute = "PK")] OtherKey {}
    #[dynamo(partition_key = "C#{id}", sort_key = "C")] OtherType { rank: String }
    #[dynamo(partition_key = "C#{id}", sort_key = "C", global_index(other, name = "GSI1", partition_key = "C"))] OtherIndexKeys {}
    #[dynamo(partition_key = "C#{id}", sort_key = "C", global_index(by_name, partition_key = table_partition_key, sort_key = name))] OtherKind { name: String }
    #[dynamo(partition_key = "C#{id}", sort_key = "C")] OtherTtl { #[dynamo(ttl)] until: jiff::Timestamp }
    #[dynamo(partition_key = "C#{id}", sort_key = "C")] NotATtl { expires_at: u64 }
    #[dynamo(partition_key = "A#{id}", sort_key = "{text}")] Coinciding { text: String }
    #[dynamo(partition_key = "C#{id}", sort_key = "C")]
    #[dynamo(local_index(one, sort_key = "1"), local_index(two, sort_key = "2"), local_index(three, sort_key = "3"), local_index(four, sort_key = "4"), local_index(five, sort_key = "5"))]
    FiveLocal {}
    #[dynamo(partition_key = id)] Numbered {}
}

fn body(command: &CreateTable) -> Value {
    serde_json::from_str(&command.to_request_json().unwrap()).unwrap()
}

fn key_schema(partition: &str, sort: &str) -> Value {
    json!([{ "AttributeName": partition, "KeyType": "HASH" }, { "AttributeName": sort, "KeyType": "RANGE" }])
}

/// The shop's table as DynamoDB would describe it. `index` is the status of `by_status`.
pub fn description(status: &str, index: Option<&str>) -> Value {
    let strings = ["pk", "sk", "by_status_pk", "by_status_sk"]
        .map(|name| json!({ "AttributeName": name, "AttributeType": "S" }));
    let index = index.map(|status| json!({ "IndexName": "by_status", "IndexStatus": status, "KeySchema": key_schema("by_status_pk", "by_status_sk"), "Projection": { "ProjectionType": "ALL" } }));
    json!({ "TableName": "Shop", "TableStatus": status, "KeySchema": key_schema("pk", "sk"), "AttributeDefinitions": strings, "GlobalSecondaryIndexes": Vec::from_iter(index) })
}

pub fn described(table: Value) -> Fault {
    Fault::reply(json!({ "Table": table }))
}

fn look(status: &str) -> Fault {
    described(description(status, Some(if status == "ACTIVE" { "ACTIVE" } else { "CREATING" })))
}

fn accepted() -> Fault {
    Fault::reply(json!({ "TableDescription": description("CREATING", Some("CREATING")) }))
}

pub fn ttl(status: &str, attribute: &str) -> Fault {
    Fault::reply(
        json!({ "TimeToLiveDescription": { "TimeToLiveStatus": status, "AttributeName": attribute } }),
    )
}

fn missing() -> Fault {
    Fault::error("ResourceNotFoundException")
}

fn in_use() -> Fault {
    Fault::error("ResourceInUseException")
}

/// The shop's index without its TTL.
#[derive(DynamoEntity)]
#[dynamo(
    partition_key = "P#{id}",
    sort_key = "P",
    global_index(by_status, partition_key = "P", sort_key = "{id}")
)]
struct Plain {
    id: u32,
}

struct Run {
    result: dynasharp::Result<dynasharp::admin::TableOutcome>,
    /// One letter a call: Describe, Create, describe TTL (`t`) and Update TTL.
    calls: String,
    millis: u128,
}

fn letters(faults: &Faults) -> String {
    assert_eq!(faults.unused(), 0);
    let letter = |operation: String| {
        if operation == "DescribeTimeToLive" { 't' } else { operation.chars().next().unwrap() }
    };
    faults.take_operations().into_iter().map(letter).collect()
}

async fn run(
    replies: impl IntoIterator<Item = Fault>,
    clauses: impl FnOnce(CreateTable) -> CreateTable,
) -> Run {
    let ((table, faults), started) = (scripted(Sender::Direct), Instant::now());
    faults.script(replies);
    let result = clauses(table.create_table().including::<Plain>()).send().await;
    Run { result, calls: letters(&faults), millis: started.elapsed().as_millis() }
}

impl Run {
    /// `created` and `time_to_live_enabled`, and the table's status.
    #[track_caller]
    fn succeeds(self, calls: &str, flags: (bool, bool), status: &str) -> Vec<Drift> {
        let outcome = self.result.unwrap();
        assert_eq!(
            (
                &*self.calls,
                (outcome.created, outcome.time_to_live_enabled),
                outcome.table.table_status().unwrap().as_str()
            ),
            (calls, flags, status)
        );
        outcome.drift
    }

    #[track_caller]
    fn fails(self, calls: &str, kind: ErrorKind, parts: &[&str]) -> dynasharp::Error {
        assert_eq!(self.calls, calls);
        fails(self.result, kind, &[&["`Shop`"], parts].concat())
    }
}

const CREATED: (bool, bool) = (true, false);
const FOUND: (bool, bool) = (false, false);

#[tokio::test(start_paused = true)]
async fn if_not_exists_looks_first() {
    let safe = CreateTable::if_not_exists;
    run([accepted()], |c| c).await.succeeds("C", CREATED, "CREATING");
    run([in_use()], |c| c).await.fails("C", ErrorKind::ResourceInUse, &[]);
    run([look("ACTIVE")], safe).await.succeeds("D", FOUND, "ACTIVE");
    run([look("CREATING")], safe).await.succeeds("D", FOUND, "CREATING");
    run([missing(), accepted()], safe).await.succeeds("DC", CREATED, "CREATING");
    run([Fault::error("AccessDeniedException")], safe).await.fails(
        "D",
        ErrorKind::AccessDenied,
        &[],
    );
    run([look("DELETING"), accepted()], safe).await.succeeds("DC", CREATED, "CREATING");
    run([look("DELETING"), in_use(), look("DELETING")], safe).await.fails(
        "DCD",
        ErrorKind::ResourceInUse,
        &[],
    );
}

#[tokio::test(start_paused = true)]
async fn a_race_ends_with_the_other_table() {
    let safe = CreateTable::if_not_exists;
    run([missing(), in_use(), look("CREATING")], safe).await.succeeds("DCD", FOUND, "CREATING");
    run([missing(), Fault::DropBefore, in_use(), look("CREATING")], safe)
        .await
        .succeeds("DCCD", FOUND, "CREATING");
    run([missing(), in_use(), missing(), accepted()], safe)
        .await
        .succeeds("DCDC", CREATED, "CREATING");
    let never_there =
        run([missing()].into_iter().chain((0..6).flat_map(|_| [in_use(), missing()])), safe).await;
    assert_eq!(never_there.millis, 1500);
    never_there.fails(&format!("D{}", "CD".repeat(6)), ErrorKind::ResourceInUse, &[]);
}

fn changed(change: impl FnOnce(&mut Value)) -> Fault {
    let mut table = description("ACTIVE", Some("ACTIVE"));
    change(&mut table);
    described(table)
}

#[tokio::test(start_paused = true)]
async fn another_key_is_an_error_before_any_wait_or_ttl_change() {
    let numeric =
        || changed(|table| table["AttributeDefinitions"][0]["AttributeType"] = json!("N"));
    let cases = [
        (
            changed(|table| table["KeySchema"] = key_schema("PK", "sk")),
            "has partition key `PK` and",
        ),
        (changed(|table| table["KeySchema"] = key_schema("pk", "SK")), "sort key `SK`"),
        (changed(|table| drop(table["KeySchema"].as_array_mut().unwrap().pop())), "no sort key"),
        (numeric(), "`pk` (N)"),
    ];
    for (reply, found) in cases {
        let clauses = |c: CreateTable| c.if_not_exists().wait_until_active().time_to_live("until");
        run([reply.clone()], clauses).await.fails(
            "D",
            ErrorKind::KeyMismatch,
            &[found, "expects partition key `pk` (S) and sort key `sk` (S)"],
        );
        run([missing(), in_use(), reply], clauses).await.fails(
            "DCD",
            ErrorKind::KeyMismatch,
            &[found],
        );
    }

    let (table, faults) = scripted(Sender::Direct);
    let named = table.with_keys("pk", "sk").create_table().if_not_exists();
    faults.script([numeric()]);
    assert!(!named.clone().send().await.unwrap().created);
    assert_eq!(body(&named)["AttributeDefinitions"][0]["AttributeType"], "S");
    assert_eq!(
        body(&table.with_partition_key("id").create_table().including::<Numbered>())["AttributeDefinitions"]
            [0]["AttributeType"],
        "N"
    );
}

#[tokio::test(start_paused = true)]
async fn drift_is_reported_and_never_changed() {
    let index = || "by_status".to_owned();
    let key = |sort| format!("partition key `by_status_pk` (S) and sort key `{sort}` (S)");
    let stream = |enabled| {
        changed(|table| {
            table["StreamSpecification"] =
                json!({ "StreamEnabled": enabled, "StreamViewType": "KEYS_ONLY" })
        })
    };
    let cases = [
        (described(description("ACTIVE", None)), Drift::MissingIndex { index: index() }),
        (
            changed(|t| {
                t["GlobalSecondaryIndexes"][0]["KeySchema"] = key_schema("by_status_pk", "sk")
            }),
            Drift::IndexKeys { index: index(), expected: key("by_status_sk"), found: key("sk") },
        ),
        (
            changed(|t| t["LocalSecondaryIndexes"] = t["GlobalSecondaryIndexes"].take()),
            Drift::IndexKind { index: index(), expected_global: true },
        ),
        (
            changed(|t| {
                t["GlobalSecondaryIndexes"][0]["Projection"]["ProjectionType"] = json!("KEYS_ONLY")
            }),
            Drift::IndexProjection { index: index(), missing: None },
        ),
    ];
    for (reply, drift) in cases {
        assert_eq!(
            run([reply.clone()], |c| c.if_not_exists()).await.succeeds("D", FOUND, "ACTIVE"),
            std::slice::from_ref(&drift)
        );
        let error = run([reply], |c| c.if_not_exists().fail_on_drift().time_to_live("until"))
            .await
            .fails("D", ErrorKind::Drift, &[&drift.to_string()]);
        assert_eq!(error.drift(), [drift]);
    }
    for (enabled, found) in [(false, None), (true, Some(StreamViewType::KeysOnly))] {
        let drift = run([stream(enabled)], |c| c.if_not_exists().stream(StreamViewType::NewImage))
            .await
            .succeeds("D", FOUND, "ACTIVE");
        assert_eq!(drift, [Drift::Stream { expected: StreamViewType::NewImage, found }]);
    }

    let (table, faults) = scripted(Sender::Direct);
    faults.script([stream(true), look("CREATING"), ttl("DISABLED", ""), missing()]);
    assert_eq!(
        table.create_table().including::<Customer>().fail_on_drift().check().await.unwrap().drift,
        []
    );
    let check = table.create_table().including::<Shop>().wait_until_active();
    assert_eq!(
        check.clone().check().await.unwrap().drift,
        [Drift::TimeToLive { expected: "expires_at".into(), found: None }]
    );
    fails(check.check().await, ErrorKind::TableNotFound, &[]);
    assert_eq!(letters(&faults), "DDtD");
}

#[tokio::test(start_paused = true)]
async fn drift_is_logged_once() {
    let (log, _guard) = crate::privacy::capture_log();
    let narrow = changed(|t| {
        t["GlobalSecondaryIndexes"][0]["Projection"]["ProjectionType"] = json!("KEYS_ONLY")
    });
    let drift = run([narrow, ttl("ENABLED", "other")], |c| c.if_not_exists().time_to_live("until"))
        .await
        .succeeds("Dt", FOUND, "ACTIVE");
    assert_eq!((drift.len(), log.text().matches("WARN").count()), (2, 1));
    assert!(
        log.text().contains("does not project all attributes; TTL is on `other`, not on `until`")
    );
}

#[tokio::test(start_paused = true)]
async fn the_wait_covers_the_table_and_its_global_indexes() {
    let wait = |c: CreateTable| c.if_not_exists().wait_until_active();
    run([look("ACTIVE")], wait).await.succeeds("D", FOUND, "ACTIVE");
    let building = described(description("ACTIVE", Some("CREATING")));
    run([missing(), accepted(), missing(), look("CREATING"), building, look("ACTIVE")], wait)
        .await
        .succeeds("DCDDDD", CREATED, "ACTIVE");

    let unlisted = |looks| vec![described(description("ACTIVE", None)); looks];
    assert_eq!(
        run(unlisted(4).into_iter().chain([look("ACTIVE")]), wait)
            .await
            .succeeds("DDDDD", FOUND, "ACTIVE"),
        []
    );
    let gives_up = run(unlisted(5), wait).await;
    assert_eq!(gives_up.millis, 1500);
    assert_eq!(
        gives_up.fails("DDDDD", ErrorKind::TableNotActive, &["`by_status`"]).drift(),
        [Drift::MissingIndex { index: "by_status".into() }]
    );

    let five_minutes = run(vec![look("CREATING"); 65], wait).await;
    assert_eq!(five_minutes.millis, 300_000);
    five_minutes.fails(&"D".repeat(65), ErrorKind::TableNotActive, &["CREATING"]);
    run([accepted()], |c| c.wait_until_active_within(Duration::ZERO)).await.fails(
        "C",
        ErrorKind::TableNotActive,
        &[],
    );
    let silent =
        run([accepted(), Fault::Stall], |c| c.wait_until_active_within(Duration::from_secs(9)))
            .await;
    assert_eq!(silent.millis, 9000);
    silent.fails("CD", ErrorKind::TableNotActive, &[]);

    // The SDK's pause before resending the create is longer than the whole wait.
    let slow_create = Fault::Reply {
        status: 500,
        headers: vec![("x-amz-retry-after", "3000".into())],
        body: "{}".into(),
    };
    let late = run([slow_create, accepted(), look("ACTIVE")], |c| {
        c.wait_until_active_within(Duration::from_millis(200))
    })
    .await;
    assert!(late.millis > 3000);
    late.succeeds("CCD", CREATED, "ACTIVE");
}

#[tokio::test(start_paused = true)]
async fn a_table_waits_describes_and_deletes_on_its_own() {
    let (table, faults) = scripted(Sender::Direct);
    faults.script([
        missing(),
        look("ACTIVE"),
        look("UPDATING"),
        look("ACTIVE"),
        Fault::reply("{}"),
        missing(),
    ]);
    table.wait_until_active().send().await.unwrap();
    fails(
        table.wait_until_active().within(Duration::ZERO).send().await,
        ErrorKind::TableNotActive,
        &["UPDATING"],
    );
    assert_eq!(table.describe().await.unwrap().table_name(), Some("Shop"));
    table.delete_table().await.unwrap();
    fails(table.describe().await, ErrorKind::TableNotFound, &["`Shop`"]);
    assert_eq!(
        faults.take_operations(),
        [
            "DescribeTable",
            "DescribeTable",
            "DescribeTable",
            "DescribeTable",
            "DeleteTable",
            "DescribeTable"
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn a_timeout_cancels_the_call_and_names_the_step() {
    let bounded =
        |c: CreateTable| c.if_not_exists().time_to_live("until").timeout(Duration::from_secs(7));
    let cases = [
        (vec![], "D", "looking for the table"),
        (vec![missing()], "DC", "creating the table"),
        (vec![missing(), accepted()], "DCD", "waiting"),
        (vec![look("ACTIVE")], "Dt", "time to live"),
    ];
    for (replies, calls, step) in cases {
        let stalled = run(replies.into_iter().chain([Fault::Stall]), bounded).await;
        assert_eq!(stalled.millis, 7000);
        stalled.fails(calls, ErrorKind::Timeout, &["7s", step]);
    }
    run([accepted()], |c| c.timeout(Duration::MAX)).await.succeeds("C", CREATED, "CREATING");

    let (table, faults) = scripted(Sender::Direct);
    faults.script([accepted()]);
    assert!(
        tokio::time::timeout(
            Duration::from_millis(50),
            table.create_table().including::<Shop>().send()
        )
        .await
        .is_err()
    );
    tokio::time::sleep(Duration::from_secs(600)).await;
    assert_eq!(letters(&faults), "C");
}

#[tokio::test(start_paused = true)]
async fn ttl_is_described_before_it_is_turned_on() {
    let (off, done, refused) =
        (|| ttl("DISABLED", ""), || Fault::reply("{}"), || Fault::error("ValidationException"));
    let on_found = async |replies: Vec<Fault>| {
        run([look("ACTIVE")].into_iter().chain(replies), |c| {
            c.if_not_exists().including::<Order>().time_to_live("expires_at")
        })
        .await
    };
    let elsewhere =
        [Drift::TimeToLive { expected: "expires_at".into(), found: Some("other".into()) }];
    for status in ["ENABLED", "ENABLING"] {
        assert_eq!(
            on_found(vec![ttl(status, "expires_at")]).await.succeeds("Dt", FOUND, "ACTIVE"),
            []
        );
        assert_eq!(
            on_found(vec![ttl(status, "other")]).await.succeeds("Dt", FOUND, "ACTIVE"),
            elsewhere
        );
    }
    on_found(vec![ttl("DISABLING", "other"), done()]).await.succeeds(
        "DtU",
        (false, true),
        "ACTIVE",
    );
    assert_eq!(
        on_found(vec![off(), refused(), ttl("ENABLING", "expires_at")])
            .await
            .succeeds("DtUt", FOUND, "ACTIVE"),
        []
    );
    assert_eq!(
        on_found(vec![off(), refused(), ttl("ENABLED", "other")])
            .await
            .succeeds("DtUt", FOUND, "ACTIVE"),
        elsewhere
    );
    on_found(vec![off(), refused(), off()]).await.fails(
        "DtUt",
        ErrorKind::InvalidRequest,
        &["ValidationException"],
    );

    run([accepted(), look("ACTIVE"), off(), done()], |c| c.including::<Order>()).await.succeeds(
        "CDtU",
        (true, true),
        "ACTIVE",
    );
    run([accepted()], |c| c.including::<Order>().wait_until_active_within(Duration::ZERO))
        .await
        .fails("C", ErrorKind::TableNotActive, &[]);
    let replaced =
        |c: CreateTable| c.if_not_exists().including::<Order>().time_to_live(OtherTtl::UNTIL);
    assert_eq!(
        run([look("ACTIVE"), ttl("ENABLED", "until")], replaced)
            .await
            .succeeds("Dt", FOUND, "ACTIVE"),
        []
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn sixteen_concurrent_creates_all_succeed_and_one_created() {
    embedded_only!("moto does not make a create atomic");
    let table = TestTable::uncreated(Sender::Direct).await;
    let command = table.create_table().including::<Shop>().if_not_exists().wait_until_active();
    let outcomes =
        futures_util::future::try_join_all((0..16).map(|_| tokio::spawn(command.clone().send())))
            .await
            .unwrap();
    let outcomes: Vec<_> = outcomes.into_iter().map(Result::unwrap).collect();
    assert_eq!(outcomes.iter().filter(|outcome| outcome.created).count(), 1);
    assert!(outcomes.iter().all(|outcome| outcome.drift.is_empty()));
}
