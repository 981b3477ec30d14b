//! A time's text as a field declares it. The derive checks the pattern and works out the rest.

use std::sync::OnceLock;

use time::format_description::{self, OwnedFormatItem};
use time::parsing::Parsed;
use time::{Date, OffsetDateTime};

use super::{Marks, Moment, TimeStyle, TimeText};

pub trait Formatting: 'static {
    const FORMAT: &'static TimeFormat;
}

pub struct TimeFormat {
    /// The pattern, or the converter's name.
    pub name: &'static str,
    pub writing: Writing,
    /// The nanoseconds to which it rounds down.
    pub unit: i64,
    /// How many leading characters sort as time does, up to the second.
    pub sorted_len: usize,
    /// `None` unless the whole text sorts as time does.
    pub marks: Option<Marks>,
}

pub enum Writing {
    /// As ours, less the fraction's trailing zeros, in groups of so many.
    Trimmed(usize),
    Described(fn() -> &'static Layout),
}

/// A format description of the time crate, parsed at its first use.
pub struct Layout(&'static str, OnceLock<OwnedFormatItem>);

/// A format, on a type that has the parts of `base`.
pub struct Declared {
    pub(crate) base: TimeStyle,
    pub(crate) format: &'static TimeFormat,
}

impl PartialEq for Declared {
    fn eq(&self, other: &Self) -> bool {
        self.base == other.base && self.format.name == other.format.name
    }
}

impl Eq for Declared {}

impl std::fmt::Debug for Declared {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.format.name)
    }
}

impl Layout {
    pub const fn new(description: &'static str) -> Self {
        Self(description, OnceLock::new())
    }

    fn items(&self) -> &OwnedFormatItem {
        self.1.get_or_init(|| {
            format_description::parse_owned::<2>(self.0).expect("the derive wrote it")
        })
    }

    pub(super) fn write(&self, moment: Moment) -> Option<TimeText> {
        let time = OffsetDateTime::from_unix_timestamp_nanos(moment.ticks(1_000_000_000)).ok()?;
        TimeText::of(&time.format(self.items()).ok()?)
    }

    pub(super) fn read(&self, text: &str) -> Option<Moment> {
        let mut parts = Parsed::new();
        parts.parse_item(text.as_bytes(), self.items()).ok().filter(|rest| rest.is_empty())?;
        let clock =
            [parts.hour_24(), parts.minute(), parts.second()].map(Option::unwrap_or_default);
        let time = Date::try_from(parts).ok()?.with_hms(clock[0], clock[1], clock[2]).ok()?;
        let offset =
            parts.offset_hour().map_or(Ok(time::UtcOffset::UTC), |_| parts.try_into()).ok()?;
        Some(Moment {
            seconds: time.assume_offset(offset).unix_timestamp(),
            nanos: parts.subsecond().unwrap_or(0),
        })
    }
}

impl TimeFormat {
    pub(super) const fn trimmed(name: &'static str, writing: Writing) -> Self {
        Self { name, writing, unit: 1, sorted_len: TimeText::SECONDS, marks: None }
    }

    pub(crate) fn rounded(&self, moment: Moment) -> Moment {
        let nanos = moment.ticks(1_000_000_000);
        Moment::from_nanos(nanos - nanos.rem_euclid(self.unit.into())).unwrap_or(moment)
    }
}
