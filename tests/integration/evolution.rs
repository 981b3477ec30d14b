//! From drift to a right table: plan, apply, audit and backfill.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use dynasharp::StreamViewType;
use dynasharp::admin::{Backfill, BackfillCheckpoint, BackfillReport};
use dynasharp::prelude::*;
use dynasharp::schema::{Plan, Remedy};
use dynasharp::testing::Fault;
use serde_json::json;

use crate::support::shop::{Order, Shop, order};
use crate::support::{Sender, TestTable, canonical, embedded_only, fails, number, scripted, text};
use crate::tables::{described, description, ttl};

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "TASK#{id}", sort_key = "TASK")]
#[dynamo(may_share_keys)]
struct Before {
    id: u32,
    state: String,
    owner: Option<String>,
}

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "TASK#{id}", sort_key = "TASK")]
#[dynamo(global_index(by_state, partition_key = "STATE#{state}", sort_key = "{id}"))]
#[dynamo(global_index(by_owner, partition_key = "OWNER#{owner}", sort_key = "{state}"))]
struct After {
    id: u32,
    state: String,
    owner: Option<String>,
}

#[derive(Debug, DynamoEntity)]
#[dynamo(partition_key = "TASK#{id}", sort_key = "TASK")]
#[dynamo(global_index(by_state, partition_key = "STATE#{state}", sort_key = "{id}"))]
#[dynamo(global_index(by_owner, partition_key = owner), global_index(by_rank, partition_key = rank))]
struct Later {
    id: u32,
    state: String,
    owner: Option<String>,
    #[dynamo(default)]
    rank: u8,
    #[dynamo(ttl)]
    until: Option<jiff::Timestamp>,
}

fn of<T: Readable>() -> Schema {
    Schema::new().including::<T>()
}

fn task(id: u32) -> Before {
    Before { id, state: "open".into(), owner: id.is_multiple_of(3).then(|| "ann".into()) }
}

async fn tasks(count: u32) -> TestTable {
    let table = TestTable::of::<Before>().await;
    table.beside.batch_write().put_all((0..count).map(task)).send().await.unwrap();
    table
}

