//! Items with a vector of 1,536 dimensions, beside the SDK with serde_dynamo.

use aws_sdk_dynamodb::types::AttributeValue as Value;
use dynasharp::prelude::*;
use dynasharp::{Attributes, Vector};
use serde::{Deserialize, Serialize};

use crate::canned::{Canned, config_with, shuffled};
use crate::measure::{Bench, Runner};

const TABLE: &str = "Docs";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, DynamoEntity)]
#[dynamo(partition_key = "DOC#{id}")]
#[dynamo(vector_index(similar, vector = embedding, distance = cosine, partition_key = tenant))]
struct Doc {
    id: String,
    tenant: String,
    title: String,
    embedding: Vector<1536>,
}

#[derive(Debug, PartialEq, Deserialize, DynamoProjection)]
#[dynamo(entity = Doc)]
struct Title {
    id: String,
    title: String,
}

/// Of about unit length, as a model's are.
fn doc(number: usize, rng: &mut fastrand::Rng) -> Doc {
    let embedding =
        std::array::from_fn(|_| (rng.f32() + rng.f32() + rng.f32() - 1.5) * 0.05).into();
    Doc {
        id: format!("d{number}"),
        tenant: "acme".into(),
        title: format!("Article {number}"),
        embedding,
    }
}

async fn sdk_search<T: serde::de::DeserializeOwned>(
    sdk: &aws_sdk_dynamodb::Client,
    wanted: &Doc,
    names: &str,
) -> Vec<(T, f64)> {
    let vector = wanted.embedding.iter().map(|element| Value::N(element.to_string()));
    let request = sdk.search_vectors().table_name(TABLE).index_name("similar").top_k(100);
    let request = request.set_search_vector(Some(vector.collect())).projection_expression(names);
    let request = request
        .search_condition_expression("tenant = :t")
        .expression_attribute_values(":t", Value::S("acme".into()));
    let results = request.send().await.unwrap().search_results.unwrap().into_iter();
    results
        .map(|result| (serde_dynamo::from_item(result.item.unwrap()).unwrap(), result.score))
        .collect()
}

pub fn run(bench: &Bench) {
    if !bench.may_want("vectors") {
        return;
    }
    let (canned, rng) = (Canned::default(), &mut fastrand::Rng::with_seed(1));
    let config = config_with(canned.clone());
    let sdk = &aws_sdk_dynamodb::Client::new(&config);
    let tables =
        [Client::new(&config), Client::from_sdk(sdk.clone())].map(|client| client.table(TABLE));
    let docs = Vec::from_iter((0..100).map(|number| doc(number, rng)));
    let first = &docs[0];
    let mut results = |has_vector: bool| {
        let results = docs.iter().enumerate().map(|(rank, doc)| {
            let mut item = doc.to_item().unwrap();
            item.retain(|name, _| has_vector || !["embedding", "tenant"].contains(&&**name));
            format!(r#"{{"Item":{},"Score":0.{rank:03}4567}}"#, shuffled(item, rng))
        });
        format!(r#"{{"SearchResults":[{}]}}"#, Vec::from_iter(results).join(","))
    };
    macro_rules! case {
        ($name:literal, $reply:expr, |$table:ident| $ours:expr, $theirs:expr) => {
            if bench.wants($name) {
                canned.answer($reply);
                let (ours, theirs) = (async |$table: &Table| $ours, async || $theirs);
                bench
                    .runtime
                    .block_on(async { assert_eq!(ours(&tables[0]).await, theirs().await) });
                let [new, from_sdk]: [Option<Runner<'_>>; 2] =
                    tables.each_ref().map(|table| bench.calls(async || ours(table).await));
                bench.report($name, [new, from_sdk, bench.calls(theirs), None, None], 0, 0);
            }
        };
    }
    case!(
        "vectors: search, 100 titles",
        results(false),
        |table| {
            let hits = table
                .search(Doc::similar("acme", &first.embedding))
                .select::<Title>()
                .top(100)
                .await;
            Vec::from_iter(hits.unwrap().into_iter().map(|hit| (hit.item, hit.score)))
        },
        sdk_search(sdk, first, "id, title").await
    );
    case!(
        "vectors: search, 100 entities",
        results(true),
        |table| {
            let hits = table.search(Doc::similar("acme", &first.embedding)).top(100).await;
            Vec::from_iter(hits.unwrap().into_iter().map(|hit| (hit.item, hit.score)))
        },
        sdk_search(sdk, first, "id, tenant, title, embedding").await
    );
    let key = || Value::S(format!("DOC#{}", first.id));
    case!(
        "vectors: get",
        format!(r#"{{"Item":{}}}"#, shuffled(first.to_item().unwrap(), rng)),
        |table| table.get(Doc::key(&first.id)).send().await.unwrap().unwrap(),
        {
            let reply = sdk.get_item().table_name(TABLE).key("pk", key()).send().await;
            serde_dynamo::from_item::<_, Doc>(reply.unwrap().item.unwrap()).unwrap()
        }
    );
    case!("vectors: put", "{}".to_owned(), |table| table.put(first).send().await.unwrap(), {
        let item: Attributes = serde_dynamo::to_item(first).unwrap();
        sdk.put_item()
            .table_name(TABLE)
            .set_item(Some(item))
            .item("pk", key())
            .send()
            .await
            .unwrap();
    });
}
