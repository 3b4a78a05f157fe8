//! Carries out a plan: applies, records, prunes and deletes.
//!
//! devloop deletes only what it created. `inventory` says how that survives a kill at any moment.

pub mod access;
mod apply;
mod deployer;
mod digest;
mod drift;
mod edit;
mod fields;
mod identity;
mod inspect;
mod inventory;
mod kubectl_flags;
mod live;
mod live_lookup;
mod marks;
mod normalise;
mod parts;
mod pass;
mod place;
mod preview;
mod release;
mod remove;
mod request;
mod restart;
mod results;
mod run_id;
mod settings;
mod target;
mod teardown;

pub use deployer::Deployer;
pub use identity::ProjectId;
pub use inspect::{ExitOutcome, recorded};
pub use kubectl_flags::KubectlMeaning;
pub use request::{DeployRequest, Deployed, HeldImage};
pub use results::Results;
pub use settings::{Options, Settings};
pub use target::DeployTarget;
pub use teardown::{Extent, Teardown};

/// One HTTP/2 connection takes 100 streams, and watches need some of them.
const IN_FLIGHT: usize = 64;
