//! The union of the entities' keys and indexes.

use std::collections::BTreeSet;

use super::Schema;
use super::definition::require;
use super::vector::VectorLayout;
use crate::entity::EntityMeta;
use crate::error::{Error, ErrorKind, Result};
use crate::key::KeyAttribute;
use crate::value::AttributeType;

const MAX_INCLUDED: usize = 20;

#[derive(Clone, PartialEq)]
pub(crate) struct KeyLayout {
    pub(crate) partition: Vec<(String, Option<AttributeType>)>,
    pub(crate) sort: Vec<(String, Option<AttributeType>)>,
}

#[derive(Clone)]
pub(crate) struct IndexLayout {
    pub(crate) name: &'static str,
    pub(crate) is_global: bool,
    pub(crate) key: KeyLayout,
    /// The non-key attributes, or `None` for all.
    pub(super) projection: Option<BTreeSet<&'static str>>,
    /// Whether it has a templated or defaulted attribute, which old items lack.
    pub(super) has_derived_keys: bool,
    pub(crate) vector: Option<VectorLayout>,
}

#[derive(Clone)]
pub(crate) struct Layout {
    pub(crate) key: KeyLayout,
    pub(crate) indexes: Vec<IndexLayout>,
    pub(crate) ttl: Option<String>,
}

pub(super) fn kind_of_index(is_global: bool, has_vector: bool) -> &'static str {
    match (has_vector, is_global) {
        (true, _) => "vector",
        (_, true) => "global",
        _ => "local",
    }
}

impl IndexLayout {
    /// Those that the table must have a definition of.
    pub(crate) fn attributes(&self) -> impl Iterator<Item = (&String, Option<AttributeType>)> {
        let filters = self.vector.iter().flat_map(|vector| &vector.filters);
        self.key.typed().chain(filters.map(|(name, tag)| (name, *tag)))
    }
}

impl KeyLayout {
    pub(super) fn typed(&self) -> impl Iterator<Item = (&String, Option<AttributeType>)> {
        self.attributes().map(|(name, tag)| (name, *tag))
    }

    fn new(partition: &[&KeyAttribute], sort: &[&KeyAttribute]) -> Self {
        let attributes = |keys: &[&KeyAttribute]| {
            keys.iter().map(|key| (key.name.to_owned(), key.attribute_type())).collect()
        };
        Self { partition: attributes(partition), sort: attributes(sort) }
    }

    fn of_table(entity: &EntityMeta) -> Self {
        Self::new(&[entity.partition], entity.sort.as_slice())
    }

    pub(crate) fn attributes(&self) -> impl Iterator<Item = &(String, Option<AttributeType>)> {
        self.partition.iter().chain(&self.sort)
    }

    /// The same names in the same places, and the same types where both sides know them.
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        let same_type = |a: Option<_>, b: Option<_>| a.zip(b).is_none_or(|(a, b)| a == b);
        (self.partition.len(), self.sort.len()) == (other.partition.len(), other.sort.len())
            && self
                .attributes()
                .zip(other.attributes())
                .all(|(a, b)| a.0 == b.0 && same_type(a.1, b.1))
    }
}

impl std::fmt::Display for KeyLayout {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let list = |attributes: &[(String, Option<AttributeType>)]| {
            let one = |(name, tag): &(String, Option<_>)| {
                tag.map_or_else(
                    || format!("`{name}`"),
                    |tag: AttributeType| format!("`{name}` ({tag})"),
                )
            };
            attributes.iter().map(one).collect::<Vec<_>>().join(" + ")
        };
        match &self.sort[..] {
            [] if self.partition.is_empty() => f.write_str("no partition key"),
            [] => write!(f, "partition key {} and no sort key", list(&self.partition)),
            sort => {
                write!(f, "partition key {} and sort key {}", list(&self.partition), list(sort))
            }
        }
    }
}

impl Schema {
    pub(super) fn entities(&self) -> impl Iterator<Item = &'static EntityMeta> + Clone {
        self.members.iter().map(|member| member.entity)
    }

    /// `named` holds the key names with which the table was opened.
    pub(crate) fn layout(&self, named: Option<&EntityMeta>) -> Result<Layout> {
        self.mistake.clone().map_or(Ok(()), Err)?;
        let first = self.entities().next().or(named);
        let first = first.ok_or_else(|| {
            Error::request("the table has no key: include an entity, or open it `with_keys`")
        })?;
        let key = KeyLayout::of_table(first);
        if let Some(named) = named.map(KeyLayout::of_table).filter(|named| !named.agrees_with(&key))
        {
            let message =
                format!("the table was opened with {named}, but `{}` has {key}", first.name);
            return Err(Error::new(ErrorKind::SchemaConflict, message));
        }
        let names_fit = key.attributes().all(|(name, _)| (1..=255).contains(&name.len()));
        require(
            names_fit && first.sort.is_none_or(|sort| sort.name != first.partition.name),
            "the key's attributes need different names of 1 to 255 bytes",
        )?;

        let mut indexes: Vec<IndexLayout> = Vec::new();
        for (entity, index) in self
            .entities()
            .flat_map(|entity| entity.indexes.iter().map(move |index| (entity, index)))
        {
            let projection = entity.projection(index).map(BTreeSet::from_iter);
            let mut derived = entity
                .derived_keys
                .iter()
                .map(|key| key.name)
                .chain(entity.defaulted_index_keys().map(|(field, _)| field.name));
            let has_derived_keys = derived.any(|name| {
                index.keys().chain(index.filters().iter().copied()).any(|key| key.name == name)
            });
            let vector = index.vector.map(VectorLayout::declared);
            if let Some(known) = indexes.iter_mut().find(|known| known.name == index.name) {
                known.projection = known.projection.take().zip(projection).map(|(a, b)| &a | &b);
                known.has_derived_keys |= has_derived_keys;
                if let Some((known, vector)) = known.vector.as_mut().zip(vector) {
                    known.filters.extend(vector.filters);
                }
            } else {
                let key = KeyLayout::new(index.partition, index.sort);
                indexes.push(IndexLayout {
                    name: index.name,
                    is_global: index.is_global,
                    key,
                    projection,
                    has_derived_keys,
                    vector,
                });
            }
        }
        for IndexLayout { projection, vector, .. } in &mut indexes {
            if let Some((names, vector)) = projection.as_mut().zip(vector.as_ref()) {
                names.retain(|name| !vector.filters.contains_key(*name));
            }
        }
        let is_too_wide = |index: &&IndexLayout| {
            index.projection.as_ref().is_some_and(|names| names.len() > MAX_INCLUDED)
        };
        if let Some(IndexLayout { name, .. }) = indexes.iter().find(is_too_wide) {
            let message = format!(
                "the index `{name}` would include over {MAX_INCLUDED} attributes, DynamoDB's limit; project `all`"
            );
            return Err(Error::new(ErrorKind::SchemaConflict, message));
        }
        require(
            self.provisioned.is_none() || indexes.iter().all(|index| index.vector.is_none()),
            "a table with a vector index must be billed on demand; drop `provisioned`",
        )?;
        for name in self.index_capacity.keys() {
            if self.provisioned.is_none()
                || !indexes.iter().any(|index| index.is_global && index.name == name)
            {
                return Err(Error::request(format!(
                    "capacity for `{name}` needs a provisioned table with a global index of that name"
                )));
            }
        }
        let ttl = self.time_to_live.clone().or_else(|| {
            self.entities().find_map(|entity| entity.ttl).map(|ttl| ttl.name.to_owned())
        });
        Ok(Layout { key, indexes, ttl })
    }
}
