//! Serde's attributes. We follow none of them, so one that would change the stored form needs a
//! decision from the user.

use syn::{Attribute, LitStr};

use crate::errors::Errors;
use crate::options::{Entry, Options, entries_of};

const CONVERTERS: &[&str] = &["with", "keys_with", "serde", "time_format", "ttl"];

/// Serde's options, ours that answer each, and what to suggest.
const ANSWERS: [(&[&str], &[&str], &str); 7] = [
    (&["skip", "skip_serializing", "skip_deserializing"], &["skip"], "skip"),
    (&["with", "serialize_with", "deserialize_with"], CONVERTERS, "with = Converter"),
    (&["alias"], &["alias"], "alias = \"..\""),
    (&["flatten"], &["flatten", "extra"], "flatten"),
    (&["tag"], &["tag", "discriminator"], "tag = \"..\""),
    (&["content"], &["content"], "content = \"..\""),
    (&["untagged"], &["untagged", "other"], "untagged"),
];

fn entries(attributes: &[Attribute]) -> Vec<Entry> {
    entries_of(attributes, "serde", &mut Errors::default())
}

pub fn option(attributes: &[Attribute], name: &str) -> Option<Entry> {
    entries(attributes).into_iter().find(|entry| entry.name == name)
}

pub fn text_of(entry: &Entry) -> Option<String> {
    entry.value::<LitStr>("", &mut Errors::default()).map(|text| text.value())
}

/// Reports serde's options on one item that its `options` leave open.
pub fn check(attributes: &[Attribute], is_set: bool, options: &Options, errors: &mut Errors) {
    let mut all = entries(attributes);
    // Both halves of a pair have one answer.
    let answer = |entry: &Entry| {
        ANSWERS.iter().position(|(names, ..)| names.iter().any(|name| entry.name == name))
    };
    all.retain(|entry| entry.name != "content" || options.has("tag"));
    // serde_dynamo's helpers give a set the form that we give it too.
    all.retain(|entry| {
        !(is_set && text_of(entry).is_some_and(|path| path.starts_with("serde_dynamo::")))
    });
    let mut reported = Vec::new();
    for (entry, at) in all.iter().filter_map(|entry| Some((entry, answer(entry)?))) {
        let (_, ours, advice) = ANSWERS[at];
        let is_it = |own: &Entry| entry.name != "alias" || text_of(own) == text_of(entry);
        if options.has("skip")
            || reported.contains(&at)
            || ours.iter().any(|name| options.all(name).any(is_it))
        {
            continue;
        }
        reported.push(at);
        let advice = match options.takes(ours[0]) {
            true => format!("add `#[dynamo({advice})]`, or"),
            false if entry.name == "tag" && options.takes("discriminator") => {
                "add `#[dynamo(discriminator = \"..\")]`, or".to_owned()
            }
            false => "add".to_owned(),
        };
        let name = &entry.name;
        errors.add(name, format!(
            "serde's `{name}` does not change what is stored: {advice} `#[dynamo(ignore_serde)]` if serde's form is only for an API"
        ));
    }
}
