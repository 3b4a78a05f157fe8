//! Flags of Skaffold's that bear on real builds.

use super::*;

const ONE: &str = "build: {tagPolicy: {sha256: {}}, artifacts: [{image: @ID@}]}";

#[test]
#[ignore = "needs Docker"]
fn dev_removes_the_images_that_it_built_unless_they_have_another_name() {
    let shop = Workshop::deploying(ONE, Project::with_cluster());
    shop.write("Dockerfile", COPY_SOURCES)
        .write("src/a", "@ID@ 1");
    let mut dev = shop.start("dev --no-prune=false --cache-artifacts=false");
    let mut ids = Vec::new();
    for next in ["@ID@ 2", "@ID@ 3", ""] {
        dev.wait_for("Deployment/a");
        dev.wait_for("Watching for changes");
        let image = shop.docker.inspect(&shop.deployed());
        ids.push(image["Id"].as_str().unwrap().to_owned());
        if !next.is_empty() {
            shop.write("src/a", next);
        }
    }
    shell(&shop, &format!("docker tag {} @ID@:mine", ids[1]));
    dev.stop().succeeds();
    let exists =
        |id: &String| shop.program("docker", "image inspect").arg(id).run().code == Some(0);
    assert_eq!(Vec::from_iter(ids.iter().map(exists)), [false, true, false]);
    let names = &shop.docker.inspect(&ids[1])["RepoTags"];
    assert_eq!(*names, serde_json::json!([shop.expand("@ID@:mine")]));
}

#[test]
#[ignore = "needs Docker"]
fn a_muted_build_gives_only_its_result_and_render_only_tests_what_it_builds() {
    let shop = Workshop::new(
        "
        build:
          artifacts: [{image: @ID@, custom: {buildCommand: 'echo compiling; docker tag $BASE_IMAGE $IMAGE'}}]
        test: [{image: @ID@, custom: [{command: 'echo testing'}]}]
        manifests: {rawYaml: [app.yaml]}
        ",
    );
    shop.write("app.yaml", IDLE_DEPLOYMENT);
    let run = |line: &str| {
        let line = format!("{line} -v info -t 1 --cache-artifacts=false");
        shop.devloop(&line).succeeds()
    };
    run("build --mute-logs=build")
        .says(&shop.expand("@ID@:"))
        .never_says("compiling");
    run("render --digest-source=local --loud=false").never_says("compiling");
    run("run --render-only --digest-source=local").says_in_order(&["compiling", "testing"]);
    run("run --render-only --digest-source=local --skip-tests").never_says("testing");
}
