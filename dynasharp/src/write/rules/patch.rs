//! An empty patch writes nothing, so it leaves the version and the stamps too.

use super::{Draft, Halt, Ruling};
use crate::write::{Intent, Verb};

#[inline]
pub(super) fn is_empty(intent: &Intent) -> bool {
    intent.is_patch && matches!(&intent.verb, Verb::Update(actions) if actions.is_empty())
}

/// Beside other steps it stays, as a check of its item.
#[inline]
pub(super) fn skip_if_empty(draft: &Draft<'_>) -> Ruling {
    if is_empty(draft.intent) && !draft.context.has_company && !draft.intent.no_reads {
        return draft.stored().and(Err(Halt::Unchanged));
    }
    Ok(())
}
