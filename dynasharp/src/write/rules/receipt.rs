//! A receipt lets one transaction with its name through, until its time is up. docs/stored-format.md
//! has its form.

use super::{Draft, presence};
use crate::entity::Expiry;
use crate::error::ErrorKind;
use crate::expr::{Arg, Clause, Comparator, RawPath, Test};
use crate::value::{Attributes, Value};
use crate::write::{Receipt, Verb};

const ATTEMPT: &str = "$attempt";
const UNTIL: &str = "$until";

fn is_over(now: i64) -> Test {
    Test::Compare(Arg::Path(RawPath::named(UNTIL)), Comparator::Lt, Arg::number(now.into()))
}

impl Receipt {
    pub(crate) const KIND: &str = "receipt";

    /// Whether a stored receipt is this one. `None` if it no longer counts by `expiry`.
    pub(crate) fn is_own(&self, stored: &Attributes, expiry: Option<Expiry>) -> Option<bool> {
        let is_own = stored.get(ATTEMPT).is_some_and(|found| found.as_s() == Ok(&self.attempt));
        (is_own || !expiry.is_some_and(|expiry| is_over(expiry.now).holds(stored)))
            .then_some(is_own)
    }
}

#[inline]
pub(super) fn add(draft: &mut Draft<'_>) {
    let Verb::Receipt(receipt) = &draft.intent.verb else { return };
    let now = draft.now().seconds;
    let is_free = presence::exists(draft).negated().or(is_over(now));
    draft.require(is_free, ErrorKind::AlreadyExists, "the transaction has a receipt already");

    let lifetime = receipt.lifetime.as_secs_f64().ceil() as u32;
    let until = Value::N(now.saturating_add(lifetime.into()).to_string());
    let own = [(ATTEMPT, Value::S(receipt.attempt.clone())), (UNTIL, until.clone())];
    let ttl = receipt.ttl.as_deref().filter(|name| draft.meta.table_key_named(name).is_none());
    let attributes =
        receipt.marks.iter().cloned().chain(own).map(|(name, value)| (RawPath::named(name), value));
    for (path, value) in attributes.chain(ttl.map(|name| (RawPath::untyped(name), until))) {
        draft.push(path, Clause::storing(Some(value)));
    }
}
