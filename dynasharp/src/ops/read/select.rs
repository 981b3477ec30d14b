//! Key conditions, built from key fields.

use std::marker::PhantomData;
use std::ops::Bound::{self, Excluded, Included, Unbounded};

use super::access::{Formatted, Global, Local, Sorts};
use crate::debug::opaque_debug;
use crate::entity::{DynamoEntity, IndexMeta, Item, untyped_meta};
use crate::error::Result;
use crate::expr::Operand;
use crate::expr::kind::Prefixed;
use crate::key::SortTest;
use crate::value::{Codec, Native, Scalar, Value};

#[derive(Clone)]
pub(super) struct Selection {
    pub(super) index: Option<&'static IndexMeta>,
    /// The partition's values in the order of their first use, then the fixed sort fields.
    pub(super) values: Vec<Scalar<'static>>,
    pub(super) partition_values: usize,
    pub(super) test: Option<Box<SortTest<Scalar<'static>>>>,
}

/// A partition of the table or of an index, and perhaps a range within it.
#[must_use]
pub struct KeyCondition<E, A = Local> {
    pub(super) selection: Result<Selection>,
    types: PhantomData<fn() -> (E, A)>,
}

impl<E, A> Clone for KeyCondition<E, A> {
    fn clone(&self) -> Self {
        Self { selection: self.selection.clone(), types: PhantomData }
    }
}

impl<E, A> KeyCondition<E, A> {
    #[doc(hidden)]
    pub fn new<const N: usize>(
        index: Option<&'static IndexMeta>,
        partition: [Result<Scalar<'static>>; N],
    ) -> Self {
        let mut values = Vec::with_capacity(N + 1);
        let all_valid =
            partition.into_iter().try_for_each(|value| value.map(|value| values.push(value)));
        let selection =
            all_valid.map(|()| Selection { index, values, partition_values: N, test: None });
        Self { selection, types: PhantomData }
    }

    fn edit(mut self, change: impl FnOnce(&mut Selection) -> Result<()>) -> Self {
        self.selection =
            self.selection.and_then(|mut selection| change(&mut selection).map(|()| selection));
        self
    }
}

/// Says that a partition's argument is a `computed` value itself, where that has the type of the field
/// that it is computed from.
///
/// ```
/// use dynasharp::Computed;
/// use dynasharp::prelude::*;
///
/// #[derive(DynamoEntity)]
/// #[dynamo(partition_key = "PROJECT#{slug}", computed(slug(name) -> String = slug))]
/// struct Project {
///     name: String,
/// }
///
/// fn slug(name: &str) -> String {
///     name.replace(' ', "-")
/// }
///
/// let key = Project::key("Moon Shot");
/// let partition = Project::partition(Computed(slug("Moon Shot")));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Computed<T>(pub T);

/// What [`Table::query`](crate::Table::query) takes, such as `Order::partition("alice")`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not select a partition",
    note = "start with `Entity::partition(..)` or an index's method, and end a sort field with `eq`, `between` or the like"
)]
pub trait Select {
    /// The entity that is read.
    type Entity: DynamoEntity;
    /// The table or the kind of index: see [`access`](super::access).
    type Access;

    /// The selection as one type, whichever sort fields it has fixed.
    fn into_key_condition(self) -> KeyCondition<Self::Entity, Self::Access>;
}

#[diagnostic::do_not_recommend]
impl<E: DynamoEntity, A> Select for KeyCondition<E, A> {
    type Entity = E;
    type Access = A;

    fn into_key_condition(self) -> Self {
        self
    }
}

/// The next field of a sort key. `eq` fixes it and offers the one after; a range ends the key.
#[must_use]
pub struct SortField<E, A, T, C, F, Next> {
    condition: KeyCondition<E, A>,
    types: PhantomData<fn(T, C, F) -> Next>,
}

impl<E, A, T, C, F, Next> SortField<E, A, T, C, F, Next> {
    #[doc(hidden)]
    pub fn new(condition: KeyCondition<E, A>) -> Self {
        Self { condition, types: PhantomData }
    }
}

