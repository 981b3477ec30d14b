//! The one comparison of a real table with the code.

use aws_sdk_dynamodb::types::{
    KeySchemaElement, KeyType, Projection, ProjectionType, StreamViewType, TableDescription,
    TimeToLiveDescription, TimeToLiveStatus,
};

use super::layout::KeyLayout;
use super::{Layout, Schema};
use crate::error::{Drift, Error, ErrorKind, Result};
use crate::value::AttributeType;

fn found_key(table: &TableDescription, key: &[KeySchemaElement]) -> KeyLayout {
    let type_of = |name: &str| {
        let definition = table
            .attribute_definitions()
            .iter()
            .find(|definition| definition.attribute_name() == name)?;
        [AttributeType::S, AttributeType::N, AttributeType::B]
            .into_iter()
            .find(|tag| tag.as_str() == definition.attribute_type().as_str())
    };
    let with_role = |role: KeyType| {
        let names = key
            .iter()
            .filter(|element| *element.key_type() == role)
            .map(KeySchemaElement::attribute_name);
        names.map(|name| (name.to_owned(), type_of(name))).collect()
    };
    KeyLayout { partition: with_role(KeyType::Hash), sort: with_role(KeyType::Range) }
}

pub(crate) struct FoundIndex<'a> {
    pub(crate) name: &'a str,
    pub(super) is_global: bool,
    pub(crate) key: &'a [KeySchemaElement],
    projection: Option<&'a Projection>,
}

pub(crate) fn found_indexes(table: &TableDescription) -> impl Iterator<Item = FoundIndex<'_>> {
    macro_rules! found {
        ($indexes:ident, $is_global:literal) => {
            table.$indexes().iter().map(|index| FoundIndex {
                name: index.index_name().unwrap_or_default(),
                is_global: $is_global,
                key: index.key_schema(),
                projection: index.projection(),
            })
        };
    }
    found!(global_secondary_indexes, true).chain(found!(local_secondary_indexes, false))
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
            let key = found_key(table, found.key);
            if found.is_global != declared.is_global {
                return Some(Drift::IndexKind { index, expected_global: declared.is_global });
            }
            if !key.agrees_with(&declared.key) {
                return Some(Drift::IndexKeys {
                    index,
                    expected: declared.key.to_string(),
                    found: key.to_string(),
                });
            }
            let projected = found
                .projection
                .filter(|found| found.projection_type() != Some(&ProjectionType::All))?
                .non_key_attributes();
            let lacks = |name: &&&str| !projected.iter().any(|projected| projected == **name);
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
