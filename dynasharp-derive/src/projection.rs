//! `#[derive(DynamoProjection)]`. The entity's handles supply each field's name and codec.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::DeriveInput;

use crate::entity::named_fields;
use crate::errors::Errors;
use crate::naming::{handle, here};
use crate::options::Options;

/// The options, fields and entity of a struct that stands for some of an entity's fields.
pub fn of_an_entity<'a>(
    input: &'a DeriveInput,
    what: &str,
    errors: &mut Errors,
) -> Option<(Options, &'a syn::Fields, syn::Type)> {
    let options = Options::of(&input.attrs, &["entity", "crate"], errors);
    let fields = named_fields(input, &format!("a {what}"), errors)?;
    let entity = options.value("entity", "Entity", errors);
    if entity.is_none() && errors.is_empty() {
        errors.add(
            &input.ident,
            format!("name the {what}'s entity with `#[dynamo(entity = Entity)]`"),
        );
    }
    Some((options, fields, entity?))
}

pub fn derive(input: &DeriveInput, errors: &mut Errors) -> TokenStream {
    let Some((options, fields, entity)) = of_an_entity(input, "projection", errors) else {
        return TokenStream::new();
    };
    let constants: Vec<_> =
        (0..fields.len()).map(|position| format_ident!("__P{position}")).collect();
    let slots: Vec<_> =
        (0..fields.len()).map(|position| format_ident!("__slot{position}")).collect();
    let members: Vec<_> = fields.iter().filter_map(|field| field.ident.as_ref()).collect();
    let definitions: Vec<_> = (fields.iter().zip(&members).zip(&constants))
        .map(|((field, member), constant)| {
            let (handle, ty) = (handle(member, &Options::of(&field.attrs, &["handle"], errors), errors), &field.ty);
            quote_spanned!(here(member.span())=> const #constant: __d::Projecting<#ty> = __d::Projecting::new(<#entity>::#handle);)
        })
        .collect();
    let ident = &input.ident;
    let code = quote! {
        #(#definitions)*
        const __META: &__d::EntityMeta = <#entity as __d::DynamoEntity>::META;

        #[automatically_derived]
        impl __d::Readable for #ident {
            const MEMBERS: &'static [__d::SetMember] = &[__d::SetMember { entity: __META, fields: __d::Some(&[#(#constants.field),*]) }];

            fn read<'__a>(_: __d::usize, __input: &mut __d::Decoder<'__a>, __envelope: &mut __d::Envelope<'__a>) -> __d::Result<Self> {
                #(let mut #slots = __d::None;)*
                let mut __entries = __input.entries()?;
                while let __d::Some(__name) = __input.next_entry(&mut __entries)? {
                    #(if __name == #constants.field.name && !#constants.field.key_only { #constants.read(&mut #slots, __input)? } else)* { __input.skip()? }
                }
                __envelope.verify_plain(__META)?;
                __d::Ok(Self { #(#members: #constants.finish(#slots, __META, __envelope)?),* })
            }
        }

        #[automatically_derived]
        impl __d::Single for #ident {}

        #[automatically_derived]
        impl __d::DynamoProjection for #ident {
            type Entity = #entity;
        }
    };
    options.scope(&code, errors)
}
