//! Brings one release up to date.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sha2::{Digest, Sha256};

use super::drift::{has_drifted, has_old_images};
use super::flags::take_values;
use super::program::{Access, Helm};
use super::release::Release;
use super::state::{INPUTS_LABEL, OWNER_LABEL, State, VALUES_LABEL};
use crate::cluster::Cluster;
use crate::error::{Error, Result};
use crate::event::{Outcome, Progress, Reporter, Summary, Task};
use crate::image::Images;
use crate::manifest::{Object, ObjectId};

#[derive(Debug, Clone, Default)]
pub struct Policy {
    /// Marks the releases that this project may uninstall.
    pub project_id: String,
    /// For releases that name none.
    pub namespace: String,
    /// Takes over releases that exist already.
    pub adopt: bool,
    pub force: bool,
    pub continue_on_error: bool,
    /// One release at a time, as declared.
    pub sequential: bool,
}

/// Installs releases, and remembers them so that an unchanged one costs nothing the next time.
pub struct Releases {
    pub(super) helm: Helm,
    pub(super) policy: Policy,
    known: Mutex<HashMap<ObjectId, Known>>,
}

#[derive(Clone)]
struct Known {
    fingerprint: String,
    images: Images,
    objects: Vec<Arc<Object>>,
}

pub struct Deployed {
    pub id: ObjectId,
    /// `Created`, `Changed`, `Unchanged` or `Failed`.
    pub outcome: Outcome,
    pub reason: Option<String>,
    /// Its objects, without hooks. Those that name no namespace have the release's.
    pub objects: Vec<Arc<Object>>,
    /// Set exactly when the outcome is `Failed`.
    pub error: Option<Error>,
}

impl Releases {
    pub fn new(access: Access, policy: Policy) -> Self {
        Self {
            helm: Helm::new(access),
            policy,
            known: Mutex::default(),
        }
    }

    /// Makes the next deploy look at the cluster again, as it must after an uninstall.
    pub fn forget(&self, id: &ObjectId) {
        self.known().remove(id);
    }

    /// Whether a deploy of the release would do nothing, and not even ask the cluster.
    pub fn is_current(&self, release: &Release) -> bool {
        self.recall(release).is_some()
    }

    /// The result, if the release is as this very process left it.
    pub(super) fn recall(&self, release: &Release) -> Option<Deployed> {
        let id = release.id(&self.policy.namespace);
        let known = self.known().get(&id).cloned()?;
        let is_same = known.images == release.substitutions.images
            && known.fingerprint == release.fingerprint().ok()?;
        is_same.then(|| Deployed::new(id, Outcome::Unchanged, known.objects))
    }

    pub(super) async fn bring_up(
        &self,
        release: &Release,
        cluster: &Cluster,
        reporter: &Reporter,
    ) -> Result<Deployed> {
        let id = release.id(&self.policy.namespace);
        let last = self.known().remove(&id);
        let state = self.state_of(release, &id).await?;
        let fingerprint = release.fingerprint()?;
        let mut left = None;
        if let Some(state) = state
            .as_ref()
            .filter(|state| state.is_deployed() && !self.adopts(state))
        {
            let objects = release.objects_in(&state.manifest, &id.namespace)?;
            let is_same = is_made_from(state, release, &fingerprint);
            // In one `dev` session a chart's version is taken not to move.
            let is_settled = release.is_repeatable() || last.is_some();
            if !release.upgrades || is_same && is_settled && !has_drifted(cluster, &objects).await {
                let mut deployed = Deployed::new(id.clone(), Outcome::Unchanged, shared(objects));
                deployed.reason =
                    (!is_same).then(|| "not upgraded without `upgradeOnChange: true`".into());
                left = Some(deployed);
            }
        }
        let deployed = match left {
            Some(deployed) => deployed,
            None => {
                self.send(release, &id, state.as_ref(), &fingerprint, reporter)
                    .await?
            }
        };
        let known = Known {
            fingerprint,
            images: release.substitutions.images.clone(),
            objects: deployed.objects.clone(),
        };
        self.known().insert(id, known);
        Ok(deployed)
    }

    pub(super) async fn state_of(&self, release: &Release, id: &ObjectId) -> Result<Option<State>> {
        self.check_cluster_flags(release)?;
        State::read(&self.helm, id, &release.spec.flags.global).await
    }

