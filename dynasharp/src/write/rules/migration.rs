//! A migration writes what was worked out from the item that its premise describes.

use super::Draft;
use crate::expr::{Clause, RawPath};
use crate::write::Verb;

#[inline]
pub(super) fn add(draft: &mut Draft<'_>) {
    let Verb::Migrate(rewrite) = &draft.intent.verb else { return };
    draft.op.kind = rewrite.kind;
    draft.op.transfers.clone_from(&rewrite.transfers);
    for (name, value) in &rewrite.changes {
        draft.push(RawPath::untyped(name), Clause::storing(value.clone()));
    }
}
