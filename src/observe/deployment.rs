//! A deployment's objects, and one look at their rollouts, pods and logs.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;

use super::model::Live;
use super::pods::Pods;
use super::scope::Scope;
use super::status::{Kind, Verdict};
use super::{LogOptions, logs, pod_facts};
use crate::cluster::Cluster;
use crate::error::{Code, Error, Result};
use crate::event::{Detail, Drift, Event, Phase, Progress, Reporter, Selection, Summary, Task};
use crate::image::Images;
use crate::manifest::{Object, ObjectId};

#[derive(Default)]
pub struct Deployment {
    /// Each after the release that it is in.
    pub objects: Vec<(Option<ObjectId>, Arc<Object>)>,
    pub releases: Vec<ObjectId>,
    /// Those that are on record, and not in the cluster.
    pub missing: Vec<ObjectId>,
}

impl Deployment {
    /// Reports the services and their rollouts, as `dev` would. The objects must be live ones.
    pub fn report(&self, context: &str, reporter: &Reporter) {
        reporter.detail(Detail::Services {
            context: context.into(),
            parts: self.services(context, &Images::default()),
        });
        for id in self.missing.iter().cloned() {
            let change = Drift::Deleted;
            reporter.send(Event::Drift { id, change });
        }
        for (_, object) in &self.objects {
            if let Some(phase) = rollout_of(object) {
                reporter.send(Event::Task {
                    task: Task::Rollout(object.id.clone()),
                    phase,
                    elapsed: Duration::ZERO,
                });
            }
        }
    }

    pub async fn report_pods(&self, cluster: &Cluster, reporter: &Reporter) -> Result<()> {
        let pods = self.pods(cluster, |_| true).await?;
        pod_facts::report(&pods, None, &mut HashMap::new(), reporter);
        Ok(())
    }

    pub async fn read_logs(
        &self,
        cluster: &Cluster,
        selection: &Selection,
        options: LogOptions,
        reporter: &Reporter,
    ) -> Result<()> {
        let pods = self.pods(cluster, |id| selection.has_object(id)).await?;
        logs::read(&pods, options, reporter).await
    }

    async fn pods(&self, cluster: &Cluster, is_wanted: impl Fn(&ObjectId) -> bool) -> Result<Pods> {
        let objects = self.objects.iter().map(|(_, object)| &**object);
        let scope = Scope::of(&Vec::from_iter(objects.filter(|it| is_wanted(&it.id))), &[]);
        let (pods, namespaces) = (Pods::new(cluster), scope.namespaces());
        pods.follow(scope, namespaces);
        pods.settled().await;
        match pods.api_error() {
            Some(error) => Err(Error::from(error).about("cannot list the pods")),
            None => Ok(pods),
        }
    }
}

fn rollout_of(object: &Object) -> Option<Phase> {
    let custom = (!object.id.is_built_in()).then_some(Kind::Custom { awaited: false });
    let kind = Kind::of_workload(&object.id).or(custom)?;
    let waiting = |text: String| Phase::Progress(Progress::Reported(text));
    Some(match kind.judge(&Live::deserialize(&object.body).ok()?) {
        Verdict::Done(state) => Phase::Succeeded(Summary::Ready(state)),
        Verdict::Unseen => waiting("waiting for its controller".into()),
        Verdict::Waiting(state) => waiting(state),
        Verdict::Failed(cause) => Phase::Failed(object.error(cause).with_code(Code::Rollout)),
    })
}
