//! Works on `managedFields`, the server's record of which field manager set which field.
//!
//! Nothing here does I/O. The record also tells which lists are merged item by item, so no schema
//! is needed.

mod content;
mod merge;
mod owners;
mod path;
mod takeover;

pub use content::{holds, owned_values};
pub use merge::{merge_patch, merged, overlaid};
pub use owners::{Owners, is_apply, managed_fields, manager_of};
pub use path::{Path, undeclared};
pub use takeover::{LAST_APPLIED, Takeover, can_be_taken_over};
