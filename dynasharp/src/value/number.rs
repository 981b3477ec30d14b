//! Exact decimal numbers in DynamoDB's range.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result};

const MAX_DIGITS: u32 = 38;

/// Any number that DynamoDB can hold, exactly: up to 38 significant digits, from 1E-130 to just
/// under 1E+126 in magnitude.
///
/// ```
/// use dynasharp::Number;
///
/// let price: Number = "98765432109876.54320".parse()?;
/// assert_eq!(price.to_string(), "98765432109876.5432");
/// assert_eq!("1E+2".parse::<Number>()?, Number::from(100));
/// # Ok::<(), dynasharp::Error>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
// Packed, so that an expression's operand stays within 24 bytes.
#[repr(Rust, packed(2))]
pub struct Number {
    // Never ends in a zero digit, so that equal numbers are equal structs.
    mantissa: i128,
    exponent: i16,
}

impl Number {
    /// Zero.
    pub const ZERO: Self = Self { mantissa: 0, exponent: 0 };

    /// The largest integer of 38 digits.
    pub(crate) const MAX_INTEGER: i128 = 10_i128.pow(MAX_DIGITS) - 1;

    /// `magnitude` times ten to the power of `exponent`.
    pub(crate) fn new(negative: bool, mut magnitude: u128, mut exponent: i64) -> Result<Self> {
        if magnitude == 0 {
            return Ok(Self::ZERO);
        }
        while magnitude.is_multiple_of(10) {
            magnitude /= 10;
            exponent += 1;
        }
        if magnitude > Self::MAX_INTEGER.unsigned_abs() {
            return Err(too_precise());
        }
        if !(-130..=125).contains(&(exponent + i64::from(magnitude.ilog10()))) {
            return Err(Error::value("the number is outside DynamoDB's range of 1E-130 to 1E+126"));
        }
        let mantissa = if negative { -(magnitude as i128) } else { magnitude as i128 };
        Ok(Self { mantissa, exponent: exponent as i16 })
    }

    /// The exact sum, unless DynamoDB could not hold it.
    pub fn checked_add(self, other: Self) -> Option<Self> {
        if self.mantissa == 0 || other.mantissa == 0 {
            return Some(if self.mantissa == 0 { other } else { self });
        }
        let exponent = self.exponent.min(other.exponent);
        let (a, b) = (self.magnitude_in(exponent.into())?, other.magnitude_in(exponent.into())?);
        let (negative, magnitude) = if self.is_negative() == other.is_negative() {
            (self.is_negative(), a.checked_add(b)?)
        } else {
            (self.is_negative() == (a > b), a.abs_diff(b))
        };
        Self::new(negative, magnitude, exponent.into()).ok()
    }

    /// The exact difference, unless DynamoDB could not hold it.
    pub fn checked_sub(self, other: Self) -> Option<Self> {
        self.checked_add(-other)
    }

    pub(crate) fn is_negative(self) -> bool {
        self.mantissa < 0
    }

    /// The magnitude in units of `10^exponent`, if it is a whole number of them and fits.
    pub(crate) fn magnitude_in(self, exponent: i32) -> Option<u128> {
        if self.mantissa == 0 {
            return Some(0);
        }
        let shift = u32::try_from(i32::from(self.exponent) - exponent).ok()?;
        self.mantissa.unsigned_abs().checked_mul(10_u128.checked_pow(shift)?)
    }

    /// The value in units of `10^exponent`, if it is a whole number of them and fits.
    #[inline]
    pub(crate) fn scaled(self, exponent: i32) -> Option<i128> {
        if i32::from(self.exponent) == exponent {
            return Some(self.mantissa);
        }
        Some(i128::try_from(self.magnitude_in(exponent)?).ok()? * self.mantissa.signum())
    }

    /// The number of digits after the point.
    pub(crate) fn scale(self) -> u32 {
        self.exponent.min(0).unsigned_abs().into()
    }

