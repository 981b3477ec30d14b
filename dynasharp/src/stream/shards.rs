//! Follows a stream's shards: finds them, polls them, and keeps parents before children.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use aws_sdk_dynamodbstreams::types::{
    self as streams, ShardFilter, ShardFilterType, ShardIteratorType, StreamStatus,
};
use futures_util::future::join_all;
use tokio::time::{Instant, sleep, sleep_until};

use super::SequenceNumber;
use super::checkpoint::Place;
use crate::error::{Error, ErrorKind, Result};
use crate::ops::Table;

/// DynamoDB allows ten `DescribeStream` calls a second, and Lambda polls a shard four times.
const DESCRIBE_PAUSE: Duration = Duration::from_millis(125);
const POLL_PAUSE: Duration = Duration::from_millis(250);
/// For each page of the last full listing.
const DISCOVERY_INTERVAL: Duration = Duration::from_secs(10);
const SHARDS_IN_A_PAGE: usize = 100;
/// The children of a shard that has ended can take a moment to be listed.
const CHILD_PAUSE: Duration = Duration::from_secs(1);
const RENEWALS: u32 = 10;
const CONCURRENT_POLLS: usize = 16;
/// Records' times are approximate, and our clock may be ahead.
const CLOCK_MARGIN_SECONDS: i64 = 300;

struct Shard {
    parent: Option<String>,
    first: Option<SequenceNumber>,
    /// Whether it was listed as closed, beside its children.
    has_known_children: bool,
    /// After what has been fetched, which may be ahead of what has been handed out.
    place: Place,
    iterator: Option<String>,
    next_poll: Instant,
}

/// A step forward in one shard.
pub(super) enum Event {
    Record(String, Box<streams::Record>),
    Moved(String, Place),
    /// A finished shard is no longer listed.
    Gone(String),
    /// A round of polls is over, and all that it fetched has been handed out.
    Idle,
}

impl Shard {
    fn at(place: Place) -> Self {
        Self {
            parent: None,
            first: None,
            has_known_children: false,
            place,
            iterator: None,
            next_poll: Instant::now(),
        }
    }
}

pub(super) struct Shards {
    pub(super) table: Table,
    client: aws_sdk_dynamodbstreams::Client,
    arn: String,
    shards: BTreeMap<String, Shard>,
    events: VecDeque<Event>,
    last_described: Option<Instant>,
    next_discovery: Instant,
    /// Finished shards whose children must be asked for, and when.
    childless: VecDeque<(Instant, String)>,
    is_disabled: bool,
}

pub(super) fn trimmed(what: &str) -> Error {
    Error::new(
        ErrorKind::StreamTrimmed,
        format!("changes were lost, since a stream keeps them for 24 hours: {what}"),
    )
}

pub(super) fn sequence_number(record: &streams::Record) -> SequenceNumber {
    SequenceNumber(
        record.dynamodb().and_then(|body| body.sequence_number()).unwrap_or_default().to_owned(),
    )
}

impl Shards {
    /// With `since`, shards with no known place start at their end, and otherwise at their start.
    pub(super) async fn open(
        table: Table,
        client: aws_sdk_dynamodbstreams::Client,
        arn: String,
        known: &BTreeMap<String, Place>,
        since: Option<i64>,
    ) -> Result<Self> {
        let now = Instant::now();
        let shards =
            known.iter().map(|(id, place)| (id.clone(), Shard::at(place.clone()))).collect();
        let mut this = Self {
            table,
            client,
            arn,
            shards,
            events: VecDeque::new(),
            last_described: None,
            next_discovery: now,
            childless: VecDeque::new(),
            is_disabled: false,
        };
        this.discover(since, known.is_empty()).await?;
        // "Now" is fixed by asking for the iterators at once.
        let open: Vec<String> = this
            .shards
            .iter()
            .filter(|(_, shard)| since.is_some() && shard.place != Place::Finished)
            .map(|(id, _)| id.clone())
            .collect();
        for id in open {
            let iterator = this.iterator(&id, ShardIteratorType::Latest, None).await?;
            this.shards.entry(id).and_modify(|shard| shard.iterator = iterator);
        }
        this.events.clear();
        Ok(this)
    }

    pub(super) fn places(&self) -> BTreeMap<String, Place> {
        self.shards.iter().map(|(id, shard)| (id.clone(), shard.place.clone())).collect()
    }

