//! Tables to test on, and the models that several topics share.

pub mod people;
pub mod shop;

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_sdk_dynamodb::config::retry::RetryConfig;
use aws_sdk_dynamodb::config::{BehaviorVersion, Region};
use aws_smithy_async::time::TimeSource;
use aws_types::SdkConfig;
use dynasharp::prelude::*;
use dynasharp::testing::{Fault, Faults};
use dynasharp::{Attributes, Error};
use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner};

#[derive(Clone, Copy, Debug)]
pub enum Sender {
    Direct,
    ThroughSdk,
}

pub const SENDERS: [Sender; 2] = [Sender::Direct, Sender::ThroughSdk];

impl Sender {
    pub fn client(self, config: &SdkConfig) -> Client {
        match self {
            Self::Direct => Client::new(config),
            Self::ThroughSdk => Client::from_sdk(aws_sdk_dynamodb::Client::new(config)),
        }
    }
}

/// The system clock, which a test can put forward.
#[derive(Clone, Debug, Default)]
pub struct Clock(Arc<AtomicU64>);

impl Clock {
    pub fn advance(&self, seconds: u64) {
        self.0.fetch_add(seconds, Ordering::Relaxed);
    }

    /// Now, in whole seconds, plus `seconds`.
    pub fn after(&self, seconds: i64) -> jiff::Timestamp {
        jiff::Timestamp::from_second(
            self.now().duration_since(UNIX_EPOCH).unwrap().as_secs() as i64 + seconds,
        )
        .unwrap()
    }
}

impl TimeSource for Clock {
    fn now(&self) -> SystemTime {
        SystemTime::now() + Duration::from_secs(self.0.load(Ordering::Relaxed))
    }
}

pub fn external_endpoint() -> Option<String> {
    std::env::var("DYNASHARP_TEST_ENDPOINT").ok()
}

/// Leaves the test, with the reason, where the server is not the embedded engine.
macro_rules! embedded_only {
    ($reason:literal) => {
        if $crate::support::external_endpoint().is_some() {
            return eprintln!("skipped on this endpoint: {}", $reason);
        }
    };
}
pub(crate) use embedded_only;

/// What a script in `tests` prints. `.ci/run` names its interpreter, and a moto server.
pub fn script(interpreter: &str, path: &str, arguments: &[&str]) -> Option<String> {
    let variable = format!("DYNASHARP_TEST_{interpreter}");
    let Some((interpreter, endpoint)) = std::env::var(&variable).ok().zip(external_endpoint())
    else {
        eprintln!("skipped: needs {variable} and DYNASHARP_TEST_ENDPOINT");
        return None;
    };
    let path = format!("{}/{path}", env!("CARGO_MANIFEST_DIR"));
    let output = std::process::Command::new(interpreter)
        .args([path, endpoint])
        .args(arguments)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Some(String::from_utf8(output.stdout).unwrap())
}

pub fn credentials(id: &str, secret: &str) -> SharedCredentialsProvider {
    SharedCredentialsProvider::new(Credentials::new(id, secret, None, None, "tests"))
}

/// Credentials come from three variables of our own, and never from the default chain.
pub fn external_config(endpoint: &str) -> SdkConfig {
    let variable = |name: &str| std::env::var(format!("DYNASHARP_TEST_{name}")).ok();
    let [id, secret] = ["ACCESS_KEY_ID", "SECRET_ACCESS_KEY"]
        .map(|name| variable(name).unwrap_or_else(|| "dummy".into()));
    SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::new(variable("REGION").unwrap_or_else(|| "us-east-1".into())))
        .credentials_provider(SharedCredentialsProvider::new(Credentials::new(
            id,
            secret,
            variable("SESSION_TOKEN"),
            None,
            "tests",
        )))
        .endpoint_url(endpoint)
        .build()
}

/// A table with a name of its own, behind a fault injector. It is deleted when dropped.
pub struct TestTable {
    table: Table,
    pub faults: Faults,
    pub clock: Clock,
    pub config: SdkConfig,
    /// The same table, with no injector and no log.
    pub beside: Table,
}

impl TestTable {
    /// Creates the table, and starts the log after that.
    pub async fn of<T: Readable>() -> Self {
        Self::new(Sender::Direct, &Schema::new().including::<T>()).await
    }

    pub async fn new(sender: Sender, schema: &Schema) -> Self {
        let this = Self::uncreated(sender).await;
        this.beside.create_table().schema(schema).wait_until_active().send().await.unwrap();
        this
    }

