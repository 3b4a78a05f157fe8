//! Deletes what may go, in an order that leaves nothing stuck, and hands over what stays.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use futures::future::join_all;
use futures::{StreamExt, stream};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::subjects::is_container;
use super::{Judged, Removal, Removed};
use crate::cluster::{Detail, Reason, Request, Resource};
use crate::deploy::live_lookup::look_up_as;
use crate::deploy::marks::PROJECT_LABEL;
use crate::deploy::{IN_FLIGHT, Results};
use crate::error::{Code, Error, Result};
use crate::event::{Outcome, Progress, Summary, Task};
use crate::manifest::ObjectId;
use crate::plan::Phase;
use crate::plan::ownership::{Cause, Decision, KeepReason, Subject};

/// How long a controller gets to finalize custom resources before it is itself deleted.
const FINALIZER_PATIENCE: Duration = Duration::from_secs(20);
const FINALIZER_POLL: Duration = Duration::from_millis(200);

/// Only this very object. Without a policy, a Job's pods would be orphaned.
pub fn delete_request(path: String, uid: &str, grace_period: Option<u64>) -> Request {
    let options = json!({"propagationPolicy": "Background", "preconditions": {"uid": uid}, "gracePeriodSeconds": grace_period});
    Request::delete(path, &options).metadata_only()
}

enum Deletion {
    Done,
    /// A finalizer still holds it.
    Begun,
    Recreated,
    Failed(Error),
}

