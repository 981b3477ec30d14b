//! How one value is written in a template, so that text order is value order.

use std::borrow::Cow;
use std::cmp::Ordering;

use caseless::Caseless;
use unicode_normalization::UnicodeNormalization;

use super::text::KeyText;
use crate::error::{Error, Result};
use crate::value::{Class, Scalar, TimeStyle, TimeText};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Default,
    Raw,
    Lower,
    Upper,
    /// Unicode's canonical caseless form.
    Fold,
    /// Digits before and after the point.
    Digits(u8, u8),
    /// So many leading characters of the time.
    Time(u8),
    /// The same, where the key is the only copy, and so takes no finer time.
    ExactTime(u8),
}

impl Format {
    /// Whether the value can be parsed back.
    pub(crate) const fn is_lossless(self) -> bool {
        matches!(self, Self::Default | Self::Raw | Self::Digits(..) | Self::ExactTime(_))
    }

    /// Why the format cannot write such values.
    pub(crate) const fn misfit(self, class: Class) -> Option<&'static str> {
        let class = if let Class::Time(style) = class { Class::Time(style.base()) } else { class };
        Some(match (self, class) {
            (_, Class::Other) => {
                "it is not text, an integer, a decimal, bytes, a time, a unit enum or a newtype of one"
            }
            (_, Class::Float) => "floats are inexact; use an integer or a decimal",
            (Self::Default, Class::Decimal) => {
                "a decimal needs its digits before and after the point, as in `{price:8.2}`, or `raw`"
            }
            (Self::Default | Self::Raw, _)
            | (Self::Lower | Self::Upper | Self::Fold, Class::Text)
            | (Self::Digits(_, 0), Class::Integer { .. } | Class::Epoch { .. })
            | (Self::Digits(..), Class::Decimal)
            | (Self::Time(..=10), Class::Time(_))
            | (
                Self::Time(_) | Self::ExactTime(_),
                Class::Time(TimeStyle::Utc | TimeStyle::Local),
            ) => return None,
            (Self::Lower | Self::Upper | Self::Fold, _) => {
                "`lower`, `upper` and `fold` are formats for text"
            }
            (Self::Digits(_, 0), _) => "a width is a format for integers and decimals",
            (Self::Digits(..), _) => "digits after the point are a format for decimals",
            (Self::Time(_) | Self::ExactTime(_), _) => {
                "that format is for times, and only `year`, `month` and `day` for dates"
            }
        })
    }

    #[inline(always)]
    fn digits(self, class: Class) -> Option<(usize, usize)> {
        match (self, class) {
            (Self::Digits(whole, fraction), _) => Some((whole.into(), fraction.into())),
            (Self::Default, Class::Integer { digits }) => Some((digits.into(), 0)),
            (Self::Default, Class::Epoch { .. }) => Some((19, 0)),
            _ => None,
        }
    }

    /// Appends the nearest text that the format has, and tells how the value compares with it.
    #[inline(always)]
    pub(crate) fn write(
        self,
        class: Class,
        value: &Scalar<'_>,
        out: &mut impl KeyText,
    ) -> Result<Ordering> {
        match (self, value) {
            (Self::Default | Self::Raw, Scalar::Text(text)) => out.push(text),
            (_, &Scalar::Integer { negative, magnitude }) => {
                let mut buffer = itoa::Buffer::new();
                let digits = match u64::try_from(magnitude) {
                    Ok(small) => buffer.format(small),
                    Err(_) => buffer.format(magnitude),
                };
                if let Some(width) = self.digits(class) {
                    return Ok(write_fixed(negative, (digits, ""), width, out));
                }
                if negative {
                    out.push("-");
                }
                out.push_digits(digits);
            }
            _ => return self.write_other(class, value, out),
        }
        Ok(Ordering::Equal)
    }

    fn write_other(
        self,
        class: Class,
        value: &Scalar<'_>,
        out: &mut dyn KeyText,
    ) -> Result<Ordering> {
        match (self, value, self.digits(class)) {
            (_, Scalar::Decimal(number), Some(width)) => {
                let text = number.to_string();
                let digits = text.trim_start_matches('-');
                let digits = digits.split_once('.').unwrap_or((digits, ""));
                return Ok(write_fixed(number.is_negative(), digits, width, out));
            }
            (Self::Lower, Scalar::Text(text), _) => {
                out.push(&text.chars().flat_map(char::to_lowercase).collect::<String>())
            }
            (Self::Upper, Scalar::Text(text), _) => {
                out.push(&text.chars().flat_map(char::to_uppercase).collect::<String>())
            }
            (Self::Fold, Scalar::Text(text), _) => {
                out.push(&text.nfd().default_case_fold().nfd().collect::<String>())
            }
            (_, &Scalar::Time(moment, style), _) => {
                let mut nearest = moment.clamp_to_text();
                if let Self::ExactTime(len) = self {
                    let dropped = (TimeText::NANOS - usize::from(len)).min(9) as u32;
                    nearest.nanos -= nearest.nanos % 10_u32.pow(dropped);
                }
                let text = match self {
                    Self::Time(len) | Self::ExactTime(len) => {
                        nearest.leading_text(style, len.into())
                    }
                    Self::Raw if style == style.base() => nearest.trimmed_text(style, 1),
                    _ => nearest.text(style),
                };
                out.push(text?.as_str());
                return Ok(moment.cmp(&nearest));
            }
            _ => out.push(&value.borrowed().into_text()?),
        }
        Ok(Ordering::Equal)
    }

    /// The inverse of [`write`](Self::write), for a lossless format.
    pub(crate) fn parse<'a>(self, class: Class, text: Cow<'a, str>) -> Result<Scalar<'a>> {
        let Some((whole, fraction)) = self.digits(class) else {
            return Scalar::from_text(text, class);
        };
        let digits = text.strip_prefix('-');
        if digits.unwrap_or(&text).len() != whole + fraction + usize::from(fraction > 0) {
            return Err(Error::decode(
                "the stored key does not have the template's width; if other code wrote it, use the `raw` format",
            ));
        }
        match digits {
            Some(digits) => {
                let plain = std::iter::once('-').chain(digits.chars().map(complement)).collect();
                Scalar::from_text(Cow::Owned(plain), class)
            }
            None => Scalar::from_text(text, class),
        }
    }
}

