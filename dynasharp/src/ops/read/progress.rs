//! How far one lane has come, and how much it asks for next.

use std::collections::VecDeque;
use std::ops::Range;

use bytes::Bytes;

use super::cursor::Position;
use super::fetch::{Lap, Row};
use super::lanes::Lanes;
use crate::entity::Readable;
use crate::error::Result;
use crate::key::KeyValue;

/// The first page of each partition in a merged stream, all of which are held at once.
const MERGE_PAGE: usize = 100;
/// A request looks at no more than so many times the items before it, since a few say little.
const MAX_GROWTH: usize = 10;

/// What the caller will take.
#[derive(Clone, Copy)]
pub(super) enum Demand {
    /// So many more items.
    Items(usize),
    /// All, unless it drops the stream.
    Stream,
    All,
}

impl Demand {
    pub(super) fn reads_ahead(self) -> bool {
        !matches!(self, Self::Items(_))
    }
}

/// The page after the one at hand.
pub(super) enum Ahead {
    Nothing,
    Wanted,
    Asked,
    Arrived(Result<Option<Bytes>>),
}

pub(super) struct Progress<T> {
    /// Where the page in `rows` began.
    page_start: Position,
    /// Where the next page begins.
    pub(super) next: Position,
    reply: Bytes,
    pub(super) rows: VecDeque<(Result<T>, Range<usize>)>,
    /// The row of this page that was handed out last.
    delivered: Option<Range<usize>>,
    /// Where a read the other way starts, to give all that lies before this one's start. `None` until
    /// a row has shown that.
    turn: Option<Position>,
    pub(super) ahead: Ahead,
    limit: Option<usize>,
    /// The items that DynamoDB has looked at, and the matches among them.
    scanned: usize,
    matched: usize,
    page_len: usize,
    is_merged: bool,
    lap: Lap,
}

impl<T: Readable> Progress<T> {
    pub(super) fn starting_at(next: Position, is_merged: bool) -> Self {
        Self {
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
            ahead: Ahead::Nothing,
            limit: None,
            scanned: 0,
            matched: 0,
            page_len: 0,
            is_merged,
        }
    }

    /// How many items the next request looks at. `share` lanes are to fill the demand together.
    pub(super) fn next_limit(&mut self, demand: Demand, share: usize) -> Option<usize> {
        self.limit = match demand {
            Demand::Items(wanted) => Some(self.enough_for(wanted.div_ceil(share))),
            Demand::Stream if self.is_merged => {
                Some((MERGE_PAGE + 1).saturating_mul(8_usize.saturating_pow(self.lap.pages)))
            }
            Demand::Stream | Demand::All => None,
        };
        self.limit
    }

    /// Every item that is looked at costs capacity, and every further request costs time. So this goes by
    /// the share of matches so far, with a margin that grows each time that it proves too small.
    fn enough_for(&self, wanted: usize) -> usize {
        // One more than wanted shows whether the end has come.
        let least = wanted.saturating_add(1);
        let margin = 2.0 + f64::from(self.lap.pages.saturating_sub(1)) * (wanted as f64).sqrt();
        let likely = (wanted as f64 + margin) * self.scanned as f64 / (self.matched as f64 + 0.3);
        (likely.ceil() as usize).min(self.scanned.saturating_mul(MAX_GROWTH)).max(least)
    }

    pub(super) fn accept(
        &mut self,
        lanes: &Lanes,
        lane: usize,
        reply: Option<Bytes>,
    ) -> Result<()> {
        let rows = &mut self.rows;
        let (next, scanned) = lanes.read(lane, reply.as_ref(), |Row { item, place, room }| {
            rows.reserve(room);
            rows.push_back((item, place));
            Ok(())
        })?;
        self.scanned = self.scanned.saturating_add(scanned.or(self.limit).unwrap_or(0));
        (self.matched, self.page_len) = (self.matched + self.rows.len(), self.rows.len());
        self.page_start = std::mem::replace(&mut self.next, next);
        self.lap.pass(lanes, &self.next)?;
        (self.reply, self.delivered) = (reply.unwrap_or_default(), None);
        if let Some((_, place)) =
            self.rows.front().filter(|_| self.turn.is_none() && lanes.is_query)
        {
            self.turn = Some(self.after(place, lanes)?);
        }
        Ok(())
    }

    /// Whether the next page is now to be fetched ahead. A stream that is dropped early in its first
    /// page must not have paid for a second.
    #[inline]
    pub(super) fn wants_more(&mut self, demand: Demand) -> bool {
        let taken = self.matched - self.rows.len();
        let is_due = match demand {
            Demand::Items(_) => false,
            Demand::Stream => {
                taken >= 2 && (taken > self.matched / 4 || self.matched > self.page_len)
            }
            Demand::All => true,
        };
        let wants =
            is_due && matches!(self.ahead, Ahead::Nothing) && !matches!(self.next, Position::End);
        if wants {
            self.ahead = Ahead::Wanted;
        }
        wants
    }

    #[inline]
    pub(super) fn deliver(&mut self) -> Option<Result<T>> {
        let (item, place) = self.rows.pop_front()?;
        self.delivered = Some(place);
        Some(item)
    }

    /// Frees the last page of a lane that has ended.
    pub(super) fn release(&mut self) {
        (self.reply, self.rows) = <_>::default();
    }

    pub(super) fn first_sort_key(&self, lanes: &Lanes) -> Result<Vec<KeyValue>> {
        let names = &lanes.position_names[..lanes.sort_len];
        let key = Lanes::attributes_of(&self.reply[self.rows[0].1.clone()], names)?;
        names.iter().map(|name| KeyValue::from_value(&key[*name])).collect()
    }

    fn after(&self, row: &Range<usize>, lanes: &Lanes) -> Result<Position> {
        Lanes::attributes_of(&self.reply[row.clone()], &lanes.position_names).map(Position::After)
    }

    pub(super) fn turn(&self) -> Position {
        match (&self.turn, &self.next) {
            (Some(turn), _) => turn.clone(),
            (None, Position::End) => Position::Start,
            (None, next) => next.clone(),
        }
    }

    /// Where the lane goes on.
    pub(super) fn position(&self, lanes: &Lanes) -> Result<Position> {
        match (&self.delivered, self.rows.is_empty()) {
            (_, true) if self.next == Position::End => Ok(Position::End),
            (Some(place), _) => self.after(place, lanes),
            (None, true) => Ok(self.next.clone()),
            (None, false) => Ok(self.page_start.clone()),
        }
    }
}
