//! Checks modules that `infer` has written against their tables: `inferred ENDPOINT`. Each table has
//! its module's name.

#![deny(warnings)]

use std::collections::BTreeMap;

use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_sdk_dynamodb::config::{BehaviorVersion, Region};
use dynasharp::prelude::*;
use dynasharp::{Attributes, SdkConfig, Storable};

/// Equal for equal items, with NULL as absent in a map.
fn canonical(item: &Attributes) -> String {
    fn value(value_: &AttributeValue) -> String {
        let number = |text: &String| text.parse::<dynasharp::Number>().unwrap().to_string();
        let sorted = |mut members: Vec<String>| {
            members.sort();
            members
        };
        match value_ {
            AttributeValue::M(map) => canonical(map),
            AttributeValue::L(list) => format!("{:?}", Vec::from_iter(list.iter().map(value))),
            AttributeValue::N(text) => number(text),
            AttributeValue::Ss(set) => format!("SS{:?}", sorted(set.clone())),
            AttributeValue::Ns(set) => format!("NS{:?}", sorted(set.iter().map(number).collect())),
            AttributeValue::Bs(set) => {
                format!("BS{:?}", sorted(set.iter().map(|bytes| format!("{bytes:?}")).collect()))
            }
            other => format!("{other:?}"),
        }
    }
    let entries =
        item.iter().filter(|(_, held)| !held.is_null()).map(|(name, held)| (name, value(held)));
    format!("{:?}", BTreeMap::from_iter(entries))
}

async fn stored(table: &Table) -> Vec<Attributes> {
    let pages = table.client().sdk().scan().table_name(table.name()).into_paginator();
    let mut items = pages.items().send().try_collect().await.unwrap();
    items.sort_by_cached_key(canonical);
    items
}

async fn check<S: Storable + Readable>(table: Table, source: &str) {
    let (name, schema) = (table.name(), Schema::new().including::<S>());
    assert_eq!(table.create_table().schema(&schema).check().await.unwrap().drift, [], "{name}");

    let audit = table.audit(&schema).send().await.unwrap();
    let findings = audit.findings().filter(|(_, findings)| findings.count > 0);
    let findings = findings.map(|(kind, findings)| format!("{} {kind}", findings.count));
    let foretold = source.lines().filter_map(|line| line.strip_prefix("// audit: "));
    assert!(findings.eq(foretold), "{name}: {audit}");

    let before = stored(&table).await;
    for item in &before {
        let entity = S::from_item(item).unwrap_or_else(|error| panic!("{name}: {error}"));
        table
            .put(&entity)
            .include_expired()
            .send()
            .await
            .unwrap_or_else(|error| panic!("{name}: {error}"));
    }
    let after = stored(&table).await;
    assert_eq!(before.len(), after.len(), "{name}");
    before
        .iter()
        .zip(&after)
        .for_each(|(old, new)| assert_eq!(canonical(old), canonical(new), "{name}"));
    println!("{name}: {} items of {} entities are unchanged", before.len(), audit.entities.len());
}

macro_rules! cases {
    ($($name:ident = $path:literal,)*) => {
        $(mod $name { include!($path); })*

        async fn check_all(client: &Client) {
            $(Box::pin(check::<$name::Entities>(client.table(stringify!($name)), include_str!($path))).await;)*
        }
    };
}
include!(env!("DYNASHARP_INFERRED"));

#[tokio::main]
async fn main() {
    let config = SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::from_static("us-east-1"))
        .endpoint_url(std::env::args().nth(1).expect("an endpoint"))
        .credentials_provider(SharedCredentialsProvider::new(Credentials::new(
            "dummy", "dummy", None, None, "test",
        )));
    check_all(&Client::new(&config.build())).await;
}
