//! Creates and deletes the Jobs of one command.
//!
//! Each Job has a name of its own, so two people who run one check never meet. A Job is deleted only
//! by the process that created it, or by a later one on the same machine once that is dead.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};

use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::group::Member;
use crate::cluster::{ApiError, Cluster, Detail, Request, Resource};
use crate::error::{Error, Result};
use crate::event::{Progress, Reporter, RunningTask};
use crate::mutex::lock;
use crate::observe::JobWatch;
use crate::program::LivenessFile;

/// Its value is a format version, a dash, and the random id that the Job's name ends with.
const JOB_LABEL: &str = "devloop.dev/job";
const FORMAT: &str = "1-";
const ID_LENGTH: usize = 10;
/// A Job's name becomes a label on its pods, which holds 63 characters.
const LONGEST_PREFIX: usize = 63 - ID_LENGTH - 1;

static JOBS: LazyLock<Resource> =
    LazyLock::new(|| Resource::new("batch", "v1", "Job", "jobs", true));

/// Where a module's Jobs run.
#[derive(Clone)]
pub struct JobTarget {
    pub cluster: Cluster,
    pub context: String,
    /// For a Job whose manifest names none.
    pub namespace: String,
    /// No autoscaler adds nodes to this cluster.
    pub is_local: bool,
}

/// Each creation and deletion is a task of its own, which goes on when the command is interrupted.
#[derive(Default)]
pub struct Jobs {
    tasks: TaskTracker,
    /// The contexts and namespaces that have been searched for abandoned Jobs.
    searched: Mutex<HashSet<(String, String)>>,
}

struct Job {
    cluster: Cluster,
    namespace: String,
    name: String,
    reporter: Reporter,
}

impl Jobs {
    /// Runs the Job to its end. Its deletion begins when this returns or is dropped.
    pub(super) async fn run(
        &self,
        member: &Member<'_>,
        target: &JobTarget,
        mut manifest: Value,
        task: &RunningTask,
    ) -> Result<()> {
        let id = format!("{:0ID_LENGTH$x}", fastrand::u64(..1 << (4 * ID_LENGTH)));
        let metadata = &mut manifest["metadata"];
        let namespace = metadata["namespace"].as_str().filter(|it| !it.is_empty());
        let namespace = namespace.unwrap_or(&target.namespace).to_owned();
        let name = name_of(member.name, &id);
        (metadata["name"], metadata["namespace"]) = (json!(name), json!(namespace));
        metadata["labels"][JOB_LABEL] = json!(format!("{FORMAT}{id}"));
        let in_namespace = |name: String| Job {
            cluster: target.cluster.clone(),
            namespace: namespace.clone(),
            name,
            reporter: task.reporter().clone(),
        };
        if lock(&self.searched).insert((target.context.clone(), namespace.clone())) {
            self.tasks
                .spawn(delete_abandoned(in_namespace(String::new())));
        }
        task.progress(Progress::Reported(format!(
            "starting Job/{name} in {namespace}"
        )));
        let (ended, (sender, created)) = (CancellationToken::new(), oneshot::channel());
        let _ends_with_this_call = ended.clone().drop_guard();
        let job = in_namespace(name.clone());
        self.tasks
            .spawn(job.keep_until(ended, manifest, id, sender));
        let uid = created.await.map_err(|_| Error::cancelled())??;
        let watch = JobWatch::start(&target.cluster, &namespace, &name, &uid, target.is_local);
        watch.follow(member.timeout, task).await
    }

    /// Waits until the Jobs whose runs have ended are deleted.
    pub async fn cleaned_up(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }
}

