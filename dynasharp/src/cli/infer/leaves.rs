//! The types of texts and numbers.

use super::names::snake;
use super::types::Type;
use crate::value::{Number, Value, dynamic};

const QUANTITIES: [&str; 7] = ["amount", "count", "price", "qty", "quantity", "stock", "total"];
const TIMES: [&str; 9] =
    ["at", "created", "date", "expires", "expiry", "modified", "time", "timestamp", "updated"];
/// The years 2001 to 2100.
const SECONDS: std::ops::Range<i128> = 1_000_000_000..4_102_444_800;

fn ends_in(name: &str, words: &[&str]) -> bool {
    snake(name).rsplit('_').next().is_some_and(|last| words.contains(&last))
}

pub(super) fn is_uuid(text: &str) -> bool {
    let fits = |(at, byte): (usize, u8)| {
        if [8, 13, 18, 23].contains(&at) { byte == b'-' } else { byte.is_ascii_hexdigit() }
    };
    text.len() == 36 && text.bytes().enumerate().all(fits)
}

/// The `time_format` that writes this very text, and the type that reads it.
fn time_format(text: &str) -> Option<(String, &'static str)> {
    let mask = text.replace(|c: char| c.is_ascii_digit(), "0");
    let rest = mask.strip_prefix("0000-00-00")?;
    let part = |at: usize| text[at..at + 2].parse::<u8>().ok();
    let year = text[..4].parse().ok().filter(|year| (1..9999).contains(year))?;
    time::Date::from_calendar_date(year, part(5)?.try_into().ok()?, part(8)?).ok()?;
    let Some(gap) = rest.chars().next() else { return Some((String::new(), "Date")) };
    let rest = rest.strip_prefix(['T', ' '])?.strip_prefix("00:00:00")?;
    time::Time::from_hms(part(11)?, part(14)?, part(17)?).ok()?;
    let fractions = [(".000000000", "%.9f"), (".000000", "%.6f"), (".000", "%.3f"), ("", "")];
    let (digits, fraction) = fractions.into_iter().find(|(digits, _)| rest.starts_with(digits))?;
    let zones = [("", ""), ("Z", "Z"), ("+00:00", "%:z"), ("+0000", "%z")];
    let (_, zone) = zones.into_iter().find(|(zone, _)| text[19 + digits.len()..] == **zone)?;
    Some((
        format!("%Y-%m-%d{gap}%H:%M:%S{fraction}{zone}"),
        if zone.is_empty() { "DateTime" } else { "Timestamp" },
    ))
}

pub(super) fn starts_with_date(text: &str) -> bool {
    text.get(..10).and_then(time_format).is_some()
}

/// Where a type stands, which decides the options that it may have.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Field,
    /// A field that a key uses, whose text or number a converter would change.
    Key,
    Element,
}

pub(super) fn of_texts(name: &str, texts: &[&str], place: Place) -> Type {
    let all = |test: &dyn Fn(&str) -> bool| texts.iter().all(|text| test(text));
    let unsure = |note: &str| Type { note: Some(note.to_owned()), ..Type::named("String") };
    if place == Place::Element {
        return Type::named("String");
    }
    if all(&is_uuid) {
        return match () {
            () if all(&|text| !text.contains(char::is_uppercase)) => Type::named("Uuid"),
            () if all(&|text| !text.contains(char::is_lowercase)) => {
                Type::converted("Uuid", "UpperUuid")
            }
            () => unsure("UUIDs in mixed case."),
        };
    }
    if let Some(first) =
        time_format(texts[0]).filter(|first| all(&|text| time_format(text).as_ref() == Some(first)))
    {
        let is_default =
            matches!(&*first.0, "" | "%Y-%m-%dT%H:%M:%S%.9fZ" | "%Y-%m-%dT%H:%M:%S%.9f");
        return Type {
            option: (!is_default).then(|| format!("time_format = {:?}", first.0)),
            ..Type::named(first.1)
        };
    }
    if all(&|text| starts_with_date(text) && text.len() <= 35) {
        return unsure("Times, but no one format writes them all.");
    }
    // Other digits, such as a postcode's, may start with a zero in an item that was not read.
    let is_number = |text: &str| text.parse::<u64>().is_ok_and(|number| number.to_string() == text);
    if place == Place::Field && ends_in(name, &QUANTITIES) && all(&is_number) {
        return Type::converted("u64", "NumberAsString");
    }
    Type::named("String")
}

pub(super) fn integer(value: &Value) -> Option<i128> {
    dynamic::number(value).and_then(|number: Number| number.scaled(0))
}

pub(super) fn of_numbers(name: &str, numbers: &[&Value], place: Place) -> Type {
    let all_in = |range: std::ops::Range<i128>| {
        numbers.iter().all(|number| integer(number).is_some_and(|number| range.contains(&number)))
    };
    let is_time = place == Place::Field && ends_in(name, &TIMES);
    match () {
        () if is_time && all_in(SECONDS) => Type::converted("Timestamp", "EpochSeconds"),
        () if is_time && all_in(SECONDS.start * 1000..SECONDS.end * 1000) => {
            Type::converted("Timestamp", "EpochMillis")
        }
        () if all_in(0..1 << 64) => Type::named("u64"),
        () if all_in(-(1 << 63)..1 << 63) => Type::named("i64"),
        () => Type::named("Number"),
    }
}
