//! Runs `verify` checks and `customActions`, as containers on the Docker engine or as Jobs in a
//! cluster, and leaves none behind.

mod docker;
mod group;
mod job_manifest;
mod jobs;
mod runner;

pub use group::Group;
pub use jobs::{JobTarget, Jobs};
pub use runner::Runner;

/// Those of `--env-file`.
type Variables = std::collections::BTreeMap<String, String>;
