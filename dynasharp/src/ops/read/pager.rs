//! Runs a read's lanes: fetches their pages, and hands out items in order.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use bytes::Bytes;
use futures_util::future::join_all;

use super::cursor::{Position, foreign_cursor};
use super::lane::Lane;
use super::lanes::Lanes;
use crate::entity::{Envelope, Found, Readable};
use crate::error::{Error, ErrorKind, Result};
use crate::key::KeyValue;
use crate::ops::request::{Session, expiry_for};
use crate::transport::Effect;
use crate::value::json::Reader;
use crate::value::{Attributes, Builtin, Codec, Decoder};
use crate::wire::{self, Operation};

/// Other entities' items count too, so a page's count is not trusted with more room than this.
const MAX_ROOM: usize = 128;

/// A match in a reply.
pub(super) struct Row<T> {
    pub(super) item: Result<T>,
    place: Range<usize>,
    /// How many matches to make room for, with this one.
    pub(super) room: usize,
}

impl Lanes {
    pub(super) fn operation(&self) -> Operation {
        if self.is_query { Operation::Query } else { Operation::Scan }
    }

    #[inline]
    pub(super) fn envelope<'a, T: Readable>(&self) -> Envelope<'a> {
        let mut envelope =
            Envelope::new(T::MEMBERS, expiry_for::<T>(&self.table, self.include_expired));
        envelope.watch(self.position_names[0]);
        envelope.trust = self.trust;
        self.index.into_iter().for_each(|index| envelope.watch_index(index));
        envelope
    }

    /// Fetches one page, passes each match to `take`, and gives the reply and where the next page
    /// starts.
    pub(super) async fn fetch<T: Readable>(
        &self,
        session: &Session,
        (lane, start): (usize, &Position),
        limit: Option<usize>,
        mut take: impl FnMut(Row<T>) -> Result<()>,
    ) -> Result<(Bytes, Position)> {
        let lane = &self.lanes[lane];
        let Some(shared) = &lane.body else { return Ok((Bytes::new(), Position::End)) };
        let after = if let Position::After(key) = start { Some(key) } else { None };
        let body = wire::page::request(shared, limit, after)?;
        let reply = session.call(&self.table, self.operation(), body, Effect::Read).await?.body;

        let mut envelope = self.envelope::<T>();
        let explain = |error: Error| error.in_operation(self.operation().name(), self.table.name());
        let last = wire::page::reply(
            &reply,
            #[inline(always)]
            |input, count| {
                let start = input.position().offset();
                let found =
                    envelope.read(input, |envelope, member| self.admits(lane, envelope, member))?;
                let Found::Item(item) = found else { return Ok(()) };
                let (place, room) =
                    (start..input.position().offset(), MAX_ROOM.min(std::mem::take(count)));
                take(Row { item: item.map_err(explain), place, room })
            },
        );
        drop(envelope);
        let next = last.map_err(explain)?.map_or(Position::End, Position::After);
        Ok((reply, next))
    }

    /// The attributes `names` of the item whose JSON this is.
    fn attributes_of(item: &[u8], names: &[&str]) -> Result<Attributes> {
        let item = Decoder::json_item(Reader::from_bytes(item)?);
        let attribute = |name: &&str| match item.find(name)? {
            Some(mut value) => Ok(((*name).to_owned(), Builtin::decode(&mut value)?)),
            None => Err(Error::decode("the item lacks a key attribute").in_field(name)),
        };
        names.iter().map(attribute).collect()
    }
}

/// Notices a server whose pages go round in a circle, by Brent's method.
pub(super) struct Lap {
    mark: Position,
    pages: u32,
}

impl Lap {
    pub(super) fn starting_at(mark: Position) -> Self {
        Self { mark, pages: 0 }
    }

    pub(super) fn pass(&mut self, lanes: &Lanes, next: &Position) -> Result<()> {
        if *next == self.mark {
            let message = "the server gave the same page's end twice, so the read would never end";
            return Err(Error::new(ErrorKind::Unavailable, message)
                .in_operation(lanes.operation().name(), lanes.table.name()));
        }
        self.pages = self.pages.saturating_add(1);
        if self.pages.is_power_of_two() {
            self.mark = next.clone();
        }
        Ok(())
    }
}

