//! Reports what happened to each object, in declared order whichever request ended first.

use std::collections::{BTreeMap, HashMap};
use std::time::Instant;

use crate::error::{Error, Result};
use crate::event::{Detail, Event, Outcome, Reporter, Task};
use crate::manifest::ObjectId;

pub struct Results {
    reporter: Reporter,
    started: Instant,
    lists_unchanged: bool,
    lines: HashMap<ObjectId, Line>,
    /// Unchanged objects that have no line.
    untouched: usize,
    failures: Vec<Error>,
}

struct Line {
    outcome: Outcome,
    reason: Option<String>,
    warnings: Vec<Error>,
    error: Option<Error>,
    is_shown: bool,
}

impl Results {
    pub fn new(reporter: &Reporter) -> Self {
        Self {
            reporter: reporter.clone(),
            started: Instant::now(),
            lists_unchanged: true,
            lines: HashMap::new(),
            untouched: 0,
            failures: Vec::new(),
        }
    }

    /// Unchanged objects are counted, but get no line.
    pub fn brief(reporter: &Reporter) -> Self {
        Self {
            lists_unchanged: false,
            ..Self::new(reporter)
        }
    }

    /// Keeps the outcome until [`Self::flush`]. `Unchanged` never replaces an earlier outcome.
    pub(super) fn record(
        &mut self,
        id: &ObjectId,
        outcome: Outcome,
        reason: Option<String>,
        warnings: Vec<Error>,
    ) {
        if outcome != Outcome::Unchanged || !self.lines.contains_key(id) {
            self.lines.insert(
                id.clone(),
                Line {
                    outcome,
                    reason,
                    warnings,
                    error: None,
                    is_shown: false,
                },
            );
        }
    }

    /// How many objects the pass that now starts leaves out.
    pub(super) fn count_untouched(&mut self, count: usize) {
        self.untouched = count;
    }

    pub(super) fn fail(&mut self, id: &ObjectId, error: Error) {
        let line = Line {
            outcome: Outcome::Failed,
            reason: None,
            warnings: Vec::new(),
            error: Some(error),
            is_shown: false,
        };
        self.lines.insert(id.clone(), line);
    }

    pub(super) fn flush(&mut self, id: &ObjectId) {
        let Some(line) = self.lines.get_mut(id).filter(|line| !line.is_shown) else {
            return;
        };
        line.is_shown = true;
        if self.lists_unchanged || line.outcome != Outcome::Unchanged {
            self.reporter.send(Event::Object {
                id: id.clone(),
                outcome: line.outcome,
                reason: line.reason.take(),
            });
        }
        line.warnings
            .drain(..)
            .for_each(|warning| self.reporter.warn(warning));
        if let Some(error) = line.error.take() {
            self.failures.push(error.clone());
            let task = Task::Apply(id.clone());
            self.reporter.detail(Detail::Failure { task, error });
        }
    }

    pub(super) fn record_and_flush(
        &mut self,
        id: &ObjectId,
        outcome: Outcome,
        reason: Option<String>,
    ) {
        self.record(id, outcome, reason, Vec::new());
        self.flush(id);
    }

    /// Records a failure that belongs to no one object, such as a hook's.
    pub(super) fn fail_step(&mut self, error: Error) {
        self.failures.push(error);
    }

    pub(super) fn has_failed(&self, id: &ObjectId) -> bool {
        self.outcome(id) == Some(Outcome::Failed)
    }

    pub fn outcomes(&self) -> impl Iterator<Item = (&ObjectId, Outcome)> {
        self.lines.iter().map(|(id, line)| (id, line.outcome))
    }

    pub fn outcome(&self, id: &ObjectId) -> Option<Outcome> {
        self.lines.get(id).map(|line| line.outcome)
    }

    pub(super) fn has(&self, outcomes: &[Outcome]) -> bool {
        self.has_any(|_, outcome| outcomes.contains(&outcome))
    }

    pub(super) fn has_any(&self, is_wanted: impl Fn(&ObjectId, Outcome) -> bool) -> bool {
        (self.lines.iter()).any(|(id, line)| is_wanted(id, line.outcome))
    }

    pub fn has_changes(&self) -> bool {
        self.has_any(|_, outcome| outcome != Outcome::Unchanged)
    }

    /// Returns the first failure. With `lists_all` it reports each of several, and returns their count.
    pub(super) fn verdict(&mut self, lists_all: bool) -> Result<()> {
        let count = self.failures.len();
        let mut failures = std::mem::take(&mut self.failures);
        // An outage fails every request in the same words.
        failures.dedup_by(|one, other| one.to_string() == other.to_string());
        if !lists_all || failures.len() < 2 {
            return failures.into_iter().next().map_or(Ok(()), Err);
        }
        failures
            .into_iter()
            .for_each(|failure| self.reporter.send(Event::Error(failure)));
        Err(Error::new(format!("{count} objects failed")))
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn summarise(&self) {
        let mut counts = BTreeMap::new();
        if self.untouched > 0 {
            counts.insert(Outcome::Unchanged, self.untouched);
        }
        for line in self.lines.values() {
            *counts.entry(line.outcome).or_default() += 1;
        }
        self.reporter.send(Event::Summary {
            counts: counts.into_iter().collect(),
            seconds: self.started.elapsed().as_secs_f64(),
        });
    }
}
