//! `--adopt` keeps the images that Skaffold built.

use super::*;

/// The key in the cache of Skaffold v2.24.0, after it built the project below.
const KEY: &str = "1000494520c03eac4a6d4991f588b535789ad14c3242c86e60a32fea1b9abe09";

#[test]
#[ignore = "needs Docker"]
fn skaffolds_image_of_the_same_inputs_is_kept_until_one_changes() {
    let shop = Workshop::deploying(
        "
        build:
          tagPolicy: {sha256: {}}
          artifacts:
            - image: '@ID@'
              context: app
              requires: [{image: '@ID@-base', alias: BASE}]
              docker: {buildArgs: {Z: '{{print 1 \"&\"}}', A: null}}
            - {image: '@ID@-base', context: base}
        ",
        Project::with_cluster(),
    );
    shop.write(
        "app/Dockerfile",
        "FROM scratch\nARG SKAFFOLD_RUN_MODE\nCOPY src /src\n",
    )
    .write("app/src/a.txt", "a\n")
    .write("app/src/a/run", "b\n")
    .write("base/Dockerfile", COPY_SOURCES)
    .write("base/src/c", "c\n")
    .write("old/Dockerfile", "FROM scratch\nLABEL made=@ID@\n");
    shell(
        &shop,
        "chmod -R u=rwX,go=rX app base && chmod +x app/src/a/run",
    );
    shell(&shop, "docker build -q -t @ID@:old old > id");
    let id = shop.read("id").trim().to_owned();
    fs_err::create_dir(shop.home.join(".skaffold")).unwrap();
    fs_err::write(
        shop.home.join(".skaffold/cache"),
        format!("{KEY}:\n  id: {id}\n"),
    )
    .unwrap();
    let theirs = format!("{}:{}", shop.id, id.trim_start_matches("sha256:"));
    let deployed_by = |arguments: &str| {
        shop.devloop(arguments).succeeds();
        shop.deployed()
    };

    assert_ne!(deployed_by("run"), theirs);
    assert_eq!(deployed_by("run --adopt"), theirs);
    assert_eq!(deployed_by("run"), theirs);
    shop.write("base/src/c", "changed\n");
    assert_ne!(deployed_by("run --adopt"), theirs);
}
