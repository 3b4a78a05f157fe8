//! Decides once which cluster each module goes to, and refuses the wrong ones.
//!
//! All of it happens before anything is built, so nothing is changed in one context by a command
//! that is refused for another.

use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::sync::Arc;

use super::flags::cluster::ClusterFlags;
use super::flags::project::ProjectFlags;
use crate::cluster::{KubeconfigCopy, Target};
use crate::config::model::Text;
use crate::config::user_contexts::{Confirmed, UserContexts};
use crate::config::{ContextPattern, Mode, Module, Project, global};
use crate::error::{Code, Error, Result};
use crate::event::{Event, Reporter};
use crate::location::Location;
use crate::text::printable;
use crate::{platform, report, sandbox};

/// One context, as the kubeconfig and the stored settings described it when the command began.
pub struct Destination {
    /// Empty if there is none. Errors are kept, since `build` can do without a cluster.
    pub context: String,
    pub target: Result<Target>,
    pub settings: Result<global::Settings>,
    pub kubeconfig: Option<KubeconfigCopy>,
    /// That of `--kube-context`, or else the kubeconfig's current one.
    pub default_context: String,
    all_contexts: BTreeSet<String>,
}

/// The modules that go to one context, and flags that lead there whatever happens to the kubeconfig.
pub struct Group {
    pub project: Project,
    pub cluster: ClusterFlags,
}

/// Never empty. Uses no network.
pub fn split(
    mode: Mode,
    project: &Project,
    flags: &ProjectFlags,
    cluster: &ClusterFlags,
) -> Vec<Group> {
    let default = cluster.target(None);
    let default_context = match &default {
        Ok(target) if target.has_kubeconfig() => target.context.clone(),
        _ => cluster.kube_context.clone().unwrap_or_default(),
    };
    let parts = parts(project, cluster, &default_context);
    let all_contexts: BTreeSet<_> = parts.iter().map(|(name, _)| name.clone()).collect();
    let mut groups = Vec::new();
    for (context, project) in parts {
        let target = if context == default_context {
            default.clone()
        } else {
            cluster.target(Some(&context))
        };
        // An edit during `dev` may add a hook or a release.
        let needs_copy = mode.watches() || project.modules.iter().any(Module::runs_programs);
        let kubeconfig = target.as_ref().ok().filter(|_| needs_copy).and_then(copy);
        let destination = Destination {
            settings: flags.settings(target.as_ref().map_or(&context, |it| &it.context)),
            context,
            target,
            kubeconfig,
            default_context: default_context.clone(),
            all_contexts: all_contexts.clone(),
        };
        let cluster = ClusterFlags {
            destination: Some(Arc::new(destination)),
            ..cluster.clone()
        };
        groups.push(Group { project, cluster });
    }
    groups
}

/// [`split`] for a command that writes, pushes or deletes.
pub fn split_allowed(
    mode: Mode,
    project: &Project,
    flags: &ProjectFlags,
    cluster: &ClusterFlags,
) -> Result<Vec<Group>> {
    let groups = split(mode, project, flags, cluster);
    for group in &groups {
        check_allowed(Some(&group.project), &group.cluster)?;
    }
    Ok(groups)
}

/// Names the modules that go to the current context although other modules name their own.
pub fn explain_split(groups: &[Group], reporter: &Reporter) {
    for group in groups.iter().filter(|_| groups.len() > 1) {
        let modules = group.project.modules.iter();
        let unnamed = modules.filter(|it| it.uses_a_cluster() && it.kube_context().is_none());
        let labels = Vec::from_iter(unnamed.map(Module::label)).join(", ");
        if let Some(destination) = group
            .cluster
            .destination
            .as_ref()
            .filter(|_| !labels.is_empty())
        {
            let context = &destination.context;
            reporter.notice(format!(
                "Modules with no `deploy.kubeContext` go to {context}: {labels}"
            ));
        }
    }
}

/// The modules of a config that was read again which go where `cluster` leads.
pub fn same_group(project: Project, cluster: &ClusterFlags) -> Result<Project> {
    let Some(destination) = &cluster.destination else {
        return Ok(project);
    };
    let parts = parts(&project, cluster, &destination.default_context);
    let contexts: BTreeSet<_> = parts.iter().map(|(name, _)| name.clone()).collect();
    let own = parts
        .into_iter()
        .find(|(name, _)| *name == destination.context);
    let Some((_, project)) = own.filter(|_| contexts == destination.all_contexts) else {
        return Err(Error::new("`deploy.kubeContext` has changed")
            .hint("start `devloop dev` again to deploy there"));
    };
    check_allowed(Some(&project), cluster)?;
    Ok(project)
}

/// Reports every failure but the last, which it returns.
pub fn last_failure(outcomes: Vec<Result<()>>, reporter: &Reporter) -> Result<()> {
    let mut failures = Vec::from_iter(outcomes.into_iter().filter_map(Result::err));
    let last = failures.pop();
    for error in failures {
        reporter.send(Event::Error(error));
    }
    last.map_or(Ok(()), Err)
}

