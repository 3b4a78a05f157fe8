//! Turns a module's two Helm sections into releases.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::chart::Charts;
use super::flag_inputs::FlagInputs;
use super::flags::take_values;
use super::release::{Chart, Packaged, Release, Spec, check_name};
use super::values::Values;
use crate::config::Module;
use crate::config::model::{self, HelmFlags, Text};
use crate::error::{Error, Result};
use crate::template::Vars;
use crate::transform::Substitutions;

/// Fills in the templates and paths of a module's releases.
pub struct ReleaseResolver<'a> {
    pub module: &'a Module,
    pub work_dir: &'a Path,
    /// `--namespace`, which beats a release's own.
    pub namespace: Option<&'a str>,
    pub substitutions: &'a Arc<Substitutions>,
    pub charts: Charts,
}

#[derive(Default)]
pub struct ModuleReleases {
    /// Real releases.
    pub installed: Vec<Release>,
    /// Charts that only give objects.
    pub templated: Vec<Release>,
    /// Under `deploy.helm` alone while `manifests.helm` has releases. Skaffold renders these and
    /// never deploys them.
    pub displaced: Vec<Release>,
}

impl ReleaseResolver<'_> {
    pub fn releases(&self) -> Result<ModuleReleases> {
        let config = &self.module.config;
        let manifests = config.manifests.helm.as_ref();
        let listed = manifests.map(|section| self.resolve_all(&section.releases, &section.flags));
        let listed = listed.transpose()?.unwrap_or_default();
        let Some(deploy) = &config.deploy.helm else {
            return Ok(ModuleReleases {
                templated: listed,
                ..ModuleReleases::default()
            });
        };
        let mut own = self.resolve_all(&deploy.releases, &deploy.flags)?;
        let mut installed = if listed.is_empty() {
            std::mem::take(&mut own)
        } else {
            listed
        };
        own.retain(|release| installed.iter().all(|other| other.name != release.name));
        for release in &mut installed {
            release.concurrency = deploy.concurrency;
        }
        Ok(ModuleReleases {
            installed,
            templated: Vec::new(),
            displaced: own,
        })
    }

    fn resolve_all(&self, written: &[model::Release], flags: &HelmFlags) -> Result<Vec<Release>> {
        let mut releases: Vec<Release> = Vec::new();
        for entry in written {
            let release = self
                .resolve(entry, flags)
                .map_err(|error| error.at(&entry.name.at))?;
            let is_same = |other: &&Release| {
                (&other.name, &other.namespace) == (&release.name, &release.namespace)
            };
            if let Some(first) = releases.iter().find(is_same) {
                return Err(
                    Error::new(format!("the release `{}` is listed twice", release.name))
                        .at(&release.at)
                        .hint(format!("rename it, or remove the one at {}", first.at)),
                );
            }
            releases.push(release);
        }
        for (index, entry) in written.iter().enumerate() {
            let found = entry
                .depends_on
                .iter()
                .map(|name| position(name, written, &releases));
            releases[index].depends_on = found.collect::<Result<_>>()?;
        }
        check_order(&releases)?;
        Ok(releases)
    }

    fn resolve(&self, written: &model::Release, flags: &HelmFlags) -> Result<Release> {
        let name = written.name.expand_strict(&Vars::new())?;
        check_name(&name)?;
        let mut flags = flags.clone();
        let in_flags = take_namespace(&mut flags);
        let namespace = match self.namespace {
            Some(namespace) => Some(namespace.to_owned()),
            None => filled(&written.namespace)?.or(in_flags),
        };
        let chart = self.chart(written)?;
        let is_local = matches!(chart, Chart::Local(_));
        let packaged = written.packaged.as_ref().map(|packaged| match is_local {
            true => Ok(Packaged {
                version: filled(&packaged.version)?,
                app_version: filled(&packaged.app_version)?,
            }),
            false => Err(Error::new("`packaged` needs a `chartPath`")),
        });
        let spec = Spec {
            chart,
            version: filled(&written.version)?,
            repo: filled(&written.repo)?,
            packaged: packaged.transpose()?,
            values: Values::new(written, self.module, self.substitutions)?,
            flag_inputs: FlagInputs::new(&flags, self.work_dir),
            flags,
            create_namespace: written.create_namespace == Some(true),
            wait: written.wait,
            recreate_pods: written.recreate_pods,
            build_dependencies: !written.skip_build_dependencies,
            skip_tests: written.skip_tests,
            use_secrets: written.use_helm_secrets,
        };
        Ok(Release {
            name,
            namespace,
            at: written.name.at.clone(),
            depends_on: Vec::new(),
            concurrency: None,
            upgrades: written
                .upgrade_on_change
                .unwrap_or(written.remote_chart.is_none()),
            spec,
            work_dir: self.work_dir.to_owned(),
            substitutions: self.substitutions.clone(),
            charts: self.charts.clone(),
        })
    }

    fn chart(&self, written: &model::Release) -> Result<Chart> {
        let remote = written
            .remote_chart
            .as_ref()
            .filter(|name| !name.is_empty());
        let remote = match (filled(&written.chart_path)?, remote) {
            (Some(_), Some(_)) | (None, None) => {
                return Err(Error::new(
                    "a release needs either `chartPath` or `remoteChart`",
                ));
            }
            (None, Some(name)) => name.value.clone(),
            (Some(path), None) => {
                let local = home_or(self.module, &path);
                // Helm takes any chart here when nothing is built, and configs rely on it.
                let is_elsewhere = path.contains("://") || written.repo.is_some();
                if local.exists()
                    || !(is_elsewhere
                        || written.skip_build_dependencies && is_repo_and_name(&path, self.module))
                {
                    return Ok(Chart::Local(local));
                }
                path
            }
        };
        if remote.starts_with('-') {
            return Err(Error::new(format!("`{remote}` is not the name of a chart")));
        }
        Ok(Chart::Remote(remote))
    }
}

