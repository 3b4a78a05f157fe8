//! Deletes objects that the project created, in an order that leaves none stuck.

mod aggregation;
mod fate;
mod guards;

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

pub use fate::{Candidate, Candidates, Doomed, Fate, leftovers};
use futures::{StreamExt, stream};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::inventory::Record;
use super::parts::ModulePlan;
use super::{DeployTarget, IN_FLIGHT, Results, live_lookup};
use crate::cluster::Request;
use crate::error::{Error, Result};
use crate::event::{Outcome, Progress, Summary, Task};
use crate::helm;
use crate::manifest::ObjectId;
use crate::plan::Phase;

/// How long a controller gets to finalize custom resources before it is itself deleted.
const FINALIZER_PATIENCE: Duration = Duration::from_secs(20);
const FINALIZER_POLL: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Prune,
    Delete,
}

pub struct Removal<'a> {
    pub target: &'a DeployTarget,
    pub purpose: Purpose,
    /// The project's deployments that stay, each with the namespace that holds its record.
    pub others: Vec<(&'a Record, &'a str)>,
    /// The namespaces that hold the records of those that go.
    pub own_homes: Vec<&'a str>,
    /// What the project goes on declaring.
    pub staying: &'a [ModulePlan<'a>],
    pub dry_run: bool,
    pub grace_period: Option<u64>,
}

/// Only this very object. Without a policy, a Job's pods would be orphaned.
pub fn delete_request(path: String, uid: &str, grace_period: Option<u64>) -> Request {
    let options = json!({"propagationPolicy": "Background", "preconditions": {"uid": uid}, "gracePeriodSeconds": grace_period});
    Request::delete(path, &options).metadata_only()
}

