//! Flags of Skaffold's that bear on real builds.

use serde_json::{Value, json};

use super::*;
use crate::support::Registry;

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
    assert_eq!(*names, json!([shop.expand("@ID@:mine")]));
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

/// The values that each term of a pod's required node affinity asks for.
fn required_nodes(spec: &Value) -> Vec<String> {
    let required =
        &spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    let terms = required["nodeSelectorTerms"]
        .as_array()
        .into_iter()
        .flatten();
    let values = |term: &Value| {
        let expressions = term["matchExpressions"].as_array().unwrap().iter();
        Vec::from_iter(expressions.map(|it| it["values"][0].as_str().unwrap())).join(" ")
    };
    terms.map(values).collect()
}

#[test]
#[ignore = "needs Docker"]
fn pods_are_kept_on_the_nodes_that_their_images_can_run_on() {
    const FLAGS: &str = "--enable-platform-node-affinity --enable-gke-arm-node-toleration";
    let registry = Registry::start();
    let mut shop = Workshop::deploying(ONE, Project::with_cluster());
    shop.env("DEVLOOP_PUSH", "true")
        .env("SKAFFOLD_DEFAULT_REPO", &registry.host);
    shop.write("Dockerfile", COPY_SOURCES)
        .write("src/a", "@ID@");
    let deployed = |line: &str| {
        shop.devloop(line).succeeds();
        shop.field("deployment/a", "/spec/template/spec")
    };
    let both = deployed(&format!(
        "run -t both --platform linux/amd64,linux/arm64 {FLAGS}"
    ));
    assert_eq!(required_nodes(&both), ["linux amd64", "linux arm64"]);
    assert_eq!(both["tolerations"][0]["value"], "arm64");
    let plain = deployed("run -t one --platform linux/amd64");
    assert_eq!(required_nodes(&plain), [""; 0]);

    // From here on only the registry knows the platforms.
    let one = deployed(&format!("deploy -t one {FLAGS}"));
    assert_eq!(required_nodes(&one), ["linux amd64"]);
    assert_eq!(one["tolerations"], Value::Null);
    let rendered = |key: &str, tag: &str| {
        let term = format!("{{matchExpressions: [{{key: {key}, operator: In, values: [x]}}]}}");
        let affinity = format!(
            "affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: [{term}]}}}}}}, containers:"
        );
        shop.write(
            "app.yaml",
            IDLE_DEPLOYMENT.replace("containers:", &affinity),
        );
        let line = format!("render --digest-source=tag -t {tag} {FLAGS}");
        let run = shop.devloop(&line).succeeds();
        (
            required_nodes(&run.documents()[0]["spec"]["template"]["spec"]),
            run,
        )
    };
    assert_eq!(
        rendered("zone", "both").0,
        ["x linux amd64", "x linux arm64"]
    );
    assert_eq!(rendered("kubernetes.io/arch", "both").0, ["x"]);
    let (required, run) = rendered("zone", "never-pushed");
    assert_eq!(required, ["x"]);
    run.says("may be put on any node");
}
