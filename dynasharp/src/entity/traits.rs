//! The traits that the derives implement.

use std::marker::PhantomData;

use super::write::write_item;
use super::{EntityMeta, Envelope, Found, SetMember, Visitor, key_of, write_key};
use crate::debug::opaque_debug;
use crate::error::{Error, ErrorKind, Result};
use crate::key::{Fields, Parts, PrimaryKey};
use crate::value::{Attributes, Decoder, Encoder, Literal, MapWriter};

/// What a read can return: an entity, a projection or an entity set.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an entity, a projection or an entity set",
    note = "derive `DynamoEntity`, `DynamoProjection` or `DynamoEntitySet` for it"
)]
pub trait Readable: Sized + Send + 'static {
    #[doc(hidden)]
    const MEMBERS: &'static [SetMember];

    /// Whether reading a whole entity checks its key, so that no separate look is needed.
    #[doc(hidden)]
    const CHECKS_KEYS: bool = true;

    #[doc(hidden)]
    fn read<'a>(
        member: usize,
        input: &mut Decoder<'a>,
        envelope: &mut Envelope<'a>,
    ) -> Result<Self>;

    /// Reads an item as the AWS SDK holds it, expired or not.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::WrongEntity`] if the item's key or discriminator is that of another entity, and
    /// [`ErrorKind::Decode`] if its attributes do not fit.
    fn from_item(item: &Attributes) -> Result<Self> {
        match Envelope::new(Self::MEMBERS, None).read(&mut Decoder::item(item), |_, _| Ok(true))? {
            Found::Item(result) => result,
            Found::Skipped => Err(Error::new(
                ErrorKind::WrongEntity,
                "the item's key or discriminator is not that of the entity",
            )),
        }
    }
}

impl Error {
    /// [`stored_item`](Self::stored_item) as an entity, if it is one.
    pub fn stored<T: Readable>(&self) -> Option<T> {
        T::from_item(self.stored_item()?).ok()
    }
}

/// What [`Table::scan`](crate::Table::scan) can give: an entity or an entity set.
///
/// ```
/// use dynasharp::{Scannable, Table};
///
/// async fn count<T: Scannable>(table: &Table) -> dynasharp::Result<u64> {
///     table.scan::<T>().count().await
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an entity or an entity set",
    note = "scan a projection with `scan::<Entity>().select::<Projection>()`"
)]
pub trait Scannable: Readable {
    /// The entity whose conditions filter the scan: itself, or for a set [`Item`](crate::Item).
    type Filtered: DynamoEntity;
}

#[diagnostic::do_not_recommend]
impl<E: DynamoEntity> Scannable for E {
    type Filtered = E;
}

/// An entity or a projection: what an entity set's variant can hold.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an entity or a projection",
    note = "derive `DynamoEntity` or `DynamoProjection` for it"
)]
pub trait Single: Readable {
    #[doc(hidden)]
    fn visit_whole<V: Visitor>(&self, _: V) -> Result<V::Output> {
        Err(Error::request("a projection cannot be written")
            .in_entity(Self::MEMBERS[0].entity.name))
    }
}

impl<T: Single> Readable for Box<T> {
    const MEMBERS: &'static [SetMember] = T::MEMBERS;

    fn read<'a>(
        member: usize,
        input: &mut Decoder<'a>,
        envelope: &mut Envelope<'a>,
    ) -> Result<Self> {
        T::read(member, input, envelope).map(Box::new)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Single> Single for Box<T> {
    fn visit_whole<V: Visitor>(&self, visitor: V) -> Result<V::Output> {
        T::visit_whole(self, visitor)
    }
}

/// An entity set's variant. Naming its type once gives one error for a type that is not an entity.
#[doc(hidden)]
pub struct Variant<T> {
    pub member: SetMember,
    pub read: for<'a> fn(usize, &mut Decoder<'a>, &mut Envelope<'a>) -> Result<T>,
}

impl Variant<()> {
    pub const fn of<T: Single>() -> Variant<T> {
        Variant { member: T::MEMBERS[0], read: T::read }
    }
}

/// A struct that is stored as one item. Derive it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an entity",
    note = "derive `DynamoEntity` for it; a projection cannot be written"
)]
pub trait DynamoEntity: Readable + Keyed<Entity = Self> {
    /// The fields of the table key, as a struct.
    type Key: EntityKey<Entity = Self>;

