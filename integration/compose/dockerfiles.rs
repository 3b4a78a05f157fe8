//! Manifests for a repository that has only Dockerfiles.

use serde_json::json;

use super::*;

#[test]
fn the_last_stage_gives_ports_a_probe_and_claims() {
    let project = Project::new();
    project.write(
        "api/Dockerfile",
        r#"
        ARG FIRST=80
        FROM busybox AS tools
        EXPOSE 1
        FROM busybox AS base
        ARG FIRST
        ENV SECOND=9000
        HEALTHCHECK CMD false
        VOLUME ["/var/lib/api", "/tmp", "/site"]
        FROM base
        COPY site /site
        EXPOSE $FIRST ${SECOND}/udp
        HEALTHCHECK --interval=2s \
          --timeout=500ms CMD test "$(cat /state)" = up
        "#,
    );
    project.write("api/site/index.html", "");
    project.write("web/Dockerfile", "FROM nginx:alpine\n");
    project.write("worker/Dockerfile", "FROM busybox\nHEALTHCHECK NONE\n");
    let (run, rendered) = convert(&project);
    run.says("worker: no port is forwarded");
    let name = |folder: &str| {
        let mut names = rendered.names("Deployment").into_iter();
        names.find(|name| name.ends_with(folder)).unwrap()
    };
    let api = rendered.container(name("api"));
    assert_eq!(
        api["ports"],
        yaml("[{containerPort: 80}, {containerPort: 9000, protocol: UDP}]")
    );
    let command = ["/bin/sh", "-c", r#"test "$$(cat /state)" = up"#];
    let probe = json!({"exec": {"command": command}, "periodSeconds": 2, "timeoutSeconds": 1, "failureThreshold": 3});
    assert_eq!(api["readinessProbe"], probe);
    let mounts = Vec::from_iter(items(&api["volumeMounts"]).map(|it| &it["mountPath"]));
    assert_eq!(mounts, ["/var/lib/api"]);
    assert_eq!(
        rendered.container(name("worker"))["readinessProbe"],
        Value::Null
    );
    let module = &modules(&project)[0];
    let forwards = items(&module["portForward"])
        .map(|it| json!([it["resourceName"], it["port"], it["localPort"]]));
    assert_eq!(
        Value::from_iter(forwards),
        json!([[name("api"), 80, 8080], [name("web"), 80, 8081]])
    );
}
