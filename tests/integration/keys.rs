//! Any text is a safe key, and numbers and times sort by value.

use dynasharp::prelude::*;
use jiff::Timestamp;
use proptest::prelude::*;
use rust_decimal::Decimal;

use crate::support::{TestTable, fails, for_all, item, text};

fn key_text(entity: &impl DynamoEntity, attribute: &str) -> String {
    entity.to_item().unwrap()[attribute].as_s().unwrap().clone()
}

macro_rules! pairs {
    ($($name:ident $template:literal $delimiter:literal),*) => {$(
        #[derive(Debug, PartialEq, DynamoEntity)]
        #[dynamo(partition_key = $template, delimiter = $delimiter)]
        struct $name {
            #[dynamo(key_only)]
            team: String,
            #[dynamo(key_only)]
            user: String,
        }
    )*};
}
pairs!(Hashed "{team}#{user}" "#", Slashed "t/<{team}>/{user}" "/", Tilded "{team}~{user}" "~");

#[test]
fn distinct_fields_give_distinct_keys_that_parse_back_and_keep_their_order() {
    let word = || "[ !\"#$%12a./0<>}~é]{0,5}";
    for_all(2000, [word(), word(), word(), word()], |[team, user, other_team, other_user]| {
        macro_rules! check {
            ($($name:ident),*) => {$(
                let one = $name { team: team.clone(), user: user.clone() };
                assert_eq!($name::from_item(&one.to_item().unwrap()).unwrap(), one);
                let other = $name { team: other_team.clone(), user: other_user.clone() };
                assert_eq!(key_text(&one, "pk") == key_text(&other, "pk"), one == other);
                let same_team = $name { team: team.clone(), ..other };
                assert_eq!(key_text(&one, "pk").cmp(&key_text(&same_team, "pk")), user.cmp(&other_user));
            )*};
        }
        check!(Hashed, Slashed, Tilded);
    });
}

#[derive(Debug, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "{small}#{wide}", sort_key = "{at}", delimiter = "#")]
#[dynamo(global_index(by_price, partition_key = "{price:6.2}", sort_key = "{padded:4}"))]
struct Sorted {
    #[dynamo(key_only)]
    small: i8,
    #[dynamo(key_only)]
    wide: i128,
    #[dynamo(key_only)]
    at: Timestamp,
    #[dynamo(key_only)]
    price: Decimal,
    #[dynamo(key_only)]
    padded: u64,
}

#[test]
fn numbers_and_times_sort_by_value_and_parse_back() {
    let wide = prop_oneof![any::<i128>(), -20..20_i128, Just(i128::MIN)];
    let sorted = (
        any::<i8>(),
        wide,
        -60_000_000_000..250_000_000_000_i64,
        0..1_000_000_000_i32,
        -99_999_999..=99_999_999_i64,
        0..10_000_u64,
    )
        .prop_map(|(small, wide, second, nanos, cents, padded)| Sorted {
            small: small / 64,
            wide,
            at: Timestamp::new(second, nanos).unwrap(),
            price: Decimal::new(cents, 2),
            padded,
        });
    for_all(2000, [sorted.clone(), sorted], |[a, b]| {
        let order = |attribute| key_text(&a, attribute).cmp(&key_text(&b, attribute));
        assert_eq!(order("pk"), (a.small, a.wide).cmp(&(b.small, b.wide)));
        assert_eq!(
            [order("sk"), order("by_price_pk"), order("by_price_sk")],
            [a.at.cmp(&b.at), a.price.cmp(&b.price), a.padded.cmp(&b.padded)]
        );
        assert_eq!(Sorted::from_item(&a.to_item().unwrap()).unwrap(), a);
    });
}

#[test]
fn a_value_that_its_format_cannot_hold_is_an_error() {
    let fine =
        || Sorted { small: 0, wide: 0, at: Timestamp::UNIX_EPOCH, price: Decimal::ONE, padded: 1 };
    fails(
        Sorted { padded: 10_000, ..fine() }.to_item(),
        ErrorKind::InvalidValue,
        &["`padded`", "digits"],
    );
    fails(
        Sorted { price: Decimal::new(1001, 3), ..fine() }.to_item(),
        ErrorKind::InvalidValue,
        &["`price`", "digits"],
    );
    fails(Sorted { at: Timestamp::MIN, ..fine() }.to_item(), ErrorKind::InvalidValue, &["`at`"]);
    fails(
        Hashed { team: "x".repeat(2048), user: String::new() }.to_item(),
        ErrorKind::InvalidValue,
        &["`{team}#{user}` has 2049 bytes"],
    );
}

