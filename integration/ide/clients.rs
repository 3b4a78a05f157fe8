//! The command lines of Cloud Code and Cloud Deploy, as their users' logs show them.

use super::*;
use crate::support::DEVLOOP;

#[test]
fn vs_code_runs_dev_and_reads_http() {
    let project = paint();
    let mut dev = project.start(
        "dev -v info --port-forward --rpc-http-port 0 --filename skaffold.yaml \
         --wait-for-deletions-max 2m0s --wait-for-connection",
    );
    let mut events = Http::of(&mut dev).follow("/v2/events");
    assert!(stages(&events.iteration()).ends_with("DevLoop-1 Succeeded"));
    dev.stop().succeeds();
    let rest = outline(&Vec::from_iter(events), "skaffoldLogEvent", &["message"]);
    assert!(
        rest.concat().contains("deleted ConfigMap/paint"),
        "{rest:?}"
    );
}

#[test]
fn intellij_runs_dev_and_steers_it_over_grpc() {
    let project = paint();
    let mut dev = project.start(&format!(
        "dev --filename skaffold.yaml --label ide=cloudcodeintellij --cleanup=false {BY_HAND} \
         --default-repo localhost:5000 --rpc-port 0 --port-forward=true \
         --wait-for-deletions-max=2m0s --status-check=true --verbosity info"
    ));
    let at = address(&mut dev, "gRPC");
    dev.wait_for("Watching for changes");
    set_colour(&project, "blue");
    let intent = r#"{"intent": {"build": true, "sync": true, "deploy": true}}"#;
    grpcurl(&project, &at, "v1/Execute", intent)
        .finish()
        .succeeds();
    dev.wait_for("changed ConfigMap/paint");
    dev.stop().succeeds();
    assert_eq!(colour(&project), "blue");
}

#[test]
fn cloud_deploy_renders_a_flattened_config_and_applies_the_result() {
    let project = paint();
    let profile = "profiles: [{name: prod, deploy: {kubectl: {defaultNamespace: @ID@}}}]\n";
    project.write("skaffold.yaml", project.read("skaffold.yaml") + profile);
    project.write("paint.yaml", deployment(0));
    let builds = json!({"builds": [{"imageName": "web", "tag": "shop.example/web:7"}]});
    project.write("images.json", builds.to_string());
    let labels = "managed-by delivery-pipeline-id release-id location project-id target-id";
    let labels = Vec::from_iter(labels.split(' ').map(|it| format!("--label=\"{it}=x\"")));
    for line in [
        "diagnose --yaml-only --filename=skaffold.yaml --profile=prod --output=out/config.yaml",
        &format!(
            "render --filename=out/config.yaml --build-artifacts=images.json \
             --output=out/manifest.yaml --offline=true --digest-source=none {}",
            labels.join(" ")
        ),
        "inspect namespaces list out/manifest.yaml --filename=out/config.yaml",
        "apply out/manifest.yaml --filename=out/config.yaml",
    ] {
        project.devloop(line).succeeds();
    }
    let web = project.get("deployment/web").unwrap();
    assert_eq!(web["metadata"]["labels"]["target-id"], "x");
    let container = &web["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(container["image"], "shop.example/web:7");
}

#[test]
fn by_the_name_skaffold_it_has_a_version_that_ides_accept() {
    let project = Project::new();
    let own = concat!("v", env!("CARGO_PKG_VERSION"));
    assert_eq!(project.devloop("version").stdout, format!("{own}\n"));
    fs_err::os::unix::fs::symlink(&*DEVLOOP, project.path("skaffold")).unwrap();
    let skaffold = |line: &str| project.program(project.path("skaffold"), line).run();
    assert_eq!(skaffold("version").stdout, "v2.24.0\n");
    let facts = skaffold("version -o '{{json .}}'").succeeds().json();
    assert_eq!(facts["DevloopVersion"], own);
    let text = skaffold("version --output={{.ConfigVersion}}{{.GitCommit}}").stdout;
    assert_eq!(text, "skaffold/v4beta14");
    skaffold("version -o {{.Colour}}").fails().says("Colour");
}
