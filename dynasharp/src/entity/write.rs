//! An entity as a whole item: its fields, keys, discriminator, version and stamps.

use super::{Derived, DerivedKey, DynamoEntity, EntityMeta, Keyed, Loaded};
use crate::error::{Error, ErrorKind, Result};
use crate::key::{Fields, Input, KeyAttribute, KeyForm, PrimaryKey, unrolled};
use crate::value::json::Reader;
use crate::value::{
    Attributes, Class, Encoder, MapWriter, Math, Moment, Scalar, TimeStyle, dynamic,
};

pub(crate) const MAX_ITEM_SIZE: usize = 409_600;

/// The values of the fields that we manage, which may differ from the entity's own.
#[derive(Default)]
pub(crate) struct Managed {
    version: Option<Scalar<'static>>,
    created_at: Option<Scalar<'static>>,
    updated_at: Option<Scalar<'static>>,
}

impl Managed {
    #[inline(always)]
    pub(crate) fn as_given(meta: &EntityMeta, fields: &dyn Fields) -> Result<Self> {
        #[inline(always)]
        fn given(input: Option<&Input>, fields: &dyn Fields) -> Result<Option<Scalar<'static>>> {
            let Some(input) = input else { return Ok(None) };
            Ok(Some(input.read(fields)?.into_owned()))
        }
        Ok(Self {
            version: given(meta.version, fields)?,
            created_at: given(meta.created_at, fields)?,
            updated_at: given(meta.updated_at, fields)?,
        })
    }

    #[inline]
    pub(crate) fn version(&self) -> Option<i128> {
        self.version.as_ref()?.to_integer()
    }

    /// The values for a change to a stored item, whose creation time stays even if it has none.
    pub(crate) fn advance_existing(
        &mut self,
        meta: &EntityMeta,
        now: impl FnOnce() -> Moment,
    ) -> Result<()> {
        let created_at = self.created_at.take();
        self.advance(meta, true, now).map(|()| self.created_at = created_at)
    }

    /// The values for a write at `now`. A creation time is unset if it is `None` or 1970.
    #[inline(always)]
    pub(crate) fn advance(
        &mut self,
        meta: &EntityMeta,
        keeps_creation: bool,
        now: impl FnOnce() -> Moment,
    ) -> Result<()> {
        if let Some((input, version)) = meta.version.zip(self.version()) {
            self.version = Some(Scalar::integer(input.next_version(version)?));
        }
        if meta.created_at.or(meta.updated_at).is_some() {
            let now = now();
            self.updated_at = meta.updated_at.map(|input| input.stamp(now));
            let epoch = Moment { seconds: 0, nanos: 0 };
            if let Some((input, given)) = meta.created_at.zip(self.created_at.as_mut())
                && (!keeps_creation || *given == Scalar::Absent || *given == input.stamp(epoch))
            {
                *given = input.stamp(now);
            }
        }
        Ok(())
    }
}

impl Input {
    /// `now` in the stored form of this stamp.
    pub(crate) fn stamp(&self, now: Moment) -> Scalar<'static> {
        match self.form.class {
            Class::Epoch { per_second } => Scalar::integer(now.ticks(per_second)),
            _ => Scalar::Time(now, TimeStyle::Utc),
        }
    }

    pub(crate) fn next_version(&self, version: i128) -> Result<i128> {
        match self.form.math {
            Math::Bounded { max, .. } if version < max => Ok(version + 1),
            _ => Err(Error::new(ErrorKind::OutOfRange, "the version is at its type's maximum")),
        }
    }
}

/// Appends the JSON of a key. `named` has the key's names if it is untyped.
pub(crate) fn write_key<K: Keyed>(named: &EntityMeta, item: &K, out: &mut Vec<u8>) -> Result<()> {
    // The constant, where there is one, so that its templates compile to straight code.
    let meta = if K::Entity::META.is_untyped() { named } else { K::Entity::META };
    let written = Encoder::to_json_item(
        out,
        #[inline(always)]
        |map| {
            meta.partition.write(item.fields(), map)?;
            if let Some(sort) = meta.sort { sort.write(item.fields(), map) } else { Ok(()) }
        },
    );
    written.map_err(|error| error.in_entity(meta.name))
}

pub(crate) fn key_of<K: Keyed>(named: &EntityMeta, item: &K) -> Result<PrimaryKey> {
    let mut json = Vec::with_capacity(PrimaryKey::USUAL_LEN);
    write_key(named, item, &mut json).map(|()| PrimaryKey(json))
}

