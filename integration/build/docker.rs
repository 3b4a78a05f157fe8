//! Dockerfiles, with BuildKit and without.

use super::*;

#[test]
#[ignore = "needs Docker"]
fn targets_secrets_hosts_mounts_and_flags_reach_buildkit() {
    let mut shop = Workshop::new(
        "
        build:
          artifacts:
            - image: @ID@
              context: app
              docker:
                dockerfile: ../build/app.Dockerfile
                target: wanted
                network: None
                addHost: ['db.test:127.0.0.9']
                cliFlags: ['--label=tag={{.IMAGE_TAG}}', --build-arg, FILE=/m]
                secrets: [{id: file, src: 'se,cret'}, {id: variable, env: TOKEN}]
        ",
    );
    let steps = "ARG FILE\nRUN --mount=type=secret,id=file --mount=type=secret,id=variable --mount=source=mounted,target=/m \
        cat /run/secrets/file /run/secrets/variable $FILE > /out && grep -o 127.0.0.9 /etc/hosts >> /out";
    shop.write(
        "build/app.Dockerfile",
        format!(
            "FROM {} AS wanted\n{steps}\nFROM scratch\nCOPY missing /\n",
            Docker::base_image()
        ),
    );
    shop.write("se,cret", "one ").write("app/mounted", "three ");
    shop.env("TOKEN", "two ");
    let built = shop.build("-t v1").never_says("two");
    assert_eq!(shop.look(&built, "cat /out"), "one two three 127.0.0.9\n");
    assert_eq!(
        shop.docker.inspect(&image(&built, 0))["Config"]["Labels"]["tag"],
        "v1"
    );
    shop.write("app/mounted", "3 ");
    assert_eq!(
        shop.look(&shop.build("-t v1"), "cat /out"),
        "one two 3 127.0.0.9\n"
    );
}

#[test]
#[ignore = "needs Docker"]
fn an_image_that_is_not_pushed_is_named_by_its_id() {
    let shop = Workshop::new("build: {artifacts: [{image: @ID@}]}");
    shop.write("Dockerfile", COPY_SOURCES)
        .write("src/a", "@ID@");
    let built = shop.build("-t v1 --file-output built.json");
    let id = shop.docker.inspect(&shop.expand("@ID@:v1"))["Id"]
        .as_str()
        .unwrap()
        .replace("sha256", &shop.id);
    assert_eq!(
        shop.read("built.json"),
        format!(
            r#"{{"builds":[{{"imageName":"{}","tag":"{id}"}}]}}"#,
            shop.id
        )
    );
    assert_eq!(built.stdout, shop.read("built.json"));
    assert_eq!(
        shop.build("-t v1 -o '{{range .Builds}}{{.Tag}}{{end}}'")
            .stdout,
        id
    );
}

#[test]
#[ignore = "needs Docker"]
fn buildx_on_the_path_a_named_builder_and_the_classic_builder_all_work() {
    let shop = Workshop::new("build: {local: {useBuildkit: true}, artifacts: [{image: @ID@}]}");
    shop.write("Dockerfile", COPY_SOURCES)
        .write("src/a", "@ID@");
    shop.build("-t 1 -v=info --builder default")
        .says("[internal] load build context");
    shop.devloop("build -t 1 --builder absent")
        .fails()
        .says("absent");
    if crate::support::find_tool("docker-buildx").is_some() {
        fs_err::remove_dir_all(shop.home.join(".docker/cli-plugins")).unwrap();
        shop.build("-t 2 -v=info")
            .says("[internal] load build context");
    }
    shop.edit("skaffold.yaml", "true", "false");
    shop.build("-t 3 -v=info").says("Step 2/2");
}

#[test]
#[ignore = "needs Docker"]
fn a_dockerfile_for_kaniko_is_built_here_with_a_notice() {
    let shop = Workshop::new(
        "build: {cluster: {}, artifacts: [{image: @ID@, kaniko: {contextSubPath: sub, buildArgs: {A: b}, label: {team: web}}}]}",
    );
    shop.dockerfile("sub/Dockerfile", "ARG A\nENV A=$A\n");
    let built = shop.build("-t 1").says("BuildKit");
    assert_eq!(shop.look(&built, "echo $A"), "b\n");
    assert_eq!(
        shop.docker.inspect(&image(&built, 0))["Config"]["Labels"]["team"],
        "web"
    );
}

#[test]
#[ignore = "needs Docker"]
fn the_error_names_the_step_that_failed() {
    let shop = Workshop::new("build: {artifacts: [{image: @ID@}]}");
    let cases = [
        ("RUN echo ERROR: not this; exit 3", "exit code: 3"),
        ("COPY missing /", "not found"),
    ];
    for (step, cause) in cases {
        shop.dockerfile("Dockerfile", step);
        let failed = shop.devloop("build -t 1").exits(1);
        let start = format!("error: cannot build {}: {step}: ", shop.id);
        let mut lines = failed.output.lines();
        assert!(
            lines.any(|it| it.starts_with(&start) && it.contains(cause)),
            "{failed}"
        );
    }
}

