use dynasharp::prelude::*;

#[derive(DynamoEntity)]
#[dynamo(partition_key = "CUSTOMER#{customer}", sort_key = "ORDER#{numbr}")]
#[dynamo(global_index(by_note, partition_key = note, projecton = all))]
struct Order {
    customer: String,
    number: u32,
    note: String,
}

async fn uses(table: Table) -> dynasharp::Result<Vec<Order>> {
    table.update(Order::key("alice", 1)).set(Order::NOTE, "x").send().await?;
    table.query(Order::partition("alice").number().gt(1)).all().await?;
    table.query(Order::by_note("x")).all().await
}

fn main() {
    let _ = uses;
}
