//! Rust names for stored ones, which can be any text.

use std::collections::HashSet;

use heck::{ToSnakeCase, ToUpperCamelCase};

const MAX_LEN: usize = 48;
const KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else enum extern \
    false final fn for gen if impl in let loop macro match mod move mut override priv pub ref return self static \
    struct super trait true try typeof unsafe unsized use virtual where while yield";
/// What the derive defines or reads as its own.
const MEMBERS: &str = "table_partition_key table_sort_key";
const TYPES: &str = "AttributeValue BTreeMap BTreeSet Box Date DateTime DynamoEntity DynamoEntitySet DynamoValue \
    Entities EpochMillis EpochSeconds Err Item None Number NumberAsString Ok Option Result Self Some String \
    Timestamp UpperUuid Uuid Vec";

fn words(text: &str) -> String {
    text.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { ' ' }).take(MAX_LEN).collect()
}

/// It may be empty, or start with a digit.
pub(super) fn snake(text: &str) -> String {
    words(text).to_snake_case()
}

/// The names that one scope has used.
pub(super) struct Names(HashSet<String>);

impl Names {
    pub(super) fn of_fields() -> Self {
        Self(MEMBERS.split_whitespace().map(str::to_owned).collect())
    }

    pub(super) fn of_types() -> Self {
        Self(TYPES.split_whitespace().map(str::to_owned).collect())
    }

    /// `twin` is the suffix of a second name that the derive makes from this one.
    fn unused(&mut self, wanted: &str, gap: &str, twin: Option<&str>) -> String {
        let both = |name: &str| [name.to_owned(), format!("{name}{}", twin.unwrap_or_default())];
        let numbered = (2..).map(|number| format!("{wanted}{gap}{number}"));
        let mut candidates = std::iter::once(wanted.to_owned()).chain(numbered);
        let name = candidates.find(|name| both(name).iter().all(|name| !self.0.contains(name)));
        let name = name.expect("the numbers do not end");
        self.0.extend(both(&name));
        name
    }

    fn identifier(text: &str) -> String {
        match snake(text) {
            name if !name.starts_with(char::is_alphabetic) => snake(&format!("field {name}")),
            name if KEYWORDS.split_whitespace().any(|keyword| keyword == name) => name + "_",
            name => name,
        }
    }

    /// `type` is the one keyword that it gives: see [`raw`].
    pub(super) fn field(&mut self, text: &str) -> String {
        let name = Self::identifier(text);
        self.unused(&name, if name.ends_with('_') { "" } else { "_" }, None)
    }

    /// An index's handle is among the fields' handles.
    pub(super) fn method(&mut self, text: &str) -> String {
        self.unused(
            &format!("by_{}", Self::identifier(text).trim_end_matches('_')),
            "_",
            Some("_index"),
        )
    }

    pub(super) fn is_free(&self, text: &str) -> bool {
        !self.0.contains(&pascal(text))
    }

    pub(super) fn type_name(&mut self, text: &str) -> String {
        let name = match pascal(text) {
            name if TYPES.split_whitespace().any(|taken| taken == name) => name + "Record",
            name => name,
        };
        self.unused(&name, "", Some("Key"))
    }
}

fn pascal(text: &str) -> String {
    let name = words(text).to_upper_camel_case();
    if name.starts_with(char::is_alphabetic) { name } else { format!("Record{name}") }
}

/// A field's name as code has it.
pub(super) fn raw(name: &str) -> &str {
    if name == "type" { "r#type" } else { name }
}

pub(super) fn singular(name: &str) -> String {
    match (name.strip_suffix("ies"), name.strip_suffix("sses"), name.strip_suffix('s')) {
        (Some(stem), ..) => format!("{stem}y"),
        (_, Some(stem), _) => format!("{stem}ss"),
        (.., Some(stem)) if !stem.ends_with(['s', 'u']) => stem.to_owned(),
        _ => name.to_owned(),
    }
}

/// The name that a field is stored under with this `rename_all`.
pub(super) fn stored_by(rule: Option<&str>, field: &str) -> String {
    let capitalised = |(at, word): (usize, &str)| match word.split_at_checked(1) {
        Some((first, rest)) if at > 0 || rule == Some("PascalCase") => {
            first.to_ascii_uppercase() + rest
        }
        _ => word.to_owned(),
    };
    rule.map_or_else(
        || field.to_owned(),
        |_| field.split('_').enumerate().map(capitalised).collect(),
    )
}
