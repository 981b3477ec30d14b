//! The `query` and `scan` commands.

use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::stream::{self, BoxStream, Stream, StreamExt};

use smallvec::SmallVec;

use super::access::{Access, Consistent, Global, Local, Querying, Scanning, Whole};
use super::cursor::{Cursor, Position, foreign_cursor};
use super::fetch::{Lap, Row, send};
use super::lanes::Lanes;
use super::options::{Options, Source};
use super::pager::Pager;
use super::progress::Demand;
use super::{Index, Select};
use crate::debug::opaque_debug;
use crate::entity::{
    DynamoEntity, DynamoEntitySet, Envelope, Item, Readable, Scannable, SetMember, Trust,
};
use crate::error::{Error, Result};
use crate::expr::{Condition, Test};
use crate::observe::{Command, Subject};
use crate::ops::Table;
use crate::ops::pace::Pace;
use crate::ops::request::{Settings, settings_methods};
use crate::value::Decoder;

const DEFAULT_PAGE_REQUESTS: usize = 100;
const MAX_SEGMENTS: u32 = 1_000_000;

/// A query or a scan of the entity `E` that gives `T`s. `A` is the table or the kind of index. Name
/// it as [`Query`], [`GlobalQuery`] or [`Scan`].
#[must_use = "a command does nothing until it is sent"]
pub struct Read<E, T, A, M> {
    /// Boxed, since each builder method moves the command.
    pub(super) options: Box<Options>,
    pub(super) settings: Settings,
    types: PhantomData<fn(E, A, M) -> T>,
}

/// A read of one or more partitions, in sort order.
pub type Query<E, T = E, A = Local> = Read<E, T, A, Querying>;

/// A [`Query`] of a global index.
pub type GlobalQuery<E, T = E> = Query<E, T, Global>;

/// A read of the whole table or of an index, in no order.
pub type Scan<E, T = E, A = Local> = Read<E, T, A, Scanning>;

/// Some of a read's items.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page<T> {
    /// As many as were asked for, unless the read or its budget of requests has ended.
    pub items: Vec<T>,
    /// Where to go on, or `None` at the end. The last page may be empty.
    pub next: Option<Cursor>,
    /// For a query, where the page before this one is, in the same order. `None` on the first page,
    /// and for a scan.
    pub previous: Option<Cursor>,
}

impl<T> Default for Page<T> {
    fn default() -> Self {
        Self { items: Vec::new(), next: None, previous: None }
    }
}

/// A lazy stream of items. An item that cannot be decoded is an error, after which the stream goes
/// on; any other error is its last element.
#[must_use = "a stream does nothing until it is polled"]
pub struct Items<'a, T>(pub(crate) BoxStream<'a, Result<T>>);

impl<T> Items<'_, T> {
    /// The next element, with no trait to import.
    pub async fn next(&mut self) -> Option<Result<T>> {
        self.0.next().await
    }
}

impl<T> Stream for Items<'_, T> {
    type Item = Result<T>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        self.0.poll_next_unpin(context)
    }
}

