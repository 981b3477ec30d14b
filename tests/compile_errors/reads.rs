use dynasharp::convert::NumberAsString;
use dynasharp::prelude::*;

#[derive(DynamoEntity)]
#[dynamo(partition_key = "A#{id}", sort_key = "{number:raw}")]
#[dynamo(global_index(by_name, partition_key = name, projection = keys_only))]
struct Order {
    #[dynamo(key_only)]
    id: u32,
    number: u32,
    name: String,
    #[dynamo(with = NumberAsString)]
    price: u32,
}

#[derive(DynamoProjection)]
#[dynamo(entity = Order)]
struct Name {
    name: String,
}

#[derive(DynamoProjection)]
#[dynamo(entity = Order)]
struct NotASubset {
    number: String,
    colour: String,
}

fn mistakes(table: &Table, name: Name) {
    let _ = table.query(Order::by_name("x")).consistent();
    let _ = table.query(Order::by_name("x")).stream();
    let _ = Order::partition(1).number().gt(5);
    let _ = Order::PRICE.lt(5);
    let _ = Order::ID.eq(5);
    let _ = Order::NUMBER.begins_with(1);
    let _ = Order::NAME.is_none();
    let _ = table.put(&name);
}

fn main() {
    let _ = mistakes;
}
