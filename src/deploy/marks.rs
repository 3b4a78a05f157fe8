//! The labels and annotations that devloop puts on objects, or reads from them.

/// On an object that the project created or adopted. Only such an object is ever deleted.
pub const PROJECT_LABEL: &str = "devloop.dev/project";
/// On the ConfigMaps that hold the inventory.
pub const INVENTORY_LABEL: &str = "devloop.dev/inventory";
/// A hash of the manifest that was last applied.
pub const DIGEST_ANNOTATION: &str = "devloop.dev/digest";
/// Set to `"true"` by users, on an object that must never be deleted.
pub const KEEP_ANNOTATION: &str = "devloop.dev/keep";
