//! JSON syntax: a validating scanner and a string writer. Escapes are left to serde_json.

use std::borrow::Cow;

use wide::u8x16;

use crate::error::{Error, ErrorKind, Result};

/// Each level of an item takes two of JSON, and replies wrap items in a few more.
const MAX_NESTING: u32 = 80;

/// One bit for each quote, backslash and control character.
#[inline(always)]
fn specials(chunk: [u8; 16]) -> u32 {
    // Flipping bit 1 moves the quote to 0x20, next to the control characters.
    let (bytes, each) = (u8x16::from_array(chunk), u8x16::splat);
    let flipped = bytes ^ each(2);
    (flipped.min(each(0x20)).simd_eq(flipped) | bytes.simd_eq(each(b'\\'))).to_bitmask()
}

/// The length of the leading run that holds no quote, backslash or control character.
#[inline(always)]
fn plain_len(bytes: &[u8]) -> usize {
    match bytes.first_chunk().map(|chunk| specials(*chunk)) {
        Some(found @ 1..) => found.trailing_zeros() as usize,
        _ => long_plain_len(bytes),
    }
}

fn long_plain_len(bytes: &[u8]) -> usize {
    let (chunks, tail) = bytes.as_chunks();
    for (position, chunk) in chunks.iter().enumerate() {
        if let found @ 1.. = specials(*chunk) {
            return 16 * position + found.trailing_zeros() as usize;
        }
    }
    16 * chunks.len()
        + tail.iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..0x20)).count()
}

/// Looks at both ends, which may overlap, so that a short text takes no loop.
#[inline(always)]
fn is_plain(bytes: &[u8]) -> bool {
    fn ends<const N: usize>(bytes: &[u8]) -> Option<u32> {
        let mut chunk = [b' '; 16];
        chunk[..N].copy_from_slice(bytes.first_chunk::<N>()?);
        chunk[N..2 * N].copy_from_slice(bytes.last_chunk::<N>()?);
        Some(specials(chunk))
    }
    match bytes.len() {
        0..2 => long_plain_len(bytes) == bytes.len(),
        2..4 => ends::<2>(bytes) == Some(0),
        4..8 => ends::<4>(bytes) == Some(0),
        8..16 => ends::<8>(bytes) == Some(0),
        _ => {
            (bytes.as_chunks().0.iter().chain(bytes.last_chunk()))
                .fold(0, |found, chunk| found | specials(*chunk))
                == 0
        }
    }
}

/// Appends `text` as a JSON string.
#[inline]
pub(crate) fn write_string(out: &mut Vec<u8>, text: &str) {
    if is_plain(text.as_bytes()) {
        out.reserve(text.len() + 2);
        out.push(b'"');
        out.extend_from_slice(text.as_bytes());
        out.push(b'"');
    } else {
        write_escaped(out, text);
    }
}

#[inline(never)]
fn write_escaped(out: &mut Vec<u8>, text: &str) {
    serde_json::to_writer(out, text).expect("writing to a vector cannot fail");
}

/// Ends an object or array whose every member was followed by a comma.
#[inline]
pub(crate) fn close(out: &mut Vec<u8>, bracket: u8) {
    match out.last_mut() {
        Some(last @ b',') => *last = bracket,
        _ => out.push(bracket),
    }
}

/// JSON that we wrote, as text.
pub(crate) fn into_text(json: Vec<u8>) -> String {
    String::from_utf8(json).expect("JSON is written from text")
}

