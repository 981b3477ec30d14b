use std::time::Duration;

use dynasharp::prelude::*;
use dynasharp::schema::Remedy;
use dynasharp::testing::{Clock, Fault};
use dynasharp::{Drift, Vector};
use serde_json::{Value as Json, json};

use super::{Doc, needs_vectors};
use crate::support::{Sender, TestTable, embedded_only, fails, scripted};

macro_rules! page {
    ($name:ident, $dimensions:literal $(, $($index:tt)*)?) => {
        #[derive(Debug, PartialEq, DynamoEntity)]
        #[dynamo(partition_key = "PAGE#{id}" $(, vector_index(similar, vector = embedding, $($index)*))?)]
        struct $name {
            id: u32,
            #[dynamo(default)]
            language: u8,
            topic: Option<String>,
            embedding: Vector<$dimensions>,
        }
    };
}
page!(Plain, 2);
page!(Indexed, 2, distance = cosine, filters(language, topic));
page!(Unfiltered, 2, distance = cosine);
page!(ByProduct, 2, distance = dot_product);
page!(Wider, 3, distance = cosine);

#[derive(DynamoEntity)]
#[dynamo(partition_key = "POST#{id}", vector_index(similar, vector = embedding, distance = cosine, filters(author)))]
struct Post {
    id: u32,
    author: String,
    embedding: Vector<2>,
}

#[derive(DynamoEntity)]
#[dynamo(partition_key = "BOOK#{id}")]
struct Book {
    id: u32,
    language: String,
}

fn of<T: Readable>() -> Schema {
    Schema::new().including::<T>()
}

pub fn refusal(message: &str) -> Fault {
    let body =
        json!({ "__type": "com.amazon.coral.validate#ValidationException", "message": message });
    Fault::Reply { status: 400, headers: Vec::new(), body: body.to_string().into() }
}

#[test]
fn entities_share_an_index_or_are_told_why_not() {
    let shared: Json =
        serde_json::from_str(&of::<Indexed>().including::<Post>().to_cli_json("Pages").unwrap())
            .unwrap();
    let filter =
        |name| json!({ "AttributeName": name, "SearchSchemaElementType": "INLINE_FILTER" });
    let index = json!({
        "IndexName": "similar", "VectorAttribute": { "AttributeName": "embedding" }, "Dimensions": 2,
        "DistanceFunction": "COSINE", "Projection": { "ProjectionType": "ALL" },
        "SearchSchema": [filter("author"), filter("language"), filter("topic")],
    });
    assert_eq!(shared["VectorIndexes"], json!([index]));

    let conflict =
        |schema: Schema, why| fails(schema.validate(), ErrorKind::SchemaConflict, &[why]);
    conflict(of::<Post>().including::<ByProduct>(), "same vector and distance");
    conflict(of::<Post>().including::<Wider>(), "another type or size");
    conflict(of::<Book>().including::<Indexed>(), "`language` as N and as S");
    fails(of::<Post>().provisioned(1, 1).validate(), ErrorKind::InvalidRequest, &["on demand"]);
}

#[test]
fn no_export_or_snapshot_drops_an_index_in_silence() {
    let schema = of::<Doc>();
    let template: Json = serde_json::from_str(&schema.to_cloudformation("Docs").unwrap()).unwrap();
    assert_eq!(
        template["Resources"]["Table"]["Properties"]["VectorIndexes"].as_array().unwrap().len(),
        3
    );
    let terraform = schema.to_terraform("Docs").unwrap();
    assert!(
        terraform.starts_with("# The vector index \"similar\" is missing")
            && !terraform.contains("tenant")
    );
    assert!(
        schema.to_markdown("Docs").unwrap().contains("nearest embedding by COSINE, filter kind")
    );

    let snapshot = of::<Unfiltered>().to_snapshot().unwrap();
    assert!(snapshot.contains("COSINE"));
    assert_eq!(of::<Indexed>().breaking_changes(&snapshot).unwrap(), [""; 0]);
    let changes = of::<Wider>().breaking_changes(&snapshot).unwrap();
    assert!(changes[0].contains("from vector of 2 to vector of 3"), "{changes:?}");
}

