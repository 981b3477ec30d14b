//! `transact`: a closure that reads and then writes, as if it ran alone.

use super::once::Receipted;
use super::run::{MAX_RACES, Token, after_races};
use super::tx::Record;
use super::{Run, Tx, Write, check_steps};
use crate::debug::opaque_debug;
use crate::error::{Error, ErrorKind, Result};
use crate::observe::{Command, CommandOutcome, Subject};
use crate::ops::Client;
use crate::ops::request::{Session, Settings, settings_methods};
use crate::write::Known;

impl Client {
    /// Runs a closure that reads items and adds writes through a [`Tx`]. The writes are applied once
    /// and together, if nothing that it read has changed. Otherwise it runs again, so it should have
    /// no other effects.
    pub fn transact<F, Fut, T, E>(&self, body: F) -> Transact<F>
    where
        F: FnMut(Tx) -> Fut,
        Fut: Future<Output = Result<T, E>>,
        E: From<Error>,
    {
        Transact { client: self.clone(), body, attempts: MAX_RACES, settings: Settings::default() }
    }
}

/// A transaction that a closure makes.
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
/// let bank = &client.table("Bank");
/// # bank.create_table().including::<Wallet>().send().await?;
/// bank.create(&Wallet { id: 1, cents: 80 }).send().await?;
///
/// let moved = client.transact(|tx| async move {
///     let Some(from) = tx.get(bank.get(Wallet::key(1))).await? else { return Ok(0) };
///     tx.step(bank.delete(&from));
///     tx.step(bank.upsert(Wallet::key(2)).add(Wallet::CENTS, from.cents));
///     Ok::<_, dynasharp::Error>(from.cents)
/// });
/// assert_eq!(moved.send().await?, 80);
/// # Ok(()) }
/// ```
#[must_use = "a command does nothing until it is sent"]
pub struct Transact<F> {
    client: Client,
    body: F,
    attempts: u32,
    pub(super) settings: Settings,
}

opaque_debug!([F] Transact<F>;);

/// Why a transaction was not, or may not have been, applied.
pub(super) enum Stop<T, E> {
    Closure(E),
    /// With what the closure gave, if it came so far.
    Failed(Error, Option<T>),
}

impl<T, E: From<Error>> Stop<T, E> {
    /// Ends the command, and gives the caller's result.
    pub(super) fn report<U>(result: Result<U, Self>, command: Command) -> Result<U, E> {
        let result = match result {
            Ok(value) => Ok(value),
            Err(Self::Failed(error, _)) => Err(error),
            Err(Self::Closure(error)) => {
                command.set_outcome(CommandOutcome::Refused);
                return Err(error);
            }
        };
        Ok(command.end(result)?)
    }
}

impl<F> Transact<F> {
    settings_methods!();

    pub(super) fn begin(&mut self) -> Command {
        self.settings.begin_on(&self.client, Subject::of("transact", &[]))
    }

    /// Gives up with [`Contended`](ErrorKind::Contended) after so many runs of the closure, 100 by
    /// default.
    pub fn max_attempts(mut self, attempts: u32) -> Self {
        self.attempts = attempts.max(1);
        self
    }
}

impl<F, Fut, T, E> Transact<F>
where
    F: FnMut(Tx) -> Fut,
    Fut: Future<Output = Result<T, E>>,
    E: From<Error>,
{
    /// Runs the closure and sends its writes. Its result, an error too, rests on items that were all
    /// so at one moment.
    ///
    /// # Errors
    ///
    /// The closure's, or the first failed step's with [`Error::step`].
    pub async fn send(mut self) -> Result<T, E> {
        let (command, session) = (self.begin(), self.settings.start());
        Stop::report(self.run(&session, None).await, command)
    }

    pub(super) async fn run(
        &mut self,
        session: &Session,
        mut once: Option<&mut Receipted>,
    ) -> Result<T, Stop<T, E>> {
        let failed = |error| Stop::Failed(error, None);
        for races in 0..self.attempts {
            if races > 0 {
                session.note_replan();
                session.pause(after_races(races - 1)).await;
            }
            let (tx, close) = Tx::open(&self.client, session);
            let late =
                || failed(Error::new(ErrorKind::Timeout, "the time limit passed in the closure"));
            let result = session.in_time((self.body)(tx)).await.ok_or_else(late)?;
            let mut record = close();
            session.watch.iter().for_each(|watch| watch.note_tables(record.tables()));
            // One read is of one moment. A refused step has seen its item at another.
            let (result, moments) = match result {
                Ok(value) if record.has_steps() || once.is_some() => {
                    match commit(&self.client, session, &mut record, once.as_deref_mut()).await {
                        Ok(()) => return Ok(value),
                        Err(error) if error.is_about_an_outdated_read() => continue,
                        Err(error)
                            if error.kind().is_refusal()
                                && !once.as_ref().is_some_and(|once| once.is_blamed(&error)) =>
                        {
                            (Err(failed(error)), record.read_count() + 1)
                        }
                        Err(error) => return Err(Stop::Failed(error, Some(value))),
                    }
                }
                result => (result.map_err(Stop::Closure), record.read_count()),
            };
            if moments < 2 || record.is_current(session).await.map_err(failed)? {
                return result;
            }
        }
        Err(failed(Error::outdated()))
    }
}

async fn commit(
    client: &Client,
    session: &Session,
    record: &mut Record,
    once: Option<&mut Receipted>,
) -> Result<()> {
    let (mut writes, mut known): (Vec<Box<Write>>, Vec<_>) = record.writes()?.into_iter().unzip();
    if let Some(once) = once {
        writes.push(once.step(&writes, session).await?);
        known.push(Known::Nothing);
    }
    check_steps(client, &writes, |write| (&write.table, &write.intent.key))?;
    let mut session = session.clone();
    writes.iter().for_each(|write| session.meters.adopt(&write.meters, &write.table));
    let run = Run { known, ..Run::new(&writes, Token::Ours, &session) };
    run.commit(&mut None).await.map(drop)
}
