//! Asks the cluster whether a problem that has lasted is about to pass, before a rollout is failed for it.

use std::time::Duration;

use serde_json::Value;

use super::pod_problem::{Cause, PodProblem};
use crate::cluster::{ApiError, Cluster, Request};
use crate::observe::messages::{KeyHolder, Meaning, meaning};
use crate::observe::model::{CoreEvent, Live};
use crate::observe::pod::Pod;

/// The cluster autoscaler looks every 10 s, and passes over a pod with a GPU for its first 30 s.
const AUTOSCALER_SILENCE: Duration = Duration::from_secs(70);
/// The controller that binds claims to existing volumes looks every 15 s.
const BINDING_TIME: Duration = Duration::from_secs(30);
/// The reasons with which the cluster autoscaler and Karpenter announce a new node.
const SCALE_UP: [&str; 2] = ["TriggeredScaleUp", "Nominated"];
/// Custom resources whose controllers make a Secret: group, kind, and the field of the spec that
/// names it. Without that field, the Secret has the resource's name.
#[rustfmt::skip]
const SECRET_MAKERS: [(&str, &str, &str); 3] = [
    ("cert-manager.io", "Certificate", "/secretName"),
    ("external-secrets.io", "ExternalSecret", "/target/name"),
    ("bitnami.com", "SealedSecret", "/template/metadata/name"),
];

/// The problem to fail with, which may now be more exact, or None if it may still pass.
pub async fn confirm(
    cluster: &Cluster,
    namespace: &str,
    problem: &PodProblem,
    lasted: Duration,
    is_local: bool,
) -> Option<PodProblem> {
    let inquiry = Inquiry {
        cluster,
        namespace,
        lasted,
    };
    let message = match (&problem.cause, problem.pod.as_deref()) {
        (Cause::Storage, Some(pod)) => inquiry.claim_without_storage(pod).await?,
        (Cause::Unschedulable, Some(pod)) => match inquiry.scale_up(pod).await {
            ScaleUp::Refused(why) => format!("{} The autoscaler says: {why}", problem.message),
            ScaleUp::Unknown if is_local || lasted >= AUTOSCALER_SILENCE => problem.message.clone(),
            ScaleUp::Unknown | ScaleUp::UnderWay => return None,
        },
        (Cause::Settings, Some(pod)) if inquiry.has_moved_on(pod).await => return None,
        (_, pod) if inquiry.is_supplied(&problem.message, pod).await => return None,
        _ => problem.message.clone(),
    };
    Some(PodProblem {
        message,
        ..problem.clone()
    })
}

struct Inquiry<'a> {
    cluster: &'a Cluster,
    namespace: &'a str,
    lasted: Duration,
}

enum ScaleUp {
    UnderWay,
    Refused(String),
    Unknown,
}

