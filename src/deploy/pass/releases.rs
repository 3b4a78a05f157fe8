//! Brings a module's Helm releases up to date.

use super::Pass;
use crate::deploy::deployer::Known;
use crate::error::Result;
use crate::event::Outcome;
use crate::manifest::ObjectId;

impl Pass<'_> {
    pub(super) fn has_due_releases(&mut self, index: usize) -> bool {
        let part = &self.parts[index];
        let helm = self.deployer.helm(part.settings);
        let namespace = &self.deployer.target.options.namespace;
        if (part.releases.iter())
            .any(|release| self.is_full() || self.is_unchecked(&release.id(namespace)))
            || !part.releases.iter().all(|release| helm.is_current(release))
        {
            return true;
        }
        for release in part.releases {
            self.results.record_and_flush(
                &release.id(&self.deployer.target.options.namespace),
                Outcome::Unchanged,
                None,
            );
        }
        false
    }

    pub(super) async fn deploy_releases(&mut self, index: usize) -> Result<()> {
        let releases = self.parts[index].releases;
        self.create_implied(index, |_| true).await;
        if self.is_halted {
            return Ok(());
        }
        // Which images a chart uses is not known before it is rendered.
        if let Some(held) = self.request.held_images.first() {
            for release in releases {
                let id = release.id(&self.deployer.target.options.namespace);
                self.hold(&id, crate::event::Hold::Image(held.artifact.clone()));
            }
            return Ok(());
        }
        let (helm, target) = (
            self.deployer.helm(self.settings(index)),
            self.deployer.target.clone(),
        );
        for deployed in helm
            .deploy(releases, &target.cluster, &target.reporter)
            .await
        {
            self.unused.remove(&deployed.id);
            if self.is_unchecked(&deployed.id) || deployed.outcome != Outcome::Unchanged {
                for object in &deployed.objects {
                    self.watch_rollout(index, object);
                }
            }
            match deployed.error {
                Some(error) => self.fail(index, &deployed.id, error),
                None => {
                    self.results.record(
                        &deployed.id,
                        deployed.outcome,
                        deployed.reason,
                        Vec::new(),
                    );
                    let left =
                        (self.deployer).replace_release_objects(&deployed.id, deployed.objects);
                    self.deployed.removed.extend(left);
                }
            }
            self.results.flush(&deployed.id);
        }
        Ok(())
    }

    /// Creates the namespaces that releases ask for. One that exists is not touched.
    pub(super) async fn create_implied(
        &mut self,
        index: usize,
        is_chosen: impl Fn(&ObjectId) -> bool,
    ) {
        for desired in self.parts[index].implied.clone() {
            if !is_chosen(desired.id()) || self.deployer.is_current(&desired) {
                continue;
            }
            match self.deployer.target.fetch(&desired).await {
                Ok(live) if live.as_ref().is_none_or(|live| live.terminating) => {
                    self.send_all(index, vec![desired.clone()]).await;
                    self.results.flush(desired.id());
                }
                // A user who may not look leaves it to Helm.
                found => {
                    let known = Known {
                        live: found.ok().flatten(),
                        applied: Some(desired.digest.clone()),
                    };
                    self.unused.remove(desired.id());
                    self.deployer.known.insert(desired.id().clone(), known);
                }
            }
        }
    }
}
