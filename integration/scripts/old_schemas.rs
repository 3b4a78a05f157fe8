//! Errors about a config in an old schema use that schema's words.

use super::*;

#[test]
fn a_bad_patch_is_quoted_as_it_was_written() {
    let project = Project::new();
    #[rustfmt::skip]
    let cases = [
        ("{helm: {releases: []}}", "/deploy/kubectl/manifests/-", "the config has no `/deploy/kubectl/manifests`"),
        ("{kubectl: {manifests: [a]}}", "/deploy/kubectl/manifests/4", "`/deploy/kubectl/manifests` has no item `4`"),
        ("{kubectl: {}}", "/deploy/helm/releases/-", "the config has no `/deploy/helm`"),
        ("{helm: {releases: []}}", "/deploy/helm/releases/0/name", "`/deploy/helm/releases` has no item `0`"),
        ("{kubectl: {}}", "/deploy/kustomize/paths/-", "the config has no `/deploy/kustomize`"),
    ];
    for (deploy, path, cause) in cases {
        let patch = format!("{{op: add, path: {path}, value: b}}");
        let body = format!("deploy: {deploy}\nprofiles: [{{name: p, patches: [{patch}]}}]");
        configure_in(&project, "v2beta20", &body);
        project
            .devloop("render -p p")
            .exits(1)
            .says(&format!("cannot patch `{path}`: {cause}"))
            .never_says("`/manifests");
    }
}

#[test]
fn patches_append_to_lists_that_are_written_empty() {
    let project = Project::new();
    configure_in(
        &project,
        "v2alpha1",
        "
        deploy: {kubectl: {manifests: []}, helm: {releases: []}}
        profiles:
          - name: p
            patches:
              - {op: add, path: /deploy/kubectl/manifests/-, value: web.yaml}
              - {op: add, path: /deploy/helm/releases/-, value: {name: store, chartPath: store}}
        ",
    );
    let run = project.devloop("diagnose --yaml-only -p p").succeeds();
    let config = &run.documents()[0];
    assert_eq!(config["deploy"]["helm"]["releases"][0]["name"], "store");
    let file = project.path("web.yaml");
    assert_eq!(config["manifests"]["rawYaml"][0], file.to_str().unwrap());
}

#[test]
fn a_renamed_field_is_called_by_its_old_name() {
    let project = Project::new();
    #[rustfmt::skip]
    let cases = [
        ("v2beta20", "deploy: {kubectl: {manifests: {a: b}}}", "`manifests` must be a list"),
        ("v2beta20", "deploy:\n  kubectl:\n    manifests:\n      a: b", "`manifests` must be a list"),
        ("v1alpha3", "build: {artifacts: [{imageName: a, workspace: [b]}]}", "`workspace` must be"),
        ("v2beta1", "build: {artifacts: [{image: a, buildpack: {size: 1}}]}", "`size` in `buildpack`"),
    ];
    for (version, body, message) in cases {
        configure_in(&project, version, body);
        project.devloop("render").exits(1).says(message);
    }
}
