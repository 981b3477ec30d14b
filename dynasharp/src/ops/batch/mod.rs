//! `batch_get` and `batch_write`, and what they share.

mod chunk;
mod fetch;
mod get;
mod write;

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::time::{Sleep, sleep};

pub use get::BatchGet;
pub use write::{BatchItem, BatchWrite, Batchable, Checked, Unchecked};

use super::request::Session;
use crate::error::{Error, ErrorKind, Result};
use crate::transport::backoff;

const DEFAULT_CONCURRENCY: usize = 8;

/// How long a request that is not full waits for an input that has paused.
const LINGER: Duration = Duration::from_millis(20);

#[derive(Default)]
struct Linger(Option<Pin<Box<Sleep>>>);

impl Linger {
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<()> {
        self.0.get_or_insert_with(|| Box::pin(sleep(LINGER))).as_mut().poll(context)
    }
}

/// Paces the resending of work that DynamoDB left unprocessed.
#[derive(Default)]
struct Resends {
    /// Replies in a row that processed nothing.
    stalls: u32,
}

impl Resends {
    async fn pause(&mut self, session: &Session, made_progress: bool) -> Result<()> {
        self.stalls = if made_progress { 0 } else { self.stalls + 1 };
        if self.stalls >= 10 {
            let message = "ten replies in a row left all the work unprocessed";
            return Err(Error::new(ErrorKind::Throttled, message));
        }
        let wait = backoff(Duration::from_millis(50), self.stalls, Duration::from_secs(5));
        session.pause(wait).await;
        Ok(())
    }
}

fn unasked() -> Error {
    Error::new(ErrorKind::Unavailable, "the reply names a key that the request did not")
}
