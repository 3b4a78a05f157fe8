//! An image is reused across runs, but never when anything that feeds it has changed.

use super::*;

const APP: &str = "build: {tagPolicy: {sha256: {}}, artifacts: [{image: @ID@}]}";
const CACHED: &str = "(cached)";

#[test]
#[ignore = "needs Docker"]
fn every_change_to_the_sources_reaches_the_image() {
    let shop = Workshop::new(APP);
    shop.dockerfile("Dockerfile", "COPY src /src\nCOPY named /src/named/\n");
    shell(
        &shop,
        "mkdir src real; echo 1 > src/a; echo 2 > src/b; echo 3 > real/c; ln -s a src/link; ln -s real named",
    );
    shop.build("").never_says(CACHED);
    shop.build("").says(CACHED);
    let changes = [
        ("mv src/b src/c", "ls /src | xargs", "a c link named"),
        ("chmod 751 src/a", "stat -c %a /src/a", "751"),
        ("ln -sf c src/link", "readlink /src/link", "c"),
        ("echo 4 > real/c", "cat /src/named/c", "4"),
        (
            "cp -p src/a kept; echo 9 > src/a; touch -r kept src/a",
            "cat /src/a",
            "9",
        ),
        ("rm src/c src/link", "ls /src | xargs", "a named"),
        ("mkdir src/empty", "ls /src | xargs", "a empty named"),
        (
            "echo src/a > .dockerignore",
            "ls /src | xargs",
            "empty named",
        ),
        (
            "echo src/empty > Dockerfile.dockerignore",
            "ls /src | xargs",
            "a named",
        ),
        ("echo ENV X=y >> Dockerfile", "echo $X", "y"),
    ];
    for (change, question, expected) in changes {
        shell(&shop, change);
        let built = shop.build("").never_says(CACHED);
        assert_eq!(shop.look(&built, question).trim(), expected, "{change}");
    }
}

#[test]
#[ignore = "needs Docker"]
fn what_the_build_does_not_read_costs_no_build() {
    let mut shop = Workshop::new(APP);
    shop.write("Dockerfile", COPY_SOURCES)
        .write("src/a", "@ID@")
        .write(".dockerignore", "**/*.log");
    let first = shop.build("");
    shop.write("src/a", "other @ID@");
    assert_ne!(image(&shop.build(""), 0), image(&first, 0));
    shop.write("src/a", "@ID@")
        .write("src/x.log", "")
        .write("README", "");
    shop.mock("docker", "exit 1");
    let again = shop.build("--tag=new").says(CACHED);
    assert_eq!(image(&again, 0), image(&first, 0));
    assert_eq!(
        shop.docker.inspect(&shop.expand("@ID@:new"))["Id"],
        shop.docker.inspect(&image(&first, 0))["Id"]
    );
    assert!(!shop.path("calls").exists(), "a cached build ran docker");
}

#[test]
#[ignore = "needs Docker"]
fn build_arguments_count_wherever_their_values_come_from() {
    let mut shop = Workshop::new(
        "build: {artifacts: [{image: @ID@, docker: {buildArgs: {A: '{{.FIRST}}', B: null, C: '{{.IMAGE_TAG}}'}}}]}",
    );
    shop.dockerfile(
        "Dockerfile",
        "ARG A\nARG B\nARG C\nARG SKAFFOLD_RUN_MODE\nENV ALL=$A-$B-$C-$SKAFFOLD_RUN_MODE\n",
    );
    for (first, b, tag) in [
        ("1", "1", "1"),
        ("2", "1", "1"),
        ("2", "2", "1"),
        ("2", "2", "2"),
    ] {
        shop.env("FIRST", first).env("B", b);
        let built = shop.build(&format!("--tag={tag}")).never_says(CACHED);
        assert_eq!(
            shop.look(&built, "echo $ALL"),
            format!("{first}-{b}-{tag}-build\n")
        );
    }
    shop.build("--tag=2").says(CACHED);
}

#[test]
#[ignore = "needs Docker"]
fn a_new_base_image_and_its_triggers_count() {
    let shop = Workshop::new(APP);
    shop.write("Dockerfile", "FROM @ID@-base\n")
        .write("late", "1");
    let make_base = |version: u8| {
        shop.dockerfile(
            "base/Dockerfile",
            &format!("ENV VERSION={version}\nONBUILD COPY late /\n"),
        );
        shell(
            &shop,
            &format!("docker build -q -t @ID@-base -t @ID@-base:{version} base"),
        );
    };
    make_base(1);
    shop.build("");
    shop.write("late", "22");
    assert_eq!(
        shop.look(&shop.build(""), "echo $VERSION $(cat /late)"),
        "1 22\n"
    );
    make_base(2);
    assert_eq!(
        shop.look(&shop.build(""), "echo $VERSION $(cat /late)"),
        "2 22\n"
    );
}

