//! What keys look like: their delimiter, and which of their segments are labels.

use std::collections::{BTreeMap, BTreeSet};

use super::names::snake;
use super::templates::{MAX_SEGMENTS, is_label, is_loud};
use crate::cli::design::Design;
use crate::entity::Item;

pub(super) const MAX_KINDS: usize = 100;

pub(super) fn text<'a>(item: &'a Item, name: &str) -> Option<&'a str> {
    item.get(name)?.as_s().ok().map(String::as_str)
}

/// Times, addresses and URLs hold the other delimiters too.
pub(super) fn has_label(key: &str, delimiter: char) -> bool {
    let is_word = |head: &str| {
        is_label(head) && !(head.len() == 2 && head.bytes().all(|byte| byte.is_ascii_hexdigit()))
    };
    key.split_once(delimiter)
        .is_some_and(|(head, _)| delimiter == '#' || is_word(head) && !key.contains("://"))
}

pub(super) fn delimiter(design: &Design, items: &[Item]) -> char {
    let keys = |name| items.iter().filter_map(move |item| text(item, name));
    let uses = |delimiter: &char| {
        design.key.names().flat_map(keys).filter(|key| has_label(key, *delimiter)).count()
    };
    let usual =
        ['#', ':', '|', '/'].into_iter().rev().max_by_key(uses).filter(|best| uses(best) > 0);
    // These are in ordinary text too, so every partition must be one label and one value.
    let is_used_by_all = |delimiter: &char| {
        let mut partitions =
            design.key.names().take(1).filter(|name| is_generic(name)).flat_map(keys).peekable();
        partitions.peek().is_some()
            && partitions
                .all(|key| has_label(key, *delimiter) && key.matches(*delimiter).count() == 1)
    };
    usual.or_else(|| ['-', '_'].into_iter().find(is_used_by_all)).unwrap_or('#')
}

/// Whether each group's items have the same attributes between them.
pub(super) fn are_alike<'a, 'b: 'a>(groups: impl Iterator<Item = &'a Vec<&'b Item>>) -> bool {
    let names =
        |group: &Vec<&'b Item>| BTreeSet::from_iter(group.iter().flat_map(|item| item.keys()));
    BTreeSet::from_iter(groups.map(names)).len() == 1
}

/// Groups whose table keys have the same number of segments, and the same labels among them.
pub(super) fn groups<'a>(
    design: &Design,
    delimiter: char,
    items: &'a [Item],
) -> Vec<Vec<&'a Item>> {
    let mut groups = vec![Vec::from_iter(items)];
    for name in design.key.names() {
        let key = Key { design, name, delimiter };
        let by_len =
            groups.into_iter().flat_map(|group| group_by(group, |item| key.segments(item).len()));
        let by_labels = by_len.flat_map(|(len, group)| {
            let split_at = |parts: Vec<_>, at| {
                parts.into_iter().flat_map(|part| key.split(part, at)).collect()
            };
            (0..len.min(MAX_SEGMENTS)).fold(vec![(group, false)], split_at)
        });
        groups = by_labels.map(|(group, _)| group).collect();
    }
    if groups.len() > MAX_KINDS { vec![groups.concat()] } else { groups }
}

struct Key<'a> {
    design: &'a Design,
    name: &'a str,
    delimiter: char,
}

/// Items, and whether their last segment was a label, after which comes a value.
type Group<'a> = (Vec<&'a Item>, bool);

impl Key<'_> {
    fn segments<'a>(&self, item: &'a Item) -> Vec<&'a str> {
        text(item, self.name).unwrap_or_default().split(self.delimiter).collect()
    }

    /// By the label in one segment.
    fn split<'a>(&self, (group, follows_label): Group<'a>, at: usize) -> Vec<Group<'a>> {
        let holders = |item: &'a Item| {
            let segment = self.segments(item)[at];
            let others = item.keys().filter(|name| self.design.key.names().all(|key| key != *name));
            others.filter(move |name| text(item, name) == Some(segment))
        };
        let is_one_field = holders(group[0])
            .any(|name| group.iter().all(|item| text(item, name) == Some(self.segments(item)[at])));
        let label = |item: &'a Item| {
            let (segments, is_stored) = (self.segments(item), holders(item).next().is_some());
            let leads = segments.len() > 1 || self.design.key.names().next() != Some(self.name);
            let is_own = match segments.iter().any(|segment| is_loud(segment)) {
                true => is_loud(segments[at]) && (leads || !is_stored),
                false => is_label(segments[at]) && leads && !is_stored,
            };
            is_own.then_some(segments[at])
        };
        if follows_label {
            return vec![(group, false)];
        }
        let labelled = group_by(group.clone(), label);
        let are_values = match labelled.len() {
            1 => false,
            2 => is_one_field && are_alike(labelled.values()),
            count => count > MAX_KINDS / 4 || are_alike(labelled.values()),
        };
        match are_values {
            true => vec![(group, false)],
            false => labelled.into_iter().map(|(label, group)| (group, label.is_some())).collect(),
        }
    }
}

/// Whether an attribute's name says only that it is a key.
pub(super) fn is_generic(name: &str) -> bool {
    let name = snake(name).replace(|c: char| !c.is_ascii_alphabetic(), "");
    ["pk", "sk", "hk", "rk", "key", "hash", "range", "sort", "partition", "data"]
        .iter()
        .any(|end| name.ends_with(end))
        && !name.ends_with("task")
        && !name.ends_with("risk")
        || name.starts_with("gsi")
        || name.starts_with("lsi")
}

pub(super) fn group_by<'a, K: Ord>(
    items: Vec<&'a Item>,
    key: impl Fn(&'a Item) -> K,
) -> BTreeMap<K, Vec<&'a Item>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    items.into_iter().for_each(|item| groups.entry(key(item)).or_default().push(item));
    groups
}
