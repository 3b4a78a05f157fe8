//! What users and their scripts see: the text, the JSON events and the exit code of each command.
//!
//! After an intended change, run these tests with `DEVLOOP_TEST_RECORD=1` and read the diff.

mod transcript;

use crate::support::{Docker, Project};
use transcript::compare;

const SETTINGS: &str = "
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings}
    data: {colour: red}
    ";

const SERVICE: &str = "
    apiVersion: v1
    kind: Service
    metadata: {name: web}
    spec:
      ports: [{port: 80}]
    ";

fn shop() -> Project {
    let project = Project::with_cluster();
    configure(&project, "manifests: {rawYaml: [k8s/*.yaml]}")
        .write("k8s/settings.yaml", SETTINGS)
        .write("k8s/web.yaml", SERVICE);
    project
}

fn configure<'a>(project: &'a Project, sections: &str) -> &'a Project {
    let header = "apiVersion: devloop/v1\nkind: Config\nmetadata: {name: shop, projectId: @ID@}";
    project.write("devloop.yaml", format!("{header}\n{sections}\n"))
}

#[test]
fn run_twice_then_prune_and_delete() {
    compare("run", |transcript| {
        let project = shop();
        transcript.run(&project, "run");
        transcript.run(&project, "run");
        project.edit("k8s/settings.yaml", "red", "green");
        project.remove("k8s/web.yaml");
        transcript.run(&project, "run");
        transcript.run(&project, "delete");
        transcript.run(&project, "delete");
    });
}

#[test]
fn diff_before_and_after_a_deploy() {
    compare("diff", |transcript| {
        let project = shop();
        transcript.run(&project, "diff");
        project.devloop("run").succeeds();
        transcript.run(&project, "diff");
        project.edit("k8s/settings.yaml", "red", "green");
        project.remove("k8s/web.yaml");
        transcript.run(&project, "diff");
        transcript.run(&project, "diff --output json");
    });
}

#[test]
fn plan_with_and_without_a_missing_kind() {
    compare("plan", |transcript| {
        let project = shop();
        project.write(
            "k8s/zone.yaml",
            "apiVersion: v1\nkind: Namespace\nmetadata: {name: zone}\n",
        );
        transcript.run(&project, "plan");
        project.write(
            "k8s/kettle.yaml",
            "apiVersion: example.com/v1\nkind: Kettle\nmetadata: {name: tea}\n",
        );
        transcript.run(&project, "plan");
    });
}

#[test]
#[ignore = "needs Docker"]
fn a_build_is_made_then_cached_then_fails() {
    compare("build", |transcript| {
        let mut project = Project::new();
        let _docker = Docker::for_project(&mut project);
        let artifact = "{image: @ID@, custom: {buildCommand: sh build.sh}}";
        configure(&project, &format!("build: {{artifacts: [{artifact}]}}"));
        project.write("Dockerfile", "FROM scratch\nLABEL id=@ID@\n");
        project.write(
            "build.sh",
            "echo compiling\ndocker build -q -t $IMAGE . >/dev/null 2>&1\n",
        );
        transcript.run(&project, "build --push=false -t v1");
        transcript.run(&project, "build --push=false -t v1");
        transcript.run(&project, "build --push=false -t v1 --quiet");
        project.write("build.sh", "echo 'main.c:1: no such type'\nexit 3\n");
        transcript.run(&project, "build --push=false -t v1");
    });
}

#[test]
fn a_rollout_fails() {
    compare("rollout", |transcript| {
        let project = Project::with_cluster();
        configure(&project, "manifests: {rawYaml: [app.yaml]}");
        // With no status subresource, the manifest itself can say what a controller would.
        project.write(
            "app.yaml",
            "
            apiVersion: apiextensions.k8s.io/v1
            kind: CustomResourceDefinition
            metadata: {name: widgets.@ID@.example.com}
            spec:
              group: @ID@.example.com
              scope: Namespaced
              names: {kind: Widget, plural: widgets}
              versions:
                - name: v1
                  served: true
                  storage: true
                  schema:
                    openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
            ---
            apiVersion: @ID@.example.com/v1
            kind: Widget
            metadata: {name: a}
            status:
              conditions: [{type: Stalled, status: 'True', message: out of parts}]
            ",
        );
        transcript.run(&project, "run");
    });
}

#[test]
fn a_manifest_is_broken_or_refused() {
    compare("broken", |transcript| {
        let project = shop();
        project.edit("k8s/web.yaml", "80}]", "80}");
        transcript.run(&project, "run");
        transcript.run(&project, "diff");
        project.write("k8s/web.yaml", SERVICE.replace("80", "70000"));
        transcript.run(&project, "run");
    });
}

#[test]
fn usage_errors() {
    compare("usage", |transcript| {
        let project = Project::new();
        transcript.run(&project, "rnu");
        transcript.run(&project, "run --no-such-flag");
        transcript.run(&project, "dev --trigger sometimes");
        transcript.run(&project, "render");
        configure(&project, "manifests: {rawYml: [app.yaml]}");
        transcript.run(&project, "render");
        configure(&project, "");
        transcript.run(&project, "render -p staging");
    });
}

#[test]
fn a_short_dev_session() {
    compare("dev", |transcript| {
        let project = shop();
        let mut dev = transcript.start(&project, "dev");
        transcript.wait_until_idle(&mut dev);
        for (from, to) in [("red}", "green}"), ("green}", "green"), ("green", "blue}")] {
            // On a busy machine, the several events of a write in place can count as two saves.
            let (file, new) = ("k8s/settings.yaml", project.home.join("new"));
            fs_err::write(&new, project.read(file).replace(from, to)).unwrap();
            fs_err::rename(new, project.path(file)).unwrap();
            transcript.wait_until_idle(&mut dev);
        }
        project.remove("k8s/web.yaml");
        transcript.wait_until_idle(&mut dev);
        transcript.record(&project, "dev", &dev.stop());
    });
}
