//! Compares the project with a git revision, and prints comparisons.

mod base;
mod format;
pub mod json;
mod revision;

pub use base::against_revision;
pub use format::Format;
