//! Carries an edit over to the stored value, so that attributes that the model lacks stay where they
//! belong. `before` and `after` are as the entity encodes them, and so lack those attributes.

use std::collections::{HashMap, HashSet};

use crate::error::{Error, Result};
use crate::value::dynamic::{self, equal, equal_or_absent};
use crate::value::{Attributes, Builtin, Codec, Encoder, Shape, Value};

/// Takes the `changed` entries of a stored map from `before` to `after`.
pub(super) fn entries(
    shape: Shape,
    stored: &mut Attributes,
    before: &Attributes,
    after: &Attributes,
    changed: &[&str],
) -> Result<()> {
    let names: HashSet<&str> = changed.iter().copied().collect();
    let own_name =
        |name: &str| shape.entry(name).map_or_else(|| name.to_owned(), |(own, _)| own.into_owned());
    let mut spellings: Vec<_> =
        stored.extract_if(|name, _| names.contains(&*own_name(name))).collect();
    // Where an entry is there under several names, a read prefers its own.
    spellings.sort_by_key(|(name, _)| names.contains(&**name));
    let held: HashMap<_, _> =
        spellings.into_iter().map(|(name, value)| (own_name(&name), value)).collect();
    for (name, new) in changed.iter().filter_map(|name| after.get_key_value(*name)) {
        let merged = match held.get(name).zip(before.get(name)) {
            Some((held, old)) => value(shape.of_entry(name), held, old, new),
            None => Ok(new.clone()),
        };
        let blame = |error: Error| match shape {
            Shape::Record(record) if record.models(name) => error.in_field(name),
            _ => error.in_entry(),
        };
        stored.insert(name.clone(), merged.map_err(blame)?);
    }
    Ok(())
}

pub(super) fn value(shape: Shape, stored: &Value, before: &Value, after: &Value) -> Result<Value> {
    Ok(match (stored, before, after) {
        _ if equal(before, after) => stored.clone(),
        (Value::M(stored), Value::M(before), Value::M(after)) => {
            let names =
                before.keys().chain(after.keys().filter(|name| !before.contains_key(*name)));
            let changed: Vec<_> = names
                .map(String::as_str)
                .filter(|name| !equal_or_absent(before.get(*name), after.get(*name)))
                .collect();
            let mut merged = stored.clone();
            entries(shape, &mut merged, before, after, &changed)?;
            Value::M(merged)
        }
        (Value::L(stored), Value::L(before), Value::L(after)) if stored.len() == before.len() => {
            let origins = match shape {
                Shape::Tuple(_) => {
                    (0..after.len()).map(|at| (at < before.len()).then_some(at)).collect()
                }
                _ => origins(shape.of_element(0), stored, before, after)?,
            };
            let element = |(at, (origin, new)): (usize, (Option<usize>, &Value))| match origin {
                Some(from) => value(shape.of_element(at), &stored[from], &before[from], new)
                    .map_err(|error| error.in_element(at)),
                None => Ok(new.clone()),
            };
            Value::L(
                origins.into_iter().zip(after).enumerate().map(element).collect::<Result<_>>()?,
            )
        }
        _ => after.clone(),
    })
}

/// Whether a stored value holds something that its entity does not write back.
fn has_unknown(shape: Shape, stored: &Value, known: &Value) -> bool {
    match (stored, known) {
        (Value::M(stored), Value::M(known)) => {
            stored.iter().any(|(name, held)| match shape.entry(name) {
                Some((own, shape)) => {
                    known.get(&*own).is_some_and(|known| has_unknown(shape, held, known))
                }
                None => known.get(name).map_or_else(
                    // serde leaves out a `None`, as we do.
                    || !(held.is_null() && matches!(shape, Shape::Leaf(_))),
                    |known| has_unknown(Shape::ANY, held, known),
                ),
            })
        }
        (Value::L(stored), Value::L(known)) => (stored.iter().zip(known).enumerate())
            .any(|(at, (held, known))| has_unknown(shape.of_element(at), held, known)),
        _ => false,
    }
}

/// Bytes that are equal for equal values.
fn spelling(value: &Value) -> Vec<u8> {
    let mut json = Vec::new();
    drop(Encoder::to_json(&mut json, 1, |out| Builtin::encode(value, out)));
    json
}

/// An element's text fields, by which we tell it from others.
fn texts(element: &Value) -> Vec<(&str, &str)> {
    let entries = element.as_m().into_iter().flat_map(dynamic::sorted);
    let own = entries.flat_map(|(name, value)| {
        value.as_s().map_or_else(|_| texts(value), |text| vec![(&**name, &**text)])
    });
    own.collect()
}

/// Where each element of a list was before. Fails where a wrong answer would lose an unknown attribute
/// or give it to another element.
fn origins(
    shape: Shape,
    stored: &[Value],
    before: &[Value],
    after: &[Value],
) -> Result<Vec<Option<usize>>> {
    let stayed = |at: usize| before.get(at).zip(after.get(at)).is_some_and(|(a, b)| equal(a, b));
    let mut unclaimed: HashMap<_, Vec<usize>> = HashMap::new();
    for at in (0..before.len()).rev().filter(|at| !stayed(*at)) {
        unclaimed.entry(spelling(&before[at])).or_default().push(at);
    }
    let claim =
        |(at, new)| if stayed(at) { Some(at) } else { unclaimed.get_mut(&spelling(new))?.pop() };
    let mut origins: Vec<Option<usize>> = after.iter().enumerate().map(claim).collect();
    let mut gone: HashSet<usize> = unclaimed.into_values().flatten().collect();

    // At the list's end, an edit looks just like dropping one element and pushing another.
    let last_stayed = (0..after.len()).rfind(|at| stayed(*at)).unwrap_or(0);
    for (at, origin) in
        origins[..last_stayed].iter_mut().enumerate().filter(|(_, origin)| origin.is_none())
    {
        let (old, new) = (texts(&before[at]), texts(&after[at]));
        if !old.is_empty() && old == new && gone.remove(&at) {
            *origin = Some(at);
        }
    }

    let carries = |at: usize| has_unknown(shape, &stored[at], &before[at]);
    let has_new = origins.contains(&None);
    let gone_twins: HashMap<_, _> =
        gone.iter().map(|at| ((spelling(&before[*at]), carries(*at)), *at)).collect();
    let gone_texts: HashSet<_> = gone.iter().map(|at| texts(&before[*at])).collect();
    let is_doubtful = |(at, from): (usize, usize)| {
        let twin = |carries| gone_twins.get(&(spelling(&before[from]), carries));
        let differs =
            |twin: Option<&usize>| twin.is_some_and(|twin| !equal(&stored[*twin], &stored[from]));
        // One of two equal elements has gone, or one that has gone may have been edited into this.
        differs(twin(true))
            || carries(from)
                && (differs(twin(false))
                    || has_new && at != from && gone_texts.contains(&texts(&before[from])))
    };
    let mut kept = origins.iter().enumerate().filter_map(|(at, origin)| Some((at, (*origin)?)));
    if !gone.is_empty() && (has_new && gone.iter().any(|at| carries(*at)) || kept.any(is_doubtful))
    {
        return Err(Error::request(
            "the list's elements have attributes that their type lacks, and nothing tells which element those now belong to; give that type a `#[dynamo(extra)]` field, or use `update`",
        ));
    }
    Ok(origins)
}
