use dynasharp::convert::{GroupedTime, ShortestTime, UpperUuid};
use dynasharp::prelude::*;
use dynasharp::stream::StreamEvent;
use jiff::Timestamp;
use jiff::civil::{DateTime, date};
use uuid::Uuid;

use crate::support::{Sender, TestTable, fails};

/// An item with the key `$stored` is an error for the plain type, and wholly usable with `$option`.
macro_rules! needs_option {
    ($name:ident: $ty:ty, $stored:literal, $option:meta, $advice:literal) => {
        #[tokio::test]
        async fn $name() {
            #[derive(Debug, DynamoEntity)]
            struct Plain {
                #[dynamo(partition_key)]
                id: $ty,
            }
            #[derive(Debug, DynamoProjection)]
            #[dynamo(entity = Plain)]
            struct Id {
                id: $ty,
            }
            #[derive(Debug, PartialEq, DynamoEntity)]
            struct Declared {
                #[dynamo(partition_key, $option)]
                id: $ty,
            }
            let table = TestTable::of::<Plain>().await;
            let key = format!(r#"{{"id": {{"S": "{}"}}}}"#, $stored);
            table.seed(&key).await;
            let scan = table.scan::<Plain>();
            fails(scan.clone().all().await, ErrorKind::Decode, &["`id`", $advice]);
            fails(scan.clone().select::<Id>().all().await, ErrorKind::Decode, &[$advice]);
            let audit = table.audit(&Schema::new().including::<Plain>()).send().await.unwrap();
            assert!(audit.wrong_table_key.count == 1 && audit.to_string().contains($advice), "{audit}");
            assert_eq!(scan.any_key_spelling().select::<Id>().all().await.unwrap()[0].id, $stored.parse::<$ty>().unwrap());

            let record = format!(r#"{{"Records": [{{"eventName": "INSERT", "dynamodb": {{"Keys": {key}, "NewImage": {key}}}}}]}}"#);
            let event = || StreamEvent::from_json(record.clone()).unwrap();
            fails(event().changes::<Plain>().next().unwrap(), ErrorKind::Decode, &[$advice]);
            event().any_key_spelling().changes::<Plain>().next().unwrap().unwrap();

            let [found] = table.scan::<Declared>().all().await.unwrap().try_into().unwrap();
            table.put(&found).send().await.unwrap();
            assert_eq!(table.only_item().await["id"].as_s().unwrap(), $stored);
            assert_eq!(table.get(found.primary_key()).send().await.unwrap().as_ref(), Some(&found));
            table.delete(&found).send().await.unwrap();
            assert!(table.stored().await.is_empty());
        }
    };
}

needs_option!(an_upper_case_uuid_key: Uuid, "67E55044-10B1-426F-9247-BB680E5FE0C8", with = UpperUuid, "UpperUuid");
needs_option!(a_time_key_in_milliseconds: Timestamp, "2024-05-06T07:08:09.120Z", time_format = "%FT%T%.3fZ", "time_format");
needs_option!(a_time_key_in_its_shortest_text: Timestamp, "2024-05-06T07:08:09.12Z", with = ShortestTime, "ShortestTime");
needs_option!(a_time_key_as_java_writes_it: Timestamp, "2024-05-06T07:08:09.120Z", with = GroupedTime, "GroupedTime");

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
#[dynamo(global_index(by_time, partition_key = room, sort_key = at))]
#[dynamo(global_index(by_state, partition_key = "STATE#{state}", sort_key = "{rank}"))]
#[dynamo(global_index(by_owner, partition_key = "OWNER#{owner}", sort_key = "{state}"))]
#[dynamo(global_index(by_device, partition_key = device))]
struct Ticket {
    #[dynamo(partition_key)]
    id: u8,
    room: u8,
    at: DateTime,
    state: String,
    rank: u8,
    owner: Option<String>,
    device: Option<Uuid>,
}

#[derive(DynamoProjection)]
#[dynamo(entity = Ticket)]
struct TicketId {
    id: u8,
}

fn ticket(id: u8) -> Ticket {
    let at = date(2020, 4, 24).at(14, 40, 0, 0);
    Ticket { id, room: 1, at, state: "open".into(), rank: id, owner: None, device: None }
}

/// Stores a ticket, and then changes attributes as code would that knows nothing of its keys.
async fn altered(table: &TestTable, ticket: Ticket, changes: &str) {
    let mut stored = Item::from(ticket.to_item().unwrap());
    stored.extend(crate::support::item(changes));
    table.seed(&stored.to_json().unwrap()).await;
}

async fn ids(
    table: &TestTable,
    selection: impl dynasharp::ops::Select<Entity = Ticket, Access = dynasharp::ops::access::Global>,
) -> Vec<u8> {
    let query = table.query(selection);
    let whole: Vec<_> = query.clone().all().await.unwrap().iter().map(|ticket| ticket.id).collect();
    assert_eq!(query.clone().count().await.unwrap(), whole.len() as u64);
    assert_eq!(
        query
            .select::<TicketId>()
            .all()
            .await
            .unwrap()
            .iter()
            .map(|ticket| ticket.id)
            .collect::<Vec<_>>(),
        whole
    );
    whole
}

#[tokio::test]
async fn an_index_finds_a_time_at_any_precision() {
    let table = TestTable::of::<Ticket>().await;
    for (id, text) in (1..).zip(["14:39:59.9", "14:40:00", "14:40:00.000000000", "14:40:00.5"]) {
        altered(&table, ticket(id), &format!(r#"{{"at": {{"S": "2020-04-24T{text}"}}}}"#)).await;
    }
    let (field, at) = (Ticket::by_time(1).at(), ticket(0).at);
    assert_eq!(ids(&table, field.clone().eq(at)).await, [2, 3]);
    assert_eq!(ids(&table, field.clone().between(at, DateTime::MAX)).await, [2, 3, 4]);
    assert_eq!(ids(&table, field.clone().gt(at)).await, [4]);
    assert_eq!(ids(&table, field.clone().lt(at)).await, [1]);
    altered(&table, ticket(5), r#"{"at": {"S": "2020-04-24T14:40"}}"#).await;
    assert_eq!(ids(&table, field.eq(at)).await, [5, 2, 3]);
    assert!(table.audit(&Schema::new().including::<Ticket>()).send().await.unwrap().is_clean());
}

#[tokio::test]
async fn audit_finds_a_spelling_that_an_index_would_miss() {
    let table = TestTable::of::<Ticket>().await;
    altered(&table, ticket(1), r#"{"at": {"S": "2020-04-24 14:40:00"}}"#).await;
    altered(&table, ticket(2), &format!(r#"{{"device": {{"S": "{:X}"}}}}"#, Uuid::max())).await;
    let audit = table.audit(&Schema::new().including::<Ticket>()).send().await.unwrap();
    assert_eq!(audit.hidden_from_index.count, 2);
    assert!(
        ["time_format", "UpperUuid"].iter().all(|advice| audit.to_string().contains(advice)),
        "{audit}"
    );
}

#[tokio::test]
async fn a_query_goes_by_fields_where_an_index_key_is_stale() {
    let table = TestTable::of::<Ticket>().await;
    altered(&table, ticket(1), "{}").await;
    altered(&table, ticket(2), r#"{"state": {"S": "closed"}}"#).await;
    altered(&table, ticket(3), r#"{"rank": {"N": "9"}}"#).await;
    altered(
        &table,
        Ticket { owner: Some("ann".into()), ..ticket(4) },
        r#"{"owner": {"NULL": true}}"#,
    )
    .await;
    assert_eq!(ids(&table, Ticket::by_state("open")).await, [1, 3, 4]);
    assert_eq!(ids(&table, Ticket::by_state("open").rank().le(4)).await, [1, 4]);
    assert_eq!(ids(&table, Ticket::by_owner("ann")).await, [0; 0]);
    assert_eq!(table.scan::<Ticket>().index(Ticket::BY_OWNER_INDEX).count().await.unwrap(), 0);
}

#[tokio::test]
async fn one_leftover_key_of_an_index_is_no_finding() {
    let table = TestTable::of::<Ticket>().await;
    altered(&table, ticket(1), r#"{"by_owner_sk": {"S": "open"}}"#).await;
    let audit = table.audit(&Schema::new().including::<Ticket>()).send().await.unwrap();
    assert!(audit.is_clean(), "{audit}");
}

#[tokio::test]
async fn our_item_is_not_skipped_for_a_delimiter_in_its_key() {
    #[derive(Debug, DynamoEntity)]
    #[dynamo(partition_key = "ALL", sort_key = "TAG#{name}", discriminator = "tag")]
    struct Tag {
        name: String,
    }
    let table = TestTable::of::<Tag>().await;
    table.seed(r#"{"pk": {"S": "ALL"}, "sk": {"S": "TAG#C#"}, "type": {"S": "tag"}, "name": {"S": "C#"}}"#).await;
    fails(table.query(Tag::partition()).all().await, ErrorKind::Decode, &["escape_keys = false"]);
    fails(table.scan::<Tag>().all().await, ErrorKind::Decode, &["escape_keys = false"]);
    assert_eq!(table.scan::<Tag>().any_key_spelling().all().await.unwrap()[0].name, "C#");
}

#[tokio::test]
async fn a_client_does_not_let_one_entity_overwrite_another() {
    macro_rules! entities {
        ($($name:ident $($option:ident)?),*) => {$(
            #[derive(DynamoEntity)]
            #[dynamo($($option)?)]
            struct $name {
                #[dynamo(partition_key)]
                id: u8,
            }
        )*};
    }
    entities!(Cat, Dog, Pet may_share_keys);
    let table =
        TestTable::new(Sender::Direct, &Schema::new().including::<Cat>().including::<Pet>()).await;
    table.put(&Cat { id: 1 }).send().await.unwrap();
    let (again, advice) = (table.client().table(table.name()), ["discriminator", "may_share_keys"]);
    fails(again.put(&Dog { id: 1 }).send().await, ErrorKind::SchemaConflict, &advice);
    fails(
        again.batch_write().delete_all([Dog::key(1)]).send().await,
        ErrorKind::SchemaConflict,
        &advice,
    );
    let transaction = table.client().transact_write().step(table.delete(Dog::key(1)));
    fails(transaction.send().await, ErrorKind::SchemaConflict, &advice);
    assert_eq!(table.faults.take_operations(), ["PutItem"]);

    table.get(Dog::key(1)).send().await.unwrap().unwrap();
    table.put(&Pet { id: 1 }).send().await.unwrap();
    table.with_partition_key("id").put(&Item::new().with("id", 1).unwrap()).send().await.unwrap();
}