fn complement(digit: char) -> char {
    if digit.is_ascii_digit() { char::from(b'9' - (digit as u8 - b'0')) } else { digit }
}

/// Pads with zeros. A negative number is `-`, which sorts below the digits, and then the nines'
/// complement, so that a larger magnitude sorts lower.
#[inline(always)]
fn write_fixed(
    negative: bool,
    (whole, fraction): (&str, &str),
    (whole_width, fraction_width): (usize, usize),
    out: &mut (impl KeyText + ?Sized),
) -> Ordering {
    let too_wide = whole.len() > whole_width;
    let kept = &fraction[..fraction.len().min(fraction_width)];
    if negative || too_wide {
        out.push(&rewritten(negative, (whole, kept), (whole_width, fraction_width)));
    } else {
        write_padded((whole, kept), (whole_width, fraction_width), out);
    }
    match (too_wide || kept.len() < fraction.len(), negative) {
        (false, _) => Ordering::Equal,
        (true, false) => Ordering::Greater,
        (true, true) => Ordering::Less,
    }
}

#[inline(always)]
fn write_padded(
    (whole, fraction): (&str, &str),
    (whole_width, fraction_width): (usize, usize),
    out: &mut (impl KeyText + ?Sized),
) {
    const ZEROS: &str = "0000000000000000000000000000000000000000";
    out.push_digits(&ZEROS[..whole_width - whole.len()]);
    out.push_digits(whole);
    if fraction_width > 0 {
        out.push(".");
        out.push_digits(fraction);
        out.push_digits(&ZEROS[..fraction_width - fraction.len()]);
    }
}

/// The text of a number that is negative, or so large that the nearest text is all nines.
fn rewritten(negative: bool, (whole, fraction): (&str, &str), widths: (usize, usize)) -> String {
    let (mut digits, too_wide) = (String::new(), whole.len() > widths.0);
    write_padded((if too_wide { "" } else { whole }, fraction), widths, &mut digits);
    let saturated = digits.chars().map(|c| if too_wide && c != '.' { '9' } else { c });
    let signed = saturated.map(|digit| if negative { complement(digit) } else { digit });
    negative.then_some('-').into_iter().chain(signed).collect()
}
