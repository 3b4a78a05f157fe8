//! Builds by the user's own command, and hooks.

use super::*;

#[test]
#[ignore = "needs Docker"]
fn a_script_gets_skaffolds_variables_and_is_itself_an_input() {
    let shop = Workshop::new(
        "
        build:
          artifacts:
            - image: @ID@
              context: app
              requires: [{image: @ID@-base, alias: BASE}]
              custom:
                buildCommand: ./build.sh
                dependencies: {command: cat list.json}
            - {image: @ID@-base, context: base}
        ",
    );
    shop.write("base/Dockerfile", "FROM scratch\nLABEL id=@ID@\n")
        .write("app/list.json", r#"["listed"]"#)
        .write("app/listed", "");
    shop.write_script("app/build.sh", "#!/bin/sh\necho $IMAGE $IMAGE_REPO $IMAGE_TAG $PUSH_IMAGE $SKIP_TEST $BUILD_CONTEXT $BASE > ../seen\ndocker tag $BASE $IMAGE\n");
    let built = shop.build("-t v1");
    let expected = format!(
        "@ID@:v1 @ID@ v1 false false {} {}\n",
        shop.path("app").display(),
        image(&built, 1)
    );
    assert_eq!(shop.read("seen"), shop.expand(&expected));
    for (file, builds) in [
        ("app/unlisted", false),
        ("app/listed", true),
        ("app/build.sh", true),
    ] {
        shell(&shop, &format!("rm -f seen; echo >> {file}"));
        shop.build("-t v1");
        assert_eq!(shop.path("seen").exists(), builds, "{file}");
    }
}

#[test]
#[ignore = "needs Docker"]
fn a_script_that_makes_no_image_is_told_so() {
    let shop = Workshop::new("build: {artifacts: [{image: @ID@, custom: {buildCommand: 'true'}}]}");
    shop.devloop("build -t 1")
        .exits(1)
        .says("Docker has no image")
        .says("must build $IMAGE");
}

#[test]
#[ignore = "needs Docker"]
fn hooks_run_around_real_builds_only_and_may_write_inputs() {
    let shop = Workshop::new(
        "
        build:
          hooks:
            before: [{command: [echo, opening]}]
            after: [{command: [echo, closing]}]
          artifacts:
            - image: @ID@
              hooks:
                before: [{command: [sh, -c, 'echo $SKAFFOLD_IMAGE > src/made; echo before $SKAFFOLD_PUSH_IMAGE']}]
                after: [{command: [sh, -c, 'docker inspect -f after $SKAFFOLD_IMAGE']}]
        ",
    );
    shop.dockerfile("Dockerfile", "COPY src /src\n")
        .write("src/a", "");
    let built =
        shop.build("-t v1")
            .says_in_order(&["opening", "before false", "] after", "closing"]);
    assert_eq!(shop.look(&built, "cat /src/made"), shop.expand("@ID@:v1\n"));
    shop.build("-t v1").says("(cached)").never_says("[hook]");
    shop.write("src/a", "new")
        .edit("skaffold.yaml", "docker inspect", "exit 3;");
    for _ in 0..2 {
        shop.devloop("build -t v1")
            .exits(1)
            .says("exit status: 3")
            .never_says("closing");
    }
}
