//! The two patch formats, applied to one object.

mod json;
mod keyed;
mod merge;
mod order;
#[cfg(test)]
mod tests;

pub use json::JsonPatch;
pub use merge::{AllowedRenames, merge_into};
pub use order::PatchOrderCheck;
