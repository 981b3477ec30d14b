//! Which changes between two snapshots would strand stored data.

use super::{Entity, Field, Fields, Form, Key, Snapshot};

pub(super) fn snapshots(old: &Snapshot, new: &Snapshot) -> Vec<String> {
    let mut changes = Vec::new();
    for (name, before) in &old.entities {
        // A Rust type's name is not stored, so the same keys under another name are the same entity.
        let renamed = || {
            new.entities.values().find(|after| {
                after.key == before.key && after.discriminator == before.discriminator
            })
        };
        match new.entities.get(name).or_else(renamed) {
            Some(after) => {
                entity(name, before, after, &mut changes);
                // A plan sees only the table, which has such an index already.
                let is_joined = |index: &&String| {
                    !before.indexes.contains_key(*index)
                        && after.indexes[*index][0].vector.is_none()
                        && old.entities.values().any(|other| other.indexes.contains_key(*index))
                };
                let advise = |index| {
                    format!(
                        "`{name}` joined the existing index `{index}`, and its stored items lack the keys: run a backfill"
                    )
                };
                changes.extend(after.indexes.keys().filter(is_joined).map(advise));
            }
            None => changes.push(format!(
                "`{name}` is gone, and nothing would read its items: keep it, or delete them first"
            )),
        }
    }
    changes
}

/// Whether two keys are stored alike, where a field may have been renamed with an alias.
fn same_key(before: &[Key], after: &[Key], fields: &Fields) -> bool {
    let respelled = |template: &String| {
        let renames = fields
            .iter()
            .flat_map(|(name, field)| field.aliases.iter().map(move |alias| (alias, name)));
        renames.fold(template.clone(), |template, (alias, name)| {
            template
                .replace(&format!("{{{alias}}}"), &format!("{{{name}}}"))
                .replace(&format!("{{{alias}:"), &format!("{{{name}:"))
        })
    };
    let same = |(a, b): (&Key, &Key)| {
        a.attribute == b.attribute
            && (a.delimiter, a.unescaped, &a.case) == (b.delimiter, b.unescaped, &b.case)
            && a.template.as_ref().map(respelled) == b.template
    };
    before.len() == after.len() && before.iter().zip(after).all(same)
}

fn holds(key: &Key, field: &str) -> bool {
    key.template.as_ref().map_or(key.attribute == field, |template| {
        ['}', ':', '.'].iter().any(|end| template.contains(&format!("{{{field}{end}")))
    })
}

/// An alias lets a variant be read, but not be found by a key that holds its old name.
fn renamed_variants(path: &str, old: &Form, new: &Form, changes: &mut Vec<String>) {
    if old.kind != new.kind && [&old.kind, &new.kind].iter().all(|kind| kind.ends_with("uuid"))
        || old.spelling != new.spelling && old.spelling.is_none()
    {
        changes.push(format!("`{path}` is in a key and is spelled otherwise now, so items with the old spelling would not be found: restore it, unless all have the new one"));
    }
    for (name, before) in &old.fields {
        let Some((now, after)) = successor(&new.fields, name) else { continue };
        if now != name && old.kind.ends_with("enum") {
            changes.push(format!("`{path}.{name}` is in a key, so stored items would not be found as `{now}`: keep its stored name with `#[dynamo(rename = \"{name}\")]`"));
        }
        renamed_variants(&format!("{path}.{name}"), &before.form, &after.form, changes);
    }
}

fn successor<'a>(fields: &'a Fields, name: &String) -> Option<(&'a String, &'a Field)> {
    fields.iter().find(|(new, field)| *new == name || field.aliases.contains(name))
}

fn show(key: &[Key]) -> String {
    let one = |key: &Key| {
        key.template.as_ref().map_or_else(
            || format!("`{}`", key.attribute),
            |template| {
                let escaping = if key.unescaped { " unescaped" } else { "" };
                let case =
                    key.case.iter().map(|case| format!(" in {case} case")).collect::<String>();
                format!("`{} = {template}`{escaping}{case}", key.attribute)
            },
        )
    };
    key.iter().map(one).collect::<Vec<_>>().join(", ")
}

