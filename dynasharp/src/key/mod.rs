//! Keys: their inputs, templates, formats and ranges.

mod attribute;
mod format;
mod input;
mod range;
mod template;

pub use attribute::{KeyAttribute, KeyForm, KeyValue, PrimaryKey};
pub use format::Format;
pub use input::{Fields, Input};
pub(crate) use range::{SortRange, SortTest, prefix_span};
pub use template::{Segment, Slot, Template};
