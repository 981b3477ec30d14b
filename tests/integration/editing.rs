//! Patches, `save`, `try_modify`, and what writes give back.

use std::collections::BTreeSet;

use dynasharp::prelude::*;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::support::{TestTable, fails, text};

#[derive(Debug, Clone, Default, PartialEq, DynamoValue)]
struct Place {
    city: String,
}

#[derive(Debug, Clone, Default, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "TICKET#{id}", global_index(by_owner, partition_key = "OWNER#{owner}"))]
struct Ticket {
    id: u32,
    title: String,
    owner: Option<String>,
    labels: BTreeSet<String>,
    place: Place,
    #[dynamo(version)]
    version: u64,
    #[dynamo(created_at)]
    created: Timestamp,
    #[dynamo(updated_at)]
    updated: Timestamp,
}

#[derive(Debug, Default, PartialEq, Deserialize, Serialize, DynamoPatch)]
#[dynamo(entity = Ticket)]
struct Edit {
    title: Option<String>,
    #[serde(skip_serializing_if = "Patch::is_keep")]
    owner: Patch<String>,
    #[serde(default, skip_serializing_if = "Patch::is_keep")]
    labels: Patch<BTreeSet<String>>,
}

async fn one_ticket() -> (TestTable, Ticket) {
    let table = TestTable::of::<Ticket>().await;
    let ticket =
        Ticket { id: 1, title: "a".into(), owner: Some("ann".into()), ..Ticket::default() };
    let ticket = table.beside.create(&ticket).return_new().send().await.unwrap();
    (table, ticket)
}

async fn stored(table: &TestTable) -> Ticket {
    table.beside.get(Ticket::key(1)).consistent().send().await.unwrap().unwrap()
}

#[tokio::test]
async fn a_put_gives_back_what_it_stored_in_its_one_request() {
    let (table, created) = one_ticket().await;
    assert!(created == stored(&table).await && created.version > 0);
    table.clock.advance(5);
    let put = table.put(&created).return_new().send().await.unwrap();
    assert!(
        put == stored(&table).await
            && put.created == created.created
            && put.updated > created.updated
    );
    assert_eq!(table.faults.take_operations(), ["PutItem"]);
}

