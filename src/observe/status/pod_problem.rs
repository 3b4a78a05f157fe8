//! Finds what keeps a workload's current pods from running. No I/O.

use std::collections::HashMap;
use std::sync::Arc;

use super::container_problem;
use super::rollout::Kind;
use crate::observe::exit::EndedBy;
use crate::observe::messages::{Meaning, meaning};
use crate::observe::model::{CoreEvent, Live, Meta};
use crate::observe::pod::Pod;

#[derive(Debug, Clone)]
pub struct PodProblem {
    pub cause: Cause,
    pub message: String,
    pub pod: Option<Arc<Pod>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Cause {
    Image,
    /// A container has ended more than once.
    CrashLoop(Run),
    /// A container has ended once, or belongs to a Job, which sets its own limit.
    Exit(Run),
    /// A Job's time ran out while this container was running.
    Overdue(Run),
    /// A ConfigMap, Secret, key or claim is missing, or the container's settings are refused.
    Settings,
    /// A claim has no volume.
    Storage,
    Unschedulable,
    /// The controller may not create pods: quota, admission, a missing ServiceAccount.
    Refused,
    /// A StatefulSet does not replace a broken pod.
    Blocked,
    /// Worth showing, but no reason to give up.
    Slow,
}

/// One run of a container, whose log explains a problem.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Run {
    pub container: String,
    pub id: String,
    /// The status has it as the container's last state, not as its state.
    pub is_previous: bool,
    pub ended_by: EndedBy,
}

impl Run {
    pub fn was_killed(&self) -> bool {
        self.ended_by != EndedBy::Itself
    }
}

/// What else is known in a namespace, by the uid of the object that it belongs to.
#[derive(Default)]
pub struct NamespaceIndex<'a> {
    pods: HashMap<&'a str, Vec<&'a Arc<Pod>>>,
    replica_sets: HashMap<&'a str, Vec<&'a Live>>,
    events: HashMap<&'a str, Vec<&'a CoreEvent>>,
    /// Some pod is about to make room on its node.
    has_terminating_pod: bool,
}

impl Cause {
    pub fn run(&self) -> Option<&Run> {
        match self {
            Self::CrashLoop(run) | Self::Exit(run) | Self::Overdue(run) => Some(run),
            _ => None,
        }
    }

    pub fn is_exit(&self) -> bool {
        matches!(self, Self::CrashLoop(_) | Self::Exit(_))
    }

    /// Whether it ends the wait at once.
    pub fn is_certain(&self) -> bool {
        matches!(self, Self::Image | Self::CrashLoop(_))
    }

    /// Whether it ends the wait if it lasts. On a first deploy these often pass by themselves.
    pub fn is_likely(&self) -> bool {
        matches!(
            self,
            Self::Settings | Self::Storage | Self::Unschedulable | Self::Refused | Self::Blocked
        )
    }
}

impl PodProblem {
    fn new(cause: Cause, message: String, pod: Option<&Arc<Pod>>) -> Self {
        Self {
            cause,
            message,
            pod: pod.cloned(),
        }
    }
}

impl<'a> NamespaceIndex<'a> {
    pub fn add_pod(&mut self, pod: &'a Arc<Pod>) {
        self.has_terminating_pod |= pod.metadata.is_terminating();
        let owners = pod.metadata.owner_references.iter().map(|owner| &owner.uid);
        for uid in owners.chain([&pod.metadata.uid]) {
            self.pods.entry(uid).or_default().push(pod);
        }
    }

    pub fn add_replica_set(&mut self, set: &'a Live) {
        for owner in &set.metadata.owner_references {
            self.replica_sets.entry(&owner.uid).or_default().push(set);
        }
    }

    pub fn add_event(&mut self, event: &'a CoreEvent) {
        self.events
            .entry(&event.involved_object.uid)
            .or_default()
            .push(event);
    }

