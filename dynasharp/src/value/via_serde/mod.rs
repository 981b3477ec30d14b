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
        let (value, at_risk) = read::value(input)?;
        if !at_risk.is_empty() {
            let again = Encoder::to_value(1, |out| Self::encode(&value, out))?;
            let mut kept = Vec::new();
            super::dynamic::each_number(&again, &mut |number| kept.push(number));
            kept.sort_unstable();
            if at_risk.iter().any(|number| kept.binary_search(number).is_err()) {
                return Err(Error::decode("serde would round a stored number"));
            }
        }
        Ok(value)
    }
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
