//! The `search` command.

use std::marker::PhantomData;

use futures_util::{StreamExt, TryStreamExt, stream};

use super::access::{Access, Global, Whole};
use super::projection::{check_projected, projected_by};
use super::similar::{Searchable, Target};
use crate::debug::opaque_debug;
use crate::entity::{
    DynamoEntity, DynamoEntitySet, DynamoProjection, EntityMeta, Envelope, Found, Readable,
    SetMember, Trust, VectorMeta,
};
use crate::error::{Error, ErrorKind, Result};
use crate::key::PrimaryKey;
use crate::observe::Subject;
use crate::ops::Table;
use crate::ops::get::modelled_names;
use crate::ops::request::{Session, Settings, expiry_for, settings_methods};
use crate::ops::stored::Address;
use crate::value::Decoder;
use crate::wire::{self, Body, Operation};

/// DynamoDB's limit on `TopK`.
const MAX_RESULTS: usize = 100;
const CONCURRENT_GETS: usize = 16;

impl Table {
    /// Looks in a vector index for the items that are closest to a vector. Items of other
    /// entities, and expired ones, are left out.
    pub fn search<S: Searchable>(&self, similar: S) -> Search<S::Entity, S::Entity, S::Access> {
        Search {
            table: self.clone(),
            entity: S::Entity::META,
            target: similar.into_similar().target,
            include_expired: false,
            trust: Trust::default(),
            settings: Settings::default(),
            types: PhantomData,
        }
    }
}

/// A search of a vector index of the entity `E` that gives `T`s.
///
/// ```
/// use dynasharp::Vector;
/// use dynasharp::prelude::*;
///
/// #[derive(DynamoEntity)]
/// #[dynamo(partition_key = "COLOUR#{name}")]
/// #[dynamo(vector_index(similar, vector = rgb, distance = euclidean))]
/// struct Colour { name: String, rgb: Vector<3> }
///
/// # #[tokio::main] async fn main() -> dynasharp::Result<()> {
/// # let colours = Client::embedded().await?.table("Colours");
/// # colours.create_table().including::<Colour>().wait_until_active().send().await?;
/// colours.put(&Colour { name: "red".into(), rgb: [1.0, 0.0, 0.0].into() }).send().await?;
/// colours.put(&Colour { name: "blue".into(), rgb: [0.0, 0.0, 1.0].into() }).send().await?;
///
/// let hits = colours.search(Colour::similar([1.0, 0.5, 0.0])).top(1).await?;
/// assert_eq!((&*hits[0].item.name, hits[0].score), ("red", 0.5));
/// # Ok(()) }
/// ```
#[must_use = "a command does nothing until it is sent"]
pub struct Search<E, T = E, A = Global> {
    table: Table,
    entity: &'static EntityMeta,
    target: Result<Target>,
    include_expired: bool,
    trust: Trust,
    settings: Settings,
    types: PhantomData<fn(E, A) -> T>,
}

/// One result of a [`Search`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hit<T> {
    /// The item.
    pub item: T,
    /// For `cosine` (0 to 2) and `euclidean` lower is closer, and for `dot_product` higher is.
    pub score: f64,
}

/// The hits of a [`Search`], and whether some may be missing.
///
/// ```
/// fn is_everything<T>(ranking: &dynasharp::ops::Ranking<T>, asked_for: usize) -> bool {
///     ranking.hits.len() < asked_for && !ranking.is_cut_short
/// }
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Ranking<T> {
    /// The closest first.
    pub hits: Vec<Hit<T>>,
    /// There are fewer hits than were asked for, since expired items or other entities' took up
    /// the 100 results that DynamoDB gives. The index may have more.
    pub is_cut_short: bool,
}

opaque_debug!([E, T, A] Search<E, T, A>;);

impl<E, T, A> Clone for Search<E, T, A> {
    fn clone(&self) -> Self {
        let (table, target) = (self.table.clone(), self.target.clone());
        Self { table, target, settings: self.settings.clone(), ..*self }
    }
}

impl<E: DynamoEntity, A: Access> Search<E, E, A> {
    /// Gives a projection of the entity, and fetches only its fields.
    pub fn select<P: DynamoProjection<Entity = E>>(self) -> Search<E, P, A::Selected> {
        self.retyped()
    }

