//! Carries an edit over to the stored item, so that attributes that the entity does not model stay.

use std::collections::HashMap;

use crate::entity::EntityMeta;
use crate::error::Result;
use crate::value::dynamic::{equal, equal_items, equal_or_absent};
use crate::value::{Attributes, Builtin, Codec, Encoder, Value};

/// `stored`, taken from `before` to `after`, which are as the entity encodes them.
pub(super) fn item(
    meta: &EntityMeta,
    stored: &Attributes,
    before: &Attributes,
    after: &Attributes,
    reread: fn(&Attributes) -> Result<Attributes>,
) -> Attributes {
    let mut merged = merge_maps(stored, before, after);
    let changed = |name: &str| !equal_or_absent(before.get(name), after.get(name));
    meta.record.each_field(&mut |field| {
        field
            .aliases
            .iter()
            .filter(|_| changed(field.name))
            .for_each(|alias| drop(merged.remove(*alias)))
    });
    // A nested alias can shine through a merge. Then the changed attributes are written whole.
    if !reread(&merged).is_ok_and(|read| equal_items(&read, after)) {
        let changed = after.iter().filter(|(name, _)| changed(name));
        merged.extend(changed.map(|(name, value)| (name.clone(), value.clone())));
    }
    merged
}

/// `stored`, with the differences between `before` and `after`, so that unknown attributes stay.
fn merge_maps(stored: &Attributes, before: &Attributes, after: &Attributes) -> Attributes {
    let mut merged = stored.clone();
    merged.retain(|name, _| after.contains_key(name) || !before.contains_key(name));
    for (name, new) in
        after.iter().filter(|(name, new)| !equal_or_absent(before.get(*name), Some(new)))
    {
        merged.insert(name.clone(), merge(stored.get(name), before.get(name), new));
    }
    merged
}

/// Where each element of a list was before: at an equal one, or else edited in its place, if no
/// element came, went or moved.
fn origins(before: &[Value], after: &[Value]) -> Vec<Option<usize>> {
    let spelling = |value: &Value| {
        let mut json = Vec::new();
        Encoder::to_json(&mut json, 1, |out| Builtin::encode(value, out)).map(|()| json).ok()
    };
    let stayed = |at: usize| before.get(at).zip(after.get(at)).is_some_and(|(a, b)| equal(a, b));
    let mut unclaimed: HashMap<_, Vec<usize>> = HashMap::new();
    for at in (0..before.len()).rev().filter(|at| !stayed(*at)) {
        unclaimed.entry(spelling(&before[at])).or_default().push(at);
    }
    let claim =
        |(at, new)| if stayed(at) { Some(at) } else { unclaimed.get_mut(&spelling(new))?.pop() };
    let origins: Vec<Option<usize>> = after.iter().enumerate().map(claim).collect();
    let in_place = before.len() == after.len()
        && origins.iter().enumerate().all(|(at, origin)| origin.is_none_or(|from| from == at));
    if in_place { (0..after.len()).map(Some).collect() } else { origins }
}

fn merge(stored: Option<&Value>, before: Option<&Value>, after: &Value) -> Value {
    match (stored, before, after) {
        (Some(stored), Some(before), _) if equal(before, after) => stored.clone(),
        (Some(Value::M(stored)), Some(Value::M(before)), Value::M(after)) => {
            Value::M(merge_maps(stored, before, after))
        }
        (Some(Value::L(stored)), Some(Value::L(before)), Value::L(after)) => {
            let element = |(origin, new): (Option<usize>, &Value)| {
                origin.map_or_else(
                    || new.clone(),
                    |from| merge(stored.get(from), before.get(from), new),
                )
            };
            Value::L(origins(before, after).into_iter().zip(after).map(element).collect())
        }
        _ => after.clone(),
    }
}
