//! A write that was decided on a whole item goes ahead only if all that it saw is still there.

use super::{Draft, Ruling, presence};
use crate::entity::EntityMeta;
use crate::error::Error;
use crate::expr::{MAX_EXPRESSION, Test};
use crate::value::Attributes;

/// The guards of other rules lengthen the expression, and the update its placeholders.
const ROOM: usize = MAX_EXPRESSION - 256;

/// The attributes that the entity is read from, but for those that its key fixes.
fn read_by<'a>(meta: &EntityMeta, stored: &'a Attributes) -> Vec<&'a str> {
    let mut names: Vec<&str> = Vec::new();
    for field in meta.record.all_fields() {
        match meta.source_of(field.name) {
            Some(source) if meta.exact_key_sources() & 1 << source != 0 => {}
            Some(source) if field.key_only => {
                names.extend(meta.homes_of(source).map(|(name, ..)| name))
            }
            _ => field.names().for_each(|name| names.push(name)),
        }
    }
    let is_extra = |name: &&str| meta.record.has_extra && !meta.models(name);
    names.extend(stored.keys().map(String::as_str).filter(is_extra));
    names.sort_unstable();
    names.dedup();
    names
}

#[inline]
pub(super) fn guard(draft: &mut Draft<'_>) -> Ruling {
    if !draft.foresees_item() || draft.starts_afresh() {
        return Ok(());
    }
    let (meta, stored) = (draft.meta, draft.stored()?);
    let exists = presence::exists(draft);
    if draft.is_absent {
        draft.assume(exists.negated());
        return Ok(());
    }
    draft.op.rests_on_item = true;
    let names = read_by(meta, stored);
    let seen = Test::all(names.iter().map(|name| Test::unchanged(name, stored.get(*name))));
    if meta.version.is_some() && !seen.fits_beside_others() {
        // The version vouches for the rest, as far as all writers advance it.
        let is_written =
            |name: &&&str| draft.op.clauses.iter().any(|(path, _)| path.attribute() == **name);
        let written: Vec<_> = names.iter().filter(is_written).collect();
        written.into_iter().for_each(|name| draft.assume_unchanged(name, stored));
        super::version::assume_unchanged(draft, stored);
    } else if seen.text_len() > ROOM {
        let message = "the item has more attributes than one condition can guard; add a `#[dynamo(version)]` field";
        return Err(Error::request(message).into());
    } else {
        // An attribute that is still there shows that the item is, and DynamoDB counts each test.
        draft.op.guards.retain(|guard| !guard.test.repeats(&exists));
        draft.assume(if names.iter().any(|name| stored.contains_key(*name)) {
            seen
        } else {
            exists.and(seen)
        });
    }
    Ok(())
}
