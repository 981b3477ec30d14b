//! `batch_write`.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::marker::PhantomData;

use futures_util::future::{Either, select};
use futures_util::stream::{self, BoxStream, FuturesUnordered, Stream, StreamExt};

use super::Table;
use super::batch_get::{DEFAULT_CONCURRENCY, Resends, batch_opening, read_key, unasked};
use super::request::{Session, Settings, opaque_debug, read_reply, settings_methods};
use crate::entity::{DynamoEntity, EntityKey, EntityMeta, Keyed, Version};
use crate::error::{Error, ErrorKind, Result};
use crate::key::PrimaryKey;
use crate::transport::{Effect, Operation};
use crate::value::{Attributes, json};

const MAX_REQUESTS: usize = 25;
/// DynamoDB's 16 MB, less room for what surrounds the items.
const MAX_BYTES: usize = 16 * 1024 * 1024 - 4096;

/// A batch that refuses versioned entities.
#[derive(Debug)]
pub struct Checked;

/// A batch after [`ignore_version`](BatchWrite::ignore_version).
#[derive(Debug)]
pub struct Unchecked;

/// Batches that take entities whose version type is `V`.
#[diagnostic::on_unimplemented(
    message = "a batch cannot check this entity's version",
    note = "call `ignore_version()` first to overwrite whatever is stored, or use `put` or a transaction"
)]
pub trait Batchable<V> {}
#[diagnostic::do_not_recommend]
impl Batchable<()> for Checked {}
// With one impl the compiler would infer `V` from it, and report a mismatch in place of our text.
#[diagnostic::do_not_recommend]
impl Batchable<std::convert::Infallible> for Checked {}
#[diagnostic::do_not_recommend]
impl<V: Version> Batchable<V> for Unchecked {}

/// What a failed batch left undone: see [`Error::unwritten`].
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Unwritten {
    /// The keys of puts and deletes that were not applied.
    pub not_written: Vec<Attributes>,
    /// The keys of those that may or may not have been.
    pub unknown: Vec<Attributes>,
    /// The number of inputs that had no valid key, and so are in neither list.
    pub invalid_keys: usize,
    /// Whether a stream was left unread. What it had not yielded was not written either.
    pub stream_unread: bool,
}

impl Error {
    /// For a failed batch write, what was not written. All else was.
    pub fn unwritten(&self) -> Option<&Unwritten> {
        self.attachment()
    }
}

impl Table {
    /// Puts and deletes any number of items, of any entities, with no conditions and no order.
    /// For a repeated key the last one wins.
    pub fn batch_write<'a>(&self) -> BatchWrite<'a> {
        let settings = Settings::default();
        BatchWrite {
            table: self.clone(),
            inputs: Vec::new(),
            concurrency: DEFAULT_CONCURRENCY,
            settings,
            versions: PhantomData,
        }
    }
}

/// Many puts and deletes.
#[must_use = "a command does nothing until it is sent"]
pub struct BatchWrite<'a, V = Checked> {
    table: Table,
    /// Each input, and whether it is known to end.
    inputs: Vec<(BoxStream<'a, Result<Entry>>, bool)>,
    concurrency: usize,
    settings: Settings,
    versions: PhantomData<V>,
}

