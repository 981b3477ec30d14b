//! `transact_write`.

use std::sync::Arc;

use smallvec::SmallVec;
use tokio::sync::Mutex;

use super::returning::Outcome;
use super::run::{InFlight, Token};
use super::{Run, Write};
use crate::debug::opaque_debug;
use crate::error::{Error, ErrorKind, Result};
use crate::key::PrimaryKey;
use crate::observe::{Command, Subject};
use crate::ops::request::{Session, Settings, settings_methods};
use crate::ops::{Client, Table};

pub(super) const MAX_STEPS: usize = 100;

/// A write that can be a transaction's step: any that does not return the item.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a step of a transaction",
    note = "a step is a `create`, `put`, `save`, `update`, `upsert`, `delete` or `check`, without `return_old` or `return_new`"
)]
pub trait Step {
    #[doc(hidden)]
    fn into_write(self) -> Result<Box<Write>>;
}

impl Client {
    /// Up to 100 writes, on any tables, that all happen or none does.
    pub fn transact_write(&self) -> Transaction {
        let subject = Subject::of("transact_write", &[]);
        Transaction::of(self, subject, Ok(SmallVec::new()), Settings::default(), |_| Ok(()))
    }
}

/// A transaction. `T` is what it gives: `()`, or after `exactly_once` what that write would.
///
/// It takes effect at most once, however often it or its clones are sent. So after
/// [`OutcomeUnknown`](ErrorKind::OutcomeUnknown), you can send a clone again to ask for the answer.
#[must_use = "a command does nothing until it is sent"]
pub struct Transaction<T = ()> {
    client: Client,
    subject: Subject<'static>,
    pub(super) steps: Result<Steps>,
    output: fn(Outcome) -> Result<T>,
    token: Option<String>,
    pub(super) settings: Settings,
    sent: Arc<Mutex<Sent>>,
}

opaque_debug!([T] Transaction<T>;);

impl<T> Clone for Transaction<T> {
    fn clone(&self) -> Self {
        let Self { client, subject, steps, token, settings, sent, output } = self;
        let (steps, token, settings, sent) =
            (steps.clone(), token.clone(), settings.clone(), sent.clone());
        Self {
            client: client.clone(),
            subject: *subject,
            steps,
            token,
            settings,
            sent,
            output: *output,
        }
    }
}

type Steps = SmallVec<[Box<Write>; 4]>;

/// What a transaction and its clones know of their one request.
#[derive(Default)]
struct Sent {
    in_flight: Option<InFlight>,
    committed: Option<Outcome>,
}

pub(crate) fn check_steps<'a, S>(
    client: &Client,
    steps: &'a [S],
    item: impl Fn(&'a S) -> (&'a Table, &'a PrimaryKey),
) -> Result<()> {
    if steps.len() > MAX_STEPS {
        return Err(Error::request(format!(
            "the transaction has {} steps, over DynamoDB's limit of 100",
            steps.len()
        )));
    }
    for (position, (table, key)) in steps.iter().map(&item).enumerate() {
        if !Arc::ptr_eq(&table.client().transport, &client.transport) {
            return Err(
                Error::request("the step's table belongs to another client").in_step(position)
            );
        }
        if let Some(earlier) = steps[..position]
            .iter()
            .map(&item)
            .position(|(t, k)| k == key && t.name() == table.name())
        {
            let error = Error::request(format!(
                "step {earlier} is on the same item, and DynamoDB allows one"
            ));
            return Err(error.in_step(position).with_key(key.to_attributes()));
        }
    }
    Ok(())
}

impl Transaction {
    /// Adds a write. Its own `timeout` gives way to the transaction's. Its own `capacity` meter counts
    /// what the transaction consumes on its table.
    pub fn step(mut self, step: impl Step) -> Self {
        if let Ok(writes) = &mut self.steps {
            match step.into_write() {
                Ok(write) => {
                    self.settings.meters.adopt(&write.meters, &write.table);
                    writes.push(write);
                }
                Err(error) => self.steps = Err(error.in_step(writes.len())),
            }
        }
        self.changed()
    }

    /// Adds several writes of one type.
    pub fn steps(self, steps: impl IntoIterator<Item: Step>) -> Self {
        steps.into_iter().fold(self, Self::step)
    }
}

impl<T> Transaction<T> {
    pub(super) fn of(
        client: &Client,
        subject: Subject<'static>,
        steps: Result<Steps>,
        settings: Settings,
        output: fn(Outcome) -> Result<T>,
    ) -> Self {
        Self {
            client: client.clone(),
            subject,
            steps,
            output,
            token: None,
            settings,
            sent: Arc::default(),
        }
    }

    /// It is now another transaction than its clones.
    pub(super) fn changed(mut self) -> Self {
        match Arc::get_mut(&mut self.sent) {
            Some(sent) => *sent.get_mut() = Sent::default(),
            None => self.sent = Arc::default(),
        }
        self
    }

    settings_methods!();

    /// Uses your token, of 1 to 36 characters, so that another process cannot repeat the
    /// transaction within ten minutes: it gets `Ok` if its request is the same, and otherwise
    /// [`TokenReused`](ErrorKind::TokenReused), which means that the first may have been applied.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.token = Some(token.into());
        self.changed()
    }

    fn writes(&self) -> Result<(&[Box<Write>], Token<'_>)> {
        let writes = self.steps.as_ref().map_err(Clone::clone)?;
        check_steps(&self.client, writes, |write| (&write.table, &write.intent.key))?;
        Ok((writes, self.token.as_deref().map_or(Token::Ours, Token::Callers)))
    }

    /// The body of the first request that [`send`](Self::send) would make, but for a random token.
    ///
    /// # Errors
    ///
    /// If the command is not valid, or a step depends on its stored item.
    pub fn to_request_json(&self) -> Result<String> {
        let (writes, token) = self.writes()?;
        Run::new(writes, token, &self.settings.start())
            .show()
            .map(|body| self.settings.show(&self.client, body))
    }

    /// Sends the transaction. With no steps it sends nothing.
    ///
    /// # Errors
    ///
    /// The first step that failed gives the error that it would alone, with [`Error::step`].
    pub async fn send(mut self) -> Result<T> {
        self.begin().end(self.send_in(&self.settings.start()).await)
    }

    #[inline]
    pub(super) fn begin(&mut self) -> Command {
        let command = self.settings.begin_on(&self.client, self.subject);
        let tables = || self.steps.iter().flatten().map(|write| write.table.name());
        command.watch().iter().for_each(|watch| watch.note_tables(tables()));
        command
    }

    #[inline]
    pub(super) async fn send_in(&self, session: &Session) -> Result<T> {
        let (writes, token) = self.writes()?;
        let behind_a_clone =
            || Error::new(ErrorKind::Timeout, "a clone is still being sent").into_unknown_outcome();
        let mut sent = session.in_time(self.sent.lock()).await.ok_or_else(behind_a_clone)?;
        if sent.committed.is_none() && !writes.is_empty() {
            sent.committed =
                Some(Run::new(writes, token, session).commit(&mut sent.in_flight).await?);
        }
        (self.output)(sent.committed.clone().unwrap_or_default())
    }
}
