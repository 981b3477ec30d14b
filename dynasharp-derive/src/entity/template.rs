//! The syntax of key templates, such as `ORDER#{number:6}`.

use super::model::{Case, Format, Segment, Slot, Style};

const FORMATS: [(&str, Format); 12] = [
    ("raw", Format::Raw),
    ("lower", Format::Lower),
    ("upper", Format::Upper),
    ("fold", Format::Fold),
    ("year", Format::Time(4)),
    ("month", Format::Time(7)),
    ("day", Format::Time(10)),
    ("hour", Format::Time(13)),
    ("minute", Format::Time(16)),
    ("secs", Format::Time(19)),
    ("millis", Format::Time(23)),
    ("micros", Format::Time(26)),
];

fn format(text: &str) -> Result<Format, String> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    match (FORMATS.iter().find(|(name, _)| *name == text), whole.parse(), fraction.parse()) {
        (Some((_, format)), ..) => Ok(*format),
        (None, Ok(whole @ 1..=39), Ok(fraction @ 0..=38)) => Ok(Format::Digits(whole, fraction)),
        _ => Err(format!(
            "unknown format `{text}`; valid: a width such as `6`, digits such as `8.2`, {}",
            crate::errors::quoted_list(FORMATS.map(|(name, _)| name))
        )),
    }
}

/// Gives the segments and the mistakes. `input` finds a name's input, and reports its own mistakes.
pub fn parse(
    text: &str,
    Style { delimiter, escapes, case }: Style,
    mut input: impl FnMut(&str) -> Option<usize>,
) -> (Vec<Segment>, Vec<String>) {
    let (mut segments, mut segment, mut mistakes) = (Vec::new(), Segment::default(), Vec::new());
    if text.is_empty() {
        mistakes.push("a key cannot be empty".to_owned());
    }
    let mut rest = text;
    while let Some(character) = rest.chars().next() {
        rest = &rest[character.len_utf8()..];
        match character {
            _ if character == delimiter && escapes => {
                segments.push(std::mem::take(&mut segment));
                continue;
            }
            '{' | '}' if rest.starts_with(character) => rest = &rest[1..],
            '{' if rest.contains('}') => {
                let (inside, after) = rest.split_once('}').unwrap_or_default();
                rest = after;
                let (name, spec) = inside.split_once(':').map_or((inside, None), |(name, spec)| (name, Some(spec)));
                let format = spec.map_or(Ok(Format::Default), format).unwrap_or_else(|mistake| {
                    mistakes.push(mistake);
                    Format::Raw
                });
                if segment.slot.is_some() {
                    mistakes.extend(escapes.then(|| format!("`{{{name}}}` follows another field with no `{delimiter}` between them, so different values could give one key")));
                    let prefix = std::mem::take(&mut segment.suffix);
                    segments.push(std::mem::replace(&mut segment, Segment { prefix, ..Segment::default() }));
                }
                segment.slot = input(name.trim()).map(|input| Slot { input, format });
                continue;
            }
            '{' | '}' => mistakes.push(format!("`{character}` has no partner; write `{character}{character}` for the character itself")),
            _ => {}
        }
        if segment.slot.is_some() { &mut segment.suffix } else { &mut segment.prefix }
            .push(character);
    }
    segments.push(segment);
    for literal in
        segments.iter_mut().flat_map(|segment| [&mut segment.prefix, &mut segment.suffix])
    {
        if case == Case::Lower && literal.contains('Σ') {
            mistakes
                .push("a lower-case `Σ` depends on its neighbours; write `σ` or `ς`".to_owned());
        }
        match case {
            Case::Kept => {}
            Case::Lower => *literal = literal.to_lowercase(),
            Case::Upper => *literal = literal.to_uppercase(),
        }
    }
    (segments, mistakes)
}
