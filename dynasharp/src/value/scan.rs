//! Looks for kinds of bytes, sixteen at a time.

use wide::u8x16;

/// One bit for each quote, backslash and control character.
#[inline(always)]
fn json_specials(chunk: u8x16) -> u32 {
    // Flipping bit 1 moves the quote to 0x20, next to the control characters.
    let flipped = chunk ^ u8x16::splat(2);
    let is_backslash = chunk.simd_eq(u8x16::splat(b'\\'));
    (flipped.min(u8x16::splat(0x20)).simd_eq(flipped) | is_backslash).to_bitmask()
}

/// The length of the leading run that a JSON string can hold as it is.
#[inline(always)]
pub(super) fn plain_len(bytes: &[u8]) -> usize {
    let mut rest = bytes;
    while let Some((chunk, after)) = rest.split_first_chunk() {
        if let found @ 1.. = json_specials(u8x16::from_array(*chunk)) {
            return bytes.len() - rest.len() + found.trailing_zeros() as usize;
        }
        rest = after;
    }
    bytes.len() - rest.len() + plain_len_of_tail(rest)
}

#[cold]
fn plain_len_of_tail(tail: &[u8]) -> usize {
    // The padding is a control character, so it ends the run.
    let mut chunk = [0; 16];
    chunk[..tail.len()].copy_from_slice(tail);
    json_specials(u8x16::from_array(chunk)).trailing_zeros() as usize
}

/// Whether `find`, which must pass over digits, finds anything. A short text takes no loop, since
/// its two ends may overlap.
#[inline(always)]
fn has_any(bytes: &[u8], find: impl Fn(u8x16) -> u32) -> bool {
    #[inline(always)]
    fn ends<const N: usize>(bytes: &[u8]) -> u8x16 {
        let mut chunk = [b'0'; 16];
        chunk[..N].copy_from_slice(&bytes[..N]);
        chunk[N..2 * N].copy_from_slice(&bytes[bytes.len() - N..]);
        u8x16::from_array(chunk)
    }
    0 != match bytes.len() {
        8..=16 => find(ends::<8>(bytes)),
        4..8 => find(ends::<4>(bytes)),
        2..4 => find(ends::<2>(bytes)),
        1 => find(u8x16::splat(bytes[0])),
        _ => {
            let last = bytes.last_chunk().map_or(0, |last| find(u8x16::from_array(*last)));
            let chunks = bytes.as_chunks().0.iter();
            chunks.fold(last, |found, chunk| found | find(u8x16::from_array(*chunk)))
        }
    }
}

/// Whether a JSON string can hold the text as it is.
#[inline(always)]
pub(super) fn is_plain(text: &[u8]) -> bool {
    !has_any(text, json_specials)
}

/// Whether the text holds one of two punctuation characters.
#[inline(always)]
pub(crate) fn has_either(text: &str, [a, b]: [u8; 2]) -> bool {
    has_any(text.as_bytes(), |chunk| {
        (chunk.simd_eq(u8x16::splat(a)) | chunk.simd_eq(u8x16::splat(b))).to_bitmask()
    })
}
