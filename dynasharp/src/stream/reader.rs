//! Reads a table's whole stream in one process.

use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use aws_sdk_dynamodbstreams::types::{self as streams, AttributeValue as Streamed};
use futures_util::stream::{self, BoxStream, Stream, StreamExt};

use super::change::{Image, Record, TTL_PRINCIPAL};
use super::checkpoint::Place;
use super::shards::{Event, Shards, sequence_number, trimmed};
use super::{Change, Checkpoint};
use crate::debug::opaque_debug;
use crate::entity::{Readable, Trust};
use crate::error::{Error, ErrorKind, Result};
use crate::ops::{Table, time_limited};
use crate::value::{Attributes, Decoder, Value};

const RETENTION_SECONDS: i64 = 24 * 3600;

impl Table {
    /// Reads the changes to the items of an entity or entity set, from the oldest record on.
    ///
    /// Delivery is at least once, and in order for each item.
    pub fn changes<T: Readable>(&self) -> ReadChanges<T> {
        ReadChanges {
            table: self.clone(),
            from_now: false,
            trust: Trust::default(),
            checkpoint: None,
            client: None,
            timeout: Duration::MAX,
            output: PhantomData,
        }
    }
}

/// A reader that has not started.
#[must_use = "a command does nothing until it is started"]
pub struct ReadChanges<T> {
    table: Table,
    from_now: bool,
    trust: Trust,
    checkpoint: Option<Checkpoint>,
    client: Option<aws_sdk_dynamodbstreams::Client>,
    timeout: Duration,
    output: PhantomData<fn() -> T>,
}

/// A table's changes. It ends only once the stream is disabled, or after a
/// [`StreamTrimmed`](ErrorKind::StreamTrimmed) error; after any other error it goes on.
#[must_use = "a stream does nothing until it is polled"]
pub struct Changes<T> {
    changes: BoxStream<'static, Result<Change<T>>>,
    checkpoint: Arc<Mutex<Checkpoint>>,
}

opaque_debug! {
    [T] ReadChanges<T>;
    [T] Changes<T>;
}

impl<T: Readable> ReadChanges<T> {
    /// Starts with what is written after [`start`](Self::start) returns.
    pub fn from_now(self) -> Self {
        Self { from_now: true, checkpoint: None, ..self }
    }

    /// Goes on after a checkpoint.
    pub fn from_checkpoint(self, checkpoint: Checkpoint) -> Self {
        Self { from_now: false, checkpoint: Some(checkpoint), ..self }
    }

    /// Tells entities by their keys alone in records with no image to show the discriminator.
    pub fn trust_key_shape(self) -> Self {
        Self { trust: Trust { key_shape: true, ..self.trust }, ..self }
    }

    /// Also gives items whose table key is spelled otherwise than their fields render it.
    pub fn any_key_spelling(self) -> Self {
        Self { trust: Trust { key_spelling: true, ..self.trust }, ..self }
    }

    /// Uses this Streams client. A dynasharp client made with `from_sdk` needs one.
    pub fn with_client(self, client: aws_sdk_dynamodbstreams::Client) -> Self {
        Self { client: Some(client), ..self }
    }

    /// Bounds [`start`](Self::start).
    pub fn timeout(self, limit: Duration) -> Self {
        Self { timeout: limit, ..self }
    }

    /// Finds the stream and its shards.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::StreamTrimmed`] if changes after the checkpoint are gone, and
    /// [`ErrorKind::InvalidCursor`] if it is from another stream.
    pub async fn start(self) -> Result<Changes<T>> {
        let table = self.table.clone();
        time_limited(self.timeout, self.open())
            .await
            .map_err(|error| error.in_operation("DescribeStream", table.name()))
    }

