//! Which context each module goes to, and the lists of contexts that are allowed. No I/O.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use regex::Regex;

use super::model::{Hooks, Manifests};
use super::{Module, Project};
use crate::error::{Error, Result};

/// A regex that must match a context's whole name.
#[derive(Debug, Clone)]
pub struct ContextPattern {
    written: String,
    regex: Regex,
}

impl ContextPattern {
    pub fn new(written: &str) -> Result<Self> {
        // Checked by itself first: `a)|(b` would be valid between the anchors, and escape them.
        let regex = Regex::new(written).and_then(|_| Regex::new(&format!("^(?:{written})$")));
        let regex = regex.map_err(|error| {
            let text = error.to_string();
            let cause = text.lines().last().unwrap_or_default();
            let cause = cause.trim_start_matches("error: ");
            Error::new(format!("`{written}` is not a regex: {cause}"))
        })?;
        Ok(Self {
            written: written.to_owned(),
            regex,
        })
    }

    pub fn matches(&self, context: &str) -> bool {
        self.regex.is_match(context)
    }

    pub fn as_str(&self) -> &str {
        &self.written
    }
}

impl Module {
    /// Its own `deploy.kubeContext`.
    pub fn kube_context(&self) -> Option<&str> {
        let name = self.config.deploy.kube_context.as_ref()?;
        (!name.is_empty()).then_some(name.as_str())
    }

    /// False for a module that only builds images or requires others.
    pub fn uses_a_cluster(&self) -> bool {
        let (config, deploy) = (&self.config, &self.config.deploy);
        let no_manifests = Manifests {
            order: config.manifests.order.clone(),
            ..Manifests::default()
        };
        config.manifests != no_manifests
            || !config.port_forward.is_empty()
            || deploy.helm.is_some()
            || (deploy.kubectl.iter()).any(|kubectl| kubectl.hooks != Hooks::default())
    }

    /// Whether Helm, a hook or a builder may run for it.
    pub fn runs_programs(&self) -> bool {
        let (manifests, deploy) = (&self.config.manifests, &self.config.deploy);
        !self.config.build.artifacts.is_empty()
            || manifests.helm.is_some()
            || manifests.hooks != Hooks::default()
            || deploy.helm.is_some()
            || (deploy.kubectl.iter()).any(|kubectl| kubectl.hooks != Hooks::default())
    }

    /// The module with only its images, for a context that it is not deployed to. It has another
    /// name, so that the inventory does not take its objects for removed.
    fn images_only(&self) -> Self {
        let mut module = self.clone();
        module.name = Some(format!("{} (images)", self.label()));
        module.config.manifests = Default::default();
        module.config.deploy = Default::default();
        module.config.port_forward.clear();
        module
    }
}

impl Project {
    /// One project for each context, those that others require first. A module that names no
    /// context goes to `current`.
    pub fn by_context(&self, current: &str) -> Vec<(String, Project)> {
        let contexts = self.contexts(current);
        let mut waiting: IndexSet<_> = contexts.iter().flatten().copied().collect();
        if waiting.len() < 2 {
            let named = || self.modules.iter().find_map(Module::kube_context);
            let only = waiting.pop().or_else(named).unwrap_or(current);
            return vec![(only.to_owned(), self.clone())];
        }
        let members = |name: &str| -> Vec<usize> {
            let indexes = 0..self.modules.len();
            indexes
                .filter(|index| contexts[*index] == Some(name))
                .collect()
        };
        let mut groups = Vec::new();
        while let Some(&first) = waiting.first() {
            let is_ready = |name: &&str| {
                let required = self.required_by(members(name));
                let mut others = required.iter().filter_map(|index| contexts[*index]);
                others.all(|other| other == *name || !waiting.contains(other))
            };
            let next = waiting.iter().copied().find(is_ready).unwrap_or(first);
            waiting.shift_remove(next);
            groups.push((next.to_owned(), self.part(&members(next))));
        }
        groups
    }

    /// The context of each module that uses one.
    fn contexts<'a>(&'a self, current: &'a str) -> Vec<Option<&'a str>> {
        let mut named: Vec<_> = self.modules.iter().map(Module::kube_context).collect();
        // In a module with nothing to deploy, `kubeContext` can only be meant for those it requires.
        for (index, module) in self.modules.iter().enumerate() {
            if let Some(context) = module.kube_context().filter(|_| !module.uses_a_cluster()) {
                for required in self.required_by(vec![index]) {
                    named[required].get_or_insert(context);
                }
            }
        }
        (self.modules.iter().zip(named))
            .map(|(module, name)| module.uses_a_cluster().then(|| name.unwrap_or(current)))
            .collect()
    }

    /// These modules, and all that they require, by `requires` of a module or of an artifact.
    fn required_by(&self, mut unvisited: Vec<usize>) -> BTreeSet<usize> {
        let builder_of = |image: &str| {
            self.modules.iter().position(|module| {
                let mut artifacts = module.config.build.artifacts.iter();
                artifacts.any(|artifact| artifact.image.as_str() == image)
            })
        };
        let mut found = BTreeSet::new();
        while let Some(index) = unvisited.pop() {
            if found.insert(index) {
                let module = &self.modules[index];
                let bases = module
                    .config
                    .build
                    .artifacts
                    .iter()
                    .flat_map(|it| &it.requires);
                unvisited.extend(bases.filter_map(|base| builder_of(base.image.as_str())));
                unvisited.extend(&module.requires);
            }
        }
        found
    }

    /// The project with these modules, and with the images that they may use.
    fn part(&self, members: &[usize]) -> Self {
        let only_builds = |index: &usize| {
            let module = &self.modules[*index];
            !module.uses_a_cluster() && !module.config.build.artifacts.is_empty()
        };
        let builders = (0..self.modules.len()).filter(only_builds);
        let kept = Vec::from_iter(self.required_by(builders.chain(members.to_vec()).collect()));
        let mut modules = Vec::new();
        for index in &kept {
            let whole = &self.modules[*index];
            let mut module = if members.contains(index) {
                whole.clone()
            } else {
                whole.images_only()
            };
            let requires = whole.requires.iter();
            module.requires = requires
                .filter_map(|it| kept.binary_search(it).ok())
                .collect();
            // Apply settings come from the first file, whose modules may be in another part.
            if whole.file != self.file {
                let first_file = self.modules.iter().filter(|other| other.file == self.file);
                let deploy = &mut module.config.deploy;
                for inherited in first_file.map(|other| &other.config.deploy) {
                    deploy.apply_mode = deploy.apply_mode.or(inherited.apply_mode);
                    deploy.continue_on_error =
                        deploy.continue_on_error.or(inherited.continue_on_error);
                }
            }
            modules.push(module);
        }
        Self {
            modules,
            partial: true,
            ..self.clone()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_whole_names_only() {
        let cases = [
            ("dev", "dev", true),
            ("dev", "dev-eu", false),
            ("dev", "my-dev", false),
            ("dev|test", "dev-eu", false),
            ("dev|test", "latest", false),
            ("kind-.*", "kind-shop", true),
            (
                "arn:aws:eks:.*:cluster/dev",
                "arn:aws:eks:eu:1:cluster/dev",
                true,
            ),
        ];
        for (pattern, context, expected) in cases {
            let matches = ContextPattern::new(pattern).unwrap().matches(context);
            assert_eq!(matches, expected, "{pattern} and {context}");
        }
        assert!(ContextPattern::new("a)|(b").is_err());
    }
}
