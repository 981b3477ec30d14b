//! The one comparison of a real table with the code.

use aws_sdk_dynamodb::types::{
    BillingMode, IndexStatus, KeySchemaElement, KeyType, Projection, ProjectionType,
    StreamViewType, TableDescription, TimeToLiveDescription, TimeToLiveStatus,
};

use super::layout::KeyLayout;
use super::vector::VectorLayout;
use super::{Layout, Schema};
use crate::error::{Drift, Error, ErrorKind, Result};
use crate::value::AttributeType;

pub(super) fn defined_type(table: &TableDescription, name: &str) -> Option<AttributeType> {
    let mut definitions = table.attribute_definitions().iter();
    let definition = definitions.find(|definition| definition.attribute_name() == name)?;
    [AttributeType::S, AttributeType::N, AttributeType::B]
        .into_iter()
        .find(|tag| tag.as_str() == definition.attribute_type().as_str())
}

pub(crate) fn found_key(table: &TableDescription, key: &[KeySchemaElement]) -> KeyLayout {
    let with_role = |role: KeyType| {
        let names = key
            .iter()
            .filter(|element| *element.key_type() == role)
            .map(KeySchemaElement::attribute_name);
        names.map(|name| (name.to_owned(), defined_type(table, name))).collect()
    };
    KeyLayout { partition: with_role(KeyType::Hash), sort: with_role(KeyType::Range) }
}

pub(crate) struct FoundIndex<'a> {
    pub(crate) name: &'a str,
    pub(crate) is_global: bool,
    pub(crate) key: KeyLayout,
    pub(crate) vector: Option<VectorLayout>,
    /// A local index has none of its own.
    pub(crate) status: Option<&'a IndexStatus>,
    pub(crate) projection: Option<&'a Projection>,
}

pub(crate) fn found_indexes(table: &TableDescription) -> impl Iterator<Item = FoundIndex<'_>> {
    macro_rules! found {
        ($indexes:ident, $is_global:literal, |$index:ident| $keys:expr, $status:expr) => {
            table.$indexes().iter().map(|$index| {
                let (key, vector) = $keys;
                let (name, projection) =
                    ($index.index_name().unwrap_or_default(), $index.projection());
                FoundIndex { name, is_global: $is_global, key, vector, status: $status, projection }
            })
        };
    }
    found!(
        global_secondary_indexes,
        true,
        |index| (found_key(table, index.key_schema()), None),
        index.index_status()
    )
    .chain(found!(
        local_secondary_indexes,
        false,
        |index| (found_key(table, index.key_schema()), None),
        None
    ))
    .chain(found!(
        vector_indexes,
        true,
        |index| {
            let (key, vector) = VectorLayout::found(table, index);
            (key, Some(vector))
        },
        index.index_status()
    ))
}

fn in_words(key: &KeyLayout, vector: Option<&VectorLayout>) -> String {
    vector.map_or_else(|| key.to_string(), |vector| format!("{vector}, {key}"))
}

/// The read and write units of a table that is not billed on demand.
pub(crate) fn provisioned_units(table: &TableDescription) -> Option<(i64, i64)> {
    let mode = table.billing_mode_summary().and_then(|billing| billing.billing_mode());
    let units =
        table.provisioned_throughput().filter(|_| mode != Some(&BillingMode::PayPerRequest))?;
    units.read_capacity_units().zip(units.write_capacity_units()).filter(|(read, _)| *read > 0)
}

pub(super) fn found_stream(table: &TableDescription) -> Option<StreamViewType> {
    table
        .stream_specification()
        .filter(|stream| stream.stream_enabled())?
        .stream_view_type()
        .cloned()
}

impl Layout {
    pub(crate) fn check_key(&self, table: &TableDescription) -> Result<()> {
        let found = found_key(table, table.key_schema());
        if self.key.agrees_with(&found) {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::KeyMismatch,
            format!("the table has {found}, but the code expects {}", self.key),
        ))
    }

    /// The attribute on which TTL is on, or is being turned on.
    pub(crate) fn active_ttl(found: Option<&TimeToLiveDescription>) -> Option<&str> {
        let is_on = |ttl: &&TimeToLiveDescription| {
            matches!(
                ttl.time_to_live_status(),
                Some(TimeToLiveStatus::Enabled | TimeToLiveStatus::Enabling)
            )
        };
        found.filter(is_on)?.attribute_name()
    }

    pub(crate) fn ttl_drift(&self, found: Option<&str>) -> Option<Drift> {
        let expected = self.ttl.clone().filter(|expected| found != Some(expected))?;
        Some(Drift::TimeToLive { expected, found: found.map(str::to_owned) })
    }
}

impl Schema {
    /// The drift of the indexes and the stream. TTL takes a call of its own.
    pub(crate) fn drift(&self, layout: &Layout, table: &TableDescription) -> Vec<Drift> {
        let of_index = |declared: &super::layout::IndexLayout| {
            let index = declared.name.to_owned();
            let Some(found) = found_indexes(table).find(|found| found.name == index) else {
                return Some(Drift::MissingIndex { index });
            };
            if found.is_global != declared.is_global {
                return Some(Drift::IndexKind { index, expected_global: declared.is_global });
            }
            let vectors = (found.vector.as_ref(), declared.vector.as_ref());
            let serves = match vectors {
                (Some(found), Some(declared)) => found.serves(declared),
                (found, declared) => found.is_none() && declared.is_none(),
            };
            if !serves || !found.key.agrees_with(&declared.key) {
                return Some(Drift::IndexKeys {
                    index,
                    expected: in_words(&declared.key, vectors.1),
                    found: in_words(&found.key, vectors.0),
                });
            }
            let projected = found
                .projection
                .filter(|found| found.projection_type() != Some(&ProjectionType::All))?
                .non_key_attributes();
            let filters = found.vector.iter().flat_map(|vector| vector.filters.keys());
            let lacks = |name: &&&str| {
                projected.iter().chain(filters.clone()).all(|projected| projected != **name)
            };
            let missing = declared
                .projection
                .as_ref()
                .map(|names| names.iter().filter(lacks).map(|name| (*name).to_owned()).collect());
            (missing != Some(Vec::new())).then_some(Drift::IndexProjection { index, missing })
        };
        let found = found_stream(table);
        let stream = self.stream.clone().filter(|expected| found.as_ref() != Some(expected));
        layout
            .indexes
            .iter()
            .filter_map(of_index)
            .chain(stream.map(|expected| Drift::Stream { expected, found }))
            .collect()
    }
}
