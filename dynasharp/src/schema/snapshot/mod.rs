//! A record of the stored form, to keep beside the code and compare with.

mod compare;

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Schema;
use super::export::pretty;
use crate::entity::EntityMeta;
use crate::error::{Error, Result};
use crate::key::{Case, Format, KeyAttribute, Segment, Template};
use crate::value::{Class, Math, RecordMeta, Shape, Tagging, TimeStyle};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Snapshot {
    format: u32,
    entities: BTreeMap<String, Entity>,
}

#[derive(Serialize, Deserialize)]
struct Entity {
    key: Vec<Key>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    discriminator: Option<(String, String)>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    constants: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    ttl: Option<String>,
    /// Says that there is no version, where a field is stored just as one would be.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    unversioned: bool,
    /// Known only of the present code.
    #[serde(skip)]
    version: Option<&'static str>,
    /// For each index, its access patterns.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    indexes: BTreeMap<String, Vec<Pattern>>,
    /// Each constraint's key, with its name for an attribute.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unique: Vec<Key>,
    fields: Fields,
}

#[derive(Serialize, Deserialize)]
struct Pattern {
    key: Vec<Key>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    when: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    vector: Option<Vector>,
}

#[derive(Serialize, Deserialize)]
struct Vector {
    attribute: String,
    distance: String,
    filters: Vec<Key>,
}

#[derive(Clone, Serialize, Deserialize, PartialEq)]
struct Key {
    attribute: String,
    /// With stored names, and each value's format in full.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    template: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    delimiter: Option<char>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    unescaped: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    case: Option<String>,
}

type Fields = BTreeMap<String, Field>;

#[derive(Serialize, Deserialize)]
struct Field {
    #[serde(flatten)]
    form: Form,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    required: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    key_only: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    aliases: Vec<String>,
}

#[derive(Serialize, Deserialize, Default)]
struct Form {
    #[serde(rename = "type")]
    kind: String,
    /// A time's declared format, or where an enum's variant is named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    spelling: Option<String>,
    /// The least and the greatest integer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    range: Option<(String, String)>,
    /// Of a list, set, map or tuple.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    parts: Vec<Form>,
    /// Of a struct, or the variants of an enum.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    fields: Fields,
}

/// `ancestors` are the structs and enums that are being described, to stop at recursion.
fn form(shape: Shape, ancestors: &mut Vec<&'static str>) -> Form {
    let named = |kind: &str| Form { kind: kind.to_owned(), ..Form::default() };
    let mut with_parts = |kind, parts: &[fn() -> Shape]| Form {
        parts: parts.iter().map(|part| form(part(), ancestors)).collect(),
        ..named(kind)
    };
    let (id, kind) = match shape {
        Shape::Leaf(leaf) => {
            let kind = match leaf.class {
                Class::Integer { .. } => "N integer",
                Class::Epoch { per_second } => &format!("N epoch/{per_second}"),
                Class::Time(style) => match style.base() {
                    TimeStyle::Local => "S local time",
                    TimeStyle::Date => "S date",
                    _ => "S time",
                },
                _ => leaf.subset.unwrap_or(leaf.tag.map_or("any", |tag| tag.as_str())),
            };
            let range = if let Math::Bounded { min, max } = leaf.math {
                Some((min.to_string(), max.to_string()))
            } else {
                None
            };
            let spelling = match leaf.class {
                Class::Time(TimeStyle::Declared(declared)) => Some(declared.format.name.to_owned()),
                _ => None,
            };
            return Form { range, spelling, ..named(kind) };
        }
        Shape::List(element) => return with_parts("list", &[element]),
        Shape::Set(member) => return with_parts("set", &[member]),
        Shape::Map { keys, values, .. } => return with_parts("map", &[keys, values]),
        Shape::Converted { stored, .. } => return form(stored(), ancestors),
        Shape::Tuple(parts) => return with_parts("tuple", parts),
        Shape::Record(record) => (record.id, "struct"),
        Shape::Enum { id, open, .. } => (id, if open { "open enum" } else { "enum" }),
    };
    if ancestors.contains(&id) {
        return named("recursive");
    }
    ancestors.push(id);
    let fields = match shape {
        Shape::Record(record) => fields(record, ancestors),
        Shape::Enum { variants, .. } => (variants.iter())
            .map(|variant| {
                let form = variant
                    .payload
                    .map_or_else(|| named("name"), |payload| form(payload(), ancestors));
                (
                    variant.name.to_owned(),
                    Field {
                        form,
                        required: false,
                        key_only: false,
                        aliases: owned(variant.aliases),
                    },
                )
            })
            .collect(),
        _ => Fields::new(),
    };
    ancestors.pop();
    let spelling = match shape {
        Shape::Enum { tagging: Tagging::Internal(tag), .. } => Some(format!("tag {tag}")),
        Shape::Enum { tagging: Tagging::Adjacent(tag, content), .. } => {
            Some(format!("tag {tag}, content {content}"))
        }
        Shape::Enum { tagging: Tagging::Untagged, .. } => Some("untagged".to_owned()),
        _ => None,
    };
    Form { fields, spelling, ..named(kind) }
}

