//! `#[derive(DynamoPatch)]`. The entity's handles say whether each field can be changed so.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::DeriveInput;

use crate::errors::Errors;
use crate::naming::{handle, here};
use crate::options::Options;
use crate::projection::of_an_entity;

pub fn derive(input: &DeriveInput, errors: &mut Errors) -> TokenStream {
    let Some((options, fields, entity)) = of_an_entity(input, "patch", errors) else {
        return TokenStream::new();
    };
    let change = |field: &syn::Field| {
        let member = field.ident.as_ref()?;
        let handle = handle(member, &Options::of(&field.attrs, &["handle"], errors), errors);
        Some(
            quote_spanned!(here(member.span())=> let __update = __update.patch_field(<#entity>::#handle, self.#member);),
        )
    };
    let (ident, changes) = (&input.ident, Vec::from_iter(fields.iter().filter_map(change)));
    let code = quote! {
        #[automatically_derived]
        impl __d::DynamoPatch for #ident {
            type Entity = #entity;

            fn apply<__R: __d::Returning<#entity>, __O>(self, __update: __d::Update<#entity, __R, __O>) -> __d::Update<#entity, __R, __O> {
                #(#changes)*
                __update
            }
        }
    };
    options.scope(&code, errors)
}
