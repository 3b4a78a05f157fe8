use super::*;

const OLD: &str = "\
# The shop.
apiVersion: skaffold/v2beta10
kind: Config

deploy:
  # How it is applied.
  kubectl:
    defaultNamespace: 'yes' # not a boolean
    manifests:
    # First of all.
    - a.yaml # the #1
    - k8s/**/*.yaml
# The end.
";

#[test]
fn comments_move_with_their_fields() {
    let project = project_with(OLD);
    let expected = r#"# The shop.
apiVersion: skaffold/v4beta14
kind: Config
manifests:
  rawYaml:
    # First of all.
    - a.yaml # the #1
    - k8s/**/*.yaml

deploy:
  # How it is applied.
  kubectl:
    defaultNamespace: "yes" # not a boolean
# The end.
"#;
    assert_eq!(project.devloop("fix").succeeds().stdout, expected);
    assert_eq!(project.read("skaffold.yaml"), OLD);
}

#[test]
fn a_module_in_which_nothing_moves_keeps_its_text() {
    let old = "---\r\n.x: &x [ a ]\r\napiVersion:  'skaffold/v3' # skaffold/v3\r\nmanifests: {rawYaml: *x}\r\n---\r\napiVersion: skaffold/v4beta1";
    let new = old.replace("'skaffold/v3'", "'skaffold/v4beta14'") + "4";
    assert_eq!(project_with(old).devloop("fix").succeeds().stdout, new);
}

#[test]
fn overwriting_keeps_every_old_file() {
    let project = project_with(OLD);
    project
        .devloop("fix --overwrite --version skaffold/v2beta29")
        .succeeds();
    let between = project.read("skaffold.yaml");
    assert_eq!(between, OLD.replace("v2beta10", "v2beta29"));
    project.devloop("fix --overwrite").succeeds();
    assert_eq!(
        [
            project.read("skaffold.yaml.v2"),
            project.read("skaffold.yaml.v2.2")
        ],
        [OLD, &between]
    );
    project
        .devloop("fix --overwrite")
        .succeeds()
        .says("already");
    assert!(!project.path("skaffold.yaml.v2.3").exists());
}

#[test]
fn a_new_devloop_yaml_renders_the_same_objects() {
    let project = project_with(OLD);
    write_objects(&project, &["a", "k8s/one/b", "k8s/one/two/never"]);
    let before = project.devloop("render --offline").succeeds().stdout;
    project.devloop("fix -o devloop.yaml").succeeds();
    assert!(
        project
            .read("devloop.yaml")
            .contains("apiVersion: devloop/v1")
    );
    assert_eq!(
        project
            .remove("skaffold.yaml")
            .devloop("render --offline")
            .succeeds()
            .stdout,
        before
    );
    assert_eq!(rendered(&project, ""), ["a", "b"]);
}

#[test]
fn manifests_that_were_never_deployed_do_not_start_to_be() {
    let project = project_with(&format!(
        "{}---\n{}",
        module("manifests: {rawYaml: [a.yaml]}"),
        module("")
    ));
    project
        .devloop("fix -o devloop.yaml")
        .exits(1)
        .says("skaffold.yaml:3:12: Skaffold has no deployer");
    assert!(!project.path("devloop.yaml").exists());
}

#[test]
fn a_broken_file_is_left_alone() {
    let broken = OLD.replace("manifests", "manifets");
    let project = project_with(&broken);
    project
        .devloop("fix --overwrite")
        .exits(1)
        .says("skaffold.yaml:9:5");
    assert_eq!(project.read("skaffold.yaml"), broken);
}
