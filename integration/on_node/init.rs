//! From a Compose file to an answering service, with no file edited by hand.
//!
//! The guest has no DNS or storage, so `compose::cluster` checks Services and claims.

use serde_json::Value;

use crate::observe::world::{Site, spare_port, start_dev, with_real_node};
use crate::support::eventually;

const COMPOSE: &str = r#"
    name: "@ID@"
    services:
      web:
        build: &build {context: ., args: [BASE_IMAGE]}
        command:
          - sh
          - -c
          - |
            echo "$$URL ${GREETING} $$(cat /run/secrets/token /etc/motto) $$LITERAL" > /www/settings
            exec httpd -f -p 80 -h /www
        environment:
          URL: db://shop:hunter2@store/${GREETING}
          LITERAL: $$(URL)$$$$
        ports: ["@PORT@:80"]
        volumes: ["./site:/www", "./motto.txt:/etc/motto:ro"]
        secrets: [token]
        stop_grace_period: 1s
        depends_on: {migrate: {condition: service_completed_successfully}}
      migrate:
        build: *build
        command: "true"
        depends_on: {store: {condition: service_healthy}}
      store:
        build: *build
        command: sh -c 'sleep 3; echo ${GREETING} > /state; exec sleep 1000'
        healthcheck: {test: 'test "$$(cat /state)" = ${GREETING}', interval: 1s, retries: 1}
        stop_grace_period: 1s
    secrets:
      token: {file: token.txt}
    "#;

#[test]
#[ignore = "needs the real node"]
fn a_compose_project_answers() {
    let project = with_real_node();
    let port = spare_port().to_string();
    project.write("compose.yaml", COMPOSE.replace("@PORT@", &port));
    project.write(
        "Dockerfile",
        "ARG BASE_IMAGE\nFROM $BASE_IMAGE\nWORKDIR /www\n",
    );
    project
        .write("site/index.html", "Hello")
        .write(".env", "GREETING=hi\n");
    project
        .write("token.txt", "token ")
        .write("motto.txt", "motto");

    project
        .devloop("init --assume-yes")
        .succeeds()
        .never_says("hunter2");
    let mut dev = start_dev(&project, "");
    let web = Site::of(&mut dev, "Service/web");
    assert!(
        web.address.ends_with(&format!(":{port}")),
        "{}",
        web.address
    );
    web.wait_for("Hello");
    assert_eq!(
        web.page("/settings").trim(),
        "db://shop:hunter2@store/hi hi token motto $(URL)$$"
    );

    // Each was created only once the one before it was healthy, or had ended.
    let time = |value: &Value| value.as_str().unwrap().to_owned();
    let store = project.list("pods -l app=store").remove(0);
    let mut conditions = store["status"]["conditions"].as_array().unwrap().iter();
    let ready = conditions.find(|it| it["type"] == "Ready").unwrap();
    let times = [
        time(&ready["lastTransitionTime"]),
        time(&project.field("job/migrate", "/metadata/creationTimestamp")),
        time(&project.field("job/migrate", "/status/completionTime")),
        time(&project.field("deployment/web", "/metadata/creationTimestamp")),
    ];
    assert!(times.is_sorted(), "{times:?}");
    assert_eq!(store["status"]["containerStatuses"][0]["restartCount"], 0);

    project.write("site/index.html", "Synced");
    dev.wait_for("site/index.html in");
    web.wait_for("Synced");

    project.write("motto.txt", "edited");
    eventually("the edited file to be mounted", || {
        web.get("/settings")
            .is_some_and(|(_, text)| text.contains("token edited"))
    });
    dev.stop().succeeds();
}
