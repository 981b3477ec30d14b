//! Where a key's text goes as it is rendered.

use crate::error::Result;

/// Takes a key's text, piece by piece.
pub(crate) trait KeyText {
    fn push(&mut self, text: &str);

    /// Digits never need escaping.
    #[inline(always)]
    fn push_digits(&mut self, digits: &str) {
        self.push(digits);
    }
}

impl KeyText for String {
    #[inline(always)]
    fn push(&mut self, text: &str) {
        self.push_str(text);
    }
}

impl KeyText for smol_str::SmolStrBuilder {
    #[inline(always)]
    fn push(&mut self, text: &str) {
        self.push_str(text);
    }
}

impl KeyText for Vec<u8> {
    #[inline(always)]
    fn push(&mut self, text: &str) {
        self.extend_from_slice(text.as_bytes());
    }
}

/// What is left of a stored key that the pieces must spell, or `None` once one has differed.
pub(crate) struct Expected<'a>(pub(crate) Option<&'a str>);

impl KeyText for Expected<'_> {
    #[inline(always)]
    fn push(&mut self, text: &str) {
        self.0 = self.0.and_then(|rest| after(rest, text));
    }
}

/// `strip_prefix`, less its `memcmp` on an empty literal's dangling pointer, which can take 50 ns.
#[inline(always)]
pub(super) fn after<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    if prefix.is_empty() { Some(text) } else { text.strip_prefix(prefix) }
}

/// `strip_suffix`, likewise.
pub(super) fn before<'a>(text: &'a str, suffix: &str) -> Option<&'a str> {
    if suffix.is_empty() { Some(text) } else { text.strip_suffix(suffix) }
}

/// `try_for_each`, with the first few steps written out. Inlined where the items are an entity's
/// constants, each step compiles to just what its item needs, which a loop's body cannot.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn unrolled<'a, T>(
    items: &'a [T],
    mut step: impl FnMut(usize, &'a T) -> Result<()>,
) -> Result<()> {
    macro_rules! steps {
        ($($position:literal)*) => {$(
            let Some(item) = items.get($position) else { return Ok(()) };
            step($position, item)?;
        )*};
    }
    steps!(0 1 2 3);
    for (position, item) in items.iter().enumerate().skip(4) {
        step(position, item)?;
    }
    Ok(())
}
