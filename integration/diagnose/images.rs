//! Docker, buildx and registries.

use std::io::{BufRead, BufReader, Read, Write};

use base64::prelude::*;

use super::*;
use crate::support::{Docker, Registry};

/// Its images are made by a script, so that only their registry is checked.
fn pushing(host: &str) -> Project {
    let mut project = Project::new();
    project.env("DOCKER_CONFIG", project.path("docker"));
    project.env("DEVLOOP_DEFAULT_REPO", host);
    let artifact = |name| format!("{{image: {name}, custom: {{buildCommand: 'false'}}}}");
    configure(
        &project,
        &format!(
            "build: {{artifacts: [{}, {}]}}",
            artifact("web"),
            artifact("api")
        ),
    );
    project
}

fn store_login(project: &Project, host: &str, user: &str, password: &str) {
    let auth = BASE64_STANDARD.encode(format!("{user}:{password}"));
    let settings = json!({"auths": {host: {"auth": auth}}});
    project.write("docker/config.json", settings.to_string());
}

#[test]
#[ignore = "needs Docker"]
fn the_engine_buildx_and_the_sources_are_checked() {
    let mut project = Project::new();
    let _docker = Docker::for_project(&mut project);
    configure(
        &project,
        "build: {artifacts: [{image: @ID@}], local: {push: false}}",
    );
    Checks::of(&project, "").are("ok docker, ok buildx, failed sources, ok registry");
    project.write("Dockerfile", "# the app\rFROM scratch\r");
    Checks::of(&project, "--builder=@ID@")
        .are("ok docker, failed buildx, warning sources, ok registry")
        .says("docker buildx ls")
        .says("CR alone");
    project.write("Dockerfile", "FROM scratch\n");
    without_docker(&mut project);
    project.env("DOCKER_BUILDKIT", "0");
    Checks::of(&project, "")
        .are("failed docker, ok registry")
        .says("unset DOCKER_HOST");
}

#[test]
fn a_local_cluster_needs_its_loader_and_any_other_a_registry() {
    let mut project = Project::with_cluster();
    configure(
        &project,
        "build: {artifacts: [{image: app, custom: {buildCommand: 'false'}}]}",
    );
    project.write("k8s/a.yaml", SETTINGS);
    with_only(&mut project, &[]);
    project.edit_kubeconfig(|it| {
        it["contexts"][0]["name"] = json!("team");
        it["current-context"] = json!("team");
    });
    Checks::of(&project, "")
        .are("failed registry, ok cluster, ok permissions")
        .says("its name has no registry");
    project.edit_kubeconfig(|it| {
        it["contexts"][0]["name"] = json!("kind-dev");
        it["current-context"] = json!("kind-dev");
    });
    // `--push=false` beats a registry that another test may have named in the cluster.
    Checks::of(&project, "--push=false")
        .are("failed docker, failed programs, ok registry, ok cluster, ok permissions")
        .says("brew install kind");
}

#[test]
#[ignore = "needs Docker"]
fn a_login_is_tried_on_a_real_registry_which_keeps_nothing() {
    for registry in [Registry::with_login(), Registry::with_tls_and_login(&[])] {
        let (host, project) = (&registry.host, pushing(&registry.host));
        Checks::of(&project, "")
            .are("failed registry")
            .says(&format!(
                "you are not logged in to {host} ({host}/web, {host}/api)"
            ))
            .says(&format!("docker login {host}"));
        store_login(&project, host, Registry::USER, "barley");
        let refused = Checks::of(&project, "-v=trace").are("failed registry");
        refused
            .1
            .says("does not let your login push")
            .never_says("barley");
        store_login(&project, host, Registry::USER, Registry::PASSWORD);
        let allowed = Checks::of(&project, "-v=trace").are("ok registry");
        allowed.1.never_says(Registry::PASSWORD);
        assert!(registry.is_empty());

        project.write(
            "docker/config.json",
            format!("\u{feff}{}", project.read("docker/config.json")),
        );
        Checks::of(&project, "")
            .are("failed registry")
            .says("byte order mark");
    }
}

/// As with hosted registries, any user gets a token. Only that of `writer` may push.
fn serve_with_tokens() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = listener.local_addr().unwrap().to_string();
    let challenge = format!(r#"Bearer realm="http://{host}/token",service="mock""#);
    let writer = format!("Basic {}", BASE64_STANDARD.encode("writer:sesame"));
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            // The client tries TLS first.
            if !matches!(reader.fill_buf(), Ok([b'A'..=b'Z', ..])) {
                continue;
            }
            let lines = reader.by_ref().lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n");
            // Closing with the request's body unread would reset the connection.
            let length = head
                .lines()
                .find_map(|it| it.strip_prefix("content-length: ")?.parse().ok());
            let _ = reader.read_exact(&mut vec![0; length.unwrap_or(0)]);
            let may_push = head.contains("Bearer for-pushing");
            let (status, body) = match head.split('/').next().unwrap() {
                _ if head.starts_with("GET /token")
                    && head.contains(&writer)
                    && head.contains("push") =>
                {
                    (200, r#"{"token": "for-pushing"}"#)
                }
                _ if head.starts_with("GET /token") => (200, r#"{"token": "for-pulling"}"#),
                "PUT " if may_push && head.contains("/api/") => {
                    (404, r#"{"errors": [{"code": "NAME_UNKNOWN"}]}"#)
                }
                "PUT " if may_push => (400, r#"{"errors": [{"code": "DIGEST_INVALID"}]}"#),
                "PUT " => (
                    403,
                    r#"{"errors": [{"code": "DENIED", "message": "readers only pull"}]}"#,
                ),
                _ => (401, ""),
            };
            let _ = write!(
                &stream,
                "HTTP/1.1 {status} Mock\r\nConnection: close\r\nWWW-Authenticate: {challenge}\r\n\
                 Content-Length: {}\r\n\r\n{body}",
                body.len()
            );
        }
    });
    host
}

#[test]
fn a_token_that_only_pulls_is_not_enough() {
    let host = serve_with_tokens();
    let project = pushing(&host);
    store_login(&project, &host, "reader", "sesame");
    Checks::of(&project, "")
        .are("failed registry")
        .says("readers only pull");
    store_login(&project, &host, "writer", "sesame");
    let allowed = Checks::of(&project, "-v=trace").are("ok registry, warning registry");
    allowed
        .1
        .says("has no such repository")
        .never_says("sesame")
        .never_says("for-pushing");
}
