//! Runs `verify` checks and `customActions` as containers on the Docker engine, and leaves none behind.

mod group;
mod runner;

pub use group::Group;
pub use runner::Runner;
