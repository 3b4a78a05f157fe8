//! Decides the cluster and namespace of each Job of `verify` and `exec`.

use std::collections::HashMap;

use super::contexts;
use super::flags::cluster::ClusterFlags;
use super::flags::project::ProjectFlags;
use crate::cluster::Cluster;
use crate::config::{Mode, Module, Project};
use crate::error::Result;
use crate::event::Reporter;
use crate::template::Vars;
use crate::verify::{Group, JobTarget};

/// For each member that runs as a Job, by its index: its target, and flags that lead there. Fails
/// before any request if one of the contexts is not allowed.
pub async fn connect(
    mode: Mode,
    project: &Project,
    group: &Group<'_>,
    (project_flags, cluster_flags): (&ProjectFlags, &ClusterFlags),
    reporter: &Reporter,
) -> Result<Vec<(usize, JobTarget, ClusterFlags)>> {
    let members = group.members.iter().enumerate();
    let mut allowed = Vec::new();
    for (index, member) in members.filter(|(_, it)| it.job_settings().is_some()) {
        let deployed = contexts::split(mode, project, project_flags, cluster_flags);
        let flags = ClusterFlags {
            kube_context: context_of(member.module, &deployed, cluster_flags),
            ..cluster_flags.clone()
        };
        // By itself, even a module with nothing to deploy is held to its list of contexts.
        let mut alone = project.clone();
        alone.modules = vec![member.module.clone()];
        alone.modules[0].requires.clear();
        for part in contexts::split_allowed(mode, &alone, project_flags, &flags)? {
            allowed.push((index, member.module, part.cluster));
        }
    }
    let (mut clusters, mut targets) = (HashMap::new(), Vec::new());
    for (index, module, flags) in allowed {
        let target = flags.target(None)?;
        if !clusters.contains_key(&target.context) {
            let cluster = Cluster::connect(&target).await?.reporting_to(reporter);
            clusters.insert(target.context.clone(), cluster);
        }
        let target = JobTarget {
            cluster: clusters[&target.context].clone(),
            namespace: namespace_of(module, project, &flags)?.unwrap_or(target.namespace),
            context: target.context,
            is_local: flags.is_local(),
        };
        targets.push((index, target, flags));
    }
    Ok(targets)
}

/// That of the flag, else the module's own, else the one that it is deployed to.
fn context_of(
    module: &Module,
    deployed: &[contexts::Group],
    flags: &ClusterFlags,
) -> Option<String> {
    let is_same = |other: &Module| {
        (&other.file, other.document, &other.name) == (&module.file, module.document, &module.name)
    };
    let part = (deployed.iter()).find(|part| part.project.modules.iter().any(is_same));
    let destination = part.and_then(|part| part.cluster.destination.as_ref());
    let choices = [
        flags.kube_context.as_deref(),
        module.kube_context(),
        destination.map(|it| it.context.as_str()),
    ];
    let chosen = choices.into_iter().flatten().find(|name| !name.is_empty());
    chosen.map(str::to_owned)
}

/// That of the flag, else the module's `defaultNamespace`, else as in Skaffold the project's last one.
fn namespace_of(
    module: &Module,
    project: &Project,
    flags: &ClusterFlags,
) -> Result<Option<String>> {
    if let Some(chosen) = flags.namespace.as_ref().filter(|name| !name.is_empty()) {
        return Ok(Some(chosen.clone()));
    }
    let mut modules = std::iter::once(module).chain(project.modules.iter().rev());
    let configured = modules.find_map(|it| {
        it.config
            .deploy
            .kubectl
            .as_ref()?
            .default_namespace
            .as_ref()
    });
    let name = configured.map(|it| it.expand_strict(&Vars::new()));
    Ok(name.transpose()?.filter(|name| !name.is_empty()))
}
