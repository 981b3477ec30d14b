//! How far a reader has come.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::SequenceNumber;

/// A place in a stream, after every change that has been handed out. It holds no item data.
/// Store it with serde once those changes are handled.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub(super) stream_arn: String,
    /// In seconds since 1970.
    pub(super) taken_at: i64,
    pub(super) shards: BTreeMap<String, Place>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Place {
    Oldest,
    /// At the shard's very first record, whose trimming must not pass unseen.
    At(SequenceNumber),
    /// At the shard's end as of this second, with no record seen yet to name the place by.
    Since(i64),
    After(SequenceNumber),
    Finished,
}
