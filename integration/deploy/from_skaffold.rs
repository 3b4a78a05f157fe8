//! Taking over what Skaffold deployed, and going back.
//!
//! Unless `DEVLOOP_TEST_SKAFFOLD` names a real Skaffold, kubectl and helm write what it would: the
//! same objects, with a new run id on the workloads, the Services and the pod templates.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::fixtures::{RUN, config_map, deployment, job, object, service};
use crate::support::{Exec, Project, eventually};

const RUN_ID: &str = "skaffold.dev/run-id";
const KINDS: &str = "deployments,replicasets,statefulsets,cronjobs,jobs,services,configmaps";

struct Skaffold<'a> {
    project: &'a Project,
    real: Option<std::ffi::OsString>,
    uses_helm: bool,
}

impl<'a> Skaffold<'a> {
    fn new(project: &'a Project, config: &str) -> Self {
        project.write(
            "skaffold.yaml",
            format!("apiVersion: skaffold/v4beta11\nkind: Config\n{config}\n"),
        );
        Self {
            project,
            real: std::env::var_os("DEVLOOP_TEST_SKAFFOLD").filter(|path| !path.is_empty()),
            uses_helm: config.contains("helm"),
        }
    }

    fn run(&self) {
        if !self.really("run --status-check=false") {
            self.imitate(
                "upgrade --install app labelled",
                "apply -f labelled/templates",
            );
        }
    }

    fn delete(&self) {
        if !self.really("delete") {
            self.imitate("uninstall app", "delete -f labelled/templates");
        }
    }

    fn really(&self, arguments: &str) -> bool {
        let Some(program) = &self.real else {
            return false;
        };
        let settings = self.project.path("settings");
        self.project
            .write("settings", "global: {collect-metrics: false}\n");
        let mut command = self.project.program(program, arguments);
        command.env("SKAFFOLD_CONFIG", settings);
        command
            .env("SKAFFOLD_UPDATE_CHECK", "false")
            .run()
            .succeeds();
        true
    }

    fn imitate(&self, helm: &str, kubectl: &str) {
        let (project, id) = (self.project, json!(format!("run-{}", fastrand::u32(..))));
        let mut objects = project.devloop("render").succeeds().documents();
        for object in &mut objects {
            let places: &[&str] = match object["kind"].as_str().unwrap() {
                "Deployment" | "StatefulSet" => &["", "/spec/template"],
                "CronJob" => &["", "/spec/jobTemplate/spec/template"],
                "Job" | "Service" => &[""],
                _ => &[],
            };
            for place in places {
                object.pointer_mut(place).unwrap()["metadata"]["labels"][RUN_ID] = id.clone();
            }
        }
        let texts = objects.iter().map(|it| serde_yaml::to_string(it).unwrap());
        project.write(
            "labelled/templates/all.yaml",
            texts.collect::<Vec<_>>().join("---\n"),
        );
        project.write("labelled/Chart.yaml", CHART);
        let (program, arguments) = if self.uses_helm {
            ("helm", helm)
        } else {
            ("kubectl", kubectl)
        };
        project.program(program, arguments).run().succeeds();
    }
}

const CHART: &str = "apiVersion: v2\nname: app\nversion: 1.0.0\n";

fn write_objects(project: &Project, file: &str) {
    let pod = "metadata: {labels: {app: db}}, spec: {restartPolicy: @, containers: [{name: main, image: db}]}";
    let claim = "{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
    let set = format!(
        "spec: {{replicas: 0, selector: {{matchLabels: {{app: db}}}}, template: {{{}}}, volumeClaimTemplates: [{claim}]}}",
        pod.replace('@', "Always")
    );
    let nightly = format!(
        "spec: {{suspend: true, schedule: 0 0 1 1 *, jobTemplate: {{spec: {{template: {{{}}}}}}}}}",
        pod.replace('@', "Never")
    );
    let objects = [
        config_map("settings"),
        service("web", 80),
        deployment("web", "minReadySeconds: 1,", ""),
        object("apps/v1", "StatefulSet", "db", &set),
        object("batch/v1", "CronJob", "nightly", &nightly),
        job("migrate", "up"),
    ];
    let plain = |text: &String| {
        let mut value: serde_yaml::Value = serde_yaml::from_str(text).unwrap();
        value.apply_merge().unwrap();
        serde_yaml::to_string(&value).unwrap()
    };
    project.write(file, objects.each_ref().map(plain).join("---\n"));
}

/// The uid and the pod template of each object but devloop's record.
fn identities(project: &Project) -> BTreeMap<String, [Value; 2]> {
    let objects = project.list(&format!("{KINDS} -l !devloop.dev/inventory"));
    let declared = objects
        .iter()
        .filter(|it| it["metadata"]["name"] != "kube-root-ca.crt");
    let entry = |object: &Value| {
        let (metadata, spec) = (&object["metadata"], &object["spec"]);
        let name = format!("{}/{}", object["kind"], metadata["name"]);
        (
            name,
            [
                metadata["uid"].clone(),
                json!([spec["template"], spec["jobTemplate"]]),
            ],
        )
    };
    declared.map(entry).collect()
}

