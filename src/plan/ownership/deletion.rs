//! Decides whether an object may be deleted.
//!
//! Every deletion asks [`decide`], whatever leads to it. The caller gathers the [`Facts`], and
//! shows the [`KeepReason`] of what stays. When in doubt, the object stays.

use std::fmt;

use serde_json::Value;

use crate::manifest::{Object, ObjectId};
use crate::plan::holds_data;

const KEEP_ANNOTATION: &str = "devloop.dev/keep";
const HELM_POLICY_ANNOTATION: &str = "helm.sh/resource-policy";

/// What calls for a deletion. The objects of a release go for the same cause as the release, and
/// those that leave it in an upgrade are pruned.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// It is no longer declared.
    Prune,
    /// `devloop delete`.
    Delete,
    /// The cleanup when `dev` ends.
    DevExit,
    /// It is to be created again, because an immutable field changed.
    Replace,
}

/// Who created or adopted an object.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Owner {
    ThisProject,
    OtherProject(String),
    /// A Helm release other than the one that is being upgraded or uninstalled.
    OtherRelease(ObjectId),
    /// It was not devloop.
    Unknown,
}

/// Another deployment that declares an object too.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sharer {
    /// None within this project.
    pub project: Option<String>,
    /// The words that tell a user which deployment it is.
    pub description: String,
}

/// An object that would be deleted along with another.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Dependent {
    /// It is annotated to be kept, or a guard has kept it.
    Kept(ObjectId),
    OfProject(ObjectId, String),
    /// It does not come from the project.
    Foreign(ObjectId),
    /// A deployment that stays has objects or its record in the Namespace.
    Deployment(String),
}

