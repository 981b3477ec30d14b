//! The rules that an entity declares.

mod adding;
mod homes;
mod unique;
mod valid;
