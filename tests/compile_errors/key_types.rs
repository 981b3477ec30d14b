use dynasharp::prelude::*;

type MaybeId = Option<String>;

#[derive(DynamoEntity)]
struct Float {
    #[dynamo(partition_key)]
    id: f64,
}

#[derive(DynamoEntity)]
struct Bool {
    #[dynamo(partition_key)]
    id: bool,
}

#[derive(DynamoEntity)]
#[dynamo(partition_key = "A#{id}")]
struct BoolInTemplate {
    id: bool,
}

#[derive(DynamoEntity)]
#[dynamo(partition_key = "A#{id}", sort_key = "B#{id}")]
struct Collection {
    id: Vec<String>,
}

#[derive(DynamoEntity)]
struct Optional {
    #[dynamo(partition_key)]
    id: MaybeId,
}

#[derive(DynamoEntity)]
#[dynamo(partition_key = "{name:6}", sort_key = "{price}")]
struct Formats {
    name: String,
    price: rust_decimal::Decimal,
}

fn main() {}
