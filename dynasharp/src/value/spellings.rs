//! How many ways there are to store one value. DynamoDB compares what is stored, so only a form with
//! one spelling can be left to it.

use super::{Class, Codec, Decoder, Encoder, Form, Number, Scalar, Shape, Value};
use crate::error::{Error, Result};

#[derive(Clone, Copy)]
pub enum Spellings {
    One,
    /// The function gives the others, from ours.
    Few(fn(&str) -> Vec<String>),
    Many,
}

/// What sets our text apart from every other that a read accepts, in terms that a condition can test.
pub struct Marks {
    pub len: usize,
    pub has: &'static [&'static str],
    pub lacks: &'static [&'static str],
}

impl Form {
    #[inline(always)]
    pub(crate) const fn has_one_spelling(&self) -> bool {
        matches!(self.spellings, Spellings::One)
    }

    /// Whether a key of this form can be stored otherwise than it is rendered from its value.
    #[inline(always)]
    pub(crate) const fn can_be_misspelled(&self) -> bool {
        self.lossy || !(self.has_one_spelling() || matches!(self.class, Class::Bytes))
    }

    /// Our spelling of a value, and the few others if there are such.
    pub(crate) fn listed_spellings(&self, ours: Value) -> Vec<Value> {
        let others = match (self.spellings, &ours) {
            (Spellings::Few(others), Value::S(text)) => others(text),
            _ => Vec::new(),
        };
        std::iter::once(ours).chain(others.into_iter().map(Value::S)).collect()
    }

    /// The floats on either side of one. Whatever reads as it lies between them.
    pub(crate) fn neighbours(&self, float: Number) -> Option<[Number; 2]> {
        let text = float.to_string();
        let texts = match self.subset {
            Some("N f32") => {
                text.parse().map(|x: f32| [x.next_down(), x.next_up()].map(|x| x.to_string()))
            }
            _ => text.parse().map(|x: f64| [x.next_down(), x.next_up()].map(|x| x.to_string())),
        };
        let [below, above] = texts.ok()?.map(|text| text.parse().ok());
        Some([below?, above?])
    }
}

/// A member or a map key is found only by a listed spelling, so it is read only from one.
#[cold]
pub(super) fn check_listed<T, C: Codec<T>>(stored: &str, value: &T) -> Result<()> {
    let ours = C::to_scalar(value)?.into_text()?;
    match C::FORM.spellings {
        Spellings::Many => Ok(()),
        _ if ours == stored => Ok(()),
        Spellings::Few(others) if others(&ours).iter().any(|other| other == stored) => Ok(()),
        _ => Err(Error::decode(
            "the text is not how we spell the same value, so no condition or path would find it; declare `AsText` for it, with `with` or `keys_with`",
        )),
    }
}

/// A codec without its type.
#[derive(Clone, Copy)]
pub struct Speller {
    pub(crate) form: &'static Form,
    pub(crate) shape: fn() -> Shape,
    respell: fn(&Value, bool) -> Result<Value>,
}

impl Speller {
    #[inline]
    pub(crate) const fn of<T, C: Codec<T>>() -> Self {
        fn respell<T, C: Codec<T>>(stored: &Value, to_compare: bool) -> Result<Value> {
            let value = C::decode(&mut Decoder::value(stored))?;
            if to_compare
                && let Class::Time(_) = C::FORM.class
                && let Scalar::Time(moment, _) = C::to_bound(&value)?
            {
                return Ok(Value::N(moment.ticks(1_000_000_000).to_string()));
            }
            Encoder::to_value(1, |out| C::encode(&value, out))
        }
        Self { form: &const { C::FORM }, shape: C::shape, respell: respell::<T, C> }
    }

    /// What we would store for the value that `stored` reads as. One that does not read stays.
    pub(crate) fn ours(&self, stored: &Value) -> Value {
        (self.respell)(stored, false).unwrap_or_else(|_| stored.clone())
    }

    /// As [`ours`](Self::ours), but a time is a number, since its text may round it or sort otherwise.
    pub(crate) fn comparable(&self, stored: &Value) -> Value {
        (self.respell)(stored, true).unwrap_or_else(|_| stored.clone())
    }
}
