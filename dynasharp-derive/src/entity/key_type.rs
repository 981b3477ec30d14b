//! The struct that holds the fields of an entity's table key.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;

use super::model::Entity;
use crate::errors::Errors;
use crate::field::Field;
use crate::naming::here;

pub struct KeyType {
    pub ident: Ident,
    /// The struct, which users name, and so stands outside our scope.
    pub definition: TokenStream,
    pub impls: TokenStream,
    /// The body of `key_from`.
    pub from_fields: TokenStream,
    /// The body of `primary_key`.
    pub from_self: TokenStream,
}

/// `Fields` and `Keyed` for a type that has these of the entity's fields.
pub fn keyed(
    entity: &Entity<'_>,
    ty: &Ident,
    fields: &[usize],
    member: fn(&Field) -> TokenStream,
) -> TokenStream {
    let (owner, sources) = (&entity.record.owner.input.ident, entity.sources());
    let arms = sources.iter().enumerate().filter(|(_, field)| fields.contains(field)).map(
        |(source, field)| {
            let member = member(entity.field(*field));
            quote!(#source => __d::Some(&self.#member),)
        },
    );
    quote! {
        #[automatically_derived]
        impl __d::Fields for #ty {
            #[inline]
            fn source(&self, __index: __d::usize) -> __d::Option<&dyn ::core::any::Any> {
                match __index { #(#arms)* _ => __d::None }
            }
        }

        #[automatically_derived]
        impl __d::Keyed for #ty {
            type Entity = #owner;

            fn fields(&self) -> &dyn __d::Fields { self }
        }
    }
}

pub fn expand(entity: &Entity<'_>, errors: &mut Errors) -> KeyType {
    let input = entity.record.owner.input;
    let (owner, visibility) = (&input.ident, crate::naming::ours(&input.vis));
    let ident: Ident = entity
        .options
        .value("key_type", "Name", errors)
        .unwrap_or_else(|| format_ident!("{owner}Key", span = here(owner.span())));
    let function: Ident =
        entity.options.value("key_fn", "name", errors).unwrap_or_else(|| format_ident!("key"));
    let positions = entity.fields_of(entity.table_keys());
    let fields = || positions.iter().map(|position| entity.field(*position));
    let names: Vec<_> = fields()
        .map(|field| {
            let mut name = field.ident.clone();
            name.set_span(here(name.span()));
            name
        })
        .collect();
    let types: Vec<_> = fields().map(|field| &field.ty).collect();
    let labels: Vec<_> = fields().map(|field| field.name()).collect();
    let sources = entity.sources();
    let sources = positions
        .iter()
        .map(|position| sources.iter().position(|source| source == position).unwrap_or_default());
    let clones = types
        .iter()
        .map(|ty| quote_spanned!(here(ty.span())=> <#ty as ::core::clone::Clone>::clone));
    let clones: Vec<_> = clones.collect();
    let (doc, function_doc, label) = (
        format!("The key of a stored `{owner}`."),
        format!("The key of a `{owner}`."),
        ident.to_string(),
    );
    let keyed = keyed(entity, &ident, &positions, |field| field.ident.to_token_stream());
    let members = fields().map(|field| &field.member);
    // With `for<'_>`, a field that lacks one of these traits costs the key that trait and no error.
    let impls = quote! {
        impl #owner {
            #[doc = #function_doc]
            #visibility fn #function(#(#names: impl __d::Operand<#types>),*) -> #ident {
                #ident { #(#names: __d::Operand::into_value(#names)),* }
            }
        }

        #keyed

        #[automatically_derived]
        impl __d::EntityKey for #ident {}

        #[automatically_derived]
        impl ::core::clone::Clone for #ident {
            fn clone(&self) -> Self { Self { #(#names: #clones(&self.#names)),* } }
        }

        #[automatically_derived]
        impl ::core::fmt::Debug for #ident where #(for<'__a> #types: ::core::fmt::Debug),* {
            fn fmt(&self, __f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                __f.debug_struct(#label)#(.field(#labels, &self.#names))*.finish()
            }
        }

        #[automatically_derived]
        impl ::core::cmp::PartialEq for #ident where #(for<'__a> #types: ::core::cmp::PartialEq),* {
            fn eq(&self, __other: &Self) -> __d::bool { true #(&& self.#names == __other.#names)* }
        }

        #[automatically_derived]
        impl ::core::cmp::Eq for #ident where #(for<'__a> #types: ::core::cmp::Eq),* {}

        #[automatically_derived]
        impl ::core::hash::Hash for #ident where #(for<'__a> #types: ::core::hash::Hash),* {
            fn hash<__H: ::core::hash::Hasher>(&self, __state: &mut __H) { #(::core::hash::Hash::hash(&self.#names, __state);)* }
        }
    };
    KeyType {
        definition: quote! {
            #[doc = #doc]
            #visibility struct #ident { #(#[doc = ::core::concat!("The entity's `", #labels, "`.")] pub #names: #types),* }
        },
        from_fields: quote!(__d::Ok(#ident { #(#names: #clones(__fields.get::<#types>(#sources)?)),* })),
        from_self: quote!(#ident { #(#names: #clones(&self.#members)),* }),
        impls,
        ident,
    }
}
