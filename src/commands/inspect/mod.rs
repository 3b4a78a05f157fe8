//! `devloop inspect`: the config as JSON for IDEs and other tools, and the edits that they make.

mod builders;
mod edit;
mod list;

use std::path::PathBuf;

use builders::{Builder, CloudBuilder};
use serde_json::{Value, json};

use crate::config::{self, Project, RemoteCache, Selection};
use crate::error::{Error, Result};
use crate::event::Reporter;
use crate::report;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigFlags,
    #[command(subcommand)]
    topic: Topic,
}

#[derive(clap::Args)]
struct ConfigFlags {
    /// Config file [default: devloop.yaml, skaffold.yaml or skaffold.yml]
    #[arg(short, long, global = true, value_name = "FILE")]
    filename: Option<PathBuf>,
    /// Only these modules and those that they require
    #[arg(short, long, global = true, value_name = "NAME", value_delimiter = ',')]
    module: Vec<String>,
    /// Profiles to switch on; in an edit, the profile to change
    #[arg(short, long, global = true, value_name = "NAME", value_delimiter = ',')]
    profile: Vec<String>,
    /// Pass --profile on to required modules
    #[arg(long, global = true, default_value_t = true)]
    propagate_profiles: bool,
    /// Where required git repositories are kept [default: in your cache folder]
    #[arg(long, global = true, value_name = "DIR")]
    remote_cache_dir: Option<PathBuf>,
    /// The only format
    #[arg(short = 'o', long = "format", global = true, value_name = "FORMAT", value_parser = ["json"])]
    _format: Option<String>,
}

#[derive(clap::Subcommand)]
enum Topic {
    /// The modules, and their files
    #[command(subcommand)]
    Modules(Modules),
    /// The profiles of each module
    #[command(subcommand)]
    Profiles(Profiles),
    /// Where each module says that its images are built
    #[command(subcommand)]
    BuildEnv(BuildEnv),
    /// The tests of images
    #[command(subcommand)]
    Tests(Listing),
    /// The namespaces of rendered Deployments
    #[command(subcommand)]
    Namespaces(Namespaces),
    /// Where each check and action runs
    #[command(subcommand, name = "executionModes")]
    ExecutionModes(Listing),
    /// The Job manifests that checks and actions start from
    #[command(subcommand, name = "jobManifestPaths")]
    JobManifestPaths(JobManifestPaths),
    /// The modules' `requires`
    #[command(subcommand)]
    ConfigDependencies(Requirements),
}

#[derive(clap::Subcommand)]
enum Listing {
    /// List them
    List,
}

#[derive(clap::Subcommand)]
enum Modules {
    /// List them
    List {
        /// Also those with no name
        #[arg(short, long)]
        all: bool,
    },
}

#[derive(clap::Subcommand)]
enum Profiles {
    /// List them
    List {
        /// Only those that build there
        #[arg(long, value_name = "KIND", value_parser = config::BUILDERS)]
        build_env: Option<String>,
    },
}

#[derive(clap::Subcommand)]
enum BuildEnv {
    /// List them
    List,
    /// Write one into the config, or into a profile that is made if need be
    #[command(subcommand)]
    Add(Builder),
    /// Change the settings of one that the config has
    #[command(subcommand)]
    Modify(CloudBuilder),
}

#[derive(clap::Subcommand)]
enum Namespaces {
    /// List them
    List {
        /// The output of `render`
        manifest: PathBuf,
    },
}

#[derive(clap::Subcommand)]
enum JobManifestPaths {
    /// List them
    List,
    /// Print the config as `diagnose --yaml-only` does, with other paths
    Modify {
        /// A file in the form that `list` prints
        paths: PathBuf,
        /// Write to this file in place of stdout
        #[arg(long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
}

#[derive(clap::Subcommand)]
enum Requirements {
    /// Add entries to the config
    Add {
        /// A JSON file with the entries under `dependencies`
        entries: PathBuf,
    },
}

/// An error, and the code by which Skaffold's clients know it.
struct Failure(&'static str, Error);

type Outcome<T> = std::result::Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self("INSPECT_UNKNOWN_ERR", error)
    }
}

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    report::reserve_stdout();
    match answer(args, reporter).await {
        Ok(Value::Null) => Ok(()),
        Ok(json) => report::data(&format!("{json}\n")),
        Err(Failure(code, error)) => {
            let json = json!({"errorCode": code, "errorMessage": format!("{error:#}")});
            report::data(&format!("{json}\n")).and(Err(error))
        }
    }
}

