//! Decides from an object's own status whether it has rolled out. No I/O.

use crate::manifest::ObjectId;
use crate::observe::model::Live;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Deployment,
    StatefulSet,
    DaemonSet,
    /// A ReplicationController too.
    ReplicaSet,
    Job,
    Pod,
    /// Judged by its conditions. With `awaited`, having no status yet is not good enough.
    Custom {
        awaited: bool,
    },
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Done(String),
    /// The status still describes the version before, so its pods prove nothing.
    Unseen,
    Waiting(String),
    Failed(String),
}

impl Kind {
    pub fn of_workload(id: &ObjectId) -> Option<Self> {
        Some(match (&*id.group, &*id.kind) {
            ("apps", "Deployment") => Self::Deployment,
            ("apps", "StatefulSet") => Self::StatefulSet,
            ("apps", "DaemonSet") => Self::DaemonSet,
            ("apps", "ReplicaSet") | ("", "ReplicationController") => Self::ReplicaSet,
            ("batch", "Job") => Self::Job,
            ("", "Pod") => Self::Pod,
            _ => return None,
        })
    }

    pub fn judge(self, live: &Live) -> Verdict {
        let generation = live.metadata.generation;
        let seen = live.status["observedGeneration"].as_i64();
        if live.metadata.is_terminating() && self != Self::Job {
            return Verdict::Waiting("it is being deleted".into());
        }
        match self {
            _ if seen.is_some_and(|seen| seen < generation) => Verdict::Unseen,
            Self::Job => job(live),
            Self::Pod => pod(live),
            Self::Custom { awaited } => custom(live, awaited),
            _ if seen.is_none() => Verdict::Unseen,
            Self::Deployment => deployment(live),
            Self::StatefulSet => stateful_set(live),
            Self::DaemonSet => daemon_set(live),
            Self::ReplicaSet => ready(live.count("readyReplicas"), live.replicas()),
        }
    }
}

fn ready(have: i64, want: i64) -> Verdict {
    let text = format!("{}/{want} ready", have.min(want));
    if have >= want {
        Verdict::Done(text)
    } else {
        Verdict::Waiting(text)
    }
}

fn updated(have: i64, want: i64) -> Verdict {
    Verdict::Waiting(format!("{have}/{want} updated"))
}

fn deployment(live: &Live) -> Verdict {
    let (want, new) = (live.replicas(), live.count("updatedReplicas"));
    let old = live.count("replicas") - new;
    let progress = live.condition("Progressing");
    if live.spec["paused"] == true {
        Verdict::Done("paused".into())
    } else if progress.is_some_and(|it| it.reason == "ProgressDeadlineExceeded") {
        Verdict::Failed("it made no progress within its progressDeadlineSeconds".into())
    } else if new < want {
        updated(new, want)
    } else if old > 0 {
        Verdict::Waiting(format!("{new}/{want} updated, {old} old"))
    } else {
        ready(live.count("availableReplicas"), want)
    }
}

fn stateful_set(live: &Live) -> Verdict {
    let (want, new) = (live.replicas(), live.count("updatedReplicas"));
    let strategy = &live.spec["updateStrategy"];
    let held_back = match strategy["type"].as_str() {
        Some("OnDelete") => want,
        _ => strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0),
    };
    if new < want - held_back {
        updated(new, want - held_back)
    } else {
        ready(live.count("availableReplicas"), want)
    }
}

fn daemon_set(live: &Live) -> Verdict {
    let want = live.count("desiredNumberScheduled");
    let new = live.count("updatedNumberScheduled");
    if new < want && live.spec["updateStrategy"]["type"] != "OnDelete" {
        updated(new, want)
    } else {
        ready(live.count("numberAvailable"), want)
    }
}

fn job(live: &Live) -> Verdict {
    let (done, failed) = (live.count("succeeded"), live.count("failed"));
    let want = live.spec["completions"].as_i64().unwrap_or(1);
    if let Some(failure) = live.holds("Failed").or_else(|| live.holds("FailureTarget")) {
        Verdict::Failed(failure.text())
    } else if live.holds("Complete").is_some() {
        Verdict::Done("complete".into())
    } else if live.spec["suspend"] == true {
        Verdict::Done("suspended".into())
    } else if failed > 0 {
        Verdict::Waiting(format!("{done}/{want} complete, {failed} failed"))
    } else {
        Verdict::Waiting(format!("{done}/{want} complete"))
    }
}

fn pod(live: &Live) -> Verdict {
    match live.status["phase"].as_str() {
        Some("Succeeded") => Verdict::Done("complete".into()),
        Some("Failed") => {
            let cause = live.status["message"].as_str();
            Verdict::Failed(cause.unwrap_or("the pod has failed").into())
        }
        _ => ready(live.holds("Ready").is_some().into(), 1),
    }
}

