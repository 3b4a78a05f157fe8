//! Works out the facts about each candidate, and has it decided.
//!
//! What stays can keep other things: a workload its ConfigMap, a claim its Namespace, and a
//! resource in that Namespace its CRD. So candidates are decided in that order.

use std::collections::{BTreeMap, HashSet};

use super::contents::Contents;
use super::deletion::{Facts, Owner, decide};
use super::{
    Candidate, Cause, Content, Decision, Declared, Dependent, KeepReason, Others, Surroundings,
};
use crate::manifest::ObjectId;
use crate::plan::is_built_in_namespace;

pub type Decisions = BTreeMap<ObjectId, Decision>;

/// A candidate whose object exists.
#[derive(Debug, Clone)]
pub struct Subject {
    pub candidate: Candidate,
    pub live: Content,
    /// The release that has it now, if that is not one that it is leaving.
    pub other_release: Option<ObjectId>,
    /// For a release, an object that must stay and that its uninstall could not spare.
    pub takes_along: Option<ObjectId>,
}

/// Who is to delete an object that outlives its release, or the project that created it.
pub struct Heir<'a> {
    pub project: &'a str,
    /// No deployment declares it, so it must go on this one's record.
    pub is_recorded: bool,
}

impl Subject {
    pub fn new(candidate: Candidate, live: Content) -> Self {
        let has_moved = |release: &ObjectId| {
            candidate
                .release
                .as_ref()
                .is_some_and(|left| left != release)
        };
        Self {
            other_release: live.release.clone().filter(has_moved),
            takes_along: None,
            candidate,
            live,
        }
    }

    /// Leaves out the objects of the releases that stay. An object can be there several times, from
    /// a record and from releases; the release that has it now counts.
    pub fn without_staying_releases(objects: &[Self], of_releases: &Decisions) -> Vec<Self> {
        let stays = |release| matches!(of_releases.get(release), Some(Decision::Keep(_)));
        let weight = |it: &Self| (it.other_release.is_none(), it.candidate.release.is_some());
        let mut unique = BTreeMap::new();
        for subject in objects
            .iter()
            .filter(|it| !it.candidate.release.as_ref().is_some_and(stays))
        {
            let best = unique.entry(&subject.live.id).or_insert(subject);
            if weight(subject) > weight(best) {
                *best = subject;
            }
        }
        unique.into_values().cloned().collect()
    }

    /// Nobody expects to hear of an object that has only moved, or that was never the deployment's.
    pub fn is_worth_naming(&self, reason: &KeepReason) -> bool {
        match reason {
            KeepReason::StillDeclared => false,
            KeepReason::OtherRelease(_) => self.candidate.is_declared,
            KeepReason::ExistedBefore { .. }
            | KeepReason::OtherProject(_)
            | KeepReason::Shared(_) => self.candidate.is_recorded || self.candidate.is_declared,
            _ => true,
        }
    }

    pub fn heir<'a>(&self, decision: &'a Decision, project: &'a str) -> Option<Heir<'a>> {
        let id = &self.live.id;
        let heir = |project, is_recorded| Heir {
            project,
            is_recorded,
        };
        let is_of_release = self.candidate.release.is_some();
        match decision {
            Decision::Keep(KeepReason::Shared(sharer)) => match &sharer.project {
                Some(other) => {
                    (self.candidate.is_recorded && !id.is_release()).then(|| heir(other, false))
                }
                None => is_of_release.then(|| heir(project, false)),
            },
            _ if !is_of_release => None,
            Decision::Keep(KeepReason::StillDeclared) => Some(heir(project, false)),
            Decision::Keep(reason) => reason.stays_on_record().then(|| heir(project, true)),
            // These are decided for good only after their release is gone.
            Decision::Delete => (id.is_namespace() || id.is_crd()).then(|| heir(project, true)),
        }
    }
}

/// Some of the project's records could not be read.
#[derive(Debug, Clone)]
pub struct BlindSpot {
    pub reason: String,
    /// The deployment's own namespaces. Teammates share what is outside them.
    pub own_namespaces: Vec<String>,
}

/// What holds for every candidate of one command.
pub struct Judge<'a> {
    pub cause: Cause,
    pub project: &'a str,
    pub others: Others<'a>,
    /// What the project goes on declaring.
    pub staying: Option<&'a Declared<'a>>,
    /// The uids of the objects that this process created.
    pub created: &'a HashSet<String>,
    pub adopts: bool,
    pub blind_spot: Option<BlindSpot>,
    /// What goes without being a candidate: the deployment's own records.
    pub also_going: Vec<ObjectId>,
}

