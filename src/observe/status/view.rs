//! The watches behind a group of rollout checks: one for each kind in a namespace, never one for each object.
//!
//! Pods and events are watched only where something is not ready at the first look.

use std::collections::{BTreeMap, HashMap, HashSet};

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
    Seen(Verdict, Option<PodProblem>),
}

pub struct View {
    cluster: Cluster,
    changed: Changed,
    changes: watch::Receiver<()>,
    collections: HashMap<Collection, Result<Reflector<Live>>>,
    namespaces: HashMap<String, Namespace>,
}

#[derive(PartialEq, Eq, Hash)]
struct Collection([String; 3]);

struct Namespace {
    pods: Reflector<Pod>,
    replica_sets: Reflector<Live>,
    warnings: Reflector<CoreEvent>,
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
        let needed: HashSet<_> = waiting.map(|check| &check.object.id.namespace).collect();
        self.namespaces.retain(|name, _| needed.contains(name));

        let mut findings: Vec<_> = checks.iter().map(|_| Finding::Unknown).collect();
        let mut by_namespace: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for (check, finding) in checks.iter().zip(&mut findings) {
            let (object, kind) = (&check.object, check.kind);
            let contents = match self.collections.get(&Collection::of(object)) {
                Some(Ok(reflector)) => reflector.read(),
                Some(Err(error)) => {
                    *finding = Finding::Seen(Verdict::Failed(error.message().into()), None);
                    continue;
                }
                None => continue,
            };
            *finding = judge(check, &contents);
            let live = contents
                .items
                .get(&object.id.name)
                .filter(|_| !check.has_failed && !matches!(kind, Kind::Custom { .. }));
            if let (Finding::Seen(Verdict::Waiting(_) | Verdict::Failed(_), _), Some(live)) =
                (&*finding, live)
            {
                by_namespace.entry(&object.id.namespace).or_default().push((
                    kind,
                    live.clone(),
                    finding,
                ));
            }
        }
        for (name, unready) in by_namespace {
            let namespace = (self.namespaces.entry(name.to_owned()))
                .or_insert_with(|| Namespace::watch(&self.cluster, name, &self.changed));
            namespace.inspect(|index, is_complete| {
                for (kind, live, finding) in unready {
                    match finding {
                        // The pods, which show the cause, have yet to be listed.
                        Finding::Seen(Verdict::Failed(_), _) if !is_complete => {
                            *finding = Finding::Unknown
                        }
                        Finding::Seen(_, problem) => *problem = index.problem(kind, &live),
                        _ => {}
                    }
                }
            });
        }
        findings
    }
}

impl Namespace {
    fn watch(cluster: &Cluster, name: &str, changed: &Changed) -> Self {
        let warnings = Request::core(name, "events").query("fieldSelector", "type=Warning");
        Self {
            pods: Reflector::start(cluster, Request::core(name, "pods"), changed),
            replica_sets: Reflector::start(
                cluster,
                Request::collection("apps", "v1", name, "replicasets"),
                changed,
            ),
            warnings: Reflector::start(cluster, warnings, changed),
        }
    }

    fn inspect(&self, look: impl FnOnce(&NamespaceIndex, bool)) {
        let (pods, sets, warnings) = (
            self.pods.read(),
            self.replica_sets.read(),
            self.warnings.read(),
        );
        let mut index = NamespaceIndex::default();
        pods.items.values().for_each(|pod| index.add_pod(pod));
        sets.items
            .values()
            .for_each(|set| index.add_replica_set(set));
        warnings
            .items
            .values()
            .for_each(|event| index.add_warning(event));
        look(&index, pods.has_answer() && sets.has_answer());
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
    Finding::Seen(verdict, None)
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
