//! How derived code turns a converter into a field's codec.

use std::marker::PhantomData;

use super::{ConvertError, Converter, SinceEpoch};
use crate::error::{Error, Result};
use crate::value::kind::Kind;
use crate::value::{
    Class, Codec, Decoder, DynamoValue, Each, Encoder, Form, Moment, Native, Scalar, Shape,
    Spellings, TimeStyle, Value,
};

/// The codec that applies the converter `C`. `COMPARES` says whether its type has `PartialEq`.
pub struct With<C, const COMPARES: bool>(PhantomData<C>);

/// `PartialEq`, where a type has it.
pub trait Equality<const COMPARES: bool>: Sized {
    const EQUAL: Option<fn(&Self, &Self) -> bool> = None;
}

impl<T> Equality<false> for T {}

impl<T: PartialEq> Equality<true> for T {
    const EQUAL: Option<fn(&T, &T) -> bool> = Some(T::eq);
}

#[cold]
fn refused(error: Error, reason: ConvertError) -> Error {
    error.with_detail(reason)
}

impl<C, const COMPARES: bool> With<C, COMPARES> {
    fn store<T>(value: &T) -> Result<C::Stored>
    where
        C: Converter<T>,
    {
        C::store(value).map_err(|reason| {
            refused(Error::value("the converter refused the value (see `Error::detail`)"), reason)
        })
    }

    fn load<T>(stored: C::Stored) -> Result<T>
    where
        C: Converter<T>,
    {
        C::load(stored).map_err(|reason| {
            let message = "the converter refused the stored value (see `Error::detail`)";
            refused(Error::decode(message), reason)
        })
    }
}

impl<T: Equality<COMPARES>, C: Converter<T>, const COMPARES: bool> Codec<T> for With<C, COMPARES> {
    type Kind = <<Native as Codec<C::Stored>>::Kind as Kind>::Converted;
    const FORM: Form = {
        let stored = <Native as Codec<C::Stored>>::FORM;
        let (spellings, marks) = if C::ONE_SPELLING {
            (stored.spellings, stored.marks)
        } else {
            (Spellings::Many, None)
        };
        Form {
            lossy: true,
            byte: false,
            is_required: !stored.omissible,
            spellings,
            marks,
            ..stored
        }
    };

    fn encode(value: &T, out: &mut Encoder) -> Result<()> {
        Native::encode(&Self::store(value)?, out)
    }

    fn decode(input: &mut Decoder<'_>) -> Result<T> {
        Self::load(Native::decode(input)?)
    }

    fn missing() -> Option<T> {
        C::load(Native::missing()?).ok()
    }

    fn is_absent(value: &T) -> bool {
        C::store(value).is_ok_and(|stored| Native::is_absent(&stored))
    }

    fn to_scalar(value: &T) -> Result<Scalar<'_>> {
        Native::to_scalar(&Self::store(value)?).map(Scalar::into_owned)
    }

    fn to_bound(value: &T) -> Result<Scalar<'_>> {
        Native::to_bound(&Self::store(value)?).map(Scalar::into_owned)
    }

    fn from_scalar(scalar: Scalar<'_>) -> Result<T> {
        Self::load(Native::from_scalar(scalar)?)
    }

    fn shape() -> Shape {
        let same = |a: &Value, b: &Value| {
            let [a, b] = [a, b].map(|stored| Self::decode(&mut Decoder::value(stored)).ok());
            a.zip(b).zip(T::EQUAL).is_some_and(|((a, b), equal)| equal(&a, &b))
        };
        Shape::Converted {
            stored: <Native as Codec<C::Stored>>::shape,
            is_faithful: C::ONE_SPELLING,
            same: T::EQUAL.map(|_| same as _),
        }
    }
}

/// The codec of a TTL field: epoch seconds. It takes any type, so that the entity's own check is
/// the one error for a field that is not a time.
pub struct Ttl;

