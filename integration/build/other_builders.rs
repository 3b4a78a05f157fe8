//! ko runs for real. Maven, Gradle, pack and Bazel are mocks that make their images with Docker.

use super::*;
use crate::support::Registry;

const CACHED: &str = "(cached)";

#[test]
#[ignore = "needs Docker"]
fn ko_builds_into_the_engine_and_into_a_registry() {
    let registry = Registry::start();
    let base = format!("{}/@ID@-base", registry.host);
    let settings = format!(
        "{{fromImage: '{base}', main: cmd, ldflags: ['-X main.tag={{{{.IMAGE_TAG}}}}'], labels: {{team: 'a,b'}}}}"
    );
    let mut shop = Workshop::new(&format!(
        "build: {{artifacts: [{{image: @ID@, ko: {settings}}}]}}"
    ));
    shell(
        &shop,
        &format!("docker tag $BASE_IMAGE {base}; docker push {base}"),
    );
    shop.write("go.mod", "module example.test/app\n\ngo 1.21\n");
    shop.write(
        "cmd/main.go",
        "package main\n\nvar tag string\n\nfunc main() { println(\"hello\", tag) }\n",
    );
    // Go's runtime takes long to compile, so it is kept between runs.
    shop.env(
        "GOCACHE",
        std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("go-cache"),
    )
    .env("GOTOOLCHAIN", "local")
    .env("GOPROXY", "off");
    let built = shop.build("-t v1");
    assert_eq!(shop.look(&built, "/ko-app/cmd 2>&1"), "hello v1\n");
    assert_eq!(
        shop.docker.inspect(&image(&built, 0))["Config"]["Labels"]["team"],
        "a,b"
    );
    shop.build("-t v1").says(CACHED);
    shop.write("cmd/kodata/page", "text");
    let pushed = shop
        .build(&format!("-t v1 --push -d {}", registry.host))
        .never_says(CACHED);
    assert_eq!(shop.look(&pushed, "cat /var/run/ko/page"), "text");
}

#[test]
#[ignore = "needs Docker"]
fn jib_is_asked_for_its_inputs_and_then_builds() {
    let script = r#"for word; do case $word in
        *-files-v2 | *FilesV2) echo BEGIN JIB JSON; echo "{\"build\": [], \"inputs\": [\"$PWD/src\"], \"ignore\": [\"$PWD/src/out\"]}";;
        -Dimage=* | --image=*) docker tag $BASE_IMAGE ${word#*=};;
    esac; done"#;
    let cases = [
        (
            "pom.xml",
            "mvn",
            "mvn --batch-mode --projects=web --also-make -Pdev -DskipTests=true package jib:dockerBuild -Djib.containerize=web -Dimage=@ID@:1 -Djib.from.image=jre",
        ),
        (
            "build.gradle",
            "gradle",
            "gradle --console=plain :web:jibDockerBuild --image=@ID@:1 --exclude-task=test -Pdev -Djib.from.image=jre",
        ),
    ];
    for (build_file, program, expected) in cases {
        let mut shop = Workshop::new(
            "build: {artifacts: [{image: @ID@, jib: {project: web, args: [-Pdev], fromImage: jre}}]}",
        );
        shop.mock(program, script);
        shop.write(build_file, "").write("src/A.java", "");
        shop.build("-t 1 --skip-tests");
        shop.was_called_with(expected).write("src/out/A.class", "");
        shop.build("-t 1").says(CACHED);
        shop.write("src/B.java", "");
        shop.build("-t 1").never_says(CACHED);
    }
}

#[test]
#[ignore = "needs Docker"]
fn pack_gets_every_setting() {
    let settings = "{builder: b, runImage: r, env: ['A={{.IMAGE_TAG}}'], buildpacks: [go], trustBuilder: true, clearCache: true, volumes: [{host: /h, target: /t, options: rw}]}";
    let mut shop = Workshop::new(&format!(
        "build: {{artifacts: [{{image: @ID@, context: app, buildpacks: {settings}}}]}}"
    ));
    shop.mock("pack", "docker tag $BASE_IMAGE $2");
    shop.write("app/project.toml", "");
    shop.build("-t 1");
    shop.was_called_with("project.toml --builder=b --run-image=r --buildpack=go --env=A=1 --trust-builder --clear-cache --volume=/h:/t:rw");
    shop.docker.inspect(&shop.expand("@ID@:1"));
    shop.build("-t 1").never_says(CACHED);
    shop.edit("skaffold.yaml", "clearCache: true", "clearCache: false");
    shop.build("-t 1");
    shop.build("-t 1").says(CACHED);
}

#[test]
#[ignore = "needs Docker"]
fn bazels_archive_is_loaded_and_its_sources_are_inputs() {
    let mut shop = Workshop::new(
        "build: {artifacts: [{image: @ID@, bazel: {target: '//app:image.tar', args: [-c, opt], platforms: [{platform: linux/amd64, target: '//:x86'}]}}]}",
    );
    let script = "case $1 in
        info) pwd;;
        query) printf '%s\\n' //app:main.go @rules//x:BUILD //external:y;;
        build) docker tag $BASE_IMAGE bazel/@ID@ && docker save -o out.tar bazel/@ID@;;
        cquery) echo out.tar;;
    esac";
    shop.mock("bazel", script);
    shop.write("app/main.go", "");
    let built = shop.build("-t 1 --platform linux/amd64");
    assert_eq!(shop.look(&built, "echo runs"), "runs\n");
    shop.was_called_with("bazel build -c opt --platforms=//:x86 //app:image.tar");
    shop.build("-t 1 --platform linux/amd64").says(CACHED);
    shop.write("app/main.go", "changed");
    shop.build("-t 1 --platform linux/amd64").never_says(CACHED);
}
