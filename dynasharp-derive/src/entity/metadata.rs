//! The entity's metadata as constants. Their constructors check the fields' types, each at the
//! span that it is about.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use super::model::{
    Case, Entity, Format, Index, Input, Key, KeyForm, Origin, Segment, Slot, Style, Unique,
    VectorIndex, distinct,
};
use crate::field::{Field, Storage};
use crate::naming::{here, name_hash};

fn input_constant(input: usize) -> Ident {
    format_ident!("__INPUT{input}")
}

pub fn index_constant(index: usize) -> Ident {
    format_ident!("__INDEX{index}")
}

pub fn unique_constant(unique: usize) -> Ident {
    format_ident!("__UNIQUE{unique}")
}

pub fn optional(value: Option<TokenStream>) -> TokenStream {
    value.map_or_else(|| quote!(__d::None), |value| quote!(__d::Some(#value)))
}

/// A member of `Clock<ty>`, or of its stand-in for a type that is no time.
fn clock(ty: &TokenStream, member: &TokenStream) -> TokenStream {
    quote!({ use __d::Misfit as _; let _ = <__d::Clock<()>>::IS_OPTION; <__d::Clock<#ty>>::#member })
}

/// An input's type, its codec's type, and the constant that holds that codec.
pub struct Typed {
    pub ty: TokenStream,
    pub codec: TokenStream,
    pub constant: TokenStream,
    /// For a nested field, the trait through which each step goes.
    steps: Vec<TokenStream>,
}

impl Entity<'_> {
    pub fn typed(&self, input: usize) -> Typed {
        let Input { origin, fields, span, .. } = &self.inputs[input];
        match origin {
            Origin::Computed { ty, .. } => {
                let constant = format_ident!("__COMPUTED{input}");
                Typed {
                    ty: ty.clone(),
                    codec: quote!(__d::Native),
                    constant: quote!(#constant),
                    steps: Vec::new(),
                }
            }
            Origin::Field(path) => {
                let Field { ty, codec, constant, .. } = self.field(fields[0]);
                let whole = Typed {
                    ty: ty.clone(),
                    codec: codec.clone(),
                    constant: quote!(#constant),
                    steps: Vec::new(),
                };
                path.iter().fold(whole, |Typed { ty, mut steps, .. }, name| {
                    let hash = name_hash(name);
                    let step = quote_spanned!(here(*span)=> <#ty as __d::Member<#hash>>);
                    steps.push(step.clone());
                    Typed {
                        ty: quote!(#step::Type),
                        codec: quote!(__d::Native),
                        constant: quote!(#step::FIELD),
                        steps,
                    }
                })
            }
        }
    }
}

struct Writer<'a> {
    entity: &'a Entity<'a>,
    sources: Vec<usize>,
    /// The distinct uses of inputs: in a slot, or with `None` as a plain key.
    uses: Vec<(usize, Option<Format>)>,
    keys: Vec<&'a Key>,
    out: TokenStream,
}

/// Defines `__META` and what it refers to.
pub fn constants(entity: &Entity<'_>) -> TokenStream {
    let mut writer = Writer {
        entity,
        sources: entity.sources(),
        uses: Vec::new(),
        keys: Vec::new(),
        out: TokenStream::new(),
    };
    (0..entity.inputs.len()).for_each(|input| writer.input(input));
    entity.indexes.iter().enumerate().for_each(|(position, index)| writer.index(position, index));
    entity
        .uniques
        .iter()
        .enumerate()
        .for_each(|(position, unique)| writer.unique(position, unique));
    writer.meta();
    writer.checks();
    writer.out
}

impl<'a> Writer<'a> {
    fn source(&self, field: usize) -> usize {
        self.sources.iter().position(|source| *source == field).unwrap_or_default()
    }

    fn mask(&self, fields: &[usize]) -> u64 {
        fields.iter().fold(0, |mask, field| mask | 1 << (self.source(*field) % 64))
    }

    /// References to the fields, from `__fields`.
    fn arguments(&self, fields: &[usize]) -> TokenStream {
        let (types, sources) = (
            fields.iter().map(|field| &self.entity.field(*field).ty),
            fields.iter().map(|field| self.source(*field)),
        );
        quote!(#(__fields.get::<#types>(#sources)?),*)
    }

    fn input(&mut self, position: usize) {
        let input @ Input { name, fields, origin, span } = &self.entity.inputs[position];
        let (Typed { ty, constant, steps, .. }, arguments) =
            (self.entity.typed(position), self.arguments(fields));
        let get = match origin {
            Origin::Computed { function, .. } => {
                self.out.extend(quote_spanned!(here(ty.span())=> const #constant: __d::FieldCodec<#ty> = __d::FieldCodec::new::<__d::Native>(#name, "");));
                quote_spanned!(here(*span)=> (#constant.to_scalar)(&(#function)(#arguments)).map(__d::Scalar::into_owned))
            }
            Origin::Field(path) if path.is_empty() => quote!((#constant.to_scalar)(#arguments)),
            Origin::Field(_) => {
                quote!(__d::Some(#arguments)#(.and_then(#steps::get))*.map_or(__d::Ok(__d::Scalar::Absent), #constant.to_scalar))
            }
        };
        let (own, mask) = (input_constant(position), self.mask(fields));
        let field = optional(
            input.whole_field().map(|field| self.source(field)).map(|source| quote!(#source)),
        );
        let is_stamp = [self.entity.created_at, self.entity.updated_at].contains(&Some(position));
        let at = optional((is_stamp && self.entity.field(fields[0]).has_converter).then(|| {
            let time = clock(&ty, &quote!(make(__now)?));
            quote!(|__now| (#constant.to_scalar)(&#time).map(__d::Scalar::into_owned))
        }));
        self.out.extend(quote! {
            const #own: __d::Input = __d::Input {
                name: #name,
                form: __d::Form { optional: #constant.meta.form.optional #(|| #steps::OPTIONAL)*, ..#constant.meta.form },
                sources: #mask,
                field: #field,
                get: |__fields| #get,
                at: #at,
            };
        });
    }

    /// The constant for one use of an input, which checks its type once.
    fn usage(&mut self, input: usize, format: Option<Format>, at: &TokenStream) -> Ident {
        let known = self.uses.iter().position(|known| *known == (input, format));
        let (own, checked, span) = (
            format_ident!("__USE{}", known.unwrap_or(self.uses.len())),
            input_constant(input),
            here(at.span()),
        );
        if known.is_none() {
            self.uses.push((input, format));
            self.out.extend(match format.map(format_tokens) {
                Some(format) => quote_spanned!(span=> const #own: __d::Slot = __d::Slot::new(&#checked, __d::Format::#format);),
                None => quote_spanned!(span=> const #own: __d::KeyForm = __d::KeyForm::plain(&#checked);),
            });
        }
        own
    }

    fn key(&mut self, key: &'a Key) -> TokenStream {
        let known = self
            .keys
            .iter()
            .position(|known| known.attribute == key.attribute && known.form == key.form);
        let own = format_ident!("__KEY{}", known.unwrap_or(self.keys.len()));
        if known.is_some() {
            return quote!(&#own);
        }
        self.keys.push(key);
        let form = match &key.form {
            KeyForm::Plain(input) => {
                let usage = self.usage(*input, None, &key.at);
                quote!(#usage)
            }
            KeyForm::Template { text, segments } => {
                let segment = |Segment { prefix, slot, suffix }: &Segment| {
                    let slot = optional(
                        slot.map(|slot| self.usage(slot.input, Some(slot.format), &key.at))
                            .map(|usage| quote!(#usage)),
                    );
                    quote!(__d::Segment { prefix: #prefix, slot: #slot, suffix: #suffix })
                };
                let segments: Vec<_> = segments.iter().map(segment).collect();
                let is_claim = key.attribute.starts_with('\0');
                let Style { delimiter, escapes, case } =
                    if is_claim { Style::OF_CLAIMS } else { self.entity.style };
                let (delimiter, is_parsed) =
                    (delimiter as u8, !is_claim && self.entity.is_parsed(key));
                let case = match case {
                    Case::Kept => quote!(Kept),
                    Case::Lower => quote!(Lower),
                    Case::Upper => quote!(Upper),
                };
                quote!(__d::KeyForm::Template(&__d::Template {
                    text: #text,
                    delimiter: #delimiter,
                    segments: &[#(#segments),*],
                    escapes: #escapes,
                    case: __d::Case::#case,
                    is_parsed: #is_parsed,
                }))
            }
        };
        let mut sort_keys =
            self.entity.sort.iter().chain(self.entity.indexes.iter().flat_map(|index| &index.sort));
        let name = match (&key.form, &key.attribute) {
            (KeyForm::Plain(input), _) => {
                let constant = self.entity.typed(*input).constant;
                quote!(#constant.meta.name)
            }
            (_, name) => {
                let name = name.trim_start_matches('\0');
                quote!(#name)
            }
        };
        let max_len =
            if sort_keys.any(|sort| sort.attribute == key.attribute) { 1024_usize } else { 2048 };
        let sources = self.mask(&self.entity.fields_of(std::iter::once(key)));
        self.out.extend(quote!(const #own: __d::KeyAttribute = __d::KeyAttribute { name: #name, form: #form, max_len: #max_len, sources: #sources };));
        quote!(&#own)
    }

    fn index(&mut self, position: usize, index: &'a Index) {
        let partition: Vec<_> = index.partition.iter().map(|key| self.key(key)).collect();
        let sort: Vec<_> = index.sort.iter().map(|key| self.key(key)).collect();
        let projected = index.projection.as_ref().map_or_else(
            || quote!(All),
            |(variant, fields)| {
                let constants = fields.iter().map(|field| &self.entity.field(*field).constant);
                quote!(#variant(&[#(&#constants.meta),*]))
            },
        );
        let when = optional(index.when.as_ref().map(|(fields, predicate)| {
            let names: Vec<_> = fields.iter().map(|field| self.entity.field(*field).name()).collect();
            let text = format!("{}({})", predicate.to_string().replace(" :: ", "::"), names.join(", "));
            let (mask, arguments) = (self.mask(fields), self.arguments(fields));
            quote_spanned!(here(predicate.span())=> __d::When { text: #text, sources: #mask, test: |__fields| __d::Ok((#predicate)(#arguments)) })
        }));
        let vector = optional(index.vector.as_ref().map(|vector| self.vector(position, vector)));
        let tested = index.when.as_ref().map_or(0, |(fields, _)| self.mask(fields));
        let inputs = distinct(index.keys().flat_map(Key::slots).map(|slot| slot.input));
        let inputs = inputs.into_iter().map(input_constant);
        let (own, Index { name, is_global, .. }, method) =
            (index_constant(position), index, index.method.to_string());
        self.out.extend(quote! {
            const #own: __d::IndexMeta = __d::IndexMeta {
                name: #name,
                method: #method,
                is_global: #is_global,
                partition: &[#(#partition),*],
                sort: &[#(#sort),*],
                projected: __d::Projected::#projected,
                when: #when,
                membership: #tested #(| #inputs.sources_if_optional())*,
                vector: #vector,
            };
        });
    }

    fn vector(&mut self, position: usize, vector: &VectorIndex) -> TokenStream {
        let mut filters = Vec::new();
        for (number, key) in vector.filters.iter().enumerate() {
            let (own, input) = (format_ident!("__FILTER{position}_{number}"), key.slots()[0].input);
            let (field, input) = (self.entity.typed(input).constant, input_constant(input));
            self.out.extend(quote_spanned!(here(key.at.span())=> const #own: __d::KeyAttribute = __d::KeyAttribute::filter(&#field.meta, &#input);));
            filters.push(own);
        }
        let (own, distance) = (format_ident!("__VECTOR{position}"), &vector.distance);
        let field = &self.entity.field(vector.field).constant;
        self.out.extend(quote_spanned! {here(vector.at.span())=>
            const #own: __d::VectorMeta = __d::VectorMeta::new(&#field.meta, __d::Distance::#distance, &[#(&#filters),*]);
        });
        quote!(&#own)
    }

    fn unique(&mut self, position: usize, Unique { method, key }: &'a Unique) {
        let (own, name, span) =
            (unique_constant(position), method.unraw().to_string(), here(key.at.span()));
        let key = self.key(key);
        self.out.extend(
            quote!(const #own: __d::UniqueMeta = __d::UniqueMeta { name: #name, key: #key };),
        );
        self.out.extend(quote_spanned!(span=> const _: () = __d::check_unique(__META, #position);));
    }

    fn derived_key(&mut self, name: &str) -> TokenStream {
        let users = self.entity.indexes.iter().enumerate().filter_map(|(position, index)| {
            let key = self.key(index.keys().find(|key| key.attribute == name)?);
            let index = index_constant(position);
            Some(quote!((&#index, #key)))
        });
        quote!(__d::DerivedKey { name: #name, users: &[#(#users),*] })
    }

    fn meta(&mut self) {
        let entity = self.entity;
        let (name, record) = (entity.record.owner.input.ident.to_string(), entity.record.path());
        let partition = self.key(&entity.partition);
        let sort = optional(entity.sort.as_ref().map(|key| self.key(key)));
        let names = distinct(entity.all_keys().map(|key| &key.attribute));
        let index_only =
            names.into_iter().filter(|name| entity.table_keys().all(|key| key.attribute != **name));
        let index_only: Vec<_> = index_only
            .filter_map(|name| entity.all_keys().find(|key| key.attribute == *name))
            .collect();
        let index_keys: Vec<_> = index_only.iter().map(|key| self.key(key)).collect();
        let templated = index_only.iter().filter(|key| !key.is_plain());
        let derived_keys: Vec<_> = templated.map(|key| self.derived_key(&key.attribute)).collect();
        let sources = self.sources.iter().map(|field| &entity.field(*field).constant);
        let indexes = (0..entity.indexes.len()).map(index_constant);
        let discriminator = optional(
            entity.discriminator.as_ref().map(|(attribute, value)| quote!((#attribute, #value))),
        );
        let ttl = optional(
            entity
                .ttl
                .map(|field| &entity.field(field).constant)
                .map(|constant| quote!(&#constant.meta)),
        );
        let constants = entity.constants.iter().map(|(name, value)| quote!((#name, #value)));
        let may_share_keys = entity.options.has("may_share_keys");
        let first_version = optional(entity.first_version.map(|number| quote!(#number)));
        let [version, created_at, updated_at] =
            [entity.version, entity.created_at, entity.updated_at]
                .map(|input| optional(input.map(input_constant).map(|input| quote!(&#input))));
        self.out.extend(quote! {
            const __META: &__d::EntityMeta = &__d::EntityMeta {
                name: #name,
                record: #record,
                sources: &[#(__d::Source { field: &#sources.meta, codec: #sources }),*],
                partition: #partition,
                sort: #sort,
                indexes: &[#(&#indexes),*],
                index_keys: &[#(#index_keys),*],
                derived_keys: &[#(#derived_keys),*],
                discriminator: #discriminator,
                constants: &[#(#constants),*],
                may_share_keys: #may_share_keys,
                ttl: #ttl,
                version: #version,
                first_version: #first_version,
                created_at: #created_at,
                updated_at: #updated_at,
                rules: __RULES,
                is_broken: __IS_BROKEN,
            };
        });
    }

    fn check(
        &mut self,
        at: &impl Spanned,
        subject: &TokenStream,
        method: &str,
        arguments: &TokenStream,
    ) {
        let span = here(at.span());
        let method = Ident::new(method, span);
        self.out.extend(quote_spanned!(span=> const _: () = #subject.#method(#arguments);));
    }

    fn checks(&mut self) {
        let entity = self.entity;
        let mut checked = Vec::new();
        for key in entity.table_keys() {
            for Slot { input, .. } in key.slots() {
                let (constant, is_plain) = (input_constant(input), key.is_plain());
                if !checked.contains(&input) {
                    self.check(&key.at, &quote!(#constant), "check_table_key", &quote!(#is_plain));
                }
                checked.push(input);
            }
        }
        if let Some(Field { ty, constant, has_converter, .. }) =
            entity.ttl.map(|field| entity.field(field))
        {
            self.check(ty, &quote!(#constant.meta), "check_ttl", &quote!(#has_converter));
        }
        for input in [entity.created_at, entity.updated_at].into_iter().flatten() {
            let Field { ty, constant, has_converter, .. } =
                entity.field(entity.inputs[input].fields[0]);
            let is_time = if *has_converter { clock(ty, &quote!(FITS)) } else { quote!(false) };
            self.check(ty, &quote!(#constant.meta), "check_stamp", &is_time);
        }
        for (position, field) in entity
            .record
            .fields
            .iter()
            .enumerate()
            .filter(|(_, field)| field.storage == Storage::KeyOnly)
        {
            let holders: Vec<_> = entity.indexes_holding(position).collect();
            if let Some((first, _)) = holders
                .first()
                .filter(|_| !entity.table_keys().any(|key| entity.holds_exactly(key, position)))
            {
                let is_sparse = holders.iter().map(|(_, index)| {
                    let inputs =
                        index.keys().flat_map(Key::slots).map(|slot| input_constant(slot.input));
                    quote!((false #(|| #inputs.form.optional)*))
                });
                let (index, name) = (index_constant(*first), field.name());
                self.check(
                    &field.ident,
                    &quote!(#index),
                    "check_holds",
                    &quote!(#name, true #(&& #is_sparse)*),
                );
            }
        }
        let constants = entity.constants.iter().map(|(name, _)| name.value());
        let taken: Vec<_> = entity.own_attributes().into_iter().cloned().chain(constants).collect();
        for Field { ident, ty, .. } in entity.record.stored_as(Storage::Flattened) {
            taken.iter().for_each(|name| {
                self.check(
                    ident,
                    &quote!(<#ty as __d::Record>::RECORD),
                    "check_free",
                    &quote!(#name),
                )
            });
        }
    }
}

fn format_tokens(format: Format) -> TokenStream {
    match format {
        Format::Default => quote!(Default),
        Format::Raw => quote!(Raw),
        Format::Lower => quote!(Lower),
        Format::Upper => quote!(Upper),
        Format::Fold => quote!(Fold),
        Format::ExactTime(len) => quote!(ExactTime(#len)),
        Format::Digits(whole, fraction) => quote!(Digits(#whole, #fraction)),
        Format::Time(len) => quote!(Time(#len)),
    }
}