opaque_debug! {
    [E, T, A, M] Read<E, T, A, M>;
    ['a, T] Items<'a, T>;
}

impl<E, T, A, M> Clone for Read<E, T, A, M> {
    fn clone(&self) -> Self {
        Self { options: self.options.clone(), settings: self.settings.clone(), types: PhantomData }
    }
}

impl Table {
    /// Reads a partition of the table or of an index, such as `Order::partition("alice")`.
    /// Items of other entities, and expired ones, are left out.
    pub fn query<S: Select>(&self, partition: S) -> Query<S::Entity, S::Entity, S::Access> {
        self.query_many([partition])
    }

    /// Reads several partitions of one index or of the table, merged in sort order.
    pub fn query_many<S: Select>(
        &self,
        partitions: impl IntoIterator<Item = S>,
    ) -> Query<S::Entity, S::Entity, S::Access> {
        let mut selections = SmallVec::new();
        let all_valid = partitions.into_iter().try_for_each(|partition| {
            partition.into_key_condition().selection.map(|selection| selections.push(selection))
        });
        self.read("query", all_valid.map(|()| Source::Query(selections)))
    }

    /// Reads every item of an entity or an entity set, which costs as much as reading the whole table.
    pub fn scan<T: Scannable>(&self) -> Scan<T::Filtered, T> {
        let is_set = T::Filtered::META.is_untyped() && !T::MEMBERS[0].entity.is_untyped();
        let table = if is_set { self.with_keys_of(T::MEMBERS[0].entity) } else { self.clone() };
        table.read("scan", Ok(Source::Scan { index: None, segments: 0..1, total: 1 }))
    }

    fn read<E: DynamoEntity, T, A, M>(
        &self,
        verb: &'static str,
        source: Result<Source>,
    ) -> Read<E, T, A, M> {
        let options = Options {
            table: self.clone(),
            verb,
            entity: E::META,
            source,
            filter: Test::TRUE,
            is_open: false,
            descending: false,
            consistent: false,
            include_expired: false,
            trust: Trust::default(),
            concurrency: 16,
            max_requests: None,
        };
        Read { options: Box::new(options), settings: Settings::default(), types: PhantomData }
    }
}

impl<E, T, A> Query<E, T, A> {
    /// Gives the items from the highest sort key down.
    pub fn descending(mut self) -> Self {
        self.options.descending = true;
        self
    }
}

impl<E, T, A> Scan<E, T, A> {
    fn segments(mut self, own: std::ops::Range<u32>, of: u32) -> Self {
        if own.is_empty() || own.end > of || of > MAX_SEGMENTS {
            self.options.source =
                Err(Error::request("a scan has 1 to 1,000,000 segments, numbered from 0"));
        } else if let Ok(Source::Scan { segments, total, .. }) = &mut self.options.source {
            if *total > 1 {
                self.options.source =
                    Err(Error::request("a scan takes `parallel` or `segment`, once"));
            } else {
                (*segments, *total) = (own, of);
            }
        }
        self
    }

    /// Splits the scan into segments that are read side by side, up to the concurrency.
    pub fn parallel(self, segments: u32) -> Self {
        self.segments(0..segments, segments)
    }

    /// Reads only segment `index`, from 0, of `total`, so that many machines can share a scan.
    pub fn segment(self, index: u32, total: u32) -> Self {
        self.segments(index..index.saturating_add(1), total)
    }
}

impl<E> Scan<E> {
    /// Scans an index instead of the table.
    pub fn index<A>(mut self, scanned: Index<E, A>) -> Scan<E, E, A> {
        if let Ok(Source::Scan { index, .. }) = &mut self.options.source {
            *index = Some(scanned.meta);
        }
        self.retyped()
    }
}

impl<E, T, A, M> Read<E, T, A, M> {
    fn retyped<F, U, B>(self) -> Read<F, U, B, M> {
        Read { options: self.options, settings: self.settings, types: PhantomData }
    }
}

impl<E: DynamoEntity, A: Access, M> Read<E, E, A, M> {
    /// Gives a projection of the entity, and fetches only its fields.
    pub fn select<P: crate::DynamoProjection<Entity = E>>(self) -> Read<E, P, A::Selected, M> {
        self.retyped()
    }

    /// Gives every member of an entity set. A filter, before or after this, tests all of them.
    pub fn of<S: DynamoEntitySet>(mut self) -> Read<Item, S, A::Selected, M> {
        self.options.is_open = true;
        if self.options.entity.is_untyped() {
            self.options.table = self.options.table.with_keys_of(S::MEMBERS[0].entity);
        }
        self.retyped()
    }
}

/// An item that is only counted.
struct Counted<T>(PhantomData<fn() -> T>);

impl<T: Readable> Readable for Counted<T> {
    const MEMBERS: &'static [SetMember] = T::MEMBERS;
    const CHECKS_KEYS: bool = false;

    fn read<'a>(_: usize, _: &mut Decoder<'a>, _: &mut Envelope<'a>) -> Result<Self> {
        Ok(Self(PhantomData))
    }
}

