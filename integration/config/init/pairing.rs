//! Which Dockerfile `init` pairs with each image, and in which context.

use super::*;

/// `IMAGE CONTEXT DOCKERFILE` for each artifact, with its stage if it has one.
#[track_caller]
fn paired(files: &[(&str, &str)], images: &[&str], flags: &str) -> (Vec<String>, Run) {
    let project = project_of(files);
    for (index, image) in images.iter().enumerate() {
        write_pod(&project, &format!("k8s/{index}.yaml"), image);
    }
    let (config, run) = proposed(&project, flags);
    let artifacts = config["build"]["artifacts"]
        .as_array()
        .into_iter()
        .flatten();
    let line = |it: &Value| {
        let docker = &it["docker"];
        let fields = [
            &it["image"],
            &it["context"],
            &docker["dockerfile"],
            &docker["target"],
        ];
        Vec::from_iter(fields.into_iter().filter_map(Value::as_str)).join(" ")
    };
    (artifacts.map(line).collect(), run)
}

#[test]
fn an_image_finds_its_dockerfile_by_name() {
    let files = [
        "cart/src/Dockerfile",
        "cart/src/Dockerfile.dev",
        "front-end/Dockerfile.dev",
        "api.Dockerfile",
        "orders-service/Containerfile",
        "billing/worker/Dockerfile",
        "mail/worker/Dockerfile",
        "tests/cart/Dockerfile",
        "tool/Dockerfile",
    ];
    let files = files.map(|path| (path, "# As an old Mac saves it.\rFROM scratch\r"));
    let images = [
        "a.io/shop_cart:1",
        "frontend",
        "api",
        "a.io/oauth-api:2",
        "orders",
        "mail/worker",
    ];
    let (artifacts, run) = paired(&files, &images, "");
    let expected = [
        "a.io/shop_cart cart/src Dockerfile",
        "api . api.Dockerfile",
        "frontend front-end Dockerfile.dev",
        "mail/worker mail/worker Dockerfile",
        "orders orders-service Containerfile",
    ];
    assert_eq!(artifacts, expected);
    run.says("billing/worker/Dockerfile, tool/Dockerfile: builds no image");
}

#[test]
fn the_context_is_where_the_copied_files_are() {
    let files = [
        ("go.mod", ""),
        ("cmd/api/main.go", ""),
        (
            "cmd/api/Dockerfile",
            "FROM golang\nCOPY go.* ./\nCOPY cmd cmd",
        ),
        ("web/index.html", ""),
        ("web/docker/Dockerfile", "FROM nginx\nCOPY . ."),
        ("docker/job/Dockerfile", "FROM alpine\nCOPY . ."),
        ("ui/package.json", ""),
        ("ui.Dockerfile", "FROM node\nCOPY package.json ."),
        ("java/Dockerfile", "FROM java\nCOPY target/app.jar ."),
    ];
    let (artifacts, run) = paired(&files, &["api", "web", "job", "ui", "java"], "");
    let expected = [
        "api . cmd/api/Dockerfile",
        "java java Dockerfile",
        "job . docker/job/Dockerfile",
        "ui ui ../ui.Dockerfile",
        "web web docker/Dockerfile",
    ];
    assert_eq!(artifacts, expected);
    run.says("java/Dockerfile may not build: it copies `target/app.jar`");
    let (named, _) = paired(&files, &["x"], "-a ./cmd/api/Dockerfile=x");
    assert_eq!(named, ["x . cmd/api/Dockerfile"]);
}

#[test]
fn one_dockerfile_builds_the_one_image_that_is_not_a_well_known_one() {
    let files = [("Dockerfile", "FROM scratch")];
    let (artifacts, _) = paired(&files, &["controller:latest", "postgres:17"], "");
    assert_eq!(artifacts, ["controller . Dockerfile"]);
    let (artifacts, run) = paired(&files, &["postgres:17"], "");
    assert_eq!(artifacts, [""; 0]);
    run.says("nothing is built");
}

#[test]
fn a_stage_or_a_compose_file_pairs_what_folders_do_not() {
    let files = [
        ("Dockerfile", "FROM scratch AS web\nFROM scratch AS worker"),
        ("storage/Dockerfile", "FROM scratch"),
        (
            "compose.yaml",
            "services: {db: {image: shop/ledger, build: storage}}",
        ),
    ];
    let (artifacts, run) = paired(&files, &["shop/web", "shop/worker", "a.io/ledger:1"], "");
    assert!(
        artifacts[0].starts_with("a.io/ledger storage"),
        "{artifacts:?}"
    );
    assert_eq!(
        artifacts[1..],
        [
            "shop/web . Dockerfile web",
            "shop/worker . Dockerfile worker"
        ]
    );
    run.says("--compose-file FILE");
}

#[test]
fn an_image_that_no_build_reaches_is_named() {
    let pinned = format!("a.io/api@sha256:{}", "0".repeat(64));
    let files = [
        ("web/Dockerfile", "FROM scratch"),
        ("api/Dockerfile", "FROM scratch"),
    ];
    let (artifacts, run) = paired(&files, &["web", &pinned, "ledger", "billing"], "");
    assert_eq!(artifacts, ["web web Dockerfile"]);
    run.says("a build cannot replace a.io/api")
        .says("no Dockerfile was found for billing, ledger");
}

#[test]
fn a_dockerfile_that_cannot_be_used_is_named_with_its_cause() {
    let files = [
        ("web/Dockerfile", "FROM scratch"),
        ("api/Dockerfile", "# FROM scratch"),
        ("jobs/Dockerfile", "FROM scratch\nCMD a\0b"),
    ];
    let (artifacts, run) = paired(&files, &["web", "api", "jobs"], "");
    assert_eq!(artifacts, ["web web Dockerfile"]);
    run.says("api/Dockerfile: there is no `FROM`")
        .says("jobs/Dockerfile:2")
        .says("so jobs/Dockerfile is passed over");
}
