//! The `test` section. `container-structure-test` is a mock.

use super::*;

#[test]
fn commands_get_the_image_and_stop_at_a_failure_or_their_time_limit() {
    let project = Project::new();
    let config = "
        build: {artifacts: [{image: app}, {image: untested}]}
        test:
          - image: app
            context: checks
            custom:
              - {command: 'echo got $IMAGE in ${TEST_CONTEXT##*/}; sh more.sh', timeoutSeconds: 600}
              - command: echo second
        ";
    configure(&project, config);
    project.write("checks/more.sh", "");
    project
        .devloop("test")
        .exits(1)
        .says("no image was given for the artifact `app`");
    project
        .devloop("test -i app:v1")
        .succeeds()
        .says_in_order(&["got app:v1 in checks", "second", "passed"]);
    project.write("checks/more.sh", "exit 4");
    project
        .devloop("test -i app:v1")
        .exits(1)
        .says("skaffold.yaml:8:")
        .says("a test of app failed")
        .never_says("] second");
    project
        .write("checks/more.sh", "sleep 600")
        .edit("skaffold.yaml", "600", "1");
    project
        .devloop("test -i app:v1")
        .exits(1)
        .says("ran for more than 1s");
}

#[test]
#[ignore = "needs Docker"]
fn structure_tests_go_to_their_own_program() {
    let mut shop = Workshop::new(
        "build: {artifacts: [{image: app}]}\ntest: [{image: app, structureTests: ['checks/*'], structureTestsArgs: [--quiet]}]",
    );
    shop.mock("container-structure-test", "");
    let command = format!("test -i app={}", Docker::base_image());
    shop.devloop(&command)
        .exits(1)
        .says("`checks/*` matches no file");
    shop.write("checks/a.yaml", "");
    shop.devloop(&command).succeeds();
    shop.was_called_with(&format!(
        "--image={} --config={} --quiet",
        Docker::base_image(),
        shop.path("checks/a.yaml").display()
    ));
}
