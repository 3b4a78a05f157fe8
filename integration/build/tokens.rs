//! A registry that wants a token from a token server, as the public ones do.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use base64::prelude::*;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::*;

const MANIFEST: &str = r#"{"schemaVersion": 2}"#;
const TOKEN_PATH: &str = "/token?scope=repository%3Ateam%2Fapp%3Apull&service=mock";

/// Serves `team/app:v1` to the user `dev`, with no digest header, and gives its host.
fn serve() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = listener.local_addr().unwrap().to_string();
    let challenge = format!(r#"Bearer realm="http://{host}/token",service="mock""#);
    let password = format!("Basic {}", BASE64_STANDARD.encode("dev:sesame"));
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            // The client tries TLS first.
            if !matches!(reader.fill_buf(), Ok([b'A'..=b'Z', ..])) {
                continue;
            }
            let lines = reader.lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let mut signature = head
                .iter()
                .filter_map(|line| line.strip_prefix("authorization: "));
            let (status, body) = match (head[0].split(' ').nth(1), signature.next()) {
                (Some(TOKEN_PATH), Some(given)) if given == password => {
                    ("200 OK", r#"{"access_token": "granted"}"#)
                }
                (Some("/v2/team/app/manifests/v1"), Some("Bearer granted")) => ("200 OK", MANIFEST),
                (_, Some("Bearer granted")) => ("404 Not Found", ""),
                _ => ("401 Unauthorized", ""),
            };
            let length = body.len();
            let body = if head[0].starts_with("HEAD") {
                ""
            } else {
                body
            };
            let _ = write!(
                stream,
                "HTTP/1.1 {status}\r\nConnection: close\r\nWWW-Authenticate: {challenge}\r\n\
                 Content-Length: {length}\r\n\r\n{body}"
            );
        }
    });
    host
}

#[test]
fn a_password_is_traded_for_a_token_of_one_repository() {
    let host = serve();
    let image = format!("{host}/team/app");
    let mut project = Project::new();
    project.env("DOCKER_CONFIG", project.path("docker"));
    let config =
        format!("build: {{artifacts: [{{image: '{image}'}}]}}\nmanifests: {{rawYaml: [pod.yaml]}}");
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"},
        "spec": {"containers": [{"name": "a", "image": image}]}});
    project
        .write("skaffold.yaml", format!("{HEADER}{config}"))
        .write("Dockerfile", "FROM scratch\n")
        .write("pod.yaml", pod.to_string());
    let look_up = |password: &str, tag: &str| {
        let auth = BASE64_STANDARD.encode(format!("dev:{password}"));
        let settings = json!({"auths": {&host: {"auth": auth}}});
        project.write("docker/config.json", settings.to_string());
        let arguments = format!("render --offline --digest-source=remote -v=trace -t {tag}");
        project
            .devloop(&arguments)
            .never_says(password)
            .never_says("granted")
    };
    let digest = hex::encode(Sha256::digest(MANIFEST));
    look_up("sesame", "v1")
        .succeeds()
        .says(&format!("{image}:v1@sha256:{digest}"));
    look_up("sesame", "v2").fails().says("refuses");
    look_up("barley", "v1").fails().says("docker login");
}
