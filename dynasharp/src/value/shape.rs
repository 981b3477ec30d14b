//! A stored form in full, for walking stored values without their Rust types.

use std::borrow::Cow;

use super::dynamic::{equal, members};
use super::{Form, RecordMeta, Tagging, Value, VariantMeta};

/// Functions break the cycles of recursive types.
#[derive(Clone, Copy)]
pub enum Shape {
    Leaf(Form),
    List(fn() -> Shape),
    Set(fn() -> Shape),
    Map {
        keys: fn() -> Shape,
        values: fn() -> Shape,
        /// Our text for the key that a stored text reads as.
        respell: fn(&str) -> Option<String>,
    },
    Tuple(&'static [fn() -> Shape]),
    Record(&'static RecordMeta),
    Enum {
        id: &'static str,
        variants: &'static [VariantMeta],
        open: bool,
        tagging: Tagging,
    },
    Converted {
        stored: fn() -> Shape,
        /// Whether the converter has declared `ONE_SPELLING`.
        is_faithful: bool,
        /// Whether two stored values load as equal ones, if their type can tell.
        same: Option<fn(&Value, &Value) -> bool>,
    },
}

impl Shape {
    pub(crate) const ANY: Self = Self::Leaf(Form::ANY);

    /// Our name for an entry of a stored map, and its shape. `None` if the model has no such entry.
    pub(crate) fn entry(self, name: &str) -> Option<(Cow<'_, str>, Self)> {
        match self {
            Self::Record(record) => {
                record.field(name).map(|field| (field.name.into(), (field.shape)()))
            }
            Self::Map { values, respell, .. } => Some((respell(name)?.into(), values())),
            Self::Enum { tagging: Tagging::Internal(tag) | Tagging::Adjacent(tag, _), .. }
                if tag == name =>
            {
                Some((name.into(), Self::ANY))
            }
            Self::Enum { variants, tagging: Tagging::Adjacent(_, content), .. } => {
                let mut payloads = variants.iter().filter_map(|variant| variant.payload);
                let sole = payloads.next().filter(|_| payloads.next().is_none());
                (content == name)
                    .then(|| (name.into(), sole.map_or(Self::ANY, |payload| payload())))
            }
            Self::Enum { variants, tagging: Tagging::Internal(_) | Tagging::Untagged, .. } => {
                variants.iter().find_map(|variant| variant.payload?().entry(name))
            }
            Self::Enum { variants, .. } => {
                let variant = variants.iter().find(|variant| variant.answers_to(name))?;
                Some((variant.name.into(), variant.payload?()))
            }
            Self::Converted { stored, .. } => stored().entry(name),
            _ => None,
        }
    }

    /// The shape under any converters that add no spellings of their own.
    pub(crate) fn plain(self) -> Self {
        if let Self::Converted { stored, is_faithful: true, .. } = self {
            stored().plain()
        } else {
            self
        }
    }

    pub(crate) fn has_one_spelling(self) -> bool {
        match self {
            Self::Leaf(form) => form.has_one_spelling(),
            Self::Enum { variants, tagging: Tagging::External, .. } => variants
                .iter()
                .all(|variant| variant.payload.is_none() && variant.aliases.is_empty()),
            _ => false,
        }
    }

    pub(crate) fn of_entry(self, name: &str) -> Self {
        self.entry(name).map_or(Self::ANY, |(_, shape)| shape)
    }

    pub(crate) fn of_element(self, index: usize) -> Self {
        match self {
            Self::List(element) | Self::Set(element) => element(),
            Self::Tuple(parts) => parts.get(index).map_or(Self::ANY, |part| part()),
            Self::Converted { stored, .. } => stored().of_element(index),
            _ => Self::ANY,
        }
    }

    /// Whether two of our own encodings are of equal values. They can differ all the same where a
    /// converter's output differs each time.
    pub(crate) fn same(self, a: &Value, b: &Value) -> bool {
        match (self, a, b) {
            (Self::Leaf(_), ..) => equal(a, b),
            (Self::Converted { same: Some(same), .. }, ..) => equal(a, b) || same(a, b),
            (_, Value::M(a), Value::M(b)) => {
                let is_in_b = |(name, a): (&String, _)| {
                    b.get(name).is_some_and(|b| self.of_entry(name).same(a, b))
                };
                a.len() == b.len() && a.iter().all(is_in_b)
            }
            (_, Value::L(a), Value::L(b)) => {
                a.len() == b.len()
                    && a.iter()
                        .zip(b)
                        .enumerate()
                        .all(|(at, (a, b))| self.of_element(at).same(a, b))
            }
            _ if equal(a, b) => true,
            (Self::Set(member), ..)
                if matches!(member(), Self::Converted { same: Some(_), .. }) =>
            {
                let (a, b) = (members(a), members(b));
                a.len() == b.len() && a.iter().all(|a| b.iter().any(|b| member().same(a, b)))
            }
            _ => false,
        }
    }
}
