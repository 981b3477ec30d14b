//! `audit`: what is wrong with the stored items.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::Serialize;
use serde::ser::SerializeSeq;

use crate::entity::{EntityMeta, Envelope, Expiry, Item};
use crate::error::{Error, Result};
use crate::ops::request::opaque_debug;
use crate::ops::write::repair_index_keys;
use crate::ops::{Scan, Table, time_limited};
use crate::schema::Schema;
use crate::value::{Attributes, Decoder, Number, Value, dynamic};

const SAMPLES: usize = 10;
pub(super) const DEFAULT_SEGMENTS: u32 = 4;
/// As seconds this is the year 5138, and as milliseconds 1973.
const SURELY_MILLISECONDS: i64 = 100_000_000_000;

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

/// What an audit found. An item can have several faults.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct AuditReport {
    /// The number of items read.
    pub scanned: u64,
    /// The number of items of each entity.
    pub entities: BTreeMap<&'static str, u64>,
    /// Items whose key and discriminator fit no entity.
    pub of_no_entity: Findings,
    /// Items that their entity cannot read.
    pub undecodable: Findings,
    /// Items whose table key is not what their fields render.
    pub wrong_table_key: Findings,
    /// Items whose index keys are missing or stale, which a backfill repairs.
    pub wrong_index_keys: Findings,
    /// Items with a TTL that DynamoDB will never act on.
    pub dead_ttl: Findings,
}

impl AuditReport {
    /// Each kind of fault, with a name for people.
    pub fn findings(&self) -> [(&'static str, &Findings); 5] {
        [
            ("of no entity", &self.of_no_entity),
            ("do not decode", &self.undecodable),
            ("have a table key that disagrees with their fields", &self.wrong_table_key),
            ("have missing or stale index keys", &self.wrong_index_keys),
            ("have a TTL that will never take effect", &self.dead_ttl),
        ]
    }

    /// Whether no item has a fault.
    pub fn is_clean(&self) -> bool {
        self.findings().iter().all(|(_, findings)| findings.count == 0)
    }

    fn inspect(
        &mut self,
        schema: &Schema,
        item: &Attributes,
        (ttl, expiry): (Option<&str>, Expiry),
    ) -> Result<()> {
        self.scanned += 1;
        let keys = schema.members[0].entity;
        let dead_ttl = ttl.and_then(|name| Some((name, dead_ttl(item.get(name)?, expiry)?)));
        dead_ttl
            .iter()
            .for_each(|(name, reason)| self.dead_ttl.add(keys, item, format!("`{name}` {reason}")));
        let Some(member) = schema.member_of(item)? else {
            self.of_no_entity.add(keys, item, "the key or discriminator fits no entity");
            return Ok(());
        };
        let entity = schema.members[member].entity;
        *self.entities.entry(entity.name).or_default() += 1;
        let is_about = |error: &Error, name: &str| error.path() == Some(name);
        let decoded = schema.decoders[member](item);
        match &decoded {
            Err(error)
                if entity
                    .table_keys()
                    .any(|key| key.template().is_some() && is_about(error, key.name)) =>
            {
                self.wrong_table_key.add(keys, item, error)
            }
            Err(error) if dead_ttl.is_none_or(|(name, _)| !is_about(error, name)) => {
                self.undecodable.add(keys, item, error)
            }
            _ => {}
        }
        match repair_index_keys(entity, item) {
            Ok((repairs, _)) if !repairs.is_empty() => {
                let names: Vec<_> = repairs.iter().map(|(path, _)| path.attribute()).collect();
                self.wrong_index_keys.add(
                    keys,
                    item,
                    format!("{}: `{}`", entity.name, names.join("`, `")),
                );
            }
            Err(error) if decoded.is_ok() => {
                self.wrong_index_keys.add(keys, item, error.in_entity(entity.name))
            }
            _ => {}
        }
        Ok(())
    }
}

fn dead_ttl(value: &Value, expiry: Expiry) -> Option<&'static str> {
    match dynamic::number(value) {
        None => (!value.is_null()).then_some("is not a number"),
        Some(number) if number >= Number::from(SURELY_MILLISECONDS) => {
            Some("is in milliseconds, not seconds")
        }
        // Zero is how people say "never".
        Some(number) => (number < *expiry.span().start() && number != Number::ZERO)
            .then_some("is more than five years past"),
    }
}

impl fmt::Display for AuditReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} items read{}",
            self.scanned,
            if self.is_clean() { ", all in order" } else { "" }
        )?;
        for (name, findings) in
            self.findings().into_iter().filter(|(_, findings)| findings.count > 0)
        {
            write!(f, "\n{} {name}", findings.count)?;
            findings.reasons.keys().try_for_each(|reason| write!(f, "\n  {reason}"))?;
        }
        Ok(())
    }
}

impl Schema {
    pub(super) fn member_of(&self, item: &Attributes) -> Result<Option<usize>> {
        Envelope::new(&self.members, None).identify(&self.members, &mut Decoder::item(item))
    }
}

impl Table {
    /// Reads every item, expired ones too, and reports those that do not fit the schema.
    pub fn audit<'a>(&self, schema: &Schema) -> Audit<'a> {
        Audit {
            table: self.clone(),
            schema: schema.clone(),
            segments: DEFAULT_SEGMENTS,
            timeout: Duration::MAX,
            on_progress: Box::new(|_| {}),
        }
    }

    /// A consistent scan of all items of a schema's table.
    pub(super) fn scan_all(&self, schema: &Schema) -> Result<Scan<Item>> {
        self.layout(schema)?;
        let first =
            schema.members.first().ok_or_else(|| Error::request("the schema has no entities"))?;
        Ok(self.with_keys_of(first.entity).scan::<Item>().consistent())
    }
}

/// A read-only check of a table's items.
#[must_use = "a command does nothing until it is sent"]
pub struct Audit<'a> {
    table: Table,
    schema: Schema,
    segments: u32,
    timeout: Duration,
    on_progress: Box<dyn FnMut(&AuditReport) + Send + 'a>,
}

opaque_debug!(['a] Audit<'a>;);

impl<'a> Audit<'a> {
    /// Scans in so many segments side by side, 4 by default.
    pub fn parallel(mut self, segments: u32) -> Self {
        self.segments = segments;
        self
    }

    /// Bounds the whole command.
    pub fn timeout(self, limit: Duration) -> Self {
        Self { timeout: limit, ..self }
    }

    /// Calls `report` with the findings so far, after every thousand items.
    pub fn on_progress(mut self, report: impl FnMut(&AuditReport) + Send + 'a) -> Self {
        self.on_progress = Box::new(report);
        self
    }

    /// Sends the command.
    ///
    /// # Errors
    ///
    /// If the schema is not valid or the scan fails. Faulty items are findings, not errors.
    pub async fn send(self) -> Result<AuditReport> {
        time_limited(self.timeout, self.run()).await
    }

    async fn run(mut self) -> Result<AuditReport> {
        let mut items = self.table.scan_all(&self.schema)?.parallel(self.segments).stream();
        let (ttl, mut report) = (self.table.layout(&self.schema)?.ttl, AuditReport::default());
        while let Some(item) = items.next().await {
            report.inspect(&self.schema, &*item?, (ttl.as_deref(), self.table.expiry()))?;
            if report.scanned.is_multiple_of(1000) {
                (self.on_progress)(&report);
            }
        }
        Ok(report)
    }
}