struct LaneState<T> {
    /// Where the page in `rows` began.
    page_start: Position,
    /// Where the next page begins.
    next: Position,
    reply: Bytes,
    rows: VecDeque<(Result<T>, Range<usize>)>,
    /// The row of this page that was handed out last.
    delivered: Option<Range<usize>>,
    /// Where a read the other way starts, to give all that lies before this one's start. `None` until
    /// a row has shown that.
    turn: Option<Position>,
    lap: Lap,
}

pub(super) struct Pager<T> {
    lanes: Lanes,
    session: Session,
    states: Vec<LaneState<T>>,
    /// Lanes with no rows at hand, and more to fetch.
    hungry: VecDeque<usize>,
    /// Lanes with rows at hand; in a merge, by their first row's sort key.
    ready: BTreeSet<(Vec<KeyValue>, usize)>,
    requests_left: usize,
    is_ordered: bool,
}

impl<T: Readable> Pager<T> {
    /// `resumed` are the positions of a cursor.
    pub(super) fn new(
        lanes: Lanes,
        resumed: Option<Vec<Position>>,
        max_requests: usize,
    ) -> Result<Self> {
        let positions = resumed.unwrap_or_else(|| vec![Position::Start; lanes.lanes.len()]);
        let fits = |(position, lane): (&Position, &Lane)| match position {
            Position::After(key) => {
                let is_key = |name: &&str| {
                    key.get(*name)
                        .and_then(|value| KeyValue::from_value(value).ok())
                        .is_some_and(|v| (1..=2048).contains(&v.len()))
                };
                key.len() == lanes.position_names.len()
                    && lanes.position_names.iter().all(is_key)
                    && lane.key_test.holds(key)
            }
            _ => true,
        };
        if positions.len() != lanes.lanes.len() || !positions.iter().zip(&lanes.lanes).all(fits) {
            return Err(foreign_cursor());
        }
        if lanes.is_query && max_requests < positions.len() {
            return Err(Error::request("`max_requests` must allow a request for each partition"));
        }
        let state = |next: Position| LaneState {
            lap: Lap::starting_at(next.clone()),
            turn: match next {
                Position::Start => Some(Position::End),
                Position::After(_) => None,
                Position::End => Some(Position::Start),
            },
            page_start: Position::Start,
            next,
            reply: Bytes::new(),
            rows: VecDeque::new(),
            delivered: None,
        };
        Ok(Self {
            hungry: (0..positions.len()).filter(|lane| positions[*lane] != Position::End).collect(),
            states: positions.into_iter().map(state).collect(),
            ready: BTreeSet::new(),
            requests_left: max_requests,
            is_ordered: lanes.is_query,
            session: lanes.settings.start(),
            lanes,
        })
    }

    /// Gives the items in any order, and so holds only the pages of the lanes that are running.
    pub(super) fn unordered(self) -> Self {
        Self { is_ordered: false, ..self }
    }

    fn merges(&self) -> bool {
        self.is_ordered && self.states.len() > 1
    }

    /// Files a lane under `ready` or `hungry`, unless it has ended.
    fn file(&mut self, lane: usize) -> Result<()> {
        let state = &self.states[lane];
        match state.rows.front() {
            Some((_, place)) if self.merges() => {
                let names = &self.lanes.position_names[..self.lanes.sort_len];
                let key = Lanes::attributes_of(&state.reply[place.clone()], names)?;
                let key = names
                    .iter()
                    .map(|name| KeyValue::from_value(&key[*name]))
                    .collect::<Result<_>>()?;
                self.ready.insert((key, lane));
            }
            Some(_) => drop(self.ready.insert((Vec::new(), lane))),
            // A lane that has begun goes on first, so that few are running at a time.
            None if state.next != Position::End && self.lanes.is_query && !self.is_ordered => {
                self.hungry.push_front(lane)
            }
            None if state.next != Position::End => self.hungry.push_back(lane),
            None => (self.states[lane].reply, self.states[lane].rows) = <_>::default(),
        }
        Ok(())
    }

