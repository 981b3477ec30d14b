//! One table shared with ElectroDB and PynamoDB. Each side creates, updates, queries and deletes what
//! the other wrote.

use dynasharp::prelude::*;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::support::{Sender, TestTable, canonical, script};

#[derive(DynamoEntity)]
#[dynamo(partition_key = "$app#team_{team}", sort_key = "$member_1#name_{name}")]
#[dynamo(escape_keys = false, key_case = "lower", constant("__edb_v__" = "1"))]
#[dynamo(discriminator_attribute = "__edb_e__", discriminator = "member")]
#[dynamo(global_index(
    by_city,
    name = "gsi1",
    partition_key = "$app#city_{city}",
    partition_key_attribute = "gsi1pk",
    sort_key = "$member_1#joined_{joined}",
    sort_key_attribute = "gsi1sk",
))]
struct Member {
    team: String,
    name: String,
    city: String,
    #[dynamo(time_format = "%Y-%m-%dT%H:%M:%S%.3fZ")]
    joined: Timestamp,
}

#[derive(DynamoEntity)]
#[dynamo(partition_key = "TEAM#{team}", sort_key = "GUEST#{name}", escape_keys = false)]
#[dynamo(discriminator_attribute = "cls", discriminator = "Guest")]
#[dynamo(global_index(
    by_city, name = "gsi2", partition_key = "CITY#{city}", partition_key_attribute = "gsi2pk", sort_key = joined,
))]
struct Guest {
    team: String,
    name: String,
    city: String,
    #[dynamo(time_format = "%Y-%m-%dT%H:%M:%S%.6f%z")]
    joined: Timestamp,
    #[dynamo(version(start = 1))]
    version: u32,
}

/// What both sides know of an item.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Person {
    team: String,
    name: String,
    city: String,
    joined: String,
}

const TEXTS: [&str; 9] =
    ["plain", "C#", "A$AP", "#name_x", " two words ", "", "ΝΙΚΟΣ", "ΟΔΟΣ Σ.", "İSTANBUL ışık"];

/// `turn` chooses their cities. The first time is on a whole second.
fn people(turn: usize) -> Vec<Person> {
    let text = |at: usize| TEXTS[at % TEXTS.len()].to_owned();
    let person = |at| Person {
        team: text(at),
        name: text(at + 1),
        city: text(at + turn),
        joined: format!("2024-05-06T07:08:0{at}.{at}00Z"),
    };
    (0..TEXTS.len()).map(person).collect()
}

async fn contents(table: &TestTable) -> Vec<String> {
    let mut items: Vec<_> = table.stored().await.iter().map(canonical).collect();
    items.sort();
    items
}

macro_rules! both_ways {
    ($table:ident, $schema:ident, $entity:ident { $($rest:tt)* }, $interpreter:literal, $script:literal) => {{
        let theirs = |verb: &str, people: &[Person]| {
            let found = script($interpreter, $script, &[$table.name(), verb, &serde_json::to_string(people).unwrap()]);
            found.map(|found| serde_json::from_str::<Vec<Person>>(&found).unwrap())
        };
        let (before, after) = (people(0), people(4));
        let create = async || {
            for Person { team, name, city, joined } in before.clone() {
                let entity = $entity { team, name, city, joined: joined.parse().unwrap(), $($rest)* };
                $table.create(&entity).send().await.unwrap();
            }
        };

        create().await;
        let created = contents(&$table).await;
        let Some(_) = theirs("move", &after) else { return };
        let moved = contents(&$table).await;
        for person in &after {
            let at: Timestamp = person.joined.parse().unwrap();
            let found = $table.query($entity::by_city(&person.city).joined().eq(at)).all().await.unwrap();
            assert_eq!(found.iter().map(|found| &found.name).collect::<Vec<_>>(), [&person.name]);
        }
        theirs("delete", &after);
        assert_eq!(contents(&$table).await, [""; 0]);

        theirs("create", &before);
        assert_eq!(contents(&$table).await, created);
        for Person { team, name, city, .. } in &after {
            $table.update($entity::key(team, name)).set($entity::CITY, city).send().await.unwrap();
        }
        assert_eq!(contents(&$table).await, moved);
        assert_eq!(theirs("find", &after), Some(after.clone()));
        let audit = $table.audit(&$schema).send().await.unwrap();
        assert!(audit.is_clean(), "{audit}");
        for Person { team, name, .. } in &after {
            $table.delete($entity::key(team, name)).send().await.unwrap();
        }
        assert_eq!(contents(&$table).await, [""; 0]);
    }};
}

#[tokio::test]
async fn electrodb_and_pynamodb_write_what_we_write() {
    let schema = Schema::new().including::<Member>().including::<Guest>();
    let table = TestTable::new(Sender::Direct, &schema).await;
    both_ways!(table, schema, Member {}, "NODE", "node/electro.mjs");
    both_ways!(table, schema, Guest { version: 0 }, "PYTHON", "python/pynamo.py");
}
