//! Which files a config means, and what they mean.

use serde::Deserialize;
use serde_json::{Value, json};

use super::fixtures::{config_map, configure, deployment, names, serve, write_config};
use crate::support::Project;

fn with_maps(files: &[&str]) -> Project {
    let project = Project::new();
    for file in files {
        let name = file.split('.').next().unwrap().replace('/', "-");
        project.write(file, config_map(&name.to_lowercase(), "x"));
    }
    project
}

#[test]
fn entries_keep_their_order_and_a_file_counts_where_it_first_appears() {
    let project = with_maps(&[
        "z.yaml",
        "k/b.yaml",
        "k/a.yml",
        "k/C.yaml",
        "k/sub/d.yaml",
        "a.yaml",
    ]);
    project.write("k/notes.txt", "not a manifest");
    let entries = "[z.yaml, k/b.yaml, k, '*.yaml']";
    let expected = ["z", "k-b", "k-c", "k-a", "k-sub-d", "a"];
    let forms = [
        (
            "skaffold/v1beta13",
            format!("deploy: {{kubectl: {{manifests: {entries}}}}}"),
        ),
        (
            "skaffold/v4beta13",
            format!("manifests: {{rawYaml: {entries}}}"),
        ),
    ];
    for (version, body) in forms {
        write_config(&project, "config/skaffold.yaml", version, &body);
        let rendered = project.devloop("render -f config/skaffold.yaml").succeeds();
        assert_eq!(names(&rendered), expected);
    }
}

#[test]
fn a_file_beside_a_config_in_another_folder_is_pointed_out() {
    let project = with_maps(&["app/a.yaml"]);
    project.write(
        "app/skaffold.yaml",
        "apiVersion: skaffold/v4beta11\nkind: Config\nmanifests: {rawYaml: [a.yaml]}",
    );
    let run = project.devloop("render -f app/skaffold.yaml").exits(1);
    run.says("there is no file a.yaml")
        .says("run devloop in app");
}

#[test]
fn a_double_star_is_any_depth_only_in_devloops_own_config() {
    let project = with_maps(&["k/top.yaml", "k/a/mid.yaml", "k/a/b/low.yaml"]);
    let body = "manifests: {rawYaml: ['k/**/*.yaml']}";
    configure(&project, body);
    let rendered = project.devloop("render").succeeds();
    assert_eq!(names(&rendered), ["k-a-mid"]);
    rendered.says("leaves out k/a/b/low.yaml, k/top.yaml");
    write_config(&project, "devloop.yaml", "devloop/v1", body);
    let rendered = project.devloop("render").succeeds();
    assert_eq!(names(&rendered), ["k-a-b-low", "k-a-mid", "k-top"]);
}

#[test]
fn files_mean_what_they_mean_to_kubectl() {
    let object = |name: &str| json!({"apiVersion": "x.test/v1", "kind": "Thing", "metadata": {"name": name}});
    let yaml = "apiVersion: x.test/v1\nkind: Thing\nmetadata: {name: y1}\nspec:\n  mode: 0644\n  \
        on: yes\n  text: 'no'\n  day: 2001-01-01\n  big: 1e3\n  a: &a {k: é}\n  b: {<<: *a}\n  s: |\n    x\n    y\n";
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        let units = format!("\u{feff}{yaml}").encode_utf16().collect::<Vec<_>>();
        units.into_iter().flat_map(order).collect()
    };
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [object("a"), object("b")]});
    let typed = json!({"apiVersion": "x.test/v1", "kind": "ThingList", "items": [{"metadata": {"name": "a"}}]});
    let inputs: Vec<Vec<u8>> = vec![
        format!("---\n# none\n---\n{yaml}--- # next\n{}\n---\n", object("b")).into(),
        format!("\u{feff}{}", yaml.replace('\n', "\r\n")).into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        format!("{list:#}").replace("  ", "\t").into(),
        typed.to_string().into(),
        format!("{}\n{:#}{}", object("a"), object("b"), object("c")).into(),
        r#"{"apiVersion":"x.test/v1","kind":"Thing","metadata":{"name":"a"},"s":"\ud83d\ude00\/"}"#
            .into(),
    ];
    let project = Project::new();
    write_config(
        &project,
        "devloop.yaml",
        "devloop/v1",
        "manifests: {rawYaml: [input.yaml]}",
    );
    for input in inputs {
        project.write_bytes("input.yaml", &input);
        let read = project
            .kubectl("patch --local -f input.yaml --type merge -p {} -o json")
            .succeeds();
        let objects = serde_json::Deserializer::from_str(&read.stdout).into_iter::<Value>();
        let expected: Vec<_> = objects.map(Result::unwrap).collect();
        let rendered = project.devloop("render").succeeds();
        let found = serde_yaml::Deserializer::from_str(&rendered.stdout).map(Value::deserialize);
        let found: Vec<_> = found.map(Result::unwrap).collect();
        assert_eq!(found, expected, "{}", String::from_utf8_lossy(&input));
    }
}

