//! A holder's writes go through only until its lease is granted again, whatever any clock says.

use super::Draft;
use crate::error::ErrorKind;
use crate::expr::Test;
use crate::value::Value;
use crate::write::Verb;

pub(crate) const TOKEN: &str = "$token";

#[inline]
pub(super) fn require(draft: &mut Draft<'_>) {
    if let Verb::Fence(token) = draft.intent.verb {
        let is_last = Test::unchanged(TOKEN, Some(&Value::N(token.to_string())));
        draft.require(is_last, ErrorKind::LeaseLost, "the lease has been granted again since");
    }
}
