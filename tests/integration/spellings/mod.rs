//! A value that other code spelled otherwise is the same value to every condition, update and key.

mod keys;
mod random;
mod values;
