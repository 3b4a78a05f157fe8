//! Projects whose pods run, and a small web service to put in them.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::ops::{Deref, DerefMut};
use std::process::Stdio;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::node::{APISERVER_FLAGS, Node};
use crate::support::{Cluster, Docker, Exec, Project, Running, eventually, patience};

/// Names the kubeconfig of a cluster with real nodes. `integration/guest/run` sets it.
const REAL_CLUSTER: &str = "DEVLOOP_TEST_NODES_KUBECONFIG";
/// A registry that such a cluster pulls from. Local clusters such as kind need none.
const REAL_REPO: &str = "DEVLOOP_TEST_NODES_REPO";

pub const IDLE: &str = "Watching for changes";

/// A sandbox of its own, since other tests rely on pods that never start.
pub fn stand_in() -> (Node, Cluster) {
    let cluster = Cluster::private(&APISERVER_FLAGS);
    (Node::start(cluster.kubeconfig()).unwrap(), cluster)
}

/// On the real node if there is one, and else on the stand-in.
pub fn with_nodes() -> World {
    match std::env::var_os(REAL_CLUSTER) {
        Some(_) => with_real_node(),
        None => with_stand_in(),
    }
}

pub fn with_stand_in() -> World {
    static SHARED: LazyLock<(Node, Cluster)> = LazyLock::new(stand_in);
    project_on(&SHARED.1)
}

pub fn with_real_node() -> World {
    static SHARED: LazyLock<Cluster> = LazyLock::new(|| {
        Cluster::named_by(REAL_CLUSTER).expect("no real node: run this with integration/test")
    });
    project_on(&SHARED)
}

/// A project that can build images and run them. Its pods and images go with it.
pub struct World {
    project: Project,
    _docker: Docker,
}

impl Deref for World {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl DerefMut for World {
    fn deref_mut(&mut self) -> &mut Project {
        &mut self.project
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.kubectl("delete all --all --wait=false");
    }
}

pub fn project_on(cluster: &Cluster) -> World {
    let mut project = Project::on(cluster);
    let docker = Docker::for_project(&mut project);
    if cluster.is_sandbox() {
        project.env("DEVLOOP_PUSH", "false");
    } else if let Some(repo) = std::env::var_os(REAL_REPO) {
        project.env("DEVLOOP_DEFAULT_REPO", repo);
    }
    World {
        project,
        _docker: docker,
    }
}

/// Writes a project of web services. Each gets `artifact`'s fields, with its name for `@NAME@`;
/// the config gets `config`'s.
pub fn write_services(project: &Project, names: &[&str], artifact: &str, config: &str) {
    let (mut artifacts, mut forwards) = (Vec::new(), Vec::new());
    for name in names {
        write_service(project, name);
        let docker = json!({"buildArgs": {"BASE_IMAGE": null}});
        let fixed = json!({"image": format!("@ID@-{name}"), "context": name, "docker": docker});
        artifacts.push(with_fields(fixed, &artifact.replace("@NAME@", name)));
        forwards.push(json!({"resourceType": "service", "resourceName": name, "port": 80, "localPort": spare_port()}));
    }
    let fixed = json!({
        "apiVersion": "devloop/v1", "kind": "Config", "metadata": {"name": "@ID@"},
        "build": {"artifacts": artifacts}, "manifests": {"rawYaml": ["k8s/*.yaml"]}, "portForward": forwards,
    });
    project.write(
        "devloop.yaml",
        serde_yaml::to_string(&with_fields(fixed, config)).unwrap(),
    );
}

/// Gives the project one image, and these workloads: kind, name, the pod's fields, the container's.
pub fn write_workloads(project: &Project, workloads: &[(&str, &str, &str, &str)]) {
    write_services(project, &["app"], "", "");
    project.remove("k8s/app.yaml");
    for (kind, name, pod, container) in workloads {
        let container = with_fields(json!({"name": "main", "image": "@ID@-app"}), container);
        let pod = with_fields(
            json!({"terminationGracePeriodSeconds": 1, "containers": [container]}),
            pod,
        );
        let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod});
        let (version, spec) = match *kind {
            "Pod" => ("v1", pod),
            "Job" => ("batch/v1", json!({"backoffLimit": 0, "template": template})),
            _ => (
                "apps/v1",
                json!({"selector": {"matchLabels": {"app": name}}, "template": template}),
            ),
        };
        let object =
            json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec});
        project.write(&format!("k8s/{name}.yaml"), object.to_string());
    }
}

/// Records an event about a pod, as an autoscaler or a kubelet would.
pub fn record_event(project: &Project, pod: &str, kind: &str, reason: &str, message: &str) {
    let uid = project.field(&format!("pod/{pod}"), "/metadata/uid");
    let now = format!("{:.0}", jiff::Timestamp::now());
    let event = json!({
        "apiVersion": "v1", "kind": "Event", "metadata": {"generateName": format!("{pod}-")},
        "involvedObject": {"kind": "Pod", "namespace": project.id, "name": pod, "uid": uid},
        "type": kind, "reason": reason, "message": message, "firstTimestamp": now, "lastTimestamp": now,
    });
    project.write("event.json", event.to_string());
    project.kubectl("create -f event.json").succeeds();
}

