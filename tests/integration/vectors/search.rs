use std::sync::{Arc, Mutex};

use dynasharp::prelude::*;
use dynasharp::testing::Fault;
use dynasharp::{Capacity, Hit, Vector};
use serde_json::json;

use super::{Doc, doc, needs_vectors};
use crate::support::{
    SENDERS, Sender, TestTable, embedded_only, external_endpoint, fails, scripted,
};

#[derive(Debug, PartialEq, DynamoProjection)]
#[dynamo(entity = Doc)]
struct Title {
    id: u32,
    title: String,
}

#[derive(Clone, Debug, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "PHOTO#{id}", vector_index(nearest, vector = embedding, distance = euclidean))]
struct Photo {
    id: u32,
    embedding: Vector<4>,
}

#[derive(Debug, PartialEq, DynamoEntitySet)]
enum Media {
    Title(Title),
    Photo(Photo),
}

fn dot(a: &[f32; 4], b: &[f32; 4]) -> f64 {
    a.iter().zip(b).map(|(a, b)| f64::from(*a) * f64::from(*b)).sum()
}

/// The closest seven, where a lower score is closer.
fn brute_force<'a>(
    docs: impl Iterator<Item = &'a Doc>,
    score: impl Fn(&[f32; 4]) -> f64,
) -> Vec<(Doc, f64)> {
    let mut scored =
        Vec::from_iter(docs.filter_map(|doc| Some((doc.clone(), score(doc.embedding.as_ref()?)))));
    scored.sort_by(|a, b| a.1.total_cmp(&b.1));
    scored.into_iter().take(7).collect()
}

#[track_caller]
fn assert_hits(hits: Vec<Hit<Doc>>, expected: Vec<(Doc, f64)>) {
    assert_eq!(hits.len(), expected.len());
    for (hit, (doc, score)) in hits.into_iter().zip(expected) {
        assert_eq!(hit.item, doc);
        assert!((hit.score - score).abs() < 1e-5, "{} is not {score}", hit.score);
    }
}

#[tokio::test]
async fn every_distance_agrees_with_a_search_in_rust() {
    needs_vectors!();
    // DynamoDB takes an empty filter, and ministack does not.
    let kinds = ["faq", "news", external_endpoint().map_or("", |_| "other")];
    for sender in SENDERS {
        let table = TestTable::new(sender, &Schema::new().including::<Doc>()).await;
        let mut rng = fastrand::Rng::with_seed(20);
        let mut random = || [(); 4].map(|()| rng.f32() * 2.0 - 1.0);
        let docs = Vec::from_iter((0..90).map(|id| Doc {
            tenant: ["acme", "a\" AND #0 = :1"][id as usize % 2].into(),
            kind: kinds[id as usize % 3].into(),
            year: (id % 5 > 0).then_some(2026),
            embedding: (id % 7 > 0).then(|| random().into()),
            ..doc(id, [0.0; 4])
        }));
        table.batch_write().put_all(&docs).send().await.unwrap();
        for kind in kinds {
            let wanted = random();
            let cosine = |own: &[f32; 4]| {
                1.0 - dot(own, &wanted) / (dot(own, own) * dot(&wanted, &wanted)).sqrt()
            };
            let tenant = &docs[1].tenant;
            let passing = docs
                .iter()
                .filter(|doc| (&doc.tenant, &*doc.kind, doc.year) == (tenant, kind, Some(2026)));
            let search = table.search(Doc::similar(tenant, wanted).kind(kind).year(2026));
            assert_hits(search.top(7).await.unwrap(), brute_force(passing, cosine));

            let euclidean = |own: &[f32; 4]| {
                (dot(own, own) - 2.0 * dot(own, &wanted) + dot(&wanted, &wanted)).sqrt()
            };
            assert_hits(
                table.search(Doc::nearest(wanted)).top(7).await.unwrap(),
                brute_force(docs.iter(), euclidean),
            );

            let hits = table.search(Doc::aligned(wanted)).select::<Title>().top(7).await.unwrap();
            let expected = brute_force(docs.iter(), |own| -dot(own, &wanted));
            let expected =
                expected.into_iter().map(|(Doc { id, title, .. }, _)| Title { id, title });
            assert!(hits.into_iter().map(|hit| hit.item).eq(expected));
        }
    }
}

