use dynasharp::prelude::*;

#[derive(DynamoEntity)]
struct Missing {
    id: String,
}

#[derive(DynamoEntity)]
#[dynamo(partition_key = "A#{id}")]
struct Twice {
    #[dynamo(partition_key)]
    id: String,
}

#[derive(DynamoEntity)]
#[dynamo(partition_key = "A#{custmer_id}")]
struct UnknownField {
    customer_id: String,
}

#[derive(DynamoEntity)]
#[dynamo(partition_key = "{team}-{user}", sort_key = "{user:shouty}")]
struct NoDelimiterAndNoSuchFormat {
    team: String,
    user: String,
}

#[derive(DynamoEntity)]
#[dynamo(partition_key = "A", sort_key = "{version}")]
struct VersionInKey {
    #[dynamo(version)]
    version: u64,
}

#[derive(DynamoEntity)]
#[dynamo(partition_key = "{name:lower}")]
#[dynamo(global_index(by_owner, partition_key = "{owner}", sort_key = "{rank}"))]
struct KeyOnly {
    #[dynamo(key_only)]
    name: String,
    #[dynamo(key_only)]
    rank: u8,
    owner: Option<String>,
}

fn main() {}
