//! Which items are of one kind, and how each kind's keys are made.

use std::collections::{BTreeMap, BTreeSet};

use super::names::snake;
use super::shapes::{self, MAX_KINDS, group_by, is_generic, text};
use super::templates::{Finder, Hidden, Part, Source, Style};
use super::types::{can_be_field, columns};
use crate::cli::design::{Design, IndexDesign};
use crate::entity::Item;
use crate::key::{Case, Template};
use crate::value::Value;

/// What mappers and people call the attribute that tells kinds apart, the surest first.
const DISCRIMINATORS: &str =
    "edbe entitytype typename et cls entity recordtype itemtype objecttype doctype type kind";
/// The derive allows so many fields in an entity's keys.
const MAX_KEY_FIELDS: usize = 64;

pub(super) struct Kind<'a> {
    /// Its discriminator's value.
    pub(super) tag: Option<&'a str>,
    pub(super) items: Vec<&'a Item>,
    /// Those that some of its items are in.
    pub(super) indexes: Vec<&'a IndexDesign>,
    pub(super) keys: Keys<'a>,
}

pub(super) struct Keys<'a> {
    pub(super) style: Style,
    /// By attribute. Any other key attribute is a field.
    pub(super) templates: BTreeMap<&'a str, Vec<Part<'a>>>,
    pub(super) hidden: Vec<Hidden<'a>>,
}

pub(super) struct Sorter<'a> {
    design: &'a Design,
    delimiter: char,
    pub(super) discriminator: Option<&'a str>,
}

