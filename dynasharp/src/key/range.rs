//! Ranges over a templated sort key: a span for DynamoDB that may be too wide, and an exact test.

use std::cmp::Ordering;
use std::ops::{Bound, RangeBounds};

use super::text::{after, before};
use super::{Format, Segment, Slot, Template};
use crate::error::Result;
use crate::value::{Class, Scalar};

const MAX_SORT_KEY: usize = 1024;

/// A condition on one sort field.
#[derive(Clone, Debug)]
pub enum SortTest<T> {
    Within(Bound<T>, Bound<T>),
    BeginsWith(T),
}

#[derive(Clone)]
pub(crate) struct SortRange {
    template: &'static Template,
    /// What every matching key starts with.
    prefix: String,
    rest: Rest,
}

/// The keys that DynamoDB is asked for.
pub(crate) enum Span<'a> {
    Prefix(&'a str),
    /// With both ends.
    Between(Option<String>, Option<String>),
}

/// What may follow the prefix.
#[derive(Clone)]
enum Rest {
    Nothing,
    Anything,
    /// Nothing, or further segments.
    Segments,
    /// A field that passes the test, and whether a delimiter may follow it.
    Field(&'static Segment, Box<SortTest<String>>, bool),
}

impl SortRange {
    /// The keys whose leading fields are `fixed` and whose next one passes `test`. If `open`,
    /// they may go on otherwise than the template does, as those of other entities will.
    pub(crate) fn new(
        template: &'static Template,
        fixed: &[Scalar<'_>],
        test: Option<&SortTest<Scalar<'_>>>,
        open: bool,
    ) -> Result<Self> {
        let delimiter = char::from(template.delimiter);
        let mut prefix = String::with_capacity(64);
        let mut fixed = fixed.iter().peekable();
        let mut rest = if open && !template.is_bare() { Rest::Segments } else { Rest::Nothing };
        for (position, segment) in template.segments.iter().enumerate() {
            if open && test.is_none() && fixed.peek().is_none() {
                break;
            }
            prefix.extend((position > 0).then_some(delimiter));
            prefix.push_str(segment.prefix);
            let Some(slot) = &segment.slot else { continue };
            let Some(value) = fixed.next() else {
                rest = match test {
                    Some(test) => {
                        let is_last = position + 1 == template.segments.len();
                        let goes_on = (open || !is_last) && !template.is_bare();
                        Rest::Field(segment, Box::new(as_text(template, slot, test)?), goes_on)
                    }
                    None => Rest::Anything,
                };
                break;
            };
            template.write_slot(slot, value, &mut prefix)?;
            prefix.push_str(segment.suffix);
        }
        Ok(Self { template, prefix, rest })
    }

    pub(crate) fn span(&self) -> Span<'_> {
        let (prefix, delimiter) = (&self.prefix, char::from(self.template.delimiter));
        let (low, high) = match &self.rest {
            Rest::Anything => {
                return Span::Prefix(&prefix[..prefix.floor_char_boundary(MAX_SORT_KEY)]);
            }
            Rest::Nothing => (prefix.clone(), Some(prefix.clone())),
            Rest::Segments => (prefix.clone(), successor(&format!("{prefix}{delimiter}"))),
            Rest::Field(segment, test, goes_on) => match &**test {
                SortTest::BeginsWith(text) => {
                    (prefix.clone() + text, successor(&(prefix.clone() + text)))
                }
                SortTest::Within(low, high) => {
                    let follower = segment.suffix.chars().next().or(goes_on.then_some(delimiter));
                    field_span(prefix, segment, low.as_ref(), high.as_ref(), follower)
                }
            },
        };
        storable(low, high)
    }

    /// Whether the key is that of another access pattern of the index.
    pub(crate) fn yields_to(&self, siblings: &[&Template], key: &str) -> bool {
        !siblings.is_empty()
            && !self.template.has_shape(key)
            && siblings.iter().any(|sibling| sibling.has_shape(key))
    }

