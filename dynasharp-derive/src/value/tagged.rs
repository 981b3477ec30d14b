//! Enums with `tag`, `content` or `untagged`, stored as serde stores them.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::Fields;
use syn::spanned::Spanned;

use super::enums::{Variant, binding, meta, payload};
use super::{Impls, Tuple};
use crate::dispatch::quoted;
use crate::errors::Errors;
use crate::field::Owner;
use crate::naming::here;
use crate::options::Options;

pub(super) enum Tagging {
    Internal(String),
    Adjacent(String, String),
    Untagged,
}

/// One variant's code.
#[derive(Default)]
struct Code {
    constants: TokenStream,
    /// Writes to `__map` after the tag, or with no tag to `__out`.
    write: TokenStream,
    /// Reads from `__input`, which it consumes only where there is no tag.
    read: TokenStream,
    shape: Option<TokenStream>,
    /// The metadata of the fields that lie beside the tag.
    record: Option<TokenStream>,
}

impl Tagging {
    pub(super) fn of(options: &Options, errors: &mut Errors) -> Option<Self> {
        let [tag, content] = ["tag", "content"].map(|name| options.stored_name(name, errors));
        match (tag, content, options.flag("untagged", errors)) {
            (None, None, untagged) => return untagged.map(|_| Self::Untagged),
            (.., Some(untagged)) => errors
                .add(untagged, "`untagged` cannot go with `tag` or `content`: it stores no name"),
            (Some(tag), None, _) => return Some(Self::Internal(tag.value())),
            (None, Some(content), _) => {
                errors.add(content, "`content` needs `tag = \"..\"`, to hold the variant's name")
            }
            (Some(tag), Some(content), _) if tag.value() == content.value() => errors
                .add(content, "`tag` and `content` are two attributes; give them different names"),
            (Some(tag), Some(content), _) => {
                return Some(Self::Adjacent(tag.value(), content.value()));
            }
        }
        None
    }

