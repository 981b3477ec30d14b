//! JSON syntax: a validating scanner and a string writer. Rare spellings are left to serde_json.

use std::borrow::Cow;

use super::escape;
use super::scan::{is_plain, plain_len};
use crate::error::{Error, ErrorKind, Result};

/// Each level of an item takes two of JSON, and replies wrap items in a few more.
const MAX_NESTING: u32 = 80;

/// Appends `text` as a JSON string, whose quotes end `before` and start `after`.
#[inline(always)]
pub(crate) fn write_string_between(out: &mut Vec<u8>, before: &str, text: &str, after: &str) {
    out.extend_from_slice(before.as_bytes());
    if is_plain(text.as_bytes()) {
        out.extend_from_slice(text.as_bytes());
    } else {
        escape::write(out, text.as_bytes());
    }
    out.extend_from_slice(after.as_bytes());
}

/// Escapes the text that has been appended from `start` on.
#[inline(always)]
pub(super) fn escape_from(out: &mut Vec<u8>, start: usize) {
    #[cold]
    fn rewrite(out: &mut Vec<u8>, start: usize) {
        let text = out.split_off(start);
        escape::write(out, &text);
    }
    if !is_plain(&out[start..]) {
        rewrite(out, start);
    }
}

/// Ends an object or array whose every member was followed by a comma.
#[inline]
pub(crate) fn close(out: &mut Vec<u8>, bracket: u8) {
    match out.last_mut() {
        Some(last @ b',') => *last = bracket,
        _ => out.push(bracket),
    }
}

/// Bytes that we joined from texts, as text.
pub(crate) fn into_text(json: Vec<u8>) -> String {
    String::from_utf8(json).expect("the bytes were written from text")
}

