//! Sends one write: plan, read if need be, and plan again after a lost race.

use std::time::Duration;

use super::returning::{Outcome, Returning, Returns};
use super::{Changes, Form, Known, Planned, Verb, Write};
use crate::entity::DynamoEntity;
use crate::error::{Error, ErrorKind, Result};
use crate::ops::request::{Session, read_reply};
use crate::transport::{Effect, Operation, Refusal, backoff};
use crate::value::{Attributes, dynamic};

pub(crate) const MAX_RACES: u32 = 100;

/// A lost race hands back the current item, so every other attempt follows at once.
pub(crate) async fn race_pause(session: &Session, races: u32) {
    if races > 1 && races.is_multiple_of(2) {
        session
            .pause(backoff(Duration::from_millis(4), races / 2, Duration::from_millis(500)))
            .await;
    }
}

pub(crate) fn lost_races() -> Error {
    Error::new(ErrorKind::Contended, "other writers changed the item before every attempt")
}

impl Write {
    /// The stored item, read consistently.
    pub(crate) async fn read(&self, session: &Session) -> Result<Option<Attributes>> {
        let mut body = self.table.body(192);
        body.extend_from_slice(b"\"ConsistentRead\":true,\"Key\":");
        body.extend_from_slice(&self.key.0);
        body.push(b',');
        let answer = session.call(&self.table, Operation::GetItem, body, Effect::Read).await?;
        let mut item = None;
        read_reply(&answer.body, |member, json| match member {
            "Item" => dynamic::read_item(json).map(|found| item = Some(found)),
            _ => json.skip(),
        })?;
        Ok(item)
    }

    /// What is stored, for a plan that depends on it.
    pub(crate) async fn learn(&self, session: &Session) -> Result<Known> {
        if matches!(&self.verb, Verb::Update(changes) if changes.no_reads) {
            return Err(Changes::read_required());
        }
        self.admit(self.read(session).await?)
    }

    /// Appends the first request, unless that depends on the stored item.
    pub(crate) fn show(&self, form: Form, body: &mut Vec<u8>) -> Result<()> {
        let planned = self.plan(&Known::Nothing, form, body);
        let shown =
            planned.and_then(|planned| planned.map(drop).ok_or_else(Changes::read_required));
        shown.map_err(|error| self.explain(error))
    }

    pub(crate) async fn send<E: DynamoEntity, R: Returning<E>>(
        &self,
        session: &Session,
    ) -> Result<R::Output> {
        let output =
            self.attempt(R::RETURNS, session).await.and_then(|outcome| R::read(self, outcome));
        output.map_err(|error| self.explain(error))
    }

    pub(crate) async fn attempt(&self, returns: Returns, session: &Session) -> Result<Outcome> {
        let effect = if returns != Returns::Old && self.is_repeatable() {
            Effect::Repeatable
        } else {
            Effect::Unrepeatable
        };
        let mut known = Known::Nothing;
        for races in 0..MAX_RACES {
            if races > 0 {
                Box::pin(race_pause(session, races)).await;
            }
            let mut body = Vec::with_capacity(self.usual_len());
            let Planned { operation, guards, fresh } = loop {
                match self.plan(&known, Form::Alone(returns), &mut body)? {
                    Some(planned) => break planned,
                    None => known = Box::pin(self.learn(session)).await?,
                }
            };
            let operation = operation.unwrap_or(Operation::UpdateItem);
            match session.call(&self.table, operation, body, effect).await {
                Ok(answer) => return Ok(Outcome { reply: answer.body, fresh }),
                Err(error) if error.kind() == ErrorKind::ConditionFailed => {
                    let stored =
                        error.attachment::<Refusal>().and_then(|refusal| refusal.item.clone());
                    known = self
                        .diagnose(&guards, stored)
                        .map_err(|reason| reason.with_request_id(error.request_id()))?;
                }
                Err(error) => return Err(error),
            }
        }
        Err(lost_races())
    }
}