/// Like `stable/redis`, where the project has no folder `stable`.
fn is_repo_and_name(path: &str, module: &Module) -> bool {
    let parts = path.split_once('/');
    parts.is_some_and(|(repo, name)| !name.contains('/') && !module.path(repo).exists())
}

/// A path in the config, where `~/` is the home folder.
pub(super) fn home_or(module: &Module, written: &str) -> PathBuf {
    match written.strip_prefix("~/").zip(std::env::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None => module.path(written),
    }
}

fn filled(text: &Option<Text>) -> Result<Option<String>> {
    let text = text.as_ref().map(|text| text.expand_strict(&Vars::new()));
    Ok(text.transpose()?.filter(|text| !text.is_empty()))
}

/// devloop has to know the namespace to find the release again, so it passes the flag itself.
fn take_namespace(flags: &mut HelmFlags) -> Option<String> {
    let lists = [
        &mut flags.global,
        &mut flags.install,
        &mut flags.upgrade,
        &mut flags.template,
    ];
    let found =
        lists.map(|list| [take_values(list, "-n"), take_values(list, "--namespace")].concat());
    found.concat().pop()
}

/// `dependsOn` may give a name as it is written or as it is filled in.
fn position(name: &Text, written: &[model::Release], releases: &[Release]) -> Result<usize> {
    let mut names = written.iter().zip(releases);
    let found =
        names.position(|(written, release)| written.name == *name || release.name == **name);
    found.ok_or_else(|| {
        Error::new(format!("there is no release `{name}` to depend on"))
            .at(&name.at)
            .suggest(name, releases.iter().map(|release| &release.name))
    })
}

fn check_order(releases: &[Release]) -> Result<()> {
    let mut left: Vec<_> = (0..releases.len()).collect();
    let waits_for = |index: usize, left: &[usize]| {
        let mut needed = releases[index].depends_on.iter().copied();
        needed.find(|needed| left.contains(needed))
    };
    while let Some(free) = left
        .iter()
        .position(|index| waits_for(*index, &left).is_none())
    {
        left.remove(free);
    }
    // Each release that is left waits for another, so following them finds a cycle.
    let mut path = Vec::new();
    let mut next = left.first().copied();
    while let Some(index) = next {
        if let Some(start) = path.iter().position(|seen| *seen == index) {
            let cycle = path[start..].iter().chain([&index]);
            let names: Vec<_> = cycle.map(|index| &*releases[*index].name).collect();
            let message = format!("releases depend on each other: {}", names.join(" -> "));
            return Err(Error::new(message).at(&releases[index].at));
        }
        path.push(index);
        next = waits_for(index, &left);
    }
    Ok(())
}
