//! The HTTP client that logs requests and chooses their faults.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_sdk_dynamodb::config::{BehaviorVersion, Region, RuntimeComponents, SharedHttpClient};
use aws_smithy_runtime_api::client::connector_metadata::ConnectorMetadata;
use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpConnector,
};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_types::SdkConfig;
use bytes::Bytes;
use tokio::task::JoinHandle;

use super::Fault;
use crate::debug::opaque_debug;

/// Decides what happens to each request, and logs it. Clones share the script and the log.
#[derive(Clone, Default)]
pub struct Faults(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// Each fault, and the operation that it waits for, if not just the next request.
    script: VecDeque<(Option<String>, Fault)>,
    random: Option<(fastrand::Rng, f64)>,
    log: Vec<SentRequest>,
    late: Vec<JoinHandle<()>>,
}

/// One request in the log.
#[derive(Clone)]
#[non_exhaustive]
pub struct SentRequest {
    /// Such as `PutItem`.
    pub operation: String,
    /// Where it was going.
    pub url: String,
    /// Its headers, by lowercase name.
    pub headers: BTreeMap<String, String>,
    /// Its body.
    pub body: Bytes,
    /// What was done to it.
    pub fault: Fault,
    /// When it was sent.
    pub at: tokio::time::Instant,
}

impl SentRequest {
    /// The body as JSON; `null` if it is not that.
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

opaque_debug! {
    [] Faults;
    [] SentRequest;
}

impl Faults {
    /// An injector that lets everything pass.
    pub fn new() -> Self {
        Self::default()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `config`, with its requests going through this injector.
    pub fn in_front_of(&self, config: &SdkConfig) -> SdkConfig {
        let version = config.behavior_version().unwrap_or_else(BehaviorVersion::latest);
        let server =
            config.http_client().or_else(|| crate::transport::default_http_client(version));
        config.to_builder().http_client(Injector { faults: self.clone(), server }).build()
    }

    /// A configuration with dummy credentials and no server: nothing leaves the process, and each
    /// request needs a scripted reply.
    pub fn offline(&self) -> SdkConfig {
        SdkConfig::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::from_static("us-east-1"))
            .credentials_provider(SharedCredentialsProvider::new(Credentials::new(
                "offline", "offline", None, None, "offline",
            )))
            .http_client(Injector { faults: self.clone(), server: None })
            .build()
    }

    /// Queues one fault for each of the next requests.
    pub fn script(&self, faults: impl IntoIterator<Item = Fault>) {
        self.state().script.extend(faults.into_iter().map(|fault| (None, fault)));
    }

    /// Queues one fault for each of the next requests of one operation, such as `UpdateItem`.
    pub fn script_for(&self, operation: &str, faults: impl IntoIterator<Item = Fault>) {
        self.state()
            .script
            .extend(faults.into_iter().map(|fault| (Some(operation.to_owned()), fault)));
    }

    /// Gives this share of unscripted requests, from 0 to 1, a fault drawn by the seed.
    pub fn randomize(&self, seed: u64, share: f64) {
        self.state().random = Some((fastrand::Rng::with_seed(seed), share));
    }

    /// Waits until the server has answered every [`Late`](Fault::Late) request so far.
    pub async fn wait_for_late_requests(&self) {
        let late = std::mem::take(&mut self.state().late);
        futures_util::future::join_all(late).await;
    }

    /// The number of scripted faults that no request has met yet.
    pub fn unused(&self) -> usize {
        self.state().script.len()
    }

    /// The requests so far, which leave the log.
    pub fn take_requests(&self) -> Vec<SentRequest> {
        std::mem::take(&mut self.state().log)
    }

    /// The operations of the requests so far, which leave the log.
    pub fn take_operations(&self) -> Vec<String> {
        self.take_requests().into_iter().map(|request| request.operation).collect()
    }

    fn decide(&self, request: &HttpRequest) -> SentRequest {
        let operation = request
            .headers()
            .get("x-amz-target")
            .and_then(|target| target.rsplit('.').next())
            .unwrap_or_default();
        let mut state = self.state();
        let scripted = state
            .script
            .iter()
            .position(|(awaited, _)| awaited.as_ref().is_none_or(|awaited| awaited == operation));
        let fault =
            scripted.and_then(|at| state.script.remove(at)).map(|(_, fault)| fault).or_else(|| {
                let (rng, share) = state.random.as_mut()?;
                (rng.f64() < *share).then(|| Fault::random(operation, rng))
            });
        let sent = SentRequest {
            operation: operation.to_owned(),
            url: request.uri().to_owned(),
            headers: request
                .headers()
                .iter()
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .collect(),
            body: Bytes::copy_from_slice(request.body().bytes().unwrap_or_default()),
            fault: fault.unwrap_or(Fault::Pass),
            at: tokio::time::Instant::now(),
        };
        state.log.push(sent.clone());
        sent
    }
}

#[derive(Debug)]
struct Injector<Server> {
    faults: Faults,
    server: Option<Server>,
}

impl HttpClient for Injector<SharedHttpClient> {
    fn http_connector(
        &self,
        settings: &HttpConnectorSettings,
        components: &RuntimeComponents,
    ) -> SharedHttpConnector {
        let server = self.server.as_ref().map(|server| server.http_connector(settings, components));
        SharedHttpConnector::new(Injector { faults: self.faults.clone(), server })
    }

    fn connector_metadata(&self) -> Option<ConnectorMetadata> {
        Some(ConnectorMetadata::new(crate::transport::INJECTOR, None))
    }
}

impl HttpConnector for Injector<SharedHttpConnector> {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let (sent, server) = (self.faults.decide(&request), self.server.clone());
        if let (Fault::Late(delay), Some(server), Some(request)) =
            (sent.fault.clone(), server.clone(), request.try_clone())
        {
            let mut state = self.faults.state();
            state.late.retain(|task| !task.is_finished());
            state.late.push(tokio::spawn(async move {
                tokio::time::sleep(delay).await;
                drop(server.call(request).await);
            }));
        }
        HttpConnectorFuture::new(async move {
            // No real reply comes at once, so concurrent requests all leave before the first returns.
            drop(tokio::spawn(std::future::ready(())).await);
            sent.fault.inflict(&sent, request, server).await
        })
    }
}
