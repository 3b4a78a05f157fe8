//! One project in one cluster.

use std::sync::Arc;

use tokio_util::task::TaskTracker;

use super::{Options, ProjectId, Settings};
use crate::cluster::{ApiError, Cluster, Reply, Request};
use crate::config::Project;
use crate::event::{Event, Reporter};
use crate::manifest::ObjectId;

#[derive(Clone)]
pub struct DeployTarget {
    pub cluster: Cluster,
    pub project: ProjectId,
    pub options: Arc<Options>,
    pub reporter: Reporter,
    writes: TaskTracker,
}

impl DeployTarget {
    pub fn new(
        cluster: Cluster,
        project: ProjectId,
        options: Options,
        reporter: &Reporter,
    ) -> Self {
        let writes = TaskTracker::new();
        // A closed tracker still takes tasks, and can be waited on whenever it is empty.
        writes.close();
        Self {
            cluster,
            project,
            options: Arc::new(options),
            reporter: reporter.clone(),
            writes,
        }
    }

    /// Says where the project will go. An error in its settings is left for the deploy to report.
    pub fn announce_project(&self, project: &Project) {
        let settings = Settings::of(project, &self.options).unwrap_or_default();
        self.announce(super::settings::scope(project, &settings, &self.options).main_namespace());
    }

    pub(super) fn announce(&self, namespace: &str) {
        if self
            .reporter
            .has_announced(&self.options.context, namespace)
        {
            return;
        }
        self.reporter.send(Event::Target {
            context: self.options.context.clone(),
            server: self.options.server.clone(),
            namespace: namespace.into(),
            project: self.project.to_string(),
        });
    }

    pub(super) fn may_adopt(&self, id: &ObjectId) -> bool {
        self.options.adopt && !crate::plan::is_built_in_namespace(id)
    }

    /// The request goes on even if the caller is cancelled, so that [`Self::settle`] can wait for it.
    pub(super) async fn send_to_the_end(&self, request: Request) -> Result<Reply, ApiError> {
        let cluster = self.cluster.clone();
        let task = self
            .writes
            .spawn(async move { cluster.send(&request).await });
        task.await
            .unwrap_or_else(|error| Err(ApiError::no_answer(error.to_string())))
    }

    /// Waits for the writes of cancelled work, which could otherwise land after a cleanup.
    pub(super) async fn settle(&self) {
        self.writes.wait().await;
    }
}
