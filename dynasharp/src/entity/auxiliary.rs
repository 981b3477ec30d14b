//! Items that we keep beside the entities: claims, receipts and leases. docs/stored-format.md has their form.

use sha2::{Digest, Sha256};

use super::{EntityMeta, Envelope};
use crate::error::{Error, ErrorKind, Result};
use crate::key::{Case, Format, Input, KeyAttribute, KeyForm, PrimaryKey};
use crate::value::{AttributeType, Attributes, Class, Value};

/// What both of their keys start with. No escaped value has a `$` before a letter.
const PREFIX: &str = "$dynasharp#";
/// The attribute that holds their kind, and their value in an entity's discriminator.
pub(crate) const KIND: &str = "$dynasharp";
/// An index may use either key as its sort key.
const MAX_KEY: usize = 1024;

/// Where a table's auxiliary items are kept.
pub(crate) struct Site {
    /// Untyped metadata with the key's names.
    pub(crate) keys: &'static EntityMeta,
    /// The name of the table that they serve, if they are not in it.
    pub(crate) serves: Option<String>,
    /// The discriminator's attribute of the entities beside them.
    pub(crate) discriminator: Option<&'static str>,
}

impl Site {
    pub(crate) fn key(&self, kind: &str, name: &str) -> Result<PrimaryKey> {
        let table = self.serves.as_deref().unwrap_or_default();
        let mut text = format!("{PREFIX}{kind}#{table}#{name}");
        if text.len() > MAX_KEY {
            let hash = base64_simd::URL_SAFE_NO_PAD.encode_to_string(Sha256::digest(name));
            text = format!("{PREFIX}long-{kind}#{table}#{hash}");
        }
        let key = self.keys.table_keys().map(|key| (key.name.to_owned(), Value::S(text.clone())));
        self.keys.stored_key(&key.collect())
    }

    /// What every item of this kind has beside its key.
    pub(crate) fn marks(&self, kind: &str) -> impl Iterator<Item = (&'static str, Value)> + use<> {
        let discriminator = self.discriminator.map(|name| (name, Value::S(KIND.to_owned())));
        std::iter::once((KIND, Value::S(kind.to_owned()))).chain(discriminator)
    }
}

fn can_be_any_text(input: &Input) -> bool {
    matches!(input.form.class, Class::Text | Class::Other) && input.form.subset.is_none()
}

impl KeyAttribute {
    fn can_start_with_prefix(&self) -> bool {
        let template = match self.form {
            KeyForm::Plain(input) => return can_be_any_text(input),
            KeyForm::Template(template) => template,
            KeyForm::Untyped => return true,
        };
        let (start, _) = template.leading_literal();
        match template.slots().next() {
            _ if start.starts_with(PREFIX) => true,
            Some(slot) if start.is_empty() => {
                let is_escaped = template.escapes
                    && template.delimiter == b'#'
                    && slot.format != Format::Raw
                    && !template.is_bare();
                can_be_any_text(slot.input) && !is_escaped && template.case != Case::Upper
            }
            slot => slot.is_some() && PREFIX.starts_with(&*start),
        }
    }
}

/// The error for a table that cannot hold auxiliary items.
pub(crate) fn no_room(reason: &str) -> Error {
    let message = format!(
        "claims, receipts and leases cannot live in this table, since {reason}; keep them in another with `table.auxiliary_table(other)`"
    );
    Error::new(ErrorKind::SchemaConflict, message)
}

impl EntityMeta {
    /// Whether only its mark would tell an auxiliary item from the entity's.
    pub(crate) fn could_pass_for_auxiliary(&self) -> bool {
        self.discriminator.is_none() && self.table_keys().all(KeyAttribute::can_start_with_prefix)
    }

    /// Fails unless auxiliary items can live beside the entity's.
    pub(crate) fn check_room(&self) -> Result<()> {
        let reason = if self.is_untyped() {
            return Ok(());
        } else if self.table_keys().any(|key| key.attribute_type() != Some(AttributeType::S)) {
            "its keys are not text"
        } else if self.could_pass_for_auxiliary() {
            "the entity's keys can be any text, and it has no `discriminator`"
        } else {
            return Ok(());
        };
        Err(no_room(reason).in_entity(self.name))
    }

    /// Fails if an entity's write would touch an auxiliary item, or take its place.
    #[inline(always)]
    pub(crate) fn check_unreserved(&self, key: &[u8]) -> Result<()> {
        let first = key.get(self.partition.name.len() + r#"{"":{"S":""#.len());
        if first == Some(&b'$') { self.check_prefix(key) } else { Ok(()) }
    }

    #[cold]
    fn check_prefix(&self, key: &[u8]) -> Result<()> {
        if self.is_untyped() || !PrimaryKey::attributes_of(key).values().all(has_prefix) {
            return Ok(());
        }
        let message = format!("keys that start with `{PREFIX}` are kept for claims and receipts");
        Err(Error::value(message).in_field(self.partition.name))
    }

    pub(crate) fn is_auxiliary(&self, item: &Attributes) -> bool {
        is_marked(item, self.partition.name)
    }
}

pub(crate) fn is_marked(item: &Attributes, partition_key: &str) -> bool {
    item.contains_key(KIND) && item.get(partition_key).is_some_and(has_prefix)
}

fn has_prefix(key: &Value) -> bool {
    key.as_s().is_ok_and(|text| text.starts_with(PREFIX))
}

impl Envelope<'_> {
    /// Whether the item is auxiliary, though an index or a stream may show only its key.
    pub(super) fn is_auxiliary(&self, meta: &EntityMeta) -> Result<bool> {
        if meta.is_untyped()
            || !self.text(meta.partition.name)?.is_some_and(|key| key.starts_with(PREFIX))
        {
            return Ok(false);
        }
        Ok(self.find(KIND)?.is_some() || !meta.could_pass_for_auxiliary())
    }
}
