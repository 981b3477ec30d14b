//! Values come back as written, and other writers' forms are read without guessing.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, LinkedList, VecDeque};
use std::fmt::Debug;
use std::net::Ipv4Addr;
use std::num::NonZero;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use dynasharp::convert::{
    AsText, BoolAsNumber, EpochMillis, EpochSeconds, JsonString, NumberAsString,
};
use dynasharp::prelude::*;
use dynasharp::testing::Fault;
use dynasharp::{Number, Result};
use jiff::Timestamp;
use proptest::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::support::{Sender, TestTable, canonical, fails, for_all, item, number, scripted, text};

fn stored<T: DynamoValue>(value: T) -> Result<String> {
    let json = Item::new().with("v", value)?.to_json()?;
    Ok(json.trim_start_matches("{\"v\":").strip_suffix('}').unwrap().to_owned())
}

fn read<T: DynamoValue>(json: &str) -> Result<T> {
    Item::from(item(&format!("{{\"v\":{json}}}"))).value("v").map(Option::unwrap)
}

#[track_caller]
fn is_stored_as<T: DynamoValue + Clone + PartialEq + Debug>(value: T, json: &str) {
    assert_eq!(stored(value.clone()).unwrap(), json);
    assert_eq!(read::<T>(json).unwrap(), value);
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, DynamoValue)]
#[dynamo(rename_all = "snake_case")]
enum Colour {
    DeepRed,
    #[dynamo(alias = "azure")]
    Blue,
    #[dynamo(other)]
    Unknown(String),
}

#[derive(Debug, Clone, PartialEq, DynamoValue)]
enum Payment {
    Cash,
    Voucher(String),
    Split(u32, Box<Payment>),
    Card {
        last_four: u16,
        holder: Option<String>,
    },
    #[dynamo(other)]
    Unknown(AttributeValue),
}

#[derive(Debug, Clone, PartialEq, DynamoValue)]
struct Tree<T> {
    value: T,
    children: Vec<Self>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, DynamoValue)]
struct Id(u64);

#[derive(Debug, Clone, PartialEq, DynamoValue)]
struct Point(i32, Option<i32>);

