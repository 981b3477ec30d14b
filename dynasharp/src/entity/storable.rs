//! What a write can take: an entity, or an entity set's value.

use super::{DynamoEntity, Scannable, Version};
use crate::error::Result;

/// Work on an entity of any type.
#[doc(hidden)]
pub trait Visitor {
    type Output;

    fn visit<E: DynamoEntity>(self, entity: &E) -> Result<Self::Output>;
}

/// What [`Table::put`](crate::Table::put) takes: an entity, or an entity set's value.
///
/// ```
/// use dynasharp::{Storable, Table};
///
/// async fn store<T: Storable>(table: &Table, item: &T) -> dynasharp::Result<()> {
///     table.put(item).send().await.map(drop)
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an entity or an entity set",
    note = "derive `DynamoEntity` for it; a projection cannot be written"
)]
pub trait Storable: Scannable {
    /// The entity's [`Version`](DynamoEntity::Version), or `()` for a set.
    type StoredVersion: Version;

    /// The entity's [`Declared`](DynamoEntity::Declared). A set's members are checked as they are written.
    type StoredRules;

    #[doc(hidden)]
    fn visit_entity<V: Visitor>(&self, visitor: V) -> Result<V::Output>;
}

#[diagnostic::do_not_recommend]
impl<E: DynamoEntity> Storable for E {
    type StoredVersion = E::Version;
    type StoredRules = E::Declared;

    #[inline(always)]
    fn visit_entity<V: Visitor>(&self, visitor: V) -> Result<V::Output> {
        visitor.visit(self)
    }
}
