//! An update's actions, in range and under parents that exist. DynamoDB does each under a guard
//! where it can be trusted to; the others are worked out here from the stored item.

use super::{Draft, Ruling};
use crate::error::Result;
use crate::expr::{Action, Change, Clause, RawPath, Step, apply, check_overlaps};
use crate::value::Attributes;

const MAX_GUARDED_ACTIONS: usize = 32;

#[inline]
pub(super) fn add_own(draft: &mut Draft<'_>) -> Ruling {
    let actions = draft.intent.actions();
    if actions.is_empty() {
        return Ok(());
    }
    let shares_a_set = check_overlaps(actions)?;
    draft.op.clauses.reserve(actions.len() + draft.meta.derived_keys.len());
    add_some(draft, actions, shares_a_set)
}

/// No other rule may write the attributes of these actions.
pub(super) fn add(draft: &mut Draft<'_>, actions: &[Action]) -> Ruling {
    add_some(draft, actions, false)
}

fn add_some(draft: &mut Draft<'_>, actions: &[Action], shares_a_set: bool) -> Ruling {
    // The attributes whose new value must be worked out here.
    let mut local: Vec<&str> = Vec::new();
    let are_crowded = actions.iter().map(|action| action.own_guards().max(1)).sum::<usize>()
        > MAX_GUARDED_ACTIONS;
    for action in actions {
        // One guard on the whole attribute fits in a condition where one for each path would not.
        let is_crowded = are_crowded && action.own_guards() > 0;
        let overflows =
            action.may_overflow() && draft.stored.is_some_and(|item| action.overflows(item));
        draft.op.may_overflow |= action.may_overflow() && !overflows;
        let is_shared = shares_a_set
            && actions.iter().filter(|other| action.edits_one_set_with(other)).count() > 1;
        let is_trusted = !(is_crowded
            || overflows
            || is_shared
            || draft.foresees_item()
            || hides_a_key(draft, action)
            || escapes_a_rule(draft, action));
        match action
            .on_server()
            .filter(|(_, guard)| is_trusted && draft.stored.is_none_or(|item| guard.holds(item)))
        {
            Some((clause, guard)) => {
                draft.push(action.path.clone(), clause);
                draft.assume(guard);
            }
            None => local.push(action.path.attribute()),
        }
    }
    if local.is_empty() {
        return Ok(());
    }
    let stored = draft.stored()?;
    local.sort_unstable();
    local.dedup();
    draft.op.clauses.retain(|(path, _)| local.binary_search(&path.attribute()).is_err());
    for name in local {
        let own: Vec<_> = actions.iter().filter(|action| action.path.attribute() == name).collect();
        work_out(draft, &own, stored)?;
    }
    Ok(())
}

/// Whether an index key needs a result that only DynamoDB would know.
fn hides_a_key(draft: &Draft<'_>, action: &Action) -> bool {
    let (meta, name) = (draft.meta, action.path.attribute());
    match action.change {
        Change::Set(_) | Change::Remove if action.path.depth() == 1 => false,
        Change::Fill(_) if draft.intent.given(name).is_some() => false,
        _ => match meta.source_bit(name) {
            0 => false,
            source => source & meta.derived_key_sources() & !meta.exact_key_sources() != 0,
        },
    }
}

/// Whether a declared rule needs a result that only DynamoDB would know.
#[inline]
fn escapes_a_rule(draft: &Draft<'_>, action: &Action) -> bool {
    let (meta, name) = (draft.meta, action.path.attribute());
    if meta.rules.is_empty() {
        return false;
    }
    let rule = meta.rules.fields.iter().find(|rule| rule.field.name == name);
    let is_unique = meta.source_bit(name) & meta.rules.unique_sources() != 0;
    let moves_expiry =
        !meta.rules.uniques.is_empty() && meta.ttl.is_some_and(|ttl| ttl.name == name);
    match (&action.change, action.path.depth()) {
        (Change::Set(_) | Change::Remove | Change::Fill(_), 1) => false,
        (Change::SetIfAbsent(_), 1) => is_unique || rule.is_some_and(|rule| rule.is_immutable),
        _ => is_unique || moves_expiry || rule.is_some(),
    }
}

/// Applies all actions on one attribute here, and writes the result if nothing has changed since.
fn work_out(draft: &mut Draft<'_>, actions: &[&Action], stored: &Attributes) -> Result<()> {
    fn spellings(step: &Step) -> impl Iterator<Item = &str> {
        step.place().into_iter().chain(step.aliases().iter().copied())
    }
    let (root, name) = (&actions[0].path.root, actions[0].path.attribute());
    let own = spellings(root).filter_map(|name| Some((name.to_owned(), stored.get(name)?.clone())));
    let mut after: Attributes = own.collect();
    apply(actions, stored, &mut after)?;
    let operands =
        actions.iter().flat_map(|action| action.operands()).filter(|path| path.attribute() != name);
    for name in operands.map(|path| &path.root).chain([root]).flat_map(spellings) {
        draft.assume_unchanged(name, stored);
    }
    for alias in root.aliases().iter().filter(|alias| stored.contains_key(**alias)) {
        draft.push(RawPath::named(alias), Clause::Remove);
    }
    draft.push(RawPath::new(root.clone()), Clause::storing(after.remove(name)));
    Ok(())
}
