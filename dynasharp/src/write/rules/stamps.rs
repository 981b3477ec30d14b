//! `updated_at` is the time of the last write, and `created_at` that of the first.

use super::{Draft, Ruling, actions};
use crate::error::Result;
use crate::expr::{Action, Change, Clause, RawPath, Test};
use crate::key::Input;
use crate::value::{Class, Literal, Moment, Scalar, TimeStyle};
use crate::write::{Overwrite, Verb};

/// `time` in the stored form of this stamp.
pub(crate) fn stamp(input: &Input, time: Moment) -> Result<Scalar<'static>> {
    match (input.form.class, input.at) {
        (Class::Epoch { per_second }, _) => Ok(Scalar::integer(time.ticks(per_second))),
        (Class::Time(style @ TimeStyle::Declared(declared)), None) => {
            Ok(Scalar::Time(declared.format.rounded(time), style))
        }
        (Class::Time(TimeStyle::Utc), _) | (_, None) => Ok(Scalar::Time(time, TimeStyle::Utc)),
        (_, Some(converted)) => converted(time).map_err(|error| error.in_field(input.name)),
    }
}

fn is_unset(input: &Input, time: &Scalar<'_>) -> bool {
    *time == Scalar::Absent
        || stamp(input, Moment { seconds: 0, nanos: 0 }).is_ok_and(|epoch| epoch == *time)
}

fn write(
    draft: &mut Draft<'_>,
    input: &Input,
    time: &Scalar<'_>,
    change: fn(Literal) -> Change,
) -> Ruling {
    let (path, time) = (RawPath::field(draft.meta.field_of(input)), Literal::of_scalar(time)?);
    match draft.intent.verb {
        Verb::Put(_) => draft.push(path, Clause::storing(Some(time))),
        _ => actions::add(draft, &[Action::new(path, change(time))])?,
    }
    Ok(())
}

#[inline]
pub(super) fn add(draft: &mut Draft<'_>) -> Ruling {
    if let Some(input) = draft.meta.updated_at.filter(|_| draft.stores()) {
        let now = stamp(input, draft.now())?;
        write(draft, input, &now, Change::Set)?;
    }
    let Some(input) = draft.meta.created_at else { return Ok(()) };
    let now = stamp(input, draft.now())?;
    match &draft.intent.verb {
        Verb::Put(put) if put.overwrite != Overwrite::Never => {
            match put.created_at.as_deref().filter(|time| !is_unset(input, time)) {
                Some(given) => write(draft, input, given, Change::Set),
                None if put.overwrite == Overwrite::Own => keep_stored(draft, input, &now),
                None => write(draft, input, &now, Change::Set),
            }
        }
        Verb::Put(_) | Verb::Upsert(_) => write(draft, input, &now, Change::SetIfAbsent),
        _ => Ok(()),
    }
}

/// A put cannot leave an attribute as it is. So it assumes that there is none, and otherwise copies it.
fn keep_stored(draft: &mut Draft<'_>, input: &Input, now: &Scalar<'_>) -> Ruling {
    let field = draft.meta.field_of(input);
    for name in field.names() {
        draft.assume(Test::unchanged(name, draft.stored.and_then(|item| item.get(name))));
    }
    match draft.stored.and_then(|item| field.stored(item)).filter(|time| !time.is_null()) {
        Some(time) => draft.push(RawPath::field(field), Clause::storing(Some(time.clone()))),
        None => write(draft, input, now, Change::Set)?,
    }
    Ok(())
}