    /// The bytes that DynamoDB counts for this number: one for each pair of digits, and a header.
    pub(crate) fn stored_size(self) -> usize {
        let lowest = i32::from(self.exponent);
        let highest = lowest + self.digits() as i32 - 1;
        let pairs = highest.div_euclid(2) - lowest.div_euclid(2) + 1;
        1 + pairs as usize + usize::from(self.is_negative())
    }

    fn digits(self) -> u32 {
        self.mantissa.unsigned_abs().checked_ilog10().map_or(0, |log| log + 1)
    }

    /// Passes the plain decimal text to `write`, piece by piece.
    #[inline]
    pub(crate) fn write(self, mut write: impl FnMut(&str)) {
        let mut buffer = itoa::Buffer::new();
        let digits = match u64::try_from(self.mantissa.unsigned_abs()) {
            Ok(small) => buffer.format(small),
            Err(_) => buffer.format(self.mantissa.unsigned_abs()),
        };
        if self.is_negative() {
            write("-");
        }
        let scale = self.scale() as usize;
        if scale == 0 {
            write(digits);
            (0..self.exponent).for_each(|_| write("0"));
        } else {
            let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
            write(if whole.is_empty() { "0" } else { whole });
            write(".");
            (fraction.len()..scale).for_each(|_| write("0"));
            write(fraction);
        }
    }
}

fn too_precise() -> Error {
    Error::value("the number has more than 38 significant digits")
}

impl FromStr for Number {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let malformed = || Error::value("the text is not a decimal number");
        let negative = text.starts_with('-');
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (digits, exponent) = match unsigned.split_once(['e', 'E']) {
            Some((digits, power)) => (digits, power.parse::<i32>().map_err(|_| malformed())?),
            None => (unsigned, 0),
        };
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        if whole.is_empty() && fraction.is_empty() {
            return Err(malformed());
        }
        // Zeros wait until another digit follows, so that long runs of them cannot overflow.
        let (mut magnitude, mut zeros) = (0_u128, 0_u32);
        for byte in whole.bytes().chain(fraction.bytes()) {
            match byte {
                b'0' => zeros = zeros.saturating_add(u32::from(magnitude != 0)),
                b'1'..=b'9' => {
                    magnitude = (10_u128.checked_pow(zeros.saturating_add(1)))
                        .and_then(|shift| magnitude.checked_mul(shift))
                        .and_then(|shifted| shifted.checked_add((byte - b'0').into()))
                        .ok_or_else(too_precise)?;
                    zeros = 0;
                }
                _ => return Err(malformed()),
            }
        }
        let exponent = i64::from(exponent) + i64::from(zeros) - fraction.len() as i64;
        Self::new(negative, magnitude, exponent)
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut result = Ok(());
        self.write(|piece| result = result.and_then(|()| f.write_str(piece)));
        result
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        let order = |n: &Self| i32::from(n.exponent) + n.digits() as i32;
        let padded = |n: &Self| n.mantissa.unsigned_abs() * 10_u128.pow(MAX_DIGITS - n.digits());
        self.mantissa.signum().cmp(&other.mantissa.signum()).then_with(|| {
            let by_size = (order(self), padded(self)).cmp(&(order(other), padded(other)));
            if self.is_negative() { by_size.reverse() } else { by_size }
        })
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl std::ops::Neg for Number {
    type Output = Self;

    fn neg(self) -> Self {
        Self { mantissa: -self.mantissa, ..self }
    }
}

macro_rules! from_integer {
    ($($integer:ty)*) => {$(
        impl From<$integer> for Number {
            fn from(mut value: $integer) -> Self {
                let mut exponent = 0;
                while value != 0 && value % 10 == 0 {
                    value /= 10;
                    exponent += 1;
                }
                Self { mantissa: value.into(), exponent }
            }
        }
    )*};
}
from_integer!(i8 i16 i32 i64 u8 u16 u32 u64);

impl TryFrom<i128> for Number {
    type Error = Error;

    fn try_from(value: i128) -> Result<Self> {
        match i64::try_from(value) {
            Ok(small) => Ok(small.into()),
            Err(_) => Self::new(value < 0, value.unsigned_abs(), 0),
        }
    }
}
