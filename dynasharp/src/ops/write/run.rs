//! The one loop: read what the rules need, send, diagnose, pause, and plan again.

use std::time::Duration;

use base64_simd::AsOut;
use bytes::Bytes;
use chacha20poly1305::aead::Generate;
use sha2::{Digest, Sha256};
use smallvec::SmallVec;
use smol_str::SmolStr;
use tokio::time::Instant;

use super::Write;
use super::returning::Outcome;
use super::transaction::MAX_STEPS;
use crate::error::{Error, ErrorKind, Result};
use crate::ops::queues::Place;
use crate::ops::request::Session;
use crate::ops::stored::Address;
use crate::transport::{Effect, backoff};
use crate::value::Attributes;
use crate::wire::{self, Body};
use crate::write::rules::{self, Context, Halt};
use crate::write::settle::Extra;
use crate::write::{Delivery, Edit, Known, Operation, Resend};

pub(crate) const MAX_RACES: u32 = 100;
/// DynamoDB remembers a token for ten minutes; the rest is room for the resend itself.
const TOKEN_LIFETIME: Duration = Duration::from_secs(8 * 60);

/// One operation for each write, and then those on other items. Without a token there is one, which
/// goes alone.
pub(super) struct Plan {
    pub(super) operations: SmallVec<[Operation; 1]>,
    pub(super) extras: Vec<Extra>,
    pub(super) token: Option<SmolStr>,
}

/// A request that may have been applied, so that only the same bytes may follow it.
pub(super) struct InFlight {
    pub(super) plan: Plan,
    operation: wire::Operation,
    body: Bytes,
    since: Option<Instant>,
    /// The correction of the clock that it went by, if it went by the clock.
    skew: Option<i64>,
}

/// Whose token makes the writes a transaction.
#[derive(Clone, Copy)]
pub(super) enum Token<'a> {
    None,
    Ours,
    Callers(&'a str),
}

pub(crate) struct Run<'a> {
    pub(super) writes: &'a [Box<Write>],
    pub(super) session: &'a Session,
    pub(super) token: Token<'a>,
    /// Empty while nothing is known of any item.
    pub(super) known: Vec<Known>,
    /// What is known of claims and their owners, the latest last.
    pub(super) others: Vec<(Address, Known)>,
    pub(super) attempts: u32,
    /// The requests that failed only on a claim, which is no lost race.
    pub(super) detours: u32,
    /// The requests that may have been applied, and that the caller let us go on from.
    pub(super) losses: u32,
}

/// Not from a seeded generator, whose sequence a restored snapshot would repeat.
pub(crate) fn random() -> u32 {
    u32::generate()
}

pub(crate) fn after_races(races: u32) -> Duration {
    backoff(Duration::from_millis(4), races, Duration::from_millis(500))
}

#[inline]
pub(crate) fn random_text() -> SmolStr {
    let (mut text, bytes) = ([0; 22], <[u8; 16]>::generate());
    SmolStr::new(base64_simd::URL_SAFE_NO_PAD.encode_as_str(&bytes, text[..].as_out()))
}

fn no_edit(_: &Attributes) -> Result<Edit> {
    Err(Error::request("the write has no closure"))
}

pub(super) fn read_required() -> Error {
    Error::new(
        ErrorKind::ReadRequired,
        "the write depends on stored values; pass the other fields of its index keys with `given`, or allow the read",
    )
}

impl<'a> Run<'a> {
    #[inline]
    pub(super) fn new(writes: &'a [Box<Write>], token: Token<'a>, session: &'a Session) -> Self {
        let (known, others) = (Vec::new(), Vec::new());
        Self { writes, session, token, known, others, attempts: MAX_RACES, detours: 0, losses: 0 }
    }

    #[inline]
    pub(super) fn single(write: &'a [Box<Write>; 1], session: &'a Session) -> Self {
        let is_tokened = write[0].intent.delivery == Delivery::ExactlyOnce;
        Self::new(write, if is_tokened { Token::Ours } else { Token::None }, session)
    }

    pub(crate) async fn alone(write: Box<Write>, session: &Session) -> Result<()> {
        Run::single(&[write], session).commit(&mut None).await.map(drop)
    }

    pub(crate) async fn together(writes: &[Box<Write>], session: &Session) -> Result<()> {
        Run::new(writes, Token::Ours, session).commit(&mut None).await.map(drop)
    }

    /// Under a token only where there are several, or they take claims.
    pub(crate) async fn atomically(writes: &[Box<Write>], session: &Session) -> Result<()> {
        let token = if writes.len() > 1 { Token::Ours } else { Token::None };
        Run::new(writes, token, session).commit(&mut None).await.map(drop)
    }