/// A port that no other test is likely to want, even after this one has let it go.
pub fn spare_port() -> u16 {
    fastrand::u16(10_000..30_000)
}

fn with_fields(mut object: Value, yaml: &str) -> Value {
    let fields: serde_json::Map<_, _> = serde_yaml::from_str(&format!("{{{yaml}}}")).unwrap();
    object.as_object_mut().unwrap().extend(fields);
    object
}

/// It serves `NAME/site`, in which `index.html` says `NAME 1`.
fn write_service(project: &Project, name: &str) {
    let write = |path: &str, text: &str| {
        project.write(&path.replace("@NAME@", name), text.replace("@NAME@", name));
    };
    write("@NAME@/site/index.html", "@NAME@ 1");
    write(
        "@NAME@/start.sh",
        "echo '@NAME@ has started'\nexec httpd -f -p 8080 -h /app/site\n",
    );
    write(
        "@NAME@/Dockerfile",
        r#"
        ARG BASE_IMAGE
        FROM $BASE_IMAGE
        WORKDIR /app
        COPY start.sh .
        COPY site site
        CMD ["sh", "start.sh"]
        "#,
    );
    write(
        "k8s/@NAME@.yaml",
        "
        apiVersion: v1
        kind: Service
        metadata: {name: @NAME@}
        spec:
          selector: {app: @NAME@}
          ports: [{port: 80, targetPort: http}]
        ---
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: @NAME@}
        spec:
          replicas: 1
          selector: {matchLabels: {app: @NAME@}}
          template:
            metadata: {labels: {app: @NAME@}}
            spec:
              terminationGracePeriodSeconds: 1
              containers:
                - name: @NAME@
                  image: @ID@-@NAME@
                  ports: [{name: http, containerPort: 8080}]
                  readinessProbe: {tcpSocket: {port: http}, periodSeconds: 1}
        ",
    );
}

/// Starts `dev` and waits until its first pass is over.
#[track_caller]
pub fn start_dev(project: &Project, flags: &str) -> Running {
    let mut command = project.command("dev");
    command.args(flags.split_whitespace());
    let mut dev = command.stdin(Stdio::piped()).start();
    finish_pass(project, &mut dev);
    dev
}

/// Waits until `dev` is idle and what it deployed has rolled out.
#[track_caller]
pub fn finish_pass(project: &Project, dev: &mut Running) {
    dev.wait_for(IDLE);
    let has_rolled_out = |deployment: &Value| {
        let (status, wanted) = (&deployment["status"], &deployment["spec"]["replicas"]);
        status["observedGeneration"] == deployment["metadata"]["generation"]
            && ["replicas", "updatedReplicas", "availableReplicas"]
                .iter()
                .all(|count| status[count] == *wanted)
    };
    eventually("the rollout", || {
        let deployments = project.list("deployments");
        assert!(!deployments.is_empty(), "nothing was deployed");
        deployments.iter().all(has_rolled_out)
    });
}

/// The pods of a service that are not being deleted.
pub fn pods(project: &Project, name: &str) -> Vec<String> {
    let pods = project.list(&format!("pods -l app={name}"));
    pods.iter()
        .map(|pod| pod["metadata"]["name"].as_str().unwrap().to_owned())
        .collect()
}

/// A forwarded port with a web server behind it.
pub struct Site {
    pub address: String,
}

impl Site {
    /// `target` is such as `Service/web`.
    #[track_caller]
    pub fn of(dev: &mut Running, target: &str) -> Self {
        let line = dev.wait_for_anywhere(&format!(" to {target}"));
        Self {
            address: line.split(' ').nth(1).unwrap().to_owned(),
        }
    }

    /// The status and the body, or none if the connection gave no answer.
    pub fn get(&self, path: &str) -> Option<(u16, String)> {
        let mut stream = TcpStream::connect(&self.address).ok()?;
        stream.set_read_timeout(Some(patience())).unwrap();
        stream
            .write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())
            .ok()?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer).ok()?;
        let (head, body) = answer.split_once("\r\n\r\n")?;
        Some((head.split(' ').nth(1)?.parse().ok()?, body.to_owned()))
    }

    #[track_caller]
    pub fn page(&self, path: &str) -> String {
        let (status, body) = self
            .get(path)
            .expect("an answer through the forwarded port");
        assert_eq!(status, 200, "{path}");
        body
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        eventually(&format!("the site to say {text:?}"), || {
            self.get("/").is_some_and(|(_, body)| body.contains(text))
        });
    }
}
