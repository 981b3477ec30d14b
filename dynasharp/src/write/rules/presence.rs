//! No half items: each verb needs its item to be there, to be absent, or neither.

use super::{Draft, Failure};
use crate::error::ErrorKind;
use crate::expr::{Clause, RawPath, Test};
use crate::write::{Intent, Kind, Overwrite, Returns, Verb};

/// Whether the item must be there, must not, or may be either.
pub(super) fn needed(intent: &Intent) -> Option<bool> {
    match &intent.verb {
        Verb::Put(put) => (put.overwrite == Overwrite::Never).then_some(false),
        Verb::Delete => intent.expected_version.filter(|version| *version != 0).map(|_| true),
        Verb::Migrate(rewrite) => (rewrite.kind == Kind::Put).then_some(false),
        Verb::Check { exists } => Some(*exists),
        Verb::Upsert(_) | Verb::Watch | Verb::Receipt(_) | Verb::Fence(_) => None,
        Verb::Update(_) | Verb::Modify | Verb::Repair(_) | Verb::Reclaim(_) => Some(true),
    }
}

pub(super) fn exists(draft: &Draft<'_>) -> Test {
    Test::exists(RawPath::named(draft.meta.partition.name))
}

#[inline]
pub(super) fn require(draft: &mut Draft<'_>) {
    match needed(draft.intent) {
        Some(false) => {
            draft.require(
                exists(draft).negated(),
                ErrorKind::AlreadyExists,
                "an item with this key exists",
            );
        }
        // The entity's own guard says as much.
        Some(true) if draft.meta.discriminator.is_some() => {}
        Some(true) => {
            draft.require(
                exists(draft),
                ErrorKind::NotFound,
                "the item does not exist, or has expired",
            );
        }
        None => {}
    }
}

/// Chooses the operation that has the right effect on an item that may be absent.
#[inline]
pub(super) fn settle(draft: &mut Draft<'_>) {
    if draft.starts_afresh() {
        draft.op.kind = Kind::Put;
        return draft.guard(exists(draft).negated(), Failure::PlanAgain);
    }
    // DynamoDB creates no item for an update that only takes away. And the embedded engine returns a
    // bare key as the old item of an update that created one.
    let takes_away = |(_, clause): &(_, _)| matches!(clause, Clause::Remove | Clause::Delete(_));
    if matches!(draft.intent.verb, Verb::Upsert(_))
        && (draft.intent.returns == Returns::Old || draft.op.clauses.iter().all(takes_away))
    {
        draft.assume(exists(draft));
    }
    if draft.op.kind == Kind::Update && draft.op.clauses.is_empty() {
        draft.op.kind = Kind::Check;
    }
}
