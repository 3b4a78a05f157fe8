//! What the cluster holds of one release. `dev` keeps it between saves, so that a save reads nothing.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures::StreamExt;
use futures::future::join_all;
use serde_json::Value;

use super::objects::{Placed, find, place, stub};
use crate::cluster::Detail;
use crate::deploy::live::Live;
use crate::deploy::place::DesiredObject;
use crate::deploy::{DeployTarget, fields};
use crate::error::{Code, Result};
use crate::helm::{self, Helm, History, Release, marks};
use crate::location::{Location, shown};
use crate::manifest::{Object, ObjectId};
use crate::plan::ownership::{Candidate, Candidates};

#[derive(Clone, Default)]
pub struct Snapshot {
    pub history: History,
    /// The objects of the newest revision.
    pub placed: Placed,
    /// Objects of earlier revisions that may still exist, each with its API version.
    pub leftovers: BTreeMap<ObjectId, String>,
    /// The template that each of those came from, where that is known.
    pub templates: HashMap<ObjectId, Location>,
    /// Those of its objects that exist and are its own.
    pub live: HashMap<ObjectId, Live>,
    /// For each object, the digest of the manifest that is sure to be in effect.
    pub applied: HashMap<ObjectId, String>,
    /// Whether this process has deployed the release, or found it unchanged.
    pub is_settled: bool,
    /// Whether a write has had an outcome that this does not show.
    pub is_stale: bool,
}

impl Snapshot {
    /// Reads any number of releases in the time of two or three round trips.
    pub async fn read_all(
        target: &DeployTarget,
        helm: &Helm,
        releases: &[&Release],
    ) -> Vec<Result<Self>> {
        let id = |release: &&Release| release.id(&target.options.namespace);
        let ids: Vec<_> = releases.iter().map(id).collect();
        let flags = Vec::from_iter(releases.iter().map(|release| release.global_flags()));
        let histories = read_histories(target, helm, &ids, &flags).await;
        let of_records = async |(index, history): (usize, Result<History>)| {
            Self::of_records(target, releases[index], &ids[index], history?).await
        };
        let mut snapshots = join_all(histories.into_iter().enumerate().map(of_records)).await;
        // One list serves every release that has objects of its kind.
        let objects = snapshots.iter().flatten().flat_map(|it| &it.placed.objects);
        let found = find(
            &target.cluster,
            objects,
            marks::MANAGED_BY_HELM,
            Detail::Whole,
        )
        .await;
        for (snapshot, id) in snapshots.iter_mut().zip(&ids) {
            match (&mut *snapshot, &found) {
                (Ok(snapshot), Ok(found)) => snapshot.note_live(target, id, found),
                (Ok(_), Err(error)) => *snapshot = Err(error.clone().into()),
                (Err(_), _) => {}
            }
        }
        snapshots
    }

    pub async fn read(target: &DeployTarget, helm: &Helm, release: &Release) -> Result<Self> {
        Self::read_all(target, helm, &[release]).await.remove(0)
    }

    async fn of_records(
        target: &DeployTarget,
        release: &Release,
        id: &ObjectId,
        history: History,
    ) -> Result<Self> {
        let mut snapshot = Self::default();
        for revision in history.in_effect() {
            let objects = release.objects_in(revision.manifest(), &id.namespace)?;
            let placed = place(&target.cluster, objects, Some(id), 0).await?;
            snapshot
                .leftovers
                .extend(revision.details.leftovers.clone());
            snapshot.replace_objects(placed);
        }
        snapshot.history = history;
        Ok(snapshot)
    }

    fn note_live(
        &mut self,
        target: &DeployTarget,
        id: &ObjectId,
        found: &HashMap<ObjectId, Value>,
    ) {
        // After a failure, an object may still have fields of an earlier revision.
        let has_one_source = matches!(self.history.in_effect(), [only] if only.is_deployed());
        for desired in &self.placed.objects {
            let is_own = |found: &&Value| marks::release_of(found).is_none_or(|owner| owner == *id);
            let Some(found) = found.get(desired.id()).filter(is_own) else {
                continue;
            };
            let live = Live::of(found, &target.project);
            if has_one_source && !live.terminating && fields::holds(found, &desired.object.body) {
                (self.applied).insert(desired.id().clone(), desired.digest.clone());
            }
            self.live.insert(desired.id().clone(), live);
        }
    }

    /// Moves on to the objects of a newer revision. Those that it lacks become leftovers.
    pub fn replace_objects(&mut self, placed: Placed) {
        self.leftovers = self.leftovers_after(&placed);
        self.templates = self.templates_of(&self.leftovers);
        self.placed = placed;
        self.live.retain(|id, _| !self.leftovers.contains_key(id));
        self.applied.retain(|id, _| self.live.contains_key(id));
    }

