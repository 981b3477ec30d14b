//! `once`: a transaction that leaves a receipt, and so cannot be repeated.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::run::random_text;
use super::transact::Stop;
use super::{Transact, Transaction, Tx, Write};
use crate::debug::opaque_debug;
use crate::error::{Error, ErrorKind, Result};
use crate::ops::request::Session;
use crate::ops::stored::Address;
use crate::ops::{Capacity, Table};
use crate::write::{Intent, Receipt, Verb};

const DEFAULT_LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// What became of a transaction that is to be applied once.
///
/// ```
/// use dynasharp::prelude::*;
///
/// #[derive(DynamoEntity)]
/// #[dynamo(partition_key = "WALLET#{id}")]
/// struct Wallet { id: u32, cents: u64 }
///
/// # #[tokio::main] async fn main() -> dynasharp::Result<()> {
/// # let client = Client::embedded().await?;
/// let bank = client.table("Bank");
/// # bank.create_table().including::<Wallet>().send().await?;
/// let credit = || client.transact_write().step(bank.upsert(Wallet::key(7)).add(Wallet::CENTS, 5));
/// assert_eq!(credit().once(&bank, "event-81").send().await?, Once::Applied(()));
/// assert_eq!(credit().once(&bank, "event-81").send().await?, Once::Repeat);
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Once<T> {
    /// This call applied it.
    Applied(T),
    /// An earlier call did, and this one changed nothing.
    Repeat,
}

/// A transaction's receipt, on its way to being a step.
#[derive(Clone)]
pub(super) struct Receipted {
    table: Table,
    name: String,
    attempt: String,
    lifetime: Duration,
    /// The step that was made last, and its position.
    made: Option<(Box<Write>, usize)>,
}

impl Receipted {
    fn new(table: &Table, name: String) -> Self {
        let attempt = random_text().into();
        Self { table: table.clone(), name, attempt, lifetime: DEFAULT_LIFETIME, made: None }
    }

    /// The step that follows these. What they say of the table saves asking it.
    pub(super) async fn step(
        &mut self,
        writes: &[Box<Write>],
        session: &Session,
    ) -> Result<Box<Write>> {
        if self.name.is_empty() || self.lifetime.is_zero() {
            return Err(Error::request(
                "`once` needs a name that is not empty, and some time to remember it",
            ));
        }
        let home = self.table.home();
        let beside = writes.iter().filter(|write| write.table.name() == home.name());
        let beside = Vec::from_iter(beside.map(|write| write.intent.meta));
        let (site, entities) = self.table.site_among(beside.into_iter(), session).await?;
        let ttl = match entities.iter().find_map(|entity| entity.ttl) {
            Some(ttl) => Some(ttl.name.to_owned()),
            None => session
                .in_time(Box::pin(home.inside(session.watch.as_ref()).ttl_attribute()))
                .await
                .flatten(),
        };
        let (attempt, marks) = (self.attempt.clone(), site.marks(Receipt::KIND).collect());
        let verb =
            Verb::Receipt(Arc::new(Receipt { attempt, lifetime: self.lifetime, marks, ttl }));
        let write =
            Write::new(home, Intent::new(site.keys, site.key(Receipt::KIND, &self.name)?, verb));
        self.made = Some((write.clone(), writes.len()));
        Ok(write)
    }

    pub(super) fn is_blamed(&self, error: &Error) -> bool {
        self.made.as_ref().is_some_and(|(_, position)| error.step() == Some(*position))
    }

    /// After a failure: whether the stored receipt is this call's, or `None` if there is none.
    async fn find(&mut self, error: Option<&Error>, session: &Session) -> Result<Option<bool>> {
        let write = match self.made.clone() {
            Some((write, _)) => write,
            None => self.step(&[], session).await?,
        };
        let refused_by = error.filter(|error| self.is_blamed(error)).and_then(Error::stored_item);
        let stored = match refused_by {
            Some(stored) => Some(stored.clone()),
            None => {
                Address::new(&write.table, write.intent.key.clone()).read(session, true).await?
            }
        };
        let Verb::Receipt(receipt) = &write.intent.verb else { return Ok(None) };
        Ok(stored.and_then(|stored| {
            receipt.is_own(&stored, refused_by.is_none().then(|| write.table.expiry()))
        }))
    }

    /// Any failure may be the work of an earlier call, or hide this one's success.
    async fn settle<T, E>(
        &mut self,
        result: Result<T, Stop<T, E>>,
        session: &Session,
    ) -> Result<Once<T>, Stop<T, E>> {
        let stop = match result {
            Ok(value) => return Ok(Once::Applied(value)),
            Err(stop) => stop,
        };
        let error = if let Stop::Failed(error, _) = &stop { Some(error.clone()) } else { None };
        let is_unknown =
            error.as_ref().is_some_and(|error| error.kind() == ErrorKind::OutcomeUnknown);
        match (self.find(error.as_ref(), session).await, stop) {
            (Ok(Some(true)), Stop::Failed(_, Some(value))) => Ok(Once::Applied(value)),
            (Ok(Some(false)), _) => Ok(Once::Repeat),
            // Whether it is a repeat is not known, so a refusal would mislead.
            (Err(unread), _)
                if !is_unknown && error.is_none_or(|error| error.kind().is_refusal()) =>
            {
                Err(Stop::Failed(unread, None))
            }
            (_, stop) => Err(stop),
        }
    }
}

