//! `delete` and `check`.

use std::marker::PhantomData;

use super::commands::{send_methods, step, version_method, write_command};
use super::returning::{MaybeOld, Nothing, Returning};
use super::{Transaction, Write};
use crate::debug::opaque_debug;
use crate::entity::{DynamoEntity, Keyed, SetKey, Storable, Versioned, Visitor};
use crate::error::Result;
use crate::expr::Condition;
use crate::ops::Table;
use crate::ops::request::{Settings, settings_methods};
use crate::write::{Intent, Verb};

impl Table {
    /// Deletes an item by its key, whether or not it is there. Given a loaded entity with a
    /// version, the stored version must equal it.
    pub fn delete<K: Deletable>(&self, item: K) -> Delete<K::Target> {
        Delete::new(self, "delete", item.deletion(self))
    }

    /// A transaction step that writes nothing, and requires the item to exist. Given a loaded
    /// entity with a version, the stored version must equal it.
    pub fn check<K: Keyed>(&self, item: K) -> Check<K::Entity> {
        Check::new(self, "check", self.keyed(&item, Verb::Check { exists: true }))
    }
}

/// What [`Table::delete`] takes: a key or an entity, or an entity set's key or value.
///
/// ```
/// use dynasharp::{Deletable, Table};
///
/// async fn forget(table: &Table, item: impl Deletable) -> dynasharp::Result<()> {
///     table.delete(item).send().await
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a key or an entity",
    note = "make a key with `Entity::key(..)` or `entity.primary_key()`"
)]
pub trait Deletable {
    /// The entity or the entity set.
    type Target: Storable;

    #[doc(hidden)]
    fn deletion(&self, table: &Table) -> Result<Box<Write>>;
}

#[diagnostic::do_not_recommend]
impl<K: Keyed> Deletable for K {
    type Target = K::Entity;

    #[inline(always)]
    fn deletion(&self, table: &Table) -> Result<Box<Write>> {
        table.keyed(self, Verb::Delete)
    }
}

#[diagnostic::do_not_recommend]
impl<S: Storable> Deletable for SetKey<S> {
    type Target = S;

    fn deletion(&self, table: &Table) -> Result<Box<Write>> {
        let mut intent = Intent::new(self.entity, self.key.clone()?, Verb::Delete);
        self.entity.check_unreserved(&intent.key.0)?;
        (intent.parts, intent.key_fields) = (self.parts.clone()?, self.fields.clone());
        Ok(Write::new(table, intent))
    }
}

#[diagnostic::do_not_recommend]
impl<S: Storable> Deletable for &SetKey<S> {
    type Target = S;

    fn deletion(&self, table: &Table) -> Result<Box<Write>> {
        SetKey::deletion(self, table)
    }
}

/// The deletion of an entity set's value.
#[doc(hidden)]
pub fn delete_member(value: &impl Storable, table: &Table) -> Result<Box<Write>> {
    struct Deleting<'a>(&'a Table);

    impl Visitor for Deleting<'_> {
        type Output = Box<Write>;

        fn visit<E: DynamoEntity>(self, entity: &E) -> Result<Box<Write>> {
            entity.deletion(self.0)
        }
    }
    value.visit_entity(Deleting(table))
}

write_command! {
    /// A `delete`.
    Delete<E, R = Nothing>
}
step!(Delete<E>);

impl<E: Storable, R: Returning<E>> Delete<E, R> {
    send_methods!();
    version_method!();
}

impl<E: Storable> Delete<E> {
    /// Gives back the entity that was deleted.
    pub fn return_old(self) -> Delete<E, MaybeOld> {
        let (write, origin, settings) = self.returning::<MaybeOld>();
        Delete { write, origin, settings, types: PhantomData }
    }
}

write_command! {
    /// A transaction step that only tests an item.
    Check<E>
}
step!(Check<E>);

impl<E: DynamoEntity> Check<E> {
    version_method!();

    /// Requires the item to be absent instead.
    pub fn absent(self) -> Self {
        self.set_up(|intent| {
            (intent.verb, intent.expected_version) = (Verb::Check { exists: false }, None)
        })
    }
}
