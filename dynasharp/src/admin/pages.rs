//! What `backfill` and `migrate` share: work on each item, a page at a time, that can be resumed.

use futures_util::stream::{self, StreamExt, TryStreamExt};
use tokio::time::Instant;

use super::BackfillCheckpoint;
use super::sweep::{CONCURRENT_ITEMS, Sweep};
use crate::entity::Item;
use crate::error::{ErrorKind, Result};
use crate::ops::{Cursor, Scan};

pub(super) struct Pages<'a> {
    sweep: &'a Sweep,
    scan: Scan<Item>,
    cursor: Option<Cursor>,
    /// When the last page was begun, and its length.
    last: Option<(Instant, u32)>,
}

/// Whether an error is about one item, so that the work can go on with the others.
fn is_items_own(kind: ErrorKind) -> bool {
    kind.is_refusal()
        || matches!(kind, ErrorKind::Decode | ErrorKind::InvalidValue | ErrorKind::InvalidRequest)
}

impl<'a> Pages<'a> {
    pub(super) fn new(sweep: &'a Sweep, cursor: Option<Cursor>) -> Result<Self> {
        sweep.round()?;
        Ok(Self { sweep, scan: sweep.scan()?.paced(), cursor, last: None })
    }

    /// The next page's items, each with what became of it.
    pub(super) async fn next<T, F: Future<Output = (Item, Result<T>)>>(
        &mut self,
        work: impl Fn(Item) -> F,
    ) -> Result<Option<Vec<(Item, Result<T>)>>> {
        match (self.last, &self.cursor) {
            (Some(_), None) => return Ok(None),
            (Some((started, len)), _) => self.sweep.pace(started, len).await,
            (None, _) => {}
        }
        let (started, len) = (Instant::now(), self.sweep.round()? as usize);
        let page = self.scan.clone().page(len, self.cursor.take()).await?;
        (self.last, self.cursor) = (Some((started, page.items.len() as u32)), page.next);
        let outcomes = stream::iter(page.items).map(work).buffer_unordered(CONCURRENT_ITEMS);
        let go_on = |(item, outcome): (Item, Result<T>)| match outcome {
            Err(error) if !is_items_own(error.kind()) => Err(error),
            outcome => Ok((item, outcome)),
        };
        outcomes.map(go_on).try_collect().await.map(Some)
    }

    /// The point after the last page, or `None` at the end.
    pub(super) fn checkpoint(&self, fingerprint: &str) -> Option<BackfillCheckpoint> {
        self.cursor
            .clone()
            .map(|cursor| BackfillCheckpoint { schema: fingerprint.to_owned(), cursor })
    }
}