impl Job {
    /// Creates the Job, sends its uid, and deletes it at the end.
    async fn keep_until(
        self,
        ended: CancellationToken,
        manifest: Value,
        id: String,
        created: oneshot::Sender<Result<String>>,
    ) {
        let file = liveness_path(&id).and_then(LivenessFile::create);
        let is_gone = match self.create(&manifest).await {
            Ok(uid) => {
                let _ = created.send(Ok(uid.clone()));
                ended.cancelled().await;
                self.delete(&uid).await
            }
            Err(error) => {
                // Without a refusal, the Job may have been stored all the same.
                let is_refused = matches!(error.code, 400..500);
                let _ = created.send(Err(Error::from(error).about("cannot create its Job")));
                is_refused
            }
        };
        if let Some(file) = file.filter(|_| is_gone) {
            file.remove();
        }
    }

    async fn create(&self, manifest: &Value) -> Result<String, ApiError> {
        let request = Request::post(JOBS.path(&self.namespace), manifest);
        let stored = match self.cluster.send(&request).await {
            Ok(reply) => {
                for warning in reply.warnings {
                    let warning = Error::new(warning).about(format!("Job/{}", self.name));
                    self.reporter.warn(warning);
                }
                reply.body
            }
            // The reply to a first try may have been lost.
            Err(error) if error.is_conflict() => {
                let found =
                    (self.cluster).get(&JOBS, &self.namespace, &self.name, Detail::Metadata);
                let is_own = |found: &Value| id_of(found) == id_of(manifest);
                found.await?.filter(is_own).ok_or(error)?
            }
            Err(error) => return Err(error),
        };
        Ok(text(&stored["metadata"]["uid"]).to_owned())
    }

    /// Says whether it is gone. Its pods follow within their grace period.
    async fn delete(&self, uid: &str) -> bool {
        let Self {
            namespace, name, ..
        } = self;
        let options = json!({"propagationPolicy": "Background", "preconditions": {"uid": uid}});
        let request = Request::delete(JOBS.object_path(namespace, name), &options);
        match self.cluster.send(&request.metadata_only()).await {
            Err(error) if !error.is_not_found() && !error.is_conflict() => {
                let warning = Error::new(format!("cannot delete Job/{name}: {error}"));
                let hint = format!("run `kubectl delete job {name} -n {namespace}`");
                self.reporter.warn(warning.hint(hint));
                false
            }
            _ => true,
        }
    }
}

/// Deletes the Jobs in the namespace of `job` whose devloop ran on this machine and is dead.
async fn delete_abandoned(mut job: Job) {
    let (cluster, namespace) = (&job.cluster, &job.namespace);
    let listed = cluster.list(&JOBS, namespace, JOB_LABEL, Detail::Metadata, |it| it);
    for found in listed.await.unwrap_or_default() {
        let path = id_of(&found).and_then(liveness_path);
        let Some(file) = path.and_then(|path| LivenessFile::abandoned(&path)) else {
            continue;
        };
        job.name = text(&found["metadata"]["name"]).to_owned();
        if job.delete(text(&found["metadata"]["uid"])).await {
            file.remove();
            let notice = format!("Deleted Job/{}, which an earlier devloop left.", job.name);
            job.reporter.notice(notice);
        }
    }
}

/// None unless devloop made the Job. A copy under another name has the label too.
fn id_of(job: &Value) -> Option<&str> {
    let id = text(&job["metadata"]["labels"][JOB_LABEL]).strip_prefix(FORMAT)?;
    let is_id = id.len() == ID_LENGTH && id.chars().all(|c| c.is_ascii_hexdigit());
    (is_id && text(&job["metadata"]["name"]).ends_with(id)).then_some(id)
}

fn name_of(member: &str, id: &str) -> String {
    let allowed = |c: char| if c.is_ascii_alphanumeric() { c } else { '-' };
    let prefix: String = member.chars().map(allowed).take(LONGEST_PREFIX).collect();
    match prefix.trim_matches('-') {
        "" => format!("job-{id}"),
        prefix => format!("{}-{id}", prefix.to_ascii_lowercase()),
    }
}

fn liveness_path(id: &str) -> Option<PathBuf> {
    Some(crate::platform::cache_dir()?.join("jobs-v1").join(id))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
