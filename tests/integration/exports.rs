//! Snapshots and exports.

use std::collections::BTreeSet;

use dynasharp::prelude::*;
use serde_json::{Value, json};

use crate::support::fails;
use crate::support::shop::Shop;

/// A schema of one entity, whose Rust name is always the same.
macro_rules! model {
    ($(#[$attribute:meta])* { $($fields:tt)* } $($items:item)*) => {{
        $($items)*
        #[derive(DynamoEntity)]
        $(#[$attribute])*
        struct User { $($fields)* }
        Schema::new().including::<User>().including::<Shop>()
    }};
}

#[test]
fn a_snapshot_tells_safe_changes_from_those_that_strand_data() {
    macro_rules! user {
        ({ $($fields:tt)* } $($items:item)*) => { model!(#[dynamo(partition_key = "USER#{id}", sort_key = "USER")] { id: u32, $($fields)* } $($items)*) };
    }
    let original = user!({ name: String, age: u16 });
    let changes = |earlier: &Schema, now: Schema| {
        now.breaking_changes(&earlier.to_snapshot().unwrap()).unwrap().join("\n")
    };
    let safe = [
        user!({ age: u16, name: String }),
        user!({ #[dynamo(alias = "name")] full_name: String, age: Option<u64> }),
        user!({ name: String, age: u16, tags: BTreeSet<String>, #[dynamo(default)] rank: u8 }),
        model!(#[dynamo(partition_key = "USER#{id:10}", sort_key = "USER", global_index(new, partition_key = name))] { id: u64, name: String, age: u16 }),
    ];
    safe.into_iter().for_each(|now| assert_eq!(changes(&original, now), ""));
    let breaking = [
        (user!({ full_name: Option<String>, age: u16 }), r#"add `#[dynamo(alias = "name")]`"#),
        (user!({ name: String, age: String }), "`User.age` changed from N integer to S"),
        (user!({ name: uuid::Uuid, age: u16 }), "`User.name` changed from S to S uuid"),
        (user!({ name: String, age: u8 }), "narrower range"),
        (user!({ name: String, age: u16, email: String }), "`User.email` is new and required"),
        (
            model!(#[dynamo(partition_key = "USER#{id}", sort_key = "USER")] { id: u64, name: String, age: u16 }),
            "USER#{id:20}",
        ),
        (
            model!(#[dynamo(partition_key = "USER#{id}", sort_key = "USER", discriminator = "user")] { id: u32, name: String, age: u16 }),
            "discriminator",
        ),
        (
            model!(#[dynamo(partition_key = "USER#{id}", sort_key = "USER", global_index(by_status, partition_key = "U", sort_key = "{id}"))] { id: u32, name: String, age: u16 }),
            "run a backfill",
        ),
        (Schema::new().including::<Shop>(), "`User` is gone"),
    ];
    for (now, advice) in breaking {
        let changes = changes(&original, now);
        assert!(changes.contains(advice) && changes.lines().count() == 1, "{changes}");
    }

    let nested =
        user!({ roles: Vec<Role> } #[derive(DynamoValue)] enum Role { Admin, Deputy(Box<Role>) });
    let fewer = user!({ roles: Vec<Role> } #[derive(DynamoValue)] enum Role { Deputy(Box<Role>) });
    assert!(changes(&nested, fewer.clone()).contains("`User.roles[].Admin` is gone"));
    assert_eq!(changes(&fewer, nested), "");
    fails(original.breaking_changes("{}"), ErrorKind::InvalidRequest, &["not a schema snapshot"]);
}

#[test]
fn a_key_needs_more_than_an_alias_or_a_backfill() {
    macro_rules! schema {
        ($template:literal, $($variant:tt)*) => {{
            #[derive(DynamoValue)]
            enum State { $($variant)* }

            #[derive(DynamoEntity)]
            #[dynamo(partition_key = id, global_index(by_state, partition_key = $template))]
            struct Job { id: u8, state: State, #[dynamo(key_only)] owner: String }
            Schema::new().including::<Job>()
        }};
    }
    let earlier = schema!("{state}#{owner}", Paid).to_snapshot().unwrap();
    let changes = |schema: Schema| schema.breaking_changes(&earlier).unwrap().join("\n");
    assert!(
        changes(schema!(
            "{state}#{owner}",
            #[dynamo(alias = "Paid")]
            Settled
        ))
        .contains("`Job.state.Paid` is in a key")
    );
    assert_eq!(
        changes(schema!(
            "{state}#{owner}",
            #[dynamo(rename = "Paid")]
            Settled
        )),
        ""
    );
    assert!(changes(schema!("{owner}#{state}", Paid)).contains("they hold a `key_only` field"));
}

#[test]
fn a_key_only_field_must_keep_its_place() {
    macro_rules! schema {
        ($index:ident, $option:ident) => {{
            #[derive(DynamoEntity)]
            #[dynamo(partition_key = id, global_index($index, partition_key = "OWNER#{owner}"))]
            struct Job {
                id: u8,
                #[dynamo($option)]
                owner: String,
            }
            Schema::new().including::<Job>()
        }};
    }
    let earlier = schema!(by_owner, key_only).to_snapshot().unwrap();
    let changes = |schema: Schema| schema.breaking_changes(&earlier).unwrap().join("\n");
    assert_eq!(changes(schema!(by_owner, key_only)), "");
    assert!(changes(schema!(by_owner, default)).contains("`Job.owner` is no longer `key_only`"));
    assert!(changes(schema!(owned_by, key_only)).contains("attributes that hold it are gone"));
}

#[test]
#[should_panic(expected = "`Customer` is gone")]
fn the_snapshot_helper_fails_on_a_breaking_change() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let schema = Schema::new().including::<Shop>();
    std::fs::write(
        &file,
        format!("\u{feff}{}", schema.to_snapshot().unwrap().replace('\n', "\r\n")),
    )
    .unwrap();
    schema.assert_snapshot(&file);
    Schema::new().including::<crate::support::shop::Order>().assert_snapshot(&file);
}

#[test]
fn names_stay_text_in_every_format() {
    #[derive(DynamoEntity)]
    #[dynamo(partition_key = "A|\"<b>#{id}", partition_key_attribute = "${var.x} %{if} \"\\\n")]
    struct Hostile {
        id: u8,
        #[dynamo(ttl, rename = "| *[x](y) `")]
        until: jiff::Timestamp,
    }
    let schema = Schema::new()
        .including::<Hostile>()
        .provisioned(1, 2)
        .stream(dynasharp::StreamViewType::KeysOnly)
        .tag("a b", "${c}");
    let terraform = schema.to_terraform("Shop.v2").unwrap();
    for line in [
        r#"resource "aws_dynamodb_table" "table_Shop_v2" {"#,
        r#"= "$${var.x} %%{if} \"\\\u000a""#,
        r#""a b" = "$${c}""#,
        "write_capacity   = 2",
    ] {
        assert!(terraform.contains(line), "{terraform}");
    }
    let markdown = schema.to_markdown("Shop").unwrap();
    for line in [
        r#"-->|"A#124;#34;#60;b#62;#35;#123;id#125;"| table"#,
        r"| &#124; \*&#91;x&#93;(y) &#96; | N | TTL |",
    ] {
        assert!(markdown.contains(line), "{markdown}");
    }

    let mut expected: Value = serde_json::from_str(&schema.to_cli_json("Shop").unwrap()).unwrap();
    assert_eq!(expected["KeySchema"][0]["AttributeName"], "${var.x} %{if} \"\\\n");
    expected["StreamSpecification"] = json!({ "StreamViewType": "KEYS_ONLY" });
    expected["TimeToLiveSpecification"] =
        json!({ "AttributeName": "| *[x](y) `", "Enabled": true });
    let template: Value = serde_json::from_str(&schema.to_cloudformation("Shop").unwrap()).unwrap();
    assert_eq!(template["Resources"]["Table"]["Properties"], expected);
    fails(
        schema.tag("k", "{{resolve:secretsmanager:x}}").to_cloudformation("Shop"),
        ErrorKind::InvalidRequest,
        &["would expand"],
    );
}
