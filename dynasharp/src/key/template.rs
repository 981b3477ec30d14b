//! Key templates such as `ORDER#{number}`: rendering and parsing back.

use std::borrow::Cow;
use std::cmp::Ordering;

use smol_str::{SmolStr, SmolStrBuilder};

use super::text::{KeyText, unrolled};
use super::{Format, Input};
use crate::error::{Error, Result};
use crate::value::scan::has_either;
use crate::value::{Class, Message, Scalar};

pub struct Template {
    /// As the user wrote it.
    pub text: &'static str,
    /// ASCII punctuation.
    pub delimiter: u8,
    pub segments: &'static [Segment],
    /// If not, values are written as they are, and the segments' literals hold the delimiters.
    pub escapes: bool,
    /// The segments' literals are in this case already.
    pub case: Case,
    /// Whether it is the only copy of some field.
    pub is_parsed: bool,
}

/// What is done to a whole key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Case {
    Kept,
    Lower,
    Upper,
}

impl Case {
    pub(crate) fn apply(self, key: String) -> String {
        match self {
            Self::Kept => key,
            Self::Lower => key.to_lowercase(),
            Self::Upper => key.to_uppercase(),
        }
    }

    /// Part of a key, as it compares. Which lower-case sigma a key has depends on the rest of it.
    pub(crate) fn of_part(self, text: String) -> String {
        if self == Self::Lower { self.apply(text).replace('ς', "σ") } else { self.apply(text) }
    }
}

/// The text between two delimiters: a literal, or one value with literal text around it.
pub struct Segment {
    pub prefix: &'static str,
    pub slot: Option<Slot>,
    pub suffix: &'static str,
}

#[derive(Clone, Copy)]
pub struct Slot {
    pub input: &'static Input,
    pub format: Format,
}

impl Slot {
    #[track_caller]
    pub const fn new(input: &'static Input, format: Format) -> Self {
        if let Some(reason) = format.misfit(input.form.class) {
            Message::of(&["`", input.name, "` cannot be in this key: ", reason]).fail();
        }
        Self { input, format }
    }
}

/// One value's text on its way into a key.
struct SlotText<'a, S> {
    template: &'a Template,
    is_raw: bool,
    /// Whether a `raw` value holds the delimiter.
    is_ambiguous: bool,
    out: &'a mut S,
}

impl<S: KeyText> KeyText for SlotText<'_, S> {
    #[inline(always)]
    fn push(&mut self, text: &str) {
        let template = self.template;
        match (template.is_bare() || !template.escapes, self.is_raw) {
            (false, true) => self.is_ambiguous |= has_either(text, [template.delimiter; 2]),
            (false, false) if has_either(text, template.reserved().0) => {
                return self.out.push(&template.escape(text));
            }
            _ => {}
        }
        self.out.push(text);
    }

    #[inline(always)]
    fn push_digits(&mut self, digits: &str) {
        self.out.push(digits);
    }
}

