mod choosing;
mod pairing;
mod writing;

use super::*;

fn write_pod(project: &Project, path: &str, image: &str) {
    let name = path.replace(['/', '.'], "-");
    project.write(path, format!("{{apiVersion: v1, kind: Pod, metadata: {{name: {name}}}, spec: {{containers: [{{name: c, image: '{image}'}}]}}}}"));
}

fn deployment(name: &str, image: &str) -> String {
    format!(
        "apiVersion: apps/v1
kind: Deployment
metadata:
  name: {name}
spec:
  template:
    spec:
      containers:
        - name: main
          image: {image}
"
    )
}

fn project_of(files: &[(&str, &str)]) -> Project {
    let project = Project::new();
    for (path, text) in files {
        project.write(path, text);
    }
    project
}

/// The config that `init` would write, and the run.
#[track_caller]
fn proposed(project: &Project, flags: &str) -> (Value, Run) {
    let run = project.devloop(&format!("init -f - {flags}")).succeeds();
    (run.documents().remove(0), run)
}

/// Runs `init` on a terminal on which `keys` are typed, and returns its exit code and stdout.
fn on_a_terminal(project: &Project, keys: &str) -> (Option<i32>, String) {
    use std::io::Write;

    let terminal = nix::pty::openpty(None, None).unwrap();
    let mut keyboard = std::fs::File::from(terminal.master);
    keyboard.write_all(keys.as_bytes()).unwrap();
    let mut init = project.command("init");
    init.stdin(terminal.slave.try_clone().unwrap())
        .stderr(terminal.slave);
    let output = init.output().unwrap();
    (
        output.status.code(),
        String::from_utf8(output.stdout).unwrap(),
    )
}

#[test]
fn init_finds_dockerfiles_manifests_kustomizations_and_charts() {
    let project = Project::new();
    for file in [
        "web/Dockerfile",
        "Dockerfile.api",
        "node_modules/x/Dockerfile",
    ] {
        project.write(file, "FROM scratch");
    }
    write_pod(&project, "k8s/web.yaml", "example.com/shop/web:1");
    write_pod(&project, "base/cache.yaml", "redis");
    project
        .write("base/kustomization.yaml", "resources: [cache.yaml]")
        .write("overlays/dev/kustomization.yaml", "resources: [../../base]")
        .write("overlays/ci/kustomization.yaml", "resources: [../../base]")
        .write(
            "chart/Chart.yaml",
            "{apiVersion: v2, name: api, version: 1.0.0}",
        )
        .write("chart/values.yaml", "image: {repository: shop-api}")
        .write("compose.yaml", "services: {}");
    write_objects(&project, &["chart/templates/settings"]);

    project
        .devloop("init")
        .succeeds()
        .says("--default-kustomization");
    let expected = "
        apiVersion: devloop/v1
        kind: Config
        metadata: {name: my-project}
        build:
          artifacts:
            - {image: example.com/shop/web, context: web, docker: {dockerfile: Dockerfile}}
            - {image: shop-api, context: ., docker: {dockerfile: Dockerfile.api}}
        manifests: {rawYaml: [k8s/web.yaml], kustomize: {paths: [overlays/dev]}}
        deploy: {helm: {releases: [{name: api, chartPath: chart}]}, kubectl: {}}
    ";
    assert_eq!(yaml(&project.read("devloop.yaml")), yaml(expected));
    assert_eq!(
        rendered(&project, "--digest-source=none"),
        ["settings", "k8s-web-yaml", "base-cache-yaml"]
    );
}

#[test]
fn without_a_terminal_init_stops_with_skaffolds_exit_codes() {
    let project = Project::new();
    project.devloop("init").exits(102);
    project.devloop("init --skip-deploy").exits(101);
    project
        .write("a/Dockerfile", "FROM scratch")
        .write("b/Dockerfile", "FROM scratch");
    write_pod(&project, "pod.yaml", "app");
    // Its input stays open, so a question would hang.
    project
        .start("init")
        .finish()
        .exits(104)
        .says("-a DOCKERFILE=IMAGE");
    assert_eq!(
        project.devloop("init --analyze").succeeds().json()["dockerfiles"],
        yaml("[a/Dockerfile, b/Dockerfile]")
    );

    project
        .devloop("init -f skaffold.yaml -a b/Dockerfile=app")
        .succeeds();
    let first = project.read("skaffold.yaml");
    assert_eq!(yaml(&first)["apiVersion"], NEWEST);
    project.devloop("init --skip-build").exits(103);
    let artifact =
        r#"{"builder":"Docker","payload":{"path":"a/Dockerfile"},"image":"app","context":"."}"#;
    project
        .devloop(&format!("init -f skaffold.yaml --force -a '{artifact}'"))
        .succeeds();
    assert_eq!(
        effective(&project, "")["build"]["artifacts"][0]["docker"]["dockerfile"],
        "a/Dockerfile"
    );
    assert_eq!(project.read("skaffold.yaml.bak"), first);
}

#[test]
fn on_a_terminal_init_asks() {
    let project = Project::new();
    project
        .write("a/Dockerfile", "FROM scratch")
        .write("b/Dockerfile", "FROM scratch");
    write_pod(&project, "pod.yaml", "app");
    assert_eq!(on_a_terminal(&project, "none\n7\n1\ny\n").0, Some(0));
    assert_eq!(
        effective(&project, "")["build"]["artifacts"][0]["context"],
        "b"
    );
}
