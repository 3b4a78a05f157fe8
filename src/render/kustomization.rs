//! The kustomizations that a config names, with the settings to build them.

use std::path::{Path, PathBuf};

use super::Options;
use crate::config::model::{Flux, KustomizeRenderer, Text};
use crate::config::{Module, Project};
use crate::error::Result;
use crate::kustomize::{self, FluxEntry};
use crate::location::absolute;
use crate::template::Vars;

#[derive(Clone)]
pub enum Kustomization {
    /// A folder, or the URL of one.
    Folder(PathBuf, kustomize::Options),
    Flux(FluxEntry, kustomize::Options),
}

/// All of the project's, module by module.
pub fn kustomizations(project: &Project, options: &Options) -> Result<Vec<Kustomization>> {
    let mut found = Vec::new();
    for module in &project.modules {
        let manifests = &module.config.manifests;
        for path in manifests
            .kustomize
            .iter()
            .flat_map(|section| &section.paths)
        {
            found.push(Kustomization::folder(path, module, options)?);
        }
        let flux = manifests.flux.iter();
        found.extend(flux.map(|entry| Kustomization::flux(entry, module, options)));
    }
    Ok(found)
}

impl Kustomization {
    pub(super) fn folder(path: &Text, module: &Module, options: &Options) -> Result<Self> {
        let written = path.expand(&Vars::new())?;
        let local = module.path(&written);
        let is_remote = written.contains("://")
            || ["git@", "github.com/"]
                .iter()
                .any(|start| written.starts_with(start));
        let dir = if is_remote && !local.exists() {
            written.into()
        } else {
            local
        };
        Ok(Self::Folder(dir, settings(module, options)))
    }

    pub(super) fn flux(entry: &Flux, module: &Module, options: &Options) -> Self {
        let entry = FluxEntry {
            file: module.path(&*entry.file),
            name: entry.name.as_deref().cloned(),
            root: entry.root.as_deref().map(|root| module.path(root)),
            patches: entry
                .patches
                .iter()
                .map(|file| module.path(&**file))
                .collect(),
        };
        Self::Flux(entry, settings(module, options))
    }

    /// Differs whenever the settings could give another result.
    pub(super) fn identity(&self) -> String {
        let (what, settings) = match self {
            Self::Folder(dir, settings) => (format!("{dir:?}"), settings),
            Self::Flux(entry, settings) => (format!("{entry:?}"), settings),
        };
        let how = (
            &settings.build_args,
            settings.always_binary,
            &settings.binary,
        );
        format!("{what} {how:?}")
    }
}

fn settings(module: &Module, options: &Options) -> kustomize::Options {
    let section = module
        .config
        .manifests
        .kustomize
        .clone()
        .unwrap_or_default();
    let renderer = options.kustomize_renderer.or(section.renderer);
    // A bare name is looked up on PATH.
    let program = |name: &Path, dir: &Path| match name.components().count() {
        1 => name.to_owned(),
        _ => absolute(dir.join(name)),
    };
    let from_flag = options
        .kustomize_binary
        .as_ref()
        .map(|name| program(name, Path::new(".")));
    let configured = section
        .binary
        .map(|name| program(Path::new(&*name), &module.dir));
    kustomize::Options {
        build_args: section
            .build_args
            .into_iter()
            .map(|arg| arg.value)
            .collect(),
        always_binary: renderer == Some(KustomizeRenderer::Binary),
        binary: from_flag.or(configured),
        trace: options.trace.clone(),
        ..kustomize::Options::default()
    }
}