opaque_debug! {
    ['a, V] BatchWrite<'a, V>;
    [] Unwritten;
}

struct Entry {
    meta: &'static EntityMeta,
    key: PrimaryKey,
    /// The `PutRequest`'s item, or `None` for a delete.
    item: Option<Vec<u8>>,
}

fn put<E: DynamoEntity>(table: &Table, entity: &E) -> Result<Entry> {
    let (meta, mut item) = (table.resolve(E::META)?, Vec::with_capacity(1024));
    match table.append_item(entity, true, &mut item) {
        Ok((key, _)) => Ok(Entry { meta, key, item: Some(item) }),
        Err(error) => Err(meta
            .key_of(entity.fields())
            .iter()
            .map(PrimaryKey::to_attributes)
            .fold(error, Error::with_key)),
    }
}

fn delete<K: EntityKey>(table: &Table, key: &K) -> Result<Entry> {
    let meta = table.resolve(K::Entity::META)?;
    Ok(Entry { meta, key: meta.key_of(key.fields())?, item: None })
}

type VersionOf<K> = <<K as Keyed>::Entity as DynamoEntity>::Version;

impl<'a, V> BatchWrite<'a, V> {
    settings_methods!();

    /// The most requests in flight, 8 by default.
    pub fn concurrency(mut self, requests: usize) -> Self {
        self.concurrency = requests.max(1);
        self
    }

    /// Accepts versioned entities from here on. Each is stored with its own version plus one,
    /// whatever the stored version was.
    pub fn ignore_version(self) -> BatchWrite<'a, Unchecked> {
        let Self { table, inputs, concurrency, settings, .. } = self;
        BatchWrite { table, inputs, concurrency, settings, versions: PhantomData }
    }

    fn input<T>(
        mut self,
        input: impl Stream<Item = T> + Send + 'a,
        ends: bool,
        entry: impl Fn(&Table, &T) -> Result<Entry> + Send + 'a,
    ) -> Self {
        let table = self.table.clone();
        self.inputs.push((input.map(move |value| entry(&table, &value)).boxed(), ends));
        self
    }

    /// Puts entities, or references to them.
    pub fn put_all<T: Keyed + std::borrow::Borrow<T::Entity>>(
        self,
        entities: impl IntoIterator<Item = T, IntoIter: Send + 'a>,
    ) -> Self
    where
        V: Batchable<VersionOf<T>>,
    {
        self.input(stream::iter(entities), true, |table, entity: &T| put(table, entity.borrow()))
    }

    /// Puts the entities of a stream, holding only those of the requests in flight.
    pub fn put_stream<T: Keyed + std::borrow::Borrow<T::Entity>>(
        self,
        entities: impl Stream<Item = T> + Send + 'a,
    ) -> Self
    where
        V: Batchable<VersionOf<T>>,
    {
        self.input(entities, false, |table, entity: &T| put(table, entity.borrow()))
    }

    /// Deletes items by their keys.
    pub fn delete_all<K: EntityKey>(
        self,
        keys: impl IntoIterator<Item = K, IntoIter: Send + 'a>,
    ) -> Self {
        self.input(stream::iter(keys), true, |table, key| delete(table, key))
    }

    /// Deletes the items whose keys a stream yields.
    pub fn delete_stream<K: EntityKey>(self, keys: impl Stream<Item = K> + Send + 'a) -> Self {
        self.input(keys, false, |table, key| delete(table, key))
    }

    /// Sends the command. `Ok` means that everything was written.
    ///
    /// # Errors
    ///
    /// The first failure, with [`Error::unwritten`] to say what is left.
    pub async fn send(self) -> Result<()> {
        let (table, session) = (&self.table, &self.settings.start());
        let mut run = Run {
            flying: FuturesUnordered::new(),
            busy: HashSet::new(),
            failure: None,
            unwritten: Unwritten::default(),
        };
        let hasher = RandomState::new();
        let launch = |chunk: &mut Vec<(u64, Entry)>| {
            write_chunk(table, session, std::mem::replace(chunk, Vec::with_capacity(MAX_REQUESTS)))
        };
        let (mut chunk, mut bytes): (Vec<(u64, Entry)>, usize) =
            (Vec::with_capacity(MAX_REQUESTS), 0);
        for (mut input, ends) in self.inputs {
            loop {
                if run.failure.is_some() && !ends {
                    run.unwritten.stream_unread = true;
                    break;
                }
                let next = {
                    let waiting = std::pin::pin!(session.in_time(input.next()));
                    match run.flying.is_empty() {
                        true => waiting.await,
                        false => match select(waiting, run.flying.next()).await {
                            Either::Left((next, _)) => next,
                            Either::Right((done, _)) => {
                                run.record(done);
                                continue;
                            }
                        },
                    }
                };
                let Some(next) = next else {
                    run.failure.get_or_insert_with(|| {
                        Error::new(
                            ErrorKind::Timeout,
                            "the time limit passed while waiting for input",
                        )
                    });
                    continue;
                };
                let entry = match next {
                    None => break,
                    Some(Ok(entry)) => entry,
                    Some(Err(error)) => {
                        run.unwritten.not_written.extend(error.key().cloned());
                        run.unwritten.invalid_keys += usize::from(error.key().is_none());
                        run.failure.get_or_insert(error);
                        continue;
                    }
                };
                let (hash, len) =
                    (hasher.hash_one(&entry.key), entry.item.as_ref().map_or(20_000, Vec::len));
                if let Some(at) = chunk
                    .iter()
                    .position(|(other, earlier)| *other == hash && earlier.key == entry.key)
                {
                    chunk.swap_remove(at);
                    run.busy.remove(&hash);
                }
                if chunk.len() == MAX_REQUESTS
                    || bytes + len > MAX_BYTES
                    || chunk.iter().any(|(other, _)| *other == hash)
                {
                    run.wait_while(|run| run.flying.len() >= self.concurrency).await;
                    run.start(&mut chunk, launch);
                    bytes = 0;
                }
                // Requests in flight land in any order, so an earlier write of this key goes first.
                run.wait_while(|run| run.busy.contains(&hash)).await;
                run.busy.insert(hash);
                bytes += len;
                chunk.push((hash, entry));
            }
        }
        run.wait_while(|run| run.flying.len() >= self.concurrency).await;
        run.start(&mut chunk, launch);
        run.wait_while(|_| true).await;
        let Some(error) = run.failure else { return Ok(()) };
        let error = match (run.unwritten.unknown.is_empty(), error.kind()) {
            (true, _) | (_, ErrorKind::OutcomeUnknown) => error,
            _ => error.into_unknown_outcome(),
        };
        Err(error.in_operation("BatchWriteItem", table.name()).with_attachment(run.unwritten))
    }
}

