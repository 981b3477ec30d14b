//! An upsert may create its item, so it supplies all that a put would.

use super::{Draft, Ruling, actions};
use crate::error::Error;
use crate::expr::{Action, Change, RawPath};
use crate::write::Verb;

#[inline]
pub(super) fn complete(draft: &mut Draft<'_>) -> Ruling {
    let (intent, meta) = (draft.intent, draft.meta);
    let Verb::Upsert(own) = &intent.verb else { return Ok(()) };
    if meta.record.flattened.iter().any(|record| record.is_enum) {
        return Err(Error::request(
            "an upsert cannot choose a flattened enum's variant; use `put` or `modify`",
        )
        .into());
    }
    let (mut fills, mut lacking) = (Vec::new(), Vec::new());
    for field in meta.record.all_fields() {
        let depth = own
            .iter()
            .find(|action| action.path.attribute() == field.name)
            .map(|action| action.path.depth());
        let value = if meta.table_key_sources() & meta.source_bit(field.name) != 0 {
            let is_attribute = !field.key_only && meta.table_key_named(field.name).is_none();
            let given =
                intent.key_fields.iter().find(|(name, _)| is_attribute && *name == field.name);
            given.map(|(_, value)| value.clone())
        } else if field.form.omissible
            || meta.managed_fields().any(|input| meta.field_of(input).name == field.name)
        {
            None
        } else {
            let default = (field.missing)().filter(|_| !field.form.is_required);
            lacking.extend((default.is_none() && depth != Some(1)).then_some(field.name));
            default.filter(|_| depth.is_none()).map(Into::into)
        };
        fills.extend(value.map(|value| Action::new(RawPath::field(field), Change::Fill(value))));
    }
    if !lacking.is_empty() {
        let names = lacking.join("`, `");
        return Err(Error::request(format!(
            "an upsert may create the item, so it must set `{names}`"
        ))
        .into());
    }
    actions::add(draft, &fills)
}
