//! `audit`: what is wrong with the stored items.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::sync::Arc;

use futures_util::StreamExt;
use serde::Serialize;
use sha2::{Digest, Sha256};
use tokio::time::Instant;

use super::Findings;
use super::claims::Unclaimed;
use super::spellings::{conflicting_alias, hidden_key};
use super::sweep::{CONCURRENT_ITEMS, Sweep, sweep_methods};
use crate::debug::opaque_debug;
use crate::entity::{Expiry, Item};
use crate::error::{Error, ErrorKind, Result};
use crate::ops::{Table, time_limited};
use crate::schema::Schema;
use crate::value::{Attributes, Number, Shape, Value, dynamic};
use crate::write::rules::stale_index_keys;

/// As seconds this is the year 5138, and as milliseconds 1973.
const SURELY_MILLISECONDS: i64 = 100_000_000_000;

/// What an audit found. An item can have several faults.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct AuditReport {
    /// The number of items read.
    pub scanned: u64,
    /// The number of items of each entity.
    pub entities: BTreeMap<&'static str, u64>,
    /// The number of claims and receipts.
    pub auxiliary: u64,
    /// Items whose key and discriminator fit no entity.
    pub of_no_entity: Findings,
    /// Items that their entity cannot read.
    pub undecodable: Findings,
    /// Items whose table key is not what their fields render.
    pub wrong_table_key: Findings,
    /// Items whose index keys are missing or stale. A backfill adds the former, and with `rewrite` repairs the latter.
    pub wrong_index_keys: Findings,
    /// Items with a field that is an index's key, and is spelled so that a query would miss it.
    pub hidden_from_index: Findings,
    /// Items that store a field under both its name and an alias, with different values.
    pub conflicting_aliases: Findings,
    /// Items with a TTL that DynamoDB will never act on.
    pub dead_ttl: Findings,
    /// Items that a validator refuses.
    pub invalid: Findings,
    /// Items that lack the claim for a unique value. A backfill writes it.
    pub missing_claims: Findings,
    /// Items with a unique value that another item has too. Of each such group, one is not counted.
    pub duplicates: Findings,
}

impl AuditReport {
    /// Each kind of fault, with a name for people.
    pub fn findings(&self) -> impl Iterator<Item = (&'static str, &Findings)> {
        [
            ("of no entity", &self.of_no_entity),
            ("do not decode", &self.undecodable),
            ("have a table key that disagrees with their fields", &self.wrong_table_key),
            ("have missing or stale index keys", &self.wrong_index_keys),
            ("are hidden from an index's queries by a spelling", &self.hidden_from_index),
            ("have different values under a field's name and its alias", &self.conflicting_aliases),
            ("have a TTL that will never take effect", &self.dead_ttl),
            ("are refused by a validator", &self.invalid),
            ("lack the claim for a unique value", &self.missing_claims),
            ("have a unique value that another item has too", &self.duplicates),
        ]
        .into_iter()
    }

    /// Whether no item has a fault.
    pub fn is_clean(&self) -> bool {
        self.findings().all(|(_, findings)| findings.count == 0)
    }

    fn inspect(
        &mut self,
        schema: &Schema,
        item: &Attributes,
        (ttl, expiry): (Option<&str>, Expiry),
    ) -> Result<()> {
        self.scanned += 1;
        let keys = schema.members[0].entity;
        if keys.is_auxiliary(item) {
            self.auxiliary += 1;
            return Ok(());
        }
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
            Err(error) if error.is_about_key_spelling() => {
                self.wrong_table_key.add(keys, item, error)
            }
            Err(error) if dead_ttl.is_none_or(|(name, _)| !is_about(error, name)) => {
                self.undecodable.add(keys, item, error)
            }
            Err(_) => {}
            Ok(()) => {
                let refusal =
                    entity.validate(item).err().filter(|error| error.kind() == ErrorKind::Invalid);
                refusal
                    .into_iter()
                    .for_each(|error| self.invalid.add(keys, item, error.in_entity(entity.name)));
            }
        }
        if let Some(reason) = hidden_key(entity, item) {
            self.hidden_from_index.add(keys, item, format!("{}: {reason}", entity.name));
        }
        if let Some(path) = conflicting_alias(Shape::Record(entity.record), item) {
            self.conflicting_aliases.add(keys, item, format!("{}: `{path}`", entity.name));
        }
        let stale = stale_index_keys(entity, item, &Arc::default());
        match stale.map(|stale| {
            Vec::from_iter(
                stale.repairable.into_iter().chain(stale.left.into_iter().map(str::to_owned)),
            )
        }) {
            Ok(names) if !names.is_empty() => {
                self.wrong_index_keys.add(
                    keys,
                    item,
                    format!("{}: `{}`", entity.name, names.join("`, `")),
                );
            }
            Err(error) if decoded.is_ok() => self.wrong_index_keys.add(keys, item, error),
            _ => {}
        }
        Ok(())
    }
}

