//! The line of the user's file that an error shows.

use super::*;
use crate::support::Exec;

const RAW: &str = "manifests: {rawYaml: [a.yaml]}";
const KUSTOMIZE: &str = "manifests: {kustomize: {}}";

#[test]
fn the_same_place_is_marked_however_the_file_is_saved() {
    let text = module("metadata: {name: 日本,\tnmae: b}");
    let utf_16 = format!("\u{feff}{text}");
    let saved = [
        text.clone().into_bytes(),
        text.replace('\n', "\r\n").into_bytes(),
        text.replace('\n', "\r").into_bytes(),
        format!("\u{feff}{text}").into_bytes(),
        utf_16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    let expected = [
        "error: skaffold.yaml:3:22: unknown field `nmae` in `metadata`",
        "  |",
        "3 | metadata: {name: 日本,    nmae: b}",
        "  |                           ^^^^",
        " hint: did you mean `name`?\n",
    ];
    let project = Project::new();
    for bytes in saved {
        project.write_bytes("skaffold.yaml", bytes);
        let run = project.devloop("render").exits(1);
        assert_eq!(run.stderr, expected.join("\n"));
    }
    let json = project.devloop("render --events json").exits(1);
    json.says(r#""line":3,"column":22"#).never_says("日本");
}

#[test]
fn each_sort_of_file_shows_its_line_and_no_secret() {
    #[rustfmt::skip]
    let cases = [
        (RAW, "a.yaml", "apiVersion: v1\nkind: Service\nspec: {ports: [80}", "3 | spec: {ports: [80}"),
        (RAW, "a.yaml", "apiVersion: v1\nkind: Secret\nstringData:\n  a: hunter: 2", "4 |   a: ***"),
        (RAW, "a.yaml", "{kind: Secret, stringData: {a: hunter}}", "1 | ***"),
        (KUSTOMIZE, "kustomization.yaml", "resources:\n- gone.yaml", "2 | - gone.yaml"),
        (KUSTOMIZE, "kustomization.yaml", "secretGenerator:\n- name: a\n  literals:\n  - a=hunter\n  - a=hunter", "|   - ***"),
        ("build: {artifacts: [{image: a, docker: {buildArg: {a: hunter}}}]}", "a", "", "{buildArg: ***"),
    ];
    for (config, name, text, line) in cases {
        let project = project_with(&module(config));
        let run = project.write(name, text).devloop("render --offline");
        run.exits(1).says(line).says("^").never_says("hunter");
    }
}

#[test]
fn a_file_that_is_not_text_shows_the_line_of_its_first_bad_byte() {
    let project = project_with(&module(RAW));
    project.write_bytes("a.yaml", b"apiVersion: v1\nname: caf\xe9\n");
    let run = project.devloop("render --offline").exits(1);
    run.says("2 | name: caf\u{fffd}\n  |          ^\n");
    project.write_bytes("set.env", b"A=1\nB=hunter\xe9\n");
    let run = project.devloop("render --offline --set-value-file set.env");
    run.exits(1).says("set.env:2:9").never_says("hunter");
}

#[test]
fn a_config_on_stdin_shows_its_line() {
    let project = project_with(&module("biuld: {}"));
    let file = std::fs::File::open(project.path("skaffold.yaml")).unwrap();
    let run = project.command("render -f -").stdin(file).run();
    run.exits(1).says("3 | biuld: {}");
}

#[test]
fn a_place_in_rendered_or_inline_text_shows_no_line() {
    let project = project_with(&module(KUSTOMIZE));
    project.write(
        "kustomization.yaml",
        "patches:\n- patch: >\n    a: b\n\n    c: [\n",
    );
    let run = project.devloop("render --offline").exits(1);
    run.says("not valid YAML").never_says(" | ");
}

#[test]
fn a_broken_values_file_shows_its_own_line() {
    let release = "{name: a, chartPath: chart, valuesFiles: [prod.yaml]}";
    let project = project_with(&module(&format!(
        "manifests: {{helm: {{releases: [{release}]}}}}"
    )));
    project
        .write(
            "chart/Chart.yaml",
            "{apiVersion: v2, name: a, version: 1.0.0}",
        )
        .write("prod.yaml", "db:\n  login: hunter: 2\n");
    let run = project.devloop("render --offline").exits(1);
    run.says_in_order(&["error: skaffold.yaml:3:", "prod.yaml", "2 |   login: ***"])
        .never_says("hunter");
}
