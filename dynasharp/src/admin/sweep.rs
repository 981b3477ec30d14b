//! What `audit`, `backfill` and `migrate` share: a paced, consistent scan of all of a schema's items.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::entity::{Envelope, Item};
use crate::error::{Error, Result};
use crate::ops::pace::Pace;
use crate::ops::request::{Session, Settings};
use crate::ops::{Capacity, Scan, Table};
use crate::schema::Schema;
use crate::value::{Attributes, Decoder};

const DEFAULT_SEGMENTS: u32 = 4;
/// Each segment in flight holds a page of up to 1 MB.
const MAX_SEGMENTS_AT_ONCE: u32 = 256;
const ROUND: u32 = 500;
/// How many items are worked on at once, where that takes requests.
pub(super) const CONCURRENT_ITEMS: usize = 16;

#[derive(Clone)]
pub(super) struct Sweep {
    pub(super) table: Table,
    pub(super) schema: Schema,
    pub(super) share: Share,
    pub(super) items_per_second: Option<u32>,
    pub(super) timeout: Duration,
    pub(super) meters: Vec<Capacity>,
    /// The pace of the requests for single items.
    pace: Arc<Pace>,
}

#[derive(Clone, Copy)]
pub(super) enum Share {
    Parallel(u32),
    Segment(u32, u32),
}

impl Sweep {
    pub(super) fn new(table: &Table, schema: &Schema) -> Self {
        Self {
            table: table.clone(),
            schema: schema.clone(),
            share: Share::Parallel(DEFAULT_SEGMENTS),
            items_per_second: None,
            timeout: Duration::MAX,
            meters: Vec::new(),
            pace: Pace::new(None),
        }
    }

    pub(super) fn scan(&self) -> Result<Scan<Item>> {
        self.table.layout(&self.schema)?;
        let first = self
            .schema
            .members
            .first()
            .ok_or_else(|| Error::request("the schema has no entities"))?;
        let scan = self.table.with_keys_of(first.entity).scan::<Item>().consistent();
        let scan = self.meters.iter().fold(scan, Scan::capacity);
        Ok(match self.share {
            Share::Parallel(segments) => {
                scan.parallel(segments).concurrency(segments.min(MAX_SEGMENTS_AT_ONCE) as usize)
            }
            Share::Segment(index, total) => scan.segment(index, total),
        })
    }

    pub(super) fn session(&self) -> Session {
        let mut settings = Settings { watch: self.table.watch().cloned(), ..Settings::default() };
        self.meters.iter().for_each(|meter| settings.meters.push(meter));
        settings.paced(&self.pace).start()
    }

    /// How many items to take between two pauses.
    pub(super) fn round(&self) -> Result<u32> {
        match self.items_per_second {
            Some(0) => Err(Error::request("a rate limit is at least one item a second")),
            rate => Ok(rate.map_or(ROUND, |rate| rate.min(ROUND))),
        }
    }

    /// Waits until the rate limit has allowed so many items since `started`.
    pub(super) async fn pace(&self, started: Instant, items: u32) {
        if let Some(rate) = self.items_per_second {
            sleep_until(started + Duration::from_secs(items.into()) / rate).await;
        }
    }
}

impl Schema {
    pub(crate) fn member_of(&self, item: &Attributes) -> Result<Option<usize>> {
        let mut envelope = Envelope::new(&self.members, None);
        let first = envelope.identify(&self.members, &mut Decoder::item(item))?;
        if first.is_none() || !self.members.iter().any(|member| member.entity.may_share_keys) {
            return Ok(first);
        }
        // Among entities that share keys, an item is the first that can read it.
        let fits = |at: &usize| {
            envelope.belongs_to(self.members[*at].entity).unwrap_or(false)
                && self.decoders[*at](item).is_ok()
        };
        Ok((0..self.members.len()).find(fits).or(first))
    }
}

/// The methods of a command with a `sweep` field.
macro_rules! sweep_methods {
    () => {
        /// Goes through at most this many items a second on average.
        pub fn rate_limit(mut self, items_per_second: u32) -> Self {
            self.sweep.items_per_second = Some(items_per_second);
            self
        }

        /// Scans in so many segments, 4 by default, of which up to 256 run side by side.
        pub fn parallel(mut self, segments: u32) -> Self {
            self.sweep.share = super::sweep::Share::Parallel(segments);
            self
        }

        /// Takes only segment `index`, from 0, of `total`, so that many machines can share the work.
        pub fn segment(mut self, index: u32, total: u32) -> Self {
            self.sweep.share = super::sweep::Share::Segment(index, total);
            self
        }

        /// Bounds the whole command.
        pub fn timeout(mut self, limit: std::time::Duration) -> Self {
            self.sweep.timeout = limit;
            self
        }

        /// Adds the capacity that the command consumes to `meter`.
        pub fn capacity(mut self, meter: &$crate::Capacity) -> Self {
            self.sweep.meters.push(meter.clone());
            self
        }
    };
}
pub(super) use sweep_methods;
