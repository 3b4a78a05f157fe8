//! A few of the model test's histories, played against a real API server and judged by its oracle.

#[path = "../../src/plan/ownership/model/history.rs"]
mod history;
#[path = "../../src/plan/ownership/model/oracle.rs"]
mod oracle;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use history::{
    Command, Deployment, Kind, MODULES, Name, PEOPLE, PROFILE, Place, SHARED, Step, Verb, history,
};
use nix::sys::signal::Signal;
use oracle::{Oracle, Phase};
use serde_json::{Value, json};

use super::fixtures::*;
use crate::support::{Exec, Fault, Project, Proxy, Running, eventually};

const KINDS: [(Kind, &str); 6] = [
    (Kind::Namespace, "Namespace"),
    (Kind::ConfigMap, "ConfigMap"),
    (Kind::PersistentVolumeClaim, "PersistentVolumeClaim"),
    (Kind::Deployment, "Deployment"),
    (Kind::ClusterRole, "ClusterRole"),
    (Kind::Release, "Secret"),
];

struct Team {
    project: Project,
    proxy: Proxy,
    /// Whether the proxy has held back a write of the current command.
    is_stalled: Arc<AtomicBool>,
    oracle: Oracle,
    /// The objects as they were last listed. A release is there as one of its records.
    objects: BTreeMap<Name, Value>,
    /// What `delete --all` has printed.
    last_words: String,
}

#[test]
fn a_first_history() {
    play(17);
}

#[test]
fn a_second_history() {
    play(95);
}

#[test]
fn a_third_history() {
    play(43);
}

fn play(seed: u64) {
    let project = Project::with_cluster();
    for namespace in ["north", "south"] {
        project
            .kubectl(&format!("create namespace @ID@-{namespace}"))
            .succeeds();
    }
    let mut team = Team {
        proxy: project.proxy(),
        project,
        is_stalled: Arc::default(),
        oracle: Oracle::default(),
        objects: BTreeMap::new(),
        last_words: String::new(),
    };
    for step in history(seed) {
        match step {
            Step::Command(command) => team.run(&command),
            Step::Create(name) => team.create(name),
            Step::Annotate(name) => team.annotate(name),
            Step::Damage(deployment) => team.damage(deployment),
        }
    }
    for (name, object) in &team.objects {
        let is_kept = |what: String| {
            team.last_words
                .contains(&team.project.expand(&format!("kept {what}")))
        };
        let release = object["metadata"]["annotations"]["meta.helm.sh/release-name"].as_str();
        let is_named = is_kept(format!("{:?}/{}", name.kind, real_name(name)))
            || release.is_some_and(|release| is_kept(format!("Release/{release}")));
        assert_eq!(
            team.oracle.check_remnant(name, is_named),
            Ok(()),
            "{}",
            team.last_words
        );
    }
}

impl Team {
    fn run(&mut self, command: &Command) {
        if command.verb != Verb::DeleteAll && self.oracle.damaged.contains(&command.deployment) {
            return;
        }
        self.write_checkout(command);
        let earlier = self.objects.clone();
        if matches!(command.verb, Verb::Delete | Verb::DeleteAll) {
            self.oracle.begin_teardown(command);
            let devloop = self.start(command);
            self.finish(devloop, command);
            return self.check_losses(command, Phase::Teardown, &earlier);
        }
        self.oracle.begin_deploy(command);
        let mut devloop = self.start(command);
        if command.verb == Verb::Dev {
            devloop.wait_for(IDLE);
            self.check_losses(command, Phase::Deploy, &earlier);
            self.oracle.begin_teardown(command);
            devloop.stop().succeeds();
            return self.check_losses(command, Phase::Teardown, &earlier);
        }
        if self.finish(devloop, command) {
            self.oracle.finish_deploy(command);
        }
        self.check_losses(command, Phase::Deploy, &earlier);
    }

