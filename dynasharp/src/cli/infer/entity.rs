//! One kind of item as a struct.

use std::collections::BTreeMap;

use super::kinds::Kind;
use super::leaves::{self, Place};
use super::names::{Names, raw, snake, stored_by};
use super::source::{Attribute, Field, Struct};
use super::templates::{Hidden, Part, Source};
use super::types::{Type, Types, can_be_field, columns};
use crate::cli::design::{Design, IndexDesign};
use crate::key::{Case, Format};

/// What is decided for the whole table.
pub(super) struct Table<'a> {
    pub(super) design: &'a Design,
    pub(super) discriminator: Option<&'a str>,
    /// The names of the kinds whose table keys have a label, by that label.
    pub(super) labels: BTreeMap<&'a str, Vec<String>>,
}

impl Table<'_> {
    /// `o#..` in a table of orders holds `order_id`.
    fn name_of(&self, Hidden { label, is_labelled, .. }: &Hidden<'_>, ty: &Type) -> String {
        let short = snake(label);
        let spells = |name: &&String| {
            let mut letters = name.chars();
            short.len() <= 3
                && name.chars().next() == short.chars().next()
                && short.chars().all(|c| letters.any(|own| own == c))
        };
        let long = self
            .labels
            .get(&**label)
            .into_iter()
            .flatten()
            .filter(spells)
            .min_by_key(|name| name.len());
        match (&*ty.rust, is_labelled) {
            ("Date" | "DateTime" | "Timestamp", false) => "date".to_owned(),
            ("Date" | "DateTime" | "Timestamp", true) => {
                format!("{}_date", long.unwrap_or(&short).trim_end_matches("date"))
            }
            (_, true) => format!("{}_id", long.unwrap_or(&short).trim_end_matches("_id")),
            (_, false) => format!("{short}_value"),
        }
    }
}

struct Writer<'a> {
    table: &'a Table<'a>,
    kind: &'a Kind<'a>,
    names: Names,
    /// The fields' names, by their attributes.
    stored: BTreeMap<String, String>,
    hidden: Vec<String>,
}

pub(super) fn write(table: &Table<'_>, kind: &Kind<'_>, name: String, types: &mut Types) -> Struct {
    let (design, templates) = (table.design, &kind.keys.templates);
    let mut columns = columns(kind.items.iter().map(|item| &***item));
    columns.retain(|name, _| !templates.contains_key(name) && table.discriminator != Some(name));
    let mut writer = Writer {
        table,
        kind,
        names: Names::of_fields(),
        stored: BTreeMap::new(),
        hidden: Vec::new(),
    };
    let has_odd_names = !columns.keys().all(|name| can_be_field(name));

    let mut fields = Vec::new();
    for (stored, values) in columns.iter().filter(|(name, _)| can_be_field(name)) {
        let is_slot = |part: &Part<'_>| matches!(part.slot, Some((Source::Stored(name), _)) if name == *stored);
        let is_key = kind
            .indexes
            .iter()
            .map(|index| &index.key)
            .chain([&design.key])
            .any(|key| key.names().any(|name| name == *stored));
        let is_in_template = templates.values().flatten().any(is_slot);
        let is_ttl = design.ttl.as_deref() == Some(stored);
        let ty = match is_ttl {
            true => Type::named("Timestamp"),
            false => types.of(
                &name,
                stored,
                values,
                if is_key || is_in_template { Place::Key } else { Place::Field },
            ),
        };
        let is_sparse = values.len() < kind.items.len();
        let mut field = Field::new(
            writer.names.field(stored),
            Some(stored),
            if is_sparse { ty.optional(Place::Field) } else { ty },
        );
        field.flags.extend(is_ttl.then_some("ttl"));
        if is_key && is_sparse {
            let (having, all) = (values.len(), kind.items.len());
            field
                .ty
                .note
                .get_or_insert(format!("An index's key, which {having} of {all} items have. The others are not in the index."));
        }
        writer.stored.insert((*stored).to_owned(), field.name.clone());
        let is_in_table_key = design.key.names().any(|key| {
            key == *stored || templates.get(key).is_some_and(|parts| parts.iter().any(is_slot))
        });
        fields.push((!is_in_table_key, field));
    }
    fields.sort_by_key(|(is_later, _)| *is_later);
    let mut entity = Struct {
        name,
        derive: "DynamoEntity",
        fields: fields.into_iter().map(|(_, field)| field).collect(),
        ..Struct::default()
    };

    // A field with no attribute still has a stored name, which nothing else may have.
    let rule = entity.rule();
    let is_taken = |name: &str| {
        let stored = stored_by(rule, name);
        columns.contains_key(&*stored)
            || templates.contains_key(&*stored)
            || table.discriminator == Some(&stored)
    };
    for (at, hidden) in kind.keys.hidden.iter().enumerate() {
        let ty = leaves::of_texts("", &hidden.texts, Place::Key);
        let wanted = table.name_of(hidden, &ty);
        let name = std::iter::repeat_with(|| writer.names.field(&wanted))
            .find(|name| !is_taken(name))
            .unwrap_or_default();
        writer.hidden.push(name.clone());
        entity.fields.insert(at, Field { flags: vec!["key_only"], ..Field::new(name, None, ty) });
    }
    if has_odd_names {
        let ty = Type {
            note: Some("Attributes whose names are too long for a field.".to_owned()),
            ..Type::named("Item")
        };
        entity.fields.push(Field {
            flags: vec!["extra"],
            ..Field::new(writer.names.field("extra"), None, ty)
        });
    }
    entity.attributes = writer.attributes();
    entity
}

