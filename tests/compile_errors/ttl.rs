use dynasharp::convert::EpochMillis;
use dynasharp::prelude::*;
use std::time::SystemTime;

type Seconds = i64;

#[derive(DynamoEntity)]
struct NotATime {
    #[dynamo(partition_key)]
    id: String,
    #[dynamo(ttl)]
    expires_at: Seconds,
}

#[derive(DynamoEntity)]
struct Twice {
    #[dynamo(partition_key)]
    id: String,
    #[dynamo(ttl)]
    expires_at: SystemTime,
    #[dynamo(ttl)]
    purge_at: SystemTime,
}

#[derive(DynamoEntity)]
struct Milliseconds {
    #[dynamo(partition_key)]
    id: String,
    #[dynamo(ttl, with = EpochMillis)]
    expires_at: Option<SystemTime>,
}

fn main() {}