    pub fn leftovers_after(&self, next: &Placed) -> BTreeMap<ObjectId, String> {
        let named = |object: &Object| (object.id.clone(), object.version.clone());
        let mut leftovers = self.leftovers.clone();
        leftovers.extend(self.placed.objects.iter().map(|it| named(&it.object)));
        // An API version that is no longer served does not mean that the object is gone.
        leftovers.extend(self.placed.unknown.iter().map(named));
        for object in next
            .objects
            .iter()
            .map(|it| &*it.object)
            .chain(&next.unknown)
        {
            leftovers.remove(&object.id);
            // Until its kind is found, a cluster-wide object has the release's namespace.
            if object.id.namespace.is_empty() {
                let is_same = |id: &ObjectId| {
                    id.name == object.id.name && id.is(&object.id.group, &object.id.kind)
                };
                leftovers.retain(|id, _| !is_same(id));
            }
        }
        leftovers
    }

    /// The templates of those of `leftovers` that it has now, or has had.
    pub fn templates_of(
        &self,
        leftovers: &BTreeMap<ObjectId, String>,
    ) -> HashMap<ObjectId, Location> {
        let current = self
            .placed
            .objects
            .iter()
            .map(|it| (it.id(), &it.object.at));
        (self.templates.iter().chain(current))
            .filter(|(id, _)| leftovers.contains_key(id))
            .map(|(id, at)| (id.clone(), at.clone()))
            .collect()
    }

    /// `leftovers` as candidates for deletion.
    pub fn candidates(
        &self,
        release: &ObjectId,
        leftovers: &BTreeMap<ObjectId, String>,
    ) -> Candidates {
        let templates = self.templates_of(leftovers);
        let candidate = |(id, version): (&ObjectId, &String)| {
            let mut candidate = Candidate::of_release(release, &stub(id, version).ok()?, false);
            if let Some(file) = templates.get(id).and_then(Location::file) {
                candidate.file = shown(file).to_string_lossy().into_owned();
            }
            Some((id.clone(), candidate))
        };
        leftovers.iter().filter_map(candidate).collect()
    }

    pub fn is_applied(&self, desired: &DesiredObject) -> bool {
        self.applied.get(desired.id()) == Some(&desired.digest)
    }

    /// The objects that someone has edited or deleted.
    pub fn drifted(&self) -> Vec<Arc<DesiredObject>> {
        let objects = self.placed.objects.iter();
        let drifted =
            objects.filter(|desired| !self.is_applied(desired) && !self.has_expired(desired));
        drifted.cloned().collect()
    }

    /// Whether it is a Job that has finished and removed itself.
    pub fn has_expired(&self, desired: &DesiredObject) -> bool {
        desired.id().is("batch", "Job")
            && desired.object.body["spec"]["ttlSecondsAfterFinished"].is_number()
            && self
                .live
                .get(desired.id())
                .is_none_or(|live| live.terminating)
    }

    /// The objects whose rollouts and logs are the release's.
    pub fn objects(&self) -> Vec<Arc<Object>> {
        let existing = (self.placed.objects.iter()).filter(|it| self.live.contains_key(it.id()));
        existing.map(|desired| desired.object.clone()).collect()
    }
}

/// One history for each id. Where devloop cannot read the records, `helm` does, with the `flags`
/// at the same index.
pub async fn read_histories(
    target: &DeployTarget,
    helm: &Helm,
    ids: &[ObjectId],
    flags: &[&[String]],
) -> Vec<Result<History>> {
    let foreign = helm::foreign_storage();
    let stored = match foreign {
        Some(_) => HashMap::new(),
        None => {
            // Nearly every chart has objects of these APIs, so finding their kinds then takes no round trip.
            let groups = ["", "apps"].into_iter().filter(|_| !ids.is_empty());
            let discovery = join_all(groups.map(|group| target.cluster.served(group, "v1")));
            tokio::join!(History::read_all(&target.cluster, ids), discovery).0
        }
    };
    let complete = async |(index, id): (usize, &ObjectId)| {
        let why = match stored.get(id).cloned() {
            Some(Ok(History {
                unreadable: Some(why),
                ..
            })) => why,
            // Helm's flags may give it other credentials.
            Some(Err(error)) if error.code() == Code::Forbidden => error.message().to_owned(),
            Some(history) => return history,
            None => foreign.clone().unwrap_or_default(),
        };
        let flags = flags.get(index).copied().unwrap_or_default();
        helm.history(id, flags, why).await
    };
    let histories = futures::stream::iter(ids.iter().enumerate()).map(complete);
    histories.buffered(helm::AT_ONCE).collect().await
}