#[test]
fn each_type_has_its_stored_form() {
    is_stored_as(i128::from(i64::MIN) * 1000, r#"{"N":"-9223372036854775808000"}"#);
    is_stored_as(10_u128.pow(38), r#"{"N":"100000000000000000000000000000000000000"}"#);
    is_stored_as(0.1_f32, r#"{"N":"0.1"}"#);
    is_stored_as(-2.5e-7_f64, r#"{"N":"-0.00000025"}"#);
    is_stored_as('é', r#"{"S":"é"}"#);
    is_stored_as(NonZero::new(7_u8).unwrap(), r#"{"N":"7"}"#);
    is_stored_as(vec![0_u8, 0xff, 0x10], r#"{"B":"AP8Q"}"#);
    is_stored_as([0_u8, 0xff, 0x10], r#"{"B":"AP8Q"}"#);
    is_stored_as(bytes::Bytes::from_static(&[0, 0xff, 0x10]), r#"{"B":"AP8Q"}"#);
    is_stored_as(dynasharp::sdk::primitives::Blob::new([0, 0xff, 0x10]), r#"{"B":"AP8Q"}"#);
    is_stored_as(
        (Box::new(1), Arc::<str>::from("a"), Cow::from("b"), None::<bool>),
        r#"{"L":[{"N":"1"},{"S":"a"},{"S":"b"},{"NULL":true}]}"#,
    );
    is_stored_as(
        (VecDeque::from([1]), LinkedList::from([true]), [2_u16]),
        r#"{"L":[{"L":[{"N":"1"}]},{"L":[{"BOOL":true}]},{"L":[{"N":"2"}]}]}"#,
    );
    is_stored_as(HashSet::from([vec![1_u8]]), r#"{"BS":["AQ=="]}"#);
    is_stored_as(
        vec![BTreeSet::from([Id(2)]), BTreeSet::new()],
        r#"{"L":[{"NS":["2"]},{"NULL":true}]}"#,
    );
    is_stored_as(BTreeMap::from([(-1, Colour::DeepRed)]), r#"{"M":{"-1":{"S":"deep_red"}}}"#);
    is_stored_as(
        HashMap::from([(Colour::Blue, Point(1, None))]),
        r#"{"M":{"blue":{"L":[{"N":"1"},{"NULL":true}]}}}"#,
    );
    is_stored_as(Duration::new(90, 5_000_000), r#"{"N":"90.005"}"#);
    is_stored_as(uuid::Uuid::from_u128(0xab), r#"{"S":"00000000-0000-0000-0000-0000000000ab"}"#);
    is_stored_as(
        "98765432109876.5432".parse::<rust_decimal::Decimal>().unwrap(),
        r#"{"N":"98765432109876.5432"}"#,
    );
    is_stored_as(
        json!({"a": [7, 0.5, null]}),
        r#"{"M":{"a":{"L":[{"N":"7"},{"N":"0.5"},{"NULL":true}]}}}"#,
    );
    is_stored_as(
        Tree { value: 1, children: vec![Tree { value: 2, children: vec![] }] },
        r#"{"M":{"children":{"L":[{"M":{"children":{"L":[]},"value":{"N":"2"}}}]},"value":{"N":"1"}}}"#,
    );
    is_stored_as(
        Payment::Split(3, Box::new(Payment::Cash)),
        r#"{"M":{"Split":{"L":[{"N":"3"},{"S":"Cash"}]}}}"#,
    );
    is_stored_as(
        Payment::Card { last_four: 42, holder: None },
        r#"{"M":{"Card":{"M":{"last_four":{"N":"42"}}}}}"#,
    );
    is_stored_as(Payment::Voucher("x".into()), r#"{"M":{"Voucher":{"S":"x"}}}"#);
}

#[test]
fn all_time_libraries_share_one_form() {
    let (utc, local, date) = (
        r#"{"S":"1969-12-31T23:59:58.500000000Z"}"#,
        r#"{"S":"1969-12-31T23:59:58.500000000"}"#,
        r#"{"S":"1969-12-31"}"#,
    );
    let system = UNIX_EPOCH - Duration::from_millis(1500);
    let (by_chrono, by_time) =
        (chrono::DateTime::<chrono::Utc>::from(system), time::OffsetDateTime::from(system));
    let civil = jiff::civil::datetime(1969, 12, 31, 23, 59, 58, 500_000_000);
    is_stored_as(system, utc);
    is_stored_as(Timestamp::try_from(system).unwrap(), utc);
    is_stored_as(by_chrono, utc);
    is_stored_as(by_time, utc);
    is_stored_as(civil, local);
    is_stored_as(by_chrono.naive_utc(), local);
    is_stored_as(time::PrimitiveDateTime::new(by_time.date(), by_time.time()), local);
    is_stored_as(civil.date(), date);
    is_stored_as(by_chrono.date_naive(), date);
    is_stored_as(by_time.date(), date);
}

#[test]
fn a_catch_all_variant_keeps_what_it_does_not_know() {
    is_stored_as(Colour::Unknown("teal".into()), r#"{"S":"teal"}"#);
    assert_eq!(read::<Colour>(r#"{"S":"azure"}"#).unwrap(), Colour::Blue);
    let future = r#"{"M":{"Crypto":{"N":"1"}}}"#;
    assert_eq!(stored(read::<Payment>(future).unwrap()).unwrap(), future);
    fails(stored(Colour::Unknown("blue".into())), ErrorKind::InvalidValue, &["known variant"]);
    fails(stored(Payment::Unknown(text("Cash"))), ErrorKind::InvalidValue, &["known variant"]);
}

#[test]
fn unambiguous_forms_of_other_writers_are_read() {
    let instant: Timestamp = "2031-03-04T05:06:07.089Z".parse().unwrap();
    for spelling in [
        "2031-03-04T05:06:07.089Z",
        "2031-03-04T07:06:07.0890000+02:00",
        "2031-03-04T05:06:07.089000+0000",
        "2031-03-04 00:06:07.089000000000-05",
        "2031-03-04t05:06:07.089z",
    ] {
        assert_eq!(
            read::<Timestamp>(&format!(r#"{{"S":"{spelling}"}}"#)).unwrap(),
            instant,
            "{spelling}"
        );
    }
    for spelling in ["100", "100.0", "1E+2", "+0100", "1000e-1"] {
        assert_eq!(
            Item::from_iter([("v", number(spelling))]).value::<u8>("v").unwrap(),
            Some(100),
            "{spelling}"
        );
    }
    assert_eq!(
        read::<BTreeSet<String>>(r#"{"L":[{"S":"b"},{"S":"a"}]}"#).unwrap(),
        ["a".into(), "b".into()].into()
    );
    assert_eq!(read::<Vec<u8>>(r#"{"L":[{"N":"0"},{"N":"255"}]}"#).unwrap(), [0, 255]);
    assert_eq!(read::<Vec<u32>>(r#"{"NULL":true}"#).unwrap(), [0_u32; 0]);
}

#[test]
fn ambiguous_or_lossy_forms_are_errors() {
    let decode = ErrorKind::Decode;
    fails(read::<u8>(r#"{"N":"1.5"}"#), decode, &["u8"]);
    fails(read::<u8>(r#"{"N":"256"}"#), decode, &["u8"]);
    fails(read::<u8>(r#"{"S":"1"}"#), decode, &["expected N, found S"]);
    fails(read::<bool>(r#"{"N":"1"}"#), decode, &["expected BOOL, found N"]);
    fails(read::<f32>(r#"{"N":"1E+60"}"#), decode, &["f32"]);
    fails(read::<Timestamp>(r#"{"S":"2031-03-04T05:06:07"}"#), decode, &["zone"]);
    fails(read::<Timestamp>(r#"{"S":"2031-02-30T05:06:07Z"}"#), decode, &["RFC 3339"]);
    fails(read::<Timestamp>(r#"{"N":"1900000000"}"#), decode, &["expected S, found N"]);
    fails(
        read::<rust_decimal::Decimal>(r#"{"N":"0.12345678901234567890123456789012345678"}"#),
        decode,
        &["rounding"],
    );
    fails(
        read::<BTreeMap<u8, bool>>(r#"{"M":{"1":{"BOOL":true},"01":{"BOOL":false}}}"#),
        decode,
        &["same value"],
    );
    fails(read::<(u8, u8)>(r#"{"L":[{"N":"1"},{"N":"2"},{"N":"3"}]}"#), decode, &["too long"]);
}

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
struct Reading {
    #[dynamo(partition_key)]
    id: String,
    samples: Vec<f64>,
    big: u128,
    tree: Option<Tree<u8>>,
    note: String,
    by_name: BTreeMap<String, Option<serde_json::Value>>,
}

#[tokio::test]
async fn what_dynamodb_cannot_hold_is_refused_before_sending() {
    let (table, faults) = scripted(Sender::Direct);
    let fine = || Reading {
        id: "a".into(),
        samples: vec![],
        big: 0,
        tree: None,
        note: String::new(),
        by_name: BTreeMap::new(),
    };
    let nest = |levels| {
        (1..levels).fold(Tree { value: 0, children: vec![] }, |child, _| Tree {
            value: 0,
            children: vec![child],
        })
    };
    let cases = [
        (
            Reading { samples: vec![1.0, f64::NAN], ..fine() },
            "`samples[1]`: DynamoDB cannot hold NaN",
        ),
        (
            Reading { samples: vec![f64::NEG_INFINITY], ..fine() },
            "`samples[0]`: DynamoDB cannot hold NaN or infinity",
        ),
        (Reading { samples: vec![1e-200], ..fine() }, "`samples[0]`: the number is outside"),
        (Reading { big: u128::MAX, ..fine() }, "`big`: the number has more than 38"),
        (Reading { tree: Some(nest(17)), ..fine() }, "deeper than 32 levels"),
        (Reading { note: "x".repeat(409_600), ..fine() }, "`note`: the item has 409631 bytes"),
        (Reading { id: String::new(), ..fine() }, "`id`: the key has 0 bytes"),
        (Reading { id: "x".repeat(2049), ..fine() }, "`id`: the key has 2049 bytes"),
        (Reading { by_name: [(String::new(), None)].into(), ..fine() }, "`by_name`: a map key"),
        (
            Reading { by_name: [("k".into(), Some(json!(null)))].into(), ..fine() },
            "`by_name[*]`: `Some` of a null",
        ),
    ];
    for (reading, expected) in cases {
        fails(table.put(&reading).send().await, ErrorKind::InvalidValue, &["Reading", expected]);
    }
    assert!(faults.take_operations().is_empty());

    let table = TestTable::of::<Reading>().await;
    for at_the_limit in [
        Reading { tree: Some(nest(16)), ..fine() },
        Reading { note: "\n".repeat(400_000), ..fine() },
    ] {
        table.put(&at_the_limit).send().await.unwrap();
        assert_eq!(
            table.get(Reading::key("a")).consistent().send().await.unwrap(),
            Some(at_the_limit)
        );
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Foreign {
    level: u8,
    anything: serde_json::Value,
}

#[derive(Debug, Clone, PartialEq, DynamoValue)]
struct Audit {
    author: String,
    #[dynamo(default = one)]
    revision: u32,
}

fn one() -> u32 {
    1
}

type MaybeTimes = Option<Vec<Timestamp>>;

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
#[dynamo(rename_all = "camelCase")]
struct Adopted {
    #[dynamo(partition_key, with = NumberAsString, rename = "ID")]
    id: u32,
    #[dynamo(alias = "on", with = BoolAsNumber)]
    is_active: bool,
    #[dynamo(with = EpochSeconds)]
    seen_at: MaybeTimes,
    #[dynamo(keys_with = AsText, with = EpochMillis)]
    leases: BTreeMap<Ipv4Addr, SystemTime>,
    #[dynamo(with = AsText)]
    peers: BTreeSet<Ipv4Addr>,
    #[dynamo(with = JsonString)]
    packed: Option<Vec<u8>>,
    #[dynamo(serde)]
    foreign: Option<Foreign>,
    #[dynamo(default)]
    visits: u32,
    #[dynamo(skip)]
    cache: Option<std::fs::Permissions>,
    #[dynamo(flatten)]
    audit: Audit,
    #[dynamo(extra)]
    rest: Item,
}

const ADOPTED: &str = r#"{"ID":{"S":"7"},"on":{"N":"1"},"author":{"S":"eve"},"tier":{"SS":["gold"]},"seenAt":{"L":[{"N":"2366841600"}]},
    "leases":{"M":{"10.0.0.1":{"N":"1500"}}},"peers":{"SS":["10.0.0.2"]},"packed":{"S":"[1,2]"},"foreign":{"M":{"level":{"N":"3"},"anything":{"N":"7"}}}}"#;

#[tokio::test]
async fn options_and_converters_apply_to_reads_writes_keys_and_operands() {
    let table = TestTable::of::<Adopted>().await;
    table.seed(ADOPTED).await;
    let found = table.get(Adopted::key(7)).consistent().send().await.unwrap().unwrap();
    let in_2045: Timestamp = "2045-01-01T00:00:00Z".parse().unwrap();
    assert_eq!(
        found,
        Adopted {
            id: 7,
            is_active: true,
            seen_at: Some(vec![in_2045]),
            leases: [([10, 0, 0, 1].into(), UNIX_EPOCH + Duration::from_millis(1500))].into(),
            peers: [[10, 0, 0, 2].into()].into(),
            packed: Some(vec![1, 2]),
            foreign: Some(Foreign { level: 3, anything: json!(7) }),
            visits: 0,
            cache: None,
            audit: Audit { author: "eve".into(), revision: 1 },
            rest: item(r#"{"tier":{"SS":["gold"]}}"#).into(),
        }
    );
    let matches = Adopted::IS_ACTIVE
        .eq(true)
        .and(Adopted::ID.eq(7))
        .and(Adopted::SEEN_AT.contains(in_2045))
        .and(Adopted::AUDIT.at(Audit::REVISION).eq(1));
    assert_eq!(table.scan::<Adopted>().consistent().filter(matches).count().await.unwrap(), 1);

    table.put(&found).send().await.unwrap();
    let rewritten =
        ADOPTED.replace(r#""on":"#, r#""visits":{"N":"0"},"revision":{"N":"1"},"isActive":"#);
    assert_eq!(canonical(&table.only_item().await), canonical(&item(&rewritten)));

    let shadowing = Adopted { rest: item(r#"{"visits":{"N":"9"}}"#).into(), ..found };
    fails(shadowing.to_item(), ErrorKind::InvalidValue, &["`visits`", "modelled"]);
}

#[test]
fn serde_never_rounds_a_number_in_silence() {
    let digits = "0.12345678901234567890123456789";
    for stored in [json!({ "N": digits }), json!({ "NS": [digits] })] {
        let json = ADOPTED.replace(r#""anything":{"N":"7"}"#, &format!(r#""anything":{stored}"#));
        // With serde_json's `arbitrary_precision` too, the digits are kept or refused.
        match Adopted::from_item(&item(&json)) {
            Ok(adopted) => assert!(adopted.foreign.unwrap().anything.to_string().contains(digits)),
            Err(error) => {
                assert_eq!((error.kind(), error.path()), (ErrorKind::Decode, Some("foreign")))
            }
        }
    }
}

#[test]
fn a_decode_error_names_the_entity_the_path_and_both_types() {
    use crate::support::shop::{Order, line, order};
    let mut stored = Order { lines: vec![line("a"), line("b"), line("c")], ..order("alice", 1) }
        .to_item()
        .unwrap();
    let Some(AttributeValue::L(lines)) = stored.get_mut("lines") else { unreachable!() };
    lines[2] = AttributeValue::M(item(r#"{"sku":{"S":"c"},"quantity":{"L":[]}}"#));
    let error = Order::from_item(&stored).unwrap_err();
    assert_eq!(error.to_string(), "Order, at `lines[2].quantity`: expected N, found L");
    assert_eq!(Order::parse_key(error.key().unwrap()).unwrap(), Order::key("alice", 1));
}

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
struct Everything {
    #[dynamo(partition_key)]
    id: u64,
    text: String,
    #[dynamo(rename = "odd \"name\"\n")]
    signed: i128,
    floats: (f32, f64),
    exact: Number,
    bytes: Vec<u8>,
    time: SystemTime,
    names: BTreeSet<String>,
    nested: BTreeMap<String, Vec<BTreeSet<i16>>>,
}

#[test]
fn values_round_trip_through_both_back_ends_and_the_two_agree() {
    use proptest::collection::{btree_map, btree_set, vec};
    let exact = (any::<i64>(), any::<u64>(), -110..80_i32).prop_map(|(high, low, power)| {
        format!("{high}{:018}e{power}", low % 10_u64.pow(18)).parse().unwrap()
    });
    let floats = (
        proptest::num::f32::NORMAL | proptest::num::f32::SUBNORMAL | proptest::num::f32::ZERO,
        (-1e9..1e9, -110..110_i32).prop_map(|(x, power): (f64, _)| x * 10_f64.powi(power)),
    );
    let time = (0..253_402_300_799_u64, 0..1_000_000_000_u32)
        .prop_map(|(seconds, nanos)| UNIX_EPOCH + Duration::new(seconds, nanos));
    let nested = btree_map("(?s).{1,5}", vec(btree_set(any::<i16>(), 0..3), 0..3), 0..3);
    let parts = (
        any::<u64>(),
        "(?s).{0,40}",
        -10_i128.pow(38)..10_i128.pow(38),
        floats,
        exact,
        vec(any::<u8>(), 0..20),
        time,
        btree_set(".{0,9}", 0..4),
        nested,
    );
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let (table, faults) = scripted(Sender::Direct);
    for_all(400, parts, |(id, text, signed, floats, exact, bytes, time, names, nested)| {
        let value = Everything { id, text, signed, floats, exact, bytes, time, names, nested };
        let map = value.to_item().unwrap();
        assert_eq!(Everything::from_item(&map).unwrap(), value);

        let request: serde_json::Value =
            serde_json::from_str(&table.put(&value).to_request_json().unwrap()).unwrap();
        assert_eq!(canonical(&item(&request["Item"].to_string())), canonical(&map));
        faults.script([Fault::reply(json!({ "Item": request["Item"] }))]);
        assert_eq!(runtime.block_on(table.get(Everything::key(id)).send()).unwrap(), Some(value));
    });
}

#[test]
fn numbers_order_and_add_by_value() {
    let tenths = |n: i64| format!("{n}e-1").parse::<Number>().unwrap();
    for_all(500, (-100_000..100_000_i64, -100_000..100_000_i64), |(a, b)| {
        assert_eq!(tenths(a).cmp(&tenths(b)), a.cmp(&b));
        assert_eq!(tenths(a).checked_sub(tenths(b)), Some(tenths(a - b)));
        assert_eq!(tenths(a).to_string(), (a as f64 / 10.0).to_string());
    });
    assert_eq!("1e50".parse::<Number>().unwrap().checked_add(1.into()), None);
    for refused in
        ["", ".", "1e", "NaN", "1_0", "1e126", "1e-131", "1e99999999999", &"1".repeat(39)]
    {
        assert!(refused.parse::<Number>().is_err(), "{refused}");
    }
}

#[test]
fn a_compressed_value_is_gzip_within_a_limit() {
    use std::io::Read;

    use dynasharp::convert::{AsItIs, Compressed, JsonString};

    #[derive(Debug, PartialEq, DynamoEntity)]
    #[dynamo(partition_key = "DOC")]
    struct Doc {
        #[dynamo(with = Compressed<AsItIs, 1000>)]
        text: Option<String>,
        #[dynamo(with = Compressed)]
        bytes: Vec<u8>,
        #[dynamo(with = Compressed<JsonString>)]
        pair: (u8, String),
    }
    let doc = |len| Doc { text: Some("é".repeat(len)), bytes: Vec::new(), pair: (1, "a".into()) };
    let mut item = doc(500).to_item().unwrap();
    assert_eq!(Doc::from_item(&item).unwrap(), doc(500));
    let mut json = String::new();
    flate2::read::GzDecoder::new(item["pair"].as_b().unwrap().as_ref())
        .read_to_string(&mut json)
        .unwrap();
    assert_eq!(json, r#"[1,"a"]"#);
    fails(doc(501).to_item(), ErrorKind::InvalidValue, &["text"]);

    let mut bomb = Vec::new();
    flate2::read::GzEncoder::new(&[0; 100_000][..], flate2::Compression::fast())
        .read_to_end(&mut bomb)
        .unwrap();
    for stored in [bomb.clone(), bomb[..20].to_vec(), b"plain".to_vec(), Vec::new()] {
        item.insert("text".into(), AttributeValue::B(stored.into()));
        fails(Doc::from_item(&item), ErrorKind::Decode, &["text"]);
    }
}