impl<'a> Sorter<'a> {
    pub(super) fn new(design: &'a Design, items: &'a [Item]) -> Self {
        let delimiter = shapes::delimiter(design, items);
        let is_key = |name: &str| {
            design
                .indexes
                .iter()
                .map(|index| &index.key)
                .chain([&design.key])
                .any(|key| key.names().any(|own| own == name))
        };
        let rank = |name: &'a String| {
            let rank = DISCRIMINATORS
                .split(' ')
                .position(|known| known == snake(name).replace('_', ""))?;
            let values: BTreeSet<_> = items
                .iter()
                .map(|item| text(item, name).filter(|text| can_be_field(text)))
                .collect::<Option<_>>()?;
            // A table of one kind can have a field called `type`.
            let is_field = ["type", "kind"].contains(&&*name.to_lowercase()) && {
                let groups = group_by(items.iter().collect(), |item| text(item, name));
                groups.len() == 1
                    || shapes::are_alike(groups.values())
                        && shapes::groups(design, delimiter, items).len() == 1
            };
            (values.len() <= MAX_KINDS
                && !is_field
                && !is_key(name)
                && design.ttl.as_ref() != Some(name))
            .then_some((rank, name.as_str()))
        };
        let discriminator =
            items.iter().take(1).flat_map(|item| item.keys()).filter_map(rank).min();
        Self { design, delimiter, discriminator: discriminator.map(|(_, name)| name) }
    }

    pub(super) fn kinds(&self, items: &'a [Item]) -> Vec<Kind<'a>> {
        if let Some(name) = self.discriminator {
            let groups = group_by(items.iter().collect(), |item| text(item, name));
            return groups.into_iter().map(|(tag, items)| self.kind(tag, items)).collect();
        }
        // Kinds whose keys could coincide become one, until no two can.
        let (mut pending, mut settled) =
            (shapes::groups(self.design, self.delimiter, items), Vec::<(Kind<'a>, _)>::new());
        while let Some(items) = pending.pop() {
            let kind = self.kind(None, items);
            let templates: Vec<Option<Template>> = (self.design.key.names())
                .map(|name| Some(kind.keys.style.runtime(kind.keys.templates.get(name)?)))
                .collect();
            let coincides = |(_, others): &mut (_, Vec<Option<Template>>)| {
                templates
                    .iter()
                    .zip(others)
                    .all(|(a, b)| a.as_ref().zip(b.as_ref()).is_none_or(|(a, b)| a.can_equal(b)))
            };
            let rivals = Vec::from_iter(
                settled.extract_if(.., coincides).flat_map(|(rival, _)| rival.items),
            );
            if rivals.is_empty() {
                settled.push((kind, templates));
            } else {
                pending.push([rivals, kind.items].concat());
            }
        }
        settled.into_iter().rev().map(|(kind, _)| kind).collect()
    }

    fn kind(&self, tag: Option<&'a str>, items: Vec<&'a Item>) -> Kind<'a> {
        let is_used = |index: &&IndexDesign| {
            items.iter().any(|item| index.key.names().all(|name| item.contains_key(name)))
        };
        let indexes: Vec<_> = self.design.indexes.iter().filter(is_used).collect();
        let styles =
            [(true, Case::Kept), (false, Case::Kept), (false, Case::Lower), (false, Case::Upper)];
        let in_style = |(escapes, case)| {
            self.keys(Style { delimiter: self.delimiter, escapes, case }, &items, &indexes)
        };
        // The best accounts for the most keys, the table's first, and leaves the least to them alone.
        let flaws = |keys: &Keys<'_>| {
            let plain =
                self.design.key.names().filter(|name| !keys.templates.contains_key(name)).count();
            let is_literal = |part: &&Part<'_>| part.slot.is_none();
            let literals = keys.templates.values().flatten().filter(is_literal).count();
            (plain, std::cmp::Reverse(keys.templates.len()), keys.hidden.len() + literals)
        };
        let keys = styles.map(in_style).into_iter().min_by_key(flaws).expect("there are four");
        Kind { tag, items, indexes, keys }
    }

    fn keys(&self, style: Style, items: &[&'a Item], indexes: &[&'a IndexDesign]) -> Keys<'a> {
        let table_keys = Vec::from_iter(self.design.key.names());
        let is_composite =
            |index: &&&IndexDesign| index.key.partition.len() > 1 || index.key.sort.len() > 1;
        let mut plain: BTreeSet<&str> =
            indexes.iter().filter(is_composite).flat_map(|index| index.key.names()).collect();
        plain.retain(|name| !table_keys.contains(name));
        let columns = columns(items.iter().map(|item| &***item));
        let mut attributes = table_keys.clone();
        for name in indexes.iter().flat_map(|index| index.key.names()) {
            attributes.extend(Some(name).filter(|name| !attributes.contains(name)));
        }
        let is_uniform = |values: &[&Value]| {
            values.iter().all(|value| value.is_s())
                || values.iter().all(|value| {
                    super::leaves::integer(value).is_some_and(|n| (0..1 << 63).contains(&n))
                })
        };
        let uniform = Vec::from_iter(
            columns.iter().filter(|(_, values)| is_uniform(values)).map(|(name, _)| *name),
        );
        // An attribute with a name of its own, such as `email`, is a field unless it has a label in it.
        let has_label = |name: &str| {
            columns[name]
                .iter()
                .all(|value| value.as_s().is_ok_and(|text| shapes::has_label(text, self.delimiter)))
        };
        plain.extend(attributes.iter().filter(|name| !is_generic(name) && !has_label(name)));
        loop {
            let mut keys = Keys { style, templates: BTreeMap::new(), hidden: Vec::new() };
            let mut candidates = uniform.clone();
            candidates.retain(|name| {
                can_be_field(name) && (plain.contains(name) || !attributes.contains(name))
            });
            candidates.retain(|name| {
                ![self.discriminator, self.design.ttl.as_deref()].contains(&Some(name))
            });
            let mut failed = None;
            for attribute in attributes.iter().copied().filter(|name| !plain.contains(name)) {
                let having = Vec::from_iter(
                    items
                        .iter()
                        .copied()
                        .enumerate()
                        .filter(|(_, item)| item.contains_key(attribute)),
                );
                let finder = Finder {
                    style,
                    attribute,
                    is_sort_key: table_keys.get(1) == Some(&attribute)
                        || indexes
                            .iter()
                            .any(|index| index.key.sort.iter().any(|(name, _)| name == attribute)),
                    may_hide: having.len() == items.len(),
                    items: &having,
                    candidates: &candidates,
                    hidden: &mut keys.hidden,
                };
                let known = finder.hidden.len();
                let is_lone = |parts: &[Part<'_>]| matches!(parts, [Part { slot: Some((Source::Hidden(at), _)), .. }] if *at >= known);
                match finder
                    .find()
                    .filter(|parts| !(is_lone(parts) && table_keys.contains(&attribute)))
                {
                    Some(parts) => drop(keys.templates.insert(attribute, parts)),
                    None => failed = failed.or(Some(attribute)),
                }
            }
            let mut index_keys =
                keys.templates.keys().copied().filter(|name| !table_keys.contains(name));
            let is_too_wide =
                keys.templates.values().flatten().filter(|part| part.slot.is_some()).count()
                    + plain.len()
                    > MAX_KEY_FIELDS;
            match failed.or_else(|| {
                index_keys
                    .find(|name| is_too_wide || !keys.is_written_where_stored(name, items, indexes))
            }) {
                Some(attribute) => drop(plain.insert(attribute)),
                None => return keys,
            }
        }
    }
}

impl Keys<'_> {
    /// A put writes an index's template for the items that have all fields of that index's keys.
    fn is_written_where_stored(
        &self,
        attribute: &str,
        items: &[&Item],
        indexes: &[&IndexDesign],
    ) -> bool {
        let has = |item: &Item, name: &str| item.get(name).is_some_and(|value| !value.is_null());
        let has_fields = |item: &Item, name: &str| match self.templates.get(name) {
            Some(parts) => parts.iter().all(
                |part| !matches!(part.slot, Some((Source::Stored(field), _)) if !has(item, field)),
            ),
            None => has(item, name),
        };
        let users = Vec::from_iter(
            indexes.iter().filter(|index| index.key.names().any(|name| name == attribute)),
        );
        let admits =
            |item: &Item, index: &IndexDesign| index.key.names().all(|name| has_fields(item, name));
        let holds_hidden = self.templates[attribute]
            .iter()
            .any(|part| matches!(part.slot, Some((Source::Hidden(_), _))));
        let is_everywhere = items.iter().all(|item| has(item, attribute));
        items
            .iter()
            .all(|item| users.iter().any(|index| admits(item, index)) == has(item, attribute))
            && (!holds_hidden
                || !is_everywhere
                || users.iter().any(|index| items.iter().all(|item| admits(item, index))))
    }
}
