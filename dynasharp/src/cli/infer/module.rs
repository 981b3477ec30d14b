//! The whole module: what holds for the table, and then its structs.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use super::entity::{self, Table};
use super::kinds::{Kind, Sorter};
use super::leaves::integer;
use super::names::{Names, snake};
use super::sample::Sample;
use super::source::{Struct, comments};
use super::templates::Source;
use super::types::Types;
use crate::admin::dead_ttl;
use crate::cli::design::{Design, IndexDesign};
use crate::entity::{Expiry, Item, auxiliary};
use crate::error::BoxError;
use crate::value::Moment;

/// The times that every time type holds, which milliseconds are beyond.
const TTL_SECONDS: std::ops::Range<i128> = 0..100_000_000_000;

/// In the order in which rustfmt has them.
const IMPORTS: [(&str, &[&str]); 6] = [
    ("std::collections", &["BTreeMap", "BTreeSet"]),
    ("dynasharp::convert", &["EpochMillis", "EpochSeconds", "NumberAsString", "UpperUuid"]),
    (
        "dynasharp",
        &["AttributeValue", "DynamoEntity", "DynamoEntitySet", "DynamoValue", "Item", "Number"],
    ),
    ("jiff", &["Timestamp"]),
    ("jiff::civil", &["Date", "DateTime"]),
    ("uuid", &["Uuid"]),
];

pub(super) fn write(
    Sample { mut design, mut items, is_partial }: Sample,
) -> Result<String, BoxError> {
    let count = items.len();
    let mut notes = vec![match is_partial {
        true => format!(
            "Inferred from a sample of {count} items. Check it with `audit`, or infer with --all."
        ),
        false => format!("Inferred from all {count} items."),
    }];
    items.retain(|item| {
        !design.key.names().next().is_some_and(|key| auxiliary::is_marked(item, key))
    });
    if items.is_empty() {
        return Err("there are no items to infer entities from".into());
    }
    if items.len() < count {
        notes.push("The table has claims, receipts or leases. Declare its `unique` constraints before you write.".to_owned());
    }
    notes.extend(
        design
            .vector_indexes
            .iter()
            .map(|name| format!("The vector index {name:?} is not declared.")),
    );
    notes.extend(drop_unfit_indexes(&mut design, &items));
    notes.extend(check_ttl(&mut design, &items));

    let sorter = Sorter::new(&design, &items);
    let kinds = sorter.kinds(&items);
    let is_unused = |index: &&IndexDesign| {
        kinds.iter().flat_map(|kind| &kind.indexes).all(|own| own.name != index.name)
    };
    notes.extend(
        design
            .indexes
            .iter()
            .filter(is_unused)
            .map(|index| format!("No item is in the index {:?}.", index.name)),
    );

    let mut types = Types { names: Names::of_types(), structs: Vec::new() };
    let wanted = Vec::from_iter(kinds.iter().map(|kind| name_of(kind, &design)));
    let name =
        |(kind, own): (&Kind<'_>, &String)| match wanted.iter().filter(|name| *name == own).count()
        {
            2.. if kind.tag.is_none() => {
                let mut labels = Vec::from_iter(table_labels(kind, &design).map(snake));
                labels.dedup();
                types.names.type_name(&labels.join(" "))
            }
            _ => types.names.type_name(own),
        };
    let names = Vec::from_iter(kinds.iter().zip(&wanted).map(name));
    let mut labels: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (kind, name) in kinds.iter().zip(&names) {
        table_labels(kind, &design)
            .for_each(|label| labels.entry(label).or_default().push(snake(name)));
    }
    let table = Table { design: &design, discriminator: sorter.discriminator, labels };
    let mut structs = Vec::from_iter(
        kinds
            .iter()
            .zip(&names)
            .map(|(kind, name)| entity::write(&table, kind, name.clone(), &mut types)),
    );
    structs.extend(types.structs.into_iter().map(|(_, nested)| nested));

    let imports = imports(&structs);
    let needed = Vec::from_iter(
        ["jiff", "uuid"].into_iter().filter(|name| imports.contains(&format!("use {name}::"))),
    );
    notes.extend((!needed.is_empty()).then(|| {
        format!("It needs these crates, and dynasharp's features for them: {}.", needed.join(", "))
    }));
    let variants = String::from_iter(names.iter().map(|name| format!("    {name}({name}),\n")));
    let set = format!(
        "#[derive(Clone, Debug, PartialEq, DynamoEntitySet)]\npub enum Entities {{\n{variants}}}\n"
    );
    let parts =
        [comments(&notes, ""), imports, set].into_iter().chain(structs.iter().map(Struct::text));
    Ok(Vec::from_iter(parts).join("\n"))
}

/// Items from before an index was added can hold what it would refuse.
fn drop_unfit_indexes(design: &mut Design, items: &[Item]) -> Vec<String> {
    let mut notes = Vec::new();
    design.indexes.retain(|IndexDesign { name, key, .. }| {
        let is_named = (3..=252).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
        let fits = is_named && items.iter().all(|item| key.misfit(item).is_none());
        notes.extend((!fits).then(|| format!("The index {name:?} is not declared, since its name or some items' keys are not valid for one.")));
        fits
    });
    notes
}

fn check_ttl(design: &mut Design, items: &[Item]) -> Vec<String> {
    let Some(name) = design.ttl.clone() else { return Vec::new() };
    let values =
        || items.iter().filter_map(|item| item.get(&name)).filter(|value| !value.is_null());
    if design.key.names().any(|key| key == name)
        || !values().all(|value| integer(value).is_some_and(|time| TTL_SECONDS.contains(&time)))
    {
        design.ttl = None;
        return vec![format!(
            "The TTL {name:?} is not declared, since it is a key or not always whole seconds."
        )];
    }
    let expiry = Expiry { now: Moment::from_system(SystemTime::now()).seconds };
    let dead = values().filter_map(|value| dead_ttl(value, expiry)).count();
    Vec::from_iter(
        (dead > 0).then(|| format!("audit: {dead} have a TTL that will never take effect")),
    )
}

fn table_labels<'a>(kind: &'a Kind<'_>, design: &'a Design) -> impl Iterator<Item = &'a str> {
    let parts = design.key.names().filter_map(|name| kind.keys.templates.get(name)).flatten();
    parts
        .filter(|part| part.slot.is_none() && !snake(&part.literal).is_empty())
        .map(|part| part.literal.as_str())
}

