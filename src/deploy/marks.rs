//! The labels and annotations that devloop puts on objects.

pub use crate::plan::ownership::{INVENTORY_LABEL, PROJECT_LABEL};

/// On a record: a hash of where the config is, which stays the same when its modules are renamed.
pub const ORIGIN_LABEL: &str = "devloop.dev/origin";
/// A hash of the manifest that was last applied.
pub const DIGEST_ANNOTATION: &str = "devloop.dev/digest";