    /// The worst problem of the pods that run the workload's current template.
    pub fn problem(&self, kind: Kind, live: &Live) -> Option<PodProblem> {
        let owner = self.owner_of_pods(kind, live)?;
        let (current, old): (Vec<_>, Vec<_>) =
            (self.pods_of(kind, owner)).partition(|pod| is_current(kind, live, pod));
        let blocked = old.iter().filter_map(|pod| self.blockage(kind, pod));
        let overdue = current.iter().filter_map(|pod| overdue(kind, live, pod));
        (current.iter().filter_map(|pod| self.of_pod(kind, pod)))
            .chain(self.refusal(kind, owner, &current))
            .chain(blocked)
            .chain(overdue)
            .max_by_key(|it| {
                let pod = it.pod.as_ref();
                (
                    it.cause.is_certain(),
                    it.cause.is_likely(),
                    it.cause.is_exit(),
                    it.cause != Cause::Slow,
                    pod.map(|pod| pod.metadata.creation_timestamp.clone()),
                )
            })
    }

    /// The newest of the pods that run the workload's current template. A paused one has no such pods.
    pub fn newest_pod(&self, kind: Kind, live: &Live) -> Option<Arc<Pod>> {
        if live.spec["paused"] == true {
            return None;
        }
        (self.pods_of(kind, self.owner_of_pods(kind, live)?))
            .filter(|pod| is_current(kind, live, pod) && !pod.is_over())
            .max_by_key(|pod| &pod.metadata.creation_timestamp)
            .cloned()
    }

    fn owner_of_pods<'b>(&'b self, kind: Kind, live: &'b Live) -> Option<&'b Live> {
        match kind {
            Kind::Deployment => self.newest_replica_set(live),
            _ => Some(live),
        }
    }

