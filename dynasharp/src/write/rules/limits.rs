//! What DynamoDB would refuse is refused here, with the field's name.

use super::{Draft, Ruling};
use crate::entity::MAX_ITEM_SIZE;
use crate::error::Error;
use crate::expr::{Arg, Clause};

#[inline]
pub(super) fn check(draft: &Draft<'_>) -> Ruling {
    if draft.intent.is_entitys_write() {
        draft.meta.check_unreserved(&draft.intent.key.0)?;
    }
    for (path, clause) in &draft.op.clauses {
        let (Clause::Set(Arg::Literal(value)) | Clause::SetIfAbsent(Arg::Literal(value))) = clause
        else {
            continue;
        };
        let (name, size) = (path.attribute(), value.size());
        if size > MAX_ITEM_SIZE {
            let error = Error::value("the value is over DynamoDB's limit of 400 KB for an item");
            return Err(draft.meta.hide_extra(error.in_field(name)).into());
        }
        if let Some(key) = draft.meta.index_keys.iter().find(|key| key.name == name) {
            key.check_stored(value.attribute_type(), size)?;
        }
    }
    Ok(())
}
