//! Bad configs: each error names the place in the file as it was written.

use super::*;

#[test]
fn a_fault_names_its_place_and_the_nearest_right_name() {
    #[rustfmt::skip]
    let cases = [
        ("v4beta14", "build:\n  artifcts: []", "", "4:3: unknown field `artifcts` in `build`", "did you mean `artifacts`?"),
        ("v4beta14", "build:\n  local:\n    push: maybe", "", "5:11: `push` must be true or false, not `maybe`", ""),
        ("v4beta14", "manifests:\n  rawYaml: a.yaml", "", "4:12: `rawYaml` must be a list", "`- `"),
        ("v4beta14", "deploy:\n  logs: {prefix: containr}", "", "4:18: `prefix` must be one of", "did you mean `container`?"),
        ("v4beta14", "deploy:\n  kubectl:\n    manifests: []", "", "5:5: unknown field `manifests`", "became `manifests.rawYaml`"),
        ("v4beta14", "deploy:\n  applyMode: batch", "", "4:3: unknown field `applyMode`", "devloop fix -o devloop.yaml"),
        ("v4beta14", "build:\n  artifacts:\n  - context: a", "", "5:5: `image` is missing", ""),
        ("v4beta14", "build:\n  artifacts:\n  - {image: a, ko: {}, jib: {}}", "", "5:24: `jib` cannot be used together with `ko`", ""),
        ("v4beta14", "build:\n  artifacts: [image: a, image: a]", "", "4:32: the image `a` is defined twice", "skaffold.yaml:4:22"),
        ("v4beta14", "manifests:\n  rawYaml: ['{{uper .A}}']", "", "4:13: broken template", "did you mean `upper`?"),
        ("v4beta14", "requires:\n- path: gone", "", "4:9: the config gone does not exist", ""),
        ("v4beta14", "a: [", "", "not valid YAML", ""),
        ("v4beta41", "", "", "1:13: unknown apiVersion", "did you mean"),
        ("v1alpha2", "deploy:\n  kustomize:\n    kustomizePath: [a]", "", "5:20: `kustomizePath` must be text", ""),
        ("v2beta29", "deploy:\n  kustomize:\n    pahts: [a]", "", "5:5: unknown field `pahts`", "did you mean `paths`?"),
        ("v2beta29", "deploy: {kubectl: {manifests: [a]}}\nprofiles:\n- name: p\n  patches:\n  - path: /deploy/kubectl/manifests/0\n    value: [b]", "-p p", "8:12: `rawYaml` must be text", ""),
        ("v4beta14", "build: {artifacts: []}\nprofiles:\n- name: p\n  patches:\n  - {op: remove, path: /build/artefacts}", "-p p", "7:24: cannot patch `/build/artefacts`", "did you mean `artifacts`?"),
        ("v4beta14", "profiles: [name: production]", "-p prodution", "there is no profile `prodution`", "did you mean `production`?"),
    ];
    for (version, body, flags, message, hint) in cases {
        let project = project_with(&module_in(&format!("skaffold/{version}"), body));
        project
            .devloop(&format!("diagnose {flags}"))
            .exits(1)
            .says(message)
            .says(hint);
    }
}

#[test]
fn a_field_that_a_patch_misspells_is_a_warning_in_skaffolds_schema_only() {
    let body = "profiles:\n- name: p\n  patches:\n  - {op: add, path: /build/platfroms, value: []}";
    for (version, code) in [(NEWEST, 0), ("devloop/v1", 1)] {
        let run = project_with(&module_in(version, body)).devloop("diagnose -p p");
        run.exits(code)
            .says("skaffold.yaml:6:21: unknown field `platfroms`")
            .says("did you mean `platforms`?");
    }
}

#[test]
fn patches_cannot_fill_memory() {
    let double = "  - {op: copy, from: /build/platforms, path: /build/platforms/-}\n".repeat(60);
    let project = project_with(&module(&format!(
        "build: {{platforms: [a]}}\nprofiles:\n- name: p\n  patches:\n{double}"
    )));
    project
        .devloop("diagnose -p p")
        .exits(1)
        .says("this patch grows the config past");
}

#[test]
fn a_missing_section_stops_only_a_command_that_needs_it() {
    let project = project_with(&module(
        "manifests: {rawYaml: [a.yaml]}\ndeploy:\n  cloudrun: {region: here}",
    ));
    write_objects(&project, &["a"]);
    assert_eq!(rendered(&project, ""), ["a"]);
    project
        .devloop("diagnose")
        .succeeds()
        .says("gcloud run services replace");
    project
        .devloop("run")
        .exits(1)
        .says("skaffold.yaml:5:13: devloop does not implement `deploy.cloudrun`");
}

#[test]
fn without_a_config_the_way_to_one_is_shown() {
    Project::new()
        .devloop("render")
        .exits(1)
        .says("devloop init");
}

#[test]
fn a_field_without_effect_is_named() {
    let project = project_with(&module(
        "manifests: {output: out}\ndeploy: {kubectl: {remoteManifests: [a]}}",
    ));
    let run = project.devloop("diagnose").succeeds();
    run.says("3:21: `manifests.output` has no effect")
        .says("4:37: `deploy.kubectl.remoteManifests` has no effect");
}
