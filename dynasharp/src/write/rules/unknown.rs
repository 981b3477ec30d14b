//! `save` is a put that keeps the attributes that the entity does not model, at any depth.

use super::{Draft, Halt, Ruling, presence};
use crate::expr::{Clause, RawPath, Test};
use crate::value::{Shape, Value, dynamic};
use crate::write::{Kind, Verb, merge};

/// Whether a stored value of this shape can hold more than its type reads.
fn has_room(shape: Shape, new: &Value) -> bool {
    match (shape, new) {
        (Shape::Converted { stored, .. }, _) => has_room(stored(), new),
        (Shape::Map { values, .. }, Value::M(map)) => {
            map.values().any(|entry| has_room(values(), entry))
        }
        (_, Value::L(list)) => {
            list.iter().enumerate().any(|(at, element)| has_room(shape.of_element(at), element))
        }
        (_, new) => new.is_m(),
    }
}

#[inline]
pub(super) fn keep(draft: &mut Draft<'_>) -> Ruling {
    let Verb::Put(put) = &draft.intent.verb else { return Ok(()) };
    let Some(reread) = put.keeps_unknown else { return Ok(()) };
    if draft.is_absent {
        draft.assume(presence::exists(draft).negated());
        return Ok(());
    }
    let (meta, mut item) = (draft.meta, draft.item_after()?);
    let fields = meta.record.all_fields();
    // As a put would, it replaces a stored item that does not decode.
    let before = draft.stored.and_then(|stored| reread(stored).ok()).unwrap_or_default();
    for field in &fields {
        let shape = (field.shape)();
        let Some(new) = item.get_mut(field.name).filter(|new| has_room(shape, new)) else {
            continue;
        };
        let Some(stored) = draft.stored else {
            let is_same =
                Test::unchanged(field.name, None).or(Test::unchanged(field.name, Some(new)));
            draft
                .assume(is_same.and(Test::all(
                    field.aliases.iter().map(|alias| Test::unchanged(alias, None)),
                )));
            continue;
        };
        if let Some((held, old)) = field.stored(stored).zip(before.get(field.name)) {
            let merged = merge::value(shape, held, old, new);
            *new = merged.map_err(|error| Halt::from(error.in_field(field.name)))?;
        }
        field.names().for_each(|name| draft.assume_unchanged(name, stored));
    }

    item.retain(|name, _| meta.table_key_named(name).is_none());
    draft.op.is_spelled_out = true;
    let set = |(name, value): (&String, &Value)| {
        (RawPath::untyped(name), Clause::storing(Some(value.clone())))
    };
    draft.op.clauses = dynamic::sorted(&item).map(set).collect();
    // An `extra` field has taken all that is at the top of the item.
    if meta.record.has_extra {
        return Ok(());
    }
    let stored_fields =
        fields.iter().filter(|field| !field.key_only).flat_map(|field| field.names());
    let mut absent: Vec<_> =
        stored_fields.chain(meta.derived_keys.iter().map(|key| key.name)).collect();
    absent.retain(|name| !item.contains_key(*name) && meta.table_key_named(name).is_none());
    absent.sort_unstable();
    absent.dedup();
    absent.into_iter().for_each(|name| draft.push(RawPath::named(name), Clause::Remove));
    draft.op.kind = if draft.op.clauses.is_empty() { Kind::Check } else { Kind::Update };
    // DynamoDB creates no item for an update that only takes away.
    if item.is_empty() {
        draft.assume(presence::exists(draft));
    }
    Ok(())
}
