//! A client's writes that read one item first take turns, since all but one would lose the race.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Semaphore;

use super::Table;
use super::request::Session;
use crate::key::PrimaryKey;

/// A turn that takes longer may never end, as when its future is no longer polled. Guards keep the
/// writes right without turns, so the others then go ahead.
const LONGEST_TURN: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Queues(Mutex<foldhash::HashMap<Vec<u8>, Arc<Queue>>>);

struct Queue {
    turn: Semaphore,
    turns_ended: AtomicU64,
}

/// A place in an item's queue.
pub(super) struct Place<'a> {
    queues: &'a Queues,
    key: &'a [u8],
    queue: Option<Arc<Queue>>,
    has_turn: bool,
}

impl Queues {
    fn all(&self) -> MutexGuard<'_, foldhash::HashMap<Vec<u8>, Arc<Queue>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Table {
    pub(super) async fn queue_for<'a>(
        &'a self,
        key: &'a PrimaryKey,
        session: &Session,
    ) -> Place<'a> {
        let (queues, new) = (&self.facts().queues, || {
            Arc::new(Queue { turn: Semaphore::new(1), turns_ended: 0.into() })
        });
        let queue = queues.all().entry(key.0.clone()).or_insert_with(new).clone();
        let mut place = Place { queues, key: &key.0, queue: Some(queue), has_turn: false };
        if let Some(queue) = &place.queue {
            place.has_turn = session.in_time(queue.wait()).await == Some(true);
        }
        place
    }
}

impl Queue {
    /// Whether the turn came.
    async fn wait(&self) -> bool {
        if let Ok(turn) = self.turn.try_acquire() {
            turn.forget();
            return true;
        }
        let mut turn = std::pin::pin!(self.turn.acquire());
        loop {
            let ended = self.turns_ended.load(Relaxed);
            match tokio::time::timeout(LONGEST_TURN, &mut turn).await {
                Ok(turn) => return turn.map(|turn| turn.forget()).is_ok(),
                Err(_) if self.turns_ended.load(Relaxed) == ended => return false,
                Err(_) => {}
            }
        }
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        // The count of its holders is exact only under the lock.
        let mut all = self.queues.all();
        let Some(queue) = self.queue.take() else { return };
        if self.has_turn {
            queue.turns_ended.fetch_add(1, Relaxed);
            queue.turn.add_permits(1);
        }
        if Arc::strong_count(&queue) == 2 {
            all.remove(self.key);
        }
    }
}
