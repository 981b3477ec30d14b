use dynasharp::convert::BoolAsNumber;
use dynasharp::prelude::*;
use std::collections::BTreeSet;

#[derive(DynamoEntity)]
struct Unstorable {
    #[dynamo(partition_key)]
    id: String,
    file: std::fs::File,
    #[dynamo(with = BoolAsNumber)]
    name: String,
    #[dynamo(version)]
    version: f32,
}

#[derive(DynamoValue)]
struct NoRoundTrip {
    twice: Option<Option<u8>>,
    members: Option<BTreeSet<u8>>,
    flags: BTreeSet<bool>,
}

fn main() {}
