//! The derive macros of [dynasharp](https://docs.rs/dynasharp). Use them through that crate.
//!
//! Each derive parses its attributes, builds a model, checks it, and expands to constants and
//! short calls. Mistakes are collected, and what did parse is still expanded, so that several show
//! at once and uses of the type keep resolving.

mod dispatch;
mod entity;
mod errors;
mod field;
mod naming;
mod options;
mod patch;
mod projection;
mod record;
mod serde;
mod set;
mod time_format;
mod value;

use proc_macro::TokenStream;
use syn::DeriveInput;

use crate::errors::Errors;

fn derive(
    input: TokenStream,
    expand: fn(&DeriveInput, &mut Errors) -> proc_macro2::TokenStream,
) -> TokenStream {
    let input = syn::parse_macro_input!(input as DeriveInput);
    let mut errors = Errors::default();
    let mut output = expand(&input, &mut errors);
    output.extend(errors.into_tokens());
    output.into()
}

/// Makes a struct an entity: one item of a table, with its keys and indexes.
#[proc_macro_derive(DynamoEntity, attributes(dynamo))]
pub fn derive_entity(input: TokenStream) -> TokenStream {
    derive(input, entity::derive)
}

/// Makes a struct, newtype or enum storable in an attribute.
#[proc_macro_derive(DynamoValue, attributes(dynamo))]
pub fn derive_value(input: TokenStream) -> TokenStream {
    derive(input, value::derive)
}

/// Makes a struct a checked subset of the fields of `#[dynamo(entity = ..)]`.
#[proc_macro_derive(DynamoProjection, attributes(dynamo))]
pub fn derive_projection(input: TokenStream) -> TokenStream {
    derive(input, projection::derive)
}

/// Makes a struct a set of optional changes to the fields of `#[dynamo(entity = ..)]`.
#[proc_macro_derive(DynamoPatch, attributes(dynamo))]
pub fn derive_patch(input: TokenStream) -> TokenStream {
    derive(input, patch::derive)
}

/// Makes an enum the entities or projections of one table. A conflict between them fails the build.
#[proc_macro_derive(DynamoEntitySet, attributes(dynamo))]
pub fn derive_entity_set(input: TokenStream) -> TokenStream {
    derive(input, set::derive)
}
