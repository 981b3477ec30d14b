//! `create`, `put` and `save`.

use std::marker::PhantomData;
use std::time::Duration;

use super::commands::{send_methods, step, write_command};
use super::returning::{MaybeOld, New, NewVersion, Returning, Whole};
use super::{Step, Transaction, Write, random};
use crate::debug::opaque_debug;
use crate::entity::{DynamoEntity, Storable, Visitor, write_unmanaged};
use crate::error::Result;
use crate::expr::{Clause, Condition, RawPath};
use crate::ops::request::{Settings, settings_methods};
use crate::ops::{Capacity, Table};
use crate::write::rules::{self, Context};
use crate::write::{Delivery, Intent, Overwrite, Verb};

impl Table {
    /// Stores a new item, or fails with [`AlreadyExists`](crate::ErrorKind::AlreadyExists).
    pub fn create<T: Storable>(&self, entity: &T) -> Put<T> {
        Put::new(self, "create", entity.visit_entity(Putting(self, Overwrite::Never)))
    }

    /// Stores an item, replacing any with its key. If the entity has a version, the stored one
    /// must equal it; 0 stands for no item.
    pub fn put<T: Storable>(&self, entity: &T) -> Put<T> {
        Put::new(self, "put", entity.visit_entity(Putting(self, Overwrite::Own)))
    }

    /// As [`put`](Self::put), but stored attributes that the entity does not model survive, and the
    /// entity is given its new version and stamps.
    pub fn save<'a, E: DynamoEntity>(&self, entity: &'a mut E) -> Save<'a, E> {
        let put = Put::new(self, "save", entity.visit_entity(Putting(self, Overwrite::Own)))
            .set_up(|intent| {
                if let Verb::Put(put) = &mut intent.verb {
                    put.keeps_unknown = Some(|item| E::from_item(item)?.to_item());
                }
            });
        Save { put, entity }
    }

    /// What the rules add to an entity that a batch stores.
    #[inline]
    pub(crate) fn managed_attributes<E: DynamoEntity>(
        &self,
        entity: &E,
    ) -> Result<Vec<(RawPath, Clause)>> {
        if !E::META.has_managed_fields() {
            return Ok(Vec::new());
        }
        let intent = Intent::put(E::META, entity, Vec::new(), Overwrite::Anything)?;
        let now = &|| self.client().transport.now();
        rules::managed_attributes(
            &intent,
            Context { now, draw: &random, has_company: true, has_one_try: false },
        )
    }
}

struct Putting<'a>(&'a Table, Overwrite);

impl Visitor for Putting<'_> {
    type Output = Box<Write>;

    fn visit<E: DynamoEntity>(self, entity: &E) -> Result<Box<Write>> {
        let Self(table, overwrite) = self;
        let meta = table.resolve(E::META)?;
        entity.run_validators().map_err(|error| error.in_entity(meta.name))?;
        // The allocator's quickest blocks end at a kilobyte, which most items fit.
        let mut item = Vec::with_capacity((40 * meta.record.fields.len() + 256).max(1000));
        write_unmanaged(entity, &mut item)?;
        let intent = Intent::put(meta, entity, item, overwrite)?;
        E::META.check_unreserved(&intent.key.0)?;
        Ok(Write::new(table, intent))
    }
}

write_command! {
    /// A `create` or a `put`.
    Put<E, R = NewVersion>
}
step!(Put<E>);

impl<E: Storable, R: Returning<E>> Put<E, R> {
    send_methods!();
}

impl<E: Storable> Put<E> {
    /// Makes it part of some bulk work, which outlasts throttling.
    #[cfg(feature = "cli")]
    pub(crate) fn paced(mut self, pace: &std::sync::Arc<crate::ops::pace::Pace>) -> Self {
        self.settings = self.settings.paced(pace);
        self
    }

    fn retyped<R: Returning<E>>(self) -> Put<E, R> {
        let (write, origin, settings) = self.returning::<R>();
        Put { write, origin, settings, types: PhantomData }
    }

    /// Gives back the entity that was replaced.
    pub fn return_old(self) -> Put<E, MaybeOld> {
        self.retyped()
    }

    /// Gives back the entity as it was stored, with its version and stamps, at no further cost.
    pub fn return_new(self) -> Put<E, New> {
        self.retyped()
    }
}

/// A `save`. As a transaction's step it leaves the entity as it is, with its old version.
///
/// ```
/// use dynasharp::prelude::*;
///
/// #[derive(DynamoEntity)]
/// #[dynamo(partition_key = "PAGE#{name}")]
/// struct Wiki { name: String, text: String, #[dynamo(version)] version: u64 }
///
/// # #[tokio::main] async fn main() -> dynasharp::Result<()> {
/// # let table = Client::embedded().await?.table("Wiki");
/// # table.create_table().including::<Wiki>().send().await?;
/// let mut page = Wiki { name: "home".into(), text: "Hello".into(), version: 0 };
/// table.save(&mut page).send().await?;
/// let first = page.version;
///
/// page.text.push('!');
/// table.save(&mut page).send().await?;
/// assert_eq!(page.version, first + 1);
/// # Ok(()) }
/// ```
#[must_use = "a command does nothing until it is sent"]
pub struct Save<'a, E> {
    put: Put<E>,
    entity: &'a mut E,
}

opaque_debug!(['a, E] Save<'a, E>;);

impl<E: DynamoEntity> Save<'_, E> {
    /// As [`Put::condition`].
    pub fn condition(self, condition: Condition<E>) -> Self {
        Self { put: self.put.condition(condition), ..self }
    }

    /// As [`Put::include_expired`].
    pub fn include_expired(self) -> Self {
        Self { put: self.put.include_expired(), ..self }
    }

    /// As [`Put::timeout`].
    pub fn timeout(self, limit: Duration) -> Self {
        Self { put: self.put.timeout(limit), ..self }
    }

    /// As [`Put::capacity`].
    pub fn capacity(self, meter: &Capacity) -> Self {
        Self { put: self.put.capacity(meter), ..self }
    }

    /// As [`Put::at_least_once`].
    pub fn at_least_once(self) -> Self {
        Self { put: self.put.at_least_once(), ..self }
    }

    /// Sends the write under a token, at twice the cost, so that it can be sent again safely.
    pub fn exactly_once(self) -> Self {
        Self { put: self.put.set_up(|intent| intent.delivery = Delivery::ExactlyOnce), ..self }
    }

    /// As [`Put::to_request_json`].
    ///
    /// # Errors
    ///
    /// If the command is not valid.
    pub fn to_request_json(&self) -> Result<String> {
        self.put.to_request_json()
    }

    /// Sends the command.
    ///
    /// # Errors
    ///
    /// As for [`Put::send`]. The entity is then unchanged.
    pub async fn send(self) -> Result<()> {
        if !E::META.has_managed_fields() {
            return self.put.send().await.map(drop);
        }
        self.entity.take_managed(&self.put.retyped::<Whole>().send().await?)
    }
}

#[diagnostic::do_not_recommend]
impl<E> Step for Save<'_, E> {
    fn into_write(self) -> Result<Box<Write>> {
        self.put.into_write()
    }
}
