//! The public face of the condition tree.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use super::{Renderer, Test};
use crate::error::{Error, Result};
use crate::value::{Attributes, Encoder, json};

/// More than DynamoDB's 300 operators can hold.
const MAX_DEPTH: u8 = 160;

/// A condition for a write, or a filter for a read, on the entity `E`.
///
/// Handles make them, as in `Order::TOTAL_CENTS.lt(100)`. Negate one with `!`.
#[must_use]
pub struct Condition<E> {
    pub(crate) test: Test,
    depth: u8,
    entity: PhantomData<fn() -> E>,
}

impl<E> Condition<E> {
    pub(crate) fn new(test: impl Into<Test>) -> Self {
        Self { test: test.into(), depth: 0, entity: PhantomData }
    }

    /// `is_joined` tells the tests that a join of this kind continues.
    fn join(self, other: Self, join: fn(Test, Test) -> Test, is_joined: fn(&Test) -> bool) -> Self {
        let adds_a_level = self.test.constant().or(other.test.constant()).is_none();
        let depth = |part: &Self| part.depth + u8::from(adds_a_level && !is_joined(&part.test));
        Self::nested(depth(&self).max(depth(&other)), join(self.test, other.test))
    }

    /// Every walk of the tree recurses, its drop too, so no deeper one is ever made.
    fn nested(depth: u8, test: Test) -> Self {
        match test {
            Test::Always(_) | Test::Invalid(_) => Self::new(test),
            _ if depth > MAX_DEPTH => Self::new(Err(Error::request(format!(
                "the condition is nested over {MAX_DEPTH} levels deep"
            )))),
            _ => Self { test, depth, entity: PhantomData },
        }
    }

    /// Both hold.
    pub fn and(self, other: Self) -> Self {
        self.join(other, Test::and, |test| matches!(test, Test::All(_)))
    }

    /// At least one holds.
    pub fn or(self, other: Self) -> Self {
        self.join(other, Test::or, |test| matches!(test, Test::Any(_)))
    }

    /// Every one holds. True if there are none.
    pub fn all(conditions: impl IntoIterator<Item = Self>) -> Self {
        conditions.into_iter().reduce(Self::and).unwrap_or(Self::new(Test::TRUE))
    }

    /// At least one holds. False if there are none.
    pub fn any(conditions: impl IntoIterator<Item = Self>) -> Self {
        conditions.into_iter().reduce(Self::or).unwrap_or(Self::new(Test::Always(false)))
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
        let depth = if let Test::Not(_) = self.test {
            self.depth.saturating_sub(1)
        } else {
            self.depth + 1
        };
        Self::nested(depth, self.test.negated())
    }
}

impl<E> Clone for Condition<E> {
    fn clone(&self) -> Self {
        Self::nested(self.depth, self.test.clone())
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
