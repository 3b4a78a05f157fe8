//! Objects that the cluster cannot take yet, such as one whose kind an operator is about to add.
//! Each later pass tries them again, until they go out or their time is up.

use std::collections::HashSet;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Pass;
use crate::deploy::apply::{Failure, unknown_kind};
use crate::deploy::parts::Item;
use crate::deploy::place::Kinds;
use crate::error::{Error, Result};
use crate::event::{Hold, Outcome, Progress, RunningTask, Summary, Task};
use crate::manifest::ObjectId;
use crate::plan::{DeployPlan, Position, Problem};

/// How long a workload that has rolled out may take to register its kinds or answer its webhook.
const GRACE: Duration = Duration::from_secs(25);
/// The same, when this deploy has started nothing.
const SHORT_GRACE: Duration = Duration::from_secs(2);
/// A new kind, or a new namespace's account, is there within a fraction of this.
pub const CATCH_UP: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(400);

/// What an object is waiting for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// Something has to add its kind.
    Kind,
    /// An admission webhook does not answer.
    Webhook,
    /// It names an account, role or class that its module has yet to send.
    LaterObject,
    /// The server has not caught up with a CRD or Namespace that was just sent.
    CatchUp,
    /// The object of the same name is still being deleted.
    Deletion,
}

impl Cause {
    /// False where a later object of the module may be the very thing that it waits for.
    pub fn holds_dependents(self) -> bool {
        matches!(self, Self::CatchUp | Self::Deletion)
    }
}

/// An object that this pass could not send.
pub struct Unsent {
    pub position: Position,
    pub cause: Cause,
    /// None if its kind is unknown, so that there was no request.
    pub failure: Option<Failure>,
}

pub struct Deferred {
    pub cause: Cause,
    /// When it was first deferred, or last seen to have something to wait for.
    since: Instant,
    patience: Duration,
    task: RunningTask,
}

