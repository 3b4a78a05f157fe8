//! Remembers what `dev` last applied, to report its services and what each deploy changes.
//!
//! It compares manifests, so it makes no request.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use crate::compare::Comparison;
use crate::deploy::Results;
use crate::event::{Change, Detail, Outcome, Parts, Reporter};
use crate::image::Images;
use crate::manifest::{Object, ObjectId};
use crate::observe::Deployment;

/// These limits are for one deploy.
const MOST_CHANGES: usize = 100;
const MOST_DIFF_BYTES: usize = 64 << 10;
const DIFF_PATIENCE: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Declared {
    /// Each object as it was last written, or found to be.
    applied: HashMap<ObjectId, Arc<Object>>,
    services: Vec<Arc<Parts>>,
}

/// An object that a deploy has touched, with its manifests before and after.
type Touched = (ObjectId, Outcome, Option<Arc<Object>>, Option<Arc<Object>>);

impl Declared {
    pub fn get(&self, id: &ObjectId) -> Option<Arc<Object>> {
        self.applied.get(id).cloned()
    }

    pub fn report_services(
        &mut self,
        deployment: &Deployment,
        context: &str,
        images: &Images,
        reporter: &Reporter,
    ) {
        let parts = deployment.services(context, images);
        if parts != self.services {
            self.services.clone_from(&parts);
            let context = context.into();
            reporter.detail(Detail::Services { context, parts });
        }
    }

    /// Returns the objects that the deploy has written.
    pub fn report_changes(
        &mut self,
        deployment: &Deployment,
        results: &Results,
        removed: &[ObjectId],
        reporter: &Reporter,
    ) -> Vec<ObjectId> {
        // A first deploy has nothing to compare with.
        let mut room = if self.applied.is_empty() {
            0
        } else {
            MOST_DIFF_BYTES
        };
        let touched = self.touched(deployment, results);
        for id in removed {
            self.applied.remove(id);
        }
        let change = |(id, outcome, before, after): &Touched| {
            let is_whole = matches!(outcome, Outcome::Created | Outcome::Pruned);
            let can_compare = is_whole || (before.is_some() && after.is_some());
            let diff = (room > 0 && can_compare).then(|| diff(id, [before, after], room));
            room = room.saturating_sub(diff.as_ref().map_or(0, String::len));
            Change {
                id: id.clone(),
                outcome: *outcome,
                diff: diff.filter(|text| !text.is_empty()),
            }
        };
        if !touched.is_empty() {
            let changes = touched.iter().take(MOST_CHANGES).map(change);
            reporter.detail(Detail::Applied(changes.collect()));
        }
        let written = touched
            .into_iter()
            .filter(|(_, outcome, ..)| outcome.is_write());
        written.map(|(id, ..)| id).collect()
    }

    fn touched(&mut self, deployment: &Deployment, results: &Results) -> Vec<Touched> {
        let mut touched = Vec::new();
        for (release, object) in &deployment.objects {
            let id = &object.id;
            let outcome = match (release, self.applied.get(id)) {
                (None, _) => results.outcome(id),
                // A release has one outcome, and its objects are known only once they are applied.
                (Some(_), Some(old)) if Arc::ptr_eq(old, object) => None,
                (Some(_), Some(old)) if old.body == object.body => Some(Outcome::Unchanged),
                (Some(_), Some(_)) => Some(Outcome::Changed),
                (Some(release), None) => match results.outcome(release) {
                    Some(Outcome::Unchanged) => Some(Outcome::Unchanged),
                    _ => Some(Outcome::Created),
                },
            };
            if let Some(outcome) = outcome.filter(|it| it.is_write() || *it == Outcome::Unchanged) {
                let before = self.applied.insert(id.clone(), object.clone());
                if outcome.is_write() {
                    let before = before.filter(|_| outcome != Outcome::Created);
                    touched.push((id.clone(), outcome, before, Some(object.clone())));
                }
            }
        }
        for (id, outcome) in results.outcomes() {
            if matches!(outcome, Outcome::Pruned | Outcome::Kept | Outcome::Failed) {
                touched.push((id.clone(), outcome, self.get(id), None));
            }
        }
        touched
    }
}

fn diff(id: &ObjectId, sides: [&Option<Arc<Object>>; 2], room: usize) -> String {
    let [before, after] = sides.map(|side| side.as_ref().map(|object| object.body.clone()));
    let comparison = Comparison::undeclared(id).between(before, after);
    let text = comparison.unified_diff(DIFF_PATIENCE);
    match text.len() > room {
        true => format!(
            "{}\n(the rest is left out)\n",
            &text[..text.floor_char_boundary(room)]
        ),
        false => text,
    }
}
