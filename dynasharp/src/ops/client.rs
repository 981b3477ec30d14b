//! The client.

use std::fmt;
use std::sync::Arc;

use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_types::SdkConfig;

use super::Table;
use super::facts::ByTable;
use crate::observe::{CommandEvent, Observer};
#[cfg(feature = "embedded")]
use crate::transport::Engine;
use crate::transport::{ENGINE, INJECTOR, Transport};

/// A connection to DynamoDB. Clones are cheap and share everything.
#[derive(Clone)]
pub struct Client {
    pub(crate) transport: Arc<Transport>,
    pub(super) facts: Arc<ByTable>,
    pub(super) hedges: bool,
    pub(super) observers: Arc<[Observer]>,
    /// The engine knows no ARNs.
    drops_arns: bool,
    #[cfg(feature = "embedded")]
    engine: Option<Arc<Engine>>,
}

impl Client {
    fn with_transport(transport: Transport) -> Self {
        Self {
            hedges: false,
            observers: Arc::default(),
            drops_arns: transport.sends_through(ENGINE),
            transport: Arc::new(transport),
            facts: Arc::default(),
            #[cfg(feature = "embedded")]
            engine: None,
        }
    }

    /// A client that signs and sends item operations itself, which is the fast way.
    ///
    /// The endpoint, credentials, HTTP client, retry and timeout settings are those that the AWS
    /// SDK derives from `config`. This makes no network call.
    pub fn new(config: &SdkConfig) -> Self {
        let transport = Transport::direct(config);
        let is_for_tests = transport.sends_through(ENGINE) || transport.sends_through(INJECTOR);
        Self::with_transport(transport).hedging(!is_for_tests)
    }

    /// A client that sends through yours, so that whatever that does to a request or a reply takes
    /// effect: typed and HTTP interceptors, and mocks. It costs more than [`new`](Self::new).
    ///
    /// The SDK's own retries are off for item operations, since they could apply a write twice.
    pub fn from_sdk(client: aws_sdk_dynamodb::Client) -> Self {
        Self::with_transport(Transport::through(client))
    }

    /// The same client, which does or does not send a late read a second time and take the first
    /// answer. That adds at most 5% to its reads.
    ///
    /// It is on after [`new`](Self::new), but off after [`from_sdk`](Self::from_sdk), on the embedded
    /// engine and behind the fault injector, where tests count requests.
    #[must_use]
    pub fn hedging(&self, hedges: bool) -> Self {
        Self { hedges, ..self.clone() }
    }

    /// The same client, which also tells `observer` about each command when that has succeeded, failed
    /// or been dropped. It is called on the command's own task, so it should be quick.
    #[must_use]
    pub fn with_observer(&self, observer: impl Fn(&CommandEvent) + Send + Sync + 'static) -> Self {
        let observers =
            self.observers.iter().cloned().chain([Arc::new(observer) as Observer]).collect();
        Self { observers, ..self.clone() }
    }

    /// The same client, which also reports each command through the `metrics` crate.
    #[cfg(feature = "metrics")]
    #[must_use]
    pub fn with_metrics(&self) -> Self {
        crate::observe::metrics::describe();
        self.with_observer(crate::observe::metrics::record)
    }

    /// A client for one tenant. It shares this client's connections, but no credentials or keys.
    #[must_use]
    pub fn with_credentials(&self, provider: impl ProvideCredentials + 'static) -> Self {
        // In another account, a table of the same name is another table.
        let mut tenant = Self { facts: Arc::default(), ..self.clone() };
        tenant.transport =
            Arc::new(self.transport.with_credentials(SharedCredentialsProvider::new(provider)));
        tenant
    }

    /// Opens a table by its name or ARN. This makes no network call.
    pub fn table(&self, name: impl Into<String>) -> Table {
        let name = name.into();
        let name = if self.drops_arns { crate::schema::bare_name(&name).to_owned() } else { name };
        Table::new(self.clone(), name)
    }

    /// The AWS SDK's client, for whatever dynasharp does not cover.
    pub fn sdk(&self) -> &aws_sdk_dynamodb::Client {
        &self.transport.sdk
    }
}

#[cfg(feature = "embedded")]
impl Client {
    /// A client of a fresh, in-memory [`Engine`], which stops when the last clone is dropped.
    ///
    /// # Errors
    ///
    /// If the engine cannot start.
    pub async fn embedded() -> crate::Result<Self> {
        Engine::start(None, None).map(Self::of_engine)
    }

    /// As [`embedded`](Self::embedded), with the data kept in a SQLite file.
    ///
    /// # Errors
    ///
    /// If the file cannot be opened or the engine cannot start.
    pub async fn embedded_at(path: impl AsRef<std::path::Path>) -> crate::Result<Self> {
        Engine::start(Some(path.as_ref()), None).map(Self::of_engine)
    }

    pub(crate) fn of_engine(engine: Engine) -> Self {
        let client = Self::new(engine.config());
        Self { engine: Some(Arc::new(engine)), ..client }
    }

    /// The engine, if this is an embedded client.
    pub fn engine(&self) -> Option<&Engine> {
        self.engine.as_deref()
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("region", &self.sdk().config().region())
            .finish_non_exhaustive()
    }
}
