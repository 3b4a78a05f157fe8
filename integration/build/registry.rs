//! Pushing, pinning and reuse, on a real registry.

use base64::prelude::*;
use serde_json::json;

use super::*;
use crate::support::Registry;

const APP: &str = "build: {artifacts: [{image: @ID@}]}\nmanifests: {rawYaml: [pod.yaml]}";
const GIVE_PASSWORD: &str = r#"echo '{"Username": "dev", "Secret": "sesame"}'"#;

fn pushing(config: &str, registry: &Registry) -> Workshop {
    let mut shop = Workshop::new(config);
    shop.env("DEVLOOP_PUSH", "true")
        .env("SKAFFOLD_DEFAULT_REPO", &registry.host);
    shop.write("Dockerfile", COPY_SOURCES)
        .write("src/a", "@ID@");
    shop.write("pod.yaml", "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: @ID@}]}}");
    shop
}

fn digest(image: &str) -> &str {
    image.split_once('@').expect("not pinned").1
}

#[test]
#[ignore = "needs Docker"]
fn a_pushed_image_is_pinned_and_reused_for_as_long_as_the_registry_has_it() {
    let registry = Registry::start();
    let shop = pushing(APP, &registry);
    let first = image(&shop.build("-t v1"), 0);
    assert!(
        first.starts_with(&format!("{}/{}:v1@sha256:", registry.host, shop.id)),
        "{first}"
    );
    let elsewhere = Registry::start();
    shop.build(&format!("-t v1 -d {}", elsewhere.host))
        .says("pushing")
        .says("(cached)");

    shop.docker.remove_images();
    let second = image(
        &shop.build("-t v2").says("(cached)").never_says("pushing"),
        0,
    );
    assert_eq!(digest(&second), digest(&first));
    shop.devloop("render --offline --digest-source=remote -t v2")
        .succeeds()
        .says(&second);
    shop.devloop("render --offline --digest-source=remote -t v3")
        .fails()
        .says("devloop build");
    shop.devloop("render --offline --digest-source=cache -t v2")
        .succeeds()
        .says(&second);
    let empty = Registry::start();
    shop.build(&format!("-t v1 -d {}", empty.host))
        .never_says("(cached)");
}

#[test]
#[ignore = "needs Docker"]
fn a_tag_that_was_moved_is_moved_back() {
    let registry = Registry::start();
    let shop = pushing(APP, &registry);
    let first = image(&shop.build("-t v1"), 0);
    shop.write("src/a", "other @ID@");
    assert_ne!(image(&shop.build("-t v1"), 0), first);
    shop.write("src/a", "@ID@");
    assert_eq!(image(&shop.build("-t v1").says("(cached)"), 0), first);
    shop.devloop("render --offline --digest-source=remote -t v1")
        .succeeds()
        .says(&first);
}

#[test]
#[ignore = "needs Docker"]
fn a_credential_helper_serves_both_pushes_and_lookups() {
    let registry = Registry::with_login();
    let mut shop = pushing(APP, &registry);
    shop.devloop("build -t v1").exits(1).says("docker login");
    shop.mock("docker-credential-test", GIVE_PASSWORD);
    let settings = json!({"credHelpers": {&registry.host: "test"}});
    fs_err::write(shop.home.join(".docker/config.json"), settings.to_string()).unwrap();
    let pushed = image(&shop.build("-t v1 -v=trace").never_says("sesame"), 0);
    shop.docker.remove_images();
    let reused = image(
        &shop
            .build("-t v2 -v=trace")
            .says("(cached)")
            .never_says("sesame"),
        0,
    );
    assert_eq!(digest(&reused), digest(&pushed));
}

#[test]
#[ignore = "needs Docker"]
fn lookups_choose_credentials_as_docker_does_and_name_a_failed_helper() {
    const LOOK_UP: &str = "render --offline --digest-source=remote -t v1";
    let registry = Registry::with_login();
    let mut shop = pushing(APP, &registry);
    let file = shop.home.join(".docker/config.json");
    let keep = |store: &str, password: &str| {
        let auth = BASE64_STANDARD.encode(format!("dev:{password}"));
        let settings = json!({"credsStore": store, "auths": {&registry.host: {"auth": auth}}});
        fs_err::write(&file, settings.to_string()).unwrap();
    };
    shop.mock("docker-credential-test", GIVE_PASSWORD);
    keep("test", "stale");
    let pushed = image(&shop.build("-t v1"), 0);
    shop.devloop(LOOK_UP).succeeds().says(&pushed);
    keep("", "sesame");
    shop.devloop(LOOK_UP).succeeds().says(&pushed);
    keep("missing", "sesame");
    shop.devloop(LOOK_UP)
        .fails()
        .says("`docker-credential-missing` was not found")
        .says("docker login");
}

