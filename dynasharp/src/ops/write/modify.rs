//! `modify`: read, change in Rust, and write back what changed.

use std::marker::PhantomData;

use super::returning::{New, Returning};
use super::run::MAX_RACES;
use super::{Run, Write};
use crate::debug::opaque_debug;
use crate::entity::{DynamoEntity, EntityKey, key_of};
use crate::error::{Error, Result};
use crate::ops::Table;
use crate::ops::request::{Settings, settings_methods};
use crate::value::Attributes;
use crate::write::{Delivery, Edit, Intent, Returns, Verb};

impl Table {
    /// Reads an entity, lets `change` edit it, and writes the attributes that changed unless
    /// another writer got there first. Then `change` runs again, on the newer entity.
    pub fn modify<K: EntityKey, F: FnMut(&mut K::Entity)>(
        &self,
        key: K,
        change: F,
    ) -> Modify<K::Entity, F> {
        let modify = Modify {
            write: self.keyed(&key, Verb::Modify),
            change,
            attempts: MAX_RACES,
            settings: Settings::default(),
            entity: PhantomData,
        };
        modify.set_up(|intent| intent.returns = Returns::New)
    }
}

/// A read-modify-write.
#[must_use = "a command does nothing until it is sent"]
pub struct Modify<E, F> {
    write: Result<Box<Write>>,
    change: F,
    attempts: u32,
    settings: Settings,
    entity: PhantomData<fn() -> E>,
}

opaque_debug!([E, F] Modify<E, F>;);

impl<E: DynamoEntity, F: FnMut(&mut E)> Modify<E, F> {
    settings_methods!();

    fn set_up(mut self, change: impl FnOnce(&mut Intent)) -> Self {
        if let Ok(write) = &mut self.write {
            change(&mut write.intent);
        }
        self
    }

    /// Gives up with [`Contended`](crate::ErrorKind::Contended) after so many lost races, 100 by default.
    pub fn max_attempts(mut self, attempts: u32) -> Self {
        self.attempts = attempts.max(1);
        self
    }

    /// Treats an item whose TTL has passed as any other.
    pub fn include_expired(self) -> Self {
        self.set_up(|intent| intent.include_expired = true)
    }

    /// Sends the write again when a reply is lost, though the closure may then be applied twice.
    pub fn at_least_once(self) -> Self {
        self.set_up(|intent| intent.delivery = Delivery::AtLeastOnce)
    }

    /// Sends the write under a token, at twice the cost, so that it can be sent again safely.
    pub fn exactly_once(self) -> Self {
        self.set_up(|intent| intent.delivery = Delivery::ExactlyOnce)
    }

    /// Sends the command, and gives the entity as it was stored.
    ///
    /// # Errors
    ///
    /// [`NotFound`](crate::ErrorKind::NotFound) if there is no item,
    /// [`VersionConflict`](crate::ErrorKind::VersionConflict) if the closure leaves another version, and
    /// [`InvalidRequest`](crate::ErrorKind::InvalidRequest) if the closure changes the table key.
    pub async fn send(mut self) -> Result<E> {
        let (write, session) = ([self.write?], self.settings.start());
        let Intent { meta, key, .. } = &write[0].intent;
        let edit = |stored: &Attributes| {
            let mut entity = E::from_item(stored)?;
            let before = entity.to_item()?;
            (self.change)(&mut entity);
            if key_of(meta, &entity)? != *key {
                return Err(Error::request("`modify` cannot change the table key"));
            }
            Ok(Edit {
                before,
                after: entity.to_item()?,
                reread: |item| E::from_item(item)?.to_item(),
            })
        };
        let mut run = Run::single(&write, &session);
        run.attempts = self.attempts;
        let outcome = run.commit_editing(&mut None, edit).await?;
        <New as Returning<E>>::read(outcome).map_err(|error| write[0].explain(error))
    }
}
