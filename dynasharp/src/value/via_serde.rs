//! `#[dynamo(serde)]`: serde_dynamo's mapping, with our checks around it.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::dynamic::number;
use super::{Builtin, Codec, Decoder, Encoder, Form, Number, Value, kind};
use crate::error::{Error, Result};

/// How serde_json hands over a number when its `arbitrary_precision` feature is on.
const EXACT_JSON_NUMBER: &str = "$serde_json::private::Number";

pub struct ViaSerde;

impl<T: Serialize + DeserializeOwned> Codec<T> for ViaSerde {
    type Kind = kind::Opaque;
    const FORM: Form = Form::ANY;

    fn encode(value: &T, out: &mut Encoder) -> Result<()> {
        Builtin::encode(&serialize(value)?, out)
    }

    fn decode(input: &mut Decoder<'_>) -> Result<T> {
        let mut stored: Value = Builtin::decode(input)?;
        let at_risk = beyond_floats(&mut stored);
        let value = serde_dynamo::from_attribute_value(stored).map_err(|error| {
            Error::decode("serde refused the stored value (see `Error::detail`)").with_detail(error)
        })?;
        if !at_risk.is_empty() {
            let kept = beyond_floats(&mut serialize(&value)?);
            if at_risk.iter().any(|number| kept.binary_search(number).is_err()) {
                return Err(Error::decode("serde would round a stored number"));
            }
        }
        Ok(value)
    }
}

fn serialize(value: &impl Serialize) -> Result<Value> {
    let mut stored = serde_dynamo::to_attribute_value(value).map_err(|error| {
        Error::value("serde refused the value (see `Error::detail`)").with_detail(error)
    })?;
    visit(&mut stored, &mut |value| {
        if let Value::M(map) = value
            && map.len() == 1
            && let Some(Value::S(text)) = map.get_mut(EXACT_JSON_NUMBER)
        {
            *value = Value::N(std::mem::take(text));
        }
    });
    Ok(stored)
}

/// Respells numbers plainly, and gives in order those that an `f64` would change.
fn beyond_floats(stored: &mut Value) -> Vec<Number> {
    let mut numbers = Vec::new();
    visit(stored, &mut |value| {
        // An `f64` keeps any 15 digits.
        let is_short = |text: &str| {
            text.len() <= 15
                && !text.contains(['e', 'E', '+'])
                && !(text.contains('.') && text.ends_with(['0', '.']))
        };
        if !matches!(value, Value::N(text) if is_short(text))
            && let Some(exact) = number(value)
        {
            let text = exact.to_string();
            let through_float = text.parse::<f64>().map(|float| float.to_string());
            if through_float.as_ref() != Ok(&text) {
                numbers.push(exact);
            }
            *value = Value::N(text);
        }
    });
    numbers.sort_unstable();
    numbers
}

fn visit(value: &mut Value, change: &mut impl FnMut(&mut Value)) {
    change(value);
    match value {
        Value::L(list) => list.iter_mut().for_each(|value| visit(value, change)),
        Value::M(map) => map.values_mut().for_each(|value| visit(value, change)),
        _ => {}
    }
}
