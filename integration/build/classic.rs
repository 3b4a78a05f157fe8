//! A machine without buildx gets the same images.

use super::*;

const APP: &str = "build: {tagPolicy: {sha256: {}}, artifacts: [{image: @ID@, docker: {dockerfile: build/Dockerfile}}]}";
const LIST: &str = "cd /got; find . ! -type d | sort | xargs";

#[test]
#[ignore = "needs Docker"]
fn an_allow_list_and_a_dockerfiles_own_ignore_file_are_obeyed() {
    let mut shop = Workshop::new(APP);
    shop.hide_buildx();
    shop.dockerfile("build/Dockerfile", "LABEL project=@ID@\nCOPY . /got\n")
        .write(".dockerignore", "*\n!web/**/*.txt\n")
        .write("web/deep/page.txt", "one")
        .write("web/key", "secret");
    shell(
        &shop,
        "ln -s ../key web/deep/link.txt; chmod 750 web/deep/page.txt",
    );
    let built = shop.build("");
    assert_eq!(
        shop.look(&built, LIST),
        "./web/deep/link.txt ./web/deep/page.txt\n"
    );
    let details = "cd /got/web/deep; echo $(stat -c %a . page.txt) $(readlink link.txt)";
    shell(&shop, "chmod 711 web/deep");
    assert_eq!(shop.look(&shop.build(""), details), "711 750 ../key\n");
    shop.write("web/key", "other");
    shop.build("").says("(cached)");

    shop.write("build/Dockerfile.dockerignore", "web/deep\n*.yaml\n");
    assert_eq!(
        shop.look(&shop.build(""), LIST),
        "./.dockerignore ./build/Dockerfile ./build/Dockerfile.dockerignore ./web/key\n"
    );
}

#[test]
#[ignore = "needs Docker"]
fn an_argument_that_a_stage_does_not_inherit_widens_the_inputs() {
    let mut shop = Workshop::new(APP);
    shop.hide_buildx();
    let stages = "AS first\nLABEL project=@ID@\nARG ONLY=a\nFROM first\nCOPY src/$ONLY /got\n";
    shop.write(
        "build/Dockerfile",
        format!("FROM {} {stages}", Docker::base_image()),
    )
    .write("src/a", "");
    for version in ["one", "two"] {
        shop.write("src/b", version);
        assert_eq!(shop.look(&shop.build(""), "cat /got/b"), version);
    }
}

#[test]
#[ignore = "needs Docker"]
fn a_dockerfile_that_needs_buildkit_is_told_how_to_get_it() {
    let mut shop = Workshop::new(APP);
    shop.hide_buildx();
    shop.dockerfile("build/Dockerfile", "RUN --mount=target=/m true\n");
    let has_buildx = shop.program("docker", "buildx version").run().code == Some(0);
    let failed = shop.devloop("build").exits(1).says("BuildKit");
    if !has_buildx {
        failed.says("docker-buildx-plugin");
    }
}
