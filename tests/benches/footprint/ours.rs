//! One get with dynasharp.

mod first_call;

use aws_types::SdkConfig;

#[derive(dynasharp::DynamoEntity)]
struct User {
    #[dynamo(partition_key)]
    id: String,
    name: String,
}

async fn name(config: &SdkConfig) -> String {
    let users = dynasharp::Client::new(config).table("Users");
    users.get(User::key("a")).send().await.unwrap().unwrap().name
}

fn main() {
    first_call::measure(name);
}
