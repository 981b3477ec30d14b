//! Codecs of times, dates and durations.

use std::time::{Duration, SystemTime};

use super::codec::builtin;
use super::{
    AttributeType as Type, Builtin, Class, Codec, Decoder, Form, Math, Moment, Number, Scalar,
    TimeStyle, kind,
};
use crate::error::{Error, Result};

/// Declares a time type by its conversions to and from [`Moment`], each of which may refuse.
macro_rules! time {
    ($time:ty: $style:ident, $kind:ident, $to:expr, $from:expr) => {
        builtin!($time);
        impl Codec<$time> for Builtin {
            type Kind = kind::$kind;
            const FORM: Form = Form::new(Type::S, Class::Time(TimeStyle::$style));

            #[inline]
            fn decode(input: &mut Decoder<'_>) -> Result<$time> {
                let moment = Moment::parse(&input.string()?, TimeStyle::$style)?;
                Self::from_scalar(Scalar::Time(moment, TimeStyle::$style))
            }

            #[inline]
            fn to_scalar(value: &$time) -> Result<Scalar<'_>> {
                let to: fn($time) -> Option<Moment> = $to;
                let moment = to(*value).ok_or_else(|| {
                    Error::value("the time is a leap second or outside the years 0 to 9999")
                })?;
                Ok(Scalar::Time(moment, TimeStyle::$style))
            }

            #[inline]
            fn from_scalar(scalar: Scalar<'_>) -> Result<$time> {
                let from: fn(Moment) -> Option<$time> = $from;
                let Scalar::Time(moment, _) = scalar else {
                    return Err(Scalar::unfit("a time"));
                };
                from(moment).ok_or_else(|| Scalar::unfit("the range of the time type"))
            }
        }
    };
}

time!(SystemTime: Utc, Instant, |time| Some(Moment::from_system(time)), Moment::to_system);

#[cfg(feature = "jiff")]
mod with_jiff {
    use jiff::civil::{Date, DateTime, Time};
    use jiff::{SignedDuration, Timestamp};

    use super::*;

    const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

    fn since_epoch(span: SignedDuration) -> Option<Moment> {
        let nanos = span.subsec_nanos();
        let seconds = span.as_secs() - i64::from(nanos < 0);
        Some(Moment { seconds, nanos: nanos.rem_euclid(1_000_000_000) as u32 })
    }

    fn civil(moment: Moment) -> Option<DateTime> {
        EPOCH.checked_add(SignedDuration::new(moment.seconds, moment.nanos as i32)).ok()
    }

    time!(Timestamp: Utc, Instant,
        |time| since_epoch(time.as_duration()),
        |moment| Timestamp::new(moment.seconds, moment.nanos as i32).ok());
    time!(DateTime: Local, Ordinal, |time| since_epoch(time.duration_since(EPOCH)), civil);
    time!(Date: Date, Ordinal,
        |date| since_epoch(date.to_datetime(Time::midnight()).duration_since(EPOCH)),
        |moment| civil(moment).map(DateTime::date));
}

#[cfg(feature = "chrono")]
mod with_chrono {
    use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};

    use super::*;

    fn moment(time: DateTime<Utc>) -> Option<Moment> {
        let nanos = time.timestamp_subsec_nanos();
        (nanos < 1_000_000_000).then_some(Moment { seconds: time.timestamp(), nanos })
    }

    fn utc(moment: Moment) -> Option<DateTime<Utc>> {
        DateTime::from_timestamp(moment.seconds, moment.nanos)
    }

    time!(DateTime<Utc>: Utc, Instant, moment, utc);
    time!(NaiveDateTime: Local, Ordinal,
        |time| moment(time.and_utc()),
        |moment| Some(utc(moment)?.naive_utc()));
    time!(NaiveDate: Date, Ordinal,
        |date| moment(date.and_time(NaiveTime::MIN).and_utc()),
        |moment| Some(utc(moment)?.date_naive()));
}

#[cfg(feature = "time")]
mod with_time {
    use time::{Date, OffsetDateTime, PrimitiveDateTime, UtcDateTime};

    use super::*;

    fn moment(time: OffsetDateTime) -> Option<Moment> {
        Some(Moment { seconds: time.unix_timestamp(), nanos: time.nanosecond() })
    }

    fn utc(moment: Moment) -> Option<OffsetDateTime> {
        let second = OffsetDateTime::from_unix_timestamp(moment.seconds).ok()?;
        second.replace_nanosecond(moment.nanos).ok()
    }

    time!(OffsetDateTime: Utc, Instant, moment, utc);
    time!(UtcDateTime: Utc, Instant,
        |time| moment(time.into()),
        |moment| utc(moment).map(OffsetDateTime::to_utc));
    time!(PrimitiveDateTime: Local, Ordinal,
        |time| moment(time.assume_utc()),
        |moment| utc(moment).map(|time| PrimitiveDateTime::new(time.date(), time.time())));
    time!(Date: Date, Ordinal,
        |date| moment(date.midnight().assume_utc()),
        |moment| utc(moment).map(OffsetDateTime::date));
}

builtin!(Duration);

impl Codec<Duration> for Builtin {
    type Kind = kind::Numeric;
    const FORM: Form =
        Form { math: Math::Checked, ..Form::new(Type::N, Class::Decimal) }.only("N duration");

    fn decode(input: &mut Decoder<'_>) -> Result<Duration> {
        Self::from_scalar(Scalar::Decimal(Self::decode(input)?))
    }

    fn to_scalar(value: &Duration) -> Result<Scalar<'_>> {
        Number::new(false, value.as_nanos(), -9).map(Scalar::Decimal)
    }

    fn from_scalar(scalar: Scalar<'_>) -> Result<Duration> {
        (scalar.to_number()?.scaled(-9))
            .and_then(|nanos| u128::try_from(nanos).ok())
            .filter(|nanos| *nanos <= Duration::MAX.as_nanos())
            .map(Duration::from_nanos_u128)
            .ok_or_else(|| Scalar::unfit("a duration in seconds, to the nanosecond"))
    }
}