impl<E, T: Readable, A, M> Read<E, T, A, M> {
    settings_methods!();

    /// Keeps only the items for which the condition holds. Several are joined by `and`. DynamoDB
    /// still reads, and charges for, the others.
    pub fn filter(mut self, condition: Condition<E>) -> Self {
        self.options.filter = self.options.filter.and(condition.test);
        self
    }

    /// Sees every write that has finished, at twice the cost.
    pub fn consistent(mut self) -> Self
    where
        A: Consistent,
    {
        self.options.consistent = true;
        self
    }

    /// Also gives items whose TTL has passed.
    pub fn include_expired(mut self) -> Self {
        self.options.include_expired = true;
        self
    }

    /// Tells entities by their keys alone where an index does not project the discriminator.
    pub fn trust_key_shape(mut self) -> Self {
        self.options.trust.key_shape = true;
        self
    }

    /// Also gives items whose table key is spelled otherwise than their fields render it. Their own
    /// keys do not address them, so a `put` of one makes a second item.
    pub fn any_key_spelling(mut self) -> Self {
        self.options.trust.key_spelling = true;
        self
    }

    /// The most requests in flight for several partitions or segments, 16 by default.
    pub fn concurrency(mut self, requests: usize) -> Self {
        self.options.concurrency = requests.max(1);
        self
    }

    /// The most requests that one [`page`](Self::page) may make: by default 100, and one more for
    /// each further partition or segment.
    pub fn max_requests(mut self, requests: usize) -> Self {
        self.options.max_requests = Some(requests.max(1));
        self
    }

    #[inline]
    pub(super) fn begin(&mut self) -> Command {
        let index = self.options.index().ok().flatten().map(|index| index.name);
        self.settings.begin(
            &self.options.table,
            Subject { index, ..Subject::of(self.options.verb, T::MEMBERS) },
        )
    }

    /// Makes it bulk work, which outlasts throttling.
    pub(crate) fn paced(mut self) -> Self {
        self.settings = self.settings.paced(&Pace::new(None));
        self
    }

    pub(super) fn lanes(&self, counts: bool) -> Result<Lanes> {
        let lanes = self.options.lanes(T::MEMBERS, counts, &self.settings);
        lanes.map_err(|error| error.in_entity(self.options.entity.name))
    }

    /// `take` also learns how many matches to make room for.
    async fn each<U: Readable>(&self, counts: bool, mut take: impl FnMut(U, usize)) -> Result<()> {
        let lanes = self.lanes(counts)?.for_all_items();
        if lanes.lanes.len() == 1 {
            // With nothing to merge or hold back, items go from the reply straight to the caller.
            let (session, mut position) = (lanes.settings.start(), Position::Start);
            let mut lap = Lap::starting_at(Position::Start);
            while position != Position::End {
                let request = lanes.request(&session, (0, &position), None)?;
                let reply = send(&session, &lanes.table, request).await?;
                (position, _) = lanes.read(0, reply.as_ref(), |Row { item, room, .. }| {
                    item.map(|item| take(item, room))
                })?;
                lap.pass(&lanes, &position)?;
            }
            return Ok(());
        }
        let pager = Pager::new(lanes, None, usize::MAX)?;
        let mut pager = Box::new(if counts { pager.unordered() } else { pager });
        while let Some(item) = pager.next(Demand::All).await? {
            take(item?, 0);
        }
        Ok(())
    }

    /// The body of the first request, or `None` if nothing can match and none is needed.
    ///
    /// # Errors
    ///
    /// If the command is not valid.
    pub fn to_request_json(&self) -> Result<Option<String>> {
        let lanes = self.lanes(false)?.lanes;
        Ok(lanes
            .into_iter()
            .find_map(|lane| lane.body)
            .map(|body| self.settings.show(self.options.table.client(), body)))
    }

    /// The exact number of matches. It fetches their keys, and costs what reading them costs.
    ///
    /// # Errors
    ///
    /// If a request fails.
    pub async fn count(mut self) -> Result<u64> {
        let (command, mut count) = (self.begin(), 0);
        let counted = self.each::<Counted<T>>(true, |_, _| count += 1).await;
        command.end_with(counted, |()| count).map(|()| count as u64)
    }

