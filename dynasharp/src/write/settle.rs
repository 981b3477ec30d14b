//! Turns the claims that a plan's steps take and release into one operation for each claim.
//!
//! A claim is assumed to be free, or to belong to the steps that hand it over. Where it proves to have
//! another owner, that item decides: if it still has the value the write is refused, and otherwise the
//! claim is taken from it, on the condition that it stays without.

use std::collections::BTreeMap;

use super::claim::{self, Claim, Transfer};
use super::{Intent, Kind, Known, Operation, Verb};
use crate::entity::auxiliary::Site;
use crate::entity::{EntityMeta, Expiry};
use crate::error::Error;
use crate::expr::{Clause, RawPath, Test};
use crate::key::PrimaryKey;
use crate::value::Attributes;

/// One step of the plan.
pub(crate) struct Party<'a> {
    pub(crate) table: &'a str,
    pub(crate) intent: &'a Intent,
    pub(crate) known: &'a Known,
    /// Where its claims are, if it transfers any.
    pub(crate) site: Option<&'a Site>,
}

/// An item that is no step's own.
#[derive(Clone)]
pub(crate) struct Other {
    /// The step that it serves, and so its table.
    pub(crate) step: usize,
    /// Whether it is at that step's [`Site`].
    pub(crate) is_auxiliary: bool,
    pub(crate) key: PrimaryKey,
}

pub(crate) struct Extra {
    pub(crate) item: Other,
    pub(crate) intent: Intent,
    pub(crate) operation: Operation,
}

/// Why the claims gave no operations.
pub(crate) enum Need {
    Step(usize),
    Other(Other),
    Refusal(usize, Error),
}

struct Settlement<'a, 'k> {
    parties: &'a [Party<'a>],
    operations: &'a mut [Operation],
    known: &'a dyn Fn(&Other) -> &'k Known,
    expiry: Expiry,
    extras: Vec<Extra>,
}

pub(crate) fn claims<'k>(
    parties: &[Party<'_>],
    operations: &mut [Operation],
    known: &dyn Fn(&Other) -> &'k Known,
    expiry: Expiry,
) -> Result<Vec<Extra>, Need> {
    let mut by_claim: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (step, operation) in operations.iter_mut().enumerate() {
        for transfer in std::mem::take(&mut operation.transfers) {
            by_claim
                .entry((parties[step].table, transfer.text().to_owned()))
                .or_default()
                .push((step, transfer));
        }
    }
    let mut settlement = Settlement { parties, operations, known, expiry, extras: Vec::new() };
    by_claim.values().try_for_each(|transfers| settlement.settle(transfers))?;
    Ok(settlement.extras)
}

impl Settlement<'_, '_> {
    /// All `transfers` are of one claim.
    fn settle(&mut self, transfers: &[(usize, Transfer)]) -> Result<(), Need> {
        let mut takers = transfers.iter().filter_map(|(step, transfer)| match transfer {
            Transfer::Take(claim) => Some((*step, claim)),
            Transfer::Release(_) => None,
        });
        let taker = takers.next();
        if let Some((step, claim)) = takers.next() {
            return Err(Need::Refusal(step, claim.refusal()));
        }
        let step = taker.map_or(transfers[0].0, |(step, _)| step);
        let Party { intent, site: Some(site), .. } = &self.parties[step] else { return Ok(()) };
        let refuse = |error| Need::Refusal(step, error);
        let key = claim::key(site, transfers[0].1.text()).map_err(refuse)?;
        let item = Other { step, is_auxiliary: true, key };

        let owners =
            transfers.iter().map(|(step, _)| claim::is_owned_by(&self.parties[*step].intent.key));
        let mut guard =
            Test::not_exists(RawPath::named(site.keys.partition.name)).or(Test::any(owners));
        if let Known::Item(stored) = (self.known)(&item)
            && !guard.holds(stored)
        {
            let Some((_, wanted)) = taker else { return Ok(()) };
            let owner = claim::owner(intent.meta, stored).map_err(refuse)?;
            guard = guard.or(claim::is_owned_by(&owner));
            self.dispossess(Other { step, is_auxiliary: false, key: owner }, wanted, stored)?;
        }
        let mut operation = Operation::new(if taker.is_some() { Kind::Put } else { Kind::Delete });
        let attributes = taker
            .into_iter()
            .flat_map(|(_, claim)| claim.attributes(intent.meta, &intent.key, site));
        operation.clauses.extend(
            attributes.map(|(name, value)| (RawPath::named(name), Clause::storing(Some(value)))),
        );
        operation.insist(&guard);
        self.add(item, site.keys, operation);
        Ok(())
    }

    fn add(&mut self, item: Other, meta: &'static EntityMeta, operation: Operation) {
        let intent = Intent::new(meta, item.key.clone(), Verb::Check { exists: false });
        self.extras.push(Extra { item, intent, operation });
    }

    /// Guards that the owner of the `stored` claim is without the value, or refuses the write.
    fn dispossess(
        &mut self,
        owner: Other,
        wanted: &Claim,
        stored: &Attributes,
    ) -> Result<(), Need> {
        let Party { table, intent, .. } = self.parties[owner.step];
        let as_step = self
            .parties
            .iter()
            .position(|party| party.table == table && party.intent.key == owner.key);
        let item =
            match as_step.map_or_else(|| (self.known)(&owner), |step| self.parties[step].known) {
                Known::Nothing => return Err(as_step.map_or(Need::Other(owner), Need::Step)),
                Known::Absent => None,
                Known::Item(item) => Some(item),
            };
        let lapse = wanted.lapse(intent.meta, stored, item, self.expiry);
        let lapse = lapse.ok_or_else(|| Need::Refusal(owner.step, wanted.refusal()))?;
        let is_on_owner = |extra: &&mut Extra| {
            !extra.item.is_auxiliary
                && extra.item.key == owner.key
                && self.parties[extra.item.step].table == table
        };
        match (as_step, self.extras.iter_mut().find(is_on_owner)) {
            (Some(step), _) => self.operations[step].insist(&lapse),
            (None, Some(extra)) => extra.operation.insist(&lapse),
            (None, None) => {
                let mut check = Operation::new(Kind::Check);
                check.insist(&lapse);
                self.add(owner, intent.meta, check);
            }
        }
        Ok(())
    }
}