/// Null for a command that prints no JSON.
async fn answer(Args { config, topic }: Args, reporter: &Reporter) -> Outcome<Value> {
    let mut selection = config.selection();
    // This one prints the config as a deploy would read it.
    selection.no_auto_activation = !matches!(
        topic,
        Topic::JobManifestPaths(JobManifestPaths::Modify { .. })
    );
    let is_edit = matches!(
        topic,
        Topic::BuildEnv(BuildEnv::Add(_) | BuildEnv::Modify(_))
    );
    let edited = is_edit.then(|| std::mem::take(&mut selection.profiles));
    let profile = match edited.as_deref().unwrap_or_default() {
        [] => None,
        [name] => Some(name.as_str()),
        _ => return Err(Error::new("an edit takes one --profile").into()),
    };
    let project = load(&selection, reporter).await?;
    let changed = match topic {
        Topic::Modules(Modules::List { all }) => return Ok(list::modules(&project, all)),
        Topic::Profiles(Profiles::List { build_env }) => {
            return Ok(list::profiles(&project, build_env.as_deref()));
        }
        Topic::BuildEnv(BuildEnv::List) => return Ok(list::build_envs(&project)),
        Topic::Tests(_) => return Ok(list::tests(&project)),
        Topic::Namespaces(Namespaces::List { manifest }) => {
            return Ok(list::namespaces(&project, &manifest)?);
        }
        Topic::ExecutionModes(_) => return Ok(list::execution_modes(&project)),
        Topic::JobManifestPaths(JobManifestPaths::List) => return Ok(list::job_paths(&project)),
        Topic::JobManifestPaths(JobManifestPaths::Modify { paths, output }) => {
            edit::print_with_job_paths(project, &selection, &paths, output.as_deref())
        }
        Topic::BuildEnv(BuildEnv::Add(builder)) => edit::add_builder(&project, profile, &builder),
        Topic::BuildEnv(BuildEnv::Modify(builder)) => {
            edit::modify_builder(&project, profile, builder)
        }
        Topic::ConfigDependencies(Requirements::Add { entries }) => {
            edit::add_requirements(&project, &selection.modules, &entries)
        }
    };
    changed.map(|()| Value::Null)
}

impl ConfigFlags {
    fn selection(self) -> Selection {
        Selection {
            file: self.filename,
            modules: self.module,
            profiles: self.profile,
            no_propagation: !self.propagate_profiles,
            as_written: true,
            remote_cache: RemoteCache {
                dir: self.remote_cache_dir,
                ..RemoteCache::default()
            },
            ..Selection::default()
        }
    }
}

/// Finds the cause of a failure by loading again with less asked for.
async fn load(selection: &Selection, reporter: &Reporter) -> Outcome<Project> {
    let (error, files) = match config::load(selection, reporter).await {
        (Ok(project), _) => return Ok(project),
        (Err(error), files) => (error, files),
    };
    if files.last().is_some_and(|file| !file.exists()) {
        return Err(match files.iter().any(|file| file.exists()) {
            true => Failure("CONFIG_DEPENDENCY_NOT_FOUND_ERR", error),
            false => Failure("CONFIG_FILE_NOT_FOUND_ERR", error),
        });
    }
    let (mut less, quiet) = (selection.clone(), Reporter::default());
    if !std::mem::take(&mut less.profiles).is_empty()
        && let Ok(project) = config::load(&less, &quiet).await.0
    {
        let is_known = |name: &String| {
            let mut all = project.modules.iter().flat_map(|it| &it.written_profiles);
            all.any(|it| *it.name == name.trim_start_matches('-'))
        };
        return Err(match selection.profiles.iter().all(is_known) {
            true => Failure("CONFIG_APPLY_PROFILES_ERR", error),
            false => Failure("CONFIG_PROFILES_NOT_FOUND_ERR", error),
        });
    }
    if !std::mem::take(&mut less.modules).is_empty() && config::load(&less, &quiet).await.0.is_ok()
    {
        return Err(Failure("CONFIG_BAD_FILTER_ERR", error));
    }
    Err(Failure("CONFIG_FILE_PARSING_ERR", error))
}