impl Pass<'_> {
    /// Outside `dev`, a kind that nothing could add fails the deploy before it changes anything.
    pub(super) async fn refuse_unknown_kinds(&mut self) -> Result<()> {
        let mut items = self.parts.iter().flat_map(|part| &part.items);
        if self.is_dev() || items.all(|item| item.desired().is_some()) {
            return Ok(());
        }
        let cluster = &self.deployer.target.cluster;
        for (position, problem) in self.plan().problems {
            if problem != Problem::UnknownKind || !self.stops_at_failure(position.module) {
                continue;
            }
            let object = self.item(position).object();
            let (id, version) = (&object.id, &object.version);
            cluster.forget(&id.group, version);
            if !matches!(
                cluster.resource(&id.group, version, &id.kind).await,
                Ok(Some(_))
            ) {
                return Err(unknown_kind(cluster, object).await);
            }
        }
        Ok(())
    }

    /// Places those of the items whose kind the cluster has gained.
    pub(super) async fn place_again(&mut self, positions: &[Position]) -> Result<()> {
        let unplaced: Vec<_> = (positions.iter())
            .filter(|position| self.item(**position).desired().is_none())
            .map(|position| (*position, self.item(*position).object().clone()))
            .collect();
        let target = self.deployer.target.clone();
        let versions: HashSet<_> = (unplaced.iter())
            .map(|(_, object)| (&object.id.group, &object.version))
            .collect();
        for (group, version) in versions {
            target.cluster.forget(group, version);
        }
        let objects = unplaced.iter().map(|(_, object)| &**object);
        let kinds = Kinds::of(&target.cluster, objects).await?;
        let mut has_placed = false;
        for (position, object) in &unplaced {
            let Some(resource) = kinds.find(object) else {
                continue;
            };
            let part = &mut self.parts[position.module];
            let (namespace, project) = (part.settings.namespace(), target.project.provisional());
            let desired = (self.deployer.resolver).place(object, resource, namespace, project)?;
            part.items[position.item] = Item::Placed(desired);
            self.end_deferral(&object.id);
            has_placed = true;
        }
        if has_placed {
            self.record_names(false).await?;
        }
        Ok(())
    }

    pub(super) fn end_deferral(&mut self, id: &ObjectId) {
        if let Some(deferred) = self.to_retry.remove(id) {
            deferred.task.succeed(Summary::Done);
        }
    }

    pub(super) async fn defer_or_fail(
        &mut self,
        plan: &DeployPlan,
        index: usize,
        all: Vec<Unsent>,
    ) {
        for unsent in all {
            if self.is_halted {
                break;
            }
            let item = self.item(unsent.position).clone();
            let id = &item.object().id;
            let deferred = self
                .may_come(plan, &unsent)
                .then(|| self.renew(id, unsent.cause));
            match deferred {
                Some(deferred) if deferred.since.elapsed() < deferred.patience => {
                    self.deployer.deferred.insert(id.clone(), deferred);
                    self.wakeups.push(Box::pin(sleep(POLL)));
                    self.note_deferred(index, unsent.position, unsent.cause);
                }
                _ => {
                    let error = self.reason_for_giving_up(index, &item, unsent).await;
                    if let Some(deferred) = deferred {
                        deferred.task.fail(&error);
                    }
                    self.visit(id);
                    self.fail_object(index, &item, error, true);
                    self.note_failure(index, id);
                }
            }
        }
    }

    pub(super) fn note_deferred(&mut self, index: usize, position: Position, cause: Cause) {
        let object = self.item(position).object().clone();
        let hold = Hold::After(object.id.clone());
        if cause.holds_dependents() {
            self.holds.add_blocker(position.item, &object, hold.clone());
        }
        self.note_waiting(index, &object.id, hold);
    }

    fn may_come(&self, plan: &DeployPlan, unsent: &Unsent) -> bool {
        let runs_pods = !self.deployer.target.options.has_no_nodes;
        match unsent.cause {
            Cause::Kind => {
                runs_pods && plan.problem_at(unsent.position) != Some(Problem::UnknownKind)
            }
            // The parts of an edit leave out the workloads that are there already.
            Cause::Webhook => {
                runs_pods && (self.is_edit() || plan.runs_code_by(unsent.position.module))
            }
            // It has been sent again after that object.
            Cause::LaterObject => false,
            Cause::CatchUp | Cause::Deletion => true,
        }
    }

    /// Whether a build or a rollout that the walk has passed is still going on.
    fn is_anything_coming(&self) -> bool {
        let mut unfinished = self.holds.unfinished().iter();
        unfinished.any(|it| !it.has_failed && matches!(it.hold, Hold::Rollout(_) | Hold::Image(_)))
    }

    /// The time for a kind or a webhook starts when the workloads before it have rolled out.
    fn renew(&mut self, id: &ObjectId, cause: Cause) -> Deferred {
        let earlier = self.to_retry.remove(id).filter(|it| it.cause == cause);
        let mut deferred = earlier.unwrap_or_else(|| {
            let (patience, progress) = match cause {
                Cause::Kind | Cause::LaterObject => (SHORT_GRACE, Progress::AwaitingKind),
                Cause::Webhook => (SHORT_GRACE, Progress::AwaitingWebhook),
                Cause::CatchUp => (CATCH_UP, Progress::AwaitingKind),
                Cause::Deletion => (
                    self.deployer.target.options.deletion_limit(),
                    Progress::AwaitingDeletion,
                ),
            };
            let task = self.deployer.target.reporter.start(Task::Apply(id.clone()));
            task.progress(progress);
            Deferred {
                cause,
                since: Instant::now(),
                patience,
                task,
            }
        });
        if !cause.holds_dependents() {
            if self.is_anything_coming() {
                deferred.since = Instant::now();
            }
            if self
                .results
                .has(&[Outcome::Created, Outcome::Changed, Outcome::Replaced])
            {
                deferred.patience = GRACE;
            }
        }
        deferred
    }

    async fn reason_for_giving_up(&self, index: usize, item: &Item, unsent: Unsent) -> Error {
        let target = &self.deployer.target;
        let error = match unsent.failure.zip(item.desired()) {
            Some((failure, desired)) => self.explain(index, desired, failure).await,
            None => unknown_kind(&target.cluster, item.object()).await,
        };
        if target.options.has_no_nodes && matches!(unsent.cause, Cause::Kind | Cause::Webhook) {
            return error.note("the sandbox runs no pod, so no operator or webhook comes up");
        }
        error
    }
}
