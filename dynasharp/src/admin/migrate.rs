//! `migrate`: rewrites every item of one struct as another.

use std::fmt;
use std::sync::{Mutex, PoisonError};

use serde::Serialize;

use super::checkpoint::of_migration;
use super::pages::Pages;
use super::sweep::{Sweep, sweep_methods};
use super::{BackfillCheckpoint, Findings};
use crate::debug::opaque_debug;
use crate::entity::{DynamoEntity, Envelope, Found, Item};
use crate::error::{Error, ErrorKind, Result};
use crate::ops::stored::Address;
use crate::ops::write::{MAX_RACES, Run, Write, after_races, random};
use crate::ops::{Table, time_limited};
use crate::schema::Schema;
use crate::value::{Attributes, Decoder, FieldMeta, Shape, dynamic};
use crate::write::migration::{self, Conversion};

/// How often one item's write may end with no answer.
const MAX_LOSSES: u32 = 5;

impl Table {
    /// Rewrites every item of the struct `Old` as the `New` that `convert` makes of it, and moves it
    /// if its key changes. It never undoes another write, brings back a deleted item, replaces
    /// another item or converts one twice. `convert` may run several times for an item.
    pub fn migrate<'a, Old: DynamoEntity, New: DynamoEntity>(
        &self,
        mut convert: impl FnMut(Old) -> New + Send + 'a,
    ) -> Migrate<'a, Old, New> {
        self.try_migrate(move |old| Ok::<_, Error>(convert(old)))
    }

    /// As [`migrate`](Self::migrate), with a closure that can refuse. The item then stays as it is,
    /// and is in the report's `failed` with the closure's error.
    pub fn try_migrate<'a, Old: DynamoEntity, New: DynamoEntity, X: fmt::Display>(
        &self,
        mut convert: impl FnMut(Old) -> Result<New, X> + Send + 'a,
    ) -> Migrate<'a, Old, New> {
        let refused =
            |error| Error::new(ErrorKind::Invalid, format!("the closure refused: {error}"));
        Migrate {
            sweep: Sweep::new(self, &Schema::new().including::<New>()),
            convert: Mutex::new(Box::new(move |old| convert(old).map_err(refused))),
            dry_run: false,
            checkpoint: None,
            on_progress: Box::new(|_| {}),
        }
    }
}

type Convert<'a, Old, New> = Mutex<Box<dyn FnMut(Old) -> Result<New> + Send + 'a>>;

/// A migration of one struct's items.
///
/// ```
/// use dynasharp::prelude::*;
///
/// #[derive(DynamoEntity)]
/// #[dynamo(partition_key = "ORDER#{id:raw}", may_share_keys)]
/// struct OldOrder { id: u32, euros: u32 }
///
/// #[derive(DynamoEntity)]
/// #[dynamo(partition_key = "ORDER#{id}")]
/// struct Order { id: u32, cents: u32 }
///
/// # #[tokio::main] async fn main() -> dynasharp::Result<()> {
/// # let shop = Client::embedded().await?.table("Shop");
/// # shop.create_table().including::<Order>().send().await?;
/// shop.put(&OldOrder { id: 7, euros: 12 }).send().await?;
/// let report = shop.migrate(|old: OldOrder| Order { id: old.id, cents: old.euros * 100 }).send().await?;
/// assert_eq!((report.migrated, report.failed.count), (1, 0));
/// assert_eq!(shop.get(Order::key(7)).send().await?.unwrap().cents, 1200);
/// # Ok(()) }
/// ```
#[must_use = "a command does nothing until it is sent"]
pub struct Migrate<'a, Old, New> {
    sweep: Sweep,
    convert: Convert<'a, Old, New>,
    dry_run: bool,
    checkpoint: Option<BackfillCheckpoint>,
    on_progress: Box<dyn FnMut(&MigrationReport) + Send + 'a>,
}

