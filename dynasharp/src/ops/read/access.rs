//! What a read goes through, as types. These appear in compiler errors; you seldom name them.

use crate::value::kind::{Ordered, Prefixed};

/// The table itself, or a local index that projects everything.
#[derive(Debug)]
pub struct Local;

/// A global index that projects everything.
#[derive(Debug)]
pub struct Global;

/// An index that projects only some attributes.
#[derive(Debug)]
pub struct Partial<A>(std::marker::PhantomData<A>);

/// A way to items.
pub trait Access {
    /// The same way, once the read has said which fields it wants.
    type Selected: Whole;
}

impl Access for Local {
    type Selected = Self;
}

impl Access for Global {
    type Selected = Self;
}

impl<A: Whole> Access for Partial<A> {
    type Selected = A;
}

/// Ways that give what the read returns.
#[diagnostic::on_unimplemented(
    message = "this index does not project the whole entity",
    note = "read it with `.select::<Projection>()`"
)]
pub trait Whole {}
#[diagnostic::do_not_recommend]
impl Whole for Local {}
#[diagnostic::do_not_recommend]
impl Whole for Global {}

/// Ways that can be read consistently.
#[diagnostic::on_unimplemented(
    message = "a global index cannot be read consistently",
    note = "read the table or a local index, or drop `.consistent()`"
)]
pub trait Consistent {}
#[diagnostic::do_not_recommend]
impl Consistent for Local {}
#[diagnostic::do_not_recommend]
impl Consistent for Partial<Local> {}

/// The read is a query.
#[derive(Debug)]
pub struct Querying;

/// The read is a scan.
#[derive(Debug)]
pub struct Scanning;

/// A sort field in a format that keeps its order.
#[derive(Debug)]
pub struct Formatted;

/// A sort field in the `raw` format.
#[derive(Debug)]
pub struct Raw;

/// Formats in which values of kind `K` sort by value.
#[diagnostic::on_unimplemented(
    message = "this sort field has no ranges, since its text does not sort by value",
    note = "enums, numbers stored as strings, and numbers or times in the `raw` format offer only `eq`",
    note = "to range over an enum, put a `computed` number in the key"
)]
pub trait Sorts<K> {}
#[diagnostic::do_not_recommend]
impl<K: Ordered> Sorts<K> for Formatted {}
#[diagnostic::do_not_recommend]
impl<K: Prefixed> Sorts<K> for Raw {}
