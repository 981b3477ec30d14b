use dynasharp::prelude::*;

#[derive(DynamoEntity)]
#[dynamo(partition_key = "A")]
#[dynamo(global_index(bad, name = "by status", partition_key = a))]
#[dynamo(global_index(one, name = "GSI1", partition_key = a))]
#[dynamo(global_index(two, name = "GSI1", partition_key = b))]
#[dynamo(local_index(local, sort_key = a))]
#[dynamo(global_index(wide, partition_key = [a, b, c, d, e]))]
#[dynamo(global_index(sometimes, partition_key = c, when(a) = is_zero))]
struct Several {
    a: u8,
    b: u8,
    c: u8,
    d: u8,
    e: u8,
}

fn is_zero(a: &u8) -> bool {
    *a == 0
}

#[derive(DynamoEntity)]
#[dynamo(partition_key = "A", sort_key = "B")]
#[dynamo(local_index(one, sort_key = "1"), local_index(two, sort_key = "2"))]
#[dynamo(local_index(three, sort_key = "3"), local_index(four, sort_key = "4"))]
#[dynamo(local_index(five, sort_key = "5"), local_index(six, sort_key = "6"))]
struct SixLocal {}

fn main() {}
