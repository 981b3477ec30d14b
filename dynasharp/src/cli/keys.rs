//! Keys from the words of a command line.

use crate::entity::{EntityMeta, Loaded, bits};
use crate::error::{BoxError, Result};
use crate::key::{Input, KeyAttribute};
use crate::value::{AttributeType, Class, Number, Scalar, Value};

fn check_count(names: &[&str], words: &[String]) -> Result<(), BoxError> {
    match names {
        _ if names.len() == words.len() => Ok(()),
        [] => Err("the key takes no values".into()),
        _ => Err(format!("give a value for each of `{}`", names.join("`, `")).into()),
    }
}

/// The attributes as they are stored. Binary is in base64, as it is printed.
pub(super) fn stored(
    attributes: &[&(String, Option<AttributeType>)],
    words: &[String],
) -> Result<Vec<Value>, BoxError> {
    check_count(&Vec::from_iter(attributes.iter().map(|(name, _)| name.as_str())), words)?;
    let value = |((name, tag), word): (&(String, _), &String)| match tag {
        Some(AttributeType::N) => word
            .parse()
            .map(|number: Number| Value::N(number.to_string()))
            .map_err(|_| format!("`{name}` must be a number").into()),
        Some(AttributeType::B) => base64_simd::STANDARD
            .decode_to_vec(word)
            .map(|bytes| Value::B(bytes.into()))
            .map_err(|_| format!("`{name}` must be base64").into()),
        _ => Ok(Value::S(word.clone())),
    };
    attributes.iter().copied().zip(words).map(value).collect()
}

/// The attributes that an entity's fields render. As in Rust, a table key is given by the fields that
/// its computed values come from, and a partition by those values.
pub(super) fn rendered(
    entity: &EntityMeta,
    attributes: &[&'static KeyAttribute],
    computes: bool,
    words: &[String],
) -> Result<Vec<Value>, BoxError> {
    let is_scalar = |source: usize| entity.sources[source].field.form.class != Class::Other;
    let is_from_fields =
        |input: &Input| input.field.is_some() || computes && bits(input.sources).all(is_scalar);
    // Each is a name, its class, and the source that it is, if any.
    let mut wanted: Vec<(&str, Class, Option<usize>)> = Vec::new();
    for input in attributes.iter().flat_map(|attribute| attribute.inputs()) {
        let field = |at: usize| {
            (entity.sources[at].field.name, entity.sources[at].field.form.class, Some(at))
        };
        let parts = match is_from_fields(input) {
            true => bits(input.sources).map(field).collect(),
            false => vec![(input.name, input.form.class, None)],
        };
        wanted.extend(Vec::from_iter(parts.into_iter().filter(|part| !wanted.contains(part))));
    }
    check_count(&Vec::from_iter(wanted.iter().map(|(name, ..)| *name)), words)?;

    let (mut fields, mut others) = (Loaded::default(), Vec::new());
    for ((name, class, source), word) in wanted.into_iter().zip(words) {
        let scalar = Scalar::from_text(word.into(), class).and_then(|scalar| match source {
            Some(source) => fields.load_scalar(entity, source, scalar),
            None => {
                others.push((name, scalar));
                Ok(())
            }
        });
        scalar.map_err(|error| error.in_field(name))?;
    }
    let mut value_of =
        |input: &'static Input| match others.iter().find(|(name, _)| *name == input.name) {
            Some((_, scalar)) => Ok(scalar.borrowed()),
            None => input.read(&fields),
        };
    attributes
        .iter()
        .map(|attribute| Ok(attribute.value_from(&mut value_of)?.into_value()))
        .collect()
}
