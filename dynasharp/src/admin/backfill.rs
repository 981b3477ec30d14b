//! `backfill`: repairs the derived index keys of stored items.

use std::fmt;
use std::time::Duration;

use futures_util::stream::{self, StreamExt};
use serde::Serialize;
use tokio::time::{Instant, sleep_until};

use super::Findings;
use super::audit::DEFAULT_SEGMENTS;
use crate::entity::Item;
use crate::error::{Error, ErrorKind, Result};
use crate::ops::request::{Settings, opaque_debug};
use crate::ops::write::returning::Returns;
use crate::ops::write::{MAX_RACES, Verb, Write, lost_races, race_pause, repair_index_keys};
use crate::ops::{Cursor, Table, time_limited};
use crate::schema::Schema;
use crate::value::Attributes;

const PAGE: u32 = 500;
const CONCURRENT_WRITES: usize = 16;

impl Table {
    /// Writes the index keys that stored items lack, or have wrong. It touches nothing else, and
    /// never undoes another writer's change or brings back a deleted item.
    pub fn backfill<'a>(&self, schema: &Schema) -> Backfill<'a> {
        Backfill {
            table: self.clone(),
            schema: schema.clone(),
            dry_run: false,
            items_per_second: None,
            share: Share::Parallel(DEFAULT_SEGMENTS),
            checkpoint: None,
            timeout: Duration::MAX,
            on_progress: Box::new(|_| {}),
        }
    }
}

#[derive(Clone, Copy)]
enum Share {
    Parallel(u32),
    Segment(u32, u32),
}

/// A repair of index keys.
#[must_use = "a command does nothing until it is sent"]
pub struct Backfill<'a> {
    table: Table,
    schema: Schema,
    dry_run: bool,
    items_per_second: Option<u32>,
    share: Share,
    checkpoint: Option<Cursor>,
    timeout: Duration,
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
    /// Where to resume, or `None` at the end. Every item before it has been dealt with.
    #[serde(skip)]
    pub checkpoint: Option<Cursor>,
}

impl fmt::Display for BackfillReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} items read, {} repaired, {} beyond repair",
            self.scanned, self.repaired, self.unrepairable.count
        )?;
        self.unrepairable.reasons.keys().try_for_each(|reason| write!(f, "\n  {reason}"))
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
            items_per_second: self.items_per_second,
            ..self.table.backfill(&self.schema).dry_run()
        }
    }

    /// Bounds the whole command. What it has repaired by then stays, and it can be resumed.
    pub fn timeout(self, limit: Duration) -> Self {
        Self { timeout: limit, ..self }
    }

    /// Only counts what would be repaired.
    pub fn dry_run(mut self) -> Self {
        self.dry_run = true;
        self
    }

    /// Reads, and so writes, at most this many items a second on average.
    pub fn rate_limit(mut self, items_per_second: u32) -> Self {
        self.items_per_second = Some(items_per_second);
        self
    }

    /// Scans in so many segments side by side, 4 by default.
    pub fn parallel(mut self, segments: u32) -> Self {
        self.share = Share::Parallel(segments);
        self
    }

    /// Repairs only segment `index`, from 0, of `total`, so that many machines can share the work.
    pub fn segment(mut self, index: u32, total: u32) -> Self {
        self.share = Share::Segment(index, total);
        self
    }

    /// Goes on from the checkpoint of an earlier run with the same segments.
    pub fn resume(mut self, checkpoint: Cursor) -> Self {
        self.checkpoint = Some(checkpoint);
        self
    }

    /// Calls `report` after each page of items, with a checkpoint to keep.
    pub fn on_progress(mut self, report: impl FnMut(&BackfillReport) + Send + 'a) -> Self {
        self.on_progress = Box::new(report);
        self
    }

    pub(super) fn check_complete(&self) -> Result<()> {
        match self.dry_run || matches!(self.share, Share::Segment(..)) {
            true => {
                Err(Error::request("`apply` needs a whole backfill, not a dry run or one segment"))
            }
            false => Ok(()),
        }
    }

    /// Sends the command. Dropping the future stops it safely.
    ///
    /// # Errors
    ///
    /// If the schema or a setting is not valid, or a request fails.
    pub async fn send(self) -> Result<BackfillReport> {
        time_limited(self.timeout, self.run()).await
    }

    async fn run(mut self) -> Result<BackfillReport> {
        let scan = match (self.table.scan_all(&self.schema)?, self.share) {
            (scan, Share::Parallel(segments)) => scan.parallel(segments),
            (scan, Share::Segment(index, total)) => scan.segment(index, total),
        };
        let page_size = match self.items_per_second {
            Some(0) => return Err(Error::request("a rate limit is at least one item a second")),
            rate => rate.map_or(PAGE, |rate| rate.min(PAGE)),
        };
        let (table, schema, dry_run) = (&self.table, &self.schema, self.dry_run);
        let mut report =
            BackfillReport { checkpoint: self.checkpoint.take(), ..BackfillReport::default() };
        loop {
            let started = Instant::now();
            let page = scan.clone().page(page_size as usize, report.checkpoint.take()).await?;
            let count = page.items.len() as u32;
            let repair =
                |item: Item| async move { (repair(table, schema, &item, dry_run).await, item) };
            let mut repairs =
                stream::iter(page.items).map(repair).buffer_unordered(CONCURRENT_WRITES);
            while let Some((outcome, item)) = repairs.next().await {
                match outcome {
                    Ok(repaired) => report.repaired += u64::from(repaired),
                    Err(error)
                        if matches!(
                            error.kind(),
                            ErrorKind::Decode | ErrorKind::InvalidValue | ErrorKind::InvalidRequest
                        ) =>
                    {
                        report.unrepairable.add(schema.members[0].entity, &item, error);
                    }
                    Err(error) => return Err(error),
                }
            }
            (report.scanned, report.checkpoint) = (report.scanned + u64::from(count), page.next);
            (self.on_progress)(&report);
            if report.checkpoint.is_none() {
                return Ok(report);
            }
            if let Some(rate) = self.items_per_second {
                sleep_until(started + Duration::from_secs(count.into()) / rate).await;
            }
        }
    }
}

/// Whether the item needed a repair.
async fn repair(
    table: &Table,
    schema: &Schema,
    scanned: &Attributes,
    dry_run: bool,
) -> Result<bool> {
    let Some(entity) = schema.member_of(scanned)?.map(|member| schema.members[member].entity)
    else {
        return Ok(false);
    };
    let (session, mut newer) = (Settings::default().start(), None);
    for races in 0..MAX_RACES {
        race_pause(&session, races).await;
        let item = newer.as_ref().unwrap_or(scanned);
        let (clauses, guard) =
            repair_index_keys(entity, item).map_err(|error| error.in_entity(entity.name))?;
        if clauses.is_empty() {
            return Ok(false);
        }
        if entity.disowns(item) {
            return Err(Error::decode("the item has the entity's key but no discriminator")
                .in_entity(entity.name));
        }
        if dry_run {
            return Ok(true);
        }
        let write = Write {
            condition: guard,
            include_expired: true,
            ..Write::new(table, entity, entity.stored_key(item)?, Verb::Patch(clauses))
        };
        newer = match write.attempt(Returns::Nothing, &session).await {
            Ok(_) => return Ok(true),
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            Err(error) if error.kind() == ErrorKind::ConditionFailed => {
                error.stored_item().cloned()
            }
            // The repair is guarded, so asking again is safe.
            Err(error) if error.kind() == ErrorKind::OutcomeUnknown => newer,
            Err(error) => return Err(error),
        };
    }
    Err(lost_races())
}
