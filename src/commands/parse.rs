//! The command line and the environment to flags.

use clap::Parser;

use super::Cli;
use crate::error::{Error, Result};

/// The flags, and warnings about them. Runs before any thread starts.
pub fn command_line() -> Result<(Cli, Vec<Error>)> {
    Ok((Cli::parse(), Vec::new()))
}
