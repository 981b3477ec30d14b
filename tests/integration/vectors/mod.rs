//! Vectors, their indexes and searches.

mod schema;
mod search;

use dynasharp::Vector;
use dynasharp::prelude::*;
use proptest::prelude::*;

use crate::support::{TestTable, fails, for_all, item};

#[derive(Clone, Debug, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "DOC#{id}")]
#[dynamo(vector_index(similar, vector = embedding, distance = cosine, partition_key = tenant, filters(kind, year)))]
#[dynamo(vector_index(nearest, vector = embedding, distance = euclidean))]
#[dynamo(vector_index(aligned, vector = embedding, distance = dot_product, projection = include(title)))]
struct Doc {
    #[dynamo(key_only)]
    id: u32,
    tenant: String,
    kind: String,
    year: Option<u16>,
    title: String,
    embedding: Option<Vector<4>>,
    #[dynamo(ttl)]
    expires: Option<jiff::Timestamp>,
}

fn doc(id: u32, embedding: [f32; 4]) -> Doc {
    let (tenant, kind, title) = ("acme".into(), "faq".into(), format!("title {id}"));
    Doc { id, tenant, kind, year: None, title, embedding: Some(embedding.into()), expires: None }
}

/// Leaves the test on a server that has no vector indexes.
macro_rules! needs_vectors {
    () => {
        if std::env::var_os("DYNASHARP_TEST_NO_VECTORS").is_some() {
            return eprintln!("skipped on this endpoint: it has no vector indexes");
        }
    };
}
use needs_vectors;

fn bits(doc: &Doc) -> [u32; 4] {
    doc.embedding.as_ref().unwrap().map(f32::to_bits)
}

#[test]
fn every_finite_float_comes_back_bit_for_bit() {
    let finite = any::<u32>().prop_map(f32::from_bits).prop_filter("finite", |x| x.is_finite());
    for_all(2000, proptest::array::uniform4(finite), |elements| {
        let written = doc(1, elements);
        assert_eq!(bits(&Doc::from_item(&written.to_item().unwrap()).unwrap()), bits(&written));
    });
}

#[tokio::test]
async fn the_extremes_survive_the_table_and_the_index() {
    needs_vectors!();
    let table = TestTable::of::<Doc>().await;
    let written = doc(1, [f32::MAX, f32::from_bits(1), -0.0, 0.1]);
    table.put(&written).send().await.unwrap();
    assert_eq!(bits(&table.get(Doc::key(1_u32)).send().await.unwrap().unwrap()), bits(&written));
    let hits = table.search(Doc::nearest([0.0; 4])).top(1).await.unwrap();
    assert_eq!(bits(&hits[0].item), bits(&written));

    let update = table.update(Doc::key(1_u32)).condition(Doc::EMBEDDING.eq(written.embedding));
    let moved = update.set(Doc::EMBEDDING, [1.0; 4]).return_new().send().await.unwrap();
    assert_eq!(moved, doc(1, [1.0; 4]));
}

#[test]
fn what_is_no_vector_is_refused_by_name() {
    fails(Vector::<4>::try_from(vec![1.0; 3]), ErrorKind::InvalidValue, &["3 dimensions", "4"]);
    fails(Vector::<2>::try_from(&[1.0, f32::NAN][..]), ErrorKind::InvalidValue, &["NaN"]);
    fails(
        doc(1, [0.0, f32::INFINITY, 0.0, 0.0]).to_item(),
        ErrorKind::InvalidValue,
        &["embedding[1]"],
    );
    assert!(serde_json::from_str::<Vector<2>>("[1, 2, 3]").is_err());
    assert_eq!(serde_json::to_string(&Vector::from([1.0, 0.5])).unwrap(), "[1.0,0.5]");

    let read = |embedding: &str| {
        Doc::from_item(&item(&format!(
            r#"{{"pk": {{"S": "DOC#0000000001"}}, "tenant": {{"S": "a"}}, "kind": {{"S": ""}}, "title": {{"S": ""}}, "embedding": {embedding}}}"#
        )))
    };
    let list = |last| {
        format!(
            r#"{{"L": [{{"N": "1E+0"}}, {{"N": "0.10000000000000001"}}, {{"N": "1e-60"}}, {last}]}}"#
        )
    };
    assert_eq!(read(&list(r#"{"N": "2"}"#)).unwrap().embedding, Some([1.0, 0.1, 0.0, 2.0].into()));
    fails(read(&list(r#"{"N": "1e39"}"#)), ErrorKind::Decode, &["embedding[3]"]);
    fails(read(&list(r#"{"S": "2"}"#)), ErrorKind::Decode, &["embedding[3]"]);
    fails(read(r#"{"L": [{"N": "1"}]}"#), ErrorKind::Decode, &["1 dimensions"]);
    fails(read(r#"{"NS": ["1", "2", "3", "4"]}"#), ErrorKind::Decode, &["expected L"]);
}
