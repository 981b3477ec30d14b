//! `backfill`: gives stored items their index keys and claims.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use aws_sdk_dynamodb::types::TableDescription;
use serde::Serialize;

use super::checkpoint::fingerprint;
use super::pages::Pages;
use super::sweep::{Share, Sweep, sweep_methods};
use super::{BackfillCheckpoint, Findings};
use crate::debug::opaque_debug;
use crate::entity::Item;
use crate::error::{Error, ErrorKind, Result};
use crate::ops::write::{Run, Write};
use crate::ops::{Table, time_limited};
use crate::schema::{Layout, Schema, found_indexes};
use crate::value::Attributes;
use crate::write::rules::stale_index_keys;
use crate::write::{Intent, Scope, Verb};

impl Table {
    /// Writes the index keys and claims that stored items lack, and reports keys that are stale. It
    /// touches nothing else, and never undoes another writer's change or brings back a deleted item.
    pub fn backfill<'a>(&self, schema: &Schema) -> Backfill<'a> {
        Backfill {
            sweep: Sweep::new(self, schema),
            scope: Scope::default(),
            rewritten: BTreeSet::new(),
            dry_run: false,
            checkpoint: None,
            on_progress: Box::new(|_| {}),
        }
    }
}

/// A repair of index keys and claims.
#[must_use = "a command does nothing until it is sent"]
pub struct Backfill<'a> {
    pub(super) sweep: Sweep,
    scope: Scope,
    /// The indexes that the caller named.
    rewritten: BTreeSet<String>,
    dry_run: bool,
    checkpoint: Option<BackfillCheckpoint>,
    on_progress: Box<dyn FnMut(&BackfillReport) + Send + 'a>,
}

opaque_debug!(['a] Backfill<'a>;);

/// What one run of a backfill has done.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct BackfillReport {
    /// The number of items read.
    pub scanned: u64,
    /// The number of items repaired; in a dry run, that would be.
    pub repaired: u64,
    /// Items whose fields give no valid key.
    pub unrepairable: Findings,
    /// Items that keep a stale key, since its index was not named to `rewrite`, or since the key is the
    /// only copy of a `key_only` field.
    pub left_stale: Findings,
    /// Items that got no claim for a unique value, since another item has that value too.
    pub duplicates: Findings,
    /// Where to resume. It never passes a duplicate or an item beyond repair, and is `None` in a dry run and once
    /// nothing is left.
    #[serde(skip)]
    pub checkpoint: Option<BackfillCheckpoint>,
}

impl fmt::Display for BackfillReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} items read, {} repaired, {} beyond repair",
            self.scanned, self.repaired, self.unrepairable.count
        )?;
        self.unrepairable.reasons.keys().try_for_each(|reason| write!(f, "\n  {reason}"))?;
        if self.duplicates.count > 0 {
            write!(f, "\n{} have a unique value that another item has too", self.duplicates.count)?;
        }
        self.duplicates.reasons.keys().try_for_each(|reason| write!(f, "\n  {reason}"))?;
        if self.left_stale.count > 0 {
            write!(
                f,
                "\n{} keep stale keys; if the templates are right, `rewrite` their indexes",
                self.left_stale.count
            )?;
        }
        self.left_stale.reasons.keys().try_for_each(|reason| write!(f, "\n  {reason}"))
    }
}

impl BackfillReport {
    /// An index added now would leave out the items that could not be repaired.
    pub(super) fn complete(self) -> Result<Self> {
        if self.unrepairable.count == 0 {
            return Ok(self);
        }
        Err(Error::decode(format!(
            "the new index would lack items, so it was not added; `audit` gives their keys: {self}"
        )))
    }
}

