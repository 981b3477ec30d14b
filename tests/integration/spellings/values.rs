use std::collections::{BTreeMap, BTreeSet};

use dynasharp::prelude::*;
use jiff::Timestamp;
use uuid::Uuid;

use crate::modify::Salted;
use crate::support::{TestTable, embedded_only, fails, item};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, DynamoValue)]
pub enum State {
    Open,
    #[dynamo(alias = "Banned", alias = "BLOCKED")]
    Blocked,
}

#[derive(Debug, Clone, Default, PartialEq, DynamoValue)]
pub struct Address {
    #[dynamo(alias = "town")]
    pub city: String,
    #[dynamo(default)]
    pub floor: u8,
}

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
struct Account {
    #[dynamo(partition_key)]
    id: u8,
    #[dynamo(alias = "status")]
    state: Option<State>,
    past: BTreeSet<State>,
    counts: Option<BTreeMap<State, u8>>,
    devices: BTreeSet<Uuid>,
    at: Option<Timestamp>,
    home: Option<Address>,
    #[dynamo(with = Salted)]
    pin: Option<String>,
    share: Option<f64>,
    note: Option<String>,
}

async fn holding(attributes: &str) -> TestTable {
    let table = TestTable::of::<Account>().await;
    table.seed(&format!(r#"{{"id": {{"N": "1"}}, {attributes}}}"#)).await;
    table
}

async fn read(table: &TestTable) -> Account {
    table.beside.get(Account::key(1)).consistent().send().await.unwrap().unwrap()
}

/// The answer of a filter, which a write's guard must give too.
async fn holds(table: &TestTable, condition: Condition<Account>) -> bool {
    let found = table.scan::<Account>().filter(condition.clone()).count().await.unwrap() == 1;
    match table.update(Account::key(1)).remove(Account::NOTE).condition(condition).send().await {
        Ok(()) => assert!(found),
        refused => {
            fails(refused, ErrorKind::ConditionFailed, &[]);
            assert!(!found);
        }
    }
    found
}

#[tokio::test]
async fn a_variant_under_its_alias_is_that_variant() {
    let table = holding(
        r#""state": {"S": "Banned"}, "past": {"SS": ["Banned", "Open"]}, "counts": {"M": {"Banned": {"N": "2"}}}"#,
    )
    .await;
    assert!(!holds(&table, Account::STATE.ne(State::Blocked)).await);
    assert!(holds(&table, Account::STATE.eq(State::Blocked)).await);
    assert!(holds(&table, Account::STATE.is_in([State::Blocked])).await);
    assert!(holds(&table, Account::PAST.contains(State::Blocked)).await);
    assert!(holds(&table, Account::COUNTS.key(State::Blocked).eq(2)).await);

    let update = table.update(Account::key(1)).delete(Account::PAST, [State::Blocked]);
    update.add(Account::COUNTS.key(State::Blocked), 1).send().await.unwrap();
    let account = read(&table).await;
    assert_eq!(
        (account.past, account.counts),
        ([State::Open].into(), Some([(State::Blocked, 3)].into()))
    );
}

#[tokio::test]
async fn a_member_in_upper_case_is_found_and_removed() {
    let table = holding(&format!(r#""devices": {{"SS": ["{:X}"]}}"#, Uuid::max())).await;
    assert!(holds(&table, Account::DEVICES.contains(Uuid::max())).await);
    table.update(Account::key(1)).add(Account::DEVICES, [Uuid::max()]).send().await.unwrap();
    assert!(holds(&table, Account::DEVICES.size().eq(1)).await);
    table.update(Account::key(1)).delete(Account::DEVICES, [Uuid::max()]).send().await.unwrap();
    assert_eq!(read(&table).await.devices, [].into());
}

#[tokio::test]
async fn a_value_just_read_equals_what_is_stored() {
    let table = holding(
        r#""at": {"S": "2024-05-06T07:08:09.123Z"}, "home": {"M": {"city": {"S": "Oslo"}}}, "pin": {"S": "77:1234"}"#,
    )
    .await;
    let Account { at: Some(at), home: Some(home), .. } = read(&table).await else { panic!() };
    for condition in
        [Account::AT.eq(at), Account::AT.le(at), Account::HOME.eq(home), Account::PIN.eq("1234")]
    {
        assert!(holds(&table, condition.clone()).await);
        assert!(!holds(&table, !condition).await);
    }
    assert!(!holds(&table, Account::AT.gt(at)).await);
    assert!(!holds(&table, Account::PIN.ne("1234")).await);
    assert!(holds(&table, Account::PIN.ne("4321")).await);
}

#[tokio::test]
async fn our_own_spelling_costs_one_request() {
    let (table, at) = (holding(r#""share": {"N": "0.1"}"#).await, Timestamp::now());
    let home = Address { city: "Oslo".into(), floor: 2 };
    let ours = Account {
        state: Some(State::Blocked),
        at: Some(at),
        home: Some(home.clone()),
        devices: [Uuid::max()].into(),
        ..read(&table).await
    };
    table.beside.put(&ours).send().await.unwrap();
    for condition in [
        Account::AT.le(at),
        Account::AT.ne(Timestamp::UNIX_EPOCH),
        Account::STATE.ne(State::Open),
        Account::HOME.eq(home),
        Account::HOME.ne(Address::default()),
        Account::SHARE.lt(0.2),
        Account::DEVICES.contains(Uuid::max()),
    ] {
        table
            .update(Account::key(1))
            .add(Account::PAST, [State::Blocked])
            .condition(condition)
            .send()
            .await
            .unwrap();
        assert_eq!(table.faults.take_operations(), ["UpdateItem"]);
    }
}

#[tokio::test]
async fn a_sum_of_floats_with_too_many_digits_is_rounded() {
    embedded_only!("moto does not refuse such a sum");
    let table = holding(r#""share": {"N": "0"}"#).await;
    let tiny = 5.551_115_123_125_783e-17;
    for amount in [tiny, 1e6, 1e9] {
        table.update(Account::key(1)).add(Account::SHARE, amount).send().await.unwrap();
    }
    assert_eq!(read(&table).await.share, Some(tiny + 1e6 + 1e9));
}

#[tokio::test]
async fn an_upsert_must_set_a_field_that_only_its_converter_could_fill() {
    use dynasharp::convert::{ConvertError, Converter};
    struct Utf8;
    impl Converter<String> for Utf8 {
        type Stored = Vec<u8>;

        fn store(text: &String) -> Result<Vec<u8>, ConvertError> {
            Ok(text.clone().into())
        }

        fn load(bytes: Vec<u8>) -> Result<String, ConvertError> {
            Ok(String::from_utf8(bytes)?)
        }
    }
    #[derive(DynamoEntity)]
    struct Note {
        #[dynamo(partition_key)]
        id: u8,
        #[dynamo(with = Utf8)]
        text: String,
    }
    let table = TestTable::of::<Note>().await;
    fails(table.upsert(Note::key(1)).send().await, ErrorKind::InvalidRequest, &["must set `text`"]);
}

#[tokio::test]
async fn audit_finds_a_name_and_an_alias_that_disagree() {
    let schema = Schema::new().including::<Account>();
    for (attributes, path) in [
        (r#""state": {"S": "Open"}, "status": {"S": "Blocked"}"#, Some("`state`")),
        (r#""home": {"M": {"city": {"S": "Oslo"}, "town": {"S": "Bern"}}}"#, Some("`home.city`")),
        (r#""state": {"S": "Open"}, "status": {"S": "Open"}"#, None),
    ] {
        let audit = holding(attributes).await.audit(&schema).send().await.unwrap();
        assert_eq!(audit.conflicting_aliases.count, u64::from(path.is_some()), "{audit}");
        assert!(audit.to_string().contains(path.unwrap_or("all in order")), "{audit}");
    }
}

#[test]
fn times_are_read_as_java_and_temporal_write_them() {
    let stored = Item::from(item(
        r#"{"civil": {"S": "2024-05-06T09:30"}, "zoned": {"S": "2024-05-06T09:30:00+02:00[Europe/Berlin]"}}"#,
    ));
    assert_eq!(stored.value("civil").unwrap(), Some(jiff::civil::date(2024, 5, 6).at(9, 30, 0, 0)));
    assert_eq!(stored.value("zoned").unwrap(), "2024-05-06T07:30:00Z".parse::<Timestamp>().ok());
}

#[tokio::test]
async fn a_tagged_name_and_listed_bytes_are_compared_by_value() {
    #[derive(Clone, PartialEq, DynamoValue)]
    #[dynamo(tag = "kind")]
    enum Standing {
        #[dynamo(alias = "banned")]
        Blocked,
    }
    #[derive(DynamoEntity)]
    struct User {
        #[dynamo(partition_key)]
        id: u8,
        standing: Standing,
        hashes: Vec<Vec<u8>>,
    }
    let table = TestTable::of::<User>().await;
    table.seed(r#"{"id": {"N": "1"}, "standing": {"M": {"kind": {"S": "banned"}}}, "hashes": {"L": [{"L": [{"N": "1"}]}]}}"#).await;
    for condition in [User::STANDING.eq(Standing::Blocked), User::HASHES.contains(vec![1])] {
        assert_eq!(table.scan::<User>().filter(condition.clone()).count().await.unwrap(), 1);
        assert_eq!(table.scan::<User>().filter(!condition).count().await.unwrap(), 0);
    }
}
