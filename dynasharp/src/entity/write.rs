//! An entity as a whole item: its fields, keys, discriminator, version and stamps.

use super::{Derived, DerivedKey, DynamoEntity, EntityMeta, Keyed};
use crate::error::{Error, Result};
use crate::key::{Fields, KeyAttribute, KeyForm, PrimaryKey, unrolled};
use crate::value::json::Reader;
use crate::value::{Attributes, Encoder, MapWriter, Scalar, dynamic};

pub(crate) const MAX_ITEM_SIZE: usize = 409_600;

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

/// Writes the item as the entity has it, its version and stamps too.
pub(super) fn write_item<E: DynamoEntity>(entity: &E, map: &mut MapWriter<'_>) -> Result<()> {
    write_part::<E, true>(entity, map)
}

/// Appends the item's JSON, less what a write's rules add: the version, the stamps, and the index
/// keys that hold a stamp.
#[inline]
pub(crate) fn write_unmanaged<E: DynamoEntity>(entity: &E, out: &mut Vec<u8>) -> Result<()> {
    Encoder::to_json_item(out, |map| write_part::<E, false>(entity, map))
}

fn write_part<E: DynamoEntity, const WHOLE: bool>(
    entity: &E,
    map: &mut MapWriter<'_>,
) -> Result<()> {
    let written = match entity.write_fields(map) {
        Ok(()) => write_the_rest(E::META, entity.fields(), WHOLE, map),
        failure => failure,
    };
    written.map_err(|error| error.in_entity(E::META.name))
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn write_the_rest(
    meta: &EntityMeta,
    fields: &dyn Fields,
    is_whole: bool,
    map: &mut MapWriter<'_>,
) -> Result<()> {
    complete_key(meta.partition, fields, map)?;
    if let Some(sort) = meta.sort {
        complete_key(sort, fields, map)?;
    }
    for (name, value) in meta.fixed_attributes() {
        map.attribute(name, |out| Scalar::Text(value.into()).encode(out))?;
    }
    if is_whole && meta.has_managed_fields() {
        for input in meta.managed_fields() {
            match input.read(fields)? {
                Scalar::Absent => {}
                value => map.attribute(meta.field_of(input).name, |out| value.encode(out))?,
            }
        }
    }
    write_index_keys(meta, fields, if is_whole { 0 } else { meta.stamp_sources() }, map)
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

/// Leaves out the keys that depend on one of the sources in `unknown`.
#[cfg_attr(not(debug_assertions), inline(always))]
fn write_index_keys(
    meta: &EntityMeta,
    fields: &dyn Fields,
    unknown: u64,
    map: &mut MapWriter<'_>,
) -> Result<()> {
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
            _ if unknown != 0 && key.sources() & unknown != 0 => Ok(()),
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
