//! `#[dynamo(serde)]`: serde's data model in the form that serde_dynamo gives it, with no tree in
//! between.

mod read;
mod write;

use std::fmt;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Codec, Decoder, Encoder, Form, kind};
use crate::error::{Error, Result};

pub struct ViaSerde;

impl<T: Serialize + DeserializeOwned> Codec<T> for ViaSerde {
    type Kind = kind::Opaque;
    const FORM: Form = Form::ANY;

    fn encode(value: &T, out: &mut Encoder) -> Result<()> {
        write::value(value, out)
    }

    fn decode(input: &mut Decoder<'_>) -> Result<T> {
        let start = *input;
        let (value, at_risk) = read::value(input, None)?;
        if !at_risk.is_empty() {
            let again = Encoder::to_value(1, |out| Self::encode(&value, out))?;
            let mut kept = Vec::new();
            super::dynamic::each_number(&again, &mut |number| kept.push(number));
            kept.sort_unstable();
            if at_risk.iter().any(|number| kept.binary_search(number).is_err())
                && !are_floats::<T>(start)
            {
                return Err(Error::decode("serde would round a stored number"));
            }
        }
        Ok(value)
    }
}

/// Whether the numbers that an `f64` changes all go to floats, which may round. Serde does not say,
/// so they are replaced by an integer that no float holds, to see if that comes back.
fn are_floats<T: Serialize + DeserializeOwned>(mut input: Decoder<'_>) -> bool {
    const STAND_IN: i64 = (1 << 53) + 1;
    let mut again = Vec::new();
    let probed = read::value::<T>(&mut input, Some(STAND_IN));
    probed
        .and_then(|(value, _)| Encoder::to_json(&mut again, 1, |out| write::value(&value, out)))
        .is_ok()
        && memchr::memmem::find(&again, STAND_IN.to_string().as_bytes()).is_none()
}

/// Our error, in a type that may implement serde's traits without their becoming public API.
#[derive(Debug)]
struct Refused(Error);

impl From<Error> for Refused {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Refused {}

impl serde::ser::Error for Refused {
    fn custom<T: fmt::Display>(detail: T) -> Self {
        Self(Error::value("serde refused the value (see `Error::detail`)").with_detail(detail))
    }
}

impl serde::de::Error for Refused {
    fn custom<T: fmt::Display>(detail: T) -> Self {
        let error = Error::decode("serde refused the stored value (see `Error::detail`)");
        Self(error.with_detail(detail))
    }
}
