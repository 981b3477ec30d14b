//! The public face of the condition tree.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use super::{Renderer, Test};
use crate::error::Result;
use crate::value::{Attributes, Encoder, json};

/// A condition for a write, or a filter for a read, on the entity `E`.
///
/// Handles make them, as in `Order::TOTAL_CENTS.lt(100)`. Negate one with `!`.
#[must_use]
pub struct Condition<E> {
    pub(crate) test: Test,
    entity: PhantomData<fn() -> E>,
}

impl<E> Condition<E> {
    pub(crate) fn new(test: impl Into<Test>) -> Self {
        Self { test: test.into(), entity: PhantomData }
    }

    /// Both hold.
    pub fn and(self, other: Self) -> Self {
        Self::new(self.test.and(other.test))
    }

    /// At least one holds.
    pub fn or(self, other: Self) -> Self {
        Self::new(self.test.or(other.test))
    }

    /// Every one holds. True if there are none.
    pub fn all(conditions: impl IntoIterator<Item = Self>) -> Self {
        Self::new(Test::all(conditions.into_iter().map(|condition| condition.test)))
    }

    /// At least one holds. False if there are none.
    pub fn any(conditions: impl IntoIterator<Item = Self>) -> Self {
        Self::new(Test::any(conditions.into_iter().map(|condition| condition.test)))
    }

    /// The condition in DynamoDB's syntax. The text is empty if it always holds.
    ///
    /// # Errors
    ///
    /// If DynamoDB could not hold one of the values.
    pub fn to_expression(&self) -> Result<Expression> {
        let (mut text, mut renderer) = (Vec::new(), Renderer::new());
        self.test.check_operators()?;
        renderer.conjunction(&[&self.test], &mut text)?;
        let names = renderer.names().iter().enumerate();
        let values = renderer.values().iter().enumerate().map(|(number, value)| {
            Ok((format!(":{number}"), Encoder::to_value(1, |out| value.encode(out))?))
        });
        Ok(Expression {
            text: json::into_text(text),
            names: names.map(|(number, name)| (format!("#{number}"), (*name).to_owned())).collect(),
            values: values.collect::<Result<_>>()?,
        })
    }
}

impl<E> std::ops::Not for Condition<E> {
    type Output = Self;

    fn not(self) -> Self {
        Self::new(self.test.negated())
    }
}

impl<E> Clone for Condition<E> {
    fn clone(&self) -> Self {
        Self::new(self.test.clone())
    }
}

impl<E> fmt::Debug for Condition<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Condition")
            .field(&self.to_expression().map(|expression| expression.text))
            .finish()
    }
}

/// An expression with its placeholders. It displays as its text.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Expression {
    /// The text, such as `#0 < :0`.
    pub text: String,
    /// The attribute name for each `#` placeholder.
    pub names: BTreeMap<String, String>,
    /// The value for each `:` placeholder.
    pub values: Attributes,
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