impl Entity {
    fn keys(&self) -> impl Iterator<Item = &Key> {
        self.indexes
            .values()
            .flatten()
            .flat_map(|pattern| {
                pattern.key.iter().chain(pattern.vector.iter().flat_map(|vector| &vector.filters))
            })
            .chain(&self.key)
            .chain(&self.unique)
    }
}

fn entity(name: &str, before: &Entity, after: &Entity, changes: &mut Vec<String>) {
    if !same_key(&before.key, &after.key, &after.fields) {
        let (old, new) = (show(&before.key), show(&after.key));
        changes.push(format!("`{name}`'s key changed from {old} to {new}, so stored items would not be found: restore it (a width such as `{{n:10}}` keeps an integer's), or copy the items to their new keys"));
    }
    if after.discriminator.is_some() && after.discriminator != before.discriminator {
        changes.push(format!("`{name}`'s discriminator is new or changed, and stored items lack it: restore it, or write it into them first"));
    }
    for (constant, _) in before
        .constants
        .iter()
        .filter(|(constant, value)| after.constants.get(*constant) != Some(value))
    {
        changes.push(format!("`{name}`'s constant `{constant}` is gone or changed, so code that relies on it would not know the items that are written now: restore it"));
    }
    if let Some(version) = after.version
        && (before.unversioned || before.fields.get(version).is_none_or(|field| field.required))
    {
        changes.push(format!("`{name}` gained the version `{version}`, which older code neither checks nor advances, so version checks would miss its writes: stop that code before this starts"));
    }
    if let Some(ttl) = after.ttl.as_ref().filter(|ttl| {
        before.ttl.as_ref() != Some(ttl)
            && (before.ttl.is_some() || before.fields.contains_key(*ttl))
    }) {
        changes.push(format!("`{name}`'s TTL is now `{ttl}`, which changes when stored items expire: restore it, or use a new field on a new table"));
    }
    for unique in &after.unique {
        // A constraint's name is not stored.
        let is_same = |old: &Key| {
            let renamed = Key { attribute: unique.attribute.clone(), ..old.clone() };
            same_key(&[renamed], std::slice::from_ref(unique), &after.fields)
        };
        if !before.unique.iter().any(is_same) {
            changes.push(format!("`{name}`'s constraint `{}` is new or changed, and stored items have no claims for it: stop all writers that lack it, then run a backfill", unique.attribute));
        }
    }
    let in_indexes_only = || {
        let is_in_table_key = |field| before.key.iter().any(|key| holds(key, field));
        before
            .fields
            .iter()
            .filter(move |(name, field)| field.key_only && !is_in_table_key(name))
            .map(|(name, _)| name)
    };
    for field in in_indexes_only() {
        let is_kept = |old: &Key| {
            !before.unique.contains(old) && after.keys().any(|new| new.attribute == old.attribute)
        };
        if !before.keys().filter(|key| holds(key, field)).any(is_kept) {
            changes.push(format!("`{name}.{field}` is `key_only`, and the index attributes that hold it are gone or renamed: keep that index until a new one has been backfilled"));
        }
    }
    // A vector index has no attributes of its own, so a change to it is for a plan to find.
    for (index, patterns) in
        after.indexes.iter().filter(|(_, new)| new.iter().all(|pattern| pattern.vector.is_none()))
    {
        let Some(old) = before.indexes.get(index) else { continue };
        let same = |(a, b): (&super::Pattern, &super::Pattern)| {
            a.when == b.when && same_key(&a.key, &b.key, &after.fields)
        };
        if old.len() != patterns.len() || !old.iter().zip(patterns).all(same) {
            let lives_here = |field: &String| {
                old.iter().flat_map(|pattern| &pattern.key).any(|key| holds(key, field))
            };
            let advice = match in_indexes_only().any(lives_here) {
                true => {
                    "restore them, since they hold a `key_only` field, and declare a new index after this one"
                }
                false => "declare a new index, or run a backfill",
            };
            changes.push(format!("`{name}`'s keys in the index `{index}` changed, so stored items have stale ones: {advice}"));
        }
    }

    for (field, old) in
        before.fields.iter().filter(|(field, _)| before.keys().any(|key| holds(key, field)))
    {
        if let Some((_, new)) = successor(&after.fields, field) {
            renamed_variants(&format!("{name}.{field}"), &old.form, &new.form, changes);
        }
    }
    fields(name, &before.fields, &after.fields, changes);
}

