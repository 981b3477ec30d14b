//! An update's actions as clauses, with the index keys, version and stamps that follow from them.

use super::Write;
use crate::entity::{Derived, EntityMeta, Loaded, MAX_ITEM_SIZE, bits};
use crate::error::{Error, ErrorKind, Result};
use crate::expr::{Action, Arg, Change, Clause, RawPath, Step, Term, Test, apply, check_overlaps};
use crate::key::{Fields, Input};
use crate::value::{AttributeType, Attributes, Literal, Number, Value, dynamic};

type Clauses = Vec<(RawPath, Clause)>;

const MAX_GUARDED_ACTIONS: usize = 32;

#[derive(Clone, Default)]
pub(crate) struct Changes {
    pub(crate) actions: Vec<Action>,
    pub(crate) creates: bool,
    /// For an upsert, the key's fields as attributes.
    key_fields: Vec<Action>,
    /// Stored values that the caller vouches for.
    pub(crate) given: Vec<(&'static str, Literal)>,
    pub(crate) no_reads: bool,
}

fn field_path(meta: &EntityMeta, source: usize) -> RawPath {
    RawPath::new(Step::Field(meta.sources[source].field))
}

fn set(path: RawPath, value: Option<impl Into<Literal>>) -> (RawPath, Clause) {
    (path, value.map_or(Clause::Remove, |value| Clause::Set(Arg::literal(value))))
}

impl Changes {
    pub(super) fn upsert(meta: &EntityMeta, key: &dyn Fields) -> Result<Self> {
        let is_attribute = |source: &usize| {
            let field = meta.sources[*source].field;
            !field.key_only && meta.table_keys().all(|key| key.name != field.name)
        };
        let fill = |source: usize| {
            let field =
                key.source(source).ok_or_else(|| Error::request("the key lacks a field"))?;
            Ok(Action::new(
                field_path(meta, source),
                Change::Fill(meta.sources[source].codec.store(field)?.into()),
            ))
        };
        let key_fields =
            bits(meta.table_key_sources()).filter(is_attribute).map(fill).collect::<Result<_>>()?;
        Ok(Self { creates: true, key_fields, ..Self::default() })
    }

    /// The actions that we add: the version, the stamps, and what a created item needs.
    fn implied(&self, write: &Write) -> Result<Vec<Action>> {
        let meta = write.meta;
        let path = |input: &Input| field_path(meta, input.field.unwrap_or_default());
        let mut implied = self.key_fields.clone();
        if let Some(input) = meta.version {
            implied.push(Action::new(
                path(input),
                match write.expected_version {
                    Some(version) => {
                        Change::Set(Literal::Number(input.next_version(version)?.try_into()?))
                    }
                    None => Change::Sum {
                        left: Term::Field(path(input)),
                        subtracts: false,
                        right: Term::Number(Number::from(1)),
                        math: &input.form.math,
                        // Worked out here only for a stored NULL, or a version at its maximum.
                        fits: |version| version == Number::from(1),
                    },
                },
            ));
        }
        let created_at = meta.created_at.filter(|_| self.creates);
        if meta.updated_at.or(created_at).is_some() {
            let now = write.table.client().transport.now();
            for (input, change) in [
                (meta.updated_at, Change::Set as fn(Literal) -> Change),
                (created_at, Change::SetIfAbsent),
            ] {
                let Some(input) = input else { continue };
                implied
                    .push(Action::new(path(input), change(Literal::of_scalar(&input.stamp(now))?)));
            }
        }
        if self.creates {
            self.complete(meta, &mut implied)?;
        }
        Ok(implied)
    }

    /// Adds what a `put` would write for the fields that no action names.
    fn complete(&self, meta: &EntityMeta, implied: &mut Vec<Action>) -> Result<()> {
        let mut lacking = Vec::new();
        for field in meta.record.all_fields() {
            let in_key = meta
                .source_of(field.name)
                .is_some_and(|source| meta.table_key_sources() & 1 << source != 0);
            let mut own = self
                .actions
                .iter()
                .chain(implied.iter())
                .filter(|action| action.path.attribute() == field.name);
            let depth = own.next().map(|action| action.path.depth());
            match (depth, (field.missing)()) {
                _ if in_key || field.form.omissible => {}
                (None, Some(default)) => implied.push(Action::new(
                    RawPath::new(Step::Field(field)),
                    Change::Fill(default.into()),
                )),
                (None | Some(2..), None) => lacking.push(field.name),
                _ => {}
            }
        }
        if !lacking.is_empty() {
            let names = lacking.join("`, `");
            return Err(Error::request(format!(
                "an upsert may create the item, so it must set `{names}`"
            )));
        }
        if let Some((name, value)) = meta.discriminator {
            implied
                .push(Action::new(RawPath::named(name), Change::Set(Literal::Text(value.into()))));
        }
        Ok(())
    }

