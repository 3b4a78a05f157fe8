//! Decides the order in which objects reach the cluster and leave it. Nothing here does I/O.

mod missing_dependencies;
mod outline;
mod rank;
mod removal;
mod waves;

pub use missing_dependencies::{Scopes, missing_dependencies};
pub use outline::{Stage, outline};
pub use rank::{is_identity, is_workload};
pub use removal::{Phase, holds_data, is_built_in_namespace};
pub use waves::waves;
