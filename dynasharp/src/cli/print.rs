//! What reaches the terminal. Stored text can hold anything, so all of it passes through here.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::{self, Write};

use console::{Alignment, measure_text_width, pad_str, truncate_str};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::entity::Item;
use crate::ops::Table;
use crate::value::{Value, dynamic};

const MAX_CELL: usize = 48;

/// Text whose control codes and changes of direction, but for line breaks, are escaped as JSON does it.
pub(super) fn harmless(text: &str) -> Cow<'_, str> {
    let is_harmful = |c: char| {
        c.is_control() && c != '\n'
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_harmful) {
        return text.into();
    }
    let escape =
        |c: char| if is_harmful(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    text.chars().map(escape).collect()
}

pub(super) fn line(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", harmless(text))
}

pub(super) fn is_closed_pipe(error: &(dyn std::error::Error + 'static)) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// A value without its types.
fn plain(value: &Value, is_nested: bool) -> String {
    let joined =
        |values: &[Value]| Vec::from_iter(values.iter().map(|value| plain(value, true))).join(", ");
    match value {
        Value::S(text) if is_nested || text.is_empty() || text.contains('\n') => {
            format!("{text:?}")
        }
        Value::S(text) | Value::N(text) => text.clone(),
        Value::B(bytes) => base64_simd::STANDARD.encode_to_string(bytes),
        Value::Bool(flag) => flag.to_string(),
        Value::L(list) => format!("[{}]", joined(list)),
        Value::M(map) => {
            let entries = dynamic::sorted(map)
                .map(|(name, value)| format!("{}: {}", name.escape_debug(), plain(value, true)));
            format!("{{{}}}", Vec::from_iter(entries).join(", "))
        }
        Value::Null(_) => "null".to_owned(),
        set => format!("{{{}}}", joined(&dynamic::members(set))),
    }
}

/// A row for each item, with the keys first. Where that is wider than `width`, or there is one item,
/// a line for each attribute.
pub(super) fn table(items: &[Item], keys: &[&str], width: usize) -> String {
    let others = items
        .iter()
        .flat_map(|item| item.keys().map(String::as_str))
        .filter(|name| !keys.contains(name));
    let names: Vec<&str> = keys.iter().copied().chain(BTreeSet::from_iter(others)).collect();
    let heading: Vec<String> = names.iter().map(|name| name.escape_debug().to_string()).collect();
    let cell = |item: &Item, name: &str| {
        item.get(name).map(|value| harmless(&plain(value, false)).into_owned())
    };
    let padded = |text: &str, width| pad_str(text, width, Alignment::Left, None).into_owned();
    // Each column takes three characters at least, so many names need no closer look.
    if items.len() > 1 && names.len() * 3 <= width {
        let short = |text: Option<String>| {
            truncate_str(&text.unwrap_or_default(), MAX_CELL, "…").into_owned()
        };
        let rows = items
            .iter()
            .map(|item| Vec::from_iter(names.iter().map(|name| short(cell(item, name)))));
        let rows: Vec<Vec<String>> = std::iter::once(heading.clone()).chain(rows).collect();
        let widest = |column: usize| {
            rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0) + 2
        };
        let widths: Vec<usize> = (0..names.len()).map(widest).collect();
        if widths.iter().sum::<usize>() <= width {
            let line = |row: &Vec<String>| {
                String::from_iter(row.iter().zip(&widths).map(|(text, width)| padded(text, *width)))
            };
            return rows.iter().map(|row| format!("{}\n", line(row).trim_end())).collect();
        }
    }
    let widest =
        heading.iter().map(|name| measure_text_width(name)).max().unwrap_or(0).min(MAX_CELL);
    let record = |item| {
        let line = |(name, shown): (&&str, &String)| {
            Some(format!("{}  {}\n", padded(shown, widest), cell(item, name)?))
        };
        String::from_iter(names.iter().zip(&heading).filter_map(line))
    };
    Vec::from_iter(items.iter().map(record)).join("\n")
}

/// Drawn only on a terminal.
pub(super) fn counter(estimate: Option<u64>) -> ProgressBar {
    let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
    let template = match estimate.filter(|count| *count > 0) {
        Some(count) => {
            bar.set_length(count);
            "{wide_bar} {human_pos} of about {human_len} items, {elapsed}"
        }
        None => "{spinner} {human_pos} items, {elapsed}",
    };
    bar.with_style(ProgressStyle::with_template(template).expect("the templates are valid"))
}

/// DynamoDB's item count is up to six hours old, so it is an estimate.
pub(super) async fn progress_bar(table: &Table) -> ProgressBar {
    let description = if counter(None).is_hidden() { None } else { table.describe().await.ok() };
    counter(description.and_then(|table| table.item_count?.try_into().ok()))
}