    /// A Job deletes its running pods when it gives up, so those still count.
    fn pods_of(&self, kind: Kind, owner: &Live) -> impl Iterator<Item = &'a Arc<Pod>> {
        let pods = self.pods.get(&*owner.metadata.uid).into_iter().flatten();
        (pods.copied()).filter(move |pod| kind == Kind::Job || !pod.metadata.is_terminating())
    }

    fn newest_replica_set(&self, deployment: &Live) -> Option<&Live> {
        let revision = deployment.metadata.annotations.of_deployment.as_ref()?;
        // While `Recreate` scales the old set down, the revision is still the old one.
        self.replica_sets
            .get(&*deployment.metadata.uid)?
            .iter()
            .copied()
            .find(|set| {
                set.metadata.annotations.of_deployment.as_ref() == Some(revision)
                    && set.replicas() > 0
                    && (deployment.count("updatedReplicas") > 0 || set.count("replicas") == 0)
            })
    }

    fn events(&self, about: &Meta) -> &[&'a CoreEvent] {
        self.events.get(&*about.uid).map_or(&[], Vec::as_slice)
    }

    fn warning(&self, about: &Meta, reason: &str) -> Option<&CoreEvent> {
        (self.events(about).iter().copied())
            .filter(|it| it.reason == reason)
            .max_by_key(|it| it.time())
    }

    fn refusal(&self, kind: Kind, owner: &Live, pods: &[&Arc<Pod>]) -> Option<PodProblem> {
        let message = match kind {
            Kind::Deployment | Kind::ReplicaSet => owner.holds("ReplicaFailure")?.text(),
            _ => {
                // A refusal no longer counts once a pod has been made after it.
                let event = self.warning(&owner.metadata, "FailedCreate")?;
                let mut made = pods.iter().map(|pod| &pod.metadata.creation_timestamp);
                made.all(|made| *made < event.last_timestamp)
                    .then(|| event.message.clone())?
            }
        };
        Some(PodProblem::new(
            Cause::Refused,
            format!("cannot create a pod: {message}"),
            None,
        ))
    }

    fn blockage(&self, kind: Kind, old: &Arc<Pod>) -> Option<PodProblem> {
        let problem = self.of_pod(kind, old).filter(|it| it.cause != Cause::Slow);
        let message = problem.filter(|_| kind == Kind::StatefulSet)?.message;
        let message = format!("an old pod holds up the rollout: {message}");
        Some(PodProblem::new(Cause::Blocked, message, Some(old)))
    }

    fn of_pod(&self, kind: Kind, pod: &Arc<Pod>) -> Option<PodProblem> {
        // A controller replaces an evicted pod, but does not delete it.
        let is_replaced = pod.is_over() && !matches!(kind, Kind::Job | Kind::Pod);
        // A container that is ready as soon as it starts may have used up its Job's restarts.
        let is_well = pod.is_ready() && kind != Kind::Job;
        if is_well || pod.status.phase == "Succeeded" || is_replaced {
            return None;
        }
        let (cause, message) = container_problem::worst(kind, pod, self.events(&pod.metadata))
            .or_else(|| self.before_containers(pod))?;
        Some(PodProblem::new(cause, message, Some(pod)))
    }

    fn before_containers(&self, pod: &Pod) -> Option<(Cause, String)> {
        if pod.is_ready() {
            return None;
        }
        if pod.spec.node_name.is_empty() {
            return Some(self.unscheduled(pod));
        }
        let has_started = (pod.statuses()).any(|it| it.is_running() || it.last_exit().is_some());
        // The sandbox is made only once every volume is mounted.
        let has_sandbox =
            (pod.condition("PodReadyToStartContainers")).is_some_and(|it| it.is_true());
        let reasons: &[&str] = match (has_started, has_sandbox) {
            (true, _) => &["Unhealthy"],
            (false, true) => &[],
            (false, false) => &[
                "FailedMount",
                "FailedAttachVolume",
                "FailedCreatePodSandBox",
            ],
        };
        let events = self.events(&pod.metadata).iter();
        // The kubelet also reports that it has waited long for the volume that lacks its source.
        let lacks_source = |event: &CoreEvent| {
            let said = meaning(&event.message);
            event.reason == "FailedMount"
                && matches!(
                    said,
                    Meaning::ObjectMissing { .. } | Meaning::KeyMissing { .. }
                )
        };
        let event = (events.filter(|it| reasons.contains(&&*it.reason)))
            .max_by_key(|it| (lacks_source(it), it.time()))?;
        let cause = match lacks_source(event) {
            true => Cause::Settings,
            false => Cause::Slow,
        };
        Some((cause, event.message.trim().to_owned()))
    }

    fn unscheduled(&self, pod: &Pod) -> (Cause, String) {
        let refusal = pod.condition("PodScheduled");
        let Some(refusal) = refusal.filter(|it| it.reason == "Unschedulable") else {
            return (Cause::Slow, "waiting for a node".into());
        };
        let cause = match meaning(&refusal.message) {
            // Other pods are being preempted for this one.
            _ if !pod.status.nominated_node_name.is_empty() => Cause::Slow,
            Meaning::NodeStarting => Cause::Slow,
            Meaning::NodesFull if self.has_terminating_pod => Cause::Slow,
            Meaning::ClaimsUnbound => Cause::Storage,
            Meaning::ObjectMissing { .. } => Cause::Settings,
            _ => Cause::Unschedulable,
        };
        let message = format!("no node can take the pod: {}", refusal.text());
        (cause, message)
    }
}

fn overdue(kind: Kind, job: &Live, pod: &Arc<Pod>) -> Option<PodProblem> {
    let failure = job.holds("FailureTarget").or_else(|| job.holds("Failed"));
    failure.filter(|it| kind == Kind::Job && it.reason == "DeadlineExceeded")?;
    let status = (pod.status.container_statuses.iter()).find(|it| {
        it.is_running() || (pod.metadata.is_terminating() && it.last_exit().is_some())
    })?;
    let run = Run {
        container: status.name.clone(),
        id: String::new(),
        is_previous: false,
        ended_by: EndedBy::Itself,
    };
    let message = format!("container {} was still running", status.name);
    Some(PodProblem::new(Cause::Overdue(run), message, Some(pod)))
}

fn is_current(kind: Kind, live: &Live, pod: &Pod) -> bool {
    let (label, current) = match kind {
        _ if live.spec["updateStrategy"]["type"] == "OnDelete" => return true,
        Kind::StatefulSet => (
            "controller-revision-hash",
            live.status["updateRevision"].as_str(),
        ),
        Kind::DaemonSet => (
            "pod-template-generation",
            live.metadata.annotations.of_daemon_set.as_deref(),
        ),
        _ => return true,
    };
    pod.metadata.label(label) == current
}

