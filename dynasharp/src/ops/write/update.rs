//! `update` and `upsert`.

use std::marker::PhantomData;

use super::commands::{send_methods, step, version_method, write_command};
use super::returning::{MaybeOld, New, Nothing, Old, Returning};
use super::{DynamoPatch, Patch, PatchField, Write};
use crate::debug::opaque_debug;
use crate::entity::{DynamoEntity, EntityKey, Versioned};
use crate::error::{Error, Result};
use crate::expr::kind::{Arithmetic, Members, Sequence};
use crate::expr::role::{Countable, Field, Immutable, Removable, Settable, Stored, Writable};
use crate::expr::{
    Action, Addend, Arg, Assignable, Change, Comparator, Condition, Operand, Path, RawPath, Step,
    Test,
};
use crate::ops::request::{Settings, settings_methods};
use crate::ops::{Table, Transaction};
use crate::value::{Codec, Speller};
use crate::write::{Intent, Verb};

impl Table {
    /// Changes an existing item, or fails with [`NotFound`](crate::ErrorKind::NotFound).
    ///
    /// Index keys, the version and `updated_at` change with it, in the same request.
    pub fn update<K: EntityKey>(&self, key: K) -> Update<K::Entity> {
        Update::new(self, "update", self.keyed(&key, Verb::Update(Vec::new())))
    }

    /// As [`update`](Self::update), but creates the item if it is absent or expired. So it must
    /// set every field that is not optional, a collection, or has a default.
    pub fn upsert<K: EntityKey>(&self, key: K) -> Update<K::Entity, Nothing, MaybeOld> {
        Update::new(self, "upsert", self.keyed(&key, Verb::Upsert(Vec::new())))
            .edit(|intent| intent.note_key_fields(key.fields()))
    }
}

write_command! {
    /// An `update` or an `upsert`. `R` is what it returns, and `O` what `return_old` would.
    ///
    /// As in DynamoDB, every operand and list index refers to the item as it was before.
    Update<E, R = Nothing, O = Old>
}

#[diagnostic::do_not_recommend]
impl Settable<MaybeOld> for Immutable {}

impl Intent {
    fn act(&mut self, path: RawPath, change: Change) -> Result<()> {
        path.check()?;
        let refusal = match (&path.root, &change) {
            (Step::Name(name), _) if self.meta.models(name) => {
                "an untyped path cannot write a key or a modelled attribute"
            }
            // A flattened struct's handles know nothing of the entity's key.
            (Step::Field(field), _)
                if !self.meta.record.flattened.is_empty()
                    && self.meta.source_bit(field.name) & self.meta.table_key_sources() != 0 =>
            {
                "an update cannot write a field of the table's key"
            }
            (Step::Field(field), Change::SetIfAbsent(_)) if field.key_only => {
                "a `key_only` field is never absent; use `set`"
            }
            (_, Change::Remove | Change::Delete(..)) if matches!(path.last(), Step::Field(field) if !field.form.omissible) => {
                "that could remove a required field; make it an `Option`"
            }
            _ => {
                let action = Action::new(path, change);
                if let Verb::Update(actions) | Verb::Upsert(actions) = &mut self.verb {
                    actions.extend((!action.is_empty()).then_some(action));
                }
                return Ok(());
            }
        };
        Err(path.blame(Error::request(refusal)))
    }
}

impl<E: DynamoEntity, R: Returning<E>, O> Update<E, R, O> {
    send_methods!();
    version_method!();

    #[inline]
    fn act(self, path: RawPath, change: impl FnOnce(&RawPath) -> Result<Change>) -> Self {
        self.edit(|intent| change(&path).and_then(|change| intent.act(path, change)))
    }

    /// Sets a field to a value, to another field, or to a sum such as `Order::TOTAL + 499`.
    /// `None` and an empty set remove it.
    pub fn set<T, C, W: Settable<O>, P>(
        self,
        path: Path<E, T, C, W, P>,
        value: impl Assignable<E, T, C, W>,
    ) -> Self {
        self.act(path.raw, |path| value.into_change(path))
    }

    /// Sets a field unless it is stored already.
    pub fn set_if_absent<T, C: Codec<T>, W: Settable<O>, P>(
        self,
        path: Path<E, T, C, W, P>,
        value: impl Operand<T>,
    ) -> Self {
        self.act(path.raw, |path| {
            path.literal::<T, C>(&value.into_value()).map(Change::SetIfAbsent)
        })
    }

    /// Removes an optional field, a set, a map entry or a list element.
    pub fn remove<T, C: Codec<T>, W: Writable, P: Removable<C::Kind>>(
        self,
        path: Path<E, T, C, W, P>,
    ) -> Self {
        self.act(path.raw, |_| Ok(Change::Remove))
    }

