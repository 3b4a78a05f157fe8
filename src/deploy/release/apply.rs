//! Sends a release's objects in waves.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::time::{Instant, sleep};

use super::job::{Done, Job};
use super::snapshot::Snapshot;
use crate::cluster::{ApiError, Reason};
use crate::config::model::ApplyMode;
use crate::deploy::apply::{Applied, ApplyOptions, Failure};
use crate::deploy::live::Live;
use crate::deploy::place::DesiredObject;
use crate::deploy::{DeployTarget, IN_FLIGHT};
use crate::error::{Code, Error, Result};
use crate::event::Outcome;
use crate::helm::{Release, UpgradeOptions};
use crate::manifest::Object;
use crate::plan;

/// A new kind, or a new namespace's account, is there within a fraction of this.
const ARRIVAL: Duration = Duration::from_secs(10);
/// More failures than this are only counted.
const MOST_NOTED: usize = 5;

impl Job {
    /// Gives the objects that changed. As in Helm, one that fails does not stop the others.
    pub(super) async fn apply(
        &self,
        snapshot: &mut Snapshot,
        due: &[Arc<DesiredObject>],
        options: ApplyOptions,
    ) -> Result<Vec<Arc<Object>>> {
        let target = self.target();
        let objects: Vec<_> = due.iter().map(|desired| &*desired.object).collect();
        let (mut changed, mut errors) = (Vec::new(), Vec::<Error>::new());
        for wave in plan::waves(&objects, ApplyMode::Batch) {
            if self.cancel.is_cancelled() {
                return Err(Error::cancelled());
            }
            let send = async |index: usize| {
                let live = snapshot.live.get(due[index].id()).cloned();
                let sending = send(
                    target,
                    &due[index],
                    live.clone(),
                    options,
                    Some(&self.release),
                );
                let sent = match live.is_some_and(|live| live.terminating) {
                    true => self.until_cancelled(sending).await,
                    false => sending.await,
                };
                (index, sent)
            };
            let sends = stream::iter(wave).map(send).buffer_unordered(IN_FLIGHT);
            let mut replies: Vec<_> = sends.collect().await;
            replies.sort_by_key(|(index, _)| *index);
            for (index, reply) in replies {
                let (desired, id) = (&due[index], due[index].id());
                snapshot.applied.remove(id);
                match reply {
                    Ok(applied) => {
                        if applied.outcome != Outcome::Unchanged {
                            changed.push(desired.object.clone());
                        }
                        snapshot.live.insert(id.clone(), applied.live);
                        snapshot.applied.insert(id.clone(), desired.digest.clone());
                    }
                    Err(error) => errors.push(self.renderer().explain(error)),
                }
            }
            if errors.iter().any(|error| error.code() == Code::Unreachable) {
                break;
            }
        }
        summarise(errors).map_or(Ok(changed), Err)
    }

    /// Puts back what the newest revision says of these objects. That takes no render and no new
    /// revision, so random values stay.
    pub(super) async fn repair(
        &self,
        snapshot: &mut Snapshot,
        drifted: &[Arc<DesiredObject>],
        options: &UpgradeOptions,
        done: &mut Done,
    ) -> Result<()> {
        let Some(latest) = snapshot.history.latest().cloned() else {
            return Ok(());
        };
        self.check_owners(snapshot, drifted, options).await?;
        let options = self.apply_options(&latest, options);
        done.changed = self.apply(snapshot, drifted, options).await?;
        done.reason = match &done.changed[..] {
            [] => return Ok(()),
            [only] => Some(format!("restored {}", only.id)),
            [first, rest @ ..] => Some(format!("restored {} and {} more", first.id, rest.len())),
        };
        done.outcome = Outcome::Changed;
        Ok(())
    }
}

/// Applies one object, and gives the server time to catch up with an earlier write that it needs.
/// An error shows none of the secret values of `source`.
pub async fn send(
    target: &DeployTarget,
    desired: &DesiredObject,
    live: Option<Live>,
    options: ApplyOptions,
    source: Option<&Release>,
) -> Result<Applied> {
    let (started, mut pause) = (Instant::now(), Duration::from_millis(25));
    loop {
        match target.apply(desired, live.clone(), options).await {
            Ok(mut applied) => {
                for warning in applied.warnings.drain(..) {
                    target.reporter.warn(warning);
                }
                return Ok(applied);
            }
            Err(Failure::Refused(api_error))
                if started.elapsed() < ARRIVAL && is_catching_up(desired, &api_error) => {}
            Err(mut failure) => {
                if let (Failure::Refused(api_error), Some(release)) = (&mut failure, source) {
                    api_error.message = release.secrets().hide(&api_error.message);
                }
                return Err(failure.into_error(&desired.object));
            }
        }
        sleep(pause).await;
        pause = (pause * 3 / 2).min(Duration::from_millis(500));
    }
}

fn is_catching_up(desired: &DesiredObject, api_error: &ApiError) -> bool {
    let lacks_kind = api_error.is_not_found() && api_error.reason() != Reason::NamespaceMissing;
    api_error.lacks_default_service_account() || (lacks_kind && !desired.id().is_built_in())
}

fn summarise(errors: Vec<Error>) -> Option<Error> {
    let unnoted = errors.len().saturating_sub(MOST_NOTED + 1);
    let mut errors = errors.into_iter();
    let first = errors.next()?;
    let note = |first: Error, other: Error| first.note(other.to_string());
    let error = errors.take(MOST_NOTED).fold(first, note);
    Some(match unnoted {
        0 => error,
        _ => error.note(format!("{unnoted} more objects failed")),
    })
}
