//! `devloop config`.

use std::path::PathBuf;

use super::parse::go_boolean;
use crate::config::Selection;
use crate::config::global::{self, File, Settings};
use crate::error::{Error, Result};
use crate::event::Reporter;
use crate::report;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// File of settings [default: ~/.skaffold/config]
    #[arg(short, long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The context, or a regex of contexts [default: the current one]
    #[arg(short, long, global = true, value_name = "NAME")]
    kube_context: Option<String>,
    /// For every context that has no value of its own
    #[arg(short, long, global = true)]
    global: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Store a setting; insecure-registries grows by one
    Set {
        /// Such as default-repo or local-cluster
        name: String,
        /// Text, true or false
        value: String,
    },
    /// Remove a setting
    Unset {
        /// Such as default-repo or local-cluster
        name: String,
    },
    /// Print the stored settings
    List {
        /// Those of every context
        #[arg(short, long)]
        all: bool,
    },
}

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    let path = global::path(args.config.as_deref()).ok_or_else(|| {
        Error::new("there is no home folder for the settings").hint("name a file with --config")
    })?;
    let mut file = File::read(&path)?;
    let selection = Selection {
        kube_context: args.kube_context,
        ..Selection::default()
    };
    let context = if args.global {
        String::new()
    } else {
        selection.context()?
    };
    let scope = match &*context {
        "" => "for every context".to_owned(),
        name => format!("for the context {name}"),
    };
    let (name, value) = match args.action {
        Action::List { all: true } => return report::data(&global::to_text(&file)?),
        Action::List { all: false } => {
            return report::data(&global::to_text(file.entry(&context))?);
        }
        Action::Set { name, value } => (name, Some(value).filter(|value| !value.is_empty())),
        Action::Unset { name } => (name, None),
    };
    change(file.entry(&context), &name, value.as_deref(), reporter)?;
    file.write(&path)?;
    reporter.notice(match value {
        Some(value) => format!("set {name} to {value} {scope}"),
        None => format!("unset {name} {scope}"),
    });
    Ok(())
}

const NAMES: [&str; 9] = [
    "default-repo",
    "multi-level-repo",
    "local-cluster",
    "insecure-registries",
    "kind-disable-load",
    "k3d-disable-load",
    "update-check",
    "collect-metrics",
    "debug-helpers-registry",
];

fn change(
    settings: &mut Settings,
    name: &str,
    value: Option<&str>,
    reporter: &Reporter,
) -> Result<()> {
    let switch = || {
        value
            .map(go_boolean)
            .transpose()
            .map_err(|fault| Error::new(fault).about(name))
    };
    let for_skaffold = |settings: &mut Settings, value: Option<serde_yaml::Value>| {
        if value.as_ref().is_some_and(|value| *value != false) {
            reporter.warn(
                Error::new(format!("`{name}` has no effect in devloop"))
                    .note("it is stored for Skaffold"),
            );
        }
        settings.set_other(name, value);
    };
    match name {
        "default-repo" => settings.default_repo = value.map(str::to_owned),
        "multi-level-repo" => settings.multi_level_repo = switch()?,
        "local-cluster" => settings.local_cluster = switch()?,
        "kind-disable-load" => settings.kind_disable_load = switch()?,
        "k3d-disable-load" => settings.k3d_disable_load = switch()?,
        "insecure-registries" => {
            let registries = &mut settings.insecure_registries;
            registries.retain(|known| value.is_some_and(|new| new != known));
            registries.extend(value.map(str::to_owned));
        }
        "update-check" | "collect-metrics" => for_skaffold(settings, switch()?.map(Into::into)),
        "debug-helpers-registry" => for_skaffold(settings, value.map(Into::into)),
        _ => {
            let error = Error::new(format!("there is no setting `{name}`"));
            return Err(error
                .note(format!("the settings are {}", NAMES.join(", ")))
                .suggest(name, NAMES));
        }
    }
    Ok(())
}
