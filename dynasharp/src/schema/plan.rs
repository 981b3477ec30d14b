//! What it would take to bring a table in line with the code.

use std::fmt;

use aws_sdk_dynamodb::types::TableDescription;
use serde::Serialize;

use super::drift::{found_indexes, found_stream, provisioned_units};
use super::layout::kind_of_index;
use super::{Drift, Layout, Schema};

/// What a difference takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Remedy {
    /// `apply` does it.
    Apply,
    /// `apply` does it, after writing the new index's keys into the existing items.
    Backfill,
    /// The index must be removed and added again, which `apply` does only if you name it.
    ReplaceIndex,
    /// It would end something that others may rely on, so it is left to you.
    ByHand,
    /// DynamoDB cannot change this in an existing table.
    NewTable,
}

/// One difference between a table and the code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// The difference in words.
    pub description: String,
    /// What it takes.
    pub remedy: Remedy,
    /// Why, where `apply` cannot simply do it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'static str>,
    /// The difference as a value, unless it is the whole table or its key.
    #[serde(skip)]
    pub drift: Option<Drift>,
}

/// How a table differs from the code, and what each difference takes. It displays as a diff.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Plan {
    /// The table's name.
    pub table: String,
    /// Where the table falls short of the code.
    pub differences: Vec<Difference>,
    /// What the table has beyond the code, in words. It stays unless you remove it.
    pub beyond_the_code: Vec<String>,
}

impl Plan {
    /// Whether the table has the keys, indexes, TTL and stream that the code declares. Capacity, tags,
    /// class and deletion protection are settings of a new table, and are not compared.
    pub fn is_empty(&self) -> bool {
        self.differences.is_empty()
    }

    /// The plan as JSON.
    pub fn to_json(&self) -> String {
        super::export::pretty(self)
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.differences.len() {
            0 => write!(f, "table `{}` matches the code", self.table)?,
            count => write!(
                f,
                "table `{}` differs from the code in {count} way{}",
                self.table,
                if count == 1 { "" } else { "s" }
            )?,
        }
        for Difference { description, remedy, reason, .. } in &self.differences {
            let (sign, advice) = match remedy {
                Remedy::Apply => ('+', "can be applied"),
                Remedy::Backfill => ('+', "needs a backfill, which apply runs"),
                Remedy::ReplaceIndex => ('~', "needs the index removed first"),
                Remedy::ByHand => ('!', "must be changed by hand"),
                Remedy::NewTable => ('!', "needs a new table"),
            };
            write!(
                f,
                "\n{sign} {description}: {advice}{}",
                reason.map(|reason| format!(" ({reason})")).unwrap_or_default()
            )?;
        }
        self.beyond_the_code
            .iter()
            .try_for_each(|extra| write!(f, "\n? {extra} is not in the code, and stays"))
    }
}

impl Schema {
    /// `found` is the table, if it exists, and the attribute on which its TTL is on.
    pub(crate) fn plan(
        &self,
        name: &str,
        layout: &Layout,
        found: Option<(&TableDescription, Option<&str>)>,
    ) -> Plan {
        let mut plan =
            Plan { table: name.to_owned(), differences: Vec::new(), beyond_the_code: Vec::new() };
        let whole = |description: String, remedy, reason| Difference {
            description,
            remedy,
            reason,
            drift: None,
        };
        let Some((table, ttl)) = found else {
            plan.differences.push(whole("the table is missing".to_owned(), Remedy::Apply, None));
            return plan;
        };
        if let Err(mismatch) = layout.check_key(table) {
            plan.differences.push(whole(
                mismatch.to_string(),
                Remedy::NewTable,
                Some("a table's key never changes"),
            ));
        }
        for drift in self.drift(layout, table).into_iter().chain(layout.ttl_drift(ttl)) {
            let declared = layout.indexes.iter().find(|index| Some(index.name) == drift.index());
            let is_local = declared.is_some_and(|index| !index.is_global)
                || matches!(drift, Drift::IndexKind { .. });
            let (remedy, reason) = match &drift {
                _ if is_local => {
                    (Remedy::NewTable, Some("local indexes are fixed when a table is created"))
                }
                _ if declared.is_some_and(|index| index.vector.is_some())
                    && provisioned_units(table).is_some() =>
                {
                    (Remedy::ByHand, Some("a vector index needs a table that is billed on demand"))
                }
                Drift::MissingIndex { .. }
                    if declared.is_some_and(|index| index.has_derived_keys) =>
                {
                    (Remedy::Backfill, None)
                }
                Drift::MissingIndex { .. }
                | Drift::TimeToLive { found: None, .. }
                | Drift::Stream { found: None, .. } => (Remedy::Apply, None),
                Drift::TimeToLive { .. } => (
                    Remedy::ByHand,
                    Some("a table has one TTL attribute, which may change about once an hour"),
                ),
                Drift::Stream { .. } => (
                    Remedy::ByHand,
                    Some("another view is another stream, which cuts off this one's readers"),
                ),
                _ => (Remedy::ReplaceIndex, Some("an index's key and projection never change")),
            };
            plan.differences.push(Difference {
                description: drift.to_string(),
                remedy,
                reason,
                drift: Some(drift),
            });
        }
        let undeclared = found_indexes(table)
            .filter(|found| layout.indexes.iter().all(|index| index.name != found.name));
        plan.beyond_the_code = (undeclared.map(|found| {
            format!(
                "the {} index `{}`",
                kind_of_index(found.is_global, found.vector.is_some()),
                found.name
            )
        }))
        .chain(ttl.filter(|_| layout.ttl.is_none()).map(|name| format!("TTL on `{name}`")))
        .chain(
            found_stream(table)
                .filter(|_| self.stream.is_none())
                .map(|view| format!("the {view} stream")),
        )
        .collect();
        plan
    }
}
