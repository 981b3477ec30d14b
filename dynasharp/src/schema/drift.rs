//! The one comparison of a real table with the code.

use std::fmt;

use aws_sdk_dynamodb::types::{
    KeySchemaElement, KeyType, Projection, ProjectionType, StreamViewType, TableDescription,
    TimeToLiveDescription, TimeToLiveStatus,
};

use super::layout::KeyLayout;
use super::{Layout, Schema};
use crate::error::{Error, ErrorKind, Result};
use crate::value::AttributeType;

/// One way in which a table falls short of the code. What it has beyond the code is no drift.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Drift {
    /// A declared index is missing.
    MissingIndex {
        /// The index's name.
        index: String,
    },
    /// An index has other key attributes or types.
    IndexKeys {
        /// The index's name.
        index: String,
        /// The declared key, in words.
        expected: String,
        /// The table's key, in words.
        found: String,
    },
    /// An index is local where a global one is declared, or the reverse.
    IndexKind {
        /// The index's name.
        index: String,
        /// Whether the declared index is global.
        expected_global: bool,
    },
    /// An index does not project all that the entities need.
    IndexProjection {
        /// The index's name.
        index: String,
        /// The attributes that it lacks; `None` if it should project all.
        missing: Option<Vec<String>>,
    },
    /// TTL is on another attribute, or is off.
    TimeToLive {
        /// The declared attribute.
        expected: String,
        /// The table's attribute; `None` if TTL is off.
        found: Option<String>,
    },
    /// The stream is off, or has another view.
    Stream {
        /// The declared view.
        expected: StreamViewType,
        /// The table's view; `None` if the stream is off.
        found: Option<StreamViewType>,
    },
}

impl fmt::Display for Drift {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MissingIndex { index } => write!(f, "the index `{index}` is missing"),
            Self::IndexKeys { index, expected, found } => {
                write!(f, "the index `{index}` has {found}, not {expected}")
            }
            Self::IndexKind { index, expected_global: true } => {
                write!(f, "the index `{index}` is local, not global")
            }
            Self::IndexKind { index, .. } => write!(f, "the index `{index}` is global, not local"),
            Self::IndexProjection { index, missing: None } => {
                write!(f, "the index `{index}` does not project all attributes")
            }
            Self::IndexProjection { index, missing: Some(names) } => {
                write!(f, "the index `{index}` does not project `{}`", names.join("`, `"))
            }
            Self::TimeToLive { expected, found: None } => {
                write!(f, "TTL is off, not on `{expected}`")
            }
            Self::TimeToLive { expected, found: Some(found) } => {
                write!(f, "TTL is on `{found}`, not on `{expected}`")
            }
            Self::Stream { expected, found: None } => {
                write!(f, "the stream is off, not {expected}")
            }
            Self::Stream { expected, found: Some(found) } => {
                write!(f, "the stream is {found}, not {expected}")
            }
        }
    }
}

impl Drift {
    pub(crate) fn summary(drift: &[Self]) -> String {
        drift.iter().map(Self::to_string).collect::<Vec<_>>().join("; ")
    }

    /// The index concerned.
    pub fn index(&self) -> Option<&str> {
        match self {
            Self::MissingIndex { index }
            | Self::IndexKeys { index, .. }
            | Self::IndexKind { index, .. }
            | Self::IndexProjection { index, .. } => Some(index),
            Self::TimeToLive { .. } | Self::Stream { .. } => None,
        }
    }
}

impl Error {
    /// How the table differs from the code, for a `Drift` or `TableNotActive` error.
    pub fn drift(&self) -> &[Drift] {
        self.attachment::<Vec<Drift>>().map_or(&[], |drift| drift)
    }

    pub(crate) fn of_drift(drift: Vec<Drift>) -> Self {
        Self::new(
            ErrorKind::Drift,
            format!("the table differs from the code: {}", Drift::summary(&drift)),
        )
        .with_attachment(drift)
    }
}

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

pub(super) struct FoundIndex<'a> {
    pub(super) name: &'a str,
    pub(super) is_global: bool,
    key: &'a [KeySchemaElement],
    projection: Option<&'a Projection>,
}

pub(super) fn found_indexes(table: &TableDescription) -> impl Iterator<Item = FoundIndex<'_>> {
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
