//! The rules that span attributes. Those about types are the compiler's: see `metadata`.

use quote::ToTokens;

use super::model::{Case, Entity, Index, Key, Unique, distinct};
use crate::errors::Errors;
use crate::field::Storage;

pub fn entity(entity: &Entity<'_>, errors: &mut Errors) {
    let rules = [
        attribute_names,
        managed_fields,
        key_only_fields,
        index_names,
        index_sizes,
        shared_attributes,
        predicates,
        key_style,
        uniques,
        vector_indexes,
    ];
    rules.iter().for_each(|rule| rule(entity, errors));
}

/// Templates and the discriminator are stored under names that nothing else has.
fn attribute_names(entity: &Entity<'_>, errors: &mut Errors) {
    let field_named = |name: &String| {
        entity
            .record
            .fields
            .iter()
            .find(|f| f.has_codec() && (f.stored == *name || f.aliases.contains(name)))
    };
    let mut seen = Vec::new();
    for Key { attribute, at, .. } in entity.all_keys().filter(|key| !key.is_plain()) {
        if let Some(field) = field_named(attribute).filter(|_| !seen.contains(&attribute)) {
            errors.add(at, format!("this key and `{}` are both stored as `{attribute}`; `rename` the field or the key's attribute", field.ident));
        }
        seen.push(attribute);
    }
    if let Some(((attribute, _), entry)) =
        entity.discriminator.as_ref().zip(entity.options.all("discriminator").next())
        && (field_named(attribute).is_some() || seen.contains(&attribute))
    {
        errors.add(&entry.name, format!("the discriminator's attribute `{attribute}` is taken; choose another with `discriminator_attribute`"));
    }
    let mut taken: Vec<_> = entity.own_attributes().into_iter().cloned().collect();
    for (name, _) in &entity.constants {
        if field_named(&name.value()).is_some() || taken.contains(&name.value()) {
            errors.add(name, "the entity stores something else under this name; drop the constant, or rename the other");
        }
        taken.push(name.value());
    }
    let index_keys =
        entity.indexes.iter().map(|index| index.keys().chain(index.filters()).collect::<Vec<_>>());
    for keys in std::iter::once(entity.table_keys().collect()).chain(index_keys) {
        let repeats = keys.iter().enumerate().filter(|(at, key)| {
            keys[..*at].iter().any(|earlier| earlier.attribute == key.attribute)
        });
        repeats.for_each(|(_, key)| {
            errors.add(&key.at, format!("`{}` is in this key twice", key.attribute))
        });
    }
    for key in entity.all_keys().filter(|key| key.is_plain()) {
        let field = entity.field(entity.fields_of(std::iter::once(key))[0]);
        if field.storage == Storage::KeyOnly || !field.aliases.is_empty() {
            errors.add(&key.at, format!("a plain key is the field's one attribute, so `{}` can have no `alias` or `key_only`; use a template", field.ident));
        }
    }
    if entity.sources().len() > 64 {
        errors.add(&entity.record.owner.input.ident, "at most 64 fields can feed an entity's keys");
    }
}

/// The version changes with each write, and we choose the stamps, so no caller could name the key.
fn managed_fields(entity: &Entity<'_>, errors: &mut Errors) {
    let field = |input: Option<usize>| input.map(|input| entity.inputs[input].fields[0]);
    let uses = |key: &Key, field| entity.fields_of(std::iter::once(key)).contains(&field);
    if let Some(version) = field(entity.version) {
        let name = &entity.field(version).ident;
        match entity.all_keys().find(|key| uses(key, version)) {
            Some(key) => errors.add(
                &key.at,
                format!("the version `{name}` changes with every write, so it cannot be in a key"),
            ),
            None if entity.when_fields().any(|field| field == version) => {
                errors.add(name, "the version changes with every write, so `when` cannot use it")
            }
            None => {}
        }
    }
    for stamp in [field(entity.created_at), field(entity.updated_at)].into_iter().flatten() {
        if let Some(key) = entity.table_keys().find(|key| uses(key, stamp)) {
            errors.add(
                &key.at,
                format!(
                    "`{}` is stamped when the item is written, so it cannot be in the table's key",
                    entity.field(stamp).ident
                ),
            );
        }
    }
}

fn key_only_fields(entity: &Entity<'_>, errors: &mut Errors) {
    for (position, field) in entity
        .record
        .fields
        .iter()
        .enumerate()
        .filter(|(_, field)| field.storage == Storage::KeyOnly)
    {
        let is_held = entity.table_keys().any(|key| entity.holds_exactly(key, position))
            || entity.indexes_holding(position).next().is_some();
        let reason = if is_held
            || entity.fields_of(entity.all_keys().filter(|key| key.is_plain())).contains(&position)
        {
            continue;
        } else if entity.all_keys().any(|key| entity.holds_exactly(key, position)) {
            "its index is sparse, and an item outside it would lose the value"
        } else if entity.style.case != Case::Kept {
            "`key_case` changes it"
        } else if entity.fields_of(entity.all_keys()).contains(&position) {
            "the keys hold it only in a lossy format, in part, or through a function"
        } else {
            "no key template holds it"
        };
        errors.add(
            &field.ident,
            format!("`{}` cannot be `key_only`: {reason}; store the field", field.ident),
        );
    }
}

