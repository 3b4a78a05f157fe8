//! What devloop does not implement: a section stops only a command that needs it, and a field
//! without effect is named in a warning.

use super::{Module, Project};
use crate::error::{Error, Result};
use crate::event::Reporter;
use crate::yaml::Node;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Build,
    Render,
    Deploy,
}

/// A field, the stage that needs it, and what to do instead.
const MISSING: &[(&str, Stage, &str)] = &[
    (
        "manifests.kpt",
        Stage::Render,
        "run `kpt fn render` in a `manifests.hooks.before` hook and list its output under `manifests.rawYaml`",
    ),
    (
        "manifests.transform",
        Stage::Render,
        "use a kustomization, or a `manifests.hooks.after` hook with `withChange: true`",
    ),
    (
        "manifests.validate",
        Stage::Render,
        "run the validator in a `manifests.hooks.after` hook, which reads the objects on stdin",
    ),
    (
        "deploy.kpt",
        Stage::Deploy,
        "use `deploy.kubectl`: devloop keeps an inventory and prunes, as `kpt live` does",
    ),
    (
        "deploy.docker",
        Stage::Deploy,
        "run `devloop build`, then `docker compose up` or `docker run`",
    ),
    (
        "deploy.cloudrun",
        Stage::Deploy,
        "pass the output of `devloop render` to `gcloud run services replace`",
    ),
];

const WITHOUT_EFFECT: &[(&str, Stage, &str)] = &[
    (
        "manifests.output",
        Stage::Render,
        "use `devloop render -o FILE`",
    ),
    (
        "deploy.kubectl.remoteManifests",
        Stage::Deploy,
        "save the object with `kubectl get -o yaml` and list the file under `manifests.rawYaml`",
    ),
];

impl Project {
    /// Stops on a section that these stages need and devloop lacks, and warns about their fields
    /// that have no effect. Call it once for each load.
    pub fn check_support(&self, stages: &[Stage], reporter: &Reporter) -> Result<()> {
        for module in &self.modules {
            if let Some(error) = module.missing_sections(stages).next() {
                return Err(error);
            }
            (module.fields_without_effect(stages)).for_each(|warning| reporter.warn(warning));
        }
        Ok(())
    }
}

impl Module {
    pub fn missing_sections(&self, stages: &[Stage]) -> impl Iterator<Item = Error> {
        let message = |field: &str| format!("devloop does not implement `{field}`");
        self.rows_met(MISSING, stages, message)
    }

    pub fn fields_without_effect(&self, stages: &[Stage]) -> impl Iterator<Item = Error> {
        self.rows_met(WITHOUT_EFFECT, stages, |field| {
            format!("`{field}` has no effect")
        })
    }

    fn rows_met(
        &self,
        table: &'static [(&str, Stage, &str)],
        stages: &[Stage],
        message: fn(&str) -> String,
    ) -> impl Iterator<Item = Error> {
        let met = (table.iter())
            .filter(|(field, stage, _)| stages.contains(stage) && is_set(self, field));
        met.map(move |(field, _, instead)| {
            Error::new(message(field))
                .at(self.place_of(field))
                .hint(*instead)
        })
    }

    /// The config's value at a path such as `build.artifacts.0.ko`, unless it is null.
    pub fn written(&self, field: &str) -> Option<&Node> {
        let found = field
            .split('.')
            .try_fold(&self.tree, |node, step| match node.as_list() {
                Some(items) => items.get(step.parse::<usize>().ok()?),
                None => node.get(step),
            });
        found.filter(|node| !node.is_null())
    }
}

fn is_set(module: &Module, field: &str) -> bool {
    (module.written(field)).is_some_and(|node| node.as_list().is_none_or(|items| !items.is_empty()))
}
