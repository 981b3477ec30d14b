//! What a run does after a failed request: plan again, find that it landed, or name the cause.

use bytes::Bytes;

use super::returning::Outcome;
use super::run::{InFlight, Token};
use super::{Run, Write};
use crate::error::{Error, ErrorKind, Result};
use crate::expr::Test;
use crate::transport::Effect;
use crate::value::Attributes;
use crate::wire;
use crate::write::{Intent, Known, Operation, Resend, Returns, Verb};

impl Run<'_> {
    /// Learns from a failed request what the next plan should go by, or gives the reason to stop. Gives
    /// the outcome if the request proves to have been applied.
    pub(super) async fn recover(
        &mut self,
        in_flight: &mut Option<InFlight>,
        error: Error,
    ) -> Result<Option<Outcome>> {
        let refused = error.refused_steps().iter().filter(|(step, _)| *step < self.writes.len());
        let refused: Vec<_> = refused.collect();
        if let Some(InFlight { plan, .. }) =
            in_flight.as_mut().filter(|_| error.kind() == ErrorKind::OutcomeUnknown)
        {
            let is_over = |(step, stored): &&(usize, Option<Attributes>)| {
                plan.operations[*step]
                    .can_no_longer_pass(self.writes[*step].intent.meta, stored.as_ref())
            };
            let goes_on = match plan.token {
                // The refusal shows that no earlier request has committed. One may still be on its way.
                Some(_) => refused.iter().any(is_over),
                None => match self.look_for_proof(&mut plan.operations[0]).await {
                    Some(outcome) => return Ok(Some(outcome)),
                    None => self.accepts_loss(&plan.operations[0], &error).await,
                },
            };
            if !goes_on {
                return Err(self.explain(error));
            }
        } else if error.is_about_the_clock() {
            // What was learnt of the items went by the wrong time too.
            (*in_flight, self.known) = (None, Vec::new());
            return Ok(None);
        } else if refused.is_empty() {
            let operations =
                in_flight.take().map(|request| request.plan.operations).unwrap_or_default();
            return self.look_for_overflow(&operations, error).await.map(|()| None);
        }
        let operations =
            in_flight.take().map(|request| request.plan.operations).unwrap_or_default();
        for (step, stored) in refused {
            match operations[*step].diagnose(&self.writes[*step].intent, stored.clone()) {
                Ok(Some(known)) => self.learn(*step, known),
                Ok(None) => self.read(*step).await?,
                Err(reason) => {
                    return Err(self.blame(*step, reason).with_request_id(error.request_id()));
                }
            }
        }
        Ok(None)
    }

    /// DynamoDB refuses a sum of floats that has too many digits, in words that differ by region. So
    /// any invalid request with such a sum is planned again from its item, if that is news.
    async fn look_for_overflow(&mut self, operations: &[Operation], error: Error) -> Result<()> {
        let mut is_news = false;
        for (step, operation) in operations.iter().enumerate() {
            if operation.may_overflow
                && error.kind() == ErrorKind::InvalidRequest
                && !self.writes[step].intent.no_reads
            {
                let earlier = self.known.get(step).cloned();
                self.read(step).await?;
                is_news |= earlier.as_ref() != self.known.get(step);
            }
        }
        if is_news { Ok(()) } else { Err(self.explain(error)) }
    }

    /// Equal content or absence would prove nothing, since other writers can cause both.
    async fn look_for_proof(&mut self, operation: &mut Operation) -> Option<Outcome> {
        let intent = &self.writes[0].intent;
        (operation.leaves_proof() && intent.returns != Returns::Old).then_some(())?;
        self.read(0).await.ok()?;
        let Known::Item(item) = &self.known[0] else { return None };
        operation.is_proven_by(intent.meta, item).then(|| {
            operation.returned = Some(Box::new(item.clone()));
            Outcome::written(Bytes::new(), operation)
        })
    }

    /// Whether to plan again, though a request may have been applied.
    async fn accepts_loss(&mut self, operation: &Operation, error: &Error) -> bool {
        if operation.resend != Resend::Accepted {
            return operation.resend == Resend::Harmless;
        }
        self.losses += 1;
        // Otherwise the transport has spent the attempts on the same bytes.
        !error.refused_steps().is_empty()
            || operation.draws_version
                && self.session.waits_after_loss(&self.writes[0].table, error, self.losses).await
    }

    /// A refusal that came from reading the item may be the work of an earlier run with the caller's
    /// token. A transaction that cannot succeed asks the service.
    pub(super) async fn refuse(&self, step: usize, refusal: Error) -> Error {
        use ErrorKind::{ConditionFailed, MissingParent, NotFound, OutOfRange, VersionConflict};
        let Write { table, intent } = &*self.writes[step];
        if let Token::Callers(_) = self.token
            && let ConditionFailed | MissingParent | NotFound | OutOfRange | VersionConflict =
                refusal.kind()
        {
            let mut check =
                Intent::new(intent.meta, intent.key.clone(), Verb::Check { exists: true });
            check.require(Test::Always(false));
            let ask = async {
                let body =
                    Run::new(&[Write::new(table, check)], self.token, self.session).show()?;
                self.session
                    .call(table, wire::Operation::TransactWriteItems, body, Effect::Read)
                    .await
            };
            if let Some(answer) = ask.await.err().filter(|answer| answer.kind() != ConditionFailed)
            {
                return answer;
            }
        }
        self.blame(step, refusal)
    }
}
