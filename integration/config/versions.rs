//! Old schemas. Expected values are those that Skaffold's upgrades give.

use super::*;

#[test]
fn every_listed_version_loads() {
    let project = Project::new();
    let versions = project.devloop("schema list").succeeds().stdout;
    assert_eq!(versions.lines().count(), 73);
    let modules: Vec<_> = versions
        .lines()
        .map(|version| module_in(version, "deploy: {kubectl: {}}"))
        .collect();
    project.write("skaffold.yaml", modules.join("---\n"));
    assert_eq!(
        project
            .devloop("diagnose --yaml-only")
            .succeeds()
            .documents()
            .len(),
        73
    );
}

#[test]
fn old_fields_move_to_their_new_places() {
    #[rustfmt::skip]
    let cases = [
        ("v1alpha1", "build: {tagPolicy: sha256}", "/build/tagPolicy", "sha256: {}"),
        ("v1alpha1", "deploy: {kubectl: {manifests: [{paths: [a, b]}, {paths: [c]}]}}", "/manifests/rawYaml", "[a, b, c]"),
        ("v1alpha1", "build: {artifacts: [{imageName: a, workspace: w, dockerfilePath: D}]}", "/build/artifacts/0", "{image: a, context: w, docker: {dockerfile: D}}"),
        ("v1alpha2", "deploy: {helm: {releases: [{name: r, valuesFilePath: v}]}}", "/deploy/helm/releases/0/valuesFiles", "[v]"),
        ("v1alpha3", "build: {local: {skipPush: true}}", "/build/local/push", "false"),
        ("v1alpha3", "deploy: {kustomize: {kustomizePath: k}}", "/manifests/kustomize/paths", "[k]"),
        ("v1beta6", "build: {artifacts: [{image: a, docker: {target: t}}], kaniko: {namespace: ns}}", "/build/artifacts/0/kaniko/target", "t"),
        ("v1beta8", "build: {artifacts: [{image: a, plugin: {name: bazel, properties: {target: t}}}]}", "/build/artifacts/0/bazel", "target: t"),
        ("v1beta9", "build: {artifacts: [{image: a, sync: {'src/***/*.js': app}}]}", "/build/artifacts/0/sync/manual", "[{src: 'src/**/*.js', dest: app, strip: src/}]"),
        ("v1beta13", "build: {artifacts: [{image: a, jibMaven: {module: m, profile: p}}]}", "/build/artifacts/0/jib", "{project: m, args: [--activate-profiles, p], type: maven}"),
        ("v2beta4", "build: {artifacts: [{image: a, buildpack: {builder: b}}]}", "/build/artifacts/0/buildpacks/builder", "b"),
        ("v2beta8", "build: {artifacts: [{image: a, jib: {}, sync: {auto: {}}}]}", "/build/artifacts/0/sync/auto", "true"),
        ("v2beta12", "deploy: {helm: {releases: [{name: r, chartPath: s/c, remote: true}]}}", "/deploy/helm/releases/0/remoteChart", "s/c"),
        ("v2beta22", "build: {artifacts: [{image: a, docker: {secret: {id: s}}}]}", "/build/artifacts/0/docker/secrets", "[id: s]"),
        ("v2beta27", "build: {artifacts: [{image: a, ko: {platforms: [linux/arm64]}}]}", "/build/artifacts/0/platforms", "[linux/arm64]"),
        ("v2beta29", "deploy: {kustomize: {defaultNamespace: ns}}", "/deploy/kubectl/defaultNamespace", "ns"),
        ("v2beta3", "deploy: {helm: {releases: [{name: r, values: {i: my-app}}]}}", "/manifests/helm/releases/0/setValueTemplates", "i: '{{.IMAGE_FULLY_QUALIFIED_my_app}}'"),
        ("v2beta29", "deploy: {helm: {releases: [{name: r, artifactOverrides: {i: a}, imageStrategy: {helm: {}}}]}}", "/deploy/helm/releases/0/setValueTemplates", "{i.repository: '{{.IMAGE_REPO_a}}', i.tag: '{{.IMAGE_TAG_a}}@{{.IMAGE_DIGEST_a}}'}"),
        ("v1", "portForward: [{resourceType: pod, port: '80'}]", "/portForward/0/localPort", "80"),
        ("v3", "deploy: {kubectl: {remoteManifests: [deployment/a]}}", "/manifests/remoteManifests", "[manifest: deployment/a]"),
    ];
    for (version, body, pointer, expected) in cases {
        let config = effective(
            &project_with(&module_in(&format!("skaffold/{version}"), body)),
            "",
        );
        assert_eq!(
            config.pointer(pointer),
            Some(&yaml(expected)),
            "{version} {body}"
        );
    }
}

#[test]
fn profiles_and_their_patches_are_upgraded_too() {
    let body = "
        deploy:
          kubectl: {manifests: [a.yaml]}
          helm: {releases: [{name: r, artifactOverrides: {image: one}}]}
        profiles:
          - {name: overlay, deploy: {kubectl: {manifests: [b.yaml]}}}
          - name: patch
            patches:
              - {op: add, path: /deploy/kubectl/manifests/-, value: c.yaml}
              - {path: /deploy/helm/releases/0/artifactOverrides/image, value: two}
              - {path: /deploy/helm/releases/0/name, value: s}
    ";
    let config = effective(
        &project_with(&module_in("skaffold/v2beta29", body)),
        "-p overlay,patch",
    );
    assert_eq!(config["manifests"]["rawYaml"], yaml("[b.yaml, c.yaml]"));
    let release = yaml("{name: s, setValueTemplates: {image: '{{.IMAGE_FULLY_QUALIFIED_two}}'}}");
    assert_eq!(config["manifests"]["helm"]["releases"][0], release);
    assert_eq!(config["deploy"]["helm"]["releases"][0]["name"], "s");
}

#[test]
fn scalars_and_anchors_mean_what_they_mean_to_skaffold() {
    let body = "
        .shared: &shared {context: src}
        build:
          local: {push: yes}
          artifacts: [{<<: *shared, image: a, docker: {buildArgs: {GO: 1.10, INHERITED: }}}]
    ";
    let build = &effective(&project_with(&module(body)), "")["build"];
    assert_eq!(build["local"]["push"], true);
    assert_eq!(build["artifacts"][0]["context"], "src");
    assert_eq!(
        build["artifacts"][0]["docker"]["buildArgs"],
        yaml("{GO: '1.10', INHERITED: null}")
    );
}

#[test]
fn devloops_file_comes_first_and_skaffold_yml_last() {
    let project = Project::new();
    for (file, version) in [
        ("skaffold.yml", NEWEST),
        ("skaffold.yaml", NEWEST),
        ("devloop.yaml", "devloop/v1"),
    ] {
        project.write(
            file,
            module_in(version, &format!("metadata: {{name: {file}}}")),
        );
        assert_eq!(effective(&project, "")["metadata"]["name"], file);
    }
}

#[test]
fn a_lone_module_deploys_k8s_by_default() {
    let project = project_with(&module(""));
    write_objects(&project, &["k8s/b", "k8s/a", "other"]);
    assert_eq!(rendered(&project, ""), ["a", "b"]);
}
