//! A table's keys and indexes, as its description, a file or the options give them.

use aws_sdk_dynamodb::types::{ProjectionType, TableDescription};

use crate::schema::{KeyLayout, found_indexes, found_key};
use crate::value::{AttributeType, Attributes};

pub(super) struct Design {
    pub(super) key: KeyLayout,
    pub(super) indexes: Vec<IndexDesign>,
    /// Their names.
    pub(super) vector_indexes: Vec<String>,
    pub(super) ttl: Option<String>,
}

pub(super) struct IndexDesign {
    pub(super) name: String,
    pub(super) is_global: bool,
    pub(super) key: KeyLayout,
    /// The non-key attributes, or `None` for all.
    pub(super) projection: Option<Vec<String>>,
}

impl KeyLayout {
    /// Its types are not known.
    pub(super) fn named(partition: &str, sort: Option<&str>) -> Self {
        let untyped = |name: &str| (name.to_owned(), None);
        Self { partition: vec![untyped(partition)], sort: Vec::from_iter(sort.map(untyped)) }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.attributes().map(|(name, _)| name.as_str())
    }

    /// Why DynamoDB would refuse the attributes that an item has of this key.
    pub(super) fn misfit(&self, item: &Attributes) -> Option<String> {
        self.attributes().find_map(|(name, tag)| {
            let value = item.get(name)?;
            let found = AttributeType::of(value)?;
            let limit = if self.sort.iter().any(|(sort, _)| sort == name) { 1024 } else { 2048 };
            let len =
                value.as_s().map(String::len).or(value.as_b().map(|bytes| bytes.as_ref().len()));
            match tag {
                Some(tag) if *tag != found => {
                    Some(format!("the key `{name}` is {found}, not {tag}"))
                }
                _ if found == AttributeType::N
                    || len.is_ok_and(|len| (1..=limit).contains(&len)) =>
                {
                    None
                }
                _ => Some(format!(
                    "the key `{name}` is not a number, nor 1 to {limit} bytes of text or binary"
                )),
            }
        })
    }
}

impl Design {
    pub(super) fn with_key(key: KeyLayout) -> Self {
        Self { key, indexes: Vec::new(), vector_indexes: Vec::new(), ttl: None }
    }

    /// The TTL is no part of a description.
    pub(super) fn of(table: &TableDescription) -> Self {
        let mut design = Self::with_key(found_key(table, table.key_schema()));
        for index in found_indexes(table) {
            if index.vector.is_some() {
                design.vector_indexes.push(index.name.to_owned());
                continue;
            }
            let partial = index
                .projection
                .filter(|projection| projection.projection_type() != Some(&ProjectionType::All));
            design.indexes.push(IndexDesign {
                name: index.name.to_owned(),
                is_global: index.is_global,
                key: index.key,
                projection: partial.map(|projection| projection.non_key_attributes().to_vec()),
            });
        }
        design.indexes.sort_by(|a, b| a.name.cmp(&b.name));
        design
    }

    pub(super) fn check_key(&self, item: &Attributes) -> Result<(), String> {
        let missing = self.key.names().find(|name| !item.contains_key(*name));
        let missing = missing.map(|name| format!("the item lacks the key `{name}`"));
        missing.or_else(|| self.key.misfit(item)).map_or(Ok(()), Err)
    }
}
