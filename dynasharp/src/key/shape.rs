//! Which keys a template can have rendered, and where their values lie.

use smallvec::SmallVec;

use super::text::{after, before};
use super::{Format, Segment, Slot, Template};
use crate::value::{Class, same_text};

/// For each segment, its value's text.
type Contents<'a> = SmallVec<[&'a str; 6]>;

impl Segment {
    /// The value's text within a stored segment.
    fn content<'a>(&self, stored: &'a str) -> Option<&'a str> {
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

    /// Its format as a number, which a `const fn` can compare.
    const fn format_code(&self) -> u32 {
        let Some(Slot { input, format }) = self.slot else { return 0 };
        u32::from_be_bytes(match (format, input.form.class) {
            (Format::Default, Class::Integer { digits }) => [1, digits, 0, 0],
            (Format::Digits(whole, fraction), _) => [1, whole, fraction, 0],
            (Format::Time(len) | Format::ExactTime(len), _) => [2, len, 0, 0],
            (Format::Default, _) => [3, 0, 0, 0],
            (Format::Raw, _) => [4, 0, 0, 0],
            (Format::Lower, _) => [5, 0, 0, 0],
            (Format::Upper, _) => [6, 0, 0, 0],
            (Format::Fold, _) => [7, 0, 0, 0],
        })
    }

    const fn ending(&self) -> &'static str {
        if self.slot.is_some() { self.suffix } else { self.prefix }
    }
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
    #[inline(always)]
    const fn last(&self) -> &'static Segment {
        &self.segments[self.segments.len() - 1]
    }

    /// The last segment, if it is `raw` text. No later value can be mistaken for a part of it, so it
    /// may hold the delimiter.
    #[inline(always)]
    pub(crate) const fn open_tail(&self) -> Option<usize> {
        match self.last().slot {
            Some(Slot { format: Format::Raw, input })
                if self.escapes && !self.is_bare() && matches!(input.form.class, Class::Text) =>
            {
                Some(self.segments.len() - 1)
            }
            _ => None,
        }
    }

    pub(super) fn split<'a>(&self, key: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
        let parts = if self.is_bare() { 1 } else { usize::MAX };
        key.splitn(parts, char::from(self.delimiter))
    }

    /// Whether a stored key has this template's literals and, if values are escaped, no more segments.
    pub(crate) fn has_shape(&self, key: &str) -> bool {
        if !self.escapes {
            return self.contents(key).is_some();
        }
        let mut parts = self.split(key);
        let fits =
            |segment: &Segment| parts.next().and_then(|part| segment.content(part)).is_some();
        self.segments.iter().all(fits) && parts.next().is_none()
    }

    /// Whether a stored key would have the shape, but for delimiters in its values.
    pub(crate) fn could_hold(&self, key: &str) -> bool {
        self.has_shape(key)
            || matches!(self.leading_literal(), (start, false) if key.starts_with(&*start))
                && key.ends_with(self.last().ending())
                && self.split(key).count() > self.segments.len()
    }

    /// The values' texts. Where they are not escaped, each is as short as it can be.
    pub(crate) fn contents<'a>(&self, key: &'a str) -> Option<Contents<'a>> {
        let (last, earlier) = self.segments.split_last()?;
        let (mut contents, mut rest) = (Contents::new(), key);
        for (segment, next) in earlier.iter().zip(&self.segments[1..]) {
            let end = match self.escapes {
                true => rest.find(char::from(self.delimiter))?,
                false => segment.prefix.len() + after(rest, segment.prefix)?.find(next.prefix)?,
            };
            contents.push(segment.content(&rest[..end])?);
            rest = &rest[end + usize::from(self.escapes)..];
        }
        contents.push(last.content(rest)?);
        let is_whole = !self.escapes || self.open_tail().is_some() || self.split(rest).count() == 1;
        is_whole.then_some(contents)
    }

    /// Whether any key can be [ambiguous](Self::is_ambiguous).
    #[inline(always)]
    pub(crate) const fn can_be_ambiguous(&self) -> bool {
        if self.escapes { self.open_tail().is_some() } else { self.segments.len() > 1 }
    }

    /// Whether other values, or another entity with a longer key, could render this key.
    pub(crate) fn is_ambiguous(&self, key: &str) -> bool {
        if self.escapes {
            return !self.has_shape(key);
        }
        let Some((contents, mut rest)) = self.contents(key).zip(before(key, self.last().ending()))
        else {
            return false;
        };
        // Read from the right, it gives the same values only if there is one reading.
        (1..contents.len()).rev().any(|position| {
            match rest.rsplit_once(self.segments[position].prefix) {
                Some((head, content)) if content == contents[position] => {
                    rest = head;
                    false
                }
                _ => true,
            }
        })
    }

    /// Whether some key has the shape of both templates.
    pub(crate) const fn can_equal(&self, other: &Self) -> bool {
        if self.is_bare() || other.is_bare() {
            return true;
        }
        if !self.escapes || !other.escapes {
            return self.admits_literal(other)
                && other.admits_literal(self)
                && agree(self.segments[0].prefix, other.segments[0].prefix, false)
                && agree(self.last().ending(), other.last().ending(), true);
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

    /// Whether equal values give equal keys in both.
    pub(crate) const fn renders_like(&self, other: &Self) -> bool {
        let mut at = 0;
        while at < self.segments.len() && at < other.segments.len() {
            let (a, b) = (&self.segments[at], &other.segments[at]);
            if !same_text(a.prefix, b.prefix)
                || !same_text(a.suffix, b.suffix)
                || a.format_code() != b.format_code()
            {
                return false;
            }
            at += 1;
        }
        self.segments.len() == other.segments.len()
    }

    /// False if `other` is a literal that is shorter than any key of this template.
    const fn admits_literal(&self, other: &Self) -> bool {
        let [Segment { prefix: literal, slot: None, .. }] = other.segments else { return true };
        let (mut len, mut at) = (0, 0);
        while at < self.segments.len() {
            len += self.segments[at].prefix.len() + self.segments[at].suffix.len();
            at += 1;
        }
        len <= literal.len()
    }
}
