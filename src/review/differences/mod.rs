//! Finds where a project's config means something else to devloop than to Skaffold.
//!
//! It reads only the config and local files. docs/skaffold.md lists every difference; one that a
//! config can show belongs here too.

mod builds;
mod charts;

use std::collections::HashSet;

use crate::config::model::Text;
use crate::config::{Module, Project, Stage};
use crate::deploy::KubectlMeaning;
use crate::error::Error;
use crate::template::Vars;

const STAGES: [Stage; 3] = [Stage::Build, Stage::Render, Stage::Deploy];

#[derive(Default)]
pub struct Differences {
    /// Each stops a command.
    pub unsupported: Vec<Error>,
    pub without_effect: Vec<Error>,
    /// Only those of modules in Skaffold's schema.
    pub deliberate: Vec<Error>,
}

impl Differences {
    /// `context` is the one that a module goes to unless it names its own.
    pub fn of(project: &Project, context: &str) -> Self {
        let mut all = Self::default();
        for module in &project.modules {
            let before = all.deliberate.len();
            all.unsupported.extend(module.missing_sections(&STAGES));
            all.without_effect
                .extend(module.fields_without_effect(&STAGES));
            builds::compare(module, &mut all);
            charts::compare(module, &mut all);
            all.compare_manifests(module);
            all.compare_jobs(module);
            if let Some(kubectl) = &module.config.deploy.kubectl {
                let context = module.kube_context().unwrap_or(context);
                let flags = KubectlMeaning::with_refusals(&kubectl.flags, context);
                all.unsupported.extend(flags.refusals);
                all.without_effect.extend(flags.warnings);
            }
            if module.native {
                all.deliberate.truncate(before);
            }
        }
        all.deliberate.extend(builds::concurrency(project));
        for list in [
            &mut all.unsupported,
            &mut all.without_effect,
            &mut all.deliberate,
        ] {
            list.sort_by_key(|it| {
                it.location()
                    .map(|at| (at.file().map(ToOwned::to_owned), at.line))
            });
            // An old schema's releases are listed twice, and an anchor may be used in several places.
            let mut seen = HashSet::new();
            list.retain(|it| seen.insert(it.to_string()));
        }
        all
    }

    fn compare_manifests(&mut self, module: &Module) {
        let manifests = &module.config.manifests;
        for entry in &manifests.raw_yaml {
            let path = plain_text(entry);
            self.unsupported.extend(in_bucket(entry));
            if !path.is_empty() && module.path(&path).is_dir() {
                let error = Error::new(format!(
                    "devloop deploys the manifests in the folder `{path}`, where Skaffold finds none"
                ));
                let hint =
                    "see them with `devloop render`, and remove the entry if they are not meant";
                self.deliberate.push(error.at(&entry.at).hint(hint));
            }
        }
        for remote in &manifests.remote_manifests {
            let error = Error::new("devloop does not implement `manifests.remoteManifests`");
            let hint = "save the object with `kubectl get -o yaml` and list the file under `manifests.rawYaml`";
            self.unsupported.push(error.at(&remote.at).hint(hint));
        }
        let filters = module.config.resource_selector.allow.iter();
        for filter in filters.filter(|it| !it.pod_spec.is_empty()) {
            let error = Error::new("`podSpec` has no effect");
            let hint = "--enable-platform-node-affinity finds each `spec` that has containers";
            self.without_effect
                .push(error.at(&filter.group_kind.at).hint(hint));
        }
    }

    fn compare_jobs(&mut self, module: &Module) {
        let checks = module
            .config
            .verify
            .iter()
            .map(|it| (&it.name, &it.execution_mode));
        let actions =
            (module.config.custom_actions.iter()).map(|it| (&it.name, &it.execution_mode));
        for (name, mode) in checks.chain(actions) {
            if let Some(settings) = &mode.kubernetes_cluster {
                let error = Error::new(format!(
                    "each Job of `{name}` has a random suffix in its name"
                ));
                let hint = "a script that needs it can select the label `devloop.dev/job`";
                self.deliberate.push(error.at(&settings.at).hint(hint));
            }
        }
    }
}

/// The text with its variables filled in. It is empty if that would run a program.
fn plain_text(text: &Text) -> String {
    let runs_nothing = !text.contains("{{") || !text.contains("cmd");
    let filled = runs_nothing.then(|| text.expand(&Vars::new()).ok());
    filled.flatten().unwrap_or_default()
}

fn in_bucket(entry: &Text) -> Option<Error> {
    plain_text(entry).starts_with("gs://").then(|| {
        Error::new("devloop does not download from `gs://`")
            .at(&entry.at)
            .hint("use an https:// URL, or copy the file in a `manifests.hooks.before` hook")
    })
}
