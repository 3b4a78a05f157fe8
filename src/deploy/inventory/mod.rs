//! The record, in the cluster, of what a project may have created.
//!
//! A name is written here before its object is created, and taken out after it is deleted. Only
//! an object that is both listed and labelled is deleted, so a kill at any moment neither loses
//! an object nor claims a stranger's. Writes are guarded by version, so no lock can go stale.

mod record;
mod scope;
mod store;

pub use record::{Entry, Record, Selection};
pub use scope::Scope;
pub use store::Inventory;
