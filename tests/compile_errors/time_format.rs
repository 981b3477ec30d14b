use dynasharp::prelude::*;

#[derive(DynamoEntity)]
struct NoTime {
    #[dynamo(partition_key)]
    id: String,
    #[dynamo(time_format = "%F")]
    day: String,
}

fn main() {}
