//! The loop that takes each attribute of a stored map to the code for its name.

use proc_macro2::{Literal, TokenStream};
use quote::quote;

/// Odd, with its bits well mixed.
const MULTIPLIER: u32 = 0x9e37_79b1;

/// A name as JSON, with its colon.
pub fn quoted(name: &str) -> String {
    let spell = |character| match character {
        '"' | '\\' => format!("\\{character}"),
        '\0'..' ' => format!("\\u{:04x}", u32::from(character)),
        _ => character.to_string(),
    };
    format!("\"{}\":", name.chars().map(spell).collect::<String>())
}

/// What the runtime's `next_field` gives for a name.
fn head(name: &str) -> u32 {
    let mut bytes = name.bytes().chain(*b"\":{");
    u32::from_le_bytes(std::array::from_fn(|_| bytes.next().unwrap_or(0)))
}

/// Statements that read `__input`'s map to its end, and leave `__cursor` in scope. Each name's code
/// must consume the value.
pub fn each_attribute(readers: Vec<(&str, TokenStream)>) -> TokenStream {
    // So sparse that few names share a place, and so dense that the match is one jump.
    let shift = 32 - (4 * readers.len().max(1)).ilog2();
    let arms = readers.iter().map(|(name, read)| {
        let place = Literal::u32_unsuffixed(head(name).wrapping_mul(MULTIPLIER) >> shift);
        let quoted = quoted(name);
        quote!(#place if __input.is_at(&__cursor, #name, #quoted) => #read,)
    });
    quote! {
        let mut __cursor = __input.fields()?;
        while let __d::Some(__head) = __input.next_field(&mut __cursor)? {
            match __head.wrapping_mul(#MULTIPLIER) >> #shift {
                #(#arms)*
                _ => __input.skip_field(&mut __cursor),
            }?;
        }
    }
}
