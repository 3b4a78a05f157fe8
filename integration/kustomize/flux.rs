//! Flux Kustomizations. Flux itself does not run here: what is expected follows its documentation
//! and source, and the real kustomize checks the part that is kustomize's.

use serde_json::json;

use super::{add, project};
use crate::support::Project;

const RENDER: &str = "render --offline --flux flux.yaml --flux-root .";
const POD: &str = "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec:\n  containers: [{name: web, image: 'app:1'}]";

fn flux(spec: &str) -> String {
    let spec = spec.replace('\n', "\n  ");
    format!(
        "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {{name: app, namespace: flux-system}}\nspec:\n  path: ./app\n  {spec}"
    )
}

fn config_map(name: &str, data: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata:\n  {data}")
}

#[test]
fn a_plain_folder_gives_its_files_and_its_kustomizations_in_order() {
    let files = [
        ("app/b.yml", "b"),
        ("app/a/deep/x.yaml", "a"),
        ("app/c/listed.yaml", "c"),
        ("app/c/unlisted.yaml", "no"),
        ("app/d.json", "no"),
        ("app/.github/e.yaml", "no"),
        ("app/f.skip.yaml", "no"),
    ];
    let project = project(
        "== app/c/kustomization.yaml\nresources: [listed.yaml]\n== .sourceignore\n*.skip.yaml",
    );
    for (path, name) in files {
        project.write(path, config_map(name, "a: b"));
    }
    project.write("flux.yaml", flux("prune: true"));
    let objects = project.devloop(RENDER).succeeds().documents();
    let names: Vec<_> = objects
        .iter()
        .map(|object| &object["metadata"]["name"])
        .collect();
    assert_eq!(names, ["a", "b", "c"]);
}

#[test]
fn its_settings_join_those_of_the_kustomization() {
    let spec = "targetNamespace: ns
namePrefix: flux-
images: [{name: app, newTag: '2'}]
components: [../part, ../missing]
ignoreMissingComponents: true
commonMetadata: {labels: {team: a}, annotations: {note: b}}
patches:
- target: {kind: Pod}
  patch: '[{\"op\": \"add\", \"path\": \"/spec/hostname\", \"value\": \"flux\"}]'";
    let project = project(&format!(
        "== flux.yaml
{}
== app/kustomization.yaml
resources: [../pod.yaml]
namePrefix: own-
nameSuffix: -own
images: [{{name: app, newName: renamed, digest: 'sha256:ab'}}]
== part/kustomization.yaml
kind: Component
patches: [{{patch: '{{apiVersion: v1, kind: Pod, metadata: {{name: web}}, spec: {{hostname: part, subdomain: part}}}}'}}]
== pod.yaml
{POD}",
        flux(spec)
    ));
    let expected = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "flux-web-own", "namespace": "ns", "labels": {"team": "a"}, "annotations": {"note": "b"}},
        "spec": {"containers": [{"name": "web", "image": "renamed:2"}], "hostname": "flux", "subdomain": "part"},
    });
    let before = project.read("app/kustomization.yaml");
    for renderer in ["native", "binary"] {
        let run = project
            .devloop(&format!("{RENDER} --kustomize-renderer {renderer}"))
            .succeeds();
        assert_eq!(run.documents(), std::slice::from_ref(&expected));
    }
    assert_eq!(project.read("app/kustomization.yaml"), before);
    project
        .devloop("kustomize --compare --flux flux.yaml --flux-root .")
        .exits(0);
}

#[test]
fn variables_come_from_the_project_and_local_patches_go_last() {
    let spec = "postBuild:
  substitute: {A: inline}
  substituteFrom:
  - {kind: Secret, name: secret}
  - {kind: ConfigMap, name: absent, optional: true}";
    let project = project(&format!(
        "== devloop.yaml
apiVersion: devloop/v1
kind: Config
manifests:
  rawYaml: [secret.yaml]
  flux: [{{file: flux.yaml, root: ., patches: [local.yaml]}}]
== secret.yaml
{{apiVersion: v1, kind: Secret, metadata: {{name: secret, namespace: flux-system}}, data: {{A: bG9zZXM=, COUNT: Mw==}}}}
== flux.yaml
{}
== app/a.yaml
{}
---
{{apiVersion: v1, kind: ConfigMap, metadata: {{name: raw, annotations: {{kustomize.toolkit.fluxcd.io/substitute: disabled}}}}, data: {{a: '${{A}}'}}}}
---
{POD}
  priority: ${{COUNT}}
---
{}
== local.yaml
{}
---
{{apiVersion: v1, kind: ConfigMap, metadata: {{name: gone}}, $patch: delete}}
---
target: {{kind: Pod}}
patch: '- {{op: remove, path: /spec/containers}}'",
        flux(spec),
        config_map("filled", "a: ${A} ${B:=default} $A $${A} (${UNSET})\n  b: ${A}"),
        config_map("gone", "a: b"),
        config_map("filled", "b: local ${A}"),
    ));
    let objects = project
        .devloop("render --offline")
        .succeeds()
        .says("`${UNSET}` is not set")
        .documents();
    assert_eq!(objects.len(), 4);
    assert_eq!(
        objects[1]["data"],
        json!({"a": "inline default $A ${A} ()", "b": "local ${A}"})
    );
    assert_eq!(objects[2]["data"]["a"], "${A}");
    assert_eq!(objects[3]["spec"], json!({"priority": 3}));
}