opaque_debug!(['a, Old, New] Migrate<'a, Old, New>;);

/// What one run of a [`Migrate`] has done.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct MigrationReport {
    /// The number of items read, of every entity.
    pub scanned: u64,
    /// The number of items rewritten; in a dry run, that would be.
    pub migrated: u64,
    /// Items that stay as they were: they do not decode, the closure or a validator refused, another
    /// item has their new key or unique value, or they could be converted twice.
    pub failed: Findings,
    /// Where to resume. It never passes a failed item, and is `None` in a dry run and once nothing is left.
    #[serde(skip)]
    pub checkpoint: Option<BackfillCheckpoint>,
}

impl fmt::Display for MigrationReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} items read, {} migrated, {} failed",
            self.scanned, self.migrated, self.failed.count
        )?;
        self.failed.reasons.keys().try_for_each(|reason| write!(f, "\n  {reason}"))
    }
}

impl<'a, Old: DynamoEntity, New: DynamoEntity> Migrate<'a, Old, New> {
    sweep_methods!();

    /// Runs the closure and counts, and writes nothing. It does not learn whether new keys and unique
    /// values are free.
    pub fn dry_run(mut self) -> Self {
        self.dry_run = true;
        self
    }

    /// Goes on from the checkpoint of an earlier run with the same structs and segments.
    pub fn resume(mut self, checkpoint: BackfillCheckpoint) -> Self {
        self.checkpoint = Some(checkpoint);
        self
    }

    /// Calls `report` after each page of items, with a checkpoint to keep.
    pub fn on_progress(mut self, report: impl FnMut(&MigrationReport) + Send + 'a) -> Self {
        self.on_progress = Box::new(report);
        self
    }

    /// Sends the command. Dropping the future, or a timeout, stops it safely.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::SchemaConflict`] if the structs' keys are in different attributes, or if a request
    /// fails. An item that cannot be migrated is in the report, and is no error.
    pub async fn send(mut self) -> Result<MigrationReport> {
        self.sweep.table.begin("migrate").end(time_limited(self.sweep.timeout, self.run()).await)
    }

    async fn run(self) -> Result<MigrationReport> {
        let Self { sweep, convert, dry_run, checkpoint, mut on_progress } = self;
        let old = Schema::new().including::<Old>();
        old.layout(Some(New::META))?;
        let fingerprint = of_migration(&old, &sweep.schema)?;
        let cursor = checkpoint.as_ref().map(|resumed| resumed.cursor_for(&fingerprint));
        let mut pages = Pages::new(&sweep, cursor.transpose()?)?;
        let mut report =
            MigrationReport { checkpoint: checkpoint.filter(|_| !dry_run), ..Default::default() };
        let migrator = &Migrator { sweep: &sweep, convert, dry_run };
        let migrate = |item: Item| async move {
            let outcome = migrator.migrate(item.clone().into()).await;
            (item, outcome)
        };
        while let Some(page) = pages.next(migrate).await? {
            report.scanned += page.len() as u64;
            for (item, outcome) in page {
                match outcome {
                    Ok(has_written) => report.migrated += u64::from(has_written),
                    Err(error) => report.failed.add(New::META, &item, error),
                }
            }
            if !dry_run && report.failed.count == 0 {
                report.checkpoint = pages.checkpoint(&fingerprint);
            }
            on_progress(&report);
        }
        Ok(report)
    }
}

/// Reads an item in any spelling of its key. `None` if it is another entity's.
fn read<E: DynamoEntity>(item: &Attributes) -> Option<Result<E>> {
    let mut envelope = Envelope::new(E::MEMBERS, None);
    envelope.trust.key_spelling = true;
    match envelope.read(&mut Decoder::item(item), |_, _| Ok(true)) {
        Ok(Found::Item(entity)) => Some(entity),
        Ok(Found::Skipped) => None,
        Err(error) => Some(Err(error)),
    }
}

struct Migrator<'a, 'c, Old, New> {
    sweep: &'a Sweep,
    convert: Convert<'c, Old, New>,
    dry_run: bool,
}

