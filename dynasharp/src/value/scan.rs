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

/// The places of the bytes that a JSON string cannot hold as they are.
#[inline(always)]
pub(super) fn specials(bytes: &[u8]) -> impl Iterator<Item = usize> {
    // Four chunks to a mask, so that long plain runs take few branches.
    #[inline(always)]
    fn mask(block: &[u8; 64]) -> u64 {
        let chunks =
            block.as_chunks().0.iter().map(|chunk| json_specials(u8x16::from_array(*chunk)));
        chunks.rev().fold(0, |mask, chunk| mask << 16 | u64::from(chunk))
    }
    #[inline(never)]
    fn mask_of_tail(tail: &[u8]) -> u64 {
        let mut block = [b'0'; 64];
        block[..tail.len()].copy_from_slice(tail);
        mask(&block)
    }
    let (mut next, mut found) = (0, 0_u64);
    std::iter::from_fn(
        #[inline(always)]
        move || {
            while found == 0 {
                let rest = bytes.get(next..)?;
                found = rest.first_chunk().map_or_else(|| mask_of_tail(rest), mask);
                next += 64;
            }
            let at = next - 64 + found.trailing_zeros() as usize;
            found &= found - 1;
            Some(at)
        },
    )
}

/// The length of the leading run that a JSON string can hold as it is.
#[inline(always)]
pub(super) fn plain_len(bytes: &[u8]) -> usize {
    #[inline(never)]
    fn long(bytes: &[u8]) -> usize {
        specials(bytes).next().unwrap_or(bytes.len())
    }
    // Most texts end within two chunks, and the first is the quicker to answer.
    for (position, chunk) in bytes.as_chunks().0.iter().take(2).enumerate() {
        if let found @ 1.. = json_specials(u8x16::from_array(*chunk)) {
            return 16 * position + found.trailing_zeros() as usize;
        }
    }
    long(bytes)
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
