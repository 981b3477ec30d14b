//! `batch_get`.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::stream::{self, BoxStream, Stream, StreamExt, TryStreamExt};

use super::get::write_read_options;
use super::request::{Session, Settings, expiry_for, opaque_debug, read_reply, settings_methods};
use super::{Items, Table};
use crate::entity::{EntityMeta, Envelope, Found, Lookup, Readable};
use crate::error::{Error, ErrorKind, Result};
use crate::key::PrimaryKey;
use crate::transport::{Effect, Operation, backoff};
use crate::value::json::{self, Reader};
use crate::value::{Decoder, dynamic};

const MAX_KEYS: usize = 100;
pub(super) const DEFAULT_CONCURRENCY: usize = 8;

/// Paces the resending of work that DynamoDB left unprocessed.
#[derive(Default)]
pub(super) struct Resends {
    /// Replies in a row that processed nothing.
    stalls: u32,
}

impl Resends {
    pub(super) async fn pause(&mut self, session: &Session, made_progress: bool) -> Result<()> {
        self.stalls = if made_progress { 0 } else { self.stalls + 1 };
        if self.stalls >= 10 {
            return Err(Error::new(
                ErrorKind::Throttled,
                "ten replies in a row left all the work unprocessed",
            ));
        }
        session
            .pause(backoff(Duration::from_millis(50), self.stalls, Duration::from_secs(5)))
            .await;
        Ok(())
    }
}

impl Table {
    /// Reads any number of items: one `Option` for each key, in order, repeats allowed. For several
    /// entities, make the keys with their set's [`key`](crate::DynamoEntitySet::key).
    pub fn batch_get<'a, K: Lookup>(
        &self,
        keys: impl IntoIterator<Item = K>,
    ) -> BatchGet<'a, K::Output> {
        let meta = self.resolve(K::Output::MEMBERS[0].entity);
        let keys: Vec<_> = keys.into_iter().map(|key| key.stored_key(meta.clone()?)).collect();
        BatchGet::new(self, stream::iter(keys).boxed())
    }

    /// As [`batch_get`](Self::batch_get), taking keys from a stream as they are needed.
    pub fn batch_get_stream<'a, K: Lookup>(
        &self,
        keys: impl Stream<Item = K> + Send + 'a,
    ) -> BatchGet<'a, K::Output> {
        let meta = self.resolve(K::Output::MEMBERS[0].entity);
        BatchGet::new(self, keys.map(move |key| key.stored_key(meta.clone()?)).boxed())
    }
}

/// A read of many items by their keys.
#[must_use = "a command does nothing until it is sent"]
pub struct BatchGet<'a, T> {
    keys: BoxStream<'a, Result<PrimaryKey>>,
    options: Options,
    concurrency: usize,
    settings: Settings,
    output: std::marker::PhantomData<fn() -> T>,
}

opaque_debug!(['a, T] BatchGet<'a, T>;);

#[derive(Clone)]
struct Options {
    table: Table,
    consistent: bool,
    include_expired: bool,
}

impl<'a, T: Readable> BatchGet<'a, T> {
    fn new(table: &Table, keys: BoxStream<'a, Result<PrimaryKey>>) -> Self {
        let options = Options { table: table.clone(), consistent: false, include_expired: false };
        Self {
            keys,
            options,
            concurrency: DEFAULT_CONCURRENCY,
            settings: Settings::default(),
            output: std::marker::PhantomData,
        }
    }

    settings_methods!();

    /// Sees every write that has finished, at twice the cost.
    pub fn consistent(mut self) -> Self {
        self.options.consistent = true;
        self
    }

    /// Also returns items whose TTL has passed.
    pub fn include_expired(mut self) -> Self {
        self.options.include_expired = true;
        self
    }

    /// The most requests in flight, 8 by default.
    pub fn concurrency(mut self, requests: usize) -> Self {
        self.concurrency = requests.max(1);
        self
    }

    /// Fetches only the fields of a projection.
    pub fn select<P: crate::DynamoProjection<Entity = T>>(self) -> BatchGet<'a, P> {
        let Self { keys, options, concurrency, settings, .. } = self;
        BatchGet { keys, options, concurrency, settings, output: std::marker::PhantomData }
    }

    fn chunks(self) -> BoxStream<'a, Result<Vec<Result<Option<T>>>>> {
        let (options, session) = (self.options, self.settings.start());
        let fetch = move |keys| {
            let (options, session) = (options.clone(), session.clone());
            async move {
                options
                    .fetch(&session, keys)
                    .await
                    .map_err(|error| error.in_operation("BatchGetItem", options.table.name()))
            }
        };
        self.keys.chunks(MAX_KEYS).map(fetch).buffered(self.concurrency).boxed()
    }

    /// Sends the command.
    ///
    /// # Errors
    ///
    /// If a key is not valid, a request fails, or an item does not fit `T`.
    pub async fn send(self) -> Result<Vec<Option<T>>> {
        let (mut chunks, mut items) = (self.chunks(), Vec::new());
        while let Some(chunk) = chunks.try_next().await? {
            items.reserve(chunk.len());
            chunk.into_iter().try_for_each(|item| item.map(|item| items.push(item)))?;
        }
        Ok(items)
    }

    /// The results as a stream, one for each key, in order.
    pub fn stream(self) -> Items<'a, Option<T>> {
        let until_failure = |failed: &mut bool, chunk: Result<Vec<_>>| {
            let go_on = !std::mem::replace(failed, chunk.is_err());
            std::future::ready(
                go_on.then(|| stream::iter(chunk.unwrap_or_else(|error| vec![Err(error)]))),
            )
        };
        Items(self.chunks().scan(false, until_failure).flatten().fuse().boxed())
    }
}

