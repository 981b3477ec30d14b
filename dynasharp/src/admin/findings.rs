//! The items with one kind of fault, as a report gives them.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;
use serde::ser::SerializeSeq;

use crate::entity::{EntityMeta, Item};
use crate::value::Attributes;

const SAMPLES: usize = 10;

/// The items with one kind of fault.
#[derive(Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Findings {
    /// How many there are.
    pub count: u64,
    /// The keys of the first ten. They are left out of `Debug` and `Display`.
    #[serde(serialize_with = "as_dynamodb_json")]
    pub sample_keys: Vec<Item>,
    /// What is wrong with those, with how often.
    pub reasons: BTreeMap<String, u64>,
}

fn as_dynamodb_json<S: serde::Serializer>(keys: &[Item], serializer: S) -> Result<S::Ok, S::Error> {
    let mut list = serializer.serialize_seq(Some(keys.len()))?;
    for key in keys {
        let json = key.to_json().map_err(serde::ser::Error::custom)?;
        list.serialize_element(
            &serde_json::value::RawValue::from_string(json).map_err(serde::ser::Error::custom)?,
        )?;
    }
    list.end()
}

impl fmt::Debug for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Findings")
            .field("count", &self.count)
            .field("reasons", &self.reasons)
            .finish_non_exhaustive()
    }
}

impl Findings {
    pub(super) fn add(&mut self, keys: &EntityMeta, item: &Attributes, reason: impl fmt::Display) {
        self.count += 1;
        if self.sample_keys.len() < SAMPLES {
            self.sample_keys.push(
                keys.table_keys()
                    .filter_map(|key| Some((key.name, item.get(key.name)?.clone())))
                    .collect(),
            );
            *self.reasons.entry(reason.to_string()).or_default() += 1;
        }
    }
}
