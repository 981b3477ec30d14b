use dynasharp::prelude::*;

#[derive(DynamoValue)]
struct OneName {
    name: String,
    #[dynamo(rename = "name")]
    title: String,
}

#[derive(DynamoValue)]
struct FlattenedTwice {
    id: u8,
    #[dynamo(flatten)]
    inner: Inner,
}

#[derive(DynamoValue)]
struct Inner {
    id: u8,
}

#[derive(DynamoValue)]
struct UnknownOptions {
    #[dynamo(renam = "n", colour)]
    name: String,
}

#[derive(serde::Serialize, DynamoValue)]
struct RenamedBySerde {
    #[serde(rename = "fullName")]
    full_name: String,
}

#[derive(serde::Serialize, DynamoValue)]
#[serde(rename_all = "camelCase")]
struct AllRenamedBySerde {
    full_name: String,
    home_town: String,
}

#[derive(serde::Serialize, DynamoValue)]
#[serde(rename_all = "camelCase")]
#[dynamo(rename_all = "snake_case")]
struct Answered {
    #[serde(rename = "name")]
    full_name: String,
}

#[derive(serde::Serialize, DynamoValue)]
#[serde(rename_all = "camelCase")]
#[dynamo(rename_all = "camelCase")]
struct MirroredButForOne {
    #[serde(rename = "userID")]
    user_id: Option<String>,
}

#[derive(serde::Serialize, DynamoValue)]
#[serde(rename_all_fields = "camelCase")]
enum FieldsRenamedBySerde {
    Courier { full_name: String },
}

fn main() {}
