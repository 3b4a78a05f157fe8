//! One object, before and after.

use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use similar::TextDiff;

use crate::error::Error;
use crate::location::Location;
use crate::manifest::{Object, ObjectId, mask, without_noise};
use crate::yaml;

const CONTEXT_LINES: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Change,
    /// A field that cannot change does, so the object is deleted and made again.
    Replace,
    Prune,
    /// It is no longer declared, and a guard keeps it.
    Keep,
    Unchanged,
    Failed,
}

#[derive(Debug)]
pub struct Comparison {
    pub id: ObjectId,
    pub at: Location,
    /// The Helm release that it belongs to.
    pub release: Option<String>,
    pub action: Action,
    /// Why it is replaced or kept.
    pub reason: Option<String>,
    pub before: Option<Value>,
    pub after: Option<Value>,
    pub error: Option<Error>,
}

impl Comparison {
    /// Unchanged, until it is told otherwise.
    pub fn new(id: ObjectId, at: &Location) -> Self {
        Self {
            id,
            at: at.clone(),
            release: None,
            action: Action::Unchanged,
            reason: None,
            before: None,
            after: None,
            error: None,
        }
    }

    pub fn of(object: &Object) -> Self {
        Self::new(object.id.clone(), &object.at)
    }

    /// Of something that no file declares any more.
    pub fn undeclared(id: &ObjectId) -> Self {
        Self::new(id.clone(), &Location::default())
    }

    /// `None` is an object that does not exist.
    #[must_use]
    pub fn between(mut self, before: Option<Value>, after: Option<Value>) -> Self {
        let (mut before, mut after) = (before.map(without_noise), after.map(without_noise));
        self.action = match (&before, &after) {
            _ if before == after => return self,
            (None, _) => Action::Create,
            (_, None) => Action::Prune,
            _ => Action::Change,
        };
        if self.id.is("", "Secret") {
            mask::values(before.as_mut(), after.as_mut());
        }
        before
            .iter_mut()
            .chain(&mut after)
            .for_each(Value::sort_all_objects);
        Self {
            before,
            after,
            ..self
        }
    }

    #[must_use]
    pub fn failed(self, error: Error) -> Self {
        Self {
            action: Action::Failed,
            reason: None,
            error: Some(error.at(&self.at)),
            ..self
        }
    }

    /// With no file names. After `patience`, it is correct but may not be the shortest.
    pub fn unified_diff(&self, patience: Duration) -> String {
        let as_yaml = |object: &Option<Value>| object.as_ref().map(yaml::emit).unwrap_or_default();
        let (before, after) = (as_yaml(&self.before), as_yaml(&self.after));
        let diff = TextDiff::configure()
            .timeout(patience)
            .diff_lines(&before, &after);
        diff.unified_diff()
            .context_radius(CONTEXT_LINES)
            .to_string()
    }

    pub fn differs(&self) -> bool {
        !matches!(
            self.action,
            Action::Unchanged | Action::Keep | Action::Failed
        )
    }
}
