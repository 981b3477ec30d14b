//! What one run of a `transact` closure has read, and wants written.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::transaction::MAX_STEPS;
use super::{Step, Write};
use crate::debug::opaque_debug;
use crate::entity::{EntityMeta, Readable, untyped_meta};
use crate::error::{Error, Result};
use crate::expr::{RawPath, Test};
use crate::ops::get::{Taken, Way};
use crate::ops::request::Session;
use crate::ops::stored::{Address, read_together};
use crate::ops::{Client, Get};
use crate::value::Attributes;
use crate::write::{Intent, Known, Verb, rules};

/// Through this a [`transact`](Client::transact) closure reads and writes. That has an example.
pub struct Tx {
    client: Client,
    session: Session,
    record: Arc<Mutex<Record>>,
}

opaque_debug!([] Tx;);

#[derive(Default)]
pub(super) struct Record {
    reads: Vec<Read>,
    steps: Vec<Result<Box<Write>>>,
}

struct Read {
    at: Address,
    item: Option<Attributes>,
    /// The entities that gets took it for, and whether each would have hidden it once expired.
    seen_as: Vec<(&'static EntityMeta, bool)>,
    /// Set if a get gave nothing, though an item was there: the attributes whose absence may be why.
    passed_over: Option<Vec<&'static str>>,
}

impl Tx {
    /// The handle, and what takes its record once the closure has ended.
    pub(super) fn open(
        client: &Client,
        session: &Session,
    ) -> (Self, impl FnOnce() -> Record + use<>) {
        let tx = Self { client: client.clone(), session: session.clone(), record: Arc::default() };
        let record = tx.record.clone();
        (tx, move || std::mem::take(&mut record.lock().unwrap_or_else(PoisonError::into_inner)))
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn session(&self) -> &Session {
        &self.session
    }

    /// Reads an item consistently. The transaction goes ahead only if it is then still the same, or
    /// still absent. A second get of one item sees the same, and none sees the closure's own steps.
    ///
    /// # Errors
    ///
    /// As for [`Get::send`], and [`InvalidRequest`](crate::ErrorKind::InvalidRequest) past 100 items.
    pub async fn get<T: Readable, By: Way>(&self, get: Get<T, By>) -> Result<Option<T>> {
        if !Arc::ptr_eq(&get.table.client().transport, &self.client.transport) {
            return Err(Error::request("the get's table belongs to another client"));
        }
        By::watch(&get, self).await.map_err(|error| error.in_operation("GetItem", get.table.name()))
    }

    /// Adds a write, which is sent with the others once the closure has returned `Ok`.
    pub fn step(&self, step: impl Step) {
        let write = step.into_write();
        self.record().steps.push(write);
    }

    /// Adds several writes of one type.
    pub fn steps(&self, steps: impl IntoIterator<Item: Step>) {
        steps.into_iter().for_each(|step| self.step(step));
    }

    pub(crate) async fn read<T, Found, By>(
        &self,
        get: &Get<Found, By>,
        at: Address,
        include_expired: bool,
        deciding: Vec<&'static str>,
        take: impl FnOnce(&Attributes) -> Result<Taken<T>>,
    ) -> Result<Option<T>> {
        let position =
            |record: &Record| record.reads.iter().position(|read| read.at.is(&at.table, &at.key));
        let is_known = position(&self.record()).is_some();
        let mut session = self.session.clone();
        session.meters.adopt(&get.settings.meters, &get.table);
        let item = if is_known { None } else { at.read(&session, true).await? };
        let mut record = self.record();
        let position = match position(&record) {
            Some(position) => position,
            None if record.reads.len() >= MAX_STEPS => {
                return Err(Error::request("a transaction can read at most 100 items"));
            }
            None => {
                record.reads.push(Read { at, item, seen_as: Vec::new(), passed_over: None });
                record.reads.len() - 1
            }
        };
        let read = &mut record.reads[position];
        let Some(item) = &read.item else { return Ok(None) };
        let Some((meta, found)) = take(item)? else {
            read.passed_over.get_or_insert_default().extend(deciding);
            return Ok(None);
        };
        let seen = (read.at.table.resolve(meta).unwrap_or(meta), !include_expired);
        if !read.seen_as.iter().any(|(known, hides)| known.is(seen.0) && *hides == seen.1) {
            read.seen_as.push(seen);
        }
        found.map(Some)
    }
}

impl Read {
    /// The item as no entity.
    fn untyped(&self) -> &'static EntityMeta {
        let mut names: Vec<_> = self.at.key.to_attributes().into_keys().collect();
        names.sort_unstable();
        untyped_meta("", &names[0], names.get(1).map(String::as_str))
    }

