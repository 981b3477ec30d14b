//! The options that name no fields.

use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{LitBool, LitStr, Token};

use super::model::{Case, Style};
use crate::errors::Errors;
use crate::field::Field;
use crate::options::{Options, entries, is_storable};

/// The `n` of `version(start = n)`.
pub fn first_version(field: &Field, errors: &mut Errors) -> Option<u32> {
    let arguments = entries(field.options.all("version").next()?.arguments.clone()?, errors);
    let start: syn::LitInt =
        Options::new(arguments, &["start"], errors).value("start", "1", errors)?;
    let number = start.base10_parse().ok().filter(|number| (1..1 << 30).contains(number));
    if number.is_none() {
        errors.add(
            start,
            "a first version is at least 1, since 0 stands for no item, and below 2^30",
        );
    }
    number
}

pub fn style(options: &Options, errors: &mut Errors) -> Style {
    let escapes =
        options.value::<LitBool>("escape_keys", "false", errors).is_none_or(|flag| flag.value);
    let case =
        options.value::<LitStr>("key_case", "\"lower\"", errors).map_or(Case::Kept, |name| {
            match &*name.value() {
                "lower" => Case::Lower,
                "upper" => Case::Upper,
                _ => {
                    errors.add(name, "a key's case is `\"lower\"` or `\"upper\"`");
                    Case::Kept
                }
            }
        });
    Style { delimiter: delimiter(options, errors), escapes, case }
}

fn delimiter(options: &Options, errors: &mut Errors) -> char {
    let Some(text) = options.value::<LitStr>("delimiter", "\"#\"", errors) else { return '#' };
    // The escape character is a neighbour of the delimiter, and must be punctuation too.
    text.value()
        .parse()
        .ok()
        .filter(|c: &char| c.is_ascii_punctuation() && !"{}".contains(*c))
        .unwrap_or_else(|| {
            errors.add(text, "a delimiter is one ASCII punctuation character other than a brace");
            '#'
        })
}

pub fn discriminator(options: &Options, errors: &mut Errors) -> Option<(String, String)> {
    let attribute = options.stored_name("discriminator_attribute", errors);
    let value = options.stored_name("discriminator", errors);
    if let (Some(attribute), None) = (&attribute, options.all("discriminator").next()) {
        errors.add(attribute, "give the attribute's value too, with `discriminator = \"..\"`");
    }
    Some((attribute.map_or_else(|| "type".to_owned(), |name| name.value()), value?.value()))
}

pub fn constants(options: &Options, errors: &mut Errors) -> Vec<(LitStr, LitStr)> {
    fn pair(input: ParseStream<'_>) -> syn::Result<(LitStr, LitStr)> {
        let name = input.parse()?;
        input.parse::<Token![=]>()?;
        Ok((name, input.parse()?))
    }
    let pairs =
        |input: ParseStream<'_>| Punctuated::<_, Token![,]>::parse_terminated_with(input, pair);
    let mut constants = Vec::new();
    for entry in options.all("constant") {
        match entry.arguments.clone().and_then(|tokens| pairs.parse2(tokens).ok()) {
            Some(pairs) => {
                constants.extend(pairs.into_iter().filter(|(name, _)| is_storable(name, errors)))
            }
            None => errors.add(&entry.name, "expected `constant(\"attribute\" = \"text\")`"),
        }
    }
    constants
}
