//! What commands do, for those who watch them: observers, metrics and spans.

mod event;
#[cfg(feature = "metrics")]
pub(crate) mod metrics;
mod watch;

pub use event::{CommandEvent, CommandOutcome};
pub(crate) use watch::{Command, Observer, Subject, Watch};
