//! Times as text: fixed-width on the way out, any RFC 3339 spelling on the way in.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::time_format::Declared;
use super::{Marks, Writing};
use crate::error::{Error, Result};

const DAY: i64 = 86_400;
const JULIAN_DAY_OF_EPOCH: i64 = 2_440_588;
/// The years 0 to 9999, which four digits can order.
const SECONDS: std::ops::RangeInclusive<i64> = -62_167_219_200..=253_402_300_799;

/// Which parts of a time a type has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeStyle {
    Utc,
    /// A date and a time of day with no zone.
    Local,
    Date,
    Declared(&'static Declared),
}

impl TimeStyle {
    pub(crate) const fn base(self) -> Self {
        if let Self::Declared(declared) = self { declared.base } else { self }
    }

    pub(crate) const fn marks(self) -> Option<&'static Marks> {
        // A leap second reads as the one before it, and a zone's name may hold any letter.
        match self {
            Self::Utc => Some(&Marks { len: 30, has: &["T", "Z"], lacks: &[":60", "["] }),
            Self::Local => Some(&Marks { len: 29, has: &["T"], lacks: &[":60"] }),
            Self::Date => None,
            Self::Declared(declared) => declared.format.marks.as_ref(),
        }
    }
}

/// A time on any of the supported libraries' clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub(crate) seconds: i64,
    pub(crate) nanos: u32,
}

/// A time as `2031-03-04T05:06:07.089000000Z`, or a leading part of that.
pub(crate) struct TimeText {
    bytes: [u8; 48],
    len: usize,
}

impl TimeText {
    pub(crate) const DATE: usize = 10;
    pub(crate) const SECONDS: usize = 19;
    pub(crate) const NANOS: usize = 29;

    pub(super) fn of(text: &str) -> Option<Self> {
        let mut bytes = [0; 48];
        bytes.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
        Some(Self { bytes, len: text.len() })
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    pub(crate) fn as_str(&self) -> &str {
        std::str::from_utf8(self.as_bytes()).unwrap_or_default()
    }
}

impl Moment {
    pub(crate) fn from_nanos(nanos: i128) -> Option<Self> {
        Some(Self {
            seconds: nanos.div_euclid(1_000_000_000).try_into().ok()?,
            nanos: nanos.rem_euclid(1_000_000_000) as u32,
        })
    }

    pub(crate) fn from_system(time: SystemTime) -> Self {
        let whole = |span: Duration| i64::try_from(span.as_secs()).unwrap_or(i64::MAX);
        match time.duration_since(UNIX_EPOCH).map_err(|before| before.duration()) {
            Ok(after) => Self { seconds: whole(after), nanos: after.subsec_nanos() },
            Err(before) => match before.subsec_nanos() {
                0 => Self { seconds: -whole(before), nanos: 0 },
                nanos => Self { seconds: -whole(before) - 1, nanos: 1_000_000_000 - nanos },
            },
        }
    }

    pub(crate) fn to_system(self) -> Option<SystemTime> {
        let whole = Duration::from_secs(self.seconds.unsigned_abs());
        let second = match self.seconds {
            0.. => UNIX_EPOCH.checked_add(whole),
            _ => UNIX_EPOCH.checked_sub(whole),
        };
        second?.checked_add(Duration::from_nanos(self.nanos.into()))
    }

    /// The time since 1970 in whole units, rounded down.
    pub(crate) fn ticks(self, per_second: u32) -> i128 {
        i128::from(self.seconds) * i128::from(per_second)
            + i128::from(self.nanos / (1_000_000_000 / per_second))
    }

    /// The inverse of [`ticks`](Self::ticks).
    pub(crate) fn from_ticks(ticks: i128, per_second: u32) -> Option<Self> {
        let (seconds, rest) =
            (ticks.div_euclid(per_second.into()), ticks.rem_euclid(per_second.into()));
        Some(Self {
            seconds: seconds.try_into().ok()?,
            nanos: rest as u32 * (1_000_000_000 / per_second),
        })
    }

    /// The nearest time that has a text.
    pub(crate) fn clamp_to_text(self) -> Self {
        let first = Self { seconds: *SECONDS.start(), nanos: 0 };
        self.clamp(first, Self { seconds: *SECONDS.end(), nanos: 999_999_999 })
    }

