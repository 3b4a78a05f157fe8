//! `sync.auto`. Maven and pack are mocks that make their images with Docker.

use super::sync_rules::wait_for_sync;
use super::world::{Site, World, start_dev, with_nodes, write_services};

/// The service `web`, built by a mock of `program`.
fn built_by(artifact: &str, program: &str, script: &str) -> World {
    let mut project = with_nodes();
    write_services(&project, &["web"], &format!("docker: null, {artifact}"), "");
    let build = r#"build() { docker build -q --build-arg BASE_IMAGE -t "$@"; }"#;
    project.write_script(
        &format!("../mocks/{program}"),
        format!("#!/bin/sh -e\n{build}\n{script}\n"),
    );
    let mocks = project.path("../mocks");
    project.put_first_on_path(&mocks);
    project
}

#[test]
#[ignore = "needs Docker"]
fn buildpacks_give_the_rules_in_dev() {
    let script = r#"label='{}'
        case "$*" in *GOOGLE_DEVMODE=1*)
            label='{"bom": [{"metadata": {"devmode.sync": [{"Src": "**/*.html", "Dest": "/app"}]}}]}';;
        esac
        build "$2" --label "io.buildpacks.build.metadata=$label" "$5""#;
    let project = built_by("buildpacks: {builder: any}", "pack", script);
    let mut dev = start_dev(&project, "");
    let site = Site::of(&mut dev, "Service/web");
    project.write("web/site/index.html", "web 2");
    wait_for_sync(&mut dev);
    assert_eq!(site.page("/"), "web 2");

    project.write("web/site/other.txt", "rebuilt");
    project.devloop("wait").succeeds();
    assert_eq!(site.page("/other.txt"), "rebuilt");
}

#[test]
#[ignore = "needs Docker"]
fn jib_compiles_only_for_files_that_are_not_copied_directly() {
    let script = r#"for word; do case $word in
        *-files-v2) echo BEGIN JIB JSON; echo "{\"build\": [\"pom.xml\"], \"inputs\": [\"src\", \"site\"]}";;
        -Dimage=*) build "${word#*=}" .;;
        jib:_skaffold-sync-map)
            echo compiled >>log; tr a-z A-Z <src/A.java >A.class; echo 'BEGIN JIB JSON: SYNCMAP/1'
            entry() { echo "{\"src\": \"$PWD/$1\", \"dest\": \"/app/site/$2\"}"; }
            echo "{\"direct\": [$(entry site/index.html index.html)], \"generated\": [$(entry A.class A), $(entry Old.class Old)]}";;
    esac; done"#;
    let project = built_by("jib: {}, sync: {auto: true}", "mvn", script);
    for file in ["pom.xml", "src/A.java", "src/B.java", "Old.class"] {
        project.write(&format!("web/{file}"), "first");
    }
    let mut dev = start_dev(&project, "");
    let site = Site::of(&mut dev, "Service/web");
    project.write("web/src/A.java", "second");
    wait_for_sync(&mut dev);
    assert_eq!(site.page("/A"), "SECOND");
    assert_eq!(site.get("/Old").unwrap().0, 404);

    project.write("web/site/index.html", "web 2");
    wait_for_sync(&mut dev);
    assert_eq!(
        [site.page("/"), project.read("web/log")],
        ["web 2", "compiled\n"]
    );

    project.remove("web/src/B.java");
    dev.wait_for("Jib cannot sync the deletion of web/src/B.java");
}
