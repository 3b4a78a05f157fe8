//! The watches behind a group of rollout checks: one for each kind in a namespace, never one for each object.
//!
//! Pods and events are watched only where something is not ready at the first look, or has no probe.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use tokio::sync::watch;

use super::check::RolloutCheck;
use super::pod_problem::{NamespaceIndex, PodProblem};
use super::rollout::{Kind, Verdict};
use crate::cluster::{ApiError, Changed, Cluster, Contents, Reflector, Request};
use crate::error::{Error, Result};
use crate::manifest::Object;
use crate::observe::model::{CoreEvent, Live};
use crate::observe::pod::Pod;

pub enum Finding {
    /// The server has not answered the first list yet.
    Unknown,
    Hidden(ApiError),
    Seen(Verdict, Pods),
}

/// What the pods of an object's current version show.
#[derive(Default)]
pub struct Pods {
    /// They or their events have yet to be listed.
    pub are_unknown: bool,
    pub problem: Option<PodProblem>,
    /// Given only for an object that has rolled out.
    pub newest: Option<Arc<Pod>>,
}

pub struct View {
    cluster: Cluster,
    pub changed: Changed,
    changes: watch::Receiver<()>,
    collections: HashMap<Collection, Result<Reflector<Live>>>,
    namespaces: HashMap<String, Namespace>,
}

#[derive(PartialEq, Eq, Hash)]
struct Collection([String; 3]);

struct Namespace {
    pods: Reflector<Pod>,
    replica_sets: Reflector<Live>,
    /// Warnings, and the reasons for which containers were stopped.
    events: [Reflector<CoreEvent>; 2],
}

impl Collection {
    fn of(Object { id, .. }: &Object) -> Self {
        Self([id.group.clone(), id.kind.clone(), id.namespace.clone()])
    }
}

impl View {
    pub async fn open(cluster: &Cluster, checks: &[RolloutCheck]) -> Self {
        let mut groups: HashMap<_, Vec<&Object>> = HashMap::new();
        for RolloutCheck { object, .. } in checks {
            groups
                .entry(Collection::of(object))
                .or_default()
                .push(object);
        }
        let (changed, changes) = watch::channel(());
        let mut collections = HashMap::new();
        for (collection, members) in groups {
            let [first, others @ ..] = &members[..] else {
                continue;
            };
            let is_one_name = others.is_empty() && !first.id.name.contains([',', '=', '\\']);
            let reflector = collection_request(cluster, first).await.map(|mut request| {
                if is_one_name {
                    request = request.query(
                        "fieldSelector",
                        format_args!("metadata.name={}", first.id.name),
                    );
                }
                Reflector::start(cluster, request, &changed)
            });
            collections.insert(collection, reflector);
        }
        Self {
            cluster: cluster.clone(),
            changed,
            changes,
            collections,
            namespaces: HashMap::new(),
        }
    }

    pub async fn changed(&mut self) {
        let _ = self.changes.changed().await;
    }

