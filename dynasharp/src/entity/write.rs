//! An entity as a whole item: its fields, keys, discriminator, version and stamps.

use super::{Derived, DynamoEntity, EntityMeta, Loaded};
use crate::error::{Error, ErrorKind, Result};
use crate::key::{Fields, Input, KeyForm, PrimaryKey};
use crate::value::json::Reader;
use crate::value::{Attributes, Class, MapWriter, Math, Moment, Scalar, TimeStyle, dynamic};

pub(crate) const MAX_ITEM_SIZE: usize = 409_600;

/// The values of the fields that we manage, which may differ from the entity's own.
#[derive(Default)]
pub(crate) struct Managed {
    version: Option<Scalar<'static>>,
    created_at: Option<Scalar<'static>>,
    updated_at: Option<Scalar<'static>>,
}

impl Managed {
    pub(crate) fn as_given(meta: &EntityMeta, fields: &dyn Fields) -> Result<Self> {
        let given = |input: Option<&Input>| {
            input.map(|input| input.read(fields).map(Scalar::into_owned)).transpose()
        };
        Ok(Self {
            version: given(meta.version)?,
            created_at: given(meta.created_at)?,
            updated_at: given(meta.updated_at)?,
        })
    }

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

pub(crate) fn write_item<E: DynamoEntity>(
    meta: &EntityMeta,
    entity: &E,
    managed: &Managed,
    map: &mut MapWriter<'_>,
) -> Result<PrimaryKey> {
    let key = meta.key_of(entity.fields())?;
    (entity.write_fields(map))
        .and_then(|()| write_the_rest(meta, entity.fields(), &key, managed, map))
        .map_err(|error| error.in_entity(meta.name))?;
    Ok(key)
}

fn write_the_rest(
    meta: &EntityMeta,
    fields: &dyn Fields,
    key: &PrimaryKey,
    managed: &Managed,
    map: &mut MapWriter<'_>,
) -> Result<()> {
    for (attribute, (name, value)) in meta.table_keys().zip(key.parts()) {
        if attribute.template().is_some() {
            map.attribute(name, |out| value.encode(out))?;
        }
    }
    if let Some((name, value)) = meta.discriminator {
        map.attribute(name, |out| Scalar::Text(value.into()).encode(out))?;
    }
    if let Some((input, version)) = meta.version.zip(managed.version.as_ref()) {
        map.attribute(meta.name_of(input), |out| version.encode(out))?;
    }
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
        stamped.insert(source, meta.sources[source].codec.load_scalar(stamp.clone())?);
    }
    write_index_keys(meta, if stamped.known() == 0 { fields } else { &stamped }, map)
}

fn write_index_keys(meta: &EntityMeta, fields: &dyn Fields, map: &mut MapWriter<'_>) -> Result<()> {
    for attribute in meta.index_keys {
        if let KeyForm::Plain(input) = attribute.form {
            match input.read(fields)? {
                Scalar::Text(text) => attribute.check_len(text.len())?,
                Scalar::Bytes(bytes) => attribute.check_len(bytes.len())?,
                _ => {}
            }
        } else if let Derived::Rendered(key) = meta.derive(attribute.name, fields, u64::MAX)? {
            let value = key.value(fields)?;
            map.attribute(key.name, |out| value.encode(out))?;
        }
    }
    Ok(())
}

/// An item's JSON is always longer than its stored size, so most items need no count.
pub(crate) fn check_item_size(json: &[u8]) -> Result<()> {
    if json.len() <= MAX_ITEM_SIZE {
        return Ok(());
    }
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
