//! The event with which Lambda delivers stream records, and the reply to it.

use std::fmt::Display;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use super::records::Records;
use super::{Change, SequenceNumber};
use crate::debug::opaque_debug;
use crate::entity::{Readable, Trust};
use crate::error::Result;

/// A Lambda event from a DynamoDB stream, from Kinesis or from EventBridge Pipes. Use it as a handler's `LambdaEvent<StreamEvent>`.
#[derive(Clone)]
pub struct StreamEvent {
    json: String,
    trust: Trust,
}

opaque_debug!([] StreamEvent;);

impl<'de> Deserialize<'de> for StreamEvent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json: Box<str> = Box::<RawValue>::deserialize(deserializer)?.into();
        Self::from_json(json).map_err(serde::de::Error::custom)
    }
}

/// A handler's reply. With `ReportBatchItemFailures` on the event source mapping, Lambda delivers
/// again from the failed record on; without it, Lambda ignores the failure.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct BatchResponse {
    #[serde(rename = "batchItemFailures")]
    failures: Vec<Failure>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
struct Failure {
    #[serde(rename = "itemIdentifier")]
    sequence_number: SequenceNumber,
}

impl BatchResponse {
    /// Every record was handled.
    pub fn success() -> Self {
        Self::default()
    }

    /// The records before this one were handled.
    pub fn failed_at(sequence_number: SequenceNumber) -> Self {
        Self { failures: vec![Failure { sequence_number }] }
    }
}

impl StreamEvent {
    /// An event from its text, as a file or a runtime of your own has it. This spares the pass that
    /// serde makes over it, so damage further on is the last element of [`changes`](Self::changes).
    ///
    /// # Errors
    ///
    /// [`Decode`](crate::ErrorKind::Decode) unless the text is an object with a list of `Records`, a bare
    /// list of records, or one record.
    pub fn from_json(json: impl Into<String>) -> Result<Self> {
        let json = json.into();
        Records::open(&json)?;
        Ok(Self { json, trust: Trust::default() })
    }

    /// Tells entities by their keys alone in records with no image to show the discriminator.
    #[must_use]
    pub fn trust_key_shape(self) -> Self {
        Self { trust: Trust { key_shape: true, ..self.trust }, ..self }
    }

    /// Also gives items whose table key is spelled otherwise than their fields render it.
    #[must_use]
    pub fn any_key_spelling(self) -> Self {
        Self { trust: Trust { key_spelling: true, ..self.trust }, ..self }
    }

    /// The changes to items of `T`, in order. Records of other entities are left out. One that
    /// does not decode is an error with its [`sequence_number`](crate::Error::sequence_number).
    /// Damage to the JSON is an error with none, and is the last element.
    pub fn changes<T: Readable>(&self) -> impl Iterator<Item = Result<Change<T>>> {
        let mut records = Some(Records::open(&self.json).expect("`from_json` has opened it"));
        let next = move || {
            let next = records.as_mut()?.next(self.trust).transpose();
            if !matches!(next, Some(Ok(_))) {
                records = None;
            }
            next
        };
        std::iter::from_fn(next).filter_map(|change| change.flatten().transpose())
    }

    /// Passes each change to `handle` in order. Return the result from your handler: its error fails
    /// the invocation, and Lambda delivers the whole batch again.
    ///
    /// # Errors
    ///
    /// At the first change that fails or does not decode.
    pub async fn handle<T: Readable, E: Display, F: Future<Output = Result<(), E>>>(
        &self,
        handle: impl FnMut(Change<T>) -> F,
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        match self.first_failure(handle).await {
            Some((at, error)) => {
                Err(format!("the stream record `{at}` was not handled: {error}").into())
            }
            None => Ok(()),
        }
    }

    /// As [`handle`](Self::handle), but the reply names the failed record, so that only it and the later
    /// ones come again. Only for an event source mapping with `ReportBatchItemFailures`: any other
    /// takes the reply for success, and drops them.
    pub async fn handle_reporting_batch_item_failures<
        T: Readable,
        E: Display,
        F: Future<Output = Result<(), E>>,
    >(
        &self,
        handle: impl FnMut(Change<T>) -> F,
    ) -> BatchResponse {
        let Some((at, error)) = self.first_failure(handle).await else {
            return BatchResponse::success();
        };
        tracing::error!(sequence_number = at.as_str(), error, "a stream record was not handled");
        BatchResponse::failed_at(at)
    }

    async fn first_failure<T: Readable, E: Display, F: Future<Output = Result<(), E>>>(
        &self,
        mut handle: impl FnMut(Change<T>) -> F,
    ) -> Option<(SequenceNumber, String)> {
        for change in self.changes() {
            return Some(match change {
                Ok(change) => match (change.sequence_number.clone(), handle(change).await) {
                    (_, Ok(())) => continue,
                    (at, Err(error)) => (at, error.to_string()),
                },
                // Lambda takes an empty identifier for a failure of the whole batch.
                Err(error) => (
                    error.sequence_number().cloned().unwrap_or(SequenceNumber(String::new())),
                    error.to_string(),
                ),
            });
        }
        None
    }
}
