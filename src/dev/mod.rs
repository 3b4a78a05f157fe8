//! The loop behind `dev`, `run`, `deploy` and `apply`.
//!
//! Changed files, commands and results update one [`state::State`]. [`decide::decide`] says what to
//! start or cancel, and the driver does it. Only the driver and `stages` do I/O, and the driver
//! waits for nothing but its next input, so one sick service holds up no other.

mod action;
mod changes;
mod decide;
mod driver;
mod holds;
mod loaded;
mod pruning_delay;
mod self_writes;
mod slot;
mod stages;
mod state;
#[cfg(test)]
mod tests;

pub use action::Command;
pub use driver::{Reload, Watch, run};
pub use loaded::{ImageSource, Loaded};
pub use stages::{Manifests, Stages};
pub use state::Automatic;