impl Template {
    pub(crate) fn slots(&self) -> impl Iterator<Item = &'static Slot> + use<> {
        self.segments.iter().filter_map(|segment| segment.slot.as_ref())
    }

    /// One text field and nothing else: it escapes nothing, and any text has its shape.
    #[inline(always)]
    pub(crate) const fn is_bare(&self) -> bool {
        match self.segments {
            [Segment { prefix, slot: Some(slot), suffix }] => {
                prefix.is_empty()
                    && suffix.is_empty()
                    && matches!(slot.input.form.class, Class::Text)
            }
            _ => false,
        }
    }

    /// The delimiter and the escape character in ascending order, and the escape character. They
    /// are neighbours, so replacing them with two characters each keeps the order of texts.
    #[inline(always)]
    fn reserved(&self) -> ([u8; 2], char) {
        let above = self.delimiter + 1;
        if above.is_ascii_punctuation() {
            ([self.delimiter, above], above.into())
        } else {
            ([self.delimiter - 1, self.delimiter], (self.delimiter - 1).into())
        }
    }

    #[cold]
    fn escape(&self, text: &str) -> String {
        let ([low, high], escape) = self.reserved();
        let mut escaped = String::with_capacity(text.len() + 4);
        for character in text.chars() {
            match u8::try_from(character) {
                Ok(byte) if byte == low => escaped.extend([escape, '1']),
                Ok(byte) if byte == high => escaped.extend([escape, '2']),
                _ => escaped.push(character),
            }
        }
        escaped
    }

    /// Appends a value as a range's bound. Tells how it compares with what was written, and whether
    /// a key that held it would be ambiguous.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn write_bound(
        &self,
        slot: &Slot,
        value: &Scalar<'_>,
        out: &mut impl KeyText,
    ) -> Result<(Ordering, bool)> {
        let is_raw = slot.format == Format::Raw;
        let mut text = SlotText { template: self, is_raw, is_ambiguous: false, out };
        let order = slot.format.write(slot.input.form.class, value, &mut text);
        Ok((order.map_err(|error| error.in_field(slot.input.name))?, text.is_ambiguous))
    }

    /// Appends a value as a slot would, and tells whether a key can hold it in any place.
    #[cfg(feature = "cli")]
    pub(crate) fn write_value(
        &self,
        format: Format,
        class: Class,
        value: &Scalar<'_>,
        out: &mut String,
    ) -> bool {
        let mut text =
            SlotText { template: self, is_raw: format == Format::Raw, is_ambiguous: false, out };
        format.write(class, value, &mut text).is_ok_and(Ordering::is_eq) && !text.is_ambiguous
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn write_slot(
        &self,
        (position, slot): (usize, &Slot),
        value: &Scalar<'_>,
        out: &mut impl KeyText,
    ) -> Result<()> {
        let problem = match self.write_bound(slot, value, out)? {
            (Ordering::Equal, false) => return Ok(()),
            (Ordering::Equal, true) if self.open_tail() == Some(position) => return Ok(()),
            (Ordering::Equal, true) => {
                "a `raw` value that holds the key's delimiter would be ambiguous, except in the last place; declare `escape_keys = false`"
            }
            _ => "the value has more digits than the key's format holds",
        };
        Err(Error::value(problem).in_field(slot.input.name))
    }

    /// Appends the key.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn render<'a>(
        &self,
        value_of: impl FnMut(&'static Input) -> Result<Scalar<'a>>,
        out: &mut impl KeyText,
    ) -> Result<()> {
        if self.case == Case::Kept && (self.escapes || !self.is_parsed) {
            return self.render_segments(value_of, out);
        }
        let mut key = String::new();
        self.render_segments(value_of, &mut key)?;
        if self.is_parsed && !self.escapes && self.is_ambiguous(&key) {
            return Err(Error::value(self.ambiguity()));
        }
        out.push(&self.case.apply(key));
        Ok(())
    }

    fn ambiguity(&self) -> String {
        format!(
            "other values give the same key `{}`, so a `key_only` field cannot be read from it; store the field",
            self.text
        )
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn render_segments<'a>(
        &self,
        mut value_of: impl FnMut(&'static Input) -> Result<Scalar<'a>>,
        out: &mut impl KeyText,
    ) -> Result<()> {
        unrolled(
            self.segments,
            #[inline(always)]
            |position, segment| {
                if position > 0 && self.escapes {
                    out.push(char::from(self.delimiter & 0x7f).encode_utf8(&mut [0; 4]));
                }
                if !segment.prefix.is_empty() {
                    out.push(segment.prefix);
                }
                if let Some(slot) = &segment.slot {
                    self.write_slot((position, slot), &value_of(slot.input)?, out)?;
                }
                if !segment.suffix.is_empty() {
                    out.push(segment.suffix);
                }
                Ok(())
            },
        )
    }

    /// Appends the key that these fields have.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn render_fields(
        &self,
        fields: &dyn super::Fields,
        out: &mut impl KeyText,
    ) -> Result<()> {
        self.render(
            #[inline(always)]
            |input| input.read(fields),
            out,
        )
    }

    /// Whether the values' texts can be told from every key.
    pub(crate) fn is_exact(&self) -> bool {
        self.case == Case::Kept && (self.escapes || self.is_parsed || self.segments.len() == 1)
    }

    /// The segment from which a source can be parsed back.
    pub(crate) fn lossless_segment(&self, source: usize) -> Option<usize> {
        self.is_exact().then_some(())?;
        self.segments.iter().position(|segment| {
            (segment.slot)
                .is_some_and(|slot| slot.input.field == Some(source) && slot.format.is_lossless())
        })
    }

    /// The value in one segment of a stored key.
    pub(crate) fn parse<'a>(&self, key: &'a str, position: usize) -> Result<Scalar<'a>> {
        let content = self.contents(key).map(|contents| contents[position]);
        let Some((slot, content)) = self.segments[position].slot.zip(content) else {
            return Err(Error::decode(format!(
                "a stored key does not have the shape `{}`",
                self.text
            )));
        };
        if !self.escapes && self.is_ambiguous(key) {
            return Err(Error::decode(self.ambiguity()));
        }
        let text = match slot.format == Format::Raw || self.is_bare() || !self.escapes {
            true => Ok(Cow::Borrowed(content)),
            false => self.unescape(content),
        };
        (text.and_then(|text| slot.format.parse(slot.input.form.class, text)))
            .map_err(|error| error.in_field(slot.input.name))
    }

    fn unescape<'a>(&self, text: &'a str) -> Result<Cow<'a, str>> {
        let ([low, high], escape) = self.reserved();
        let mut parts = text.split(escape);
        let mut plain = Cow::Borrowed(parts.next().unwrap_or_default());
        for part in parts {
            plain.to_mut().push(match part.bytes().next() {
                Some(b'1') => low.into(),
                Some(b'2') => high.into(),
                _ => {
                    return Err(Error::decode(
                        "the stored key holds a bare escape character; if other code wrote it, use the `raw` format or `escape_keys = false`",
                    ));
                }
            });
            plain.to_mut().push_str(&part[1..]);
        }
        Ok(plain)
    }

    /// The text that every key starts with, and whether that is the whole key.
    pub(crate) fn leading_literal(&self) -> (SmolStr, bool) {
        let mut text = SmolStrBuilder::new();
        for (position, segment) in self.segments.iter().enumerate() {
            if position > 0 && self.escapes {
                text.push(char::from(self.delimiter));
            }
            text.push_str(segment.prefix);
            if segment.slot.is_some() {
                return (text.finish(), false);
            }
        }
        (text.finish(), true)
    }
}
