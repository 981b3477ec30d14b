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
