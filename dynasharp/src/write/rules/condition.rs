//! The caller's condition holds for the values that a read would give, however they are spelled.

use super::{CONDITION_FAILED, Draft, Halt, Ruling};
use crate::expr::Test;

/// Where a condition is too long only for listing each value's spellings, the caller is not to blame.
fn is_for_server(condition: &Test) -> bool {
    !condition.is_by_value() && (!condition.can_list_spellings() || condition.fits_beside_others())
}

#[inline]
pub(super) fn require(draft: &mut Draft<'_>) {
    if draft.intent.condition.constant() == Some(true) {
        return;
    }
    if draft.stored.is_some() || is_for_server(&draft.intent.condition) {
        draft.guard(draft.intent.condition.clone(), CONDITION_FAILED);
    }
}

/// Where DynamoDB cannot decide the condition, it gets a narrower one. If that fails, or is no use,
/// the condition is decided here, and what it looked at must stay as it is.
#[inline]
pub(super) fn narrow(draft: &mut Draft<'_>) -> Ruling {
    let condition = &draft.intent.condition;
    if is_for_server(condition) {
        return Ok(condition.check_operators()?);
    }
    let surely = Some(condition.for_server(false)).filter(Test::fits_beside_others);
    let Some(stored) = draft.stored else {
        // A role that cannot read gets the item from the failure.
        let surely = surely.filter(|test| test.constant() != Some(false));
        draft.assume(
            surely.or(draft.intent.no_reads.then_some(Test::Always(false))).ok_or(Halt::Read)?,
        );
        return Ok(());
    };
    draft.op.guards.pop();
    match surely.filter(|test| test.holds(stored)) {
        Some(surely) => draft.assume(surely),
        None => {
            let mut names = Vec::new();
            condition.each_attribute(&mut |name| names.push(name));
            names.sort_unstable();
            names.dedup();
            names.into_iter().for_each(|name| draft.assume_unchanged(name, stored));
        }
    }
    Ok(())
}
