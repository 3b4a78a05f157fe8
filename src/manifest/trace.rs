//! Records what each step of a render did to each object. When off, it does no work at all.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::Value;

use crate::location::Location;
use crate::manifest::{Object, ObjectId};
use crate::mutex::lock;

/// Off by default. Clones share one record.
#[derive(Clone, Default)]
pub struct Trace(Option<Arc<Mutex<Histories>>>);

/// Objects are found by where they were declared, which no step changes. One base can serve several
/// overlays, so a place can have several histories, each under the object's latest name.
type Histories = HashMap<Location, Vec<(ObjectId, Vec<Step>)>>;

/// An object as one step left it.
#[derive(Debug, Clone)]
pub struct Step {
    pub what: String,
    pub at: Location,
    pub body: Value,
}

impl Trace {
    pub fn on() -> Self {
        Self(Some(Arc::default()))
    }

    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    /// Call this after `what`, configured at `at`, has had its chance to change `objects`.
    /// The first time that an object is seen is its declaration.
    pub fn step<'a>(
        &self,
        what: impl Display,
        at: &Location,
        objects: impl IntoIterator<Item = &'a Object>,
    ) {
        let Some(mut histories) = self.histories() else {
            return;
        };
        for object in objects {
            let known = histories.entry(object.at.clone()).or_default();
            let index = position(known, &object.id).unwrap_or_else(|| {
                known.push((object.id.clone(), Vec::new()));
                known.len() - 1
            });
            let (id, steps) = &mut known[index];
            id.clone_from(&object.id);
            let (what, at) = match steps.last() {
                None => ("declared".to_owned(), &object.at),
                Some(last) if last.body == object.body => continue,
                Some(_) => (what.to_string(), at),
            };
            steps.push(Step {
                what,
                at: at.clone(),
                body: object.body.clone(),
            });
        }
    }

    /// Starts an object's history with the steps that a renderer kept for it.
    pub fn adopt(&self, object: &Object, steps: Vec<Step>) {
        if let Some(mut histories) = self.histories() {
            let known = histories.entry(object.at.clone()).or_default();
            known.retain(|(id, _)| *id != object.id);
            known.push((object.id.clone(), steps));
        }
    }

    pub fn history(&self, object: &Object) -> Vec<Step> {
        let found = self.histories().and_then(|histories| {
            let known = histories.get(&object.at)?;
            Some(known[position(known, &object.id)?].1.clone())
        });
        found.unwrap_or_default()
    }

    fn histories(&self) -> Option<MutexGuard<'_, Histories>> {
        let shared = self.0.as_ref()?;
        Some(lock(shared))
    }
}

/// The history under this id, else under this name in another namespace.
fn position(known: &[(ObjectId, Vec<Step>)], wanted: &ObjectId) -> Option<usize> {
    let same_name = |id: &ObjectId| id.kind == wanted.kind && id.name == wanted.name;
    let exact = known.iter().position(|(id, _)| id == wanted);
    exact.or_else(|| known.iter().position(|(id, _)| same_name(id)))
}