fn owned(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| (*name).to_owned()).collect()
}

fn fields(record: &RecordMeta, ancestors: &mut Vec<&'static str>) -> Fields {
    let describe = |field: &crate::value::FieldMeta| {
        let (required, mut form) = ((field.missing)().is_none(), form((field.shape)(), ancestors));
        if let Some(dimensions) = field.form.dimensions {
            form.kind = format!("vector of {dimensions}");
        }
        (
            field.name.to_owned(),
            Field { form, required, key_only: field.key_only, aliases: owned(field.aliases) },
        )
    };
    let mut described: Fields = record.fields.iter().copied().map(describe).collect();
    // An enum's tag describes its variants.
    for flattened in record.flattened.iter().filter(|_| !record.is_enum) {
        described.extend(fields(flattened, ancestors));
    }
    described
}

fn key(entity: &EntityMeta, key: &KeyAttribute) -> Key {
    let segment = |Segment { prefix, slot, suffix }: &Segment| {
        let value = slot.map(|slot| {
            let format = match (slot.format, slot.input.form.class) {
                (Format::Default, Class::Integer { digits }) | (Format::Digits(digits, 0), _) => {
                    format!(":{digits}")
                }
                (Format::Default, _) => String::new(),
                (Format::Digits(whole, fraction), _) => format!(":{whole}.{fraction}"),
                (Format::Time(len) | Format::ExactTime(len), _) => format!(":time{len}"),
                (Format::Raw, _) => ":raw".to_owned(),
                (Format::Lower, _) => ":lower".to_owned(),
                (Format::Upper, _) => ":upper".to_owned(),
                (Format::Fold, _) => ":fold".to_owned(),
            };
            format!("{{{}{format}}}", entity.name_of(slot.input))
        });
        format!("{prefix}{}{suffix}", value.unwrap_or_default())
    };
    let delimiter = key.template().map(|template| char::from(template.delimiter));
    let template = key.template().map(|t| {
        t.segments
            .iter()
            .map(segment)
            .collect::<Vec<_>>()
            .join(&String::from_iter(t.escapes.then_some(char::from(t.delimiter))))
    });
    let has_values = |template: &&Template| template.slots().next().is_some();
    let unescaped = key
        .template()
        .filter(has_values)
        .is_some_and(|template| !template.escapes && !template.is_bare());
    let case = key.template().filter(has_values).and_then(|template| match template.case {
        Case::Kept => None,
        Case::Lower => Some("lower".to_owned()),
        Case::Upper => Some("upper".to_owned()),
    });
    Key { attribute: key.name.to_owned(), template, delimiter, unescaped, case }
}

impl Snapshot {
    /// The text, less what earlier snapshots of the same code may lack.
    fn essentials(mut self) -> String {
        self.entities.values_mut().for_each(|entity| entity.unversioned = false);
        pretty(&self)
    }
}

impl Schema {
    /// Text that is equal for schemas that store the same.
    pub(crate) fn essentials(&self) -> Result<String> {
        self.described().map(Snapshot::essentials)
    }

