use dynasharp::prelude::*;

#[derive(DynamoEntity)]
#[dynamo(partition_key = "A#{id}")]
#[dynamo(unique(key = "{email}"))]
#[dynamo(unique(by_email, key = "EMAIL#{emial}"))]
#[dynamo(unique(by_email, key = "MAIL#{email}"))]
#[dynamo(unique(by_version, key = "V#{version}"))]
struct Misdeclared {
    id: u32,
    email: String,
    #[dynamo(version, immutable)]
    version: u32,
}

#[derive(DynamoEntity)]
#[dynamo(partition_key = "B#{id}")]
#[dynamo(unique(exactly, key = "NAME#{name}"), unique(roughly, key = "NAME#{name:fold}"))]
struct Rivals {
    id: u32,
    name: String,
}

fn is_positive(number: &i32) -> Result<(), String> {
    if *number > 0 { Ok(()) } else { Err("no".into()) }
}

#[derive(DynamoEntity)]
#[dynamo(partition_key = "C#{id}")]
struct Mistyped {
    id: u32,
    #[dynamo(validate = is_positive)]
    name: String,
}

fn main() {}
