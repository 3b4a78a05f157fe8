//! Decides, for each name, whether its object is the project's to delete.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use futures::future::join_all;

use super::{Purpose, Removal};
use crate::cluster::{ApiError, Resource};
use crate::deploy::inventory::Record;
use crate::deploy::live::Live;
use crate::deploy::live_lookup::look_up;
use crate::deploy::marks::KEEP_ANNOTATION;
use crate::deploy::parts::ModulePlan;
use crate::error::{Error, Result};
use crate::manifest::ObjectId;
use crate::plan::holds_data;

pub type Candidates = BTreeMap<ObjectId, Candidate>;

#[derive(Clone, Default)]
pub struct Candidate {
    pub version: String,
    pub is_recorded: bool,
    pub is_declared: bool,
    /// By its manifest, which may not have been applied yet.
    pub is_marked_keep: bool,
}

impl Candidate {
    pub fn recorded(version: &str) -> Self {
        Self {
            version: version.into(),
            is_recorded: true,
            ..Self::default()
        }
    }
}

pub enum Fate<'a> {
    Gone,
    /// Stays in the cluster, and leaves the record.
    NotOurs(String),
    /// Stays in both.
    Spared(String),
    Unknown(Error),
    Doomed(Doomed<'a>),
}

pub struct Doomed<'a> {
    pub id: &'a ObjectId,
    /// Its kind and uid. None for a Helm release.
    pub object: Option<(Arc<Resource>, String)>,
    /// It goes even if the project did not create it.
    pub is_adopted: bool,
    pub gathers_roles: bool,
}

/// What is on these records but no longer declared.
pub fn leftovers<'a>(
    records: impl Iterator<Item = &'a Record>,
    parts: &[ModulePlan],
) -> Candidates {
    let declared: HashSet<_> = parts
        .iter()
        .flat_map(ModulePlan::names)
        .map(|(id, _)| id)
        .collect();
    let entries = records
        .flat_map(|record| &record.objects)
        .filter(|(id, _)| !declared.contains(id));
    entries
        .map(|(id, entry)| (id.clone(), Candidate::recorded(&entry.version)))
        .collect()
}

