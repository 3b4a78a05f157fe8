//! Runs the hooks around a module's releases or objects.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use super::Pass;
use crate::config::Module;
use crate::config::model::{DeployHook, Hooks};
use crate::deploy::parts::ModulePlan;
use crate::error::Result;
use crate::hooks::HookEnv;
use crate::observe;

/// Only hooks see it: in an object it would make every run a change.
static RUN_ID: LazyLock<String> = LazyLock::new(|| format!("{:032x}", fastrand::u128(..)));

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum When {
    Before,
    After,
}

pub fn has_any(module: &Module) -> bool {
    let deploy = &module.config.deploy;
    let mut all = deploy
        .kubectl
        .iter()
        .map(|kubectl| &kubectl.hooks)
        .chain(deploy.helm.iter().map(|helm| &helm.hooks));
    all.any(|hooks| !hooks.before.is_empty() || !hooks.after.is_empty())
}

impl Pass<'_> {
    pub(super) async fn run_hooks(
        &mut self,
        index: usize,
        hooks: Option<&Hooks<DeployHook>>,
        when: When,
    ) -> Result<()> {
        let hooks = hooks.map_or(&[][..], |hooks| {
            if when == When::Before {
                &hooks.before
            } else {
                &hooks.after
            }
        });
        if hooks.is_empty() || (when == When::After && (self.has_failed || self.is_halted)) {
            return Ok(());
        }
        if when == When::After {
            self.await_rollouts().await?;
        }
        let (target, module) = (&self.deployer.target, self.parts[index].module);
        let named = self
            .parts
            .iter()
            .flat_map(ModulePlan::names)
            .map(|(id, _)| &*id.namespace);
        let namespaces: BTreeSet<_> = named
            .chain([self.settings(index).namespace()])
            .filter(|name| !name.is_empty())
            .collect();
        let env = HookEnv::new(&self.job.project.dir)
            .with("RUN_ID", &*RUN_ID)
            .with("KUBE_CONTEXT", &target.options.context)
            .with(
                "NAMESPACES",
                Vec::from_iter(namespaces.iter().copied()).join(","),
            )
            .with_optional("DEFAULT_REPO", target.options.default_repo.as_ref())
            .with_kubeconfig(target.options.access.kubeconfig.as_deref());
        for hook in hooks {
            if let Some(host) = &hook.host {
                env.run(host, &module.dir, &target.reporter).await?;
            }
            if let Some(container) = &hook.container {
                observe::hooks::run_named(
                    &target.cluster,
                    container,
                    namespaces.iter().copied(),
                    &target.reporter,
                )
                .await?;
            }
        }
        // A hook may change the cluster, as when it deletes a Job so that it runs again.
        self.detect_unchanged(if when == When::Before {
            index
        } else {
            index + 1
        })
        .await
    }
}
