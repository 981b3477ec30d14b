//! Prints the microseconds to make a client and get one item.

use aws_sdk_dynamodb::config::{BehaviorVersion, Credentials, Region, SharedCredentialsProvider};
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_types::SdkConfig;

#[derive(Debug)]
struct Canned;

impl HttpConnector for Canned {
    fn call(&self, _: HttpRequest) -> HttpConnectorFuture {
        let body = r#"{"Item":{"id":{"S":"a"},"name":{"S":"Alice"}}}"#;
        HttpConnectorFuture::ready(Ok(HttpResponse::new(200.try_into().unwrap(), body.into())))
    }
}

#[tokio::main(flavor = "current_thread")]
pub async fn measure(name: impl AsyncFnOnce(&SdkConfig) -> String) {
    let credentials = Credentials::new("dummy", "dummy", None, None, "benchmark");
    let config = SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::from_static("eu-west-1"))
        .credentials_provider(SharedCredentialsProvider::new(credentials))
        .http_client(http_client_fn(|_, _| SharedHttpConnector::new(Canned)))
        .build();
    let started = std::time::Instant::now();
    assert_eq!(name(&config).await, "Alice");
    println!("{}", started.elapsed().as_micros());
}