impl Removal<'_> {
    pub async fn fates<'c>(
        &self,
        candidates: &'c Candidates,
    ) -> Result<Vec<(&'c ObjectId, Fate<'c>)>> {
        let objects = || candidates.iter().filter(|(id, _)| !id.is_release());
        let kind_of = |id: &'c ObjectId, candidate: &'c Candidate| {
            (&*id.group, &*candidate.version, &*id.kind)
        };
        let kinds: HashSet<_> = objects()
            .map(|(id, candidate)| kind_of(id, candidate))
            .collect();
        let resources = join_all(
            kinds
                .into_iter()
                .map(async |kind| (kind, self.resource(kind).await)),
        )
        .await;
        let resources: HashMap<_, _> = resources.into_iter().collect();
        let served = objects().filter_map(|(id, candidate)| {
            Some((
                id,
                &**resources[&kind_of(id, candidate)].as_ref().ok()?.as_ref()?,
            ))
        });
        let mut findings = look_up(&self.target.cluster, &self.target.project, served).await;
        let mut fates = Vec::new();
        for (id, candidate) in candidates {
            let found = match resources.get(&kind_of(id, candidate)).cloned() {
                None => {
                    let is_adopted = candidate.is_declared && self.target.may_adopt(id);
                    let release = Doomed {
                        id,
                        object: None,
                        is_adopted,
                        gathers_roles: false,
                    };
                    let fate = match self.claim_on(id) {
                        Some(fate) => fate,
                        None => self.data_in(id).await?.unwrap_or(Fate::Doomed(release)),
                    };
                    fates.push((id, fate));
                    continue;
                }
                Some(Ok(Some(resource))) => findings
                    .remove(id)
                    .unwrap_or(Ok(None))
                    .map(|live| live.map(|live| (resource, live))),
                Some(unserved) => unserved.map(|_| None),
            };
            let fate = match found {
                Ok(Some((resource, live))) => self.fate(id, candidate, resource, live),
                Ok(None) => Fate::Gone,
                Err(refusal) if refusal.is_outage() => return Err(refusal.into()),
                Err(refusal) if candidate.is_recorded => {
                    Fate::Unknown(Error::from(refusal).about(format!("cannot look at {id:#}")))
                }
                Err(_) if candidate.is_declared => {
                    Fate::NotOurs("it is on no record, and you may not look at it".into())
                }
                Err(_) => Fate::Gone,
            };
            fates.push((id, fate));
        }
        Ok(fates)
    }

    /// Spares a release whose uninstall would destroy data that is still declared.
    async fn data_in<'c>(&self, release: &ObjectId) -> Result<Option<Fate<'c>>> {
        let declared = self.staying.iter().flat_map(ModulePlan::desired);
        let holders = declared
            .filter(|desired| holds_data(desired.id()))
            .map(|desired| (desired.id(), &*desired.resource));
        let findings = look_up(&self.target.cluster, &self.target.project, holders).await;
        for (id, finding) in BTreeMap::from_iter(findings) {
            match finding {
                Ok(Some(live)) if live.release.as_deref() == Some(release) => {
                    let reason = format!("uninstalling it would delete {id}, which is declared");
                    return Ok(Some(Fate::Spared(reason)));
                }
                Ok(_) => {}
                Err(refusal) if refusal.is_outage() => return Err(refusal.into()),
                Err(refusal) => {
                    let doubt = format!("cannot tell whether {release:#} holds {id:#}");
                    return Ok(Some(Fate::Unknown(Error::from(refusal).about(doubt))));
                }
            }
        }
        Ok(None)
    }

    /// The recorded version may no longer be served.
    async fn resource(
        &self,
        (group, version, kind): (&str, &str, &str),
    ) -> Result<Option<Arc<Resource>>, ApiError> {
        let cluster = &self.target.cluster;
        match cluster.resource(group, version, kind).await? {
            Some(resource) => Ok(Some(resource)),
            None => {
                cluster.forget(group, version);
                cluster.resource_in_any_version(group, kind).await
            }
        }
    }

    fn fate<'c>(
        &self,
        id: &'c ObjectId,
        candidate: &Candidate,
        resource: Arc<Resource>,
        live: Live,
    ) -> Fate<'c> {
        let is_adopted = candidate.is_declared && self.target.may_adopt(id);
        let is_own = live.belongs_to(&self.target.project) || is_adopted;
        if live.terminating || (!is_own && !candidate.is_recorded && !candidate.is_declared) {
            return Fate::Gone;
        }
        match live.owner {
            Some(owner) if !is_own => Fate::NotOurs(format!("project {owner} created it")),
            None if !is_own && candidate.is_declared => {
                Fate::NotOurs("it existed before; --adopt deletes it too".into())
            }
            None if !is_own => Fate::NotOurs("it existed before".into()),
            _ if live.keep || candidate.is_marked_keep => {
                Fate::NotOurs(format!("it is annotated {KEEP_ANNOTATION}"))
            }
            _ => self.claim_on(id).unwrap_or_else(|| match self.purpose {
                Purpose::Prune if holds_data(id) => Fate::Spared(
                    "no longer declared, but may hold data; `devloop delete` removes it".into(),
                ),
                _ => Fate::Doomed(Doomed {
                    id,
                    object: Some((resource, live.uid)),
                    is_adopted,
                    gathers_roles: live.has_aggregation_rule
                        && id.is("rbac.authorization.k8s.io", "ClusterRole"),
                }),
            }),
        }
    }

    fn claim_on<'c>(&self, id: &ObjectId) -> Option<Fate<'c>> {
        let (other, _) = self
            .others
            .iter()
            .find(|(record, _)| record.objects.contains_key(id))?;
        Some(Fate::NotOurs(format!(
            "the deployment `{}` uses it too",
            other.selection.flags()
        )))
    }
}
