//! A version names one state of one item. Every write advances it, and the first is drawn at random,
//! so that it does not come round again after a delete, an expiry or a bulk load.

use super::{Draft, Ruling};
use crate::entity::EntityMeta;
use crate::error::{Error, ErrorKind};
use crate::expr::{Arg, Clause, Comparator, RawPath, Test};
use crate::key::Input;
use crate::value::{Attributes, Math, Number, dynamic};
use crate::write::{Operation, Overwrite, Verb};

/// This leaves room to count on in other mappers' 32-bit fields.
const FIRST_VERSIONS_END: u32 = 1 << 30;

pub(crate) fn first(random: u32) -> i128 {
    i128::from(random % FIRST_VERSIONS_END).max(1)
}

fn number(version: i128) -> Arg {
    Arg::number(Number::try_from(version).unwrap_or_default())
}

fn path(meta: &EntityMeta, input: &Input) -> RawPath {
    RawPath::field(meta.field_of(input))
}

fn is(meta: &EntityMeta, input: &Input, version: i128) -> Test {
    let is_expected = |stored| Test::Compare(stored, Comparator::Eq, number(version)).folded();
    Test::reading(path(meta, input), version == 0, is_expected)
}

/// An item with no version has version 0.
fn of(meta: &EntityMeta, item: &Attributes) -> i128 {
    let stored = meta.version.and_then(|input| item.get(meta.field_of(input).name));
    stored.and_then(dynamic::number).and_then(|version| version.scaled(0)).unwrap_or(0)
}

fn max(input: &Input) -> i128 {
    if let Math::Bounded { max, .. } = input.form.math { max } else { 0 }
}

#[inline]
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

/// Gives the stored version, on which the operation is then guarded.
pub(super) fn assume_unchanged(draft: &mut Draft<'_>, stored: &Attributes) -> i128 {
    let version = of(draft.meta, stored);
    if let Some(input) = draft.meta.version.filter(|_| draft.op.checked_version.is_none()) {
        draft.assume(is(draft.meta, input, version));
        draft.op.checked_version = Some(version);
    }
    version
}

fn start(draft: &mut Draft<'_>) -> i128 {
    draft.op.draws_version = draft.meta.first_version.is_none();
    draft.meta.first_version.map_or_else(|| first((draft.context.draw)()), i128::from)
}

#[inline]
pub(super) fn add(draft: &mut Draft<'_>) -> Ruling {
    let Some(input) = draft.meta.version.filter(|_| draft.stores()) else { return Ok(()) };
    let path = path(draft.meta, input);
    let current = match (&draft.intent.verb, draft.op.checked_version) {
        (_, Some(version)) => version,
        (Verb::Put(put), _) if put.overwrite == Overwrite::Never => 0,
        (Verb::Put(put), _) => match draft.meta.first_version {
            Some(_) => put.version.unwrap_or(0),
            // Whatever a batch replaces, its sender cannot know, so each attempt draws its own.
            None => return Ok(()),
        },
        _ => {
            // DynamoDB counts on, unless the version is 0, NULL, or at its maximum.
            let counted = Test::Between(Arg::Path(path.clone()), number(1), number(max(input) - 1));
            let counts = Test::not_exists(path.clone()).or(counted);
            if !draft.foresees_item() && draft.stored.is_none_or(|item| counts.holds(item)) {
                let (default, amount) = (number(start(draft) - 1), number(1));
                draft.push(
                    path.clone(),
                    Clause::Offset { source: path, default, amount, subtracts_source: false },
                );
                draft.assume(counts);
                return Ok(());
            }
            assume_unchanged(draft, draft.stored()?)
        }
    };
    if current >= max(input) {
        return Err(
            Error::new(ErrorKind::OutOfRange, "the version is at its type's maximum").into()
        );
    }
    let version = if current == 0 { start(draft) } else { current + 1 };
    draft.push(path, Clause::Set(number(version)));
    draft.op.version = Some(version);
    Ok(())
}

impl Operation {
    /// The version that it is guarded on, if that cannot come round again.
    pub(super) fn unique_version(&self, meta: &EntityMeta) -> Option<i128> {
        self.checked_version.filter(|version| *version != 0 && meta.first_version.is_none())
    }

    /// Whether the item has left the version that the operation needs, for good.
    pub(crate) fn can_no_longer_pass(
        &self,
        meta: &EntityMeta,
        stored: Option<&Attributes>,
    ) -> bool {
        self.unique_version(meta)
            .is_some_and(|needed| stored.is_none_or(|item| of(meta, item) > needed))
    }

    /// Whether a read can tell that the operation was applied.
    pub(crate) fn leaves_proof(&self) -> bool {
        self.draws_version && self.version.is_some()
    }

    /// Whether the item holds what no other request can have written.
    pub(crate) fn is_proven_by(&self, meta: &EntityMeta, item: &Attributes) -> bool {
        self.leaves_proof() && self.version == Some(of(meta, item))
    }
}
