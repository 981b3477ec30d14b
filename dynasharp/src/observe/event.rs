//! What an observer is told.

use std::time::Duration;

use crate::error::ErrorKind;

/// One command that has ended. It holds no key or value.
///
/// ```
/// # #[tokio::main] async fn main() -> dynasharp::Result<()> {
/// use dynasharp::prelude::*;
///
/// let (sender, events) = std::sync::mpsc::channel();
/// let client = Client::embedded().await?.with_observer(move |event| drop(sender.send(event.clone())));
/// let notes = client.table("Notes").with_partition_key("id");
/// notes.create_table().send().await?;
/// notes.put(&Item::new().with("id", "n1".to_owned())?).send().await?;
///
/// let put = events.try_iter().last().unwrap();
/// assert_eq!((put.verb, put.requests, put.capacity), ("put", 1, 1.0));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct CommandEvent {
    /// The method that made it, such as `get`, `query`, `modify` or `transact`.
    pub verb: &'static str,
    /// Its table, unless it has none or several.
    pub table: Option<String>,
    /// The index that it reads.
    pub index: Option<&'static str>,
    /// Its entity, unless it can have several.
    pub entity: Option<&'static str>,
    /// How it ended.
    pub outcome: CommandOutcome,
    /// From being sent until its end. For a stream that includes its consumer's time.
    pub duration: Duration,
    /// All its requests, retries and hedges included.
    pub requests: u64,
    /// The requests that were sent again after a failure.
    pub retries: u64,
    /// The reads that were sent again for being late.
    pub hedges: u64,
    /// How often a write or a closure started again, since an item was not as it had assumed.
    pub replans: u64,
    /// The requests that were throttled, wholly or in part.
    pub throttles: u64,
    /// The distinct reasons that DynamoDB gave, such as `IndexWriteKeyRangeThroughputExceeded`.
    pub throttling_reasons: Vec<String>,
    /// The capacity units that its successful requests consumed.
    pub capacity: f64,
    /// The bytes that a vector search is billed for.
    pub search_bytes: f64,
    /// The items that DynamoDB read for it, before any filter.
    pub items_read: u64,
    /// The items that a read gave to its caller or counted, or that `delete_all` deleted.
    pub items_returned: u64,
}

/// How a command ended.
///
/// ```
/// use dynasharp::{CommandEvent, CommandOutcome};
///
/// fn log_failures(event: &CommandEvent) {
///     if let CommandOutcome::Failed(kind) = event.outcome {
///         eprintln!("{} failed: {kind:?}", event.verb);
///     }
/// }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum CommandOutcome {
    /// It succeeded.
    Ok,
    /// It gave this error.
    Failed(ErrorKind),
    /// Your closure gave an error of its own.
    Refused,
    /// Its future or stream was dropped before the end.
    #[default]
    Dropped,
}

impl CommandOutcome {
    /// OpenTelemetry's `error.type`.
    pub(super) fn error_type(self) -> Option<String> {
        match self {
            Self::Ok => None,
            Self::Failed(kind) => Some(format!("{kind:?}")),
            other => Some(format!("{other:?}")),
        }
    }
}
