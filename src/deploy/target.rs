//! One project in one cluster.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard};

use tokio_util::task::TaskTracker;

use super::{Options, ProjectId, Settings};
use crate::cluster::{ApiError, Cluster, Reply, Request};
use crate::config::Project;
use crate::event::{Event, Reporter};
use crate::helm::Helm;
use crate::manifest::ObjectId;
use crate::mutex::lock;

#[derive(Clone)]
pub struct DeployTarget {
    pub cluster: Cluster,
    pub project: ProjectId,
    pub options: Arc<Options>,
    pub reporter: Reporter,
    writes: TaskTracker,
    created: Arc<Mutex<HashSet<String>>>,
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
            created: Arc::default(),
        }
    }

    /// Says where the project will go. An error in its settings is left for the deploy to report.
    pub fn announce_project(&self, project: &Project) {
        let settings = Settings::of(project, &self.options).unwrap_or_default();
        self.announce(super::inventory::scope(None, &settings, &self.options).main_namespace());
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

    pub(super) fn helm(&self) -> Helm {
        Helm::new(self.options.access.clone())
    }

    pub(super) fn may_adopt(&self, id: &ObjectId) -> bool {
        self.options.adopt && !crate::plan::is_built_in_namespace(id)
    }

    /// The request goes on even if the caller is cancelled, so that [`Self::settle`] can wait for it.
    pub(super) async fn send_to_the_end(&self, request: Request) -> Result<Reply, ApiError> {
        let target = self.clone();
        let task = self.writes.spawn(async move {
            let reply = target.cluster.send(&request).await?;
            if let Some(uid) = reply.body["metadata"]["uid"]
                .as_str()
                .filter(|_| reply.created)
            {
                target.note_created(uid);
            }
            Ok(reply)
        });
        task.await
            .unwrap_or_else(|error| Err(ApiError::no_answer(error.to_string())))
    }

    /// Lets the end of `dev` delete the object even if it holds data.
    pub(super) fn note_created(&self, uid: &str) {
        self.created().insert(uid.to_owned());
    }

    /// The uids of the objects that this process created.
    pub(super) fn created(&self) -> MutexGuard<'_, HashSet<String>> {
        lock(&self.created)
    }

    /// Waits for the writes of cancelled work, which could otherwise land after a cleanup.
    pub(super) async fn settle(&self) {
        self.writes.wait().await;
    }
}
