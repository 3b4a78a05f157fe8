//! Objects that need something which the deploy itself brings up: a kind that an operator adds, or
//! the backend of a webhook.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Pass;
use crate::cluster::Refusal;
use crate::deploy::apply::{Failure, unknown_kind};
use crate::deploy::parts::Item;
use crate::deploy::place::Kinds;
use crate::error::{Error, Result};
use crate::manifest::Object;
use crate::plan::is_workload;
use crate::report::{Event, Outcome};

/// How long a workload that has rolled out may take to register its kinds or answer its webhook.
const GRACE: Duration = Duration::from_secs(25);
/// The same, when this pass has started nothing.
const SHORT_GRACE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(400);

pub struct Straggler {
    pub item: usize,
    /// None if its kind is unknown.
    pub refusal: Option<Refusal>,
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
                .find(|(_, item)| item.wanted().is_none())
            else {
                continue;
            };
            let cluster = &self.deployer.site.cluster;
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
            .filter_map(Item::wanted);
        let runs_programs = self.parts[..=index]
            .iter()
            .any(|part| !part.releases.is_empty() || super::hooks::has_any(part.module));
        // An edit's parts leave out the workloads that are there already.
        runs_programs
            || self.is_edit()
            || objects.any(|wanted| {
                is_workload(wanted.id())
                    || !wanted.id().is_built_in()
                    || wanted.id().kind == "APIService"
            })
    }

    /// Places those of the items whose kind the cluster has gained.
    pub(super) async fn place_again(&mut self, index: usize, items: &[usize]) -> Result<()> {
        let (site, part) = (&self.deployer.site, &mut self.parts[index]);
        let is_unplaced = |item: &&usize| part.items[**item].wanted().is_none();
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
            .for_each(|(group, version)| site.cluster.forget(group, version));
        let kinds = Kinds::of(&site.cluster, unplaced.iter().map(|(_, object)| &**object)).await?;
        let mut has_placed = false;
        for (item, object) in &unplaced {
            if let Some(resource) = kinds.find(object) {
                let wanted = self.deployer.placer.place(
                    object,
                    resource,
                    part.settings.namespace(),
                    site.project.as_str(),
                )?;
                (part.items[*item], has_placed) = (Item::Placed(wanted), true);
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
        mut stragglers: Vec<Straggler>,
    ) -> Result<()> {
        if stragglers
            .iter()
            .any(|straggler| straggler.refusal.is_some())
            && !self.is_halted
        {
            stragglers = self.retry(index, &stragglers).await?;
        }
        let everything = self.parts[index].items.len();
        let has_hope = |straggler: &Straggler| match straggler.refusal {
            None => self.could_be_defined(index, straggler.item),
            Some(_) => self.has_provider(index, everything),
        };
        let can_wait = !self.is_halted && !self.deployer.site.options.has_no_nodes;
        if let Some(first) = stragglers
            .iter()
            .find(|straggler| can_wait && has_hope(straggler))
        {
            let task = self.parts[index].items[first.item].object().id.to_string();
            let detail = if first.refusal.is_some() {
                "waiting for an admission webhook"
            } else {
                "waiting for the cluster to know its kind"
            };
            let reporter = self.deployer.site.reporter.clone();
            reporter.send(Event::Progress {
                task: task.clone(),
                detail: detail.into(),
            });
            let waited = self.keep_trying(index, stragglers).await;
            let ok = waited.as_ref().is_ok_and(Vec::is_empty);
            reporter.send(Event::Finished {
                task,
                ok,
                detail: if ok {
                    "the wait is over"
                } else {
                    "no longer awaited"
                }
                .into(),
            });
            stragglers = waited?;
        }
        for straggler in stragglers {
            if self.is_halted {
                break;
            }
            let object = self.parts[index].items[straggler.item].object().clone();
            let error = match straggler.refusal {
                Some(refusal) => Failure::from(refusal).into_error(&object),
                None => unknown_kind(&self.deployer.site.cluster, &object).await,
            };
            let has_no_nodes = self.deployer.site.options.has_no_nodes;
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
        mut stragglers: Vec<Straggler>,
    ) -> Result<Vec<Straggler>> {
        let grace = if self
            .results
            .has(&[Outcome::Created, Outcome::Changed, Outcome::Replaced])
        {
            GRACE
        } else {
            SHORT_GRACE
        };
        let (site, mut rollouts) = (self.deployer.site.clone(), self.deployer.rollouts.clone());
        let mut rolled_out = std::pin::pin!(rollouts.wait(&site));
        let mut deadline = None;
        while !stragglers.is_empty()
            && !self.is_halted
            && deadline.is_none_or(|deadline| Instant::now() < deadline)
        {
            tokio::select! {
                outcome = &mut rolled_out, if deadline.is_none() => deadline = Some(outcome.map(|()| Instant::now() + grace)?),
                () = sleep(POLL) => {}
                () = self.job.interrupt.cancelled() => return Err(Error::cancelled()),
            }
            stragglers = self.retry(index, &stragglers).await?;
        }
        Ok(stragglers)
    }

    async fn retry(&mut self, index: usize, stragglers: &[Straggler]) -> Result<Vec<Straggler>> {
        let items: Vec<_> = stragglers.iter().map(|straggler| straggler.item).collect();
        self.place_again(index, &items).await?;
        Ok(self.send_items(index, &items).await)
    }
}