#[test]
#[ignore = "needs Docker"]
fn a_build_that_asks_for_no_cache_runs_anew_each_time() {
    for setting in ["noCache: true", "cliFlags: [--no-cache]"] {
        let shop = Workshop::new(&APP.replace("@ID@", &format!("@ID@, docker: {{{setting}}}")));
        shop.dockerfile(
            "Dockerfile",
            "RUN cat /proc/sys/kernel/random/uuid > /stamp\n",
        );
        let first = image(&shop.build(""), 0);
        assert_ne!(image(&shop.build("").never_says(CACHED), 0), first);
    }
}

#[test]
#[ignore = "needs Docker"]
fn files_that_only_a_close_reading_finds_count() {
    let cases = [
        ("COPY . /got", "**.go*", "cat /got/real/a.go"),
        ("COPY way/link /got", "", "cat /got"),
        ("ARG TARGETOS\nCOPY links/$TARGETOS /got", "", "cat /got"),
    ];
    let shop = Workshop::new(APP);
    shell(
        &shop,
        "mkdir links; ln -s links way; ln -s ../real/a.go links/link; ln -s link links/linux",
    );
    for (steps, ignored, question) in cases {
        shop.dockerfile("Dockerfile", steps)
            .write(".dockerignore", ignored);
        shop.write("real/a.go", "first @ID@");
        shop.build("");
        shop.write("real/a.go", "@ID@");
        assert_eq!(shop.look(&shop.build(""), question), shop.id, "{steps}");
    }
    // BuildKit lists the files of `real` in spite of the last rule.
    shop.dockerfile("Dockerfile", "COPY . /got")
        .write(".dockerignore", "*\n!**/*.go\nreal");
    shop.build("");
    shop.write("real/b.go", "");
    shop.build("").never_says(CACHED);
}

#[test]
#[ignore = "needs Docker"]
fn a_lost_image_or_a_damaged_cache_means_a_build() {
    let shop = Workshop::new(APP);
    shop.write("Dockerfile", COPY_SOURCES)
        .write("src/a", "@ID@");
    shop.build("");
    shop.docker.remove_images();
    let built = shop.build("").never_says(CACHED);
    shop.docker.inspect(&image(&built, 0));
    shop.build("--cache-artifacts=false").never_says(CACHED);
    fs_err::write(
        shop.home.join(".cache/devloop/build/images-v1.json"),
        "{\"devloopCa",
    )
    .unwrap();
    shop.build("").never_says(CACHED);
    shop.build("").says(CACHED);
}

#[test]
#[ignore = "needs Docker"]
fn an_edit_that_is_undone_during_a_build_leaves_no_stale_image() {
    let shop = Workshop::new(
        "build: {tagPolicy: {sha256: {}}, artifacts: [{image: @ID@, custom: {buildCommand: sh build.sh, dependencies: {paths: [src]}}}]}",
    );
    shop.dockerfile("Dockerfile", "COPY src /src\n")
        .write("src/a", "old");
    shop.write("build.sh", "[ -z \"$EDIT\" ] || printf edited > src/a\ndocker build -t $IMAGE .\n[ -z \"$EDIT\" ] || printf old > src/a\n");
    shop.command("build")
        .env("EDIT", "1")
        .run()
        .succeeds()
        .says("src/a changed while");
    assert_eq!(shop.look(&shop.build(""), "cat /src/a"), "old");
}

#[test]
fn ignored_folders_are_never_opened() {
    let project = Project::new();
    configure(
        &project,
        "build: {tagPolicy: {inputDigest: {}}, artifacts: [{image: app}]}",
    );
    project
        .write("Dockerfile", "FROM scratch\nCOPY . /\n")
        .write(".dockerignore", "**/node_modules\n");
    let before = project.devloop("build --dry-run -q").succeeds();
    // No path this long can be opened, so a walk that went in would fail.
    shell(
        &project,
        "n=$(printf %0200d 0); mkdir node_modules; for _ in $(seq 25); do mkdir up; mv node_modules up/$n; mv up node_modules; done",
    );
    let after = project
        .devloop("build --dry-run -q")
        .succeeds()
        .never_says("warning");
    assert_eq!(after.stdout, before.stdout);
}
