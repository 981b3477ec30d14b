//! Stored names: `rename`, `rename_all`, and their agreement with serde's.

use proc_macro2::{Ident, Span};
use syn::ext::IdentExt;
use syn::{Attribute, LitStr};

use crate::errors::{Errors, quoted_list};
use crate::options::{Entry, Options, entries_of};
use crate::serde::{self, text_of};

/// Makes a name from an identifier and its words. The results are serde's, odd ones included, since
/// adopted tables hold them.
type Rule = fn(&str, &[&str]) -> String;

const RULES: [(&str, Rule); 8] = [
    ("lowercase", |name, _| name.to_ascii_lowercase()),
    ("UPPERCASE", |name, _| name.to_ascii_uppercase()),
    ("PascalCase", |_, words| capitalised(words)),
    ("camelCase", |_, words| with_initial(&capitalised(words), char::to_ascii_lowercase)),
    ("snake_case", |_, words| words.join("_").to_ascii_lowercase()),
    ("SCREAMING_SNAKE_CASE", |_, words| words.join("_").to_ascii_uppercase()),
    ("kebab-case", |_, words| words.join("-").to_ascii_lowercase()),
    ("SCREAMING-KEBAB-CASE", |_, words| words.join("-").to_ascii_uppercase()),
];

fn with_initial(word: &str, change: fn(&char) -> char) -> String {
    let mut letters = word.chars();
    letters.next().iter().map(change).chain(letters).collect()
}

fn capitalised(words: &[&str]) -> String {
    words.iter().map(|word| with_initial(word, char::to_ascii_uppercase)).collect()
}

/// A variant's words start at each capital, and a field's lie between underscores.
fn apply(rule: Rule, name: &str) -> String {
    if !name.starts_with(char::is_uppercase) {
        return rule(name, &name.split('_').collect::<Vec<_>>());
    }
    let starts: Vec<_> =
        name.match_indices(char::is_uppercase).map(|(at, _)| at).chain([name.len()]).collect();
    rule(name, &starts.windows(2).map(|word| &name[word[0]..word[1]]).collect::<Vec<_>>())
}

fn rule(name: &str) -> Option<Rule> {
    RULES.iter().find(|(known, _)| *known == name).map(|(_, rule)| *rule)
}

/// How the fields of a struct, or the variants of an enum, are named.
pub struct Naming {
    rule: Option<Rule>,
    /// Serde's `rename_all`, until it has been reported.
    serde_rule: Option<Entry>,
    /// Both have one `rename_all`, so the user expects serde's names, with its exceptions.
    mirrors_serde: bool,
    ignores_serde: bool,
}

impl Naming {
    /// For a variant's fields, `enclosing` are the enum's attributes.
    pub fn new(
        attributes: &[Attribute],
        enclosing: &[Attribute],
        options: &Options,
        errors: &mut Errors,
    ) -> Self {
        let is_ignoring = |entry: &Entry| entry.name == "ignore_serde";
        let ignores_serde = options.flag("ignore_serde", errors).is_some()
            || entries_of(enclosing, "dynamo", &mut Errors::default()).iter().any(is_ignoring);
        if !ignores_serde {
            serde::check(attributes, false, options, errors);
        }
        let (name, serde_rule) = (
            options.value::<LitStr>("rename_all", "\"camelCase\"", errors),
            serde::option(attributes, "rename_all")
                .or_else(|| serde::option(enclosing, "rename_all_fields")),
        );
        let mirrors_serde =
            name.as_ref().map(LitStr::value) == serde_rule.as_ref().and_then(text_of);
        let rule = name.map(|name| {
            rule(&name.value()).unwrap_or_else(|| {
                errors.add(
                    name,
                    format!("unknown rule; valid: {}", quoted_list(RULES.map(|(name, _)| name))),
                );
                |name, _| name.to_owned()
            })
        });
        Self { rule, serde_rule, mirrors_serde, ignores_serde }
    }

    pub fn heeds_serde(&self, options: &Options) -> bool {
        !self.ignores_serde && !options.has("ignore_serde")
    }

    pub fn stored(
        &mut self,
        ident: &Ident,
        attributes: &[Attribute],
        options: &Options,
        errors: &mut Errors,
    ) -> String {
        let own = ident.unraw().to_string();
        if let Some(name) = options.stored_name("rename", errors) {
            return name.value();
        }
        if !self.heeds_serde(options) {
            return self.rule.map_or_else(|| own.clone(), |rule| apply(rule, &own));
        }
        if let Some(rule) = self.rule {
            let stored = apply(rule, &own);
            if let Some(rename) = serde::option(attributes, "rename")
                .filter(|rename| self.mirrors_serde && text_of(rename).as_ref() != Some(&stored))
            {
                errors.add(rename.name, format!("serde makes `{own}` an exception to the same `rename_all`, so which name is stored? Say it with `#[dynamo(rename = \"..\")]`"));
            }
            return stored;
        }
        let renames_all = |all: &mut Entry| {
            text_of(all).and_then(|name| rule(&name)).is_none_or(|rule| apply(rule, &own) != own)
        };
        if let Some(rename) = serde::option(attributes, "rename") {
            if text_of(&rename).as_ref() != Some(&own) {
                errors.add(rename.name, format!(
                    "serde renames `{own}`, so which name is stored? Say it with `#[dynamo(rename = \"..\")]`, or for all with `#[dynamo(rename_all = \"..\")]`"
                ));
            }
        } else if let Some(all) = self.serde_rule.take_if(renames_all) {
            errors.add(all.name, "serde renames these, so which names are stored? Say it with `#[dynamo(rename_all = \"..\")]`");
        }
        own
    }
}

/// The name of a field's handle, such as `TOTAL_CENTS`.
pub fn handle(field: &Ident, options: &Options, errors: &mut Errors) -> Ident {
    let default = || Ident::new(&field.unraw().to_string().to_uppercase(), here(field.span()));
    options.value("handle", "NAME", errors).unwrap_or_else(default)
}

/// Points errors at the user's code, and keeps the user's lints off ours.
pub fn here(span: Span) -> Span {
    Span::call_site().located_at(span)
}

/// The user's visibility as our own token, or an unused item of ours would warn as theirs.
pub fn ours(visibility: &syn::Visibility) -> proc_macro2::TokenStream {
    match visibility {
        syn::Visibility::Inherited => quote::quote!(),
        syn::Visibility::Public(_) => quote::quote!(pub),
        syn::Visibility::Restricted(syn::VisRestricted { in_token, path, .. }) => {
            quote::quote!(pub(#in_token #path))
        }
    }
}

/// Reports each name that an earlier one has taken.
pub fn check_distinct<'a>(
    names: impl IntoIterator<Item = (&'a str, &'a Ident)>,
    errors: &mut Errors,
) {
    let mut seen = std::collections::BTreeMap::new();
    for (name, owner) in names {
        if let Some(first) = seen.insert(name, owner) {
            errors.add(
                owner,
                format!(
                    "`{first}` and `{owner}` are both stored as `{name}`; `rename` one of them"
                ),
            );
        }
    }
}

/// A Rust name as a const parameter (FNV-1a).
pub fn name_hash(name: &str) -> u64 {
    name.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}
