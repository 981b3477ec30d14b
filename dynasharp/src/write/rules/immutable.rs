//! An `immutable` field keeps the value that its item was made with.

use super::{Draft, Ruling, presence};
use crate::error::{Error, ErrorKind};
use crate::expr::Test;

#[inline]
pub(super) fn guard(draft: &mut Draft<'_>) -> Ruling {
    for rule in draft.meta.rules.fields.iter().filter(|rule| rule.is_immutable) {
        if !draft.stores() || presence::needed(draft.intent) == Some(false) {
            break;
        }
        let field = rule.field;
        let Some(new) = draft.written(field.name)? else { continue };
        match draft.stored.filter(|_| !draft.is_absent) {
            Some(stored) if rule.reads_alike(field.stored(stored), new.as_ref())? => {
                field.names().for_each(|name| draft.assume_unchanged(name, stored));
            }
            Some(_) => {
                let error = Error::new(
                    ErrorKind::Invalid,
                    "the field is immutable, and the item has another value",
                );
                return Err(error.in_field(field.name).into());
            }
            None => {
                let is_same =
                    |name| Test::unchanged(name, new.as_ref().filter(|_| name == field.name));
                draft.assume(
                    presence::exists(draft).negated().or(Test::all(field.names().map(is_same))),
                );
            }
        }
    }
    Ok(())
}
