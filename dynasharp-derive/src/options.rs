//! The syntax of `#[dynamo(..)]`: a list of `name(arguments) -> Type = value`, all but the name
//! optional. Each is cut out before it is parsed, so that one mistake hides no other.

use proc_macro2::{Delimiter, Ident, Spacing, TokenStream, TokenTree};
use quote::quote;
use syn::parse::Parse;
use syn::{Attribute, LitStr, Meta};

use crate::errors::{Errors, nearest, quoted_list};

#[derive(Clone)]
pub struct Entry {
    pub name: Ident,
    pub arguments: Option<TokenStream>,
    pub returns: Option<TokenStream>,
    pub value: Option<TokenStream>,
}

/// `macro_rules!` wraps a `$meta` fragment in an invisible group.
fn ungrouped(tokens: TokenStream) -> Vec<TokenTree> {
    let open = |token| match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => {
            ungrouped(group.stream())
        }
        token => vec![token],
    };
    tokens.into_iter().flat_map(open).collect()
}

/// Splits at each `separator` that is outside angle brackets.
fn split(tokens: TokenStream, separator: char) -> Vec<TokenStream> {
    let (mut parts, mut depth, mut after_dash) = (vec![TokenStream::new()], 0_u32, false);
    for token in ungrouped(tokens) {
        let punct = if let TokenTree::Punct(punct) = &token {
            Some((punct.as_char(), punct.spacing()))
        } else {
            None
        };
        match punct {
            Some(('<', _)) => depth += 1,
            Some(('>', _)) if !after_dash => depth = depth.saturating_sub(1),
            _ => {}
        }
        after_dash = punct == Some(('-', Spacing::Joint));
        match parts.last_mut() {
            Some(part) if depth > 0 || punct.map(|(character, _)| character) != Some(separator) => {
                part.extend([token])
            }
            _ => parts.push(TokenStream::new()),
        }
    }
    parts
}

pub fn entries(tokens: TokenStream, errors: &mut Errors) -> Vec<Entry> {
    let parts = split(tokens, ',').into_iter().filter(|part| !part.is_empty());
    parts
        .filter_map(|part| {
            Entry::parse(part.clone()).or_else(|| {
                errors.add(part, "expected `name`, `name = value` or `name(..)`");
                None
            })
        })
        .collect()
}

/// The entries of all attributes called `attribute`.
pub fn entries_of(attributes: &[Attribute], attribute: &str, errors: &mut Errors) -> Vec<Entry> {
    let mut all = Vec::new();
    for found in attributes.iter().filter(|found| found.path().is_ident(attribute)) {
        match &found.meta {
            Meta::List(list) => all.extend(entries(list.tokens.clone(), errors)),
            _ => errors.add(found, "expected `#[dynamo(..)]`"),
        }
    }
    all
}