fn parts(project: &Project, cluster: &ClusterFlags, default: &str) -> Vec<(String, Project)> {
    match cluster.kube_context.as_deref() {
        None | Some("") => project.by_context(default),
        Some(chosen) => vec![(chosen.to_owned(), project.clone())],
    }
}

/// Without a writable temporary folder, programs read the user's own kubeconfig.
fn copy(target: &Target) -> Option<KubeconfigCopy> {
    let copied = target.copy_kubeconfig();
    copied
        .inspect_err(|error| tracing::info!("cannot copy the kubeconfig: {error}"))
        .ok()?
}

/// One list of allowed contexts, and where it comes from.
struct AllowList {
    source: &'static str,
    at: Location,
    patterns: Vec<ContextPattern>,
}

/// The flag's list, or else each list of the config and of the user. None of them is empty.
fn allow_lists(project: Option<&Project>, cluster: &ClusterFlags) -> Result<Vec<AllowList>> {
    if !cluster.allow_context.is_empty() {
        return Ok(vec![AllowList {
            source: "--allow-context",
            at: Location::default(),
            patterns: cluster.allow_context.clone(),
        }]);
    }
    let mut lists = Vec::new();
    for written in project.map(configured_lists).unwrap_or_default() {
        let parse = |text: &Text| ContextPattern::new(text).map_err(|error| error.at(&text.at));
        lists.push(AllowList {
            source: "`deploy.allowedContexts`",
            at: written[0].at.clone(),
            patterns: written.iter().map(parse).collect::<Result<_>>()?,
        });
    }
    let stored = UserContexts::read()?.allowed_contexts;
    if let Some(path) = UserContexts::path().filter(|_| !stored.is_empty()) {
        let at = Location::of_file(&path);
        let parse = |text: &String| ContextPattern::new(text).map_err(|error| error.at(&at));
        lists.push(AllowList {
            source: "the setting `allowed-contexts`",
            patterns: stored.iter().map(parse).collect::<Result<_>>()?,
            at,
        });
    }
    Ok(lists)
}

/// A module with no list of its own follows the first file, unless it has nothing to deploy.
fn configured_lists(project: &Project) -> Vec<&[Text]> {
    let deploys = project.modules.iter().any(Module::uses_a_cluster);
    let mut lists = Vec::new();
    for module in &project.modules {
        let list = match &module.config.deploy.allowed_contexts[..] {
            _ if deploys && !module.uses_a_cluster() => continue,
            [] => &project.allowed_contexts[..],
            own => own,
        };
        if !list.is_empty() && !lists.contains(&list) {
            lists.push(list);
        }
    }
    lists
}

/// Fails unless every list allows the context. With no context there is nothing to refuse.
pub fn check_allowed(project: Option<&Project>, cluster: &ClusterFlags) -> Result<()> {
    let lists = allow_lists(project, cluster)?;
    if lists.is_empty() {
        return Ok(());
    }
    let context = match (cluster.target(None), &cluster.destination) {
        (Ok(target), _) => target.context,
        (Err(_), Some(destination)) if !destination.context.is_empty() => {
            destination.context.clone()
        }
        (Err(_), _) => return Ok(()),
    };
    let refuses = |list: &&AllowList| !list.patterns.iter().any(|it| it.matches(&context));
    let Some(list) = lists.iter().find(refuses) else {
        return Ok(());
    };
    let allowed = Vec::from_iter(list.patterns.iter().map(ContextPattern::as_str));
    let message = format!("the context `{context}` is not allowed");
    Err(Error::of(Code::ContextNotAllowed, message)
        .at(&list.at)
        .note(format!(
            "{} allows only `{}`",
            list.source,
            allowed.join("`, `")
        ))
        .hint("choose another with --kube-context, or allow this one with --allow-context"))
}

/// On a terminal, asks before a cluster that is neither local nor on a list is first used.
pub async fn confirm(project: &Project, flags: &ClusterFlags, reporter: &Reporter) -> Result<()> {
    let can_ask = platform::can_read_terminal() && std::io::stderr().is_terminal();
    if !can_ask || !allow_lists(Some(project), flags)?.is_empty() {
        return Ok(());
    }
    let target = flags.target(None)?;
    let cluster = Confirmed {
        server: target.server(),
        context: target.context,
    };
    if flags.is_local()
        || cluster.context == sandbox::CONTEXT
        || UserContexts::read()?.confirmed_contexts.contains(&cluster)
    {
        return Ok(());
    }
    let answer = report::ask(printable(&format!(
        "The context {} ({}) is not a local cluster. Deploy to it, now and from now on? [y/N] ",
        cluster.context, cluster.server
    )))
    .await;
    let answer = answer.and_then(Result::ok).unwrap_or_default();
    if !matches!(&*answer.trim().to_lowercase(), "y" | "yes") {
        let message = format!("the context `{}` was not confirmed", cluster.context);
        return Err(Error::of(Code::ContextNotAllowed, message)
            .hint("choose another with --kube-context, or try the project with --sandbox"));
    }
    // Read again, since another devloop may have stored an answer while this one waited.
    let mut stored = UserContexts::read()?;
    stored.confirmed_contexts.push(cluster);
    if let Err(error) = stored.write() {
        reporter.warn(error.note("`dev` will ask again next time"));
    }
    Ok(())
}
