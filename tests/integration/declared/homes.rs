//! Where claims and receipts live, and that nothing mistakes them for entities.

use dynasharp::StreamViewType;
use dynasharp::prelude::*;

use crate::support::people::{Robot, User};
use crate::support::{Sender, TestTable, embedded_only, fails, text};

#[derive(Debug, PartialEq, DynamoEntity)]
#[dynamo(unique(by_name, key = "{name}"))]
struct Numbered {
    #[dynamo(partition_key)]
    id: u32,
    name: String,
}

#[derive(Debug, PartialEq, DynamoEntity)]
#[dynamo(unique(by_name, key = "{name}"), discriminator = "word")]
struct Word {
    #[dynamo(partition_key)]
    text: String,
    name: Option<String>,
}

#[derive(Debug, PartialEq, DynamoEntity)]
struct Anything {
    #[dynamo(partition_key)]
    text: String,
}

#[tokio::test]
async fn a_table_with_no_room_uses_another() {
    let (table, other) =
        (TestTable::uncreated(Sender::Direct).await, TestTable::of::<Robot>().await);
    let entity = |id| Numbered { id, name: "a".into() };
    let created = table.create_table().including::<Numbered>().send().await;
    fails(created, ErrorKind::SchemaConflict, &["not text", "auxiliary_table"]);
    fails(table.create(&entity(1)).send().await, ErrorKind::SchemaConflict, &["auxiliary_table"]);
    let foreign = table.auxiliary_table(&*other).create(&entity(1)).send().await;
    fails(foreign, ErrorKind::InvalidRequest, &["another client"]);

    let [first, second] = ["a", "b"]
        .map(|end| other.client().table(format!("{}{end}", other.name())).auxiliary_table(&*other));
    for table in [&first, &second] {
        table.create_table().including::<Numbered>().wait_until_active().send().await.unwrap();
    }
    other.faults.take_requests();
    for table in [&first, &second] {
        table.create(&entity(1)).send().await.unwrap();
        fails(table.create(&entity(2)).send().await, ErrorKind::NotUnique, &[]);
        assert_eq!(table.get(Numbered::by_name("a")).send().await.unwrap(), Some(entity(1)));
        let once = || {
            table
                .client()
                .transact_write()
                .step(table.check(Numbered::key(1)))
                .once(table, "x")
                .send()
        };
        assert_eq!(
            (once().await.unwrap(), once().await.unwrap()),
            (Once::Applied(()), Once::Repeat)
        );
        assert!(
            table.audit(&Schema::new().including::<Numbered>()).send().await.unwrap().is_clean()
        );
    }
    let operations = other.faults.take_operations();
    assert_eq!(operations.iter().filter(|name| *name == "DescribeTable").count(), 1);
    assert_eq!(other.stored().await.len(), 4);
    for table in [first, second] {
        table.delete_table().await.unwrap();
    }
}

#[tokio::test]
async fn no_entity_reads_or_replaces_a_claim() {
    let table = TestTable::of::<Word>().await;
    table.create(&Word { text: "a".into(), name: Some("n".into()) }).send().await.unwrap();
    assert_eq!(table.scan::<Word>().all().await.unwrap().len(), 1);
    assert_eq!(table.scan::<Word>().count().await.unwrap(), 1);
    assert_eq!(table.scan::<Anything>().all().await.unwrap(), [Anything { text: "a".into() }]);
    assert_eq!(table.scan::<Anything>().count().await.unwrap(), 1);

    let text = "$dynasharp#claim##n";
    assert_eq!(table.get(Word::key(text)).send().await.unwrap(), None);
    fails(
        table.put(&Word { text: text.into(), name: None }).send().await,
        ErrorKind::InvalidValue,
        &["claims"],
    );
    fails(table.delete(Word::key(text)).send().await, ErrorKind::InvalidValue, &["claims"]);
    let batch = table.beside.batch_write().put_all([Anything { text: text.into() }]);
    fails(batch.send().await, ErrorKind::InvalidValue, &["claims"]);

    let audit = table.audit(&Schema::new().including::<Word>()).send().await.unwrap();
    assert!(audit.is_clean() && audit.auxiliary == 1, "{audit}");
}

#[test]
fn constraints_that_differ_cannot_share_values() {
    #[derive(DynamoEntity)]
    #[dynamo(
        partition_key = "GUEST#{id}",
        sort_key = "GUEST",
        unique(by_mail, key = "EMAIL#{mail}")
    )]
    struct Guest {
        id: u32,
        mail: String,
    }
    let schema = Schema::new().including::<User>().including::<Robot>();
    let page = schema.to_markdown("People").unwrap();
    assert!(
        page.contains("| User::by\\_email | EMAIL#{email:fold} |") && page.contains("immutable"),
        "{page}"
    );
    fails(
        schema.including::<Guest>().validate(),
        ErrorKind::SchemaConflict,
        &["by_email", "by_mail"],
    );
}

#[tokio::test]
async fn streams_leave_claims_out() {
    embedded_only!("it needs streams");
    for view in [StreamViewType::NewAndOldImages, StreamViewType::KeysOnly] {
        let table =
            TestTable::new(Sender::Direct, &Schema::new().including::<Word>().stream(view)).await;
        let word = |text: &str| Word { text: text.into(), name: Some("n".into()) };
        table.create(&word("a")).send().await.unwrap();
        table.delete(Word::key("a")).send().await.unwrap();
        table.create(&word("b")).send().await.unwrap();
        let reader = table.beside.changes::<Word>().trust_key_shape();
        let mut changes = reader.start().await.unwrap();
        for expected in ["a", "a", "b"] {
            assert_eq!(changes.next().await.unwrap().unwrap().key["text"], text(expected));
        }
    }
}
