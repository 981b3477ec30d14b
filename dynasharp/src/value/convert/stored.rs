//! Stored types that tell a converter's abilities.

use std::time::SystemTime;

use crate::error::Result;
use crate::value::{
    AttributeType, Builtin, Class, Codec, Decoder, DynamoValue, Encoder, Form, Moment, Native,
    Number, Scalar, kind,
};

/// A converter's stored value that does not sort as the field does, so that ranges over the field
/// fail to compile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unordered<T>(pub T);

#[diagnostic::do_not_recommend]
impl<T: DynamoValue> DynamoValue for Unordered<T> {
    type Codec = Builtin;
}

impl<T: DynamoValue> Codec<Unordered<T>> for Builtin {
    type Kind = kind::Opaque;
    const FORM: Form = Form { byte: false, ..<Native as Codec<T>>::FORM };

    fn encode(value: &Unordered<T>, out: &mut Encoder) -> Result<()> {
        Native::encode(&value.0, out)
    }

    fn decode(input: &mut Decoder<'_>) -> Result<Unordered<T>> {
        Native::decode(input).map(Unordered)
    }

    fn to_scalar(value: &Unordered<T>) -> Result<Scalar<'_>> {
        Native::to_scalar(&value.0)
    }

    fn from_scalar(scalar: Scalar<'_>) -> Result<Unordered<T>> {
        Native::from_scalar(scalar).map(Unordered)
    }
}

/// A time stored as a count of `1 / PER_SECOND` seconds since 1970. A converter whose stored type
/// is `SinceEpoch<1>` can serve a TTL field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SinceEpoch<const PER_SECOND: u32>(pub(super) Moment);

impl<const PER_SECOND: u32> SinceEpoch<PER_SECOND> {
    /// The time, unless this platform's clock cannot hold it.
    pub fn to_system_time(self) -> Option<SystemTime> {
        self.0.to_system()
    }
}

impl<const PER_SECOND: u32> From<SystemTime> for SinceEpoch<PER_SECOND> {
    fn from(time: SystemTime) -> Self {
        Self(Moment::from_system(time))
    }
}

#[diagnostic::do_not_recommend]
impl<const PER_SECOND: u32> DynamoValue for SinceEpoch<PER_SECOND> {
    type Codec = Builtin;
}

impl<const PER_SECOND: u32> Codec<SinceEpoch<PER_SECOND>> for Builtin {
    type Kind = kind::Ordinal;
    const FORM: Form = Form {
        lossy: true,
        flaw: match PER_SECOND {
            1 | 1_000 | 1_000_000 | 1_000_000_000 => None,
            _ => Some("an epoch unit must be seconds, milliseconds, microseconds or nanoseconds"),
        },
        ..Form::new(AttributeType::N, Class::Epoch { per_second: PER_SECOND })
    };

    #[inline]
    fn decode(input: &mut Decoder<'_>) -> Result<SinceEpoch<PER_SECOND>> {
        let text = input.number()?;
        if let Ok(ticks) = text.parse::<i64>() {
            let nanos = ticks.rem_euclid(PER_SECOND.into()) as u32 * (1_000_000_000 / PER_SECOND);
            return Ok(SinceEpoch(Moment { seconds: ticks.div_euclid(PER_SECOND.into()), nanos }));
        }
        let number: Number = text.parse().map_err(|_| Scalar::unfit("a time"))?;
        Self::from_scalar(Scalar::Decimal(number))
    }

    fn to_scalar(value: &SinceEpoch<PER_SECOND>) -> Result<Scalar<'_>> {
        Ok(Scalar::integer(value.0.ticks(PER_SECOND)))
    }

    fn to_bound(value: &SinceEpoch<PER_SECOND>) -> Result<Scalar<'_>> {
        let nanos = value.0.ticks(1_000_000_000);
        Number::new(nanos < 0, nanos.unsigned_abs(), i64::from(PER_SECOND.ilog10()) - 9)
            .map(Scalar::Decimal)
    }

    fn from_scalar(scalar: Scalar<'_>) -> Result<SinceEpoch<PER_SECOND>> {
        // Writers that use floats leave a fraction, at times finer than a nanosecond.
        let number = scalar.to_number()?;
        let wanted = 9 - PER_SECOND.ilog10();
        let finest = wanted.max(number.scale());
        (number.scaled(-(finest as i32)).zip(10_i128.checked_pow(finest - wanted)))
            .and_then(|(units, per_nano)| Moment::from_nanos(units.div_euclid(per_nano)))
            .map(SinceEpoch)
            .ok_or_else(|| Scalar::unfit("a time"))
    }
}
