//! `delete_all`: deletes each match of a query, on the condition that it still is one.

use std::marker::PhantomData;
use std::sync::OnceLock;

use futures_util::stream::{self, StreamExt};

use super::Query;
use super::lanes::Lanes;
use super::pager::Pager;
use super::progress::Demand;
use super::projection::key_fields;
use crate::entity::{Envelope, Found, Readable, SetMember};
use crate::error::{Error, ErrorKind, Result};
use crate::expr::{RawPath, Test};
use crate::ops::pace::Pace;
use crate::ops::request::Session;
use crate::ops::write::{Run, Write};
use crate::value::{Attributes, Decoder};
use crate::write::{Intent, Verb};

/// How often an item may move within the query's range before its delete gives up.
const MAX_MOVES: usize = 100;

/// A match, with the attributes that made it one.
struct Match<T> {
    member: usize,
    item: Attributes,
    read: PhantomData<fn() -> T>,
}

impl<T: Readable> Readable for Match<T> {
    const MEMBERS: &'static [SetMember] = T::MEMBERS;
    const CHECKS_KEYS: bool = false;

    fn read<'a>(member: usize, _: &mut Decoder<'a>, envelope: &mut Envelope<'a>) -> Result<Self> {
        Ok(Self { member, item: envelope.attributes()?, read: PhantomData })
    }
}

impl<E, T: Readable, A> Query<E, T, A> {
    /// Deletes every match, and gives how many there were. Each item is deleted by itself, with its
    /// claims, and is spared if it no longer matches by then. A global index may lag behind the table,
    /// and so leave out an item that was just written.
    ///
    /// ```
    /// use dynasharp::prelude::*;
    ///
    /// #[derive(DynamoEntity)]
    /// #[dynamo(partition_key = "LOG#{job}", sort_key = "LINE#{number}")]
    /// struct Line { job: String, number: u32 }
    ///
    /// # #[tokio::main] async fn main() -> dynasharp::Result<()> {
    /// # let table = Client::embedded().await?.table("Logs");
    /// # table.create_table().including::<Line>().send().await?;
    /// table.batch_write().put_all((0..10).map(|number| Line { job: "a".into(), number })).send().await?;
    /// assert_eq!(table.query(Line::partition("a").number().lt(4)).delete_all().await?, 4);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// If a request fails. Some items may have been deleted; call it again to finish.
    pub async fn delete_all(mut self) -> Result<u64> {
        self.options.verb = "delete_all";
        self.begin().end_with(self.delete_matches().await, |count| *count as usize)
    }

    async fn delete_matches(mut self) -> Result<u64> {
        self.options.consistent = self.options.index()?.is_none_or(|index| !index.is_global);
        let (lanes, session) = (&self.lanes(true)?, &self.settings.paced(&Pace::new(None)).start());
        let pager = Box::new(
            Pager::<Match<T>>::new(self.clone().paced().lanes(true)?, None, usize::MAX)?
                .unordered(),
        );
        let (filter, stop) = (&self.options.filter, &OnceLock::new());
        let matches = stream::unfold(pager, |mut pager| async move {
            stop.get().is_none().then_some(())?;
            let next = pager.next(Demand::All).await.and_then(Option::transpose);
            Some((next.map_err(|error| stop.set(error)).ok()??, pager))
        });
        // Requests in flight are awaited, so that none lands after an error.
        let deletes = matches.boxed().map(|found| delete(lanes, filter, session, found));
        let mut deletes = deletes.buffer_unordered(lanes.concurrency).boxed();
        let (mut count, mut doubt) = (0, None);
        while let Some(deleted) = deletes.next().await {
            match deleted {
                Ok(deleted) => count += u64::from(deleted),
                Err(error) if error.kind() == ErrorKind::OutcomeUnknown => doubt = Some(error),
                Err(error) => drop(stop.set(error)),
            }
        }
        match (stop.get().cloned(), doubt) {
            (Some(error), Some(_)) => Err(error.into_unknown_outcome()),
            (error, doubt) => error.or(doubt).map_or(Ok(count), Err),
        }
    }
}

/// Whether it deleted the item.
async fn delete<T: Readable>(
    lanes: &Lanes,
    filter: &Test,
    session: &Session,
    mut found: Match<T>,
) -> Result<bool> {
    for _ in 0..MAX_MOVES {
        let meta = lanes.table.resolve(T::MEMBERS[found.member].entity)?;
        let mut intent = Intent::new(meta, meta.stored_key(&found.item)?, Verb::Delete);
        let mut sources = lanes.lanes.iter().fold(0, |all, lane| all | lane.tested_sources());
        sources = if meta.is(lanes.entity) { sources } else { 0 };
        sources |= if meta.can_be_ambiguous() { meta.table_key_sources() } else { 0 };
        let mut deciding = [
            &lanes.position_names[..],
            &key_fields(meta, lanes.index),
            &meta.attributes_of(sources),
        ]
        .concat();
        deciding.retain(|name| lanes.has(name) && meta.table_key_named(name).is_none());
        deciding.sort_unstable();
        deciding.dedup();
        intent.require(Test::exists(RawPath::named(meta.partition.name)));
        intent.require(Test::all(
            deciding.iter().map(|name| Test::unchanged(name, found.item.get(*name))),
        ));
        intent.require(filter.clone());
        (intent.include_expired, intent.guess) =
            (lanes.include_expired, Some(Box::new(found.item)));

        let error = match Run::alone(Write::new(&lanes.table, intent), session).await {
            Ok(()) => return Ok(true),
            Err(error) if error.kind().is_refusal() => error,
            Err(error) => return Err(error),
        };
        let stored = error.stored_item().filter(|item| filter.holds(item));
        match stored.map(|item| still_matches(lanes, item)).transpose()?.flatten() {
            Some(again) => found = again,
            None => return Ok(false),
        }
    }
    Err(Error::new(
        ErrorKind::Contended,
        "other writers changed an item before every attempt to delete it",
    ))
}

fn still_matches<T: Readable>(lanes: &Lanes, item: &Attributes) -> Result<Option<Match<T>>> {
    let is_in_index = lanes.position_names.iter().all(|name| item.contains_key(*name));
    for lane in lanes.lanes.iter().filter(|lane| is_in_index && lane.key_test.holds(item)) {
        let admits = |envelope: &Envelope<'_>, member| lanes.admits(lane, envelope, member);
        if let Found::Item(found) = lanes.envelope::<T>().read(&mut Decoder::item(item), admits)? {
            return found.map(Some);
        }
    }
    Ok(None)
}
