//! The event with which Lambda delivers stream records, and the reply to it.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use super::change::{Image, Record, TTL_PRINCIPAL};
use super::{Change, SequenceNumber};
use crate::debug::opaque_debug;
use crate::entity::{Readable, Trust};
use crate::error::{Error, ErrorKind, Result};
use crate::value::Decoder;
use crate::value::json::Reader;

/// A Lambda event from a DynamoDB stream. Use it as a handler's `LambdaEvent<StreamEvent>`.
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
    /// [`ErrorKind::Decode`] if the text does not open an object with a list of `Records`.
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
        std::iter::from_fn(next)
            .filter_map(|record| record.flatten().and_then(Record::decode).transpose())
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

/// A position in an event's list of records.
struct Records<'a> {
    json: Reader<'a>,
    first: bool,
}

fn not_an_event(error: Error) -> Error {
    error.causing(ErrorKind::Decode, "the text is not a DynamoDB stream event")
}

/// Moves to the value of the open object's next `Records`. False if the object ends first.
fn find_records(json: &mut Reader<'_>, mut first: bool) -> Result<bool> {
    while let Some(name) = json.name(&mut first)? {
        if name == "Records" {
            return Ok(true);
        }
        json.skip()?;
    }
    Ok(false)
}

impl<'a> Records<'a> {
    fn open(event: &'a str) -> Result<Self> {
        let mut json = Reader::new(event.trim_start_matches('\u{feff}'));
        let mut open = || {
            json.expect("{")?;
            match find_records(&mut json, true)? && json.peek() == b'[' {
                true => json.expect("["),
                false => Err(Error::decode("it has no list of `Records`")),
            }
        };
        open().map_err(not_an_event)?;
        Ok(Self { json, first: true })
    }

    /// The outer error ends the event; the inner one is about one record.
    fn next<T: Readable>(&mut self, trust: Trust) -> Result<Option<Result<Record<'a, T>>>> {
        if !self.json.more(&mut self.first, "]").map_err(not_an_event)? {
            return self.close().map(|()| None).map_err(not_an_event);
        }
        let start = self.json;
        let record = parse(&mut self.json, trust);
        if record.is_err() {
            self.json = start;
            self.json.skip().map_err(not_an_event)?;
        }
        Ok(Some(record))
    }

    fn close(&mut self) -> Result<()> {
        match find_records(&mut self.json, false)? {
            true => Err(Error::decode("it has `Records` twice")),
            false => self.json.end(),
        }
    }
}

fn parse<'a, T: Readable>(json: &mut Reader<'a>, trust: Trust) -> Result<Record<'a, T>> {
    let mut record = Record::empty(trust);
    let parsed = json.object(|member, json| match member {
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
            if image.insert(Image::read(&mut input, trust)).failed() {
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
