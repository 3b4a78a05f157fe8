//! An image follows the images that it is made from.

use super::*;
use crate::support::{Registry, eventually};

const APP: &str = "build: {tagPolicy: {sha256: {}}, artifacts: [{image: @ID@}]}";
const CACHED: &str = "(cached)";

/// Makes an image whose `/version` holds the text. Its versions differ in nothing else.
fn import(shop: &Workshop, name: &str, version: &str) {
    shop.write("base/version", version)
        .write("base/project", "@ID@");
    let pack = "tar -C base --mtime=@0 -c .";
    shell(
        shop,
        &format!("{pack} | docker import - {name}; docker tag {name} @ID@-kept:{version}"),
    );
}

fn follows_its_base(shop: &Workshop, name: &str, dockerfile: &str) {
    let dockerfile = dockerfile.replace("SHELL", Docker::base_image());
    shop.write("Dockerfile", &dockerfile);
    for version in ["one", "two"] {
        import(shop, name, version);
        assert_eq!(
            shop.look(&shop.build(""), "cat /version"),
            version,
            "{dockerfile}"
        );
    }
    shop.build("").says(CACHED);
}

const COPIED: &str = "FROM SHELL\nCOPY --from=@ID@-base /version /\n";
const STARTED_FROM: &str = "ARG BASE=@ID@-base\nFROM $BASE\nCOPY --from=SHELL /bin /bin\n";

#[test]
#[ignore = "needs Docker"]
fn a_changed_local_base_counts_however_it_is_named() {
    let shop = Workshop::new(APP);
    let mounted = "FROM SHELL\nRUN --mount=from=@ID@-base,target=/m cp /m/version /\n";
    for dockerfile in [COPIED, STARTED_FROM, mounted] {
        follows_its_base(&shop, "@ID@-base", dockerfile);
    }
    let by_system = "FROM @ID@-base:$TARGETOS\nCOPY --from=SHELL /bin /bin\n";
    follows_its_base(&shop, "@ID@-base:linux", by_system);
}

#[test]
#[ignore = "needs Docker"]
fn a_changed_local_base_counts_without_buildx() {
    let mut shop = Workshop::new(APP);
    shop.hide_buildx();
    for dockerfile in [COPIED, STARTED_FROM] {
        follows_its_base(&shop, "@ID@-base", dockerfile);
    }
}

#[test]
#[ignore = "needs Docker"]
fn an_artifact_waits_for_another_whose_image_it_names() {
    let artifacts = "[{image: @ID@}, {image: @ID@-base, context: base}]";
    let mut shop = Workshop::new(&APP.replace("[{image: @ID@}]", artifacts));
    shop.hide_buildx();
    shop.write("Dockerfile", "FROM @ID@-base\nLABEL project=@ID@\n");
    shop.dockerfile("base/Dockerfile", "LABEL project=@ID@\nCOPY version /\n");
    for (version, cached) in [("one", 0), ("two", 0), ("one", 2)] {
        shop.write("base/version", version);
        let built = shop.build("");
        assert_eq!(shop.look(&built, "cat /version"), version);
        assert_eq!(built.output.matches(CACHED).count(), cached, "{built}");
    }
}

#[test]
#[ignore = "needs Docker"]
fn an_image_whose_base_was_replaced_while_it_was_built_is_not_cached() {
    let script = "touch started; until [ -e go ]; do sleep 0.01; done; docker build -t $IMAGE .";
    let custom = format!("{{buildCommand: '{script}', dependencies: {{dockerfile: {{}}}}}}");
    let shop = Workshop::new(&APP.replace("@ID@", &format!("@ID@, custom: {custom}")));
    shop.write("Dockerfile", COPIED.replace("SHELL", Docker::base_image()));
    import(&shop, "@ID@-base", "one");
    let build = shop.start("build");
    eventually("the build to start", || shop.path("started").exists());
    import(&shop, "@ID@-base", "two");
    shop.write("go", "");
    build.finish().succeeds();
    shell(&shop, "docker tag @ID@-kept:one @ID@-base");
    assert_eq!(shop.look(&shop.build(""), "cat /version"), "one");
}

#[test]
#[ignore = "needs Docker"]
fn a_base_that_is_pulled_counts_as_its_registry_has_it() {
    let registry = Registry::start();
    let base = format!("{}/@ID@-base", registry.host);
    for setting in ["pullParent: true", "cliFlags: [--pull]"] {
        let shop = Workshop::new(&APP.replace("@ID@", &format!("@ID@, docker: {{{setting}}}")));
        shop.write("Dockerfile", format!("FROM {base}\nENV PROJECT=@ID@\n"));
        let layers = ["one", "two"].map(|version| {
            import(&shop, &base, version);
            shell(&shop, &format!("docker push {base}; docker rmi {base}"));
            shop.docker.inspect(&image(&shop.build(""), 0))["RootFS"].take()
        });
        assert_ne!(layers[0], layers[1], "{setting}");
        shop.build("").says(CACHED);
    }
}

/// The test engine may be too old for named contexts, so buildx is a mock here.
#[test]
#[ignore = "needs Docker"]
fn an_image_that_a_named_context_or_packs_settings_name_counts() {
    let settings = [
        "docker: {cliFlags: ['--build-context=other=docker-image://@ID@-base']}",
        "buildpacks: {builder: @ID@-base}",
    ];
    for setting in settings {
        let mut shop =
            Workshop::new(&APP.replace("@ID@", &format!("@ID@, context: app, {setting}")));
        shop.mock("pack", "[ $1 = build ] && docker tag $BASE_IMAGE @ID@");
        let plugin = shop.home.join(".docker/cli-plugins/docker-buildx");
        fs_err::remove_file(&plugin).unwrap();
        fs_err::os::unix::fs::symlink(shop.path("mocks/pack"), plugin).unwrap();
        shop.write("app/Dockerfile", "FROM scratch\nCOPY --from=other / /\n");
        for version in ["one", "two"] {
            import(&shop, "@ID@-base", version);
            shop.build("").never_says(CACHED);
        }
        shop.build("").says(CACHED);
    }
}