impl Writer<'_> {
    fn slot_name(&self, source: &Source<'_>) -> &str {
        match source {
            Source::Stored(name) => &self.stored[*name],
            Source::Hidden(at) => &self.hidden[*at],
        }
    }

    fn template(&self, parts: &[Part<'_>]) -> String {
        let part = |Part { literal, slot }: &Part<'_>| {
            let slot =
                slot.as_ref().map(|(source, format)| match (self.slot_name(source), format) {
                    (name, Format::Raw) => format!("{{{name}:raw}}"),
                    (name, Format::Digits(width, _)) => format!("{{{name}:{width}}}"),
                    (name, _) => format!("{{{name}}}"),
                });
            literal.replace('{', "{{").replace('}', "}}") + &slot.unwrap_or_default()
        };
        format!(
            "{:?}",
            Vec::from_iter(parts.iter().map(part))
                .join(&self.kind.keys.style.delimiter.to_string())
        )
    }

    /// The options for a partition or sort key. `default` is where the derive would store its template.
    fn key<T>(
        &self,
        which: &str,
        attributes: &[(String, T)],
        default: &str,
        is_index: bool,
    ) -> Vec<String> {
        let in_table = |name: &str| {
            self.table.design.key.names().position(|own| own == name).filter(|_| is_index)
        };
        let plain = |name: &str| match (self.stored.get(name), in_table(name)) {
            (Some(field), _) => raw(field),
            (None, Some(0)) => "table_partition_key",
            (None, _) => "table_sort_key",
        };
        match attributes {
            [] => Vec::new(),
            [(name, _)] => {
                match self.kind.keys.templates.get(&**name).filter(|_| in_table(name).is_none()) {
                    Some(parts) => {
                        let attribute =
                            (name != default).then(|| format!("{which}_attribute = {name:?}"));
                        [format!("{which} = {}", self.template(parts))]
                            .into_iter()
                            .chain(attribute)
                            .collect()
                    }
                    None => vec![format!("{which} = {}", plain(name))],
                }
            }
            several => vec![format!(
                "{which} = [{}]",
                Vec::from_iter(several.iter().map(|(name, _)| plain(name))).join(", ")
            )],
        }
    }

    fn index(&mut self, index: &IndexDesign) -> Attribute {
        let IndexDesign { name, is_global, key, projection } = index;
        let telling = if *is_global { &key.partition } else { &key.sort }
            .first()
            .map(|(name, _)| name.as_str());
        let field = telling.and_then(|attribute| match self.kind.keys.templates.get(attribute) {
            Some(parts) => {
                parts.iter().find_map(|part| Some(self.slot_name(&part.slot.as_ref()?.0)))
            }
            None => self.stored.get(attribute).map(String::as_str),
        });
        let wanted =
            field.unwrap_or(name).trim_end_matches("_id").trim_start_matches("by_").to_owned();
        let method = self.names.method(&wanted);
        let mut options = vec![method.clone()];
        options.extend((method != *name).then(|| format!("name = {name:?}")));
        if *is_global {
            options.extend(self.key("partition_key", &key.partition, &format!("{name}_pk"), true));
        }
        options.extend(self.key("sort_key", &key.sort, &format!("{name}_sk"), true));
        options.extend(projection.as_ref().map(|names| {
            let fields = names.iter().filter_map(|name| Some(raw(self.stored.get(&**name)?)));
            format!("projection = only({})", Vec::from_iter(fields).join(", "))
        }));
        Attribute { within: Some(if *is_global { "global_index" } else { "local_index" }), options }
    }

    fn attributes(&mut self) -> Vec<Attribute> {
        let (Table { design, discriminator, .. }, Kind { tag, keys, indexes, .. }) =
            (self.table, self.kind);
        let key = [
            self.key("partition_key", &design.key.partition, "pk", false),
            self.key("sort_key", &design.key.sort, "sk", false),
        ];
        let (templates, places): (Vec<_>, Vec<_>) = key.concat().into_iter().partition(|option| {
            option.split(' ').next().is_some_and(|name| name.ends_with("_key"))
        });
        let case = match keys.style.case {
            Case::Kept => None,
            Case::Lower => Some("key_case = \"lower\"".to_owned()),
            Case::Upper => Some("key_case = \"upper\"".to_owned()),
        };
        let delimiter = (keys.style.delimiter != '#')
            .then(|| format!("delimiter = \"{}\"", keys.style.delimiter));
        let style =
            [delimiter, (!keys.style.escapes).then(|| "escape_keys = false".to_owned()), case];
        let style = style.into_iter().flatten().filter(|_| !keys.templates.is_empty());
        let discriminator = [
            discriminator
                .filter(|name| *name != "type")
                .map(|name| format!("discriminator_attribute = {name:?}")),
            tag.map(|tag| format!("discriminator = {tag:?}")),
        ];
        let own = [
            Attribute::of(templates),
            Attribute::of(places),
            Attribute::of(style),
            Attribute::of(discriminator.into_iter().flatten()),
        ];
        own.into_iter().chain(indexes.iter().map(|index| self.index(index))).collect()
    }
}