    async fn open(self) -> Result<Changes<T>> {
        let transport = &self.table.client().transport;
        let client = self
            .client
            .or_else(|| transport.shared_config.as_ref().map(aws_sdk_dynamodbstreams::Client::new));
        let client = client.ok_or_else(|| {
            Error::new(
                ErrorKind::Configuration,
                "a client made with `from_sdk` needs `with_client` to read a stream",
            )
        })?;
        let arn = self.table.describe().await?.latest_stream_arn;
        let arn = arn.ok_or_else(|| {
            Error::request("the table has no stream; create or apply it with `stream(view)`")
        })?;
        let now = transport.now().seconds;
        let known = match self.checkpoint {
            Some(checkpoint) if checkpoint.stream_arn != arn => {
                return Err(Error::new(
                    ErrorKind::InvalidCursor,
                    "the checkpoint is from another stream than the table's present one",
                ));
            }
            Some(checkpoint) if now.saturating_sub(checkpoint.taken_at) >= RETENTION_SECONDS => {
                return Err(trimmed("the checkpoint is older than that"));
            }
            checkpoint => checkpoint.map(|checkpoint| checkpoint.shards).unwrap_or_default(),
        };
        let shards =
            Shards::open(self.table, client, arn.clone(), &known, self.from_now.then_some(now))
                .await?;
        let checkpoint = Arc::new(Mutex::new(Checkpoint {
            stream_arn: arn,
            taken_at: now,
            shards: shards.places(),
        }));
        let trust = self.trust;
        let advance = move |state: Option<(Shards, Arc<Mutex<Checkpoint>>)>| async move {
            let (mut shards, checkpoint) = state?;
            let change = loop {
                let event = match shards.next().await {
                    Ok(event) => event?,
                    Err(error) if error.kind() == ErrorKind::StreamTrimmed => {
                        return Some((
                            Err(error.in_operation("GetRecords", shards.table.name())),
                            None,
                        ));
                    }
                    Err(error) => break Err(error.in_operation("GetRecords", shards.table.name())),
                };
                let mut checkpoint = checkpoint.lock().unwrap_or_else(PoisonError::into_inner);
                checkpoint.taken_at = shards.table.client().transport.now().seconds;
                match event {
                    Event::Moved(shard, place) => drop(checkpoint.shards.insert(shard, place)),
                    Event::Gone(shard) => drop(checkpoint.shards.remove(&shard)),
                    Event::Record(shard, record) => {
                        checkpoint.shards.insert(shard, Place::After(sequence_number(&record)));
                        if let Some(change) = decode(*record, trust).transpose() {
                            break change;
                        }
                    }
                    Event::Idle => {}
                }
            };
            Some((change, Some((shards, checkpoint))))
        };
        Ok(Changes {
            changes: stream::unfold(Some((shards, checkpoint.clone())), advance).fuse().boxed(),
            checkpoint,
        })
    }
}

impl<T> Changes<T> {
    /// Waits for the next change. It is safe to cancel, as with a timeout.
    pub async fn next(&mut self) -> Option<Result<Change<T>>> {
        self.changes.next().await
    }

    /// The place after the last change, or undecodable record, that was handed out.
    pub fn checkpoint(&self) -> Checkpoint {
        self.checkpoint.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl<T> Stream for Changes<T> {
    type Item = Result<Change<T>>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.changes.poll_next_unpin(context)
    }
}

fn decode<T: Readable>(record: streams::Record, trust: Trust) -> Result<Option<Change<T>>> {
    let sequence_number = sequence_number(&record).0;
    let body = record.dynamodb.unwrap_or_else(|| streams::StreamRecord::builder().build());
    let [keys, old, new] =
        [body.keys, body.old_image, body.new_image].map(|image| image.map(attributes));
    Record {
        event: record.event_name.as_ref().map_or("", |name| name.as_str()).into(),
        // Only TTL deletes have an identity. The SDK reads it as empty where it is spelled as in Lambda.
        by_ttl: record.user_identity.is_some_and(|identity| {
            identity.principal_id().is_none_or(|principal| principal == TTL_PRINCIPAL)
        }),
        trust,
        keys: keys.as_ref().map(Decoder::item),
        old: old.map(|item| Image::read(&mut Decoder::item(&item), trust)),
        new: new.map(|item| Image::read(&mut Decoder::item(&item), trust)),
        time: body.approximate_creation_date_time.map_or(0.0, |time| time.as_secs_f64()),
        sequence_number,
    }
    .decode()
}

/// The Streams SDK has its own copy of the attribute value type.
fn attributes(image: std::collections::HashMap<String, Streamed>) -> Attributes {
    image.into_iter().map(|(name, streamed)| (name, value(streamed))).collect()
}

fn value(streamed: Streamed) -> Value {
    match streamed {
        Streamed::S(text) => Value::S(text),
        Streamed::N(text) => Value::N(text),
        Streamed::B(blob) => Value::B(blob),
        Streamed::Bool(flag) => Value::Bool(flag),
        Streamed::L(list) => Value::L(list.into_iter().map(value).collect()),
        Streamed::M(map) => Value::M(attributes(map)),
        Streamed::Ss(set) => Value::Ss(set),
        Streamed::Ns(set) => Value::Ns(set),
        Streamed::Bs(set) => Value::Bs(set),
        _ => Value::Null(true),
    }
}
