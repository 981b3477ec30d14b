//! A write takes effect at most once: a request that may have landed is sent again only where a
//! second effect is impossible, or the caller accepts one.

use super::Draft;
use crate::expr::Action;
use crate::write::{Delivery, Resend, Returns, Verb};

/// Whether twice is the same as once, if no other writer comes between.
fn only_overwrites(draft: &Draft<'_>) -> bool {
    draft.intent.returns != Returns::Old
        && match &draft.intent.verb {
            Verb::Update(actions) | Verb::Upsert(actions) => {
                draft.meta.version.is_none() && actions.iter().all(Action::is_repeatable)
            }
            verb => !matches!(verb, Verb::Modify),
        }
}

#[inline]
pub(super) fn decide(draft: &mut Draft<'_>) {
    let is_checked = draft.op.checked_version.is_some() && !draft.op.draws_version;
    draft.op.resend = match draft.intent.delivery {
        _ if matches!(draft.intent.verb, Verb::Repair(_) | Verb::Reclaim(_) | Verb::Migrate(_)) => {
            Resend::Harmless
        }
        Delivery::AtLeastOnce => Resend::Accepted,
        _ if draft.op.unique_version(draft.meta).is_some() => Resend::Guarded,
        Delivery::Overwrites if only_overwrites(draft) => Resend::Accepted,
        Delivery::Overwrites if is_checked => Resend::Guarded,
        _ => Resend::Never,
    };
}
