//! Decides whether an artifact's changed files may go straight into its containers, and sends them.

use std::path::PathBuf;

use crate::build::Builder;
use crate::commands::pipeline::Pipeline;
use crate::config::Project;
use crate::error::Result;
use crate::hooks::HookEnv;
use crate::image::Images;
use crate::observe::Synced;

pub struct Syncing<'a> {
    pub project: &'a Project,
    pub builder: &'a Builder,
    pub pipeline: &'a Pipeline,
    pub deployed: &'a Images,
}

impl Syncing<'_> {
    pub async fn is_possible(&self, artifact: &str, paths: &[PathBuf]) -> bool {
        let (observer, layout) = (&self.pipeline.observer, self.builder.layout(artifact));
        self.runs_newest(artifact) && observer.has_rules_for(artifact, paths, layout).await
    }

    pub async fn send(&self, artifact: &str, paths: &[PathBuf]) -> Result<Synced> {
        if !self.runs_newest(artifact) {
            return Ok(Synced::NeedsRebuild);
        }
        let site = self.pipeline.target();
        let env = HookEnv::new(&self.project.dir)
            .with("KUBE_CONTEXT", &site.options.context)
            .with("NAMESPACES", self.pipeline.deployer.namespace())
            .with_kubeconfig(site.options.access.kubeconfig.as_deref());
        let (observer, layout) = (&self.pipeline.observer, self.builder.layout(artifact));
        observer.sync(artifact, paths, layout, &env).await
    }

    /// An image that is built but not yet deployed would take the synced files away again.
    fn runs_newest(&self, artifact: &str) -> bool {
        self.builder.last_image(artifact).as_ref() == self.deployed.get(artifact)
    }
}
