//! A clock that a test moves.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use aws_smithy_async::time::TimeSource;
use aws_types::SdkConfig;

/// A clock that stands still until you move it. Expiry, stamps, receipts and leases go by it, and so does
/// the embedded engine. Clones share their time.
///
/// ```
/// use std::time::{Duration, SystemTime};
///
/// use dynasharp::prelude::*;
/// use dynasharp::testing::Clock;
///
/// #[derive(DynamoEntity)]
/// #[dynamo(partition_key = "LOGIN#{id}")]
/// struct Login { id: u32, #[dynamo(ttl)] until: SystemTime }
///
/// # #[tokio::main] async fn main() -> dynasharp::Result<()> {
/// let clock = Clock::new();
/// let table = Client::embedded_with_clock(&clock).await?.table("Logins");
/// table.create_table().including::<Login>().send().await?;
/// table.put(&Login { id: 1, until: clock.now() + Duration::from_secs(3600) }).send().await?;
///
/// clock.advance(Duration::from_secs(7200));
/// assert!(table.get(Login::key(1)).send().await?.is_none());
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Clock(Arc<Mutex<SystemTime>>);

impl Clock {
    /// A clock that shows the present time.
    pub fn new() -> Self {
        Self::at(SystemTime::now())
    }

    /// A clock that shows this time.
    pub fn at(time: impl Into<SystemTime>) -> Self {
        Self(Arc::new(Mutex::new(time.into())))
    }

    /// The time that it shows.
    pub fn now(&self) -> SystemTime {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Moves it forward.
    pub fn advance(&self, by: Duration) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) += by;
    }

    /// `config`, with its clients going by this clock. Its server keeps its own time.
    pub fn drive(&self, config: &SdkConfig) -> SdkConfig {
        config.to_builder().time_source(self.clone()).build()
    }
}

impl Default for Clock {
    fn default() -> Self {
        Self::new()
    }
}

impl TimeSource for Clock {
    fn now(&self) -> SystemTime {
        Self::now(self)
    }
}

#[cfg(feature = "embedded")]
impl crate::Client {
    /// As [`embedded`](Self::embedded), with the client and the engine going by a test's clock.
    ///
    /// # Errors
    ///
    /// If the engine cannot start.
    pub async fn embedded_with_clock(clock: &Clock) -> crate::Result<Self> {
        let time = aws_smithy_async::time::SharedTimeSource::new(clock.clone());
        crate::Engine::start(None, Some(time)).map(Self::of_engine)
    }
}
