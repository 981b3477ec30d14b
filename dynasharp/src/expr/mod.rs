//! Typed paths and conditions.
//!
//! The derives give each field a handle, such as `Order::STATUS`. A handle is a [`Path`], whose
//! methods build [`Condition`]s and reach nested values.

mod action;
mod apply;
mod condition;
mod evaluate;
mod handle;
pub mod legacy;
mod likeness;
mod operand;
mod path;
mod predicates;
mod render;
pub mod role;
mod spelling;
mod tree;

pub(crate) use action::{Action, Change, Clause, Term, check_overlaps};
pub(crate) use apply::apply;
pub use condition::{Condition, Expression};
pub use handle::{Flattened, Path, Projecting};
pub use operand::{Addend, Assignable, Comparable, Operand, Sum};
pub(crate) use path::{RawPath, Step};
pub use predicates::Size;
pub(crate) use render::{MAX_EXPRESSION, Renderer, placeholder, too_long};
pub(crate) use tree::{Arg, Comparator, Test};

pub use crate::value::{Codec, Native, kind};