fn remedies(plan: &Plan) -> Vec<Remedy> {
    plan.differences.iter().map(|difference| difference.remedy).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_live_table_gains_two_indexes_across_a_stop() {
    embedded_only!("moto is slow at this size, and its writes are not atomic");
    const ITEMS: u32 = 20_000;
    let (table, schema, done) = (tasks(ITEMS).await, of::<After>(), AtomicBool::new(false));
    assert_eq!(remedies(&table.plan(&schema).await.unwrap()), [Remedy::Backfill; 2]);

    // Each writer has ids of its own, and notes what it left under them.
    let writer = async |own: u32| {
        let (mut rng, mut left) = (fastrand::Rng::with_seed(own.into()), BTreeMap::new());
        while !done.load(Ordering::Relaxed) {
            let (id, state) = (rng.u32(..ITEMS / 2) * 2 + own, format!("state {}", rng.u16(..)));
            if rng.u8(..4) == 0 {
                table.beside.delete(After::key(id)).send().await.unwrap();
                left.insert(id, None);
            } else {
                table.beside.upsert(After::key(id)).set(After::STATE, &state).send().await.unwrap();
                left.insert(id, Some(state));
            }
        }
        left
    };
    let evolve = async {
        let (report, mut reports) = tokio::sync::watch::channel((0, None));
        let first = table.beside.apply(&schema).backfill(|backfill| {
            backfill.on_progress(|progress| {
                drop(report.send_replace((progress.scanned, progress.checkpoint.clone())))
            })
        });
        tokio::select! {
            applied = first.send() => panic!("{applied:?}"),
            _ = reports.wait_for(|(scanned, _)| *scanned >= u64::from(ITEMS / 2)) => {}
        }
        assert_eq!(table.plan(&schema).await.unwrap().differences.len(), 2);
        let checkpoint = reports.borrow().1.clone().unwrap();
        let applied = table
            .beside
            .apply(&schema)
            .backfill(|backfill| backfill.resume(checkpoint))
            .send()
            .await
            .unwrap();
        done.store(true, Ordering::Relaxed);
        applied
    };
    let (applied, mut left, more) = tokio::join!(evolve, writer(0), writer(1));
    assert_eq!(applied.changes, ["added the index `by_state`", "added the index `by_owner`"]);
    assert!(applied.backfill.unwrap().scanned <= u64::from(ITEMS / 2 + 100));

    left.extend(more);
    assert!(left.len() > 100);
    let expected: BTreeMap<u32, String> = (0..ITEMS)
        .filter_map(|id| Some((id, left.remove(&id).unwrap_or(Some("open".into()))?)))
        .collect();
    let indexed = table.beside.scan::<After>().index(After::BY_STATE_INDEX).all().await.unwrap();
    assert!(
        indexed.into_iter().map(|task| (task.id, task.state)).collect::<BTreeMap<_, _>>()
            == expected
    );
    let audit = table.beside.audit(&schema).send().await.unwrap();
    assert!(audit.is_clean() && table.plan(&schema).await.unwrap().is_empty(), "{audit}");
}

#[tokio::test]
async fn a_repair_neither_undoes_a_write_nor_revives_an_item() {
    let table = tasks(2).await;
    table.faults.script_for("UpdateItem", vec![Fault::Delay(Duration::from_millis(600)); 2]);
    let racer = async {
        tokio::time::sleep(Duration::from_millis(300)).await;
        table.beside.delete(Before::key(0)).send().await?;
        table.beside.update(Before::key(1)).set(Before::STATE, "done").send().await
    };
    tokio::try_join!(table.backfill(&of::<After>()).parallel(1).send(), racer).unwrap();
    assert_eq!(
        table.only_item().await,
        After { id: 1, state: "done".into(), owner: None }.to_item().unwrap()
    );
}

#[tokio::test]
async fn a_backfill_has_a_dry_run_a_rate_limit_and_segments() {
    let (table, schema) = (tasks(30).await, of::<After>());
    let started = std::time::Instant::now();
    assert_eq!(table.backfill(&schema).dry_run().rate_limit(20).send().await.unwrap().repaired, 30);
    assert!(
        started.elapsed() >= Duration::from_secs(1)
            && table.faults.take_operations().iter().all(|operation| operation == "Scan")
    );
    let first = table.backfill(&schema).segment(0, 2).send().await.unwrap().repaired;
    assert_eq!(table.audit(&schema).send().await.unwrap().wrong_index_keys.count, 30 - first);
    assert_eq!(table.backfill(&schema).segment(1, 2).send().await.unwrap().repaired, 30 - first);
    assert_eq!(table.backfill(&schema).send().await.unwrap().repaired, 0);
}

#[tokio::test]
async fn apply_only_adds_unless_an_index_is_named() {
    let table = tasks(6).await;
    table.apply(&of::<After>()).send().await.unwrap();
    let later = of::<Later>().stream(StreamViewType::NewImage);
    let plan = table.plan(&later).await.unwrap();
    assert_eq!(
        remedies(&plan),
        [Remedy::ReplaceIndex, Remedy::Backfill, Remedy::Apply, Remedy::Apply]
    );
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&plan.to_json()).unwrap()["differences"][1],
        json!({ "description": "the index `by_rank` is missing", "remedy": "backfill" })
    );
    fails(
        table.apply(&later).send().await,
        ErrorKind::Drift,
        &["~ the index `by_owner`", "removed first"],
    );
    assert_eq!(table.plan(&later).await.unwrap(), plan);

    let apply = || table.apply(&later).remove_index("by_owner").remove_index("by_state").send();
    let changes = [
        "removed the index `by_owner`",
        "added the index `by_owner`",
        "added the index `by_rank`",
        "turned on the stream",
        "turned on TTL on `until`",
    ];
    assert_eq!(apply().await.unwrap().changes, changes);
    assert_eq!(apply().await.unwrap().changes, [""; 0]);
    assert_eq!(table.query(Later::by_rank(0)).count().await.unwrap(), 6);

    let plan = table.plan(&of::<Before>()).await.unwrap();
    assert!(
        plan.is_empty()
            && plan.beyond_the_code.len() == 5
            && plan.to_string().contains("? TTL on `until` is not in the code"),
        "{plan}"
    );
    assert_eq!(
        remedies(
            &table
                .plan(&later.clone().stream(StreamViewType::KeysOnly).time_to_live("other"))
                .await
                .unwrap()
        ),
        [Remedy::ByHand; 2]
    );
}

#[tokio::test]
async fn a_third_index_takes_one_create_even_when_applied_twice_at_once() {
    embedded_only!("moto does not make a table update atomic");
    #[derive(DynamoEntity)]
    #[dynamo(partition_key = "NOTE#{id}", sort_key = "NOTE", global_index(by_topic, partition_key = topic))]
    struct Note {
        id: u32,
        topic: String,
    }
    let (table, schema) =
        (TestTable::uncreated(Sender::Direct).await, of::<After>().including::<Note>());
    assert_eq!(table.apply(&of::<After>()).send().await.unwrap().changes, ["created the table"]);
    table.faults.take_requests();
    let (one, other) =
        tokio::try_join!(table.apply(&schema).send(), table.apply(&schema).send()).unwrap();
    assert_eq!([one.changes, other.changes].concat(), ["added the index `by_topic`"]);
    for request in table
        .faults
        .take_requests()
        .iter()
        .filter(|request| !request.operation.starts_with("Describe"))
    {
        assert_eq!(
            request.json()["GlobalSecondaryIndexUpdates"][0]["Create"]["IndexName"],
            "by_topic"
        );
    }
    assert!(table.plan(&schema).await.unwrap().is_empty());
}

