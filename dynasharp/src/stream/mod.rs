//! A table's changes as entities, from Lambda events and from the Streams API.

mod change;
#[cfg(feature = "streams")]
mod checkpoint;
mod kinesis;
mod lambda;
#[cfg(feature = "streams")]
mod reader;
mod records;
#[cfg(feature = "streams")]
mod shards;

#[cfg(feature = "streams")]
pub use aws_sdk_dynamodbstreams as sdk;
pub use change::{Change, ChangeKind};
#[cfg(feature = "streams")]
pub use checkpoint::Checkpoint;
pub use lambda::{BatchResponse, StreamEvent};
#[cfg(feature = "streams")]
pub use reader::{Changes, ReadChanges};

pub use crate::error::SequenceNumber;
