use dynasharp::prelude::*;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, DynamoEntity)]
struct SerdeFields {
    #[dynamo(partition_key)]
    id: String,
    #[serde(skip)]
    password: String,
    #[serde(with = "serde_dynamo::string_set")]
    tags: Vec<String>,
    #[serde(alias = "title")]
    name: String,
    #[serde(flatten)]
    rest: Rest,
    #[serde(skip)]
    #[dynamo(ignore_serde)]
    stored_but_not_shown: String,
}

#[derive(Clone, Serialize, Deserialize, DynamoValue)]
struct Rest {
    owner: String,
}

#[derive(Serialize, Deserialize, DynamoValue)]
#[serde(tag = "kind", content = "data")]
enum SerdeTag {
    Cash,
}

#[derive(DynamoValue)]
#[dynamo(tag = "kind")]
enum BesideATag {
    Pair(u8, u8),
}

#[derive(DynamoValue)]
#[dynamo(tag = "kind")]
enum FieldAsTheTag {
    Card { kind: String },
}

#[derive(DynamoValue)]
#[dynamo(content = "data")]
enum ContentAlone {
    Cash,
}

#[derive(DynamoValue)]
#[dynamo(tag = "kind", untagged)]
enum TaggedAndNot {
    Cash,
}

#[derive(DynamoEntity)]
#[dynamo(partition_key = "{id}", key_case = "title", constant("id" = "1"), constant(v = 1))]
struct Options {
    id: String,
    #[dynamo(time_format = "%Y-%m-%dT%H:%M:%S.%f")]
    any_fraction: Timestamp,
    #[dynamo(time_format = "%H:%M")]
    no_date: Timestamp,
    #[dynamo(version(start = 0))]
    version: u32,
}

#[derive(DynamoEntity)]
#[dynamo(partition_key = "{id}", key_case = "lower")]
struct LostCase {
    #[dynamo(key_only)]
    id: String,
}

#[derive(DynamoEntity)]
#[dynamo(key_case = "lower")]
struct NoTemplate {
    #[dynamo(partition_key)]
    id: String,
}

#[derive(DynamoEntity)]
#[dynamo(partition_key = "{id:fold}")]
struct FoldedNumber {
    id: u8,
}

#[derive(DynamoEntity)]
#[dynamo(partition_key = "{rest}")]
struct WholeFlattened {
    #[dynamo(flatten)]
    rest: Rest,
}

#[derive(DynamoEntity)]
#[dynamo(partition_key = "{slug}", computed(slug(project) -> String = str::to_lowercase))]
struct Task {
    project: String,
}

fn main() {
    let _ = Task::partition("Apollo");
}