    pub(crate) fn contains(&self, key: &str) -> bool {
        let Some(tail) = after(key, &self.prefix) else {
            return false;
        };
        match &self.rest {
            Rest::Nothing => tail.is_empty(),
            Rest::Anything => true,
            Rest::Segments => {
                tail.bytes().next().is_none_or(|next| next == self.template.delimiter)
            }
            Rest::Field(segment, test, _) => {
                let field =
                    self.template.split(tail).next().and_then(|part| before(part, segment.suffix));
                field.is_some_and(|field| match &**test {
                    SortTest::BeginsWith(start) => field.starts_with(start),
                    SortTest::Within(low, high) => RangeBounds::<str>::contains(
                        &(low.as_ref().map(String::as_str), high.as_ref().map(String::as_str)),
                        field,
                    ),
                })
            }
        }
    }
}

/// The test on a field's text in the key. For a coarse time it keeps the buckets at both ends.
fn as_text(
    template: &Template,
    slot: &Slot,
    test: &SortTest<Scalar<'_>>,
) -> Result<SortTest<String>> {
    let render = |value| {
        let mut text = String::new();
        template.write_bound(slot, value, &mut text).map(|(order, _)| (text, order))
    };
    // `inward` is the side of the bound on which the range lies.
    let bound = |bound, inward: Ordering| -> Result<Bound<String>> {
        let (Bound::Included(value) | Bound::Excluded(value)) = bound else {
            return Ok(Bound::Unbounded);
        };
        let (text, order) = render(value)?;
        let included = match order {
            Ordering::Equal => {
                matches!(bound, Bound::Included(_)) || matches!(slot.format, Format::Time(_))
            }
            order => order != inward,
        };
        Ok(if included { Bound::Included(text) } else { Bound::Excluded(text) })
    };
    Ok(match test {
        SortTest::BeginsWith(value) => SortTest::BeginsWith(render(value)?.0),
        SortTest::Within(low, high) => SortTest::Within(
            bound(low.as_ref(), Ordering::Greater)?,
            bound(high.as_ref(), Ordering::Less)?,
        ),
    })
}

/// `follower` is the character after the field, where there is one.
fn field_span(
    prefix: &str,
    segment: &Segment,
    low: Bound<&String>,
    high: Bound<&String>,
    follower: Option<char>,
) -> (String, Option<String>) {
    let varies = segment
        .slot
        .is_some_and(|slot| matches!(slot.input.form.class, Class::Text | Class::Bytes));
    let at = |text: &str| format!("{prefix}{text}");
    let low = match low {
        Bound::Excluded(text) if !varies => successor(&at(text)).unwrap_or_else(|| at(text)),
        Bound::Included(text) | Bound::Excluded(text) => at(text),
        Bound::Unbounded => prefix.to_owned(),
    };
    let high = match (high, follower) {
        (Bound::Unbounded, _) => successor(prefix),
        (Bound::Excluded(text), _) if !varies => Some(at(text)),
        (Bound::Included(text) | Bound::Excluded(text), None) => Some(at(text)),
        (Bound::Included(text) | Bound::Excluded(text), Some(follower)) => {
            // `a` is below `a b`, yet `a#` is above `a b#`: cover the shortest such beginning.
            let cut = text.find(|c| varies && c <= follower).unwrap_or(text.len());
            successor(&format!("{prefix}{}{follower}", &text[..cut]))
        }
    };
    (low, high)
}

/// The least text above all that start with `prefix`.
fn successor(prefix: &str) -> Option<String> {
    let mut text = prefix.to_owned();
    loop {
        if let Some(next) = (text.pop()?..=char::MAX).nth(1) {
            text.push(next);
            return Some(text);
        }
    }
}

/// Widens a span until DynamoDB accepts its ends as key values.
fn storable(mut low: String, high: Option<String>) -> Span<'static> {
    low.truncate(low.floor_char_boundary(MAX_SORT_KEY));
    let high = high.and_then(|high| match high.len() {
        0 => Some("\0".to_owned()),
        1..=MAX_SORT_KEY => Some(high),
        _ => successor(&high[..high.floor_char_boundary(MAX_SORT_KEY - 1)]),
    });
    Span::Between(Some(low).filter(|low| !low.is_empty()), high)
}

/// The least span that holds every key of the templates.
pub(crate) fn prefix_span(templates: &[&Template]) -> Span<'static> {
    let spans = templates.iter().map(|template| match template.leading_literal() {
        (whole, true) => (whole.clone(), Some(whole.into())),
        (prefix, false) => (prefix.clone(), successor(&prefix)),
    });
    let (low, high) = spans
        .reduce(|(low, high), (from, to)| (low.min(from), high.zip(to).map(|(a, b)| a.max(b))))
        .unwrap_or_default();
    storable(low.into(), high)
}
