//! `verify` and `exec`.

use super::*;
use crate::support::Running;

/// Its artifact is the base image under the project's own name.
fn shop(config: &str) -> Workshop {
    let shop = Workshop::new(config);
    shop.write(
        "skaffold.yaml",
        shop.read("skaffold.yaml") + "build: {artifacts: [{image: app}]}\n",
    );
    shell(&shop, "docker tag $BASE_IMAGE @ID@:1");
    shop
}

fn network_of(running: &mut Running, shop: &Workshop) -> String {
    running.wait_for("waiting");
    let container = shop.docker.containers().remove(0);
    shop.program(
        "docker",
        &format!("inspect -f {{{{.HostConfig.NetworkMode}}}} {container}"),
    )
    .run()
    .succeeds()
    .stdout
}

#[test]
#[ignore = "needs Docker"]
fn checks_run_together_and_each_has_its_say() {
    let shop = shop(
        r#"
        verify:
          - name: server
            container: {name: db, image: app, command: [sh, -c], args: ['echo $A $B | nc -l -p 80'], env: [{name: A, value: "one\nline"}]}
          - name: client
            container: {name: client, image: '@ID@:1', command: [sh, -c, 'until nc db 80 | grep .; do sleep 0.1; done; exit $CODE']}
            executionMode: {local: {useLocalImages: true}}
        "#,
    );
    shop.write("vars", "B='two words'\nCODE=0\n");
    shop.devloop("verify -i app=@ID@:1 --env-file vars")
        .succeeds()
        .says("[client] one line two words");
    shop.edit("vars", "=0", "=3");
    shop.devloop("verify -i app=@ID@:1 --env-file vars")
        .exits(1)
        .says("verify server: passed")
        .says("client: the container failed (exit status: 3)");
    assert_eq!(shop.docker.containers(), [""; 0]);
}

#[test]
#[ignore = "needs Docker"]
fn a_failure_a_time_limit_or_ctrl_c_leaves_no_container_or_network() {
    let shop = shop(
        "
        customActions:
          - name: failing
            containers:
              - {name: a, image: app, command: [sleep, '600']}
              - {name: b, image: app, command: ['false']}
          - {name: late, timeout: 1, containers: [{name: c, image: app, command: [sleep, '600']}]}
          - {name: endless, containers: [{name: d, image: app, command: [sh, -c, 'echo waiting; sleep 600']}]}
        ",
    );
    shop.devloop("exec failing -i app=@ID@:1")
        .exits(1)
        .says("exec a: cancelled");
    shop.devloop("exec late -i app=@ID@:1 --docker-network none")
        .exits(1)
        .says("ran for more than 1s");
    let mut running = shop.start("exec endless -i app=@ID@:1");
    let network = network_of(&mut running, &shop);
    running.stop().exits(130);
    assert_eq!(shop.docker.containers(), [""; 0]);
    shop.program("docker", &format!("network inspect {network}"))
        .run()
        .fails();
}

#[test]
fn what_cannot_run_is_refused_plainly() {
    let project = Project::new();
    configure(
        &project,
        "customActions: [{name: migrate, executionMode: {kubernetesCluster: {}}, containers: [{name: a, image: a}]}]",
    );
    project
        .devloop("exec migrat")
        .exits(1)
        .says("did you mean `migrate`?");
    project
        .devloop("verify")
        .exits(1)
        .says("no `verify` section");
}
