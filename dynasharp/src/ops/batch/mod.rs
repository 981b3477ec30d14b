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

use crate::error::{Error, ErrorKind};

/// How long a request that is not full waits for an input that has paused.
const LINGER: Duration = Duration::from_millis(20);

#[derive(Default)]
struct Linger(Option<Pin<Box<Sleep>>>);

impl Linger {
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<()> {
        self.0.get_or_insert_with(|| Box::pin(sleep(LINGER))).as_mut().poll(context)
    }
}

fn unasked() -> Error {
    Error::new(ErrorKind::Unavailable, "the reply names a key that the request did not")
}
