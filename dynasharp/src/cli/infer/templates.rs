//! The template that renders a key attribute of some items.

use super::leaves::{integer, is_uuid, starts_with_date};
use crate::entity::Item;
use crate::key::{self, Case, Format, Input, Segment, Template};
use crate::value::{AttributeType, Class, Form, Scalar, Value};

pub(super) const MAX_SEGMENTS: usize = 12;

/// How all of an entity's templates are written.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Style {
    pub(super) delimiter: char,
    pub(super) escapes: bool,
    pub(super) case: Case,
}

#[derive(Clone, PartialEq)]
pub(super) enum Source<'a> {
    /// The name of an attribute.
    Stored(&'a str),
    /// The position of a [`Hidden`].
    Hidden(usize),
}

/// What lies between two delimiters.
#[derive(Clone, PartialEq)]
pub(super) struct Part<'a> {
    pub(super) literal: String,
    pub(super) slot: Option<(Source<'a>, Format)>,
}

/// A value that only keys hold.
pub(super) struct Hidden<'a> {
    /// The literal before it, or else its key's attribute.
    pub(super) label: String,
    pub(super) is_labelled: bool,
    /// One for each of the entity's items.
    pub(super) texts: Vec<&'a str>,
}

/// Whether text could have been typed by a programmer, as `ORDER` or `$member_1` was.
pub(super) fn is_label(text: &str) -> bool {
    let stem = text.trim_end_matches(|c: char| c.is_ascii_digit());
    let stem =
        stem.strip_suffix(['_', 'v', 'V']).filter(|_| text.len() - stem.len() <= 2).unwrap_or(text);
    text.len() <= 40
        && !is_uuid(text)
        && text.contains(|c: char| c.is_ascii_alphabetic())
        && stem.chars().all(|c| c.is_ascii_alphabetic() || "$_-~!".contains(c))
}

pub(super) fn is_loud(text: &str) -> bool {
    is_label(text) && !text.contains(char::is_lowercase)
}

impl Style {
    /// A stored value as a slot writes it.
    fn write(self, value: &Value, format: Format) -> Option<String> {
        let (class, scalar) = match value {
            Value::S(text) => (Class::Text, Scalar::Text(text.into())),
            number => (
                Class::Integer { digits: 20 },
                Scalar::integer(integer(number).filter(|n| (0..1 << 63).contains(n))?),
            ),
        };
        if !self.escapes {
            let mut text = String::new();
            return format.write(class, &scalar, &mut text).ok()?.is_eq().then_some(text);
        }
        let (template, mut text) = (self.runtime(&[]), String::new());
        template.write_value(format, class, &scalar, &mut text).then_some(text)
    }

    /// The template as the runtime has it, with any text in each slot. Its segments are never freed.
    pub(super) fn runtime(self, parts: &[Part<'_>]) -> Template {
        static TEXT: Input = Input {
            name: "",
            form: Form::new(AttributeType::S, Class::Text),
            sources: 0,
            field: None,
            get: |_| Ok(Scalar::Absent),
            at: None,
        };
        let (mut segments, mut pending) = (Vec::new(), String::new());
        for (at, Part { literal, slot }) in parts.iter().enumerate() {
            pending.extend((!self.escapes && at > 0).then_some(self.delimiter));
            pending.push_str(literal);
            if self.escapes || slot.is_some() {
                let slot =
                    slot.as_ref().map(|_| key::Slot { input: &TEXT, format: Format::Default });
                segments.push(Segment {
                    prefix: std::mem::take(&mut pending).leak(),
                    slot,
                    suffix: "",
                });
            }
        }
        match segments.last_mut() {
            Some(last) => last.suffix = pending.leak(),
            None if parts.is_empty() => {}
            None => segments.push(Segment { prefix: pending.leak(), slot: None, suffix: "" }),
        }
        let Self { delimiter, escapes, case } = self;
        Template {
            text: "",
            delimiter: delimiter as u8,
            segments: segments.leak(),
            escapes,
            case,
            is_parsed: false,
        }
    }
}

/// The search for one attribute's template.
pub(super) struct Finder<'a, 'f> {
    pub(super) style: Style,
    pub(super) attribute: &'a str,
    pub(super) is_sort_key: bool,
    /// The items that have the attribute, each with its position among the entity's.
    pub(super) items: &'f [(usize, &'a Item)],
    /// The attributes that could be in it.
    pub(super) candidates: &'f [&'a str],
    pub(super) hidden: &'f mut Vec<Hidden<'a>>,
    /// Whether a value may live in this key alone.
    pub(super) may_hide: bool,
}

