//! Stored spellings that a read accepts, but that do harm elsewhere.

use crate::entity::{EntityMeta, IndexMeta, Loaded};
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
        let is_last = entity.filters().all(|filter| filter.name != key.name)
            && entity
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
    let mut keys = entity.index_keys.iter().copied().chain(entity.filters());
    keys.find_map(problem)
        .or_else(|| entity.indexes.iter().find_map(|index| unindexed(index, item)))
}

/// When a vector index is built, it passes over an item that it would refuse in a write.
fn unindexed(index: &IndexMeta, item: &Attributes) -> Option<String> {
    item.get(index.vector?.field.name).filter(|vector| !vector.is_null())?;
    let is_empty = |key: &&KeyAttribute| {
        item.get(key.name)
            .is_some_and(|value| KeyValue::from_value(value).is_ok_and(|value| value.len() == 0))
    };
    let is_null = |key: &&KeyAttribute| item.get(key.name).is_some_and(Value::is_null);
    let key =
        index.keys().find(is_empty).or_else(|| index.filters().iter().copied().find(is_null))?;
    Some(format!(
        "`{}` is NULL or empty, which keeps the item out of `{}`; give it a value, or remove it",
        key.name, index.name
    ))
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
