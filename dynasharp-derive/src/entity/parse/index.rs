//! The declarations of indexes.

use proc_macro2::Ident;
use quote::{ToTokens, format_ident};
use syn::LitStr;
use syn::ext::IdentExt;

use super::Parser;
use crate::entity::model::{Index, Key, VectorIndex};
use crate::options::{Entry, Options, entries};

/// A local index takes all but the first two.
const INDEX_OPTIONS: [&str; 7] = [
    "partition_key",
    "partition_key_attribute",
    "sort_key",
    "sort_key_attribute",
    "name",
    "projection",
    "when",
];
const VECTOR_OPTIONS: [&str; 6] =
    ["vector", "distance", "partition_key", "filters", "name", "projection"];

impl Parser<'_> {
    pub(super) fn index(&mut self, entry: &Entry) -> Option<Index> {
        let (is_global, is_vector) = (entry.name != "local_index", entry.name == "vector_index");
        let mut arguments = entries(entry.arguments.clone().unwrap_or_default(), self.errors);
        if !matches!(arguments.first(), Some(Entry { value: None, arguments: None, .. })) {
            self.errors.add(
                &entry.name,
                format!(
                    "an index starts with the name of its method: `{}(by_status, ..)`",
                    entry.name
                ),
            );
            return None;
        }
        let method = arguments.remove(0).name;
        let valid = if is_vector {
            &VECTOR_OPTIONS
        } else {
            &INDEX_OPTIONS[if is_global { 0 } else { 2 }..]
        };
        let options = Options::new(arguments, valid, self.errors);
        let given = options.value::<LitStr>("name", "\"GSI1\"", self.errors);
        let name = given.as_ref().map_or_else(|| method.unraw().to_string(), LitStr::value);
        if !(3..=252).contains(&name.len())
            || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
        {
            let at = given.map_or_else(|| method.to_token_stream(), |name| name.to_token_stream());
            self.errors.add(at, "an index's name has 3 to 252 letters, digits, `_`, `.` or `-`; set it with `name = \"..\"`");
        }
        let projection =
            options.one("projection", self.errors).and_then(|entry| self.projection(entry));
        if is_vector {
            let (partition, vector) = self.vector(&method, &options)?;
            let (sort, vector) = (Vec::new(), Some(vector));
            return Some(Index {
                method,
                name,
                is_global,
                partition,
                sort,
                projection,
                when: None,
                vector,
            });
        }
        let partition = if is_global {
            self.keys(&options, "partition_key", &format!("{name}_pk"))
        } else {
            self.table[0].iter().cloned().collect()
        };
        let sort = self.keys(&options, "sort_key", &format!("{name}_sk"));
        let required = if is_global { "partition_key" } else { "sort_key" };
        if options.all(required).next().is_none() {
            self.errors.add(&method, format!("the index needs a `{required}`"));
        }
        let when = options.one("when", self.errors).and_then(|when| {
            let Some(predicate) = when.value.clone().filter(|_| when.arguments.is_some()) else {
                self.errors.add(&when.name, "expected `when(field, ..) = predicate`");
                return None;
            };
            let names = when.names(self.errors);
            Some((self.fields(&names)?, predicate))
        });
        Some(Index { method, name, is_global, partition, sort, projection, when, vector: None })
    }

    /// Gives the partition too.
    fn vector(&mut self, method: &Ident, options: &Options) -> Option<(Vec<Key>, VectorIndex)> {
        let mut required = |name: &str, example: &str| {
            if !options.has(name) {
                self.errors.add(method, format!("the index needs `{name} = {example}`"));
            }
            options.value::<Ident>(name, example, self.errors)
        };
        let (at, given) = (required("vector", "field"), required("distance", "cosine"));
        let distance = match given.as_ref().map(Ident::to_string).as_deref() {
            Some("euclidean") => format_ident!("Euclidean"),
            Some("dot_product") => format_ident!("DotProduct"),
            other => {
                if other.is_some_and(|name| name != "cosine") {
                    self.errors.add(&given, "a distance is `cosine`, `euclidean` or `dot_product`");
                }
                format_ident!("Cosine")
            }
        };
        let partition = options.value::<Ident>("partition_key", "field", self.errors);
        let filters = options.one("filters", self.errors).map(|entry| {
            if entry.arguments.is_none() {
                self.errors.add(&entry.name, "expected `filters(field, ..)`");
            }
            entry.names(self.errors)
        });
        let mut plain =
            |name: Ident| self.plain_input(&name.unraw().to_string(), name.to_token_stream());
        let partition = Vec::from_iter(partition.and_then(&mut plain));
        let filters = filters.into_iter().flatten().filter_map(plain).collect();
        let at = at?;
        let field = self.field(&at.unraw().to_string(), &at)?;
        Some((partition, VectorIndex { field, at, distance, filters }))
    }

    fn projection(&mut self, entry: &Entry) -> Option<(Ident, Vec<usize>)> {
        let value = entries(entry.value.clone().unwrap_or_default(), self.errors).pop();
        let variant =
            match value.as_ref().map(|value| (value.name.to_string(), value.arguments.is_some())) {
                Some((name, false)) if name == "all" => return None,
                Some((name, has_fields))
                    if name == if has_fields { "include" } else { "keys_only" } =>
                {
                    format_ident!("Include")
                }
                Some((name, true)) if name == "only" => format_ident!("Only"),
                _ => {
                    self.errors.add(
                    &entry.name,
                    "a projection is `all`, `keys_only`, `include(field, ..)` or `only(field, ..)`",
                );
                    return None;
                }
            };
        let names = value?.names(self.errors);
        Some((variant, self.fields(&names)?))
    }
}