    /// Gives every member of an entity set.
    pub fn of<S: DynamoEntitySet>(self) -> Search<E, S, A::Selected> {
        self.retyped()
    }

    fn retyped<U, B>(self) -> Search<E, U, B> {
        let Self { table, entity, target, include_expired, trust, settings, .. } = self;
        Search { table, entity, target, include_expired, trust, settings, types: PhantomData }
    }
}

impl<E, T: Readable, A> Search<E, T, A> {
    settings_methods!();

    /// Also gives items whose TTL has passed.
    pub fn include_expired(mut self) -> Self {
        self.include_expired = true;
        self
    }

    /// Tells entities by their keys alone where the index does not project the discriminator.
    pub fn trust_key_shape(mut self) -> Self {
        self.trust.key_shape = true;
        self
    }

    /// Also gives items whose table key is spelled otherwise than their fields render it.
    pub fn any_key_spelling(mut self) -> Self {
        self.trust.key_spelling = true;
        self
    }

    /// The body of the first request for the closest `count` items.
    ///
    /// # Errors
    ///
    /// If the vector, the partition or a filter is not valid.
    pub fn to_request_json(&self, count: usize) -> Result<String> {
        Ok(self.settings.show(self.table.client(), self.reader()?.body(count)?))
    }

    /// The closest `count` items, up to 100, the closest first. [`ranking`](Self::ranking) also
    /// says why there are fewer.
    ///
    /// # Errors
    ///
    /// [`InvalidRequest`](ErrorKind::InvalidRequest) for more than 100,
    /// [`TableNotActive`](ErrorKind::TableNotActive) while the index is being built, and
    /// [`Decode`](ErrorKind::Decode) if a hit does not fit `T`.
    pub async fn top(self, count: usize) -> Result<Vec<Hit<T>>>
    where
        A: Whole,
    {
        self.ranking(count).await.map(|ranking| ranking.hits)
    }

    /// As [`top`](Self::top), and whether the answer was cut short.
    ///
    /// # Errors
    ///
    /// As for `top`.
    pub async fn ranking(mut self, count: usize) -> Result<Ranking<T>>
    where
        A: Whole,
    {
        let index = self.target.as_ref().ok().map(|target| target.index.name);
        let subject = Subject { index, ..Subject::of("search", T::MEMBERS) };
        let command = self.settings.begin(&self.table, subject);
        let ranking = async { self.reader()?.rank(&self.settings.start(), count).await }.await;
        command.end_with(
            ranking.map_err(|error| error.in_operation("SearchVectors", self.table.name())),
            |ranking| ranking.hits.len(),
        )
    }

    fn reader(&self) -> Result<Reader<'_, T>> {
        let in_entity = |error: Error| error.in_entity(self.entity.name);
        let target = self.target.as_ref().map_err(|error| in_entity(error.clone()))?;
        let (index, members) = (target.index, T::MEMBERS);
        let vector = index.vector.ok_or_else(|| Error::request("the index has no vector"))?;
        let (mut names, mut trust) = (modelled_names(members, Vec::new()), self.trust);
        if let Some(mut projected) = projected_by(self.entity, index, members) {
            let keys = self.entity.table_keys().chain(index.keys());
            projected.extend(keys.chain(index.filters().iter().copied()).map(|key| key.name));
            check_projected(&projected, Vec::new(), members, self.include_expired, trust)
                .map_err(in_entity)?;
            names.retain(|name| projected.contains(name));
            trust = trust.in_partial_index(members);
        }
        let has_extra =
            |member: &SetMember| member.fields.is_none() && member.entity.record.has_extra;
        let gets_items = members.iter().any(has_extra);
        if gets_items {
            names = self.entity.table_keys().map(|key| key.name).collect();
        }
        let reads_vector = |member: &&SetMember| {
            member.read_fields().iter().any(|field| field.name == vector.field.name)
        };
        let with_vector = members.iter().filter(reads_vector).map(|member| member.entity).collect();
        let Self { table, include_expired, .. } = self;
        Ok(Reader {
            table,
            target,
            vector,
            names,
            with_vector,
            gets_items,
            include_expired: *include_expired,
            trust,
            output: PhantomData,
        })
    }
}