fn moves_over_and_back(skaffold: &Skaffold, file: &str) {
    let project = skaffold.project;
    skaffold.run();
    eventually("the ReplicaSet", || project.list("replicasets").len() == 1);
    let before = identities(project);
    let run_id =
        || project.field("deployment/web", "/spec/template/metadata/labels")[RUN_ID].clone();
    let first_id = run_id();
    assert!(first_id.is_string());

    project.devloop(&format!("{RUN} --adopt")).succeeds();
    assert_eq!(identities(project), before);
    project.devloop("diff").succeeds();
    project.edit(file, "minReadySeconds: 1", "revisionHistoryLimit: 5");
    project.devloop(RUN).succeeds();
    assert_eq!(
        project.field("deployment/web", "/spec/minReadySeconds"),
        Value::Null
    );
    assert_eq!(identities(project), before);

    project.edit(file, "colour: red", "colour: blue");
    skaffold.run();
    assert_eq!(project.field("configmap/settings", "/data/colour"), "blue");
    assert_ne!(run_id(), first_id);
    eventually("Skaffold's rollout", || {
        project.list("replicasets").len() == 2
    });
    let after = identities(project);
    assert!(before.iter().all(|(name, [uid, _])| after[name][0] == *uid));

    project.devloop(RUN).succeeds();
    assert_eq!(identities(project), after);
    project.devloop("delete").succeeds();
    assert_is_empty(project);

    project.devloop(RUN).succeeds();
    let job = project.field("job/migrate", "/metadata/uid");
    skaffold.run();
    assert_eq!(project.field("job/migrate", "/metadata/uid"), job);
    skaffold.delete();
    project.devloop("delete").succeeds();
    assert_is_empty(project);
}

fn assert_is_empty(project: &Project) {
    eventually("everything to go", || identities(project).is_empty());
    assert_eq!(project.list("configmaps -l devloop.dev/inventory").len(), 0);
    assert_eq!(project.list("secrets").len(), 0);
}

#[test]
fn plain_manifests_move_over_and_back() {
    let project = Project::with_cluster();
    write_objects(&project, "app.yaml");
    moves_over_and_back(
        &Skaffold::new(&project, "manifests: {rawYaml: [app.yaml]}"),
        "app.yaml",
    );
}

#[test]
fn a_kustomization_moves_over_and_back() {
    let project = Project::with_cluster();
    write_objects(&project, "base/app.yaml");
    let kustomization = "resources: [app.yaml]\ncommonAnnotations: {team: blue}\n";
    project.write("base/kustomization.yaml", kustomization);
    let skaffold = Skaffold::new(&project, "manifests: {kustomize: {paths: [base]}}");
    moves_over_and_back(&skaffold, "base/app.yaml");
}

const RELEASE: &str = "deploy: {helm: {releases: [{name: app, chartPath: app}]}}";

#[test]
fn a_release_moves_over_and_back() {
    for uses_helm_3 in [false, true] {
        let mut project = Project::with_cluster();
        if uses_helm_3 {
            project.use_helm_3();
        }
        project.write("app/Chart.yaml", CHART);
        write_objects(&project, "app/templates/all.yaml");
        moves_over_and_back(&Skaffold::new(&project, RELEASE), "app/templates/all.yaml");
    }
}

#[test]
fn adopting_a_release_runs_no_hook_and_keeps_its_random_values() {
    for applier in ["devloop", "helm"] {
        let project = Project::with_cluster();
        project.write("app/Chart.yaml", CHART);
        write_objects(&project, "app/templates/all.yaml");
        let made = |name: &str| {
            format!(
                "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata:\n  word: x{{{{randAlpha 16}}}}\n"
            )
        };
        project.write("app/templates/random.yaml", made("random"));
        let hook = made("hook, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}");
        project.write("app/templates/hook.yaml", hook);
        Skaffold::new(&project, RELEASE).run();
        let state =
            || ["random", "hook"].map(|name| project.field(&format!("configmap/{name}"), "/data"));
        let before = state();
        for flag in ["--adopt", ""] {
            let run = format!("{RUN} --helm-apply-with {applier} {flag}");
            project.devloop(&run).succeeds().never_says("upgrad");
        }
        assert_eq!(state(), before);
        assert_eq!(project.list("secrets -l owner=helm").len(), 1);
        project.devloop("delete").succeeds();
        assert_is_empty(&project);
    }
}

/// Skaffold 1 labelled a Job's pods too, and a `resourceSelector` can put the run id anywhere.
#[test]
fn a_run_id_in_a_field_that_cannot_change_stays() {
    let project = Project::with_cluster();
    write_objects(&project, "app.yaml");
    Skaffold::new(&project, "manifests: {rawYaml: [app.yaml]}");
    let mut objects = project.devloop("render").succeeds().documents();
    objects[2]["spec"]["selector"]["matchLabels"][RUN_ID] = json!("old");
    for (index, place) in [
        (2, "/spec/template"),
        (3, "/spec/volumeClaimTemplates/0"),
        (5, "/spec/template"),
    ] {
        objects[index].pointer_mut(place).unwrap()["metadata"]["labels"][RUN_ID] = json!("old");
    }
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    project.write("old.json", list.to_string());
    project.kubectl("apply -f old.json").succeeds();
    eventually("the ReplicaSet", || project.list("replicasets").len() == 1);
    let before = identities(&project);
    project.devloop("diff").never_says("replace");
    project
        .devloop(&format!("{RUN} --adopt --force"))
        .succeeds();
    assert_eq!(identities(&project), before);
}
