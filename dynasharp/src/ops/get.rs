//! `get`.

use std::marker::PhantomData;

use super::Table;
use super::request::{Settings, expiry_for, settings_methods};
use crate::debug::opaque_debug;
use crate::entity::{DynamoProjection, Envelope, Found, Lookup, Readable, SetMember};
use crate::error::Result;
use crate::key::{Parts, PrimaryKey};
use crate::transport::Effect;
use crate::value::Decoder;
use crate::wire::{self, Body, Operation};

impl Table {
    /// Reads one item. It is `None` if absent, expired, or another entity's.
    pub fn get<K: Lookup>(&self, key: K) -> Get<K::Output> {
        let mut json = Vec::with_capacity(PrimaryKey::USUAL_LEN);
        let written = self
            .resolve(K::Output::MEMBERS[0].entity)
            .and_then(|meta| key.write_key(meta, &mut json));
        let (parts, key) = (key.doubtful_parts(), written.map(|()| PrimaryKey(json)));
        Get {
            table: self.clone(),
            key,
            parts,
            consistent: false,
            include_expired: false,
            settings: Settings::default(),
            output: PhantomData,
        }
    }
}

/// A read of one item.
#[must_use = "a command does nothing until it is sent"]
pub struct Get<T> {
    pub(super) table: Table,
    pub(super) key: Result<PrimaryKey>,
    parts: Option<Parts>,
    consistent: bool,
    include_expired: bool,
    settings: Settings,
    output: PhantomData<fn() -> T>,
}

opaque_debug!([T] Get<T>;);

impl<T> Clone for Get<T> {
    fn clone(&self) -> Self {
        self.retyped()
    }
}

impl<T> Get<T> {
    fn retyped<U>(&self) -> Get<U> {
        let Self { table, key, consistent, include_expired, settings, .. } = self;
        let (table, key, settings) = (table.clone(), key.clone(), settings.clone());
        Get {
            table,
            key,
            parts: self.parts.clone(),
            consistent: *consistent,
            include_expired: *include_expired,
            settings,
            output: PhantomData,
        }
    }
}

impl<T: Readable> Get<T> {
    settings_methods!();

    /// Sees every write that has finished, at twice the cost.
    pub fn consistent(mut self) -> Self {
        self.consistent = true;
        self
    }

    /// Also returns an item whose TTL has passed.
    pub fn include_expired(mut self) -> Self {
        self.include_expired = true;
        self
    }

    /// Fetches only the fields of a projection.
    pub fn select<P: DynamoProjection<Entity = T>>(self) -> Get<P> {
        self.retyped()
    }

    pub(super) fn body(&self, consistent: bool) -> Result<Body> {
        let key = self.key.as_ref().map_err(Clone::clone)?;
        wire::get::request(self.table.wire_name(), key, &read_options::<T>(consistent))
    }

    pub(super) fn read(&self, input: &mut Decoder<'_>) -> Result<Option<T>> {
        let mut envelope =
            Envelope::new(T::MEMBERS, expiry_for::<T>(&self.table, self.include_expired));
        match envelope
            .read(input, |envelope, meta| envelope.has_parts(meta, self.parts.as_ref()))?
        {
            Found::Item(item) => item.map(Some),
            Found::Skipped => Ok(None),
        }
    }

    /// The body of the request that [`send`](Self::send) would make.
    ///
    /// # Errors
    ///
    /// If the key is not valid.
    pub fn to_request_json(&self) -> Result<String> {
        self.body(self.consistent).map(|body| self.settings.show(body))
    }

    /// Sends the command.
    ///
    /// # Errors
    ///
    /// [`Decode`](crate::ErrorKind::Decode) if the stored item does not fit `T`.
    pub async fn send(self) -> Result<Option<T>> {
        let mut item = None;
        let result = async {
            let body = self.body(self.consistent)?;
            let answer = self
                .settings
                .start()
                .call(&self.table, Operation::GetItem, body, Effect::Read)
                .await?;
            wire::get::reply(&answer.body, |input| self.read(input).map(|found| item = found))
        };
        result.await.map_err(|error| error.in_operation("GetItem", self.table.name()))?;
        Ok(item)
    }
}

#[inline]
pub(super) fn read_options<T: Readable>(consistent: bool) -> wire::get::Options<'static> {
    wire::get::Options { consistent, attributes: projected_names(T::MEMBERS, Vec::new()) }
}

/// `names` and what is needed to tell and read the members, or `None` for whole items.
pub(super) fn projected_names<'a>(
    members: &[SetMember],
    mut names: Vec<&'a str>,
) -> Option<Vec<&'a str>> {
    for SetMember { entity, fields } in members {
        for field in (*fields)? {
            match entity.source_of(field.name).filter(|_| field.key_only) {
                Some(source) => names.extend(entity.homes_of(source).map(|(name, ..)| name).next()),
                None => field.names().for_each(|name| names.push(name)),
            }
        }
        entity.table_keys().for_each(|key| names.push(key.name));
        if entity.can_be_ambiguous() {
            names.extend(entity.attributes_of(entity.table_key_sources()));
            for field in entity.telling_fields().filter(|_| entity.discriminator.is_none()) {
                field.names().for_each(|name| names.push(name));
            }
        }
        names.extend(entity.ttl.map(|ttl| ttl.name));
        names.extend(entity.discriminator.map(|(name, _)| name));
    }
    names.retain(|name| !name.is_empty());
    names.sort_unstable();
    names.dedup();
    Some(names)
}
