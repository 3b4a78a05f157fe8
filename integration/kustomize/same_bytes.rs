//! devloop prints what the real kustomize prints, or both refuse.

use super::{generator, native, project, real};
use crate::support::{Project, repository};

/// Says whether kustomize rendered it.
#[track_caller]
fn agree(project: &Project, arguments: &str, name: &str) -> bool {
    let (theirs, ours) = (real(project, arguments), native(project, arguments));
    let says_so = ours.stderr.contains("would refuse");
    if theirs.code != Some(0) {
        assert!(
            ours.code == Some(1) || says_so,
            "{name}: only kustomize refuses: {theirs}"
        );
        return false;
    }
    assert!(ours.code == Some(0) && !says_so, "{name}: {ours}");
    let difference = similar::TextDiff::from_lines(&theirs.stdout, &ours.stdout);
    assert!(
        theirs.stdout == ours.stdout,
        "{name}:\n{}",
        difference.unified_diff()
    );
    true
}

/// `FUZZ_CASES` asks for more.
#[test]
fn generated_projects() {
    let count = std::env::var("FUZZ_CASES").map_or(40, |count| count.parse().unwrap());
    let rendered = (0..count).filter(|seed| {
        let project = Project::new();
        for (path, text) in generator::project(*seed) {
            project.write_bytes(&path, text);
        }
        agree(&project, "overlay", &format!("seed {seed}"))
    });
    assert!(
        rendered.count() as u64 > count / 2,
        "most generated projects should be valid"
    );
}

/// In each file of `cases`, the first line is a comment and then come the files of a project.
#[test]
fn written_cases() {
    for entry in fs_err::read_dir(repository().join("integration/kustomize/cases")).unwrap() {
        let path = entry.unwrap().path();
        let (project, name) = (
            project(&fs_err::read_to_string(&path).unwrap()),
            path.display(),
        );
        assert!(
            agree(&project, ".", &name.to_string()),
            "{name}: {}",
            real(&project, ".")
        );
    }
}

#[test]
fn binary_files_encodings_and_links() {
    let project = project(
        "== app/kustomization.yaml
resources: [link, windows.yaml]
configMapGenerator: [{name: c, files: [blob, alias=inside], envs: [windows.env]}]
secretGenerator: [{name: s, files: [blob]}]
== base/kustomization.yaml
configMapGenerator: [{name: linked, literals: [a=b]}]",
    );
    project.write_bytes("app/blob", (0..=255).collect::<Vec<u8>>());
    project.write_bytes(
        "app/windows.env",
        "\u{feff}A=1\r\n\r\n  # no\r\nB=\"2\" \r\nC",
    );
    project.write_bytes(
        "app/windows.yaml",
        "\u{feff}apiVersion: v1\r\nkind: A\r\nmetadata: {name: a}\r\ntext: |\r\n  one\r\n  two",
    );
    std::os::unix::fs::symlink("../base", project.path("app/link")).unwrap();
    std::os::unix::fs::symlink("windows.env", project.path("app/inside")).unwrap();
    assert!(agree(&project, "app", "links inside"));

    project.remove("app/inside");
    std::os::unix::fs::symlink("../base/kustomization.yaml", project.path("app/inside")).unwrap();
    assert!(!agree(&project, "app", "a link to outside"));
    let flags = "--load-restrictor LoadRestrictionsNone --enable-managedby-label --reorder none";
    assert!(agree(&project, &format!("app {flags}"), "with flags"));
}