    /// `DYNASHARP_TEST_FROM_SDK` puts every table behind the SDK's own serializer and parser.
    pub async fn uncreated(sender: Sender) -> Self {
        let sender =
            std::env::var_os("DYNASHARP_TEST_FROM_SDK").map_or(sender, |_| Sender::ThroughSdk);
        let (server, config) = match external_endpoint().map(|endpoint| external_config(&endpoint))
        {
            Some(config) => (Client::new(&config), config),
            None => {
                let client = Client::embedded().await.unwrap();
                let config = client.engine().unwrap().config().clone();
                (client, config)
            }
        };
        let (faults, clock, name) =
            (Faults::new(), Clock::default(), format!("dynasharp-test-{:016x}", fastrand::u64(..)));
        let quick = RetryConfig::standard().with_initial_backoff(Duration::from_millis(2));
        let config = faults.in_front_of(
            &config.into_builder().time_source(clock.clone()).retry_config(quick).build(),
        );
        Self {
            table: sender.client(&config).table(&name),
            beside: server.table(name),
            faults,
            clock,
            config,
        }
    }

    /// Stores an item as other code would.
    pub async fn seed(&self, json: &str) {
        let request = self.beside.client().sdk().put_item().table_name(self.name());
        request.set_item(Some(item(json))).send().await.unwrap();
    }

    /// Every stored item, as the plain SDK reads it.
    pub async fn stored(&self) -> Vec<Attributes> {
        let pages = self
            .beside
            .client()
            .sdk()
            .scan()
            .table_name(self.name())
            .consistent_read(true)
            .into_paginator();
        pages.items().send().try_collect().await.unwrap()
    }

    /// Runs `other` once `command` has made its next request of this kind, and before that arrives.
    pub async fn overtaken<T, U>(
        &self,
        operation: &str,
        command: impl Future<Output = T>,
        other: impl Future<Output = dynasharp::Result<U>>,
    ) -> T {
        self.faults.script_for(operation, [Fault::Delay(Duration::from_millis(50))]);
        let mut command = std::pin::pin!(command);
        while self.faults.unused() > 0 {
            assert!(futures_util::FutureExt::now_or_never(&mut command).is_none());
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        other.await.unwrap();
        command.await
    }

    pub async fn only_item(&self) -> Attributes {
        let [item] = self.stored().await.try_into().unwrap();
        item
    }
}

impl Deref for TestTable {
    type Target = Table;

    fn deref(&self) -> &Table {
        &self.table
    }
}

impl Drop for TestTable {
    fn drop(&mut self) {
        let Some(endpoint) = external_endpoint() else { return };
        // The test's own runtime cannot be waited on from here.
        let table = Client::new(&external_config(&endpoint)).table(self.name());
        let delete = move || tokio::runtime::Runtime::new().unwrap().block_on(table.delete_table());
        drop(std::thread::spawn(delete).join());
    }
}

/// A table with no server, whose replies are scripted.
pub fn scripted(sender: Sender) -> (Table, Faults) {
    let faults = Faults::new();
    (sender.client(&faults.offline()).table("Shop"), faults)
}

pub fn item(json: &str) -> Attributes {
    Item::from_json(json).unwrap().into()
}

/// One spelling for equal items: attributes and set members sorted, numbers normalised.
pub fn canonical(item: &Attributes) -> String {
    Item::from(item.clone()).to_json().unwrap()
}

pub fn text(value: &str) -> AttributeValue {
    AttributeValue::S(value.into())
}

pub fn number(value: impl ToString) -> AttributeValue {
    AttributeValue::N(value.to_string())
}

/// The error, which must be of this kind and mention each of `parts`.
#[track_caller]
pub fn fails<T>(result: Result<T, Error>, kind: ErrorKind, parts: &[&str]) -> Error {
    let Err(error) = result else { panic!("expected {kind:?}, got success") };
    assert_eq!(error.kind(), kind, "{error:?} {:?}", error.detail());
    assert!(
        parts.iter().all(|part| error.to_string().contains(part)),
        "{parts:?} not all in: {error}"
    );
    error
}

/// A seeded property test.
#[track_caller]
pub fn for_all<S: Strategy>(cases: u32, strategy: S, check: impl Fn(S::Value)) {
    let config = Config {
        cases,
        failure_persistence: None,
        rng_seed: RngSeed::Fixed(20_270_102),
        ..Config::default()
    };
    let result = TestRunner::new(config).run(&strategy, |value| {
        check(value);
        Ok(())
    });
    if let Err(failure) = result {
        panic!("{failure}");
    }
}