#[tokio::test]
async fn expired_and_foreign_items_are_made_up_for_until_the_limit() {
    needs_vectors!();
    let table =
        TestTable::new(Sender::Direct, &Schema::new().including::<Doc>().including::<Photo>())
            .await;
    let at = |distance: u32| [distance as f32, 0.0, 0.0, 0.0];
    let expires = Some(table.clock.after(3600));
    let docs = (0..120)
        .step_by(2)
        .map(|id| Doc { expires: expires.filter(|_| id % 4 == 0), ..doc(id, at(id)) });
    table.batch_write().put_all(docs).send().await.unwrap();
    let photos = (1..120).step_by(2).map(|id| Photo { id, embedding: at(id).into() });
    table.batch_write().put_all(photos).send().await.unwrap();
    table.clock.advance(3601);
    table.faults.take_requests();
    let search = || table.search(Doc::nearest(at(0)));
    let asked = || {
        Vec::from_iter(
            table.faults.take_requests().iter().map(|sent| sent.json()["TopK"].as_u64().unwrap()),
        )
    };

    let ranking = search().ranking(4).await.unwrap();
    assert_eq!(Vec::from_iter(ranking.hits.iter().map(|hit| hit.item.id)), [2, 6, 10, 14]);
    assert_eq!((ranking.is_cut_short, asked()), (false, vec![4, 32]));

    let ranking = search().ranking(26).await.unwrap();
    assert_eq!((ranking.hits.len(), ranking.is_cut_short, asked()), (25, true, vec![26, 100]));

    let ranking = table.search(Doc::similar("acme", at(1))).ranking(40).await.unwrap();
    assert_eq!((ranking.hits.len(), ranking.is_cut_short), (30, false));

    assert_eq!(search().include_expired().top(1).await.unwrap()[0].item.id, 0);
    let media = search().of::<Media>().top(2).await.unwrap();
    let (photo, title) =
        (Photo { id: 1, embedding: at(1).into() }, Title { id: 2, title: "title 2".into() });
    assert!(media.into_iter().map(|hit| hit.item).eq([Media::Photo(photo), Media::Title(title)]));
}

#[derive(Clone, Debug, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "NOTE#{id}", vector_index(similar, vector = embedding, distance = euclidean, partition_key = tenant))]
struct Note {
    id: u32,
    tenant: String,
    embedding: Vector<1>,
    #[dynamo(extra)]
    rest: Item,
}

#[tokio::test]
async fn extra_attributes_come_from_the_table_and_never_from_another_partition() {
    needs_vectors!();
    let table = TestTable::of::<Note>().await;
    let rest = Item::new().with("theirs", 7).unwrap();
    let notes = [1, 2].map(|id| Note {
        id,
        tenant: "a".into(),
        embedding: [id as f32].into(),
        rest: rest.clone(),
    });
    table.batch_write().put_all(&notes).send().await.unwrap();
    let search = || table.search(Note::similar("a", [0.0])).top(1);
    assert_eq!(search().await.unwrap()[0].item, notes[0]);

    let moved = table.beside.update(Note::key(1_u32)).set(Note::TENANT, "b").send();
    let hits = table.overtaken("GetItem", search(), moved).await;
    assert_eq!(hits.unwrap()[0].item, notes[1]);
}

