//! Puts an entity's generated code together.

use proc_macro2::TokenStream;
use quote::quote;

use super::key_type::{self, KeyType};
use super::model::{Entity, distinct};
use super::rules::{self, Rules};
use super::{metadata, query};
use crate::errors::Errors;
use crate::field::{Field, Storage};

pub fn entity(entity: &Entity<'_>, errors: &mut Errors) -> TokenStream {
    let (record, meta) = (&entity.record, quote!(__META));
    let owner = &record.owner.input.ident;
    let KeyType { ident: key, definition, impls: key_impls, from_fields, from_self } =
        key_type::expand(entity, errors);
    let (constants, metadata, queries) =
        (record.constants(), metadata::constants(entity), query::expand(entity, errors));
    let keyed = key_type::keyed(entity, owner, &entity.sources(), |field| field.member.clone());

    let is_among = |positions: &[usize], field: &Field| {
        positions.iter().any(|position| std::ptr::eq(entity.field(*position), field))
    };
    let managed: Vec<_> = [entity.version, entity.created_at, entity.updated_at]
        .into_iter()
        .flatten()
        .map(|input| entity.inputs[input].fields[0])
        .collect();
    let in_table_key = entity.fields_of(entity.table_keys());
    let mut in_templates = entity.fields_of(entity.all_keys().filter(|key| !key.is_plain()));
    in_templates.extend(entity.when_fields());
    let handles = record.handles(|field| match (field.storage, is_among(&in_table_key, field)) {
        (Storage::KeyOnly, true) => quote!(TableKeyOnly),
        (Storage::KeyOnly, false) => quote!(IndexKeyOnly),
        (_, is_key) if is_key || is_among(&managed, field) => quote!(Fixed),
        _ if field.options.has("immutable") => quote!(Immutable),
        _ if is_among(&in_templates, field) => quote!(KeyInput),
        _ => quote!(Free),
    });
    let write = record.write(
        |field @ Field { member, .. }| (!is_among(&managed, field)).then(|| quote!(&self.#member)),
        &meta,
    );
    let plain_keys: Vec<_> =
        entity.all_keys().filter(|key| key.is_plain()).map(|key| &key.attribute).collect();
    let mark = "$dynasharp".to_owned();
    let noted = distinct(entity.own_attributes().into_iter().chain([&mark]));
    let read = record.read(&quote!(Self), Some(&meta), &noted, &plain_keys);
    let Rules { constants: rules, members: declared } = rules::expand(entity, errors);
    let take_managed = (!managed.is_empty()).then(|| {
        let take = managed.iter().map(|field| entity.field(*field));
        let take = take.map(|Field { member, constant, .. }| quote!(self.#member = #constant.read_from(__item)?;));
        quote!(fn take_managed(&mut self, __item: &__d::Attributes) -> __d::Result<()> { #(#take)* __d::Ok(()) })
    });
    let definitions = record.owner.definitions.take();
    let version = entity.version.map_or_else(|| quote!(()), |input| entity.typed(input).ty);

    let is_broken = !errors.is_empty();
    let scope = entity.options.scope(&quote! {
        const __IS_BROKEN: __d::bool = #is_broken;
        #definitions
        #constants
        #rules
        #metadata
        #key_impls
        #keyed
        #queries

        impl #owner { #handles }

        #[automatically_derived]
        impl __d::Readable for #owner {
            const MEMBERS: &'static [__d::SetMember] = &[__d::SetMember { entity: #meta, fields: __d::None }];

            fn read<'__a>(_: __d::usize, __input: &mut __d::Decoder<'__a>, __envelope: &mut __d::Envelope<'__a>) -> __d::Result<Self> {
                let __entity = #read;
                __envelope.verify(#meta, &__entity)?;
                __d::Ok(__entity)
            }
        }

        #[automatically_derived]
        impl __d::Single for #owner {
            fn visit_whole<__V: __d::Visitor>(&self, __visitor: __V) -> __d::Result<__V::Output> { __visitor.visit(self) }
        }

        #[automatically_derived]
        impl __d::DynamoEntity for #owner {
            type Key = #key;
            type Version = #version;
            #declared
            #take_managed
            const META: &'static __d::EntityMeta = #meta;

            fn write_fields(&self, __map: &mut __d::MapWriter<'_>) -> __d::Result<()> { #write }

            fn primary_key(&self) -> #key { #from_self }

            fn key_from(__fields: &dyn __d::Fields) -> __d::Result<#key> { #from_fields }
        }
    }, errors);
    quote!(#definition #scope)
}
