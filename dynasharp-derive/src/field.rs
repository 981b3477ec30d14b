//! One field: its options, and its codec.

use std::cell::RefCell;

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{DeriveInput, Visibility};

use crate::errors::Errors;
use crate::naming::{Naming, handle, here, name_hash};
use crate::options::Options;
use crate::time_format;

pub const POSITIONAL_OPTIONS: [&str; 5] =
    ["with", "keys_with", "serde", "time_format", "ignore_serde"];
pub const NAMED_OPTIONS: [&str; 12] = [
    "rename",
    "alias",
    "default",
    "skip",
    "flatten",
    "extra",
    "with",
    "keys_with",
    "serde",
    "time_format",
    "handle",
    "ignore_serde",
];

const NAMES: &[&str] = &["rename", "alias"];
const CONVERTERS: &[&str] = &["with", "keys_with", "serde", "time_format"];
const ROLES: &[&str] = &[
    "partition_key",
    "sort_key",
    "ttl",
    "version",
    "created_at",
    "updated_at",
    "key_only",
    "immutable",
    "validate",
];
const STAMPS: &[&str] = &["created_at", "updated_at"];

/// Options that contradict each other.
const EXCLUSIONS: [(&str, &[&[&str]], &str); 15] = [
    ("skip", &[NAMES, CONVERTERS, ROLES, &["flatten", "extra"]], "it is not stored"),
    (
        "flatten",
        &[NAMES, CONVERTERS, ROLES, &["default", "extra"]],
        "it has no attribute of its own",
    ),
    ("extra", &[NAMES, CONVERTERS, ROLES, &["default"]], "it has no attribute of its own"),
    (
        "serde",
        &[&["with", "keys_with", "time_format", "ttl", "version"]],
        "each chooses the stored form",
    ),
    ("time_format", &[&["with", "ttl", "version"]], "each chooses the stored form"),
    (
        "version",
        &[STAMPS, &["alias", "default", "with", "keys_with", "ttl", "key_only"]],
        "the version is a plain number, and 0 where there is none",
    ),
    (
        "ttl",
        &[STAMPS, &["alias", "default", "key_only"]],
        "DynamoDB expires an item by that one attribute",
    ),
    (
        "key_only",
        &[STAMPS, &["alias", "default", "partition_key", "sort_key"]],
        "it has no attribute of its own",
    ),
    ("created_at", &[&["updated_at"]], "a field holds one time"),
    ("version", &[&["immutable", "validate"]], "it is advanced by every write"),
    ("updated_at", &[&["immutable", "validate"]], "it is stamped by every write"),
    (
        "created_at",
        &[&["immutable", "validate"]],
        "it is stamped once, and updates cannot write it",
    ),
    ("key_only", &[&["immutable"]], "it has no attribute to guard"),
    ("partition_key", &[&["alias", "default"]], "every item has its key under one name"),
    ("sort_key", &[&["alias", "default"]], "every item has its key under one name"),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    Attribute,
    KeyOnly,
    Flattened,
    Extra,
    Skipped,
}

pub struct Field {
    /// The name, or for a positional field one that code can bind it to.
    pub ident: Ident,
    pub member: TokenStream,
    pub visibility: Visibility,
    /// With `Self` spelled out.
    pub ty: TokenStream,
    pub stored: String,
    pub aliases: Vec<String>,
    pub storage: Storage,
    pub handle: Ident,
    /// The function that gives the default, and whether it is the user's own.
    pub default: Option<(TokenStream, bool)>,
    pub codec: TokenStream,
    pub has_converter: bool,
    pub options: Options,
    /// The name of the constant that holds the codec.
    pub constant: Ident,
}

/// The type that is being derived for.
pub struct Owner<'a> {
    pub input: &'a DeriveInput,
    pub ty: TokenStream,
    /// The types that its fields' codecs name.
    pub definitions: RefCell<TokenStream>,
}

