//! The escapes of JSON strings. Prose is full of the short ones, so those are found in bulk here.

use super::scan::specials;

/// Each character that has a short escape, and the letter after its backslash.
const SHORT: [(u8, u8); 7] = [
    (b'"', b'"'),
    (b'\\', b'\\'),
    (b'\n', b'n'),
    (b'\r', b'r'),
    (b'\t', b't'),
    (8, b'b'),
    (12, b'f'),
];

/// `SHORT` by character or by letter, with 0 for none.
const fn table(by_letter: bool) -> [u8; 256] {
    let (mut table, mut at) = ([0; 256], 0);
    while at < SHORT.len() {
        let (character, letter) = SHORT[at];
        let (from, to) = if by_letter { (letter, character) } else { (character, letter) };
        table[from as usize] = to;
        at += 1;
    }
    table
}

static LETTERS: [u8; 256] = table(false);
static CHARACTERS: [u8; 256] = table(true);

/// Appends the inside of a string.
#[inline(never)]
pub(super) fn write(out: &mut Vec<u8>, text: &[u8]) {
    let mut copied = 0;
    out.reserve(text.len() + text.len() / 8);
    for at in specials(text) {
        out.extend_from_slice(&text[copied..at]);
        match LETTERS[usize::from(text[at])] {
            0 => out.extend(format!("\\u{:04x}", text[at]).bytes()),
            letter => out.extend_from_slice(&[b'\\', letter]),
        }
        copied = at + 1;
    }
    out.extend_from_slice(&text[copied..]);
}

/// The text of the string whose inside starts `json`, and what follows its closing quote. `None`
/// unless it is valid and has only short escapes.
pub(super) fn read(json: &str) -> Option<(String, &str)> {
    let mut escapes = 0;
    let end = each_escape(json, |_, _| escapes += 1)?;
    let (mut text, mut copied) = (String::with_capacity(end - escapes), 0);
    each_escape(json, |at, character| {
        text.push_str(&json[copied..at]);
        text.push(char::from(character & 0x7f));
        copied = at + 2;
    })?;
    text.push_str(&json[copied..end]);
    Some((text, &json[end + 1..]))
}

/// Visits the place and the character of each escape, and gives the place of the closing quote.
#[inline(always)]
fn each_escape(json: &str, mut visit: impl FnMut(usize, u8)) -> Option<usize> {
    let (bytes, mut unescaped_from) = (json.as_bytes(), 0);
    for at in specials(bytes) {
        match bytes[at] {
            _ if at < unescaped_from => {}
            b'"' => return Some(at),
            b'\\' => {
                let character = CHARACTERS[usize::from(*bytes.get(at + 1)?)];
                visit(at, Some(character).filter(|character| *character != 0)?);
                unescaped_from = at + 2;
            }
            _ => return None,
        }
    }
    None
}