    /// How each object is doing. Watches that none of them needs any longer are ended.
    pub fn look(&mut self, checks: &[RolloutCheck]) -> Vec<Finding> {
        self.changes.mark_unchanged();
        let needed: HashSet<_> = checks
            .iter()
            .map(|check| Collection::of(&check.object))
            .collect();
        self.collections
            .retain(|collection, _| needed.contains(collection));
        let waiting = checks.iter().filter(|check| !check.has_failed);
        let mut needed: HashSet<_> = waiting.map(|it| &*it.object.id.namespace).collect();

        let mut findings: Vec<_> = checks.iter().map(|_| Finding::Unknown).collect();
        let mut by_namespace: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for (check, finding) in checks.iter().zip(&mut findings) {
            let (object, kind) = (&check.object, check.kind);
            let contents = match self.collections.get(&Collection::of(object)) {
                Some(Ok(reflector)) => reflector.read(),
                Some(Err(error)) => {
                    *finding =
                        Finding::Seen(Verdict::Failed(error.message().into()), Pods::default());
                    continue;
                }
                None => continue,
            };
            *finding = judge(check, &contents);
            let needs_pods = match &*finding {
                Finding::Seen(Verdict::Done(_), _) => check.must_settle,
                Finding::Seen(Verdict::Waiting(_) | Verdict::Failed(_), _) => {
                    !check.has_failed && !matches!(kind, Kind::Custom { .. })
                }
                _ => false,
            };
            if let Some(live) = contents.items.get(&object.id.name).filter(|_| needs_pods) {
                let members = by_namespace.entry(&object.id.namespace).or_default();
                members.push((kind, live.clone(), finding));
            }
        }
        needed.extend(by_namespace.keys());
        self.namespaces.retain(|name, _| needed.contains(&**name));
        for (name, members) in by_namespace {
            let namespace = (self.namespaces.entry(name.to_owned()))
                .or_insert_with(|| Namespace::watch(&self.cluster, name, &self.changed));
            namespace.inspect(|index| {
                for (kind, live, finding) in members {
                    let Finding::Seen(verdict, pods) = finding else {
                        continue;
                    };
                    match (index, verdict) {
                        (None, _) => pods.are_unknown = true,
                        (Some(index), Verdict::Done(_)) => {
                            pods.newest = index.newest_pod(kind, &live)
                        }
                        (Some(index), _) => pods.problem = index.problem(kind, &live),
                    }
                }
            });
        }
        findings
    }
}

impl Namespace {
    fn watch(cluster: &Cluster, name: &str, changed: &Changed) -> Self {
        let events = |fields| {
            let request = Request::core(name, "events").query("fieldSelector", fields);
            Reflector::start(cluster, request, changed)
        };
        Self {
            pods: Reflector::start(cluster, Request::core(name, "pods"), changed),
            replica_sets: Reflector::start(
                cluster,
                Request::collection("apps", "v1", name, "replicasets"),
                changed,
            ),
            events: ["type=Warning", "type=Normal,reason=Killing"].map(events),
        }
    }

    /// `look` gets nothing until every list has been answered.
    fn inspect(&self, look: impl FnOnce(Option<&NamespaceIndex>)) {
        let (pods, sets) = (self.pods.read(), self.replica_sets.read());
        let events = self.events.each_ref().map(Reflector::read);
        let mut index = NamespaceIndex::default();
        for pod in pods.items.values() {
            index.add_pod(pod);
        }
        for set in sets.items.values() {
            index.add_replica_set(set);
        }
        for event in events.iter().flat_map(|it| it.items.values()) {
            index.add_event(event);
        }
        let is_complete =
            pods.has_answer() && sets.has_answer() && events.iter().all(|it| it.has_answer());
        look(is_complete.then_some(&index));
    }
}

fn judge(check: &RolloutCheck, contents: &Contents<Live>) -> Finding {
    let (object, kind) = (&check.object, check.kind);
    // A Job that failed and then expired has not recovered.
    let expires = kind == Kind::Job
        && !check.has_failed
        && object.body["spec"]["ttlSecondsAfterFinished"].is_number();
    let verdict = match (&contents.error, contents.items.get(&object.id.name)) {
        (Some(error), _) if error.is_permanent() && !contents.listed => {
            return Finding::Hidden(error.clone());
        }
        (_, Some(live)) if matches!(kind.judge(live), Verdict::Done(_)) => kind.judge(live),
        (Some(error), _) => Verdict::Waiting(format!("cannot read its status: {error}")),
        _ if !contents.listed => return Finding::Unknown,
        (_, Some(live)) => kind.judge(live),
        (_, None) if expires => Verdict::Done("finished and removed".into()),
        (_, None) => Verdict::Failed("it was deleted while devloop waited for it".into()),
    };
    Finding::Seen(verdict, Pods::default())
}

async fn collection_request(cluster: &Cluster, object: &Object) -> Result<Request> {
    let Object { id, version, .. } = object;
    let plural = match id.is_built_in() {
        true => format!("{}s", id.kind.to_lowercase()),
        false => match cluster.resource(&id.group, version, &id.kind).await? {
            Some(resource) => resource.plural.clone(),
            None => return Err(Error::new("the cluster no longer serves this kind")),
        },
    };
    Ok(Request::collection(
        &id.group,
        version,
        &id.namespace,
        &plural,
    ))
}
