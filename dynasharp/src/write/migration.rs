//! What a migration makes of one stored item.

use std::sync::Arc;

use super::claim::{Claim, Transfer};
use super::{Intent, Kind, Verb, merge, rules};
use crate::entity::{EntityMeta, Expiry, Loaded};
use crate::error::{Error, ErrorKind, Result};
use crate::expr::Test;
use crate::value::dynamic::{self, equal, equal_or_absent};
use crate::value::{Attributes, Class, Literal, Moment, Scalar, Shape, Value};

/// One item's part in a migration, all worked out beforehand.
pub(crate) struct Rewrite {
    pub(super) kind: Kind,
    /// What it sets, and with `None` removes.
    pub(super) changes: Vec<(String, Option<Value>)>,
    pub(super) transfers: Vec<Transfer>,
}

/// A stored item, as the old struct encodes it, and as the new one does.
pub(crate) struct Conversion<'a> {
    pub(crate) old: &'static EntityMeta,
    pub(crate) new: &'static EntityMeta,
    pub(crate) stored: &'a Attributes,
    pub(crate) before: Attributes,
    pub(crate) after: Attributes,
    /// What the new struct encodes an item as once it has read it, whatever its key's spelling.
    pub(crate) reread: super::intent::Reread,
}

impl Conversion<'_> {
    /// The new item, with all that the old struct did not see, and its version as it was.
    pub(crate) fn item(mut self) -> Result<Attributes> {
        self.keep_created_at()?;
        self.keep_newer_fields()?;
        let Self { old, new, stored, before, after, reread } = self;
        let version = new.version.map(|input| new.name_of(input));
        let is_dropped = |name: &str| match old.models(name) {
            true => {
                new.created_at.is_some()
                    || old.created_at.is_none_or(|input| old.name_of(input) != name)
            }
            // The closure can drop an `extra` attribute only where it could have kept it.
            false => old.record.has_extra && new.record.has_extra,
        };
        let mut item = stored.clone();
        item.retain(|name, _| !is_dropped(name));
        for (name, value) in after.iter().filter(|(name, _)| Some(&***name) != version) {
            // A field that was only renamed keeps what its maps hold beyond their types.
            let renamed = || {
                dynamic::sorted(&before)
                    .find(|(was, held)| !after.contains_key(*was) && equal(held, value))
            };
            let origin = before
                .get_key_value(name)
                .or_else(renamed)
                .filter(|_| value.is_m() || value.is_l());
            let origin = origin.and_then(|(was, held)| Some((old.record.field(was)?, held)));
            let merged =
                match origin.and_then(|(field, was)| Some((field, field.stored(stored)?, was))) {
                    Some((field, held, was)) => merge::value((field.shape)(), held, was, value)
                        .map_err(|error| error.in_field(name))?,
                    None => value.clone(),
                };
            item.insert(name.clone(), merged);
        }
        let stored_version = old
            .version
            .map(|input| old.name_of(input))
            .or(version)
            .and_then(|name| stored.get(name));
        item.extend(
            version.zip(stored_version).map(|(name, value)| (name.to_owned(), value.clone())),
        );

        // The new struct may not accept a spelling that the old one did.
        let (read, shape) = (reread(&item).unwrap_or_default(), Shape::Record(new.record));
        for (name, value) in after.iter().filter(|(_, value)| value.is_m() || value.is_l()) {
            if read.get(name).is_none_or(|read| !shape.of_entry(name).same(read, value)) {
                item.insert(name.clone(), value.clone());
            }
        }
        reread(&item).map_err(|error| {
            error.causing(ErrorKind::InvalidValue, "the new item would not decode")
        })?;
        Ok(item)
    }

    /// Where the stored time's form is unknown to us, the closure has converted it.
    fn keep_created_at(&mut self) -> Result<()> {
        let Some((old, new)) = self.old.created_at.zip(self.new.created_at) else { return Ok(()) };
        let fields = Loaded::from_item(self.old, old.sources, self.stored)?;
        let time = match (old.read(&fields)?, old.form.class) {
            (Scalar::Time(time, _), _) => Some(time),
            (ticks, Class::Epoch { per_second }) => {
                ticks.to_integer().and_then(|ticks| Moment::from_ticks(ticks, per_second))
            }
            _ => None,
        };
        if let Some(time) = time {
            let time = Literal::of_scalar(&rules::stamp(new, time)?)?.value().into_owned();
            self.after.insert(self.new.name_of(new).to_owned(), time);
            // Index keys can hold the time.
            self.after = (self.reread)(&self.after)?;
        }
        Ok(())
    }

    /// A field that only the new struct has may have been written already, and then wins over the
    /// closure. Unless that has dropped a field, whose value may now be nowhere else.
    fn keep_newer_fields(&mut self) -> Result<()> {
        let Self { old, new, stored, before, after, reread } = self;
        let version = new.version.map(|input| new.name_of(input));
        let is_unseen =
            |name: &str| !old.models(name) && !before.contains_key(name) && Some(name) != version;
        let is_field = |name: &str| {
            before.contains_key(name) || is_unseen(name) && new.record.field(name).is_some()
        };
        let (mut kept, mut clash) = (after.clone(), None);
        for (name, value) in kept.iter_mut().filter(|(name, _)| is_field(name)) {
            if take_unseen(stored.get(name), before.get(name), value) {
                clash = Some(name.clone());
            }
        }
        let is_kept = |(name, was): (&String, &Value)| {
            old.record.field(name).is_none()
                || old.managed_fields().any(|input| old.name_of(input) == name)
                || has_entries_of(after.get(name), was)
        };
        if let Some(kept) =
            clash.as_ref().filter(|_| before.iter().all(is_kept)).and_then(|_| reread(&kept).ok())
        {
            (*after, clash) = (kept, None);
        }
        let differs = |(name, value): &(&String, &Value)| {
            is_unseen(name)
                && stored.get(*name).is_some_and(|held| !held.is_null() && !equal(held, value))
                && new.record.field(name).is_none()
        };
        let message = "the item has a value here already, which the old struct does not read; give it that field";
        let clash = clash.or_else(|| after.iter().find(differs).map(|(name, _)| name.clone()));
        clash.map_or(Ok(()), |name| Err(Error::value(message).in_field(&name)))
    }
}

