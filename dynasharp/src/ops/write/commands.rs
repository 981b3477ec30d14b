//! `create`, `put`, `delete` and `check`.

use std::marker::PhantomData;

use super::returning::{MaybeOld, NewVersion, Nothing, Returning};
use super::{Write, random};
use crate::debug::opaque_debug;
use crate::entity::{DynamoEntity, Keyed, Versioned, key_of, write_unmanaged};
use crate::error::Result;
use crate::expr::{Clause, Condition, RawPath};
use crate::ops::request::{Settings, settings_methods};
use crate::ops::{Step, Table, Transaction};
use crate::write::rules::{self, Context};
use crate::write::{Intent, Overwrite, Verb};

impl Table {
    /// Stores a new item, or fails with [`AlreadyExists`](crate::ErrorKind::AlreadyExists).
    pub fn create<E: DynamoEntity>(&self, entity: &E) -> Put<E> {
        Put::new(self.put_intent(entity, Overwrite::Never))
    }

    /// Stores an item, replacing any with its key. If the entity has a version, the stored one
    /// must equal it; 0 stands for no item.
    pub fn put<E: DynamoEntity>(&self, entity: &E) -> Put<E> {
        Put::new(self.put_intent(entity, Overwrite::Own))
    }

    /// Deletes an item by its key, whether or not it is there. Given a loaded entity with a
    /// version, the stored version must equal it.
    pub fn delete<K: Keyed>(&self, item: K) -> Delete<K::Entity> {
        Delete::new(self.keyed(&item, Verb::Delete))
    }

    /// A transaction step that writes nothing, and requires the item to exist. Given a loaded
    /// entity with a version, the stored version must equal it.
    pub fn check<K: Keyed>(&self, item: K) -> Check<K::Entity> {
        Check::new(self.keyed(&item, Verb::Check { exists: true }))
    }

    pub(super) fn keyed<K: Keyed>(&self, item: &K, verb: Verb) -> Result<Box<Write>> {
        let meta = self.resolve(K::Entity::META)?;
        let mut intent = Intent::new(meta, key_of(meta, item)?, verb);
        intent.expected_version = meta.version_in(item.fields())?;
        if K::Entity::META.can_be_ambiguous() {
            intent.note_parts(item.fields())?;
        }
        Ok(Write::new(self, intent))
    }

    fn put_intent<E: DynamoEntity>(&self, entity: &E, overwrite: Overwrite) -> Result<Box<Write>> {
        let meta = self.resolve(E::META)?;
        // The allocator's quickest blocks end at a kilobyte, which most items fit.
        let mut item = Vec::with_capacity((40 * meta.record.fields.len() + 256).max(1000));
        write_unmanaged(entity, &mut item)?;
        Intent::put(meta, entity, item, overwrite).map(|intent| Write::new(self, intent))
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
        rules::managed_attributes(
            &intent,
            Context { now: &|| self.client().transport.now(), draw: &random },
        )
    }
}