/// All that is known about one object.
#[derive(Debug, Clone)]
pub struct Facts<'a> {
    pub id: &'a ObjectId,
    pub owner: Owner,
    /// The annotation that keeps it, on the live object or in its manifest.
    pub keep_annotation: Option<&'static str>,
    /// The manifests declare it, so `--adopt` would make it the project's.
    pub is_declared: bool,
    /// It is leaving a release, and the project goes on declaring it elsewhere.
    pub is_still_declared: bool,
    /// Only its label ties it to the project, and a copy of an object has that label too.
    pub is_unlisted: bool,
    /// It belongs with a namespace in which the project no longer declares anything.
    pub is_left_behind: bool,
    pub is_created_by_this_dev: bool,
    pub shared_with: Option<Sharer>,
    /// The file that declared it, if that is empty or still being written.
    pub unsettled_file: Option<String>,
    /// A workload that stays and names it.
    pub used_by: Option<ObjectId>,
    pub dependent: Option<Dependent>,
    /// What a guard needed to read and could not.
    pub unreadable: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Decision {
    Delete,
    Keep(KeepReason),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum KeepReason {
    ExistedBefore { is_declared: bool },
    OtherProject(String),
    OtherRelease(ObjectId),
    StillDeclared,
    Annotated(&'static str),
    Shared(Sharer),
    Unlisted,
    LeftBehind,
    HoldsData(Cause),
    UnsettledFile(String),
    InUse(ObjectId),
    Dependent(Dependent),
    Unreadable(String),
}

type Guard = fn(Cause, &Facts) -> Option<KeepReason>;

/// The first guard that objects gives the reason.
pub(super) const GUARDS: [(&str, Guard); 11] = [
    // Until the file is whole, the object counts as declared, and so stays on the record.
    ("unsettled file", |_, facts| {
        facts.unsettled_file.clone().map(KeepReason::UnsettledFile)
    }),
    ("owner", |_, facts| match &facts.owner {
        Owner::ThisProject => None,
        Owner::OtherProject(project) => Some(KeepReason::OtherProject(project.clone())),
        Owner::OtherRelease(release) => Some(KeepReason::OtherRelease(release.clone())),
        Owner::Unknown => Some(KeepReason::ExistedBefore {
            is_declared: facts.is_declared,
        }),
    }),
    ("declared", |_, facts| {
        facts.is_still_declared.then_some(KeepReason::StillDeclared)
    }),
    ("annotation", |_, facts| {
        facts.keep_annotation.map(KeepReason::Annotated)
    }),
    // An object that is replaced is still there for the others afterwards.
    ("shared", |cause, facts| {
        let sharer = facts.shared_with.clone();
        sharer
            .filter(|_| cause != Cause::Replace)
            .map(KeepReason::Shared)
    }),
    ("unlisted", |_, facts| {
        facts.is_unlisted.then_some(KeepReason::Unlisted)
    }),
    ("left behind", |_, facts| {
        facts.is_left_behind.then_some(KeepReason::LeftBehind)
    }),
    ("data", |cause, facts| {
        let may_go = cause.may_destroy_data(facts.is_created_by_this_dev);
        (holds_data(facts.id) && !may_go).then_some(KeepReason::HoldsData(cause))
    }),
    ("in use", |cause, facts| {
        let user = facts.used_by.clone();
        user.filter(|_| cause == Cause::Prune)
            .map(KeepReason::InUse)
    }),
    ("dependent", |_, facts| {
        facts.dependent.clone().map(KeepReason::Dependent)
    }),
    ("unreadable", |_, facts| {
        facts.unreadable.clone().map(KeepReason::Unreadable)
    }),
];

#[cfg(test)]
thread_local! {
    /// Lets the model test show that each guard is needed.
    pub(super) static SWITCHED_OFF: std::cell::Cell<Option<&'static str>> = const { std::cell::Cell::new(None) };
}

/// The one place that allows a deletion.
pub fn decide(cause: Cause, facts: &Facts) -> Decision {
    let guards = GUARDS.iter();
    #[cfg(test)]
    let guards = guards.filter(|(name, _)| SWITCHED_OFF.get() != Some(name));
    let objection = guards
        .into_iter()
        .find_map(|(_, guard)| guard(cause, facts));
    objection.map_or(Decision::Delete, Decision::Keep)
}

/// For `devloop plan`: the objects that would stay if they left the manifests, as far as their
/// manifests alone tell.
pub fn outline_kept<'a>(objects: impl Iterator<Item = &'a Object>) -> String {
    let mut text = String::new();
    for object in objects {
        let facts = Facts {
            keep_annotation: keep_annotation(&object.body),
            ..Facts::new(&object.id, Owner::ThisProject)
        };
        if let Decision::Keep(reason) = decide(Cause::Prune, &facts) {
            text += &format!("     {:#}: {reason}\n", object.id);
        }
    }
    if !text.is_empty() {
        text.insert_str(0, "Kept if no longer declared\n");
    }
    text
}

/// The annotation that forbids deleting the object. Any value of devloop's but `false` counts,
/// since a misspelt one must not cost the object.
pub fn keep_annotation(object: &Value) -> Option<&'static str> {
    let value = |name| object["metadata"]["annotations"][name].as_str();
    if value(KEEP_ANNOTATION).is_some_and(|value| value != "false") {
        return Some(KEEP_ANNOTATION);
    }
    value(HELM_POLICY_ANNOTATION)
        .is_some_and(|value| value.trim().eq_ignore_ascii_case("keep"))
        .then_some(HELM_POLICY_ANNOTATION)
}

/// Whether Helm itself spares the object. An upgrade knows only this one spelling.
pub(super) fn is_kept_by_helm(object: &Value) -> bool {
    object["metadata"]["annotations"][HELM_POLICY_ANNOTATION] == "keep"
}

impl Cause {
    pub fn may_destroy_data(self, is_created_by_this_dev: bool) -> bool {
        match self {
            Self::Delete => true,
            Self::DevExit => is_created_by_this_dev,
            Self::Prune | Self::Replace => false,
        }
    }
}

impl<'a> Facts<'a> {
    /// An object of which nothing else is known to stand in the way.
    pub fn new(id: &'a ObjectId, owner: Owner) -> Self {
        Self {
            id,
            owner,
            keep_annotation: None,
            is_declared: false,
            is_still_declared: false,
            is_unlisted: false,
            is_left_behind: false,
            is_created_by_this_dev: false,
            shared_with: None,
            unsettled_file: None,
            used_by: None,
            dependent: None,
            unreadable: None,
        }
    }
}

impl KeepReason {
    /// Whether a later command may yet delete the object, so that it must stay on the record.
    pub fn stays_on_record(&self) -> bool {
        !matches!(
            self,
            Self::ExistedBefore { .. }
                | Self::OtherProject(_)
                | Self::OtherRelease(_)
                | Self::StillDeclared
                | Self::Annotated(_)
                | Self::Shared(_)
                | Self::Unlisted
        )
    }

