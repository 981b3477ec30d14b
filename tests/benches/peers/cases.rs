//! Every operation on one shape. Each contestant's result is checked before it is timed.

use dynasharp::stream::StreamEvent;
use dynasharp::{DynamoEntity, Item};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::canned::{Canned, config_with, page, shuffled};
use crate::measure::{Bench, allocations};
use crate::shapes::{Mixed, Shape, Tiny, Typical};
use crate::stream_reader;
use crate::subjects::{Mapping, SerdeDynamo, Subject, Subjects, TABLE, for_each_subject};

const PAGE_BYTES: usize = 1024 * 1024;

/// The entity that a request's item holds, which fails unless its keys are right.
fn written<S: Shape>(item: &Value) -> S {
    let item = Item::from_json(&item.to_string()).unwrap();
    assert_eq!(item["GSI1PK"].as_s().unwrap(), "STATUS#Placed");
    S::from_item(&item).unwrap()
}

fn assert_pays(update: &Value) {
    let values = update["ExpressionAttributeValues"].to_string();
    assert!(
        ["\"Paid\"", "\"Placed\"", "\"STATUS#Paid\"", "\"1\""]
            .iter()
            .all(|value| values.contains(value)),
        "{update}"
    );
    assert_eq!(update["Key"]["SK"]["S"], "ITEM#0000000001");
}

