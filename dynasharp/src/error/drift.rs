//! How a table differs from the code.

use std::fmt;

use aws_sdk_dynamodb::types::StreamViewType;

use super::{Details, Error, ErrorKind};

/// One way in which a table falls short of the code. What it has beyond the code is no drift.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Drift {
    /// A declared index is missing.
    MissingIndex {
        /// The index's name.
        index: String,
    },
    /// An index has other key attributes or types, or another vector or distance, or lacks a filter.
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
                write!(
                    f,
                    "TTL is off, not on `{expected}` (`apply` turns it on if no other item has a number there, and `time_to_live(\"{expected}\")` in any case)"
                )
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
    pub(crate) fn of_drift(drift: Vec<Drift>) -> Self {
        let message = format!("the table differs from the code: {}", Drift::summary(&drift));
        Self::new(ErrorKind::Drift, message).with(Details::Drift(drift))
    }
}