    /// Holds while every get would give what it gave.
    fn premise(&self) -> Result<Test> {
        let is_absent = || Test::not_exists(RawPath::named(self.untyped().partition.name));
        let Some(item) = &self.item else { return Ok(is_absent()) };
        let mut premise = match &self.passed_over {
            Some(deciding) => {
                let absent = deciding.iter().filter(|name| !item.contains_key(**name));
                rules::unchanged(self.untyped(), item)?
                    .and(Test::all(absent.map(|name| Test::unchanged(name, None))))
            }
            None => Test::TRUE,
        };
        for (meta, hides_expired) in &self.seen_as {
            let ttl = meta.ttl.filter(|_| *hides_expired);
            let is_live = ttl.map(|ttl| rules::expired(ttl.name, self.at.table.expiry()).negated());
            premise = premise.and(rules::unchanged(meta, item)?).and(Test::all(is_live));
        }
        Ok(if self.seen_as.is_empty() { premise.or(is_absent()) } else { premise })
    }
}

impl Record {
    pub(super) fn has_steps(&self) -> bool {
        !self.steps.is_empty()
    }

    pub(super) fn tables(&self) -> impl Iterator<Item = &str> {
        let written = self.steps.iter().flatten().map(|write| write.table.name());
        written.chain(self.reads.iter().map(|read| read.at.table.name()))
    }

    pub(super) fn read_count(&self) -> usize {
        self.reads.len()
    }

    /// The steps and then a check of each other item that was read, with what is known of them.
    pub(super) fn writes(&mut self) -> Result<Vec<(Box<Write>, Known)>> {
        let mut writes = Vec::with_capacity(self.steps.len() + self.reads.len());
        for (position, step) in self.steps.drain(..).enumerate() {
            writes.push((step.map_err(|error| error.in_step(position))?, Known::Nothing));
        }
        for read in &self.reads {
            let position =
                writes.iter().position(|(write, _)| read.at.is(&write.table, &write.intent.key));
            let position = position.unwrap_or_else(|| {
                let meta = read.seen_as.first().map_or_else(|| read.untyped(), |(meta, _)| meta);
                let intent = Intent {
                    include_expired: true,
                    ..Intent::new(meta, read.at.key.clone(), Verb::Watch)
                };
                writes.push((Write::new(&read.at.table, intent), Known::Nothing));
                writes.len() - 1
            });
            let (write, known) = &mut writes[position];
            (write.intent.premise, *known) =
                (Some(Box::new(read.premise()?)), read.item.clone().into());
        }
        Ok(writes)
    }

    /// Whether all that was read holds at one moment.
    pub(super) async fn is_current(&self, session: &Session) -> Result<bool> {
        let items =
            read_together(session, &Vec::from_iter(self.reads.iter().map(|read| &read.at))).await?;
        let has_same = |(read, now): (&Read, Option<Attributes>)| match read.premise() {
            Ok(premise) => premise.holds(&now.unwrap_or_default()),
            // No condition has to carry it here, so no item is too large.
            Err(_) => read
                .item
                .as_ref()
                .zip(now)
                .is_some_and(|(was, is)| crate::value::dynamic::equal_items(was, &is)),
        };
        Ok(self.reads.iter().zip(items).all(has_same))
    }
}
