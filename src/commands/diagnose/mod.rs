//! `devloop diagnose`: prints the config, names what differs from Skaffold, and checks the machine.

mod cluster;
mod images;
mod machine;
mod manifests;
mod programs;

use std::path::PathBuf;
use std::time::Duration;

use machine::TimeLimit;

use super::control::duration;
use super::flags::build::BuildFlags;
use super::flags::cluster::ClusterFlags;
use super::flags::project::ProjectFlags;
use super::flags::render::RenderFlags;
use crate::config::Mode;
use crate::config::{self, Module, Project, Selection, Source};
use crate::error::{Error, Result};
use crate::event::Reporter;
use crate::location::{absolute, shown};
use crate::report;
use crate::review::differences::Differences;

#[derive(clap::Args)]
pub struct Args {
    /// Print the config as Skaffold would, with its defaults, and check only that it loads
    #[arg(long)]
    yaml_only: bool,
    /// Fill in the templates whose variables are set
    #[arg(long)]
    enable_templating: bool,
    /// Write to this file in place of stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Check Docker, Helm, the cluster and all else that the project needs
    #[arg(long, default_value_t = true)]
    check_machine: bool,
    /// Exit with 1 if a check of the machine fails
    #[arg(long)]
    strict: bool,
    /// How long a check waits for an answer
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "5s")]
    check_timeout: Duration,
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    build: BuildFlags,
    #[command(flatten)]
    render: RenderFlags,
}

impl Args {
    fn limit(&self) -> TimeLimit {
        TimeLimit(self.check_timeout)
    }
}

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    report::reserve_stdout();
    if args.yaml_only || !args.check_machine {
        if args.strict {
            let warning = "`--strict` has no effect, since the machine is not checked";
            reporter.warn(Error::new(warning));
        }
        return describe_config(&args, reporter).await;
    }
    let is_named = args.project.filename.is_some() || args.project.flux.is_some();
    if !is_named && let Err(missing) = Source::find(None, &absolute("."), &mut Vec::new()) {
        Box::pin(machine::check(&args, false, reporter)).await;
        return Err(missing);
    }
    describe_config(&args, reporter).await?;
    match Box::pin(machine::check(&args, true, reporter)).await {
        failed if failed == 0 || !args.strict => Ok(()),
        1 => Err(Error::new("1 check has failed")),
        failed => Err(Error::new(format!("{failed} checks have failed"))),
    }
}

async fn describe_config(args: &Args, reporter: &Reporter) -> Result<()> {
    let selection = Selection {
        as_written: args.yaml_only,
        ..args.project.selection(Mode::Diagnose, &args.cluster)
    };
    let mut project = config::load(&selection, reporter).await.0?;
    if args.yaml_only {
        project.add_skaffolds_defaults(&selection);
    }
    let mut documents = Vec::new();
    for module in &project.modules {
        let about = if args.yaml_only {
            String::new()
        } else {
            heading(module)
        };
        documents.push(about + &module.to_yaml(args.enable_templating)?);
    }
    match &args.output {
        Some(path) => crate::text::replace_file(path.as_ref(), &documents.join("---\n")),
        None => report::data(&documents.join("---\n")),
    }?;
    if !args.yaml_only {
        let context = args.cluster.target(None).map(|it| it.context);
        report_differences(&project, &context.unwrap_or_default(), reporter);
    }
    Ok(())
}

fn report_differences(project: &Project, context: &str, reporter: &Reporter) {
    let found = Differences::of(project, context);
    let kinds = [
        (found.unsupported, "not supported"),
        (found.without_effect, "without effect"),
        (found.deliberate, "different on purpose"),
    ];
    let mut counts = Vec::new();
    for (list, kind) in kinds.into_iter().filter(|(list, _)| !list.is_empty()) {
        counts.push(format!("{} {kind}", list.len()));
        list.into_iter().for_each(|it| reporter.warn(it));
    }
    if project.modules.iter().all(|module| module.native) {
        return;
    }
    let has_profiles = project.modules.iter().any(|it| !it.profiles.is_empty());
    let checked = match has_profiles {
        true => "this config with its active profiles",
        false => "this config with no profile",
    };
    reporter.notice(match &counts[..] {
        [] => format!("Nothing in {checked} differs from Skaffold."),
        _ => format!(
            "Compared with Skaffold, {checked} has: {}.",
            counts.join(", ")
        ),
    });
    if project.modules.iter().any(Module::uses_a_cluster) {
        reporter.notice(
            "With any config, an unchanged `run` restarts no pod, a removed manifest is pruned, \
             and `delete` removes only what devloop created or took over with --adopt.",
        );
    }
}

/// As comments, so that the output is still a config.
fn heading(module: &Module) -> String {
    let profiles: Vec<_> = module.profiles.iter().map(|name| name.as_str()).collect();
    let facts = [
        ("file", shown(&module.file).display().to_string()),
        ("written as", module.config.api_version.clone()),
        (
            "active profiles",
            if profiles.is_empty() {
                "none".to_owned()
            } else {
                profiles.join(", ")
            },
        ),
    ];
    facts
        .map(|(what, value)| format!("# {what}: {}\n", value.replace(char::is_control, " ")))
        .concat()
}
