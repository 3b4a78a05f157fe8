//! Several artifacts: order, concurrency and failure.

use super::*;
use crate::support::eventually;

fn scripts(commands: &[(&str, &str)]) -> String {
    let artifact = |(name, command): &(&str, &str)| {
        format!(
            "{{image: @ID@-{name}, custom: {{buildCommand: '{command}', dependencies: {{paths: [{name}]}}}}}}"
        )
    };
    format!(
        "build: {{tagPolicy: {{sha256: {{}}}}, artifacts: [{}]}}",
        Vec::from_iter(commands.iter().map(artifact)).join(", ")
    )
}

fn is_alive(project: &Project, pid_file: &str) -> bool {
    let state = project
        .program("ps", &format!("-o stat= -p {}", project.read(pid_file)))
        .run()
        .stdout;
    !(state.is_empty() || state.starts_with('Z'))
}

#[test]
#[ignore = "needs Docker"]
fn a_change_to_a_required_artifact_rebuilds_only_what_is_made_from_it() {
    let shop = Workshop::new(
        "
        build:
          tagPolicy: {sha256: {}}
          artifacts:
            - {image: @ID@-app, context: app, requires: [{image: @ID@-base, alias: BASE}]}
            - {image: @ID@-base, context: base}
            - {image: @ID@-other, context: other}
        ",
    );
    shop.dockerfile("base/Dockerfile", "COPY version /\n")
        .write("base/version", "1");
    shop.write("app/Dockerfile", "ARG BASE\nFROM $BASE\nLABEL app=@ID@\n")
        .write("other/Dockerfile", "FROM scratch\nLABEL id=@ID@\n");
    assert_eq!(shop.look(&shop.build(""), "cat /version"), "1");
    shop.write("base/version", "22");
    let built = shop.build("").says("-other:latest (cached)");
    assert_eq!(shop.look(&built, "cat /version"), "22");
    assert_eq!(
        shop.build("-b=-app").json()["builds"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

#[test]
#[ignore = "needs Docker"]
fn artifacts_build_at_once_up_to_the_limit() {
    let meet = |own, other| {
        format!(
            "touch {own}; until [ -e {other} ]; do sleep 0.01; done; docker tag $BASE_IMAGE $IMAGE"
        )
    };
    Workshop::new(&scripts(&[
        ("a", &meet("here", "there")),
        ("b", &meet("there", "here")),
    ]))
    .build("");
    let alone = "mkdir busy && docker tag $BASE_IMAGE $IMAGE && rmdir busy";
    Workshop::new(&scripts(&[("a", alone), ("b", alone), ("c", alone)]))
        .build("--build-concurrency=1");
}

#[test]
#[ignore = "needs Docker"]
fn many_artifacts_take_turns_unless_the_limit_is_lifted() {
    let names = Vec::from_iter((0..20).map(|number| format!("n{number}")));
    let artifacts = Vec::from_iter(names.iter().map(|name| (name.as_str(), "sh build")));
    let mut shop = Workshop::new(&scripts(&artifacts));
    shop.write(
        "build",
        "
        mkdir -p live/$$; ls live | wc -l >> counts
        until [ $(wc -l < counts) -ge $TOGETHER ]; do sleep 0.05; done
        docker tag $BASE_IMAGE $IMAGE; rmdir live/$$
        ",
    );
    let peak = |shop: &Workshop| {
        let counts = shop.read("counts");
        counts
            .lines()
            .map(|line| line.trim().parse::<usize>().unwrap())
            .max()
    };
    shop.env("TOGETHER", "8")
        .env("DEVLOOP_CACHE_ARTIFACTS", "false");
    shop.build("");
    assert!(
        (8..=16).contains(&peak(&shop).unwrap()),
        "{:?}",
        peak(&shop)
    );
    shop.env("TOGETHER", "20").remove("counts");
    shop.edit(
        "skaffold.yaml",
        "{tagPolicy",
        "{local: {concurrency: 0}, tagPolicy",
    );
    shop.build("");
    assert_eq!(peak(&shop), Some(20));
}

const SLOW: &str = "echo chatter; sleep 600 & echo $! > pid.new; mv pid.new pid; wait";

#[test]
fn one_failure_shows_its_own_output_and_ends_the_other_builds() {
    let project = Project::new();
    configure(
        &project,
        &scripts(&[
            ("slow", SLOW),
            (
                "bad",
                "until [ -e pid ]; do sleep 0.01; done; echo the cause; exit 7",
            ),
        ]),
    );
    let run = project
        .devloop("build --push=false --file-output built.json")
        .exits(1);
    run.says("-bad] the cause")
        .says("-slow: cancelled")
        .says("exit status: 7")
        .never_says("chatter");
    eventually("the other build to end", || !is_alive(&project, "pid"));
    assert!(!project.path("built.json").exists());
}

#[test]
fn ctrl_c_ends_all_that_a_build_started() {
    let project = Project::new();
    configure(&project, &scripts(&[("slow", SLOW)]));
    let build = project.start("build --push=false");
    eventually("the build to start", || project.path("pid").exists());
    build.stop().exits(130);
    eventually("the build to end", || !is_alive(&project, "pid"));
}
