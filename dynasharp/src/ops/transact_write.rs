//! `transact_write`.

use std::sync::Arc;
use std::time::Duration;

use base64_simd::AsOut;
use bytes::Bytes;
use chacha20poly1305::aead::Generate;
use smallvec::{SmallVec, smallvec};
use smol_str::SmolStr;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::request::{Session, Settings, read_reply, settings_methods};
use super::write::{Form, Known, MAX_RACES, Verb, Write, lost_races, race_pause};
use super::{Client, Table};
use crate::debug::opaque_debug;
use crate::error::{Error, ErrorKind, Result};
use crate::expr::Test;
use crate::key::PrimaryKey;
use crate::transport::{Effect, FollowedDoubt, Operation, Refusal};
use crate::value::{dynamic, json};

const MAX_STEPS: usize = 100;
const MAX_BYTES: usize = 4 * 1024 * 1024;
/// DynamoDB remembers a token for ten minutes; the rest is room for the resend itself.
const TOKEN_LIFETIME: Duration = Duration::from_secs(8 * 60);

/// A write that can be a transaction's step: any that does not return the item.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a step of a transaction",
    note = "a step is a `create`, `put`, `update`, `upsert`, `delete` or `check`, without `return_old` or `return_new`"
)]
pub trait Step {
    #[doc(hidden)]
    fn into_write(self) -> Result<Box<Write>>;
}

impl Client {
    /// Up to 100 writes, on any tables, that all happen or none does.
    pub fn transact_write(&self) -> Transaction {
        Transaction {
            steps: Ok((self.clone(), SmallVec::new(), ())),
            token: None,
            settings: Settings::default(),
            sent: Arc::default(),
        }
    }
}

/// A transaction. `T` is what it gives: `()`, or the new version after a put's `exactly_once`.
///
/// It takes effect at most once, however often it or its clones are sent. So after
/// [`OutcomeUnknown`](ErrorKind::OutcomeUnknown), send a clone again for a definite answer.
#[must_use = "a command does nothing until it is sent"]
#[derive(Clone)]
pub struct Transaction<T = ()> {
    steps: Result<(Client, PerStep<Box<Write>>, T)>,
    token: Option<String>,
    settings: Settings,
    sent: Arc<Mutex<Sent>>,
}

opaque_debug!([T] Transaction<T>;);

#[derive(Default)]
enum Sent {
    #[default]
    Nothing,
    /// This request may have committed, so only the same bytes may follow it.
    InDoubt(Request),
    Committed,
}

type PerStep<T> = SmallVec<[T; 4]>;

struct Request {
    body: Bytes,
    guards: PerStep<Vec<Test>>,
    token: SmolStr,
    first_sent: Instant,
}

