//! Any text is refused, or gives an expression with none of that text in it.

#![no_main]

use dynasharp::{Item, legacy};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(expression) =
        legacy::from_json::<Item>(text).and_then(|condition| condition.to_expression())
    else {
        return;
    };
    let words = "AND OR NOT IN BETWEEN attribute_exists attribute_not_exists begins_with contains attribute_type";
    for token in expression.text.split(|c| " (),<=>".contains(c)).filter(|token| !token.is_empty())
    {
        let is_defined =
            expression.names.contains_key(token) || expression.values.contains_key(token);
        assert!(is_defined || words.split(' ').any(|word| word == token), "{expression}");
    }
});
