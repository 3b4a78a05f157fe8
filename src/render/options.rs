//! What the command line adds to a render.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use crate::cluster::Target;
use crate::config::model::KustomizeRenderer;
use crate::config::{Project, env_file};
use crate::error::{Error, Result};
use crate::helm::Access;
use crate::image::Images;
use crate::location::absolute;
use crate::manifest::Trace;
use crate::transform::{Placement, Rule, Selector, Setters, Substitutions, debug};
use crate::watch::Input;
use crate::yaml::{self, Dialect, Node};

#[derive(Clone, Default)]
pub struct Options {
    /// `--namespace`, which beats a release's own.
    pub namespace: Option<String>,
    pub access: Access,
    /// Never asks the cluster, even for Flux's `substituteFrom` or a chart's capabilities.
    pub offline: bool,
    /// Gives the objects of real Helm releases, by `helm template`, in place of the releases.
    pub template_releases: bool,
    pub labels: BTreeMap<String, String>,
    pub set: BTreeMap<String, String>,
    pub placement: Option<Placement>,
    pub set_value_file: Option<PathBuf>,
    pub selector_file: Option<PathBuf>,
    pub kustomize_renderer: Option<KustomizeRenderer>,
    pub kustomize_binary: Option<PathBuf>,
    /// Only passed on to hooks.
    pub default_repo: Option<String>,
    pub trace: Trace,
    pub debug: Option<Arc<debug::Session>>,
}

impl Options {
    /// The cluster to use. The config's context counts if the command line names none.
    pub(super) fn access(&self, project: &Project) -> Access {
        let configured = project.kube_context().map(|name| name.value.clone());
        let context = self.access.context.clone().or(configured);
        Access {
            kubeconfig: self.access.kubeconfig.clone(),
            context: context.filter(|name| !name.is_empty()),
        }
    }

    pub(super) fn target(&self, project: &Project) -> Result<Target> {
        let access = self.access(project);
        Target::resolve(access.kubeconfig.as_deref(), access.context.as_deref())
    }

    pub(super) fn inputs(&self) -> impl Iterator<Item = Input> {
        let files = self.set_value_file.iter().chain(&self.selector_file);
        files.map(|file| Input::File(absolute(file)))
    }

    pub fn substitutions(&self, project: &Project, images: &Images) -> Result<Substitutions> {
        let from_file = self.set_value_file.as_deref().map(env_file::read);
        let mut values = BTreeMap::from_iter(from_file.transpose()?.unwrap_or_default());
        values.extend(self.set.clone());
        let mut selector = configured_selector(project);
        if let Some(file) = &self.selector_file {
            for document in yaml::read(file, Dialect::Kustomize)? {
                add_rules(&mut selector, &document)?;
            }
        }
        Ok(Substitutions {
            setters: Setters(values),
            selector,
            labels: self.labels.clone(),
            placement: self.placement.as_ref().map(|it| it.of_images(images)),
            spares_lists: !project.modules.iter().any(|module| module.native),
            images: images.clone(),
            debugging: self.debug.as_ref().map(|it| it.debugging(images)),
        })
    }
}

fn configured_selector(project: &Project) -> Selector {
    let mut selector = Selector::default();
    let sections = || {
        project
            .modules
            .iter()
            .map(|module| &module.config.resource_selector)
    };
    for filter in sections().flat_map(|section| &section.allow) {
        selector.allow(&filter.group_kind, Rule::new(&filter.image, &filter.labels));
    }
    for filter in sections().flat_map(|section| &section.deny) {
        selector.deny(&filter.group_kind);
    }
    selector
}

fn add_rules(selector: &mut Selector, document: &Node) -> Result<()> {
    check_fields(document, &["allow", "deny"])?;
    for section in ["allow", "deny"] {
        for filter in list(document, section)? {
            check_fields(filter, &["groupKind", "image", "labels", "podSpec"])?;
            let kind = filter.get("groupKind").and_then(Node::as_str);
            let kind =
                kind.ok_or_else(|| Error::new("this rule has no `groupKind`").at(&filter.at))?;
            let paths = |key| list(filter, key).map(|paths| paths.iter().filter_map(Node::as_str));
            match section {
                "allow" => selector.allow(kind, Rule::new(paths("image")?, paths("labels")?)),
                _ => selector.deny(kind),
            }
        }
    }
    Ok(())
}

fn check_fields(node: &Node, known: &[&str]) -> Result<()> {
    let Some(map) = node.as_map() else {
        return Err(Error::new(format!("expected a map, found {}", node.shape())).at(&node.at));
    };
    match map
        .0
        .iter()
        .find(|entry| !known.contains(&&*entry.key.text))
    {
        None => Ok(()),
        Some(entry) => Err(Error::new(format!("unknown field `{}`", entry.key.text))
            .at(&entry.key_at)
            .suggest(&entry.key.text, known)),
    }
}

fn list<'a>(node: &'a Node, key: &str) -> Result<&'a [Node]> {
    let Some(value) = node.get(key).filter(|value| !value.is_null()) else {
        return Ok(&[]);
    };
    let wrong = || Error::new(format!("`{key}` must be a list")).at(&value.at);
    value.as_list().ok_or_else(wrong)
}