impl Removal<'_> {
    pub(super) async fn carry_out(
        &self,
        mut judged: Judged,
        removed: &mut Removed,
        results: &mut Results,
    ) -> Result<()> {
        removed.off_record.extend(judged.gone.drain(..));
        for (id, _, error) in &judged.failures {
            removed.fail(id, error.clone(), results);
        }
        self.hand_over(&judged).await?;
        let containers: Vec<_> = (judged.going().map(|it| it.live.id.clone()))
            .filter(is_container)
            .collect();
        for (subject, reason) in judged.kept() {
            removed.keep(&subject.live.id, reason, judged.is_told(subject), results);
        }
        let (early, late): (Vec<_>, Vec<_>) = (judged.going())
            .filter(|it| {
                !is_container(&it.live.id) && !it.live.id.is_release() && !judged.is_uninstalled(it)
            })
            .partition(|it| Phase::of(&it.live.id) < Phase::Releases);
        self.delete_in_order(&judged, early, removed, results)
            .await?;
        let hooks = self.uninstall_all(&judged, removed, results).await?;
        self.delete_in_order(&judged, late, removed, results)
            .await?;
        if containers.is_empty() {
            return Ok(());
        }
        if removed.has_failures {
            let reason = KeepReason::Unreadable("other objects could not be deleted".into());
            containers
                .iter()
                .for_each(|id| removed.keep(id, &reason, true, results));
            return Ok(());
        }
        self.decide_containers(&mut judged, hooks).await?;
        for id in &containers {
            if let Decision::Keep(reason) = &judged.decisions[id] {
                removed.keep(id, reason, true, results);
            }
        }
        // The Namespace that holds a record goes last, so that a kill leaves the record.
        let records = self.inventory.records();
        let (inventory_namespaces, others): (Vec<_>, Vec<_>) = (judged.going())
            .filter(|it| is_container(&it.live.id))
            .partition(|it| {
                records
                    .iter()
                    .any(|record| record.namespace == it.live.id.name)
            });
        self.delete_in_order(&judged, others, removed, results)
            .await?;
        self.delete_in_order(&judged, inventory_namespaces, removed, results)
            .await
    }

    /// Makes sure that someone will still delete what outlives its release or its first project.
    async fn hand_over(&self, judged: &Judged) -> Result<()> {
        if self.dry_run {
            return Ok(());
        }
        let project = self.target().project.as_str();
        let heirs: Vec<_> = (judged.subjects.iter())
            .filter_map(|it| Some((it, it.heir(&judged.decisions[&it.live.id], project)?)))
            .collect();
        let orphans = Vec::from_iter(
            heirs
                .iter()
                .filter(|(_, heir)| heir.is_recorded)
                .map(|(it, _)| *it),
        );
        if !orphans.is_empty() {
            self.inventory
                .update(|records| self.selection.with_orphans(records, &orphans))
                .await?;
        }
        let patches = heirs
            .iter()
            .map(|(subject, heir)| self.label(judged, subject, heir.project));
        join_all(patches).await.into_iter().collect()
    }

    async fn label(&self, judged: &Judged, subject: &Subject, project: &str) -> Result<()> {
        let id = &subject.live.id;
        let patch =
            json!({"metadata": {"uid": subject.live.uid, "labels": {PROJECT_LABEL: project}}});
        let request = Request::merge_patch(
            judged.resources[id].object_path(&id.namespace, &id.name),
            &patch,
        );
        let request = request.query("fieldManager", "devloop").metadata_only();
        match self.target().cluster.send(&request).await {
            Err(api_error) if !api_error.is_not_found() => {
                Err(Error::from(api_error).about(format!("cannot mark {id:#}, which stays")))
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn delete_in_order(
        &self,
        judged: &Judged,
        subjects: Vec<&Subject>,
        removed: &mut Removed,
        results: &mut Results,
    ) -> Result<()> {
        let mut phases = BTreeMap::<_, Vec<_>>::new();
        for subject in subjects {
            phases
                .entry(Phase::of(&subject.live.id))
                .or_default()
                .push(subject);
        }
        let is_controller =
            |it: &Subject| matches!(Phase::of(&it.live.id), Phase::Releases | Phase::Workloads);
        for (phase, subjects) in phases {
            let mut lingering = Vec::new();
            for turn in self.in_turns(judged, subjects).await {
                lingering.extend(self.delete_all(judged, &turn, removed, results).await?);
            }
            if phase == Phase::Custom && judged.going().any(is_controller) {
                self.await_finalizers(judged, lingering).await;
            }
        }
        Ok(())
    }

    /// Gives those that finalizers still hold.
    async fn delete_all<'s>(
        &self,
        judged: &Judged,
        subjects: &[&'s Subject],
        removed: &mut Removed,
        results: &mut Results,
    ) -> Result<Vec<&'s ObjectId>> {
        let mut deletions = stream::iter(subjects)
            .map(async |subject| {
                (
                    *subject,
                    self.delete(&judged.resources[&subject.live.id], subject)
                        .await,
                )
            })
            .buffered(IN_FLIGHT);
        let mut lingering = Vec::new();
        while let Some((subject, deletion)) = deletions.next().await {
            let id = &subject.live.id;
            match deletion? {
                Deletion::Failed(error) => {
                    removed.fail(id, error, results);
                    continue;
                }
                Deletion::Recreated => {
                    let reason = "someone has just created it anew";
                    results.record_and_flush(id, Outcome::Kept, Some(reason.into()));
                }
                deletion => {
                    lingering.extend(matches!(deletion, Deletion::Begun).then_some(id));
                    // A release's line stands for its objects.
                    if !judged.is_uninstalled(subject) && !subject.candidate.is_hook {
                        self.tell_deleted(id, results);
                    }
                }
            }
            removed.off_record.insert(id.clone());
        }
        Ok(lingering)
    }

    pub(super) fn tell_deleted(&self, id: &ObjectId, results: &mut Results) {
        let outcome = if self.cause == Cause::Prune {
            Outcome::Pruned
        } else {
            Outcome::Deleted
        };
        results.record_and_flush(id, outcome, self.dry_run.then(|| "dry run".into()));
    }

    /// Fails only if no other request would fare better.
    async fn delete(&self, resource: &Resource, subject: &Subject) -> Result<Deletion> {
        if self.dry_run {
            return Ok(Deletion::Done);
        }
        let id = &subject.live.id;
        let path = resource.object_path(&id.namespace, &id.name);
        let request = delete_request(path, &subject.live.uid, self.grace_period);
        Ok(match self.target().cluster.send(&request).await {
            Ok(reply) if reply.body["metadata"]["finalizers"].is_array() => Deletion::Begun,
            Ok(_) => Deletion::Done,
            // It went with its owner, or the first reply was lost.
            Err(api_error)
                if api_error.is_not_found() || api_error.reason() == Reason::AlreadyTerminating =>
            {
                Deletion::Done
            }
            Err(api_error) if api_error.is_conflict() => Deletion::Recreated,
            Err(api_error) if api_error.is_outage() => return Err(api_error.into()),
            Err(api_error) => Deletion::Failed(
                Error::from(api_error)
                    .about(format!("cannot delete {id:#}"))
                    .hint("put that right, then run `devloop delete`"),
            ),
        })
    }

    async fn await_finalizers(&self, judged: &Judged, mut lingering: Vec<&ObjectId>) {
        if lingering.is_empty() {
            return;
        }
        let target = self.target();
        let deadline = Instant::now() + FINALIZER_PATIENCE;
        let task = target.reporter.start(Task::Finalizers);
        task.progress(Progress::AwaitingFinalizers);
        let labels = format!("{PROJECT_LABEL}={}", target.project);
        while !lingering.is_empty() && Instant::now() < deadline {
            sleep(FINALIZER_POLL).await;
            let objects = lingering.iter().map(|id| (*id, &*judged.resources[*id]));
            let is_terminating = |_: &Resource, object: &serde_json::Value| {
                object["metadata"]["deletionTimestamp"].is_string()
            };
            let findings = look_up_as(
                &target.cluster,
                objects,
                &labels,
                Detail::Metadata,
                is_terminating,
            )
            .await;
            lingering.retain(|id| matches!(findings.get(id), Some(Ok(Some(true)))));
        }
        if lingering.is_empty() {
            task.succeed(Summary::Done);
        } else {
            task.fail(&Error::new("a finalizer has not run"));
        }
        for id in lingering {
            let warning = Error::new(format!("{id:#} is still held by a finalizer"));
            (target.reporter).warn(
                warning.hint("it goes when its controller runs, or when you remove the finalizer"),
            );
        }
    }
}

impl Removed {
    /// What was `kept` earlier is not named again for the same reason.
    pub fn after(kept: HashMap<ObjectId, KeepReason>) -> Self {
        Self {
            kept,
            ..Self::default()
        }
    }

    fn keep(&mut self, id: &ObjectId, reason: &KeepReason, is_told: bool, results: &mut Results) {
        if self.kept.remove(id).as_ref() != Some(reason) && is_told {
            results.record_and_flush(id, Outcome::Kept, Some(reason.to_string()));
        }
        if reason.stays_on_record() {
            self.kept.insert(id.clone(), reason.clone());
        } else if reason.leaves_the_record() {
            self.off_record.insert(id.clone());
        }
    }

    pub(super) fn fail(&mut self, id: &ObjectId, error: Error, results: &mut Results) {
        self.has_failures = true;
        results.fail(id, error.with_code(Code::CleanUp));
        results.flush(id);
    }
}