pub fn run<S: Shape>(bench: &Bench) {
    if !bench.may_want(S::NAME) {
        return;
    }
    let (canned, mut rng) = (Canned::default(), fastrand::Rng::with_seed(7));
    let subjects = Subjects::new(&config_with(canned.clone()));
    macro_rules! case {
        ($name:expr, $reply:expr, $result:expr, |$subject:ident| $call:expr, |$output:pat_param| $check:expr) => {
            let name = format!("{}: {}", S::NAME, $name);
            if bench.wants(&name) {
                canned.answer($reply);
                let runners = for_each_subject!(subjects, |$subject| {
                    let $output = bench.runtime.block_on($call);
                    $check;
                    bench.calls(async || $call.await)
                });
                drop(canned.response());
                bench.report(
                    &name,
                    runners,
                    allocations(|| drop(canned.response())),
                    allocations(|| _ = std::hint::black_box($result.to_owned())),
                );
            }
        };
    }
    let mut json = |item: &S| shuffled(item.to_item().unwrap(), &mut rng);
    let fill_a_page = (PAGE_BYTES / json(&S::sample(0)).len()).max(1);
    let samples: Vec<S> = (0..fill_a_page as u32).map(S::sample).collect();
    let stored: Vec<String> = samples.iter().map(json).collect();
    let (item, hundred, batch) =
        (&samples[0], fill_a_page.min(100), &samples[..fill_a_page.min(25)]);

    case!(
        "get",
        format!(r#"{{"Item":{}}}"#, stored[0]),
        item,
        |s| Subject::get::<S>(s, 0),
        |got| assert_eq!(got, *item)
    );
    case!("put", "{}".into(), (), |s| Subject::put(s, item), |()| assert_eq!(
        written::<S>(&canned.last_request()["Item"]),
        *item
    ));
    case!("update", "{}".into(), (), |s| Subject::update::<S>(s, 1), |()| assert_pays(
        &canned.last_request()
    ));
    for (name, count) in
        [("query of one", 1), ("query of 100", 100), ("query of 1 MB", fill_a_page)]
    {
        let Some(expected) = samples.get(..count) else { continue };
        case!(
            name,
            page(&stored[..count]),
            expected,
            |s| Subject::query::<S>(s),
            |got| assert_eq!(got, expected)
        );
    }
    let in_one_order =
        |item: &S| shuffled(item.to_item().unwrap(), &mut fastrand::Rng::with_seed(7));
    let expected = &samples[..hundred];
    case!(
        format!("query in one order, of {hundred}"),
        page(&Vec::from_iter(expected.iter().map(in_one_order))),
        expected,
        |s| Subject::query::<S>(s),
        |got| assert_eq!(got, expected)
    );

    let (count, reply) = (batch.len(), page(&stored[..hundred]));
    case!(
        format!("page of {count}"),
        page(&stored[..count]),
        batch,
        |s| Subject::page::<S>(s, count),
        |got| assert_eq!(got, batch)
    );
    case!(
        format!("stream of {hundred}"),
        reply.clone(),
        expected,
        |s| Subject::stream::<S>(s),
        |got| assert_eq!(got, expected)
    );
    case!(
        format!("scan of {hundred}"),
        reply.clone(),
        expected,
        |s| Subject::scan::<S>(s),
        |got| assert_eq!(got, expected)
    );
    let few = &batch[..count.min(5)];
    let answers =
        Vec::from_iter(stored[..few.len()].iter().map(|item| format!(r#"{{"Item":{item}}}"#)));
    let reply = format!(r#"{{"Responses":[{}]}}"#, answers.join(","));
    case!(
        format!("transact get of {}", few.len()),
        reply,
        few,
        |s| Subject::transact_get::<S>(s, few.len() as u32),
        |got| assert_eq!(got, few)
    );
    // Both of its requests get this reply, so each side also passes over the item once.
    case!("modify", answers[0].clone(), item, |s| Subject::modify::<S>(s, 0), |()| assert!(
        canned.last_request()["UpdateExpression"].is_string()
    ));
    stream_reader::run(bench, expected, &stored);

    let reply = format!(
        r#"{{"Responses":{{"{TABLE}":[{}]}},"UnprocessedKeys":{{}}}}"#,
        stored[..hundred].join(",")
    );
    case!(
        format!("batch get of {hundred}"),
        reply,
        expected,
        |s| Subject::batch_get::<S>(s, hundred as u32),
        |got| assert_eq!(got, expected)
    );
    case!(
        format!("batch write of {}", batch.len()),
        r#"{"UnprocessedItems":{}}"#.into(),
        (),
        |s| Subject::batch_write(s, batch),
        |()| {
            let puts = canned.last_request()["RequestItems"][TABLE].take();
            assert_eq!(
                puts.as_array()
                    .unwrap()
                    .iter()
                    .map(|put| written(&put["PutRequest"]["Item"]))
                    .collect::<Vec<S>>(),
                batch
            )
        }
    );
    case!("transaction", "{}".into(), (), |s| Subject::transact(s, item), |()| {
        let steps = canned.last_request()["TransactItems"].take();
        assert_eq!(
            (written::<S>(&steps[0]["Put"]["Item"]), steps[2]["Delete"]["Key"]["SK"]["S"].as_str()),
            (item.clone(), Some("ITEM#0000000002"))
        );
        assert_pays(&steps[1]["Update"])
    });
    if S::NAME == Typical::NAME {
        crate::observed::run::<S>(bench, &stored[..hundred]);
        // Runs of one to four, so that guessing the next item's entity often fails.
        let sample = |n: u32| {
            if fastrand::Rng::with_seed(n.into()).u8(..3) == 0 {
                Mixed::Tiny(Tiny::sample(n))
            } else {
                Mixed::Typical(Typical::sample(n))
            }
        };
        let mixed: Vec<Mixed> = (0..100).map(sample).collect();
        let to_item = |item: &Mixed| match item {
            Mixed::Tiny(item) => item.to_item().unwrap(),
            Mixed::Typical(item) => item.to_item().unwrap(),
        };
        let stored: Vec<String> =
            mixed.iter().map(|item| shuffled(to_item(item), &mut rng)).collect();
        case!(
            "mixed query of 100",
            page(&stored),
            mixed,
            |s| Subject::query_mixed(s),
            |got| assert_eq!(got, mixed)
        );
    }
    stream_event(bench, expected, &stored);
    conversions(bench, item);
}

/// A Lambda event as aws_lambda_events holds it, less the fields that neither side reads.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct PeerEvent {
    records: Vec<PeerRecord>,
}

#[derive(Deserialize)]
struct PeerRecord {
    dynamodb: PeerChange,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct PeerChange {
    #[serde(rename = "Keys")]
    _keys: serde_dynamo::Item,
    #[serde(rename = "SequenceNumber")]
    _sequence_number: String,
    new_image: serde_dynamo::Item,
}

/// Stream records that insert these items.
pub fn records(stored: &[String]) -> String {
    let record = |(n, image): (usize, &String)| {
        let [partition, sort] = crate::subjects::table_keys(crate::shapes::OWNER, n as u32);
        format!(
            r#"{{"eventID":"{n:032x}","eventName":"INSERT","eventVersion":"1.1","eventSource":"aws:dynamodb","awsRegion":"eu-west-1","dynamodb":{{"ApproximateCreationDateTime":1798761600,"Keys":{{"PK":{{"S":"{partition}"}},"SK":{{"S":"{sort}"}}}},"NewImage":{image},"SequenceNumber":"4421584500000000017450{n:06}","SizeBytes":600,"StreamViewType":"NEW_IMAGE"}},"eventSourceARN":"arn:aws:dynamodb:eu-west-1:123456789012:table/Shop/stream/2027-01-01T00:00:00.000"}}"#
        )
    };
    format!(
        r#"{{"Records":[{}]}}"#,
        stored.iter().enumerate().map(record).collect::<Vec<_>>().join(",")
    )
}

fn stream_event<S: Shape>(bench: &Bench, expected: &[S], stored: &[String]) {
    let event = records(&stored[..expected.len()]);
    let ours = |event: StreamEvent| -> Vec<S> {
        event.changes().map(|change| change.unwrap().kind.into_images().1.unwrap()).collect()
    };
    let peer = |event: PeerEvent| -> Vec<S> {
        let images = event.records.into_iter().map(|record| record.dynamodb.new_image);
        images.map(|image| serde_dynamo::from_item(image).unwrap()).collect()
    };
    let case = |name: &str, ours: &dyn Fn() -> Vec<S>, peer: &dyn Fn() -> Vec<S>| {
        let name = format!("{}: {name} of {}", S::NAME, expected.len());
        if bench.wants(&name) {
            assert_eq!([ours(), peer()], [expected; 2]);
            bench.report(
                &name,
                [bench.calls(async || ours()), None, bench.calls(async || peer()), None, None],
                0,
                allocations(|| drop(std::hint::black_box(expected.to_vec()))),
            );
        }
    };
    case("Lambda event", &|| ours(as_in_lambda(&event)), &|| peer(as_in_lambda(&event)));
    case("event text", &|| ours(StreamEvent::from_json(&event).unwrap()), &|| {
        peer(serde_json::from_str(&event).unwrap())
    });
}

/// What lambda_runtime does with an invocation's body.
fn as_in_lambda<T: DeserializeOwned>(event: &str) -> T {
    let mut json = serde_json::Deserializer::from_slice(event.as_bytes());
    serde_path_to_error::deserialize(&mut json).unwrap()
}

fn conversions<S: Shape>(bench: &Bench, item: &S) {
    let stored = item.to_item().unwrap();
    assert_eq!(
        [S::from_item(&SerdeDynamo::with_keys(item)).unwrap(), SerdeDynamo::load(stored.clone())],
        [item.clone(), item.clone()]
    );
    let name = format!("{}: to_item", S::NAME);
    if bench.wants(&name) {
        let runners = [
            bench.calls(async || item.to_item()),
            None,
            bench.calls(async || SerdeDynamo::with_keys(item)),
            None,
            None,
        ];
        bench.report(&name, runners, 0, allocations(|| drop(std::hint::black_box(stored.clone()))));
    }
    let name = format!("{}: from_item", S::NAME);
    if bench.wants(&name) {
        // serde_dynamo consumes its input. Each side is handed a map of its own, and frees it.
        let ours = async || S::from_item(&stored.clone());
        let peer = async || SerdeDynamo::load::<S>(stored.clone());
        bench.report(
            &name,
            [bench.calls(ours), None, bench.calls(peer), None, None],
            0,
            allocations(|| drop(std::hint::black_box((stored.clone(), item.clone())))),
        );
    }
}