    async fn send(
        &self,
        release: &Release,
        id: &ObjectId,
        state: Option<&State>,
        fingerprint: &str,
        reporter: &Reporter,
    ) -> Result<Deployed> {
        let upgraded = state.filter(|state| !state.is_uninstalled());
        let (mut call, _scratch) = release
            .deploy_call(&self.helm, &id.namespace, state)
            .await?;
        let revision = state.map_or(0, |state| state.revision) + 1;
        call.flag(
            "--labels",
            format!("{INPUTS_LABEL}={}", mark(fingerprint, revision)),
        );
        let has_values = !release.spec.values.is_empty();
        call.flag("--labels", format!("{VALUES_LABEL}={has_values}"));
        if upgraded.is_none_or(|state| self.adopts(state)) {
            call.flag(
                "--labels",
                format!("{OWNER_LABEL}={}", self.policy.project_id),
            );
        }
        let is_helm_4 = self.helm.major_version().await? >= 4;
        if upgraded.is_some() && self.policy.force {
            let flags: &[_] = if is_helm_4 {
                &["--force-replace", "--server-side=false"]
            } else {
                &["--force"]
            };
            flags.iter().for_each(|flag| call.switch(flag, true));
        } else if upgraded.is_some_and(|state| state.is_server_side) {
            // An edit by hand is undone, as Helm 3 undoes it, unless the user's flags have a say.
            let is_chosen =
                |arg: &String| arg.starts_with("--force") || arg.starts_with("--server-side");
            call.switch("--force-conflicts", !call.args.iter().any(is_chosen));
        }
        if upgraded.is_some() && is_helm_4 && release.spec.recreate_pods {
            let warning = Error::new("`recreatePods` has no effect: Helm 4 has dropped it")
                .hint("put a checksum of the settings in an annotation of the pod template");
            reporter.warn(warning.at(&release.at));
        }
        let task = reporter.start(Task::Release(id.clone()));
        task.progress(upgraded.map_or(Progress::Installing, |_| Progress::Upgrading));
        let printed = self.helm.run(call).await;
        match &printed {
            Ok(_) => task.succeed(upgraded.map_or(Summary::Installed, |_| Summary::Upgraded)),
            Err(error) => task.fail(error),
        }
        let printed = printed.map_err(|error| explain(error, id, state))?;
        let objects = shared(release.objects_reported(&printed, &id.namespace)?);
        let outcome = upgraded.map_or(Outcome::Created, |_| Outcome::Changed);
        Ok(Deployed::new(id.clone(), outcome, objects))
    }

    fn adopts(&self, state: &State) -> bool {
        self.policy.adopt && state.owner != self.policy.project_id
    }

    /// The inventory, the status check and the release must all be in one cluster.
    fn check_cluster_flags(&self, release: &Release) -> Result<()> {
        let flags = &release.spec.flags;
        let mut flags = [&*flags.global, &flags.install, &flags.upgrade].concat();
        let mut contexts = take_values(&mut flags, "--kube-context");
        contexts.retain(|context| Some(context) != self.helm.access.context.as_ref());
        if contexts.is_empty() && take_values(&mut flags, "--kubeconfig").is_empty() {
            return Ok(());
        }
        Err(Error::new("Helm's `flags` cannot choose the cluster")
            .hint("set `deploy.kubeContext`, or pass --kube-context or --kubeconfig to devloop"))
    }

    fn known(&self) -> MutexGuard<'_, HashMap<ObjectId, Known>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Deployed {
    fn new(id: ObjectId, outcome: Outcome, objects: Vec<Arc<Object>>) -> Self {
        Self {
            id,
            outcome,
            reason: None,
            objects,
            error: None,
        }
    }

    pub(super) fn failed(id: ObjectId, error: Error) -> Self {
        Self {
            error: Some(error),
            ..Self::new(id, Outcome::Failed, Vec::new())
        }
    }
}

/// Whether devloop made the newest revision from these inputs and images.
pub(super) fn is_made_from(state: &State, release: &Release, fingerprint: &str) -> bool {
    state.inputs == mark(fingerprint, state.revision)
        && !has_old_images(state, &release.substitutions.images)
}

/// Helm copies labels to later revisions, so the number is part of it: an upgrade or rollback by
/// hand then shows as a change.
fn mark(fingerprint: &str, revision: u64) -> String {
    let digest = Sha256::digest(format!("{fingerprint} {revision}"));
    format!("v1-{}", hex::encode(&digest[..16]))
}

fn explain(error: Error, id: &ObjectId, state: Option<&State>) -> Error {
    let ObjectId {
        name, namespace, ..
    } = id;
    if state.is_some_and(|state| state.status.starts_with("pending")) {
        return error.hint(format!("if nothing else is deploying it, run `helm rollback {name} -n {namespace}`, or `helm uninstall` if it never installed"));
    }
    if error
        .message()
        .contains(&format!("namespaces \"{namespace}\" not found"))
    {
        return error.hint("set `createNamespace: true` on the release");
    }
    if error.message().contains("invalid ownership metadata") {
        return error.hint(
            "delete that object or its release, or add --take-ownership to Helm's `flags.install` and `flags.upgrade`",
        );
    }
    if error.message().contains("field is immutable") {
        return error.hint(
            "Helm cannot change this field, even with --force: delete the object and run again",
        );
    }
    error
}

fn shared(objects: Vec<Object>) -> Vec<Arc<Object>> {
    objects.into_iter().map(Arc::new).collect()
}
