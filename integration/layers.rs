//! Checks that each part of `src/` uses only the layers below it. docs/architecture.md explains them.

use std::collections::BTreeSet;
use std::path::Path;

use regex::Regex;

use crate::support::repository;

/// The folders and files at the top of `src/`, lowest layer first.
const LAYERS: [&[&str]; 8] = [
    &[
        "download",
        "error",
        "image",
        "kubeconfig",
        "location",
        "manifest",
        "platform",
        "program",
        "template",
        "testing",
        "mutex",
        "text",
        "yaml",
    ],
    &["event"],
    &[
        "cluster",
        "compare",
        "config",
        "hooks",
        "kustomize",
        "sandbox",
        "transform",
        "watch",
    ],
    &["build", "helm", "plan", "render"],
    &["deploy", "observe", "verify"],
    &["dev", "init", "review"],
    &["api", "report"],
    &["commands", "main"],
];

/// Who may use what in its own layer. In the lowest layer, any part may use any other.
const WITHIN_A_LAYER: [(&str, &str); 6] = [
    ("api", "report"),
    ("hooks", "config"),
    ("render", "helm"),
    ("deploy", "observe"),
    ("verify", "observe"),
    ("main", "commands"),
];

/// Crates that only these parts may use.
const CONFINED: [(&str, &[&str]); 5] = [
    ("annotate_snippets", &["report"]),
    ("clap", &["commands"]),
    ("clap_complete", &["commands"]),
    ("clap_mangen", &["commands"]),
    ("indicatif", &["report"]),
];

fn layer_of(part: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&part))
}

fn may_use(user: &str, used: &str) -> bool {
    match (layer_of(user), layer_of(used)) {
        (Some(0), Some(0)) => true,
        (Some(upper), Some(lower)) if lower < upper => true,
        _ => user == used || WITHIN_A_LAYER.contains(&(user, used)),
    }
}

/// The names at the top of the crate that a file reaches. `depth` counts its module's ancestors.
fn parts_used(code: &str, depth: usize) -> BTreeSet<String> {
    let to_the_top = format!(r"\b(crate::|(super::){{{depth},}})");
    let mut used = BTreeSet::new();
    for found in Regex::new(&to_the_top).unwrap().find_iter(code) {
        let names = first_names(&code[found.end()..]).into_iter();
        // In a module nested in the file, `super` ends lower, at a name that is no part.
        let is_certain = found.as_str() == "crate::";
        let parts = names.filter(|name| is_certain || layer_of(name).is_some());
        used.extend(parts.map(str::to_owned));
    }
    used
}

/// The first name of a path, or of each path in a group such as `{a::b, c::{d, e}}`.
fn first_names(path: &str) -> Vec<&str> {
    let name_at = |start: usize| {
        let mut words = path[start..]
            .trim_start()
            .split(|c: char| !c.is_alphanumeric() && c != '_');
        words.next().filter(|word| !word.is_empty())
    };
    if !path.starts_with('{') {
        return Vec::from_iter(name_at(0));
    }
    let mut names = Vec::new();
    let mut nesting = 0;
    for (index, character) in path.char_indices() {
        nesting += i32::from(character == '{') - i32::from(character == '}');
        if nesting == 0 {
            break;
        }
        if nesting == 1 && matches!(character, '{' | ',') {
            names.extend(name_at(index + 1));
        }
    }
    names
}

/// `file` is relative to `src/`.
fn violations(file: &Path, text: &str) -> Vec<String> {
    let module = file.with_extension("");
    let part = module.iter().next().unwrap().to_str().unwrap();
    let file = file.display();
    if layer_of(part).is_none() {
        return vec![format!("{file}: `{part}` is in no layer")];
    }
    let lines = text.lines().filter(|line| !line.trim().starts_with("//"));
    let code = lines.collect::<Vec<_>>().join("\n");
    let depth = module.iter().filter(|name| *name != "mod").count();
    let mut forbidden = parts_used(&code, depth);
    forbidden.retain(|used| !may_use(part, used));
    for (name, users) in CONFINED {
        if !users.contains(&part) && code.contains(&format!("{name}::")) {
            forbidden.insert(name.to_owned());
        }
    }
    let describe = |used| format!("{file}: `{part}` may not use `{used}`");
    forbidden.iter().map(describe).collect()
}

#[test]
fn each_part_uses_only_lower_layers() {
    let source = repository().join("src");
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(&source).sort_by_file_name() {
        let path = entry.unwrap().into_path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs_err::read_to_string(&path).unwrap();
            found.extend(violations(path.strip_prefix(&source).unwrap(), &text));
        }
    }
    assert!(found.is_empty(), "\n{}", found.join("\n"));
}

#[test]
fn every_way_of_naming_a_part_is_checked() {
    let cases = [
        ("plan/a.rs", "use crate::yaml::Node;", 0),
        ("plan/a.rs", "// See crate::deploy.", 0),
        ("plan/a.rs", "use super::deploy;", 0),
        ("render/a.rs", "use crate::helm;", 0),
        ("helm/a.rs", "use crate::render;", 1),
        ("plan/a.rs", "let a = crate::deploy::run();", 1),
        (
            "plan/a.rs",
            "use crate::{yaml::{a, dev},\n deploy, report::b};",
            2,
        ),
        ("plan/a.rs", "use super::super::deploy;", 1),
        ("plan/mod.rs", "use super::deploy;", 1),
        ("report/a.rs", "#[derive(clap::ValueEnum)]", 1),
        ("misc/a.rs", "", 1),
    ];
    for (file, code, count) in cases {
        assert_eq!(violations(Path::new(file), code).len(), count, "{code}");
    }
}