fn index_names(entity: &Entity<'_>, errors: &mut Errors) {
    let layout = |index: &Index| {
        (
            index.is_global,
            index.partition.len(),
            index.keys().map(|key| key.attribute.clone()).collect::<Vec<_>>(),
        )
    };
    for (position, index) in entity.indexes.iter().enumerate() {
        let earlier = &entity.indexes[..position];
        let problem = match earlier.iter().find(|other| other.name == index.name) {
            _ if earlier.iter().any(|other| other.method == index.method) => {
                format!("the index `{}` is declared twice", index.method)
            }
            Some(other) if other.when.is_none() || index.when.is_none() => {
                format!(
                    "`{}` is named `{}` too; declarations can share an index only if each has a `when`",
                    other.method, index.name
                )
            }
            Some(other) if layout(other) != layout(index) => format!(
                "`{}` shares the index `{}`, so it needs the same key attributes",
                other.method, index.name
            ),
            _ => continue,
        };
        errors.add(&index.method, problem);
    }
}

fn uniques(entity: &Entity<'_>, errors: &mut Errors) {
    let managed = [entity.version, entity.created_at, entity.updated_at].into_iter().flatten();
    let managed: Vec<_> = managed.map(|input| entity.inputs[input].fields[0]).collect();
    for (position, Unique { method, key }) in entity.uniques.iter().enumerate() {
        let earlier = entity.uniques[..position].iter().map(|unique| &unique.method);
        if earlier
            .chain(entity.indexes.iter().map(|index| &index.method))
            .any(|other| other == method)
        {
            errors.add(
                method,
                format!("`{method}` names an index or a constraint already; choose another name"),
            );
        }
        let fields = entity.fields_of(std::iter::once(key));
        if let Some(field) = fields.into_iter().find(|field| managed.contains(field)) {
            let name = &entity.field(field).ident;
            errors.add(&key.at, format!("`{name}` is set by each write, not by you, so it cannot be unique; take it out of the key"));
        }
    }
}

fn vector_indexes(entity: &Entity<'_>, errors: &mut Errors) {
    let declared = entity.indexes.iter().filter_map(|index| Some((index, index.vector.as_ref()?)));
    for (position, (index, vector)) in declared.enumerate() {
        if position == 5 {
            errors.add(&index.method, "a table has at most 5 vector indexes; drop one, or move the vector to a table of its own");
        }
        if let Some(filter) = vector.filters.get(18) {
            errors.add(
                &filter.at,
                "a vector index has at most 18 filters; test the rest on the hits",
            );
        }
        let filters = vector
            .filters
            .iter()
            .map(|key| (entity.fields_of(std::iter::once(key))[0], key.at.clone()));
        for (field, at) in filters.chain([(vector.field, vector.at.to_token_stream())]) {
            let field = entity.field(field);
            if field.storage == Storage::KeyOnly || !field.aliases.is_empty() {
                errors.add(at, format!("a vector index reads one attribute for each field, so `{}` can have no `alias` or `key_only`", field.ident));
            }
        }
    }
}

fn index_sizes(entity: &Entity<'_>, errors: &mut Errors) {
    let locals = || entity.indexes.iter().filter(|index| !index.is_global);
    if let Some(sixth) = distinct(locals().map(|index| &index.name))
        .get(5)
        .and_then(|name| locals().find(|index| index.name == **name))
    {
        errors.add(&sixth.method, "a table has at most 5 local indexes; make this one global");
    }
    for index in &entity.indexes {
        if !index.is_global && entity.sort.is_none() {
            errors.add(
                &index.method,
                "a local index needs a table with a sort key; make this one global",
            );
        }
        match (index.is_global, index.partition.get(4).or(index.sort.get(4)), index.sort.get(1)) {
            (true, Some(key), _) => {
                errors.add(&key.at, "a key has at most 4 partition and 4 sort attributes")
            }
            (false, _, Some(key)) => errors.add(
                &key.at,
                "only a global index has keys of several attributes; join the fields in a template",
            ),
            _ => {}
        }
    }
}

/// An attribute holds one value, so all who share it need one template, unless `when` chooses.
fn shared_attributes(entity: &Entity<'_>, errors: &mut Errors) {
    let mut earlier: Vec<(Option<&String>, &Key)> =
        entity.table_keys().map(|key| (None, key)).collect();
    for index in &entity.indexes {
        for key in index.keys().filter(|key| !key.is_plain()) {
            let clashes = |(owner, other): &(Option<&String>, &Key)| {
                other.attribute == key.attribute
                    && !other.is_plain()
                    && other.form != key.form
                    && *owner != Some(&index.name)
            };
            if earlier.iter().any(clashes) {
                errors.add(&key.at, format!("`{}` holds another template already; repeat that one, or choose another attribute", key.attribute));
            }
            earlier.push((Some(&index.name), key));
        }
    }
}

/// `key_case` changes templates alone, so with none it would silently do nothing.
fn key_style(entity: &Entity<'_>, errors: &mut Errors) {
    entity.options.flag("may_share_keys", errors);
    if let Some(entry) =
        entity.options.all("key_case").next().filter(|_| entity.all_keys().all(Key::is_plain))
    {
        errors.add(&entry.name, "`key_case` changes templates, and a plain key is stored as it is; write the key as `\"{field}\"`");
    }
}

/// An item leaves an index by losing an attribute, so the index needs one of its own.
fn predicates(entity: &Entity<'_>, errors: &mut Errors) {
    for index in entity.indexes.iter().filter(|index| index.when.is_some()) {
        let others = || {
            entity.table_keys().chain(
                entity
                    .indexes
                    .iter()
                    .filter(|other| other.name != index.name)
                    .flat_map(Index::keys),
            )
        };
        if !index
            .keys()
            .any(|key| !key.is_plain() && others().all(|other| other.attribute != key.attribute))
        {
            errors.add(&index.method, "an index with `when` needs a templated key of its own, such as `\"{field}\"`, to leave out of other items");
        }
    }
}
