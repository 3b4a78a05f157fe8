//! Bad input names the file, the line and the way there.

use super::{native, project};

/// The base's kustomization, and what the message must say.
const CASES: &[(&str, &[&str])] = &[
    (
        "resources:\n- a.yaml\n- b.yml",
        &[
            "base/kustomization.yaml:3:3",
            "base/b.yml does not exist",
            "b.yaml",
        ],
    ),
    (
        "resources: [a.yaml, b.yaml]",
        &[
            "base/b.yaml:1:1",
            "ConfigMap/a in default is defined twice",
            "base/a.yaml:1:1",
        ],
    ),
    (
        "resources: [../top]",
        &["base/kustomization.yaml:1:13", "top includes itself"],
    ),
    (
        "resources: [../outside.yaml]",
        &["base/kustomization.yaml:1:13", "LoadRestrictionsNone"],
    ),
    (
        "resources: [a.yaml]\nnamePrefx: a",
        &["base/kustomization.yaml:2:1", "did you mean `namePrefix`"],
    ),
    (
        "images:\n- name: a\n  newTag: 1.10",
        &["base/kustomization.yaml:3:11", "quotes"],
    ),
    (
        "resources: a.yaml",
        &["base/kustomization.yaml:1:12", "expected a list"],
    ),
    (
        "resources: [a.yaml]\npatches:\n- path: patch.yaml",
        &[
            "base/patch.yaml:1:1",
            "ConfigMap/aa matches no object",
            "kustomization.yaml:3:3",
        ],
    ),
    (
        "resources: [a.yaml]\npatches:\n- target: {name: a}\n  patch: |\n    - {op: add, path: /b, value: 1}\n    - {op: remove, path: /c}",
        &[
            "base/kustomization.yaml:6:",
            "remove `/c`",
            "base/a.yaml:1:1",
        ],
    ),
    (
        "configMapGenerator:\n- {name: c, behavior: merge}",
        &["base/kustomization.yaml:2:3", "no ConfigMap/c to merge"],
    ),
    (
        "resources: [a.yaml]\nconfigMapGenerator:\n- {name: a, behavior: Merge}",
        &["base/kustomization.yaml:3:3", "or `replace`, not `Merge`"],
    ),
    (
        "secretGenerator:\n- {name: c, literals: [hunter2]}",
        &["base/kustomization.yaml:2:24", "KEY=VALUE"],
    ),
    (
        "resources: [broken.yaml]",
        &[
            "base/broken.yaml:2:",
            "not valid YAML",
            "base/kustomization.yaml:1:13",
        ],
    ),
    ("", &["base/kustomization.yaml", "empty"]),
];

#[test]
fn each_fault_is_named_with_its_place_and_its_chain() {
    let project = project(
        "== top/kustomization.yaml
resources: [../middle]
== middle/kustomization.yaml
namePrefix: m-
resources: [../base]
== outside.yaml
== base/a.yaml
{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
== base/b.yaml
{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: default}}
== base/patch.yaml
{apiVersion: v1, kind: ConfigMap, metadata: {name: aa}}
== base/broken.yaml
a: 1
b: c: d",
    );
    for (kustomization, expected) in CASES {
        project.write("base/kustomization.yaml", kustomization);
        let run = native(&project, "top").exits(1).never_says("hunter2");
        let run = run.says_in_order(&[
            "middle/kustomization.yaml:2:13",
            "top/kustomization.yaml:1:13",
        ]);
        assert_eq!(run.stdout, "");
        expected.iter().fold(run, |run, text| run.says(text));
    }
}

#[test]
fn a_target_that_matches_nothing_is_a_warning_as_kustomize_accepts_it() {
    let project = project(
        "== kustomization.yaml\npatches:\n- target: {kind: Pod}\n  patch: '- {op: remove, path: /a}'",
    );
    native(&project, ".")
        .succeeds()
        .says("kustomization.yaml:2:11")
        .says("matches no object");
}

#[test]
fn a_link_that_leads_to_itself_is_refused() {
    let project = project("== kustomization.yaml\nresources: [loop]");
    std::os::unix::fs::symlink("loop", project.path("loop")).unwrap();
    native(&project, ".")
        .exits(1)
        .says("kustomization.yaml:1:13")
        .says("symbolic links");
}

#[test]
fn copies_that_double_or_deepen_without_end_are_refused() {
    let project = project("== a.yaml\n{apiVersion: v1, kind: A, metadata: {name: a}, a: {}}");
    let patch = |operations: String| {
        format!("resources: [a.yaml]\npatches:\n- target: {{name: a}}\n  patch: |\n{operations}")
    };
    let deepen = "    - {op: add, path: /b, value: {}}\n    - {op: move, from: /a, path: /b/a}\n    - {op: move, from: /b, path: /a}\n";
    project.write("kustomization.yaml", patch(deepen.repeat(300)));
    native(&project, ".").exits(1).says("levels deep");

    let seed = format!(
        "    - {{op: add, path: /a/text, value: {}}}\n",
        "x".repeat(1 << 20)
    );
    let double = (0..40).map(|index| format!("    - {{op: copy, from: /a, path: /a/k{index}}}\n"));
    project.write(
        "kustomization.yaml",
        patch(seed + &double.collect::<String>()),
    );
    native(&project, ".").exits(1).says("more than 512 MiB");
}