#[derive(Debug, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "SHOP", sort_key = "ORDER#{id}")]
struct Head {
    id: String,
}

#[derive(Debug, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "SHOP", sort_key = "ORDER#{id}#LINE#{n:raw}")]
struct Row {
    id: String,
    n: u32,
}

#[tokio::test]
async fn no_value_reaches_into_another_key() {
    let table = TestTable::of::<Hashed>().await;
    for (team, user) in [("red#x", "y"), ("red", "x#y")] {
        table.put(&Hashed { team: team.into(), user: user.into() }).send().await.unwrap();
    }
    assert_eq!(table.stored().await.len(), 2);

    let table = TestTable::of::<Row>().await;
    let (row, head) = (Row { id: "1".into(), n: 2 }, Head { id: "1#LINE#2".into() });
    table.put(&row).send().await.unwrap();
    table.put(&head).send().await.unwrap();
    assert_eq!(table.query(Row::partition()).all().await.unwrap(), [row]);
    assert_eq!(table.query(Head::partition()).all().await.unwrap(), [head]);
}

#[derive(Debug, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "SHOP", sort_key = "ORDER#{number}")]
struct Padded {
    number: u32,
}

#[derive(Debug, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "{shop:raw}#1", sort_key = "ORDER#{number:raw}")]
struct Raw {
    #[dynamo(key_only)]
    shop: String,
    number: u32,
}

#[tokio::test]
async fn a_key_that_other_code_spelled_needs_raw() {
    let table = TestTable::of::<Padded>().await;
    table.seed(r#"{"pk":{"S":"SHOP"},"sk":{"S":"ORDER#7"},"number":{"N":"7"}}"#).await;
    fails(table.query(Padded::partition()).all().await, ErrorKind::Decode, &["Padded", "`raw`"]);

    let stored = item(r#"{"pk":{"S":"a$b#1"},"sk":{"S":"ORDER#7"},"number":{"N":"7"}}"#);
    assert_eq!(Raw::from_item(&stored).unwrap().to_item().unwrap(), stored);
    fails(
        Raw { shop: "a#b".into(), number: 7 }.to_item(),
        ErrorKind::InvalidValue,
        &["`shop`", "ambiguous"],
    );
    fails(Padded::from_item(&stored), ErrorKind::WrongEntity, &[]);
}

#[derive(Debug, Clone, PartialEq, DynamoValue)]
struct Repo {
    owner: String,
    name: String,
}

fn shard_of(title: &str) -> u8 {
    title.len() as u8 % 4
}

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "OWNER#{repo.owner:lower}", sort_key = "REPO#{repo.name}#{number:3}")]
#[dynamo(computed(shard(title) -> u8 = shard_of))]
#[dynamo(global_index(
    by_shard,
    partition_key = "{shard}#{opened:day}",
    sort_key = "{opened:secs}"
))]
#[dynamo(global_index(inverted, partition_key = table_sort_key, sort_key = table_partition_key))]
#[dynamo(global_index(open, name = "GSI1", partition_key = "OPEN", when(closed_by) = Option::is_none))]
#[dynamo(global_index(closed, name = "GSI1", partition_key = "CLOSED#{closed_by}", when(closed_by) = Option::is_some))]
struct Issue {
    repo: Repo,
    number: u16,
    title: String,
    opened: Timestamp,
    closed_by: Option<String>,
}

#[tokio::test]
async fn segments_may_be_nested_folded_computed_or_coarse() {
    let repo = Repo { owner: "Ärzte".into(), name: "Web".into() };
    let issue = Issue {
        repo,
        number: 7,
        title: "Slow!".into(),
        opened: "2031-03-04T05:06:07.089Z".parse().unwrap(),
        closed_by: None,
    };
    let keys = ["pk", "sk", "by_shard_pk", "by_shard_sk", "GSI1_pk"]
        .map(|attribute| key_text(&issue, attribute));
    assert_eq!(
        keys,
        ["OWNER#ärzte", "REPO#Web#007", "001#2031-03-04", "2031-03-04T05:06:07Z", "OPEN"]
    );

    let table = TestTable::of::<Issue>().await;
    table.put(&issue).send().await.unwrap();
    let expected = std::slice::from_ref(&issue);
    assert_eq!(
        table.query(Issue::partition("ÄRZTE").repo_name().eq("Web")).all().await.unwrap(),
        expected
    );
    assert_eq!(table.query(Issue::by_shard(1, issue.opened)).all().await.unwrap(), expected);
    assert_eq!(
        table.query(Issue::inverted("Web", 7).repo_owner().begins_with("Ä")).all().await.unwrap(),
        expected
    );

    table
        .update(issue.primary_key())
        .set(Issue::CLOSED_BY, "bob")
        .set(Issue::TITLE, "Slow")
        .send()
        .await
        .unwrap();
    let stored = table.only_item().await;
    assert_eq!(
        [&stored["GSI1_pk"], &stored["by_shard_pk"]],
        [&text("CLOSED#bob"), &text("000#2031-03-04")]
    );
    assert_eq!(table.query(Issue::open()).count().await.unwrap(), 0);
    assert_eq!(table.query(Issue::closed("bob")).count().await.unwrap(), 1);
}

