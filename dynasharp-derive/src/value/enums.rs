//! Enums: a name for a variant with no data, and otherwise a map from the name to the data.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{DataEnum, Fields};

use super::{Impls, Tagging, Tuple};
use crate::errors::Errors;
use crate::field::{Field, NAMED_OPTIONS, Owner, Storage, parse_fields};
use crate::naming::{Naming, check_distinct, here};
use crate::options::Options;
use crate::record::Record;

pub(super) struct Variant<'a> {
    pub(super) ident: &'a Ident,
    pub(super) stored: String,
    aliases: Vec<String>,
    pub(super) shape: &'a Fields,
    pub(super) record: Record<'a>,
}

impl Variant<'_> {
    /// Matches the variant, with its fields bound by [`binding`].
    pub(super) fn pattern(&self) -> TokenStream {
        let (enumeration, ident) = (&self.record.owner.input.ident, self.ident);
        let bound = self.record.fields.iter().filter(|field| field.storage != Storage::Skipped);
        let (members, bindings) = (bound.clone().map(|field| &field.member), bound.map(binding));
        quote!(#enumeration::#ident { #(#members: #bindings,)* .. })
    }
}

pub(super) fn expand<'a>(
    owner: &'a Owner<'a>,
    data: &'a DataEnum,
    tagging: Option<Tagging>,
    naming: &mut Naming,
    errors: &mut Errors,
) -> TokenStream {
    let (mut variants, mut other) = (Vec::new(), None);
    for (position, variant) in data.variants.iter().enumerate() {
        let options = Options::of(
            &variant.attrs,
            &["rename", "alias", "rename_all", "other", "ignore_serde"],
            errors,
        );
        let (prefix, mut field_naming) = (
            format!("{position}_"),
            Naming::new(&variant.attrs, &owner.input.attrs, &options, errors),
        );
        let fields = parse_fields(
            owner,
            &variant.fields,
            &prefix,
            &NAMED_OPTIONS,
            &mut field_naming,
            errors,
        );
        let is_other = options.flag("other", errors).filter(|flag| {
            let problem = match (&variant.fields, fields.len(), &other) {
                (Fields::Unnamed(_), 1, None) => return true,
                (Fields::Unnamed(_), 1, Some(_)) => "only one variant can be `other`",
                _ => "the `other` variant must keep the unknown value: write `Unknown(String)`, or `Unknown(AttributeValue)` if variants hold data",
            };
            errors.add(flag, problem);
            false
        });
        let parsed = Variant {
            ident: &variant.ident,
            stored: if is_other.is_some() {
                String::new()
            } else {
                naming.stored(&variant.ident, &variant.attrs, &options, errors)
            },
            aliases: options.aliases(errors).iter().map(syn::LitStr::value).collect(),
            shape: &variant.fields,
            record: Record::new(owner, fields, &prefix, errors),
        };
        if is_other.is_some() { other = Some(parsed) } else { variants.push(parsed) }
    }
    check_distinct(
        variants.iter().flat_map(|v| {
            [&v.stored].into_iter().chain(&v.aliases).map(|name| (name.as_str(), v.ident))
        }),
        errors,
    );
    let impls =
        Impls::new(owner, variants.iter().chain(&other).flat_map(|variant| &variant.record.fields));
    if let Some(tagging) = tagging {
        tagging.expand(&impls, &variants, other.as_ref(), errors)
    } else if variants.iter().all(|variant| matches!(variant.shape, Fields::Unit)) {
        labels(&impls, &variants, other.as_ref())
    } else {
        with_data(&impls, &variants, other.as_ref())
    }
}