pub(crate) fn write_item<E: DynamoEntity>(
    entity: &E,
    managed: &Managed,
    map: &mut MapWriter<'_>,
) -> Result<()> {
    let written = match entity.write_fields(map) {
        Ok(()) => write_the_rest(E::META, entity.fields(), managed, map),
        failure => failure,
    };
    written.map_err(|error| error.in_entity(E::META.name))
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn write_the_rest(
    meta: &EntityMeta,
    fields: &dyn Fields,
    managed: &Managed,
    map: &mut MapWriter<'_>,
) -> Result<()> {
    complete_key(meta.partition, fields, map)?;
    if let Some(sort) = meta.sort {
        complete_key(sort, fields, map)?;
    }
    if let Some((name, value)) = meta.discriminator {
        map.attribute(name, |out| Scalar::Text(value.into()).encode(out))?;
    }
    if let Some((input, version)) = meta.version.zip(managed.version.as_ref()) {
        map.attribute(meta.name_of(input), |out| version.encode(out))?;
    }
    match meta.created_at.or(meta.updated_at) {
        Some(_) => write_index_keys(meta, &write_stamps(meta, fields, managed, map)?, map),
        None => write_index_keys(meta, fields, map),
    }
}

/// Writes a templated key, or checks a plain one, which is a field and so written already.
#[cfg_attr(not(debug_assertions), inline(always))]
fn complete_key(key: &KeyAttribute, fields: &dyn Fields, map: &mut MapWriter<'_>) -> Result<()> {
    match key.form {
        KeyForm::Template(_) => key.write(fields, map),
        KeyForm::Plain(input) => key.check(&input.read(fields)?),
        KeyForm::Untyped => Ok(()),
    }
}

/// Writes the stamps, and gives the fields with them, for the index keys that hold one.
fn write_stamps<'a>(
    meta: &EntityMeta,
    fields: &'a dyn Fields,
    managed: &Managed,
    map: &mut MapWriter<'_>,
) -> Result<Loaded<'a>> {
    let mut stamped = Loaded::over(fields);
    for (input, stamp) in
        [(meta.created_at, &managed.created_at), (meta.updated_at, &managed.updated_at)]
    {
        let Some((source, stamp)) = input.and_then(|input| input.field).zip(stamp.as_ref()) else {
            continue;
        };
        if *stamp != Scalar::Absent {
            map.attribute(meta.sources[source].field.name, |out| stamp.encode(out))?;
        }
        if meta.derived_key_sources() & 1 << source != 0 {
            stamped.insert(source, meta.sources[source].codec.load_scalar(stamp.clone())?);
        }
    }
    Ok(stamped)
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn write_index_keys(meta: &EntityMeta, fields: &dyn Fields, map: &mut MapWriter<'_>) -> Result<()> {
    fn write_if_member(
        key: &DerivedKey,
        fields: &dyn Fields,
        map: &mut MapWriter<'_>,
    ) -> Result<()> {
        match key.derive(fields, u64::MAX)? {
            Derived::Rendered(key) => key.write(fields, map),
            _ => Ok(()),
        }
    }
    if meta.index_keys.len() > meta.derived_keys.len() {
        for key in meta.index_keys {
            if let KeyForm::Plain(input) = key.form {
                key.check(&input.read(fields)?)?;
            }
        }
    }
    unrolled(
        meta.derived_keys,
        #[inline(always)]
        |_, key| match key.of_every_item() {
            Some(key) => key.write(fields, map),
            None => write_if_member(key, fields, map),
        },
    )
}

/// An item's JSON is always longer than its stored size, so most items need no count.
#[inline]
pub(crate) fn check_item_size(json: &[u8]) -> Result<()> {
    if json.len() <= MAX_ITEM_SIZE { Ok(()) } else { count_item_size(json) }
}

#[cold]
fn count_item_size(json: &[u8]) -> Result<()> {
    let item: Attributes = dynamic::read_item(&mut Reader::from_bytes(json)?)?;
    let size = dynamic::item_size(&item);
    match item.iter().max_by_key(|(_, value)| dynamic::size(value)) {
        Some((largest, _)) if size > MAX_ITEM_SIZE => Err(Error::value(format!(
            "the item has {size} bytes, over DynamoDB's limit of 400 KB, and this is its largest field"
        ))
        .in_field(largest)),
        _ => Ok(()),
    }
}
