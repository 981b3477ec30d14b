//! The dynoxide emulator, on a thread of this process.

mod connections;

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::UNIX_EPOCH;

use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_sdk_dynamodb::config::{BehaviorVersion, Region};
use aws_smithy_async::time::SharedTimeSource;
use aws_types::SdkConfig;
use dynoxide::Database;
use futures_util::future::select;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use crate::error::{BoxError, Error, ErrorKind, Result};

/// A DynamoDB emulator on a loopback port, for tests and trials. It stops when dropped.
///
/// It checks no signatures, so any process on the machine can read and write it while it runs.
/// [`Client::embedded`](crate::Client::embedded) starts one for you.
pub struct Engine {
    database: Database,
    config: SdkConfig,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>, Arc<Handle>)>,
}

struct EngineClock(SharedTimeSource);

impl dynoxide::storage_backend::Clock for EngineClock {
    fn now_unix_secs(&self) -> u64 {
        self.now_unix_secs_f64() as u64
    }

    fn now_unix_secs_f64(&self) -> f64 {
        self.0.now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
    }
}

fn failed(error: impl Into<BoxError>) -> Error {
    Error::new(ErrorKind::Configuration, "the embedded engine failed").with_source(error)
}

impl Engine {
    /// `time` is a test's clock, for an engine in memory.
    pub(crate) fn start(path: Option<&Path>, time: Option<SharedTimeSource>) -> Result<Self> {
        let database = match (path, time.clone()) {
            (Some(path), _) => {
                Database::new(path.to_str().ok_or_else(|| failed("the path is not UTF-8"))?)
            }
            (None, Some(time)) => Database::memory_with_clock(Arc::new(EngineClock(time))),
            (None, None) => Database::memory(),
        };
        Self::serve(database.map_err(|error| failed(error.to_string()))?, time).map_err(failed)
    }

    /// The server has its own runtime, so it outlives the caller's and ignores its paused time.
    fn serve(database: Database, time: Option<SharedTimeSource>) -> std::io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let endpoint = format!("http://{}", listener.local_addr()?);
        let (stop, stopped) = oneshot::channel();
        let (report, reported) = std::sync::mpsc::channel();
        let served = database.clone();
        let run = move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let listener =
                runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
            Ok((runtime, listener))
        };
        let thread = std::thread::Builder::new().name("dynasharp-engine".into()).spawn(
            move || match run() {
                Ok((runtime, listener)) => {
                    drop(report.send(Ok(runtime.handle().clone())));
                    runtime.block_on(select(
                        Box::pin(dynoxide::server::serve_on(listener, served)),
                        stopped,
                    ));
                }
                Err(error) => drop(report.send(Err::<_, std::io::Error>(error))),
            },
        )?;
        let runtime = Arc::new(reported.recv().map_err(std::io::Error::other)??);
        // The default client would follow proxy variables, and load certificates.
        let http = aws_smithy_http_client::Builder::new().build_http();
        let mut config = SdkConfig::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::from_static("us-east-1"))
            .endpoint_url(endpoint)
            .credentials_provider(SharedCredentialsProvider::new(Credentials::new(
                "embedded", "embedded", None, None, "embedded",
            )))
            .http_client(connections::Connections {
                http,
                engine: Arc::downgrade(&runtime),
                time: time.clone(),
            });
        config.set_time_source(time);
        let config = config.build();
        Ok(Self { database, config, running: Some((stop, thread, runtime)) })
    }

    /// A configuration that reaches this engine, with dummy credentials.
    pub fn config(&self) -> &SdkConfig {
        &self.config
    }

    /// Deletes the items whose TTL has passed by the system's clock or the test's, as DynamoDB does in its own
    /// time, and gives their number. Streams show them as expired.
    ///
    /// # Errors
    ///
    /// If the engine's storage fails.
    pub fn sweep_expired(&self) -> Result<usize> {
        self.database.sweep_ttl().map_err(|error| failed(error.to_string()))
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // Joining closes the port and the file before the caller goes on.
        if let Some((stop, thread, runtime)) = self.running.take() {
            drop((stop, runtime));
            drop(thread.join());
        }
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Engine")
            .field("endpoint", &self.config.endpoint_url())
            .finish_non_exhaustive()
    }
}