    /// Runs a write whose item has just been read, and tells whether it changed that.
    pub(crate) async fn from_item(
        write: Box<Write>,
        item: Attributes,
        session: &Session,
    ) -> Result<bool> {
        let write = [write];
        let mut run = Run::new(&write, Token::None, session);
        run.learn(0, Known::Item(item));
        run.commit(&mut None).await.map(|outcome| outcome.has_written)
    }

    #[inline]
    pub(super) fn commit(
        self,
        in_flight: &mut Option<InFlight>,
    ) -> impl Future<Output = Result<Outcome>> {
        self.commit_editing(in_flight, no_edit)
    }

    /// `in_flight` outlives the run, so that a later one can ask about it.
    #[inline]
    pub(super) async fn commit_editing(
        mut self,
        in_flight: &mut Option<InFlight>,
        mut edit: impl FnMut(&Attributes) -> Result<Edit>,
    ) -> Result<Outcome> {
        let mut place = None;
        for races in 0.. {
            if races >= self.attempts.saturating_add(self.detours.min(MAX_RACES)) {
                break;
            }
            if races > 0 {
                self.session.note_replan();
            }
            // A lost race hands back the current item, so every other attempt follows at once.
            if races > 1 && races.is_multiple_of(2) {
                Box::pin(self.session.pause(after_races(races / 2))).await;
            }
            let is_resumed = in_flight.is_some();
            let request = match in_flight {
                Some(request) => request,
                None => {
                    let skew = self.writes[0].table.client().transport.clock.skew();
                    let is_timed = self.writes.iter().any(|write| write.intent.goes_by_the_clock());
                    let skew = is_timed.then_some(skew);
                    let mut operations: SmallVec<[Operation; 1]> =
                        SmallVec::with_capacity(self.writes.len());
                    let extras = loop {
                        let step = operations.len();
                        if step < self.writes.len() {
                            match self.plan(step, &mut edit) {
                                Ok(operation) => operations.push(operation),
                                Err(Halt::Read) => {
                                    Box::pin(self.read_in_turn(step, &mut place)).await?
                                }
                                Err(Halt::Unchanged) => {
                                    return Ok(Outcome::unchanged(self.known.swap_remove(step)));
                                }
                                Err(Halt::Refused(error)) => {
                                    return Err(Box::pin(self.refuse(step, error)).await);
                                }
                            }
                        } else if operations.iter().all(|operation| operation.transfers.is_empty())
                        {
                            break Vec::new();
                        } else if let Some(extras) = Box::pin(self.settle(&mut operations)).await? {
                            break extras;
                        } else {
                            operations.clear();
                        }
                    };
                    let plan = self.with_token(operations, extras)?;
                    let (operation, body) = self.render(&plan)?;
                    self.admit_writers()?;
                    let since = plan.token.as_ref().map(|_| Instant::now());
                    // Set first, so that it holds if this future is dropped in flight.
                    in_flight.insert(InFlight {
                        plan,
                        operation,
                        body: self.session.seal(body),
                        since,
                        skew,
                    })
                }
            };
            if is_resumed && request.since.is_some_and(|since| since.elapsed() > TOKEN_LIFETIME) {
                let error = Error::new(ErrorKind::Timeout, "the token is too old to ask again");
                return Err(error.into_unknown_outcome());
            }
            let Operation { resend, draws_version, .. } = request.plan.operations[0];
            // A first version is never sent twice, or it could come round again.
            let may_repeat = matches!(resend, Resend::Guarded | Resend::Accepted) && !draws_version;
            let effect = if may_repeat || request.plan.token.is_some() {
                Effect::Repeatable
            } else {
                Effect::Unrepeatable
            };
            let table = &self.writes[0].table;
            let error = match self
                .session
                .call_sealed(table, request.operation, request.body.clone(), effect, request.skew)
                .await
            {
                Ok(answer) => {
                    return Ok(Outcome::written(answer.body, &mut request.plan.operations[0]));
                }
                Err(error) if is_resumed => error.into_unknown_outcome(),
                Err(error) => error,
            };
            if let Some(outcome) = Box::pin(self.recover(in_flight, error)).await? {
                return Ok(outcome);
            }
        }
        Err(self.explain(Error::new(
            ErrorKind::Contended,
            "other writers changed the item before every attempt",
        )))
    }

    /// The first request, unless that depends on a stored item.
    pub(super) fn show(&self) -> Result<Body> {
        let plan = |step| match self.plan(step, &mut no_edit) {
            Ok(operation) => Ok(operation),
            Err(Halt::Refused(error)) => Err(self.blame(step, error)),
            Err(_) => Err(self.blame(step, read_required())),
        };
        let mut operations: SmallVec<_> =
            (0..self.writes.len()).map(plan).collect::<Result<_>>()?;
        let extras =
            if operations.is_empty() { Vec::new() } else { self.settle_unread(&mut operations)? };
        Ok(self.render(&self.with_token(operations, extras)?)?.1)
    }