    /// Adds to a number, or adds members to a set. A missing number counts as its default, or 0.
    /// A result outside the field's type is [`OutOfRange`](crate::ErrorKind::OutOfRange).
    pub fn add<T, C: Codec<T>, W, P, A>(self, path: Path<E, T, C, W, P>, addend: A) -> Self
    where
        C::Kind: Addend<T, C, W, A>,
    {
        self.act(path.raw, |path| C::Kind::change(path, addend))
    }

    /// Subtracts from a number, under the rules of [`add`](Self::add).
    pub fn subtract<T, C: Codec<T>, W: Countable, P>(
        self,
        path: Path<E, T, C, W, P>,
        amount: impl Operand<T>,
    ) -> Self
    where
        C::Kind: Arithmetic,
    {
        self.act(path.raw, |path| path.offset_by::<T, C>(&amount.into_value(), true))
    }

    /// Takes members out of a set.
    pub fn delete<T, C: Codec<T>, W: Writable, P>(
        self,
        path: Path<E, T, C, W, P>,
        members: impl IntoIterator<Item: Operand<<C::Kind as Members>::Element>>,
    ) -> Self
    where
        C::Kind: Members,
    {
        self.act(path.raw, |path| path.deletion::<C::Kind>(members))
    }

    /// Adds elements at the end of a list.
    pub fn append<T, C: Codec<T>, W: Writable, P>(
        self,
        path: Path<E, T, C, W, P>,
        elements: impl IntoIterator<Item: Operand<<C::Kind as Sequence>::Element>>,
    ) -> Self
    where
        C::Kind: Sequence,
    {
        self.act(path.raw, |path| splice::<C::Kind>(path, elements, false))
    }

    /// Adds elements at the start of a list.
    pub fn prepend<T, C: Codec<T>, W: Writable, P>(
        self,
        path: Path<E, T, C, W, P>,
        elements: impl IntoIterator<Item: Operand<<C::Kind as Sequence>::Element>>,
    ) -> Self
    where
        C::Kind: Sequence,
    {
        self.act(path.raw, |path| splice::<C::Kind>(path, elements, true))
    }

    /// Makes the changes that a patch holds. If there are none, nothing is written, so the version
    /// and the stamps stay; the item must still exist and meet the conditions.
    pub fn patch(self, patch: impl DynamoPatch<Entity = E>) -> Self {
        patch.apply(self.set_up(|intent| intent.is_patch = true))
    }

    #[doc(hidden)]
    pub fn patch_field<T, C: Codec<T>, W: Writable, P>(
        self,
        path: Path<E, T, C, W, P>,
        value: impl PatchField<T, C::Kind, P>,
    ) -> Self {
        match value.into_patch() {
            Patch::Keep => self,
            Patch::Set(value) => {
                self.act(path.raw, |path| path.literal::<T, C>(&value).map(Change::Set))
            }
            Patch::Remove => self.act(path.raw, |_| Ok(Change::Remove)),
        }
    }

    /// States the stored value of a top-level field that an index key needs, which saves a read.
    /// It is checked: another value is [`ConditionFailed`](crate::ErrorKind::ConditionFailed).
    pub fn given<T, C: Codec<T>, W: Stored>(
        self,
        field: Path<E, T, C, W, Field>,
        value: impl Operand<T>,
    ) -> Self {
        self.edit(|intent| {
            let path = field.raw;
            let (Step::Field(field), []) = (&path.root, path.rest()) else {
                return Err(path.blame(Error::request("`given` takes a top-level field")));
            };
            let value = path.literal::<T, C>(&value.into_value())?;
            intent.given.push((field.name, value.clone()));
            let is_given = Test::Compare(Arg::Path(path), Comparator::Eq, Arg::Literal(value));
            intent.require(is_given.on_value(Speller::of::<T, C>()));
            Ok(())
        })
    }

    /// Fails with [`ReadRequired`](crate::ErrorKind::ReadRequired) where the update would read the
    /// item first, for roles that may only write.
    pub fn no_reads(self) -> Self {
        self.set_up(|intent| intent.no_reads = true)
    }
}

impl<E: DynamoEntity, O> Update<E, Nothing, O> {
    /// Gives back the entity as it was.
    pub fn return_old(self) -> Update<E, O, O> {
        let (write, origin, settings) = self.returning::<Old>();
        Update { write, origin, settings, types: PhantomData }
    }

    /// Gives back the entity as it is afterwards.
    pub fn return_new(self) -> Update<E, New, O> {
        let (write, origin, settings) = self.returning::<New>();
        Update { write, origin, settings, types: PhantomData }
    }
}

fn splice<K: Sequence>(
    path: &RawPath,
    elements: impl IntoIterator<Item: Operand<K::Element>>,
    in_front: bool,
) -> Result<Change> {
    let encode = |element: K::Element| path.encode::<_, K::Codec>(&element, 1);
    let elements =
        elements.into_iter().map(Operand::into_value).map(encode).collect::<Result<_>>()?;
    Ok(Change::Splice { elements, in_front })
}

step!(Update<E, Nothing, O>, O);
