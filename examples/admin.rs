//! A command line for a schema: `cargo run --example admin -- --help`.
//!
//! It takes credentials only from `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`, so that trying it
//! cannot reach an account by accident. Yours would use `aws_config::load_defaults`.

use aws_config::environment::EnvironmentVariableCredentialsProvider;
use dynasharp::StreamViewType;
use dynasharp::prelude::*;

#[derive(DynamoEntity)]
#[dynamo(partition_key = "CUSTOMER#{customer_id}", sort_key = "PROFILE")]
#[dynamo(global_index(by_email, partition_key = "{email:lower}", projection = keys_only))]
struct Customer {
    customer_id: String,
    email: String,
}

#[derive(DynamoEntity)]
#[dynamo(partition_key = "CUSTOMER#{customer_id}", sort_key = "ORDER#{number}")]
#[dynamo(local_index(by_total, sort_key = total_cents, projection = include(region)))]
#[dynamo(global_index(by_region, partition_key = region, sort_key = [placed_at, total_cents]))]
struct Order {
    customer_id: String,
    number: u32,
    region: String,
    placed_at: jiff::Timestamp,
    total_cents: i64,
    #[dynamo(ttl)]
    expires_at: Option<jiff::Timestamp>,
}

#[tokio::main]
async fn main() -> std::process::ExitCode {
    let schema = Schema::new()
        .including::<Customer>()
        .including::<Order>()
        .stream(StreamViewType::NewAndOldImages)
        .tag("team", "shop");
    let loader = aws_config::defaults(aws_config::BehaviorVersion::latest());
    let config = loader.credentials_provider(EnvironmentVariableCredentialsProvider::new()).load();
    dynasharp::cli::run("Shop", schema, config).await
}
