//! Finds the running `dev` that a command means.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::api::{Client, Record};
use crate::config::USUAL_NAMES;
use crate::error::{Code, Error, Result};
use crate::event::Target;

/// A script may ask for a `dev` that it has started a moment ago.
const START: Duration = Duration::from_secs(1);
const BETWEEN_LOOKS: Duration = Duration::from_millis(25);
const HOW_TO_START: &str = "start one with `devloop dev`";

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Which dev, if several run")]
pub struct Which {
    /// The one with this config file, wherever it runs
    #[arg(short, long, value_name = "FILE")]
    pub filename: Option<PathBuf>,
    /// The one with these modules
    #[arg(short, long, value_name = "NAME", value_delimiter = ',')]
    pub module: Vec<String>,
    /// The one with these profiles
    #[arg(
        short,
        long,
        value_name = "NAME",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    pub profile: Vec<String>,
    /// The one that deploys to this namespace
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// The one that deploys to this context
    #[arg(long, value_name = "NAME")]
    pub kube_context: Option<String>,
    /// The one with this process id, wherever it runs
    #[arg(long, value_name = "ID")]
    pub pid: Option<u32>,
    #[arg(skip)]
    pub kubeconfig: Option<PathBuf>,
    #[arg(skip)]
    pub project_id: Option<String>,
}

impl Which {
    pub async fn find(&self) -> Result<Option<Client>> {
        let mut found = Record::all().await;
        if self.pid.is_none() && self.filename.is_none() {
            found = of_this_project(found);
        }
        found.retain(|record| self.matches(record));
        if found.len() > 1 {
            let error = Error::new("more than one `devloop dev` is running for this project");
            let error = found.iter().map(Record::describe).fold(error, Error::note);
            return Err(error.hint("choose one with -n, -p, -m, --kube-context or --pid"));
        }
        found.pop().map(Client::new).transpose()
    }

    pub async fn require(&self) -> Result<Client> {
        let began = Instant::now();
        while began.elapsed() < START {
            if let Some(client) = self.find().await? {
                return Ok(client);
            }
            tokio::time::sleep(BETWEEN_LOOKS).await;
        }
        let running = of_this_project(Record::all().await);
        let modules = Vec::from_iter(running.iter().flat_map(|record| &record.modules));
        let profiles = Vec::from_iter(running.iter().flat_map(|record| &record.profiles));
        let mut error = not_running_error().await;
        for (given, known) in [(&self.module, modules), (&self.profile, profiles)] {
            for name in given.iter().filter(|name| !known.contains(name)) {
                error = error.suggest(name, &known);
            }
        }
        Err(error.hint(HOW_TO_START))
    }

    fn matches(&self, record: &Record) -> bool {
        let is_path = |given: &Option<PathBuf>, own: &Option<String>| {
            given.is_none() || given.as_ref().map(Record::real_path) == *own
        };
        let is_list = |given: &[String], own: &[String]| {
            let given = Record::names(given);
            given.is_empty() || given == own
        };
        let is_text = |given: &Option<String>, own: &str| given.as_ref().is_none_or(|it| it == own);
        let is_target = |target: &Target| {
            is_text(&self.namespace, &target.namespace)
                && is_text(&self.kube_context, &target.context)
                && is_text(&self.project_id, &target.project)
        };
        let names_target = [&self.namespace, &self.kube_context, &self.project_id];
        self.pid.is_none_or(|pid| pid == record.pid)
            && is_path(&self.filename, &record.config)
            && is_path(&self.kubeconfig, &record.kubeconfig)
            && is_list(&self.module, &record.modules)
            && is_list(&self.profile, &record.profiles)
            && (names_target.iter().all(|it| it.is_none()) || record.targets.iter().any(is_target))
    }
}

pub async fn not_running() -> Error {
    not_running_error().await.hint(HOW_TO_START)
}

async fn not_running_error() -> Error {
    let error = Error::of(
        Code::NotRunning,
        "no `devloop dev` is running for this project",
    );
    let others = Record::all().await;
    let others = others
        .iter()
        .map(|it| format!("one runs as {}", it.describe()));
    others.fold(error, Error::note)
}

/// Those of the nearest folder that has any. The search ends at a config that none of them uses.
fn of_this_project(mut records: Vec<Record>) -> Vec<Record> {
    for folder in Path::new(&Record::real_path(".")).ancestors() {
        let is_here = |other: &String| Path::new(other) == folder;
        let started_here = |record: &Record| is_here(&record.folder);
        let works_here = |record: &Record| record.other_folders.iter().any(is_here);
        for is_meant in [&started_here as &dyn Fn(&Record) -> bool, &works_here] {
            if records.iter().any(is_meant) {
                records.retain(is_meant);
                return records;
            }
        }
        if has_config(folder) {
            break;
        }
    }
    Vec::new()
}

pub fn has_config(folder: &Path) -> bool {
    USUAL_NAMES.iter().any(|name| folder.join(name).is_file())
}
