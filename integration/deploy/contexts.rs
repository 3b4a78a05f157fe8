//! Which cluster a command goes to, and the guards against the wrong one.

use serde_json::json;

use crate::support::{Exec, Project, eventually};

const OTHER: &str = "configmap/two -n @ID@-other";

/// The current context is `dev`. `other` leads to the same server, and to another namespace.
fn two_contexts() -> Project {
    let project = Project::with_cluster();
    project.kubectl("create namespace @ID@-other").succeeds();
    project.edit_kubeconfig(|settings| {
        settings["contexts"][0]["name"] = json!("dev");
        settings["current-context"] = json!("dev");
        let mut other = settings["contexts"][0].clone();
        other["name"] = json!("other");
        other["context"]["namespace"] = json!(project.expand("@ID@-other"));
        settings["contexts"].as_array_mut().unwrap().push(other);
    });
    for name in ["one", "two"] {
        let text = format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{v: red}}}}"
        );
        project.write(&format!("{name}.yaml"), text);
    }
    project
}

/// A module that deploys `NAME.yaml`. `deploy` holds more fields of that section.
fn module(name: &str, deploy: &str) -> String {
    format!(
        "---\napiVersion: devloop/v1\nkind: Config\nmetadata: {{name: {name}}}\n\
         manifests: {{rawYaml: [{name}.yaml]}}\ndeploy: {{{deploy}}}\n"
    )
}

/// An artifact whose build only notes the context that it ran in, and then fails.
const BUILD: &str = "build: {tagPolicy: {sha256: {}}, artifacts: [{image: app, custom: \
    {buildCommand: 'kubectl config current-context >built; false', dependencies: {paths: [one.yaml]}}}]}\n";

#[test]
fn the_context_server_and_namespace_are_printed_once_before_any_build() {
    let project = two_contexts();
    let deploy = "kubectl: {defaultNamespace: @ID@-other}";
    project.write("devloop.yaml", module("one", deploy) + BUILD);
    let run = project.devloop("run").fails();
    let expected = project.expand("Context dev, namespace @ID@-other, server https://");
    assert!(run.stdout.starts_with(&expected), "{run}");

    project.write("devloop.yaml", module("one", deploy));
    let run = project.devloop("run").succeeds();
    assert_eq!(run.stdout.matches("Context ").count(), 1, "{run}");
}

#[test]
fn every_command_that_writes_pushes_or_deletes_refuses_another_context() {
    let project = two_contexts();
    project.write("devloop.yaml", module("one", "") + BUILD);
    let proxy = project.proxy();
    for command in [
        "run",
        "dev",
        "deploy -i app:1",
        "apply one.yaml",
        "delete",
        "delete -f missing.yaml --project-id shop",
        "build",
        "render --digest-source local",
    ] {
        let run = project.devloop(&format!(
            "{command} --allow-context de --allow-context 'e.*'"
        ));
        run.exits(1).says("the context `dev` is not allowed");
    }
    assert!(proxy.requests().is_empty());
    assert!(!project.path("built").exists());

    project.write("devloop.yaml", module("one", ""));
    let mut by_variable = project.command("run");
    let refused = by_variable.env("DEVLOOP_ALLOW_CONTEXT", "other").run();
    refused.fails().says("allows only `other`");
    project
        .devloop("run --allow-context '('")
        .fails()
        .says("not a regex");
    project
        .devloop("delete --dry-run --allow-context other")
        .succeeds();
    project
        .devloop("diff --allow-context other")
        .exits(1)
        .says("red");
    project
        .devloop("run --allow-context other --allow-context d.v")
        .succeeds();
    assert!(project.exists("configmap/one"));
}

