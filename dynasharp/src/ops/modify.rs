//! `modify`: read, change in Rust, and write back what changed.

use std::collections::HashMap;
use std::marker::PhantomData;

use super::Table;
use super::request::{Session, Settings, settings_methods};
use super::write::returning::Returns;
use super::write::{Known, MAX_RACES, Verb, Write, lost_races, race_pause};
use crate::debug::opaque_debug;
use crate::entity::{DynamoEntity, EntityKey, Managed, key_of, write_item};
use crate::error::{Error, ErrorKind, Result};
use crate::expr::{Arg, Clause, RawPath, Test};
use crate::value::dynamic::{self, equal, equal_or_absent};
use crate::value::{Attributes, Builtin, Codec, Encoder, Value};

impl Table {
    /// Reads an entity, lets `change` edit it, and writes the attributes that changed unless
    /// another writer got there first. Then `change` runs again, on the newer entity.
    pub fn modify<K: EntityKey, F: FnMut(&mut K::Entity)>(
        &self,
        key: K,
        change: F,
    ) -> Modify<K::Entity, F> {
        let write = self.keyed_plan(&key, |_| Ok(Verb::Patch(Vec::new())));
        Modify {
            write,
            change,
            attempts: MAX_RACES,
            settings: Settings::default(),
            entity: PhantomData,
        }
    }
}

/// A read-modify-write.
#[must_use = "a command does nothing until it is sent"]
pub struct Modify<E, F> {
    write: Result<Write>,
    change: F,
    attempts: u32,
    settings: Settings,
    entity: PhantomData<fn() -> E>,
}

opaque_debug!([E, F] Modify<E, F>;);

impl<E: DynamoEntity, F: FnMut(&mut E)> Modify<E, F> {
    settings_methods!();

    /// Gives up with [`Contended`](ErrorKind::Contended) after so many lost races, 100 by default.
    pub fn max_attempts(mut self, attempts: u32) -> Self {
        self.attempts = attempts.max(1);
        self
    }

    /// Treats an item whose TTL has passed as any other.
    pub fn include_expired(mut self) -> Self {
        self.write = self.write.map(|write| Write { include_expired: true, ..write });
        self
    }

    /// Sends the command, and gives the entity as it was stored.
    ///
    /// # Errors
    ///
    /// [`NotFound`](ErrorKind::NotFound) if there is no item, and
    /// [`InvalidRequest`](ErrorKind::InvalidRequest) if the closure changes the table key.
    pub async fn send(mut self) -> Result<E> {
        let write = self.write.clone()?;
        self.run(&write, &self.settings.start()).await.map_err(|error| write.explain(error))
    }

    async fn run(&mut self, target: &Write, session: &Session) -> Result<E> {
        let mut stored = target.read(session).await?;
        for races in 0..self.attempts {
            race_pause(session, races).await;
            let Known::Item(item) = target.admit(stored)? else { break };
            let mut entity = E::from_item(&item)?;
            let (before, mut managed) =
                (entity.to_item()?, Managed::as_given(target.meta, entity.fields())?);
            (self.change)(&mut entity);
            if key_of(target.meta, &entity)? != target.key {
                return Err(Error::request("`modify` cannot change the table key"));
            }
            let encode = |managed: &Managed| {
                Encoder::to_attributes(before.len(), |map| write_item(&entity, managed, map))
            };
            if dynamic::equal_items(&before, &encode(&managed)?) {
                return E::from_item(&item);
            }
            let version = managed.version();
            managed.advance_existing(target.meta, || target.table.client().transport.now())?;
            let after = encode(&managed)?;
            let write =
                Write { expected_version: version, ..patch::<E>(target, &item, &before, &after)? };
            match write.attempt(Returns::Nothing, session).await {
                Ok(_) => return E::from_item(&after),
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::ConditionFailed | ErrorKind::VersionConflict
                    ) =>
                {
                    stored = error.stored_item().cloned();
                }
                Err(error) => return Err(error),
            }
        }
        Err(lost_races())
    }
}

