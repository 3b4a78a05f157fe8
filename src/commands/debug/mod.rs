//! `devloop debug`: `dev` with a debugger in each container that runs a built image.

mod jsonc;
mod launch_json;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::dev;
use super::flags::debug::DebugFlags;
use crate::api::ide::Steering;
use crate::config::Project;
use crate::error::Result;
use crate::event::Reporter;
use crate::mutex::lock;

#[derive(clap::Args)]
// A save must not end a debugging session.
#[command(mut_arg("auto_build", |flag| flag.default_value("false")))]
#[command(mut_arg("auto_sync", |flag| flag.default_value("false")))]
#[command(mut_arg("auto_deploy", |flag| flag.default_value("false")))]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    debug: DebugFlags,
    /// Keep an entry for each container in VS Code's file; alone, .vscode/launch.json
    #[arg(long, value_name = "FILE", num_args = 0..=1, require_equals = true)]
    #[arg(
        default_missing_value = ".vscode/launch.json",
        help_heading = "Debugging"
    )]
    launch_json: Option<PathBuf>,
    #[command(flatten)]
    dev: dev::Args,
}

/// What makes the pipelines of a `dev` those of `debug`.
#[derive(Clone)]
pub struct Setup {
    pub flags: DebugFlags,
    /// Each artifact's context, which is where an IDE finds its sources.
    sources: Arc<Mutex<BTreeMap<String, PathBuf>>>,
}

impl Setup {
    pub fn note_sources(&self, project: &Project) {
        let mut sources = lock(&self.sources);
        for module in &project.modules {
            for artifact in &module.config.build.artifacts {
                sources.insert(artifact.image.to_string(), module.path(&*artifact.context));
            }
        }
    }
}

pub async fn run(mut args: Args, steering: &Steering, reporter: &Reporter) -> Result<()> {
    let setup = Setup {
        flags: args.debug,
        sources: Arc::default(),
    };
    args.dev.pipeline.debug = Some(setup.clone());
    let develop = Box::pin(dev::run(args.dev, steering, reporter));
    let Some(file) = args.launch_json else {
        return develop.await;
    };
    tokio::select! {
        outcome = develop => outcome,
        never = launch_json::keep_current(&file, &setup, reporter) => match never {},
    }
}
