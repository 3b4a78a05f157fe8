//! Shows what a deploy would change, and where a field came from. Nothing here writes.

pub mod diff;
pub mod differences;
pub mod explain;