#[tokio::test]
async fn a_patch_keeps_sets_and_removes() {
    let (table, _) = one_ticket().await;
    let patch = async |json| {
        let edit: Edit = serde_json::from_str(json).unwrap();
        assert_eq!(
            serde_json::from_str::<Edit>(&serde_json::to_string(&edit).unwrap()).unwrap(),
            edit
        );
        let ticket = table.update(Ticket::key(1)).patch(edit).return_new().send().await.unwrap();
        (ticket.title, ticket.owner, ticket.labels.len())
    };
    assert_eq!(
        patch(r#"{"title": "b", "labels": ["x"]}"#).await,
        ("b".into(), Some("ann".into()), 1)
    );
    assert_eq!(
        patch(r#"{"title": null, "owner": "bo"}"#).await,
        ("b".into(), Some("bo".into()), 1)
    );
    assert_eq!(table.query(Ticket::by_owner("bo")).count().await.unwrap(), 1);
    assert_eq!(patch(r#"{"owner": null, "labels": null}"#).await, ("b".into(), None, 0));
    assert_eq!(table.query(Ticket::by_owner("bo")).count().await.unwrap(), 0);
    assert!(serde_json::from_str::<Edit>(r#"{"owner": 5}"#).is_err());
    assert!(serde_json::to_string(&Patch::<u8>::Keep).is_err());
}

#[tokio::test]
async fn an_empty_patch_writes_nothing_and_still_checks() {
    let (table, ticket) = one_ticket().await;
    let empty = |id| table.update(Ticket::key(id)).patch(Edit::default());
    assert_eq!(empty(1).if_version(ticket.version).return_new().send().await.unwrap(), ticket);
    fails(empty(1).if_version(ticket.version + 1).send().await, ErrorKind::VersionConflict, &[]);
    fails(empty(2).send().await, ErrorKind::NotFound, &[]);
    assert_eq!(table.faults.take_operations(), ["GetItem"; 3]);

    let other = table.create(&Ticket { id: 2, ..Ticket::default() });
    table.client().transact_write().step(empty(1)).step(other).send().await.unwrap();
    assert_eq!(stored(&table).await, ticket);
}

#[tokio::test]
async fn save_keeps_what_the_entity_does_not_model() {
    let (table, mut ticket) = one_ticket().await;
    let (raw, key) = (
        table.beside.with_partition_key("pk"),
        Item::from_iter([("pk", text("TICKET#0000000001"))]),
    );
    let newer = raw
        .update(&key)
        .set(Item::attribute("due"), "soon")
        .set(Item::attribute("place").key("zip"), "123");
    newer.send().await.unwrap();

    let stale = ticket.clone();
    (ticket.owner, ticket.place.city) = (None, "Oslo".into());
    table.clock.advance(5);
    table.save(&mut ticket).send().await.unwrap();
    assert!(ticket == stored(&table).await && ticket.updated > stale.updated);
    let item = table.only_item().await;
    assert_eq!(
        (&item["due"], &item["place"].as_m().unwrap()["zip"]),
        (&text("soon"), &text("123"))
    );
    assert!(!item.contains_key("owner") && !item.contains_key("by_owner_pk"));

    let mut copy = stale.clone();
    fails(table.save(&mut copy).send().await, ErrorKind::VersionConflict, &[]);
    assert_eq!(copy, stale);
    let mut new = Ticket { id: 2, ..Ticket::default() };
    table.save(&mut new).send().await.unwrap();
    assert_eq!(table.get(Ticket::key(2)).consistent().send().await.unwrap(), Some(new));
}

#[derive(Debug, PartialEq)]
enum Refusal {
    Taken,
    Store(ErrorKind),
}

impl From<dynasharp::Error> for Refusal {
    fn from(error: dynasharp::Error) -> Self {
        Self::Store(error.kind())
    }
}

#[tokio::test]
async fn try_modify_gives_the_closures_error_and_writes_nothing() {
    let (table, _) = one_ticket().await;
    let take = |table: &Table, id, name: &'static str| {
        table.try_modify(Ticket::key(id), move |ticket| match ticket.owner.replace(name.into()) {
            Some(_) => Err(Refusal::Taken),
            None => Ok(()),
        })
    };
    assert_eq!(take(&table, 1, "bo").send().await, Err(Refusal::Taken));
    assert_eq!(take(&table, 2, "bo").send().await, Err(Refusal::Store(ErrorKind::NotFound)));
    table.update(Ticket::key(1)).remove(Ticket::OWNER).send().await.unwrap();
    let rival = table.beside.update(Ticket::key(1)).set(Ticket::OWNER, "cy").send();
    assert_eq!(
        table.overtaken("UpdateItem", take(&table, 1, "bo").send(), rival).await,
        Err(Refusal::Taken)
    );
    assert_eq!(stored(&table).await.owner.unwrap(), "cy");
}

#[tokio::test]
async fn modify_takes_a_version_and_a_condition() {
    let (table, ticket) = one_ticket().await;
    let shout = || table.modify(Ticket::key(1), |ticket| ticket.title.push('!'));
    fails(shout().condition(Ticket::TITLE.eq("b")).send().await, ErrorKind::ConditionFailed, &[]);
    let rival = table.beside.update(Ticket::key(1)).set(Ticket::TITLE, "b").send();
    let late =
        table.overtaken("UpdateItem", shout().if_version(ticket.version).send(), rival).await;
    fails(late, ErrorKind::VersionConflict, &[]);
    let fitting = shout().if_version(ticket.version + 1).condition(Ticket::TITLE.eq("b"));
    assert_eq!(fitting.send().await.unwrap().title, "b!");
}

#[tokio::test]
async fn one_update_adds_to_a_set_and_takes_from_it() {
    let (table, _) = one_ticket().await;
    table.update(Ticket::key(1)).add(Ticket::LABELS, ["a", "b"]).send().await.unwrap();
    let relabel =
        table.update(Ticket::key(1)).add(Ticket::LABELS, ["c"]).delete(Ticket::LABELS, ["a"]);
    let rival = table.beside.update(Ticket::key(1)).add(Ticket::LABELS, ["d"]).send();
    table.overtaken("UpdateItem", relabel.send(), rival).await.unwrap();
    assert_eq!(Vec::from_iter(stored(&table).await.labels), ["b", "c", "d"]);
}

#[tokio::test]
async fn an_entity_set_is_put_and_deleted_as_its_members_are() {
    #[derive(Debug, Clone, PartialEq, DynamoEntity)]
    #[dynamo(partition_key = "NOTE#{id}")]
    struct Note {
        id: u32,
    }

    #[derive(Debug, Clone, PartialEq, DynamoEntitySet)]
    enum Board {
        Ticket(Box<Ticket>),
        Note(Note),
    }

    let (table, ticket) = one_ticket().await;
    let [note, ticket] = [Board::Note(Note { id: 1 }), Board::Ticket(Box::new(ticket))];
    assert_eq!(table.create(&note).return_new().send().await.unwrap(), note);
    table.put(&ticket).send().await.unwrap();
    fails(table.put(&ticket).send().await, ErrorKind::VersionConflict, &["Ticket"]);
    fails(table.delete(&ticket).send().await, ErrorKind::VersionConflict, &[]);
    assert_eq!(table.delete(&note).return_old().send().await.unwrap().as_ref(), Some(&note));

    let both = [note, ticket];
    fails(
        table.batch_write().put_all(&both).send().await,
        ErrorKind::InvalidRequest,
        &["ignore_version"],
    );
    table.batch_write().ignore_version().put_all(both).send().await.unwrap();
    assert_eq!(table.stored().await.len(), 2);
    let keys = [Board::key(Note::key(1)), Board::key(Ticket::key(1))];
    table.batch_write().delete_all(&keys).send().await.unwrap();
    assert_eq!(table.stored().await, []);
}
