//! Installs a module's releases at once, but for those that depend on others.

use futures::stream::{FuturesUnordered, StreamExt};

use super::install::{Deployed, Releases};
use super::release::Release;
use crate::cluster::Cluster;
use crate::error::Error;
use crate::event::Reporter;
use crate::manifest::ObjectId;

/// Each `helm` holds tens of megabytes.
const AT_ONCE: usize = 8;

/// What Helm says when something that another release may provide is not there yet.
const TOO_EARLY: [&str; 4] = [
    "no matches for kind",
    "failed calling webhook",
    "\" not found",
    "could not find the requested resource",
];

enum Progress {
    /// With `in_turn`, for every release that is declared before it, too.
    Waiting {
        in_turn: bool,
    },
    Running {
        overtakes: bool,
    },
    Done(Deployed),
}

impl Releases {
    /// The results in declared order. A release that was not started, after another failed, has none.
    pub async fn deploy(
        &self,
        releases: &[Release],
        cluster: &Cluster,
        reporter: &Reporter,
    ) -> Vec<Deployed> {
        let limit = most_at_once(releases, self.policy.sequential);
        let recalled = releases.iter().map(|release| self.recall(release));
        let waiting = || Progress::Waiting { in_turn: false };
        let mut progress: Vec<_> = recalled
            .map(|found| found.map_or_else(waiting, Progress::Done))
            .collect();
        let mut running = FuturesUnordered::new();
        loop {
            while let Some(index) = self
                .next_to_start(releases, &progress)
                .filter(|_| running.len() < limit)
            {
                let overtakes = progress[..index].iter().any(Progress::is_running);
                progress[index] = Progress::Running { overtakes };
                running.push(async move {
                    (
                        index,
                        self.deploy_one(&releases[index], cluster, reporter).await,
                    )
                });
            }
            let Some((index, deployed)) = running.next().await else {
                break;
            };
            // Skaffold installs in declared order, and a project may rely on that without saying so.
            let overtook = matches!(progress[index], Progress::Running { overtakes: true });
            progress[index] = match &deployed.error {
                Some(error) if overtook && came_too_early(error) => {
                    Progress::Waiting { in_turn: true }
                }
                _ => Progress::Done(deployed),
            };
        }
        let results = progress
            .into_iter()
            .zip(releases)
            .filter_map(|(progress, release)| match progress {
                Progress::Done(deployed) => Some(deployed),
                _ => self.policy.continue_on_error.then(|| {
                    let error =
                        Error::new("not started, because a release that it depends on failed");
                    Deployed::failed(release.id(&self.policy.namespace), release.blame(error))
                }),
            });
        results.collect()
    }

    fn next_to_start(&self, releases: &[Release], progress: &[Progress]) -> Option<usize> {
        let has_failed =
            |progress: &Progress| matches!(progress, Progress::Done(done) if done.error.is_some());
        if !self.policy.continue_on_error && progress.iter().any(has_failed) {
            return None;
        }
        let is_up = |index: &usize| matches!(&progress[*index], Progress::Done(done) if done.error.is_none());
        (0..releases.len()).find(|&index| match progress[index] {
            Progress::Waiting { in_turn: true } => {
                !progress[..index].iter().any(Progress::is_running)
            }
            Progress::Waiting { .. } => releases[index].depends_on.iter().all(is_up),
            _ => false,
        })
    }

    async fn deploy_one(
        &self,
        release: &Release,
        cluster: &Cluster,
        reporter: &Reporter,
    ) -> Deployed {
        let id = release.id(&self.policy.namespace);
        let outcome = self.bring_up(release, cluster, reporter).await;
        outcome.unwrap_or_else(|error| Deployed::failed(id, release.blame(error)))
    }
}

/// The releases, in groups that can each be installed at once.
pub fn steps(releases: &[Release], namespace: &str, sequential: bool) -> Vec<Vec<ObjectId>> {
    let limit = most_at_once(releases, sequential);
    let (mut is_up, mut steps) = (vec![false; releases.len()], Vec::new());
    loop {
        let can_start = |index: &usize| {
            !is_up[*index]
                && releases[*index]
                    .depends_on
                    .iter()
                    .all(|other| is_up[*other])
        };
        let step: Vec<_> = (0..releases.len()).filter(can_start).take(limit).collect();
        if step.is_empty() {
            return steps;
        }
        step.iter().for_each(|index| is_up[*index] = true);
        steps.push(
            step.iter()
                .map(|index| releases[*index].id(namespace))
                .collect(),
        );
    }
}

fn most_at_once(releases: &[Release], sequential: bool) -> usize {
    match releases.first().and_then(|release| release.concurrency) {
        _ if sequential => 1,
        Some(0) => usize::MAX,
        limit => limit.unwrap_or(AT_ONCE),
    }
}

impl Progress {
    fn is_running(&self) -> bool {
        matches!(self, Self::Running { .. })
    }
}

fn came_too_early(error: &Error) -> bool {
    let said = format!("{error:#}");
    TOO_EARLY.iter().any(|words| said.contains(words))
}
