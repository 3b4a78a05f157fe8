//! The node's pulls from a registry with TLS and a login.

use crate::observe::world::{with_real_node, write_workloads};
use crate::support::Exec;

#[test]
#[ignore = "needs the real node"]
fn a_pushed_image_is_pulled_with_a_secret_and_a_refused_pull_is_explained() {
    let variable = |name| std::env::var(name).expect("run this inside integration/guest/run");
    let registry = variable("DEVLOOP_TEST_NODES_PRIVATE_REPO");
    let mut project = with_real_node();
    project.env("DEVLOOP_DEFAULT_REPO", &registry);
    project.env("SSL_CERT_FILE", variable("DEVLOOP_TEST_NODES_CA"));
    let login = format!("login {registry} --username dev --password secret");
    project.program("docker", &login).run().succeeds();
    let always = "imagePullPolicy: Always";
    let missing = format!("image: '{}/missing'", variable("DEVLOOP_TEST_NODES_REPO"));
    write_workloads(
        &project,
        &[
            (
                "Deployment",
                "member",
                "imagePullSecrets: [{name: login}]",
                always,
            ),
            ("Deployment", "stranger", "", always),
            ("Deployment", "typo", "", &missing),
        ],
    );
    let secret =
        format!("--docker-server {registry} --docker-username dev --docker-password secret");
    (project.kubectl(&format!("create secret docker-registry login {secret}"))).succeeds();

    (project
        .devloop("run --fast-fail-status-check=false")
        .fails())
    .says("Deployment/member: 1/1 ready")
    .says_in_order(&[
        "stranger.yaml:1:1: Deployment/stranger: cannot pull image",
        "401 Unauthorized",
        "imagePullSecrets",
    ])
    .says_in_order(&[
        "typo.yaml:1:1: Deployment/typo: cannot pull image",
        "missing:latest: not found",
    ]);
}