    /// The type of the `version` field, or `()`.
    type Version: Version;

    /// What it declares that a batch could not keep: see [`declared`](crate::declared).
    type Declared;

    #[doc(hidden)]
    const META: &'static EntityMeta;

    /// Runs the validators of the fields and of the entity.
    #[doc(hidden)]
    #[inline(always)]
    fn run_validators(&self) -> Result<()> {
        Ok(())
    }

    /// Takes the version and the stamps from an item.
    #[doc(hidden)]
    fn take_managed(&mut self, _: &Attributes) -> Result<()> {
        Ok(())
    }

    /// Writes all fields but the version and the stamps.
    #[doc(hidden)]
    fn write_fields(&self, map: &mut MapWriter<'_>) -> Result<()>;

    /// This entity's key.
    fn primary_key(&self) -> Self::Key;

    #[doc(hidden)]
    fn key_from(fields: &dyn Fields) -> Result<Self::Key>;

    /// The key that stored key attributes stand for, such as those of [`Error::key`].
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Decode`] if they are not this entity's, or hold a field only in a lossy form.
    fn parse_key(attributes: &Attributes) -> Result<Self::Key> {
        let meta = Self::META;
        let loaded = super::Loaded::from_item(meta, meta.table_key_sources(), attributes);
        loaded
            .and_then(|loaded| Self::key_from(&loaded))
            .map_err(|error| error.in_entity(meta.name))
    }

    /// The item as the AWS SDK holds it, with its keys. The version and stamps stay as they are.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidValue`] if DynamoDB could not hold a field or a key.
    fn to_item(&self) -> Result<Attributes> {
        let meta = Self::META;
        let capacity = meta.record.fields.len() + meta.index_keys.len() + 3;
        Encoder::to_attributes(capacity, |map| write_item(self, map))
    }
}

/// A checked subset of an entity's fields. Derive it.
pub trait DynamoProjection: Single {
    /// The entity.
    type Entity: DynamoEntity;
}

/// An enum of a table's entities or projections. Derive it.
pub trait DynamoEntitySet: Readable {
    /// A member's key, as a key of this set. One batch can so get or delete several entities.
    fn key<K: EntityKey>(key: K) -> SetKey<Self> {
        let (meta, parts) = (K::Entity::META, Lookup::doubtful_parts(&key));
        let fields = match parts {
            Ok(Some(_)) => {
                meta.literals(meta.table_key_sources(), key.fields()).unwrap_or_default()
            }
            _ => Vec::new(),
        };
        let rendered = match Self::MEMBERS.iter().any(|member| member.entity.is(meta)) {
            true => key_of(meta, &key),
            false => Err(Error::request("the entity is not in the set").in_entity(meta.name)),
        };
        SetKey { entity: meta, key: rendered, parts, fields, set: PhantomData }
    }
}

/// What names one item: a key, or a loaded entity.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a key or an entity",
    note = "make a key with `Entity::key(..)` or `entity.primary_key()`"
)]
pub trait Keyed {
    /// The item's entity.
    type Entity: DynamoEntity;

    #[doc(hidden)]
    fn fields(&self) -> &dyn Fields;
}

#[diagnostic::do_not_recommend]
impl<K: Keyed> Keyed for &K {
    type Entity = K::Entity;

    #[inline(always)]
    fn fields(&self) -> &dyn Fields {
        K::fields(self)
    }
}

/// The key struct of an entity, such as `OrderKey`. Only the derive implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a key",
    note = "make a key with `Entity::key(..)` or `entity.primary_key()`"
)]
pub trait EntityKey: Keyed {}

#[diagnostic::do_not_recommend]
impl<K: EntityKey> EntityKey for &K {}