impl Options {
    async fn fetch<T: Readable>(
        &self,
        session: &Session,
        keys: Vec<Result<PrimaryKey>>,
    ) -> Result<Vec<Result<Option<T>>>> {
        let keys: Vec<PrimaryKey> = keys.into_iter().collect::<Result<_>>()?;
        let meta = self.table.resolve(T::MEMBERS[0].entity)?;
        // Each key's last position, and for each position the one before it with the same key.
        let mut last: HashMap<&PrimaryKey, usize> = HashMap::with_capacity(keys.len());
        let earlier: Vec<Option<usize>> =
            keys.iter().enumerate().map(|(at, key)| last.insert(key, at)).collect();
        let mut pending: Vec<usize> = (0..keys.len()).filter(|at| earlier[*at].is_none()).collect();
        let mut results: Vec<Result<Option<T>>> = keys.iter().map(|_| Ok(None)).collect();
        let mut resends = Resends::default();
        loop {
            let body = self.body::<T>(pending.iter().map(|at| &keys[*at]))?;
            let reply =
                session.call(&self.table, Operation::BatchGetItem, body, Effect::Read).await?.body;
            let asked = std::mem::take(&mut pending).len();
            let position = |key: &PrimaryKey| last.get(key).copied().ok_or_else(unasked);
            let mut envelope =
                Envelope::new(T::MEMBERS, expiry_for::<T>(&self.table, self.include_expired));
            let mut key = keys[0].clone();
            read_reply(&reply, |member, json| match member {
                "Responses" => json.object(|_, json| {
                    json.array(|json| {
                        let (start, mut at) = (*json, None);
                        // A repeated key's item is decoded once for each, since `T` need not be `Clone`.
                        loop {
                            let mut input = Decoder::json_item(start);
                            let found = envelope.read(&mut input, |_, _| Ok(true))?;
                            *json = input.position();
                            let Found::Item(item) = found else { return Ok(()) };
                            let here = at.map_or_else(
                                || envelope.read_key(&mut key).and_then(|()| position(&key)),
                                Ok,
                            )?;
                            results[here] = item.map(Some);
                            at = earlier[here];
                            if at.is_none() {
                                return Ok(());
                            }
                        }
                    })
                }),
                "UnprocessedKeys" => json.object(|_, json| {
                    json.object(|member, json| match member {
                        "Keys" => json.array(|json| {
                            position(&read_key(meta, json)?).map(|at| pending.push(at))
                        }),
                        _ => json.skip(),
                    })
                }),
                _ => json.skip(),
            })?;
            drop(envelope);
            if pending.is_empty() {
                return Ok(results);
            }
            resends.pause(session, pending.len() < asked).await?;
        }
    }

    fn body<'k, T: Readable>(
        &self,
        keys: impl ExactSizeIterator<Item = &'k PrimaryKey>,
    ) -> Result<Vec<u8>> {
        let mut body = batch_opening(&self.table, 128 + 96 * keys.len());
        body.push(b'{');
        write_read_options(T::MEMBERS, self.consistent, &mut body)?;
        body.extend_from_slice(b"\"Keys\":[");
        for key in keys {
            key.write_json(&mut body)?;
            body.push(b',');
        }
        json::close(&mut body, b']');
        body.extend_from_slice(b"}},");
        Ok(body)
    }
}

/// A batch request's body, up to the table's work.
pub(super) fn batch_opening(table: &Table, capacity: usize) -> Vec<u8> {
    let mut body = Vec::with_capacity(table.name().len() + capacity);
    body.extend_from_slice(b"{\"RequestItems\":{");
    json::write_string(&mut body, table.name());
    body.push(b':');
    body
}

/// The key of the item or key at `json`.
pub(super) fn read_key(meta: &EntityMeta, json: &mut Reader<'_>) -> Result<PrimaryKey> {
    meta.stored_key(&dynamic::read_item(json)?)
}

pub(super) fn unasked() -> Error {
    Error::new(ErrorKind::Unavailable, "the reply names a key that the request did not")
}
