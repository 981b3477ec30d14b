//! The part of a run that adds claims, and their former owners, to the plan.

use super::Run;
use super::run::read_required;
use crate::entity::auxiliary::Site;
use crate::error::Result;
use crate::ops::Table;
use crate::ops::stored::Address;
use crate::write::settle::{self, Extra, Need, Other, Party};
use crate::write::{Known, Operation, Verb};

impl Run<'_> {
    pub(super) fn table_of(&self, item: &Other) -> &Table {
        let table = &self.writes[item.step].table;
        if item.is_auxiliary { table.home() } else { table }
    }

    /// The step that is on this item, if any.
    fn step_on(&self, item: &Other) -> Option<usize> {
        let table = self.table_of(item).name();
        self.writes
            .iter()
            .position(|write| write.intent.key == item.key && write.table.name() == table)
    }

    fn known_of(&self, item: &Other) -> &Known {
        let other = || self.others.iter().rfind(|(at, _)| at.is(self.table_of(item), &item.key));
        let known = self
            .step_on(item)
            .map_or_else(|| other().map(|(_, known)| known), |step| self.known.get(step));
        known.unwrap_or(&Known::Nothing)
    }

    pub(super) fn learn_other(&mut self, item: &Other, known: Known) {
        self.others.push((Address::new(self.table_of(item), item.key.clone()), known));
    }

    pub(super) async fn read_other(&mut self, item: &Other) -> Result<()> {
        let stored =
            self.fetch(item.step, Address::new(self.table_of(item), item.key.clone())).await?;
        self.learn_other(item, stored.into());
        Ok(())
    }

    /// The operations on claims. `None` if it had to learn more, so that all must be planned again.
    pub(super) async fn settle(
        &mut self,
        operations: &mut [Operation],
    ) -> Result<Option<Vec<Extra>>> {
        for (step, write) in self.writes.iter().enumerate() {
            if !operations[step].transfers.is_empty() {
                let site = write.table.site(Some(write.intent.meta), self.session).await;
                site.map_err(|error| self.blame(step, error))?;
            }
        }
        match self.extras(operations) {
            Ok(extras) => return Ok(Some(extras)),
            Err(Need::Step(step)) => self.read(step).await?,
            Err(Need::Other(item)) => self.read_other(&item).await?,
            Err(Need::Refusal(step, error)) => return Err(self.blame(step, error)),
        }
        Ok(None)
    }

    /// As [`settle`](Self::settle), from what is known already.
    pub(super) fn settle_unread(&self, operations: &mut [Operation]) -> Result<Vec<Extra>> {
        self.extras(operations).map_err(|need| match need {
            Need::Refusal(step, error) => self.blame(step, error),
            Need::Step(step) | Need::Other(Other { step, .. }) => self.blame(step, read_required()),
        })
    }

    fn extras(&self, operations: &mut [Operation]) -> Result<Vec<Extra>, Need> {
        let site = |step: usize| {
            let write = &self.writes[step];
            if operations[step].transfers.is_empty() {
                return Ok(None);
            }
            let site = write.table.known_site(Some(write.intent.meta));
            site.map_err(|error| Need::Refusal(step, error))?.map(Some).ok_or(Need::Step(step))
        };
        let sites: Vec<Option<Site>> =
            (0..self.writes.len()).map(site).collect::<Result<_, _>>()?;
        let party = |step: usize| Party {
            table: self.writes[step].table.name(),
            intent: &self.writes[step].intent,
            known: self.known.get(step).unwrap_or(&Known::Nothing),
            site: sites[step].as_ref(),
        };
        let parties: Vec<_> = (0..self.writes.len()).map(party).collect();
        let expiry = self.writes[0].table.expiry();
        let mut extras = Vec::new();
        for mut extra in settle::claims(&parties, operations, &|item| self.known_of(item), expiry)?
        {
            // DynamoDB takes one operation on an item, and a closure may have read this claim.
            match self
                .step_on(&extra.item)
                .filter(|step| matches!(parties[*step].intent.verb, Verb::Watch))
            {
                Some(step) => {
                    parties[step]
                        .intent
                        .premise
                        .iter()
                        .for_each(|premise| extra.operation.insist(premise));
                    operations[step] = extra.operation;
                }
                None => extras.push(extra),
            }
        }
        Ok(extras)
    }
}
