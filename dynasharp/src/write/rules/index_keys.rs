//! Keys never go stale: an index key changes in the same request as the fields that it is made from.

use super::{Draft, Halt, Ruling};
use crate::entity::{Derived, DerivedKey, bits};
use crate::error::Result;
use crate::expr::{Clause, RawPath, Step};
use crate::value::{Value, dynamic};
use crate::write::Verb;

#[inline]
pub(super) fn add(draft: &mut Draft<'_>) -> Ruling {
    let meta = draft.meta;
    match draft.intent.verb {
        // The other keys are in the encoded item.
        Verb::Put(_) if draft.op.clauses.is_empty() => return Ok(()),
        _ if !draft.stores() => return Ok(()),
        _ => {}
    }
    let written = load_written(draft)?;
    for key in meta.derived_keys {
        let is_written = key.sources() & written != 0;
        let value = match draft.intent.verb {
            Verb::Put(_) | Verb::Update(_) if !is_written => continue,
            _ => value_of(draft, key)?,
        };
        if !matches!(draft.intent.verb, Verb::Modify)
            || !dynamic::equal_or_absent(value.as_ref(), draft.stored()?.get(key.name))
        {
            draft.push(RawPath::named(key.name), Clause::storing(value));
        }
    }
    Ok(())
}

/// Loads the sources that the clauses store, and gives them. A `key_only` field's clause has then
/// done its work.
fn load_written(draft: &mut Draft<'_>) -> Result<u64> {
    let (meta, wanted) = (draft.meta, draft.meta.derived_key_sources() & !draft.sources.known());
    let mut written = 0;
    for (path, clause) in &draft.op.clauses {
        let source = meta.source_bit(path.attribute()) & wanted;
        if let Some((at, value)) = bits(source).next().zip(clause.stored()) {
            draft.sources.load_literal(meta, at, value)?;
        }
        written |= source;
    }
    draft.op.clauses.retain(|(path, _)| !matches!(path.root, Step::Field(field) if field.key_only));
    Ok(written)
}

pub(super) fn value_of(draft: &mut Draft<'_>, key: &DerivedKey) -> Result<Option<Value>, Halt> {
    let (intent, meta) = (draft.intent, draft.meta);
    loop {
        let needs = match key.derive(&draft.sources, draft.sources.known())? {
            Derived::Absent => return Ok(None),
            Derived::Rendered(key) => return Ok(Some(key.value(&draft.sources)?.into_value())),
            Derived::Needs(needs) => needs,
        };
        let in_key =
            if matches!(intent.verb, Verb::Repair(_)) { 0 } else { meta.exact_key_sources() };
        let given = intent.given.iter().fold(0, |mask, (name, _)| mask | meta.source_bit(name));
        // Those at hand go first, since they may settle it without a read.
        let at_hand = needs & (in_key | given);
        for source in bits(if at_hand == 0 { needs } else { at_hand }) {
            if in_key & 1 << source != 0 {
                draft.sources.load_from_key(meta, source, &intent.key)?;
            } else if let Some(value) = intent.given(meta.sources[source].field.name) {
                draft.sources.load_literal(meta, source, Some(value))?;
            } else {
                let stored = draft.stored()?;
                for name in draft.sources.load_stored(meta, source, stored)? {
                    draft.assume_unchanged(name, stored);
                }
            }
        }
    }
}
