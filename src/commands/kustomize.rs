//! `devloop kustomize`: prints what `kustomize build` prints, or compares the two.

use std::path::PathBuf;

use super::exit::Exit;
use super::flags::cluster::ClusterFlags;
use super::flags::project::ProjectFlags;
use crate::config::Mode;
use crate::config::model::KustomizeRenderer;
use crate::error::{Code, Error, Result};
use crate::event::{Event, Reporter};
use crate::kustomize::{self, Options};
use crate::location::shown;
use crate::program::Program;
use crate::render::{self, Kustomization};
use crate::report;

const DISAGREE: u8 = Exit::Failure as u8;
const FAILURE: u8 = Exit::NotCompared as u8;

#[derive(clap::Args)]
pub struct Args {
    /// Folder with a kustomization [default: this one; with --compare, all of the project's]
    dir: Option<PathBuf>,
    /// Report every object that the kustomize binary renders differently
    #[arg(long, conflicts_with_all = ["output", "kustomize_renderer"])]
    compare: bool,
    /// Write the objects to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Whether a kustomization may read files outside its folder
    #[arg(long, value_name = "RULE", value_parser = ["LoadRestrictionsRootOnly", "LoadRestrictionsNone"])]
    load_restrictor: Option<String>,
    /// Order of the objects, unless the kustomization has sortOptions
    #[arg(long, value_name = "ORDER", value_parser = ["legacy", "none"])]
    reorder: Option<String>,
    /// Label every object app.kubernetes.io/managed-by
    #[arg(long)]
    enable_managedby_label: bool,
    /// Let the kustomize binary inflate helmCharts
    #[arg(long)]
    enable_helm: bool,
    /// Let the kustomize binary run plugins
    #[arg(long)]
    enable_alpha_plugins: bool,
    /// Let the kustomize binary run exec functions
    #[arg(long)]
    enable_exec: bool,
    /// What builds the kustomization [default: native]
    #[arg(long, value_name = "RENDERER")]
    kustomize_renderer: Option<KustomizeRenderer>,
    /// Program to run in place of the kustomize on PATH
    #[arg(long, value_name = "PROGRAM")]
    kustomize_binary: Option<PathBuf>,
    #[command(flatten)]
    project: ProjectFlags,
}

impl Args {
    fn build_args(&self) -> Vec<String> {
        let settings = [
            ("--load-restrictor", &self.load_restrictor),
            ("--reorder", &self.reorder),
        ];
        let switches = [
            ("--enable-managedby-label", self.enable_managedby_label),
            ("--enable-helm", self.enable_helm),
            ("--enable-alpha-plugins", self.enable_alpha_plugins),
            ("--enable-exec", self.enable_exec),
        ];
        let settings = settings
            .into_iter()
            .filter_map(|(flag, value)| Some(format!("{flag}={}", value.as_ref()?)));
        settings
            .chain(
                switches
                    .into_iter()
                    .filter(|(_, on)| *on)
                    .map(|(flag, _)| flag.into()),
            )
            .collect()
    }

    fn options(&self) -> Options {
        Options {
            build_args: self.build_args(),
            always_binary: self.kustomize_renderer == Some(KustomizeRenderer::Binary),
            binary: self.kustomize_binary.clone(),
            ..Options::default()
        }
    }
}

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    report::reserve_stdout();
    let project = &args.project;
    if !args.compare || args.dir.is_some() {
        if project.flux.is_some() {
            let error = Error::of(Code::Usage, "--flux needs --compare and no folder");
            return Err(error.hint("`devloop render --flux FILE` prints a Flux Kustomization"));
        }
        // These may come from the environment, so they are no error.
        if project.filename.is_some() || !project.module.is_empty() || !project.profile.is_empty() {
            reporter.warn(Error::new(
                "a config, its modules and its profiles have no effect on a folder",
            ));
        }
    }
    if !args.compare {
        let dir = args.dir.clone().unwrap_or(".".into());
        let text = kustomize::print(&dir, &args.options(), reporter)?;
        return match args.output {
            Some(file) => Ok(fs_err::write(file, text)?),
            None => report::data(&text),
        };
    }
    let code = match compare(&args, reporter).await {
        Ok(0) => return Ok(()),
        Ok(_) => DISAGREE,
        Err(error) if error.is_failure() => {
            reporter.send(Event::Error(error));
            FAILURE
        }
        Err(error) => return Err(error),
    };
    Err(Error::of(Code::Exit(code), "the renderers disagree"))
}

/// Counts the disagreements.
async fn compare(args: &Args, reporter: &Reporter) -> Result<usize> {
    let all = match &args.dir {
        Some(dir) => vec![Kustomization::Folder(dir.clone(), args.options())],
        None => {
            let project = args
                .project
                .load(Mode::Render, &ClusterFlags::default(), reporter)
                .await?;
            let options = render::Options {
                kustomize_binary: args.kustomize_binary.clone(),
                ..render::Options::default()
            };
            render::kustomizations(&project, &options)?
        }
    };
    if all.is_empty() {
        return Err(Error::new("the project has no kustomization to compare"));
    }
    let mut count = 0;
    for one in &all {
        let (Kustomization::Folder(name, settings)
        | Kustomization::Flux(kustomize::FluxEntry { file: name, .. }, settings)) = one;
        // A binary that cannot run is trouble, and no disagreement.
        let program = kustomize::program(settings)?;
        Program::new(&program).arg("--help").text().await?;
        let build = |always_binary| {
            let mut options = Options {
                always_binary,
                skip_post_build: true,
                ..settings.clone()
            };
            options.build_args.extend(args.build_args());
            match one {
                Kustomization::Folder(dir, _) => kustomize::build(dir, &options, reporter).objects,
                Kustomization::Flux(entry, _) => {
                    kustomize::build_flux(entry, &options, &mut |_| Ok(None), reporter).objects
                }
            }
        };
        let sections = kustomize::disagreements(build(true), build(false))?;
        let verdict = match sections.len() {
            0 => "agree on every object".into(),
            1 => "disagree in 1 place".into(),
            places => format!("disagree in {places} places"),
        };
        report::data(&format!(
            "{}{}: devloop and {} {verdict}\n",
            sections.concat(),
            shown(name).display(),
            shown(&program).display()
        ))?;
        count += sections.len();
    }
    Ok(count)
}
