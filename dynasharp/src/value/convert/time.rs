//! Times in another text than ours.

use std::marker::PhantomData;

use super::{ConvertError, Converter};
use crate::error::Result;
use crate::value::kind::Dated;
use crate::value::time_format::Declared;
use crate::value::{
    AttributeType, Builtin, Class, Codec, Decoder, DynamoValue, Form, Formatting, Moment, Native,
    Scalar, TimeFormat, TimeStyle, Writing,
};

/// A time as RFC 3339 text with no trailing zeros, as jiff, the time crate and Go write it.
///
/// ```
/// use dynasharp::convert::ShortestTime;
/// use dynasharp::prelude::*;
/// use std::time::{Duration, SystemTime, UNIX_EPOCH};
///
/// #[derive(DynamoEntity)]
/// struct Tick {
///     #[dynamo(partition_key, with = ShortestTime)]
///     at: SystemTime,
/// }
///
/// let item = Tick { at: UNIX_EPOCH + Duration::from_millis(1500) }.to_item()?;
/// assert_eq!(item["at"], AttributeValue::S("1970-01-01T00:00:01.5Z".into()));
/// # Ok::<(), dynasharp::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct ShortestTime;

/// A time as RFC 3339 text with 0, 3, 6 or 9 decimals, as chrono and Java's `Instant` write it.
///
/// ```
/// use dynasharp::convert::GroupedTime;
/// use dynasharp::prelude::*;
/// use std::time::{Duration, SystemTime, UNIX_EPOCH};
///
/// #[derive(DynamoEntity)]
/// struct Tick {
///     #[dynamo(partition_key, with = GroupedTime)]
///     at: SystemTime,
/// }
///
/// let item = Tick { at: UNIX_EPOCH + Duration::from_millis(1500) }.to_item()?;
/// assert_eq!(item["at"], AttributeValue::S("1970-01-01T00:00:01.500Z".into()));
/// # Ok::<(), dynasharp::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct GroupedTime;

impl Formatting for ShortestTime {
    const FORMAT: &'static TimeFormat = &TimeFormat::trimmed("ShortestTime", Writing::Trimmed(1));
}

impl Formatting for GroupedTime {
    const FORMAT: &'static TimeFormat = &TimeFormat::trimmed("GroupedTime", Writing::Trimmed(3));
}

/// The converter behind `time_format`.
pub struct Formatted<F>(PhantomData<F>);

/// A `T` that is stored in the format `F`.
pub struct TimeAs<F, T>(Moment, PhantomData<fn() -> (F, T)>);

macro_rules! converters {
    ($([$($generics:tt)*] $converter:ty => $format:ty;)*) => {$(
        impl<T: DynamoValue, $($generics)*> Converter<T> for $converter
        where
            <Native as Codec<T>>::Kind: Dated,
        {
            type Stored = TimeAs<$format, T>;
            const ONE_SPELLING: bool = true;

            fn store(value: &T) -> Result<Self::Stored, ConvertError> {
                Ok(Builtin::from_scalar(Native::to_scalar(value)?)?)
            }

            fn load(stored: Self::Stored) -> Result<T, ConvertError> {
                Ok(Native::from_scalar(Scalar::Time(stored.0, TimeAs::<$format, T>::DECLARED.base))?)
            }
        }
    )*};
}

converters! {
    [] ShortestTime => Self;
    [] GroupedTime => Self;
    [F: Formatting] Formatted<F> => F;
}

impl<F: Formatting, T: DynamoValue> TimeAs<F, T> {
    const DECLARED: &'static Declared = &Declared {
        base: if let Class::Time(style) = <Native as Codec<T>>::FORM.class {
            style
        } else {
            TimeStyle::Utc
        },
        format: F::FORMAT,
    };
    const STYLE: TimeStyle = TimeStyle::Declared(Self::DECLARED);
}

#[diagnostic::do_not_recommend]
impl<F: Formatting, T: DynamoValue> DynamoValue for TimeAs<F, T> {
    type Codec = Builtin;
}

impl<F: Formatting, T: DynamoValue> Codec<TimeAs<F, T>> for Builtin {
    type Kind = <Native as Codec<T>>::Kind;
    const FORM: Form = Form::new(AttributeType::S, Class::Time(TimeAs::<F, T>::STYLE)).or_flaw(
        match <Native as Codec<T>>::FORM.class {
            Class::Time(_) => None,
            _ => Some("a time format needs a time or a date"),
        },
    );

    fn decode(input: &mut Decoder<'_>) -> Result<TimeAs<F, T>> {
        Ok(TimeAs(Moment::parse(&input.string()?, TimeAs::<F, T>::STYLE)?, PhantomData))
    }

    fn to_scalar(value: &TimeAs<F, T>) -> Result<Scalar<'_>> {
        Ok(Scalar::Time(F::FORMAT.rounded(value.0), TimeAs::<F, T>::STYLE))
    }

    fn to_bound(value: &TimeAs<F, T>) -> Result<Scalar<'_>> {
        let is_exact = F::FORMAT.rounded(value.0) == value.0;
        Ok(Scalar::Time(
            value.0,
            if is_exact { TimeAs::<F, T>::STYLE } else { TimeAs::<F, T>::DECLARED.base },
        ))
    }

    fn from_scalar(scalar: Scalar<'_>) -> Result<TimeAs<F, T>> {
        let Scalar::Time(moment, _) = scalar else { return Err(Scalar::unfit("a time")) };
        Ok(TimeAs(moment, PhantomData))
    }
}