/// Follows the conventions of kstatus, which Flux and kpt use.
fn custom(live: &Live, awaited: bool) -> Verdict {
    let readiness = ["Ready", "Available", "Succeeded", "Complete"];
    let readiness = readiness.into_iter().find_map(|name| live.condition(name));
    let failure = live.holds("Stalled").or_else(|| live.holds("Failed"));
    let mut seen = readiness
        .iter()
        .chain(&failure)
        .filter_map(|it| it.observed_generation);
    let has_status = live
        .status
        .as_object()
        .is_some_and(|fields| !fields.is_empty());
    if seen.any(|seen| seen < live.metadata.generation) || (awaited && !has_status) {
        Verdict::Unseen
    } else if let Some(failure) = failure {
        Verdict::Failed(failure.text())
    } else if let Some(busy) = live.holds("Reconciling") {
        Verdict::Waiting(busy.text())
    } else {
        match readiness {
            Some(condition) if !condition.is_true() => Verdict::Waiting(condition.text()),
            _ => Verdict::Done("ready".into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(kind: Kind, cases: &[(&str, &str, &str)]) {
        for (spec, status, expected) in cases {
            let text =
                format!("{{metadata: {{generation: 2}}, spec: {{{spec}}}, status: {{{status}}}}}");
            let live = serde_yaml::from_str(&text).unwrap();
            assert_eq!(
                format!("{:?}", kind.judge(&live)).replace('"', ""),
                *expected,
                "{text}"
            );
        }
    }

    #[test]
    fn a_deployment_is_done_when_only_new_pods_are_left_and_all_are_available() {
        let all = "replicas: 1, updatedReplicas: 1, availableReplicas: 1";
        check(
            Kind::Deployment,
            &[
                ("", "", "Unseen"),
                ("", &format!("observedGeneration: 1, {all}"), "Unseen"),
                (
                    "",
                    &format!("observedGeneration: 2, {all}"),
                    "Done(1/1 ready)",
                ),
                (
                    "",
                    "observedGeneration: 2, replicas: 1, availableReplicas: 1",
                    "Waiting(0/1 updated)",
                ),
                (
                    "",
                    "observedGeneration: 2, replicas: 2, updatedReplicas: 1, availableReplicas: 1",
                    "Waiting(1/1 updated, 1 old)",
                ),
                (
                    "",
                    "observedGeneration: 2, replicas: 1, updatedReplicas: 1",
                    "Waiting(0/1 ready)",
                ),
                ("replicas: 0", "observedGeneration: 2", "Done(0/0 ready)"),
                ("paused: true", "observedGeneration: 2", "Done(paused)"),
            ],
        );
    }

    #[test]
    fn pods_that_the_update_strategy_holds_back_are_not_awaited() {
        let status = "observedGeneration: 2, updatedReplicas: 1, availableReplicas: 3";
        check(
            Kind::StatefulSet,
            &[
                ("replicas: 3", status, "Waiting(1/3 updated)"),
                (
                    "replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}",
                    status,
                    "Done(3/3 ready)",
                ),
                (
                    "replicas: 3, updateStrategy: {type: OnDelete}",
                    status,
                    "Done(3/3 ready)",
                ),
            ],
        );
        let status = "observedGeneration: 2, desiredNumberScheduled: 2, numberAvailable: 2";
        check(
            Kind::DaemonSet,
            &[
                ("", status, "Waiting(0/2 updated)"),
                (
                    "updateStrategy: {type: OnDelete}",
                    status,
                    "Done(2/2 ready)",
                ),
            ],
        );
    }

    #[test]
    fn a_job_may_retry_until_its_controller_gives_up() {
        check(
            Kind::Job,
            &[
                ("", "failed: 2", "Waiting(0/1 complete, 2 failed)"),
                (
                    "",
                    "conditions: [{type: Failed, status: 'True', reason: Limit}]",
                    "Failed(Limit)",
                ),
                (
                    "",
                    "conditions: [{type: Complete, status: 'True'}]",
                    "Done(complete)",
                ),
                ("suspend: true", "", "Done(suspended)"),
            ],
        );
    }

    #[test]
    fn a_custom_resource_is_judged_by_conditions_of_its_current_generation() {
        check(
            Kind::Custom { awaited: false },
            &[
                ("", "", "Done(ready)"),
                (
                    "",
                    "conditions: [{type: Ready, status: 'False', message: no disk}]",
                    "Waiting(no disk)",
                ),
                (
                    "",
                    "conditions: [{type: Ready, status: 'True', observedGeneration: 1}]",
                    "Unseen",
                ),
                (
                    "",
                    "conditions: [{type: Ready, status: 'True', observedGeneration: 2}]",
                    "Done(ready)",
                ),
                (
                    "",
                    "conditions: [{type: Stalled, status: 'True', reason: Bad}]",
                    "Failed(Bad)",
                ),
                ("", "conditions: 7", "Done(ready)"),
            ],
        );
        check(Kind::Custom { awaited: true }, &[("", "", "Unseen")]);
    }
}
