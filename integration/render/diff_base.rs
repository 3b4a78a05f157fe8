//! `diff --base`. None of these projects has a cluster.

use serde_json::json;

use super::fixtures::{chart, config_map, configure, secret};
use crate::support::{Exec, Project};

fn commit(project: &Project) {
    project.git("init -q");
    project.git("add -A");
    project.git("commit -q -m change");
}

/// One object each is added, changed, removed, moved to another file and secret.
fn edited() -> Project {
    let project = Project::new();
    configure(&project, "");
    for name in ["changed", "removed", "moved"] {
        project.write(&format!("k8s/{name}.yaml"), config_map(name, "old"));
    }
    commit(project.write("k8s/secret.yaml", secret("login", "hunter2")));
    project
        .devloop("diff --base HEAD")
        .exits(0)
        .says("No changes, 4 unchanged");
    project
        .edit("k8s/changed.yaml", "old", "new")
        .edit("k8s/secret.yaml", "hunter2", "hunter3");
    project.git("mv k8s/moved.yaml k8s/elsewhere.yaml");
    project
        .remove("k8s/removed.yaml")
        .write("k8s/added.yaml", config_map("added", "x"));
    project
}

#[test]
fn objects_are_compared_and_the_checkout_is_untouched() {
    let project = edited();
    let state = || {
        let asked = [
            "status --porcelain --ignored",
            "stash list",
            "worktree list",
            "reflog",
            "count-objects",
        ];
        asked.map(|question| project.git(question).stdout)
    };
    let before = state();
    let diff = project
        .devloop("diff --base main")
        .exits(1)
        .says_in_order(&[
            "create ConfigMap/added (k8s/added.yaml:1:1)",
            "change ConfigMap/changed",
            "-  key: old\n+  key: new",
            "change Secret/login",
            "(before)",
            "(after)",
            "prune ConfigMap/removed",
            "1 to create, 2 to change, 1 to prune, 1 unchanged",
        ]);
    diff.never_says("hunter")
        .never_says("unchanging")
        .never_says("\x1b");
    assert_eq!(state(), before);
}

#[test]
fn the_diff_comes_coloured_or_as_markdown_or_json() {
    let project = edited();
    let coloured = project
        .command("diff --base HEAD")
        .env("CLICOLOR_FORCE", "1")
        .run();
    coloured.exits(1).says("\x1b[32m+  key: new");
    let markdown = project
        .devloop("diff --base HEAD -o markdown")
        .exits(1)
        .never_says("hunter");
    markdown.says_in_order(&[
        "**1 to create",
        "<code>change ConfigMap/changed",
        "```diff",
        "+  key: new",
        "</details>",
    ]);
    let json = project
        .devloop("diff --base HEAD -o json")
        .exits(1)
        .never_says("hunter")
        .json();
    assert_eq!(json["summary"]["change"], 2);
    let changed = &json["objects"][1];
    let found = json!([
        changed["action"],
        changed["file"],
        changed["before"]["data"],
        changed["after"]["data"]
    ]);
    assert_eq!(
        found,
        json!(["change", "k8s/changed.yaml", {"key": "old"}, {"key": "new"}])
    );
}

#[test]
fn an_error_exits_with_2_and_says_which_side_it_is_on() {
    let project = Project::new();
    configure(&project, "");
    project.write("k8s/a.yaml", "kind: [");
    project
        .devloop("diff --base HEAD")
        .exits(2)
        .says("needs a git repository");
    commit(&project);
    project.write("k8s/a.yaml", config_map("a", "x"));
    project
        .devloop("diff --base mian")
        .exits(2)
        .says("branches and tags: main");
    project
        .devloop("diff --base=--all")
        .exits(2)
        .says("git has no revision `--all`");
    project
        .devloop("diff --base main")
        .exits(2)
        .says("cannot render `main`: main:k8s/a.yaml:");
}

#[test]
fn each_side_uses_its_own_config_from_a_subfolder() {
    let project = Project::new();
    commit(
        project
            .write("base/a.yaml", config_map("a", "x"))
            .write("base/b.yaml", config_map("b", "x")),
    );
    let config = "apiVersion: devloop/v1\nkind: Config\nmanifests: {rawYaml: [../base/a.yaml]}";
    project.write("app/devloop.yaml", config);
    let diff = || {
        project
            .command("diff --base HEAD")
            .current_dir(project.path("app"))
            .run()
            .exits(1)
    };
    diff().says("create ConfigMap/a");
    commit(&project);
    project.edit("app/devloop.yaml", "a.yaml]", "b.yaml]");
    diff().says("create ConfigMap/b").says("prune ConfigMap/a");
}

#[test]
fn charts_are_compared_with_ignored_values_and_nothing_is_written_to_them() {
    let project = Project::new();
    chart(&project, "lib");
    chart(&project, "random");
    project.write(
        "random/templates/secret.yaml",
        secret("made", "{{ randAlpha 9 }}"),
    );
    let declaration = "apiVersion: v2\nname: app\nversion: 1.0.0\ndependencies: [{name: lib, version: 1.0.0, repository: 'file://../lib'}]";
    project.write("app/Chart.yaml", declaration);
    project
        .write(".gitignore", "mine.yaml")
        .write("mine.yaml", "lib: {word: private}");
    let releases = "[{name: app, chartPath: app, valuesFiles: [mine.yaml]}, {name: random, chartPath: random}]";
    configure(
        &project,
        &format!("deploy: {{helm: {{releases: {releases}}}}}"),
    );
    commit(&project);
    project.edit("lib/templates/settings.yaml", "key:", "renamed:");
    let diff = project.devloop("diff --base HEAD").exits(1);
    diff.says("-  key: private\n+  renamed: private")
        .says("1 to change, 2 unchanged");
    assert_eq!(
        project.git("status --porcelain").stdout,
        " M lib/templates/settings.yaml\n"
    );
}

#[test]
fn a_change_in_a_base_shows_in_the_overlay_which_reads_an_ignored_file() {
    let project = Project::new();
    configure(&project, "manifests: {kustomize: {paths: [prod]}}");
    project
        .write("base/kustomization.yaml", "resources: [a.yaml]")
        .write("base/a.yaml", config_map("a", "old"));
    let overlay =
        "{resources: [../base], namePrefix: prod-, secretGenerator: [{name: login, envs: [.env]}]}";
    project
        .write("prod/kustomization.yaml", overlay)
        .write("prod/.env", "word=hunter2");
    commit(project.write(".gitignore", ".env"));
    let diff = project
        .edit("base/a.yaml", "old", "new")
        .devloop("diff --base HEAD")
        .exits(1);
    diff.says("change ConfigMap/prod-a")
        .says("1 to change, 1 unchanged");
}
