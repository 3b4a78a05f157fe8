//! What reaches the API server.

use serde_json::{Value, json};

use super::{ANNOTATION, container, start_debug, without_nodes, write_dockerfile, write_project};
use crate::observe::world::IDLE;
use crate::support::Exec;

#[test]
#[ignore = "needs Docker"]
fn a_workload_is_set_up_for_debugging_and_run_puts_it_back() {
    let project = without_nodes();
    write_project(&project, "livenessProbe: {httpGet: {port: 80}}");
    project.edit(
        "k8s/app.yaml",
        r#""selector""#,
        r#""replicas":3,"selector""#,
    );
    write_dockerfile(
        &project,
        "ARG SKAFFOLD_GO_GCFLAGS\nARG SKAFFOLD_RUN_MODE\nARG PROFILE\n\
         LABEL built=\"$SKAFFOLD_RUN_MODE,$SKAFFOLD_GO_GCFLAGS,$PROFILE\"\n\
         ENV JAVA_TOOL_OPTIONS=-Xmx1g\nCMD [\"java\", \"App\"]",
    );
    let profile = "profiles: [{name: own, activation: [{command: debug}], patches: \
        [{op: add, path: /build/artifacts/0/docker/buildArgs/PROFILE, value: own}]}]";
    project.write("devloop.yaml", project.read("devloop.yaml") + profile);
    let label = || {
        let image = container(&project, "app")["image"].take();
        let arguments = format!("inspect --format={{{{.Config.Labels.built}}}} {image}");
        project
            .program("docker", &arguments)
            .run()
            .succeeds()
            .stdout
    };

    let debug = start_debug(&project, "--cleanup=false");
    let main = container(&project, "app");
    let agent = "-agentlib:jdwp=transport=dt_socket,server=y,address=5005,suspend=n,quiet=y";
    assert_eq!(main["env"][0]["value"], format!("-Xmx1g {agent}"));
    assert_eq!(main["ports"][0]["name"], "jdwp");
    assert_eq!(main["livenessProbe"]["timeoutSeconds"], 600);
    assert_eq!(project.field("deployment/app", "/spec/replicas"), 1);
    assert_eq!(
        project.field("deployment/app", ANNOTATION),
        project.expand(
            r#"{"main":{"artifact":"@ID@-app","runtime":"jvm","workingDir":"/app","ports":{"jdwp":5005}}}"#
        )
    );
    assert_eq!(label(), "debug,all=-N -l,own\n");
    debug.stop().succeeds().says("to Deployment/app:5005");

    project.devloop("run").succeeds();
    let main = container(&project, "app");
    assert_eq!((&main["env"], &main["ports"]), (&Value::Null, &Value::Null));
    assert_eq!(main["livenessProbe"]["timeoutSeconds"], 1);
    assert_eq!(project.field("deployment/app", "/spec/replicas"), 3);
    assert_eq!(project.field("deployment/app", ANNOTATION), Value::Null);
    assert_eq!(label(), "run,,\n");
}

#[test]
#[ignore = "needs Docker"]
fn each_container_that_is_left_alone_is_explained_once_and_edits_wait() {
    let project = without_nodes();
    write_project(&project, "");
    write_dockerfile(&project, r#"CMD ["httpd", "-f"]"#);
    project.write(
        "k8s/nightly.yaml",
        "
        apiVersion: batch/v1
        kind: CronJob
        metadata: {name: nightly}
        spec:
          schedule: '0 0 1 1 *'
          jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: @ID@-app}]}}}}
        ",
    );
    let mut debug = start_debug(&project, "");
    debug.wait_for_anywhere("container main is not debugged: nothing shows which language `httpd`");
    assert_eq!(project.field("deployment/app", ANNOTATION), Value::Null);

    write_dockerfile(&project, r#"CMD node app.js"#);
    debug.wait_for("Press Enter");
    debug.wait_for(IDLE);
    assert_eq!(container(&project, "app")["args"], Value::Null);
    debug.type_in("\n");
    debug.wait_for("changed Deployment/app");
    assert_eq!(
        container(&project, "app")["args"],
        json!(["/bin/sh", "-c", "node --inspect=0.0.0.0:9229 app.js"])
    );
    let output = debug.stop().succeeds().output;
    assert_eq!(
        output
            .matches("CronJob/nightly: it is not debugged")
            .count(),
        1
    );
}

#[test]
#[ignore = "needs Docker"]
fn a_release_is_upgraded_into_debugging_and_out_of_it() {
    for applier in ["devloop", "helm"] {
        let mut project = without_nodes();
        project.env("DEVLOOP_HELM_APPLY_WITH", applier);
        write_project(&project, "");
        write_dockerfile(&project, r#"ENTRYPOINT ["node", "app.js"]"#);
        project.write(
            "chart/Chart.yaml",
            "{apiVersion: v2, name: app, version: 1.0.0}",
        );
        project.write("chart/templates/app.yaml", project.read("k8s/app.yaml"));
        project.write(
            "k8s/app.yaml",
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}",
        );
        let release = "deploy: {helm: {releases: [{name: app, chartPath: chart}]}}";
        project.write("devloop.yaml", project.read("devloop.yaml") + release);

        project.devloop("run").succeeds();
        let mut debug = start_debug(&project, "--cleanup=false");
        debug.wait_for_anywhere("to Deployment/app:9229");
        assert_eq!(
            container(&project, "app")["command"],
            json!(["node", "--inspect=0.0.0.0:9229", "app.js"])
        );
        debug.stop().succeeds();
        project.devloop("run").succeeds();
        assert_eq!(container(&project, "app")["command"], Value::Null);
    }
}

#[test]
#[ignore = "needs Docker"]
fn filter_takes_every_image_unless_it_is_given_the_built_ones() {
    let project = without_nodes();
    write_project(&project, "");
    write_dockerfile(&project, r#"CMD ["python", "a.py"]"#);
    project
        .devloop("build -t v1 --file-output builds.json")
        .succeeds();
    project.write(
        "pod.yaml",
        "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: '@ID@-app:v1'}]}}",
    );
    let filtered = |flags: &str| {
        let mut filter = project.command(&format!("filter {flags}"));
        let manifests = std::fs::File::open(project.path("pod.yaml")).unwrap();
        filter.stdin(manifests).run().succeeds().documents()[0]["spec"].take()
    };
    assert_eq!(filtered("")["initContainers"], Value::Null);
    assert_eq!(
        filtered("--debugging")["containers"][0]["ports"][0]["name"],
        "dap"
    );
    let spec = filtered("--debugging --protocols pydevd -a builds.json");
    assert_eq!(spec["containers"][0]["ports"][0]["name"], "pydevd");
    assert_eq!(
        spec["initContainers"][0]["name"],
        "install-python-debug-support"
    );
}