#[test]
fn a_manifest_can_be_a_url_and_its_token_is_never_shown() {
    let project = with_maps(&["site/far.yaml", "near.yaml"]);
    let url = serve(project.path("site"));
    configure(
        &project,
        &format!("manifests: {{rawYaml: ['{url}/far.yaml?token=hunter2', near.yaml]}}"),
    );
    assert_eq!(
        names(&project.devloop("render").succeeds()),
        ["site-far", "near"]
    );
    project.remove("site/far.yaml");
    let failed = project.devloop("render").fails().never_says("hunter2");
    failed
        .says("skaffold.yaml:3:")
        .says("far.yaml: the server answered 404");
}

#[test]
fn bad_input_is_named_by_file_and_line_and_nothing_is_printed() {
    let project = with_maps(&["k/good.yaml"]);
    let cases = [
        ("k/god.yaml", "", "did you mean `good.yaml`?"),
        ("k/*.json", "", "`k/*.json` matches no"),
        ("k/[.yaml", "", "not a valid pattern"),
        ("gs://bucket/a.yaml", "", "does not download from `gs://`"),
        ("k", "a: 1\nb: [\n", "k/z.yaml:"),
        (
            "k",
            "---\n---\nkind: Pod\n",
            "k/z.yaml:3:1: this document has no `apiVersion`",
        ),
        (
            "k",
            "just words\n",
            "k/z.yaml:1:1: expected a Kubernetes object",
        ),
    ];
    for (entry, text, message) in cases {
        configure(&project, &format!("manifests: {{rawYaml: ['{entry}']}}"));
        project.write("k/z.yaml", text);
        assert_eq!(project.devloop("render").exits(1).says(message).stdout, "");
    }
    let file = std::fs::File::create(project.path("k/z.yaml")).unwrap();
    file.set_len(65 << 20).unwrap();
    project
        .devloop("render")
        .exits(1)
        .says("k/z.yaml: the file is larger than 64 MiB");
}

#[test]
fn output_goes_to_a_file_that_a_failed_render_leaves_alone() {
    let project = with_maps(&["k8s/a.yaml"]);
    configure(&project, "");
    assert_eq!(project.devloop("render -o out.yaml").succeeds().stdout, "");
    let written = project.read("out.yaml");
    assert_eq!(written, project.devloop("render").stdout);
    assert!(written.contains("name: k8s-a"));
    project
        .write("k8s/a.yaml", "[")
        .devloop("render -o out.yaml")
        .fails();
    assert_eq!(project.read("out.yaml"), written);
}

#[test]
fn the_namespace_flag_reaches_objects_unless_offline() {
    let project = Project::new();
    configure(&project, "");
    project.write("k8s/web.yaml", deployment("web", "web"));
    for (flags, expected) in [
        ("-n shop", json!("shop")),
        ("-n shop --offline", Value::Null),
        ("", Value::Null),
    ] {
        let rendered = project.devloop(&format!("render {flags}")).succeeds();
        assert_eq!(rendered.documents()[0]["metadata"]["namespace"], expected);
    }
}
