//! Decides the order in which objects reach the cluster and leave it. Nothing here does I/O.

mod holds;
mod missing_dependencies;
mod outline;
pub mod ownership;
mod rank;
mod references;
mod removal;
mod steps;
mod waves;

pub use holds::{Holds, Unfinished, Wait};
pub use missing_dependencies::{Scopes, missing_dependencies};
pub use outline::{Outlined, outline};
pub use rank::{is_identity, is_workload};
pub use references::references;
pub use removal::{Phase, exclusive_resources, holds_data, is_built_in_namespace};
pub use steps::{
    DeployPlan, LiveState, ModuleInput, Position, Problem, Section, Step, When, declared_too_early,
    has_hooks, plan,
};
pub use waves::waves;
