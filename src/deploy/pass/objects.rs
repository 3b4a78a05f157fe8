//! Sends a module's objects, in waves or one by one.

use std::sync::Arc;

use indexmap::IndexMap;

use super::Pass;
use super::deferred::Deferred;
use super::hooks::When;
use crate::config::model::ApplyMode;
use crate::deploy::parts::Item;
use crate::deploy::place::{DesiredObject, definition_of};
use crate::error::Result;
use crate::event::Outcome;
use crate::manifest::ObjectId;
use crate::plan;

impl Pass<'_> {
    pub(super) fn has_due_objects(&self, index: usize) -> bool {
        let part = &self.parts[index];
        let hooks = part
            .module
            .config
            .deploy
            .kubectl
            .as_ref()
            .map(|kubectl| &kubectl.hooks);
        let has_hooks =
            hooks.is_some_and(|hooks| !hooks.before.is_empty() || !hooks.after.is_empty());
        (self.is_full() && (has_hooks || !part.items.is_empty()))
            || part.items.iter().any(|item| self.is_due(item))
    }

    pub(super) async fn deploy_objects(&mut self, index: usize) -> Result<()> {
        let hooks = self.parts[index]
            .module
            .config
            .deploy
            .kubectl
            .as_ref()
            .map(|kubectl| &kubectl.hooks);
        self.run_hooks(index, hooks, When::Before).await?;
        match self.settings(index).mode {
            ApplyMode::Batch => self.send_in_waves(index).await?,
            ApplyMode::Sequential => self.send_one_by_one(index).await?,
        }
        self.show(index);
        self.run_hooks(index, hooks, When::After).await
    }

    async fn send_in_waves(&mut self, index: usize) -> Result<()> {
        let everything: Vec<_> = (0..self.parts[index].items.len()).collect();
        self.hoist(index).await;
        self.place_again(index, &everything).await?;
        let (due, current): (Vec<_>, Vec<_>) = everything
            .into_iter()
            .partition(|item| self.is_due(&self.parts[index].items[*item]));
        current
            .into_iter()
            .for_each(|item| self.expect_rollout_if_full(index, item));
        let deferred = self.send_items(index, &due).await;
        self.wait_and_retry(index, deferred).await
    }

    async fn send_one_by_one(&mut self, index: usize) -> Result<()> {
        for item in 0..self.parts[index].items.len() {
            let entry = |item: usize| self.parts[index].items[item].object().entry;
            let starts_entry = item > 0 && entry(item) != entry(item - 1);
            if starts_entry
                && self.parts[index].items[item..]
                    .iter()
                    .any(|item| self.is_due(item))
            {
                self.await_rollouts().await?;
            }
            if self.is_due(&self.parts[index].items[item]) {
                self.place_again(index, &[item]).await?;
                let deferred = self.send_items(index, &[item]).await;
                self.wait_and_retry(index, deferred).await?;
            } else {
                self.expect_rollout_if_full(index, item);
            }
            self.show_item(index, item);
            if self.is_halted {
                break;
            }
        }
        Ok(())
    }

    /// Gives those that may yet succeed once something else is up.
    pub(super) async fn send_items(&mut self, index: usize, items: &[usize]) -> Vec<Deferred> {
        let part = &self.parts[index];
        let (mut placed, mut deferred) = (Vec::new(), Vec::new());
        for &item in items {
            match &part.items[item] {
                Item::Placed(desired)
                    if self.results.outcome(desired.id()) == Some(Outcome::Failed) => {}
                Item::Placed(desired) => placed.push((item, desired.clone())),
                Item::Unplaced(_) => deferred.push(Deferred {
                    item,
                    refusal: None,
                }),
            }
        }
        let objects: Vec<_> = placed.iter().map(|(_, desired)| &*desired.object).collect();
        let (mut done, total) = (0, placed.len());
        for wave in plan::waves(&objects, ApplyMode::Batch) {
            let desired: Vec<_> = wave.iter().map(|place| placed[*place].1.clone()).collect();
            for (place, refusal) in self.send_wave(index, &desired, (done, total)).await {
                deferred.push(Deferred {
                    item: placed[wave[place]].0,
                    refusal: Some(refusal),
                });
            }
            done += wave.len();
        }
        deferred.sort_by_key(|waiting| waiting.item);
        deferred
    }

    /// Sends the module's Namespaces and CRDs, and those of later modules that it needs.
    pub(super) async fn hoist(&mut self, index: usize) {
        let part = &self.parts[index];
        let is_due = |desired: &DesiredObject| {
            !self.deployer.is_current(desired)
                && self.results.outcome(desired.id()) != Some(Outcome::Failed)
        };
        if part.settings.mode == ApplyMode::Sequential
            || !self.containers.values().any(|desired| is_due(desired))
        {
            return;
        }
        let namespace = |id: &ObjectId| ObjectId::new("", "Namespace", "", &id.namespace);
        let definitions = part
            .desired()
            .filter(|desired| !desired.id().is_built_in())
            .map(|desired| definition_of(&desired.resource));
        let needed = part
            .names()
            .flat_map(|(id, _)| [id.clone(), namespace(id)])
            .chain(definitions);
        let hoisted = needed
            .filter_map(|id| self.containers.get_key_value(&id))
            .filter(|(_, desired)| is_due(desired));
        let hoisted: Vec<Arc<DesiredObject>> = hoisted
            .collect::<IndexMap<_, _>>()
            .into_values()
            .cloned()
            .collect();
        self.send_all(index, hoisted).await;
    }

    /// A run waits for every workload, since the run before may have been cut short.
    fn expect_rollout_if_full(&mut self, index: usize, item: usize) {
        if let Some(options) = self.job.rollouts[index].as_ref().filter(|_| self.is_full()) {
            self.deployer
                .rollouts
                .add(self.parts[index].items[item].object(), options);
        }
    }
}
