//! The method that starts a search of a vector index, and one for each of its filters.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::metadata::index_constant;
use super::model::{Entity, Key, VectorIndex};
use crate::field::Field;
use crate::naming::{here, ours};

pub fn expand(
    entity: &Entity<'_>,
    position: usize,
    vector: &VectorIndex,
    access: &TokenStream,
) -> TokenStream {
    let (input, index) = (entity.record.owner.input, &entity.indexes[position]);
    let (owner, visibility, meta) = (&input.ident, ours(&input.vis), index_constant(position));
    let search = format_ident!("__{owner}Search{position}");
    let fields =
        |keys: &[Key]| entity.fields_of(keys.iter()).into_iter().map(|field| entity.field(field));
    let parameter = |Field { ident, ty, .. }: &Field| quote!(#ident: impl __d::Operand<#ty>);
    let argument = |Field { ident, constant, .. }: &Field| quote!(&#constant, &__d::Operand::into_value(#ident));
    let filters = fields(&vector.filters).map(|field| {
        let (name, parameter, argument) = (&field.ident, parameter(field), argument(field));
        quote! {
            /// Keeps only the items in which this field has the value.
            #visibility fn #name(self, #parameter) -> Self { Self(self.0.with(#argument)) }
        }
    });
    let embedding = entity.field(vector.field);
    let (mut parameters, partition): (Vec<_>, Vec<_>) = fields(&index.partition)
        .filter(|field| field.ident != embedding.ident)
        .map(|Field { ident, ty, constant, .. }| {
            (
                quote!(#ident: impl __d::SearchPartition<#ty>),
                quote!(&#constant, &__d::SearchPartition::into_partition(#ident)),
            )
        })
        .unzip();
    parameters.push(parameter(embedding));
    let (wanted, mut method) = (argument(embedding), index.method.clone());
    method.set_span(here(method.span()));
    let doc =
        format!("Starts a search of the index `{}` for what is closest to a vector.", index.name);
    quote! {
        /// A search, which filters can narrow.
        #[must_use]
        #[derive(::core::clone::Clone, ::core::fmt::Debug)]
        #visibility struct #search(__d::Similar<#owner, #access>);

        impl #search { #(#filters)* }

        #[automatically_derived]
        impl __d::Searchable for #search {
            type Entity = #owner;
            type Access = #access;

            fn into_similar(self) -> __d::Similar<#owner, #access> { self.0 }
        }

        impl #owner {
            #[doc = #doc]
            #visibility fn #method(#(#parameters),*) -> #search {
                #search(__d::Similar::new(&#meta, #wanted)#(.with(#partition))*)
            }
        }
    }
}