/// Replaces what `after` has in the places that only `stored` had. Tells whether that changed it.
fn take_unseen(stored: Option<&Value>, before: Option<&Value>, after: &mut Value) -> bool {
    match (stored, before, after) {
        (Some(held), None, after) if !held.is_null() && !equal(held, after) => {
            *after = held.clone();
            true
        }
        (Some(Value::M(held)), Some(Value::M(was)), Value::M(after)) => {
            after.iter_mut().fold(false, |any, (name, entry)| {
                take_unseen(held.get(name), was.get(name), entry) | any
            })
        }
        (Some(Value::L(held)), Some(Value::L(was)), Value::L(after))
            if was.len() == after.len() =>
        {
            after.iter_mut().enumerate().fold(false, |any, (at, element)| {
                take_unseen(held.get(at), was.get(at), element) | any
            })
        }
        _ => false,
    }
}

/// Whether a value is still there, with every entry of its maps.
fn has_entries_of(after: Option<&Value>, before: &Value) -> bool {
    match (after, before) {
        (Some(Value::M(after)), Value::M(was)) => {
            was.iter().all(|(name, was)| has_entries_of(after.get(name), was))
        }
        (Some(Value::L(after)), Value::L(was)) => {
            was.iter().enumerate().all(|(at, was)| has_entries_of(after.get(at), was))
        }
        (after, _) => after.is_some(),
    }
}

/// What replaces a `stored` item with `item`, if that is still as it was seen: an update, or where
/// the key changes a delete and a put.
pub(crate) fn intents(
    (old, stored): (&'static EntityMeta, &Attributes),
    (new, mut item): (&'static EntityMeta, Attributes),
    expiry: Expiry,
    random: u32,
) -> Result<Vec<Intent>> {
    if let Some(name) = new.version.map(|input| new.name_of(input)) {
        let version =
            item.get(name).and_then(dynamic::number).and_then(|version| version.scaled(0));
        let first = || new.first_version.map_or_else(|| rules::first_version(random), i128::from);
        let next =
            version.filter(|version| *version != 0).map_or_else(first, |version| version + 1);
        item.insert(name.to_owned(), Value::N(next.to_string()));
    }
    let (from, to) = (old.stored_key(stored)?, new.stored_key(&item)?);
    new.check_unreserved(&to.0)?;

    let wanted = Claim::wanted_by(new, &item)?;
    let mut released: Vec<_> =
        Claim::held_by(old, stored).into_iter().map(|claim| claim.text).collect();
    released.retain(|text| wanted.iter().all(|claim| claim.text != *text));
    // The old struct need not declare a constraint for its item to own the claim.
    released.extend(wanted.iter().filter(|_| from != to).map(|claim| claim.text.clone()));
    released.sort_unstable();
    released.dedup();
    let (releases, takes) =
        (released.into_iter().map(Transfer::Release), wanted.into_iter().map(Transfer::Take));

    let mut names: Vec<&str> = stored.keys().chain(item.keys()).map(String::as_str).collect();
    names.retain(|name| new.table_key_named(name).is_none());
    names.retain(|name| from != to || !equal_or_absent(stored.get(*name), item.get(*name)));
    names.sort_unstable();
    names.dedup();
    let changes = names.iter().map(|name| ((*name).to_owned(), item.get(*name).cloned())).collect();

    // A writer of the new struct may have got there first, or another program changed its attribute.
    names.extend(new.record.all_fields().iter().map(|field| field.name));
    names.retain(|name| !(old.models(name) || old.record.has_extra && stored.contains_key(*name)));
    names.sort_unstable();
    names.dedup();
    let others = names.into_iter().map(|name| Test::unchanged(name, stored.get(name)));
    let is_live = old.ttl.map(|ttl| rules::expired(ttl.name, expiry).negated());
    let premise = rules::unchanged(old, stored)?.and(Test::all(others.chain(is_live)));

    let intent = |meta, key, kind, changes, transfers, premise: Option<Test>| {
        let verb = Verb::Migrate(Arc::new(Rewrite { kind, changes, transfers }));
        Intent {
            premise: premise.map(Box::new),
            include_expired: true,
            ..Intent::new(meta, key, verb)
        }
    };
    Ok(if from == to {
        vec![intent(new, to, Kind::Update, changes, releases.chain(takes).collect(), Some(premise))]
    } else {
        vec![
            intent(old, from, Kind::Delete, Vec::new(), releases.collect(), Some(premise)),
            intent(new, to, Kind::Put, changes, takes.collect(), None),
        ]
    })
}
