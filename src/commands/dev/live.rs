//! The flags of live updates.

use clap::ValueEnum;

use crate::config::model::{Artifact, LiveMode};
use crate::dev::{LiveSettings, Loaded};
use crate::error::{Code, Error, Result};
use crate::event::Reporter;

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "The loop")]
pub struct LiveFlags {
    /// Copy what an edit changes into the running containers, and restart the program in place
    #[arg(long)]
    live: Option<bool>,
    /// The same for one artifact: restart, reload if its program does that itself, or rollout
    #[arg(long, value_name = "IMAGE=MODE", value_delimiter = ',', value_parser = artifact_and_mode)]
    live_mode: Vec<(String, LiveMode)>,
}

impl LiveFlags {
    /// A debugger holds the program, so nothing may restart it in place.
    pub fn off_for_debug(&self, projects: &[Loaded], reporter: &Reporter) -> Result<LiveSettings> {
        let asked = self.settings(projects)?;
        if artifacts(projects).any(|it| asked.mode(it) != LiveMode::Rollout) {
            let warning = Error::new("live updates are off in `debug`: a build replaces the pods");
            reporter.warn(warning.hint("pass --live=false to silence this"));
        }
        Ok(LiveSettings::OFF)
    }

    pub fn settings(&self, projects: &[Loaded]) -> Result<LiveSettings> {
        let names = Vec::from_iter(artifacts(projects).map(|it| it.image.as_str()));
        let mut given = self.live_mode.iter().map(|(name, _)| name.as_str());
        if let Some(unknown) = given.find(|name| !names.contains(name)) {
            let message = format!("--live-mode: no artifact is named `{unknown}`");
            return Err(Error::of(Code::Usage, message).suggest(unknown, names));
        }
        Ok(LiveSettings {
            allows_helper: true,
            all: self.live,
            by_artifact: self.live_mode.iter().cloned().collect(),
        })
    }
}

fn artifacts(projects: &[Loaded]) -> impl Iterator<Item = &Artifact> {
    let modules = projects.iter().flat_map(|it| &it.project.modules);
    modules.flat_map(|module| &module.config.build.artifacts)
}

fn artifact_and_mode(text: &str) -> Result<(String, LiveMode), &'static str> {
    let (name, mode) = text.rsplit_once('=').unwrap_or((text, ""));
    let mode = LiveMode::from_str(mode, false);
    let mode = mode.map_err(|_| "expected IMAGE=restart, IMAGE=reload or IMAGE=rollout")?;
    Ok((name.into(), mode))
}
