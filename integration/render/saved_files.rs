//! Files that their own tools misread in silence. devloop reads them alike, and names the cause.

use super::fixtures::{config_map, configure};
use crate::support::Project;

const IN_CR: &str = "reads this line and the next as one: it ends in CR alone";

fn in_utf16(text: &str) -> Vec<u8> {
    let marked = format!("\u{feff}{text}");
    marked.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// The names of the rendered objects, and the first line of what else was said.
fn render(project: &Project, flags: &str) -> (String, String) {
    let run = project
        .devloop(&format!("render --offline {flags}"))
        .succeeds();
    let objects = run.documents();
    let names = objects
        .iter()
        .filter_map(|it| it["metadata"]["name"].as_str());
    let said = run.stderr.lines().next().unwrap_or_default();
    (Vec::from_iter(names).join(" "), said.to_owned())
}

#[test]
fn a_generators_env_file_with_a_line_that_ends_in_cr_is_named() {
    let project = Project::new();
    project.write(
        "kustomization.yaml",
        "configMapGenerator: [{name: a, envs: [a.env]}]",
    );
    project.write("a.env", "A=1\r\nB=2\r\n");
    let clean = project.devloop("kustomize .").succeeds();
    assert_eq!(
        (&clean.documents()[0]["data"]["B"], &*clean.stderr),
        (&"2".into(), "")
    );
    project.write("a.env", "A=1\nB=2\rC=3\r");
    let run = project.devloop("kustomize .").succeeds();
    assert_eq!(run.documents()[0]["data"]["B"], "2\rC=3");
    run.says(&format!("a.env:2:1: kustomize {IN_CR}"));
}

#[test]
fn a_helmignore_or_template_that_helm_misreads_is_named() {
    let project = Project::new();
    configure(
        &project,
        "deploy: {helm: {releases: [{name: a, chartPath: chart}]}}",
    );
    project
        .write(
            "chart/Chart.yaml",
            "{apiVersion: v2, name: a, version: 1.0.0}",
        )
        .write("chart/templates/a.yaml", config_map("a", "one"))
        .write("chart/templates/b.yaml", config_map("b", "two"));
    let cases = [
        (
            b"\xef\xbb\xbfb.yaml\r\n# caf\xe9\r\n".to_vec(),
            "a",
            String::new(),
        ),
        (
            b"*.bak\rb.yaml\r".to_vec(),
            "a b",
            format!("warning: chart/.helmignore:1:1: Helm {IN_CR}"),
        ),
        (
            in_utf16("b.yaml\n"),
            "a b",
            "warning: chart/.helmignore: Helm misreads this file: it is in UTF-16".into(),
        ),
    ];
    for (rules, names, warning) in cases {
        project.write_bytes("chart/.helmignore", rules);
        assert_eq!(render(&project, ""), (names.to_owned(), warning));
    }
    project.remove("chart/.helmignore");
    project.write_bytes(
        "chart/templates/b.yaml",
        in_utf16("name: {{ .Chart.Name }}\n"),
    );
    let run = project.devloop("render --offline").fails();
    run.says("chart/templates/b.yaml: Helm misreads this file: it is in UTF-16");
}

#[test]
fn a_sourceignore_with_lines_that_end_in_cr_is_named() {
    let project = Project::new();
    let flux = "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: a}, spec: {path: ./app}}";
    project
        .write("flux.yaml", flux)
        .write("app/a.yaml", config_map("a", "one"))
        .write("app/b.yaml", config_map("b", "two"));
    let flags = "--flux flux.yaml --flux-root .";
    project.write("app/.sourceignore", "*.bak\r\nb.yaml\r\n");
    assert_eq!(render(&project, flags), ("a".into(), String::new()));
    project.write("app/.sourceignore", "*.bak\rb.yaml\r");
    let warning = format!("warning: app/.sourceignore:1:1: Flux {IN_CR}");
    assert_eq!(render(&project, flags), ("a b".into(), warning));
}

#[test]
fn a_broken_kubeconfig_is_named_when_images_go_without_its_context() {
    let project = Project::new();
    configure(
        &project,
        "build: {artifacts: [{image: app}]}\nmanifests: {rawYaml: [a.yaml]}",
    );
    project.write("a.yaml", config_map("a", "one"));
    let flags = "--digest-source=tag --tag=v1";
    assert_eq!(render(&project, flags), ("a".into(), String::new()));
    fs_err::write(project.kubeconfig(), b"current-context: team\n# caf\xe9\n").unwrap();
    let (_, said) = render(&project, flags);
    assert!(
        said.ends_with("kubeconfig:2:6: this is not UTF-8 text"),
        "{said}"
    );
}
