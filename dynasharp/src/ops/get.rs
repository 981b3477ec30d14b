//! `get`.

use std::marker::PhantomData;

use super::request::{Settings, expiry_for, settings_methods};
use super::stored::Address;
use super::{Table, Tx};
use crate::debug::opaque_debug;
use crate::entity::{DynamoProjection, EntityMeta, Envelope, Found, Lookup, Readable, SetMember};
use crate::error::Result;
use crate::key::{Parts, PrimaryKey};
use crate::observe::Subject;
use crate::transport::Effect;
use crate::value::Decoder;
use crate::wire::{self, Body, Operation};

impl Table {
    /// Reads one item. It is `None` if absent, expired, or another entity's.
    pub fn get<K: Findable>(&self, key: K) -> Get<K::Found, K::By> {
        Get {
            table: self.clone(),
            by: key.into_way(self),
            consistent: false,
            include_expired: false,
            settings: Settings::default(),
            output: PhantomData,
        }
    }
}

/// What [`Table::get`] takes: a key, or a [unique value](super::UniqueKey).
///
/// ```
/// use dynasharp::{Findable, Table};
///
/// async fn exists(table: &Table, key: impl Findable) -> dynasharp::Result<bool> {
///     Ok(table.get(key).send().await?.is_some())
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a key",
    note = "make a key with `Entity::key(..)` or `entity.primary_key()`"
)]
pub trait Findable {
    /// What is read.
    type Found: Readable;

    /// [`ByKey`] or [`ByValue`](super::ByValue).
    type By: Way;

    #[doc(hidden)]
    fn into_way(self, table: &Table) -> Result<Self::By>;
}

#[diagnostic::do_not_recommend]
impl<K: Lookup> Findable for K {
    type Found = K::Output;
    type By = ByKey;

    #[inline(always)]
    fn into_way(self, table: &Table) -> Result<ByKey> {
        let mut json = Vec::with_capacity(PrimaryKey::USUAL_LEN);
        self.write_key(table.resolve(K::Output::MEMBERS[0].entity)?, &mut json)?;
        Ok(ByKey { key: PrimaryKey(json), parts: self.doubtful_parts().ok().flatten() })
    }
}

/// A [`Get`] that names its item by the table's key.
#[derive(Clone)]
pub struct ByKey {
    pub(super) key: PrimaryKey,
    pub(super) parts: Option<Parts>,
}

/// How a get comes to its item.
pub trait Way: Clone + Send + Sync + Sized + 'static {
    fn first_request<T: Readable>(get: &Get<T, Self>) -> Result<String>;

    fn send<T: Readable>(get: &Get<T, Self>) -> impl Future<Output = Result<Option<T>>> + Send;

    /// Reads it for a transaction's closure.
    fn watch<T: Readable>(
        get: &Get<T, Self>,
        tx: &Tx,
    ) -> impl Future<Output = Result<Option<T>>> + Send;
}

impl Way for ByKey {
    fn first_request<T: Readable>(get: &Get<T>) -> Result<String> {
        get.body(get.consistent).map(|body| get.settings.show(get.table.client(), body))
    }

    #[inline]
    async fn send<T: Readable>(get: &Get<T>) -> Result<Option<T>> {
        let (body, mut item) = (get.body(get.consistent)?, None);
        let answer =
            get.settings.start().call(&get.table, Operation::GetItem, body, Effect::Read).await?;
        wire::get::reply(&answer.body, |input| get.read(input).map(|found| item = found))?;
        Ok(item)
    }

    async fn watch<T: Readable>(get: &Get<T>, tx: &Tx) -> Result<Option<T>> {
        let ByKey { key, parts } = get.way()?;
        tx.read(
            get,
            Address::new(&get.table, key.clone()),
            get.include_expired,
            Vec::new(),
            |item| get.read_as(&mut Decoder::item(item), parts.as_ref()),
        )
        .await
    }
}