impl Ttl {
    fn time<T: DynamoValue>(stored: SinceEpoch<1>) -> Result<T> {
        Native::from_scalar(Scalar::Time(stored.0, TimeStyle::Utc))
    }
}

impl<T: DynamoValue> Codec<T> for Ttl {
    type Kind = <<Native as Codec<T>>::Kind as Kind>::Converted;
    const FORM: Form = {
        let own = <Native as Codec<T>>::FORM;
        let seconds = <Native as Codec<SinceEpoch<1>>>::FORM;
        match own.class {
            Class::Time(TimeStyle::Utc) => {
                Form { optional: own.optional, omissible: own.omissible, flaw: own.flaw, ..seconds }
            }
            _ => Form { class: Class::Other, ..own },
        }
    };

    #[inline]
    fn decode(input: &mut Decoder<'_>) -> Result<T> {
        if <Self as Codec<T>>::FORM.optional && input.null()? {
            return Native::from_scalar(Scalar::Absent);
        }
        Self::time(Native::decode(input)?)
    }

    fn missing() -> Option<T> {
        Native::missing()
    }

    fn is_absent(value: &T) -> bool {
        Native::is_absent(value)
    }

    fn to_scalar(value: &T) -> Result<Scalar<'_>> {
        Ok(match Native::to_scalar(value)? {
            Scalar::Time(moment, _) => Scalar::integer(moment.seconds.into()),
            other => other,
        })
    }

    fn to_bound(value: &T) -> Result<Scalar<'_>> {
        match Native::to_scalar(value)? {
            Scalar::Time(moment, _) => {
                Native::to_bound(&SinceEpoch::<1>(moment)).map(Scalar::into_owned)
            }
            other => Ok(other),
        }
    }

    fn from_scalar(scalar: Scalar<'_>) -> Result<T> {
        match scalar {
            Scalar::Absent => Native::from_scalar(scalar),
            _ => Self::time(Native::from_scalar(scalar)?),
        }
    }
}

/// Asks the compiler whether the codec `C` stores `T`. An inherent constant wins over a trait's
/// where its bounds hold, which sees through type aliases as no macro could.
pub struct Fits<C, T>(PhantomData<(C, T)>);

impl<C: Codec<T>, T> Fits<C, T> {
    pub const FITS: bool = true;
}

impl<C, T> Fits<C, Option<T>> {
    pub const IS_OPTION: bool = true;
}

/// Asks likewise whether a `T` is a time that a clock can make.
pub struct Clock<T>(PhantomData<T>);

impl<T: DynamoValue> Clock<T> {
    pub const FITS: bool = matches!(<Native as Codec<T>>::FORM.class, Class::Time(TimeStyle::Utc));

    pub fn make(now: Moment) -> Result<T> {
        Native::from_scalar(Scalar::Time(now, TimeStyle::Utc))
    }
}

impl<T> Misfit for Clock<T> {}

pub trait Misfit {
    fn make<T>(_: Moment) -> Result<T> {
        Err(Error::value("the stamp is not a time"))
    }

    const FITS: bool = false;
    const IS_OPTION: bool = false;
}

impl<C, T> Misfit for Fits<C, T> {}

/// How many containers deep a converter applies: the outermost level that it fits, but inside an
/// `Option` where it can, so that `None` stays an omitted attribute.
pub const fn reach(is_option: bool, fits: [bool; 4]) -> u8 {
    let mut depth = is_option as usize;
    while depth < fits.len() && !fits[depth] {
        depth += 1;
    }
    (depth % fits.len()) as u8
}

pub struct Depth<const N: u8>;

pub trait Wrap<C> {
    type Codec;
}

impl<C> Wrap<C> for Depth<0> {
    type Codec = C;
}

impl<C> Wrap<C> for Depth<1> {
    type Codec = Each<C>;
}

impl<C> Wrap<C> for Depth<2> {
    type Codec = Each<Each<C>>;
}

impl<C> Wrap<C> for Depth<3> {
    type Codec = Each<Each<Each<C>>>;
}
