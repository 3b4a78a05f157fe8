//! Deploys Helm releases: `helm` renders, and devloop applies the objects and writes Helm's record.
//!
//! Each deploy of a release is a [`job`] of its own, so that its hooks and waits hold up nothing
//! else. What devloop cannot do as Helm would, the job hands to `helm`.

mod adopt;
mod apply;
mod by_helm;
mod hooks;
mod installed;
mod job;
mod objects;
mod preview;
mod snapshot;
mod takeover;
mod tracker;
mod unchanged;
mod upgrade;
mod wait;

pub use installed::Installed;
pub use job::{Context, Failure};
pub use preview::preview;
pub use tracker::{Inputs, Releases, Status};
