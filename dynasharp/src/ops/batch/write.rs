//! `batch_write`.

use std::borrow::Borrow;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::pin;
use std::task::{Context, Poll};

use futures_util::future::{Either, select};
use futures_util::stream::{self, FuturesUnordered, Stream, StreamExt};

use super::Linger;
use super::chunk::{Chunk, Done, Failure};
use crate::debug::opaque_debug;
use crate::entity::markers::{BatchDelete, BatchPut};
use crate::entity::{Item, Keyed, Lookup, Storable, Version};
use crate::error::{Details, Error, ErrorKind, KeyList, Result, Unwritten};
use crate::key::PrimaryKey;
use crate::observe::Subject;
use crate::ops::Table;
use crate::ops::pace::Pace;
use crate::ops::request::{Settings, settings_methods};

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
pub trait Batchable<V> {
    #[doc(hidden)]
    const IGNORES_VERSIONS: bool = false;
}
#[diagnostic::do_not_recommend]
impl Batchable<()> for Checked {}
// With one impl the compiler would infer `V` from it, and report a mismatch in place of our text.
#[diagnostic::do_not_recommend]
impl Batchable<std::convert::Infallible> for Checked {}
#[diagnostic::do_not_recommend]
impl<V: Version> Batchable<V> for Unchecked {
    const IGNORES_VERSIONS: bool = true;
}

/// What a batch can put: an entity or an entity set's value, or a reference to one.
///
/// ```
/// use dynasharp::prelude::*;
///
/// #[derive(DynamoEntity)]
/// #[dynamo(partition_key = "CAT#{name}")]
/// struct Cat { name: String }
///
/// #[derive(DynamoEntity)]
/// #[dynamo(partition_key = "DOG#{name}")]
/// struct Dog { name: String }
///
/// #[derive(DynamoEntitySet)]
/// enum Pet { Cat(Cat), Dog(Dog) }
///
/// # #[tokio::main] async fn main() -> dynasharp::Result<()> {
/// # let table = Client::embedded().await?.table("Pets");
/// # table.create_table().including::<Pet>().send().await?;
/// let pets = [Pet::Cat(Cat { name: "Tom".into() }), Pet::Dog(Dog { name: "Rex".into() })];
/// table.batch_write().put_all(&pets).send().await?;
/// assert_eq!(table.scan::<Pet>().count().await?, 2);
/// # Ok(()) }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an entity or an entity set",
    note = "derive `DynamoEntity` for it; a projection cannot be written"
)]
pub trait BatchItem {
    /// The entity or the entity set.
    type Stored: Storable;

    #[doc(hidden)]
    fn stored(&self) -> &Self::Stored;
}

#[diagnostic::do_not_recommend]
impl<T: Keyed + Borrow<T::Entity>> BatchItem for T {
    type Stored = T::Entity;

