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
        let error =
            in_flight.iter().fold(error, |error, sent| self.in_callers_steps(&sent.plan, error));
        let extras = in_flight.as_ref().map_or(0, |sent| sent.plan.extras.len());
        let refused =
            error.refused_steps().iter().filter(|(at, _)| *at < self.writes.len() + extras);
        let (refused, claims): (Vec<_>, Vec<_>) =
            refused.partition(|(at, _)| *at < self.writes.len());
        let is_unknown = error.kind() == ErrorKind::OutcomeUnknown;
        if let Some(InFlight { plan, .. }) = in_flight.as_mut().filter(|_| is_unknown) {
            let is_over = |(step, stored): &&(usize, Option<Attributes>)| {
                plan.operations[*step]
                    .can_no_longer_pass(self.writes[*step].intent.meta, stored.as_ref())
            };
            // The refusal shows that no earlier request has committed. One may still be on its way.
            let is_over = plan.token.is_some() && refused.iter().any(is_over);
            if !is_over {
                if !matches!(self.token, Token::None) {
                    return Err(self.explain(error));
                }
                if let Some(outcome) = self.look_for_proof(&mut plan.operations[0]).await {
                    return Ok(Some(outcome));
                }
                if !self.accepts_loss(&plan.operations[0], &error).await {
                    return Err(self.explain(error));
                }
            }
        }
        let Some(InFlight { plan, .. }) = in_flight.take() else { return Err(self.explain(error)) };
        if error.is_about_the_clock() && !is_unknown {
            // What was learnt of the items went by the wrong time too.
            self.known.clear();
            return Ok(None);
        }
        if refused.is_empty() && claims.is_empty() && !is_unknown {
            return self.look_for_overflow(&plan.operations, error).await.map(|()| None);
        }
        self.detours += u32::from(refused.is_empty() && !claims.is_empty());
        for (step, stored) in refused {
            match plan.operations[*step].diagnose(&self.writes[*step].intent, stored.clone()) {
                Ok(Some(known)) => self.learn(*step, known),
                Ok(None) => self.read(*step).await?,
                Err(reason) => {
                    return Err(self.blame(*step, reason).with_request_id(error.request_id()));
                }
            }
        }
        for (at, stored) in claims {
            let item = &plan.extras[at - self.writes.len()].item;
            match stored {
                Some(stored) => self.learn_other(item, Known::Item(stored.clone())),
                None => self.read_other(item).await?,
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
        let Write { table, intent, .. } = &*self.writes[step];
        if let Token::Callers(_) = self.token
            && refusal.kind().is_refusal()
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
            if let Some(answer) =
                ask.await.err().filter(|answer| answer.kind() != ErrorKind::ConditionFailed)
            {
                return answer;
            }
        }
        self.blame(step, refusal)
    }
}