impl<'a> Finder<'a, '_> {
    pub(super) fn find(mut self) -> Option<Vec<Part<'a>>> {
        let known = self.hidden.len();
        let parts = self.parts();
        if parts.is_none() {
            self.hidden.truncate(known);
        }
        parts
    }

    fn parts(&mut self) -> Option<Vec<Part<'a>>> {
        let keys: Option<Vec<&'a str>> =
            self.items.iter().map(|(_, item)| Some(&**item[self.attribute].as_s().ok()?)).collect();
        let (keys, delimiter) = (keys?, self.style.delimiter);
        let (mut rests, mut parts) = (keys.clone(), Vec::new());
        let mut rendered = vec![String::new(); keys.len()];
        while parts.len() < MAX_SEGMENTS {
            let (part, texts) = self.next(&rests, parts.last())?;
            for ((rest, rendered), text) in rests.iter_mut().zip(&mut rendered).zip(texts) {
                *rest = rest.get(self.style.case.of_part(text.clone()).len()..)?;
                rendered.push_str(&text);
            }
            parts.push(part);
            if rests.iter().all(|rest| rest.is_empty()) {
                let is_exact = rendered
                    .into_iter()
                    .zip(&keys)
                    .all(|(text, key)| self.style.case.apply(text) == *key);
                // A template of one value escapes nothing.
                let is_bare = matches!(&parts[..], [Part { literal, slot: Some((Source::Stored(name), _)) }] if literal.is_empty()
                    && self.items.iter().any(|(_, item)| item[*name].is_s() && self.style.escapes && item[*name] != item[self.attribute]));
                return (is_exact && !is_bare).then_some(parts);
            }
            for (rest, rendered) in rests.iter_mut().zip(&mut rendered) {
                *rest = rest.strip_prefix(delimiter)?;
                rendered.push(delimiter);
            }
        }
        None
    }

    /// The part that all of `rests` start with, and its text for each.
    fn next(
        &mut self,
        rests: &[&'a str],
        previous: Option<&Part<'a>>,
    ) -> Option<(Part<'a>, Vec<String>)> {
        let delimiter = self.style.delimiter;
        let segments = Vec::from_iter(
            rests.iter().map(|rest| rest.split(delimiter).next().unwrap_or_default()),
        );
        let (first, owned) =
            (segments[0], || Vec::from_iter(segments.iter().map(|text| (*text).to_owned())));
        let label = previous
            .filter(|part| part.slot.is_none())
            .map(|part| &*part.literal)
            .filter(|text| !text.is_empty());
        let literal = || Some((Part { literal: first.to_owned(), slot: None }, owned()));
        let is_constant = segments.iter().all(|segment| *segment == first);
        let goes_on = first.len() < rests[0].len();
        // Beside labels in upper case, other words are values.
        let key = self.items[0].1[self.attribute].as_s().ok()?;
        let is_word =
            if key.split(delimiter).any(is_loud) { is_loud(first) } else { is_label(first) };
        let may_be_literal = is_constant && label.is_none() && is_word;
        if may_be_literal && (is_loud(first) || previous.is_none() && goes_on) {
            return literal();
        }

        // As in `team_{team}`, a value may have a literal before it in its own segment.
        let ends =
            first.match_indices(['_', '-', ':', '=', '|', '.', '/']).map(|(at, _)| at + 1).take(4);
        let prefixes = ends
            .map(|end| &first[..end])
            .filter(|prefix| segments.iter().all(|segment| segment.starts_with(prefix)));
        if let Some(found) =
            [""].into_iter().chain(prefixes).find_map(|prefix| self.stored(prefix, rests))
        {
            return Some(found);
        }
        if is_constant && first.is_empty()
            || may_be_literal && (previous.is_some() || self.is_sort_key)
        {
            return literal();
        }
        if !self.style.escapes {
            return is_constant.then(literal).flatten();
        }

        if delimiter == ':' && rests.iter().any(|rest| starts_with_date(rest) && rest.contains(':'))
        {
            return None;
        }
        let is_equal = |hidden: &Hidden<'_>| {
            self.items.iter().zip(&segments).all(|((at, _), text)| hidden.texts[*at] == *text)
        };
        // Ids under different labels can be equal by chance, in a few items.
        let is_proven = std::collections::HashSet::<_>::from_iter(&segments).len() > 2;
        let is_same = |hidden: &Hidden<'_>| {
            let has_label = label.is_none_or(|label| {
                !hidden.is_labelled || hidden.label.eq_ignore_ascii_case(label)
            });
            (is_proven || has_label) && is_equal(hidden)
        };
        let position = self.hidden.iter().position(is_same).or_else(|| {
            self.may_hide.then_some(())?;
            let name = label.unwrap_or(self.attribute).to_owned();
            self.hidden.push(Hidden {
                label: name,
                is_labelled: label.is_some(),
                texts: segments.clone(),
            });
            Some(self.hidden.len() - 1)
        })?;
        let is_plain = |text: &&str| {
            self.style
                .write(&Value::S((*text).to_owned()), Format::Default)
                .is_some_and(|own| own == *text)
        };
        let format = if segments.iter().all(is_plain) { Format::Default } else { Format::Raw };
        Some((
            Part { literal: String::new(), slot: Some((Source::Hidden(position), format)) },
            owned(),
        ))
    }

    /// The attribute that accounts for the most of each key after `prefix`.
    fn stored(&self, prefix: &str, rests: &[&str]) -> Option<(Part<'a>, Vec<String>)> {
        let Style { delimiter, case, .. } = self.style;
        let width =
            rests[0][prefix.len()..].bytes().take_while(u8::is_ascii_digit).count().clamp(1, 39)
                as u8;
        let texts = |name: &str, format| {
            let text = |((_, item), rest): (&(usize, &Item), &&str)| {
                let text = prefix.to_owned() + &self.style.write(item.get(name)?, format)?;
                let written = case.of_part(text.clone());
                let (head, tail) = rest.split_at_checked(written.len())?;
                let is_same =
                    head == written || case == Case::Lower && head.replace('ς', "σ") == written;
                (is_same && (tail.is_empty() || tail.starts_with(delimiter))).then_some(text)
            };
            self.items.iter().zip(rests).map(text).collect::<Option<Vec<_>>>()
        };
        let matches = self.candidates.iter().rev().filter_map(|name| {
            let formats = match self.items[0].1.get(*name)? {
                Value::S(_) => [Format::Default, Format::Raw],
                _ => [Format::Raw, Format::Digits(width, 0)],
            };
            formats.into_iter().find_map(|format| Some((*name, format, texts(name, format)?)))
        });
        let len =
            |texts: &[String]| texts.iter().map(|text| text.len() - prefix.len()).sum::<usize>();
        // One short value can equal a key's by chance, and editing that field would then move the item.
        let is_telling = |(name, _, texts): &(&str, Format, Vec<String>)| {
            let is_named = ["id", "key", "no", "num", "number", "name"]
                .iter()
                .any(|end| name.to_lowercase().ends_with(end));
            len(texts) > 0
                && (is_named
                    || texts.iter().any(|text| *text != texts[0] || text.len() > prefix.len() + 2))
        };
        let (name, format, texts) =
            matches.filter(is_telling).max_by_key(|(.., texts)| len(texts))?;
        Some((
            Part { literal: prefix.to_owned(), slot: Some((Source::Stored(name), format)) },
            texts,
        ))
    }
}
