//! Stored spellings that a read accepts, but that do harm elsewhere.

use crate::entity::{EntityMeta, Loaded};
use crate::key::{KeyAttribute, KeyForm, KeyValue};
use crate::value::{Attributes, Scalar, Shape, Value};

/// Why a query by one of the item's plain index keys would miss it.
pub(super) fn hidden_key(entity: &EntityMeta, item: &Attributes) -> Option<String> {
    let problem = |key: &KeyAttribute| {
        let (KeyForm::Plain(input), stored) =
            (key.form, KeyValue::from_value(item.get(key.name)?).ok()?)
        else {
            return None;
        };
        let fields = Loaded::from_item(entity, key.sources, item).ok()?;
        let text = stored.as_text().unwrap_or_default();
        // A query's last condition takes in a time at any precision.
        let is_last = entity
            .indexes
            .iter()
            .filter(|index| index.keys().any(|own| own.name == key.name))
            .all(|index| index.sort.last().is_some_and(|last| last.name == key.name));
        let is_found = match input.read(&fields).ok()? {
            Scalar::Time(time, style) if is_last => time
                .texts_around(style)
                .is_ok_and(|[least, greatest]| (&*least..=&*greatest).contains(&text)),
            _ => key.value(&fields).ok()? == stored,
        };
        (!is_found).then(|| {
            format!(
                "`{}`; declare {}, or write the item again",
                key.name,
                key.options_for(text, &fields)
            )
        })
    };
    entity.index_keys.iter().copied().find_map(problem)
}

/// The path of a field that a map holds under two names, with different values.
pub(super) fn conflicting_alias(shape: Shape, map: &Attributes) -> Option<String> {
    fn inside(shape: Shape, value: &Value) -> Option<String> {
        match value {
            Value::M(map) => conflicting_alias(shape, map).map(|path| format!(".{path}")),
            Value::L(list) => list.iter().enumerate().find_map(|(at, element)| {
                Some(format!("[*]{}", inside(shape.of_element(at), element)?))
            }),
            _ => None,
        }
    }
    map.iter().find_map(|(name, value)| {
        let (ours, part) = shape.entry(name)?;
        // A map's keys are the user's data.
        let shown = if let Shape::Map { .. } = shape.plain() { "*" } else { &*ours };
        let differs = ours != **name && map.get(&*ours).is_some_and(|own| !part.same(own, value));
        if differs {
            Some(shown.to_owned())
        } else {
            Some(format!("{shown}{}", inside(part, value)?))
        }
    })
}
