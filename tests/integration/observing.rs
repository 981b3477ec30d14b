//! Observers, metrics, spans and meters.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use dynasharp::prelude::*;
use dynasharp::testing::Fault;
use dynasharp::{Capacity, CommandEvent, CommandOutcome};
use serde_json::json;

use crate::model::{Row, Service, Setup};
use crate::support::people::{Member, User, two_users, user};
use crate::support::{Sender, embedded_only, scripted};

#[derive(Clone, Default)]
struct Events(Arc<Mutex<Vec<CommandEvent>>>);

impl Events {
    fn watch(&self, table: &Table) -> Table {
        let events = self.clone();
        table
            .client()
            .with_observer(move |event| events.0.lock().unwrap().push(event.clone()))
            .table(table.name())
    }

    fn take(&self) -> Vec<CommandEvent> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    #[track_caller]
    fn one(&self) -> CommandEvent {
        let [event] = self.take().try_into().unwrap();
        event
    }
}

#[tokio::test]
async fn each_command_is_one_event_for_each_observer() {
    let (server, events, second) = (two_users().await, Events::default(), Events::default());
    let (table, schema) =
        (&second.watch(&events.watch(&server)), Schema::new().including::<Member>());
    let (client, key) = (table.client(), User::key(1));
    table.create(&user(3, "secret@x")).send().await.unwrap();
    table.get(User::by_email("secret@x")).send().await.unwrap();
    table.update(&key).add(User::CREDIT, 1).exactly_once().send().await.unwrap();
    table.modify(&key, |user| user.credit += 1).send().await.unwrap();
    table.batch_get([1, 2, 9].map(User::key)).send().await.unwrap();
    table.batch_write().send().await.unwrap();
    client.transact_get((table.get(&key), table.get(User::key(9)))).send().await.unwrap();
    client.transact_write().step(table.check(&key)).once(table, "secret").send().await.unwrap();
    client
        .transact(|tx| async move { tx.get(table.get(User::key(1))).await })
        .send()
        .await
        .unwrap();
    table.scan::<User>().filter(User::CREDIT.gt(0)).all().await.unwrap();
    table.query(User::partition(3)).delete_all().await.unwrap();
    table.audit(&schema).send().await.unwrap();
    table.apply(&schema).send().await.unwrap();

    let seen = events.take();
    assert_eq!(seen, second.take());
    let summary = |event: &CommandEvent| (event.verb, event.entity, event.items_returned);
    let user = Some("User");
    let expected = [
        ("create", user, 0),
        ("get", user, 1),
        ("update", user, 0),
        ("modify", user, 0),
        ("batch_get", user, 2),
        ("batch_write", None, 0),
        ("transact_get", None, 1),
        ("transact_write", None, 0),
        ("transact", None, 0),
        ("scan", user, 2),
        ("delete_all", user, 1),
        ("audit", None, 0),
        ("apply", None, 0),
    ];
    assert_eq!(Vec::from_iter(seen.iter().map(summary)), expected);
    assert_eq!([1, 4, 6, 9].map(|at| seen[at].items_read), [2, 2, 1, 7]);
    assert_eq!(
        seen.iter().map(|event| event.requests).sum::<u64>(),
        server.faults.take_requests().len() as u64
    );
    assert!(
        seen.iter().all(|event| event.outcome == CommandOutcome::Ok
            && event.table.as_deref() == Some(table.name()))
    );
    assert!(!format!("{seen:?}").contains("secret"));
}

#[tokio::test]
async fn failed_refused_and_dropped_commands_are_reported() {
    let (server, events) = (two_users().await, Events::default());
    let table = events.watch(&server);
    table.create(&user(3, "none")).send().await.unwrap_err();
    let event = events.one();
    assert_eq!((event.outcome, event.requests), (CommandOutcome::Failed(ErrorKind::Invalid), 0));
    let refuse = |_: &mut User| Err::<(), Box<dyn std::error::Error>>("no".into());
    table.try_modify(User::key(1), refuse).send().await.unwrap_err();
    assert_eq!(events.one().outcome, CommandOutcome::Refused);

    let rival = server.beside.update(User::key(1)).add(User::CREDIT, 1).send();
    server
        .overtaken("UpdateItem", table.modify(User::key(1), |user| user.credit *= 2).send(), rival)
        .await
        .unwrap();
    assert_eq!(events.one().replans, 1);

    let mut stream = table.scan::<User>().stream();
    stream.next().await.unwrap().unwrap();
    drop(stream);
    let event = events.one();
    assert_eq!((event.outcome, event.items_returned), (CommandOutcome::Dropped, 1));
    server.faults.script([Fault::Stall]);
    tokio::time::timeout(Duration::from_millis(20), table.get(User::key(1)).send())
        .await
        .unwrap_err();
    assert_eq!(events.one().outcome, CommandOutcome::Dropped);
}

