//! One `BatchWriteItem` request's puts and deletes, encoded straight into its body.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;

use super::{Resends, unasked};
use crate::entity::{DynamoEntity, EntityKey, EntityMeta, Keyed, write_key, write_unmanaged};
use crate::error::{Error, ErrorKind, Result};
use crate::key::PrimaryKey;
use crate::ops::Table;
use crate::ops::request::Session;
use crate::transport::Effect;
use crate::value::Attributes;
use crate::wire::{self, Operation};

const MAX_REQUESTS: usize = 25;
/// DynamoDB's 16 MB, less room for what ends the body.
const MAX_BYTES: usize = 16 * 1024 * 1024 - 4096;

pub(super) struct Chunk<'a> {
    table: &'a Table,
    /// Any entity's, for the names of the table's key.
    meta: Option<&'static EntityMeta>,
    hasher: RandomState,
    body: Vec<u8>,
    keys: Vec<u8>,
    entries: Vec<Entry>,
}

struct Entry {
    hash: u64,
    key: Range<usize>,
    /// Its place in the body, with its comma.
    request: Range<usize>,
}

/// What became of a chunk.
pub(super) struct Done {
    pub(super) hashes: Vec<u64>,
    pub(super) failure: Option<Failure>,
}

pub(super) struct Failure {
    pub(super) error: Error,
    pub(super) left: Vec<Attributes>,
    /// Whether those may have been written.
    pub(super) in_doubt: bool,
}

impl<'a> Chunk<'a> {
    pub(super) fn new(table: &'a Table, hasher: RandomState) -> Self {
        Self { table, meta: None, hasher, body: Vec::new(), keys: Vec::new(), entries: Vec::new() }
    }

    /// Takes what one request can hold, and leaves a chunk whose keys hash alike.
    pub(super) fn take(&mut self) -> Self {
        let mut taken = std::mem::replace(self, Self::new(self.table, self.hasher.clone()));
        let overflows = taken.body.len() > MAX_BYTES && taken.entries.len() > 1;
        if let Some(Entry { key, request, .. }) = taken.entries.pop_if(|_| overflows) {
            self.meta = taken.meta;
            self.allocate();
            let start = self.body.len();
            self.keys.extend(taken.keys.drain(key));
            self.body.extend(taken.body.drain(request));
            self.admit(0, start);
        }
        taken
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(super) fn is_full(&self) -> bool {
        self.entries.len() == MAX_REQUESTS || self.body.len() > MAX_BYTES
    }

    pub(super) fn hashes(&self) -> impl ExactSizeIterator<Item = u64> {
        self.entries.iter().map(|entry| entry.hash)
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = Attributes> {
        self.entries.iter().map(|entry| PrimaryKey::attributes_of(&self.keys[entry.key.clone()]))
    }

    pub(super) fn put<E: DynamoEntity>(&mut self, entity: &E) -> Result<()> {
        let table = self.table;
        self.add(entity, |_, body| {
            wire::batch::put(body, |body| {
                let start = body.len();
                write_unmanaged(entity, body)?;
                let managed = table.managed_attributes(entity)?;
                wire::write::finish_item(body, start, &managed)
                    .map_err(|error| error.in_entity(E::META.name))
            })
        })
    }

    pub(super) fn delete<K: EntityKey>(&mut self, key: &K) -> Result<()> {
        self.add(key, |key, body| {
            wire::batch::delete(body, key);
            Ok(())
        })
    }

    /// An error has the item's key, if that is valid.
    fn add<K: Keyed>(
        &mut self,
        item: &K,
        write: impl FnOnce(&[u8], &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let meta = self.table.resolve(K::Entity::META)?;
        if self.meta.replace(meta).is_none() {
            self.allocate();
        }
        let (key_start, start) = (self.keys.len(), self.body.len());
        let written = write_key(meta, item, &mut self.keys).and_then(|()| {
            let key = &self.keys[key_start..];
            write(key, &mut self.body)
                .map_err(|error| error.with_key(PrimaryKey::attributes_of(key)))
        });
        if written.is_err() {
            self.keys.truncate(key_start);
            self.body.truncate(start);
            return written;
        }
        self.admit(key_start, start);
        Ok(())
    }

    fn allocate(&mut self) {
        self.body = wire::batch::open_writes(self.table.wire_name(), 16 * 1024);
        self.keys.reserve(MAX_REQUESTS * PrimaryKey::USUAL_LEN);
        self.entries.reserve(MAX_REQUESTS);
    }

    /// Enters the last request, which starts there. It replaces an earlier one for its key, which
    /// DynamoDB would refuse.
    fn admit(&mut self, key_start: usize, start: usize) {
        let key = &self.keys[key_start..];
        let hash = self.hasher.hash_one(key);
        let is_repeat = |entry: &Entry| entry.hash == hash && self.keys[entry.key.clone()] == *key;
        let repeat = self.entries.iter().position(is_repeat);
        self.entries.push(Entry {
            hash,
            key: key_start..self.keys.len(),
            request: start..self.body.len(),
        });
        if let Some(at) = repeat {
            let Entry { key, request, .. } = self.entries.remove(at);
            let back = |place: &Range<usize>, by: usize| place.start - by..place.end - by;
            for later in &mut self.entries[at..] {
                (later.key, later.request) =
                    (back(&later.key, key.len()), back(&later.request, request.len()));
            }
            self.keys.drain(key);
            self.body.drain(request);
        }
    }

    pub(super) async fn send(mut self, session: &Session) -> Done {
        let (hashes, mut in_doubt) = (self.hashes().collect(), false);
        let failure =
            self.send_until_empty(session, &mut in_doubt).await.err().map(|error| Failure {
                in_doubt: in_doubt || error.kind() == ErrorKind::OutcomeUnknown,
                left: self.keys().collect(),
                error,
            });
        Done { hashes, failure }
    }

    async fn send_until_empty(&mut self, session: &Session, in_doubt: &mut bool) -> Result<()> {
        let first = session.seal(wire::batch::close_writes(std::mem::take(&mut self.body)));
        let (mut body, mut resends) = (first.clone(), Resends::default());
        loop {
            let sending = session.call_sealed(
                self.table,
                Operation::BatchWriteItem,
                body,
                Effect::Repeatable,
            );
            let answer = sending.await?;
            *in_doubt |= answer.followed_doubt;
            let sent = self.entries.len();
            self.keep_unprocessed(&answer.body).map_err(Error::into_unknown_outcome)?;
            if self.is_empty() {
                return Ok(());
            }
            resends.pause(session, self.entries.len() < sent).await?;
            let mut rest = wire::batch::open_writes(self.table.wire_name(), 0);
            for Entry { request, .. } in &self.entries {
                wire::batch::repeat(&mut rest, &first[request.clone()]);
            }
            body = session.seal(wire::batch::close_writes(rest));
        }
    }

    fn keep_unprocessed(&mut self, reply: &[u8]) -> Result<()> {
        let (meta, left) = (self.meta.ok_or_else(unasked)?, wire::batch::write_reply(reply)?);
        let left: Vec<_> = left.iter().map(|item| meta.stored_key(item)).collect::<Result<_>>()?;
        let is = |entry: &Entry, key: &PrimaryKey| self.keys[entry.key.clone()] == key.0;
        if !left.iter().all(|key| self.entries.iter().any(|entry| is(entry, key))) {
            return Err(unasked());
        }
        self.entries.retain(|entry| left.iter().any(|key| is(entry, key)));
        Ok(())
    }
}
