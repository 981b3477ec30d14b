//! Whether an item's keys are an entity's, and what its fields render.

use super::{Derived, EntityMeta, Envelope, Loaded};
use crate::error::{Details, Error, Result};
use crate::key::{Expected, Fields, Input, KeyAttribute, KeyForm, KeyValue, Parts, Template};
use crate::value::{Builtin, Class, Codec, Scalar, Spellings};

#[cfg_attr(not(debug_assertions), inline(always))]
fn renders(template: &Template, fields: &dyn Fields, stored: Option<&str>) -> bool {
    let mut expected = Expected(stored);
    template.render_fields(fields, &mut expected).is_ok() && matches!(expected.0, Some(""))
}

impl Envelope<'_> {
    /// Fails unless the item's table key is what the decoded fields render.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn verify(&mut self, meta: &EntityMeta, fields: &dyn Fields) -> Result<()> {
        self.verify_key(0, meta.partition, fields)?;
        if let Some(sort) = meta.sort {
            self.verify_key(1, sort, fields)?;
        }
        if let Some(index) = self.index {
            self.has_fresh_keys = self.are_fresh(meta, index, fields).unwrap_or(false);
        }
        Ok(())
    }

    /// As [`verify`](Self::verify), for a projection, which is sure to have only the plain keys' fields.
    #[inline(always)]
    pub fn verify_plain(&self, meta: &EntityMeta) -> Result<()> {
        for (slot, key) in meta.table_keys().enumerate() {
            if let KeyForm::Plain(input @ Input { field: Some(source), .. }) = key.form
                && input.form.can_be_misspelled()
            {
                let mut fields = Loaded::default();
                fields.decode(meta, *source, self.find(key.name)?)?;
                self.verify_key(slot, key, &fields)?;
            }
        }
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn verify_key(&self, slot: usize, key: &KeyAttribute, fields: &dyn Fields) -> Result<()> {
        let is_ours = match key.form {
            KeyForm::Template(template) => {
                renders(template, fields, self.text_in(Some(slot), key.name)?.as_deref())
            }
            KeyForm::Plain(input) if input.form.can_be_misspelled() => {
                self.holds(slot, key, input.read(fields)?)?
            }
            _ => true,
        };
        if is_ours || self.trust.key_spelling { Ok(()) } else { Err(self.misspelled(key, fields)) }
    }

    fn holds(&self, slot: usize, key: &KeyAttribute, value: Scalar<'_>) -> Result<bool> {
        let text = || self.text_in(Some(slot), key.name);
        Ok(match value {
            Scalar::Text(ours) => text()? == Some(ours),
            Scalar::Time(moment, style) => text()?.as_deref() == Some(moment.text(style)?.as_str()),
            _ => {
                let stored = self
                    .find(key.name)?
                    .map(|mut stored| Builtin::decode(&mut stored))
                    .transpose()?;
                stored.as_ref().map(KeyValue::from_value).transpose()?
                    == Some(KeyValue::new(value)?)
            }
        })
    }

    #[cold]
    fn misspelled(&self, key: &KeyAttribute, fields: &dyn Fields) -> Error {
        let stored = self.text(key.name).ok().flatten().unwrap_or_default();
        let options = key.options_for(&stored, fields);
        let source = key.template().map_or(key.name, |template| template.text);
        let message = format!(
            "the stored key is not what `{source}` renders from the fields, so a put would make a second item; if other code wrote it, declare {options}, or read it with `any_key_spelling()`"
        );
        Error::decode(message).in_field(key.name).with(Details::Misspelled)
    }

    fn are_fresh(&self, meta: &EntityMeta, index: &str, fields: &dyn Fields) -> Result<bool> {
        for key in meta.derived_keys.iter().filter(|key| key.serves(index)) {
            let Derived::Rendered(ours) = key.derive(fields, u64::MAX)? else { return Ok(false) };
            let stored = self.text(key.name)?;
            if !ours.template().is_some_and(|template| renders(template, fields, stored.as_deref()))
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether the item's table key was made from these values, where others could give it too.
    #[inline(always)]
    pub(crate) fn has_parts(&self, meta: &EntityMeta, parts: Option<&Parts>) -> Result<bool> {
        parts.map_or(Ok(true), |parts| Ok(meta.has_parts(&self.attributes()?, parts)))
    }

    fn has_keys(&self, meta: &EntityMeta, fits: impl Fn(&Template, &str) -> bool) -> Result<bool> {
        for key in meta.table_keys() {
            if let Some(template) = key.template()
                && !self.text(key.name)?.is_some_and(|stored| fits(template, &stored))
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(crate) fn belongs_to(&self, meta: &EntityMeta) -> Result<bool> {
        Ok(self.has_keys(meta, Template::has_shape)? && self.discriminates(meta)? != Some(false))
    }

    /// Whether an item is the entity's, though a value in its key holds the delimiter.
    pub(super) fn belongs_despite_shape(&self, meta: &EntityMeta) -> Result<bool> {
        if let Some((name, own)) = meta.discriminator
            && let Some(found) = self.text(name)?
        {
            return Ok(found == own && self.has_keys(meta, Template::could_hold)?);
        }
        if !meta.can_be_ambiguous()
            || !self.has_keys(meta, |template, key| template.contents(key).is_some())?
        {
            return Ok(false);
        }
        let is_trusted =
            self.trust.key_shape || self.trust.lacks_attributes && meta.has_unescaped_keys();
        if is_trusted || meta.discriminator.is_some() || !meta.can_be_told() {
            return Ok(is_trusted);
        }
        // Another entity's key may go on where ours ends, so the attributes must bear it out.
        let item = self.attributes()?;
        let fields = Loaded::from_item(meta, meta.table_key_sources(), &item);
        if self.trust.lacks_attributes && !meta.has_telling_fields(&item) {
            let message = "the index lacks the attributes that tell this item from another entity's with a longer key; project them, or accept that with `trust_key_shape()`";
            return Err(Error::decode(message).in_entity(meta.name));
        }
        Ok(meta.has_telling_fields(&item)
            && fields.is_ok_and(|fields| {
                self.has_keys(meta, |template, key| renders(template, &fields, Some(key)))
                    .unwrap_or(false)
            }))
    }
}

impl KeyAttribute {
    /// The options that could make these fields render a stored key that they do not.
    pub(crate) fn options_for(&self, stored: &str, fields: &dyn Fields) -> String {
        let ours = self.value(fields).ok();
        let ours = ours.as_ref().and_then(KeyValue::as_text).unwrap_or_default();
        let for_value = |input: &Input| match (input.form.class, input.form.spellings) {
            (Class::Time(_), _) => {
                Some("`time_format`, `with = ShortestTime` or `with = GroupedTime`")
            }
            (_, Spellings::Few(_))
                if input.form.subset == Some("S uuid") && stored.contains(char::is_uppercase) =>
            {
                Some("`with = UpperUuid`")
            }
            (_, Spellings::Few(_)) if input.form.subset.is_none() => {
                Some("the stored variant's name with `rename`")
            }
            _ => None,
        };
        let for_template = self.template().map(|template| match stored {
            _ if stored == ours.to_lowercase() => "`key_case = \"lower\"`",
            _ if stored == ours.to_uppercase() && !template.text.contains(char::is_uppercase) => {
                "`key_case = \"upper\"`"
            }
            _ => "`escape_keys = false`, `key_case` or the `raw` format",
        });
        let mut options: Vec<_> = self.inputs().filter_map(for_value).chain(for_template).collect();
        options.dedup();
        if options.is_empty() {
            "a converter that keeps the stored form".to_owned()
        } else {
            options.join(", or ")
        }
    }
}