    /// Every match, over as many pages as there are.
    ///
    /// # Errors
    ///
    /// [`Decode`](crate::ErrorKind::Decode) if any item does not fit `T`.
    pub async fn all(mut self) -> Result<Vec<T>>
    where
        A: Whole,
    {
        let mut items = Vec::new();
        let take = |item, room| {
            items.reserve(room);
            items.push(item);
        };
        let command = self.begin();
        command.end_with(self.each(false, take).await.map(|()| items), Vec::len)
    }

    /// The first match.
    ///
    /// # Errors
    ///
    /// As for [`all`](Self::all).
    pub async fn first(mut self) -> Result<Option<T>>
    where
        A: Whole,
    {
        let command = self.begin();
        let first = async {
            Pager::new(self.lanes(false)?, None, usize::MAX)?
                .next(Demand::Items(1))
                .await?
                .transpose()
        };
        command.end_with(first.await, |first| first.iter().count())
    }

    /// The next `size` matches after `cursor`, whatever the filter. After a page's `previous`, they are
    /// the last before that page.
    ///
    /// # Errors
    ///
    /// [`InvalidCursor`](crate::ErrorKind::InvalidCursor) if the cursor is from another read, and
    /// as for [`all`](Self::all).
    #[doc(alias = "limit", alias = "take")]
    pub async fn page(mut self, size: usize, cursor: Option<Cursor>) -> Result<Page<T>>
    where
        A: Whole,
    {
        self.begin().end_with(self.fill_page(size, cursor).await, |page| page.items.len())
    }

    async fn fill_page(mut self, size: usize, cursor: Option<Cursor>) -> Result<Page<T>> {
        if size == 0 {
            return Err(Error::request("a page holds at least one item"));
        }
        let budget = self.options.max_requests;
        let is_backward = cursor.as_ref().is_some_and(Cursor::is_backward);
        // The requests go the other way, but it is the same read.
        self.options.descending ^= is_backward;
        let lanes = self.lanes(false)?;
        self.options.descending ^= is_backward;
        if is_backward && !lanes.is_query {
            return Err(foreign_cursor());
        }
        let budget = budget.unwrap_or(DEFAULT_PAGE_REQUESTS + lanes.lanes.len().saturating_sub(1));
        let fingerprint = self.options.fingerprint(&lanes)?;
        let resumed = cursor.map(|cursor| cursor.positions(fingerprint)).transpose()?;
        let mut pager = Pager::new(lanes, resumed, budget)?;
        let mut items = Vec::with_capacity(size.min(1024));
        while items.len() < size
            && let Some(item) = pager.next(Demand::Items(size - items.len())).await?
        {
            items.push(item?);
        }
        let onward = Cursor::new(fingerprint, is_backward, &pager.positions()?)?;
        let back = Cursor::new(fingerprint, !is_backward, &pager.turns())?;
        if is_backward {
            items.reverse();
            return Ok(Page { items, next: back, previous: onward });
        }
        Ok(Page { items, next: onward, previous: back })
    }

    /// The matches as a stream, which holds up to two pages for each partition or running segment: once
    /// a quarter of the first has been taken, the next is fetched ahead.
    pub fn stream(mut self) -> Items<'static, T>
    where
        A: Whole,
    {
        let command = self.begin();
        let pager = self
            .lanes(false)
            .and_then(|lanes| Pager::new(lanes.for_all_items(), None, usize::MAX).map(Box::new));
        let advance = |state: Option<Result<Box<Pager<T>>>>| async move {
            let mut pager = match state? {
                Ok(state) => state,
                Err(error) => return Some((Err(error), None)),
            };
            match pager.next(Demand::Stream).await {
                Ok(item) => Some((item?, Some(Ok(pager)))),
                Err(error) => Some((Err(error), None)),
            }
        };
        Items(command.follow(stream::unfold(Some(pager), advance).fuse().boxed(), |_| true))
    }
}
