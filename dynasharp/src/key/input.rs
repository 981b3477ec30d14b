//! The values that keys are made from.

use std::any::Any;

use crate::error::{Error, Result};
use crate::value::{Form, Moment, Scalar, Value};

/// Typed access to an entity's *sources*: the fields that keys, stamps and versions read.
pub trait Fields {
    fn source(&self, index: usize) -> Option<&dyn Any>;

    /// An attribute of an untyped item.
    fn attribute(&self, _name: &str) -> Option<&Value> {
        None
    }
}

impl dyn Fields + '_ {
    #[inline(always)]
    pub fn get<T: Any>(&self, index: usize) -> Result<&T> {
        let field = self.source(index).and_then(|field| field.downcast_ref());
        field.ok_or_else(|| Error::request("a key needs a field that is not at hand"))
    }
}

/// A field, a nested field, or a function of fields.
pub struct Input {
    /// As a template spells it.
    pub name: &'static str,
    pub form: Form,
    /// The sources that it reads, one bit each.
    pub sources: u64,
    /// The source that it is, if it is a whole field.
    pub field: Option<usize>,
    pub get: for<'a> fn(&'a dyn Fields) -> Result<Scalar<'a>>,
    /// For a stamp with a converter, its stored form at a moment.
    pub at: Option<fn(Moment) -> Result<Scalar<'static>>>,
}

impl Input {
    /// The sources that decide whether it has a value.
    pub const fn sources_if_optional(&self) -> u64 {
        if self.form.optional { self.sources } else { 0 }
    }
    #[inline(always)]
    pub(crate) fn read<'a>(&self, fields: &'a dyn Fields) -> Result<Scalar<'a>> {
        (self.get)(fields).map_err(|error| error.in_field(self.name))
    }
}