#[tokio::test]
async fn an_index_stays_if_its_replacement_would_lack_items() {
    #[derive(DynamoEntity)]
    #[dynamo(partition_key = id, discriminator = "note", global_index(by_topic, partition_key = "{topic}"))]
    struct Note {
        id: u8,
        topic: String,
    }
    #[derive(DynamoEntity)]
    #[dynamo(partition_key = id, discriminator = "note", global_index(by_topic, partition_key = "{topic}", sort_key = "{id}"))]
    struct SortedNote {
        id: u8,
        topic: String,
    }
    let table = TestTable::of::<Note>().await;
    table.seed(r#"{"id":{"N":"1"},"topic":{"S":"no discriminator"}}"#).await;
    let replacing = table.apply(&of::<SortedNote>()).remove_index("by_topic");
    fails(replacing.send().await, ErrorKind::Decode, &["1 beyond repair"]);
    assert!(table.plan(&of::<Note>()).await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn apply_waits_through_an_indexs_life_cycle() {
    let (table, faults) = scripted(Sender::Direct);
    let look = |status, index| {
        let mut table = description(status, index);
        table["ProvisionedThroughput"] = json!({ "ReadCapacityUnits": 4, "WriteCapacityUnits": 5 });
        described(table)
    };
    faults.script_for("DescribeTimeToLive", vec![ttl("ENABLED", "expires_at"); 5]);
    faults.script_for("Scan", [Fault::reply(r#"{"Items":[]}"#)]);
    faults.script_for("UpdateTable", [Fault::error("ResourceInUseException"), Fault::reply("{}")]);
    let looks = [
        ("ACTIVE", Some("DELETING")),
        ("ACTIVE", None),
        ("ACTIVE", None),
        ("UPDATING", None),
        ("ACTIVE", None),
        ("UPDATING", Some("CREATING")),
        ("ACTIVE", Some("CREATING")),
        ("ACTIVE", Some("ACTIVE")),
    ];
    faults.script_for("DescribeTable", looks.map(|(status, index)| look(status, index)));
    let applied =
        table.apply(&of::<Shop>()).backfill(|backfill| backfill.parallel(1)).send().await.unwrap();
    assert_eq!(applied.changes, ["added the index `by_status`"]);
    let mut requests = faults.take_requests();
    requests.retain(|request| request.operation != "DescribeTimeToLive");
    assert_eq!(
        requests.iter().map(|request| &request.operation[..1]).collect::<String>(),
        "DDSDUDDUDDD"
    );
    assert_eq!(
        requests[7].json()["GlobalSecondaryIndexUpdates"][0]["Create"]["ProvisionedThroughput"],
        json!({ "ReadCapacityUnits": 4, "WriteCapacityUnits": 5 })
    );

    faults.script_for("DescribeTable", [look("DELETING", None)]);
    fails(table.apply(&of::<Shop>()).send().await, ErrorKind::ResourceInUse, &["being deleted"]);

    #[derive(DynamoEntity)]
    #[dynamo(partition_key = "A", sort_key = id, local_index(by_name, sort_key = "{id}"))]
    struct Elsewhere {
        id: u8,
    }
    faults.script_for("DescribeTable", [look("ACTIVE", None)]);
    let plan = table.plan(&of::<Elsewhere>()).await.unwrap();
    assert_eq!(remedies(&plan), [Remedy::NewTable; 2]);
    assert!(plan.to_string().contains("needs a new table (local indexes are fixed"), "{plan}");
}

#[tokio::test]
async fn an_audit_finds_each_kind_of_fault() {
    let shop = TestTable::of::<Shop>().await;
    let changes = [
        ("note", text("fine")),
        ("sk", text("REFUND#1")),
        ("total_cents", text("12")),
        ("number", number(99)),
        ("by_status_pk", text("STATUS#Paid")),
        ("expires_at", text("tomorrow")),
        ("expires_at", number(1_800_000_000_000_u64)),
    ];
    for (n, (name, value)) in (0..).zip(changes) {
        let mut stored = order("a", n).to_item().unwrap();
        stored.insert(name.into(), value);
        shop.seed(&canonical(&stored)).await;
    }
    let report = shop.audit(&of::<Shop>()).send().await.unwrap();
    assert_eq!(
        (
            report.scanned,
            report.entities["Order"],
            Vec::from_iter(report.findings().map(|(_, findings)| findings.count))
        ),
        (7, 6, vec![1, 1, 1, 1, 0, 0, 2, 0, 0, 0]),
        "{report}"
    );
    let samples = [&report.undecodable, &report.wrong_table_key, &report.wrong_index_keys]
        .map(|findings| Order::parse_key(&findings.sample_keys[0]).unwrap().number);
    assert_eq!(samples, [2, 3, 4]);

    let table = tasks(1).await;
    table
        .seed(
            r#"{"pk":{"S":"TASK#0000000009"},"sk":{"S":"TASK"},"id":{"N":"9"},"state":{"N":"1"}}"#,
        )
        .await;
    fails(
        table.apply(&of::<After>()).send().await,
        ErrorKind::Decode,
        &["1 beyond repair", "`state`"],
    );
    assert_eq!(table.plan(&of::<After>()).await.unwrap().differences.len(), 2);
}

#[tokio::test]
async fn a_backfill_changes_stale_and_leftover_keys_and_nothing_else() {
    #[derive(DynamoEntity)]
    #[dynamo(partition_key = id, global_index(by_state, partition_key = "STATE#{state}"), global_index(by_owner, partition_key = "{owner}"))]
    struct Job {
        id: u8,
        state: String,
        owner: Option<String>,
        #[dynamo(version)]
        version: u32,
        #[dynamo(updated_at)]
        updated_at: jiff::Timestamp,
    }
    let table = TestTable::of::<Job>().await;
    let rest = r#""id":{"N":"1"},"state":{"S":"done"},"version":{"N":"3"},"updated_at":{"S":"2020-01-01T00:00:00Z"},"theirs":{"N":"7"}"#;
    table
        .seed(&format!(
            r#"{{{rest},"by_state_pk":{{"S":"STATE#open"}},"by_owner_pk":{{"S":"ann"}}}}"#
        ))
        .await;
    assert_eq!(
        table
            .backfill(&of::<Job>())
            .rewrite("by_state")
            .rewrite("by_owner")
            .send()
            .await
            .unwrap()
            .repaired,
        1
    );
    let expected = format!(r#"{{{rest},"by_state_pk":{{"S":"STATE#done"}}}}"#);
    assert_eq!(table.only_item().await, crate::support::item(&expected));
}

/// The checkpoints that a backfill reports, and its last report.
async fn checkpoints(backfill: Backfill<'_>) -> (Vec<Option<BackfillCheckpoint>>, BackfillReport) {
    let (sender, reported) = std::sync::mpsc::channel();
    let backfill =
        backfill.on_progress(move |report| sender.send(report.checkpoint.clone()).unwrap());
    let report = backfill.parallel(1).send().await.unwrap();
    (reported.iter().collect(), report)
}

#[tokio::test]
async fn a_checkpoint_never_lets_an_index_be_added_without_some_items() {
    embedded_only!("moto is slow at this size");
    let (table, schema) = (tasks(1200).await, of::<After>());
    assert_eq!(checkpoints(table.backfill(&schema).dry_run()).await.0, [None, None, None]);

    // An item of the second round loses a field that its index keys need.
    let mut broken =
        table.scan::<Before>().consistent().all().await.unwrap()[700].to_item().unwrap();
    broken.remove("state");
    table.seed(&canonical(&broken)).await;
    let (reported, report) = checkpoints(table.backfill(&schema)).await;
    assert!(reported.len() == 3 && reported.iter().all(|each| *each == report.checkpoint));
    let kept = BackfillCheckpoint::from_plain(&report.checkpoint.unwrap().to_plain()).unwrap();

    let resume =
        |schema| table.apply(schema).backfill(|own| own.parallel(1).resume(kept.clone())).send();
    fails(resume(&schema).await, ErrorKind::Decode, &["700 items read", "1 beyond repair"]);
    fails(resume(&of::<Later>()).await, ErrorKind::InvalidCursor, &["another schema"]);
    assert!(table.plan(&of::<Before>()).await.unwrap().beyond_the_code.is_empty());
}

#[tokio::test]
async fn an_audit_has_progress_a_rate_limit_segments_and_a_meter() {
    let (table, schema, meter) = (tasks(30).await, of::<Before>(), dynasharp::Capacity::new());
    let (started, mut reported) = (std::time::Instant::now(), Vec::new());
    let audit = table.audit(&schema).rate_limit(20).capacity(&meter);
    audit.on_progress(|report| reported.push(report.scanned)).send().await.unwrap();
    assert_eq!(reported, [20, 30]);
    assert!(started.elapsed() >= Duration::from_secs(1) && meter.units() > 0.0);
    let half = async |index| table.audit(&schema).segment(index, 2).send().await.unwrap().scanned;
    assert_eq!(half(0).await + half(1).await, 30);
}
