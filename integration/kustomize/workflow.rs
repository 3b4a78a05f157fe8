//! Kustomizations in `run`, `dev` and `explain`.

use super::{add, project};
use crate::support::{Project, eventually};

const CONFIG: &str = "apiVersion: devloop/v1\nkind: Config\nmanifests: {kustomize: {paths: [.]}}";

#[test]
fn an_edited_env_file_rolls_the_workload_and_prunes_the_old_config_map() {
    let project = Project::with_cluster();
    project.copy_example("kustomize");
    project
        .devloop("kustomize --compare -p production")
        .exits(0);
    let source = || {
        let pointer = "/spec/template/spec/containers/0/envFrom/0/configMapRef/name";
        format!(
            "configmap/{}",
            project
                .field("deployment/greeter", pointer)
                .as_str()
                .unwrap()
        )
    };
    let mut dev = project.start("dev --status-check=false");
    dev.wait_for("Watching for changes");
    project.devloop("diff").exits(0);
    for (file, from, to, key) in [
        ("overlays/dev/settings.env", "debug", "trace", "LOG_LEVEL"),
        ("base/kustomization.yaml", "Hello", "Welcome", "GREETING"),
    ] {
        let old = source();
        project.edit(file, from, to);
        eventually("the old ConfigMap is pruned", || !project.exists(&old));
        assert_eq!(project.field(&source(), &format!("/data/{key}")), to);
    }
    dev.stop();
}

#[test]
fn a_custom_kind_called_namespace_deploys_before_its_crd_is_listed() {
    for order in ["legacy", "fifo"] {
        let project = Project::with_cluster();
        add(
            &project,
            &format!(
                "== devloop.yaml
{CONFIG}
== kustomization.yaml
namespace: @ID@
resources: [a.yaml]
sortOptions: {{order: {order}}}
== a.yaml
{{apiVersion: @ID@.example.com/v1, kind: Namespace, metadata: {{name: bus}}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: namespaces.@ID@.example.com}}
spec:
  group: @ID@.example.com
  scope: Namespaced
  names: {{kind: Namespace, plural: namespaces}}
  versions: [{{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object}}}}}}]"
            ),
        );
        project.devloop("run").succeeds();
        assert!(project.exists("namespaces.@ID@.example.com/bus"));
        project.devloop("delete").succeeds();
    }
}

#[test]
fn explain_names_each_step_inside_a_kustomization() {
    let project = project(&format!(
        "== devloop.yaml
{CONFIG}
== kustomization.yaml
resources: [base]
namePrefix: p-
images:
- {{name: other, newTag: unused}}
- {{name: patched, newTag: last}}
== base/kustomization.yaml
resources: [pod.yaml]
patches: [{{path: patch.yaml}}]
== base/pod.yaml
{{apiVersion: v1, kind: Pod, metadata: {{name: web}}, spec: {{containers: [{{name: web, image: first}}]}}}}
== base/patch.yaml
{{apiVersion: v1, kind: Pod, metadata: {{name: web}}, spec: {{containers: [{{name: web, image: patched}}]}}}}"
    ));
    let run = project
        .devloop("explain Pod/p-web spec.containers[0].image")
        .succeeds()
        .never_says("namePrefix");
    run.says_in_order(&[
        "base/pod.yaml:1",
        "first",
        "base/patch.yaml:1",
        "kustomization.yaml:5",
        "patched:last",
    ]);
}