impl Judge<'_> {
    pub fn decide_one(&self, subject: Subject, seen: &Surroundings) -> Decision {
        let decisions = self.decide_objects(&[subject], seen);
        decisions.into_values().next().unwrap_or(Decision::Delete)
    }

    /// The decisions about Namespaces and CRDs are provisional until [`Self::decide_containers`].
    pub fn decide_objects(&self, subjects: &[Subject], seen: &Surroundings) -> Decisions {
        let mut decisions = Decisions::new();
        for subject in subjects {
            let decision = decide(self.cause, &self.facts(subject, seen));
            decisions.insert(subject.live.id.clone(), decision);
        }
        if seen.contents.is_empty() {
            return decisions;
        }
        let going = self.going(&decisions);
        let claims = Contents::new(seen, &going).claims_by_owner();
        self.reconsider(subjects, seen, &mut decisions, |subject, facts| {
            let mut owned = claims.get(&*subject.live.uid).into_iter().flatten();
            facts.dependent = owned.find_map(|claim| {
                let may_go = self
                    .cause
                    .may_destroy_data(self.created.contains(&subject.live.uid));
                match claim.keep_annotation {
                    Some(_) => Some(Dependent::Kept(claim.id.clone())),
                    None => (!may_go).then(|| Dependent::Foreign(claim.id.clone())),
                }
            });
        });
        let going = self.going(&decisions);
        let users = Contents::new(seen, &going).users();
        self.reconsider(subjects, seen, &mut decisions, |subject, facts| {
            facts.used_by = users.get(&subject.live.id).copied().cloned();
        });
        decisions
    }

    /// `seen` has the contents of the Namespaces, and the resources of the CRDs, that were to go.
    pub fn decide_containers(
        &self,
        subjects: &[Subject],
        seen: &Surroundings,
        decisions: &mut Decisions,
    ) {
        let kept: Vec<_> = (decisions.iter())
            .filter(|(_, decision)| matches!(decision, Decision::Keep(reason) if reason.needs_its_namespace()))
            .map(|(id, _)| id.clone())
            .collect();
        let going = self.going(decisions);
        let contents = Contents::new(seen, &going);
        self.reconsider(subjects, seen, decisions, |subject, facts| {
            let id = &subject.live.id;
            if id.is_namespace() {
                let kept = kept.iter().find(|kept| kept.namespace == id.name);
                facts.dependent = (kept.cloned().map(Dependent::Kept))
                    .or_else(|| contents.of_namespace(&id.name, self.project))
                    .or_else(|| self.others.in_namespace(&id.name));
            }
        });
        let going = self.going(decisions);
        let contents = Contents::new(seen, &going);
        self.reconsider(subjects, seen, decisions, |subject, facts| {
            facts.dependent = contents.of_crd(&subject.live.id);
        });
    }

    /// Decides again, with more facts, about each that was to go.
    fn reconsider<'s>(
        &self,
        subjects: &'s [Subject],
        seen: &Surroundings,
        decisions: &mut Decisions,
        add: impl Fn(&'s Subject, &mut Facts),
    ) {
        for subject in subjects {
            if let Some(decision @ Decision::Delete) = decisions.get_mut(&subject.live.id) {
                let mut facts = self.facts(subject, seen);
                add(subject, &mut facts);
                *decision = decide(self.cause, &facts);
            }
        }
    }

    fn going(&self, decisions: &Decisions) -> HashSet<ObjectId> {
        let going = decisions
            .iter()
            .filter(|(_, decision)| **decision == Decision::Delete);
        going
            .map(|(id, _)| id)
            .chain(&self.also_going)
            .cloned()
            .collect()
    }

    fn facts<'s>(&self, subject: &'s Subject, seen: &Surroundings) -> Facts<'s> {
        let (candidate, id) = (&subject.candidate, &subject.live.id);
        let namespace = if id.is_namespace() {
            &id.name
        } else {
            &id.namespace
        };
        // What is in a release can be in no other, so only the release itself can be shared.
        let blind_spot = (self.blind_spot.as_ref())
            .filter(|spot| candidate.release.is_none() && !spot.own_namespaces.contains(namespace));
        Facts {
            keep_annotation: subject.live.keep_annotation.or(candidate.keep_annotation),
            is_declared: candidate.is_declared,
            is_still_declared: self.staying.is_some_and(|staying| staying.contains(id)),
            is_unlisted: candidate.is_unlisted,
            is_left_behind: candidate.is_left_behind,
            is_created_by_this_dev: self.created.contains(&subject.live.uid),
            shared_with: self.others.sharer(id).cloned(),
            dependent: subject.takes_along.clone().map(Dependent::Foreign),
            unsettled_file: candidate.is_file_unsettled.then(|| candidate.file.clone()),
            unreadable: (seen
                .unreadable
                .get(id)
                .or(blind_spot.map(|spot| &spot.reason)))
            .cloned(),
            ..Facts::new(id, self.owner(subject))
        }
    }

    fn owner(&self, subject: &Subject) -> Owner {
        let (candidate, live) = (&subject.candidate, &subject.live);
        if let Some(release) = &subject.other_release {
            return Owner::OtherRelease(release.clone());
        }
        if self.adopts && candidate.is_declared && !is_built_in_namespace(&live.id) {
            return Owner::ThisProject;
        }
        let is_from_helm = live.release.is_some() || (candidate.is_hook && live.is_hook);
        match &live.project {
            Some(project) if project != self.project => Owner::OtherProject(project.clone()),
            Some(_) => Owner::ThisProject,
            None if candidate.release.is_some() && is_from_helm => Owner::ThisProject,
            None => Owner::Unknown,
        }
    }
}
