//! `#[derive(DynamoEntitySet)]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Fields};

use crate::errors::Errors;
use crate::naming::here;
use crate::options::Options;

pub fn derive(input: &DeriveInput, errors: &mut Errors) -> TokenStream {
    let options = Options::of(&input.attrs, &["crate"], errors);
    let ident = &input.ident;
    let variants = match &input.data {
        Data::Enum(data) if input.generics.params.is_empty() && !data.variants.is_empty() => {
            &data.variants
        }
        _ => {
            errors.add(
                ident,
                "an entity set is an enum with no generics, such as `enum Shop { Order(Order) }`",
            );
            return TokenStream::new();
        }
    };
    let mut members = Vec::new();
    for variant in variants {
        Options::of(&variant.attrs, &[], errors);
        match &variant.fields {
            Fields::Unnamed(fields) if fields.unnamed.len() == 1 => {
                members.push((&variant.ident, &fields.unnamed[0].ty))
            }
            _ => errors.add(
                variant,
                "a variant of an entity set holds one entity or projection, such as `Order(Order)`",
            ),
        }
    }
    let constants: Vec<_> =
        (0..members.len()).map(|position| format_ident!("__M{position}")).collect();
    let definitions = members.iter().zip(&constants).map(|((_, ty), constant)| {
        quote_spanned!(here(ty.span())=> const #constant: __d::Variant<#ty> = __d::Variant::of::<#ty>();)
    });
    let checks = members.iter().enumerate().map(|(position, (variant, _))| {
        quote_spanned!(here(variant.span())=> const _: () = __d::check_set_member(__MEMBERS, #position);)
    });
    let (positions, variants) = (0..members.len(), members.iter().map(|(variant, _)| variant));
    let visits = members.iter().map(|(variant, ty)| {
        quote_spanned!(here(ty.span())=> Self::#variant(__value) => __d::Single::visit_whole(__value, __visitor),)
    });
    // With `for<'_>`, a variant that is no entity costs the set these traits, and no second error.
    let types = members.iter().map(|(_, ty)| ty);
    let holders = [quote!(#ident), quote!(&#ident)];
    let code = quote! {
        #(#definitions)*
        const __MEMBERS: &[__d::SetMember] = &[#(#constants.member),*];
        #(#[allow(long_running_const_eval)] #checks)*

        #[automatically_derived]
        impl __d::Readable for #ident {
            const MEMBERS: &'static [__d::SetMember] = __MEMBERS;

            fn read<'__a>(__member: __d::usize, __input: &mut __d::Decoder<'__a>, __envelope: &mut __d::Envelope<'__a>) -> __d::Result<Self> {
                match __member {
                    #(#positions => (#constants.read)(0, __input, __envelope).map(Self::#variants),)*
                    _ => ::core::unreachable!(),
                }
            }
        }

        #[automatically_derived]
        impl __d::DynamoEntitySet for #ident {}

        #[automatically_derived]
        impl __d::Scannable for #ident {
            type Filtered = __d::Item;
        }

        #[automatically_derived]
        impl __d::Storable for #ident where #(for<'__a> #types: __d::Single),* {
            type StoredVersion = ();
            type StoredRules = __d::markers::Nothing;

            fn visit_entity<__V: __d::Visitor>(&self, __visitor: __V) -> __d::Result<__V::Output> {
                #[allow(unreachable_patterns)]
                match self {
                    #(#visits)*
                    _ => ::core::unreachable!(),
                }
            }
        }

        #(
            #[automatically_derived]
            impl __d::Deletable for #holders where for<'__a> #ident: __d::Storable {
                type Target = #ident;

                fn deletion(&self, __table: &__d::Table) -> __d::Result<__d::Box<__d::Write>> {
                    __d::delete_member(__d::BatchItem::stored(self), __table)
                }
            }

            #[automatically_derived]
            impl __d::BatchItem for #holders where for<'__a> #ident: __d::Storable {
                type Stored = #ident;

                fn stored(&self) -> &#ident { self }
            }
        )*
    };
    options.scope(&code, errors)
}
