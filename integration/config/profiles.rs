use super::*;
use crate::support::Exec;

/// Each profile adds the object of its name to `base`.
fn with_profiles(profiles: &[(&str, &str)]) -> Project {
    let mut body = "manifests: {rawYaml: [base.yaml]}\nprofiles:\n".to_owned();
    for (name, more) in profiles {
        body += &format!(
            "- {{name: {name}, patches: [{{op: add, path: /manifests/rawYaml/-, value: {name}.yaml}}], {more}}}\n"
        );
    }
    let project = project_with(&module(&body));
    write_objects(
        &project,
        &profiles
            .iter()
            .map(|(name, _)| *name)
            .chain(["base"])
            .collect::<Vec<_>>(),
    );
    project
}

#[test]
fn automatic_profiles_come_first_and_then_those_named_in_order() {
    let project = with_profiles(&[
        ("a", ""),
        ("b", ""),
        ("auto", "activation: [command: render]"),
    ]);
    assert_eq!(rendered(&project, "-p b,a"), ["base", "auto", "b", "a"]);
    assert_eq!(rendered(&project, "-p a -p -auto"), ["base", "a"]);
    assert_eq!(
        rendered(&project, "--profile-auto-activation=false"),
        ["base"]
    );
}

#[test]
fn activation_matches_unanchored_regexes() {
    let project = with_profiles(&[
        ("part", "activation: [env: STAGE=rod]"),
        ("negated", "activation: [env: 'STAGE=!^prod']"),
        ("unset", "activation: [env: NOTHING=]"),
        ("both", "activation: [{env: STAGE=prod, command: dev}]"),
        ("either", "activation: [env: STAGE=prod, command: dev]"),
        (
            "all",
            "requiresAllActivations: true, activation: [env: STAGE=prod, command: dev]",
        ),
        ("context", "activation: [kubeContext: kind-.*]"),
    ]);
    let contexts =
        "contexts: [{name: kind-a, context: {cluster: c, user: u}}]\ncurrent-context: kind-a";
    fs_err::write(project.kubeconfig(), contexts).unwrap();
    let run = project
        .command("render --offline")
        .env("STAGE", "production")
        .run();
    assert_eq!(names(run), ["base", "part", "unset", "either", "context"]);
    assert_eq!(
        rendered(&project, "--kube-context other"),
        ["base", "negated", "unset"]
    );
}

#[test]
fn an_overlay_replaces_lists_and_choices_but_keeps_the_rest() {
    let project = project_with(&module("
        build:
          artifacts: [image: a, image: b]
          tagPolicy: {sha256: {}}
          local: {push: false}
          insecureRegistries: [kept]
        deploy: {kubectl: {defaultNamespace: one}, statusCheckDeadlineSeconds: 5}
        profiles:
          - name: p
            build: {artifacts: [image: c], tagPolicy: {inputDigest: {}}, cluster: {}, insecureRegistries: []}
            deploy: {helm: {}, statusCheckDeadlineSeconds: 0}
    "));
    let config = effective(&project, "-p p");
    let (build, deploy) = (&config["build"], &config["deploy"]);
    assert_eq!(build["artifacts"].as_array().unwrap().len(), 1);
    assert_eq!(build["tagPolicy"], yaml("inputDigest: {}"));
    assert!(build["local"].is_null() && build["cluster"].is_object());
    assert_eq!(build["insecureRegistries"], yaml("[kept]"));
    assert!(deploy["helm"].is_object());
    assert_eq!(deploy["kubectl"]["defaultNamespace"], "one");
    assert_eq!(deploy["statusCheckDeadlineSeconds"], 5);
}

#[test]
fn patches_have_every_operation() {
    let project = project_with(&module("
        build: {artifacts: [{image: a, context: x}, {image: b, context: y}], platforms: [one, two, three]}
        profiles:
          - name: p
            patches:
              - {op: test, path: /build/platforms/0, value: one}
              - {op: remove, path: /build/platforms/1}
              - {op: add, path: /build/platforms/0, value: zero}
              - {path: /build/artifacts/image=b/context, value: z}
              - {op: copy, from: /build/platforms, path: /build/artifacts/0/platforms}
              - {op: move, from: /build/platforms, path: /build/insecureRegistries}
    "));
    let build = &effective(&project, "-p p")["build"];
    assert_eq!(
        build["artifacts"][0]["platforms"],
        yaml("[zero, one, three]")
    );
    assert_eq!(build["artifacts"][1]["context"], "z");
    assert_eq!(build["insecureRegistries"], yaml("[zero, one, three]"));
    assert!(build["platforms"].is_null());
}

#[test]
fn skaffold_env_feeds_flags_activation_and_templates_but_yields_to_the_environment() {
    let project = with_profiles(&[("flag", ""), ("auto", "activation: [env: MOOD=very good]")]);
    project.edit(
        "skaffold.yaml",
        "[base.yaml]",
        r#"['{{.FILE | default "none" | lower}}.yaml']"#,
    );
    project.write(
        "skaffold.env",
        "SKAFFOLD_PROFILE=flag\nMOOD=very good # a note\nFILE=BASE\n",
    );
    assert_eq!(rendered(&project, ""), ["base", "auto", "flag"]);
    assert_eq!(
        names(project.command("render --offline").env("MOOD", "bad").run()),
        ["base", "flag"]
    );
}

#[test]
fn a_patch_sees_helm_values_flattened() {
    let project = project_with(&module(
        "
        deploy: {helm: {releases: [{name: r, setValues: {image: {name: a, tag: old}}}]}}
        profiles:
          - name: p
            patches:
              - {op: add, path: /deploy/helm/releases/0/setValues/image, value: {pull: never}}
              - {path: /deploy/helm/releases/0/setValues/image.tag, value: new}
    ",
    ));
    let values = &effective(&project, "-p p")["deploy"]["helm"]["releases"][0]["setValues"];
    assert_eq!(
        *values,
        yaml("{image.name: a, image.tag: new, image.pull: never}")
    );
}
