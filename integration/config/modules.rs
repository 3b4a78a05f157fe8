use super::*;
use crate::support::Exec;

/// A module in its own folder, with one object of its name.
fn add(project: &Project, name: &str, more: &str) {
    let body = format!("metadata: {{name: {name}}}\nmanifests: {{rawYaml: [{name}.yaml]}}\n{more}");
    project.write(&format!("{name}/skaffold.yaml"), module(&body));
    write_objects(project, &[&format!("{name}/{name}")]);
}

fn diamond() -> Project {
    let project = project_with(&module("requires: [path: web, path: api/skaffold.yaml]"));
    add(&project, "web", "requires: [path: ../db]");
    add(&project, "api", "requires: [path: ../db]");
    add(
        &project,
        "db",
        "profiles: [{name: big, manifests: {rawYaml: [big.yaml]}}]",
    );
    write_objects(&project, &["db/big"]);
    project
}

#[test]
fn requirements_come_first_once_each_and_m_keeps_them() {
    let project = diamond();
    assert_eq!(rendered(&project, ""), ["db", "web", "api"]);
    assert_eq!(rendered(&project, "-m api"), ["db", "api"]);
    project
        .devloop("render -m apu")
        .exits(1)
        .says("did you mean `api`?");
}

#[test]
fn named_profiles_reach_requirements_unless_told_not_to() {
    let project = diamond();
    assert_eq!(rendered(&project, "-p big"), ["big", "web", "api"]);
    assert_eq!(
        rendered(&project, "-p big --propagate-profiles=false"),
        ["db", "web", "api"]
    );
}

#[test]
fn active_profiles_follow_the_requiring_modules_own() {
    let project = diamond();
    add(
        &project,
        "api",
        "requires: [{path: ../db, activeProfiles: [{name: big, activatedBy: [prod]}]}]\nprofiles: [name: prod]",
    );
    assert_eq!(rendered(&project, "-m api"), ["db", "api"]);
    assert_eq!(rendered(&project, "-m api -p prod"), ["big", "api"]);
    project
        .devloop("render -p prod")
        .exits(1)
        .says("`db` is reached with different profiles: [] and [big]");
}

#[test]
fn one_file_holds_several_modules() {
    let first =
        module("metadata: {name: a}\nrequires: [configs: [b]]\nmanifests: {rawYaml: [a.yaml]}");
    let second = module_in(
        "skaffold/v2beta12",
        "metadata: {name: b}\ndeploy: {kubectl: {manifests: [b.yaml]}}",
    );
    let project = project_with(&format!("{first}---\n{second}"));
    write_objects(&project, &["a", "b"]);
    assert_eq!(rendered(&project, ""), ["b", "a"]);
    assert_eq!(rendered(&project, "-m b"), ["b"]);
}

#[test]
fn paths_of_the_first_file_follow_the_working_directory() {
    let project = diamond();
    write_objects(&project, &["web"]);
    project.edit("web.yaml", "name: web", "name: beside-me");
    assert_eq!(
        rendered(&project, "-f web/skaffold.yaml"),
        ["db", "beside-me"]
    );
}

#[test]
fn a_config_can_come_from_stdin() {
    let project = project_with(&module("manifests: {rawYaml: [a.yaml]}"));
    write_objects(&project, &["a"]);
    let config = std::fs::File::open(project.path("skaffold.yaml")).unwrap();
    project.remove("skaffold.yaml");
    assert_eq!(
        names(project.command("render --offline -f -").stdin(config).run()),
        ["a"]
    );
}

#[test]
fn a_cycle_is_named() {
    let project = diamond();
    add(&project, "db", "requires: [path: ../web]");
    project.devloop("render").exits(1).says(
        "db/skaffold.yaml:5:12: the module `web` requires itself, in a cycle: web -> db -> web",
    );
}

#[test]
fn a_config_that_includes_itself_is_named() {
    for path in [".", "skaffold.yaml", "loop/skaffold.yaml"] {
        let project = project_with(&module(&format!("requires: [path: {path}]")));
        std::os::unix::fs::symlink(".", project.path("loop")).unwrap();
        project
            .devloop("render")
            .exits(1)
            .says("skaffold.yaml:3:12: the module `skaffold.yaml` requires itself");
    }
}

#[test]
fn a_git_requirement_is_cached_and_follows_its_ref() {
    let library = Project::new();
    add(&library, "lib", "");
    for step in ["init", "add .", "commit -m one", "tag v1"] {
        library.git(step);
    }
    let require = |more: &str| {
        module(&format!(
            "requires: [git: {{repo: '{}', path: lib, {more}}}]",
            library.dir.display()
        ))
    };
    let project = project_with(&require(""));
    project
        .devloop("render --sync-remote-cache=never")
        .exits(1)
        .says("is not in the cache");
    assert_eq!(rendered(&project, ""), ["lib"]);

    library
        .edit("lib/lib.yaml", "name: lib", "name: newer")
        .git("commit -am two");
    assert_eq!(rendered(&project, "--sync-remote-cache=missing"), ["lib"]);
    assert_eq!(rendered(&project, ""), ["newer"]);
    project.write("skaffold.yaml", require("ref: v1"));
    assert_eq!(rendered(&project, ""), ["lib"]);

    library.remove(".git");
    assert_eq!(
        names(
            project
                .devloop("render --offline")
                .says("using the copy in the cache")
        ),
        ["lib"]
    );
    project.write("skaffold.yaml", require("ref: --upload-pack=x"));
    project
        .devloop("render")
        .exits(1)
        .says("is not a branch, tag or commit");
}
