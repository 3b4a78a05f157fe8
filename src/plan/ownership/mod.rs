//! What a deployment owns, and what it may delete.
//!
//! A command has a [`Scope`], which finds its [`Record`] among the project's. A [`Selection`] of
//! records gives the candidates for deletion. A [`Judge`] works out the facts about each from what
//! was read in the cluster, and [`decide`] alone says whether it goes.

mod contents;
mod deletion;
mod judge;
mod key;
#[cfg(test)]
mod model;
mod record;
mod selection;

pub use contents::{Content, Surroundings};
pub use deletion::{Cause, Decision, KeepReason, keep_annotation, outline_kept};
pub use judge::{BlindSpot, Decisions, Judge, Subject};
pub use key::{DeploymentKey, Scope, TemplateValue};
pub use record::{APPLIED, Declared, Entry, ModuleRecord, Record};
pub use selection::{Candidate, Candidates, Others, Selection};

use deletion::{Dependent, Sharer, is_kept_by_helm};

/// On an object that the project created or adopted. Only such an object is ever deleted.
pub const PROJECT_LABEL: &str = "devloop.dev/project";
/// On the ConfigMaps that hold the records.
pub const INVENTORY_LABEL: &str = "devloop.dev/inventory";
