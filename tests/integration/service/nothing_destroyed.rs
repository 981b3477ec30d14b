//! Schema commands only add.

use dynasharp::Drift;
use dynasharp::prelude::*;
use dynasharp::testing::Fault;
use jiff::Timestamp;

use crate::support::shop::Shop;
use crate::support::{Sender, TestTable, fails, scripted, text};
use crate::tables::{described, description, ttl};

#[derive(DynamoEntity)]
#[dynamo(partition_key = "SESSION#{id}")]
struct Session {
    id: u32,
    #[dynamo(ttl)]
    expires_at: Timestamp,
}

/// A table with no TTL, and so many sessions.
async fn sessions(count: u32) -> (TestTable, Schema) {
    let table = TestTable::uncreated(Sender::Direct).await;
    table.beside.with_partition_key("pk").create_table().wait_until_active().send().await.unwrap();
    let sessions = (0..count).map(|id| Session { id, expires_at: Timestamp::now() });
    table.beside.batch_write().put_all(sessions).send().await.unwrap();
    (table, Schema::new().including::<Session>())
}

async fn starts_with_ttl(table: &Table, schema: &Schema) -> bool {
    let outcome = table.create_table().schema(schema).if_not_exists().send().await.unwrap();
    let is_off = [Drift::TimeToLive { expected: "expires_at".into(), found: None }];
    assert_eq!(outcome.drift, is_off[usize::from(outcome.time_to_live_enabled)..]);
    outcome.time_to_live_enabled
}

#[tokio::test]
async fn ttl_stays_off_while_another_programs_item_is_at_risk() {
    for theirs in [
        r#"{"pk": {"S": "CONTRACT#1"}, "expires_at": {"N": "1700000000"}}"#,
        r#"{"pk": {"S": "CONTRACT#1"}, "expires_at": {"N": "4700000000"}}"#,
        r#"{"pk": {"S": "SESSION#theirs"}, "expires_at": {"N": "1700000000"}}"#,
    ] {
        let (table, schema) = sessions(3).await;
        table.seed(theirs).await;
        assert!(!starts_with_ttl(&table, &schema).await);
        let error = fails(table.apply(&schema).send().await, ErrorKind::Drift, &["time_to_live"]);
        assert!(error.drift()[0].to_string().contains("time_to_live"));
        assert!(!table.faults.take_operations().contains(&"UpdateTimeToLive".to_owned()));

        assert!(starts_with_ttl(&table, &schema.time_to_live("expires_at")).await);
        assert!(!table.faults.take_operations().contains(&"Scan".to_owned()));
    }
}

#[tokio::test]
async fn a_start_up_takes_one_look_and_apply_scans_it_all() {
    let (table, schema) = sessions(100).await;
    table.faults.script_for("Scan", vec![Fault::error("AccessDeniedException"); 5]);
    assert!(!starts_with_ttl(&table, &schema).await);
    fails(table.apply(&schema).send().await, ErrorKind::Drift, &["scanned"]);
    assert!(starts_with_ttl(&table.beside, &schema).await);

    let (table, schema) = sessions(150).await;
    table.seed(r#"{"pk": {"S": "CONTRACT#1"}, "expires_at": {"S": "2020-01-01"}}"#).await;
    assert!(!starts_with_ttl(&table, &schema).await);
    assert_eq!(table.faults.take_operations(), ["DescribeTable", "DescribeTimeToLive", "Scan"]);
    table.apply(&schema).send().await.unwrap();
    assert!(table.plan(&schema).await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_service_starts_while_an_index_is_built_or_the_control_plane_is_busy() {
    for reply in [ttl("ENABLED", "expires_at"), Fault::error("ThrottlingException")] {
        let (table, faults) = scripted(Sender::Direct);
        faults.script([described(description("UPDATING", Some("CREATING"))), reply]);
        table
            .create_table()
            .including::<Shop>()
            .if_not_exists()
            .fail_on_drift()
            .send()
            .await
            .unwrap();
        assert_eq!(faults.take_operations(), ["DescribeTable", "DescribeTimeToLive"]);
    }
}

macro_rules! task {
    ($name:ident: $by_state:literal $(, $more:meta)?) => {
        #[derive(DynamoEntity)]
        #[dynamo(partition_key = id, global_index(by_state, partition_key = $by_state) $(, $more)?)]
        struct $name {
            id: u8,
            state: String,
            #[dynamo(key_only)]
            owner: String,
        }
    };
}

#[tokio::test]
async fn a_wrong_template_changes_no_stored_key() {
    task!(Right: "STATE#{state}", global_index(by_owner, partition_key = "{state}#{owner}"));
    task!(Swapped: "STATE#{state}", global_index(by_owner, partition_key = "{owner}#{state}"));
    #[derive(DynamoEntity)]
    #[dynamo(partition_key = id, global_index(by_state, partition_key = "STAET#{state}"))]
    #[dynamo(global_index(by_id, partition_key = "ID#{id}"))]
    struct Mistyped {
        id: u8,
        state: String,
    }
    let table = TestTable::of::<Right>().await;
    table.put(&Right { id: 1, state: "open".into(), owner: "ann".into() }).send().await.unwrap();
    let (mut expected, mistyped) = (table.only_item().await, Schema::new().including::<Mistyped>());

    let report = table
        .backfill(&Schema::new().including::<Swapped>())
        .rewrite("by_owner")
        .send()
        .await
        .unwrap();
    assert_eq!((report.repaired, report.left_stale.count), (0, 1));
    task!(Moved: "OWNER#{owner}", global_index(by_owner, partition_key = "{state}"));
    let report = table
        .backfill(&Schema::new().including::<Moved>())
        .rewrite("by_owner")
        .send()
        .await
        .unwrap();
    assert_eq!(report.repaired, 0);
    table.apply(&mistyped).send().await.unwrap();
    let report = table.backfill(&mistyped).send().await.unwrap();
    assert!(
        report.to_string().contains("`by_state_pk`") && report.to_string().contains("rewrite"),
        "{report}"
    );
    expected.insert("by_id_pk".into(), text("ID#001"));
    assert_eq!(table.only_item().await, expected);

    fails(
        table.backfill(&mistyped).rewrite("by_sate").send().await,
        ErrorKind::InvalidRequest,
        &["by_sate"],
    );
    table.backfill(&mistyped).rewrite("by_state").send().await.unwrap();
    assert_eq!(table.only_item().await["by_state_pk"], text("STAET#open"));
}

#[tokio::test(start_paused = true)]
async fn two_hundred_instances_start_at_once_with_two_calls_each() {
    let ((table, faults), started) = (scripted(Sender::Direct), tokio::time::Instant::now());
    faults
        .script_for("DescribeTable", vec![described(description("ACTIVE", Some("CREATING"))); 200]);
    let reply =
        |n| if n < 10 { ttl("ENABLED", "expires_at") } else { Fault::error("ThrottlingException") };
    faults.script_for("DescribeTimeToLive", (0..200).map(reply));
    let start = |_| table.create_table().including::<Shop>().if_not_exists().send();
    futures_util::future::try_join_all((0..200).map(start)).await.unwrap();
    assert_eq!((faults.take_requests().len(), started.elapsed().as_secs()), (400, 0));
}
