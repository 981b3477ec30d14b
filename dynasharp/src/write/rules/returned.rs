//! The item that a write gives back, where the reply will not hold it.

use super::Draft;
use crate::write::{Returns, Verb};

/// Such a write's clauses all store top-level attributes outright.
pub(super) fn work_out(draft: &mut Draft<'_>) {
    let is_foreseen = draft.starts_afresh() || matches!(draft.intent.verb, Verb::Modify);
    let Some(stored) = draft.stored.filter(|_| is_foreseen && draft.intent.returns == Returns::New)
    else {
        return;
    };
    let mut item = if draft.is_absent { draft.intent.key.to_attributes() } else { stored.clone() };
    for (path, clause) in &draft.op.clauses {
        match clause.stored().flatten() {
            Some(value) => item.insert(path.attribute().to_owned(), value.value().into_owned()),
            None => item.remove(path.attribute()),
        };
    }
    draft.op.returned = Some(Box::new(item));
}