struct Reader<'a, T> {
    table: &'a Table,
    target: &'a Target,
    vector: &'static VectorMeta,
    /// DynamoDB sends the vector only to a search that names it, and then nothing that is not named.
    names: Vec<&'static str>,
    with_vector: Vec<&'static EntityMeta>,
    /// `extra` attributes have no names to ask for, so their items must come from the table.
    gets_items: bool,
    include_expired: bool,
    trust: Trust,
    output: PhantomData<fn() -> T>,
}

impl<T: Readable> Reader<'_, T> {
    fn body(&self, count: usize) -> Result<Body> {
        if count > MAX_RESULTS {
            return Err(Error::request("a search gives at most 100 hits, and has no pages"));
        }
        let Target { index, wanted, condition } = self.target;
        let attributes = Some(&self.names[..]);
        wire::search::Request { index: index.name, wanted, condition, attributes }
            .body(self.table.wire_name(), count)
    }

    async fn rank(&self, session: &Session, count: usize) -> Result<Ranking<T>> {
        let mut asked = count;
        loop {
            let mut results = if count > 0 { self.ask(session, asked).await? } else { Vec::new() };
            let has_more = results.len() >= asked;
            results.sort_by(|(_, a), (_, b)| self.vector.distance.compare(*a, *b));
            let hits = results.into_iter().filter_map(|(found, score)| match found {
                Found::Item(item) => Some(item.map(|item| Hit { item, score })),
                Found::Skipped => None,
            });
            let hits = hits.take(count).collect::<Result<Vec<_>>>()?;
            let is_cut_short = has_more && hits.len() < count;
            if !is_cut_short || asked == MAX_RESULTS {
                return Ok(Ranking { hits, is_cut_short });
            }
            // Each search is billed anew, so the second asks for twice what should do, and the third for all.
            let estimate = (2 * asked * count).checked_div(hits.len()).filter(|_| asked == count);
            asked = estimate.unwrap_or(MAX_RESULTS).min(MAX_RESULTS);
        }
    }

    async fn ask(&self, session: &Session, count: usize) -> Result<Vec<(Found<T>, f64)>> {
        let request = session.read_of(Operation::SearchVectors, self.body(count)?, Some(count));
        let reply = session.send(self.table, request).await?.body;
        if !self.gets_items {
            let mut envelope = self.envelope();
            return wire::search::reply(&reply, |input| self.read(&mut envelope, input));
        }
        let keys = wire::search::reply(&reply, |input| {
            T::MEMBERS[0].entity.stored_key(&crate::value::dynamic::decode_entries(input)?)
        })?;
        let gets = keys.into_iter().map(|(key, score)| self.get(session, key, score));
        stream::iter(Vec::from_iter(gets)).buffered(CONCURRENT_GETS).try_collect().await
    }

    /// The index lags, so the item may have left the partition, or the index.
    async fn get(&self, session: &Session, key: PrimaryKey, score: f64) -> Result<(Found<T>, f64)> {
        let item = Address::new(self.table, key).read(session, false).await?;
        let item = item.filter(|item| {
            item.contains_key(self.vector.field.name) && self.target.condition.holds(item)
        });
        let found =
            item.as_ref().map(|item| self.read(&mut self.envelope(), &mut Decoder::item(item)));
        Ok((found.transpose()?.unwrap_or(Found::Skipped), score))
    }

    fn envelope<'a>(&self) -> Envelope<'a> {
        let mut envelope =
            Envelope::new(T::MEMBERS, expiry_for::<T>(self.table, self.include_expired));
        envelope.trust = self.trust;
        envelope
    }

    fn read<'a>(&self, envelope: &mut Envelope<'a>, input: &mut Decoder<'a>) -> Result<Found<T>> {
        let name = self.vector.field.name;
        // Every hit has a vector, so `None` or a default in its place would be made up.
        envelope.read(input, |envelope, entity| {
            if self.with_vector.iter().any(|own| own.is(entity)) && envelope.find(name)?.is_none() {
                let message = "the table's index does not project the vector; `plan` shows how it differs from the code";
                return Err(Error::new(ErrorKind::Decode, message).in_field(name));
            }
            Ok(true)
        })
    }
}