    /// The item that an upsert makes from nothing.
    pub(super) fn fresh_item(&self, write: &Write) -> Result<Attributes> {
        let implied = self.implied(write)?;
        let actions: Vec<&Action> = self.actions.iter().chain(&implied).collect();
        let mut item = write.key.to_attributes();
        apply(&actions, &Attributes::new(), &mut item)?;
        let meta = write.meta;
        let mut loaded = Loaded::default();
        for source in bits(meta.derived_key_sources()) {
            match item.get(meta.sources[source].field.name) {
                Some(value) => loaded.load(meta, source, Some(value))?,
                None => drop(loaded.load_stored(meta, source, &item)?),
            }
        }
        item.retain(|name, _| meta.record.field(name).is_none_or(|field| !field.key_only));
        item.iter().try_for_each(|(name, value)| {
            check_attribute(meta, name, AttributeType::of(value), dynamic::size(value))
        })?;
        for key in meta.derived_keys {
            item.extend(key.value(&loaded)?.map(|value| (key.name.to_owned(), value)));
        }
        Ok(item)
    }

    /// The clauses, with the assumptions behind them added to `guards`. `None` if they depend on
    /// the stored item and that is not known.
    pub(super) fn clauses(
        &self,
        write: &Write,
        stored: Option<&Attributes>,
        guards: &mut Vec<Test>,
    ) -> Result<Option<Clauses>> {
        let meta = write.meta;
        check_overlaps(&self.actions)?;
        let implied = self.implied(write)?;
        let actions = || self.actions.iter().chain(&implied);
        let bit = |name: &str| meta.source_of(name).map_or(0_u64, |source| 1 << source);
        let touched = actions().fold(0, |mask, action| mask | bit(action.path.attribute()));
        let affected =
            || meta.derived_keys.iter().filter(|key| self.creates || key.sources() & touched != 0);
        let wanted = affected().fold(0, |mask, key| mask | key.sources());
        let from_key = meta.exact_key_sources();
        let vouched = self.given.iter().fold(0, |mask, (name, _)| mask | bit(name));

        let mut loaded = Loaded::default();
        let mut clauses =
            Clauses::with_capacity(self.actions.len() + implied.len() + meta.index_keys.len());
        // The attributes whose new value must be worked out here.
        let mut local: Vec<&str> = Vec::new();
        for action in actions() {
            let name = action.path.attribute();
            let feeds = bit(name) & wanted & !from_key;
            let new_value = match &action.change {
                Change::Set(value) if action.path.depth() == 1 => Some(Some(value)),
                Change::Remove if action.path.depth() == 1 => Some(None),
                _ => None,
            };
            let is_settled = feeds == 0
                || new_value.is_some()
                || (matches!(action.change, Change::Fill(_)) && feeds & vouched != 0);
            // One guard on the whole attribute fits in a condition where one for each path would not.
            let is_crowded = self.actions.len() > MAX_GUARDED_ACTIONS
                && action.path.depth() > 1
                && !action.needs_only_its_parent();
            match action.on_server().filter(|(_, guard)| {
                is_settled && !is_crowded && stored.is_none_or(|item| guard.holds(item))
            }) {
                Some((clause, guard)) => {
                    if let Some((source, value)) = bits(feeds).next().zip(new_value) {
                        loaded.load_literal(meta, source, value)?;
                    }
                    clauses.push((action.path.clone(), clause));
                    guard.add_to(guards);
                }
                None => local.push(name),
            }
        }
        if !local.is_empty() {
            let Some(stored) = stored else { return Ok(None) };
            local.sort_unstable();
            local.dedup();
            clauses.retain(|(path, _)| !local.contains(&path.attribute()));
            for name in local {
                let own: Vec<&Action> =
                    actions().filter(|action| action.path.attribute() == name).collect();
                let value = work_out(&own, stored, &mut clauses, guards)?;
                bits(bit(name) & wanted & !from_key)
                    .try_for_each(|source| loaded.load(meta, source, value.as_ref()))?;
            }
        }
        clauses.retain(|(path, _)| !matches!(path.root, Step::Field(field) if field.key_only));
        for (path, clause) in &clauses {
            if let Clause::Set(Arg::Literal(value)) | Clause::SetIfAbsent(Arg::Literal(value)) =
                clause
            {
                check_attribute(meta, path.attribute(), value.attribute_type(), value.size())?;
            }
        }

        for key in affected() {
            let value = loop {
                let needs = match key.derive(&loaded, loaded.known())? {
                    Derived::Absent => break None,
                    Derived::Rendered(key) => break Some(key.value(&loaded)?),
                    Derived::Needs(needs) => needs,
                };
                // Those at hand go first, since they may settle it without a read.
                let at_hand = needs & (from_key | vouched);
                for source in bits(if at_hand == 0 { needs } else { at_hand }) {
                    let field = meta.sources[source].field;
                    if from_key & 1 << source != 0 {
                        loaded.load_from_key(meta, source, &write.key)?;
                    } else if let Some((_, value)) =
                        self.given.iter().find(|(name, _)| *name == field.name)
                    {
                        loaded.load_literal(meta, source, Some(value))?;
                    } else {
                        let Some(stored) = stored else { return Ok(None) };
                        let names = loaded.load_stored(meta, source, stored)?;
                        guards.extend(
                            names.into_iter().map(|name| Test::unchanged(name, stored.get(name))),
                        );
                    }
                }
            };
            clauses.push(set(RawPath::named(key.name), value));
        }
        Ok(Some(clauses))
    }