/// By its discriminator, or else by the last label in its key.
fn name_of(kind: &Kind<'_>, design: &Design) -> String {
    let is_vague = |label: &&str| {
        ["meta", "metadata", "info", "details", "data", "a"].contains(&&*snake(label))
    };
    let label = table_labels(kind, design).filter(|label| !is_vague(label)).last();
    let stored_id = || {
        let parts = design.key.names().filter_map(|name| kind.keys.templates.get(name)).flatten();
        let slots = parts.filter_map(|part| {
            if let Some((Source::Stored(name), _)) = part.slot { Some(name) } else { None }
        });
        design
            .key
            .names()
            .chain(slots)
            .filter_map(|name| snake(name).strip_suffix("_id").map(str::to_owned))
            .last()
    };
    kind.tag.or(label).map(snake).or_else(stored_id).unwrap_or_default()
}

fn imports(structs: &[Struct]) -> String {
    let types = structs.iter().flat_map(|each| &each.fields).map(|field| &field.ty);
    let texts = types.flat_map(|ty| [Some(&ty.rust), ty.option.as_ref()]).flatten();
    let used = texts.flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric()));
    let used: BTreeSet<&str> =
        used.chain(structs.iter().map(|each| each.derive)).chain(["DynamoEntitySet"]).collect();
    let line = |(path, names): (&str, &[&str])| {
        let gap = if path.starts_with("std") { "\n" } else { "" };
        match Vec::from_iter(names.iter().copied().filter(|name| used.contains(name)))[..] {
            [] => String::new(),
            [name] => format!("use {path}::{name};\n{gap}"),
            ref names => format!("use {path}::{{{}}};\n{gap}", names.join(", ")),
        }
    };
    IMPORTS.into_iter().map(line).collect()
}
