//! `modify` writes what its closure changed.

use super::{Draft, Halt, Ruling};
use crate::entity::{bits, check_item_size};
use crate::error::{Details, Error, ErrorKind, Result};
use crate::expr::{Clause, RawPath};
use crate::value::dynamic::{self, equal_or_absent};
use crate::value::{Attributes, Shape};
use crate::write::{Edit, Verb, merge};

#[inline]
pub(super) fn add(
    draft: &mut Draft<'_>,
    edit: &mut dyn FnMut(&Attributes) -> Result<Edit>,
) -> Ruling {
    let Verb::Modify = draft.intent.verb else { return Ok(()) };
    let (meta, stored) = (draft.meta, draft.stored()?);
    let Edit { before, after, reread } = edit(stored)?;
    let differs = |name: &str| !equal_or_absent(before.get(name), after.get(name));
    if meta.version.is_some_and(|input| differs(meta.field_of(input).name)) {
        let message =
            "the closure left another version than the one it was given, as a stale copy would";
        return Err(Error::new(ErrorKind::VersionConflict, message)
            .with(Details::Stored(stored.clone()))
            .into());
    }

    let is_stamp = |name: &str| meta.source_bit(name) & meta.stamp_sources() != 0;
    let mut changed: Vec<&str> = before.keys().chain(after.keys()).map(String::as_str).collect();
    changed.retain(|name| differs(name) && !is_stamp(name));
    changed.sort_unstable();
    changed.dedup();
    // A type's own equality may overlook a change, so it counts only where bytes cannot tell.
    let (shape, again) = (Shape::Record(meta.record), std::cell::LazyCell::new(|| reread(stored)));
    let is_unsteady = |name: &str| {
        again.as_ref().is_ok_and(|again| !equal_or_absent(before.get(name), again.get(name)))
    };
    let is_same = |name: &str, item: &Attributes| {
        item.get(name).zip(after.get(name)).is_some_and(|(a, b)| shape.of_entry(name).same(a, b))
    };
    changed.retain(|name| !(is_same(name, &before) && is_unsteady(name)));
    if changed.is_empty() {
        return Err(Halt::Unchanged);
    }

    let mut merged = stored.clone();
    merge::entries(shape, &mut merged, &before, &after, &changed)?;
    // A `serde` field has aliases and defaults that we cannot see, and that can shine through.
    let read = reread(&merged).unwrap_or_default();
    let unfaithful = changed.iter().filter(|name| !is_same(name, &read) && !is_unsteady(name));
    merged.extend(
        unfaithful.filter_map(|name| Some(((*name).to_owned(), after.get(*name)?.clone()))),
    );
    if read.is_empty() {
        reread(&merged).map_err(|error| {
            error.causing(ErrorKind::InvalidValue, "the changed item would not decode")
        })?;
    }
    let mut json = Vec::new();
    dynamic::write_item(&merged, &mut json)?;
    check_item_size(&json).map_err(|error| meta.hide_extra(error))?;

    for source in bits(meta.derived_key_sources() & !meta.stamp_sources()) {
        draft.sources.load_stored(meta, source, &after)?;
    }
    let removed = dynamic::sorted(stored).filter(|(name, _)| !merged.contains_key(*name));
    for (name, _) in dynamic::sorted(&merged).chain(removed) {
        let is_derived = meta.derived_keys.iter().any(|key| key.name == name);
        if !is_derived && !equal_or_absent(stored.get(name), merged.get(name)) {
            draft.push(RawPath::untyped(name), Clause::storing(merged.get(name).cloned()));
        }
    }
    Ok(())
}