    pub(crate) fn read_required() -> Error {
        Error::new(
            ErrorKind::ReadRequired,
            "the update depends on stored values; pass the other fields of its index keys with `given`, or allow the read",
        )
    }
}

/// Applies all actions on one attribute here, and writes the result if nothing has changed since.
fn work_out(
    actions: &[&Action],
    stored: &Attributes,
    clauses: &mut Clauses,
    guards: &mut Vec<Test>,
) -> Result<Option<Value>> {
    let root = &actions[0].path.root;
    let name = actions[0].path.attribute();
    let spellings = |step: &'_ Step| -> Vec<String> {
        step.place().into_iter().chain(step.aliases().iter().copied()).map(str::to_owned).collect()
    };
    let mut after: Attributes = spellings(root)
        .into_iter()
        .filter_map(|name| Some((name.clone(), stored.get(&name)?.clone())))
        .collect();
    apply(actions, stored, &mut after)?;
    let operands =
        actions.iter().flat_map(|action| action.operands()).filter(|path| path.attribute() != name);
    for name in operands.map(|path| &path.root).chain([root]).flat_map(spellings) {
        guards.push(Test::unchanged(&name, stored.get(&name)));
    }
    let old_names = root.aliases().iter().filter(|alias| stored.contains_key(**alias));
    clauses.extend(old_names.map(|alias| (RawPath::named(alias), Clause::Remove)));
    let value = after.remove(name);
    clauses.push(set(RawPath::new(root.clone()), value.clone()));
    Ok(value)
}

/// Refuses what DynamoDB would: a bad plain index key, or a value larger than any item.
fn check_attribute(
    meta: &EntityMeta,
    name: &str,
    tag: Option<AttributeType>,
    size: usize,
) -> Result<()> {
    if size > MAX_ITEM_SIZE {
        return Err(
            Error::value("the value is over DynamoDB's limit of 400 KB for an item").in_field(name)
        );
    }
    match meta.index_keys.iter().find(|key| key.name == name) {
        Some(key) => key.check_stored(tag, size),
        None => Ok(()),
    }
}

/// The clauses that make a stored item's derived index keys right, and the guard that they need.
pub(crate) fn repair_index_keys(meta: &EntityMeta, item: &Attributes) -> Result<(Clauses, Test)> {
    let (mut loaded, mut clauses, mut guard) = (Loaded::default(), Clauses::new(), Test::TRUE);
    for source in bits(meta.derived_key_sources()) {
        let names = loaded.load_stored(meta, source, item)?;
        guard = guard
            .and(Test::all(names.into_iter().map(|name| Test::unchanged(name, item.get(name)))));
    }
    for key in meta.derived_keys {
        let value = key.value(&loaded)?;
        if !dynamic::equal_or_absent(value.as_ref(), item.get(key.name)) {
            clauses.push(set(RawPath::named(key.name), value));
        }
    }
    for (field, default) in meta.defaulted_index_keys() {
        let stored = item.get(field.name);
        if stored.is_none_or(Value::is_null) {
            check_attribute(
                meta,
                field.name,
                AttributeType::of(&default),
                dynamic::size(&default),
            )?;
            guard = guard.and(Test::unchanged(field.name, stored));
            clauses.push(set(RawPath::named(field.name), Some(default)));
        }
    }
    Ok((clauses, guard))
}