#[derive(Debug, PartialEq, DynamoEntity)]
#[dynamo(discriminator = "cat", discriminator_attribute = "kind")]
struct Cat {
    #[dynamo(partition_key)]
    id: Vec<u8>,
    lives: u8,
}

#[derive(Debug, PartialEq, DynamoEntity)]
#[dynamo(discriminator = "dog", discriminator_attribute = "kind")]
struct Dog {
    #[dynamo(partition_key)]
    id: Vec<u8>,
}

#[tokio::test]
async fn a_discriminator_keeps_entities_with_like_keys_apart() {
    let table = TestTable::of::<Cat>().await;
    table.seed(r#"{"id":{"B":"AP8Q"},"kind":{"S":"cat"},"lives":{"N":"9"}}"#).await;
    let (id, before) = ([0, 0xff, 0x10], table.only_item().await);
    assert_eq!(
        table.get(Cat::key(id)).send().await.unwrap(),
        Some(Cat { id: id.into(), lives: 9 })
    );
    assert_eq!(table.get(Dog::key(id)).send().await.unwrap(), None);
    fails(table.put(&Dog { id: id.into() }).send().await, ErrorKind::WrongEntity, &[]);
    fails(table.upsert(Dog::key(id)).send().await, ErrorKind::WrongEntity, &[]);
    fails(table.delete(Dog::key(id)).send().await, ErrorKind::WrongEntity, &[]);
    fails(table.update(Dog::key(id)).send().await, ErrorKind::NotFound, &[]);
    assert_eq!(table.only_item().await, before);

    table.seed(r#"{"id":{"B":"AQ=="},"lives":{"N":"1"}}"#).await;
    fails(table.scan::<Cat>().all().await, ErrorKind::Decode, &["`kind`", "no discriminator"]);
}

#[test]
fn newtypes_and_converters_keep_their_abilities_in_keys_and_the_ttl() {
    use dynasharp::convert::{ConvertError, Converter, EpochSeconds};

    #[derive(Debug, Clone, PartialEq, DynamoValue)]
    struct Id(u8);
    #[derive(Debug, PartialEq, DynamoValue)]
    struct Deadline(Timestamp);
    struct Octets;
    impl Converter<std::net::Ipv4Addr> for Octets {
        type Stored = [u8; 4];

        fn store(address: &std::net::Ipv4Addr) -> Result<[u8; 4], ConvertError> {
            Ok(address.octets())
        }

        fn load(octets: [u8; 4]) -> Result<std::net::Ipv4Addr, ConvertError> {
            Ok(octets.into())
        }
    }
    #[derive(Debug, PartialEq, DynamoEntity)]
    #[dynamo(sort_key = "{id}#{at:4}")]
    struct Lease {
        #[dynamo(partition_key, with = Octets)]
        address: std::net::Ipv4Addr,
        #[dynamo(key_only)]
        id: Id,
        #[dynamo(key_only, with = EpochSeconds)]
        at: Timestamp,
        #[dynamo(ttl)]
        until: Deadline,
    }
    let time = |seconds| Timestamp::from_second(seconds).unwrap();
    let lease =
        Lease { address: [0, 0, 0, 1].into(), id: Id(7), at: time(60), until: Deadline(time(90)) };
    let stored = item(r#"{"address":{"B":"AAAAAQ=="},"sk":{"S":"007#0060"},"until":{"N":"90"}}"#);
    assert_eq!((lease.to_item().unwrap(), Lease::from_item(&stored).unwrap()), (stored, lease));
    let table = Schema::new().including::<Lease>().to_cli_json("Leases").unwrap();
    assert!(table.contains(r#""AttributeType": "B""#), "{table}");
}
