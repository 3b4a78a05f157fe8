//! The loop behind `dev`, `run`, `deploy` and `apply`.
//!
//! Changed files, commands and results update one [`state::State`]. [`decide::decide`] says what to
//! start or cancel, and the driver does it. Only the driver and `stages` do I/O, and the driver
//! waits for nothing but its next input, so one sick service holds up no other.

mod action;
mod changes;
mod decide;
mod declared;
mod driver;
mod holds;
mod leave;
mod live;
mod loaded;
mod message;
mod pruning_delay;
mod self_writes;
mod slot;
mod stages;
mod standing;
mod state;
#[cfg(test)]
mod tests;

pub use driver::{Reload, Watch, run};
pub use live::LiveSettings;
pub use loaded::{ImageSource, Loaded};
pub use message::{Command, Failure, Message, OnExit, Reply};
pub use stages::{Manifests, Stages};
pub use state::Automatic;
