//! Whether a request that may have landed can be sent again.

use super::Draft;
use crate::expr::Action;
use crate::write::{Delivery, Resend, Returns, Verb};

pub(super) fn decide(draft: &mut Draft<'_>) {
    let intent = draft.intent;
    let overwrites = match &intent.verb {
        Verb::Update(actions) | Verb::Upsert(actions) => {
            draft.meta.version.is_none() && actions.iter().all(Action::is_repeatable)
        }
        // Its guards would pass again if another writer had put the old values back.
        Verb::Modify => false,
        _ => true,
    };
    let is_allowed = overwrites
        || intent.delivery == Delivery::AtLeastOnce
        || draft.op.checked_version.is_some();
    draft.op.resend = match intent.verb {
        Verb::Repair => Resend::Harmless,
        _ if is_allowed && intent.returns != Returns::Old => Resend::Allowed,
        _ => Resend::Never,
    };
}
