//! Input past the documented limits is refused by name, under a cap on memory and CPU time.

use std::os::unix::fs::symlink;

use super::shop::Shop;
use crate::support::{DEVLOOP, Exec, Project, Run};

const CONFIG: &str = "apiVersion: skaffold/v4beta11\nkind: Config\n";
const OBJECT: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";

/// Passing a cap ends devloop by a signal, which `fails` does not accept.
#[track_caller]
fn refused(project: &Project, arguments: &str) -> Run {
    let script = format!(r#"ulimit -d 1500000; ulimit -t 60; exec "$0" {arguments}"#);
    project
        .program("sh", "-c")
        .args([&script, &*DEVLOOP])
        .run()
        .fails()
}

/// Puts `write`'s file in each place where YAML is read, and expects the file and `cause` named.
fn refused_by_every_reader(cause: &str, write: impl Fn(&Project, &str)) {
    for (file, arguments) in [
        ("skaffold.yaml", "render"),
        ("a.yaml", "render"),
        ("a.yaml", "kustomize ."),
        ("kustomization.yaml", "kustomize ."),
    ] {
        let project = Project::new();
        project.write(
            "skaffold.yaml",
            format!("{CONFIG}manifests: {{rawYaml: [a.yaml]}}"),
        );
        project
            .write("kustomization.yaml", "resources: [a.yaml]")
            .write("a.yaml", OBJECT);
        project.remove(file);
        write(&project, file);
        refused(&project, arguments).says(file).says(cause);
    }
}

#[test]
fn a_file_that_is_too_large() {
    refused_by_every_reader("larger than 64 MiB", |project, file| {
        fs_err::File::create(project.path(file))
            .unwrap()
            .set_len(8 << 30)
            .unwrap();
    });
}

#[test]
fn nesting_that_is_too_deep() {
    for opening in ["[", "{a: ", "- "] {
        let text = format!("{OBJECT}data:\n  {}", opening.repeat(100_000));
        refused_by_every_reader("nest", |project, file| _ = project.write(file, &text));
    }
}

#[test]
fn aliases_that_multiply() {
    let level = |n: usize| {
        format!(
            "  a{}: &a{} [{}]\n",
            n + 1,
            n + 1,
            format!("*a{n},").repeat(9)
        )
    };
    let text = format!(
        "{OBJECT}data:\n  a0: &a0 x\n{}",
        (0..12).map(level).collect::<String>()
    );
    refused_by_every_reader("alias", |project, file| _ = project.write(file, &text));
}

#[test]
fn a_link_that_leads_to_itself() {
    refused_by_every_reader("symbolic link", |project, file| {
        symlink(file, project.path(file)).unwrap()
    });
}

#[test]
fn a_folder_that_links_to_its_parent_is_read_once() {
    let project = Project::new();
    project.write(
        "devloop.yaml",
        "{apiVersion: devloop/v1, kind: Config, manifests: {rawYaml: ['k8s/**/*.yaml']}}",
    );
    project.write("k8s/inner/a.yaml", OBJECT);
    symlink("..", project.path("k8s/inner/up")).unwrap();
    assert_eq!(project.devloop("render").succeeds().documents().len(), 1);
}

#[test]
fn a_kustomization_that_includes_itself() {
    let project = Project::new();
    project.write("one/kustomization.yaml", "resources: [../two]");
    project.write("two/kustomization.yaml", "resources: [../one]");
    refused(&project, "kustomize one")
        .says("two/kustomization.yaml")
        .says("itself");
    project.write("one/kustomization.yaml", "resources: [again]");
    symlink(".", project.path("one/again")).unwrap();
    refused(&project, "kustomize one")
        .says("one/kustomization.yaml")
        .says("itself");
}

#[test]
fn a_config_that_requires_itself() {
    let project = Project::new();
    project.write(
        "skaffold.yaml",
        format!("{CONFIG}requires: [{{path: other}}]"),
    );
    project.write(
        "other/skaffold.yaml",
        format!("{CONFIG}requires: [{{path: ..}}]"),
    );
    refused(&project, "render").says("skaffold.yaml -> other/skaffold.yaml -> skaffold.yaml");
}

#[test]
fn includes_that_are_too_deep() {
    let project = Project::new();
    for level in 0..300 {
        let next = format!("../{}", level + 1);
        project.write(
            &format!("{level}/kustomization.yaml"),
            format!("resources: [{next}]"),
        );
        project.write(
            &format!("{level}/skaffold.yaml"),
            format!("{CONFIG}requires: [{{path: {next}}}]"),
        );
    }
    refused(&project, "kustomize 0").says("deep");
    refused(&project, "render -f 0/skaffold.yaml").says("deep");
}

#[test]
fn kustomizations_that_double_at_every_level() {
    let project = Project::new();
    for level in 0..30 {
        project.write(&format!("{level}/kustomization.yaml"), "resources: [a, b]");
        for side in ["a", "b"] {
            let overlay = format!("{{namePrefix: {side}, resources: [../../{}]}}", level + 1);
            project.write(&format!("{level}/{side}/kustomization.yaml"), overlay);
        }
    }
    project
        .write("30/kustomization.yaml", "resources: [a.yaml]")
        .write("30/a.yaml", OBJECT);
    refused(&project, "kustomize 0").says("more than 30000 times");
}

#[cfg(target_os = "linux")]
#[test]
fn a_low_limit_on_open_files_is_raised_for_devloop_and_not_for_what_it_runs() {
    let shop = Shop::new();
    let hook = "deploy: {kubectl: {hooks: {before: [{host: {command: [sh, hook]}}]}}}\n";
    shop.write("skaffold.yaml", shop.read("skaffold.yaml") + hook);
    shop.write(
        "hook",
        "ulimit -Sn >its; awk '/open files/ {print $4}' /proc/$PPID/limits >devloops",
    );
    let limited = r#"-c 'ulimit -Sn 256; ulimit -Hn 900; exec "$0" run --status-check=false'"#;
    shop.program("sh", limited).arg(&*DEVLOOP).run().succeeds();
    assert_eq!(
        [shop.read("devloops"), shop.read("its")],
        ["900\n", "256\n"]
    );
}
