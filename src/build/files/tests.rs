//! Which changes on disk reach the digest and the watcher.

use std::sync::Arc;

use super::*;
use crate::location::Location;

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.shell(
            "mkdir -p src/empty real logs ../lib; echo 1 > src/a; echo 2 > src/b; echo 3 > real/c; echo 4 > ../lib/d; echo 5 > other
             ln -s a src/link; ln -s real named; ln -s ../../lib src/out; ln -s . src/loop; ln -s ../lib again",
        );
        folder
    }

    fn context(&self) -> PathBuf {
        self.0.path().canonicalize().unwrap().join("con[text")
    }

    fn shell(&self, script: &str) {
        std::fs::create_dir_all(self.context()).unwrap();
        let status = std::process::Command::new("sh")
            .args(["-ec", script])
            .current_dir(self.context())
            .status();
        assert!(status.unwrap().success(), "{script}");
    }

    fn for_docker(&self) -> FileSet {
        let ignore = Ignore::dockerignore("logs\n**/*.log", &Location::default()).unwrap();
        let include = ["src", "named", "logs"].map(Pattern::literal).to_vec();
        FileSet {
            trees: vec![Tree::new(
                &self.context(),
                include,
                Arc::new(ignore),
                Links::Context,
            )],
            files: Vec::new(),
        }
    }

    fn listed(&self, paths: &[&str]) -> FileSet {
        let paths: Vec<_> = paths.iter().map(|path| Text::from(*path)).collect();
        FileSet::listed(&self.context(), &paths, &["**/*.log".into()]).unwrap()
    }

    fn notices(&self, files: &FileSet, script: &str) -> bool {
        let mut hashes = Hashes::default();
        let mut digest = || {
            Snapshot::take(files)
                .unwrap()
                .digest(&self.context(), &mut hashes)
                .unwrap()
        };
        let before = digest();
        self.shell(script);
        before != digest()
    }
}

#[test]
fn every_change_that_docker_would_copy_changes_the_digest() {
    let cases = [
        ("mv src/a src/z", true),
        ("mv src/a t; mv src/b src/a; mv t src/b", true),
        ("chmod +x src/a", true),
        ("chmod 700 src/empty", true),
        ("rm src/b", true),
        ("rmdir src/empty", true),
        (
            "rmdir src/empty; touch src/empty; chmod 755 src/empty",
            true,
        ),
        ("ln -sf b src/link", true),
        ("rm src/link; cp src/a src/link", true),
        ("cp -p src/a t; echo 9 > src/a; touch -r t src/a", true),
        ("echo 9 > real/c", true),
        ("mkfifo src/pipe", true),
        ("touch src/a src/x.log logs/x", false),
        ("echo 9 > other; echo 9 > ../lib/d", false),
    ];
    for (script, expected) in cases {
        let folder = Folder::new();
        assert_eq!(
            folder.notices(&folder.for_docker(), script),
            expected,
            "{script}"
        );
    }
}

#[test]
fn listed_paths_follow_links_and_may_leave_the_context() {
    let cases = [
        ("src", "echo 9 > ../lib/d", true),
        ("../lib/*", "echo 9 > ../lib/d", true),
        ("..", "echo 9 > ../lib/d", true),
        ("../lib", "touch ../lib/x.log ../beside", false),
        ("src/link", "echo 9 > src/a", true),
        ("{src/out/d,again/e}", "touch ../lib/e", true),
        ("{src/out/e,again/d}", "touch ../lib/e", true),
        ("**/*.{go,mod}", "touch real/x.mod", true),
        ("**/*.go", "touch real/x.txt", false),
        ("later", "mkdir later; touch later/x", true),
    ];
    for (path, script, expected) in cases {
        let folder = Folder::new();
        assert_eq!(
            folder.notices(&folder.listed(&[path]), script),
            expected,
            "{path}: {script}"
        );
    }
}

#[test]
fn the_watcher_gets_link_targets_and_no_ignored_folder() {
    let folder = Folder::new();
    let inputs = Snapshot::take(&folder.for_docker())
        .unwrap()
        .files
        .to_watch();
    for (path, expected) in [
        ("src/new", true),
        ("real/c", true),
        ("logs", false),
        ("other", false),
        ("src/.git/index", false),
    ] {
        assert_eq!(
            inputs
                .iter()
                .any(|input| input.covers(&folder.context().join(path))),
            expected,
            "{path}"
        );
    }
}

#[test]
fn an_edit_that_was_undone_still_counts_as_a_touch() {
    let folder = Folder::new();
    let before = Snapshot::take(&folder.for_docker()).unwrap();
    folder.shell("cp -p src/a t; mv t src/a; touch src/x.log");
    let after = Snapshot::take(&folder.for_docker()).unwrap();
    assert_eq!(
        Vec::from_iter(before.touched_by(&after)),
        [folder.context().join("src/a")]
    );
}
