//! What an error offers beside its text.

use std::collections::HashMap;
use std::fmt;

use aws_sdk_dynamodb::types::AttributeValue;
use serde::{Deserialize, Serialize};

use super::{Drift, Error, ErrorKind, Unwritten};

type Attributes = HashMap<String, AttributeValue>;

#[derive(Clone, Default)]
pub(crate) enum Details {
    #[default]
    None,
    /// Each step whose condition the service refused, with the item that it found there.
    Refused(Vec<(usize, Option<Attributes>)>),
    /// The item on which a write could not go ahead.
    Stored(Attributes),
    /// The item's table key is not what its fields render.
    Misspelled,
    /// The request went by a clock that has since been corrected, and was not sent again.
    ClockCorrected,
    /// Paced work was throttled, and is for its pace to send again.
    Pushback,
    /// An item that a transaction's closure read has changed since.
    Outdated,
    Constraint(&'static str),
    Unwritten(Unwritten),
    Drift(Vec<Drift>),
    Record(SequenceNumber),
}

impl Error {
    /// The item that a write's condition failed on, if one was there.
    pub fn stored_item(&self) -> Option<&Attributes> {
        if let Details::Stored(item) = &self.0.details { Some(item) } else { None }
    }

    /// The name of the `unique` constraint that a `NotUnique` error is about, such as `by_email`.
    pub fn constraint(&self) -> Option<&'static str> {
        if let Details::Constraint(name) = self.0.details { Some(name) } else { None }
    }

    /// For a failed batch write, what was not written. All else was.
    pub fn unwritten(&self) -> Option<&Unwritten> {
        if let Details::Unwritten(unwritten) = &self.0.details { Some(unwritten) } else { None }
    }

    /// How the table differs from the code, for a `Drift` or `TableNotActive` error.
    pub fn drift(&self) -> &[Drift] {
        if let Details::Drift(drift) = &self.0.details { drift } else { &[] }
    }

    /// The stream record that could not be decoded.
    pub fn sequence_number(&self) -> Option<&SequenceNumber> {
        if let Details::Record(number) = &self.0.details { Some(number) } else { None }
    }

    pub(crate) fn is_about_key_spelling(&self) -> bool {
        matches!(self.0.details, Details::Misspelled)
    }

    pub(crate) fn is_about_the_clock(&self) -> bool {
        matches!(self.0.details, Details::ClockCorrected)
    }

    pub(crate) fn is_pushback(&self) -> bool {
        matches!(self.0.details, Details::Pushback)
    }

    pub(crate) fn outdated() -> Self {
        let message = "other writers changed what the closure had read before every attempt";
        Self::new(ErrorKind::Contended, message).with(Details::Outdated)
    }

    pub(crate) fn is_about_an_outdated_read(&self) -> bool {
        matches!(self.0.details, Details::Outdated)
    }

    pub(crate) fn refused_steps(&self) -> &[(usize, Option<Attributes>)] {
        if let Details::Refused(steps) = &self.0.details { steps } else { &[] }
    }
}

/// A record's position in its shard: up to 40 digits, ordered by value.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SequenceNumber(pub(crate) String);

impl SequenceNumber {
    /// The digits.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for SequenceNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Ord for SequenceNumber {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        let (a, b) = (self.0.trim_start_matches('0'), other.0.trim_start_matches('0'));
        (a.len(), a, &self.0).cmp(&(b.len(), b, &other.0))
    }
}

impl PartialOrd for SequenceNumber {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}
