//! An HTTP client that answers every request with one reply, and the replies themselves.

use std::sync::{Arc, Mutex};

use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_sdk_dynamodb::config::{BehaviorVersion, Region};
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_types::body::SdkBody;
use aws_types::SdkConfig;
use bytes::Bytes;
use dynasharp::{Attributes, Item};
use serde_json::Value;

#[derive(Clone, Debug, Default)]
pub struct Canned(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    reply: Bytes,
    checksum: &'static str,
    last_request: Option<SdkBody>,
}

pub fn dummy_config() -> aws_types::sdk_config::Builder {
    let credentials = Credentials::new("AKIDEXAMPLE", "not a secret", None, None, "benchmark");
    SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::from_static("eu-west-1"))
        .credentials_provider(SharedCredentialsProvider::new(credentials))
}

pub fn config_with(connector: impl HttpConnector + 'static) -> SdkConfig {
    let connector = SharedHttpConnector::new(connector);
    dummy_config().http_client(http_client_fn(move |_, _| connector.clone())).build()
}

impl Canned {
    pub fn answer(&self, reply: String) {
        let checksum = crc32fast::hash(reply.as_bytes()).to_string().leak();
        *self.0.lock().unwrap() = State { reply: reply.into(), checksum, last_request: None };
    }

    pub fn last_request(&self) -> Value {
        serde_json::from_slice(self.0.lock().unwrap().last_request.take().unwrap().bytes().unwrap())
            .unwrap()
    }

    pub fn response(&self) -> HttpResponse {
        let state = self.0.lock().unwrap();
        let mut response =
            HttpResponse::new(200.try_into().unwrap(), SdkBody::from(state.reply.clone()));
        response
            .headers_mut()
            .insert("x-amzn-requestid", "4KBNVRGD25RG1KEO9UT4V3FQDJVV4KQNSO5AEMVJF66Q9ASUAAJG");
        response.headers_mut().insert("x-amz-crc32", state.checksum);
        response
    }
}

impl HttpConnector for Canned {
    fn call(&self, mut request: HttpRequest) -> HttpConnectorFuture {
        self.0.lock().unwrap().last_request = Some(request.take_body());
        HttpConnectorFuture::ready(Ok(self.response()))
    }
}

/// Gives each of some operations its own reply.
#[derive(Clone, Debug)]
pub struct ByOperation(Arc<Vec<(&'static str, Canned)>>);

impl ByOperation {
    pub fn new(replies: impl IntoIterator<Item = (&'static str, String)>) -> Self {
        let canned = |(name, reply)| {
            let canned = Canned::default();
            canned.answer(reply);
            (name, canned)
        };
        Self(Arc::new(replies.into_iter().map(canned).collect()))
    }

    /// The first reply whose name `target` ends with.
    pub fn reply_to(&self, target: &str) -> HttpConnectorFuture {
        let (_, canned) = self.0.iter().find(|(name, _)| target.ends_with(name)).unwrap();
        HttpConnectorFuture::ready(Ok(canned.response()))
    }
}

impl HttpConnector for ByOperation {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        self.reply_to(request.headers().get("x-amz-target").unwrap())
    }
}

/// An item's JSON with its attributes shuffled at every level, as DynamoDB sends them.
pub fn shuffled(item: Attributes, rng: &mut fastrand::Rng) -> String {
    fn write(value: &Value, rng: &mut fastrand::Rng) -> String {
        match value {
            Value::Object(members) => {
                let mut members: Vec<_> = members
                    .iter()
                    .map(|(name, value)| format!("{}:{}", Value::from(&**name), write(value, rng)))
                    .collect();
                rng.shuffle(&mut members);
                format!("{{{}}}", members.join(","))
            }
            Value::Array(list) => format!(
                "[{}]",
                list.iter().map(|value| write(value, rng)).collect::<Vec<_>>().join(",")
            ),
            leaf => leaf.to_string(),
        }
    }
    write(&serde_json::from_str(&Item::from(item).to_json().unwrap()).unwrap(), rng)
}

pub fn page(items: &[String]) -> String {
    format!(r#"{{"Count":{0},"Items":[{1}],"ScannedCount":{0}}}"#, items.len(), items.join(","))
}
