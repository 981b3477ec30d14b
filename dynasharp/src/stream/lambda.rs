//! The event with which Lambda delivers stream records, and the reply to it.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::change::{Image, Record, TTL_PRINCIPAL};
use super::{Change, SequenceNumber};
use crate::debug::opaque_debug;
use crate::entity::Readable;
use crate::error::{ErrorKind, Result};
use crate::value::Decoder;
use crate::value::json::Reader;

/// A Lambda event from a DynamoDB stream. Use it as a handler's `LambdaEvent<StreamEvent>`.
#[derive(Clone, Deserialize)]
pub struct StreamEvent {
    #[serde(rename = "Records")]
    records: Vec<Box<RawValue>>,
    #[serde(skip)]
    trusts_key_shape: bool,
}

opaque_debug!([] StreamEvent;);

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
    /// Tells entities by their keys alone in records with no image to show the discriminator.
    #[must_use]
    pub fn trust_key_shape(self) -> Self {
        Self { trusts_key_shape: true, ..self }
    }

    /// The changes to items of `T`, in order. Records of other entities are left out. One that
    /// does not decode is an error with its [`sequence_number`](crate::Error::sequence_number).
    pub fn changes<T: Readable>(&self) -> impl Iterator<Item = Result<Change<T>>> {
        self.records.iter().filter_map(|record| {
            parse(record.get(), self.trusts_key_shape).and_then(Record::decode).transpose()
        })
    }

    /// Passes each change to `handle` in order, and stops at the first that fails or does not
    /// decode. That is logged, and the reply makes Lambda deliver it again.
    pub async fn handle<T: Readable, E: std::fmt::Display, F: Future<Output = Result<(), E>>>(
        &self,
        mut handle: impl FnMut(Change<T>) -> F,
    ) -> BatchResponse {
        for change in self.changes() {
            let (at, error) = match change {
                Ok(change) => match (change.sequence_number.clone(), handle(change).await) {
                    (_, Ok(())) => continue,
                    (at, Err(error)) => (at, error.to_string()),
                },
                // Lambda takes an empty identifier for a failure of the whole batch.
                Err(error) => (
                    error.sequence_number().cloned().unwrap_or(SequenceNumber(String::new())),
                    error.to_string(),
                ),
            };
            tracing::error!(
                sequence_number = at.as_str(),
                error,
                "a stream record was not handled"
            );
            return BatchResponse::failed_at(at);
        }
        BatchResponse::success()
    }
}

fn parse<T: Readable>(text: &str, trusts_key_shape: bool) -> Result<Record<'_, T>> {
    let mut record = Record::empty(trusts_key_shape);
    let parsed = Reader::new(text).object(|member, json| match member {
        "eventName" => json.string().map(|name| record.event = name),
        "userIdentity" => json.object(|member, json| match member {
            "principalId" | "PrincipalId" => {
                json.string().map(|principal| record.by_ttl = principal == TTL_PRINCIPAL)
            }
            _ => json.skip(),
        }),
        "dynamodb" => json.object(|member, json| {
            // Some writers of events give an empty object for an image that is not there.
            let mut ahead = *json;
            if ahead.eat("{") && ahead.peek() == b'}' {
                return json.skip();
            }
            let mut input = Decoder::json_item(*json);
            let image = match member {
                "Keys" => {
                    record.keys = Some(input);
                    return json.skip();
                }
                "OldImage" => &mut record.old,
                "NewImage" => &mut record.new,
                "SequenceNumber" => {
                    return json
                        .string()
                        .map(|number| record.sequence_number = number.into_owned());
                }
                "ApproximateCreationDateTime" => {
                    return json.float().map(|seconds| record.seconds = seconds);
                }
                _ => return json.skip(),
            };
            if image.insert(Image::read(&mut input)).failed() {
                return json.skip();
            }
            *json = input.position();
            Ok(())
        }),
        _ => json.skip(),
    });
    parsed.map(|()| record).map_err(|error| {
        error.causing(ErrorKind::Decode, "the event holds a record that is not DynamoDB's")
    })
}
