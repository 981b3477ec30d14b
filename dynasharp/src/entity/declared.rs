//! The rules that an entity declares: unique values, validators and immutable fields.

use std::any::Any;

use super::{EntityMeta, Loaded};
use crate::error::{BoxError, Error, ErrorKind, Result};
use crate::key::{Fields, Input, KeyAttribute};
use crate::value::{Attributes, Decoder, ErasedField, FieldMeta, Scalar, Value};

pub struct Rules {
    pub uniques: &'static [&'static UniqueMeta],
    pub fields: &'static [FieldRule],
    /// The entity's own validator, on a whole item.
    pub validate: Option<fn(&Attributes) -> Result<()>>,
}

pub struct UniqueMeta {
    pub name: &'static str,
    /// A template. No two items may render the same text.
    pub key: &'static KeyAttribute,
}

pub type Validator = fn(&dyn Any) -> Result<()>;

pub struct FieldRule {
    pub field: &'static FieldMeta,
    pub codec: &'static dyn ErasedField,
    pub is_immutable: bool,
    pub validate: Option<Validator>,
}

/// A validator's verdict on a field, or with `None` on the whole entity.
pub fn validated<E: Into<BoxError>>(verdict: Result<(), E>, field: Option<&str>) -> Result<()> {
    verdict.map_err(|cause| {
        let error =
            Error::new(ErrorKind::Invalid, "the validator refused it: see the error's source");
        field.into_iter().fold(error.with_source(cause), Error::in_field)
    })
}

impl Rules {
    pub const NONE: Self = Self { uniques: &[], fields: &[], validate: None };

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.uniques.is_empty() && self.fields.is_empty() && self.validate.is_none()
    }

    /// The sources that unique values are made from.
    pub(crate) fn unique_sources(&self) -> u64 {
        self.uniques.iter().fold(0, |mask, unique| mask | unique.key.sources)
    }
}

impl UniqueMeta {
    /// Whether an item can be without a value.
    pub(crate) fn is_sparse(&self) -> bool {
        self.key.inputs().any(|input| input.form.optional)
    }

    /// The text of these values, unless one is `None`.
    pub(crate) fn text_from<'a>(
        &self,
        mut value_of: impl FnMut(&'static Input) -> Result<Scalar<'a>>,
    ) -> Result<Option<String>> {
        for input in self.key.inputs().filter(|input| input.form.optional) {
            if value_of(input)? == Scalar::Absent {
                return Ok(None);
            }
        }
        let mut text = String::new();
        self.key.template().map_or(Ok(()), |template| template.render(value_of, &mut text))?;
        Ok(Some(text))
    }

    /// The text that a stored item has.
    pub(crate) fn text_in(&self, meta: &EntityMeta, item: &Attributes) -> Result<Option<String>> {
        let fields = Loaded::from_item(meta, self.key.sources, item)?;
        self.text_from(|input| input.read(&fields))
    }
}

impl FieldRule {
    /// Validates what a stored value, or the lack of one, reads as.
    pub(crate) fn check(&self, stored: Option<&Value>) -> Result<()> {
        self.validate
            .map_or(Ok(()), |validate| validate(&*self.codec.load(stored.map(Decoder::value))?))
    }

    /// Whether two stored values read as equal ones.
    pub(crate) fn reads_alike(&self, a: Option<&Value>, b: Option<&Value>) -> Result<bool> {
        let ours = |stored: Option<&Value>| {
            self.codec.store(&*self.codec.load(stored.map(Decoder::value))?)
        };
        Ok((self.field.shape)().same(&ours(a)?, &ours(b)?))
    }
}

impl EntityMeta {
    /// Runs every validator on a stored item.
    pub(crate) fn validate(&self, item: &Attributes) -> Result<()> {
        for rule in self.rules.fields {
            match (self.source_of(rule.field.name).filter(|_| rule.field.key_only), rule.validate) {
                (Some(source), Some(validate)) => Loaded::from_item(self, 1 << source, item)?
                    .source(source)
                    .map_or(Ok(()), validate)?,
                _ => rule.check(rule.field.stored(item))?,
            }
        }
        self.rules.validate.map_or(Ok(()), |validate| validate(item))
    }
}

/// What an entity declares that a batch could not keep, as types. These appear in compiler errors, and
/// in the bounds of generic functions that write batches.
///
/// ```
/// use dynasharp::declared::BatchPut;
/// use dynasharp::prelude::*;
///
/// async fn load<E>(table: &Table, all: &[E]) -> dynasharp::Result<()>
/// where
///     E: DynamoEntity<Version = (), Declared: BatchPut> + Sync,
/// {
///     table.batch_write().put_all::<&E>(all).send().await
/// }
/// ```
pub mod markers {
    /// Neither a `unique` constraint nor an `immutable` field.
    #[derive(Debug)]
    pub struct Nothing;

    /// An `immutable` field.
    #[derive(Debug)]
    pub struct Immutable;

    /// A `unique` constraint.
    #[derive(Debug)]
    pub struct Unique;

    /// What a batch can put.
    #[diagnostic::on_unimplemented(
        message = "a batch cannot keep this entity's `unique` constraints or `immutable` fields",
        label = "a batch overwrites with no condition",
        note = "use `create` or `put`, or several of them in `transact_write`"
    )]
    pub trait BatchPut {}
    #[diagnostic::do_not_recommend]
    impl BatchPut for Nothing {}

    /// What a batch can delete.
    #[diagnostic::on_unimplemented(
        message = "a batch cannot release this entity's `unique` values",
        label = "a batch deletes without seeing the item",
        note = "use `delete`, `transact_write`, or `delete_all` on a query"
    )]
    pub trait BatchDelete {}
    #[diagnostic::do_not_recommend]
    impl BatchDelete for Nothing {}
    #[diagnostic::do_not_recommend]
    impl BatchDelete for Immutable {}
}
