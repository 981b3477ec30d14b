//! Structs as Rust text, laid out as rustfmt would.

use super::names::{raw, stored_by};
use super::types::Type;

/// rustfmt's limit on the arguments of an attribute that stays on one line.
const ATTRIBUTE_WIDTH: usize = 70;

#[derive(PartialEq)]
pub(super) struct Field {
    pub(super) name: String,
    /// `None` if it has no attribute of its own.
    pub(super) stored: Option<String>,
    pub(super) ty: Type,
    pub(super) flags: Vec<&'static str>,
}

impl Field {
    pub(super) fn new(name: String, stored: Option<&str>, ty: Type) -> Self {
        Self { name, stored: stored.map(str::to_owned), ty, flags: Vec::new() }
    }

    fn rename(&self, rule: Option<&str>) -> Option<String> {
        let stored =
            self.stored.as_ref().filter(|stored| **stored != stored_by(rule, &self.name))?;
        Some(format!("rename = {stored:?}"))
    }
}

/// One `#[dynamo(..)]`: some options, perhaps as the arguments of another.
pub(super) struct Attribute {
    pub(super) within: Option<&'static str>,
    pub(super) options: Vec<String>,
}

impl Attribute {
    pub(super) fn of(options: impl IntoIterator<Item = String>) -> Self {
        Self { within: None, options: options.into_iter().collect() }
    }

    fn text(&self, indent: &str) -> String {
        let (open, close) =
            self.within.map_or((String::new(), ""), |name| (format!("{name}("), ")"));
        let line = format!("{open}{}{close}", self.options.join(", "));
        match &self.options[..] {
            [] => String::new(),
            [_] if self.within.is_none() && indent.len() + line.len() <= 89 => {
                format!("{indent}#[dynamo({line})]\n")
            }
            _ if line.len() <= ATTRIBUTE_WIDTH => format!("{indent}#[dynamo({line})]\n"),
            options => {
                let lines = options.join(&format!(",\n{indent}    "));
                format!("{indent}#[dynamo({open}\n{indent}    {lines}\n{indent}{close})]\n")
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Struct {
    pub(super) name: String,
    pub(super) derive: &'static str,
    pub(super) notes: Vec<String>,
    pub(super) attributes: Vec<Attribute>,
    pub(super) fields: Vec<Field>,
}

pub(super) fn comments<'a>(notes: impl IntoIterator<Item = &'a String>, indent: &str) -> String {
    notes.into_iter().map(|note| format!("{indent}// {note}\n")).collect()
}

impl Struct {
    /// The `rename_all` that leaves the fewest fields to rename.
    pub(super) fn rule(&self) -> Option<&'static str> {
        let renames = |rule: &Option<&str>| {
            self.fields.iter().filter_map(|field| field.rename(*rule)).count()
        };
        [None, Some("camelCase"), Some("PascalCase")].into_iter().min_by_key(renames).flatten()
    }

    pub(super) fn text(&self) -> String {
        let Self { name, derive, notes, attributes, fields } = self;
        let rule = self.rule();
        let renaming = Attribute::of(rule.map(|rule| format!("rename_all = {rule:?}")));
        let attributes = String::from_iter(
            [&renaming].into_iter().chain(attributes).map(|attribute| attribute.text("")),
        );
        let field = |field: &Field| {
            let flags = field.flags.iter().map(|flag| (*flag).to_owned());
            let options =
                Attribute::of(flags.chain(field.rename(rule)).chain(field.ty.option.clone()));
            let note = comments(&field.ty.note, "    ");
            format!(
                "{note}{}    pub {}: {},\n",
                options.text("    "),
                raw(&field.name),
                field.ty.rust
            )
        };
        let body = String::from_iter(fields.iter().map(field));
        let gap = if body.is_empty() { "" } else { "\n" };
        format!(
            "{}#[derive(Clone, Debug, PartialEq, {derive})]\n{attributes}pub struct {name} {{{gap}{body}}}\n",
            comments(notes, "")
        )
    }
}