pub(super) fn check_steps<'a, S>(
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
    /// Adds a write. Its own `timeout` and `capacity` give way to the transaction's.
    pub fn step(mut self, step: impl Step) -> Self {
        if let Ok((_, writes, ())) = &mut self.steps {
            match step.into_write() {
                Ok(write) => writes.push(write),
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
    pub(super) fn of_one(
        write: Result<Box<Write>>,
        settings: Settings,
        output: fn(&Write) -> T,
    ) -> Self {
        let steps = write.map(|write| {
            let (client, output) = (write.table.client().clone(), output(&write));
            (client, smallvec![write], output)
        });
        Self { steps, token: None, settings, sent: Arc::default() }
    }

    /// It is now another transaction than its clones.
    fn changed(mut self) -> Self {
        match Arc::get_mut(&mut self.sent) {
            Some(sent) => *sent.get_mut() = Sent::Nothing,
            None => self.sent = Arc::default(),
        }
        self
    }

    settings_methods!();

    /// Uses your token, of 1 to 36 characters, so that another process cannot repeat the
    /// transaction within ten minutes: it gets `Ok` if its request is the same, and otherwise
    /// [`TokenReused`](ErrorKind::TokenReused).
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.token = Some(token.into());
        self.changed()
    }

    /// `kept` is the token of an earlier request that must not commit beside this one.
    fn body(&self, writes: &[Box<Write>], kept: Option<SmolStr>) -> Result<Body> {
        // Not from a seeded generator, whose sequence a restored snapshot would repeat.
        let random = || {
            let (mut text, bytes) = ([0; 22], <[u8; 16]>::generate());
            SmolStr::new(base64_simd::URL_SAFE_NO_PAD.encode_as_str(&bytes, text[..].as_out()))
        };
        let token = kept.or_else(|| self.token.as_deref().map(SmolStr::new)).unwrap_or_else(random);
        if !(1..=36).contains(&token.chars().count()) {
            return Err(Error::request("a transaction's token has 1 to 36 characters"));
        }
        let mut json =
            Vec::with_capacity(128 + writes.iter().map(|write| write.usual_len()).sum::<usize>());
        json::write_string_between(
            &mut json,
            "{\"ClientRequestToken\":\"",
            &token,
            "\",\"TransactItems\":[",
        );
        Ok(Body { json, token })
    }

    fn writes(&self) -> Result<&[Box<Write>]> {
        let (client, writes, _) = self.steps.as_ref().map_err(Clone::clone)?;
        check_steps(client, writes, |write| (&write.table, &write.key)).map(|()| &writes[..])
    }

    /// The body of the first request that [`send`](Self::send) would make, but for a random token.
    ///
    /// # Errors
    ///
    /// If the command is not valid, or a step depends on its stored item.
    pub fn to_request_json(&self) -> Result<String> {
        let writes = self.writes()?;
        let mut body = self.body(writes, None)?;
        for (step, write) in writes.iter().enumerate() {
            write.show(Form::Step, &mut body.json).map_err(|error| error.in_step(step))?;
            body.end_step();
        }
        body.end().map(|json| self.settings.show(json))
    }

    /// Sends the transaction. With no steps it sends nothing.
    ///
    /// # Errors
    ///
    /// The first step that failed gives the error that it would alone, with [`Error::step`].
    pub async fn send(self) -> Result<T>
    where
        T: Sync,
    {
        let writes = self.writes()?;
        if !writes.is_empty() {
            self.commit(writes, &self.settings.start()).await?;
        }
        self.steps.map(|(.., output)| output)
    }

    /// A refusal that came from reading the item may be the work of an earlier run with the caller's
    /// token. A transaction that cannot succeed asks the service.
    async fn unless_token_is_spent(
        &self,
        refusal: Error,
        write: &Write,
        session: &Session,
    ) -> Error {
        use ErrorKind::{ConditionFailed, MissingParent, NotFound, OutOfRange, VersionConflict};
        if self.token.is_none()
            || !matches!(
                refusal.kind(),
                ConditionFailed | MissingParent | NotFound | OutOfRange | VersionConflict
            )
        {
            return refusal;
        }
        let check = Write {
            condition: Test::Always(false),
            ..Write::new(&write.table, write.meta, write.key.clone(), Verb::Check { exists: true })
        };
        let ask = async {
            let mut body = self.body(&[], None)?;
            check.show(Form::Step, &mut body.json)?;
            body.end_step();
            session
                .call(&write.table, Operation::TransactWriteItems, body.end()?, Effect::Read)
                .await
        };
        ask.await.err().filter(|answer| answer.kind() != ConditionFailed).unwrap_or(refusal)
    }

    /// Plans each step from what is `known` of its item, reading it where that is too little.
    async fn request(
        &self,
        writes: &[Box<Write>],
        known: &mut [Known],
        kept_token: Option<SmolStr>,
        session: &Session,
    ) -> Result<Request> {
        let (mut body, mut guards) = (self.body(writes, kept_token)?, PerStep::new());
        for (step, (write, known)) in writes.iter().zip(known).enumerate() {
            let planned = loop {
                match write.plan(known, Form::Step, &mut body.json).transpose() {
                    Some(planned) => break planned,
                    None => match Box::pin(write.learn(session)).await {
                        Ok(stored) => *known = stored,
                        Err(refusal) => break Err(refusal),
                    },
                }
            };
            match planned {
                Ok(planned) => guards.push(planned.guards),
                Err(refusal) => {
                    let refusal = write.explain(refusal).in_step(step);
                    return Err(Box::pin(self.unless_token_is_spent(refusal, write, session)).await);
                }
            }
            body.end_step();
        }
        let token = body.token.clone();
        Ok(Request { body: session.seal(body.end()?), guards, token, first_sent: Instant::now() })
    }

    async fn commit(&self, writes: &[Box<Write>], session: &Session) -> Result<()> {
        let behind_a_clone =
            || Error::new(ErrorKind::Timeout, "a clone is still being sent").into_unknown_outcome();
        let mut sent = session.in_time(self.sent.lock()).await.ok_or_else(behind_a_clone)?;
        // A request that may still arrive must find its token taken, or it could commit as well.
        let mut straggler: Option<SmolStr> = None;
        let mut known: PerStep<_> = smallvec![Known::Nothing; writes.len()];
        for races in 0..MAX_RACES {
            race_pause(session, races).await;
            let (body, was_in_doubt) = match &*sent {
                Sent::Committed => return Ok(()),
                Sent::InDoubt(request) if request.first_sent.elapsed() > TOKEN_LIFETIME => {
                    let error = Error::new(ErrorKind::Timeout, "the token is too old to ask again");
                    return Err(error.into_unknown_outcome());
                }
                Sent::InDoubt(request) => (request.body.clone(), true),
                Sent::Nothing => {
                    let request =
                        self.request(writes, &mut known, straggler.clone(), session).await?;
                    let body = request.body.clone();
                    // Set first, so that it holds if this future is dropped in flight.
                    *sent = Sent::InDoubt(request);
                    (body, false)
                }
            };
            let sending = session.call_sealed(
                &writes[0].table,
                Operation::TransactWriteItems,
                body,
                Effect::Tokened,
            );
            let error = match sending.await {
                Ok(answer) => {
                    read_reply(&answer.body, |_, json| json.skip())
                        .map_err(Error::into_unknown_outcome)?;
                    *sent = Sent::Committed;
                    return Ok(());
                }
                Err(error) => error,
            };
            match error.kind() {
                ErrorKind::OutcomeUnknown => return Err(error),
                ErrorKind::ConditionFailed => {}
                _ if was_in_doubt || straggler.is_some() => {
                    return Err(error.into_unknown_outcome());
                }
                _ => {
                    *sent = Sent::Nothing;
                    return Err(error);
                }
            }
            let Sent::InDoubt(request) = std::mem::take(&mut *sent) else { return Err(error) };
            if was_in_doubt || error.attachment::<FollowedDoubt>().is_some() {
                straggler = Some(request.token);
            }
            let reasons = error.attachment::<Refusal>().map_or(&[][..], |refusal| &refusal.reasons);
            for (step, ((code, stored), write)) in reasons.iter().zip(writes).enumerate() {
                if code == "ConditionalCheckFailed" {
                    let explain = |reason: Error| {
                        write.explain(reason).in_step(step).with_request_id(error.request_id())
                    };
                    known[step] =
                        write.diagnose(&request.guards[step], stored.clone()).map_err(explain)?;
                }
            }
        }
        Err(lost_races())
    }
}

/// A transaction's request while its steps are being written.
struct Body {
    json: Vec<u8>,
    token: SmolStr,
}

impl Body {
    fn end_step(&mut self) {
        json::close(&mut self.json, b'}');
        self.json.extend_from_slice(b"},");
    }

    fn end(mut self) -> Result<Vec<u8>> {
        json::close(&mut self.json, b']');
        // JSON is always longer than the size that DynamoDB counts.
        if self.json.len() > MAX_BYTES {
            check_size(&[&self.json[..], b"}"].concat())?;
        }
        self.json.push(b',');
        Ok(self.json)
    }
}

fn check_size(request: &[u8]) -> Result<()> {
    let mut size = 0;
    let mut step = |_: &str, json: &mut json::Reader<'_>| {
        json.object(|member, json| match member {
            "Item" | "Key" | "ExpressionAttributeValues" => {
                dynamic::read_item(json).map(|item| size += dynamic::item_size(&item))
            }
            _ => json.skip(),
        })
    };
    read_reply(request, |member, json| match member {
        "TransactItems" => json.array(|json| json.object(&mut step)),
        _ => json.skip(),
    })?;
    match size {
        ..=MAX_BYTES => Ok(()),
        _ => Err(Error::request(format!(
            "the transaction has {size} bytes, over DynamoDB's limit of 4 MB"
        ))),
    }
}