#[test]
fn the_config_and_the_setting_must_both_allow_a_context_unless_the_flag_does() {
    let project = two_contexts();
    let first = module("one", "allowedContexts: [other]");
    project.write("devloop.yaml", first + &module("two", ""));
    project.devloop("run").fails().says("devloop.yaml:6:");
    // Leaving out the module that holds the list does not lift it.
    project
        .devloop("run -m two")
        .fails()
        .says("`dev` is not allowed");
    project.devloop("run --kube-context other").succeeds();

    project
        .devloop("config set --global allowed-contexts dev")
        .succeeds();
    project
        .devloop("config list --all")
        .succeeds()
        .says("- dev");
    let delete = "delete --kube-context other";
    project
        .devloop(delete)
        .fails()
        .says("the setting `allowed-contexts`");
    assert!(project.exists(OTHER));
    project
        .devloop(&format!("{delete} --allow-context other"))
        .succeeds();
    assert!(!project.exists(OTHER));
    project
        .devloop("config unset --global allowed-contexts")
        .succeeds();
    project.devloop(delete).succeeds();

    project.write("devloop.yaml", module("one", "allowedContexts: ['(']"));
    project
        .devloop("run")
        .fails()
        .says("devloop.yaml:6:")
        .says("not a regex");
}

#[test]
fn each_module_goes_to_its_own_context_and_lends_it_to_no_other() {
    let project = two_contexts();
    project.write(
        "devloop.yaml",
        module("two", "kubeContext: other") + &module("one", ""),
    );
    project
        .devloop("run --allow-context other")
        .fails()
        .says("`dev` is not allowed");
    assert!(
        !project.exists(OTHER),
        "one refused context stops all of them"
    );
    project
        .devloop("apply one.yaml")
        .fails()
        .says("more than one context");

    let order = [
        "Context other",
        "Context dev",
        "ConfigMap/two",
        "ConfigMap/one",
    ];
    project.devloop("run").succeeds().says_in_order(&order);
    assert!(project.exists("configmap/one") && project.exists(OTHER));
    assert!(!project.exists("configmap/two"));
    project.devloop("diff").succeeds();

    project
        .edit("one.yaml", "red", "green")
        .edit("two.yaml", "red", "blue");
    project.devloop("diff").exits(1).says("green").says("blue");
    project.devloop("deploy").succeeds();
    assert_eq!(project.field(OTHER, "/data/v"), "blue");
    project.devloop("delete").succeeds();
    assert!(!project.exists("configmap/one") && !project.exists(OTHER));

    project.devloop("run --kube-context dev").succeeds();
    assert!(project.exists("configmap/two") && !project.exists(OTHER));
}

#[test]
fn a_required_context_goes_first_and_two_names_for_one_namespace_prune_nothing() {
    let project = two_contexts();
    let needs_two = module("one", "kubeContext: dev") + "requires: [{configs: [two]}]\n";
    project.write(
        "devloop.yaml",
        needs_two + &module("two", "kubeContext: other"),
    );
    for _ in 0..2 {
        let run = project
            .devloop("run -n @ID@")
            .succeeds()
            .never_says("pruned");
        run.says_in_order(&["ConfigMap/two", "ConfigMap/one"]);
    }
    assert!(project.exists("configmap/one") && project.exists("configmap/two"));
    project.devloop("delete -n @ID@").succeeds();
    assert!(
        project
            .list("configmaps -l devloop.dev/inventory")
            .is_empty()
    );
    assert!(!project.exists("configmap/one") && !project.exists("configmap/two"));
}

#[test]
fn a_module_with_nothing_to_deploy_names_the_context_of_those_it_requires() {
    let project = two_contexts();
    project.write("module.yaml", module("two", "")).write(
        "devloop.yaml",
        "{apiVersion: devloop/v1, kind: Config, requires: [{path: module.yaml}], deploy: {kubeContext: other}}",
    );
    project.devloop("run").succeeds().never_says("Context dev");
    assert!(project.exists(OTHER));
}