pub(super) fn meta(
    Variant { stored, aliases, .. }: &Variant<'_>,
    shape: Option<&TokenStream>,
) -> TokenStream {
    let payload = shape.map_or_else(|| quote!(__d::None), |shape| quote!(__d::Some(|| #shape)));
    quote!(__d::VariantMeta { name: #stored, aliases: &[#(#aliases),*], payload: #payload })
}

fn labels(impls: &Impls<'_>, variants: &[Variant<'_>], other: Option<&Variant<'_>>) -> TokenStream {
    let (id, is_open, metas) =
        (impls.owner.id(""), other.is_some(), variants.iter().map(|variant| meta(variant, None)));
    let names = variants
        .iter()
        .map(|Variant { ident, stored, .. }| quote!(Self::#ident => __d::Ok(#stored),));
    let parsers = variants.iter().map(|Variant { ident, stored, aliases, .. }| quote!(#stored #(| #aliases)* => __d::Some(Self::#ident),));
    let (other_name, other_parser) = match other {
        Some(Variant { ident, record, .. }) => {
            let span = here(record.fields[0].ty.span());
            (
                quote_spanned!(span=> Self::#ident(ref __label) => __d::Err(__label),),
                quote_spanned!(span=> __d::Some(Self::#ident(::core::convert::From::from(__label)))),
            )
        }
        None => (TokenStream::new(), quote!(__d::None)),
    };
    let storable = impls.storable(&quote!(AsLabel));
    let labels = impls.of_trait(
        &quote!(Labels),
        &quote! {
            const ID: &'static __d::str = #id;
            const VARIANTS: &'static [__d::VariantMeta] = &[#(#metas),*];
            const OPEN: __d::bool = #is_open;

            fn label(&self) -> __d::Result<&'static __d::str, &__d::str> {
                match *self { #(#names)* #other_name }
            }

            fn from_label(__label: &__d::str) -> __d::Option<Self> {
                match __label { #(#parsers)* _ => #other_parser }
            }
        },
    );
    quote!(#storable #labels)
}

/// The code for a variant's data, whose fields are bound by [`binding`].
pub(super) fn payload(owner: &Owner<'_>, variant: &Variant<'_>) -> Option<Tuple> {
    let (enumeration, Variant { ident, record, .. }) = (&owner.input.ident, variant);
    let constructor = quote!(#enumeration::#ident);
    Some(match (variant.shape, &record.fields[..]) {
        (Fields::Unit, _) => return None,
        (Fields::Unnamed(_), [only]) => {
            let (codec, value) = (owner.path_to(&only.constant), binding(only));
            Tuple {
                constants: only.codec_constant(owner),
                encode: quote!((#codec.encode)(#value, __out)),
                decode: quote!((#codec.decode)(__input).map(#constructor)),
                shape: quote!((#codec.meta.shape)()),
            }
        }
        (Fields::Unnamed(_), fields) => Tuple::new(owner, fields, &constructor, binding),
        (Fields::Named(_), fields) => {
            let (meta, len) = (record.path(), fields.len());
            let (write, read) = (
                record.write(|field| Some(binding(field)), &meta),
                record.read(&constructor, None, &[], &[]),
            );
            Tuple {
                constants: record.constants(),
                encode: quote!(__out.map(#len, |__map| { #write })),
                decode: quote!(__d::Ok(#read)),
                shape: quote!(__d::Shape::Record(#meta)),
            }
        }
    })
}

pub(super) fn binding(field: &Field) -> TokenStream {
    let name = format_ident!("__field{}", field.constant.to_string().trim_start_matches("__F"));
    quote!(#name)
}

fn with_data(
    impls: &Impls<'_>,
    variants: &[Variant<'_>],
    other: Option<&Variant<'_>>,
) -> TokenStream {
    let (owner, enumeration) = (impls.owner, &impls.owner.input.ident);
    let list = owner.path_to(&format_ident!("__VARIANTS"));
    let (mut constants, mut metas, mut encoders, mut decoders) =
        (TokenStream::new(), Vec::new(), Vec::new(), Vec::new());
    for (position, variant @ Variant { ident, stored, .. }) in variants.iter().enumerate() {
        let payload = payload(owner, variant);
        metas.push(meta(variant, payload.as_ref().map(|payload| &payload.shape)));
        let (encode, decode) = match payload {
            Some(Tuple { constants: own, encode, decode, .. }) => {
                constants.extend(own);
                (quote!(__out.map(1, |__map| __map.attribute(#stored, |__out| #encode))), decode)
            }
            None => (quote!(__d::Ok(__out.string(#stored))), quote!(__d::Ok(#enumeration::#ident))),
        };
        let pattern = variant.pattern();
        encoders.push(quote!(#pattern => #encode,));
        decoders.push(quote!(#position => #decode,));
    }
    let unknown = quote!(__d::Err(__d::unknown_variant(#list)));
    let otherwise = match other {
        Some(Variant { ident, record, .. }) => {
            let ty = &record.fields[0].ty;
            encoders.push(
                quote!(#enumeration::#ident(__other) => __d::encode_other(__other, #list, __out),),
            );
            quote!(<__d::Native as __d::Codec<#ty>>::decode(__input).map(#enumeration::#ident))
        }
        None => unknown.clone(),
    };
    let (id, is_open) = (owner.id(""), other.is_some());
    let constants = impls.constants(
        quote!(#constants const __VARIANTS: &'static [__d::VariantMeta] = &[#(#metas),*];),
    );
    let codec = impls.own_codec(
        &quote!(__d::Form::ANY),
        &quote!(match __value { #(#encoders)* }),
        &quote! {
            match __d::decode_variant(__input, #list, |__position, __input| match __position { #(#decoders)* _ => #unknown })? {
                __d::Some(__value) => __d::Ok(__value),
                __d::None => #otherwise,
            }
        },
        &quote!(__d::Shape::Enum { id: #id, variants: #list, open: #is_open, tagging: __d::Tagging::External }),
    );
    quote!(#constants #codec)
}