impl<Old: DynamoEntity, New: DynamoEntity> Migrator<'_, '_, Old, New> {
    /// Tells whether it wrote.
    async fn migrate(&self, mut stored: Attributes) -> Result<bool> {
        let (table, session) = (&self.sweep.table, &self.sweep.session());
        let mut losses = 0;
        for races in 0..MAX_RACES {
            let expiry = table.expiry();
            let has_expired = Old::META.ttl.is_some_and(|ttl| expiry.covers(stored.get(ttl.name)));
            let Some(item) = (if has_expired { None } else { self.converted(&stored)? }) else {
                return Ok(losses > 0);
            };
            if self.converted(&item)?.is_some() {
                return Err(Error::request(
                    "nothing tells a converted item from an old one, so it could be converted twice; give the new struct a required field that the old one lacks, as by renaming the one that changes",
                ));
            }
            let intents =
                migration::intents((Old::META, &stored), (New::META, item), expiry, random())?;
            if self.dry_run {
                return Ok(true);
            }
            let writes: Vec<_> =
                intents.into_iter().map(|intent| Write::new(table, intent)).collect();
            let Err(error) = Run::atomically(&writes, session).await else { return Ok(true) };
            let is_lost = error.kind() == ErrorKind::OutcomeUnknown;
            losses += u32::from(is_lost);
            let is_passing = is_lost || error.is_about_an_outdated_read();
            if losses > MAX_LOSSES || !is_passing && !error.kind().is_refusal() {
                return Err(error);
            }
            session.pause(after_races(races)).await;
            // A refusal is final only for the item as it was seen: another run may have moved it.
            match Address::new(table, Old::META.stored_key(&stored)?).read(session, true).await? {
                None => return Ok(losses > 0),
                Some(now) if !is_passing && dynamic::equal_items(&now, &stored) => {
                    return Err(error);
                }
                Some(now) => stored = now,
            }
        }
        Err(Error::new(ErrorKind::Contended, "other writers changed the item before every attempt"))
    }

    /// `None` if there is nothing to do.
    fn converted(&self, stored: &Attributes) -> Result<Option<Attributes>> {
        let Some(old) = read::<Old>(stored) else { return Ok(None) };
        if Self::is_new(stored) {
            return Ok(None);
        }
        let old = old?;
        let before = old.to_item()?;
        let new = (self.convert.lock().unwrap_or_else(PoisonError::into_inner))(old)?;
        new.run_validators().map_err(|error| error.in_entity(New::META.name))?;
        let reread = |item: &Attributes| {
            read::<New>(item).unwrap_or_else(|| New::from_item(item))?.to_item()
        };
        let (old, after) = (Old::META, new.to_item()?);
        let item = Conversion { old, new: New::META, stored, before, after, reread }.item()?;
        Ok((!Self::is_same(&item, stored)).then_some(item))
    }

    /// Some converters store a value anew each time, so bytes cannot tell.
    fn is_same(a: &Attributes, b: &Attributes) -> bool {
        let shape = Shape::Record(New::META.record);
        let is_in_b =
            |(name, a): (&String, _)| b.get(name).is_some_and(|b| shape.of_entry(name).same(a, b));
        a.len() == b.len() && a.iter().all(is_in_b)
    }

    /// Whether an item with the old struct's key shows that it has been converted. A field that may be
    /// missing shows nothing, since the new struct's writers can set it on an old item, or empty it.
    fn is_new(item: &Attributes) -> bool {
        let (old, new) = (Old::META, New::META);
        let is_stamp = |name| new.source_bit(name) & new.stamp_sources() != 0;
        let has_new_field =
            || new.telling_fields().any(|field| !old.models(field.name) && !is_stamp(field.name));
        let is_left_over = |field: &&FieldMeta| {
            !new.models(field.name)
                && field.stored(item).is_some()
                && old.created_at.is_none_or(|input| old.name_of(input) != field.name)
        };
        New::from_item(item).is_ok()
            && (has_new_field()
                || Old::from_item(item).is_err()
                    && !old.record.all_fields().iter().any(is_left_over))
    }
}