#[cfg(test)]
mod tests {
    use super::*;

    const CRASHING: &str = "containerStatuses: [{name: app, restartCount: 1, \
        state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 3}}}]";

    fn parse<T: serde::de::DeserializeOwned>(text: &str) -> T {
        serde_yaml::from_str(text).unwrap()
    }

    fn pod(meta: &str, status: &str) -> Arc<Pod> {
        Arc::new(parse(&format!(
            "{{metadata: {{{meta}}}, spec: {{nodeName: n}}, status: {{{status}}}}}"
        )))
    }

    fn at_revision(uid: &str, revision: u32) -> Live {
        parse(&format!(
            "{{metadata: {{uid: {uid}, ownerReferences: [{{uid: web}}], \
             annotations: {{deployment.kubernetes.io/revision: '{revision}'}}}}, \
             status: {{replicas: 1, updatedReplicas: 1}}}}"
        ))
    }

    fn index<'a>(pod: &'a Arc<Pod>) -> NamespaceIndex<'a> {
        let mut index = NamespaceIndex::default();
        index.add_pod(pod);
        index
    }

    #[test]
    fn a_crash_of_the_version_before_is_not_held_against_the_fix() {
        let (old, new) = (at_revision("old", 1), at_revision("new", 2));
        let pod = pod("ownerReferences: [{uid: old}]", CRASHING);
        let mut index = index(&pod);
        index.add_replica_set(&old);
        index.add_replica_set(&new);
        let before = index
            .problem(Kind::Deployment, &at_revision("web", 1))
            .unwrap();
        assert_eq!(
            before.message,
            "container app keeps crashing: it exited with code 3"
        );
        assert!(before.cause.is_certain());
        assert!(
            index
                .problem(Kind::Deployment, &at_revision("web", 2))
                .is_none()
        );

        let mut recreating = at_revision("web", 1);
        recreating.status["updatedReplicas"] = 0.into();
        assert!(index.problem(Kind::Deployment, &recreating).is_none());
    }

    #[test]
    fn one_crash_or_a_retrying_job_does_not_end_the_wait() {
        let owner: Live = parse("metadata: {uid: a}");
        let once = "containerStatuses: [{name: app, state: {terminated: {exitCode: 1}}}]";
        for (kind, status) in [(Kind::ReplicaSet, once), (Kind::Job, CRASHING)] {
            let pod = pod("ownerReferences: [{uid: a}]", status);
            let cause = index(&pod).problem(kind, &owner).unwrap().cause;
            assert!(!cause.is_certain() && !cause.is_likely(), "{kind:?}");
        }
    }

    #[test]
    fn a_broken_old_pod_is_named_as_what_blocks_a_stateful_set() {
        let set: Live = parse("{metadata: {uid: a}, status: {updateRevision: two}}");
        let pod = pod(
            "ownerReferences: [{uid: a}], labels: {controller-revision-hash: one}",
            CRASHING,
        );
        assert_eq!(
            index(&pod).problem(Kind::StatefulSet, &set).unwrap().cause,
            Cause::Blocked
        );
    }

    #[test]
    fn a_refusal_is_forgotten_once_a_pod_was_made() {
        let job: Live = parse("metadata: {uid: a}");
        let pod = pod(
            "ownerReferences: [{uid: a}], creationTimestamp: '2026-01-01T00:00:05Z'",
            "",
        );
        for (second, expected) in [(4, None), (6, Some(Cause::Refused))] {
            let event = parse(&format!(
                "{{involvedObject: {{uid: a}}, reason: FailedCreate, lastTimestamp: '2026-01-01T00:00:0{second}Z'}}"
            ));
            let mut index = index(&pod);
            index.add_event(&event);
            assert_eq!(index.problem(Kind::Job, &job).map(|it| it.cause), expected);
        }
    }
}
