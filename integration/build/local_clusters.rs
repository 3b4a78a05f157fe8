//! Images for kind, k3d, minikube and Docker Desktop. The engine and the API server are real, but
//! the context only has such a cluster's name, and its programs are mocks.

use super::*;
use crate::support::Registry;

const CONFIG: &str = "build: {tagPolicy: {sha256: {}}, artifacts: [{image: @ID@}]}";

fn shop(project: Project, context: &str) -> Workshop {
    let mut shop = Workshop::deploying(CONFIG, project);
    shop.env("DEVLOOP_PUSH", "");
    shop.write("Dockerfile", COPY_SOURCES)
        .write("src/a", "@ID@")
        .write("calls", "");
    shop.edit_kubeconfig(|settings| {
        settings["contexts"][0]["name"] = context.into();
        settings["current-context"] = context.into();
    });
    for program in ["kind", "k3d", "minikube"] {
        shop.mock(program, "");
    }
    shop
}

#[test]
#[ignore = "needs Docker"]
fn an_image_is_loaded_and_not_pushed() {
    let cases = [
        ("kind-dev", "kind load docker-image --name=dev IMAGE\n"),
        ("k3d-dev", "k3d image import --cluster=dev IMAGE\n"),
        (
            "minikube",
            "minikube docker-env --shell=none --profile=minikube\nminikube image load --profile=minikube IMAGE\n",
        ),
        ("docker-desktop", ""),
    ];
    for (context, calls) in cases {
        let shop = shop(Project::with_cluster(), context);
        shop.devloop("run").succeeds().never_says("pushing");
        shop.docker.inspect(&shop.deployed());
        assert_eq!(shop.read("calls"), calls.replace("IMAGE", &shop.deployed()));
    }
}

#[test]
#[ignore = "needs Docker"]
fn minikubes_own_engine_builds_and_nothing_is_loaded() {
    let mut shop = shop(Project::with_cluster(), "minikube");
    shop.mock("minikube", "echo DOCKER_HOST=$ENGINE");
    shell(&shop, "printf %s $DOCKER_HOST > engine");
    let (engine, nowhere) = (
        shop.read("engine"),
        format!("unix://{}", shop.home.join("none").display()),
    );
    shop.env("ENGINE", engine).env("DOCKER_HOST", nowhere);
    shop.devloop("run").succeeds();
    shop.devloop("run").succeeds().says("(cached)");
    assert!(!shop.read("calls").contains("image load"));
}

#[test]
#[ignore = "needs Docker"]
fn deploy_loads_on_request_and_a_failed_load_deploys_nothing() {
    let mut shop = shop(Project::with_cluster(), "kind-dev");
    shop.mock("kind", "echo no such cluster; exit 1");
    shop.devloop("run").exits(1).says("no such cluster");
    assert!(!shop.exists("deployment/a"));
    shop.mock("kind", "");
    shop.write("calls", "");
    shop.build("--file-output built.json");
    shop.devloop("deploy -a built.json").succeeds();
    assert_eq!(shop.read("calls"), "");
    shop.devloop("deploy -a built.json --load-images")
        .succeeds();
    shop.was_called_with(&shop.deployed());
}

#[test]
#[ignore = "needs Docker"]
fn the_clusters_own_registry_and_its_nodes_platform_are_used() {
    let (registry, cluster) = (Registry::start(), crate::support::Cluster::private(&[]));
    let shop = shop(Project::on(&cluster), "kind-dev");
    shop.kubectl(&format!("-n kube-public create configmap local-registry-hosting '--from-literal=localRegistryHosting.v1=host: {}'", registry.host)).succeeds();
    shop.write("node.yaml", "{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/os: linux, kubernetes.io/arch: s390x}}}");
    shop.kubectl("create -f node.yaml").succeeds();
    shop.devloop("run").succeeds();
    assert!(shop.deployed().starts_with(&registry.host));
    assert_eq!(
        shop.docker.inspect(&shop.deployed())["Architecture"],
        "s390x"
    );
    assert_eq!(shop.read("calls"), "");
}
