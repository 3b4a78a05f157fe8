//! `explain`.

use super::fixtures::{chart, config_map, configure, deployment, secret};
use crate::support::Project;

fn plain() -> Project {
    let project = Project::new();
    configure(&project, "manifests:\n  rawYaml:\n  - k8s");
    let web = deployment("web", "web:old # from-param: web:${tag}");
    project.write(
        "k8s/all.yaml",
        [config_map("settings", "x"), web].join("---\n"),
    );
    project
}

#[test]
fn a_field_is_followed_from_its_line_through_each_substitution() {
    let asked = "explain deploy/web spec.template.spec.containers[0].image --set tag=set -i web:built -l a=b";
    let expected = "Deployment/web
  declared at k8s/all.yaml:8:1
  listed at skaffold.yaml:5:5

spec.template.spec.containers[name=web].image
  declared (k8s/all.yaml:22:16)
    web:old
  --set
    web:set
  built image
    web:built
";
    assert_eq!(plain().devloop(asked).succeeds().stdout, expected);
}

#[test]
fn with_no_field_each_step_lists_what_it_changed() {
    let told = plain()
        .devloop("explain Deployment.apps/web -i web:1 -l a=b")
        .succeeds();
    told.says_in_order(&[
        "built image\n  spec.template.spec.containers[name=web].image: web:1\n",
        "--label\n",
        "  spec.template.metadata.labels.a: b\n",
    ]);
}

#[test]
fn a_profile_that_changes_the_field_is_named() {
    let project = Project::new();
    chart(&project, "app");
    configure(
        &project,
        "
        deploy: {helm: {releases: [{name: app, chartPath: app}]}}
        profiles:
        - name: idle
          patches: [{op: add, path: /deploy/helm/releases/0/wait, value: true}]
        - name: loud
          patches: [{op: add, path: /deploy/helm/releases/0/setValues, value: {word: LOUD}}]
        ",
    );
    let told = project
        .devloop("explain cm/app data.key -p idle,loud")
        .succeeds()
        .never_says("idle");
    told.says("declared at app/templates/settings.yaml")
        .says("rendered for release app\n")
        .says(
            "by profile\n  no profile\n    plain\n  profile loud (skaffold.yaml:7:9)\n    LOUD\n",
        );
}

#[test]
fn a_secrets_change_shows_but_not_its_value() {
    let project = plain();
    project.write(
        "k8s/secret.yaml",
        secret("login", "hunter2 # from-param: ${word}"),
    );
    for field in ["", ".", "stringData", "stringData.word"] {
        let told = project.devloop(&format!("explain secret/login {field} --set word=hunter3"));
        told.succeeds()
            .says("--set")
            .says("***")
            .never_says("hunter");
    }
}

#[test]
fn an_unknown_object_or_field_names_what_exists() {
    let project = plain();
    let cases = [
        ("deployment/wbe", "of that kind it has web"),
        ("service/web", "its kinds are ConfigMap, Deployment"),
        (
            "deployment/web spec.replica",
            "it has replicas, selector, template",
        ),
        ("web", "expected KIND/NAME"),
    ];
    for (asked, message) in cases {
        project
            .devloop(&format!("explain {asked}"))
            .fails()
            .says(message);
    }
}

#[test]
fn patches_and_transformers_come_in_the_order_in_which_they_ran() {
    let project = Project::new();
    configure(&project, "manifests: {kustomize: {paths: [prod]}}");
    project.write("base/kustomization.yaml", "resources: [web.yaml]");
    project.write("base/web.yaml", deployment("web", "web:base"));
    project.write("prod/first.yaml", deployment("web", "web:merged"));
    project.write(
        "prod/kustomization.yaml",
        "
        resources: [../base]
        namePrefix: prod-
        images:
        - {name: web, newTag: last}
        patches:
        - target: {kind: Deployment}
          patch: '[{op: replace, path: /spec/template/spec/containers/0/image, value: web:patched}]'
        patchesStrategicMerge: [first.yaml]
        ",
    );
    let told = project
        .devloop("explain deployment/web spec.template.spec.containers.web.image")
        .succeeds();
    told.says_in_order(&[
        "Deployment/prod-web\n",
        "declared (base/web.yaml:15:16)\n    web:base\n",
        "patchesStrategicMerge (prod/",
        "    web:merged\n",
        "patches (prod/kustomization.yaml:",
        "    web:patched\n",
        "images (prod/kustomization.yaml:4:",
        "    web:last\n",
    ]);
}
