//! Validators run before every write that could break them. A put's have run on the entity itself.

use super::{Draft, Ruling, presence};
use crate::entity::FieldRule;
use crate::expr::{Arg, Clause};
use crate::key::Fields;
use crate::value::dynamic::equal_or_absent;
use crate::write::Verb;

#[inline]
pub(super) fn check(draft: &mut Draft<'_>) -> Ruling {
    let rules = &draft.meta.rules;
    if rules.is_empty() || !draft.stores() || matches!(draft.intent.verb, Verb::Put(_)) {
        return Ok(());
    }
    for rule in rules.fields.iter().filter(|rule| rule.validate.is_some()) {
        check_field(draft, rule)?;
    }
    if let Some(validate) = rules.validate {
        validate(&draft.item_after()?)?;
    }
    Ok(())
}

fn check_field(draft: &mut Draft<'_>, rule: &FieldRule) -> Ruling {
    let (meta, intent, name) = (draft.meta, draft.intent, rule.field.name);
    let is_callers = intent.actions().iter().any(|action| action.path.attribute() == name);
    let in_key = intent.key_fields.iter().find(|(field, _)| *field == name).map(|(_, value)| value);
    if rule.field.key_only && meta.source_bit(name) & meta.table_key_sources() == 0 {
        let value = meta.source_of(name).and_then(|source| draft.sources.source(source));
        let is_written = is_callers || matches!(intent.verb, Verb::Modify);
        let verdict =
            value.filter(|_| is_written).zip(rule.validate).map(|(value, check)| check(value));
        return Ok(verdict.unwrap_or(Ok(()))?);
    }
    if let Some(new) = draft.written(name)?.filter(|_| !rule.field.key_only) {
        let held = draft.stored.filter(|_| !draft.is_absent).map(|item| rule.field.stored(item));
        let is_kept = !is_callers && held.is_some_and(|held| equal_or_absent(held, new.as_ref()));
        return if is_kept { Ok(()) } else { Ok(rule.check(new.as_ref())?) };
    }

    // What is left takes effect only where the attribute, or the item, is new.
    let offered = draft.op.clauses.iter().find_map(|(path, clause)| match clause {
        Clause::SetIfAbsent(Arg::Literal(value)) if path.attribute() == name => Some(value),
        _ => None,
    });
    if offered.is_none() && !matches!(intent.verb, Verb::Upsert(_)) {
        return Ok(());
    }
    match rule.check(offered.or(in_key).map(|value| value.value()).as_deref()) {
        Err(error) if is_callers || draft.starts_afresh() => return Err(error.into()),
        Err(_) => draft.assume(presence::exists(draft)),
        Ok(()) => {}
    }
    Ok(())
}