    #[inline(always)]
    fn stored(&self) -> &T::Entity {
        self.borrow()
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
            concurrency: None,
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
    inputs: Vec<(Box<Input<'a>>, bool)>,
    concurrency: Option<usize>,
    settings: Settings,
    versions: PhantomData<V>,
}

opaque_debug!(['a, V] BatchWrite<'a, V>;);

/// Adds its next put or delete to the chunk.
type Input<'a> =
    dyn FnMut(&mut Context<'_>, &mut Chunk<'_>) -> Poll<Option<Result<()>>> + Send + 'a;

type VersionOf<T> = <<T as BatchItem>::Stored as Storable>::StoredVersion;
type RulesOf<T> = <T as Storable>::StoredRules;

impl<'a, V> BatchWrite<'a, V> {
    settings_methods!();

    /// The most requests in flight. By default it starts with 8, and goes up to 64 while the table
    /// keeps up.
    pub fn concurrency(mut self, requests: usize) -> Self {
        self.concurrency = Some(requests.max(1));
        self
    }

    /// Accepts versioned entities from here on. Each replaces whatever version is stored, and
    /// gets a new first one.
    pub fn ignore_version(self) -> BatchWrite<'a, Unchecked> {
        let Self { table, inputs, concurrency, settings, .. } = self;
        BatchWrite { table, inputs, concurrency, settings, versions: PhantomData }
    }

    fn input<T>(
        mut self,
        input: impl Stream<Item = T> + Send + 'a,
        ends: bool,
        add: impl Fn(&mut Chunk<'_>, &T) -> Result<()> + Send + 'a,
    ) -> Self {
        let mut input = Box::pin(input);
        let next = move |context: &mut Context<'_>, chunk: &mut Chunk<'_>| {
            input.poll_next_unpin(context).map(|next| Some(add(chunk, &next?)))
        };
        self.inputs.push((Box::new(next), ends));
        self
    }

    /// Puts entities or an entity set's values, or references to them.
    #[doc(alias = "put")]
    pub fn put_all<T: BatchItem>(
        self,
        entities: impl IntoIterator<Item = T, IntoIter: Send + 'a>,
    ) -> Self
    where
        V: Batchable<VersionOf<T>>,
        RulesOf<T::Stored>: BatchPut,
    {
        self.input(stream::iter(entities), true, |chunk, entity: &T| {
            chunk.put(entity.stored(), V::IGNORES_VERSIONS)
        })
    }

    /// Puts the entities of a stream, holding only those of the requests in flight.
    pub fn put_stream<T: BatchItem>(self, entities: impl Stream<Item = T> + Send + 'a) -> Self
    where
        V: Batchable<VersionOf<T>>,
        RulesOf<T::Stored>: BatchPut,
    {
        self.input(entities, false, |chunk, entity: &T| {
            chunk.put(entity.stored(), V::IGNORES_VERSIONS)
        })
    }

    /// Deletes items by their keys.
    #[doc(alias = "delete")]
    pub fn delete_all<K: Lookup<Output: Storable>>(
        self,
        keys: impl IntoIterator<Item = K, IntoIter: Send + 'a>,
    ) -> Self
    where
        RulesOf<K::Output>: BatchDelete,
    {
        self.input(stream::iter(keys), true, |chunk, key| chunk.delete(key))
    }

    /// Deletes the items whose keys a stream yields.
    pub fn delete_stream<K: Lookup<Output: Storable>>(
        self,
        keys: impl Stream<Item = K> + Send + 'a,
    ) -> Self
    where
        RulesOf<K::Output>: BatchDelete,
    {
        self.input(keys, false, |chunk, key| chunk.delete(key))
    }

    /// Sends the command. `Ok` means that everything was written.
    ///
    /// # Errors
    ///
    /// The first failure, with [`Error::unwritten`] to say what is left.
    pub async fn send(mut self) -> Result<()> {
        self.settings.begin(&self.table, Subject::of("batch_write", &[])).end(self.run().await)
    }

    async fn run(self) -> Result<()> {
        let pace = &Pace::new(self.concurrency);
        let (table, session) = (&self.table, &self.settings.paced(pace).start());
        let mut run = Run {
            flying: FuturesUnordered::new(),
            pace,
            busy: <_>::default(),
            failure: None,
            unwritten: Unwritten::default(),
        };
        let (mut chunk, mut linger) = (Chunk::new(table, <_>::default()), Linger::default());
        for (mut input, ends) in self.inputs {
            loop {
                if run.failure.is_some() && !ends {
                    run.unwritten.stream_unread = true;
                    break;
                }
                let filling = poll_fn(|context| match fill(&mut chunk, &mut input, context) {
                    Poll::Pending if !chunk.is_empty() => linger.poll(context).map(|()| Stop::Full),
                    poll => poll,
                });
                let Some(stop) = run.meanwhile(session.in_time(filling)).await else { continue };
                match stop {
                    None => {
                        let message = "the time limit passed while waiting for input";
                        run.failure.get_or_insert_with(|| Error::new(ErrorKind::Timeout, message));
                    }
                    Some(Stop::Ended) => break,
                    Some(Stop::Full) => {
                        linger = Linger::default();
                        run.start(chunk.take(), |chunk| chunk.send(session, pace)).await
                    }
                    Some(Stop::Invalid(error)) => {
                        let key =
                            error.key().and_then(|key| Item::from(key.clone()).to_json().ok());
                        note(&mut run.unwritten.not_written, key);
                        run.unwritten.invalid_keys += usize::from(error.key().is_none());
                        run.failure.get_or_insert(error);
                    }
                }
            }
        }
        if !chunk.is_empty() {
            run.start(chunk, |chunk| chunk.send(session, pace)).await;
        }
        run.wait_while(|_| true).await;

        let Some(error) = run.failure else { return Ok(()) };
        let error = match (run.unwritten.unknown.is_empty(), error.kind()) {
            (true, _) | (_, ErrorKind::OutcomeUnknown) => error,
            _ => error.into_unknown_outcome(),
        };
        Err(error
            .in_operation("BatchWriteItem", table.name())
            .with(Details::Unwritten(run.unwritten)))
    }
}

fn note(list: &mut KeyList, keys: impl IntoIterator<Item: AsRef<[u8]>>) {
    keys.into_iter().for_each(|key| list.push(key.as_ref(), PrimaryKey::attributes_of));
}

enum Stop {
    Full,
    Ended,
    Invalid(Error),
}

fn fill(chunk: &mut Chunk<'_>, input: &mut Input<'_>, context: &mut Context<'_>) -> Poll<Stop> {
    while !chunk.is_full() {
        match std::task::ready!(input(context, chunk)) {
            Some(Ok(())) => {}
            Some(Err(error)) => return Poll::Ready(Stop::Invalid(error)),
            None => return Poll::Ready(Stop::Ended),
        }
    }
    Poll::Ready(Stop::Full)
}

struct Run<'p, F> {
    flying: FuturesUnordered<F>,
    pace: &'p Pace,
    /// The hashes of the keys that are in flight.
    busy: foldhash::HashSet<u64>,
    failure: Option<Error>,
    unwritten: Unwritten,
}

impl<F: Future<Output = Done>> Run<'_, F> {
    async fn start<'a>(&mut self, chunk: Chunk<'a>, send: impl FnOnce(Chunk<'a>) -> F) {
        // Requests in flight land in any order, so an earlier write of a key goes first.
        self.wait_while(|run| {
            run.flying.len() >= run.pace.window()
                || chunk.hashes().any(|hash| run.busy.contains(&hash))
        })
        .await;
        if self.failure.is_some() {
            return note(&mut self.unwritten.not_written, chunk.keys());
        }
        self.busy.extend(chunk.hashes());
        self.flying.push(send(chunk));
    }

    /// Keeps the requests going during `waiting`. `None` if one of them ends first.
    async fn meanwhile<T>(&mut self, waiting: impl Future<Output = T>) -> Option<T> {
        if self.flying.is_empty() {
            return Some(waiting.await);
        }
        match select(pin!(waiting), self.flying.next()).await {
            Either::Left((output, _)) => Some(output),
            Either::Right((done, _)) => {
                self.record(done);
                None
            }
        }
    }

    fn record(&mut self, done: Option<Done>) {
        let Some(Done { hashes, failure }) = done else { return };
        for hash in hashes {
            self.busy.remove(&hash);
        }
        if let Some(Failure { error, left, in_doubt }) = failure {
            let Unwritten { unknown, not_written, .. } = &mut self.unwritten;
            note(if in_doubt { unknown } else { not_written }, left);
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
