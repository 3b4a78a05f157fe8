//! Which debuggers are used, and where they come from.

use std::path::PathBuf;

use crate::config::global;
use crate::location::absolute;
use crate::transform::debug::{DEFAULT_REGISTRY, Helpers, Settings};

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Debugging")]
pub struct ProtocolFlags {
    /// Debugger protocols in order of preference; only Python has a choice, dap or pydevd
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    protocols: Vec<String>,
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Debugging")]
pub struct DebugFlags {
    #[command(flatten)]
    protocols: ProtocolFlags,
    /// Where debuggers come from [default: registry if debug-helpers-registry is set, or auto]
    #[arg(long, value_name = "SOURCE")]
    debug_helpers: Option<Source>,
    /// Folder that holds dlv, debugpy or vsdbg, to search before the usual places
    #[arg(long, value_name = "FOLDER", value_parser = folder)]
    debugger_dir: Vec<PathBuf>,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Source {
    /// This machine if it has one that fits, and else the helper images
    Auto,
    /// This machine alone; each is added to its image as a layer
    Local,
    /// Skaffold's helper images alone
    Registry,
}

impl ProtocolFlags {
    /// With the helper images as the only source.
    pub fn settings(&self, stored: &global::Settings) -> Settings {
        let mut wanted = self.protocols.iter().map(String::as_str);
        let registry = registry(stored);
        Settings {
            helpers: Helpers::Registry,
            registry: (registry.unwrap_or(DEFAULT_REGISTRY).trim_end_matches('/')).to_owned(),
            uses_pydevd: wanted.find(|it| matches!(*it, "dap" | "pydevd")) == Some("pydevd"),
            folders: Vec::new(),
        }
    }
}

impl DebugFlags {
    pub fn settings(&self, stored: &global::Settings) -> Settings {
        let wants_registry = registry(stored).is_some() && self.debugger_dir.is_empty();
        Settings {
            helpers: match self.debug_helpers {
                Some(Source::Local) => Helpers::Local,
                Some(Source::Registry) => Helpers::Registry,
                None if wants_registry => Helpers::Registry,
                None | Some(Source::Auto) => Helpers::Auto,
            },
            folders: self.debugger_dir.clone(),
            ..self.protocols.settings(stored)
        }
    }
}

fn registry(stored: &global::Settings) -> Option<&str> {
    let registry = stored.debug_helpers_registry.as_deref();
    registry.filter(|it| !it.is_empty())
}

fn folder(text: &str) -> Result<PathBuf, &'static str> {
    let path = absolute(text);
    path.is_dir()
        .then_some(path)
        .ok_or("there is no such folder")
}
