//! One `BatchWriteItem` request's puts and deletes, encoded straight into its body.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;

use super::unasked;
use crate::entity::{
    DynamoEntity, EntityMeta, Lookup, Storable, Visitor, write_key, write_unmanaged,
};
use crate::error::{Error, ErrorKind, Result};
use crate::key::{Parts, PrimaryKey};
use crate::ops::Table;
use crate::ops::pace::Pace;
use crate::ops::request::{Request, Session};
use crate::ops::write::random;
use crate::transport::Effect;
use crate::wire::{self, Operation};
use crate::write::rules::first_version;

const MAX_REQUESTS: usize = 25;
/// DynamoDB's 16 MB, less room for versions and what ends the body.
const MAX_BYTES: usize = 16 * 1024 * 1024 - 64 * 1024;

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
    /// The attribute in which each attempt stores a first version of its own.
    version: Option<&'static str>,
}

/// What became of a chunk.
pub(super) struct Done {
    pub(super) hashes: Vec<u64>,
    pub(super) failure: Option<Failure>,
}

pub(super) struct Failure {
    pub(super) error: Error,
    pub(super) left: Vec<Vec<u8>>,
    /// Whether those may have been written.
    pub(super) in_doubt: bool,
}

/// A batch carries no conditions, so it refuses what would need one. The compiler has, but for the
/// members of an entity set.
#[inline(always)]
fn check_unconditional(
    table: &Table,
    meta: &'static EntityMeta,
    parts: Option<Parts>,
) -> Result<()> {
    table.admit_writer(meta)?;
    let error = if !meta.rules.uniques.is_empty() {
        Error::request(
            "a batch cannot keep this entity's `unique` constraints; use `put`, `delete` or a transaction",
        )
    } else if parts.is_some() && meta.has_unescaped_keys() {
        Error::value(
            "other values give the same unescaped key, and a batch cannot check whose the item is; use `put`, `delete` or a transaction",
        )
    } else {
        return Ok(());
    };
    Err(error.in_entity(meta.name))
}

#[inline(always)]
fn check_put<E: DynamoEntity>(entity: &E, ignores_versions: bool) -> Result<()> {
    if E::META.version.is_some() && !ignores_versions {
        Err(Error::request(
            "a batch cannot check this entity's version; call `ignore_version()` first, or use `put` or a transaction",
        ))
    } else if E::META.rules.fields.iter().any(|rule| rule.is_immutable) {
        Err(Error::request(
            "a batch cannot keep this entity's `immutable` fields; use `put` or a transaction",
        ))
    } else {
        entity.run_validators()
    }
}

struct Putting<'c, 'a> {
    chunk: &'c mut Chunk<'a>,
    ignores_versions: bool,
}

impl Visitor for Putting<'_, '_> {
    type Output = ();

    fn visit<E: DynamoEntity>(self, entity: &E) -> Result<()> {
        let table = self.chunk.table;
        let drawn = E::META.version.filter(|_| E::META.first_version.is_none());
        let key = |meta: &EntityMeta, out: &mut Vec<u8>| write_key(meta, entity, out);
        self.chunk.add(E::META, key, drawn.map(|input| E::META.name_of(input)), |key, body| {
            E::META.check_unreserved(key)?;
            check_unconditional(table, E::META, E::META.doubtful_parts(entity.fields())?)?;
            check_put(entity, self.ignores_versions)
                .map_err(|error| error.in_entity(E::META.name))?;
            wire::batch::put(body, |body| {
                let start = body.len();
                write_unmanaged(entity, body)?;
                let managed = table.managed_attributes(entity)?;
                wire::write::finish_item(body, start, &managed)
                    .map_err(|error| E::META.hide_extra(error).in_entity(E::META.name))
            })
        })
    }
}

impl<'a> Chunk<'a> {
    pub(super) fn new(table: &'a Table, hasher: RandomState) -> Self {
        Self { table, meta: None, hasher, body: Vec::new(), keys: Vec::new(), entries: Vec::new() }
    }

