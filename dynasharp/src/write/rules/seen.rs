//! A write that was decided on a whole item goes ahead only if all that it saw is still there.

use super::{Draft, Ruling, presence};
use crate::entity::EntityMeta;
use crate::error::{Error, Result};
use crate::expr::{MAX_EXPRESSION, RawPath, Test};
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

/// `None` where that is too much, and the version vouches for them as far as all writers advance it.
fn each_unchanged(meta: &EntityMeta, names: &[&str], stored: &Attributes) -> Result<Option<Test>> {
    let seen = Test::all(names.iter().map(|name| Test::unchanged(name, stored.get(*name))));
    if meta.version.is_some() && !seen.fits_beside_others() {
        return Ok(None);
    }
    if seen.text_len() > ROOM {
        let message = "the item has more attributes than one condition can guard; add a `#[dynamo(version)]` field";
        return Err(Error::request(message).in_entity(meta.name));
    }
    Ok(Some(seen))
}

/// The item is still there, and its entity reads it as it does `stored`.
pub(crate) fn unchanged(meta: &EntityMeta, stored: &Attributes) -> Result<Test> {
    let mut names = read_by(meta, stored);
    names.extend(meta.discriminator.map(|(name, _)| name));
    let version = meta.version.map(|input| meta.name_of(input));
    let by_version = || Test::all(version.map(|name| Test::unchanged(name, stored.get(name))));
    let seen = each_unchanged(meta, &names, stored)?.unwrap_or_else(by_version);
    Ok(Test::exists(RawPath::named(meta.partition.name)).and(seen))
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
    let Some(seen) = each_unchanged(meta, &names, stored)? else {
        let is_written =
            |name: &&&str| draft.op.clauses.iter().any(|(path, _)| path.attribute() == **name);
        let written: Vec<_> = names.iter().filter(is_written).collect();
        written.into_iter().for_each(|name| draft.assume_unchanged(name, stored));
        super::version::assume_unchanged(draft, stored);
        return Ok(());
    };
    // An attribute that is still there shows that the item is, and DynamoDB counts each test.
    draft.op.guards.retain(|guard| !guard.test.repeats(&exists));
    draft.assume(if names.iter().any(|name| stored.contains_key(*name)) {
        seen
    } else {
        exists.and(seen)
    });
    Ok(())
}
