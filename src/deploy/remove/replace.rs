//! Asks whether an object may be deleted to be created again.

use super::surroundings;
use crate::cluster::{ApiError, Detail};
use crate::deploy::DeployTarget;
use crate::deploy::place::DesiredObject;
use crate::plan::ownership::{
    Candidate, Cause, Content, Decision, Judge, Others, Subject, Surroundings, keep_annotation,
};

impl DeployTarget {
    /// `is_own` says that the caller has the right to write the object as its own.
    pub(in crate::deploy) async fn judge_replacement(
        &self,
        desired: &DesiredObject,
        is_own: bool,
    ) -> Result<Decision, ApiError> {
        let id = desired.id();
        let found =
            (self.cluster).get(&desired.resource, &id.namespace, &id.name, Detail::Metadata);
        let Some(found) = found.await? else {
            return Ok(Decision::Delete);
        };
        let candidate = Candidate {
            is_declared: true,
            keep_annotation: keep_annotation(&desired.object.body),
            ..Candidate::new(&desired.object.version)
        };
        let subject = Subject::new(candidate, Content::of(&id.group, &id.kind, &found));
        let mut seen = Surroundings::default();
        surroundings::add_for_objects(&self.cluster, Cause::Replace, &[id], &mut seen).await?;
        let judge = Judge {
            cause: Cause::Replace,
            project: self.project.as_str(),
            others: Others::default(),
            staying: None,
            created: &Default::default(),
            adopts: is_own,
            blind_spot: None,
            also_going: Vec::new(),
        };
        Ok(judge.decide_one(subject, &seen))
    }
}
