//! What the write commands share.

use super::Write;
use crate::entity::{DynamoEntity, Keyed, key_of};
use crate::error::Result;
use crate::ops::Table;
use crate::write::{Intent, Verb};

impl Table {
    pub(super) fn keyed<K: Keyed>(&self, item: &K, verb: Verb) -> Result<Box<Write>> {
        let meta = self.resolve(K::Entity::META)?;
        let mut intent = Intent::new(meta, key_of(meta, item)?, verb);
        K::Entity::META.check_unreserved(&intent.key.0)?;
        intent.expected_version = meta.version_in(item.fields())?;
        if K::Entity::META.can_be_ambiguous() {
            intent.note_parts(item.fields())?;
        }
        if !K::Entity::META.rules.uniques.is_empty() && matches!(intent.verb, Verb::Delete) {
            intent.note_unique_fields(item.fields());
        }
        Ok(Write::new(self, intent))
    }
}

/// Declares a write command, with the methods that they all have.
macro_rules! write_command {
    ($(#[$doc:meta])* $name:ident<E $(, $param:ident = $default:ty)*>) => {
        $(#[$doc])*
        #[must_use = "a command does nothing until it is sent"]
        pub struct $name<E $(, $param = $default)*> {
            write: Result<Box<Write>>,
            origin: super::Origin,
            settings: Settings,
            types: PhantomData<fn() -> (E, $($param),*)>,
        }

        opaque_debug!([E $(, $param)*] $name<E $(, $param)*>;);

        impl<E $(, $param)*> Clone for $name<E $(, $param)*> {
            fn clone(&self) -> Self {
                Self { write: self.write.clone(), origin: self.origin.clone(), settings: self.settings.clone(), types: PhantomData }
            }
        }

        impl<E: crate::Storable $(, $param)*> $name<E $(, $param)*> {
            #[inline]
            fn new(table: &Table, verb: &'static str, write: Result<Box<Write>>) -> Self {
                let origin = super::Origin { table: table.clone(), verb };
                Self { write, origin, settings: Settings::default(), types: PhantomData }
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
            pub fn condition(self, condition: Condition<E::Filtered>) -> Self {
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
            super::Run::single(&write, &session)
                .show()
                .map(|body| self.settings.show(self.origin.table.client(), body))
        }

        /// Sends the command.
        ///
        /// # Errors
        ///
        /// After [`OutcomeUnknown`](crate::ErrorKind::OutcomeUnknown) the write may have been
        /// applied. After [`DecodeAfterWrite`](crate::ErrorKind::DecodeAfterWrite) it has. After
        /// any other error it has not.
        pub async fn send(mut self) -> Result<R::Output> {
            let subject = crate::observe::Subject::of(self.origin.verb, E::MEMBERS);
            let command = self.settings.begin(&self.origin.table, subject);
            let (write, session) = match self.write {
                Ok(write) => ([write], self.settings.start()),
                Err(error) => return command.end(Err(error)),
            };
            let outcome = super::Run::single(&write, &session).commit(&mut None).await;
            command.end(
                outcome
                    .and_then(|outcome| R::read(outcome).map_err(|error| write[0].explain(error))),
            )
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
            let Self { write, origin, settings, .. } =
                self.set_up(|intent| intent.delivery = crate::write::Delivery::ExactlyOnce);
            let subject = crate::observe::Subject::of(origin.verb, E::MEMBERS);
            Transaction::of(
                origin.table.client(),
                subject,
                write.map(|write| [write].into_iter().collect()),
                settings,
                R::read,
            )
        }

        /// The command's parts, for one that gives back what `T` does.
        fn returning<T: Returning<E>>(self) -> (Result<Box<Write>>, super::Origin, Settings) {
            let Self { write, origin, settings, .. } =
                self.set_up(|intent| intent.returns = T::RETURNS);
            (write, origin, settings)
        }
    };
}
pub(super) use send_methods;

/// The methods of a write that names its item by a key.
macro_rules! version_method {
    () => {
        /// Goes ahead only if the stored version is `version`.
        pub fn if_version(self, version: <E as crate::Storable>::StoredVersion) -> Self
        where
            <E as crate::Storable>::StoredVersion: Versioned,
        {
            self.set_up(|intent| intent.expected_version = Some(version.into()))
        }
    };
}
pub(super) use version_method;

macro_rules! step {
    ($command:ty $(, $param:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<E $(, $param)*> super::Step for $command {
            #[inline]
            fn into_write(self) -> Result<Box<Write>> {
                let mut write = self.write?;
                write.meters = self.settings.meters;
                Ok(write)
            }
        }
    };
}
pub(super) use step;