#[test]
fn an_image_is_named_for_the_context_of_each_module_that_may_use_it() {
    let project = two_contexts();
    let uses_app = |name: &str| {
        format!(
            "{{apiVersion: v1, kind: Pod, metadata: {{name: {name}}}, spec: {{containers: [{{name: a, image: app}}]}}}}"
        )
    };
    project
        .write("one.yaml", uses_app("one"))
        .write("two.yaml", uses_app("two"));
    let needs_two = module("one", "") + "requires: [{configs: [two]}]\n";
    project.write(
        "devloop.yaml",
        needs_two + &module("two", "kubeContext: other") + BUILD,
    );
    for context in ["dev", "other"] {
        let set = format!("config set -k {context} default-repo {context}.example");
        project.devloop(&set).succeeds();
    }
    project
        .devloop("deploy -t v1 --status-check=false")
        .succeeds();
    let image = |pod| project.field(pod, "/spec/containers/0/image");
    assert_eq!(image("pod/one"), "dev.example/app:v1");
    assert_eq!(image("pod/two -n @ID@-other"), "other.example/app:v1");
}

#[test]
fn a_custom_builder_runs_in_the_context_of_its_module() {
    let project = two_contexts();
    project.write("devloop.yaml", module("one", "kubeContext: other") + BUILD);
    project
        .devloop("build --push=false --allow-context none")
        .fails();
    assert_eq!(project.read("built"), "other\n");
}

#[test]
fn a_module_that_moves_to_another_context_leaves_its_objects_until_they_are_deleted() {
    let project = two_contexts();
    project.write(
        "devloop.yaml",
        module("one", "") + &module("two", "kubeContext: other"),
    );
    project.devloop("run").succeeds();
    project.edit("devloop.yaml", "kubeContext: other", "");
    project.devloop("run").succeeds();
    assert!(project.exists("configmap/two") && project.exists(OTHER));
    project.devloop("delete --kube-context other").succeeds();
    assert!(project.exists("configmap/two") && !project.exists(OTHER));
}

#[test]
fn dev_follows_and_cleans_up_each_context() {
    let project = two_contexts();
    project.write(
        "devloop.yaml",
        module("one", "") + &module("two", "kubeContext: other"),
    );
    let mut dev = project.start("dev");
    dev.wait_for("Watching for changes");
    dev.wait_for("Watching for changes");
    project
        .edit("one.yaml", "red", "green")
        .edit("two.yaml", "red", "blue");
    eventually("both edits", || {
        project.field("configmap/one", "/data/v") == "green"
            && project.field(OTHER, "/data/v") == "blue"
    });

    project.edit("devloop.yaml", "kubeContext: other", "");
    dev.wait_for("`deploy.kubeContext` has changed");
    dev.stop().succeeds();
    assert!(!project.exists("configmap/one") && !project.exists(OTHER));
    assert!(!project.exists("configmap/two"));
}

#[test]
fn switching_context_during_dev_moves_neither_hooks_nor_profiles() {
    let project = two_contexts();
    let hook = "kubectl: {hooks: {after: [{host: {command: [sh, -c, \
        'echo \"hook 1 in $(kubectl config current-context)\"; echo \"$KUBECONFIG\" >copy']}}]}}";
    let profile = "profiles: [{name: other, activation: [{kubeContext: other}], manifests: {rawYaml: [two.yaml]}}]\n";
    project.write("devloop.yaml", module("one", hook) + profile);
    let mut dev = project.start("dev");
    dev.wait_for("hook 1 in dev");
    dev.wait_for("Watching for changes");

    project.edit_kubeconfig(|settings| settings["current-context"] = json!("other"));
    project
        .edit("devloop.yaml", "hook 1", "hook 2")
        .edit("one.yaml", "red", "green");
    assert!(dev.wait_for("hook 2 in").ends_with("in dev"));
    dev.wait_for("Watching for changes");
    assert!(!project.exists("configmap/two") && !project.exists(OTHER));

    let copy = std::path::PathBuf::from(project.read("copy").trim());
    assert!(copy.exists());
    dev.signal(nix::sys::signal::Signal::SIGKILL);
    eventually("the copy of the credentials to go", || !copy.exists());
}