/// Declares a write command, with the methods that they all have.
macro_rules! write_command {
    ($(#[$doc:meta])* $name:ident<E $(, $param:ident = $default:ty)*>) => {
        $(#[$doc])*
        #[must_use = "a command does nothing until it is sent"]
        pub struct $name<E $(, $param = $default)*> {
            write: Result<Box<Write>>,
            settings: Settings,
            types: PhantomData<fn() -> (E, $($param),*)>,
        }

        opaque_debug!([E $(, $param)*] $name<E $(, $param)*>;);

        impl<E $(, $param)*> Clone for $name<E $(, $param)*> {
            fn clone(&self) -> Self {
                Self { write: self.write.clone(), settings: self.settings.clone(), types: PhantomData }
            }
        }

        impl<E: DynamoEntity $(, $param)*> $name<E $(, $param)*> {
            fn new(write: Result<Box<Write>>) -> Self {
                Self { write, settings: Settings::default(), types: PhantomData }
            }

            #[inline]
            fn edit(mut self, change: impl FnOnce(&mut Intent) -> Result<()>) -> Self {
                if let Ok(write) = &mut self.write
                    && let Err(error) = change(&mut write.intent)
                {
                    self.write = Err(write.explain(error));
                }
                self
            }

            fn set_up(self, change: impl FnOnce(&mut Intent)) -> Self {
                self.edit(|intent| {
                    change(intent);
                    Ok(())
                })
            }

            /// Goes ahead only if the condition holds for the stored item. Several are joined by
            /// `and`. An expired item counts as one with no attributes.
            pub fn condition(self, condition: Condition<E>) -> Self {
                self.set_up(|intent| intent.require(condition.test))
            }

            /// Treats an item whose TTL has passed as any other.
            pub fn include_expired(self) -> Self {
                self.set_up(|intent| intent.include_expired = true)
            }
        }
    };
}
pub(super) use write_command;

/// The methods of a write that can be sent by itself.
macro_rules! send_methods {
    () => {
        settings_methods!();

        /// The body of the first request that [`send`](Self::send) would make.
        ///
        /// # Errors
        ///
        /// If the command is not valid, or its request depends on the stored item.
        pub fn to_request_json(&self) -> Result<String> {
            let (write, session) = ([self.write.clone()?], self.settings.start());
            super::Run::single(&write, &session).show().map(|body| self.settings.show(body))
        }

        /// Sends the command.
        ///
        /// # Errors
        ///
        /// After [`OutcomeUnknown`](crate::ErrorKind::OutcomeUnknown) the write may have been
        /// applied. After [`DecodeAfterWrite`](crate::ErrorKind::DecodeAfterWrite) it has. After
        /// any other error it has not.
        pub async fn send(self) -> Result<R::Output> {
            let (write, session) = ([self.write?], self.settings.start());
            let outcome = super::Run::single(&write, &session).commit(&mut None).await?;
            R::read(outcome).map_err(|error| write[0].explain(error))
        }

        /// Sends the write again when a reply is lost, though it may then be applied twice. An id
        /// allocator can accept that.
        pub fn at_least_once(self) -> Self {
            self.set_up(|intent| intent.delivery = crate::write::Delivery::AtLeastOnce)
        }

        /// Makes the write a transaction of one step, at twice the cost, so that it can be sent again
        /// safely whatever it does. After `OutcomeUnknown`, send a clone of the result again.
        ///
        /// A transaction returns no item, so a write that gives one back reads it first.
        pub fn exactly_once(self) -> Transaction<R::Output> {
            let Self { write, settings, .. } =
                self.set_up(|intent| intent.delivery = crate::write::Delivery::ExactlyOnce);
            Transaction::of_one(write, settings, R::read)
        }

        /// The command's parts, for one that gives back what `T` does.
        fn returning<T: Returning<E>>(self) -> (Result<Box<Write>>, Settings) {
            let Self { write, settings, .. } = self.set_up(|intent| intent.returns = T::RETURNS);
            (write, settings)
        }
    };
}
pub(super) use send_methods;

/// The methods of a write that names its item by a key.
macro_rules! version_method {
    () => {
        /// Goes ahead only if the stored version is `version`.
        pub fn if_version(self, version: E::Version) -> Self
        where
            E::Version: Versioned,
        {
            self.set_up(|intent| intent.expected_version = Some(version.into()))
        }
    };
}
pub(super) use version_method;

write_command! {
    /// A `create` or a `put`.
    Put<E, R = NewVersion>
}

impl<E: DynamoEntity, R: Returning<E>> Put<E, R> {
    send_methods!();
}

impl<E: DynamoEntity> Put<E> {
    /// Gives back the entity that was replaced.
    pub fn return_old(self) -> Put<E, MaybeOld> {
        let (write, settings) = self.returning::<MaybeOld>();
        Put { write, settings, types: PhantomData }
    }
}

write_command! {
    /// A `delete`.
    Delete<E, R = Nothing>
}

impl<E: DynamoEntity, R: Returning<E>> Delete<E, R> {
    send_methods!();
    version_method!();
}

impl<E: DynamoEntity> Delete<E> {
    /// Gives back the entity that was deleted.
    pub fn return_old(self) -> Delete<E, MaybeOld> {
        let (write, settings) = self.returning::<MaybeOld>();
        Delete { write, settings, types: PhantomData }
    }
}

write_command! {
    /// A transaction step that only tests an item.
    Check<E>
}

impl<E: DynamoEntity> Check<E> {
    version_method!();

    /// Requires the item to be absent instead.
    pub fn absent(self) -> Self {
        self.set_up(|intent| {
            (intent.verb, intent.expected_version) = (Verb::Check { exists: false }, None)
        })
    }
}

macro_rules! steps {
    ($($name:ident),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<E> Step for $name<E> {
            fn into_write(self) -> Result<Box<Write>> {
                self.write
            }
        }
    )*};
}
steps!(Put, Delete, Check);
