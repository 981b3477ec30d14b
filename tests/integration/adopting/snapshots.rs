use dynasharp::convert::{ShortestTime, UpperUuid};
use dynasharp::prelude::*;
use jiff::Timestamp;

/// The schema of one entity, with options for it, its id, its time and its enum.
macro_rules! schema {
    ($key:literal, [$($entity:tt)*], [$($id:tt)*], [$($at:tt)*], [$($payment:tt)*]) => {{
        #[derive(DynamoValue)]
        #[dynamo($($payment)*)]
        enum Payment { Card { last: u16 } }

        #[derive(DynamoEntity)]
        #[dynamo(partition_key = $key, $($entity)*)]
        struct Bill {
            name: String,
            #[dynamo($($id)*)]
            id: uuid::Uuid,
            #[dynamo($($at)*)]
            at: Timestamp,
            payment: Payment,
        }
        Schema::new().including::<Bill>()
    }};
}

#[test]
fn the_snapshot_knows_each_option() {
    let plain = schema!("b#{name}#{id}#{at}", [], [], [], []);
    let changes = |old: &Schema, new: &Schema| {
        new.breaking_changes(&old.to_snapshot().unwrap()).unwrap().join("\n")
    };
    for (schema, cause) in [
        (schema!("b#{name}#{id}#{at}", [escape_keys = false], [], [], []), "unescaped"),
        (schema!("b#{name}#{id}#{at}", [key_case = "lower"], [], [], []), "lower case"),
        (schema!("b#{name:fold}#{id}#{at}", [], [], [], []), ":fold"),
        (schema!("b#{name}#{id}#{at}", [], [with = UpperUuid], [], []), "`Bill.id`"),
        (schema!("b#{name}#{id}#{at}", [], [], [time_format = "%FT%TZ"], []), "`Bill.at`"),
        (schema!("b#{name}#{id}#{at}", [], [], [with = ShortestTime], []), "`Bill.at`"),
        (schema!("b#{name}#{id}#{at}", [], [], [], [tag = "kind"]), "tag kind"),
        (schema!("b#{name}#{id}#{at}", [], [], [], [untagged]), "untagged"),
    ] {
        assert_eq!(changes(&schema, &schema), "");
        assert!(changes(&plain, &schema).contains(cause), "{cause}: {}", changes(&plain, &schema));
        assert!(changes(&schema, &plain).contains(cause), "{cause}: {}", changes(&schema, &plain));
    }
    let constant = schema!("b#{name}#{id}#{at}", [constant("v" = "1")], [], [], []);
    assert!(
        changes(&plain, &constant).is_empty()
            && changes(&constant, &plain).contains("constant `v`")
    );

    // Outside a key, the old spelling is still read.
    let respelled = schema!("b#{name}", [], [with = UpperUuid], [time_format = "%FT%TZ"], []);
    assert_eq!(changes(&schema!("b#{name}", [], [], [], []), &respelled), "");
}
