//! Charts and releases, through the `helm` program, version 3 or 4.
//!
//! A release is upgraded only when something that goes into it changed or its objects drifted, and
//! is uninstalled only if this project installed it.

mod chart;
mod commands;
mod config;
mod declared;
mod dependencies;
mod drift;
mod filter;
mod flag_inputs;
mod flags;
mod ignore;
mod install;
mod output;
mod preview;
mod program;
mod release;
mod schedule;
mod secret_values;
mod set_value;
mod state;
mod template;
mod values;

pub use chart::Charts;

pub use config::{ModuleReleases, Setting};
pub use filter::filter;
pub use install::{Policy, Releases};
pub use program::{Access, Helm};
pub use release::Release;
pub use schedule::steps;
pub use state::{installed, uninstall};
pub use template::TemplateUse;
