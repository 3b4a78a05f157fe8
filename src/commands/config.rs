//! `devloop config`.

use std::path::PathBuf;

use super::parse::go_boolean;
use crate::config::global::{self, File, Settings};
use crate::config::user_contexts::UserContexts;
use crate::config::{ContextPattern, Selection};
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
    /// A setting of Skaffold's surveys, such as disable-prompt
    #[arg(short, long, global = true, hide = true)]
    survey: bool,
    /// With --survey, which of them
    #[arg(short, long, global = true, value_name = "ID", hide = true)]
    id: Option<String>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Store a setting; insecure-registries and allowed-contexts grow by one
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

/// The settings that Skaffold does not share. They hold for every context.
const ALLOWED: &str = "allowed-contexts";
const CONFIRMED: &str = "confirmed-contexts";

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    let own = match &args.action {
        Action::Set { name, value } => Some((name, Some(&**value).filter(|it| !it.is_empty()))),
        Action::Unset { name } => Some((name, None)),
        Action::List { .. } => None,
    };
    if let Some((name, value)) = own.filter(|(name, _)| *name == ALLOWED || *name == CONFIRMED) {
        if args.kube_context.is_some() && !args.global {
            return Err(
                Error::new(format!("`{name}` is not a setting of one context"))
                    .hint("pass --global in place of --kube-context"),
            );
        }
        return change_contexts(name, value, reporter);
    }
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
        Action::List { all } => {
            let shared = if all {
                global::to_text(&file)?
            } else {
                global::to_text(file.entry(&context))?
            };
            return report::data(&with_contexts(shared, all || args.global)?);
        }
        Action::Set { name, value } => (name, Some(value).filter(|value| !value.is_empty())),
        Action::Unset { name } => (name, None),
    };
    let settings = file.entry(&context);
    if args.survey {
        change_survey(settings, args.id.as_deref(), &name, value.as_deref())?;
    } else {
        change(settings, &name, value.as_deref(), reporter)?;
    }
    file.write(&path)?;
    reporter.notice(match value {
        Some(value) => format!("set {name} to {value} {scope}"),
        None => format!("unset {name} {scope}"),
    });
    Ok(())
}

/// Adds devloop's own settings to a listing, if they belong in it.
fn with_contexts(shared: String, is_global: bool) -> Result<String> {
    let stored = UserContexts::read()?;
    if !is_global || stored.is_empty() {
        return Ok(shared);
    }
    Ok(shared.trim_start_matches("{}\n").to_owned() + &global::to_text(&stored)?)
}

fn change_contexts(name: &str, value: Option<&str>, reporter: &Reporter) -> Result<()> {
    let mut stored = UserContexts::read()?;
    match (name, value) {
        (ALLOWED, Some(pattern)) => {
            ContextPattern::new(pattern)?;
            stored.allowed_contexts.retain(|known| known != pattern);
            stored.allowed_contexts.push(pattern.to_owned());
        }
        (ALLOWED, None) => stored.allowed_contexts.clear(),
        (_, None) => stored.confirmed_contexts.clear(),
        (_, Some(_)) => {
            return Err(Error::new(format!(
                "`{name}` holds your answers to `dev`, and can only be unset"
            ))
            .hint(format!("set {ALLOWED} to allow a context")));
        }
    }
    stored.write()?;
    reporter.notice(match value {
        Some(pattern) => format!("added {pattern} to {name}"),
        None => format!("unset {name}"),
    });
    Ok(())
}

/// devloop has no surveys. Scripts switch off those of Skaffold, which may read the same file.
fn change_survey(
    settings: &mut Settings,
    id: Option<&str>,
    name: &str,
    value: Option<&str>,
) -> Result<()> {
    let names: &[_] = match id {
        Some(_) => &["taken"],
        None => &["disable-prompt", "last-taken", "last-prompted"],
    };
    let value = match name {
        _ if !names.contains(&name) => {
            let error = Error::new(format!("there is no survey setting `{name}`"));
            return Err(error.note(format!("the settings are {}", names.join(", "))));
        }
        "taken" | "disable-prompt" => switch(name, value)?.map(Into::into),
        _ => value.map(Into::into),
    };
    settings.set_survey(id, name, value);
    Ok(())
}

fn switch(name: &str, value: Option<&str>) -> Result<Option<bool>> {
    let parsed = value.map(go_boolean).transpose();
    parsed.map_err(|fault| Error::new(fault).about(name))
}

const NAMES: [&str; 11] = [
    ALLOWED,
    CONFIRMED,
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
    let switch = || switch(name, value);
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
        "debug-helpers-registry" => settings.debug_helpers_registry = value.map(str::to_owned),
        _ => {
            let error = Error::new(format!("there is no setting `{name}`"));
            return Err(error
                .note(format!("the settings are {}", NAMES.join(", ")))
                .suggest(name, NAMES));
        }
    }
    Ok(())
}
