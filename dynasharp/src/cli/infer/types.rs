//! The type that holds some values without loss.

use std::collections::{BTreeMap, BTreeSet};

use super::leaves::{self, Place};
use super::names::{Names, singular, snake};
use super::source::{Field, Struct};
use crate::value::{AttributeType, Attributes, Value, dynamic};

/// A map with more names than this holds data in them.
const MAX_FIELDS: usize = 64;
/// Names that say little without their owner's.
const VAGUE: [&str; 8] = ["data", "detail", "details", "info", "item", "meta", "metadata", "value"];

#[derive(Clone, PartialEq)]
pub(super) struct Type {
    pub(super) rust: String,
    /// What its field must declare.
    pub(super) option: Option<String>,
    pub(super) note: Option<String>,
}

impl Type {
    pub(super) fn named(rust: impl Into<String>) -> Self {
        Self { rust: rust.into(), option: None, note: None }
    }

    pub(super) fn converted(rust: &str, converter: &str) -> Self {
        Self { option: Some(format!("with = {converter}")), ..Self::named(rust) }
    }

    fn inside(self, opening: &str) -> Self {
        Self { rust: format!("{opening}{}>", self.rust), ..self }
    }

    /// A set reads as empty where it is absent, and an untyped element can be NULL itself.
    pub(super) fn optional(self, place: Place) -> Self {
        let has_none = self.rust.starts_with("BTreeSet<")
            || place == Place::Element && self.rust == "AttributeValue";
        if has_none { self } else { self.inside("Option<") }
    }
}

/// Each attribute's values, but for NULL.
pub(super) fn columns<'a>(
    maps: impl IntoIterator<Item = &'a Attributes>,
) -> BTreeMap<&'a str, Vec<&'a Value>> {
    let mut columns: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (name, value) in maps.into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        columns.entry(name.as_str()).or_default().push(value);
    }
    columns
}

pub(super) fn can_be_field(name: &str) -> bool {
    (1..=255).contains(&name.len())
}

/// The nested structs of a module.
pub(super) struct Types {
    pub(super) names: Names,
    /// Each with the attribute that it is named after.
    pub(super) structs: Vec<(String, Struct)>,
}

impl Types {
    /// `values` has no NULL.
    pub(super) fn of(&mut self, owner: &str, name: &str, values: &[&Value], place: Place) -> Type {
        let tags = BTreeSet::from_iter(
            values.iter().filter_map(|value| Some(AttributeType::of(value)?.as_str())),
        );
        let untyped = |note: String| Type { note: Some(note), ..Type::named("AttributeValue") };
        match Vec::from_iter(tags)[..] {
            [] => untyped("Always empty, so nothing tells its type.".to_owned()),
            ["S"] => leaves::of_texts(
                name,
                &Vec::from_iter(values.iter().filter_map(|value| Some(&**value.as_s().ok()?))),
                place,
            ),
            ["N"] => leaves::of_numbers(name, values, place),
            ["B"] => Type::named("Vec<u8>"),
            ["BOOL"] => Type::named("bool"),
            ["SS" | "NS" | "BS"] => {
                let members = Vec::from_iter(
                    values.iter().flat_map(|set| dynamic::members(set).into_owned()),
                );
                self.of_elements(owner, name, members.iter()).inside("BTreeSet<")
            }
            ["L"] => self
                .of_elements(
                    owner,
                    name,
                    values.iter().flat_map(|list| list.as_l().into_iter().flatten()),
                )
                .inside("Vec<"),
            ["M"] => self.of_maps(
                owner,
                name,
                &Vec::from_iter(values.iter().filter_map(|map| map.as_m().ok())),
            ),
            ref tags => untyped(format!("Stored as {}.", tags.join(" or "))),
        }
    }

    fn of_elements<'a>(
        &mut self,
        owner: &str,
        name: &str,
        elements: impl Iterator<Item = &'a Value>,
    ) -> Type {
        let (nulls, values): (Vec<_>, Vec<_>) = elements.partition(|element| element.is_null());
        let element = self.of(owner, &singular(name), &values, Place::Element);
        if nulls.is_empty() { element } else { element.optional(Place::Element) }
    }

    fn of_maps(&mut self, owner: &str, name: &str, maps: &[&Attributes]) -> Type {
        let columns = columns(maps.iter().copied());
        let is_name = |name: &&str| {
            can_be_field(name)
                && name.starts_with(|c: char| c.is_alphabetic() || c == '_')
                && name.matches(char::is_numeric).count() <= 2
                && !name.contains(['@', '#'])
        };
        let is_recurring = maps.len() < 4 || columns.values().any(|values| values.len() > 1);
        if columns.is_empty()
            || columns.len() > MAX_FIELDS
            || !is_recurring
            || !columns.keys().all(is_name)
        {
            let values = maps.iter().flat_map(|map| dynamic::sorted(map).map(|(_, value)| value));
            return self.of_elements(owner, name, values).inside("BTreeMap<String, ");
        }
        let (mut names, own) = (Names::of_fields(), snake(name));
        let field = |(stored, values): (&str, Vec<&Value>)| {
            let ty = self.of(name, stored, &values, Place::Field);
            let ty = if values.len() < maps.len() { ty.optional(Place::Field) } else { ty };
            Field::new(names.field(stored), Some(stored), ty)
        };
        let fields: Vec<_> = columns.into_iter().map(field).collect();
        let is_vague = VAGUE.contains(&&*own);
        let is_same = |(other, known): &&(String, Struct)| *other == own && known.fields == fields;
        if let Some((_, known)) = self.structs.iter().find(is_same).filter(|_| !is_vague) {
            return Type::named(&known.name);
        }
        let name = match is_vague || !self.names.is_free(&own) {
            true => self.names.type_name(&format!("{} {own}", snake(owner))),
            false => self.names.type_name(&own),
        };
        self.structs.push((
            own,
            Struct { name: name.clone(), derive: "DynamoValue", fields, ..Struct::default() },
        ));
        Type::named(name)
    }
}
