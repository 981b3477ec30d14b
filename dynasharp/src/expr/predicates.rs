//! The conditions that a handle offers. Each agrees with what a read of the field would give.

use std::marker::PhantomData;

use super::kind::{Container, Measured, Optional, Ordered, Prefixed};
use super::role::Stored;
use super::{Arg, Comparable, Comparator, Condition, Operand, Path, RawPath, Test};
use crate::error::Result;
use crate::value::dynamic::equal;
use crate::value::{AttributeType, Class, Codec, Number, Speller, Value};

macro_rules! comparisons {
    ($($(#[$doc:meta])* $method:ident: $comparator:ident $(, $ability:ident)?;)*) => {$(
        $(#[$doc])*
        pub fn $method(self, other: impl Comparable<E, T, C>) -> Condition<E>
        where
            R: Stored,
            $(C::Kind: $ability,)?
        {
            let other = other.into_arg(&self.raw, true);
            Condition::new(other.map(|other| Self::compare(self.raw, Comparator::$comparator, other)))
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

    /// An operand that is exact, and as it would be stored if that rounds it. Equality accepts both.
    fn exact_and_stored(exact: Value) -> impl Iterator<Item = Value> {
        let may_round = matches!(C::FORM.class, Class::Epoch { .. } | Class::Time(_));
        let stored = may_round
            .then(|| Speller::of::<T, C>().ours(&exact))
            .filter(|stored| !equal(stored, &exact));
        stored.into_iter().chain([exact])
    }

    #[inline]
    fn compare(path: RawPath, comparator: Comparator, other: Arg) -> Test {
        if let (Class::Epoch { .. } | Class::Time(_), Arg::Literal(exact)) = (C::FORM.class, &other)
            && let Comparator::Eq | Comparator::Ne = comparator
            && let both @ [_, _] =
                &Vec::from_iter(Self::exact_and_stored(exact.value().into_owned()))[..]
        {
            let is_either =
                Test::In(Arg::Path(path), both.to_vec()).on_value(Speller::of::<T, C>());
            return if comparator == Comparator::Eq { is_either } else { is_either.negated() };
        }
        Test::Compare(Arg::Path(path), comparator, other).on_value(Speller::of::<T, C>())
    }

    fn test<L>(self, operands: Result<L>, test: impl FnOnce(Arg, L) -> Test) -> Condition<E> {
        Condition::new(
            operands.map(|operands| {
                test(Arg::Path(self.raw), operands).on_value(Speller::of::<T, C>())
            }),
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
        self.test(ends, |arg, (low, high)| Test::Between(arg, low, high))
    }

    /// Equals one of any number of values. False if there are none.
    pub fn is_in(self, values: impl IntoIterator<Item: Operand<T>>) -> Condition<E>
    where
        R: Stored,
    {
        let values: Result<Vec<Value>> = values
            .into_iter()
            .map(|value| {
                Ok(self.raw.operand::<T, C>(&value.into_value(), true)?.value().into_owned())
            })
            .collect();
        // One order whatever the source, so that equal filters accept each other's cursors.
        let values = values.map(|values| {
            let mut values: Vec<_> = values.into_iter().flat_map(Self::exact_and_stored).collect();
            values.sort_by_cached_key(crate::value::dynamic::identity);
            values
        });
        self.test(values, Test::In)
    }

    /// Starts with some text or bytes.
    pub fn begins_with(self, prefix: impl Operand<T>) -> Condition<E>
    where
        R: Stored,
        C::Kind: Prefixed,
    {
        let prefix = self.raw.literal::<T, C>(&prefix.into_value());
        self.test(prefix, Test::BeginsWith)
    }

    /// Holds a substring, a list element or a set member.
    pub fn contains(self, part: impl Operand<<C::Kind as Container>::Element>) -> Condition<E>
    where
        R: Stored,
        C::Kind: Container,
    {
        let part = self.raw.literal::<_, <C::Kind as Container>::Codec>(&part.into_value());
        let member = Speller::of::<_, <C::Kind as Container>::Codec>();
        let contains = |part| Test::Contains(Arg::Path(self.raw), part);
        Condition::new(
            part.map(|part| contains(part).on_any_value(Speller::of::<T, C>(), Some(member))),
        )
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
        Condition::new(Test::exists(self.raw).on_attribute())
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
        Condition::new(Test::is(self.raw, attribute_type).on_attribute())
    }

    /// Reads as `None`: the attribute is missing or NULL.
    pub fn is_none(self) -> Condition<E>
    where
        R: Stored,
        C::Kind: Optional,
    {
        let is_none =
            Test::not_exists(self.raw.clone()).or(Test::is(self.raw, AttributeType::Null));
        Condition::new(is_none.on_value(Speller::of::<T, C>()))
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
        Size { path: self.raw, speller: Speller::of::<T, C>(), entity: PhantomData }
    }
}

/// The size of a field, to compare with a number.
#[must_use]
pub struct Size<E> {
    path: RawPath,
    speller: Speller,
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
        Condition::new(test(Arg::Size(Box::new(self.path))).on_value(self.speller))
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
