//! Named fields as a map or an item: the code that entities, structs and variants share.
//!
//! What is emitted for every field spells out its `?`, which the compiler is slower to check.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;

use crate::errors::Errors;
use crate::field::{Field, Owner, Storage};
use crate::naming::{check_distinct, here, ours};

pub struct Record<'a> {
    pub owner: &'a Owner<'a>,
    pub fields: Vec<Field>,
    /// The name of the constant that holds the metadata.
    pub constant: Ident,
}

impl<'a> Record<'a> {
    pub fn new(
        owner: &'a Owner<'a>,
        fields: Vec<Field>,
        prefix: &str,
        errors: &mut Errors,
    ) -> Self {
        let record = Self { owner, fields, constant: format_ident!("__RECORD{prefix}") };
        let stored = record.fields.iter().filter(|field| field.has_codec());
        check_distinct(
            stored.flat_map(|field| {
                [&field.stored]
                    .into_iter()
                    .chain(&field.aliases)
                    .map(|name| (name.as_str(), &field.ident))
            }),
            errors,
        );
        record
            .stored_as(Storage::Extra)
            .skip(1)
            .for_each(|again| errors.add(&again.ident, "only one field can be `extra`"));
        record
    }

    pub fn stored_as(&self, storage: Storage) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(move |field| field.storage == storage)
    }

    pub fn path(&self) -> TokenStream {
        self.owner.path_to(&self.constant)
    }

    /// The fields' codecs and the record's metadata.
    pub fn constants(&self) -> TokenStream {
        let stored = || self.fields.iter().filter(|field| field.has_codec());
        let codecs = stored().map(|field| field.codec_constant(self.owner));
        let metas = stored().map(|field| self.owner.path_to(&field.constant));
        let flattened = self
            .stored_as(Storage::Flattened)
            .map(|Field { ty, .. }| quote!(<#ty as __d::Record>::RECORD));
        let checks = self.stored_as(Storage::Flattened).enumerate().map(|(position, field)| {
            quote_spanned!(here(field.ident.span())=> __record.check_flattened(#position);)
        });
        let (constant, has_extra) =
            (&self.constant, self.stored_as(Storage::Extra).next().is_some());
        let id = self.owner.id(&constant.to_string());
        quote! {
            #(#codecs)*
            const #constant: &'static __d::RecordMeta = {
                let __record = &const { __d::RecordMeta { id: #id, fields: &[#(&#metas.meta),*], flattened: &[#(#flattened),*], has_extra: #has_extra, is_enum: false } };
                #(#checks)*
                __record
            };
        }
    }

    /// Statements that write the fields to `__map`. `models` is what says which names are taken.
    pub fn write(
        &self,
        value_of: impl Fn(&Field) -> Option<TokenStream>,
        models: &TokenStream,
    ) -> TokenStream {
        let write = |field: &Field| {
            let (value, codec, ty) =
                (value_of(field)?, self.owner.path_to(&field.constant), &field.ty);
            match field.storage {
                Storage::Attribute => Some(quote! {
                    if let __failure @ __d::Err(_) = #codec.write(#value, __map) { return __failure; }
                }),
                Storage::Flattened => Some(quote!(<#ty as __d::Record>::write(#value, __map)?;)),
                Storage::Extra => Some(
                    quote!(<#ty as __d::Extra>::spread(#value, __map, &|__name| #models.models(__name))?;),
                ),
                Storage::KeyOnly | Storage::Skipped => None,
            }
        };
        let writes = self.fields.iter().filter_map(write);
        quote!(#(#writes)* __d::Ok(()))
    }

    /// An expression that reads `constructor { .. }` from `__input`. For an entity, `meta` is its
    /// metadata, `noted` are the attributes that it writes beside its fields, `keys` the fields that are
    /// keys, and `__envelope` is in scope.
    pub fn read(
        &self,
        constructor: &TokenStream,
        meta: Option<&TokenStream>,
        noted: &[&String],
        keys: &[&String],
    ) -> TokenStream {
        let slot = |field: &Field| {
            format_ident!("__slot{}", field.constant.to_string().trim_start_matches("__F"))
        };
        let slots = self.stored_as(Storage::Attribute).map(slot);
        let fields = self.stored_as(Storage::Attribute).map(|field| {
            let (codec, slot) = (self.owner.path_to(&field.constant), slot(field));
            let read = quote!(#codec.read(&mut #slot, __input));
            let ttl = field.options.has("ttl").then(|| quote!(__envelope.note_ttl(*__input);));
            let key = keys
                .contains(&&field.stored)
                .then(|| quote!(__envelope.note_key(&#codec.meta, *__input);));
            (
                &*field.stored,
                if ttl.is_some() || key.is_some() { quote!({ #ttl #key #read }) } else { read },
            )
        });
        let others =
            noted.iter().map(|name| (name.as_str(), quote!(__envelope.other(#name, __input))));
        let each_attribute = crate::dispatch::each_attribute(fields.chain(others).collect());
        let models = meta.cloned().unwrap_or_else(|| self.path());
        let values = self.fields.iter().map(|field| {
            let (Field { member, ty, .. }, codec, slot) =
                (field, self.owner.path_to(&field.constant), slot(field));
            let value = match (field.storage, &field.default) {
                (Storage::Attribute, _) => quote! {
                    match #codec.finish(#slot, __input, &__cursor) {
                        __d::Ok(__value) => __value,
                        __d::Err(__error) => return __d::Err(__error),
                    }
                },
                (Storage::KeyOnly, _) => quote!(__envelope.key_field(#meta, #codec)?),
                (Storage::Flattened, _) => quote!(<#ty as __d::Record>::read(&mut __input.before(&__cursor))?),
                (Storage::Extra, _) => {
                    quote!(<#ty as __d::Extra>::gather(__input.before(&__cursor), &|__name| #models.models(__name))?)
                }
                (Storage::Skipped, default) => default
                    .iter()
                    .map(|(default, _)| quote_spanned!(here(ty.span())=> #default()))
                    .collect(),
            };
            quote!(#member: #value)
        });
        quote!({
            #(let mut #slots = __d::None;)*
            #each_attribute
            #constructor { #(#values),* }
        })
    }

    /// The fields' handles, as associated constants.
    pub fn handles(&self, role_of: impl Fn(&Field) -> TokenStream) -> TokenStream {
        let owner = &self.owner.ty;
        let handle = |field: &Field| {
            let (Field { visibility, handle, ty, codec, .. }, constant) =
                (field, self.owner.path_to(&field.constant));
            let doc = format!("The `{}` field, for conditions and updates.", field.name());
            let (role, visibility) = (role_of(field), ours(visibility));
            match field.storage {
                Storage::Attribute | Storage::KeyOnly => Some(quote! {
                    #[doc = #doc]
                    #visibility const #handle: __d::Path<#owner, #ty, #codec, __d::role::#role> = __d::Path::of_field(&#constant.meta);
                }),
                Storage::Flattened => Some(quote! {
                    #[doc = #doc]
                    #visibility const #handle: __d::Flattened<#owner, #ty> = __d::Flattened::HANDLE;
                }),
                Storage::Extra | Storage::Skipped => None,
            }
        };
        self.fields.iter().filter_map(handle).collect()
    }
}
