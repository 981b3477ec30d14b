//! Enums whose variant is named beside its data, or not at all.

use super::derived::{unknown_variant, would_not_round_trip};
use super::{Builtin, Codec, Decoder, Encoder, Value, VariantMeta};
use crate::error::{Error, Result};

/// Where an enum's variant is named.
#[derive(Clone, Copy)]
pub enum Tagging {
    /// As the one key of a map to its data.
    External,
    /// In this attribute, among its fields.
    Internal(&'static str),
    /// In the first attribute, with its data in the second.
    Adjacent(&'static str, &'static str),
    Untagged,
}

/// The position of the variant that the map at `input` names in `tag`.
pub fn read_tag(input: Decoder<'_>, tag: &str, variants: &[VariantMeta]) -> Result<usize> {
    let name = input.find(tag)?.ok_or_else(|| Error::decode("expected S, found no attribute"));
    let position = name.and_then(|mut name| name.string()).and_then(|name| {
        variants
            .iter()
            .position(|variant| variant.answers_to(&name))
            .ok_or_else(|| unknown_variant(variants))
    });
    position.map_err(|error| error.in_field(tag))
}

/// Consumes a map, which `read` gets a look at with the position of the variant that it names.
pub fn read_tagged<'a, T>(
    input: &mut Decoder<'a>,
    tag: &str,
    variants: &[VariantMeta],
    read: impl Fn(usize, &mut Decoder<'a>) -> Result<T>,
) -> Result<T> {
    let value = read(read_tag(*input, tag, variants)?, &mut { *input })?;
    let mut entries = input.entries()?;
    while input.next_entry(&mut entries)?.is_some() {
        input.skip()?;
    }
    Ok(value)
}

/// Reads the attribute that holds a variant's data. A missing one is as NULL.
pub fn read_content<T>(
    map: &Decoder<'_>,
    content: &str,
    read: impl FnOnce(&mut Decoder<'_>) -> Result<T>,
) -> Result<T> {
    let data = match map.find(content)? {
        Some(mut data) => read(&mut data),
        None => read(&mut Decoder::value(&Value::Null(true))),
    };
    data.map_err(|error| error.in_field(content))
}

pub fn read_null(input: &mut Decoder<'_>) -> Result<()> {
    input.null()?.then_some(()).ok_or_else(|| Error::decode("expected NULL"))
}

/// The first of `count` variants that `read` can make of the value.
pub fn read_untagged<'a, T>(
    input: &mut Decoder<'a>,
    count: usize,
    read: impl Fn(usize, &mut Decoder<'a>) -> Result<T>,
) -> Result<T> {
    let attempt = |position| {
        let mut ahead = *input;
        read(position, &mut ahead).ok().map(|value| (value, ahead))
    };
    let (value, past) = (0..count)
        .find_map(attempt)
        .ok_or_else(|| Error::decode("the value fits none of the untagged variants"))?;
    *input = past;
    Ok(value)
}

/// Writes a variant, unless a read would take it for an earlier one.
pub fn encode_unless_shadowed(
    out: &mut Encoder,
    write: impl FnOnce(&mut Encoder) -> Result<()>,
    is_earlier: impl FnOnce(&mut Decoder<'_>) -> bool,
) -> Result<()> {
    let stored = Encoder::to_value(out.depth, write)?;
    if is_earlier(&mut Decoder::value(&stored)) {
        Err(would_not_round_trip())
    } else {
        Builtin::encode(&stored, out)
    }
}
