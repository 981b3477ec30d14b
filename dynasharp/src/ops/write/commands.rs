//! `create`, `put`, `delete` and `check`.

use std::marker::PhantomData;

use super::returning::{MaybeOld, NewVersion, Nothing, Returning};
use super::{Verb, Write};
use crate::debug::opaque_debug;
use crate::entity::{
    DynamoEntity, EntityMeta, Keyed, Managed, Versioned, check_item_size, key_of, write_item,
};
use crate::error::Result;
use crate::expr::Condition;
use crate::ops::request::{Settings, settings_methods};
use crate::ops::{Step, Table, Transaction};
use crate::value::Encoder;

impl Table {
    /// Stores a new item, or fails with [`AlreadyExists`](crate::ErrorKind::AlreadyExists).
    pub fn create<E: DynamoEntity>(&self, entity: &E) -> Put<E> {
        Put::new(self.put_plan(entity, true))
    }

    /// Stores an item, replacing any with its key. If the entity has a version, the stored one
    /// must equal it; 0 stands for no item.
    pub fn put<E: DynamoEntity>(&self, entity: &E) -> Put<E> {
        Put::new(self.put_plan(entity, false))
    }

    /// Deletes an item by its key, whether or not it is there. Given a loaded entity with a
    /// version, the stored version must equal it.
    pub fn delete<K: Keyed>(&self, item: K) -> Delete<K::Entity> {
        Delete::new(self.keyed_plan(&item, |_| Ok(Verb::Delete)))
    }

    /// A transaction step that writes nothing, and requires the item to exist. Given a loaded
    /// entity with a version, the stored version must equal it.
    pub fn check<K: Keyed>(&self, item: K) -> Check<K::Entity> {
        Check::new(self.keyed_plan(&item, |_| Ok(Verb::Check { exists: true })))
    }

    pub(crate) fn keyed_plan<K: Keyed>(
        &self,
        item: &K,
        verb: impl FnOnce(&EntityMeta) -> Result<Verb>,
    ) -> Result<Write> {
        let meta = self.resolve(K::Entity::META)?;
        let mut write = Write::new(self, meta, key_of(meta, item)?, verb(meta)?);
        // A key struct has no version field.
        let is_loaded = |input: &&crate::key::Input| {
            input.field.and_then(|source| item.fields().source(source)).is_some()
        };
        if let Some(version) = meta.version.filter(is_loaded) {
            write.expected_version = version.read(item.fields())?.to_integer();
        }
        Ok(write)
    }

    fn put_plan<E: DynamoEntity>(&self, entity: &E, creates: bool) -> Result<Write> {
        let meta = self.resolve(E::META)?;
        let key = key_of(meta, entity)?;
        // The allocator's quickest blocks end at a kilobyte, which most items fit.
        let mut item = Vec::with_capacity((40 * meta.record.fields.len() + 256).max(1000));
        let given = self.append_item(entity, !creates, &mut item)?;
        let verb = Verb::Put { item, creates, version: given.map_or(0, |version| version + 1) };
        let write = Write::new(self, meta, key, verb);
        Ok(Write { expected_version: given.filter(|_| !creates), ..write })
    }

    /// Appends the item's JSON with the next version and fresh stamps, and gives the entity's own
    /// version.
    pub(crate) fn append_item<E: DynamoEntity>(
        &self,
        entity: &E,
        keeps_creation: bool,
        out: &mut Vec<u8>,
    ) -> Result<Option<i128>> {
        let mut encode = || {
            let meta = E::META;
            let mut managed = Managed::as_given(meta, entity.fields())?;
            let given = managed.version();
            managed.advance(meta, keeps_creation, || self.client().transport.now())?;
            let start = out.len();
            Encoder::to_json_item(out, |map| write_item(entity, &managed, map))?;
            check_item_size(&out[start..]).map(|()| given)
        };
        encode().map_err(|error| error.in_entity(E::META.name))
    }
}

/// Declares a write command, with the methods that they all have.
macro_rules! write_command {
    ($(#[$doc:meta])* $name:ident<E $(, $param:ident = $default:ty)*>) => {
        $(#[$doc])*
        #[must_use = "a command does nothing until it is sent"]
        pub struct $name<E $(, $param = $default)*> {
            /// Boxed, since each builder method moves the command.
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
            fn new(write: Result<Write>) -> Self {
                Self { write: write.map(Box::new), settings: Settings::default(), types: PhantomData }
            }

            #[inline]
            fn edit(mut self, change: impl FnOnce(&mut Write) -> Result<()>) -> Self {
                if let Ok(write) = &mut self.write
                    && let Err(error) = change(write)
                {
                    self.write = Err(write.explain(error));
                }
                self
            }

            fn set_up(self, change: impl FnOnce(&mut Write)) -> Self {
                self.edit(|write| {
                    change(write);
                    Ok(())
                })
            }

            /// Goes ahead only if the condition holds for the stored item. Several are joined by
            /// `and`. An expired item counts as one with no attributes.
            pub fn condition(self, condition: Condition<E>) -> Self {
                self.set_up(|write| write.require(condition.test))
            }

            /// Treats an item whose TTL has passed as any other.
            pub fn include_expired(self) -> Self {
                self.set_up(|write| write.include_expired = true)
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
            let (write, mut body) = (self.write.as_ref().map_err(Clone::clone)?, Vec::new());
            write.show(super::Form::Alone(R::RETURNS), &mut body).map(|()| self.settings.show(body))
        }

        /// Sends the command.
        ///
        /// # Errors
        ///
        /// After [`OutcomeUnknown`](crate::ErrorKind::OutcomeUnknown) the write may have been
        /// applied. After [`DecodeAfterWrite`](crate::ErrorKind::DecodeAfterWrite) it has. After
        /// any other error it has not.
        pub async fn send(self) -> Result<R::Output> {
            self.write.as_ref().map_err(Clone::clone)?.send::<E, R>(&self.settings.start()).await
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
            self.set_up(|write| write.expected_version = Some(version.into()))
        }
    };
}
pub(super) use version_method;

macro_rules! exactly_once_method {
    ($output:ty, $of:expr) => {
        /// Makes the write a transaction of one step, at twice the cost, so that it can be resent
        /// safely whatever it does. After `OutcomeUnknown`, send a clone of the result again.
        pub fn exactly_once(self) -> Transaction<$output> {
            let of: fn(&Write) -> $output = $of;
            Transaction::of_one(self.write, self.settings, of)
        }
    };
}
pub(super) use exactly_once_method;

write_command! {
    /// A `create` or a `put`.
    Put<E, R = NewVersion>
}

impl<E: DynamoEntity, R: Returning<E>> Put<E, R> {
    send_methods!();
}

impl<E: DynamoEntity> Put<E> {
    exactly_once_method!(E::Version, Write::new_version);

    /// Gives back the entity that was replaced. Such a write is never resent.
    pub fn return_old(self) -> Put<E, MaybeOld> {
        Put { write: self.write, settings: self.settings, types: PhantomData }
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
    exactly_once_method!((), |_| ());

    /// Gives back the entity that was deleted. Such a write is never resent.
    pub fn return_old(self) -> Delete<E, MaybeOld> {
        Delete { write: self.write, settings: self.settings, types: PhantomData }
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
        self.set_up(|write| {
            (write.verb, write.expected_version) = (Verb::Check { exists: false }, None)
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
