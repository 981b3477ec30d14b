//! From attributes to the model. After a mistake it carries on with the likeliest meaning.

mod index;

use proc_macro2::{Delimiter, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::LitStr;
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use super::model::{Entity, Input, Key, KeyForm, Origin, Segment, Style, Unique};
use super::{settings, template};
use crate::errors::{Errors, nearest, quoted_list};
use crate::field::{Field, NAMED_OPTIONS, Owner, Storage, parse_fields};
use crate::naming::Naming;
use crate::options::{Entry, Options, entries, names};
use crate::record::Record;

const ENTITY_OPTIONS: [&str; 23] = [
    "partition_key",
    "sort_key",
    "partition_key_attribute",
    "sort_key_attribute",
    "global_index",
    "local_index",
    "vector_index",
    "unique",
    "validate",
    "computed",
    "delimiter",
    "escape_keys",
    "key_case",
    "constant",
    "may_share_keys",
    "discriminator",
    "discriminator_attribute",
    "rename_all",
    "key_type",
    "key_fn",
    "partition_fn",
    "ignore_serde",
    "crate",
];
const FIELD_OPTIONS: [&str; 9] = [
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

struct Parser<'a> {
    record: &'a Record<'a>,
    fields: &'a [Field],
    inner: Vec<Field>,
    runtime: TokenStream,
    inputs: Vec<Input>,
    style: Style,
    /// The table's partition and sort key, once they are known.
    table: [Option<Key>; 2],
    errors: &'a mut Errors,
}

pub fn entity<'a>(owner: &'a Owner<'a>, fields: &syn::Fields, errors: &mut Errors) -> Entity<'a> {
    let options = Options::of(&owner.input.attrs, &ENTITY_OPTIONS, errors);
    let mut naming = Naming::new(&owner.input.attrs, &[], &options, errors);
    let fields = parse_fields(
        owner,
        fields,
        "",
        &[&FIELD_OPTIONS[..], &NAMED_OPTIONS].concat(),
        &mut naming,
        errors,
    );
    let record = Record::new(owner, fields, "", errors);
    let style = settings::style(&options, errors);
    let discriminator = settings::discriminator(&options, errors);
    let constants = settings::constants(&options, errors);

    let mut parser = Parser {
        record: &record,
        fields: &record.fields,
        inner: Vec::new(),
        runtime: options.runtime(&mut Errors::default()),
        inputs: Vec::new(),
        style,
        table: [None, None],
        errors,
    };
    options.all("computed").for_each(|entry| parser.computed(entry));
    let partition = parser.table_key(&options, "partition_key", "pk");
    let sort = parser.table_key(&options, "sort_key", "sk");
    let partition = partition.unwrap_or_else(|| {
        let ident = &owner.input.ident;
        if options.all("partition_key").next().is_none() {
            let advice = "mark a field with `#[dynamo(partition_key)]`, or give the struct `#[dynamo(partition_key = \"PREFIX#{field}\")]`";
            parser.errors.add(ident, format!("`{ident}` has no partition key: {advice}"));
        }
        let form = KeyForm::Template { text: String::new(), segments: vec![Segment::default()] };
        Key { attribute: "pk".to_owned(), form, at: quote!(#ident) }
    });
    parser.table = [Some(partition.clone()), sort.clone()];
    let declared = options.in_order().filter(|entry| entry.name.to_string().ends_with("_index"));
    let indexes = declared.filter_map(|entry| parser.index(entry)).collect();
    let uniques = options.all("unique").filter_map(|entry| parser.unique(entry)).collect();
    let ttl = parser.marked("ttl").map(|(position, _)| position);
    let first_version =
        record.fields.iter().find_map(|field| settings::first_version(field, parser.errors));
    let [version, created_at, updated_at] = ["version", "created_at", "updated_at"].map(|name| {
        let (position, flag) = parser.marked(name)?;
        parser.input(&record.fields[position].name(), &flag)
    });
    let (inputs, inner) = (parser.inputs, parser.inner);
    Entity {
        record,
        inner,
        options,
        inputs,
        partition,
        sort,
        indexes,
        uniques,
        style,
        constants,
        discriminator,
        ttl,
        version,
        first_version,
        created_at,
        updated_at,
    }
}

impl Parser<'_> {
    /// The one field with this flag.
    fn marked(&mut self, flag: &str) -> Option<(usize, Ident)> {
        let flagged = self.fields.iter().enumerate().filter_map(|(position, field)| {
            let with_options = field
                .options
                .all(flag)
                .find(|entry| flag == "version" && entry.arguments.is_some());
            let name = with_options.map(|entry| entry.name.clone());
            Some((position, name.or_else(|| field.options.flag(flag, self.errors))?))
        });
        let flagged: Vec<_> = flagged.collect();
        for (_, again) in flagged.iter().skip(1) {
            self.errors.add(
                again,
                format!(
                    "`{}` is the `{flag}` already, and an entity has one",
                    self.fields[flagged[0].0].ident
                ),
            );
        }
        flagged.into_iter().next()
    }

    /// The position of a stored field, or of the one that was likely meant.
    fn field(&mut self, name: &str, at: &impl ToTokens) -> Option<usize> {
        let names: Vec<String> = self.fields.iter().map(Field::name).collect();
        let find = |name: &str| names.iter().position(|known| known == name);
        let position = find(name).or_else(|| {
            let meant = nearest(
                name,
                names.iter().chain(self.inputs.iter().map(|input| &input.name)).map(String::as_str),
            );
            let hint = meant.map_or_else(
                || format!("the fields are {}", quoted_list(names.iter().map(String::as_str))),
                |meant| format!("did you mean `{meant}`?"),
            );
            self.errors.add(at, format!("there is no field `{name}`; {hint}"));
            find(meant?)
        })?;
        if !self.fields[position].has_codec() {
            let advice = match self.fields[position].storage {
                Storage::Flattened => format!("; name one of its fields, as in `{name}.id`"),
                _ => String::new(),
            };
            self.errors.add(
                at,
                format!("`{name}` has no attribute of its own, so keys and indexes cannot use it{advice}"),
            );
            return None;
        }
        Some(position)
    }

    fn fields(&mut self, names: &[Ident]) -> Option<Vec<usize>> {
        let positions: Vec<_> =
            names.iter().map(|name| self.field(&name.unraw().to_string(), name)).collect();
        positions.into_iter().collect()
    }

    fn input(&mut self, name: &str, at: &impl ToTokens) -> Option<usize> {
        let find =
            |inputs: &[Input], name: &str| inputs.iter().position(|input| input.name == name);
        if let Some(known) = find(&self.inputs, name) {
            return Some(known);
        }
        let mut path = name.split('.').map(|part| part.trim_start_matches("r#").to_owned());
        let (first, mut rest) = (path.next()?, path.collect::<Vec<_>>());
        let flattened = self
            .record
            .stored_as(Storage::Flattened)
            .find(|field| field.name() == first && !rest.is_empty());
        let own = if flattened.is_none() { Some(self.field(&first, at)?) } else { None };
        if rest.iter().any(|part| syn::parse_str::<Ident>(&format!("r#{part}")).is_err()) {
            self.errors.add(at, format!("`{name}` is not a path of fields, such as `repo.owner`"));
            return None;
        }
        let first = own.map_or(first, |field| self.fields[field].name());
        let name = [first].iter().chain(&rest).cloned().collect::<Vec<_>>().join(".");
        let field =
            own.or_else(|| Some(self.inner_field(flattened?, &rest.remove(0), at.span())))?;
        find(&self.inputs, &name).or_else(|| {
            self.inputs.push(Input {
                name,
                span: at.span(),
                fields: vec![field],
                origin: Origin::Field(rest),
            });
            Some(self.inputs.len() - 1)
        })
    }

    /// The position of a flattened struct's field.
    fn inner_field(&mut self, flattened: &Field, name: &str, span: Span) -> usize {
        let mut name = syn::parse_str(name).unwrap_or_else(|_| Ident::new_raw(name, span));
        name.set_span(span);
        let (field, definition) = flattened.inner(&name, &self.runtime);
        let known = self.inner.iter().position(|known| known.constant == field.constant);
        self.fields.len()
            + known.unwrap_or_else(|| {
                self.record.owner.definitions.borrow_mut().extend(definition);
                self.inner.push(field);
                self.inner.len() - 1
            })
    }

    fn computed(&mut self, entry: &Entry) {
        for Entry { name, arguments, returns, value } in
            entries(entry.arguments.clone().unwrap_or_default(), self.errors)
        {
            let (Some(arguments), Some(ty), Some(function)) = (arguments, returns, value) else {
                self.errors.add(name, "expected `computed(name(field, ..) -> Type = function)`");
                continue;
            };
            let (text, arguments) = (name.unraw().to_string(), names(arguments, self.errors));
            if self.fields.iter().any(|field| field.name() == text)
                || self.inputs.iter().any(|input| input.name == text)
            {
                self.errors
                    .add(&name, format!("`{text}` is taken by a field or another computed value"));
            } else if let Some(fields) = self.fields(&arguments) {
                self.inputs.push(Input {
                    name: text,
                    span: name.span(),
                    fields,
                    origin: Origin::Computed { ty, function },
                });
            }
        }
    }

    fn plain(&mut self, name: &Ident) -> Option<Key> {
        let table_key =
            ["table_partition_key", "table_sort_key"].iter().position(|keyword| name == keyword);
        if let Some(which) = table_key {
            if self.table[which].is_none() {
                self.errors.add(name, "the table has no such key");
            }
            return self.table[which].clone().map(|key| Key { at: quote!(#name), ..key });
        }
        self.plain_input(&name.unraw().to_string(), quote!(#name))
    }

    fn plain_input(&mut self, name: &str, at: TokenStream) -> Option<Key> {
        let input = self.input(name, &at)?;
        let Some(field) = self.inputs[input].whole_field() else {
            let what = if name.contains('.') { "a nested field" } else { "a computed value" };
            self.errors.add(at, format!("{what} needs a template: write `\"{{{name}}}\"`"));
            return None;
        };
        let attribute = self.fields.iter().chain(&self.inner).nth(field)?.stored.clone();
        Some(Key { attribute, form: KeyForm::Plain(input), at })
    }

    /// The attributes that `which = ..` declares: a template, a field, or a list of fields.
    fn keys(&mut self, options: &Options, which: &str, default_attribute: &str) -> Vec<Key> {
        let attribute = options.stored_name(&format!("{which}_attribute"), self.errors);
        let entry = options.one(which, self.errors);
        let value: TokenStream = entry.and_then(|entry| entry.value.clone()).unwrap_or_default();
        if let Ok(text) = syn::parse2::<LitStr>(value.clone()) {
            let (segments, mistakes) =
                template::parse(&text.value(), self.style, |name| self.input(name, &text));
            mistakes.into_iter().for_each(|mistake| self.errors.add(&text, mistake));
            let attribute =
                attribute.map_or_else(|| default_attribute.to_owned(), |name| name.value());
            return vec![Key {
                attribute,
                form: KeyForm::Template { text: text.value(), segments },
                at: value,
            }];
        }
        if let Some(attribute) = attribute {
            self.errors.add(attribute, "this names the attribute of a template; a plain key is stored under its field's name, which `rename` changes");
        }
        if value.clone().into_iter().any(|token| token.to_string() == ".") {
            return self
                .plain_input(&value.to_string().replace(' ', ""), value)
                .into_iter()
                .collect();
        }
        let fields = match (entry, value.clone().into_iter().next()) {
            (None, _) => Vec::new(),
            (_, Some(TokenTree::Group(list))) if list.delimiter() == Delimiter::Bracket => {
                names(list.stream(), self.errors)
            }
            (Some(entry), _) => {
                entry.value::<Ident>("\"PREFIX#{field}\"", self.errors).into_iter().collect()
            }
        };
        fields.iter().filter_map(|name| self.plain(name)).collect()
    }

    fn table_key(
        &mut self,
        options: &Options,
        which: &str,
        default_attribute: &str,
    ) -> Option<Key> {
        let mut keys = self.keys(options, which, default_attribute);
        if let Some(second) = keys.get(1) {
            self.errors.add(
                &second.at,
                "only a global index has keys of several attributes; join the fields in a template",
            );
        }
        match self.marked(which) {
            Some((_, flag)) if !keys.is_empty() => {
                self.errors.add(flag, format!("the struct gives the `{which}` already"))
            }
            Some((field, _)) => keys.extend(self.plain(&self.fields[field].ident)),
            None => {}
        }
        keys.into_iter().next()
    }

    fn unique(&mut self, entry: &Entry) -> Option<Unique> {
        let example = "\"EMAIL#{email}\"";
        let mut arguments = entries(entry.arguments.clone().unwrap_or_default(), self.errors);
        if arguments.len() < 2 || arguments[0].value.is_some() {
            let form = format!("`unique(by_email, key = {example})`");
            self.errors.add(
                &entry.name,
                format!("a constraint has the name of its method and a key: {form}"),
            );
            return None;
        }
        let method = arguments.remove(0).name;
        let text: LitStr =
            Options::new(arguments, &["key"], self.errors).value("key", example, self.errors)?;
        let (segments, mistakes) =
            template::parse(&text.value(), Style::OF_CLAIMS, |name| self.input(name, &text));
        mistakes.into_iter().for_each(|mistake| self.errors.add(&text, mistake));
        // No attribute can have this name.
        let attribute = format!("\0{method}");
        let form = KeyForm::Template { text: text.value(), segments };
        Some(Unique { method, key: Key { attribute, form, at: quote!(#text) } })
    }
}