    /// The stored form.
    #[inline]
    pub(crate) fn text(self, style: TimeStyle) -> Result<TimeText> {
        let TimeStyle::Declared(declared) = style else {
            return self.leading_text(style, TimeText::NANOS);
        };
        match declared.format.writing {
            Writing::Trimmed(group) => self.trimmed_text(declared.base, group),
            Writing::Described(layout) => SECONDS
                .contains(&self.seconds)
                .then(|| layout().write(self))
                .flatten()
                .ok_or_else(out_of_years),
        }
    }

    /// What the stored form of this second starts with at any precision, as far as that sorts.
    pub(crate) fn second_text(self, style: TimeStyle) -> Result<String> {
        let len = if let TimeStyle::Declared(declared) = style {
            declared.format.sorted_len
        } else {
            TimeText::SECONDS
        };
        Ok(self.clamp_to_text().text(style)?.as_str().chars().take(len).collect())
    }

    /// A text that no spelling of this time or a later one is below, and one that no spelling of
    /// this time or an earlier one is above. Spellings differ here only in their precision.
    pub(crate) fn texts_around(self, style: TimeStyle) -> Result<[String; 2]> {
        let second = self.second_text(style)?;
        let least = match style {
            TimeStyle::Declared(Declared { format, .. })
                if matches!(format.writing, Writing::Described(_)) =>
            {
                second.clone()
            }
            // Java leaves out seconds that are zero.
            TimeStyle::Local if self.ticks(1_000_000_000) % 60_000_000_000 == 0 => {
                second[..TimeText::SECONDS - 3].to_owned()
            }
            _ => self
                .clamp_to_text()
                .trimmed_text(style, 1)?
                .as_str()
                .trim_end_matches('Z')
                .to_owned(),
        };
        Ok([least, format!("{second}{}", char::MAX)])
    }

    /// The first `len` characters of the stored form, and the zone if they reach the hour.
    pub(crate) fn leading_text(self, style: TimeStyle, len: usize) -> Result<TimeText> {
        let date = (SECONDS.contains(&self.seconds))
            .then(|| (self.seconds.div_euclid(DAY) + JULIAN_DAY_OF_EPOCH) as i32)
            .and_then(|day| time::Date::from_julian_day(day).ok())
            .ok_or_else(out_of_years)?;
        let style = style.base();
        let (year, month, day) = date.to_calendar_date();
        let second = self.seconds.rem_euclid(DAY) as u32;
        let mut bytes = *b"0000-00-00T00:00:00.000000000Z                  ";
        put_digits(&mut bytes[0..4], year as u32);
        put_digits(&mut bytes[5..7], u8::from(month).into());
        put_digits(&mut bytes[8..10], day.into());
        put_digits(&mut bytes[11..13], second / 3600);
        put_digits(&mut bytes[14..16], second / 60 % 60);
        put_digits(&mut bytes[17..19], second % 60);
        put_digits(&mut bytes[20..23], self.nanos / 1_000_000);
        put_digits(&mut bytes[23..26], self.nanos / 1000 % 1000);
        put_digits(&mut bytes[26..29], self.nanos % 1000);
        let mut len = if style == TimeStyle::Date { len.min(TimeText::DATE) } else { len };
        if style == TimeStyle::Utc && len > TimeText::DATE {
            bytes[len] = b'Z';
            len += 1;
        }
        Ok(TimeText { bytes, len })
    }

    /// The form with no trailing zeros in its fraction, which has a multiple of `group` digits.
    pub(crate) fn trimmed_text(self, style: TimeStyle, group: usize) -> Result<TimeText> {
        let zeros = (1..=9).take_while(|&n| self.nanos.is_multiple_of(10_u32.pow(n))).count();
        let len =
            if zeros == 9 { TimeText::SECONDS } else { TimeText::NANOS - zeros / group * group };
        self.leading_text(style, len)
    }

    #[inline]
    pub(crate) fn parse(text: &str, style: TimeStyle) -> Result<Self> {
        if let TimeStyle::Declared(declared) = style
            && let Writing::Described(layout) = declared.format.writing
        {
            let unfit = || {
                Error::decode(format!(
                    "expected a time as `{}`, found other text",
                    declared.format.name
                ))
            };
            return layout()
                .read(text)
                .or_else(|| Self::scan(text.as_bytes(), declared.base))
                .ok_or_else(unfit);
        }
        Self::scan(text.as_bytes(), style.base()).ok_or_else(|| {
            Error::decode(match style.base() {
                TimeStyle::Utc => "expected an RFC 3339 time with a zone, found other text",
                TimeStyle::Local => "expected a date and time with no zone, found other text",
                _ => "expected a date as YYYY-MM-DD, found other text",
            })
        })
    }

