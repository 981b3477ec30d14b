//! One page of one lane: its request, and the matches in its reply.

use std::ops::Range;

use bytes::Bytes;

use super::cursor::Position;
use super::lanes::Lanes;
use crate::entity::{Envelope, Found, Readable};
use crate::error::{Error, ErrorKind, Result};
use crate::ops::Table;
use crate::ops::request::{Request, Session, expiry_for};
use crate::value::json::Reader;
use crate::value::{Attributes, Builtin, Codec, Decoder};
use crate::wire::{self, Operation};

/// Other entities' items count too, so a page's count is not trusted with more room than this.
const MAX_ROOM: usize = 128;

/// A match in a reply.
pub(super) struct Row<T> {
    pub(super) item: Result<T>,
    pub(super) place: Range<usize>,
    /// How many matches to make room for, with this one.
    pub(super) room: usize,
}

/// The reply, unless no request was needed.
pub(super) async fn send(
    session: &Session,
    table: &Table,
    request: Option<Request>,
) -> Result<Option<Bytes>> {
    let Some(request) = request else { return Ok(None) };
    session.send(table, request).await.map(|answer| Some(answer.body))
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

    /// `None` if nothing can match.
    pub(super) fn request(
        &self,
        session: &Session,
        (lane, start): (usize, &Position),
        limit: Option<usize>,
    ) -> Result<Option<Request>> {
        let Some(shared) = &self.lanes[lane].body else { return Ok(None) };
        let after = if let Position::After(key) = start { Some(key) } else { None };
        // A page that follows another is mostly a full one, where a first is mostly small.
        let items = limit.or(after.map(|_| usize::MAX));
        Ok(Some(session.read_of(
            self.operation(),
            wire::page::request(shared, limit, after)?,
            items,
        )))
    }

    /// Passes each match to `take`. Gives where the next page starts, and how many items were looked at.
    pub(super) fn read<T: Readable>(
        &self,
        lane: usize,
        reply: Option<&Bytes>,
        mut take: impl FnMut(Row<T>) -> Result<()>,
    ) -> Result<(Position, Option<usize>)> {
        let (lane, Some(reply)) = (&self.lanes[lane], reply) else {
            return Ok((Position::End, None));
        };
        let mut envelope = self.envelope::<T>();
        let explain = |error: Error| error.in_operation(self.operation().name(), self.table.name());
        let last = wire::page::reply(
            reply,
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
        let (last, scanned) = last.map_err(explain)?;
        Ok((last.map_or(Position::End, Position::After), scanned))
    }

    /// The attributes `names` of the item whose JSON this is.
    pub(super) fn attributes_of(item: &[u8], names: &[&str]) -> Result<Attributes> {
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
    pub(super) pages: u32,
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
