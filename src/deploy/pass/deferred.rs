//! Objects that need something which the deploy itself brings up: a kind that an operator adds, or
//! the backend of a webhook.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Pass;
use crate::cluster::ApiError;
use crate::deploy::apply::{Failure, unknown_kind};
use crate::deploy::parts::Item;
use crate::deploy::place::Kinds;
use crate::error::{Error, Result};
use crate::event::{Outcome, Progress, Summary, Task};
use crate::manifest::Object;
use crate::plan::is_workload;

/// How long a workload that has rolled out may take to register its kinds or answer its webhook.
const GRACE: Duration = Duration::from_secs(25);
/// The same, when this pass has started nothing.
const SHORT_GRACE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(400);

pub struct Deferred {
    pub item: usize,
    /// None if its kind is unknown.
    pub refusal: Option<ApiError>,
}

impl Pass<'_> {
    /// A kind that nothing could add fails the pass before it has changed anything.
    pub(super) async fn refuse_hopeless_kinds(&mut self) -> Result<()> {
        for (index, part) in self
            .parts
            .iter()
            .enumerate()
            .filter(|(_, part)| !part.settings.continue_on_error)
        {
            let Some((item, Item::Unplaced(object))) = part
                .items
                .iter()
                .enumerate()
                .find(|(_, item)| item.desired().is_none())
            else {
                continue;
            };
            let cluster = &self.deployer.target.cluster;
            cluster.forget(&object.id.group, &object.version);
            let has_arrived = matches!(
                cluster
                    .resource(&object.id.group, &object.version, &object.id.kind)
                    .await,
                Ok(Some(_))
            );
            if !has_arrived && !self.could_be_defined(index, item) {
                return Err(unknown_kind(cluster, object).await);
            }
        }
        Ok(())
    }

    fn could_be_defined(&self, index: usize, item: usize) -> bool {
        !self.parts[index].items[item].object().id.is_built_in() && self.has_provider(index, item)
    }

    /// Whether anything before this place runs code.
    fn has_provider(&self, index: usize, item: usize) -> bool {
        let (earlier, own) = (&self.parts[..index], &self.parts[index]);
        let mut objects = earlier
            .iter()
            .flat_map(|part| &part.items)
            .chain(&own.items[..item])
            .filter_map(Item::desired);
        let runs_programs = self.parts[..=index]
            .iter()
            .any(|part| !part.releases.is_empty() || super::hooks::has_any(part.module));
        // An edit's parts leave out the workloads that are there already.
        runs_programs
            || self.is_edit()
            || objects.any(|desired| {
                is_workload(desired.id())
                    || !desired.id().is_built_in()
                    || desired.id().kind == "APIService"
            })
    }

    /// Places those of the items whose kind the cluster has gained.
    pub(super) async fn place_again(&mut self, index: usize, items: &[usize]) -> Result<()> {
        let (target, part) = (&self.deployer.target, &mut self.parts[index]);
        let is_unplaced = |item: &&usize| part.items[**item].desired().is_none();
        let unplaced: Vec<(usize, Arc<Object>)> = items
            .iter()
            .filter(is_unplaced)
            .map(|item| (*item, part.items[*item].object().clone()))
            .collect();
        let versions: HashSet<_> = unplaced
            .iter()
            .map(|(_, object)| (&object.id.group, &object.version))
            .collect();
        versions
            .into_iter()
            .for_each(|(group, version)| target.cluster.forget(group, version));
        let kinds = Kinds::of(
            &target.cluster,
            unplaced.iter().map(|(_, object)| &**object),
        )
        .await?;
        let mut has_placed = false;
        for (item, object) in &unplaced {
            if let Some(resource) = kinds.find(object) {
                let desired = self.deployer.resolver.place(
                    object,
                    resource,
                    part.settings.namespace(),
                    target.project.as_str(),
                )?;
                (part.items[*item], has_placed) = (Item::Placed(desired), true);
            }
        }
        if has_placed {
            self.record_names(false).await
        } else {
            Ok(())
        }
    }

    pub(super) async fn wait_and_retry(
        &mut self,
        index: usize,
        mut deferred: Vec<Deferred>,
    ) -> Result<()> {
        if deferred.iter().any(|waiting| waiting.refusal.is_some()) && !self.is_halted {
            deferred = self.retry(index, &deferred).await?;
        }
        let everything = self.parts[index].items.len();
        let has_hope = |waiting: &Deferred| match waiting.refusal {
            None => self.could_be_defined(index, waiting.item),
            Some(_) => self.has_provider(index, everything),
        };
        let can_wait = !self.is_halted && !self.deployer.target.options.has_no_nodes;
        if let Some(first) = deferred
            .iter()
            .find(|waiting| can_wait && has_hope(waiting))
        {
            let id = self.parts[index].items[first.item].object().id.clone();
            let task = self.deployer.target.reporter.start(Task::Apply(id));
            task.progress(if first.refusal.is_some() {
                Progress::AwaitingWebhook
            } else {
                Progress::AwaitingKind
            });
            let waited = self.keep_trying(index, deferred).await;
            if waited.as_ref().is_ok_and(Vec::is_empty) {
                task.succeed(Summary::Done);
            }
            deferred = waited?;
        }
        for waiting in deferred {
            if self.is_halted {
                break;
            }
            let object = self.parts[index].items[waiting.item].object().clone();
            let error = match waiting.refusal {
                Some(refusal) => Failure::from(refusal).into_error(&object),
                None => unknown_kind(&self.deployer.target.cluster, &object).await,
            };
            let has_no_nodes = self.deployer.target.options.has_no_nodes;
            self.fail(
                index,
                &object.id,
                if has_no_nodes {
                    error.note("the sandbox runs no pod, so no operator or webhook comes up")
                } else {
                    error
                },
            );
        }
        Ok(())
    }

    /// Tries again for as long as the workloads roll out, and for a while after.
    async fn keep_trying(
        &mut self,
        index: usize,
        mut deferred: Vec<Deferred>,
    ) -> Result<Vec<Deferred>> {
        let grace = if self
            .results
            .has(&[Outcome::Created, Outcome::Changed, Outcome::Replaced])
        {
            GRACE
        } else {
            SHORT_GRACE
        };
        let (target, mut rollouts) = (self.deployer.target.clone(), self.deployer.rollouts.clone());
        let mut rolled_out = std::pin::pin!(rollouts.wait(&target));
        let mut deadline = None;
        while !deferred.is_empty()
            && !self.is_halted
            && deadline.is_none_or(|deadline| Instant::now() < deadline)
        {
            tokio::select! {
                outcome = &mut rolled_out, if deadline.is_none() => deadline = Some(outcome.map(|()| Instant::now() + grace)?),
                () = sleep(POLL) => {}
                () = self.job.interrupt.cancelled() => return Err(Error::cancelled()),
            }
            deferred = self.retry(index, &deferred).await?;
        }
        Ok(deferred)
    }

    async fn retry(&mut self, index: usize, deferred: &[Deferred]) -> Result<Vec<Deferred>> {
        let items: Vec<_> = deferred.iter().map(|waiting| waiting.item).collect();
        self.place_again(index, &items).await?;
        Ok(self.send_items(index, &items).await)
    }
}
