//! `modify` writes what its closure changed, and only if what the closure saw is still there.

use super::{Draft, Halt, Ruling};
use crate::entity::{bits, check_item_size};
use crate::error::Result;
use crate::expr::{Clause, RawPath};
use crate::value::Attributes;
use crate::value::dynamic::{self, equal_items, equal_or_absent};
use crate::write::{Edit, Verb, merge};

pub(super) fn add(
    draft: &mut Draft<'_>,
    edit: &mut dyn FnMut(&Attributes) -> Result<Edit>,
) -> Ruling {
    let Verb::Modify = draft.intent.verb else { return Ok(()) };
    let (meta, stored) = (draft.meta, draft.stored()?);
    let Edit { before, mut after, reread } = edit(stored)?;
    for source in bits(meta.derived_key_sources() & !meta.stamp_sources()) {
        draft.sources.load_stored(meta, source, &after)?;
    }
    for name in meta.managed_fields().map(|input| meta.field_of(input).name) {
        after.remove(name);
        after.extend(before.get(name).map(|value| (name.to_owned(), value.clone())));
    }
    if equal_items(&before, &after) {
        return Err(Halt::Unchanged);
    }
    let merged = merge::item(meta, stored, &before, &after, reread);
    let mut json = Vec::new();
    dynamic::write_item(&merged, &mut json).and_then(|()| check_item_size(&json))?;

    let mut names: Vec<&str> = stored.keys().chain(merged.keys()).map(String::as_str).collect();
    meta.record.each_field(&mut |field| field.names().for_each(|name| names.push(name)));
    names.sort_unstable();
    names.dedup();
    for name in names.into_iter().filter(|name| meta.table_key_named(name).is_none()) {
        let is_derived = meta.derived_keys.iter().any(|key| key.name == name);
        let is_written = !is_derived && !equal_or_absent(stored.get(name), merged.get(name));
        if is_written {
            draft.push(RawPath::untyped(name), Clause::storing(merged.get(name).cloned()));
        }
        // The closure may have read any field, and without a version nothing else vouches for them.
        if is_written || (meta.version.is_none() && (meta.record.has_extra || meta.models(name))) {
            draft.assume_unchanged(name, stored);
        }
    }
    Ok(())
}