    fn code(&self, owner: &Owner<'_>, variant: &Variant<'_>, errors: &mut Errors) -> Code {
        let (enumeration, Variant { ident, record, .. }) = (&owner.input.ident, variant);
        let constructor = quote!(#enumeration::#ident);
        let Some(Tuple { constants, encode, decode, shape }) = payload(owner, variant) else {
            let (write, read) = match self {
                Self::Untagged => (
                    quote!(__d::Ok(__out.null())),
                    quote!(__d::read_null(__input).map(|()| #constructor)),
                ),
                _ => (quote!(__d::Ok(())), quote!(__d::Ok(#constructor))),
            };
            return Code { write, read, ..Code::default() };
        };
        let code =
            Code { constants, write: encode, read: decode, shape: Some(shape), record: None };
        match (self, variant.shape, &record.fields[..]) {
            (Self::Untagged, ..) => code,
            (Self::Adjacent(_, content), ..) => {
                let Code { write, read, .. } = &code;
                Code {
                    write: quote!(__map.attribute(#content, |__out| #write)),
                    read: quote!(__d::read_content(__input, #content, |__input| #read)),
                    ..code
                }
            }
            (_, Fields::Named(_), _) => {
                let meta = record.path();
                Code {
                    write: record.write(|field| Some(binding(field)), &meta),
                    record: Some(meta),
                    ..code
                }
            }
            (_, _, [only]) if !only.has_converter => {
                let (ty, value) = (&only.ty, binding(only));
                let record = quote_spanned!(here(ty.span())=> <#ty as __d::Record>);
                Code {
                    write: quote!(#record::write(#value, __map)),
                    record: Some(quote!(#record::RECORD)),
                    ..code
                }
            }
            _ => {
                errors.add(ident, "beside a `tag`, a variant holds named fields or one struct; add `content = \"..\"` for other data");
                Code { write: quote!(__d::Ok(())), ..code }
            }
        }
    }

    pub(super) fn expand(
        &self,
        impls: &Impls<'_>,
        variants: &[Variant<'_>],
        other: Option<&Variant<'_>>,
        errors: &mut Errors,
    ) -> TokenStream {
        let owner = impls.owner;
        let codes: Vec<_> =
            variants.iter().map(|variant| self.code(owner, variant, errors)).collect();
        let metas =
            variants.iter().zip(&codes).map(|(variant, code)| meta(variant, code.shape.as_ref()));
        let (own, reads, positions) = (
            codes.iter().map(|code| &code.constants),
            codes.iter().map(|code| &code.read),
            0..codes.len(),
        );
        let (list, reader, ty) = (
            owner.path_to(&format_ident!("__VARIANTS")),
            owner.path_to(&format_ident!("__READ")),
            &owner.ty,
        );
        let mut constants = quote! {
            #(#own)*
            const __VARIANTS: &'static [__d::VariantMeta] = &[#(#metas),*];
            const __READ: fn(__d::usize, &mut __d::Decoder<'_>) -> __d::Result<#ty> = |__position, __input| match __position {
                #(#positions => #reads,)*
                _ => __d::Err(__d::unknown_variant(#list)),
            };
        };
        let tagging = match self {
            Self::Internal(tag) => quote!(Internal(#tag)),
            Self::Adjacent(tag, content) => quote!(Adjacent(#tag, #content)),
            Self::Untagged => quote!(Untagged),
        };
        let (id, is_open) = (owner.id(""), other.is_some());
        let shape = quote!(__d::Shape::Enum { id: #id, variants: #list, open: #is_open, tagging: __d::Tagging::#tagging });
        let patterns: Vec<_> = variants.iter().map(Variant::pattern).collect();
        let (writes, len) = (codes.iter().map(|code| &code.write), codes.len());
        let (Self::Internal(tag) | Self::Adjacent(tag, _)) = self else {
            if let Some(other) = other {
                errors.add(other.ident, "an `untagged` enum tries its variants in order, so drop `other` and put this one last");
            }
            let (positions, rest) = (0..len, other.map(|_| quote!(_ => __d::Ok(()))));
            let encode = quote!(match __value {
                #(#patterns => __d::encode_unless_shadowed(__out, |__out| #writes, |__input| __d::read_untagged(__input, #positions, #reader).is_ok()),)*
                #rest
            });
            let codec = impls.own_codec(
                &quote!(__d::Form::ANY),
                &encode,
                &quote!(__d::read_untagged(__input, #len, #reader)),
                &shape,
            );
            let constants = impls.constants(constants);
            return quote!(#constants #codec);
        };

        let names = variants.iter().map(|variant| &variant.stored);
        let rest = other.map(|_| quote!(_ => __d::Ok(())));
        let write = quote!(match __value {
            #(#patterns => { __map.attribute(#tag, |__out| __d::Ok(__out.string(#names)))?; #writes })*
            #rest
        });
        let read = quote!(__d::read_tagged(__input, #tag, #list, #reader));
        let (mut encode, mut decode) = (quote!(__out.map(2, |__map| #write)), read.clone());
        let record = self.record(owner, variants, &codes, &shape, &mut constants);
        // What `other` holds need not be a map, so it cannot be flattened.
        let flattening = match other {
            Some(Variant { ident, record, .. }) => {
                let (enumeration, kept) = (&owner.input.ident, &record.fields[0].ty);
                let codec = quote!(<__d::Native as __d::Codec<#kept>>);
                let is_known = quote!(__d::read_tag(*__input, #tag, #list).is_ok());
                encode = quote!(match __value {
                    #enumeration::#ident(__other) => __d::encode_unless_shadowed(__out, |__out| #codec::encode(__other, __out), |__input| #is_known),
                    _ => #encode,
                });
                decode = quote!(if #is_known { #read } else { #codec::decode(__input).map(#enumeration::#ident) });
                TokenStream::new()
            }
            None => impls.of_trait(
                &quote!(Record),
                &quote! {
                    const RECORD: &'static __d::RecordMeta = #record;

                    fn write(&self, __map: &mut __d::MapWriter<'_>) -> __d::Result<()> { let __value = self; #write }

                    fn read(__input: &mut __d::Decoder<'_>) -> __d::Result<Self> { #read }
                },
            ),
        };
        let form = if is_open {
            quote!(__d::Form::ANY)
        } else {
            quote!(__d::Form::new(__d::AttributeType::M, __d::Class::Other))
        };
        let (constants, codec) =
            (impls.constants(constants), impls.own_codec(&form, &encode, &decode, &shape));
        quote!(#constants #codec #flattening)
    }

    /// Adds the metadata of all variants' attributes to `constants`, and gives its path.
    fn record(
        &self,
        owner: &Owner<'_>,
        variants: &[Variant<'_>],
        codes: &[Code],
        shape: &TokenStream,
        constants: &mut TokenStream,
    ) -> TokenStream {
        let field = |name: &String, ty: TokenStream| {
            let quoted = quoted(name);
            quote!(__d::FieldCodec::<#ty>::new::<__d::Native>(#name, #quoted).meta)
        };
        let (Self::Internal(tag) | Self::Adjacent(tag, _)) = self else {
            return TokenStream::new();
        };
        let tag = field(tag, quote!(__d::String));
        let tag = quote!(&const { let mut __meta = #tag; __meta.shape = || #shape; __meta });
        let content = match self {
            Self::Adjacent(_, content) => {
                Some(field(content, quote!(__d::Option<__d::AttributeValue>)))
            }
            _ => None,
        };
        let content = content.map(|meta| quote!(&const { #meta }));
        let records = codes.iter().filter_map(|code| code.record.as_ref());
        let holders = variants.iter().zip(codes).filter(|(_, code)| code.record.is_some());
        let checks = holders.enumerate().map(|(position, (variant, _))| {
            quote_spanned!(here(variant.ident.span())=> __record.check_flattened(#position);)
        });
        let id = owner.id("__RECORD");
        constants.extend(quote! {
            const __RECORD: &'static __d::RecordMeta = {
                let __record = &const { __d::RecordMeta { id: #id, fields: &[#tag, #content], flattened: &[#(#records),*], has_extra: false, is_enum: true } };
                #(#checks)*
                __record
            };
        });
        owner.path_to(&format_ident!("__RECORD"))
    }
}
