//! Carries out deletions. It gathers what `plan::ownership` needs to decide about each object, and
//! deletes only what that allows.

mod aggregation;
mod delete;
mod kinds;
mod release;
mod replace;
mod search;
mod subjects;
mod surroundings;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::SystemTime;

pub use delete::delete_request;
pub use search::add_labelled;

use super::inventory::{Inventory, declared, mark_unsettled};
use super::parts::ModulePlan;
use super::release::Installed;
use super::{DeployTarget, Results};
use crate::cluster::Resource;
use crate::error::{Error, Result};
use crate::manifest::ObjectId;
use crate::plan::ownership::{
    Candidates, Cause, Decision, Decisions, Declared, Judge, KeepReason, Record, Selection, Subject,
};

/// One command's reason to delete.
pub struct Removal<'a> {
    pub inventory: &'a Inventory,
    pub cause: Cause,
    /// The modules whose objects are meant. All others stay, and so does what they list.
    pub selection: &'a Selection,
    /// What the selected modules declare. None if the manifests do not render.
    pub declared: Option<&'a Declared<'a>>,
    /// Only leftovers are meant, so what is declared stays.
    pub spares_declared: bool,
    /// Every deployment of the project is meant, also one whose record cannot be read.
    pub means_all: bool,
    pub dry_run: bool,
    pub grace_period: Option<u64>,
}

/// What was found out and decided about the candidates. Nothing has been written yet.
#[derive(Default)]
struct Judged {
    /// The objects of releases that go are among them.
    subjects: Vec<Subject>,
    decisions: Decisions,
    resources: HashMap<ObjectId, Arc<Resource>>,
    releases: HashMap<ObjectId, Installed>,
    /// The records of other projects that have a say, each with its project's id.
    foreign_records: Vec<(String, Record)>,
    /// Candidates that do not exist.
    gone: Vec<ObjectId>,
    /// Candidates that could not be looked at, each with the release that it is in.
    failures: Vec<(ObjectId, Option<ObjectId>, Error)>,
}

#[derive(Default)]
pub struct Removed {
    /// The names that can leave the record.
    pub off_record: HashSet<ObjectId>,
    /// Those that stay on it, and why.
    pub kept: HashMap<ObjectId, KeepReason>,
    has_failures: bool,
}

/// What would happen to one object.
pub struct Prospect {
    pub id: ObjectId,
    /// None for a release, and for an object that could not be looked at.
    pub resource: Option<Arc<Resource>>,
    /// The release that it is in.
    pub release: Option<ObjectId>,
    pub decision: Result<Decision>,
}

/// What a deploy of `parts` would prune, and what it would keep. `of_releases` are the objects
/// that would leave a release. Nothing is written.
pub async fn preview_prunes(
    inventory: &Inventory,
    parts: &[ModulePlan<'_>],
    of_releases: Candidates,
) -> Result<Vec<Prospect>> {
    let declared = declared(parts);
    let (selection, mut leftovers) = inventory.leftovers(&declared);
    leftovers.extend(of_releases);
    mark_unsettled(&mut leftovers, inventory.scope(), SystemTime::now());
    Removal::for_prune(inventory, &selection, &declared)
        .preview(leftovers)
        .await
}

impl<'a> Removal<'a> {
    pub fn for_prune(
        inventory: &'a Inventory,
        selection: &'a Selection,
        declared: &'a Declared<'a>,
    ) -> Self {
        Self {
            declared: Some(declared),
            spares_declared: true,
            ..Self::new(inventory, Cause::Prune, selection)
        }
    }

    pub fn new(inventory: &'a Inventory, cause: Cause, selection: &'a Selection) -> Self {
        Self {
            inventory,
            cause,
            selection,
            declared: None,
            spares_declared: false,
            means_all: false,
            dry_run: false,
            grace_period: None,
        }
    }

    /// The failures of single objects go to `results`.
    pub async fn remove(
        &self,
        candidates: Candidates,
        removed: &mut Removed,
        results: &mut Results,
    ) -> Result<()> {
        let judged = self.judge(candidates).await?;
        let outcome = self.carry_out(judged, removed, results).await;
        removed
            .kept
            .retain(|id, _| !removed.off_record.contains(id));
        outcome
    }

    async fn preview(&self, candidates: Candidates) -> Result<Vec<Prospect>> {
        let mut judged = self.judge(candidates).await?;
        let mut subjects = Vec::from_iter(judged.subjects.iter().filter(|it| judged.is_told(it)));
        subjects.sort_by_key(|it| {
            let release = it.candidate.release.as_ref();
            (release.unwrap_or(&it.live.id), release.is_some())
        });
        let mut prospects: Vec<_> = (subjects.into_iter())
            .map(|subject| Prospect {
                id: subject.live.id.clone(),
                resource: judged.resources.get(&subject.live.id).cloned(),
                release: subject.candidate.release.clone(),
                decision: Ok(judged.decisions[&subject.live.id].clone()),
            })
            .collect();
        prospects.extend(
            judged
                .failures
                .drain(..)
                .map(|(id, release, error)| Prospect {
                    id,
                    resource: None,
                    release,
                    decision: Err(error),
                }),
        );
        Ok(prospects)
    }

    /// Lends `work` a judge who knows the records as they are now.
    fn with_judge<T>(
        &self,
        foreign_records: &[(String, Record)],
        work: impl FnOnce(Judge) -> T,
    ) -> T {
        let (target, records) = (self.target(), self.inventory.records());
        let mut others = self.selection.others(&records);
        for (project, record) in foreign_records {
            others.add_project(project, record);
        }
        let own = (records.iter())
            .filter(|record| !self.spares_declared && self.selection.touches(record));
        let created = target.created();
        work(Judge {
            cause: self.cause,
            project: target.project.as_str(),
            others,
            staying: self.declared.filter(|_| self.spares_declared),
            created: &created,
            adopts: target.options.adopt,
            blind_spot: self
                .inventory
                .blind_spot(self.selection, self.declared)
                .filter(|_| !self.means_all),
            also_going: own.map(Record::id).collect(),
        })
    }

    fn target(&self) -> &DeployTarget {
        self.inventory.target()
    }
}

impl Judged {
    fn going(&self) -> impl Iterator<Item = &Subject> {
        (self.subjects.iter())
            .filter(|subject| self.decisions[&subject.live.id] == Decision::Delete)
    }

    fn kept(&self) -> impl Iterator<Item = (&Subject, &KeepReason)> {
        (self.subjects.iter()).filter_map(|subject| match &self.decisions[&subject.live.id] {
            Decision::Delete => None,
            Decision::Keep(reason) => Some((subject, reason)),
        })
    }

    fn is_told(&self, subject: &Subject) -> bool {
        match &self.decisions[&subject.live.id] {
            Decision::Keep(reason) => subject.is_worth_naming(reason),
            Decision::Delete => true,
        }
    }
}
