//! What a search looks for.

use std::marker::PhantomData;

use super::access::Global;
use crate::debug::opaque_debug;
use crate::entity::{DynamoEntity, IndexMeta};
use crate::error::{Error, Result};
use crate::expr::{Operand, Test};
use crate::key::KeyValue;
use crate::value::{FieldCodec, Scalar};
use crate::wire::search::Wanted;

#[derive(Clone)]
pub(super) struct Target {
    pub(super) index: &'static IndexMeta,
    pub(super) wanted: Wanted,
    /// The partition and the filters.
    pub(super) condition: Test,
}

/// A vector, and the part of an index in which to look for those like it. The method that a
/// `vector_index` names makes one: see [`Search`](super::Search).
#[must_use]
pub struct Similar<E, A = Global> {
    pub(super) target: Result<Target>,
    types: PhantomData<fn() -> (E, A)>,
}

opaque_debug!([E, A] Similar<E, A>;);

impl<E, A> Clone for Similar<E, A> {
    fn clone(&self) -> Self {
        Self { target: self.target.clone(), types: PhantomData }
    }
}

impl<E, A> Similar<E, A> {
    #[doc(hidden)]
    pub fn new<T>(index: &'static IndexMeta, field: &FieldCodec<T>, vector: &T) -> Self {
        let target = Wanted::new(|out| (field.encode)(vector, out))
            .map(|wanted| Target { index, wanted, condition: Test::TRUE })
            .map_err(|error| error.in_field(field.meta.name));
        Self { target, types: PhantomData }
    }

    /// Fixes the partition or a filter.
    #[doc(hidden)]
    pub fn with<T>(mut self, field: &FieldCodec<T>, value: &T) -> Self {
        let name = field.meta.name;
        self.target = self.target.and_then(|target| {
            let mut is_repeat = false;
            target.condition.each_attribute(&mut |earlier| is_repeat |= earlier == name);
            let value = match (field.to_scalar)(value) {
                _ if is_repeat => Err(Error::request("a search takes one value for each filter")),
                Ok(Scalar::Absent) => Err(Error::request("a search cannot look for `None`")),
                scalar => scalar.and_then(KeyValue::new),
            };
            let mut value = value.map_err(|error| error.in_field(name))?;
            if let Some(partition) = target.index.keys().find(|key| key.name == name) {
                value = partition.checked(value)?;
            }
            let test = Test::unchanged(name, Some(&value.into_value()));
            Ok(Target { condition: target.condition.and(test), ..target })
        });
        self
    }
}

/// What [`Table::search`](crate::Table::search) takes, such as `Doc::similar("acme", &wanted)`.
///
/// ```
/// use dynasharp::ops::{Searchable, access::Global};
///
/// async fn best<S: Searchable<Access = Global>>(
///     table: &dynasharp::Table,
///     similar: S,
/// ) -> dynasharp::Result<Option<S::Entity>> {
///     Ok(table.search(similar).top(1).await?.pop().map(|hit| hit.item))
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a search",
    note = "start with the method of a `vector_index`, such as `Doc::similar(partition, &vector)`"
)]
pub trait Searchable {
    /// The entity that is read.
    type Entity: DynamoEntity;
    /// Whether the index projects everything: see [`access`](super::access).
    type Access;

    /// The search as one type, whichever index it is in.
    fn into_similar(self) -> Similar<Self::Entity, Self::Access>;
}

#[diagnostic::do_not_recommend]
impl<E: DynamoEntity, A> Searchable for Similar<E, A> {
    type Entity = E;
    type Access = A;

    fn into_similar(self) -> Self {
        self
    }
}

/// The first argument of a search of an index that has a partition.
#[diagnostic::on_unimplemented(
    message = "a search of this index starts with its partition, a `{T}`, and not with `{Self}`",
    label = "give the partition first, and then the vector"
)]
#[doc(hidden)]
pub trait SearchPartition<T> {
    fn into_partition(self) -> T;
}

#[diagnostic::do_not_recommend]
impl<T, O: Operand<T>> SearchPartition<T> for O {
    fn into_partition(self) -> T {
        self.into_value()
    }
}
