//! Where values go into a key unescaped, different ones can give the same key. They never overwrite or
//! stand for each other.

use super::{Draft, presence};
use crate::error::ErrorKind;
use crate::expr::{RawPath, Test};

/// As many as leave room in a condition.
const MAX_TELLING: usize = 16;

#[inline]
pub(super) fn require(draft: &mut Draft<'_>) {
    let (intent, meta) = (draft.intent, draft.meta);
    let (Some(parts), needed @ (None | Some(true))) = (&intent.parts, presence::needed(intent))
    else {
        return;
    };
    let names = meta.attributes_of(meta.table_key_sources());
    let names = names.into_iter().filter(|name| meta.table_key_named(name).is_none());
    match draft.stored.filter(|_| !draft.is_absent) {
        Some(stored) if meta.has_parts(stored, parts) => names.for_each(|name| draft.assume_unchanged(name, stored)),
        Some(_) => draft.require(
            Test::Always(false),
            if needed.is_some() { ErrorKind::NotFound } else { ErrorKind::WrongEntity },
            "the item with this key has other values in the key's fields, which unescaped give the same key",
        ),
        None => {
            let given = |name| intent.key_fields.iter().find(|(field, _)| *field == name).map(|(_, value)| value.value());
            let is_same = Test::all(names.map(|name| Test::unchanged(name, given(name).as_deref())));
            let telling = meta.telling_fields().filter(|_| meta.discriminator.is_none());
            let is_ours = Test::all(telling.take(MAX_TELLING).map(|field| Test::exists(RawPath::named(field.name))));
            draft.assume(presence::exists(draft).negated().or(is_same.and(is_ours)));
        }
    }
}
