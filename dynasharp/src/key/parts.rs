//! The values in a key, for where its text does not tell them.

use super::{Fields, Input, KeyAttribute, Slot, Template};
use crate::error::Result;
use crate::value::Scalar;

/// The text of each value in some keys. Two items with equal keys are one only if these are equal.
#[derive(Clone, PartialEq, Eq)]
pub struct Parts(Vec<String>);

/// A value as it compares with others in its slot.
pub(crate) fn text_of(template: &Template, slot: &Slot, value: &Scalar<'_>) -> Result<String> {
    let mut text = String::new();
    template.write_bound(slot, value, &mut text)?;
    Ok(template.case.of_part(text))
}

impl Parts {
    pub(crate) fn of<'a>(
        keys: impl Iterator<Item = &'a KeyAttribute>,
        fields: &dyn Fields,
    ) -> Result<Self> {
        Self::new(keys, &mut |input| input.read(fields))
    }

    pub(crate) fn new<'a, 'v>(
        keys: impl Iterator<Item = &'a KeyAttribute>,
        value_of: &mut dyn FnMut(&'static Input) -> Result<Scalar<'v>>,
    ) -> Result<Self> {
        let slots = keys
            .filter_map(KeyAttribute::template)
            .flat_map(|key| key.slots().map(move |slot| (key, slot)));
        slots
            .map(|(key, slot)| text_of(key, slot, &value_of(slot.input)?))
            .collect::<Result<_>>()
            .map(Self)
    }
}

impl KeyAttribute {
    #[inline(always)]
    pub(crate) const fn can_be_ambiguous(&self) -> bool {
        matches!(self.template(), Some(template) if template.can_be_ambiguous())
    }

    /// Whether other values could render the key that these fields have.
    pub(crate) fn is_ambiguous(&self, fields: &dyn Fields) -> Result<bool> {
        let Some(template) = self.template().filter(|_| self.can_be_ambiguous()) else {
            return Ok(false);
        };
        Ok(self.value(fields)?.as_text().is_some_and(|key| template.is_ambiguous(key)))
    }
}
