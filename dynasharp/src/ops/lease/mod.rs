//! Leases.

mod acquire;
mod items;
mod time;

use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

pub use acquire::Acquire;
use futures_util::future::{Either, select};
use items::{Heartbeat, Items};
use time::{Dated, Mark};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::Step;
use super::write::Write;
use crate::debug::opaque_debug;
use crate::error::{Error, ErrorKind, Result};

/// A holder counts on this share of the duration, since clocks run at slightly different speeds.
const TRUSTED_SHARE: f64 = 0.9;
const RELEASE_LIMIT: Duration = Duration::from_secs(5);

/// The sole right to some work, for as long as it is renewed, which it does by itself. Dropping it
/// releases it in the background.
///
/// ```
/// # #[tokio::main] async fn main() -> dynasharp::Result<()> {
/// use dynasharp::prelude::*;
///
/// let client = Client::embedded().await?;
/// let jobs = client.table("Jobs").with_partition_key("id");
/// jobs.create_table().send().await?;
///
/// let lease = jobs.lease("nightly-report").acquire().await?;
/// assert!(jobs.lease("nightly-report").try_acquire().await?.is_none());
///
/// let report = Item::new().with("id", "report".to_owned())?;
/// client.transact_write().step(lease.check()).step(jobs.put(&report)).send().await?;
/// lease.release().await?;
/// # Ok(()) }
/// ```
#[must_use = "dropping a lease releases it"]
pub struct Lease {
    token: u64,
    tenure: Arc<Tenure>,
    /// Dropping this tells the task to release.
    held: oneshot::Sender<()>,
    task: JoinHandle<Result<()>>,
}

/// The step that [`Lease::check`] makes.
#[must_use = "a check does nothing until it is a transaction's step"]
#[derive(Clone)]
pub struct LeaseCheck(Box<Write>);

opaque_debug! {
    [] Lease;
    [] LeaseCheck;
}

#[diagnostic::do_not_recommend]
impl Step for LeaseCheck {
    fn into_write(self) -> Result<Box<Write>> {
        Ok(self.0)
    }
}

struct Tenure {
    items: Arc<Items>,
    trusted_for: Duration,
    /// When the last renewal that is known to have been applied left. `None` once the lease is lost.
    renewed: Mutex<Option<Mark>>,
}

/// Whether a later attempt may fare better.
fn is_passing(error: &Error) -> bool {
    use ErrorKind::{Contended, OutcomeUnknown, Throttled, Timeout, Unavailable};
    matches!(error.kind(), Contended | OutcomeUnknown | Throttled | Timeout | Unavailable)
        || error.code().is_some_and(|code| code.starts_with("ExpiredToken"))
}

impl Lease {
    /// `None` if the grant, which left at `sent`, has run out already.
    fn start(
        items: Arc<Items>,
        heartbeat: Heartbeat,
        sent: Mark,
        date: Option<Dated>,
    ) -> Option<Self> {
        let trusted_for = heartbeat.duration.mul_f64(TRUSTED_SHARE);
        let tenure = Arc::new(Tenure { items, trusted_for, renewed: Mutex::new(Some(sent)) });
        tenure.last_renewal()?;
        let (token, (held, dropped)) = (heartbeat.token, oneshot::channel());
        Some(Self {
            token,
            held,
            task: tokio::spawn(tenure.clone().keep(heartbeat, date, dropped)),
            tenure,
        })
    }

    /// A number that is larger with every grant of this lease. Other systems can fence writes by it.
    pub fn token(&self) -> u64 {
        self.token
    }

    /// A transaction's step that fails with [`LeaseLost`](ErrorKind::LeaseLost) if the lease has been
    /// granted again. That depends on no clock, so it also stops a holder that was paused.
    pub fn check(&self) -> LeaseCheck {
        LeaseCheck(self.tenure.items.check(self.token))
    }

    /// Whether nobody else can have it yet. Once that is false, it stays so.
    pub fn is_held(&self) -> bool {
        self.tenure.last_renewal().is_some()
    }

    /// Waits until the lease is no longer [held](Self::is_held).
    pub async fn lost(&self) {
        while let Some(renewed) = self.tenure.last_renewal() {
            // A refused renewal ends it before its time.
            let next_look = renewed.elapsed() + self.tenure.trusted_for / 10;
            renewed.reaches(next_look.min(self.tenure.trusted_for)).await;
        }
    }

    /// Frees the lease for the next holder. It is no error if the lease was lost before.
    ///
    /// # Errors
    ///
    /// If the request fails. The lease is then free after its duration.
    pub async fn release(self) -> Result<()> {
        drop(self.held);
        let stopped = |_| {
            Error::new(ErrorKind::Unavailable, "the runtime that renewed the lease has stopped")
        };
        self.task.await.map_err(stopped)?
    }
}

impl Tenure {
    /// `change` gets the last renewal only if the lease is still held, so a late reply revives nothing.
    fn update(&self, change: impl FnOnce(Mark) -> Option<Mark>) -> Option<Mark> {
        let mut renewed = self.renewed.lock().unwrap_or_else(PoisonError::into_inner);
        *renewed = renewed.take().filter(|mark| mark.elapsed() < self.trusted_for).and_then(change);
        renewed.clone()
    }

    fn last_renewal(&self) -> Option<Mark> {
        self.update(Some)
    }

    async fn keep(
        self: Arc<Self>,
        mut heartbeat: Heartbeat,
        date: Option<Dated>,
        dropped: oneshot::Receiver<()>,
    ) -> Result<()> {
        // A holder that has counted itself out may still be at work, so only its own word releases.
        if let Either::Left((_, dropped)) =
            select(pin!(self.renew(&mut heartbeat, date)), dropped).await
        {
            drop(dropped.await);
        }
        let released =
            Heartbeat { beat: heartbeat.beat + 1, holder: None, until: None, ..heartbeat };
        match self
            .items
            .command("release_lease", RELEASE_LIMIT, |session| self.items.beat(&released, session))
            .await
            .0
        {
            Err(error) if error.kind() == ErrorKind::ConditionFailed => Ok(()),
            result => result,
        }
    }

    /// Ends when the lease is lost.
    async fn renew(&self, heartbeat: &mut Heartbeat, mut date: Option<Dated>) {
        let duration = heartbeat.duration;
        while let Some(renewed) = self.last_renewal() {
            renewed.reaches(duration / 3).await;
            // A request that stalls must leave time for others.
            let Some(left) =
                self.last_renewal().map(|mark| self.trusted_for.saturating_sub(mark.elapsed()))
            else {
                return;
            };
            let (sent, limit) = (self.items.now(), left.min(duration / 6));
            (heartbeat.beat, heartbeat.until) =
                (heartbeat.beat + 1, date.as_ref().map(|date| date.latest_after(duration)));
            let (result, newer) = self
                .items
                .command("renew_lease", limit, |session| self.items.beat(heartbeat, session))
                .await;
            date = newer.or(date);
            match result {
                Ok(()) => drop(self.update(|_| Some(sent))),
                Err(error) if error.kind() == ErrorKind::ConditionFailed => {
                    drop(self.update(|_| None))
                }
                Err(_) => sleep(duration / 50).await,
            }
        }
    }
}