impl<E, A, T, C, F, Next> Clone for SortField<E, A, T, C, F, Next> {
    fn clone(&self) -> Self {
        Self::new(self.condition.clone())
    }
}

macro_rules! ranges {
    ($($(#[$doc:meta])* $method:ident($($value:ident),*): $low:expr, $high:expr;)*) => {$(
        $(#[$doc])*
        pub fn $method(self, $($value: impl Operand<T>),*) -> KeyCondition<E, A>
        where
            F: Sorts<C::Kind>,
        {
            self.condition.edit(|selection| {
                $(let $value = C::to_bound(&$value.into_value())?.into_owned();)*
                let (low, high): (Bound<_>, Bound<_>) = ($low, $high);
                selection.test = Some(Box::new(SortTest::Within(low, high)));
                Ok(())
            })
        }
    )*};
}

impl<E, A, T, C: Codec<T>, F, Next: From<KeyCondition<E, A>>> SortField<E, A, T, C, F, Next> {
    fn scalar(value: impl Operand<T>) -> Result<Scalar<'static>> {
        C::to_scalar(&value.into_value()).map(Scalar::into_owned)
    }

    /// Has this value; in a coarse or folded format, the same text as this value.
    pub fn eq(self, value: impl Operand<T>) -> Next {
        self.condition
            .edit(|selection| Self::scalar(value).map(|value| selection.values.push(value)))
            .into()
    }

    ranges! {
        /// Is less than a value.
        lt(value): Unbounded, Excluded(value);
        /// Is at most a value.
        le(value): Unbounded, Included(value);
        /// Is greater than a value.
        gt(value): Excluded(value), Unbounded;
        /// Is at least a value.
        ge(value): Included(value), Unbounded;
        /// Lies between two values, both included.
        between(low, high): Included(low), Included(high);
    }

    /// Starts with some text or bytes.
    pub fn begins_with(self, prefix: impl Operand<T>) -> KeyCondition<E, A>
    where
        C::Kind: Prefixed,
    {
        self.condition.edit(|selection| {
            Self::scalar(prefix)
                .map(|prefix| selection.test = Some(Box::new(SortTest::BeginsWith(prefix))))
        })
    }
}

/// An index, for [`Read::index`](super::Read::index). The derive makes one for each index, such as
/// `Order::BY_STATUS_INDEX`.
pub struct Index<E, A = Global> {
    pub(super) meta: &'static IndexMeta,
    types: PhantomData<fn() -> (E, A)>,
}

impl<E, A> Index<E, A> {
    #[doc(hidden)]
    pub const fn new(meta: &'static IndexMeta) -> Self {
        Self { meta, types: PhantomData }
    }

    /// The index's name in DynamoDB.
    pub fn name(&self) -> &'static str {
        self.meta.name
    }
}

impl<E, A> Clone for Index<E, A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<E, A> Copy for Index<E, A> {}

opaque_debug! {
    [E, A] KeyCondition<E, A>;
    [E, A] Index<E, A>;
    [E, A, T, C, F, Next] SortField<E, A, T, C, F, Next>;
}

fn untyped<A>(
    index: Option<&'static IndexMeta>,
    value: impl Operand<Value>,
) -> KeyCondition<Item, A> {
    KeyCondition::new(index, [Native::to_scalar(&value.into_value()).map(Scalar::into_owned)])
}

impl Item {
    /// Selects a partition of the table, by its stored value.
    pub fn partition(value: impl Operand<Value>) -> KeyCondition<Self> {
        untyped(None, value)
    }

    /// An index, by its name and those of its key attributes.
    pub fn index(name: &str, partition_key: &str, sort_key: Option<&str>) -> Index<Self> {
        Index::new(untyped_meta(name, partition_key, sort_key).indexes[0])
    }
}

impl Index<Item> {
    /// Selects a partition of the index, by its stored value.
    pub fn partition(self, value: impl Operand<Value>) -> KeyCondition<Item, Global> {
        untyped(Some(self.meta), value)
    }
}

impl<A> KeyCondition<Item, A> {
    /// Narrows the partition by the stored sort key.
    pub fn sort_key(self) -> SortField<Item, A, Value, Native, Formatted, Self> {
        SortField::new(self)
    }
}
