//! What a write does, worked out with no I/O: an [`Intent`] and what is [`Known`] of its item go
//! through the [`rules`], and come out as an [`Operation`].

pub(crate) mod claim;
mod intent;
mod merge;
pub(crate) mod migration;
mod operation;
pub(crate) mod rules;
pub(crate) mod settle;

pub use intent::Returns;
pub(crate) use intent::{Delivery, Edit, Intent, Known, Overwrite, Receipt, Scope, Verb};
pub(crate) use operation::{Kind, Operation, Resend};