pub(crate) fn dead_ttl(value: &Value, expiry: Expiry) -> Option<&'static str> {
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
        for (name, findings) in self.findings().filter(|(_, findings)| findings.count > 0) {
            write!(f, "\n{} {name}", findings.count)?;
            findings.reasons.keys().try_for_each(|reason| write!(f, "\n  {reason}"))?;
        }
        Ok(())
    }
}

impl Table {
    /// Reads every item, expired ones too, and reports those that do not fit the schema.
    pub fn audit<'a>(&self, schema: &Schema) -> Audit<'a> {
        Audit { sweep: Sweep::new(self, schema), on_progress: Box::new(|_| {}) }
    }
}

/// A read-only check of a table's items.
#[must_use = "a command does nothing until it is sent"]
pub struct Audit<'a> {
    sweep: Sweep,
    on_progress: Box<dyn FnMut(&AuditReport) + Send + 'a>,
}

opaque_debug!(['a] Audit<'a>;);

impl<'a> Audit<'a> {
    sweep_methods!();

    /// Calls `report` with the findings so far, after every few hundred items and at the end.
    pub fn on_progress(mut self, report: impl FnMut(&AuditReport) + Send + 'a) -> Self {
        self.on_progress = Box::new(report);
        self
    }

    /// Sends the command.
    ///
    /// # Errors
    ///
    /// If the schema or a setting is not valid, or the scan fails. Faulty items are findings, not errors.
    pub async fn send(mut self) -> Result<AuditReport> {
        self.sweep.table.begin("audit").end(time_limited(self.sweep.timeout, self.run()).await)
    }

    async fn run(self) -> Result<AuditReport> {
        let Self { sweep, mut on_progress } = self;
        let sweep @ Sweep { table, schema, .. } = &sweep;
        let (scan, round, session) = (sweep.scan()?, sweep.round()?, &sweep.session());
        let has_claims =
            schema.members.iter().any(|member| !member.entity.rules.uniques.is_empty());
        let with_claims = |item: Result<Item>| async move {
            let item = item?;
            let member = if has_claims { schema.member_of(&item)? } else { None };
            let Some(entity) = member.map(|member| schema.members[member].entity) else {
                return Ok((item, None));
            };
            let unclaimed = sweep.unclaimed(entity, &item, session).await?;
            Ok::<_, Error>((item, Some((entity, unclaimed))))
        };
        let mut items = scan.stream().map(with_claims).buffered(CONCURRENT_ITEMS).boxed();
        // Two items without a claim can have one value too.
        let mut unclaimed_values = HashSet::new();
        let (ttl, mut report) = (table.layout(schema)?.ttl, AuditReport::default());
        let mut started = Instant::now();
        while let Some(item) = items.next().await {
            let (item, claims) = item?;
            report.inspect(schema, &item, (ttl.as_deref(), table.expiry()))?;
            if let Some((entity, unclaimed)) = claims {
                let is_repeat = |value: &&Unclaimed| {
                    value.is_duplicate || !unclaimed_values.insert(Sha256::digest(&value.text))
                };
                let (repeated, missing): (Vec<_>, Vec<_>) = unclaimed.iter().partition(is_repeat);
                repeated
                    .first()
                    .into_iter()
                    .for_each(|value| report.duplicates.add(entity, &item, value.describe(entity)));
                missing.first().into_iter().for_each(|value| {
                    report.missing_claims.add(entity, &item, value.describe(entity))
                });
            }
            if report.scanned.is_multiple_of(round.into()) {
                on_progress(&report);
                sweep.pace(started, round).await;
                started = Instant::now();
            }
        }
        on_progress(&report);
        Ok(report)
    }
}
