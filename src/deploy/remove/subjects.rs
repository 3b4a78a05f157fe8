//! Looks up the candidates in the cluster, and has them decided.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::future::join_all;

use super::{Judged, Removal, surroundings};
use crate::cluster::{ApiError, Cluster, Detail, Resource};
use crate::deploy::live_lookup::look_up_as;
use crate::deploy::marks::PROJECT_LABEL;
use crate::deploy::release::Installed;
use crate::error::{Error, Result};
use crate::helm::marks::MANAGED_BY_HELM;
use crate::manifest::ObjectId;
use crate::plan::ownership::{Candidate, Candidates, Content, Decision, Subject, Surroundings};

/// A candidate, with its kind if the cluster serves that.
struct Located {
    id: ObjectId,
    candidate: Candidate,
    resource: Result<Option<Arc<Resource>>, ApiError>,
}

impl Removal<'_> {
    pub(super) async fn judge(&self, candidates: Candidates) -> Result<Judged> {
        let mut judged = Judged::default();
        if candidates.is_empty() {
            return Ok(judged);
        }
        let (releases, objects): (Vec<_>, Vec<_>) =
            candidates.into_iter().partition(|(id, _)| id.is_release());
        let mut releases = self.read_releases(releases, &mut judged).await;
        let of_releases = (judged.releases.iter()).flat_map(|(release, installed)| {
            let objects = installed.objects.iter();
            objects.map(|object| {
                (
                    object.id.clone(),
                    Candidate::of_release(release, object, false),
                )
            })
        });
        let located = self
            .locate(objects.into_iter().chain(of_releases).collect())
            .await;
        let ids = located
            .iter()
            .map(|it| &it.id)
            .chain(releases.iter().map(|it| &it.live.id));
        let ids = ids.collect();
        let (foreign_records, objects) = tokio::join!(
            self.inventory.of_other_projects(&ids),
            self.look_up(&located, &mut judged)
        );
        judged.foreign_records = foreign_records?;
        let objects = objects?;
        loop {
            self.decide(&releases, &objects, &mut judged).await?;
            // The `helm` program cannot spare an object, so then the whole release stays.
            let Some((release, object)) = self.lost_to_helm(&mut judged).await? else {
                break;
            };
            for subject in releases.iter_mut().filter(|it| it.live.id == release) {
                subject.takes_along = Some(object.clone());
            }
        }
        let stays =
            |release: &ObjectId| matches!(judged.decisions.get(release), Some(Decision::Keep(_)));
        judged
            .failures
            .retain(|(_, release, _)| !release.as_ref().is_some_and(stays));
        Ok(judged)
    }

    async fn read_releases(
        &self,
        candidates: Vec<(ObjectId, Candidate)>,
        judged: &mut Judged,
    ) -> Vec<Subject> {
        let ids: Vec<_> = candidates.iter().map(|(id, _)| id.clone()).collect();
        let mut found = Installed::read_all(self.target(), &ids).await;
        let mut subjects = Vec::new();
        for (id, candidate) in candidates {
            match found.remove(&id).unwrap_or(Ok(None)) {
                Ok(Some(installed)) => {
                    let live = Content::of_release(&id, installed.owner.clone());
                    subjects.push(Subject::new(candidate, live));
                    judged.releases.insert(id, installed);
                }
                Ok(None) => judged.gone.push(id),
                Err(error) => judged.failures.push((id, None, error)),
            }
        }
        subjects
    }

    async fn locate(&self, candidates: Vec<(ObjectId, Candidate)>) -> Vec<Located> {
        let kind_of = |id: &ObjectId, candidate: &Candidate| {
            [&id.group, &candidate.version, &id.kind].map(String::clone)
        };
        let kinds: HashSet<_> = candidates
            .iter()
            .map(|(id, candidate)| kind_of(id, candidate))
            .collect();
        let resources = kinds.into_iter().map(async |kind| {
            let resource = resource_of(&self.target().cluster, &kind).await;
            (kind, resource)
        });
        let resources: HashMap<_, _> = join_all(resources).await.into_iter().collect();
        let locate = |(mut id, candidate): (ObjectId, Candidate)| {
            let resource = resources[&kind_of(&id, &candidate)].clone();
            // A chart's objects have the release's namespace even if their kind has none.
            if matches!(&resource, Ok(Some(resource)) if !resource.namespaced) {
                id.namespace.clear();
            }
            Located {
                id,
                candidate,
                resource,
            }
        };
        candidates.into_iter().map(locate).collect()
    }

    async fn look_up(&self, located: &[Located], judged: &mut Judged) -> Result<Vec<Subject>> {
        let target = self.target();
        let find = async |is_of_release: bool, labels: &str| {
            let wanted = located
                .iter()
                .filter(|it| it.candidate.release.is_some() == is_of_release);
            let served =
                wanted.filter_map(|it| Some((&it.id, &**it.resource.as_ref().ok()?.as_ref()?)));
            let read = |resource: &Resource, object: &_| {
                Content::of(&resource.group, &resource.kind, object)
            };
            look_up_as(&target.cluster, served, labels, Detail::Metadata, read).await
        };
        let labels = format!("{PROJECT_LABEL}={}", target.project);
        let (mut findings, of_releases) =
            tokio::join!(find(false, &labels), find(true, MANAGED_BY_HELM));
        findings.extend(of_releases);
        let mut subjects = Vec::new();
        for Located {
            id,
            candidate,
            resource,
        } in located
        {
            let finding = findings.get(id).cloned().unwrap_or(Ok(None));
            match resource
                .clone()
                .and_then(|resource| Ok(resource.zip(finding?)))
            {
                Ok(Some((resource, live))) if !live.is_terminating => {
                    judged.resources.insert(id.clone(), resource);
                    subjects.push(Subject::new(candidate.clone(), live));
                }
                Err(api_error) if api_error.is_outage() => return Err(api_error.into()),
                Err(api_error) if candidate.is_recorded => {
                    let error = Error::from(api_error).about(format!("cannot look at {id:#}"));
                    judged
                        .failures
                        .push((id.clone(), candidate.release.clone(), error));
                }
                Err(api_error) if candidate.is_declared => {
                    let warning = Error::from(api_error).about(format!("cannot look at {id:#}"));
                    target
                        .reporter
                        .warn(warning.note("it is on no record, and is left alone"));
                }
                _ => judged.gone.push(id.clone()),
            }
        }
        Ok(subjects)
    }

    /// The releases come first, since only the objects of those that go are in question.
    async fn decide(
        &self,
        releases: &[Subject],
        objects: &[Subject],
        judged: &mut Judged,
    ) -> Result<()> {
        let nothing = Surroundings::default();
        let foreign = &judged.foreign_records;
        let of_releases =
            self.with_judge(foreign, |judge| judge.decide_objects(releases, &nothing));
        let mut subjects = Subject::without_staying_releases(objects, &of_releases);
        let mut seen = Surroundings::default();
        self.find_other_releases(&mut subjects, &mut seen).await;
        subjects.extend_from_slice(releases);
        judged.decisions = self.with_judge(foreign, |judge| judge.decide_objects(&subjects, &seen));
        judged.subjects = subjects;
        let going: Vec<_> = judged.going().map(|subject| &subject.live.id).collect();
        if surroundings::add_for_objects(&self.target().cluster, self.cause, &going, &mut seen)
            .await?
        {
            judged.decisions = self.with_judge(foreign, |judge| {
                judge.decide_objects(&judged.subjects, &seen)
            });
        }
        Ok(())
    }

    /// Helm leaves its annotations on an object that it lets go, so only the release can tell
    /// whether it has the object now.
    async fn find_other_releases(&self, subjects: &mut [Subject], seen: &mut Surroundings) {
        let is_in_doubt = |subject: &Subject| subject.candidate.release.is_none();
        let named = subjects
            .iter()
            .filter(|it| is_in_doubt(it))
            .filter_map(|it| it.live.release.clone());
        let named = Vec::from_iter(named.collect::<HashSet<_>>());
        let found = Installed::read_all(self.target(), &named).await;
        for subject in subjects.iter_mut().filter(|it| is_in_doubt(it)) {
            let (id, release) = (&subject.live.id, subject.live.release.as_ref());
            let is_it = |other: &ObjectId| {
                other.is(&id.group, &id.kind)
                    && other.name == id.name
                    && (id.namespace.is_empty() || other.namespace == id.namespace)
            };
            match release.and_then(|release| found.get(release)) {
                Some(Ok(Some(installed))) if installed.objects.iter().any(|it| is_it(&it.id)) => {
                    subject.other_release = release.cloned();
                }
                Some(Err(error)) => {
                    let doubt =
                        format!("cannot tell whether a release has it: {}", error.message());
                    seen.unreadable.insert(id.clone(), doubt);
                }
                _ => {}
            }
        }
    }

    /// A release that only `helm` can uninstall, and an object of it that must stay.
    async fn lost_to_helm(&self, judged: &mut Judged) -> Result<Option<(ObjectId, ObjectId)>> {
        let needs_helm = |judged: &Judged, subject: &Subject| {
            let installed = subject
                .candidate
                .release
                .as_ref()
                .and_then(|id| judged.releases.get(id));
            installed.is_some_and(|installed| !installed.is_native)
        };
        if judged
            .going()
            .any(|it| is_container(&it.live.id) && needs_helm(judged, it))
        {
            self.decide_containers(judged, Vec::new()).await?;
        }
        let mut lost = judged
            .kept()
            .filter(|(it, _)| needs_helm(judged, it) && !it.candidate.is_kept_by_helm);
        Ok(lost.find_map(|(it, _)| Some((it.candidate.release.clone()?, it.live.id.clone()))))
    }

    /// Looks into the Namespaces and CRDs that were to go. `also_going` are deleted meanwhile.
    pub(super) async fn decide_containers(
        &self,
        judged: &mut Judged,
        also_going: Vec<ObjectId>,
    ) -> Result<()> {
        let cluster = &self.target().cluster;
        let going = |judged: &Judged| -> Vec<_> {
            let ids = judged.going().map(|subject| &subject.live.id);
            ids.filter(|id| is_container(id)).cloned().collect()
        };
        let decide = |judged: &mut Judged, seen: &Surroundings| {
            self.with_judge(&judged.foreign_records, |mut judge| {
                judge.also_going.extend_from_slice(&also_going);
                judge.decide_containers(&judged.subjects, seen, &mut judged.decisions);
            });
        };
        // The records alone may keep a Namespace, and then nothing in it needs listing.
        let mut seen = Surroundings::default();
        decide(judged, &seen);
        surroundings::add_for_containers(cluster, &going(judged), &mut seen).await?;
        decide(judged, &seen);
        Ok(())
    }
}

pub(super) fn is_container(id: &ObjectId) -> bool {
    id.is_namespace() || id.is_crd()
}

/// The recorded version may no longer be served.
async fn resource_of(
    cluster: &Cluster,
    [group, version, kind]: &[String; 3],
) -> Result<Option<Arc<Resource>>, ApiError> {
    match cluster.resource(group, version, kind).await? {
        Some(resource) => Ok(Some(resource)),
        None => {
            cluster.forget(group, version);
            cluster.resource_in_any_version(group, kind).await
        }
    }
}
