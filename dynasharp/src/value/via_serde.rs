//! `#[dynamo(serde)]`: serde_dynamo's mapping, with our checks around it.

use std::collections::HashMap;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_dynamo::AttributeValue as Theirs;

use super::dynamic::sorted;
use super::primitives::parse_number;
use super::{AttributeType as Type, Builtin, Codec, Decoder, Encoder, Form, Number, Value, kind};
use crate::error::{Error, Result};

/// How serde_json hands over a number when its `arbitrary_precision` feature is on.
const EXACT_JSON_NUMBER: &str = "$serde_json::private::Number";

pub struct ViaSerde;

impl<T: Serialize + DeserializeOwned> Codec<T> for ViaSerde {
    type Kind = kind::Opaque;
    const FORM: Form = Form::ANY;

    fn encode(value: &T, out: &mut Encoder) -> Result<()> {
        let stored = serde_dynamo::to_attribute_value(value).map_err(|error| {
            Error::value("serde refused the value (see `Error::detail`)").with_detail(error)
        })?;
        write(&stored, out)
    }

    fn decode(input: &mut Decoder<'_>) -> Result<T> {
        let (mut at_risk, mut kept) = (Vec::new(), Vec::new());
        let value =
            serde_dynamo::from_attribute_value(read(input, &mut at_risk)?).map_err(|error| {
                Error::decode("serde refused the stored value (see `Error::detail`)")
                    .with_detail(error)
            })?;
        if !at_risk.is_empty() {
            let again = Encoder::to_value(1, |out| Self::encode(&value, out))?;
            read(&mut Decoder::value(&again), &mut kept)?;
            kept.sort_unstable();
            if at_risk.iter().any(|number| kept.binary_search(number).is_err()) {
                return Err(Error::decode("serde would round a stored number"));
            }
        }
        Ok(value)
    }
}

fn write(value: &Theirs, out: &mut Encoder) -> Result<()> {
    match value {
        Theirs::S(text) => out.string(text),
        Theirs::N(text) => out.number(text.parse()?),
        Theirs::L(list) => out.list(list.len(), |index, out| write(&list[index], out))?,
        Theirs::M(entries) => match entries.iter().next() {
            Some((name, Theirs::S(text))) if name == EXACT_JSON_NUMBER && entries.len() == 1 => {
                out.number(text.parse()?)
            }
            _ => out.map(entries.len(), |map| {
                sorted(entries)
                    .try_for_each(|(name, value)| map.entry(name, |out| write(value, out)))
            })?,
        },
        other => Builtin::encode(&Value::from(other.clone()), out)?,
    }
    Ok(())
}

/// Adds to `at_risk` the numbers that an `f64` would change.
fn read(input: &mut Decoder<'_>, at_risk: &mut Vec<Number>) -> Result<Theirs> {
    Ok(match input.peek()? {
        Type::S => Theirs::S(input.string()?.into_owned()),
        Type::N => Theirs::N(plain_number(&input.number()?, at_risk)?),
        Type::L | Type::Ns => {
            let (mut elements, mut list) = (input.elements(Type::L)?, Vec::new());
            while input.next_element(&mut elements)? {
                list.push(read(input, at_risk).map_err(|error| error.in_element(list.len()))?);
            }
            Theirs::L(list)
        }
        Type::M => {
            let (mut entries, mut map) = (input.entries()?, HashMap::with_capacity(7));
            while let Some(name) = input.next_entry(&mut entries)? {
                map.insert(name.into_owned(), read(input, at_risk).map_err(Error::in_entry)?);
            }
            Theirs::M(map)
        }
        _ => <Builtin as Codec<Value>>::decode(input)?.into(),
    })
}

/// The spelling that serde's integers parse, as `100` for `1E+2`.
fn plain_number(text: &str, at_risk: &mut Vec<Number>) -> Result<String> {
    if text.parse::<i32>().is_ok() {
        return Ok(text.to_owned());
    }
    let exact = parse_number(text)?;
    let text = exact.to_string();
    // An `f64` keeps any 15 digits.
    if text.len() > 15 && text.parse::<f64>().map(|float| float.to_string()).as_ref() != Ok(&text) {
        at_risk.push(exact);
    }
    Ok(text)
}
