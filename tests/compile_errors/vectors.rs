use dynasharp::Vector;
use dynasharp::prelude::*;

#[derive(DynamoEntity)]
#[dynamo(partition_key = "DOC#{id}")]
#[dynamo(vector_index(similar, vector = embedding, distance = cosine, partition_key = tenant))]
#[dynamo(vector_index(nearby, vector = embedding, distance = euclidean, projection = keys_only))]
struct Doc {
    id: u32,
    tenant: String,
    embedding: Vector<3>,
}

async fn searches(table: &Table, short: Vector<2>, right: Vector<3>) {
    let _ = Doc::similar("acme", &short);
    let _ = Doc::similar(&right);
    let _ = table.search(Doc::partition(1_u32));
    let _ = table.search(Doc::nearby(&right)).top(1);
}

#[derive(DynamoEntity)]
#[dynamo(partition_key = "A#{id}", vector_index(similar, vector = embedding, distance = cosine))]
struct TooWide {
    id: u32,
    embedding: Vector<4097>,
}

#[derive(DynamoEntity)]
#[dynamo(partition_key = "A#{id}", vector_index(similar, vector = embedding, distance = cosine))]
struct NoVector {
    id: u32,
    embedding: Vec<f32>,
}

#[derive(DynamoEntity)]
#[dynamo(partition_key = "A#{id}", vector_index(similar, vector = embedding, distance = cosine, filters(is_public)))]
struct NoFilter {
    id: u32,
    is_public: bool,
    embedding: Vector<3>,
}

#[derive(DynamoEntity)]
#[dynamo(partition_key = "A#{id}")]
#[dynamo(vector_index(first, vector = embedding, distance = manhattan))]
#[dynamo(vector_index(second, distance = cosine))]
#[dynamo(vector_index(third, vector = embedding, distance = cosine, partition_key = id, filters(id)))]
struct Misdeclared {
    id: u32,
    embedding: Vector<3>,
}

#[derive(DynamoEntity)]
#[dynamo(partition_key = "A#{id}")]
#[dynamo(vector_index(one, vector = v, distance = cosine), vector_index(two, vector = v, distance = cosine))]
#[dynamo(vector_index(three, vector = v, distance = cosine), vector_index(four, vector = v, distance = cosine))]
#[dynamo(vector_index(five, vector = v, distance = cosine), vector_index(six, vector = v, distance = cosine))]
struct SixIndexes {
    id: u32,
    v: Vector<3>,
}

#[derive(DynamoEntity)]
#[dynamo(partition_key = "A")]
#[dynamo(vector_index(similar, vector = v, distance = cosine, filters(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s)))]
struct NineteenFilters {
    a: u8, b: u8, c: u8, d: u8, e: u8, f: u8, g: u8, h: u8, i: u8, j: u8,
    k: u8, l: u8, m: u8, n: u8, o: u8, p: u8, q: u8, r: u8, s: u8,
    v: Vector<3>,
}

#[derive(DynamoEntity)]
#[dynamo(partition_key = "PHOTO#{id}")]
struct Photo {
    id: u32,
    embedding: Vector<4>,
}

#[derive(DynamoEntitySet)]
enum Library {
    Doc(Doc),
    Photo(Photo),
}

fn main() {}