/// A read of one item.
#[must_use = "a command does nothing until it is sent"]
pub struct Get<T, By = ByKey> {
    pub(super) table: Table,
    by: Result<By>,
    pub(super) consistent: bool,
    pub(super) include_expired: bool,
    pub(super) settings: Settings,
    output: PhantomData<fn() -> T>,
}

opaque_debug! {
    [T, By] Get<T, By>;
    [] ByKey;
}

impl<T, By: Clone> Clone for Get<T, By> {
    fn clone(&self) -> Self {
        self.retyped()
    }
}

impl<T, By: Clone> Get<T, By> {
    fn retyped<U>(&self) -> Get<U, By> {
        Get {
            table: self.table.clone(),
            by: self.by.clone(),
            consistent: self.consistent,
            include_expired: self.include_expired,
            settings: self.settings.clone(),
            output: PhantomData,
        }
    }

    #[inline]
    pub(super) fn way(&self) -> Result<&By> {
        self.by.as_ref().map_err(Clone::clone)
    }
}

/// What a get made of an item, and the entity that it took it for.
pub(super) type Taken<T> = Option<(&'static EntityMeta, Result<T>)>;

impl<T: Readable> Get<T> {
    pub(super) fn body(&self, consistent: bool) -> Result<Body> {
        wire::get::request(self.table.wire_name(), &self.way()?.key, &read_options::<T>(consistent))
    }

    #[inline]
    pub(super) fn read(&self, input: &mut Decoder<'_>) -> Result<Option<T>> {
        self.read_as(input, self.way()?.parts.as_ref())?.map(|(_, item)| item).transpose()
    }
}

impl<T: Readable, By: Way> Get<T, By> {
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
    pub fn select<P: DynamoProjection<Entity = T>>(self) -> Get<P, By> {
        self.retyped()
    }

    #[inline(always)]
    pub(super) fn read_as(
        &self,
        input: &mut Decoder<'_>,
        parts: Option<&Parts>,
    ) -> Result<Taken<T>> {
        let mut envelope =
            Envelope::new(T::MEMBERS, expiry_for::<T>(&self.table, self.include_expired));
        let mut member = T::MEMBERS[0].entity;
        let found = envelope.read(input, |envelope, meta| {
            member = meta;
            envelope.has_parts(meta, parts)
        })?;
        Ok(if let Found::Item(item) = found { Some((member, item)) } else { None })
    }

    /// The body of the first request that [`send`](Self::send) would make.
    ///
    /// # Errors
    ///
    /// If the key is not valid.
    pub fn to_request_json(&self) -> Result<String> {
        By::first_request(self)
    }

    /// Sends the command.
    ///
    /// # Errors
    ///
    /// [`Decode`](crate::ErrorKind::Decode) if the stored item does not fit `T`.
    pub async fn send(mut self) -> Result<Option<T>> {
        let command = self.settings.begin(&self.table, Subject::of("get", T::MEMBERS));
        let found =
            By::send(&self).await.map_err(|error| error.in_operation("GetItem", self.table.name()));
        command.end_with(found, |found| found.iter().count())
    }
}

#[inline]
pub(super) fn read_options<T: Readable>(consistent: bool) -> wire::get::Options<'static> {
    wire::get::Options { consistent, attributes: projected_names(T::MEMBERS, Vec::new()) }
}

/// `names` and what is needed to tell and read the members, or `None` for whole items.
pub(super) fn projected_names<'a>(
    members: &[SetMember],
    names: Vec<&'a str>,
) -> Option<Vec<&'a str>> {
    members.iter().all(|member| member.fields.is_some()).then(|| modelled_names(members, names))
}

/// `names` and what is needed to tell the members and to read their fields.
pub(super) fn modelled_names<'a>(members: &[SetMember], mut names: Vec<&'a str>) -> Vec<&'a str> {
    for member @ SetMember { entity, .. } in members {
        for field in member.read_fields() {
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
    names
}