/// A position in a JSON text.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reader<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self { text, at: 0 }
    }

    pub(crate) fn from_bytes(bytes: &'a [u8]) -> Result<Self> {
        let text = simdutf8::basic::from_utf8(bytes);
        text.map(Self::new).map_err(|_| Error::new(ErrorKind::Unavailable, "the JSON is not UTF-8"))
    }

    #[inline(always)]
    pub(crate) fn offset(&self) -> usize {
        self.at
    }

    pub(crate) fn back_at(self, at: usize) -> Self {
        Self { at, ..self }
    }

    #[cold]
    pub(crate) fn damaged(&self) -> Error {
        Error::new(ErrorKind::Unavailable, format!("the JSON is damaged at byte {}", self.at))
    }

    #[inline(always)]
    fn rest(&self) -> &'a [u8] {
        self.text.as_bytes().get(self.at..).unwrap_or_default()
    }

    /// The next byte that is not white space, or 0 at the end.
    #[inline(always)]
    pub(crate) fn peek(&mut self) -> u8 {
        loop {
            match self.text.as_bytes().get(self.at) {
                Some(b' ' | b'\t' | b'\n' | b'\r') => self.at += 1,
                next => return next.copied().unwrap_or(0),
            }
        }
    }

    /// Consumes `expected` if it comes next, with no white space before it.
    #[inline(always)]
    pub(crate) fn eat<const N: usize>(&mut self, expected: &[u8; N]) -> bool {
        let found = self.rest().first_chunk() == Some(expected);
        if found {
            self.at += N;
        }
        found
    }

    #[inline(always)]
    pub(crate) fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(&[byte]) || (self.peek() == byte && self.eat(&[byte])) {
            Ok(())
        } else {
            Err(self.damaged())
        }
    }

    pub(crate) fn null(&mut self) -> bool {
        self.peek() == b'n' && self.eat(b"null")
    }

    pub(crate) fn bool(&mut self) -> Result<bool> {
        match self.peek() {
            b't' if self.eat(b"true") => Ok(true),
            b'f' if self.eat(b"false") => Ok(false),
            _ => Err(self.damaged()),
        }
    }

    pub(crate) fn float(&mut self) -> Result<f64> {
        self.peek();
        let in_number = |byte: &&u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
        let len = self.rest().iter().take_while(in_number).count();
        let number = serde_json::from_slice(&self.rest()[..len]).map_err(|_| self.damaged())?;
        self.at += len;
        Ok(number)
    }

    #[inline(always)]
    pub(crate) fn string(&mut self) -> Result<Cow<'a, str>> {
        self.expect(b'"')?;
        self.string_after_quote()
    }

    #[inline(always)]
    pub(crate) fn string_after_quote(&mut self) -> Result<Cow<'a, str>> {
        match self.plain_until(b"\"") {
            Some(text) => Ok(Cow::Borrowed(text)),
            None => self.escaped_string().map(Cow::Owned),
        }
    }

    /// Consumes text that needs no unescaping together with `end`, which starts with its quote.
    #[inline(always)]
    pub(crate) fn plain_until<const N: usize>(&mut self, end: &[u8; N]) -> Option<&'a str> {
        let rest = self.text.get(self.at..)?;
        let len = plain_len(rest.as_bytes());
        if rest.as_bytes().get(len..)?.first_chunk() != Some(end) {
            return None;
        }
        self.at += len + N;
        rest.get(..len)
    }

    #[inline(never)]
    fn escaped_string(&mut self) -> Result<String> {
        let quoted = self.text.get(self.at - 1..).unwrap_or_default();
        let mut strings = serde_json::Deserializer::from_str(quoted).into_iter::<String>();
        let text = strings.next().and_then(Result::ok).ok_or_else(|| self.damaged())?;
        self.at += strings.byte_offset() - 1;
        Ok(text)
    }

    /// Moves to the next member of an open object or array, or consumes its closing `bracket`.
    #[inline(always)]
    pub(crate) fn more(&mut self, first: &mut bool, bracket: u8) -> Result<bool> {
        if self.peek() == bracket {
            self.at += 1;
            return Ok(false);
        }
        if !std::mem::take(first) {
            self.expect(b',')?;
        }
        Ok(true)
    }

    /// The name of the next member of an open object, or `None` after its closing brace.
    #[inline(always)]
    pub(crate) fn name(&mut self, first: &mut bool) -> Result<Option<Cow<'a, str>>> {
        if !self.more(first, b'}')? {
            return Ok(None);
        }
        let name = self.string()?;
        self.expect(b':')?;
        Ok(Some(name))
    }

    /// Passes each member that is not `null` to `read`, which must consume its value.
    pub(crate) fn object(
        &mut self,
        mut read: impl FnMut(&str, &mut Self) -> Result<()>,
    ) -> Result<()> {
        self.expect(b'{')?;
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
        self.expect(b'[')?;
        let mut first = true;
        while self.more(&mut first, b']')? {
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
        self.peek();
        if self.rest().is_empty() { Ok(()) } else { Err(self.damaged()) }
    }
}
