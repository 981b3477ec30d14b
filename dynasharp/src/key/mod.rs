//! Keys: their inputs, templates, formats and ranges.

mod attribute;
mod format;
mod input;
mod primary;
mod range;
mod template;
mod text;

pub use attribute::{KeyAttribute, KeyForm, KeyValue};
pub use format::Format;
pub use input::{Fields, Input};
pub use primary::PrimaryKey;
pub(crate) use range::{SortRange, SortTest, Span, prefix_span};
pub use template::{Segment, Slot, Template};
pub(crate) use text::{Expected, unrolled};