impl Removal<'_> {
    /// Gives the names that can leave the record. Failures go to `results`.
    pub async fn remove(
        &self,
        candidates: &Candidates,
        results: &mut Results,
    ) -> Result<HashSet<ObjectId>> {
        let (mut removed, mut phases) = (HashSet::new(), BTreeMap::<_, Vec<_>>::new());
        for (id, fate) in self.fates(candidates).await? {
            match fate {
                Fate::Gone => drop(removed.insert(id.clone())),
                Fate::NotOurs(reason) => {
                    results.record_and_flush(id, Outcome::Kept, Some(reason));
                    removed.insert(id.clone());
                }
                Fate::Spared(reason) => results.record_and_flush(id, Outcome::Kept, Some(reason)),
                Fate::Unknown(error) => fail(results, id, error),
                // The namespace that holds a record goes last, so that a kill leaves the record.
                Fate::Doomed(doomed) => phases
                    .entry((
                        Phase::of(id),
                        id.is_namespace() && self.own_homes.contains(&&*id.name),
                    ))
                    .or_default()
                    .push(doomed),
            }
        }
        let has_controllers = phases
            .keys()
            .any(|(phase, _)| matches!(phase, Phase::Releases | Phase::Workloads));
        let everything: Vec<_> = phases.values().flatten().collect();
        let mut blocked = None;
        for ((phase, _), doomed) in &phases {
            if *phase >= Phase::Definitions && blocked.is_none() {
                blocked = Some(
                    self.blocked_containers(&everything, results.has(&[Outcome::Failed]))
                        .await?,
                );
            }
            let mut free = Vec::new();
            for doomed in doomed {
                match blocked.as_ref().and_then(|blocked| blocked.get(doomed.id)) {
                    Some(reason) => {
                        results.record_and_flush(doomed.id, Outcome::Kept, Some(reason.clone()))
                    }
                    None => free.push(doomed),
                }
            }
            let mut lingering = Vec::new();
            for turn in self.in_turns(free).await {
                lingering.extend(self.delete_all(&turn, &mut removed, results).await?);
            }
            if *phase == Phase::Custom && has_controllers {
                self.await_finalizers(lingering).await?;
            }
        }
        Ok(removed)
    }

    /// Gives those that finalizers still hold.
    async fn delete_all<'d>(
        &self,
        doomed: &[&'d Doomed<'d>],
        removed: &mut HashSet<ObjectId>,
        results: &mut Results,
    ) -> Result<Vec<&'d Doomed<'d>>> {
        let done = if self.purpose == Purpose::Prune {
            Outcome::Pruned
        } else {
            Outcome::Deleted
        };
        let mut deletions = stream::iter(doomed)
            .map(async |doomed| (*doomed, self.delete(doomed).await))
            .buffered(IN_FLIGHT);
        let mut lingering = Vec::new();
        while let Some((doomed, deletion)) = deletions.next().await {
            match deletion? {
                Deletion::Done => results.record_and_flush(
                    doomed.id,
                    done,
                    self.dry_run.then(|| "dry run".into()),
                ),
                Deletion::Begun => {
                    results.record_and_flush(doomed.id, done, None);
                    lingering.push(doomed);
                }
                Deletion::Needless => {}
                Deletion::NotOurs(reason) => {
                    results.record_and_flush(doomed.id, Outcome::Kept, Some(reason.into()))
                }
                Deletion::Failed(error) => {
                    fail(results, doomed.id, error);
                    continue;
                }
            }
            removed.insert(doomed.id.clone());
        }
        Ok(lingering)
    }

    /// Fails only if no other request would fare better.
    async fn delete(&self, doomed: &Doomed<'_>) -> Result<Deletion> {
        let (target, id) = (self.target, doomed.id);
        let Some((resource, uid)) = &doomed.object else {
            return Ok(
                match helm::uninstall(
                    &target.options.access,
                    id,
                    (!doomed.is_adopted).then_some(target.project.as_str()),
                    self.dry_run,
                )
                .await
                {
                    Ok(Some(Outcome::Kept)) => {
                        Deletion::NotOurs("this project did not install it; --adopt deletes it too")
                    }
                    Ok(Some(_)) => Deletion::Done,
                    Ok(None) => Deletion::Needless,
                    Err(error) => Deletion::Failed(error),
                },
            );
        };
        if self.dry_run {
            return Ok(Deletion::Done);
        }
        Ok(
            match target
                .cluster
                .send(&delete_request(
                    resource.object_path(&id.namespace, &id.name),
                    uid,
                    self.grace_period,
                ))
                .await
            {
                Ok(reply) if reply.body["metadata"]["finalizers"].is_array() => Deletion::Begun,
                Ok(_) => Deletion::Done,
                // It went with its owner, or the first reply was lost.
                Err(refusal)
                    if refusal.is_not_found()
                        || (refusal.is_conflict()
                            && refusal.reason() == crate::cluster::Reason::AlreadyTerminating) =>
                {
                    Deletion::Done
                }
                Err(refusal) if refusal.is_conflict() => {
                    Deletion::NotOurs("someone has just made it anew")
                }
                Err(refusal) if refusal.is_outage() => return Err(refusal.into()),
                Err(refusal) => Deletion::Failed(
                    Error::from(refusal)
                        .about(format!("cannot delete {id:#}"))
                        .hint("put that right, then run `devloop delete`"),
                ),
            },
        )
    }

    async fn await_finalizers(&self, mut lingering: Vec<&Doomed<'_>>) -> Result<()> {
        if lingering.is_empty() {
            return Ok(());
        }
        let target = self.target;
        let deadline = Instant::now() + FINALIZER_PATIENCE;
        let task = target.reporter.start(Task::Finalizers);
        task.progress(Progress::AwaitingFinalizers);
        while !lingering.is_empty() && Instant::now() < deadline {
            sleep(FINALIZER_POLL).await;
            let objects = lingering
                .iter()
                .filter_map(|doomed| Some((doomed.id, &*doomed.object.as_ref()?.0)));
            let findings = live_lookup::look_up(&target.cluster, &target.project, objects).await;
            lingering.retain(|doomed| matches!(findings.get(doomed.id), Some(Ok(Some(live))) if live.terminating));
        }
        if lingering.is_empty() {
            task.succeed(Summary::Done);
        } else {
            task.fail(&Error::new("a finalizer has not run"));
        }
        for doomed in lingering {
            let warning = Error::new(format!("{:#} is still held by a finalizer", doomed.id));
            target.reporter.warn(
                warning.hint("it goes when its controller runs, or when you remove the finalizer"),
            );
        }
        Ok(())
    }
}

enum Deletion {
    Done,
    Begun,
    Needless,
    NotOurs(&'static str),
    Failed(Error),
}

fn fail(results: &mut Results, id: &ObjectId, error: Error) {
    results.fail(id, error);
    results.flush(id);
}
