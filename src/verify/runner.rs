//! Runs a group of containers to their ends.

use std::collections::HashMap;
use std::path::Path;

use futures::future::{join_all, try_join_all};

use super::docker::Containers;
use super::group::{Group, Member};
use super::jobs::{JobTarget, Jobs};
use super::{Variables, job_manifest};
use crate::build::Engine;
use crate::config::env_file;
use crate::error::{Error, Result};
use crate::event::{Event, Reporter};
use crate::image::Images;

pub struct Runner<'a> {
    pub engine: Engine,
    pub images: Images,
    pub env_file: Option<&'a Path>,
    pub network: Option<&'a str>,
    pub jobs: &'a Jobs,
    /// For each member that runs as a Job, by its index.
    pub targets: HashMap<usize, JobTarget>,
    pub reporter: &'a Reporter,
}

impl Runner<'_> {
    pub async fn run(&self, group: &Group<'_>) -> Result<()> {
        let variables = self.env_file.map(env_file::read).transpose()?;
        let variables = &Variables::from_iter(variables.unwrap_or_default());
        // A mistake in one manifest must show before any of the others has started.
        let mut manifests = HashMap::new();
        for (index, member) in group.members.iter().enumerate() {
            if let Some(target) = self.targets.get(&index) {
                let manifest = job_manifest::of(member, &self.images, variables, self.reporter);
                manifests.insert(index, (target, manifest.map_err(|it| blame(member, it))?));
            }
        }
        let mut containers = None;
        if manifests.len() < group.members.len() {
            containers = Some(Containers::new(&self.engine, &self.images, self.network).await?);
        } else if self.network.is_some() {
            let message = "--docker-network has no effect: everything runs in the cluster";
            self.reporter.warn(Error::new(message));
        }
        let run = async |(index, member): (usize, &Member<'_>)| {
            let task = self.reporter.start(member.task.clone());
            let outcome = match &containers {
                Some(containers) if !manifests.contains_key(&index) => {
                    containers.run(member, index, variables, &task).await
                }
                _ => {
                    let (target, manifest) = &manifests[&index];
                    self.jobs.run(member, target, manifest.clone(), &task).await
                }
            };
            task.finish(outcome).map_err(|error| blame(member, error))
        };
        let runs = group.members.iter().enumerate().map(run);
        if group.fails_fast {
            return try_join_all(runs).await.map(drop);
        }
        let mut failures: Vec<_> = join_all(runs)
            .await
            .into_iter()
            .filter_map(Result::err)
            .collect();
        let last = failures.pop();
        failures
            .into_iter()
            .for_each(|error| self.reporter.send(Event::Error(error)));
        last.map_or(Ok(()), Err)
    }
}

fn blame(member: &Member, error: Error) -> Error {
    error.about(member.name).at(&member.container.name.at)
}
