use dynasharp::prelude::*;

#[derive(DynamoEntity)]
#[dynamo(partition_key = "A#{id}", global_index(by_rank, partition_key = rank))]
struct First {
    id: u8,
    rank: u8,
    #[dynamo(ttl)]
    until: std::time::SystemTime,
}

macro_rules! other {
    ($name:ident: $($option:meta),* ; $($fields:tt)*) => {
        #[derive(DynamoEntity)]
        #[dynamo($($option),*)]
        struct $name { $($fields)* }
    };
}

other!(KeyNames: partition_key = "B", sort_key = "B";);
other!(KeyType: partition_key = "C"; rank: String);
other!(IndexKeys: partition_key = "D", global_index(by_rank, partition_key = "D"););
other!(Ttl: partition_key = "E"; #[dynamo(ttl)] expires: std::time::SystemTime);
other!(Coinciding: partition_key = "A#PROFILE";);

#[derive(DynamoEntitySet)]
enum Conflicts {
    First(First),
    KeyNames(KeyNames),
    KeyType(KeyType),
    IndexKeys(IndexKeys),
    Ttl(Ttl),
    Coinciding(Coinciding),
}

other!(Local: partition_key = "A", sort_key = "A", local_index(one, sort_key = "1"), local_index(two, sort_key = "2"), local_index(three, sort_key = "3"););
other!(Global: partition_key = "B", sort_key = "B", global_index(one, partition_key = table_partition_key, sort_key = "1"););
other!(MoreLocal: partition_key = "C", sort_key = "C", local_index(four, sort_key = "4"), local_index(five, sort_key = "5"), local_index(six, sort_key = "6"););

#[derive(DynamoEntitySet)]
enum Indexes {
    Local(Local),
    MoreLocal(MoreLocal),
    Global(Global),
}

other!(PlainNumber: partition_key = "F"; until: u64);

#[derive(DynamoEntitySet)]
enum WouldExpire {
    First(First),
    PlainNumber(PlainNumber),
}

macro_rules! including {
    ($name:ident $key:literal: $($index:ident)*) => {
        other!($name: partition_key = $key $(, global_index($index, partition_key = $key, projection = include(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q)))*;
            a: u8, b: u8, c: u8, d: u8, e: u8, f: u8, g: u8, h: u8, i: u8, j: u8, k: u8, l: u8, m: u8, n: u8, o: u8, p: u8, q: u8);
    };
}

including!(Wide "A": one two three);
including!(Wider "B": four five six);

#[derive(DynamoEntitySet)]
enum OverAHundred {
    Wide(Wide),
    Wider(Wider),
}

#[derive(DynamoEntitySet)]
enum NotAnEntity {
    Text(String),
}

fn main() {}
