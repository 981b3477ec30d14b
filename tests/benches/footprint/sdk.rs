//! One get with the bare SDK.

mod first_call;

use aws_types::SdkConfig;

async fn name(config: &SdkConfig) -> String {
    let id = aws_sdk_dynamodb::types::AttributeValue::S("a".into());
    let get = aws_sdk_dynamodb::Client::new(config).get_item().table_name("Users").key("id", id);
    get.send().await.unwrap().item.unwrap()["name"].as_s().unwrap().clone()
}

fn main() {
    first_call::measure(name);
}