/// A key that reads an entity set. [`DynamoEntitySet::key`] makes one.
pub struct SetKey<S> {
    pub(crate) entity: &'static EntityMeta,
    pub(crate) key: Result<PrimaryKey>,
    pub(crate) parts: Result<Option<Parts>>,
    /// The key's fields, where it has `parts`.
    pub(crate) fields: Vec<(&'static str, Literal)>,
    set: PhantomData<fn() -> S>,
}

opaque_debug!([S] SetKey<S>;);

impl<S> Clone for SetKey<S> {
    fn clone(&self) -> Self {
        let (key, parts, fields) = (self.key.clone(), self.parts.clone(), self.fields.clone());
        Self { entity: self.entity, key, parts, fields, set: PhantomData }
    }
}

/// What `get` and batches take: an entity's key or a [`SetKey`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a key",
    note = "make a key with `Entity::key(..)` or `entity.primary_key()`"
)]
pub trait Lookup {
    /// What is read.
    type Output: Readable;

    /// Appends the key's JSON. `meta` describes the output's first entity.
    #[doc(hidden)]
    fn write_key(&self, meta: &EntityMeta, out: &mut Vec<u8>) -> Result<()>;

    /// The key's values, if others could give the same key.
    #[doc(hidden)]
    fn doubtful_parts(&self) -> Result<Option<Parts>>;

    #[doc(hidden)]
    fn entity_meta(&self) -> &'static EntityMeta;
}

#[diagnostic::do_not_recommend]
impl<K: EntityKey> Lookup for K {
    type Output = K::Entity;

    fn write_key(&self, meta: &EntityMeta, out: &mut Vec<u8>) -> Result<()> {
        write_key(meta, self, out)
    }

    #[inline(always)]
    fn doubtful_parts(&self) -> Result<Option<Parts>> {
        K::Entity::META.doubtful_parts(self.fields())
    }

    #[inline(always)]
    fn entity_meta(&self) -> &'static EntityMeta {
        K::Entity::META
    }
}

#[diagnostic::do_not_recommend]
impl<S: Readable> Lookup for SetKey<S> {
    type Output = S;

    fn write_key(&self, _: &EntityMeta, out: &mut Vec<u8>) -> Result<()> {
        self.key.as_ref().map(|key| out.extend_from_slice(&key.0)).map_err(Clone::clone)
    }

    fn doubtful_parts(&self) -> Result<Option<Parts>> {
        self.parts.clone()
    }

    fn entity_meta(&self) -> &'static EntityMeta {
        self.entity
    }
}

#[diagnostic::do_not_recommend]
impl<S: Readable> Lookup for &SetKey<S> {
    type Output = S;

    fn write_key(&self, meta: &EntityMeta, out: &mut Vec<u8>) -> Result<()> {
        SetKey::write_key(self, meta, out)
    }

    fn doubtful_parts(&self) -> Result<Option<Parts>> {
        self.parts.clone()
    }

    fn entity_meta(&self) -> &'static EntityMeta {
        self.entity
    }
}

/// The type of an entity's version, or `()` for none. Only this crate implements it.
#[diagnostic::on_unimplemented(
    message = "a version cannot be a `{Self}`",
    label = "use `u64`, `u32`, `i64` or `i32`"
)]
pub trait Version: Copy + Send + 'static {
    #[doc(hidden)]
    fn from_stored(version: i128) -> Self;
}

#[diagnostic::do_not_recommend]
impl Version for () {
    fn from_stored(_: i128) {}
}

/// The type of a version that exists.
#[diagnostic::on_unimplemented(
    message = "this entity has no version",
    note = "mark an integer field with `#[dynamo(version)]`"
)]
pub trait Versioned: Version + Into<i128> {}

macro_rules! versions {
    ($($integer:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Version for $integer {
            fn from_stored(version: i128) -> Self {
                version.try_into().unwrap_or(Self::MAX)
            }
        }

        #[diagnostic::do_not_recommend]
        impl Versioned for $integer {}
    )*};
}
versions!(u32, u64, i32, i64);
