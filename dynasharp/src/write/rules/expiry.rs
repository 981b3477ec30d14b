//! Expired is absent.

use super::Draft;
use crate::entity::Expiry;
use crate::expr::{Arg, RawPath, Test};
use crate::value::Attributes;
use crate::write::Kind;

/// The TTL in this attribute has passed.
pub(crate) fn test(attribute: &str, expiry: Expiry) -> Test {
    let (earliest, latest) = expiry.span().into_inner();
    Test::Between(
        Arg::Path(RawPath::untyped(attribute)),
        Arg::number(earliest),
        Arg::number(latest),
    )
}

#[inline]
pub(super) fn set_clock(draft: &mut Draft<'_>) {
    if draft.meta.ttl.is_some() && !draft.intent.include_expired {
        draft.op.expiry = Some(Expiry { now: draft.now().seconds });
    }
}

#[inline]
pub(super) fn guard(draft: &mut Draft<'_>) {
    let Some((expiry, ttl)) = draft.op.expiry.zip(draft.meta.ttl) else { return };
    let expired = test(ttl.name, expiry);
    // An update cannot start afresh over an expired item: it would keep the old attributes.
    let nothing = Attributes::new();
    if draft.op.kind == Kind::Update
        || !draft.op.guards.iter().all(|guard| guard.test.holds(&nothing))
    {
        draft.guard(expired.negated(), super::Failure::PlanAgain);
    } else if !draft.op.guards.is_empty() {
        draft.op.waiver = Some(Box::new(expired));
    }
}
