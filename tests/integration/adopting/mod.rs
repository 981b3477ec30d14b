//! The options that model another program's table exactly.

mod forms;
mod keys;
mod snapshots;
