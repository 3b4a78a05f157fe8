//! `devloop diagnose`.

use std::path::PathBuf;

use super::flags::cluster::ClusterFlags;
use super::flags::project::ProjectFlags;
use crate::config::Mode;
use crate::config::{self, Module, Selection, Stage};
use crate::error::Result;
use crate::event::Reporter;
use crate::location::shown;
use crate::report;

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
    /// The context that profiles are activated for [default: the current one]
    #[arg(long, value_name = "NAME")]
    kube_context: Option<String>,
    /// Kubeconfig to read in place of $KUBECONFIG or ~/.kube/config
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    #[command(flatten)]
    project: ProjectFlags,
}

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    report::reserve_stdout();
    let selection = Selection {
        as_written: args.yaml_only,
        kube_context: args.kube_context,
        kubeconfig: args.kubeconfig,
        ..args
            .project
            .selection(Mode::Diagnose, &ClusterFlags::default())
    };
    let mut project = config::load(&selection, reporter).await.0?;
    if args.yaml_only {
        project.add_skaffolds_defaults(&selection);
    } else {
        for stage in [Stage::Build, Stage::Render, Stage::Deploy] {
            if let Err(missing) = project.check_support(&[stage], reporter) {
                reporter.warn(missing);
            }
        }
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
    match args.output {
        Some(path) => crate::text::replace_file(path.as_ref(), &documents.join("---\n")),
        None => report::data(&documents.join("---\n")),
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
