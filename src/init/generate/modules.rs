//! `depends_on` as an order of modules, since a module is deployed once those before it have rolled out.

use std::collections::HashSet;

use super::Output;
use super::notes::list;
use super::service::Service;
use crate::config::Version;
use crate::config::model::{Config, Requirement};
use crate::error::{Error, Result};
use crate::init::config_text;

/// How a module names a service's manifests.
pub enum Entry {
    File(String),
    Kustomization(String),
}

/// At least one module. `entries` has one item for each service, and `claims` is a file.
pub fn in_order(
    services: &[Service],
    entries: Vec<Entry>,
    claims: Option<String>,
    output: &mut Output,
) -> Result<Vec<Config>> {
    warn_of_missing_probes(services, output);
    let heights = heights(services)?;
    let last = heights.iter().copied().max().unwrap_or(0);
    let mut modules = Vec::from_iter((0..=last).map(|index| empty_module(index, output)));
    modules[0].manifests.raw_yaml.extend(claims.map(Into::into));
    for (entry, height) in entries.into_iter().zip(heights) {
        let manifests = &mut modules[last - height].manifests;
        match entry {
            Entry::File(path) => manifests.raw_yaml.push(path.into()),
            Entry::Kustomization(path) => {
                let kustomize = manifests.kustomize.get_or_insert_default();
                kustomize.paths.push(path.into());
                // The generators read the project's files where they are.
                kustomize.build_args = vec!["--load-restrictor=LoadRestrictionsNone".into()];
            }
        }
    }
    Ok(modules)
}

/// Kubernetes ignores the `HEALTHCHECK` of an image that is pulled.
fn warn_of_missing_probes(services: &[Service], output: &mut Output) {
    let unprobed = services.iter().filter(|it| it.probe().is_empty());
    let unprobed: HashSet<_> = unprobed.map(|service| &service.name).collect();
    for dependency in services.iter().flat_map(|service| &service.depends_on) {
        if dependency.needs_health && unprobed.contains(&dependency.name) {
            let message =
                "it counts as healthy once it starts, since its health check is only in its image";
            let hint = "give its container a `readinessProbe`";
            output
                .notes
                .warn(&dependency.name, &dependency.at, message, hint);
        }
    }
}

fn empty_module(index: usize, output: &Output) -> Config {
    let name = |index: usize| match index {
        0 => output.project.clone(),
        _ => format!("{}-{}", output.project, index + 1),
    };
    let version = match output.context.native {
        true => Version::native(),
        false => Version::newest_skaffold(),
    };
    let mut module = config_text::empty(&name(index), version);
    if let Some(previous) = index.checked_sub(1) {
        let requirement = Requirement {
            configs: vec![name(previous).into()],
            ..Requirement::default()
        };
        module.requires.push(requirement.into());
    }
    // Skaffold implies a deployer only for a lone module.
    module.deploy.kubectl = (!output.context.native).then(Default::default);
    module
}

/// For each service, the length of the longest chain of services that wait for it.
///
/// Each goes as late as it can. One that nothing depends on then holds up no other, even if it
/// cannot start without one that it does not name.
fn heights(services: &[Service]) -> Result<Vec<usize>> {
    let mut heights = vec![0; services.len()];
    let mut open = Vec::from_iter(0..services.len());
    while !open.is_empty() {
        let needs = Vec::from_iter(open.iter().flat_map(|index| &services[*index].depends_on));
        let needed: HashSet<_> = needs.iter().map(|dependency| &dependency.name).collect();
        let count = open.len();
        open.retain(|index| needed.contains(&services[*index].name));
        if open.len() == count {
            let waiting = open.iter().map(|index| &services[*index]);
            let waiting = waiting.filter(|service| !service.depends_on.is_empty());
            let names = list(waiting.map(|service| &service.name));
            let error = Error::new(format!("these services wait for one another: {names}"));
            return Err(error
                .at(&needs[0].at)
                .hint("remove an entry of `depends_on`"));
        }
        for index in &open {
            heights[*index] += 1;
        }
    }
    Ok(heights)
}
