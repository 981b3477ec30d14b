//! Sources decoded one by one, for making keys where no whole entity is at hand.

use std::any::Any;

use smallvec::SmallVec;

use super::{EntityMeta, Source};
use crate::error::{Error, Result};
use crate::key::{Fields, KeyForm, PrimaryKey};
use crate::value::{Attributes, Decoder, Literal, Value};

pub(super) fn lacks_key(field: &str) -> Error {
    Error::decode("the item lacks the key that holds this field").in_field(field)
}

/// The positions of the set bits.
pub(crate) fn bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lowest
    })
}

#[derive(Default)]
pub(crate) struct Loaded {
    values: SmallVec<[(usize, Box<dyn Any>); 3]>,
}

impl Fields for Loaded {
    fn source(&self, index: usize) -> Option<&dyn Any> {
        self.values.iter().find(|(source, _)| *source == index).map(|(_, value)| &**value)
    }
}

impl Loaded {
    pub(crate) fn from_item(meta: &EntityMeta, sources: u64, item: &Attributes) -> Result<Self> {
        let mut loaded = Self::default();
        bits(sources).try_for_each(|source| loaded.load_stored(meta, source, item).map(drop))?;
        Ok(loaded)
    }

    pub(crate) fn known(&self) -> u64 {
        self.values.iter().fold(0, |mask, (source, _)| mask | 1 << source)
    }

    fn insert(&mut self, source: usize, value: Box<dyn Any>) {
        self.values.push((source, value));
    }

    /// Loads a source from its attribute, or from the lack of one.
    fn load(&mut self, meta: &EntityMeta, source: usize, value: Option<&Value>) -> Result<()> {
        self.decode(meta, source, value.map(Decoder::value))
    }

    #[cfg(feature = "cli")]
    pub(crate) fn load_scalar(
        &mut self,
        meta: &EntityMeta,
        source: usize,
        value: crate::value::Scalar<'_>,
    ) -> Result<()> {
        meta.sources[source].codec.load_scalar(value).map(|value| self.insert(source, value))
    }

    pub(crate) fn load_literal(
        &mut self,
        meta: &EntityMeta,
        source: usize,
        value: Option<&Literal>,
    ) -> Result<()> {
        match value {
            Some(value) => value.decode(|input| self.decode(meta, source, Some(input))),
            None => self.decode(meta, source, None),
        }
    }

    pub(super) fn decode(
        &mut self,
        meta: &EntityMeta,
        source: usize,
        input: Option<Decoder<'_>>,
    ) -> Result<()> {
        meta.sources[source].codec.load(input).map(|value| self.insert(source, value))
    }

    /// Loads a source that the table key holds exactly.
    pub(crate) fn load_from_key(
        &mut self,
        meta: &EntityMeta,
        source: usize,
        key: &PrimaryKey,
    ) -> Result<()> {
        let Source { field, codec } = meta.sources[source];
        let key = PrimaryKey::decoder(&key.0);
        let value = match meta
            .homes_of(source)
            .next()
            .filter(|(name, ..)| meta.table_key_named(name).is_some())
        {
            Some((name, template, segment)) => {
                let mut text = key.find(name)?.ok_or_else(|| lacks_key(field.name))?;
                codec.load_scalar(template.parse(&text.string()?, segment)?)
            }
            None => codec.load(key.find(field.name)?),
        };
        value.map(|value| self.insert(source, value))
    }

    /// Loads a source from an item, and gives the names of the attributes that this depended on.
    pub(crate) fn load_stored(
        &mut self,
        meta: &EntityMeta,
        source: usize,
        item: &Attributes,
    ) -> Result<Vec<&'static str>> {
        let field = meta.sources[source].field;
        let stored = field.stored(item).filter(|_| !field.key_only);
        if stored.is_none() && (field.key_only || meta.exact_key_sources() & 1 << source != 0) {
            for (name, template, segment) in meta.homes_of(source) {
                if let Some(Value::S(key)) = item.get(name) {
                    self.insert(
                        source,
                        meta.sources[source].codec.load_scalar(template.parse(key, segment)?)?,
                    );
                    return Ok(vec![name]);
                }
            }
            return Err(lacks_key(field.name));
        }
        self.load(meta, source, stored).map(|()| field.names().collect())
    }
}

impl EntityMeta {
    /// The stored names and forms of some sources.
    pub(crate) fn literals(
        &self,
        sources: u64,
        fields: &dyn Fields,
    ) -> Result<Vec<(&'static str, Literal)>> {
        let literal = |at| {
            let value = fields.source(at).ok_or_else(|| Error::request("the key lacks a field"))?;
            Ok((self.sources[at].field.name, self.sources[at].codec.store(value)?.into()))
        };
        bits(sources).map(literal).collect()
    }

    /// The sources that the table key holds without loss.
    pub(crate) fn exact_key_sources(&self) -> u64 {
        let whole = |input: &crate::key::Input| input.field.map_or(0, |source| 1 << source);
        self.table_keys().fold(0, |mask, key| match key.form {
            KeyForm::Plain(input) => mask | whole(input),
            KeyForm::Template(template) => template
                .slots()
                .filter(|slot| slot.format.is_lossless() && template.is_exact())
                .fold(mask, |mask, slot| mask | whole(slot.input)),
            KeyForm::Untyped => mask,
        })
    }
}
