//! One item's part of a plan. It goes out on assumptions about the stored item, each guarded by a
//! condition. A failed condition returns the item, which then names the cause or gives the facts for
//! the next plan.

use super::claim::Transfer;
use super::{Intent, Known};
use crate::entity::Expiry;
use crate::error::{Details, Error, ErrorKind, Result};
use crate::expr::{Clause, RawPath, Test};
use crate::value::Attributes;

pub(crate) struct Operation {
    pub(crate) kind: Kind,
    /// For a put, the attributes that it adds to the encoded item, or to the key if there is none.
    pub(crate) clauses: Vec<(RawPath, Clause)>,
    /// Whether the clauses hold all of a put's attributes, so that its encoded item is not sent.
    pub(crate) is_spelled_out: bool,
    pub(crate) guards: Vec<Guard>,
    /// The claims that it takes or releases, in one transaction with it.
    pub(crate) transfers: Vec<Transfer>,
    /// By when the item counts as expired, if it can.
    pub(crate) expiry: Option<Expiry>,
    /// A test on which the write goes ahead whatever its guards say.
    pub(crate) waiver: Option<Box<Test>>,
    /// The version that it stores, where the plan knows it.
    pub(crate) version: Option<i128>,
    /// Whether it may store a first version that was drawn at random for it.
    pub(crate) draws_version: bool,
    /// The version on which it is guarded.
    pub(crate) checked_version: Option<i128>,
    /// The item to give back, where the reply will not hold it. It is empty if there is none.
    pub(crate) returned: Option<Box<Attributes>>,
    pub(crate) resend: Resend,
    /// Whether it is guarded on a whole item. Its guards then say only that this has changed.
    pub(super) rests_on_item: bool,
    /// Whether DynamoDB may refuse a sum that can be rounded here, once the item is known.
    pub(crate) may_overflow: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Put,
    Update,
    Delete,
    Check,
}

pub(crate) struct Guard {
    pub(crate) test: Test,
    pub(super) failure: Failure,
}

/// What it means if a guard does not hold.
#[derive(Clone, Copy)]
pub(super) enum Failure {
    PlanAgain,
    Fail(ErrorKind, &'static str),
}

/// Whether a request that may have landed can be sent again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Resend {
    Never,
    /// Its guards let only one of the requests take effect.
    Guarded,
    /// The caller accepts a second effect.
    Accepted,
    /// Twice is as good as once, whatever happens in between, so it can even be planned again.
    Harmless,
}

pub(super) const CONDITION_FAILED: Failure =
    Failure::Fail(ErrorKind::ConditionFailed, "the condition does not hold");

impl Failure {
    fn check(self, stored: Option<&Attributes>) -> Result<()> {
        let Self::Fail(kind, message) = self else { return Ok(()) };
        Err(Error::new(kind, message).with(stored.cloned().map_or(Details::None, Details::Stored)))
    }
}

impl Operation {
    #[inline(always)]
    pub(super) fn new(kind: Kind) -> Self {
        Self {
            kind,
            clauses: Vec::new(),
            is_spelled_out: false,
            guards: Vec::new(),
            transfers: Vec::new(),
            expiry: None,
            waiver: None,
            version: None,
            draws_version: false,
            checked_version: None,
            returned: None,
            resend: Resend::Never,
            rests_on_item: false,
            may_overflow: false,
        }
    }

    /// Adds a guard that no waiver lifts.
    pub(crate) fn insist(&mut self, test: &Test) {
        for part in test.conjuncts().iter().filter(|part| part.constant() != Some(true)) {
            if !self.guards.iter().any(|guard| guard.test.repeats(part)) {
                self.guards.push(Guard { test: part.clone(), failure: Failure::PlanAgain });
            }
        }
        self.waiver = self.waiver.take().map(|waiver| Box::new(waiver.and(test.clone())));
    }

    pub(super) fn is_live(&self, intent: &Intent, item: &Attributes) -> bool {
        !self
            .expiry
            .zip(intent.meta.ttl)
            .is_some_and(|(expiry, ttl)| expiry.covers(item.get(ttl.name)))
    }

    /// Fails with the reason if the write cannot go ahead on this live item, or on none. Otherwise
    /// tells whether the plan's assumptions hold too.
    pub(super) fn admit(&self, stored: Option<&Attributes>) -> Result<bool> {
        let nothing = Attributes::new();
        // Later guards may have failed only for an assumption, which the next plan will not make.
        let broken = self.guards.iter().find(|guard| !guard.test.holds(stored.unwrap_or(&nothing)));
        broken.map_or(Ok(true), |guard| guard.failure.check(stored).map(|()| false))
    }

    /// After a failed condition: the reason, or what the next plan should go by. `None` if the item
    /// must be read, since not every server returns it.
    pub(crate) fn diagnose(
        &self,
        intent: &Intent,
        stored: Option<Attributes>,
    ) -> Result<Option<Known>> {
        let is_outdated = |premise: &Test| stored.as_ref().is_none_or(|item| !premise.holds(item));
        if self.rests_on_item || intent.premise.as_deref().is_some_and(is_outdated) {
            return Ok(stored.map(Known::Item));
        }
        if stored.is_none() && self.admit(None)? {
            let exists = |guard: &&Guard| {
                matches!(guard.failure, Failure::Fail(ErrorKind::AlreadyExists, _))
            };
            self.guards.iter().find(exists).map_or(Ok(()), |guard| guard.failure.check(None))?;
            return if intent.no_reads {
                CONDITION_FAILED.check(None).map(|()| None)
            } else {
                Ok(None)
            };
        }
        let live = stored.filter(|item| self.is_live(intent, item));
        // The service has the last word on the caller's condition.
        if self.admit(live.as_ref())? && live.is_some() {
            CONDITION_FAILED.check(live.as_ref())?;
        }
        Ok(Some(live.into()))
    }
}
