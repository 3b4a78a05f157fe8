//! Keeps declared order while earlier steps are unfinished, without waiting for them.
//!
//! Only an object's first deploy is ever held for order. Once it has had its turn, an edit to it
//! goes out whatever else is building, rolling out or broken.

use std::sync::Arc;

use super::rank::Rank;
use super::steps::{key_provided_by, keys_needed_by};
use crate::event::Hold;
use crate::manifest::{Object, ObjectId};

/// Something that a walk through the plan has passed, and that is not done.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unfinished {
    pub module: usize,
    /// What those that wait for it report.
    pub hold: Hold,
    /// It will not finish until the user does something.
    pub has_failed: bool,
    /// It has never been up in this process.
    pub is_first: bool,
}

impl Unfinished {
    pub fn is_rollout(&self) -> bool {
        matches!(self.hold, Hold::Rollout(_))
    }
}

/// What a point in the plan waits for.
#[derive(Clone, Copy)]
pub struct Wait {
    pub for_rollouts: bool,
    /// A failure goes on holding what follows, as `sequential` promises.
    pub is_strict: bool,
}

#[derive(Default)]
pub struct Holds {
    unfinished: Vec<Unfinished>,
    /// It holds every first deploy from here on.
    barrier: Option<Hold>,
    /// Unsent objects of the current module, by item, which hold only what could depend on them.
    blockers: Vec<(usize, Arc<Object>, Hold)>,
}

impl Holds {
    pub fn add(&mut self, unfinished: Unfinished) {
        self.unfinished.push(unfinished);
    }

    pub fn unfinished(&self) -> &[Unfinished] {
        &self.unfinished
    }

    pub fn add_blocker(&mut self, item: usize, object: &Arc<Object>, hold: Hold) {
        let is_covered = |(earlier, other, _): &(usize, Arc<Object>, Hold)| {
            *earlier < item && other.id.is(&object.id.group, &object.id.kind)
        };
        if key_provided_by(object).is_some() || !self.blockers.iter().any(is_covered) {
            self.blockers.push((item, object.clone(), hold));
        }
    }

    pub fn start_module(&mut self) {
        self.blockers.clear();
    }

    /// Holds all that follows if something before it is unfinished.
    pub fn wait(&mut self, wait: Wait) {
        if self.barrier.is_some() {
            return;
        }
        let is_awaited = |it: &&Unfinished| {
            (wait.for_rollouts || !it.is_rollout())
                && (wait.is_strict || (it.is_first && !it.has_failed))
        };
        let first = self.unfinished.iter().find(is_awaited);
        self.barrier = first.map(|it| it.hold.clone());
    }

    pub fn barrier(&self) -> Option<&Hold> {
        self.barrier.as_ref()
    }

    /// Why the first deploy of an object of the current module has to wait.
    pub fn of_object(&self, item: usize, object: &Object) -> Option<&Hold> {
        let mut blockers = self.blockers.iter();
        let blocker = blockers.find(|(earlier, other, _)| match key_provided_by(other) {
            Some(key) => keys_needed_by(&object.id).any(|needed| needed == key),
            None => *earlier < item && could_depend_on(object, other),
        });
        self.barrier().or(blocker.map(|(.., hold)| hold))
    }

    pub fn of_release(&self, id: &ObjectId) -> Option<&Hold> {
        let mut blockers = self.blockers.iter();
        let namespace =
            blockers.find(|(_, other, _)| other.id.is_namespace() && other.id.name == id.namespace);
        self.barrier().or(namespace.map(|(.., hold)| hold))
    }
}

/// The rule that [`super::waves`] numbers by, for one pair of objects in declared order.
pub(super) fn could_depend_on(later: &Object, earlier: &Object) -> bool {
    match (Rank::of(&earlier.id), Rank::of(&later.id)) {
        (_, Rank::Prerequisite) => false,
        (Rank::Gate, _) => true,
        (first, second) => {
            first < second || (second >= Rank::Custom && earlier.entry < later.entry)
        }
    }
}
