//! What an entity declares: constraints, validators and immutable fields.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;

use super::metadata::{optional, unique_constant};
use super::model::Entity;
use crate::errors::Errors;
use crate::field::Field;
use crate::naming::here;
use crate::options::Options;

pub struct Rules {
    /// `__RULES`, and what it refers to.
    pub constants: TokenStream,
    /// The members of `DynamoEntity` that follow from them.
    pub members: TokenStream,
}

pub fn expand(entity: &Entity<'_>, errors: &mut Errors) -> Rules {
    let owner = entity.record.owner;
    let (mut functions, mut calls, mut fields) = (TokenStream::new(), Vec::new(), Vec::new());
    // One function for each, so that a validator of the wrong type is one error.
    let mut validator = |options: &Options,
                         ty: &TokenStream,
                         place: TokenStream,
                         value: TokenStream,
                         errors: &mut Errors| {
        let path: syn::Path = options.value("validate", "path::to::function", errors)?;
        let (name, span) = (format_ident!("__validate{}", calls.len()), here(path.span()));
        let path = owner.spell_out_self(quote!(#path));
        functions.extend(quote_spanned! {span=>
            #[allow(clippy::ptr_arg, clippy::borrowed_box)]
            fn #name(__value: &#ty) -> __d::Result<()> { __d::validated(#path(__value), #place) }
        });
        calls.push(quote!(#name(#value)?;));
        Some::<Ident>(name)
    };
    let mut has_immutable = false;
    for Field { options, ty, constant, stored, member, .. } in &entity.record.fields {
        let is_immutable = options.flag("immutable", errors).is_some();
        let validate =
            validator(options, ty, quote!(__d::Some(#stored)), quote!(&self.#member), errors);
        if is_immutable || validate.is_some() {
            let validate =
                optional(validate.map(
                    |name| quote!(|__value| __value.downcast_ref().map_or(__d::Ok(()), #name)),
                ));
            fields.push(quote!(__d::FieldRule { field: &#constant.meta, codec: #constant, is_immutable: #is_immutable, validate: #validate }));
        }
        has_immutable |= is_immutable;
    }
    let ty = &owner.ty;
    let validate = validator(&entity.options, ty, quote!(__d::None), quote!(self), errors);
    let validate = optional(
        validate.map(|name| quote!(|__item| #name(&<#ty as __d::Readable>::from_item(__item)?))),
    );
    let uniques = (0..entity.uniques.len()).map(unique_constant);
    let declared = match (entity.uniques.is_empty(), has_immutable) {
        (false, _) => quote!(Unique),
        (true, true) => quote!(Immutable),
        (true, false) => quote!(Nothing),
    };
    let run = (!calls.is_empty())
        .then(|| quote!(fn run_validators(&self) -> __d::Result<()> { #(#calls)* __d::Ok(()) }));
    Rules {
        constants: quote! {
            #functions
            const __RULES: __d::Rules = __d::Rules { uniques: &[#(&#uniques),*], fields: &[#(#fields),*], validate: #validate };
        },
        members: quote!(type Declared = __d::markers::#declared; #run),
    }
}
