//! Ranges over a templated sort key: a span for DynamoDB that may be too wide, and an exact test.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::ops::{Bound, RangeBounds};

use super::text::{after, before};
use super::{Case, Fields, Format, Segment, Slot, Template, text_of};
use crate::error::Result;
use crate::value::{Class, Scalar, TimeStyle};

const MAX_SORT_KEY: usize = 1024;

/// A condition on one sort field.
#[derive(Clone, Debug)]
pub enum SortTest<T> {
    Within(Bound<T>, Bound<T>),
    BeginsWith(T),
}

impl SortTest<String> {
    fn passes(&self, text: &str) -> bool {
        match self {
            Self::BeginsWith(start) => text.starts_with(start),
            Self::Within(low, high) => RangeBounds::<str>::contains(
                &(low.as_ref().map(String::as_str), high.as_ref().map(String::as_str)),
                text,
            ),
        }
    }
}

#[derive(Clone)]
pub(crate) struct SortRange {
    pub(crate) template: &'static Template,
    /// What every matching key starts with.
    prefix: String,
    /// The texts of the fixed values, where the prefix does not tell them.
    fixed: Vec<String>,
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
    Field(Box<Tested>),
}

/// A field that must pass a test.
#[derive(Clone)]
struct Tested {
    position: usize,
    test: SortTest<String>,
    /// The greatest character that can come after it, if any can.
    follower: Option<char>,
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
        let mut values = fixed.iter().peekable();
        let mut rest = if open && !template.is_bare() { Rest::Segments } else { Rest::Nothing };
        for (position, segment) in template.segments.iter().enumerate() {
            if open && test.is_none() && values.peek().is_none() {
                break;
            }
            prefix.extend((position > 0 && template.escapes).then_some(delimiter));
            prefix.push_str(segment.prefix);
            let Some(slot) = &segment.slot else { continue };
            let Some(value) = values.next() else {
                rest = match test {
                    Some(test) => {
                        let (test, follower) =
                            (as_text(template, slot, test)?, follower(template, position, open));
                        Rest::Field(Box::new(Tested { position, test, follower }))
                    }
                    None => Rest::Anything,
                };
                break;
            };
            template.write_slot((position, slot), value, &mut prefix)?;
            prefix.push_str(segment.suffix);
        }
        let texts = template
            .slots()
            .zip(fixed)
            .filter(|_| template.can_be_ambiguous() || !template.escapes);
        let fixed =
            texts.map(|(slot, value)| text_of(template, slot, value)).collect::<Result<_>>()?;
        Ok(Self { template, prefix: template.case.of_part(prefix), fixed, rest })
    }

    pub(crate) fn span(&self) -> Span<'_> {
        let (prefix, delimiter) = (&self.prefix, char::from(self.template.delimiter));
        let sigma =
            |text: &str| (self.template.case == Case::Lower).then(|| text.find('σ')).flatten();
        let (mut low, high) = match &self.rest {
            Rest::Anything if sigma(prefix).is_none() => {
                return Span::Prefix(&prefix[..prefix.floor_char_boundary(MAX_SORT_KEY)]);
            }
            Rest::Nothing => (prefix.clone(), Some(prefix.clone())),
            Rest::Segments if self.template.escapes => {
                (prefix.clone(), successor(&format!("{prefix}{delimiter}")))
            }
            Rest::Segments | Rest::Anything => (prefix.clone(), successor(prefix)),
            Rest::Field(field) => match &field.test {
                SortTest::BeginsWith(text) => {
                    (prefix.clone() + text, successor(&(prefix.clone() + text)))
                }
                SortTest::Within(low, high) => {
                    let segment = &self.template.segments[field.position];
                    field_span(prefix, segment, low.as_ref(), high.as_ref(), field.follower)
                }
            },
        };
        // A key may have the final sigma there, which sorts just below.
        if let Some(at) = sigma(&low) {
            low.replace_range(at.., "ς");
        }
        storable(low, high)
    }

    /// Whether the key is that of another access pattern of the index.
    pub(crate) fn yields_to(&self, siblings: &[&Template], key: &str) -> bool {
        !siblings.is_empty()
            && !self.template.has_shape(key)
            && siblings.iter().any(|sibling| sibling.has_shape(key))
    }

    /// Whether a key is in the range, or `None` if only its item's fields can tell. `is_own` says
    /// that the template rendered it.
    #[inline]
    pub(crate) fn contains(&self, key: &str, is_own: bool) -> Option<bool> {
        let template = self.template;
        let key = if template.case == Case::Kept {
            Cow::Borrowed(key)
        } else {
            template.case.of_part(key.to_owned()).into()
        };
        if !is_own || template.escapes && template.open_tail().is_none() {
            return Some(self.contains_text(&key));
        }
        if !template.escapes && template.is_ambiguous(&key) {
            return None;
        }
        let Some(contents) = template.contents(&key) else { return Some(self.contains_text(&key)) };
        let values =
            template.segments.iter().zip(contents).filter(|(segment, _)| segment.slot.is_some());
        Some(self.contains_values(values.map(|(_, text)| text)))
    }

    /// The same range over another entity's unescaped keys, if they start with the same slots.
    pub(crate) fn over(&self, template: &'static Template) -> Option<Self> {
        let count = self.fixed.len() + usize::from(matches!(self.rest, Rest::Field(_)));
        let start = |template: &'static Template| {
            template
                .segments
                .iter()
                .take(count)
                .map(|segment| (segment.prefix, segment.slot.is_some()))
        };
        let is_alike = !template.escapes
            && !self.template.escapes
            && count > 0
            && start(template).eq(start(self.template));
        is_alike.then(|| Self { template, ..self.clone() })
    }

    pub(crate) fn contains_fields(&self, fields: &dyn Fields) -> Result<bool> {
        let text = |slot: &Slot| text_of(self.template, slot, &slot.input.read(fields)?);
        let texts = self.template.slots().map(text).collect::<Result<Vec<_>>>()?;
        Ok(self.contains_values(texts.iter().map(String::as_str)))
    }

    fn contains_values<'a>(&self, mut texts: impl Iterator<Item = &'a str>) -> bool {
        self.fixed.iter().all(|fixed| texts.next() == Some(fixed))
            && match &self.rest {
                Rest::Field(field) => texts.next().is_some_and(|text| field.test.passes(text)),
                _ => true,
            }
    }

    fn contains_text(&self, key: &str) -> bool {
        let Some(tail) = after(key, &self.prefix) else {
            return false;
        };
        match &self.rest {
            Rest::Nothing => tail.is_empty(),
            Rest::Anything => true,
            Rest::Segments => {
                tail.bytes().next().is_none_or(|next| next == self.template.delimiter)
            }
            Rest::Field(field) => {
                let suffix = self.template.segments[field.position].suffix;
                let suffix = self.template.split(suffix).next().unwrap_or_default();
                let text = self.template.split(tail).next().and_then(|part| before(part, suffix));
                text.is_some_and(|text| field.test.passes(text))
            }
        }
    }
}

