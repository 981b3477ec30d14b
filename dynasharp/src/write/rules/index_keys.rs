//! Keys never go stale: an index key changes in the same request as the fields that it is made from.

use super::{Context, Draft, Halt, Ruling, limits};
use crate::entity::{Derived, DerivedKey, EntityMeta, IndexMeta, bits};
use crate::error::Result;
use crate::expr::{Clause, RawPath, Step};
use crate::key::PrimaryKey;
use crate::value::{Attributes, Moment, Value, dynamic};
use crate::write::{Intent, Verb};

pub(super) fn add(draft: &mut Draft<'_>) -> Ruling {
    let meta = draft.meta;
    match draft.intent.verb {
        // The other keys are in the encoded item.
        Verb::Put(_) if draft.op.clauses.is_empty() => return Ok(()),
        Verb::Delete | Verb::Check { .. } => return Ok(()),
        Verb::Repair => add_defaults(draft)?,
        _ => {}
    }
    let written = load_written(draft)?;
    for key in meta.derived_keys {
        let is_written = key.sources() & written != 0;
        let value = match draft.intent.verb {
            Verb::Put(_) | Verb::Update(_) if !is_written => continue,
            _ => value_of(draft, key)?,
        };
        let only_if_stale = matches!(draft.intent.verb, Verb::Modify | Verb::Repair);
        if !only_if_stale
            || !dynamic::equal_or_absent(value.as_ref(), draft.stored()?.get(key.name))
        {
            draft.push(RawPath::named(key.name), Clause::storing(value));
        }
    }
    if let Verb::Repair = draft.intent.verb {
        spare_leftovers(draft)?;
        return if draft.op.clauses.is_empty() { Err(Halt::Unchanged) } else { Ok(()) };
    }
    Ok(())
}

/// An item that lacks one of an index's keys is outside it, so the other does no harm.
fn spare_leftovers(draft: &mut Draft<'_>) -> Ruling {
    let (meta, stored, clauses) = (draft.meta, draft.stored()?, &mut draft.op.clauses);
    if clauses.iter().all(|(_, clause)| matches!(clause, Clause::Remove)) {
        let is_inside = |index: &IndexMeta| index.keys().all(|key| stored.contains_key(key.name));
        let matters = |key: &DerivedKey, name: &str| {
            key.name == name && key.users.iter().any(|(index, _)| is_inside(index))
        };
        clauses
            .retain(|(path, _)| meta.derived_keys.iter().any(|key| matters(key, path.attribute())));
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

fn value_of(draft: &mut Draft<'_>, key: &DerivedKey) -> Result<Option<Value>, Halt> {
    let (intent, meta) = (draft.intent, draft.meta);
    loop {
        let needs = match key.derive(&draft.sources, draft.sources.known())? {
            Derived::Absent => return Ok(None),
            Derived::Rendered(key) => return Ok(Some(key.value(&draft.sources)?.into_value())),
            Derived::Needs(needs) => needs,
        };
        let in_key = if matches!(intent.verb, Verb::Repair) { 0 } else { meta.exact_key_sources() };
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

/// An item that lacks a plain key is outside its index, though the field reads as its default.
fn add_defaults(draft: &mut Draft<'_>) -> Ruling {
    let stored = draft.stored()?;
    for (field, default) in draft.meta.defaulted_index_keys() {
        if stored.get(field.name).is_none_or(Value::is_null) {
            draft.assume_unchanged(field.name, stored);
            draft.push(RawPath::named(field.name), Clause::storing(Some(default)));
        }
    }
    Ok(())
}

/// The index attributes that a repair of this item would write.
pub(crate) fn stale_index_keys(
    meta: &'static EntityMeta,
    item: &Attributes,
) -> Result<Vec<String>> {
    let intent = Intent::new(meta, PrimaryKey(Vec::new()), Verb::Repair);
    let mut draft =
        Draft::new(&intent, Context { now: &|| Moment { seconds: 0, nanos: 0 }, draw: &|| 0 });
    draft.stored = Some(item);
    if let Err(Halt::Refused(error)) = add(&mut draft).and_then(|()| limits::check(&draft)) {
        return Err(error.in_entity(meta.name));
    }
    Ok(draft.op.clauses.iter().map(|(path, _)| path.attribute().to_owned()).collect())
}
