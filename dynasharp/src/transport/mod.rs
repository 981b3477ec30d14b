//! One attempt, direct or through the SDK, and one retry policy above both.

mod attempt;
mod clock;
mod direct;
#[cfg(feature = "embedded")]
mod embedded;
mod hedge;
mod latencies;
mod probe;
mod refusal;
mod retry;
mod route;
mod sign;
pub(crate) mod span;
mod through_sdk;
mod traffic;
mod typed;
mod witness;

use std::sync::Arc;

use aws_credential_types::provider::SharedCredentialsProvider;
use aws_sdk_dynamodb::config::{
    BehaviorVersion, HttpClient, IdentityCache, RuntimeComponentsBuilder, SharedHttpClient,
};
use aws_smithy_runtime::client::defaults::default_http_client_plugin_v2;
use aws_smithy_runtime_api::client::runtime_plugin::RuntimePlugin;
use aws_types::SdkConfig;

pub(crate) use clock::{Clock, millis, seconds_of_date};
#[cfg(feature = "embedded")]
pub use embedded::Engine;
pub(crate) use refusal::sdk_error;
pub(crate) use retry::{Answer, Call, Effect, backoff, within};
pub(crate) use traffic::Traffic;

use crate::value::Moment;

pub(crate) struct Transport {
    pub(crate) sdk: aws_sdk_dynamodb::Client,
    /// What the client was made from, for clients of other services.
    pub(crate) shared_config: Option<SdkConfig>,
    sender: Sender,
    policy: retry::Policy,
    hedging: hedge::Hedging,
    pub(crate) clock: clock::Clock,
    idleness: clock::Idleness,
    /// The connections that tenants share where the user's SDK client does not show its own.
    tenant_connections: Arc<std::sync::OnceLock<Option<SharedHttpClient>>>,
}

enum Sender {
    Direct(direct::Direct),
    /// A pointer, so that a program that never asks for it links none of the SDK's item operations.
    ThroughSdk(through_sdk::Sending),
}

/// What the HTTP clients of the embedded engine and of the fault injector call themselves.
pub(crate) const ENGINE: &str = "dynasharp-engine";
pub(crate) const INJECTOR: &str = "dynasharp-faults";

pub(crate) fn default_http_client(version: BehaviorVersion) -> Option<SharedHttpClient> {
    let plugin = default_http_client_plugin_v2(version)?;
    plugin.runtime_components(&RuntimeComponentsBuilder::new("dynasharp")).http_client()
}

impl Transport {
    pub(crate) fn direct(config: &SdkConfig) -> Self {
        let version = config.behavior_version().unwrap_or_else(BehaviorVersion::latest);
        let mut builder = config.to_builder().behavior_version(version);
        builder.set_http_client(config.http_client().or_else(|| default_http_client(version)));
        let config = builder.build();
        Self::new(
            aws_sdk_dynamodb::Client::new(&config),
            Some(config),
            Sender::Direct(Default::default()),
        )
    }

    pub(crate) fn through(sdk: aws_sdk_dynamodb::Client) -> Self {
        Self::new(sdk, None, Sender::ThroughSdk(through_sdk::SEND))
    }

    fn new(
        sdk: aws_sdk_dynamodb::Client,
        shared_config: Option<SdkConfig>,
        sender: Sender,
    ) -> Self {
        Self {
            sender,
            policy: retry::Policy::new(sdk.config()),
            hedging: hedge::Hedging::default(),
            clock: clock::Clock::new(sdk.config()),
            idleness: clock::Idleness::default(),
            tenant_connections: Arc::default(),
            shared_config,
            sdk,
        }
    }

    /// The same connections and settings, with a credential cache and routes of its own.
    pub(crate) fn with_credentials(&self, provider: SharedCredentialsProvider) -> Self {
        if let Some(config) = &self.shared_config {
            let mut config = config.to_builder().credentials_provider(provider);
            config.set_identity_cache(None);
            return Self {
                clock: self.clock.clone(),
                idleness: self.idleness.clone(),
                ..Self::direct(&config.build())
            };
        }
        let shared = || {
            self.tenant_connections
                .get_or_init(|| default_http_client(BehaviorVersion::latest()))
                .clone()
        };
        let mut config = self.sdk.config().to_builder().credentials_provider(provider);
        config.set_identity_cache(IdentityCache::lazy().build());
        config.set_http_client(self.sdk.config().http_client().or_else(shared));
        let tenant = Self::through(aws_sdk_dynamodb::Client::from_conf(config.build()));
        Self {
            clock: self.clock.clone(),
            idleness: self.idleness.clone(),
            tenant_connections: self.tenant_connections.clone(),
            ..tenant
        }
    }

    pub(crate) fn sends_through(&self, name: &str) -> bool {
        let metadata = self.sdk.config().http_client().and_then(|http| http.connector_metadata());
        metadata.is_some_and(|metadata| metadata.name() == name)
    }

    /// The service's time, as far as we know it.
    pub(crate) fn now(&self) -> Moment {
        self.clock.now()
    }
}
