//! Runs a read's lanes: fetches their pages, and hands out items in order.

use std::collections::{BTreeSet, VecDeque};

use bytes::Bytes;
use futures_util::future::join_all;
use tokio::task::JoinSet;
use tracing::Instrument;

use super::cursor::{Position, foreign_cursor};
use super::fetch::send;
use super::lane::Lane;
use super::lanes::Lanes;
use super::progress::{Ahead, Demand, Progress};
use crate::entity::Readable;
use crate::error::{Error, ErrorKind, Result};
use crate::key::KeyValue;
use crate::ops::request::Session;

pub(super) struct Pager<T> {
    lanes: Lanes,
    session: Session,
    states: Vec<Progress<T>>,
    /// Lanes with no rows at hand, and more to fetch.
    hungry: VecDeque<usize>,
    /// Lanes with rows at hand: in a merge by their first row's sort key, and otherwise by a rank.
    ready: BTreeSet<(Vec<KeyValue>, usize, usize)>,
    requests_left: usize,
    is_ordered: bool,
    /// The requests that go on while the caller is busy. Dropping them cancels them.
    flights: Option<JoinSet<(usize, Result<Option<Bytes>>)>>,
    /// Lanes with rows at hand, whose next page can be asked for.
    eager: VecDeque<usize>,
    /// How many lanes have no rows, and wait for one of the flights.
    waiting: usize,
    /// The lane whose last row was just handed out. Its next page may be an error, which comes after that.
    drained: Option<usize>,
    pages: usize,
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
        let is_merged = lanes.is_query && positions.len() > 1;
        Ok(Self {
            hungry: (0..positions.len()).filter(|lane| positions[*lane] != Position::End).collect(),
            states: positions
                .into_iter()
                .map(|start| Progress::starting_at(start, is_merged))
                .collect(),
            ready: BTreeSet::new(),
            requests_left: max_requests,
            is_ordered: lanes.is_query,
            flights: None,
            eager: VecDeque::new(),
            waiting: 0,
            drained: None,
            pages: 0,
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

    /// Files a lane by what it has, unless it has ended.
    fn file(&mut self, lane: usize, demand: Demand) -> Result<()> {
        let merges = self.merges();
        let state = &mut self.states[lane];
        if !state.rows.is_empty() {
            let key = if merges { state.first_sort_key(&self.lanes)? } else { Vec::new() };
            // Lanes that read ahead take turns, or the last would be left to run alone.
            let rank = if merges || !demand.reads_ahead() { 0 } else { self.pages };
            self.ready.insert((key, rank, lane));
            return Ok(());
        }
        match std::mem::replace(&mut state.ahead, Ahead::Nothing) {
            Ahead::Arrived(reply) => return self.accept(lane, reply?, demand),
            Ahead::Asked => (state.ahead, self.waiting) = (Ahead::Asked, self.waiting + 1),
            _ if state.next == Position::End => state.release(),
            // A lane that has begun goes on first, so that few are running at a time.
            _ if !merges && (self.lanes.is_query || demand.reads_ahead()) => {
                self.hungry.push_front(lane)
            }
            _ => self.hungry.push_back(lane),
        }
        Ok(())
    }

    fn accept(&mut self, lane: usize, reply: Option<Bytes>, demand: Demand) -> Result<()> {
        self.states[lane].accept(&self.lanes, lane, reply)?;
        self.pages += 1;
        self.file(lane, demand)
    }

    /// Fetches a page for as many hungry lanes as concurrency and the budget allow.
    async fn feed(&mut self, demand: Demand) -> Result<()> {
        let count = self.hungry.len().min(self.lanes.concurrency).min(self.requests_left);
        self.requests_left -= count;
        let (share, fed) =
            (if self.merges() { 1 } else { count }, Vec::from_iter(self.hungry.drain(..count)));
        let mut fetches = Vec::with_capacity(count);
        for &lane in &fed {
            let limit = self.states[lane].next_limit(demand, share);
            let request =
                self.lanes.request(&self.session, (lane, &self.states[lane].next), limit)?;
            fetches.push(send(&self.session, &self.lanes.table, request));
        }
        let replies = join_all(fetches).await;
        fed.into_iter().zip(replies).try_for_each(|(lane, reply)| self.accept(lane, reply?, demand))
    }

    /// Starts the requests that there is room for: first for lanes with no rows, and then ahead.
    fn launch(&mut self, demand: Demand) -> Result<()> {
        while self.flights.as_ref().map_or(0, JoinSet::len) < self.lanes.concurrency {
            let may_start =
                self.merges() || self.ready.len() + self.waiting < self.lanes.concurrency;
            let lane =
                match self.hungry.pop_front_if(|_| may_start).ok_or_else(|| self.eager.pop_front())
                {
                    Ok(lane) => {
                        self.waiting += 1;
                        lane
                    }
                    Err(Some(lane)) if matches!(self.states[lane].ahead, Ahead::Wanted) => lane,
                    Err(Some(_)) => continue,
                    Err(None) => break,
                };
            let state = &mut self.states[lane];
            let limit = state.next_limit(demand, 1);
            let request = self.lanes.request(&self.session, (lane, &state.next), limit)?;
            let (session, table) = (self.session.clone(), self.lanes.table.clone());
            state.ahead = Ahead::Asked;
            let flight = async move { (lane, send(&session, &table, request).await) };
            self.flights.get_or_insert_default().spawn(flight.in_current_span());
        }
        Ok(())
    }

    /// Takes in a flight that has ended. With `waits`, it waits for one.
    async fn land(&mut self, waits: bool, demand: Demand) -> Result<bool> {
        let Some(flights) = &mut self.flights else { return Ok(false) };
        let Some(ended) = (if waits { flights.join_next().await } else { flights.try_join_next() })
        else {
            return Ok(false);
        };
        let (lane, reply) = ended.map_err(|error| match error.try_into_panic() {
            Ok(panic) => std::panic::resume_unwind(panic),
            Err(_) => {
                Error::new(ErrorKind::Unavailable, "the runtime that sent the request has stopped")
            }
        })?;
        self.states[lane].ahead = Ahead::Arrived(reply);
        if self.states[lane].rows.is_empty() {
            self.waiting -= 1;
            self.file(lane, demand)?;
        }
        Ok(true)
    }

    /// The next item, or `None` at the end or when the budget is spent. The outer error ends the
    /// read; the inner one is about one item.
    pub(super) async fn next(&mut self, demand: Demand) -> Result<Option<Result<T>>> {
        if let Some(lane) = self.drained.take() {
            self.file(lane, demand)?;
            while self.land(false, demand).await? {}
            if self.flights.is_some() {
                self.launch(demand)?;
            }
        }
        // A merge knows its next item only when every lane has shown its own.
        while self.hungry.len() + self.waiting > 0 && (self.merges() || self.ready.is_empty()) {
            if self.waiting > 0 || demand.reads_ahead() && self.states.len() > 1 {
                self.launch(demand)?;
                self.land(true, demand).await?;
            } else if self.requests_left == 0 {
                return Ok(None);
            } else {
                Box::pin(self.feed(demand)).await?;
            }
        }
        let is_reversed = self.lanes.descending && self.merges();
        let lane = if is_reversed { self.ready.last() } else { self.ready.first() };
        let Some(lane) = lane.map(|(.., lane)| *lane) else { return Ok(None) };
        if self.states[lane].wants_more(demand) {
            self.eager.push_back(lane);
            self.launch(demand)?;
        }
        let item = self.states[lane].deliver();
        let is_drained = self.states[lane].rows.is_empty();
        if self.merges() || is_drained {
            drop(if is_reversed { self.ready.pop_last() } else { self.ready.pop_first() });
            if is_drained { self.drained = Some(lane) } else { self.file(lane, demand)? }
        }
        Ok(item)
    }

    /// Where each lane of a query starts, if it is to go back from this read's start.
    pub(super) fn turns(&self) -> Vec<Position> {
        self.states.iter().filter(|_| self.lanes.is_query).map(Progress::turn).collect()
    }

    /// Where each lane goes on.
    pub(super) fn positions(&self) -> Result<Vec<Position>> {
        self.states.iter().map(|state| state.position(&self.lanes)).collect()
    }
}