/// The greatest character that can follow the value at `position`.
fn follower(template: &Template, position: usize, open: bool) -> Option<char> {
    let (delimiter, next) = (char::from(template.delimiter), template.segments.get(position + 1));
    match next {
        Some(next) if !template.escapes => {
            Some(next.prefix.chars().next().unwrap_or(char::MAX).max(delimiter))
        }
        _ => {
            let goes_on = (open || next.is_some()) && !template.is_bare();
            template.segments[position].suffix.chars().next().or(goes_on.then_some(delimiter))
        }
    }
}

impl Slot {
    /// The style of a time whose text may sort otherwise than its value.
    fn loose_time(&self) -> Option<TimeStyle> {
        match (self.format, self.input.form.class) {
            (Format::Default, Class::Time(style @ TimeStyle::Declared(_))) => Some(style),
            _ => None,
        }
    }

    /// Whether a range over the key's text is wider than that over the value.
    pub(crate) fn is_coarse(&self) -> bool {
        matches!(self.format, Format::Time(_)) || self.loose_time().is_some()
    }
}

/// The test on a field's text in the key. For a coarse time it keeps the buckets at both ends.
fn as_text(
    template: &Template,
    slot: &Slot,
    test: &SortTest<Scalar<'_>>,
) -> Result<SortTest<String>> {
    let render = |value: &Scalar<'_>| {
        let mut text = String::new();
        template
            .write_bound(slot, value, &mut text)
            .map(|(order, _)| (template.case.of_part(text), order))
    };
    // `inward` is the side of the bound on which the range lies.
    let bound = |bound: Bound<&Scalar<'_>>, inward: Ordering| -> Result<Bound<String>> {
        let (Bound::Included(value) | Bound::Excluded(value)) = bound else {
            return Ok(Bound::Unbounded);
        };
        if let Some((style, Scalar::Time(moment, _))) = slot.loose_time().zip(Some(value)) {
            let [least, greatest] = moment.texts_around(style)?;
            let end = if inward == Ordering::Greater { least } else { greatest };
            return Ok(Bound::Included(render(&Scalar::Text(end.into()))?.0));
        }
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
