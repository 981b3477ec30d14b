//! The item that a write gives back, where the reply will not hold it.

use super::{Draft, Ruling};
use crate::write::{Returns, Verb};

#[inline]
pub(super) fn work_out(draft: &mut Draft<'_>) -> Ruling {
    let item = match draft.intent.returns {
        Returns::Nothing => return Ok(()),
        Returns::New if matches!(draft.intent.verb, Verb::Put(_)) => draft.item_after()?,
        _ if !draft.foresees_item() => return Ok(()),
        Returns::New => draft.item_after()?,
        Returns::Old => draft.stored()?.clone(),
    };
    draft.op.returned = Some(Box::new(item));
    Ok(())
}