impl Entry {
    fn parse(tokens: TokenStream) -> Option<Self> {
        let mut sides = split(tokens, '=').into_iter();
        let mut head = sides.next()?.into_iter().peekable();
        let TokenTree::Ident(name) = head.next()? else { return None };
        let is_arguments = |token: &TokenTree| matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Parenthesis);
        let arguments = head.next_if(is_arguments).and_then(|token| {
            if let TokenTree::Group(group) = token { Some(group.stream()) } else { None }
        });
        let arrow: String = head.by_ref().take(2).map(|token| token.to_string()).collect();
        let returns = match arrow.as_str() {
            "" => None,
            "->" => Some(head.collect()),
            _ => return None,
        };
        Some(Self {
            name,
            arguments,
            returns,
            value: sides.reduce(|value, more| quote!(#value = #more)),
        })
    }

    /// The value as a `T`, which `example` shows.
    pub fn value<T: Parse>(&self, example: &str, errors: &mut Errors) -> Option<T> {
        let parsed = self.value.clone().and_then(|value| syn::parse2(value).ok());
        if parsed.is_none() {
            let name = &self.name;
            let at = self
                .value
                .clone()
                .filter(|value| !value.is_empty())
                .unwrap_or_else(|| quote!(#name));
            errors.add(at, format!("expected `{name} = {example}`"));
        }
        parsed
    }

    /// The arguments as a list of names.
    pub fn names(&self, errors: &mut Errors) -> Vec<Ident> {
        names(self.arguments.clone().unwrap_or_default(), errors)
    }
}

pub fn names(tokens: TokenStream, errors: &mut Errors) -> Vec<Ident> {
    entries(tokens, errors).into_iter().map(|entry| entry.name).collect()
}

/// The options of one item, and the names of all that are valid there.
pub struct Options(Vec<Entry>, Vec<String>);

impl Options {
    pub fn of(attributes: &[Attribute], valid: &[&str], errors: &mut Errors) -> Self {
        Self::new(entries_of(attributes, "dynamo", errors), valid, errors)
    }

    /// An unknown option that is a slip for a valid one is taken as that, to spare further errors.
    pub fn new(entries: Vec<Entry>, valid: &[&str], errors: &mut Errors) -> Self {
        let check = |mut entry: Entry| {
            let name = entry.name.to_string();
            if !valid.contains(&name.as_str()) {
                let meant = nearest(&name, valid.iter().copied());
                let hint =
                    meant.map(|meant| format!(" (did you mean `{meant}`?)")).unwrap_or_default();
                let list = if valid.is_empty() {
                    "none".to_owned()
                } else {
                    quoted_list(valid.iter().copied())
                };
                errors
                    .add(&entry.name, format!("unknown option `{name}`{hint}; valid here: {list}"));
                entry.name = Ident::new(meant?, entry.name.span());
            }
            Some(entry)
        };
        Self(
            entries.into_iter().filter_map(check).collect(),
            valid.iter().map(|name| (*name).to_owned()).collect(),
        )
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Entry> {
        self.0.iter().filter(move |entry| entry.name == name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.all(name).next().is_some()
    }

    pub fn takes(&self, name: &str) -> bool {
        self.1.iter().any(|valid| valid == name)
    }

    pub fn remove(&mut self, names: &[&str]) -> Vec<Entry> {
        self.0.extract_if(.., |entry| names.iter().any(|name| entry.name == name)).collect()
    }

    pub fn in_order(&self) -> impl Iterator<Item = &Entry> {
        self.0.iter()
    }

    pub fn one<'a>(&'a self, name: &'a str, errors: &mut Errors) -> Option<&'a Entry> {
        self.all(name)
            .skip(1)
            .for_each(|again| errors.add(&again.name, format!("`{name}` is given twice")));
        self.all(name).next()
    }

    /// An option that takes nothing.
    pub fn flag(&self, name: &str, errors: &mut Errors) -> Option<Ident> {
        let entry = self.one(name, errors)?;
        if let Some(extra) = entry.value.as_ref().or(entry.arguments.as_ref()) {
            errors.add(extra, format!("`{name}` takes no value here"));
        }
        Some(entry.name.clone())
    }

    pub fn value<T: Parse>(&self, name: &str, example: &str, errors: &mut Errors) -> Option<T> {
        self.one(name, errors)?.value(example, errors)
    }

    /// A name that DynamoDB will store.
    pub fn stored_name(&self, name: &str, errors: &mut Errors) -> Option<LitStr> {
        self.value(name, "\"text\"", errors).filter(|text| is_storable(text, errors))
    }

    pub fn aliases(&self, errors: &mut Errors) -> Vec<LitStr> {
        let alias = |entry: &Entry| {
            entry.value("\"text\"", errors).filter(|text| is_storable(text, errors))
        };
        self.all("alias").filter_map(alias).collect()
    }

    /// The path of the runtime crate.
    pub fn runtime(&self, errors: &mut Errors) -> TokenStream {
        let path: Option<syn::Path> = self.value("crate", "path::to::dynasharp", errors);
        path.map_or_else(|| quote!(::dynasharp), |path| quote!(#path))
    }

    /// Wraps generated code in a scope where `__d` is the runtime's support module.
    pub fn scope(&self, code: &TokenStream, errors: &mut Errors) -> TokenStream {
        let path = self.runtime(errors);
        quote! {
            const _: () = {
                use #path::__private as __d;
                #code
            };
        }
    }
}

pub fn is_storable(name: &LitStr, errors: &mut Errors) -> bool {
    let fits = (1..=255).contains(&name.value().len());
    if !fits {
        errors.add(name, "a stored name has 1 to 255 bytes");
    }
    fits
}
