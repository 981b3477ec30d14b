//! `#[derive(DynamoValue)]`.

mod enums;
mod tagged;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Data, DeriveInput, Fields, Visibility};

use self::tagged::Tagging;
use crate::errors::Errors;
use crate::field::{Field, NAMED_OPTIONS, Owner, Storage, mentions, parse_fields};
use crate::naming::{Naming, name_hash};
use crate::options::Options;
use crate::record::Record;

pub fn derive(input: &DeriveInput, errors: &mut Errors) -> TokenStream {
    if let Some(lifetime) = input.generics.lifetimes().next() {
        errors.add(lifetime, "a stored value owns its data; use `String` or `Cow<'static, str>`");
        return TokenStream::new();
    }
    let owner = Owner::new(input);
    let valid = ["rename_all", "ignore_serde", "crate", "tag", "content", "untagged"];
    let is_enum = matches!(input.data, Data::Enum(_));
    let options = Options::of(&input.attrs, &valid[..if is_enum { 6 } else { 3 }], errors);
    let mut naming = Naming::new(&input.attrs, &[], &options, errors);
    let code = match &input.data {
        Data::Enum(data) => {
            enums::expand(&owner, data, Tagging::of(&options, errors), &mut naming, errors)
        }
        Data::Struct(data) => {
            let fields =
                parse_fields(&owner, &data.fields, "", &NAMED_OPTIONS, &mut naming, errors);
            match (&data.fields, &fields[..]) {
                (Fields::Unnamed(_), [inner]) => newtype(&owner, inner),
                (Fields::Unnamed(_), _) => tuple(&owner, &fields),
                _ => named(&Record::new(&owner, fields, "", errors)),
            }
        }
        Data::Union(data) => {
            errors.add(data.union_token, "a union cannot be stored; use an enum");
            return TokenStream::new();
        }
    };
    let definitions = owner.definitions.take();
    options.scope(&quote!(#definitions #code), errors)
}

/// Writes `impl` blocks with the bounds that the fields need.
struct Impls<'a> {
    owner: &'a Owner<'a>,
    bounds: TokenStream,
}

impl<'a> Impls<'a> {
    fn new<'f>(owner: &'a Owner<'a>, fields: impl IntoIterator<Item = &'f Field>) -> Self {
        let generics = &owner.input.generics;
        let parameters = || generics.type_params().map(|param| &param.ident);
        let mut bounds: Vec<TokenStream> = generics
            .where_clause
            .iter()
            .flat_map(|clause| &clause.predicates)
            .map(ToTokens::to_token_stream)
            .collect();
        bounds.extend(parameters().map(|param| quote!(#param: 'static)));
        for field @ Field { ty, codec, .. } in
            fields.into_iter().filter(|field| owner.mentions_parameter(&field.ty))
        {
            match field.storage {
                Storage::Flattened => bounds.push(quote!(#ty: __d::Record)),
                Storage::Attribute if field.has_converter => {
                    bounds.push(quote!(#codec: __d::Codec<#ty>))
                }
                // A bound on a type that holds this one would require itself.
                Storage::Attribute if mentions(ty, &owner.input.ident) => {
                    bounds.extend(parameters().map(|param| quote!(#param: __d::DynamoValue)));
                }
                Storage::Attribute => bounds.push(quote!(#ty: __d::DynamoValue)),
                _ => {}
            }
            bounds.extend(
                matches!(field.default, Some((_, false)))
                    .then(|| quote!(#ty: ::core::default::Default)),
            );
        }
        Self { owner, bounds: quote!(#(#bounds),*) }
    }

    fn block(&self, head: &TokenStream, body: &TokenStream) -> TokenStream {
        let ((parameters, ..), bounds) = (self.owner.input.generics.split_for_impl(), &self.bounds);
        quote!(impl #parameters #head where #bounds { #body })
    }

    fn of_trait(&self, name: &TokenStream, body: &TokenStream) -> TokenStream {
        let ty = &self.owner.ty;
        let block = self.block(&quote!(__d::#name for #ty), body);
        quote!(#[automatically_derived] #block)
    }

    fn constants(&self, constants: TokenStream) -> TokenStream {
        if self.owner.is_generic() { self.block(&self.owner.ty, &constants) } else { constants }
    }

    fn storable(&self, codec: &TokenStream) -> TokenStream {
        self.of_trait(&quote!(DynamoValue), &quote!(type Codec = __d::#codec;))
    }

    /// For a type that none of the runtime's codecs describes.
    fn own_codec(
        &self,
        form: &TokenStream,
        encode: &TokenStream,
        decode: &TokenStream,
        shape: &TokenStream,
    ) -> TokenStream {
        let (ty, storable) = (&self.owner.ty, self.storable(&quote!(Builtin)));
        let codec = self.block(
            &quote!(__d::Codec<#ty> for __d::Builtin),
            &quote! {
                type Kind = __d::kind::Opaque;
                const FORM: __d::Form = #form;

                fn encode(__value: &#ty, __out: &mut __d::Encoder) -> __d::Result<()> { #encode }

                fn decode(__input: &mut __d::Decoder<'_>) -> __d::Result<#ty> { #decode }

                fn shape() -> __d::Shape { #shape }
            },
        );
        quote!(#storable #[automatically_derived] #codec)
    }
}

fn newtype(owner: &Owner<'_>, inner: &Field) -> TokenStream {
    let (impls, Field { ty, codec, .. }) = (Impls::new(owner, [inner]), inner);
    let storable = impls.storable(&quote!(AsNewtype<#codec>));
    let newtype = impls.of_trait(
        &quote!(Newtype),
        &quote! {
            type Inner = #ty;

            fn new(__inner: #ty) -> Self { Self(__inner) }

            fn inner(&self) -> &#ty { &self.0 }
        },
    );
    quote!(#storable #newtype)
}

/// The code for positional fields as a list.
struct Tuple {
    constants: TokenStream,
    encode: TokenStream,
    decode: TokenStream,
    shape: TokenStream,
}

impl Tuple {
    fn new(
        owner: &Owner<'_>,
        fields: &[Field],
        constructor: &TokenStream,
        value_of: impl Fn(&Field) -> TokenStream,
    ) -> Self {
        let codecs: Vec<_> = fields.iter().map(|field| owner.path_to(&field.constant)).collect();
        let (len, positions, values) =
            (fields.len(), &(0..fields.len()).collect::<Vec<_>>(), fields.iter().map(value_of));
        Self {
            constants: fields.iter().map(|field| field.codec_constant(owner)).collect(),
            encode: quote! {
                __out.list(#len, |__index, __out| match __index {
                    #(#positions => (#codecs.encode)(#values, __out),)*
                    _ => __d::Ok(()),
                })
            },
            decode: quote!({
                let mut __elements = __input.elements(__d::AttributeType::L)?;
                let __value = #constructor(#(__input.element(&mut __elements, #positions, #codecs.decode)?),*);
                __input.end_elements(&mut __elements).map(|()| __value)
            }),
            shape: quote!(__d::Shape::Tuple(const { &[#(#codecs.meta.shape),*] })),
        }
    }
}

fn tuple(owner: &Owner<'_>, fields: &[Field]) -> TokenStream {
    let (impls, ident) = (Impls::new(owner, fields), &owner.input.ident);
    let Tuple { constants, encode, decode, shape } =
        Tuple::new(owner, fields, &quote!(#ident), |Field { member, .. }| quote!(&__value.#member));
    let constants = impls.constants(constants);
    let codec = impls.own_codec(
        &quote!(__d::Form::new(__d::AttributeType::L, __d::Class::Other)),
        &encode,
        &decode,
        &shape,
    );
    quote!(#constants #codec)
}

fn named(record: &Record<'_>) -> TokenStream {
    let (owner, meta) = (record.owner, record.path());
    let impls = Impls::new(owner, &record.fields);
    let constants = impls.constants(record.constants());
    let handles = impls.block(&owner.ty, &record.handles(|_| quote!(Free)));
    let write = record.write(|Field { member, .. }| Some(quote!(&self.#member)), &meta);
    let read = record.read(&quote!(Self), None, &[], &[]);
    let storable = impls.storable(&quote!(AsStruct));
    let record_impl = impls.of_trait(
        &quote!(Record),
        &quote! {
            const RECORD: &'static __d::RecordMeta = #meta;

            fn write(&self, __map: &mut __d::MapWriter<'_>) -> __d::Result<()> { #write }

            #[inline]
            fn read(__input: &mut __d::Decoder<'_>) -> __d::Result<Self> { __d::Ok(#read) }
        },
    );
    // A trait cannot name a type that is less visible than the struct, as a private field's may be.
    let spelled = |visibility: &Visibility| visibility.to_token_stream().to_string();
    let is_visible = |field: &&Field| {
        matches!(field.visibility, Visibility::Public(_))
            || matches!(owner.input.vis, Visibility::Inherited)
            || spelled(&field.visibility) == spelled(&owner.input.vis)
    };
    let members = record
        .stored_as(Storage::Attribute)
        .filter(is_visible)
        .filter(|field| !field.has_converter)
        .map(|field| {
            let (hash, Field { ty, member, .. }, codec) =
                (name_hash(&field.name()), field, owner.path_to(&field.constant));
            impls.of_trait(
                &quote!(Member<#hash>),
                &quote! {
                    type Type = #ty;
                    const FIELD: &'static __d::FieldCodec<#ty> = #codec;

                    fn get(&self) -> __d::Option<&#ty> { __d::Some(&self.#member) }
                },
            )
        });
    quote!(#constants #handles #storable #record_impl #(#members)*)
}