/// A [`Transaction`] with a receipt: see [`Once`].
#[must_use = "a command does nothing until it is sent"]
#[derive(Clone)]
pub struct TransactionOnce {
    transaction: Transaction,
    receipt: Receipted,
    /// Clones share their one request, and only one of them may say that it was applied.
    is_reported: Arc<AtomicBool>,
}

/// A [`Transact`] with a receipt: see [`Once`].
#[must_use = "a command does nothing until it is sent"]
pub struct TransactOnce<F> {
    transaction: Transact<F>,
    receipt: Receipted,
}

opaque_debug! {
    [] TransactionOnce;
    [F] TransactOnce<F>;
}

impl Transaction {
    /// Applies the transaction only if none with this `name` has been, by any process, in the last 30
    /// days. That is recorded by a receipt in `table`, which takes one of the 100 steps.
    pub fn once(self, table: &Table, name: impl Into<String>) -> TransactionOnce {
        TransactionOnce {
            transaction: self.changed(),
            receipt: Receipted::new(table, name.into()),
            is_reported: Arc::default(),
        }
    }
}

impl<F> Transact<F> {
    /// As [`Transaction::once`]. The closure runs on a repeat too, but nothing comes of it.
    pub fn once(self, table: &Table, name: impl Into<String>) -> TransactOnce<F> {
        TransactOnce { transaction: self, receipt: Receipted::new(table, name.into()) }
    }
}

macro_rules! once_methods {
    () => {
        /// Keeps the receipt for this long, in whole seconds, in place of 30 days.
        pub fn remember_for(mut self, lifetime: Duration) -> Self {
            self.receipt.lifetime = lifetime;
            self
        }

        /// Bounds the whole command, retries included.
        pub fn timeout(self, limit: Duration) -> Self {
            Self { transaction: self.transaction.timeout(limit), ..self }
        }

        /// Adds the capacity that the command consumes to `meter`.
        pub fn capacity(self, meter: &Capacity) -> Self {
            Self { transaction: self.transaction.capacity(meter), ..self }
        }
    };
}

impl TransactionOnce {
    once_methods!();

    /// Adds a write.
    pub fn step(self, step: impl super::Step) -> Self {
        let receipt = Receipted { attempt: random_text().into(), ..self.receipt };
        Self { transaction: self.transaction.step(step), receipt, is_reported: Arc::default() }
    }

    /// Sends the transaction.
    ///
    /// # Errors
    ///
    /// As for [`Transaction::send`], unless it is a repeat. A transaction that fails leaves no
    /// receipt. After [`OutcomeUnknown`](ErrorKind::OutcomeUnknown) it is safe to try again.
    pub async fn send(mut self) -> Result<Once<()>> {
        let (command, session) = (self.transaction.begin(), &self.transaction.settings.start());
        let sending = async {
            let writes = self.transaction.steps.as_mut().map_err(|error| error.clone())?;
            writes.push(self.receipt.step(writes, session).await?);
            self.transaction.send_in(session).await
        };
        let result = sending.await.map_err(|error| Stop::Failed(error, Some(())));
        match Stop::report(self.receipt.settle(result, session).await, command) {
            Ok(Once::Applied(())) if self.is_reported.swap(true, Relaxed) => Ok(Once::Repeat),
            outcome => outcome,
        }
    }
}

impl<F> TransactOnce<F> {
    once_methods!();

    /// As [`Transact::max_attempts`].
    pub fn max_attempts(self, attempts: u32) -> Self {
        Self { transaction: self.transaction.max_attempts(attempts), ..self }
    }

    /// Runs the closure and sends its writes.
    ///
    /// # Errors
    ///
    /// As for [`Transact::send`], unless it is a repeat. A transaction that fails leaves no receipt.
    /// After [`OutcomeUnknown`](ErrorKind::OutcomeUnknown) it is safe to try again.
    pub async fn send<Fut, T, E>(mut self) -> Result<Once<T>, E>
    where
        F: FnMut(Tx) -> Fut,
        Fut: Future<Output = Result<T, E>>,
        E: From<Error>,
    {
        let (command, session) = (self.transaction.begin(), &self.transaction.settings.start());
        let result = self.transaction.run(session, Some(&mut self.receipt)).await;
        Stop::report(self.receipt.settle(result, session).await, command)
    }
}