fn fields(path: &str, before: &Fields, after: &Fields, changes: &mut Vec<String>) {
    let successor = |name| successor(after, name);
    for (name, old) in before {
        let path = format!("{path}.{name}");
        // A `key_only` field's name is not stored, and the key's own check covers it.
        let Some((_, new)) = successor(name) else {
            changes.extend((!old.key_only).then(|| {
                format!("`{path}` is gone, so its stored values would be ignored and lost: if it was renamed, add `#[dynamo(alias = \"{name}\")]`")
            }));
            continue;
        };
        for alias in old.aliases.iter().filter(|alias| successor(alias).is_none()) {
            changes.push(format!(
                "`{path}` lost the alias `{alias}`: keep it until every item has been written again"
            ));
        }
        if old.key_only && !new.key_only {
            changes.push(format!("`{path}` is no longer `key_only`, and stored items have it only in a key, so a default would replace it: keep `key_only`, or first copy it into an attribute of every item"));
        } else if new.required && !new.key_only && !old.required {
            changes.push(format!("`{path}` is now required, and stored items may lack it: keep it optional, or add `#[dynamo(default)]`"));
        }
        form(&path, &old.form, &new.form, changes);
    }
    let is_new = |name: &String, field: &Field| {
        !before.contains_key(name) && !field.aliases.iter().any(|alias| before.contains_key(alias))
    };
    for (name, _) in after
        .iter()
        .filter(|(name, field)| field.required && !field.key_only && is_new(name, field))
    {
        changes.push(format!("`{path}.{name}` is new and required, so stored items would not decode: make it an `Option`, or add `#[dynamo(default)]`"));
    }
}

fn form(path: &str, old: &Form, new: &Form, changes: &mut Vec<String>) {
    let is_wider = matches!(
        (&*old.kind, &*new.kind),
        ("enum", "open enum")
            | ("N f32", "N f64")
            | ("N integer" | "N f32" | "N f64" | "N decimal", "N")
            | ("S uuid" | "S upper-case uuid" | "S char", "S")
            | ("S uuid" | "S upper-case uuid", "S uuid" | "S upper-case uuid")
    );
    let bounds = |form: &Form| {
        form.range
            .as_ref()
            .and_then(|(min, max)| Some((min.parse::<i128>().ok()?, max.parse::<i128>().ok()?)))
    };
    let is_narrower =
        bounds(old).zip(bounds(new)).is_some_and(|(old, new)| new.0 > old.0 || new.1 < old.1);
    if (old.kind != new.kind && !is_wider) || old.parts.len() != new.parts.len() || is_narrower {
        let how = if is_narrower {
            "holds a narrower range".to_owned()
        } else {
            format!("changed from {} to {}", old.kind, new.kind)
        };
        changes.push(format!("`{path}` {how}, so stored values may not decode: restore the type, keep the stored form with a converter, or add a new field"));
        return;
    }
    // Every time format reads our own spelling too.
    if old.spelling != new.spelling && (old.spelling.is_some() || old.kind.ends_with("enum")) {
        let [was, is] =
            [old, new].map(|form| form.spelling.as_deref().unwrap_or("the default form"));
        changes.push(format!("`{path}` changed from {was} to {is}, so stored values may not decode or be found: restore it, or add a new field"));
    }
    old.parts
        .iter()
        .zip(&new.parts)
        .for_each(|(old, new)| form(&format!("{path}[]"), old, new, changes));
    fields(path, &old.fields, &new.fields, changes);
}