    fn scan(text: &[u8], style: TimeStyle) -> Option<Self> {
        let (&[c1, c2, y1, y2, b'-', m1, m2, b'-', d1, d2], rest) = text.split_first_chunk()?
        else {
            return None;
        };
        let year = i32::from(pair(c1, c2, 99)?) * 100 + i32::from(pair(y1, y2, 99)?);
        let month = time::Month::try_from(pair(m1, m2, 12)?).ok()?;
        let date = time::Date::from_calendar_date(year, month, pair(d1, d2, 31)?).ok()?;
        let midnight = (i64::from(date.to_julian_day()) - JULIAN_DAY_OF_EPOCH) * DAY;
        if style == TimeStyle::Date {
            return rest.is_empty().then_some(Self { seconds: midnight, nanos: 0 });
        }
        let (&[b'T' | b't' | b' ', h1, h2, b':', m1, m2], rest) = rest.split_first_chunk()? else {
            return None;
        };
        // Java leaves out seconds that are zero.
        let ([s1, s2], mut rest) = match rest {
            [b':', s1, s2, rest @ ..] => ([*s1, *s2], rest),
            [b'.', ..] => return None,
            _ => (*b"00", rest),
        };
        // No supported clock has leap seconds, so one reads as the second before it.
        let second = clock_seconds([h1, h2, m1, m2])? + i64::from(pair(s1, s2, 60)?.min(59));
        let mut nanos = 0;
        if let ([b'.', digits @ .., b'Z'], 11) = (rest, rest.len())
            && digits.iter().fold(true, |all, digit| all & digit.is_ascii_digit())
        {
            // Our own form, whose fixed length unrolls the loops.
            nanos = digits.iter().fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0'));
            rest = b"Z";
        } else if let [b'.', fraction @ ..] = rest {
            let len = fraction.iter().take_while(|byte| byte.is_ascii_digit()).count();
            let kept = fraction.get(..len.min(9)).filter(|kept| !kept.is_empty())?;
            nanos = kept.iter().fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0'));
            nanos *= 10_u32.pow(9 - kept.len() as u32);
            rest = &fraction[len..];
        }
        // The offset says all that a zone's name after it does.
        if let (TimeStyle::Utc, [.., b']']) = (style, rest) {
            rest = &rest[..rest.iter().position(|byte| *byte == b'[')?];
        }
        let offset = match (style, rest) {
            (TimeStyle::Local, []) | (TimeStyle::Utc, [b'Z' | b'z']) => 0,
            (TimeStyle::Utc, [sign @ (b'+' | b'-'), zone @ ..]) => {
                let offset = clock_seconds(match *zone {
                    [h1, h2, b':', m1, m2] | [h1, h2, m1, m2] => [h1, h2, m1, m2],
                    [h1, h2] => [h1, h2, b'0', b'0'],
                    _ => return None,
                })?;
                if *sign == b'-' { -offset } else { offset }
            }
            _ => return None,
        };
        Some(Self { seconds: midnight + second - offset, nanos })
    }
}

#[cold]
fn out_of_years() -> Error {
    Error::value("the time is outside the years 0 to 9999")
}

#[inline]
fn put_digits(out: &mut [u8], mut value: u32) {
    for digit in out.iter_mut().rev() {
        *digit = b'0' + (value % 10) as u8;
        value /= 10;
    }
}

#[inline]
fn pair(tens: u8, ones: u8, max: u8) -> Option<u8> {
    (tens.is_ascii_digit() && ones.is_ascii_digit())
        .then(|| (tens - b'0') * 10 + (ones - b'0'))
        .filter(|value| *value <= max)
}

#[inline]
fn clock_seconds([h1, h2, m1, m2]: [u8; 4]) -> Option<i64> {
    Some(i64::from(pair(h1, h2, 23)?) * 3600 + i64::from(pair(m1, m2, 59)?) * 60)
}
