//! A repair adds the index keys that an item lacks. It changes or removes one only where the caller
//! said so, and never the only copy of a field.

use std::sync::Arc;

use super::index_keys::value_of;
use super::{Context, Draft, Halt, Ruling, limits};
use crate::entity::{DerivedKey, EntityMeta, IndexMeta};
use crate::error::Result;
use crate::expr::{Clause, RawPath};
use crate::key::PrimaryKey;
use crate::value::{Attributes, Moment, Value, dynamic};
use crate::write::{Intent, Scope, Verb};

#[inline]
pub(super) fn add(draft: &mut Draft<'_>) -> Ruling {
    let Verb::Repair(scope) = &draft.intent.verb else { return Ok(()) };
    add_allowed(draft, scope)?;
    if draft.op.clauses.is_empty() { Err(Halt::Unchanged) } else { Ok(()) }
}

/// Gives the keys that are stale, and must stay so.
fn add_allowed(draft: &mut Draft<'_>, scope: &Scope) -> Result<Vec<&'static str>, Halt> {
    let (meta, stored) = (draft.meta, draft.stored()?);
    // An item that lacks a plain key is outside its index, though the field reads as its default.
    for (field, default) in
        meta.defaulted_index_keys().filter(|(field, _)| scope.covers(field.name))
    {
        if stored.get(field.name).is_none_or(Value::is_null) {
            draft.assume_unchanged(field.name, stored);
            draft.push(RawPath::named(field.name), Clause::storing(Some(default)));
        }
    }
    let mut stale = Vec::new();
    for key in meta.derived_keys.iter().filter(|key| scope.covers(key.name)) {
        let value = value_of(draft, key)?;
        stale.extend(
            (!dynamic::equal_or_absent(value.as_ref(), stored.get(key.name)))
                .then_some((key, value)),
        );
    }
    // An item that lacks one of an index's keys is outside it, so the other does no harm.
    if draft.op.clauses.is_empty() && stale.iter().all(|(_, value)| value.is_none()) {
        let is_inside = |index: &IndexMeta| index.keys().all(|key| stored.contains_key(key.name));
        stale.retain(|(key, _)| key.users.iter().any(|(index, _)| is_inside(index)));
    }
    let is_rewritten = |key: &DerivedKey| {
        stored.contains_key(key.name) && scope.rewritten.contains(key.name) && !holds_a_field(key)
    };
    // Unless each `key_only` field is where the code says, it may be in the key that would be rewritten.
    let mut are_in_place = true;
    if stale.iter().any(|(key, _)| is_rewritten(key)) {
        for key in meta.derived_keys.iter().filter(|key| holds_a_field(key)) {
            are_in_place &=
                dynamic::equal_or_absent(value_of(draft, key)?.as_ref(), stored.get(key.name));
        }
    }
    let mut left = Vec::new();
    for (key, value) in stale {
        if !stored.contains_key(key.name) || are_in_place && is_rewritten(key) {
            draft.assume_unchanged(key.name, stored);
            draft.push(RawPath::named(key.name), Clause::storing(value));
        } else {
            left.push(key.name);
        }
    }
    Ok(left)
}

fn holds_a_field(key: &DerivedKey) -> bool {
    key.users.iter().filter_map(|(_, key)| key.template()).any(|template| template.is_parsed)
}

/// An item's index attributes that are not what its fields render.
pub(crate) struct Stale {
    pub(crate) repairable: Vec<String>,
    pub(crate) left: Vec<&'static str>,
}

pub(crate) fn stale_index_keys(
    meta: &'static EntityMeta,
    item: &Attributes,
    scope: &Arc<Scope>,
) -> Result<Stale> {
    let intent = Intent::new(meta, PrimaryKey(Vec::new()), Verb::Repair(scope.clone()));
    let mut draft = Draft::new(
        &intent,
        Context {
            now: &|| Moment { seconds: 0, nanos: 0 },
            draw: &|| 0,
            has_company: false,
            has_one_try: false,
        },
    );
    draft.stored = Some(item);
    let left = match add_allowed(&mut draft, scope)
        .and_then(|left| limits::check(&draft).map(|()| left))
    {
        Err(Halt::Refused(error)) => return Err(error.in_entity(meta.name)),
        left => left.unwrap_or_default(),
    };
    Ok(Stale {
        repairable: draft.op.clauses.iter().map(|(path, _)| path.attribute().to_owned()).collect(),
        left,
    })
}
