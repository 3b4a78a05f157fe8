//! What goes to the kustomize binary, and the comparison with it.

use super::{native, project, real};
use crate::support::{Exec, find_tool};

const BASE: &str = "== base/kustomization.yaml
configMapGenerator: [{name: a, literals: [colour=red]}]
secretGenerator: [{name: s, literals: [password=hunter2]}]
generatorOptions: {disableNameSuffixHash: true}";

#[test]
fn a_remote_base_goes_to_kustomize_or_else_to_kubectl() {
    let project = project(BASE);
    project.git("init -q remote");
    project.write(
        "remote/kustomization.yaml",
        project.read("base/kustomization.yaml"),
    );
    project.git("-C remote add .");
    project.git("-C remote commit -qm first");
    std::os::unix::fs::symlink(project.path("remote"), project.home.join("remote")).unwrap();
    project.write(
        "app/kustomization.yaml",
        format!(
            "namePrefix: p-\nresources:\n- file://{}/remote?submodules=false",
            project.home.display()
        ),
    );
    let expected = real(&project, "app").succeeds().stdout;
    let run = project
        .devloop("kustomize app")
        .succeeds()
        .says("app/kustomization.yaml:3:3 uses a remote base");
    assert_eq!(run.stdout, expected);

    native(&project, "app")
        .exits(1)
        .says("neither `kustomize` nor `kubectl`");
    for program in ["kubectl", "git"] {
        std::os::unix::fs::symlink(find_tool(program).unwrap(), project.home.join(program))
            .unwrap();
    }
    let run = project
        .command("kustomize app")
        .env("PATH", &project.home)
        .run();
    assert_eq!(run.succeeds().stdout, expected);
}

#[test]
fn a_plugin_runs_only_with_the_flags_that_kustomize_asks_for() {
    let project = project(
        "== kustomization.yaml
generators: [plugin.yaml]
== plugin.yaml
apiVersion: example.com/v1
kind: Maker
metadata:
  name: maker
  annotations: {config.kubernetes.io/function: 'exec: {path: ./make}'}",
    );
    project.write_script("make", "#!/bin/sh\ncat >/dev/null\necho '{apiVersion: v1, kind: ConfigMap, metadata: {name: made}}'\n");
    project
        .devloop("kustomize")
        .exits(1)
        .says("uses the plugin Maker");
    project
        .devloop("kustomize --enable-alpha-plugins --enable-exec")
        .succeeds()
        .says("name: made");
}

#[test]
fn helm_charts_go_to_the_binary_with_the_configs_flags() {
    let project = project(
        "== devloop.yaml
{apiVersion: devloop/v1, kind: Config, manifests: {kustomize: {paths: [.], buildArgs: [--enable-helm]}}}
== kustomization.yaml
helmCharts: [{name: one, releaseName: release}]
== charts/one/Chart.yaml
{apiVersion: v2, name: one, version: 1.0.0}
== charts/one/values.yaml
== charts/one/templates/a.yaml
{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Release.Name }}'}}",
    );
    project
        .devloop("render")
        .succeeds()
        .says("uses `helmCharts`")
        .says("name: release");
}

#[test]
fn a_pinned_binary_can_render_everything_and_be_compared() {
    let project = project(&format!(
        "{BASE}
== devloop.yaml
apiVersion: devloop/v1
kind: Config
manifests:
  kustomize: {{paths: [base], binary: ./pinned}}"
    ));
    project.write_script("pinned", "#!/bin/sh\nexec kustomize \"$@\"\n");
    project
        .devloop("kustomize --compare")
        .exits(0)
        .says("agree on every object");

    // Stands for a release that renders differently.
    project.write_script(
        "pinned",
        "#!/bin/sh\nkustomize \"$@\" | sed 's/red/blue/; s/aHVudGVyMg==/b3RoZXI=/'\n",
    );
    let run = project.devloop("kustomize --compare").exits(1);
    let run = run.says_in_order(&[
        "ConfigMap/a",
        "-  colour: blue",
        "+  colour: red",
        "Secret/s",
        "in 2 places",
    ]);
    run.never_says("aHVudGVyMg").never_says("b3RoZXI");
    project.devloop("render").succeeds().says("colour: red");
    project
        .devloop("render --kustomize-renderer binary")
        .succeeds()
        .says("colour: blue");

    project.remove("pinned");
    project
        .devloop("kustomize --compare")
        .exits(2)
        .says("pinned");
}