    /// All shards, or those that came from `parent`. Not every server heeds that.
    async fn list(&mut self, parent: Option<&str>) -> Result<BTreeMap<String, streams::Shard>> {
        let (mut listed, mut start, mut ends) = (BTreeMap::new(), None, BTreeSet::new());
        let filter = parent.map(|id| {
            ShardFilter::builder().r#type(ShardFilterType::ChildShards).shard_id(id).build()
        });
        loop {
            if let Some(last) = self.last_described {
                sleep_until(last + DESCRIBE_PAUSE).await;
            }
            self.last_described = Some(Instant::now());
            let request = self
                .client
                .describe_stream()
                .stream_arn(&self.arn)
                .set_shard_filter(filter.clone())
                .set_exclusive_start_shard_id(start);
            let description =
                self.table.sdk_call("DescribeStream", request.send()).await?.stream_description;
            let description = description.ok_or_else(|| {
                Error::new(ErrorKind::Unavailable, "the reply lacks the stream's description")
            })?;
            self.is_disabled = description.stream_status == Some(StreamStatus::Disabled);
            let shards = description.shards.into_iter().flatten();
            listed.extend(shards.filter_map(|shard| Some((shard.shard_id.clone()?, shard))));
            if !ends.insert(description.last_evaluated_shard_id.clone()) {
                return Err(Error::new(
                    ErrorKind::Unavailable,
                    "the server gave the same page of shards twice",
                ));
            }
            start = description.last_evaluated_shard_id;
            if start.is_none() {
                return Ok(listed);
            }
        }
    }

    async fn discover(&mut self, since: Option<i64>, is_start: bool) -> Result<()> {
        let listed = self.list(None).await?;
        for (id, shard) in
            self.shards.extract_if(.., |id, _| !listed.contains_key(id)).collect::<Vec<_>>()
        {
            // A reader is owed nothing that was older than its first record.
            if !matches!(shard.place, Place::Finished | Place::Oldest) {
                return Err(trimmed(&format!(
                    "the shard {id} is gone, and was not read to its end"
                )));
            }
            self.events.push_back(Event::Gone(id));
        }
        let pages = listed.len().div_ceil(SHARDS_IN_A_PAGE).max(1);
        self.add(listed, since, is_start);
        self.next_discovery = Instant::now() + DISCOVERY_INTERVAL * pages as u32;
        Ok(())
    }

    /// Asks for the children of the shard that has waited longest.
    async fn find_children(&mut self) {
        let Some((_, parent)) = self.childless.front().cloned() else { return };
        let listed = self.list(Some(&parent)).await;
        self.childless.pop_front();
        // The full listing has them too.
        let Ok(listed) = listed else {
            self.next_discovery = Instant::now();
            return;
        };
        let has_child =
            listed.values().any(|shard| shard.parent_shard_id.as_ref() == Some(&parent));
        if !has_child && !self.is_disabled && self.shards.contains_key(&parent) {
            self.childless.push_back((Instant::now() + CHILD_PAUSE, parent));
        }
        self.add(listed, None, false);
    }

    fn add(
        &mut self,
        listed: BTreeMap<String, streams::Shard>,
        since: Option<i64>,
        is_start: bool,
    ) {
        // The embedded engine gives its open shard an end, so a shard is skipped only if it has a child too.
        let parents: BTreeSet<String> =
            listed.values().filter_map(|shard| shard.parent_shard_id.clone()).collect();
        for (id, found) in listed {
            let is_closed = parents.contains(&id)
                && found
                    .sequence_number_range()
                    .is_some_and(|range| range.ending_sequence_number.is_some());
            let first = found
                .sequence_number_range()
                .and_then(|range| range.starting_sequence_number.clone())
                .map(SequenceNumber);
            let shard = self.shards.entry(id.clone()).or_insert_with(|| {
                let beginning =
                    first.clone().filter(|_| !is_start).map_or(Place::Oldest, Place::At);
                let place = since.map_or(beginning, |since| {
                    if is_closed { Place::Finished } else { Place::Since(since) }
                });
                self.events.push_back(Event::Moved(id, place.clone()));
                Shard::at(place)
            });
            (shard.parent, shard.first) = (found.parent_shard_id, first);
            shard.has_known_children |= is_closed;
        }
    }

    async fn iterator(
        &self,
        id: &str,
        kind: ShardIteratorType,
        after: Option<&SequenceNumber>,
    ) -> Result<Option<String>> {
        let request = self
            .client
            .get_shard_iterator()
            .stream_arn(&self.arn)
            .shard_id(id)
            .shard_iterator_type(kind);
        let request = request.set_sequence_number(after.map(|number| number.0.clone()));
        Ok(self.table.sdk_call("GetShardIterator", request.send()).await?.shard_iterator)
    }

