//! The watches behind one status check: one for each kind in a namespace, never one for each object.
//!
//! Pods and events are watched only where something is not ready at the first look.

use std::collections::{BTreeMap, HashMap, HashSet};

use tokio::sync::watch;

use super::rollout::{Kind, Verdict};
use super::trouble::{Surroundings, Trouble};
use crate::cluster::Cluster;
use crate::error::Result;
use crate::manifest::Object;
use crate::observe::api::{Fault, Url};
use crate::observe::mirror::{Bell, Contents, Mirror};
use crate::observe::model::{Happening, Live};
use crate::observe::pod::Pod;

pub enum Finding {
    /// The first answer has yet to come.
    Unknown,
    Hidden(Fault),
    Seen(Verdict, Option<Trouble>),
}

pub struct View {
    cluster: Cluster,
    bell: Bell,
    changes: watch::Receiver<()>,
    collections: HashMap<Collection, Mirror<Live>>,
    namespaces: HashMap<String, Namespace>,
}

#[derive(PartialEq, Eq, Hash)]
struct Collection([String; 3]);

struct Namespace {
    pods: Mirror<Pod>,
    replica_sets: Mirror<Live>,
    warnings: Mirror<Happening>,
}

impl Collection {
    fn of(Object { id, .. }: &Object) -> Self {
        Self([id.group.clone(), id.kind.clone(), id.namespace.clone()])
    }
}

impl View {
    pub async fn open(cluster: &Cluster, objects: &[(&Object, Kind)]) -> Result<Self> {
        let mut groups: HashMap<_, Vec<&Object>> = HashMap::new();
        for (object, _) in objects {
            groups
                .entry(Collection::of(object))
                .or_default()
                .push(object);
        }
        let (bell, changes) = watch::channel(());
        let mut collections = HashMap::new();
        for (collection, members) in groups {
            let [first, others @ ..] = &members[..] else {
                continue;
            };
            let mut url = collection_url(cluster, first).await?;
            if others.is_empty() && !first.id.name.contains([',', '=', '\\']) {
                url = url.with(
                    "fieldSelector",
                    format_args!("metadata.name={}", first.id.name),
                );
            }
            collections.insert(collection, Mirror::start(cluster, url, &bell));
        }
        Ok(Self {
            cluster: cluster.clone(),
            bell,
            changes,
            collections,
            namespaces: HashMap::new(),
        })
    }

    pub async fn changed(&mut self) {
        let _ = self.changes.changed().await;
    }

    /// How each object is doing. Watches that none of them needs any longer are ended.
    pub fn look(&mut self, objects: &[(&Object, Kind)]) -> Vec<Finding> {
        self.changes.mark_unchanged();
        let needed: HashSet<_> = objects
            .iter()
            .map(|(object, _)| Collection::of(object))
            .collect();
        self.collections
            .retain(|collection, _| needed.contains(collection));

        let mut findings: Vec<_> = objects.iter().map(|_| Finding::Unknown).collect();
        let mut by_namespace: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for (&(object, kind), finding) in objects.iter().zip(&mut findings) {
            let Some(mirror) = self.collections.get(&Collection::of(object)) else {
                continue;
            };
            let contents = mirror.read();
            *finding = judge(object, kind, &contents);
            let live = contents
                .items
                .get(&object.id.name)
                .filter(|_| !matches!(kind, Kind::Custom { .. }));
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
                .or_insert_with(|| Namespace::watch(&self.cluster, name, &self.bell));
            namespace.inspect(|around, is_complete| {
                for (kind, live, finding) in unready {
                    match finding {
                        // The cause is a moment away.
                        Finding::Seen(Verdict::Failed(_), _) if !is_complete => {
                            *finding = Finding::Unknown
                        }
                        Finding::Seen(_, trouble) => *trouble = around.trouble(kind, &live),
                        _ => {}
                    }
                }
            });
        }
        findings
    }
}

impl Namespace {
    fn watch(cluster: &Cluster, name: &str, bell: &Bell) -> Self {
        let warnings = Url::core(name, "events").with("fieldSelector", "type=Warning");
        Self {
            pods: Mirror::start(cluster, Url::core(name, "pods"), bell),
            replica_sets: Mirror::start(cluster, Url::of("apps", "v1", name, "replicasets"), bell),
            warnings: Mirror::start(cluster, warnings, bell),
        }
    }

    fn inspect(&self, look: impl FnOnce(&Surroundings, bool)) {
        let (pods, sets, warnings) = (
            self.pods.read(),
            self.replica_sets.read(),
            self.warnings.read(),
        );
        let mut around = Surroundings::default();
        pods.items.values().for_each(|pod| around.add_pod(pod));
        sets.items
            .values()
            .for_each(|set| around.add_replica_set(set));
        warnings
            .items
            .values()
            .for_each(|event| around.add_warning(event));
        look(&around, pods.has_answer() && sets.has_answer());
    }
}

fn judge(object: &Object, kind: Kind, contents: &Contents<Live>) -> Finding {
    let expires = kind == Kind::Job && object.body["spec"]["ttlSecondsAfterFinished"].is_number();
    let verdict = match (&contents.fault, contents.items.get(&object.id.name)) {
        (Some(fault), _) if fault.is_final() && !contents.listed => {
            return Finding::Hidden(fault.clone());
        }
        (_, Some(live)) if matches!(kind.judge(live), Verdict::Done(_)) => kind.judge(live),
        (Some(fault), _) => Verdict::Waiting(format!("cannot read its status: {fault}")),
        _ if !contents.listed => return Finding::Unknown,
        (_, Some(live)) => kind.judge(live),
        (_, None) if expires => Verdict::Done("finished and removed".into()),
        (_, None) => Verdict::Failed("it was deleted while devloop waited for it".into()),
    };
    Finding::Seen(verdict, None)
}

async fn collection_url(cluster: &Cluster, object: &Object) -> Result<Url> {
    let Object { id, version, .. } = object;
    let plural = match id.is_built_in() {
        true => format!("{}s", id.kind.to_lowercase()),
        false => match cluster.resource(&id.group, version, &id.kind).await? {
            Some(resource) => resource.plural.clone(),
            None => return Err(object.error("the cluster no longer serves this kind")),
        },
    };
    Ok(Url::of(&id.group, version, &id.namespace, &plural))
}
