//! Every write advances the version, and one that expects a version needs it.

use super::{Draft, Ruling, actions};
use crate::entity::EntityMeta;
use crate::error::{Error, ErrorKind, Result};
use crate::expr::{Action, Arg, Change, Clause, Comparator, RawPath, Term, Test};
use crate::key::Input;
use crate::value::{Attributes, Literal, Math, Number, dynamic};
use crate::write::Verb;

fn is(meta: &EntityMeta, input: &Input, version: i128) -> Test {
    let expected = Arg::number(Number::try_from(version).unwrap_or_default());
    let is_expected = |stored| Test::Compare(stored, Comparator::Eq, expected.clone()).folded();
    Test::reading(RawPath::field(meta.field_of(input)), version == 0, is_expected)
}

/// An item with no version has version 0.
fn of(meta: &EntityMeta, input: &Input, item: &Attributes) -> i128 {
    let stored = item.get(meta.field_of(input).name).and_then(dynamic::number);
    stored.and_then(|version| version.scaled(0)).unwrap_or(0)
}

fn after(input: &Input, version: i128) -> Result<i128> {
    match input.form.math {
        Math::Bounded { max, .. } if version < max => Ok(version + 1),
        _ => Err(Error::new(ErrorKind::OutOfRange, "the version is at its type's maximum")),
    }
}

pub(super) fn require(draft: &mut Draft<'_>) {
    let Some((input, version)) = draft.meta.version.zip(draft.intent.expected_version) else {
        return;
    };
    let message = match version {
        0 => {
            "the stored version is not the expected one: 0 stands for a new item, so keep the version that each write returns"
        }
        _ => "the stored version is not the expected one",
    };
    draft.require(is(draft.meta, input, version), ErrorKind::VersionConflict, message);
    draft.op.checked_version = Some(version);
}

pub(super) fn add(draft: &mut Draft<'_>) -> Ruling {
    let Some(input) = draft.meta.version.filter(|_| draft.stores()) else { return Ok(()) };
    let path = RawPath::field(draft.meta.field_of(input));
    let current = match &draft.intent.verb {
        Verb::Put(put) => put.version,
        Verb::Modify => {
            let version = of(draft.meta, input, draft.stored()?);
            draft.assume(is(draft.meta, input, version));
            draft.op.checked_version = Some(version);
            Some(version)
        }
        _ => draft.op.checked_version,
    };
    let Some(current) = current else {
        let change = Change::Sum {
            left: Term::Field(path.clone()),
            subtracts: false,
            right: Term::Number(Number::from(1)),
            math: &input.form.math,
            // Worked out here only for a stored NULL, or a version at its maximum.
            fits: |version| version == Number::from(1),
        };
        return actions::add(draft, &[Action::new(path, change)]);
    };
    let version = after(input, current)?;
    draft.push(path, Clause::storing(Some(Literal::Number(version.try_into()?))));
    draft.op.version = Some(version);
    Ok(())
}