    /// The next records, and the iterator after them. With none, the shard has ended.
    async fn poll(&self, id: &str) -> Result<(Vec<streams::Record>, Option<String>)> {
        let shard = &self.shards[id];
        let (mut held, is_owed_nothing) = (shard.iterator.clone(), shard.place == Place::Oldest);
        for _ in 0..RENEWALS {
            let was_held = held.is_some();
            let iterator = match (held.take(), &shard.place) {
                (Some(iterator), _) => Some(iterator),
                (None, Place::After(number)) => {
                    self.iterator(id, ShardIteratorType::AfterSequenceNumber, Some(number)).await?
                }
                (None, Place::At(number)) => {
                    self.iterator(id, ShardIteratorType::AtSequenceNumber, Some(number)).await?
                }
                // A fresh LATEST would jump over what came in between.
                (None, _) => match self.iterator(id, ShardIteratorType::TrimHorizon, None).await {
                    Err(error)
                        if is_owed_nothing
                            && matches!(
                                error.kind(),
                                ErrorKind::TableNotFound | ErrorKind::StreamTrimmed
                            ) =>
                    {
                        None
                    }
                    iterator => iterator?,
                },
            };
            let Some(iterator) = iterator else { return Ok((Vec::new(), None)) };
            match self
                .table
                .sdk_call("GetRecords", self.client.get_records().shard_iterator(iterator).send())
                .await
            {
                Ok(reply) => {
                    return Ok((reply.records.unwrap_or_default(), reply.next_shard_iterator));
                }
                Err(error) if was_held && error.code() == Some("ExpiredIteratorException") => {}
                // The oldest record has aged out since the iterator was made.
                Err(error)
                    if error.kind() == ErrorKind::StreamTrimmed
                        && matches!(shard.place, Place::Oldest | Place::Since(_)) =>
                {
                    sleep(POLL_PAUSE).await
                }
                Err(error) => return Err(error),
            }
        }
        Err(Error::new(
            ErrorKind::Unavailable,
            "each iterator at the oldest record was too old at once",
        ))
    }

    /// The unfinished shards whose parents are finished or gone, the most overdue first.
    fn readable(&self) -> Vec<(Instant, String)> {
        let is_done =
            |id: &String| self.shards.get(id).is_none_or(|shard| shard.place == Place::Finished);
        let readable = self
            .shards
            .iter()
            .filter(|(id, shard)| !is_done(id) && shard.parent.as_ref().is_none_or(is_done));
        let mut readable: Vec<_> =
            readable.map(|(id, shard)| (shard.next_poll, id.clone())).collect();
        readable.sort();
        readable
    }

    fn take(&mut self, id: String, records: Vec<streams::Record>, iterator: Option<String>) {
        let Some(shard) = self.shards.get_mut(&id) else { return };
        for record in records {
            let time = record
                .dynamodb()
                .and_then(|body| body.approximate_creation_date_time())
                .map(|time| time.secs());
            if !matches!((&shard.place, time), (Place::Since(since), Some(time)) if time < since - CLOCK_MARGIN_SECONDS)
            {
                shard.place = Place::After(sequence_number(&record));
                self.events.push_back(Event::Record(id.clone(), Box::new(record)));
            }
        }
        shard.iterator = iterator;
        if shard.iterator.is_some() {
            return;
        }
        if !shard.has_known_children {
            self.childless.push_front((Instant::now(), id.clone()));
        }
        // Once a parent has given records, none of its children's may be missing.
        if std::mem::replace(&mut shard.place, Place::Finished) != Place::Oldest {
            for (child_id, child) in self.shards.iter_mut().filter(|(_, child)| {
                child.parent.as_ref() == Some(&id) && child.place == Place::Oldest
            }) {
                child.place = child.first.clone().map_or(Place::Oldest, Place::At);
                self.events.push_back(Event::Moved(child_id.clone(), child.place.clone()));
            }
        }
        self.events.push_back(Event::Moved(id, Place::Finished));
    }

    /// The next event, or `None` once a disabled stream has been read to its end.
    pub(super) async fn next(&mut self) -> Result<Option<Event>> {
        loop {
            if let Some(event) = self.events.pop_front() {
                return Ok(Some(event));
            }
            if self.next_discovery <= Instant::now() {
                self.discover(None, false).await?;
                continue;
            }
            if self.childless.front().is_some_and(|(at, _)| *at <= Instant::now()) {
                self.find_children().await;
                if !self.events.is_empty() {
                    continue;
                }
            }
            let mut due = self.readable();
            match due.first() {
                Some((first, _)) => sleep_until(*first).await,
                None if self.is_disabled && self.childless.is_empty() => return Ok(None),
                None => {
                    sleep_until(
                        self.childless.front().map_or(Instant::now() + CHILD_PAUSE, |(at, _)| *at),
                    )
                    .await;
                    if self.childless.is_empty() {
                        self.next_discovery = Instant::now();
                    }
                }
            }
            let now = Instant::now();
            due.retain(|(at, _)| *at <= now);
            due.truncate(CONCURRENT_POLLS);
            let polls = join_all(due.iter().map(|(_, id)| self.poll(id))).await;
            let mut failure = None;
            for ((_, id), poll) in due.into_iter().zip(polls) {
                self.shards
                    .entry(id.clone())
                    .and_modify(|shard| shard.next_poll = now + POLL_PAUSE);
                match poll {
                    Ok((records, iterator)) => self.take(id, records, iterator),
                    Err(error) => failure = Some(error),
                }
            }
            failure.map_or(Ok(()), Err)?;
            self.events.push_back(Event::Idle);
        }
    }
}
