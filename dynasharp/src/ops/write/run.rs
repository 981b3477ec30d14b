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
use crate::error::{Error, ErrorKind, Result};
use crate::ops::request::Session;
use crate::transport::{Effect, backoff};
use crate::value::{Attributes, dynamic};
use crate::wire::{self, Body};
use crate::write::rules::{self, Context, Halt};
use crate::write::{Delivery, Edit, Known, Operation, Resend, Verb};

pub(super) const MAX_RACES: u32 = 100;
/// DynamoDB remembers a token for ten minutes; the rest is room for the resend itself.
const TOKEN_LIFETIME: Duration = Duration::from_secs(8 * 60);

/// One operation for each write. Without a token there is one, which goes alone.
pub(super) struct Plan {
    pub(super) operations: SmallVec<[Operation; 1]>,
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
    pub(super) attempts: u32,
    /// The requests that may have been applied, and that the caller let us go on from.
    pub(super) losses: u32,
}

/// Not from a seeded generator, whose sequence a restored snapshot would repeat.
pub(crate) fn random() -> u32 {
    u32::generate()
}

fn no_edit(_: &Attributes) -> Result<Edit> {
    Err(Error::request("the write has no closure"))
}

fn read_required() -> Error {
    Error::new(
        ErrorKind::ReadRequired,
        "the update depends on stored values; pass the other fields of its index keys with `given`, or allow the read",
    )
}

impl<'a> Run<'a> {
    #[inline]
    pub(super) fn new(writes: &'a [Box<Write>], token: Token<'a>, session: &'a Session) -> Self {
        Self { writes, session, token, known: Vec::new(), attempts: MAX_RACES, losses: 0 }
    }

    #[inline]
    pub(super) fn single(write: &'a [Box<Write>; 1], session: &'a Session) -> Self {
        let is_tokened = write[0].intent.delivery == Delivery::ExactlyOnce;
        Self::new(write, if is_tokened { Token::Ours } else { Token::None }, session)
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
        for races in 0..self.attempts {
            // A lost race hands back the current item, so every other attempt follows at once.
            if races > 1 && races.is_multiple_of(2) {
                let wait = backoff(Duration::from_millis(4), races / 2, Duration::from_millis(500));
                Box::pin(self.session.pause(wait)).await;
            }
            let is_resumed = in_flight.is_some();
            let request = match in_flight {
                Some(request) => request,
                None => {
                    let skew = self.writes[0].table.client().transport.clock.skew();
                    let is_timed = |write: &Write| {
                        write.intent.meta.ttl.is_some() || write.intent.meta.stamp_sources() != 0
                    };
                    let skew = self.writes.iter().any(|write| is_timed(write)).then_some(skew);
                    let mut operations = SmallVec::with_capacity(self.writes.len());
                    while operations.len() < self.writes.len() {
                        let step = operations.len();
                        match self.plan(step, &mut edit) {
                            Ok(operation) => operations.push(operation),
                            Err(Halt::Read) => Box::pin(self.read(step)).await?,
                            Err(Halt::Unchanged) => {
                                return Ok(Outcome::unchanged(self.known.swap_remove(step)));
                            }
                            Err(Halt::Refused(error)) => {
                                return Err(Box::pin(self.refuse(step, error)).await);
                            }
                        }
                    }
                    let plan = self.with_token(operations)?;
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
        let operations = (0..self.writes.len()).map(plan).collect::<Result<_>>()?;
        Ok(self.render(&self.with_token(operations)?)?.1)
    }

    #[inline(always)]
    fn plan(
        &self,
        step: usize,
        edit: &mut dyn FnMut(&Attributes) -> Result<Edit>,
    ) -> Result<Operation, Halt> {
        let Write { table, intent } = &*self.writes[step];
        // Another process with the caller's token must make the same request.
        let draw = || match self.token {
            Token::Callers(token) => {
                let hash = Sha256::new_with_prefix(token).chain_update(&intent.key.0).finalize();
                u32::from_be_bytes(std::array::from_fn(|at| hash[at]))
            }
            _ => random(),
        };
        let context = Context { now: &|| table.client().transport.now(), draw: &draw };
        rules::plan(intent, self.known.get(step).unwrap_or(&Known::Nothing), context, edit)
    }

    #[inline]
    fn admit_writers(&self) -> Result<()> {
        for (step, write) in self.writes.iter().enumerate() {
            if !matches!(write.intent.verb, Verb::Repair(_) | Verb::Check { .. }) {
                write
                    .table
                    .admit_writer(write.intent.meta)
                    .map_err(|error| self.blame(step, error))?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn with_token(&self, operations: SmallVec<[Operation; 1]>) -> Result<Plan> {
        let token = match self.token {
            Token::None => None,
            Token::Callers(token) if (1..=36).contains(&token.chars().count()) => {
                Some(token.into())
            }
            Token::Callers(_) => {
                return Err(Error::request("a transaction's token has 1 to 36 characters"));
            }
            Token::Ours => {
                let (mut text, bytes) = ([0; 22], <[u8; 16]>::generate());
                Some(SmolStr::new(
                    base64_simd::URL_SAFE_NO_PAD.encode_as_str(&bytes, text[..].as_out()),
                ))
            }
        };
        Ok(Plan { operations, token })
    }

    fn render(&self, Plan { operations, token }: &Plan) -> Result<(wire::Operation, Body)> {
        let step = |at: usize| {
            (self.writes[at].table.wire_name(), &self.writes[at].intent, &operations[at])
        };
        let request = match token {
            None => wire::write::single(step(0)),
            Some(token) => wire::write::transaction(token, (0..operations.len()).map(step))
                .map(|body| (wire::Operation::TransactWriteItems, body)),
        };
        request.map_err(|error| self.explain(error))
    }

    pub(super) fn learn(&mut self, step: usize, known: Known) {
        self.known.resize_with(self.writes.len(), Known::default);
        self.known[step] = known;
    }

    /// Reads a step's item consistently.
    pub(super) async fn read(&mut self, step: usize) -> Result<()> {
        let Write { table, intent } = &*self.writes[step];
        let read = async {
            if intent.no_reads {
                return Err(read_required());
            }
            let options = wire::get::Options { consistent: true, attributes: None };
            let body = wire::get::request(table.wire_name(), &intent.key, &options)?;
            let answer =
                self.session.call(table, wire::Operation::GetItem, body, Effect::Read).await?;
            wire::get::reply(&answer.body, dynamic::decode_entries)
        };
        let stored = read.await.map_err(|error| self.blame(step, error))?;
        self.learn(step, stored.into());
        Ok(())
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