impl<'a> Backfill<'a> {
    /// A dry run at the same rate.
    pub(super) fn rehearsal(&self) -> Backfill<'static> {
        Backfill {
            sweep: self.sweep.clone(),
            scope: Scope::default(),
            rewritten: self.rewritten.clone(),
            dry_run: true,
            checkpoint: None,
            on_progress: Box::new(|_| {}),
        }
    }

    sweep_methods!();

    /// Also changes and removes this index's stored keys where they are stale. A wrong template would
    /// take items out of the index, so try a [`dry_run`](Self::dry_run) first.
    pub fn rewrite(mut self, index: impl Into<String>) -> Self {
        self.rewritten.insert(index.into());
        self
    }

    /// Writes only the keys of indexes that are about to be added, and changes none that another
    /// index of the table has too.
    pub(super) fn for_new_indexes(
        mut self,
        layout: &Layout,
        table: &TableDescription,
        new: &[&str],
    ) -> Self {
        let indexes = layout.indexes.iter().filter(|index| new.contains(&index.name));
        let only: BTreeSet<_> =
            indexes.flat_map(|index| index.attributes()).map(|(name, _)| name.clone()).collect();
        let live = found_indexes(table).filter(|index| !new.contains(&index.name));
        let live = live
            .flat_map(|index| Vec::from_iter(index.key.attributes().map(|(name, _)| name.clone())))
            .collect();
        self.scope = Scope { rewritten: &only - &live, only: Some(only) };
        self
    }

    /// An attribute that several indexes share is rewritten only if all of them are named.
    fn scope(&self) -> Result<Scope> {
        let (entities, mut scope) =
            (self.sweep.schema.members.iter().map(|member| member.entity), self.scope.clone());
        let indexes = entities.flat_map(|entity| entity.indexes);
        if let Some(name) =
            self.rewritten.iter().find(|name| indexes.clone().all(|index| index.name != *name))
        {
            return Err(Error::request(format!("the schema has no index `{name}` to rewrite")));
        }
        let attributes = |named: bool| {
            let indexes =
                indexes.clone().filter(move |index| self.rewritten.contains(index.name) == named);
            BTreeSet::from_iter(
                indexes.flat_map(|index| index.keys()).map(|key| key.name.to_owned()),
            )
        };
        let named = &attributes(true) - &attributes(false);
        scope.only.iter_mut().for_each(|only| only.extend(named.clone()));
        scope.rewritten.extend(named);
        Ok(scope)
    }

    /// Only counts what would be repaired.
    pub fn dry_run(mut self) -> Self {
        self.dry_run = true;
        self
    }

    /// Goes on from the checkpoint of an earlier run with the same schema and segments.
    pub fn resume(mut self, checkpoint: BackfillCheckpoint) -> Self {
        self.checkpoint = Some(checkpoint);
        self
    }

    /// Calls `report` after each page of items, with a checkpoint to keep.
    pub fn on_progress(mut self, report: impl FnMut(&BackfillReport) + Send + 'a) -> Self {
        self.on_progress = Box::new(report);
        self
    }

    pub(super) fn check_complete(&self) -> Result<()> {
        match self.dry_run || matches!(self.sweep.share, Share::Segment(..)) {
            true => {
                Err(Error::request("`apply` needs a whole backfill, not a dry run or one segment"))
            }
            false => Ok(()),
        }
    }

    /// Sends the command. Dropping the future, or a timeout, stops it safely.
    ///
    /// # Errors
    ///
    /// If the schema or a setting is not valid, or a request fails.
    pub async fn send(mut self) -> Result<BackfillReport> {
        self.sweep.table.begin("backfill").end(time_limited(self.sweep.timeout, self.run()).await)
    }

    async fn run(mut self) -> Result<BackfillReport> {
        let (sweep, dry_run) = (&self.sweep, self.dry_run);
        let scope = &Arc::new(self.scope()?);
        let schema = fingerprint(&sweep.schema, scope)?;
        // What a plain backfill has passed has all keys, and so those that `apply` wants.
        let plain = self
            .rewritten
            .is_empty()
            .then(|| fingerprint(&sweep.schema, &Scope::default()))
            .transpose()?;
        let resume = |resumed: &BackfillCheckpoint| {
            resumed.cursor_for(
                plain.as_ref().filter(|plain| **plain == resumed.schema).unwrap_or(&schema),
            )
        };
        let mut pages = Pages::new(sweep, self.checkpoint.as_ref().map(resume).transpose()?)?;
        let checkpoint = self.checkpoint.filter(|_| !dry_run);
        let mut report = BackfillReport { checkpoint, ..BackfillReport::default() };
        let repair = |item: Item| async move {
            let outcome = repair(sweep, scope, &item, dry_run).await;
            (item, outcome)
        };
        while let Some(page) = pages.next(repair).await? {
            report.scanned += page.len() as u64;
            let keys = sweep.schema.members[0].entity;
            for (item, outcome) in page {
                match outcome {
                    Ok(Repair { has_written, stale, duplicate }) => {
                        report.repaired += u64::from(has_written);
                        stale
                            .into_iter()
                            .for_each(|names| report.left_stale.add(keys, &item, names));
                        duplicate
                            .into_iter()
                            .for_each(|name| report.duplicates.add(keys, &item, name));
                    }
                    Err(error) => report.unrepairable.add(keys, &item, error),
                }
            }
            // A resumed run must meet the items beyond repair again, or it would call itself complete.
            if !dry_run && report.unrepairable.count + report.duplicates.count == 0 {
                report.checkpoint = pages.checkpoint(&schema);
            }
            (self.on_progress)(&report);
        }
        Ok(report)
    }
}

/// What became of one item.
#[derive(Default)]
struct Repair {
    has_written: bool,
    /// The stale keys that it keeps.
    stale: Option<String>,
    /// A constraint whose value another item has.
    duplicate: Option<String>,
}

async fn repair(
    sweep: &Sweep,
    scope: &Arc<Scope>,
    scanned: &Attributes,
    dry_run: bool,
) -> Result<Repair> {
    let (Sweep { table, schema, .. }, session) = (sweep, &sweep.session());
    let Some(entity) = schema.member_of(scanned)?.map(|member| schema.members[member].entity)
    else {
        return Ok(Repair::default());
    };
    let keys = stale_index_keys(entity, scanned, scope)?;
    let stale =
        (!keys.left.is_empty()).then(|| format!("{}: `{}`", entity.name, keys.left.join("`, `")));
    if !keys.repairable.is_empty() && entity.disowns(scanned) {
        return Err(Error::decode("the item has the entity's key but no discriminator")
            .in_entity(entity.name));
    }
    let mut repair = Repair { stale, ..Repair::default() };
    let mut verbs =
        Vec::from_iter((!keys.repairable.is_empty()).then(|| (Verb::Repair(scope.clone()), None)));
    // `apply` writes only the keys of the indexes that it adds.
    if scope.only.is_none() {
        for value in sweep.unclaimed(entity, scanned, session).await? {
            match value.is_duplicate {
                true => repair.duplicate = Some(value.describe(entity)),
                false => verbs.push((Verb::Reclaim(value.unique), Some(value.describe(entity)))),
            }
        }
    }
    for (verb, constraint) in verbs {
        let intent = Intent::new(entity, entity.stored_key(scanned)?, verb);
        let write = Write::new(table, Intent { include_expired: constraint.is_none(), ..intent });
        match if dry_run { Ok(true) } else { Run::from_item(write, scanned.clone(), session).await }
        {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Ok(Repair { has_written: repair.has_written, ..Repair::default() });
            }
            Err(error) if error.kind() == ErrorKind::NotUnique => repair.duplicate = constraint,
            written => repair.has_written |= written?,
        }
    }
    Ok(repair)
}
