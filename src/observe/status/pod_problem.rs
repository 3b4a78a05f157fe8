//! Finds what keeps a workload's current pods from running. No I/O.

use std::collections::HashMap;
use std::sync::Arc;

use super::rollout::Kind;
use crate::observe::messages::{Meaning, meaning};
use crate::observe::model::{CoreEvent, Live, Meta};
use crate::observe::pod::{ContainerStatus, Pod};

#[derive(Debug, Clone)]
pub struct PodProblem {
    pub cause: Cause,
    pub message: String,
    pub pod: Option<Arc<Pod>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Cause {
    Image,
    /// It has ended more than once; `previous` if a later run has begun.
    CrashLoop {
        container: String,
        previous: bool,
    },
    /// It has ended once, or belongs to a Job, which sets its own limit.
    Exit {
        container: String,
        previous: bool,
    },
    /// A ConfigMap, Secret or key is missing, or the container's settings are refused.
    Settings,
    Unschedulable,
    /// The controller may not create pods: quota, admission, a missing ServiceAccount.
    Refused,
    /// A StatefulSet does not replace a broken pod.
    Blocked,
    /// Worth showing, but no reason to give up.
    Slow,
}

/// What else is known in a namespace, by the uid of the object that it belongs to.
#[derive(Default)]
pub struct NamespaceIndex<'a> {
    pods: HashMap<&'a str, Vec<&'a Arc<Pod>>>,
    replica_sets: HashMap<&'a str, Vec<&'a Live>>,
    warnings: HashMap<&'a str, Vec<&'a CoreEvent>>,
}

impl Cause {
    /// Whether it ends the wait at once.
    pub fn is_certain(&self) -> bool {
        matches!(self, Self::Image | Self::CrashLoop { .. })
    }

    /// Whether it ends the wait if it lasts. On a first deploy these often pass by themselves.
    pub fn is_likely(&self) -> bool {
        matches!(
            self,
            Self::Settings | Self::Unschedulable | Self::Refused | Self::Blocked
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

    pub fn add_warning(&mut self, event: &'a CoreEvent) {
        self.warnings
            .entry(&event.involved_object.uid)
            .or_default()
            .push(event);
    }

    /// The worst problem of the pods that run the workload's current template.
    pub fn problem(&self, kind: Kind, live: &Live) -> Option<PodProblem> {
        let owner = match kind {
            Kind::Deployment => self.newest_replica_set(live)?,
            _ => live,
        };
        let (current, old): (Vec<&Arc<Pod>>, Vec<_>) =
            (self.pods.get(&*owner.metadata.uid).into_iter().flatten())
                .filter(|pod| !pod.metadata.is_terminating())
                .partition(|pod| is_current(kind, live, pod));
        let blocked = old.iter().filter_map(|pod| self.blockage(kind, pod));
        (current.iter().filter_map(|pod| self.of_pod(kind, pod)))
            .chain(self.refusal(kind, owner, &current))
            .chain(blocked)
            .max_by_key(|it| {
                let created = it
                    .pod
                    .as_ref()
                    .map(|pod| pod.metadata.creation_timestamp.clone());
                (
                    it.cause.is_certain(),
                    it.cause.is_likely(),
                    it.cause != Cause::Slow,
                    created,
                )
            })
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

    fn warning(&self, about: &Meta, reason: &str) -> Option<&CoreEvent> {
        (self.warnings.get(&*about.uid)?.iter().copied())
            .filter(|it| it.reason == reason)
            .max_by_key(|it| &it.last_timestamp)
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
        if pod.is_ready() || pod.status.phase == "Succeeded" || is_replaced {
            return None;
        }
        let (cause, message) = (pod
            .statuses()
            .filter_map(|status| of_container(kind, pod, status)))
        .min_by_key(|(cause, _)| !cause.is_certain())
        .or_else(|| self.before_containers(pod))?;
        Some(PodProblem::new(cause, message, Some(pod)))
    }

    fn before_containers(&self, pod: &Pod) -> Option<(Cause, String)> {
        if pod.spec.node_name.is_empty() {
            return Some(match pod.condition("PodScheduled") {
                Some(it) if it.reason == "Unschedulable" => (
                    Cause::Unschedulable,
                    format!("no node can take the pod: {}", it.text()),
                ),
                _ => (Cause::Slow, "waiting for a node".into()),
            });
        }
        let has_started = pod
            .statuses()
            .any(|it| it.is_running() || it.last_exit().is_some());
        let reasons: &[&str] = match has_started {
            true => &["Unhealthy"],
            false => &[
                "FailedMount",
                "FailedAttachVolume",
                "FailedCreatePodSandBox",
            ],
        };
        let event = reasons
            .iter()
            .find_map(|reason| self.warning(&pod.metadata, reason))?;
        let lacks_source = matches!(
            meaning(&event.message),
            Meaning::ObjectMissing { .. } | Meaning::SourceMissing
        );
        let cause = match event.reason == "FailedMount" && lacks_source {
            true => Cause::Settings,
            false => Cause::Slow,
        };
        Some((cause, event.message.trim().to_owned()))
    }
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

fn of_container(kind: Kind, pod: &Pod, status: &ContainerStatus) -> Option<(Cause, String)> {
    let name = &status.name;
    let waiting = status.state.waiting.clone().unwrap_or_default();
    match &*waiting.reason {
        "ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" | "InvalidImageName" => {
            let image = &pod.containers().find(|it| it.name == *name)?.image;
            Some((
                Cause::Image,
                format!("cannot pull image {image}: {}", waiting.message),
            ))
        }
        "CreateContainerConfigError" | "CreateContainerError" => Some((
            Cause::Settings,
            format!("container {name} cannot start: {}", waiting.message),
        )),
        reason => {
            let is_backing_off = reason == "CrashLoopBackOff";
            let exit = status
                .last_exit()
                .filter(|exit| exit.exit_code != 0 || is_backing_off)?;
            let (container, previous) = (name.clone(), status.is_running());
            let again = status.restart_count > 0 && !status.is_running();
            Some(if again && kind != Kind::Job {
                (
                    Cause::CrashLoop {
                        container,
                        previous,
                    },
                    format!("container {name} keeps crashing: it {exit}"),
                )
            } else {
                (
                    Cause::Exit {
                        container,
                        previous,
                    },
                    format!("container {name} {exit}"),
                )
            })
        }
    }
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
            index.add_warning(&event);
            assert_eq!(index.problem(Kind::Job, &job).map(|it| it.cause), expected);
        }
    }
}
