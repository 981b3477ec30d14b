//! Key templates such as `ORDER#{number}`: rendering, recognising and parsing back.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::{Format, Input};
use crate::error::{Error, Result};
use crate::value::{Class, Message, Scalar, same_text};

pub struct Template {
    /// As the user wrote it.
    pub text: &'static str,
    /// ASCII punctuation.
    pub delimiter: u8,
    pub segments: &'static [Segment],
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

impl Segment {
    /// The value's text within a stored segment.
    pub(super) fn content<'a>(&self, stored: &'a str) -> Option<&'a str> {
        let content = before(after(stored, self.prefix)?, self.suffix)?;
        (self.slot.is_some() || content.is_empty()).then_some(content)
    }

    const fn can_equal(&self, other: &Self) -> bool {
        match (self.slot.is_some(), other.slot.is_some()) {
            (false, false) => same_text(self.prefix, other.prefix),
            (false, true) => other.can_equal(self),
            (true, false) => {
                other.prefix.len() >= self.prefix.len() + self.suffix.len()
                    && agree(self.prefix, other.prefix, false)
                    && agree(self.suffix, other.prefix, true)
            }
            (true, true) => {
                agree(self.prefix, other.prefix, false) && agree(self.suffix, other.suffix, true)
            }
        }
    }
}

/// `strip_prefix`, less its `memcmp` on an empty literal's dangling pointer, which can take 50 ns.
pub(super) fn after<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    if prefix.is_empty() { Some(text) } else { text.strip_prefix(prefix) }
}

/// `strip_suffix`, likewise.
pub(super) fn before<'a>(text: &'a str, suffix: &str) -> Option<&'a str> {
    if suffix.is_empty() { Some(text) } else { text.strip_suffix(suffix) }
}

/// Whether the shorter text starts, or ends, the longer one.
const fn agree(a: &str, b: &str, at_end: bool) -> bool {
    let (a, b) = (a.as_bytes(), b.as_bytes());
    let mut at = 0;
    while at < a.len() && at < b.len() {
        let (x, y) = if at_end { (a.len() - 1 - at, b.len() - 1 - at) } else { (at, at) };
        if a[x] != b[y] {
            return false;
        }
        at += 1;
    }
    true
}

