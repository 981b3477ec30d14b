//! The conditions that a handle offers. Each agrees with what a read of the field would give.

use std::marker::PhantomData;

use super::kind::{Container, Measured, Optional, Ordered, Prefixed};
use super::role::Stored;
use super::{Arg, Comparable, Comparator, Condition, Operand, Path, RawPath, Test, evaluate};
use crate::error::Result;
use crate::value::{AttributeType, Codec, Number, Value};

fn compare(path: RawPath, comparator: Comparator, other: Result<Arg>) -> Result<Test> {
    let other = other?;
    Ok(Test::reading(path, true, |left| match &other {
        Arg::Path(right) => Test::reading(right.clone(), true, |right| {
            Test::Compare(left.clone(), comparator, right).folded()
        }),
        literal => Test::Compare(left, comparator, literal.clone()).folded(),
    }))
}

macro_rules! comparisons {
    ($($(#[$doc:meta])* $method:ident: $comparator:ident $(, $ability:ident)?;)*) => {$(
        $(#[$doc])*
        pub fn $method(self, other: impl Comparable<E, T, C>) -> Condition<E>
        where
            R: Stored,
            $(C::Kind: $ability,)?
        {
            let other = other.into_arg(&self.raw, !matches!(Comparator::$comparator, Comparator::Eq | Comparator::Ne));
            Condition::new(compare(self.raw, Comparator::$comparator, other))
        }
    )*};
}

impl<E, T, C: Codec<T>, R, P> Path<E, T, C, R, P> {
    comparisons! {
        /// Equals a value or another field.
        eq: Eq;
        /// Differs from a value or another field. `None` differs from every value.
        ne: Ne;
        /// Is less than a value or another field. False for `None`.
        lt: Lt, Ordered;
        /// Is at most a value or another field. False for `None`.
        le: Le, Ordered;
        /// Is greater than a value or another field. False for `None`.
        gt: Gt, Ordered;
        /// Is at least a value or another field. False for `None`.
        ge: Ge, Ordered;
    }

    fn test<L>(self, literals: Result<L>, test: impl Fn(Arg, &L) -> Test) -> Condition<E> {
        Condition::new(
            literals
                .map(|literals| Test::reading(self.raw, true, |arg| test(arg, &literals).folded())),
        )
    }

    /// Lies between two values, both included. False if `low` is above `high`.
    pub fn between(self, low: impl Operand<T>, high: impl Operand<T>) -> Condition<E>
    where
        R: Stored,
        C::Kind: Ordered,
    {
        let end = |value: T| self.raw.operand::<T, C>(&value, true).map(Arg::Literal);
        let ends = end(low.into_value()).and_then(|low| Ok((low, end(high.into_value())?)));
        self.test(ends, |arg, (low, high)| Test::Between(arg, low.clone(), high.clone()))
    }

    /// Equals one of any number of values. False if there are none.
    pub fn is_in(self, values: impl IntoIterator<Item: Operand<T>>) -> Condition<E>
    where
        R: Stored,
    {
        let values: Result<Vec<Value>> = values
            .into_iter()
            .map(|value| self.raw.encode::<T, C>(&value.into_value(), 0))
            .collect();
        // One order whatever the source, so that equal filters accept each other's cursors.
        let values = values.map(|mut values| {
            values.sort_by_cached_key(crate::value::dynamic::identity);
            values
        });
        self.test(values, |arg, values| Test::In(arg, values.clone()))
    }

    /// Starts with some text or bytes.
    pub fn begins_with(self, prefix: impl Operand<T>) -> Condition<E>
    where
        R: Stored,
        C::Kind: Prefixed,
    {
        let prefix = self.raw.literal::<T, C>(&prefix.into_value());
        self.test(prefix, |arg, prefix| Test::BeginsWith(arg, prefix.clone()))
    }

    /// Holds a substring, a list element or a set member.
    pub fn contains(self, part: impl Operand<<C::Kind as Container>::Element>) -> Condition<E>
    where
        R: Stored,
        C::Kind: Container,
    {
        let part = self.raw.literal::<_, <C::Kind as Container>::Codec>(&part.into_value());
        self.test(part, |arg, part| Test::Contains(arg, part.clone()))
    }

    /// The opposite of [`contains`](Self::contains), so true for `None` and an empty set.
    pub fn not_contains(self, part: impl Operand<<C::Kind as Container>::Element>) -> Condition<E>
    where
        R: Stored,
        C::Kind: Container,
    {
        !self.contains(part)
    }

    /// The attribute is stored, even as NULL. Defaults play no part.
    pub fn exists(self) -> Condition<E>
    where
        R: Stored,
    {
        Condition::new(Test::reading(self.raw, false, |arg| Test::Exists(arg, true).folded()))
    }

    /// The attribute is not stored. Defaults play no part.
    pub fn not_exists(self) -> Condition<E>
    where
        R: Stored,
    {
        !self.exists()
    }

    /// The attribute is stored with this type.
    pub fn has_type(self, attribute_type: AttributeType) -> Condition<E>
    where
        R: Stored,
    {
        Condition::new(Test::reading(self.raw, false, |arg| Test::Is(arg, attribute_type).folded()))
    }

    /// Reads as `None`: the attribute is missing or NULL.
    pub fn is_none(self) -> Condition<E>
    where
        R: Stored,
        C::Kind: Optional,
    {
        let is_none = |arg: Arg| {
            Test::Exists(arg.clone(), false)
                .folded()
                .or(Test::Is(arg, AttributeType::Null).folded())
        };
        Condition::new(Test::reading(self.raw, true, is_none))
    }

    /// Reads as `Some`.
    pub fn is_some(self) -> Condition<E>
    where
        R: Stored,
        C::Kind: Optional,
    {
        !self.is_none()
    }

    /// The number of elements, entries or bytes; for text, of UTF-16 code units.
    pub fn size(self) -> Size<E>
    where
        R: Stored,
        C::Kind: Measured,
    {
        Size { path: self.raw, is_set: C::FORM.omissible && !C::FORM.optional, entity: PhantomData }
    }
}

/// The size of a field, to compare with a number.
#[must_use]
pub struct Size<E> {
    path: RawPath,
    is_set: bool,
    entity: PhantomData<fn() -> E>,
}

macro_rules! size_comparisons {
    ($($(#[$doc:meta])* $method:ident: $comparator:ident;)*) => {$(
        $(#[$doc])*
        pub fn $method(self, size: usize) -> Condition<E> {
            self.test(&|arg| Test::Compare(arg, Comparator::$comparator, count(size)))
        }
    )*};
}

fn count(size: usize) -> Arg {
    Arg::number(Number::from(size as u64))
}

impl<E> Size<E> {
    size_comparisons! {
        /// Is exactly `size`.
        eq: Eq;
        /// Is not `size`.
        ne: Ne;
        /// Is less than `size`.
        lt: Lt;
        /// Is at most `size`.
        le: Le;
        /// Is greater than `size`.
        gt: Gt;
        /// Is at least `size`.
        ge: Ge;
    }

    /// Lies between two sizes, both included.
    pub fn between(self, low: usize, high: usize) -> Condition<E> {
        self.test(&|arg| Test::Between(arg, count(low), count(high)))
    }

    fn test(self, test: &dyn Fn(Arg) -> Test) -> Condition<E> {
        let is_set = self.is_set;
        let of = |arg| match arg {
            Arg::Path(path) => Arg::Size(Box::new(path)),
            Arg::Literal(literal) => evaluate::size(&literal.value()).map_or(Arg::Absent, count),
            other => other,
        };
        // An empty set's stored form is NULL, whose size DynamoDB does not know to be 0.
        let path = self.path.clone();
        let stored = Test::reading(self.path, true, |arg| test(of(arg)).folded());
        if !is_set {
            return Condition::new(stored);
        }
        let is_empty = Test::reading(path, true, |arg| Test::Is(arg, AttributeType::Null).folded());
        Condition::new(is_empty.branch(test(count(0)).folded(), stored))
    }
}

impl<E> Clone for Size<E> {
    fn clone(&self) -> Self {
        Self { path: self.path.clone(), ..*self }
    }
}

impl<E> std::fmt::Debug for Size<E> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Size").field(&self.path.attribute()).finish()
    }
}
