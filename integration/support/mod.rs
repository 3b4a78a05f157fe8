//! What every test stands on: a scratch project, a real control plane, and the built `devloop`.
//!
//! Nothing here reads the user's kubeconfig or home folder.

mod cluster;
mod docker;
mod processes;
mod project;
mod proxy;
mod run;
mod running;
mod terminal;
mod tools;
mod wait;

pub use cluster::Cluster;
pub use docker::{Docker, Registry};
pub use processes::{children_of, is_alive};
pub use project::Project;
pub use proxy::{Fault, Proxy, Request, self_signed};
pub use run::{Exec, Run};
pub use running::Running;
pub use terminal::Terminal;
pub use tools::{DEVLOOP, find_tool, repository, tool};
pub use wait::{eventually, eventually_some, patience};
