use dynasharp::prelude::*;
use std::collections::BTreeSet;

#[derive(DynamoEntity)]
#[dynamo(partition_key = "A#{id}", global_index(by_rank, partition_key = "R#{rank}"))]
struct Order {
    id: u32,
    rank: u32,
    total: u32,
    name: String,
    lines: Vec<u32>,
    tags: BTreeSet<String>,
    #[dynamo(version)]
    version: u64,
}

#[derive(DynamoEntity)]
struct Other {
    #[dynamo(partition_key)]
    id: u32,
    total: u32,
}

fn mistakes(table: &Table, order: Order) {
    let update = || table.update(Order::key(1));
    let _ = update().add(Order::NAME, "x");
    let _ = update().delete(Order::LINES, [1]);
    let _ = update().append(Order::TAGS, ["x"]);
    let _ = update().set(Order::TOTAL, "many");
    let _ = update().set(Other::TOTAL, 1);
    let _ = update().remove(Order::NAME);
    let _ = update().set(Order::ID, 2);
    let _ = update().set(Order::VERSION, 2);
    let _ = update().add(Order::RANK, 1);
    let _ = update().subtract(Order::RANK, 1);
    let _ = update().set(Order::RANK, Order::RANK + 1);
    let _ = table.update(Other::key(1)).if_version(());
    let _ = table.batch_write().put_all([order]);
    let _ = table.client().transact_write().step(update().return_new());
}

fn main() {
    let _ = mistakes;
}