/// The write that takes `stored` from `before` to `after`, which are as the entity encodes them.
fn patch<E: DynamoEntity>(
    target: &Write,
    stored: &Attributes,
    before: &Attributes,
    after: &Attributes,
) -> Result<Write> {
    let meta = target.meta;
    let mut merged = merge_maps(stored, before, after);
    for key in meta.derived_keys {
        merged.remove(key.name);
        merged.extend(
            after.get_key_value(key.name).map(|(name, value)| (name.clone(), value.clone())),
        );
    }
    let changed = |name: &str| !equal_or_absent(before.get(name), after.get(name));
    meta.record.each_field(&mut |field| {
        field
            .aliases
            .iter()
            .filter(|_| changed(field.name))
            .for_each(|alias| drop(merged.remove(*alias)))
    });
    // A nested alias can shine through a merge. Then the changed attributes are written whole.
    if !E::from_item(&merged)
        .and_then(|entity| entity.to_item())
        .is_ok_and(|read| dynamic::equal_items(&read, after))
    {
        merged.extend(
            after
                .iter()
                .filter(|(name, _)| changed(name))
                .map(|(name, value)| (name.clone(), value.clone())),
        );
    }
    let mut json = Vec::new();
    dynamic::write_item(&merged, &mut json).and_then(|()| crate::entity::check_item_size(&json))?;

    let mut names: Vec<&str> = stored.keys().chain(merged.keys()).map(String::as_str).collect();
    meta.record.each_field(&mut |field| field.names().for_each(|name| names.push(name)));
    names.sort_unstable();
    names.dedup();
    let (mut clauses, mut guard) = (Vec::new(), Test::TRUE);
    for name in names.into_iter().filter(|name| meta.table_keys().all(|key| key.name != *name)) {
        let is_written = !equal_or_absent(stored.get(name), merged.get(name));
        if is_written {
            let clause = merged
                .get(name)
                .map_or(Clause::Remove, |value| Clause::Set(Arg::literal(value.clone())));
            clauses.push((RawPath::untyped(name), clause));
        }
        // The closure may have read any field, and without a version nothing else vouches for them.
        if is_written || (meta.version.is_none() && (meta.record.has_extra || meta.models(name))) {
            guard = guard.and(Test::unchanged(name, stored.get(name)));
        }
    }
    Ok(Write { verb: Verb::Patch(clauses), condition: guard, ..target.clone() })
}

/// `stored`, with the differences between `before` and `after`, so that unknown attributes stay.
fn merge_maps(stored: &Attributes, before: &Attributes, after: &Attributes) -> Attributes {
    let mut merged = stored.clone();
    merged.retain(|name, _| after.contains_key(name) || !before.contains_key(name));
    for (name, new) in
        after.iter().filter(|(name, new)| !equal_or_absent(before.get(*name), Some(new)))
    {
        merged.insert(name.clone(), merge(stored.get(name), before.get(name), new));
    }
    merged
}

/// Where each element of a list was before: at an equal one, or else edited in its place, if no
/// element came, went or moved.
fn origins(before: &[Value], after: &[Value]) -> Vec<Option<usize>> {
    let spelling = |value: &Value| {
        let mut json = Vec::new();
        Encoder::to_json(&mut json, 1, |out| Builtin::encode(value, out)).map(|()| json).ok()
    };
    let stayed = |at: usize| before.get(at).zip(after.get(at)).is_some_and(|(a, b)| equal(a, b));
    let mut unclaimed: HashMap<_, Vec<usize>> = HashMap::new();
    for at in (0..before.len()).rev().filter(|at| !stayed(*at)) {
        unclaimed.entry(spelling(&before[at])).or_default().push(at);
    }
    let claim =
        |(at, new)| if stayed(at) { Some(at) } else { unclaimed.get_mut(&spelling(new))?.pop() };
    let origins: Vec<Option<usize>> = after.iter().enumerate().map(claim).collect();
    let in_place = before.len() == after.len()
        && origins.iter().enumerate().all(|(at, origin)| origin.is_none_or(|from| from == at));
    if in_place { (0..after.len()).map(Some).collect() } else { origins }
}

fn merge(stored: Option<&Value>, before: Option<&Value>, after: &Value) -> Value {
    match (stored, before, after) {
        (Some(stored), Some(before), _) if equal(before, after) => stored.clone(),
        (Some(Value::M(stored)), Some(Value::M(before)), Value::M(after)) => {
            Value::M(merge_maps(stored, before, after))
        }
        (Some(Value::L(stored)), Some(Value::L(before)), Value::L(after)) => {
            let element = |(origin, new): (Option<usize>, &Value)| {
                origin.map_or_else(
                    || new.clone(),
                    |from| merge(stored.get(from), before.get(from), new),
                )
            };
            Value::L(origins(before, after).into_iter().zip(after).map(element).collect())
        }
        _ => after.clone(),
    }
}