impl<'a> Owner<'a> {
    pub fn new(input: &'a DeriveInput) -> Self {
        let (ident, (_, arguments, _)) = (&input.ident, input.generics.split_for_impl());
        Self { input, ty: quote!(#ident #arguments), definitions: RefCell::default() }
    }

    pub fn is_generic(&self) -> bool {
        !self.input.generics.params.is_empty()
    }

    pub fn mentions_parameter(&self, ty: &TokenStream) -> bool {
        let generics = &self.input.generics;
        let mut names = generics
            .type_params()
            .map(|param| &param.ident)
            .chain(generics.const_params().map(|param| &param.ident));
        names.any(|name| mentions(ty, name))
    }

    /// A constant of ours. They are free where they can be, since the compiler checks those at once.
    pub fn path_to(&self, constant: &Ident) -> TokenStream {
        let ty = &self.ty;
        if self.is_generic() { quote!(<#ty>::#constant) } else { quote!(#constant) }
    }

    /// What tells this type from all others of a build.
    pub fn id(&self, part: &str) -> TokenStream {
        let name = format!("::{}{part}:", self.input.ident);
        quote!(::core::concat!(::core::module_path!(), #name, ::core::line!()))
    }

    pub fn spell_out_self(&self, tokens: TokenStream) -> TokenStream {
        let replace = |token| match token {
            TokenTree::Ident(ident) if ident == "Self" => self.ty.clone(),
            TokenTree::Group(group) => {
                let mut replaced =
                    Group::new(group.delimiter(), self.spell_out_self(group.stream()));
                replaced.set_span(group.span());
                replaced.into_token_stream()
            }
            other => other.into_token_stream(),
        };
        tokens.into_iter().flat_map(replace).collect()
    }
}

pub fn mentions(tokens: &TokenStream, name: &Ident) -> bool {
    tokens.clone().into_iter().any(|token| match token {
        TokenTree::Ident(ident) => ident == *name,
        TokenTree::Group(group) => mentions(&group.stream(), name),
        _ => false,
    })
}

/// `prefix` keeps the constants of different variants apart.
pub fn parse_fields(
    owner: &Owner<'_>,
    fields: &syn::Fields,
    prefix: &str,
    valid: &[&str],
    naming: &mut Naming,
    errors: &mut Errors,
) -> Vec<Field> {
    let parse = |(position, field): (usize, &syn::Field)| {
        let valid = if field.ident.is_some() { valid } else { &POSITIONAL_OPTIONS };
        let mut options = Options::of(&field.attrs, valid, errors);
        if options.flag("ignore_serde", errors).is_none() && naming.heeds_serde(&options) {
            let is_set = field.ty.to_token_stream().to_string().contains("Set <");
            crate::serde::check(&field.attrs, is_set, &options, errors);
        }
        for (option, excluded, reason) in EXCLUSIONS {
            if options.all(option).next().is_some() {
                let clashes = options.remove(&excluded.concat());
                clashes.iter().for_each(|other| {
                    errors.add(
                        &other.name,
                        format!("`{option}` cannot go with `{}`: {reason}", other.name),
                    )
                });
            }
        }
        Field::new(owner, field, (position, prefix), options, naming, errors)
    };
    fields.iter().enumerate().map(parse).collect()
}

impl Field {
    fn new(
        owner: &Owner<'_>,
        field: &syn::Field,
        (position, prefix): (usize, &str),
        options: Options,
        naming: &mut Naming,
        errors: &mut Errors,
    ) -> Self {
        let ident = field.ident.clone().unwrap_or_else(|| format_ident!("field_{position}"));
        let ty = owner.spell_out_self(field.ty.to_token_stream());
        let span = here(field.ty.span());
        let storages = [
            ("skip", Storage::Skipped),
            ("flatten", Storage::Flattened),
            ("extra", Storage::Extra),
            ("key_only", Storage::KeyOnly),
        ];
        let storage = storages
            .into_iter()
            .find(|(name, _)| options.flag(name, errors).is_some())
            .map_or(Storage::Attribute, |(_, storage)| storage);
        let own_default = quote_spanned!(span=> <#ty as ::core::default::Default>::default);
        let default = match options.one("default", errors) {
            Some(entry) if entry.value.is_some() => entry
                .value::<syn::Path>("path::to::function", errors)
                .map(|path| (owner.spell_out_self(path.into_token_stream()), true)),
            Some(_) => Some((own_default, false)),
            None => (storage == Storage::Skipped || options.all("version").next().is_some())
                .then_some((own_default, false)),
        };
        let [values, keys] =
            ["with", "keys_with"].map(|name| options.value::<syn::Type>(name, "Converter", errors));
        let formatted = options
            .value::<syn::LitStr>("time_format", "\"%Y-%m-%dT%H:%M:%S%.3fZ\"", errors)
            .and_then(|pattern| {
                let name =
                    format_ident!("__Format{}", format!("{prefix}{position}").replace('_', "x"));
                let definition = time_format::definition(&name, &pattern.value());
                owner
                    .definitions
                    .borrow_mut()
                    .extend(definition.map_err(|mistake| errors.add(pattern, mistake)).ok()?);
                Some(syn::parse_quote_spanned!(span=> __d::Formatted<#name>))
            });
        let values = values.or(formatted);
        let is_serde = options.flag("serde", errors).is_some();
        // `compares` says whether the converted type has `PartialEq`.
        let base = |compares: &TokenStream| {
            let values =
                values.as_ref().map(|with| quote_spanned!(span=> __d::With<#with, #compares>));
            match (values, &keys) {
                (values, Some(keys)) => {
                    let values = values.unwrap_or_else(|| quote!(__d::Native));
                    Some(quote_spanned!(span=> __d::MapOf<__d::With<#keys, false>, #values>))
                }
                (values, None) => {
                    values.or_else(|| is_serde.then(|| quote_spanned!(span=> __d::ViaSerde)))
                }
            }
        };
        let has_converter = values.is_some() || keys.is_some() || is_serde;
        let codec = match base(&quote!(false)) {
            Some(base) if owner.mentions_parameter(&ty) => base,
            Some(plain) => reaching(&plain, |compares| base(compares).unwrap_or_default(), &ty),
            None if options.all("ttl").next().is_some() => quote_spanned!(span=> __d::Ttl),
            None => quote_spanned!(span=> __d::Native),
        };
        Self {
            member: field.ident.as_ref().map_or_else(
                || syn::Index::from(position).into_token_stream(),
                Ident::to_token_stream,
            ),
            visibility: field.vis.clone(),
            stored: match storage {
                Storage::Attribute if field.ident.is_some() => {
                    naming.stored(&ident, &field.attrs, &options, errors)
                }
                _ => ident.unraw().to_string(),
            },
            aliases: options.aliases(errors).iter().map(syn::LitStr::value).collect(),
            handle: handle(&ident, &options, errors),
            constant: format_ident!("__F{prefix}{position}"),
            has_converter,
            ident,
            ty,
            storage,
            default,
            codec,
            options,
        }
    }

    /// A field of the flattened struct `self`, for keys to use. `runtime` is the crate's path.
    pub fn inner(&self, name: &Ident, runtime: &TokenStream) -> (Self, TokenStream) {
        let (Self { ty, member, .. }, hash) = (self, name_hash(&name.unraw().to_string()));
        let found = quote_spanned!(here(name.span())=> <#ty as #runtime::__private::Member<#hash>>);
        let ident = format_ident!("{}_{}", self.name(), name.unraw(), span = name.span());
        let constant =
            format_ident!("{}_{}", self.constant, name.unraw().to_string().to_uppercase());
        let definition = quote_spanned!(here(name.span())=> const #constant: &'static __d::FieldCodec<#found::Type> = #found::FIELD;);
        let inner = Self {
            member: quote!(#member.#name),
            visibility: Visibility::Inherited,
            ty: quote!(#found::Type),
            // No attribute can have this name; the compiler knows the real one.
            stored: format!("\0{ident}"),
            aliases: Vec::new(),
            storage: Storage::Attribute,
            handle: ident.clone(),
            default: None,
            codec: quote!(__d::Native),
            has_converter: false,
            options: Options::of(&[], &[], &mut Errors::default()),
            ident,
            constant,
        };
        (inner, definition)
    }

    pub fn name(&self) -> String {
        self.ident.unraw().to_string()
    }

    pub fn has_codec(&self) -> bool {
        matches!(self.storage, Storage::Attribute | Storage::KeyOnly)
    }

    /// The one place that requires the field's type to be storable. The reference and the local
    /// spare the compiler from promoting copies, each of which it would check and report on.
    pub fn codec_constant(&self, owner: &Owner<'_>) -> TokenStream {
        let Self { constant, ty, codec, stored, aliases, .. } = self;
        let span = here(ty.span());
        let quoted = crate::dispatch::quoted(stored);
        let aliases = (!aliases.is_empty()).then(|| quote!(.aliases(&[#(#aliases),*])));
        let key_only = (self.storage == Storage::KeyOnly).then(|| quote!(.key_only()));
        let default = self.default.as_ref().map(|(default, is_custom)| {
            let own = owner.path_to(constant);
            quote_spanned!(span=> .default(#default, || #own.stored_default(), #is_custom))
        });
        quote_spanned! {span=>
            const #constant: &'static __d::FieldCodec<#ty> = &{
                let __codec = __d::FieldCodec::<#ty>::new::<#codec>(#stored, #quoted) #aliases #key_only #default;
                __codec
            };
        }
    }
}

/// A converter's codec, applied inside as many containers as it takes to fit `ty`.
fn reaching(
    plain: &TokenStream,
    base: impl Fn(&TokenStream) -> TokenStream,
    ty: &TokenStream,
) -> TokenStream {
    let span = here(ty.span());
    let asking = |question: TokenStream| quote_spanned!(span=> { use __d::Misfit as _; let _ = <__d::Fits<(), ()>>::FITS; #question });
    let levels =
        std::iter::successors(Some(plain.clone()), |inner| Some(quote!(__d::Each<#inner>))).take(4);
    let depth = asking(quote_spanned! {span=>
        __d::reach(<__d::Fits<#plain, #ty>>::IS_OPTION, [#(<__d::Fits<#levels, #ty>>::FITS),*])
    });
    let wrapped =
        |base: TokenStream| quote_spanned!(span=> <__d::Depth<#depth> as __d::Wrap<#base>>::Codec);
    let comparing = wrapped(base(&quote!(true)));
    wrapped(base(&asking(quote_spanned!(span=> <__d::Fits<#comparing, #ty>>::FITS))))
}