/// A position in a JSON text.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reader<'a> {
    rest: &'a str,
    whole_len: usize,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self { rest: text, whole_len: text.len() }
    }

    pub(crate) fn from_bytes(bytes: &'a [u8]) -> Result<Self> {
        let text = simdutf8::basic::from_utf8(bytes);
        text.map(Self::new).map_err(|_| Error::new(ErrorKind::Unavailable, "the JSON is not UTF-8"))
    }

    #[inline(always)]
    pub(crate) fn offset(&self) -> usize {
        self.whole_len - self.rest.len()
    }

    #[inline(always)]
    pub(crate) fn rest(&self) -> &'a str {
        self.rest
    }

    #[cold]
    pub(crate) fn damaged(&self) -> Error {
        let message = format!("the JSON is damaged at byte {}", self.offset());
        Error::new(ErrorKind::Unavailable, message)
    }

    /// The next byte that is not white space, or 0 at the end.
    #[inline(always)]
    pub(crate) fn peek(&mut self) -> u8 {
        match self.rest.as_bytes().first() {
            Some(&next @ b'!'..) => next,
            _ => self.peek_past_space(),
        }
    }

    #[cold]
    fn peek_past_space(&mut self) -> u8 {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\n', '\r']);
        self.rest.bytes().next().unwrap_or(0)
    }

    /// Consumes `expected` if it comes next, with no white space before it.
    #[inline(always)]
    pub(crate) fn eat(&mut self, expected: &str) -> bool {
        self.rest.strip_prefix(expected).map(|rest| self.rest = rest).is_some()
    }

    #[inline(always)]
    pub(crate) fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { self.expect_past_space(token) }
    }

    #[cold]
    fn expect_past_space(&mut self, token: &str) -> Result<()> {
        self.peek_past_space();
        if self.eat(token) { Ok(()) } else { Err(self.damaged()) }
    }

    #[inline]
    pub(crate) fn null(&mut self) -> bool {
        self.peek() == b'n' && self.eat("null")
    }

    pub(crate) fn bool(&mut self) -> Result<bool> {
        match self.peek() {
            b't' if self.eat("true") => Ok(true),
            b'f' if self.eat("false") => Ok(false),
            _ => Err(self.damaged()),
        }
    }

    pub(crate) fn float(&mut self) -> Result<f64> {
        self.peek();
        let in_number = |byte: &u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
        let (text, rest) = self.rest.split_at(self.rest.bytes().take_while(in_number).count());
        let number = serde_json::from_str(text).map_err(|_| self.damaged())?;
        self.rest = rest;
        Ok(number)
    }

    #[inline(always)]
    pub(crate) fn string(&mut self) -> Result<Cow<'a, str>> {
        match self.plain_between("\"", "\"") {
            Some(text) => Ok(Cow::Borrowed(text)),
            None => self.odd_string(),
        }
    }

    /// Consumes `before`, text with no escapes and `after`, or else nothing. The string's quotes
    /// end `before` and start `after`.
    #[inline(always)]
    pub(super) fn plain_between(&mut self, before: &str, after: &str) -> Option<&'a str> {
        let inside = self.rest.strip_prefix(before)?;
        let (text, rest) = inside.split_at_checked(plain_len(inside.as_bytes()))?;
        self.rest = rest.strip_prefix(after)?;
        Some(text)
    }

    /// Consumes `before`, an integer of up to 18 digits and `after`, or else nothing.
    #[inline(always)]
    pub(super) fn integer_between(&mut self, before: &str, after: &str) -> Option<i64> {
        let inside = self.rest.strip_prefix(before)?;
        let (digits, sign) = inside.strip_prefix('-').map_or((inside, 1), |digits| (digits, -1));
        let (mut magnitude, mut len) = (0_i64, 0);
        while let digit @ 0..10 = digits.as_bytes().get(len)?.wrapping_sub(b'0') {
            (magnitude, len) = (magnitude.wrapping_mul(10).wrapping_add(digit.into()), len + 1);
        }
        self.rest = digits.get(len..).filter(|_| (1..=18).contains(&len))?.strip_prefix(after)?;
        Some(sign * magnitude)
    }

    /// A string after white space, or with escapes.
    #[inline(never)]
    fn odd_string(&mut self) -> Result<Cow<'a, str>> {
        if let Some((text, rest)) = self.rest.strip_prefix('"').and_then(escape::read) {
            self.rest = rest;
            return Ok(text.into());
        }
        let mut strings = serde_json::Deserializer::from_str(self.rest).into_iter::<String>();
        let text = strings.next().and_then(Result::ok).ok_or_else(|| self.damaged())?;
        self.rest = &self.rest[strings.byte_offset()..];
        Ok(text.into())
    }

    /// Moves to the next member of an open object or array, or consumes its closing `bracket`.
    #[inline(always)]
    pub(crate) fn more(&mut self, first: &mut bool, bracket: &str) -> Result<bool> {
        self.peek();
        if self.eat(bracket) {
            return Ok(false);
        }
        if !std::mem::take(first) {
            self.expect(",")?;
        }
        Ok(true)
    }

    /// The name of the next member of an open object, or `None` after its closing brace.
    #[inline(always)]
    pub(crate) fn name(&mut self, first: &mut bool) -> Result<Option<Cow<'a, str>>> {
        if !self.more(first, "}")? {
            return Ok(None);
        }
        let name = self.string()?;
        self.expect(":")?;
        Ok(Some(name))
    }

    /// Passes each member that is not `null` to `read`, which must consume its value.
    pub(crate) fn object(
        &mut self,
        mut read: impl FnMut(&str, &mut Self) -> Result<()>,
    ) -> Result<()> {
        self.expect("{")?;
        let mut first = true;
        while let Some(name) = self.name(&mut first)? {
            if !self.null() {
                read(&name, self)?;
            }
        }
        Ok(())
    }

    /// Calls `read` at each element, which it must consume.
    pub(crate) fn array(&mut self, mut read: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.expect("[")?;
        let mut first = true;
        while self.more(&mut first, "]")? {
            read(self)?;
        }
        Ok(())
    }

    pub(crate) fn skip(&mut self) -> Result<()> {
        self.skip_within(MAX_NESTING)
    }

    fn skip_within(&mut self, levels: u32) -> Result<()> {
        let Some(levels) = levels.checked_sub(1) else {
            return Err(Error::new(ErrorKind::Unavailable, "the JSON nests deeper than 80 levels"));
        };
        match self.peek() {
            b'"' => self.string().map(drop),
            b'{' => self.object(|_, json| json.skip_within(levels)),
            b'[' => self.array(|json| json.skip_within(levels)),
            b't' | b'f' => self.bool().map(drop),
            b'n' if self.null() => Ok(()),
            _ => self.float().map(drop),
        }
    }

    /// Fails unless only white space is left.
    pub(crate) fn end(&mut self) -> Result<()> {
        if !self.rest.is_empty() {
            self.peek();
        }
        if self.rest.is_empty() { Ok(()) } else { Err(self.damaged()) }
    }
}
