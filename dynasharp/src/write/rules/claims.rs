//! A unique value changes hands only together with its claim. This says which claims an operation
//! takes and releases; [`settle`](crate::write::settle) makes operations of them.

use super::{Draft, Halt, Ruling, expiry, presence};
use crate::entity::Expiry;
use crate::expr::Test;
use crate::value::{Attributes, dynamic};
use crate::write::claim::{Claim, Transfer};
use crate::write::{Overwrite, Verb};

/// DynamoDB refuses a request whose clock is over 15 minutes off, either way. So nobody can count an
/// item as expired while a request that saw it this far from its TTL can still arrive.
const SAFE_SECONDS: i64 = 30 * 60;

#[inline]
pub(super) fn transfer(draft: &mut Draft<'_>) -> Ruling {
    if draft.meta.rules.uniques.is_empty() {
        return Ok(());
    }
    match draft.intent.verb {
        Verb::Reclaim(unique) => {
            let stored = draft.stored()?;
            let claim = Claim::of(draft.meta, unique, stored)?.ok_or(Halt::Unchanged)?;
            claim.evidence.keys().for_each(|name| draft.assume_unchanged(name, stored));
            draft.op.transfers.push(Transfer::Take(claim));
            Ok(())
        }
        _ if draft.intent.is_entitys_write() => follow_fields(draft),
        _ => Ok(()),
    }
}

fn follow_fields(draft: &mut Draft<'_>) -> Ruling {
    let (meta, intent) = (draft.meta, draft.intent);
    let names = meta.attributes_of(meta.rules.unique_sources());
    let mut changes = Vec::with_capacity(names.len());
    for name in &names {
        changes.extend(draft.written(name)?.map(|value| (*name, value)));
    }
    let is_assured = keeps_clear_of_expiry(draft)?;
    if matches!(intent.verb, Verb::Upsert(_))
        && !meta.rules.uniques.iter().all(|unique| unique.is_sparse())
    {
        draft.assume(presence::exists(draft));
    }
    if changes.is_empty() && is_assured {
        return Ok(());
    }
    let changed = |mut item: Attributes| {
        for (name, value) in &changes {
            drop(match value {
                Some(value) => item.insert((*name).to_owned(), value.clone()),
                None => item.remove(*name),
            });
        }
        item
    };

    // `None` for no item. Where the stored one is not known, the likeliest is taken, under a guard.
    let before: Option<Attributes> = match (draft.stored, &intent.verb) {
        (Some(stored), _) => (!draft.is_absent).then(|| {
            names
                .iter()
                .filter_map(|name| Some(((*name).to_owned(), stored.get(*name)?.clone())))
                .collect()
        }),
        (None, Verb::Put(put)) if put.overwrite == Overwrite::Never || put.version == Some(0) => {
            None
        }
        (None, _) if draft.context.has_one_try => return Err(Halt::Read),
        (None, Verb::Put(_)) => Some(changed(Attributes::new())),
        (None, _) => Some(*intent.guess.clone().ok_or(Halt::Read)?),
    };
    let held = before.as_ref().map_or_else(Vec::new, |item| Claim::held_by(meta, item));
    match &before {
        Some(item) => names.iter().for_each(|name| draft.assume_unchanged(name, item)),
        None => draft.assume(presence::exists(draft).negated()),
    }
    if !held.is_empty() {
        draft.assume(presence::exists(draft));
    }
    let wanted = match intent.verb {
        Verb::Delete => Vec::new(),
        _ => Claim::wanted_by(meta, &changed(before.unwrap_or_default()))?,
    };

    let is_held = |new: &Claim| {
        is_assured
            && held.iter().any(|old| {
                old.text == new.text && dynamic::equal_items(&old.evidence, &new.evidence)
            })
    };
    let released = held.iter().filter(|old| wanted.iter().all(|new| new.text != old.text));
    draft.op.transfers.extend(released.map(|old| Transfer::Release(old.text.clone())));
    draft.op.transfers.extend(wanted.into_iter().filter(|new| !is_held(new)).map(Transfer::Take));
    Ok(())
}

/// An expired item's values are free for others to take. So a write that could bring one back to life
/// takes its claims anew, unless a guard shows that its TTL is well ahead or stays as it is.
fn keeps_clear_of_expiry(draft: &mut Draft<'_>) -> Result<bool, Halt> {
    let Some(ttl) = draft.meta.ttl.filter(|_| draft.stores()) else { return Ok(true) };
    let Some(new) = draft.written(ttl.name)? else { return Ok(true) };
    let soon = Expiry { now: draft.now().seconds.saturating_add(SAFE_SECONDS) };
    let is_near = expiry::test(ttl.name, soon)
        .or(expiry::test(ttl.name, Expiry { now: draft.now().seconds }));
    let is_clear = is_near.negated().or(Test::unchanged(ttl.name, new.as_ref()));
    let is_assured = draft.stored.is_none_or(|stored| is_clear.holds(stored));
    if is_assured && presence::needed(draft.intent) != Some(false) {
        draft.assume(is_clear);
    }
    Ok(is_assured)
}