fn throttled_once(faults: &dynasharp::testing::Faults) {
    let body = json!({ "__type": "ThrottlingException", "throttlingReasons": [{ "reason": "IndexReadKeyRangeThroughputExceeded" }] });
    let page = r#"{"Items":[],"ScannedCount":40,"ConsumedCapacity":{"CapacityUnits":2.5}}"#;
    faults.script([
        Fault::Reply { status: 400, headers: Vec::new(), body: body.to_string().into() },
        Fault::reply(page),
    ]);
}

async fn query_an_index(table: &Table) {
    let index = Item::index("by_state", "state", None);
    table.with_partition_key("pk").query(index.partition("secret")).all().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn an_event_has_the_retries_hedges_and_costs() {
    let ((table, faults), events) = (scripted(Sender::Direct), Events::default());
    throttled_once(&faults);
    query_an_index(&events.watch(&table)).await;
    let CommandEvent {
        index,
        requests,
        retries,
        throttles,
        throttling_reasons,
        capacity,
        items_read,
        duration,
        ..
    } = events.one();
    assert_eq!(
        (index, requests, retries, throttles, capacity, items_read),
        (Some("by_state"), 2, 1, 1, 2.5, 40)
    );
    assert!(throttling_reasons == ["IndexReadKeyRangeThroughputExceeded"] && !duration.is_zero());

    let service = Service::new(Setup::USUAL);
    let table = events.watch(&service.table());
    for _ in 0..500 {
        table.get(Row::key("a", 1)).send().await.unwrap();
    }
    let hedges = events.take().iter().map(|event| event.hedges as usize).sum::<usize>();
    assert!(hedges > 0 && 500 + hedges == service.bill().requests);
}

#[tokio::test(start_paused = true)]
async fn metrics_reach_an_exporter_with_bounded_labels() {
    let recorder = metrics_exporter_prometheus::PrometheusBuilder::new().build_recorder();
    let _local = metrics::set_default_local_recorder(&recorder);
    let (table, faults) = scripted(Sender::Direct);
    let client = table.client().with_metrics();
    throttled_once(&faults);
    query_an_index(&client.table("Shop")).await;
    for tenant in 0..300 {
        client.table(format!("tenant-{tenant}")).get(Item::new()).send().await.unwrap_err();
    }
    let text = recorder.handle().render();
    let labels = r#"db_system_name="aws.dynamodb",db_operation_name="query",db_collection_name="Shop",dynasharp_index="by_state",dynasharp_entity="Item""#;
    for (name, value) in [
        ("db_client_operation_duration_count", "1"),
        ("dynasharp_retries", "1"),
        ("dynasharp_items_read", "40"),
        ("dynasharp_capacity_sum", "2.5"),
    ] {
        assert!(text.contains(&format!("{name}{{{labels}}} {value}\n")), "{name}");
    }
    assert!(
        text.contains(r#"error_type="InvalidRequest""#)
            && text.contains("KeyRangeThroughput")
            && text.contains("_OTHER")
    );
    assert!(!text.contains("tenant-299") && !text.contains("secret"));
}

#[tokio::test]
async fn every_meter_counts_once_also_on_a_step() {
    embedded_only!("other emulators report other capacity");
    let (table, [whole, again, own, shared]) =
        (two_users().await, [(); 4].map(|()| Capacity::new()));
    table
        .get(User::key(1))
        .consistent()
        .capacity(&whole)
        .capacity(&again)
        .capacity(&again)
        .send()
        .await
        .unwrap();
    assert_eq!([whole.units(), again.units()], [1.0; 2]);

    let other = table.client().table("Other").with_partition_key("pk");
    other.create_table().send().await.unwrap();
    let steps = [1, 2].map(|id| table.update(User::key(id)).add(User::CREDIT, 1).capacity(&shared));
    let put = other.put(&Item::new().with("pk", "a".to_owned()).unwrap()).capacity(&own);
    table.client().transact_write().steps(steps).step(put).capacity(&whole).send().await.unwrap();
    assert_eq!([shared.units(), own.units(), whole.units()], [4.0, 2.0, 7.0]);

    let (table, meter) = (&table, &Capacity::new());
    table
        .client()
        .transact_get(vec![table.get(User::key(1)).capacity(meter)])
        .send()
        .await
        .unwrap();
    let closure = table.client().transact(|tx| async move {
        tx.step(table.update(User::key(1)).add(User::CREDIT, 1).capacity(meter));
        tx.get(table.get(User::key(1)).capacity(meter)).await
    });
    closure.send().await.unwrap();
    assert_eq!(meter.units(), 2.0 + 1.0 + 2.0);
}
