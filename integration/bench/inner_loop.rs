//! From a saved source file to the running change, on the stand-in node: by sync and by rebuild.

use std::time::{Duration, Instant, SystemTime};

use serde_json::{Value, json};

use crate::dev::{IDLE, pause_until_quiet};
use crate::fixtures::{object, revision, yaml};
use crate::images::{can_build, last_build, time_builds, write_artifact, write_config};
use crate::node::{APISERVER_FLAGS, Node};
use crate::results::{Results, Sample};
use crate::support::{Cluster, Docker, Exec, Project, Proxy, Running, eventually_some};
use crate::tools::Tool::{self, Devloop, Skaffold};
use crate::tools::proxied_project;
use crate::{Bench, OPTIONS, repeats};

/// Prints the page whenever it differs, looking every 2 ms without starting a process.
const REPORT_CHANGES: &str = r#"trap exit TERM
sleep 100000 | while :; do
  read -r -t 0.002 _
  read -r page </app/page.txt
  [ "$page" = "$last" ] || echo "$page"
  last=$page
done 2>/dev/null &
wait"#;

pub fn run(bench: &mut Bench) {
    if !can_build() {
        return;
    }
    let cluster = Cluster::private(&APISERVER_FLAGS);
    let _node = Node::start(cluster.kubeconfig()).unwrap();
    bench.each(&[Devloop, Skaffold], |results, tool| {
        measure(results, tool, &cluster)
    });
}

fn measure(results: &mut Results, tool: Tool, cluster: &Cluster) {
    let (mut project, proxy) = proxied_project(cluster);
    let _docker = Docker::for_project(&mut project);
    time_builds(&mut project);
    let mut artifact = write_artifact(&project, "web");
    artifact["sync"] = json!({"manual": [{"src": "page.txt", "dest": "/app"}]});
    let image = artifact["image"].clone();
    project.write("web/page.txt", format!("{}\n", revision(0)));
    write_config(&project, &[artifact], &["web.yaml"]);
    write_deployment(&project, &image, json!({"exec": {"command": ["true"]}}));
    let arguments = if tool == Devloop {
        "dev --events json"
    } else {
        "dev"
    };
    let dev = tool.command(&project, arguments).start();
    let mut session = Session {
        tool,
        project: &project,
        proxy: &proxy,
        dev,
        edits: 0,
    };
    session.wait_for_rollout();
    for &round_trip in &OPTIONS.round_trips {
        proxy.set_round_trip(Duration::from_millis(round_trip));
        for _ in repeats() {
            results.add(
                "Save to synced file",
                Some(round_trip),
                tool,
                session.sync(),
            );
        }
    }
    for &round_trip in &OPTIONS.round_trips {
        proxy.set_round_trip(Duration::from_millis(round_trip));
        for _ in repeats() {
            let (whole, own) = session.rebuild();
            results.add(
                "Save to rebuilt and rolled out",
                Some(round_trip),
                tool,
                whole,
            );
            results.add("Own time around a rebuild", Some(round_trip), tool, own);
        }
    }
    // devloop watches such a container for a while before it reports the rollout.
    pause_until_quiet(&proxy, tool);
    write_deployment(&project, &image, Value::Null);
    session.wait_for_rollout();
    for _ in repeats() {
        let name = "With no probe: save to rebuilt and rolled out";
        let round_trip = OPTIONS.round_trips.last().copied();
        results.add(name, round_trip, tool, session.rebuild().0);
    }
    session.dev.stop();
}

fn write_deployment(project: &Project, image: &Value, probe: Value) {
    let command = ["sh", "-c", REPORT_CHANGES];
    let container =
        json!({"name": "web", "image": image, "command": command, "readinessProbe": probe});
    let labels = json!({"app": "web"});
    let pod = json!({"containers": [container], "terminationGracePeriodSeconds": 1});
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    project.write(
        "web.yaml",
        yaml(&[object(
            "apps/v1",
            "Deployment",
            "web",
            json!({"spec": spec}),
        )]),
    );
}

struct Session<'a> {
    tool: Tool,
    project: &'a Project,
    proxy: &'a Proxy,
    dev: Running,
    edits: usize,
}

impl Session<'_> {
    /// devloop watches for saves during a rollout, so its word on the rollout comes last.
    fn wait_for_rollout(&mut self) {
        let finished = r#""event":"finished","task":"Deployment/web","ok":true"#;
        self.dev
            .wait_for(if self.tool == Devloop { finished } else { IDLE });
    }

    /// Gives the new text, the number of requests before it, and when it was saved.
    fn save(&mut self, file: &str) -> (String, usize, SystemTime) {
        pause_until_quiet(self.proxy, self.tool);
        self.edits += 1;
        let saving = (
            revision(self.edits),
            self.proxy.request_count(),
            SystemTime::now(),
        );
        self.project.write(file, format!("{}\n", saving.0));
        saving
    }

    /// Until the container sees the new text, by the time on its own log line.
    fn sync(&mut self) -> Sample {
        let (text, before, saved) = self.save("web/page.txt");
        self.dev.wait_for(if self.tool == Devloop {
            r#""event":"watching""#
        } else {
            IDLE
        });
        let requests = self.proxy.request_count() - before;
        let seen = eventually_some("the container to see the edit", || {
            let log = self
                .project
                .kubectl("logs deployment/web --timestamps")
                .stdout;
            let line = log.lines().find(|line| line.ends_with(&text))?;
            line.split(' ').next()?.parse::<jiff::Timestamp>().ok()
        });
        Sample::time(SystemTime::from(seen).duration_since(saved).unwrap()).with_requests(requests)
    }

    /// The whole time until the tool reports the rollout, and that less the builder's and the rollout's.
    fn rebuild(&mut self) -> (Sample, Sample) {
        let state = "{.status.observedGeneration} {.status.replicas} {.status.updatedReplicas} {.status.readyReplicas}";
        let watch = format!(r#"get deployment web --watch -o 'jsonpath={state}{{"\n"}}'"#);
        let mut rollout = self.project.admin(&watch).start();
        let first = rollout.wait_for(" 1 1 1");
        let generation: usize = first.split(' ').next().unwrap().parse().unwrap();

        let (_, before, saved) = self.save("web/src/0.txt");
        let ((ready, ready_at), idle) = std::thread::scope(|scope| {
            let ready = scope.spawn(move || {
                rollout.wait_for(&format!("{} 1 1 1", generation + 1));
                (Instant::now(), SystemTime::now())
            });
            self.wait_for_rollout();
            let idle = SystemTime::now();
            (ready.join().unwrap(), idle)
        });
        let requests = self.proxy.requests_after(before);
        let write = requests
            .iter()
            .find(|it| it.is_write() && it.path.ends_with("/deployments/web"));
        let (_, applied) = write
            .and_then(|write| write.answer)
            .expect("no new version was applied");
        let [started, ended] = last_build(self.project);
        assert!(ended > saved, "the builder was not timed");
        let whole = idle.max(ready_at).duration_since(saved).unwrap();
        let others = ended.duration_since(started).unwrap() + (ready - applied);
        (
            Sample::time(whole).with_requests(requests.len()),
            Sample::time(whole.saturating_sub(others)),
        )
    }
}
