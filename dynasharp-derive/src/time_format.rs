//! `time_format`: from a `strftime` pattern to all that the runtime needs to know of it.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

/// Each directive, as the time crate describes it, with its length and its rank from the year down.
const DIRECTIVES: [(&str, &str, usize, usize); 11] = [
    ("Y", "[year]", 4, 0),
    ("m", "[month]", 2, 1),
    ("d", "[day]", 2, 2),
    ("H", "[hour]", 2, 3),
    ("M", "[minute]", 2, 4),
    ("S", "[second]", 2, 5),
    ("3f", "[subsecond digits:3]", 3, FRACTION),
    ("6f", "[subsecond digits:6]", 6, FRACTION),
    ("9f", "[subsecond digits:9]", 9, FRACTION),
    ("z", "[offset_hour sign:mandatory][offset_minute]", 5, OFFSET),
    (":z", "[offset_hour sign:mandatory]:[offset_minute]", 6, OFFSET),
];
const SHORTHANDS: [(&str, &str); 5] =
    [("F", "%Y-%m-%d"), ("T", "%H:%M:%S"), (".3f", ".%3f"), (".6f", ".%6f"), (".9f", ".%9f")];
const FRACTION: usize = 6;
const OFFSET: usize = 7;
const MAX_LEN: usize = 48;

#[derive(Default)]
struct Pattern {
    description: String,
    /// The text of a time, with `\0` for each digit that varies.
    sample: String,
    /// Each part's rank and length, and where it ends. The offset is no part: it is always zero.
    parts: Vec<(usize, usize, usize)>,
}

impl Pattern {
    fn add(&mut self, mut text: &str) -> Result<(), String> {
        while let Some(character) = text.chars().next() {
            text = &text[character.len_utf8()..];
            if character != '%' || text.starts_with('%') {
                text = &text[usize::from(character == '%')..];
                self.description.extend(
                    "[]\\".contains(character).then_some('\\').into_iter().chain([character]),
                );
                self.sample.push(character);
            } else if let Some((name, long)) =
                SHORTHANDS.iter().find(|(name, _)| text.starts_with(name))
            {
                text = &text[name.len()..];
                self.add(long)?;
            } else {
                let &(name, description, len, rank) = DIRECTIVES.iter().find(|(name, ..)| text.starts_with(name)).ok_or(
                    "a time format has `%Y`, `%m`, `%d`, `%F`, `%H`, `%M`, `%S`, `%T`, `%z`, `%:z` and `%%`, and for a fraction `%.3f`, `%.6f` or `%.9f`, with or without the point; for one of any length, use `with = ShortestTime` or `GroupedTime`",
                )?;
                text = &text[name.len()..];
                self.description += description;
                if rank == OFFSET {
                    self.sample += if name == "z" { "+0000" } else { "+00:00" };
                } else {
                    self.sample += &"\0".repeat(len);
                    self.parts.push((rank, len, self.sample.chars().count()));
                }
            }
        }
        Ok(())
    }
}

/// Defines the type `name`, which stands for the pattern.
pub fn definition(name: &Ident, text: &str) -> Result<TokenStream, String> {
    let mut pattern = Pattern::default();
    pattern.add(text)?;
    let Pattern { description, sample, parts } = pattern;
    let mut ranked = parts.clone();
    ranked.sort_unstable();
    if ranked.len() < 3 || !ranked.iter().map(|part| part.0).eq(0..ranked.len()) {
        return Err("a time format has the year, month and day, and each finer part down to its last, once each".to_owned());
    }
    if sample.len() > MAX_LEN {
        return Err(format!("a time's text has at most {MAX_LEN} bytes"));
    }
    let unit: i64 = match ranked[ranked.len() - 1] {
        (FRACTION, digits, _) => 10_i64.pow(9 - digits as u32),
        (rank, ..) => [86_400, 3600, 60, 1][rank - 2] * 1_000_000_000,
    };
    let in_order =
        parts.iter().enumerate().take_while(|(at, (rank, ..))| at == rank && *rank < FRACTION);
    let sorted_len = in_order.last().map_or(0, |(_, (.., end))| *end);
    let marks = if parts == ranked && sample.is_ascii() {
        let mut has: Vec<_> = sample.split('\0').filter(|literal| !literal.is_empty()).collect();
        has.sort_unstable();
        has.dedup();
        // These are in the RFC 3339 spellings that a read accepts too.
        let lacks = [":60", "[", "-", "+", "Z"].into_iter().filter(|mark| !sample.contains(mark));
        let len = sample.len();
        quote!(__d::Some(__d::Marks { len: #len, has: &[#(#has),*], lacks: &[#(#lacks),*] }))
    } else {
        quote!(__d::None)
    };
    Ok(quote! {
        pub struct #name;

        #[automatically_derived]
        impl __d::Formatting for #name {
            const FORMAT: &'static __d::TimeFormat = &__d::TimeFormat {
                name: #text,
                writing: __d::Writing::Described(|| {
                    static LAYOUT: __d::Layout = __d::Layout::new(#description);
                    &LAYOUT
                }),
                unit: #unit,
                sorted_len: #sorted_len,
                marks: #marks,
            };
        }
    })
}