impl Inquiry<'_> {
    async fn get(&self, plural: &str, name: &str) -> Result<Value, ApiError> {
        let request = Request::core(self.namespace, plural).join(name);
        self.cluster.read_once(&request).await
    }

    async fn scale_up(&self, pod: &Pod) -> ScaleUp {
        let events = pod.events(self.cluster).await;
        let answers = events
            .into_iter()
            .filter(|it| SCALE_UP.contains(&&*it.reason) || it.reason == "NotTriggerScaleUp");
        match answers.max_by_key(|it| (it.time().clone(), SCALE_UP.contains(&&*it.reason))) {
            Some(answer) if SCALE_UP.contains(&&*answer.reason) => return ScaleUp::UnderWay,
            Some(answer) => return ScaleUp::Refused(answer.message),
            None => {}
        }
        // A pod that fits a node which is being added for another pod gets no event of its own.
        let lately = jiff::Timestamp::now() - Duration::from_secs(600);
        let others = CoreEvent::list(self.cluster, self.namespace, "reason=TriggeredScaleUp").await;
        match (others.iter()).any(|it| *it.time() > Some(format!("{lately:.0}"))) {
            true => ScaleUp::UnderWay,
            false => ScaleUp::Unknown,
        }
    }

    /// Whether a mount that failed has worked since. Its event stays, and a pull changes no status.
    async fn has_moved_on(&self, pod: &Pod) -> bool {
        let events = pod.events(self.cluster).await;
        let latest = |reason| {
            let times = events.iter().filter(|it| it.reason == reason);
            times.map(CoreEvent::time).max()
        };
        let is_creating = pod.statuses().all(|it| {
            let reason = it.state.waiting.as_ref().map(|it| &*it.reason);
            matches!(reason, Some("ContainerCreating" | "PodInitializing"))
        });
        is_creating && latest("Pulling").is_some_and(|pull| Some(pull) >= latest("FailedMount"))
    }

    /// Whether what was missing has arrived or is being made. The kubelet can take minutes to notice.
    async fn is_supplied(&self, message: &str, pod: Option<&Pod>) -> bool {
        match meaning(message) {
            Meaning::ObjectMissing { plural, name } => {
                self.get(plural, name).await.is_ok()
                    || (plural == "secrets" && self.is_secret_being_made(name).await)
            }
            Meaning::KeyMissing {
                plural,
                holder,
                key,
            } => {
                let name = match holder {
                    KeyHolder::Named(name) => Some(name),
                    KeyHolder::Volume(name) => (pod.iter().flat_map(|pod| &pod.spec.volumes))
                        .find(|volume| volume.name == name)
                        .and_then(|volume| Some(&*volume.data.as_ref()?.name)),
                };
                let Some(name) = name else {
                    return false;
                };
                let found = self.get(plural, name).await.unwrap_or_default();
                ["data", "binaryData"]
                    .iter()
                    .any(|field| found[field].get(key).is_some())
            }
            _ => false,
        }
    }

    async fn is_secret_being_made(&self, name: &str) -> bool {
        for (group, kind, field) in SECRET_MAKERS {
            let Ok(Some(resource)) = self.cluster.resource_in_any_version(group, kind).await else {
                continue;
            };
            let request = Request::get(resource.path(self.namespace));
            let (makers, _) = (self.cluster.list_once::<Live>(&request).await).unwrap_or_default();
            let makes_it = |maker: &Live| {
                let named = maker.spec.pointer(field).and_then(Value::as_str);
                named.unwrap_or(&maker.metadata.name) == name
            };
            if makers.iter().any(makes_it) {
                return true;
            }
        }
        false
    }

    /// Says which of the pod's claims nothing will give a volume.
    async fn claim_without_storage(&self, pod: &Pod) -> Option<String> {
        for name in pod.claims() {
            let claim = self.get("persistentvolumeclaims", &name).await.ok()?;
            if claim["status"]["phase"] != "Pending" || claim["spec"]["volumeName"].is_string() {
                continue;
            }
            let class = claim["spec"]["storageClassName"].as_str();
            let lack = match class {
                None => "names no StorageClass, and the cluster has no default one".to_owned(),
                Some("") => "asks for an existing volume, and none is available".to_owned(),
                Some(class) if self.is_class_missing(class, &claim).await => {
                    format!("names the StorageClass {class}, which does not exist")
                }
                Some(_) => continue,
            };
            if !self.may_bind_to_a_volume(class.unwrap_or_default()).await {
                return Some(format!("the claim {name} {lack}"));
            }
        }
        None
    }

    async fn is_class_missing(&self, class: &str, claim: &Value) -> bool {
        let request = Request::get("/apis/storage.k8s.io/v1/storageclasses".into()).join(class);
        match self.cluster.read_once::<Value>(&request).await {
            Ok(_) => false,
            // Someone who may not read classes can still read the claim's events.
            Err(error) if error.is_forbidden() => {
                let uid = claim["metadata"]["uid"].as_str().unwrap_or_default();
                let about = format!("involvedObject.uid={uid}");
                let events = CoreEvent::list(self.cluster, self.namespace, &about).await;
                let latest = events.iter().max_by_key(|it| it.time());
                latest
                    .is_some_and(|it| matches!(meaning(&it.message), Meaning::ObjectMissing { .. }))
            }
            Err(error) => error.is_not_found(),
        }
    }

    /// A volume that was made by hand needs only the class's name, and no such object.
    async fn may_bind_to_a_volume(&self, class: &str) -> bool {
        let request = Request::get("/api/v1/persistentvolumes".into());
        let fits = |volume: &Live| {
            volume.spec["storageClassName"].as_str().unwrap_or_default() == class
                && volume.status["phase"] != "Bound"
        };
        let volumes = self.cluster.list_once(&request).await;
        self.lasted < BINDING_TIME && volumes.map_or(true, |(volumes, _)| volumes.iter().any(fits))
    }
}
