//! From a save until the new code answers through a forwarded port, on the real node.
//!
//! No tool is given a sync rule. The edit passes through a build step, as with a compiled language.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::fixtures::{object, revision, yaml};
use crate::results::{Results, Sample};
use crate::support::{Cluster, Docker, Exec, Project, patience};
use crate::tools::Tool::{self, Devloop, Skaffold, Tilt};
use crate::{Bench, OPTIONS};

pub const WITH_LIVE: &str = "Save to new code answering";
pub const WITHOUT_LIVE: &str = "Without --live: save to new code answering";
pub const BARE_BUILD: &str = "Bare docker build of that edit";

const SOURCE: &str = "web/source";
/// The image has no shell or `tar` on its `PATH`, and reads the page only when it starts.
const DOCKERFILE: &str = r#"FROM BASE AS compiler
COPY source /source
RUN mkdir -p /result/site && cp /bin/busybox /result/ && rev /source >/result/page
FROM scratch
COPY --from=compiler /result /srv
CMD ["/srv/busybox", "sh", "-c", "/srv/busybox rev /srv/page >/srv/site/index.html; exec /srv/busybox httpd -f -p 8000 -h /srv/site"]
"#;
/// The old pod has gone by then, and the emulated node is at rest.
const BETWEEN_SAVES: Duration = Duration::from_secs(6);

pub fn run(bench: &mut Bench) {
    let Some(cluster) = Cluster::named_by("DEVLOOP_TEST_NODES_KUBECONFIG") else {
        eprintln!("Skipped: this needs the real node. Run `integration/bench/run live`.");
        return;
    };
    bench.each(&[Devloop, Skaffold, Tilt], |results, tool| match tool {
        Devloop => {
            measure(results, WITH_LIVE, tool, "dev --live", &cluster);
            measure(results, WITHOUT_LIVE, tool, "dev", &cluster);
            measure_bare_build(results);
        }
        Tilt => measure(results, WITH_LIVE, tool, "up --stream --port 0", &cluster),
        _ => measure(
            results,
            WITH_LIVE,
            tool,
            "dev --port-forward=user",
            &cluster,
        ),
    });
}

fn measure(results: &mut Results, name: &str, tool: Tool, arguments: &str, cluster: &Cluster) {
    let mut project = Project::on(cluster);
    let _docker = Docker::for_project(&mut project);
    let registry = std::env::var("DEVLOOP_TEST_NODES_REPO").unwrap();
    let port = write_project(&project, &registry);
    let running = tool.command(&project, arguments).start();
    wait_for_answer(port, &project.read(SOURCE));
    for edit in 1..=OPTIONS.runs {
        std::thread::sleep(BETWEEN_SAVES);
        let saved = Instant::now();
        wait_for_answer(port, &save(&project, edit));
        results.add(name, None, tool, Sample::time(saved.elapsed()));
    }
    running.stop();
    project.kubectl("delete deployments --all");
}

fn measure_bare_build(results: &mut Results) {
    let mut project = Project::new();
    let _docker = Docker::for_project(&mut project);
    write_project(&project, "unused.invalid");
    for edit in 0..=OPTIONS.runs {
        save(&project, edit);
        let mut build = project.program("docker-buildx", "build --quiet --tag @ID@ web");
        let started = Instant::now();
        build.run().succeeds();
        // The first build fills the cache.
        if edit > 0 {
            results.add(BARE_BUILD, None, Devloop, Sample::time(started.elapsed()));
        }
    }
}

/// The text is new to the builder's cache too.
fn save(project: &Project, edit: usize) -> String {
    let text = format!("{} {}\n", project.id, revision(edit));
    project.write(SOURCE, &text);
    text
}

/// Returns the local port.
fn write_project(project: &Project, registry: &str) -> u16 {
    let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = free.local_addr().unwrap().port();
    let image = format!("{registry}/@ID@");
    save(project, 0);
    project.write(
        "web/Dockerfile",
        DOCKERFILE.replace("BASE", Docker::base_image()),
    );
    let probe = json!({"tcpSocket": {"port": 8000}, "periodSeconds": 1});
    let container = json!({"name": "web", "image": image, "readinessProbe": probe});
    let pod = json!({"containers": [container], "terminationGracePeriodSeconds": 1});
    let labels = json!({"app": "web"});
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    let deployment = object("apps/v1", "Deployment", "web", json!({"spec": spec}));
    project.write("web.yaml", yaml(&[deployment]));
    let config = json!({
        "apiVersion": "skaffold/v4beta11",
        "kind": "Config",
        "build": {
            "artifacts": [{"image": image, "context": "web"}],
            "tagPolicy": {"sha256": {}},
            "local": {"push": true, "useBuildkit": true},
        },
        "manifests": {"rawYaml": ["web.yaml"]},
        "portForward": [{"resourceType": "deployment", "resourceName": "web", "port": 8000, "localPort": port}],
    });
    project.write("skaffold.yaml", yaml(&[config]));
    let tiltfile = format!(
        "allow_k8s_contexts(k8s_context())\n\
         docker_prune_settings(disable=True)\n\
         docker_build('{image}', 'web')\n\
         k8s_yaml('web.yaml')\n\
         k8s_resource('web', port_forwards='127.0.0.1:{port}:8000')\n"
    );
    project.write("Tiltfile", tiltfile);
    port
}

fn wait_for_answer(port: u16, text: &str) {
    let answer = || {
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        stream.set_read_timeout(Some(Duration::from_secs(2)))?;
        stream.write_all(b"GET / HTTP/1.0\r\n\r\n")?;
        // A forwarded connection closes a second after its last byte, so only the page's line is read.
        let lines = BufReader::new(stream).lines().map_while(Result::ok);
        Ok::<_, std::io::Error>(lines.skip_while(|line| !line.is_empty()).nth(1))
    };
    let started = Instant::now();
    while !answer().is_ok_and(|answer| answer.as_deref() == Some(text.trim())) {
        assert!(started.elapsed() < patience(), "no answer with {text}");
        std::thread::sleep(Duration::from_millis(100));
    }
}
