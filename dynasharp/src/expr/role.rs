//! What a field means to its entity, as types. These appear in compiler errors, and in the bounds of
//! functions that take any field's handle.

use super::kind;

/// An ordinary field.
#[derive(Debug)]
pub struct Free;

/// A field that feeds an index's key template or predicate.
#[derive(Debug)]
pub struct KeyInput;

/// A field of the table's key, the version or a stamp.
#[derive(Debug)]
pub struct Fixed;

/// A field that keeps the value that its item was made with.
#[derive(Debug)]
pub struct Immutable;

/// A `key_only` field of an index.
#[derive(Debug)]
pub struct IndexKeyOnly;

/// A `key_only` field of the table's key.
#[derive(Debug)]
pub struct TableKeyOnly;

/// The path ends at a struct's field.
#[derive(Debug)]
pub struct Field;

/// The path ends at an element of a list or a map.
#[derive(Debug)]
pub struct Element;

macro_rules! roles {
    ($(#[$attribute:meta])* $name:ident: $($role:ident),*) => {
        $(#[$attribute])*
        pub trait $name {}
        $(#[diagnostic::do_not_recommend] impl $name for $role {})*
    };
}

roles! {
    /// Roles that an update can change.
    #[diagnostic::on_unimplemented(
        message = "an update cannot write this field",
        label = "it is `immutable`, in the table's key, or the version or a stamp",
        note = "to change a key or an `immutable` field, create the new item and delete the old one in a transaction"
    )]
    Writable: Free, KeyInput, IndexKeyOnly
}

/// Roles that `set` takes: the [`Writable`] ones, and in an upsert an [`Immutable`] field too.
#[diagnostic::on_unimplemented(
    message = "an update cannot write this field",
    label = "it is `immutable`, in the table's key, or the version or a stamp",
    note = "to change a key or an `immutable` field, create the new item and delete the old one in a transaction"
)]
pub trait Settable<O> {}

#[diagnostic::do_not_recommend]
impl<W: Writable, O> Settable<O> for W {}

roles! {
    /// Roles on which DynamoDB can do arithmetic.
    #[diagnostic::on_unimplemented(
        message = "arithmetic cannot change this field",
        label = "it feeds a key, is `immutable`, or is the version",
        note = "DynamoDB could not rewrite an index key; for a field of one, `set` a value or use `modify`"
    )]
    Countable: Free
}

roles! {
    /// Roles that have an attribute.
    #[diagnostic::on_unimplemented(
        message = "this `key_only` field has no attribute to test",
        note = "select by it in the key of a query, or store it by dropping `key_only`"
    )]
    Stored: Free, KeyInput, Fixed, Immutable
}

/// Places that may be empty. `K` is the value's kind.
#[diagnostic::on_unimplemented(
    message = "this field is required, so it cannot be removed",
    label = "`remove` needs an `Option`, a set, a map entry or a list element",
    note = "`set` a list or map to an empty one"
)]
pub trait Removable<K> {}

#[diagnostic::do_not_recommend]
impl<K> Removable<K> for Element {}
#[diagnostic::do_not_recommend]
impl<K> Removable<kind::Maybe<K>> for Field {}
#[diagnostic::do_not_recommend]
impl<T, C> Removable<kind::Set<T, C>> for Field {}
#[diagnostic::do_not_recommend]
impl Removable<kind::Dynamic> for Field {}
