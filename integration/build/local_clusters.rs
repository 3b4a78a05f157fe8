//! Images for kind, k3d, minikube and desktop clusters. The engine and the API server are real, but
//! the context only has such a cluster's name, and its programs are mocks.

use serde_json::json;

use super::*;
use crate::support::{Cluster, Registry};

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
fn a_minikube_that_runs_containerd_gets_a_loaded_image() {
    let mut shop = shop(Project::with_cluster(), "minikube");
    shop.mock("minikube", "echo DOCKER_HOST=ssh://docker@127.0.0.1:1");
    shop.devloop("run").succeeds();
    shop.was_called_with("image load").write("calls", "");
    let profile = shop.home.join(".minikube/profiles/minikube");
    fs_err::create_dir_all(&profile).unwrap();
    let settings = json!({"KubernetesConfig": {"ContainerRuntime": "containerd"}});
    fs_err::write(profile.join("config.json"), settings.to_string()).unwrap();
    shop.devloop("run").succeeds();
    let load = format!(
        "minikube image load --profile=minikube {}\n",
        shop.deployed()
    );
    assert_eq!(shop.read("calls"), load);
}

#[test]
#[ignore = "needs Docker"]
fn k3d_imports_one_image_at_a_time_and_a_failure_that_it_only_logs_counts() {
    let mut shop = shop(Project::with_cluster(), "k3d-dev");
    shop.edit(
        "skaffold.yaml",
        "{image: @ID@}",
        "{image: @ID@}, {image: @ID@-b}, {image: @ID@-c}",
    );
    shop.mock(
        "k3d",
        "echo \"ERRO failed to import images in node 'agent-0': no space\"",
    );
    shop.devloop("run").exits(1).says("no space");
    assert!(!shop.exists("deployment/a"));
    shop.mock(
        "k3d",
        "mkdir helper && docker save $4 > saved.tar && rmdir helper",
    );
    shop.write("calls", "");
    shop.devloop("run").succeeds();
    assert_eq!(shop.read("calls").lines().count(), 3);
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

/// Each node is a system, a processor and a runtime.
fn set_nodes(shop: &Workshop, nodes: &[(&str, &str, &str)]) {
    shop.kubectl("delete nodes --all").succeeds();
    for (os, arch, runtime) in nodes {
        let labels = json!({"kubernetes.io/os": os, "kubernetes.io/arch": arch});
        let node = json!({
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": format!("{os}-{arch}"), "labels": labels},
            "status": {"nodeInfo": {"containerRuntimeVersion": format!("{runtime}://1.0")}},
        });
        shop.write("node.json", node.to_string());
        shop.kubectl("create -f node.json").succeeds();
    }
}

#[test]
#[ignore = "needs Docker"]
fn the_clusters_own_registry_and_its_nodes_platforms_are_used() {
    let (registry, cluster) = (Registry::start(), Cluster::private(&[]));
    let mut shop = shop(Project::on(&cluster), "k3d-dev");
    let hosts = json!({"host": registry.host, "hostFromContainerRuntime": "k3d-registry:5000"});
    shop.write("localRegistryHosting.v1", hosts.to_string());
    shop.kubectl("-n kube-public create configmap local-registry-hosting --from-file localRegistryHosting.v1")
        .succeeds();
    let test = "test: [{image: @ID@, custom: [{command: printf %s $IMAGE > tested}]}]";
    shop.write("skaffold.yaml", shop.read("skaffold.yaml") + test);
    set_nodes(
        &shop,
        &[
            ("linux", "s390x", "containerd"),
            ("windows", "amd64", "containerd"),
        ],
    );
    for flags in [String::new(), format!("--push -d {}", registry.host)] {
        shop.devloop(&format!("run {flags}"))
            .succeeds()
            .never_says("windows");
        let pushed = shop.read("tested");
        assert!(pushed.starts_with(&registry.host), "{pushed}");
        assert_eq!(
            shop.deployed(),
            pushed.replace(&registry.host, "k3d-registry:5000")
        );
        assert_eq!(shop.docker.inspect(&pushed)["Architecture"], "s390x");
    }
    assert_eq!(shop.read("calls"), "");

    shop.edit(
        "skaffold.yaml",
        "{image: @ID@}",
        "{image: @ID@, buildpacks: {builder: b}}",
    );
    shop.mock("pack", "docker tag $BASE_IMAGE $2");
    set_nodes(
        &shop,
        &[
            ("linux", "s390x", "containerd"),
            ("linux", "riscv64", "containerd"),
        ],
    );
    shop.devloop("run")
        .succeeds()
        .says("nodes run linux/riscv64,linux/s390x");
    assert!(!shop.read("calls").contains("--platform"));
    shop.devloop("run --platform linux/s390x").succeeds();
    shop.was_called_with("--platform=linux/s390x");
}

#[test]
#[ignore = "needs Docker"]
fn a_desktop_cluster_sees_the_engines_images_only_if_its_nodes_can() {
    let cluster = Cluster::private(&[]);
    let colima = shop(Project::on(&cluster), "colima");
    set_nodes(&colima, &[("linux", "amd64", "docker")]);
    colima.devloop("run").succeeds().never_says("pushing");
    colima.docker.inspect(&colima.deployed());
    colima.build("").never_says("pushing");
    let registry = Registry::start();
    colima
        .build(&format!("-d {}", registry.host))
        .says("pushing");
    set_nodes(&colima, &[("linux", "amd64", "containerd")]);
    for command in ["run", "build"] {
        colima.devloop(command).exits(1).says("no registry");
    }

    let desktop = shop(Project::on(&cluster), "docker-desktop");
    let engine = desktop.program("docker", "info").run().stdout;
    let run = desktop.devloop("run").succeeds();
    assert_eq!(
        run.output.contains("classic image store"),
        !engine.contains("io.containerd.snapshotter"),
        "{run}"
    );
}
