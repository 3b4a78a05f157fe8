//! What devloop does not implement: a section stops only a command that needs it, and a field
//! without effect is named in a warning.

use super::{Module, Project};
use crate::error::{Error, Result};
use crate::event::Reporter;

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
            for (field, _, instead) in MISSING
                .iter()
                .filter(|(_, stage, _)| stages.contains(stage))
            {
                if is_set(module, field) {
                    let message = format!("devloop does not implement `{field}`");
                    return Err(Error::new(message)
                        .at(module.place_of(field))
                        .hint(*instead));
                }
            }
            for (field, stage, instead) in WITHOUT_EFFECT {
                if stages.contains(stage) && is_set(module, field) {
                    let warning = Error::new(format!("`{field}` has no effect")).hint(*instead);
                    reporter.warn(warning.at(module.place_of(field)));
                }
            }
        }
        Ok(())
    }
}

fn is_set(module: &Module, field: &str) -> bool {
    let found = field
        .split('.')
        .try_fold(&module.tree, |node, key| node.get(key));
    found
        .is_some_and(|node| !node.is_null() && node.as_list().is_none_or(|items| !items.is_empty()))
}