    fn described(&self) -> Result<Snapshot> {
        self.validate()?;
        let mut entities = BTreeMap::new();
        for entity in self.entities() {
            let mut indexes: BTreeMap<String, Vec<Pattern>> = BTreeMap::new();
            for index in entity.indexes {
                let pattern = Pattern {
                    key: index.keys().map(|k| key(entity, k)).collect(),
                    when: index.when.map(|when| when.text.to_owned()),
                    vector: index.vector.map(|vector| Vector {
                        attribute: vector.field.name.to_owned(),
                        distance: vector.distance.name().to_owned(),
                        filters: vector.filters.iter().map(|filter| key(entity, filter)).collect(),
                    }),
                };
                indexes.entry(index.name.to_owned()).or_default().push(pattern);
            }
            let fields = fields(entity.record, &mut Vec::new());
            let could_be_one = |field: &Field| !field.required && field.form.range.is_some();
            let described = Entity {
                unversioned: entity.version.is_none() && fields.values().any(could_be_one),
                version: entity.version.map(|input| entity.name_of(input)),
                key: entity.table_keys().map(|k| key(entity, k)).collect(),
                discriminator: entity
                    .discriminator
                    .map(|(name, value)| (name.to_owned(), value.to_owned())),
                constants: entity
                    .constants
                    .iter()
                    .map(|&(name, value)| (name.to_owned(), value.to_owned()))
                    .collect(),
                ttl: entity.ttl.map(|ttl| ttl.name.to_owned()),
                indexes,
                unique: (entity.rules.uniques.iter())
                    .map(|unique| Key {
                        attribute: unique.name.to_owned(),
                        ..key(entity, unique.key)
                    })
                    .collect(),
                fields,
            };
            // Types in different modules may have one name.
            let name =
                (1..)
                    .map(|n| {
                        if n == 1 { entity.name.to_owned() } else { format!("{} {n}", entity.name) }
                    })
                    .find(|name| !entities.contains_key(name));
            entities.insert(name.unwrap_or_default(), described);
        }
        Ok(Snapshot { format: FORMAT, entities })
    }

    /// Stable JSON of the stored names, types, templates and indexes.
    ///
    /// # Errors
    ///
    /// If the schema is not valid.
    pub fn to_snapshot(&self) -> Result<String> {
        self.described().map(|snapshot| pretty(&snapshot))
    }

    /// The changes since an earlier [snapshot](Self::to_snapshot) that would strand stored data,
    /// each with what to do about it.
    ///
    /// # Errors
    ///
    /// If the schema is not valid, or the text is not a snapshot.
    pub fn breaking_changes(&self, earlier: &str) -> Result<Vec<String>> {
        Ok(compare::snapshots(&parse(earlier)?, &self.described()?))
    }

    /// For a test: compares with the snapshot in a file, and brings the file up to date if that is
    /// safe. With the variable `CI` set it writes nothing, and fails if the file is out of date.
    ///
    /// # Panics
    ///
    /// If a change would strand stored data, or the file cannot be read or written.
    #[track_caller]
    pub fn assert_snapshot(&self, path: impl AsRef<Path>) {
        let path = path.as_ref();
        if let Err(problem) = self.keep_snapshot(path) {
            panic!("schema snapshot {}: {problem}", path.display());
        }
    }

    fn keep_snapshot(&self, path: &Path) -> Result<(), crate::error::BoxError> {
        let current = self.described()?;
        let (text, is_ci) = (pretty(&current), std::env::var_os("CI").is_some());
        if path.try_exists()? {
            let earlier = parse(&std::fs::read_to_string(path)?)?;
            let changes = compare::snapshots(&earlier, &current);
            if !changes.is_empty() {
                let advice =
                    "Once the stored data allows them, delete the file and run the test again.";
                return Err(format!(
                    "these changes would strand stored data:\n- {}\n{advice}",
                    changes.join("\n- ")
                )
                .into());
            }
            if pretty(&earlier) == text || is_ci && earlier.essentials() == current.essentials() {
                return Ok(());
            }
        }
        if is_ci {
            return Err(
                "it is missing or out of date; run the test locally and commit the file".into()
            );
        }
        Ok(std::fs::write(path, text)?)
    }
}

fn parse(text: &str) -> Result<Snapshot> {
    match serde_json::from_str::<Snapshot>(text.trim_start_matches('\u{feff}')) {
        Ok(snapshot) if snapshot.format == FORMAT => Ok(snapshot),
        Ok(_) => Err(Error::request("the snapshot is from a newer dynasharp")),
        Err(error) => Err(Error::request(format!("the text is not a schema snapshot: {error}"))),
    }
}