impl Template {
    pub(crate) fn slots(&self) -> impl Iterator<Item = &'static Slot> + use<> {
        self.segments.iter().filter_map(|segment| segment.slot.as_ref())
    }

    /// One text field and nothing else: it escapes nothing, and any text has its shape.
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
    fn reserved(&self) -> ([u8; 2], char) {
        let above = self.delimiter + 1;
        if above.is_ascii_punctuation() {
            ([self.delimiter, above], above.into())
        } else {
            ([self.delimiter - 1, self.delimiter], (self.delimiter - 1).into())
        }
    }

    #[inline(always)]
    fn has_reserved(&self, text: &[u8]) -> bool {
        let ([low, _], _) = self.reserved();
        let is_reserved = |found, byte: &u8| found | (byte.wrapping_sub(low) < 2);
        let (words, tail) = text.as_chunks::<8>();
        words.iter().any(|word| word.iter().fold(false, is_reserved))
            || tail.iter().fold(false, is_reserved)
    }

    /// Appends a value as a range's bound, and tells how it compares with what was written.
    pub(super) fn write_bound(
        &self,
        slot: &Slot,
        value: &Scalar<'_>,
        out: &mut String,
    ) -> Result<Ordering> {
        let start = out.len();
        let order = slot.format.write(slot.input.form.class, value, out);
        let order = order.map_err(|error| error.in_field(slot.input.name))?;
        if self.has_reserved(&out.as_bytes()[start..])
            && slot.format != Format::Raw
            && !self.is_bare()
        {
            let ([low, high], escape) = self.reserved();
            for character in out.split_off(start).chars() {
                match u8::try_from(character) {
                    Ok(byte) if byte == low => out.extend([escape, '1']),
                    Ok(byte) if byte == high => out.extend([escape, '2']),
                    _ => out.push(character),
                }
            }
        }
        Ok(order)
    }

    pub(super) fn write_slot(
        &self,
        slot: &Slot,
        value: &Scalar<'_>,
        out: &mut String,
    ) -> Result<()> {
        let start = out.len();
        let problem = if self.write_bound(slot, value, out)?.is_ne() {
            "the value has more digits than the key's format holds"
        } else if slot.format == Format::Raw
            && !self.is_bare()
            && out.as_bytes()[start..].contains(&self.delimiter)
        {
            "a `raw` value that holds the key's delimiter would be ambiguous"
        } else {
            return Ok(());
        };
        Err(Error::value(problem).in_field(slot.input.name))
    }

    /// Appends the key.
    pub(crate) fn render<'a>(
        &self,
        mut value_of: impl FnMut(&'static Input) -> Result<Scalar<'a>>,
        out: &mut String,
    ) -> Result<()> {
        for (position, segment) in self.segments.iter().enumerate() {
            if position > 0 {
                out.push(char::from(self.delimiter & 0x7f));
            }
            if !segment.prefix.is_empty() {
                out.push_str(segment.prefix);
            }
            if let Some(slot) = &segment.slot {
                match &value_of(slot.input) {
                    Ok(Scalar::Text(text))
                        if slot.format == Format::Default
                            && !self.has_reserved(text.as_bytes()) =>
                    {
                        out.push_str(text)
                    }
                    Ok(value) => self.write_slot(slot, value, out)?,
                    Err(error) => return Err(error.clone()),
                }
            }
            if !segment.suffix.is_empty() {
                out.push_str(segment.suffix);
            }
        }
        Ok(())
    }

    pub(super) fn split<'a>(&self, key: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
        let parts = if self.is_bare() { 1 } else { usize::MAX };
        key.splitn(parts, char::from(self.delimiter))
    }

    /// Whether a stored key has this template's literals and segment count.
    pub(crate) fn has_shape(&self, key: &str) -> bool {
        let mut parts = self.split(key);
        let fits =
            |segment: &Segment| parts.next().and_then(|part| segment.content(part)).is_some();
        self.segments.iter().all(fits) && parts.next().is_none()
    }

    /// The segment from which a source can be parsed back.
    pub(crate) fn lossless_segment(&self, source: usize) -> Option<usize> {
        self.segments.iter().position(|segment| {
            (segment.slot)
                .is_some_and(|slot| slot.input.field == Some(source) && slot.format.is_lossless())
        })
    }

    /// The value in one segment of a stored key.
    pub(crate) fn parse<'a>(&self, key: &'a str, position: usize) -> Result<Scalar<'a>> {
        let segment = &self.segments[position];
        let content = self.split(key).nth(position).and_then(|part| segment.content(part));
        let Some((slot, content)) = segment.slot.zip(content).filter(|_| self.has_shape(key))
        else {
            return Err(Error::decode(format!(
                "a stored key does not have the shape `{}`",
                self.text
            )));
        };
        let text = match slot.format == Format::Raw || self.is_bare() {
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
                        "the stored key holds a bare escape character; if other code wrote it, use the `raw` format",
                    ));
                }
            });
            plain.to_mut().push_str(&part[1..]);
        }
        Ok(plain)
    }

    /// The text that every key starts with, and whether that is the whole key.
    pub(crate) fn leading_literal(&self) -> (String, bool) {
        let literals = self.segments.iter().take_while(|segment| segment.slot.is_none()).count();
        let prefixes: Vec<_> = self.segments.iter().take(literals + 1).map(|s| s.prefix).collect();
        (prefixes.join(&char::from(self.delimiter).to_string()), literals == self.segments.len())
    }

    /// Whether some key has the shape of both templates.
    pub(crate) const fn can_equal(&self, other: &Self) -> bool {
        if self.is_bare() || other.is_bare() {
            return true;
        }
        if self.delimiter != other.delimiter {
            return agree(self.segments[0].prefix, other.segments[0].prefix, false);
        }
        if self.segments.len() != other.segments.len() {
            return false;
        }
        let mut at = 0;
        while at < self.segments.len() && self.segments[at].can_equal(&other.segments[at]) {
            at += 1;
        }
        at == self.segments.len()
    }
}