struct Run<F> {
    flying: FuturesUnordered<F>,
    /// The hashes of the keys that are in flight or in the chunk being filled.
    busy: HashSet<u64>,
    failure: Option<Error>,
    unwritten: Unwritten,
}

struct Done {
    hashes: Vec<u64>,
    failure: Option<Failure>,
}

struct Failure {
    error: Error,
    left: Vec<(u64, Entry)>,
    /// Whether those may have been written.
    in_doubt: bool,
}

impl<F: Future<Output = Done>> Run<F> {
    fn start(
        &mut self,
        chunk: &mut Vec<(u64, Entry)>,
        launch: impl Fn(&mut Vec<(u64, Entry)>) -> F,
    ) {
        if self.failure.is_some() {
            for (hash, entry) in chunk.drain(..) {
                self.busy.remove(&hash);
                self.unwritten.not_written.push(entry.key.to_attributes());
            }
        } else if !chunk.is_empty() {
            self.flying.push(launch(chunk));
        }
    }

    fn record(&mut self, done: Option<Done>) {
        let Some(Done { hashes, failure }) = done else { return };
        for hash in hashes {
            self.busy.remove(&hash);
        }
        if let Some(Failure { error, left, in_doubt }) = failure {
            let list = if in_doubt {
                &mut self.unwritten.unknown
            } else {
                &mut self.unwritten.not_written
            };
            list.extend(left.iter().map(|(_, entry)| entry.key.to_attributes()));
            self.failure.get_or_insert(error);
        }
    }

    async fn wait_while(&mut self, must_wait: impl Fn(&Self) -> bool) {
        while !self.flying.is_empty() && must_wait(self) {
            let done = self.flying.next().await;
            self.record(done);
        }
    }
}

async fn write_chunk(table: &Table, session: &Session, mut entries: Vec<(u64, Entry)>) -> Done {
    let hashes = entries.iter().map(|(hash, _)| *hash).collect();
    let mut in_doubt = false;
    let result = write_all(table, session, &mut entries, &mut in_doubt).await;
    let failure = result.err().map(|error| {
        in_doubt |= error.kind() == ErrorKind::OutcomeUnknown;
        Failure { error, left: entries, in_doubt }
    });
    Done { hashes, failure }
}

/// Sends until `entries` is empty.
async fn write_all(
    table: &Table,
    session: &Session,
    entries: &mut Vec<(u64, Entry)>,
    in_doubt: &mut bool,
) -> Result<()> {
    let mut resends = Resends::default();
    loop {
        let bytes: usize =
            entries.iter().map(|(_, entry)| 32 + entry.item.as_ref().map_or(96, Vec::len)).sum();
        let mut body = batch_opening(table, bytes + 96);
        body.push(b'[');
        for (_, entry) in &*entries {
            match &entry.item {
                Some(item) => [b"{\"PutRequest\":{\"Item\":", &item[..]]
                    .iter()
                    .for_each(|part| body.extend_from_slice(part)),
                None => {
                    body.extend_from_slice(b"{\"DeleteRequest\":{\"Key\":");
                    entry.key.write_json(&mut body)?;
                }
            }
            body.extend_from_slice(b"}},");
        }
        json::close(&mut body, b']');
        body.extend_from_slice(b"},");
        let answer =
            session.call(table, Operation::BatchWriteItem, body, Effect::Repeatable).await?;
        *in_doubt |= answer.followed_doubt;

        let mut left = Vec::new();
        // Table, request, its kind, and the item or key.
        let parsed = read_reply(&answer.body, |member, json| match member {
            "UnprocessedItems" => json.object(|_, json| {
                json.array(|json| {
                    json.object(|_, json| {
                        json.object(|_, json| {
                            read_key(entries[0].1.meta, json).map(|key| left.push(key))
                        })
                    })
                })
            }),
            _ => json.skip(),
        });
        let all_known = left.iter().all(|key| entries.iter().any(|(_, entry)| entry.key == *key));
        parsed
            .and_then(|()| if all_known { Ok(()) } else { Err(unasked()) })
            .map_err(Error::into_unknown_outcome)?;
        let sent = entries.len();
        entries.retain(|(_, entry)| left.contains(&entry.key));
        if entries.is_empty() {
            return Ok(());
        }
        resends.pause(session, entries.len() < sent).await?;
    }
}