    #[inline(always)]
    fn plan(
        &self,
        step: usize,
        edit: &mut dyn FnMut(&Attributes) -> Result<Edit>,
    ) -> Result<Operation, Halt> {
        let Write { table, intent, .. } = &*self.writes[step];
        // Another process with the caller's token must make the same request.
        let draw = || match self.token {
            Token::Callers(token) => {
                let hash = Sha256::new_with_prefix(token).chain_update(&intent.key.0).finalize();
                u32::from_be_bytes(std::array::from_fn(|at| hash[at]))
            }
            _ => random(),
        };
        let has_company = self.writes.len() > 1;
        let context = Context {
            now: &|| table.client().transport.now(),
            draw: &draw,
            has_company,
            has_one_try: matches!(self.token, Token::Callers(_)),
        };
        rules::plan(intent, self.known.get(step).unwrap_or(&Known::Nothing), context, edit)
    }

    #[inline]
    fn admit_writers(&self) -> Result<()> {
        for (step, write) in self.writes.iter().enumerate() {
            if write.intent.is_entitys_write() {
                write
                    .table
                    .admit_writer(write.intent.meta)
                    .map_err(|error| self.blame(step, error))?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn with_token(&self, operations: SmallVec<[Operation; 1]>, extras: Vec<Extra>) -> Result<Plan> {
        let count = operations.len() + extras.len();
        if count > MAX_STEPS {
            return Err(Error::request(format!(
                "with its claims the transaction is on {count} items, over DynamoDB's limit of 100"
            )));
        }
        let token = match self.token {
            Token::None if extras.is_empty() => None,
            Token::Callers(token) if (1..=36).contains(&token.chars().count()) => {
                Some(token.into())
            }
            Token::Callers(_) => {
                return Err(Error::request("a transaction's token has 1 to 36 characters"));
            }
            Token::Ours | Token::None => Some(random_text()),
        };
        Ok(Plan { operations, extras, token })
    }

    fn render(&self, plan: &Plan) -> Result<(wire::Operation, Body)> {
        let Plan { operations, extras, token } = plan;
        let step = |at: usize| match operations.get(at) {
            Some(operation) => {
                (self.writes[at].table.wire_name(), &self.writes[at].intent, operation)
            }
            None => {
                let Extra { item, intent, operation } = &extras[at - operations.len()];
                (self.table_of(item).wire_name(), intent, operation)
            }
        };
        let request = match token {
            None => wire::write::single(step(0)),
            Some(token) => {
                wire::write::transaction(token, (0..operations.len() + extras.len()).map(step))
                    .map(|body| (wire::Operation::TransactWriteItems, body))
            }
        };
        request.map_err(|error| self.explain(self.in_callers_steps(plan, error)))
    }

    /// An error about a claim is one of the step that it serves, and a single write has no steps.
    pub(super) fn in_callers_steps(&self, plan: &Plan, error: Error) -> Error {
        let Some(step) = error.step() else { return error };
        let extra = step.checked_sub(self.writes.len()).and_then(|at| plan.extras.get(at));
        let step = extra.map_or(step, |extra| extra.item.step);
        error.in_step((!matches!(self.token, Token::None)).then_some(step))
    }

    pub(super) fn learn(&mut self, step: usize, known: Known) {
        self.known.resize_with(self.writes.len(), Known::default);
        self.known[step] = known;
    }

    /// Reads a step's item consistently.
    pub(super) async fn read(&mut self, step: usize) -> Result<()> {
        let Write { table, intent, .. } = &*self.writes[step];
        let stored = self.fetch(step, Address::new(table, intent.key.clone())).await?;
        self.learn(step, stored.into());
        Ok(())
    }

    async fn read_in_turn(&mut self, step: usize, place: &mut Option<Place<'a>>) -> Result<()> {
        if let ([write], None) = (self.writes, &place) {
            *place = Some(write.table.queue_for(&write.intent.key, self.session).await);
        }
        self.read(step).await
    }

    /// Reads an item that a step depends on.
    pub(super) async fn fetch(&self, step: usize, item: Address) -> Result<Option<Attributes>> {
        let stored = match self.writes[step].intent.no_reads {
            true => Err(read_required()),
            false => item.read(self.session, true).await,
        };
        stored.map_err(|error| self.blame(step, error))
    }

    pub(super) fn blame(&self, step: usize, error: Error) -> Error {
        self.explain(if let Token::None = self.token { error } else { error.in_step(step) })
    }

    /// Names the write that an error is about, if it is about one.
    pub(super) fn explain(&self, error: Error) -> Error {
        let error = error.among_tables(self.writes.iter().map(|write| write.table.name()));
        let error = if self.losses > 0 { error.into_unknown_outcome() } else { error };
        let step = error.step().or((self.writes.len() == 1).then_some(0));
        step.and_then(|step| self.writes.get(step))
            .into_iter()
            .fold(error, |error, write| write.explain(error))
    }
}