#[tokio::test]
async fn drift_is_what_would_fail_or_mislead_a_search() {
    needs_vectors!();
    let table = TestTable::of::<Indexed>().await;
    assert!(table.plan(&of::<Indexed>()).await.unwrap().is_empty());
    assert!(table.plan(&of::<Unfiltered>()).await.unwrap().is_empty());
    assert_eq!(
        table.plan(&of::<Plain>()).await.unwrap().beyond_the_code,
        ["the vector index `similar`"]
    );
    for (schema, wanted) in [
        (of::<ByProduct>(), "DOT_PRODUCT"),
        (of::<Wider>(), "3 dimensions"),
        (of::<Post>(), "`author`"),
    ] {
        let [difference] = &table.plan(&schema).await.unwrap().differences[..] else {
            panic!("not one")
        };
        assert_eq!(difference.remedy, Remedy::ReplaceIndex);
        assert!(
            matches!(&difference.drift, Some(Drift::IndexKeys { expected, .. }) if expected.contains(wanted))
        );
    }
    let provisioned = TestTable::new(Sender::Direct, &of::<Plain>().provisioned(1, 1)).await;
    fails(
        provisioned.apply(&of::<Indexed>()).send().await,
        ErrorKind::Drift,
        &["billed on demand"],
    );
}

#[tokio::test(start_paused = true)]
async fn apply_adds_and_replaces_an_index_and_ends_when_a_search_works() {
    embedded_only!("it needs the engine's clock");
    let clock = Clock::new();
    let table = Client::embedded_with_clock(&clock).await.unwrap().table("Pages");
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            clock.advance(Duration::from_secs(1));
        }
    });
    table.apply(&of::<Plain>()).send().await.unwrap();
    let page = |id: u32, rest: &str| {
        let json = format!(
            r#"{{"pk": {{"S": "PAGE#{id:010}"}}, "id": {{"N": "{id}"}}, "embedding": {{"L": [{{"N": "1"}}{rest}}}"#
        );
        Item::from_json(&json).unwrap()
    };
    let items = [
        page(1, r#", {"N": "0"}]}"#),
        page(2, "]}"),
        page(3, r#", {"N": "0"}]}, "topic": {"NULL": true}"#),
    ];
    table.with_partition_key("pk").batch_write().put_all(items).send().await.unwrap();

    let started = tokio::time::Instant::now();
    let applied = table.apply(&of::<Indexed>()).send().await.unwrap();
    assert_eq!(applied.changes, ["added the index `similar`"]);
    assert!(started.elapsed() >= Duration::from_secs(29));
    // The default of `language` was written, or the filter would miss the item.
    let hits = table.search(Indexed::similar([1.0, 1.0]).language(0)).top(5).await.unwrap();
    assert_eq!(Vec::from_iter(hits.iter().map(|hit| hit.item.id)), [1]);
    let audit = table.audit(&of::<Indexed>()).send().await.unwrap();
    assert_eq!((audit.undecodable.count, audit.hidden_from_index.count), (1, 1), "{audit}");

    fails(table.apply(&of::<ByProduct>()).send().await, ErrorKind::Drift, &["removed first"]);
    let applied = table.apply(&of::<ByProduct>()).remove_index("similar").send().await.unwrap();
    assert_eq!(applied.changes, ["removed the index `similar`", "added the index `similar`"]);
    assert_eq!(table.search(ByProduct::similar([2.0, 0.0])).top(1).await.unwrap()[0].score, 2.0);
}

#[tokio::test(start_paused = true)]
async fn a_wait_outlasts_an_active_index_that_refuses_searches() {
    let (table, faults) = scripted(Sender::Direct);
    let described = |status| {
        Fault::reply(json!({ "Table": {
            "TableStatus": "ACTIVE",
            "AttributeDefinitions": [{ "AttributeName": "shard", "AttributeType": "N" }],
            "VectorIndexes": [{
                "IndexName": "similar", "IndexStatus": status, "Dimensions": 2,
                "SearchSchema": [{ "AttributeName": "shard", "SearchSchemaElementType": "HASH" }],
            }],
        }}))
    };
    let (lagging, building) = (
        refusal("The table does not have the specified index: similar"),
        refusal("Cannot search backfilling vector index"),
    );
    let active = || described("ACTIVE");
    faults.script([
        described("CREATING"),
        active(),
        lagging,
        active(),
        building.clone(),
        active(),
        Fault::reply(r#"{"SearchResults": []}"#),
    ]);
    table.wait_until_active().send().await.unwrap();
    let search = faults.take_requests().pop().unwrap().json();
    assert_eq!(
        (faults.unused(), &search["ExpressionAttributeValues"][":0"]),
        (0, &json!({ "N": "0" }))
    );

    faults.script([active(), building]);
    let once = || table.wait_until_active().within(Duration::ZERO).send();
    fails(once().await, ErrorKind::TableNotActive, &["does not answer searches"]);
    faults.script([active(), Fault::error("AccessDeniedException")]);
    once().await.unwrap();
}
