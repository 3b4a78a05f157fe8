//! Reports each edit or request that makes work due, for the history of saves.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::Driver;
use crate::dev::action::{Input, Job};
use crate::dev::self_writes::change_time;
use crate::event::{Cause, Detail, Parts, Trigger};

const MOST_FILES: usize = 20;
/// A file time that is older than this does not tell when the file was saved.
const OLDEST_SAVE: SignedDuration = SignedDuration::from_secs(60);

impl Driver<'_> {
    /// Until the first deploy, each artifact is a service of its own.
    pub(super) fn report_start(&self) {
        let context = self.stages.target.options.context.clone();
        let names = self.state.artifacts.iter().map(|it| &it.outline.name);
        let parts = names.map(|name| Arc::new(Parts::of_artifact(&context, name)));
        let parts = parts.collect();
        self.reporter.detail(Detail::Services { context, parts });
        self.report_work(Cause::Start, &self.all_artifacts(), true);
    }

    pub(super) fn report_save(&self, inputs: &[Input]) {
        let (mut files, mut artifacts, mut deploys) = (BTreeSet::new(), Vec::new(), false);
        for input in inputs {
            let Input::Changed(job, paths) = input else {
                continue;
            };
            files.extend(paths.iter().take(MOST_FILES));
            match job {
                Job::Build(index) | Job::Test(index) => artifacts.push(*index),
                Job::LoadConfig => (artifacts, deploys) = (self.all_artifacts(), true),
                _ => deploys = true,
            }
        }
        // A folder changes along with a file that is added to it.
        let is_above_another = |path: &Path| files.iter().any(|it| it.parent() == Some(path));
        let named = files.iter().copied().filter(|path| !is_above_another(path));
        let files: Vec<PathBuf> = named.take(MOST_FILES).cloned().collect();
        let Some(saved) = files.iter().map(|file| change_time(file)).max() else {
            return;
        };
        let now = Timestamp::now();
        let saved = Timestamp::try_from(saved).ok();
        let saved = saved.filter(|saved| *saved <= now && now.duration_since(*saved) < OLDEST_SAVE);
        self.reporter.detail(Detail::Save(Trigger {
            time: saved.unwrap_or(now),
            files,
            ..self.trigger(Cause::Files, &artifacts, deploys)
        }));
    }

    pub(super) fn report_work(&self, cause: Cause, artifacts: &[usize], deploys: bool) {
        (self.reporter).detail(Detail::Save(self.trigger(cause, artifacts, deploys)));
    }

    pub(super) fn all_artifacts(&self) -> Vec<usize> {
        (0..self.state.artifacts.len()).collect()
    }

    /// An artifact's work includes that of the artifacts which are built from it.
    fn trigger(&self, cause: Cause, artifacts: &[usize], deploys: bool) -> Trigger {
        let all = &self.state.artifacts;
        let mut touched = BTreeSet::from_iter(artifacts.iter().copied());
        loop {
            let requires_one = |index: &usize| {
                let mut required = all[*index].outline.requires.iter();
                !touched.contains(index) && required.any(|other| touched.contains(other))
            };
            let dependents: Vec<_> = (0..all.len()).filter(requires_one).collect();
            if dependents.is_empty() {
                break;
            }
            touched.extend(dependents);
        }
        Trigger {
            cause,
            time: Timestamp::now(),
            files: Vec::new(),
            artifacts: Vec::from_iter(touched.iter().map(|it| all[*it].outline.name.clone())),
            deploys,
        }
    }
}
