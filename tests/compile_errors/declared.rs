use dynasharp::prelude::*;

#[derive(DynamoEntity)]
#[dynamo(partition_key = "USER#{id}", unique(by_email, key = "EMAIL#{email:fold}"))]
struct User {
    id: u32,
    email: String,
    #[dynamo(immutable)]
    org: String,
}

#[derive(DynamoEntity)]
#[dynamo(partition_key = "FACT#{id}")]
struct Fact {
    id: u32,
    #[dynamo(immutable)]
    count: u32,
}

fn verbs(table: &Table, user: User, fact: Fact) {
    let _ = table.batch_write().put_all([user]);
    let _ = table.batch_write().put_all([&fact]);
    let _ = table.batch_write().delete_all([User::key(1)]);
    let _ = table.batch_write().delete_all([Fact::key(1)]);
    let _ = table.update(User::key(1)).set(User::ORG, "other");
    let _ = table.upsert(User::key(1)).set(User::ORG, "other");
    let _ = table.update(Fact::key(1)).subtract(Fact::COUNT, 1);
    let _ = table.batch_get([User::by_email("a")]);
    let _ = table.update(User::key(1)).patch(fact);
}

#[derive(DynamoPatch)]
#[dynamo(entity = User)]
struct Edit {
    org: Option<String>,
    email: Patch<String>,
    name: Option<String>,
}

#[derive(DynamoPatch)]
#[dynamo(entity = User)]
struct Whole {
    email: String,
}

#[derive(DynamoPatch)]
struct OfNothing {
    email: Option<String>,
}

fn main() {}
