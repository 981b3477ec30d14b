//! A page of a table's entities and access patterns.

use std::fmt::Write;

use super::Schema;
use crate::entity::EntityMeta;
use crate::error::Result;
use crate::key::KeyAttribute;

/// Numeric references are text to Markdown, in tables too.
fn text(raw: &str) -> String {
    let escape = |c: char| match c.is_control() || "\\`*_[]<>|&~$@".contains(c) {
        true if c == '_' || c == '*' => format!("\\{c}"),
        true => format!("&#{};", u32::from(c)),
        false => c.to_string(),
    };
    raw.chars().map(escape).collect()
}

/// Mermaid has its own form of numeric reference.
fn label(raw: &str) -> String {
    raw.chars()
        .map(|c| {
            if c.is_alphanumeric() || c == ' ' {
                c.to_string()
            } else {
                format!("#{};", u32::from(c))
            }
        })
        .collect()
}

fn describe(keys: &[&KeyAttribute]) -> String {
    let one = |key: &&KeyAttribute| key.template().map_or(key.name, |template| template.text);
    keys.iter().map(one).collect::<Vec<_>>().join(" + ")
}

struct Pattern {
    entity: usize,
    method: &'static str,
    index: Option<&'static str>,
    partition: String,
    sort: String,
    when: &'static str,
}

fn patterns((entity, meta): (usize, &'static EntityMeta)) -> impl Iterator<Item = Pattern> {
    let table = Pattern {
        entity,
        method: "partition",
        index: None,
        partition: describe(&[meta.partition]),
        sort: describe(meta.sort.as_slice()),
        when: "",
    };
    std::iter::once(table).chain(meta.indexes.iter().map(move |index| Pattern {
        entity,
        method: index.method,
        index: Some(index.name),
        partition: describe(index.partition),
        sort: index.vector.map_or_else(
            || describe(index.sort),
            |vector| {
                let filters =
                    vector.filters.iter().map(|filter| format!(", filter {}", filter.name));
                format!(
                    "nearest {} by {}{}",
                    vector.field.name,
                    vector.distance.name(),
                    String::from_iter(filters)
                )
            },
        ),
        when: index.when.map_or("", |when| when.text),
    }))
}

impl Schema {
    /// A Markdown page of the entities and their access patterns, with a Mermaid diagram.
    ///
    /// # Errors
    ///
    /// If the schema is not valid.
    pub fn to_markdown(&self, table: &str) -> Result<String> {
        let layout = self.layout(None)?;
        let patterns: Vec<Pattern> = self.entities().enumerate().flat_map(patterns).collect();
        let name = |entity: usize| self.members[entity].entity.name;
        let mut page = String::new();
        let mut line =
            |line: String| writeln!(page, "{line}").expect("writing to a string cannot fail");

        line(format!(
            "# Table {}\n\n```mermaid\nflowchart LR\n  table[(\"{}\")]",
            text(table),
            label(table)
        ));
        for (position, index) in layout.indexes.iter().enumerate() {
            line(format!(
                "  index{position}[[\"{} ({})\"]]",
                label(index.name),
                super::layout::kind_of_index(index.is_global, index.vector.is_some())
            ));
        }
        for Pattern { entity, index, partition, sort, .. } in &patterns {
            let position = layout.indexes.iter().position(|known| Some(known.name) == *index);
            let (arrow, target) = position.map_or(("-->", "table".to_owned()), |position| {
                ("-.->", format!("index{position}"))
            });
            let sort = if sort.is_empty() { String::new() } else { format!("<br>{}", label(sort)) };
            line(format!(
                "  entity{entity}[\"{}\"] {arrow}|\"{}{sort}\"| {target}",
                label(name(*entity)),
                label(partition)
            ));
        }
        line("```\n\n## Access patterns\n\n| Query | Reads | Partition key | Sort key | Only when |\n|---|---|---|---|---|".to_owned());
        for Pattern { entity, method, index, partition, sort, when } in &patterns {
            let query = format!("{}::{method}", name(*entity));
            line(format!(
                "| {} |",
                [&query, index.unwrap_or("the table"), partition, sort, when].map(text).join(" | ")
            ));
        }
        let uniques = || {
            self.entities()
                .flat_map(|entity| entity.rules.uniques.iter().map(move |unique| (entity, unique)))
        };
        if uniques().next().is_some() {
            line("\n## Unique values\n\nEach value is held by a claim: an item that names its owner, and whose keys are `$dynasharp#claim##` and then the value.\n\n| Get | Value |\n|---|---|".to_owned());
        }
        for (entity, unique) in uniques() {
            let get = format!("{}::{}", entity.name, unique.name);
            line(format!("| {} | {} |", text(&get), text(&describe(&[unique.key]))));
        }
        for entity in self.entities() {
            line(format!(
                "\n## {}\n\n| Attribute | Type | Notes |\n|---|---|---|",
                text(entity.name)
            ));
            for key in entity
                .table_keys()
                .chain(entity.index_keys.iter().copied())
                .filter(|key| key.template().is_some())
            {
                line(format!("| {} | S | key: {} |", text(key.name), text(&describe(&[key]))));
            }
            entity.discriminator.iter().for_each(|(name, value)| {
                line(format!("| {} | S | always {} |", text(name), text(value)))
            });
            for field in entity.record.all_fields() {
                let is = |input: Option<&crate::key::Input>| {
                    input.is_some_and(|input| entity.name_of(input) == field.name)
                };
                let rule = entity.rules.fields.iter().find(|rule| rule.field.name == field.name);
                let notes = [
                    (field.key_only, "held only in a key"),
                    (field.form.optional, "optional"),
                    (entity.ttl.is_some_and(|ttl| ttl.name == field.name), "TTL"),
                    (is(entity.version), "version"),
                    (is(entity.created_at), "stamped on creation"),
                    (is(entity.updated_at), "stamped on every write"),
                    (rule.is_some_and(|rule| rule.is_immutable), "immutable"),
                    (rule.is_some_and(|rule| rule.validate.is_some()), "validated"),
                ];
                let notes: Vec<_> = notes
                    .into_iter()
                    .filter_map(|(applies, note)| applies.then_some(note))
                    .collect();
                line(format!(
                    "| {} | {} | {} |",
                    text(field.name),
                    field.form.tag.map_or("any", |tag| tag.as_str()),
                    notes.join(", ")
                ));
            }
        }
        Ok(page)
    }
}
