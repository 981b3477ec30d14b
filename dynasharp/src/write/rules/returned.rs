//! The item that a write gives back, where the reply will not hold it.

use super::{Draft, Ruling};
use crate::write::Returns;

#[inline]
pub(super) fn work_out(draft: &mut Draft<'_>) -> Ruling {
    if draft.intent.returns == Returns::Nothing || !draft.foresees_item() {
        return Ok(());
    }
    let mut item = draft.stored()?.clone();
    if draft.intent.returns == Returns::New {
        item.extend(draft.intent.key.to_attributes());
        // All were worked out here, so each stores or removes a top-level attribute.
        for (path, clause) in &draft.op.clauses {
            match clause.stored().flatten() {
                Some(value) => item.insert(path.attribute().to_owned(), value.value().into_owned()),
                None => item.remove(path.attribute()),
            };
        }
    }
    draft.op.returned = Some(Box::new(item));
    Ok(())
}
