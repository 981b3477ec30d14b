//! A transaction's closure decided on what it read, so that must still be so.

use super::{Draft, version};
use crate::error::{Error, Result};
use crate::value::Attributes;
use crate::write::Intent;

#[inline]
pub(super) fn require(intent: &Intent, stored: &Attributes) -> Result<()> {
    match &intent.premise {
        Some(premise) if !premise.holds(stored) => Err(Error::outdated()),
        _ => Ok(()),
    }
}

/// A request under a version is known to be over once the item has left it.
#[inline]
pub(super) fn check_version(draft: &mut Draft<'_>) {
    if let Some(stored) =
        draft.stored.filter(|_| draft.intent.premise.is_some() && !draft.is_absent)
    {
        version::assume_unchanged(draft, stored);
    }
}

#[inline]
pub(super) fn guard(draft: &mut Draft<'_>) {
    if let Some(premise) = &draft.intent.premise {
        // The waiver is for an expired item, and would have to repeat the premise.
        draft.op.waiver.take_if(|_| !draft.is_absent);
        draft.op.insist(premise);
    }
}