    /// Takes what one request can hold, and leaves a chunk whose keys hash alike.
    pub(super) fn take(&mut self) -> Self {
        let mut taken = std::mem::replace(self, Self::new(self.table, self.hasher.clone()));
        let overflows = taken.body.len() > MAX_BYTES && taken.entries.len() > 1;
        if let Some(Entry { key, request, version, .. }) = taken.entries.pop_if(|_| overflows) {
            self.meta = taken.meta;
            self.allocate();
            let start = self.body.len();
            self.keys.extend(taken.keys.drain(key));
            self.body.extend(taken.body.drain(request));
            self.admit(0, start, version);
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

    pub(super) fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.entries.iter().map(|entry| &self.keys[entry.key.clone()])
    }

    #[inline]
    pub(super) fn put(&mut self, item: &impl Storable, ignores_versions: bool) -> Result<()> {
        item.visit_entity(Putting { chunk: self, ignores_versions })
    }

    pub(super) fn delete(&mut self, item: &impl Lookup) -> Result<()> {
        let (table, entity) = (self.table, item.entity_meta());
        self.add(
            entity,
            |meta, out| item.write_key(meta, out),
            None,
            |key, body| {
                entity.check_unreserved(key)?;
                check_unconditional(table, entity, item.doubtful_parts()?)?;
                wire::batch::delete(body, key);
                Ok(())
            },
        )
    }

    /// An error has the item's key, if that is valid.
    #[inline]
    fn add(
        &mut self,
        entity: &'static EntityMeta,
        write_key: impl FnOnce(&EntityMeta, &mut Vec<u8>) -> Result<()>,
        version: Option<&'static str>,
        write: impl FnOnce(&[u8], &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let meta = self.table.resolve(entity)?;
        if self.meta.replace(meta).is_none() {
            self.allocate();
        }
        let (key_start, start) = (self.keys.len(), self.body.len());
        let written = write_key(meta, &mut self.keys).and_then(|()| {
            let key = &self.keys[key_start..];
            write(key, &mut self.body)
                .map_err(|error| error.with_key(PrimaryKey::attributes_of(key)))
        });
        if written.is_err() {
            self.keys.truncate(key_start);
            self.body.truncate(start);
            return written;
        }
        self.admit(key_start, start, version);
        Ok(())
    }

    fn allocate(&mut self) {
        self.body = wire::batch::open_writes(self.table.wire_name(), 16 * 1024);
        self.keys.reserve(MAX_REQUESTS * PrimaryKey::USUAL_LEN);
        self.entries.reserve(MAX_REQUESTS);
    }

    /// Enters the last request, which starts there. It replaces an earlier one for its key, which
    /// DynamoDB would refuse.
    fn admit(&mut self, key_start: usize, start: usize, version: Option<&'static str>) {
        let key = &self.keys[key_start..];
        let hash = self.hasher.hash_one(key);
        let is_repeat = |entry: &Entry| entry.hash == hash && self.keys[entry.key.clone()] == *key;
        let repeat = self.entries.iter().position(is_repeat);
        self.entries.push(Entry {
            hash,
            key: key_start..self.keys.len(),
            request: start..self.body.len(),
            version,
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

    pub(super) async fn send(mut self, session: &Session, pace: &Pace) -> Done {
        let (hashes, mut in_doubt) = (self.hashes().collect(), false);
        let failure =
            self.send_until_empty(session, pace, &mut in_doubt).await.err().map(|error| Failure {
                in_doubt: in_doubt || error.kind() == ErrorKind::OutcomeUnknown,
                left: self.keys().map(<[u8]>::to_vec).collect(),
                error,
            });
        Done { hashes, failure }
    }

    async fn send_until_empty(
        &mut self,
        session: &Session,
        pace: &Pace,
        in_doubt: &mut bool,
    ) -> Result<()> {
        let first = session.seal(wire::batch::close_writes(std::mem::take(&mut self.body)));
        let (table, operation, count, mut losses) =
            (self.table, Operation::BatchWriteItem, self.entries.len(), 0);
        while !self.is_empty() {
            let turn = session.turn(pace, table, operation, self.entries.len()).await?;
            let sent = turn.count;
            let has_versions = self.entries[..sent].iter().any(|entry| entry.version.is_some());
            let body = if has_versions || sent < count {
                session.seal(self.anew(&first, sent))
            } else {
                first.clone()
            };
            let effect = if has_versions { Effect::Unrepeatable } else { Effect::Repeatable };
            match session
                .send_now(table, Request { operation, body, effect, skew: None, size: 0 })
                .await
            {
                Ok(answer) => {
                    (*in_doubt, losses) = (*in_doubt || answer.followed_doubt, 0);
                    let left = self
                        .keep_unprocessed(&answer.body, sent)
                        .map_err(Error::into_unknown_outcome)?;
                    session.note_unprocessed(left);
                    pace.report(table, turn, left, first.len(), None)?;
                }
                Err(error) if error.is_pushback() => {
                    *in_doubt |= error.kind() == ErrorKind::OutcomeUnknown;
                    pace.report(table, turn, sent, 0, Some(error))?;
                }
                Err(error) if has_versions && error.kind() == ErrorKind::OutcomeUnknown => {
                    (*in_doubt, losses) = (true, losses + 1);
                    if !session.waits_after_loss(table, &error, losses).await {
                        return Err(error);
                    }
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// A request for `count` of the entries that are left of the `first`.
    fn anew(&self, first: &[u8], count: usize) -> wire::Body {
        let mut body = wire::batch::open_writes(self.table.wire_name(), first.len());
        for Entry { request, version, .. } in &self.entries[..count] {
            let version = version.map(|name| (name, first_version(random())));
            wire::batch::repeat(&mut body, &first[request.clone()], version);
        }
        wire::batch::close_writes(body)
    }

    /// Drops those of the `sent` entries that were written, and gives the number of the others.
    fn keep_unprocessed(&mut self, reply: &[u8], sent: usize) -> Result<usize> {
        let (meta, left) = (self.meta.ok_or_else(unasked)?, wire::batch::write_reply(reply)?);
        let left: Vec<_> = left.iter().map(|item| meta.stored_key(item)).collect::<Result<_>>()?;
        let is = |entry: &Entry, key: &PrimaryKey| self.keys[entry.key.clone()] == key.0;
        if !left.iter().all(|key| self.entries[..sent].iter().any(|entry| is(entry, key))) {
            return Err(unasked());
        }
        let written =
            self.entries.extract_if(..sent, |entry| !left.iter().any(|key| is(entry, key)));
        Ok(sent - written.count())
    }
}
