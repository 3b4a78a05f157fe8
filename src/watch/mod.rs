//! File events to a settled set of changed paths.

mod input;

pub use input::{Filter, Input};
