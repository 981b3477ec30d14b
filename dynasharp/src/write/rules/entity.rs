//! No write touches another entity's item, which its discriminator tells.

use smol_str::SmolStr;

use super::{Draft, presence};
use crate::error::ErrorKind;
use crate::expr::{Arg, Clause, Comparator, RawPath, Test};
use crate::value::Literal;
use crate::write::Verb;

fn attribute((name, value): (&'static str, &'static str)) -> (RawPath, Arg) {
    (RawPath::named(name), Arg::Literal(Literal::Text(SmolStr::new_static(value))))
}

#[inline]
pub(super) fn require(draft: &mut Draft<'_>) {
    let Some((path, value)) = draft.meta.discriminator.map(attribute) else { return };
    let is_ours = Test::Compare(Arg::Path(path), Comparator::Eq, value);
    match presence::needed(draft.intent) {
        Some(false) => {}
        // Its premise has the discriminator, which it may change.
        None if matches!(draft.intent.verb, Verb::Migrate(_)) => {}
        Some(true) => draft.require(
            is_ours,
            ErrorKind::NotFound,
            "the item does not exist, has expired, or lacks the entity's discriminator",
        ),
        None => draft.require(
            presence::exists(draft).negated().or(is_ours),
            ErrorKind::WrongEntity,
            "the item with this key lacks the entity's discriminator",
        ),
    }
}

/// An encoded entity has its discriminator and constants already.
#[inline]
pub(super) fn add(draft: &mut Draft<'_>) {
    if let Verb::Upsert(_) = draft.intent.verb {
        for (path, value) in draft.meta.fixed_attributes().map(attribute) {
            draft.push(path, Clause::Set(value));
        }
    }
}