#[test]
fn faults_are_named_before_docker_is_needed() {
    let cases = [
        (
            "{image: app, context: nowhere}",
            "skaffold.yaml:3:29: cannot build app: the context of app, nowhere, is not a folder",
        ),
        (
            "{image: app, docker: {dockerfile: Gone}}",
            "cannot read Gone",
        ),
        (
            "{image: app, context: ignoring}",
            "ignoring/.dockerignore:2:1: cannot build app: `[a` is not a valid pattern",
        ),
        ("{image: 'a b'}", "`a b` is not a valid image name"),
        ("{image: app, requires: [{image: app}]}", "app -> app"),
        (
            "{image: app, platforms: [linux/arm64]}",
            "can be built only for linux/arm64, not for linux/amd64",
        ),
    ];
    for (artifact, expected) in cases {
        let mut project = Project::new();
        project.env("PATH", "");
        configure(&project, &format!("build: {{artifacts: [{artifact}]}}"));
        project
            .write("ignoring/Dockerfile", COPY_SOURCES)
            .write("ignoring/.dockerignore", "a\n[a\n");
        project
            .devloop("build -t 1 --push=false --platform linux/amd64")
            .exits(1)
            .says(expected);
    }
}

#[test]
#[ignore = "needs Docker"]
fn files_that_docker_would_misread_are_converted_for_either_builder() {
    let mut shop = Workshop::new("build: {artifacts: [{image: @ID@}]}");
    shop.write("src/key", "@ID@");
    let dockerfile = format!(
        "# a note\nFROM {}\nCOPY src \\\n /src\n",
        Docker::base_image()
    );
    let in_cr: fn(&str) -> Vec<u8> = |text| text.replace('\n', "\r").into();
    let in_utf16: fn(&str) -> Vec<u8> = |text| {
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect()
    };
    for builder in ["buildx", "classic"] {
        if builder == "classic" {
            shop.hide_buildx();
        }
        for (save, cause) in [(in_cr, "CR alone"), (in_utf16, "UTF-16")] {
            shop.write_bytes("Dockerfile", save(&dockerfile))
                .write_bytes(".dockerignore", save("*.log\nsrc/key\n"))
                .write("src/page", format!("{builder} {cause}"));
            let built = shop.build("-t v1").says(".dockerignore").says(cause);
            assert_eq!(shop.look(&built, "cat /src/*"), shop.read("src/page"));
        }
    }
}

#[test]
#[ignore = "needs Docker"]
fn one_line_that_ends_in_cr_alone_is_named() {
    let shop = Workshop::new("build: {artifacts: [{image: @ID@}]}");
    shop.write(
        "Dockerfile",
        "FROM scratch\nLABEL project=@ID@\n# the sources\rCOPY src /\n",
    );
    shop.build("-t v1").says("Dockerfile:3:1").says("CR alone");
}

#[test]
#[ignore = "needs Docker"]
fn buildx_adds_no_attestation_unless_the_user_wants_one() {
    let command = "echo $BUILDX_NO_DEFAULT_ATTESTATIONS >> ../seen; docker tag $BASE_IMAGE $IMAGE";
    let mut shop = Workshop::new(&format!(
        "build: {{artifacts: [{{image: @ID@, context: app, custom: {{buildCommand: '{command}'}}}}]}}"
    ));
    shop.write("app/source", "");
    shop.build("-t v1");
    shop.env("BUILDX_NO_DEFAULT_ATTESTATIONS", "0");
    shop.build("-t v1 --cache-artifacts=false");
    assert_eq!(shop.read("seen"), "1\n0\n");
}

#[test]
fn a_project_with_no_artifacts_needs_no_program_and_writes_nothing() {
    let mut project = Project::new();
    project.env("PATH", "");
    configure(&project, "");
    assert_eq!(
        project.devloop("build -q").succeeds().stdout,
        r#"{"builds":[]}"#
    );
    assert_eq!(fs_err::read_dir(&project.home).unwrap().count(), 0);
}

#[test]
#[ignore = "needs Docker"]
fn the_current_docker_context_names_the_engine() {
    let mut shop = Workshop::new("build: {artifacts: [{image: @ID@}]}");
    shop.write("Dockerfile", COPY_SOURCES)
        .write("src/a", "@ID@");
    shell(
        &shop,
        "docker context create mine --docker host=$DOCKER_HOST; docker context use mine",
    );
    shop.env("DOCKER_HOST", "");
    shop.mock("docker", "exit 1");
    shop.build("-t 1 -v=info").says("building with \"mine\"");
    shop.build("-t 1").says("(cached)");
    assert!(
        !shop.path("calls").exists(),
        "the socket and buildx should do without docker"
    );
}