#[test]
#[ignore = "needs Docker"]
fn a_registry_with_tls_and_a_login_serves_pushes_lookups_and_bases() {
    let registry = Registry::with_tls_and_login(&[]);
    let mut shop = pushing(APP, &registry);
    shop.env("SSL_CERT_FILE", registry.ca_file());
    shop.devloop("build -t v1").exits(1).says("docker login");
    registry.log_in(&shop);
    let pushed = image(&shop.build("-t v1"), 0);
    shop.docker.remove_images();
    let reused = shop.build("-t v2 -v=trace").says("(cached)");
    let reused = image(&reused.never_says(Registry::PASSWORD), 0);
    assert_eq!(digest(&reused), digest(&pushed));

    shop.write("Dockerfile", format!("FROM {pushed}\nLABEL on=top\n"));
    // An older engine's BuildKit speaks only plain HTTP to loopback.
    shop.env("DOCKER_BUILDKIT", "0");
    let on_top = shop.build("-t v3 --push=false");
    let layers = &shop.docker.inspect(&image(&on_top, 0))["RootFS"]["Layers"];
    assert_eq!(layers.as_array().unwrap().len(), 1);
}

#[test]
#[ignore = "needs Docker"]
fn lookups_trust_dockers_authorities_and_use_podmans_logins() {
    let registry = Registry::with_tls_and_login(&[]);
    let mut shop = pushing(APP, &registry);
    registry.log_in(&shop);
    let pushed = image(&shop.build("-t v1"), 0);
    fs_err::remove_file(shop.home.join(".docker/config.json")).unwrap();
    // The same address, in a spelling that devloop does not exempt from the check of certificates.
    let host = registry.host.replace("127.0.0.1", "127.1");
    let look_up = format!("render --offline --digest-source=remote -t v1 -d {host}");
    let (runtime, own_file) = (shop.path("run"), shop.path("auth.json"));
    shop.env("XDG_RUNTIME_DIR", runtime);
    shop.devloop(&look_up).fails().says("certs.d");
    let folder = shop.home.join(".docker/certs.d").join(&host);
    fs_err::create_dir_all(&folder).unwrap();
    fs_err::copy(registry.ca_file(), folder.join("ca.crt")).unwrap();
    shop.devloop(&look_up).fails().says("not authorized");

    let entry = |password| json!({"auth": BASE64_STANDARD.encode(format!("dev:{password}"))});
    let logins = json!({"auths": {&host: entry("stale"), format!("{host}/@ID@"): entry("sesame")}});
    shop.write("run/containers/auth.json", logins.to_string());
    shop.devloop(&look_up).succeeds().says(digest(&pushed));
    shop.remove("run");
    shop.write(
        "auth.json",
        json!({"auths": {&host: entry("sesame")}}).to_string(),
    );
    shop.env("REGISTRY_AUTH_FILE", own_file);
    shop.devloop(&look_up).succeeds().says(digest(&pushed));
}

#[test]
#[ignore = "needs Docker"]
fn several_platforms_are_pushed_as_one_image() {
    let registry = Registry::start();
    let shop = pushing(APP, &registry);
    shop.write(
        "Dockerfile",
        "FROM scratch\nARG TARGETARCH\nCOPY src/$TARGETARCH /\n",
    )
    .write("src/amd64", "@ID@")
    .write("src/arm64", "@ID@");
    let pushed = image(&shop.build("-t v1 --platform linux/amd64,linux/arm64"), 0);
    let list = shop
        .program(
            "docker",
            &format!("buildx imagetools inspect --raw {pushed}"),
        )
        .run()
        .succeeds()
        .json();
    let architectures: Vec<_> = list["manifests"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["platform"]["architecture"].as_str().unwrap())
        .collect();
    assert_eq!(
        architectures
            .into_iter()
            .filter(|name| *name != "unknown")
            .collect::<Vec<_>>(),
        ["amd64", "arm64"]
    );
    shop.build("-t v1 --platform linux/amd64")
        .never_says("(cached)");
}

#[test]
#[ignore = "needs Docker"]
fn a_named_builder_pushes_by_itself() {
    let registry = Registry::start();
    let shop = pushing(APP, &registry);
    let pushed = image(&shop.build("-t v1 --builder default"), 0);
    shop.devloop("render --offline --digest-source=remote -t v1")
        .succeeds()
        .says(&pushed);
}

#[test]
#[ignore = "needs Docker"]
fn an_image_with_the_wanted_tag_is_imported_on_request() {
    let registry = Registry::start();
    let shop = pushing(
        "build: {local: {tryImportMissing: true}, artifacts: [{image: @ID@, docker: {cacheFrom: [@ID@]}}]}",
        &registry,
    );
    let pushed = image(&shop.build("-t v1"), 0);
    shop.docker.remove_images();
    shop.write("Dockerfile", "FROM scratch\nCOPY missing /\n");
    assert_eq!(image(&shop.build("-t v1"), 0), pushed);
    shop.build("-t v1 --push=false");
    shop.devloop("build -t v2").fails().says("missing");
}

#[test]
#[ignore = "needs Docker"]
fn a_name_with_no_registry_is_not_sent_anywhere() {
    let mut shop = Workshop::new(APP);
    shop.write("Dockerfile", COPY_SOURCES)
        .write("src/a", "@ID@");
    shop.build("-t v1");
    shop.mock("docker", "[ $1 != push ]");
    shop.devloop("build -t v1 --push")
        .exits(1)
        .says("its name has no registry")
        .says("--default-repo")
        .says("local-cluster true");
    assert!(
        !fs_err::read_to_string(shop.path("calls"))
            .unwrap_or_default()
            .contains("docker push")
    );
}