    /// Whether the deployment has nothing more to do with the object.
    pub fn leaves_the_record(&self) -> bool {
        !self.stays_on_record() && *self != Self::StillDeclared
    }

    /// Whether an edit or the end of a rollout can lift it, so that `dev` should ask again.
    pub fn is_temporary(&self) -> bool {
        matches!(
            self,
            Self::UnsettledFile(_) | Self::InUse(_) | Self::Unreadable(_)
        )
    }

    /// Whether the Namespace must stay for the object's sake. What others own is judged with the
    /// rest of the Namespace's contents.
    pub(super) fn needs_its_namespace(&self) -> bool {
        !matches!(
            self,
            Self::ExistedBefore { .. } | Self::OtherProject(_) | Self::OtherRelease(_)
        )
    }
}

impl fmt::Display for KeepReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LEFTOVERS: &str = "`devloop delete --leftovers` removes it";
        match self {
            Self::ExistedBefore { is_declared: false } => f.write_str("it existed before"),
            Self::ExistedBefore { .. } => f.write_str("it existed before; --adopt deletes it too"),
            Self::OtherProject(project) => write!(f, "project {project} created it"),
            Self::OtherRelease(release) => write!(f, "it belongs to {release:#}"),
            Self::StillDeclared => f.write_str("it is still declared"),
            Self::Annotated(annotation) => write!(f, "it is annotated {annotation}"),
            Self::Shared(sharer) => write!(f, "{} declares it too", sharer.description),
            Self::Unlisted => f.write_str(
                "it has the project's label but is on no record; delete it yourself if it is unwanted",
            ),
            Self::LeftBehind => write!(
                f,
                "it belongs with a namespace that the project no longer deploys to; {LEFTOVERS}"
            ),
            Self::HoldsData(Cause::Replace) => f.write_str("it may hold data"),
            Self::HoldsData(Cause::DevExit) => f.write_str(
                "it may hold data, and this `dev` did not create it; `devloop delete` removes it",
            ),
            Self::HoldsData(_) => write!(f, "it may hold data; {LEFTOVERS}"),
            Self::UnsettledFile(file) => write!(
                f,
                "{file} is empty or still being written; finish or remove the file to prune it"
            ),
            Self::InUse(workload) => write!(f, "{workload} still uses it"),
            Self::Dependent(Dependent::Kept(id)) => write!(f, "it holds {id}, which is kept"),
            Self::Dependent(Dependent::OfProject(id, project)) => {
                write!(f, "it holds {id} of project {project}")
            }
            Self::Dependent(Dependent::Foreign(id)) => write!(f, "{id:#} would go with it"),
            Self::Dependent(Dependent::Deployment(description)) => {
                write!(f, "{description} uses it")
            }
            Self::Unreadable(what) => f.write_str(what),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn data_goes_only_by_delete_or_with_the_dev_that_created_it() {
        let cases = [
            (Cause::Prune, true, false),
            (Cause::Replace, true, false),
            (Cause::DevExit, false, false),
            (Cause::DevExit, true, true),
            (Cause::Delete, false, true),
        ];
        for kind in ["PersistentVolumeClaim", "PersistentVolume", "Namespace"] {
            let id = ObjectId::new("", kind, "", "data");
            for (cause, is_created_by_this_dev, goes) in cases {
                let facts = Facts {
                    is_created_by_this_dev,
                    ..Facts::new(&id, Owner::ThisProject)
                };
                let decision = decide(cause, &facts);
                assert_eq!(decision == Decision::Delete, goes, "{kind} on {cause:?}");
            }
        }
    }

    #[test]
    fn either_annotation_keeps_an_object() {
        let cases = [
            (json!({"devloop.dev/keep": "ture"}), Some(KEEP_ANNOTATION)),
            (json!({"devloop.dev/keep": "false"}), None),
            (
                json!({"helm.sh/resource-policy": " Keep"}),
                Some(HELM_POLICY_ANNOTATION),
            ),
            (json!({"helm.sh/resource-policy": "delete"}), None),
        ];
        for (annotations, expected) in cases {
            let object = json!({"metadata": {"annotations": annotations}});
            assert_eq!(keep_annotation(&object), expected, "{object}");
        }
    }
}
