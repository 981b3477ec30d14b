//! Stored names: `rename`, `rename_all`, and their agreement with serde's.

use heck::{
    ToKebabCase, ToLowerCamelCase, ToShoutyKebabCase, ToShoutySnakeCase, ToSnakeCase,
    ToUpperCamelCase,
};
use proc_macro2::{Ident, Span};
use syn::ext::IdentExt;
use syn::{Attribute, LitStr};

use crate::errors::{Errors, quoted_list};
use crate::options::{Entry, Options, entries_of};

type Rule = fn(&str) -> String;

const RULES: [(&str, Rule); 8] = [
    ("lowercase", str::to_lowercase),
    ("UPPERCASE", str::to_uppercase),
    ("PascalCase", str::to_upper_camel_case),
    ("camelCase", str::to_lower_camel_case),
    ("snake_case", str::to_snake_case),
    ("SCREAMING_SNAKE_CASE", str::to_shouty_snake_case),
    ("kebab-case", str::to_kebab_case),
    ("SCREAMING-KEBAB-CASE", str::to_shouty_kebab_case),
];

fn rule(name: &str) -> Option<Rule> {
    RULES.iter().find(|(known, _)| *known == name).map(|(_, rule)| *rule)
}

fn serde_option(attributes: &[Attribute], name: &str) -> Option<Entry> {
    entries_of(attributes, "serde", &mut Errors::default())
        .into_iter()
        .find(|entry| entry.name == name)
}

fn text_of(entry: &Entry) -> Option<String> {
    entry.value::<LitStr>("", &mut Errors::default()).map(|text| text.value())
}

/// How the fields of a struct, or the variants of an enum, are named.
pub struct Naming {
    rule: Option<Rule>,
    /// Serde's `rename_all`, until it has been reported.
    serde_rule: Option<Entry>,
}

impl Naming {
    pub fn new(attributes: &[Attribute], options: &Options, errors: &mut Errors) -> Self {
        let rule = options.value::<LitStr>("rename_all", "\"camelCase\"", errors).map(|name| {
            rule(&name.value()).unwrap_or_else(|| {
                errors.add(
                    name,
                    format!("unknown rule; valid: {}", quoted_list(RULES.map(|(name, _)| name))),
                );
                str::to_owned
            })
        });
        Self { rule, serde_rule: serde_option(attributes, "rename_all") }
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
        if let Some(rule) = self.rule {
            return rule(&own);
        }
        let renames_all = |all: &mut Entry| {
            text_of(all).and_then(|name| rule(&name)).is_none_or(|rule| rule(&own) != own)
        };
        if let Some(rename) = serde_option(attributes, "rename") {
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