    /// Fetches a page for as many hungry lanes as concurrency and the budget allow.
    async fn feed(&mut self, wanted: Option<usize>) -> Result<()> {
        let count = self.hungry.len().min(self.lanes.concurrency).min(self.requests_left);
        self.requests_left -= count;
        let share = if self.merges() { 1 } else { count };
        let fetch = |lane: usize| {
            let (state, lanes, session) = (&self.states[lane], &self.lanes, &self.session);
            // One more than wanted shows whether the end has come. Where matches prove rare, each
            // page is larger than the last.
            let limit = wanted.map(|wanted| {
                (wanted.div_ceil(share).saturating_add(1))
                    .saturating_mul(8_usize.saturating_pow(state.lap.pages))
            });
            let start = &state.next;
            async move {
                let mut rows = VecDeque::new();
                let take = |Row { item, place, room }| {
                    rows.reserve(room);
                    rows.push_back((item, place));
                    Ok(())
                };
                lanes
                    .fetch(session, (lane, start), limit, take)
                    .await
                    .map(|(reply, next)| (lane, rows, reply, next))
            }
        };
        let fetches: Vec<_> = self.hungry.iter().take(count).copied().map(fetch).collect();
        let pages = join_all(fetches).await;
        self.hungry.drain(..count);
        for page in pages {
            let (lane, rows, reply, next) = page?;
            let state = &mut self.states[lane];
            state.page_start = std::mem::replace(&mut state.next, next);
            state.lap.pass(&self.lanes, &state.next)?;
            if let Some((_, place)) =
                rows.front().filter(|_| state.turn.is_none() && self.lanes.is_query)
            {
                let key = Lanes::attributes_of(&reply[place.clone()], &self.lanes.position_names)?;
                state.turn = Some(Position::After(key));
            }
            (state.rows, state.reply, state.delivered) = (rows, reply, None);
            self.file(lane)?;
        }
        Ok(())
    }

    /// The next item, or `None` at the end or when the budget is spent. The outer error ends the
    /// read; the inner one is about one item. `wanted` is how many more the caller will take.
    pub(super) async fn next(&mut self, wanted: Option<usize>) -> Result<Option<Result<T>>> {
        // A merge knows its next item only when every lane has shown its own.
        while !self.hungry.is_empty() && (self.merges() || self.ready.is_empty()) {
            if self.requests_left == 0 {
                return Ok(None);
            }
            Box::pin(self.feed(wanted)).await?;
        }
        let lane = if self.lanes.descending { self.ready.last() } else { self.ready.first() };
        let Some(lane) = lane.map(|(_, lane)| *lane) else { return Ok(None) };
        let Some((item, place)) = self.states[lane].rows.pop_front() else { return Ok(None) };
        self.states[lane].delivered = Some(place);
        if self.merges() || self.states[lane].rows.is_empty() {
            drop(if self.lanes.descending {
                self.ready.pop_last()
            } else {
                self.ready.pop_first()
            });
            self.file(lane)?;
        }
        Ok(Some(item))
    }

    /// Where each lane of a query starts, if it is to go back from this read's start.
    pub(super) fn turns(&self) -> Vec<Position> {
        let turn = |state: &LaneState<T>| match (&state.turn, &state.next) {
            (Some(turn), _) => turn.clone(),
            (None, Position::End) => Position::Start,
            (None, next) => next.clone(),
        };
        self.states.iter().filter(|_| self.lanes.is_query).map(turn).collect()
    }

    /// Where each lane goes on.
    pub(super) fn positions(&self) -> Result<Vec<Position>> {
        let position = |state: &LaneState<T>| match (&state.delivered, state.rows.is_empty()) {
            (_, true) if state.next == Position::End => Ok(Position::End),
            (Some(place), _) => {
                Lanes::attributes_of(&state.reply[place.clone()], &self.lanes.position_names)
                    .map(Position::After)
            }
            (None, true) => Ok(state.next.clone()),
            (None, false) => Ok(state.page_start.clone()),
        };
        self.states.iter().map(position).collect()
    }
}
