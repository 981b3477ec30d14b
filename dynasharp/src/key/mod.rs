//! Keys: their inputs, templates, formats and ranges.

mod attribute;
mod format;
mod input;
mod parts;
mod primary;
mod range;
mod shape;
mod template;
mod text;

pub use attribute::{KeyAttribute, KeyForm, KeyValue};
pub use format::Format;
pub use input::{Fields, Input};
pub(crate) use parts::{Parts, text_of};
pub use primary::PrimaryKey;
pub(crate) use range::{SortRange, SortTest, Span, prefix_span};
pub use template::{Case, Segment, Slot, Template};
pub(crate) use text::{Expected, unrolled};
