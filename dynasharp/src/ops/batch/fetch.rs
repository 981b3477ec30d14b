//! One `BatchGetItem` request's keys, and their items.

use std::collections::BTreeMap;
use std::ops::Range;
use std::task::{Poll, ready};

use foldhash::{HashMap, HashMapExt};
use futures_util::stream::{self, Stream, StreamExt};

use super::{Linger, unasked};
use crate::entity::{EntityMeta, Envelope, Found, Lookup, Readable};
use crate::error::{Error, Result};
use crate::key::{Parts, PrimaryKey};
use crate::ops::Table;
use crate::ops::get::read_options;
use crate::ops::pace::Pace;
use crate::ops::request::{Session, expiry_for};
use crate::value::Decoder;
use crate::wire::{self, Operation};

const MAX_KEYS: usize = 100;

/// Up to 100 keys, in one buffer.
#[derive(Default)]
pub(super) struct Keys {
    json: Vec<u8>,
    places: Vec<Range<usize>>,
    /// By position, the values of the keys that others could give too.
    parts: BTreeMap<usize, Parts>,
}

impl Keys {
    /// Gathers keys into requests.
    pub(super) fn gather<K: Lookup, S: Stream<Item = K>>(
        table: &Table,
        keys: S,
    ) -> impl Stream<Item = Result<Self>> + use<K, S> {
        let meta = table.resolve(K::Output::MEMBERS[0].entity);
        let (mut keys, mut filling) = (Box::pin(keys.fuse()), Self::default());
        let mut linger = Linger::default();
        stream::poll_fn(move |context| {
            while filling.places.len() < MAX_KEYS
                && let Some(key) = match keys.poll_next_unpin(context) {
                    Poll::Pending if !filling.places.is_empty() => {
                        ready!(linger.poll(context).map(|()| None))
                    }
                    poll => ready!(poll),
                }
            {
                if filling.places.is_empty() {
                    let expected = keys.get_ref().size_hint().0.saturating_add(1).min(MAX_KEYS);
                    filling.places.reserve(expected);
                    filling.json.reserve(expected * PrimaryKey::USUAL_LEN);
                }
                let start = filling.json.len();
                if let Err(error) =
                    meta.clone().and_then(|meta| key.write_key(meta, &mut filling.json))
                {
                    filling = Self::default();
                    return Poll::Ready(Some(Err(error)));
                }
                if let Ok(Some(parts)) = key.doubtful_parts() {
                    filling.parts.insert(filling.places.len(), parts);
                }
                filling.places.push(start..filling.json.len());
            }
            linger = Linger::default();
            Poll::Ready((!filling.places.is_empty()).then(|| Ok(std::mem::take(&mut filling))))
        })
    }

    fn at(&self, position: usize) -> &[u8] {
        &self.json[self.places[position].clone()]
    }
}

/// One answer for each key.
pub(super) struct Fetched<T> {
    pub(super) items: Vec<Option<T>>,
    /// The items that did not decode, by their keys' positions.
    pub(super) failures: BTreeMap<usize, Error>,
}

/// Where each key stands among those of a request.
struct Positions<'a> {
    meta: &'static EntityMeta,
    parts: &'a BTreeMap<usize, Parts>,
    last: HashMap<&'a [u8], usize>,
    /// For each position, the one before it with the same key.
    earlier: Vec<Option<usize>>,
}

impl<'a> Positions<'a> {
    fn of(keys: &'a Keys, meta: &'static EntityMeta) -> Self {
        let mut last = HashMap::with_capacity(keys.places.len());
        let earlier = (0..keys.places.len()).map(|at| last.insert(keys.at(at), at)).collect();
        Self { meta, parts: &keys.parts, last, earlier }
    }

    #[inline]
    fn last_of(&self, key: &[u8]) -> Result<usize> {
        self.last.get(key).copied().ok_or_else(unasked)
    }

    /// Reads one item into each position of its key: once for each, since `T` need not be `Clone`.
    #[inline(always)]
    fn answer<'r, T: Readable>(
        &self,
        input: &mut Decoder<'r>,
        envelope: &mut Envelope<'r>,
        scratch: &mut Vec<u8>,
        fetched: &mut Fetched<T>,
    ) -> Result<()> {
        let (start, mut next) = (*input, None);
        loop {
            let mut member = self.meta;
            let found = envelope.read(input, |_, meta| {
                member = meta;
                Ok(true)
            })?;
            let Found::Item(item) = found else { return Ok(()) };
            let here = match next {
                Some(next) => next,
                None => {
                    scratch.clear();
                    envelope.write_key(self.meta, scratch)?;
                    self.last_of(scratch)?
                }
            };
            match item {
                _ if !envelope.has_parts(member, self.parts.get(&here))? => {}
                Ok(item) => fetched.items[here] = Some(item),
                Err(error) => drop(fetched.failures.insert(here, error)),
            }
            next = self.earlier[here];
            if next.is_none() {
                return Ok(());
            }
            *input = start;
        }
    }
}

#[derive(Clone)]
pub(super) struct Options {
    pub(super) table: Table,
    pub(super) consistent: bool,
    pub(super) include_expired: bool,
}

impl Options {
    pub(super) async fn fetch<T: Readable>(
        &self,
        session: &Session,
        pace: &Pace,
        keys: Keys,
    ) -> Result<Fetched<T>> {
        let (meta, count) = (self.table.resolve(T::MEMBERS[0].entity)?, keys.places.len());
        let asked = Positions::of(&keys, meta);
        let mut pending = Vec::with_capacity(count);
        pending.extend((0..count).filter(|at| asked.earlier[*at].is_none()));

        let items = (0..count).map(|_| None).collect();
        let mut fetched = Fetched { items, failures: <_>::default() };
        let (table, operation) = (&self.table, Operation::BatchGetItem);
        while !pending.is_empty() {
            let turn = session.turn(pace, table, operation, pending.len()).await?;
            let sent = turn.count;
            let body = wire::batch::get_request(
                table.wire_name(),
                &read_options::<T>(self.consistent),
                pending[..sent].iter().map(|at| keys.at(*at)),
                keys.json.len() + sent,
            )?;
            let reply =
                match session.send_now(table, session.read_of(operation, body, Some(sent))).await {
                    Err(error) if error.is_pushback() => {
                        pace.report(table, turn, sent, 0, Some(error))?;
                        continue;
                    }
                    answer => answer?.body,
                };
            let mut envelope =
                Envelope::new(T::MEMBERS, expiry_for::<T>(table, self.include_expired));
            let mut key = Vec::with_capacity(PrimaryKey::USUAL_LEN);
            let left = wire::batch::get_reply(&reply, |input| {
                asked.answer(input, &mut envelope, &mut key, &mut fetched)
            })?;
            drop(envelope);
            pending.drain(..sent);
            for key in &left {
                pending.push(asked.last_of(&meta.stored_key(key)?.0)?);
            }
            pending.sort_unstable();
            pending.dedup();
            session.note_unprocessed(left.len());
            pace.report(table, turn, left.len(), reply.len(), None)?;
        }
        Ok(fetched)
    }
}