    fn start(&self, command: &Command) -> Running {
        let Deployment {
            project,
            namespace,
            has_profile,
            stage,
        } = command.deployment;
        let verb = match command.verb {
            Verb::Run => RUN,
            Verb::Force => "run --status-check=false --force",
            Verb::Dev => DEV,
            Verb::Delete => "delete",
            Verb::DeleteAll => "delete --all",
        };
        let mut devloop = self.project.command(&format!(
            "{verb} --project-id @ID@-{project} -n @ID@-{namespace}"
        ));
        devloop.args(command.module.map(|module| format!("--module={module}")));
        devloop.args(has_profile.then(|| format!("--profile={PROFILE}")));
        if let Some(mut left) = command.killed_after.filter(|_| command.verb != Verb::Dev) {
            let has_stalled = self.is_stalled.clone();
            self.proxy.inject(move |request| {
                let is_stalled = request.is_write() && left == 0;
                left = left.saturating_sub(request.is_write().into());
                has_stalled.fetch_or(is_stalled, Ordering::SeqCst);
                is_stalled.then_some(Fault::Stall)
            });
        }
        devloop.env("STAGE", stage).start()
    }

    /// Kills it when it has sent more writes than it may. Says whether it succeeded.
    fn finish(&mut self, mut devloop: Running, command: &Command) -> bool {
        if command.killed_after.is_some() {
            let is_stalled = || self.is_stalled.load(Ordering::SeqCst);
            eventually("its last write", || is_stalled() || !devloop.is_running());
            if devloop.is_running() {
                devloop.signal(Signal::SIGKILL);
            }
        }
        let run = devloop.finish();
        self.proxy.drain();
        self.proxy.heal();
        self.is_stalled.store(false, Ordering::SeqCst);
        let has_succeeded = run.code == Some(0);
        if command.verb == Verb::DeleteAll {
            let run = run.succeeds();
            self.last_words += &(run.stdout + &run.stderr);
        }
        has_succeeded
    }

    /// `earlier` is what there was before the command.
    fn check_losses(&mut self, command: &Command, phase: Phase, earlier: &BTreeMap<Name, Value>) {
        let before = std::mem::take(&mut self.objects);
        self.list();
        for (name, object) in &before {
            let is_same = |now: &Value| {
                name.kind == Kind::Release || now["metadata"]["uid"] == object["metadata"]["uid"]
            };
            if !self.objects.get(name).is_some_and(is_same) {
                let verdict =
                    self.oracle
                        .check_loss(command, phase, name, !earlier.contains_key(name));
                assert_eq!(verdict, Ok(()), "{command:#?}");
            }
        }
    }

    fn list(&mut self) {
        let prefix = self.project.expand("@ID@-");
        let shared = self.project.list("namespaces,clusterroles");
        let has_shared = shared
            .iter()
            .any(|it| it["metadata"]["name"] == format!("{prefix}{SHARED}"));
        // What is in a Namespace that is being deleted is lost already.
        let namespaces = ["north", "south"]
            .into_iter()
            .chain(has_shared.then_some(SHARED));
        let contents = namespaces.flat_map(|it| {
            self.project
                .list(&format!("configmaps,pvc,deployments,secrets -n @ID@-{it}"))
        });
        let named = |object: Value| {
            let (kind, _) = KINDS
                .into_iter()
                .find(|(_, name)| object["kind"] == *name)?;
            let (metadata, labels) = (&object["metadata"], &object["metadata"]["labels"]);
            let namespace = metadata["namespace"]
                .as_str()
                .and_then(|it| it.strip_prefix(&prefix));
            let name = match kind {
                Kind::Release => labels["name"].as_str()?,
                Kind::Namespace | Kind::ClusterRole => {
                    metadata["name"].as_str()?.strip_prefix(&prefix)?
                }
                _ => metadata["name"].as_str()?,
            };
            let is_scenery = ["north", "south", "kube-root-ca.crt"].contains(&name)
                || labels["devloop.dev/inventory"].is_string();
            (!is_scenery).then_some((
                Name::new(kind, namespace.unwrap_or_default(), name),
                object.clone(),
            ))
        };
        self.objects = contents.chain(shared).filter_map(named).collect();
    }

