//! Checks side by side what the project needs from this machine and its clusters.

use std::time::Duration;

use futures::FutureExt;
use futures::future::join_all;
use indexmap::IndexSet;

use super::{Args, cluster, images, manifests};
use crate::commands::contexts;
use crate::commands::flags::cluster::ClusterFlags;
use crate::config::{self, Mode, Module, Project, Refresh, Stage};
use crate::error::{Code, Error, Result};
use crate::event::{Check, CheckStatus, Event, Reporter};
use crate::watch::{self, Input};

/// How long one step of a check may take.
#[derive(Clone, Copy)]
pub struct TimeLimit(pub Duration);

impl TimeLimit {
    /// For work that grows with the project.
    pub fn tripled(self) -> Self {
        Self(self.0.saturating_mul(3))
    }

    /// `late` says what it means if the time runs out, as in "helm did not answer".
    pub async fn on<T>(self, late: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = tokio::time::timeout(self.0, work).await;
        outcome.unwrap_or_else(|_| {
            Err(Error::of(
                Code::Timeout,
                format!("{late} within {:?}", self.0),
            ))
        })
    }
}

/// What one part of the checks has found, and the files that `dev` would watch for it.
#[derive(Default)]
pub struct Findings {
    pub checks: Vec<Check>,
    pub inputs: Vec<Input>,
}

/// Reports every check, and returns how many have failed.
pub async fn check(args: &Args, has_config: bool, reporter: &Reporter) -> usize {
    reporter.notice("Checking this machine...");
    let mut findings = match has_config {
        true => for_project(args).await,
        false => for_context(args, None, &args.cluster).await,
    };
    crate::cluster::end_credential_plugins();
    findings.checks.push(watches(args, findings.inputs).await);
    // Contexts share Docker and Helm.
    let checks = IndexSet::<_>::from_iter(findings.checks);
    let count = |status| checks.iter().filter(|it| it.status == status).count();
    let (failed, warnings) = (count(CheckStatus::Failed), count(CheckStatus::Warning));
    let passed = count(CheckStatus::Ok);
    for mut check in checks {
        if check.code == Some(Code::Timeout.name()) {
            check = check.also_hint("if it is only slow, pass --check-timeout=1m");
        }
        reporter.send(Event::Check(check));
    }
    reporter.notice(format!(
        "Checks: {passed} ok, {warnings} with a warning, {failed} failed."
    ));
    failed
}

/// Loads the config again, since `run` may activate other profiles and deploy fewer manifests.
async fn for_project(args: &Args) -> Findings {
    let mut selection = args.project.selection(Mode::Run, &args.cluster);
    if selection.remote_cache.refresh == Refresh::Always {
        selection.remote_cache.refresh = Refresh::Missing;
    }
    let silent = Reporter::default();
    let (project, files) = config::load(&selection, &silent).await;
    let mut all = Findings {
        checks: Vec::new(),
        inputs: files.into_iter().map(Input::File).collect(),
    };
    let stages = [Stage::Build, Stage::Render, Stage::Deploy];
    let project = match project.and_then(|it| it.check_support(&stages, &silent).map(|()| it)) {
        Ok(project) => project,
        Err(error) => {
            all.checks.push(Check::failed("config", &error));
            return all;
        }
    };
    let groups = contexts::split(Mode::Run, &project, &args.project, &args.cluster);
    let each = groups
        .iter()
        .map(|it| for_context(args, Some(&it.project), &it.cluster));
    for findings in join_all(each).await {
        all.checks.extend(findings.checks);
        all.inputs.extend(findings.inputs);
    }
    all
}

async fn for_context(args: &Args, project: Option<&Project>, flags: &ClusterFlags) -> Findings {
    let allowed = contexts::check_allowed(project, flags);
    let needs_cluster = project.is_none_or(|project| project.modules.iter().any(deploys));
    let connection = async {
        match &allowed {
            Err(refusal) => Some(Err(Check::failed("cluster", refusal))),
            Ok(()) if needs_cluster => Some(cluster::open(project, flags, args.limit()).await),
            Ok(()) => None,
        }
    };
    let connection = Box::pin(connection).shared();
    let connected = async { Some(connection.clone().await?.ok()?.target.cluster) };
    let of_images = images::check(args, project, flags, allowed.is_ok(), connected);
    let of_deploy = async {
        let (mut findings, rendered) = manifests::check(args, project, flags).await;
        match connection.clone().await {
            Some(Ok(connection)) => {
                let checks = connection.check(project, rendered.as_ref(), args.limit());
                findings.checks.extend(checks.await);
            }
            Some(Err(failure)) => {
                let skipped = Check::skipped("permissions", "they need the cluster");
                findings.checks.extend([failure, skipped]);
            }
            None => {}
        }
        findings
    };
    let (mut all, of_deploy) = tokio::join!(Box::pin(of_images), Box::pin(of_deploy));
    all.checks.extend(of_deploy.checks);
    all.inputs.extend(of_deploy.inputs);
    all
}

/// A config that names no manifests gets `k8s/*.yaml`, even if it only builds images.
fn deploys(module: &Module) -> bool {
    let has_default_folder = module.path("k8s").is_dir();
    let mut module = module.clone();
    let entries = &mut module.config.manifests.raw_yaml;
    entries.retain(|entry| entry.at.is_known() || has_default_folder);
    module.uses_a_cluster()
}

async fn watches(args: &Args, inputs: Vec<Input>) -> Check {
    let counted = async {
        let counted = tokio::task::spawn_blocking(|| watch::check_limits(inputs)).await;
        counted.map_err(|error| Error::new(error.to_string()))?
    };
    let outcome = args
        .limit()
        .tripled()
        .on("the folders were not counted", counted);
    Check::of("watches", outcome.await).at_most_a_warning()
}
