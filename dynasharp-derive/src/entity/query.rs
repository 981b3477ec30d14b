//! The methods that select a partition, and then offer the sort fields one by one.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;

use super::metadata::{Typed, index_constant, unique_constant};
use super::model::{Entity, Format, Input, Key, Origin, Unique, distinct};
use crate::errors::Errors;

pub fn expand(entity: &Entity<'_>, errors: &mut Errors) -> TokenStream {
    let input = entity.record.owner.input;
    let (owner, visibility) = (&input.ident, crate::naming::ours(&input.vis));
    let selector = format_ident!("__{owner}Selector");
    let function: Ident = entity
        .options
        .value("partition_fn", "name", errors)
        .unwrap_or_else(|| format_ident!("partition"));
    let table = Pattern {
        entity,
        selector: &selector,
        number: 0,
        access: quote!(__d::access::Local),
        index: quote!(__d::None),
    };
    let mut out = table.expand(
        &function,
        "the table",
        std::slice::from_ref(&entity.partition),
        entity.sort.as_slice(),
    );

    for (position, index) in entity.indexes.iter().enumerate() {
        if entity.indexes[..position].iter().any(|earlier| earlier.method == index.method) {
            continue;
        }
        let (scope, constant) = (
            if index.is_global { quote!(__d::access::Global) } else { quote!(__d::access::Local) },
            index_constant(position),
        );
        let access =
            if index.projection.is_some() { quote!(__d::access::Partial<#scope>) } else { scope };
        if let Some(vector) = &index.vector {
            out.extend(super::search::expand(entity, position, vector, &access));
            continue;
        }
        let handle = format_ident!(
            "{}_INDEX",
            index.method.unraw().to_string().to_uppercase(),
            span = Span::call_site()
        );
        let (what, mut method) = (format!("the index `{}`", index.name), index.method.clone());
        method.set_span(crate::naming::here(method.span()));
        out.extend(quote! {
            impl #owner {
                #[doc = ::core::concat!("Names ", #what, ", for scans.")]
                #visibility const #handle: __d::Index<#owner, #access> = __d::Index::new(&#constant);
            }
        });
        let pattern = Pattern {
            entity,
            selector: &selector,
            number: position + 1,
            access,
            index: quote!(__d::Some(&#constant)),
        };
        out.extend(pattern.expand(&method, &what, &index.partition, &index.sort));
    }
    for (position, Unique { method, key }) in entity.uniques.iter().enumerate() {
        let earlier = entity.uniques[..position].iter().map(|unique| &unique.method);
        if earlier
            .chain(entity.indexes.iter().map(|index| &index.method))
            .any(|other| other == method)
        {
            continue;
        }
        let ((parameters, values), constant) =
            (table.parameters(std::slice::from_ref(key)), unique_constant(position));
        let values = values.into_iter().map(|(name, value)| quote!((#name, #value)));
        let mut method = method.clone();
        method.set_span(crate::naming::here(method.span()));
        out.extend(quote! {
            impl #owner {
                /// A unique value, by which a get finds the item that has it.
                #visibility fn #method(#(#parameters),*) -> __d::UniqueKey<#owner> {
                    __d::UniqueKey::new(&#constant, &[#(#values),*])
                }
            }
        });
    }
    let has_steps = entity
        .sort
        .iter()
        .chain(entity.indexes.iter().flat_map(|index| &index.sort))
        .any(|key| !key.slots().is_empty());
    out.extend(has_steps.then(|| quote! {
        /// A partition, with the sort fields before `FIELD` fixed.
        #[must_use]
        #[derive(::core::fmt::Debug)]
        #visibility struct #selector<__A, const PATTERN: __d::usize, const FIELD: __d::usize>(__d::KeyCondition<#owner, __A>);

        #[automatically_derived]
        impl<__A, const __P: __d::usize, const __F: __d::usize> ::core::clone::Clone for #selector<__A, __P, __F> {
            fn clone(&self) -> Self { Self(::core::clone::Clone::clone(&self.0)) }
        }

        #[automatically_derived]
        impl<__A, const __P: __d::usize, const __F: __d::usize> ::core::convert::From<__d::KeyCondition<#owner, __A>> for #selector<__A, __P, __F> {
            fn from(__condition: __d::KeyCondition<#owner, __A>) -> Self { Self(__condition) }
        }

        #[automatically_derived]
        impl<__A, const __P: __d::usize, const __F: __d::usize> __d::Select for #selector<__A, __P, __F> {
            type Entity = #owner;
            type Access = __A;

            fn into_key_condition(self) -> __d::KeyCondition<#owner, __A> { self.0 }
        }
    }));
    out
}

struct Pattern<'a> {
    entity: &'a Entity<'a>,
    selector: &'a Ident,
    number: usize,
    access: TokenStream,
    index: TokenStream,
}

impl Pattern<'_> {
    fn name(&self, input: usize) -> Ident {
        let name = self.entity.inputs[input].name.replace('.', "_");
        syn::parse_str(&name).unwrap_or_else(|_| Ident::new_raw(&name, Span::call_site()))
    }

    /// Whether the input is computed from one field, and a value of that would pass for it.
    fn looks_like_its_field(&self, input: usize) -> bool {
        let Input { origin: Origin::Computed { ty, .. }, fields, .. } = &self.entity.inputs[input]
        else {
            return false;
        };
        let is_text = |ty: &str| ty == "String" || ty.ends_with("str") || ty.ends_with("str >");
        let &[field] = &fields[..] else { return false };
        let [own, field] = [ty, &self.entity.field(field).ty].map(ToString::to_string);
        own == field || is_text(&own) && is_text(&field)
    }

    /// A parameter for each input of some keys, and each input's name with its value as a scalar.
    fn parameters(&self, keys: &[Key]) -> (Vec<TokenStream>, Vec<(&str, TokenStream)>) {
        let parameter = |input: usize| {
            let (Typed { ty, constant, .. }, name) = (self.entity.typed(input), self.name(input));
            let (parameter, value) = match self.looks_like_its_field(input) {
                true => (quote!(#name: __d::Computed<impl __d::Operand<#ty>>), quote!(#name.0)),
                false => (quote!(#name: impl __d::Operand<#ty>), quote!(#name)),
            };
            let scalar = quote!((#constant.to_scalar)(&__d::Operand::into_value(#value)).map(__d::Scalar::into_owned));
            (parameter, (&*self.entity.inputs[input].name, scalar))
        };
        distinct(keys.iter().flat_map(Key::slots).map(|slot| slot.input))
            .into_iter()
            .map(parameter)
            .unzip()
    }

    fn expand(&self, function: &Ident, what: &str, partition: &[Key], sort: &[Key]) -> TokenStream {
        let Self { entity, selector, number, access, index } = self;
        let (owner, visibility) =
            (&entity.record.owner.input.ident, crate::naming::ours(&entity.record.owner.input.vis));
        let slots: Vec<_> = sort.iter().flat_map(Key::slots).collect();
        let at = |field: usize| match field < slots.len() {
            true => quote!(#selector<#access, #number, #field>),
            false => quote!(__d::KeyCondition<#owner, #access>),
        };
        let steps = slots.iter().enumerate().map(|(field, slot)| {
            let (Typed { ty, codec, .. }, name) = (entity.typed(slot.input), self.name(slot.input));
            let format = if slot.format == Format::Raw { quote!(Raw) } else { quote!(Formatted) };
            let (this, next, doc) = (at(field), at(field + 1), format!("Narrows the query by `{}`.", entity.inputs[slot.input].name));
            quote! {
                impl #this {
                    #[doc = #doc]
                    #visibility fn #name(self) -> __d::SortField<#owner, #access, #ty, #codec, __d::access::#format, #next> {
                        __d::SortField::new(self.0)
                    }
                }
            }
        });
        let (parameters, values) = self.parameters(partition);
        let values = values.into_iter().map(|(_, value)| value);
        let (first, doc) = (at(0), format!("Selects a partition of {what}, for a query."));
        quote! {
            impl #owner {
                #[doc = #doc]
                #visibility fn #function(#(#parameters),*) -> #first {
                    ::core::convert::From::from(__d::KeyCondition::<#owner, #access>::new(
                        #index,
                        [#(#values),*],
                    ))
                }
            }
            #(#steps)*
        }
    }
}