#[tokio::test]
async fn only_a_read_that_has_the_vector_asks_for_it() {
    let (table, faults) = scripted(Sender::Direct);
    let search = || table.search(Doc::similar("acme", [1.0, 0.5, 0.0, 0.0]));
    assert!(search().to_request_json(1).unwrap().contains("embedding"));
    assert!(!search().select::<Title>().to_request_json(1).unwrap().contains("embedding"));

    // An index that other code made with fewer attributes ignores the name.
    let bare = Item::from(Doc { embedding: None, ..doc(1, [0.0; 4]) }.to_item().unwrap())
        .to_json()
        .unwrap();
    faults.script([Fault::reply(format!(
        r#"{{"SearchResults": [{{"Score": 0, "Item": {bare}}}]}}"#
    ))]);
    fails(search().top(1).await, ErrorKind::Decode, &["embedding", "does not project"]);
}

#[tokio::test]
async fn a_search_that_cannot_be_answered_is_never_sent() {
    let (table, faults) = scripted(Sender::Direct);
    let (wanted, invalid) = ([1.0; 4], ErrorKind::InvalidRequest);
    fails(table.search(Doc::nearest(wanted)).top(101).await, invalid, &["100"]);
    fails(table.search(Doc::nearest(None)).top(1).await, invalid, &["embedding", "None"]);
    fails(
        table.search(Doc::nearest([f32::NAN; 4])).top(1).await,
        ErrorKind::InvalidValue,
        &["NaN"],
    );
    fails(
        table.search(Doc::similar("", wanted)).top(1).await,
        ErrorKind::InvalidValue,
        &["tenant"],
    );
    fails(table.search(Doc::similar("a", wanted).year(None)).top(1).await, invalid, &["year"]);
    fails(
        table.search(Doc::similar("a", wanted).kind("a").kind("b")).top(1).await,
        invalid,
        &["kind"],
    );
    fails(
        table.search(Doc::aligned(wanted)).of::<Media>().top(1).await,
        invalid,
        &["does not project"],
    );
    assert_eq!(table.search(Doc::nearest(wanted)).top(0).await.unwrap(), []);
    assert!(faults.take_requests().is_empty());
}

#[tokio::test(start_paused = true)]
async fn odd_replies_are_retried_ordered_or_explained() {
    for sender in SENDERS {
        let (table, faults) = scripted(sender);
        let result = |id: u32, score: f64| json!({ "Score": score, "Item": { "pk": { "S": format!("DOC#{id:010}") }, "title": { "S": "t" } } });
        let reply = json!({ "SearchResults": [result(1, -2.5), result(2, 3e38)] });
        faults.script([
            Fault::error("ThrottlingException"),
            Fault::error("InternalServerError"),
            Fault::reply(reply),
        ]);
        let search = || table.search(Doc::aligned([1.0; 4])).select::<Title>().top(5);
        assert_eq!(Vec::from_iter(search().await.unwrap().iter().map(|hit| hit.item.id)), [2, 1]);

        faults.script([super::schema::refusal("Cannot search backfilling vector index")]);
        fails(search().await, ErrorKind::TableNotActive, &["still being built"]);
        faults.script([Fault::reply("{}")]);
        fails(search().await, ErrorKind::Unavailable, &["no list of results"]);
    }
}

#[tokio::test]
async fn meters_and_observers_see_a_search() {
    embedded_only!("the figures are the engine's");
    for sender in SENDERS {
        let table = TestTable::new(sender, &Schema::new().including::<Doc>()).await;
        table.put(&doc(1, [1.0; 4])).send().await.unwrap();
        let (events, used) = (Arc::new(Mutex::new(Vec::new())), Capacity::new());
        let seen = events.clone();
        let client =
            table.client().with_observer(move |event| seen.lock().unwrap().push(event.clone()));
        client
            .table(table.name())
            .search(Doc::nearest([0.0; 4]))
            .capacity(&used)
            .top(3)
            .await
            .unwrap();
        assert_eq!((used.units(), used.search_bytes()), (0.0, 1024.0));
        let [event] = &events.lock().unwrap()[..] else { panic!("not one event") };
        assert_eq!(
            (event.verb, event.index, event.entity),
            ("search", Some("nearest"), Some("Doc"))
        );
        assert_eq!((event.search_bytes, event.items_read, event.items_returned), (1024.0, 1, 1));
    }
}