    fn write_checkout(&self, command: &Command) {
        let (project, deployment) = (&self.project, command.deployment);
        project
            .write("chart/templates/none.yaml", "")
            .remove("chart/templates");
        project.write(
            "chart/Chart.yaml",
            "{apiVersion: v2, name: app, version: 0.1.0}",
        );
        let mut files = BTreeMap::<_, Vec<_>>::new();
        for manifest in &command.manifests {
            let name = &manifest.name;
            let mut text = manifest_of(name);
            if command.verb == Verb::Force && self.objects.contains_key(name) {
                text = text.replace("ReadWriteOnce", "ReadWriteMany");
            }
            let file = format!("{}.yaml", name.name);
            match manifest.place {
                Place::File => project.write(&file, text),
                Place::EmptyFile => project.write(&file, ""),
                Place::Chart => project.write(&format!("chart/templates/{file}"), text),
            };
            if manifest.place != Place::Chart {
                files
                    .entry(manifest.module)
                    .or_default()
                    .push(file.replace(deployment.stage, "{{.STAGE}}"));
            }
        }
        let module = |name: &str| {
            let mut deploy = json!({"kubectl": {}});
            if name == MODULES[0] && command.manifests.iter().any(|it| it.place == Place::Chart) {
                deploy["helm"] =
                    json!({"releases": [{"name": deployment.project, "chartPath": "chart"}]});
            }
            let config = json!({
                "apiVersion": "skaffold/v4beta11", "kind": "Config", "metadata": {"name": name},
                "manifests": {"rawYaml": files[name]}, "deploy": deploy, "profiles": [{"name": PROFILE}],
            });
            config.to_string()
        };
        project.write("skaffold.yaml", MODULES.map(module).join("\n---\n"));
    }

    fn create(&mut self, name: Name) {
        let mut text = manifest_of(&name);
        if name.name == "copy" {
            let labels = format!(
                "name: copy, labels: {{devloop.dev/project: @ID@-{}}}",
                PEOPLE[0].0
            );
            text = text.replace("name: copy", &labels);
        }
        self.project.write("theirs.yaml", text);
        if self.project.kubectl("create -f theirs.yaml").code == Some(0) {
            self.oracle.made_by_hand.insert(name);
            self.list();
        }
    }

    fn annotate(&mut self, name: Name) {
        if self.objects.contains_key(&name) {
            let object = format!(
                "{:?}/{} -n @ID@-{}",
                name.kind,
                real_name(&name),
                name.namespace
            );
            self.project
                .kubectl(&format!(
                    "annotate --overwrite {object} devloop.dev/keep=true"
                ))
                .succeeds();
            self.oracle.annotated.insert(name);
        }
    }

    fn damage(&mut self, deployment: Deployment) {
        let Deployment {
            project,
            namespace,
            has_profile,
            stage,
        } = deployment;
        let query = format!(
            "configmaps -n @ID@-{namespace} -l devloop.dev/inventory,devloop.dev/project=@ID@-{project}"
        );
        for record in self.project.list(&query) {
            let text = record["data"]["inventory.json"]
                .as_str()
                .unwrap_or_default();
            if text.contains(stage) && text.contains(PROFILE) == has_profile {
                let (name, patch) = (
                    &record["metadata"]["name"],
                    json!({"data": {"inventory.json": "oops"}}),
                );
                self.project
                    .kubectl(&format!(
                        "patch configmap {name} -n @ID@-{namespace} -p '{patch}'"
                    ))
                    .succeeds();
                self.oracle.damaged.insert(deployment);
            }
        }
    }
}

/// Other tests use the same cluster.
fn real_name(name: &Name) -> String {
    let prefix = if name.namespace.is_empty() {
        "@ID@-"
    } else {
        ""
    };
    format!("{prefix}{}", name.name)
}

fn manifest_of(name: &Name) -> String {
    let metadata = format!("{}, namespace: @ID@-{}", name.name, name.namespace);
    match name.kind {
        Kind::Namespace => namespace(&real_name(name)),
        Kind::ClusterRole => object(
            "rbac.authorization.k8s.io/v1",
            "ClusterRole",
            &real_name(name),
            "",
        ),
        Kind::PersistentVolumeClaim => claim(&metadata),
        Kind::Deployment if name.name == "reader" => deployment(
            &metadata,
            "replicas: 0,",
            "envFrom: [{configMapRef: {name: settings}}],",
        ),
        Kind::Deployment => deployment(&metadata, "replicas: 0,", ""),
        Kind::ConfigMap | Kind::Release => config_map(&metadata),
    }
}
