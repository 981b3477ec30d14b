//! `#[derive(DynamoEntity)]`.

mod check;
mod expand;
mod key_type;
mod metadata;
mod model;
mod parse;
mod query;
mod rules;
mod search;
mod settings;
mod template;

use proc_macro2::TokenStream;
use syn::{Data, DeriveInput, Fields};

use crate::errors::Errors;
use crate::field::Owner;

pub fn derive(input: &DeriveInput, errors: &mut Errors) -> TokenStream {
    let Some(fields) = named_fields(input, "an entity", errors) else { return TokenStream::new() };
    let owner = Owner::new(input);
    let mut entity = parse::entity(&owner, fields, errors);
    entity.make_times_exact();
    check::entity(&entity, errors);
    expand::entity(&entity, errors)
}

pub fn named_fields<'a>(
    input: &'a DeriveInput,
    what: &str,
    errors: &mut Errors,
) -> Option<&'a Fields> {
    match &input.data {
        _ if !input.generics.params.is_empty() => errors
            .add(&input.generics, format!("{what} has one stored form, so it cannot be generic")),
        Data::Struct(data) if matches!(data.fields, Fields::Named(_)) => return Some(&data.fields),
        _ => errors.add(&input.ident, format!("{what} is a struct with named fields")),
    }
    None
}