#[test]
fn variables_come_from_the_cluster() {
    let project = Project::with_cluster();
    let kustomization = flux("postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}")
        .replace("flux-system", "@ID@");
    add(
        &project,
        &format!(
            "== flux.yaml\n{kustomization}\n== app/a.yaml\n{}",
            config_map("a", "a: ${A}")
        ),
    );
    let render = "render --flux flux.yaml --flux-root .";
    project
        .devloop(render)
        .exits(1)
        .says("flux.yaml:6:")
        .says("cannot find ConfigMap/vars");
    project
        .kubectl("create configmap vars --from-literal A=live")
        .succeeds();
    project.devloop(render).succeeds().says("a: live");
}

#[test]
fn an_encrypted_object_is_left_out_unless_a_local_patch_stands_in() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}";
    let project = project(&format!(
        "== flux.yaml\n{}\n== app/s.yaml\n{secret}\nstringData: {{a: ENC}}\nsops: {{mac: ENC}}\n== local.yaml\n{secret}\nstringData: {{a: local}}\nsops: null",
        flux("decryption: {provider: sops}")
    ));
    project
        .devloop(RENDER)
        .succeeds()
        .says("Secret/s is left out")
        .never_says("ENC");
    project
        .devloop(&format!("{RENDER} --flux-patch local.yaml"))
        .succeeds()
        .says("a: local")
        .never_says("left out");
}

#[test]
fn bad_input_says_what_there_is() {
    let two = format!(
        "{}\n---\n{}",
        flux("prune: true"),
        flux("patchs: []").replace("name: app", "name: other")
    );
    let project = project(&format!(
        "== repo/flux.yaml\n{two}\n== repo/app/kustomization.yaml\nresources: [../../pod.yaml]\n== pod.yaml\n{POD}"
    ));
    let render = |more: &str| {
        project
            .devloop(&format!("render --offline --flux repo/flux.yaml {more}"))
            .exits(1)
    };
    render("").says("several Flux Kustomizations: app, other");
    render("--flux-name third").says("it holds app, other");
    render("--flux-name app").says("no git repository");
    project.git("init -q repo");
    render("--flux-name other")
        .says("flux.yaml:13:3")
        .says("did you mean `patches`");
    render("--flux-name app").says("pod.yaml is outside repo");
}

#[test]
fn the_example_runs_locally_and_its_ci_step_shows_a_change() {
    let project = Project::with_cluster();
    project
        .copy_example("flux")
        .edit("clusters/staging/shop.yaml", "flux-shop", "@ID@");
    project
        .devloop("render --offline -p staging")
        .succeeds()
        .says("replicas: 2")
        .says("host: shop.staging.example.com");
    project.devloop("run --status-check=false").succeeds();
    assert_eq!(project.field("deployment/web", "/spec/replicas"), 1);
    assert!(!project.exists("ingress/web"));
    project.devloop("diff").exits(0);

    for step in ["init -q", "add .", "commit -qm first"] {
        project.git(step);
    }
    project.edit("clusters/staging/shop.yaml", "\"2\"", "\"5\"");
    let workflow: serde_json::Value = serde_yaml::from_str(&project.read("ci/diff.yaml")).unwrap();
    let step = workflow["jobs"]["diff"]["steps"][1]["run"]
        .as_str()
        .unwrap();
    let mut shell = project.program("sh", "-c");
    shell
        .arg(step.replacen("devloop", "\"$0\"", 1))
        .arg(&*crate::support::DEVLOOP);
    crate::support::Exec::run(
        shell
            .env("BASE", "HEAD")
            .env("GITHUB_STEP_SUMMARY", "summary.md"),
    )
    .succeeds();
    assert!(project.read("summary.md").contains("+  replicas: 5"));
    project
        .devloop("diff --base HEAD --flux clusters/staging/shop.yaml")
        .exits(1)
        .says("replicas: 5");
}
