//! `batch_get`.

use std::sync::Arc;
use std::task::Poll;

use futures_util::FutureExt;
use futures_util::stream::{self, BoxStream, FuturesOrdered, Stream, StreamExt, TryStreamExt};

use super::fetch::{Fetched, Keys, Options};
use crate::debug::opaque_debug;
use crate::entity::{Lookup, Readable};
use crate::error::Result;
use crate::observe::{Command, Subject};
use crate::ops::pace::Pace;
use crate::ops::request::{Settings, settings_methods};
use crate::ops::{Items, Table};

impl Table {
    /// Reads any number of items: one `Option` for each key, in order, repeats allowed. For several
    /// entities, make the keys with their set's [`key`](crate::DynamoEntitySet::key).
    pub fn batch_get<'a, K: Lookup>(
        &self,
        keys: impl IntoIterator<Item = K>,
    ) -> BatchGet<'a, K::Output> {
        // Gathered now, so that the iterator need not be `Send`.
        let requests = Keys::gather(self, stream::iter(keys)).collect::<Vec<_>>().now_or_never();
        BatchGet::new(self, stream::iter(requests.expect("an iterator never waits")).boxed())
    }

    /// As [`batch_get`](Self::batch_get), taking keys from a stream as they are needed.
    pub fn batch_get_stream<'a, K: Lookup + 'a>(
        &self,
        keys: impl Stream<Item = K> + Send + 'a,
    ) -> BatchGet<'a, K::Output> {
        BatchGet::new(self, Keys::gather(self, keys).boxed())
    }
}

/// A read of many items by their keys.
#[must_use = "a command does nothing until it is sent"]
pub struct BatchGet<'a, T> {
    keys: BoxStream<'a, Result<Keys>>,
    options: Options,
    concurrency: Option<usize>,
    settings: Settings,
    output: std::marker::PhantomData<fn() -> T>,
}

opaque_debug!(['a, T] BatchGet<'a, T>;);

impl<'a, T: Readable> BatchGet<'a, T> {
    fn new(table: &Table, keys: BoxStream<'a, Result<Keys>>) -> Self {
        let options = Options { table: table.clone(), consistent: false, include_expired: false };
        Self {
            keys,
            options,
            concurrency: None,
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

    /// The most requests in flight. By default it starts with 8, and goes up to 64 while the table
    /// keeps up.
    pub fn concurrency(mut self, requests: usize) -> Self {
        self.concurrency = Some(requests.max(1));
        self
    }

    /// Fetches only the fields of a projection.
    pub fn select<P: crate::DynamoProjection<Entity = T>>(self) -> BatchGet<'a, P> {
        let Self { keys, options, concurrency, settings, .. } = self;
        BatchGet { keys, options, concurrency, settings, output: std::marker::PhantomData }
    }

    fn chunks(self) -> impl Stream<Item = Result<Fetched<T>>> + Send + 'a {
        let pace = Pace::new(self.concurrency);
        let (options, session) = (self.options, self.settings.paced(&pace).start());
        let fetch = move |keys: Result<Keys>, pace: Arc<Pace>| {
            let (options, session) = (options.clone(), session.clone());
            async move {
                let fetched = match keys {
                    Ok(keys) => options.fetch(&session, &pace, keys).await,
                    Err(error) => Err(error),
                };
                fetched.map_err(|error| error.in_operation("BatchGetItem", options.table.name()))
            }
        };
        let (mut keys, mut flying) = (self.keys.fuse(), FuturesOrdered::new());
        stream::poll_fn(move |context| {
            while flying.len() < pace.window()
                && let Poll::Ready(Some(next)) = keys.poll_next_unpin(context)
            {
                flying.push_back(fetch(next, pace.clone()));
            }
            match flying.poll_next_unpin(context) {
                Poll::Ready(None) if !keys.is_done() => Poll::Pending,
                poll => poll,
            }
        })
    }

    /// Sends the command.
    ///
    /// # Errors
    ///
    /// If a key is not valid, a request fails, or an item does not fit `T`.
    pub async fn send(mut self) -> Result<Vec<Option<T>>> {
        self.begin().end_with(self.collect().await, |items| items.iter().flatten().count())
    }

    fn begin(&mut self) -> Command {
        self.settings.begin(&self.options.table, Subject::of("batch_get", T::MEMBERS))
    }

    async fn collect(self) -> Result<Vec<Option<T>>> {
        let (mut chunks, mut items) = (self.chunks(), Vec::new());
        while let Some(mut chunk) = chunks.try_next().await? {
            match chunk.failures.pop_first() {
                Some((_, error)) => return Err(error),
                None if items.is_empty() => items = chunk.items,
                None => items.append(&mut chunk.items),
            }
        }
        Ok(items)
    }

    /// The results as a stream, one for each key, in order.
    pub fn stream(mut self) -> Items<'a, Option<T>> {
        let results = |Fetched { items, mut failures }: Fetched<T>| {
            let result = |(at, item)| failures.remove(&at).map_or(Ok(item), Err);
            items.into_iter().enumerate().map(result).collect()
        };
        let until_failure = move |failed: &mut bool, chunk: Result<Fetched<T>>| {
            let go_on = !std::mem::replace(failed, chunk.is_err());
            let results = chunk.map_or_else(|error| vec![Err(error)], results);
            std::future::ready(go_on.then(|| stream::iter(results)))
        };
        Items(self.begin().follow(
            self.chunks().scan(false, until_failure).flatten().fuse().boxed(),
            Option::is_some,
        ))
    }
}
