//! `modify`: read, change in Rust, and write back what changed.

use super::commands::version_method;
use super::returning::{New, Returning};
use super::run::MAX_RACES;
use super::{Run, Write};
use crate::debug::opaque_debug;
use crate::entity::{DynamoEntity, EntityKey, Versioned, key_of};
use crate::error::{Error, ErrorKind, Result};
use crate::expr::Condition;
use crate::observe::{CommandOutcome, Subject};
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
        self.modifying(key, change, |change, entity| {
            change(entity);
            Ok(())
        })
    }

    /// As [`modify`](Self::modify), with a closure that can refuse. Nothing is then written, and the
    /// command gives the closure's error.
    ///
    /// ```
    /// use dynasharp::prelude::*;
    ///
    /// #[derive(Debug, DynamoEntity)]
    /// #[dynamo(partition_key = "WALLET#{id}")]
    /// struct Wallet { id: u32, cents: u64 }
    ///
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let table = Client::embedded().await?.table("Bank");
    /// # table.create_table().including::<Wallet>().send().await?;
    /// table.create(&Wallet { id: 7, cents: 3 }).send().await?;
    /// let spend = |wallet: &mut Wallet| -> Result<(), Box<dyn std::error::Error>> {
    ///     wallet.cents = wallet.cents.checked_sub(5).ok_or("too poor")?;
    ///     Ok(())
    /// };
    /// let error = table.try_modify(Wallet::key(7), spend).send().await.unwrap_err();
    /// assert_eq!(error.to_string(), "too poor");
    /// # Ok(()) }
    /// ```
    pub fn try_modify<K: EntityKey, X: From<Error>, F: FnMut(&mut K::Entity) -> Result<(), X>>(
        &self,
        key: K,
        change: F,
    ) -> Modify<K::Entity, F, X> {
        self.modifying(key, change, |change, entity| change(entity))
    }

    fn modifying<K: EntityKey, F, X: From<Error>>(
        &self,
        key: K,
        change: F,
        call: Call<K::Entity, F, X>,
    ) -> Modify<K::Entity, F, X> {
        let modify = Modify {
            write: self.keyed(&key, Verb::Modify),
            table: self.clone(),
            change,
            call,
            attempts: MAX_RACES,
            settings: Settings::default(),
        };
        modify.set_up(|intent| intent.returns = Returns::New)
    }
}

type Call<E, F, X> = fn(&mut F, &mut E) -> Result<(), X>;

/// A read-modify-write. `X` is the error that it gives.
#[must_use = "a command does nothing until it is sent"]
pub struct Modify<E, F, X = Error> {
    write: Result<Box<Write>>,
    table: Table,
    change: F,
    call: Call<E, F, X>,
    attempts: u32,
    settings: Settings,
}

opaque_debug!([E, F, X] Modify<E, F, X>;);

impl<E: DynamoEntity, F, X: From<Error>> Modify<E, F, X> {
    settings_methods!();
    version_method!();

    /// Goes ahead only if the condition holds for the stored item, before the closure runs. Several
    /// are joined by `and`.
    pub fn condition(self, condition: Condition<E>) -> Self {
        self.set_up(|intent| intent.require(condition.test))
    }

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
    pub async fn send(mut self) -> Result<E, X> {
        let command = self.settings.begin(&self.table, Subject::of("modify", E::MEMBERS));
        let (write, session) = match self.write {
            Ok(write) => ([write], self.settings.start()),
            Err(error) => return Ok(command.end(Err(error))?),
        };
        let Intent { meta, key, .. } = &write[0].intent;
        let mut refusal = None;
        let edit = |stored: &Attributes| {
            let mut entity = E::from_item(stored)?;
            let before = entity.to_item()?;
            (self.call)(&mut self.change, &mut entity).map_err(|error| {
                refusal = Some(error);
                Error::request("the closure refused")
            })?;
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
        let outcome = run.commit_editing(&mut None, edit).await;
        let is_unknown =
            outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::OutcomeUnknown);
        if let Some(refusal) = refusal.filter(|_| !is_unknown) {
            command.set_outcome(CommandOutcome::Refused);
            return Err(refusal);
        }
        let read =
            |outcome| <New as Returning<E>>::read(outcome).map_err(|error| write[0].explain(error));
        Ok(command.end(outcome.and_then(read))?)
    }
}
