//! The checks of the machine. Every registry and cluster that a config here names is on loopback.

mod cluster;
mod images;

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::{Exec, Project, Run, eventually, find_tool, is_alive};

const CHECK: &str = "diagnose --check-machine --check-timeout=90s";
const SETTINGS: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}";

fn configure(project: &Project, body: &str) {
    let header = "apiVersion: devloop/v1\nkind: Config\n";
    project.write("devloop.yaml", format!("{header}{body}\n"));
}

/// The `check` events of one run.
struct Checks(Vec<Value>, Run);

impl Checks {
    fn of(project: &Project, flags: &str) -> Self {
        let run = project.devloop(&format!("{CHECK} --events json {flags}"));
        let events = run
            .stderr
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok());
        Self(
            events.filter(|it: &Value| it["event"] == "check").collect(),
            run,
        )
    }

    /// `expected` is like `ok docker, failed cluster`. Watch limits are the machine's own affair.
    #[track_caller]
    fn are(self, expected: &str) -> Self {
        let checks = self.0.iter().filter(|it| it["name"] != "watches");
        let found = checks.map(|it| format!("{} {}", it["status"], it["name"]).replace('"', ""));
        assert_eq!(Vec::from_iter(found).join(", "), expected, "{}", self.1);
        self
    }

    #[track_caller]
    fn says(self, text: &str) -> Self {
        Self(self.0, self.1.says(text))
    }

    fn texts(&self, name: &str, field: &str) -> Vec<&str> {
        let named = self.0.iter().filter(|it| it["name"] == name);
        named.filter_map(|it| it[field].as_str()).collect()
    }
}

fn without_docker(project: &mut Project) {
    project.env(
        "DOCKER_HOST",
        format!("unix://{}/none.sock", project.home.display()),
    );
}

/// From now on no program but these is found.
fn with_only(project: &mut Project, programs: &[&str]) {
    let folder = project.home.join("bin");
    fs_err::create_dir_all(&folder).unwrap();
    for name in programs {
        std::os::unix::fs::symlink(find_tool(name).unwrap(), folder.join(name)).unwrap();
    }
    project.env("PATH", folder);
}

/// It accepts connections and never answers, as behind a VPN that is down.
fn silent_server() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

fn use_context(project: &Project, name: &str, address: &str, user: Value) {
    let settings = json!({
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": {"server": format!("https://{address}"), "insecure-skip-tls-verify": true}}],
        "users": [{"name": name, "user": user}],
    });
    fs_err::write(project.kubeconfig(), settings.to_string()).unwrap();
}

#[test]
fn a_bare_machine_changes_neither_the_output_nor_the_exit_code_unless_asked() {
    let mut project = Project::new();
    with_only(&mut project, &[]);
    configure(
        &project,
        "build: {artifacts: [{image: app, ko: {}}], local: {push: false}}\n\
         deploy: {helm: {releases: [{name: a, chartPath: chart}]}}",
    );
    project.write(
        "chart/Chart.yaml",
        "{apiVersion: v2, name: a, version: 1.0.0}",
    );
    let checks = Checks::of(&project, "").are(
        "failed docker, failed programs, ok registry, failed helm, skipped manifests, \
         failed cluster, skipped permissions",
    );
    assert_eq!(checks.texts("helm", "code"), ["program-missing"]);
    let config = project.devloop("diagnose").succeeds().stdout;
    assert_eq!(checks.1.succeeds().stdout, config);
    let strict = project.devloop(&format!("{CHECK} --strict")).exits(1);
    assert_eq!(strict.stdout, config);
    strict.says_in_order(&[
        " failed helm: `helm` was not found",
        "hint: run `brew install helm`",
        "4 checks have failed",
    ]);
}

#[test]
fn with_no_config_the_machine_is_checked_all_the_same() {
    let mut project = Project::with_cluster();
    without_docker(&mut project);
    let checks = Checks::of(&project, "");
    assert_eq!(checks.texts("docker", "status"), ["warning"]);
    for name in ["helm", "cluster", "permissions"] {
        assert_eq!(checks.texts(name, "status"), ["ok"], "{}", checks.1);
    }
    checks.1.exits(1).says("devloop init");
}

#[test]
fn servers_that_never_answer_are_given_up_on_and_not_asked_for_the_yaml_alone() {
    let mut project = Project::new();
    without_docker(&mut project);
    let ((cluster, server), (registry, host)) = (silent_server(), silent_server());
    use_context(&project, "team", &server, json!({"token": "sesame"}));
    configure(
        &project,
        &format!("build: {{artifacts: [{{image: '{host}/app'}}]}}"),
    );
    project
        .write("Dockerfile", "FROM scratch\n")
        .write("k8s/a.yaml", SETTINGS);
    project.devloop(&format!("{CHECK} --yaml-only")).succeeds();
    assert!(cluster.accept().is_err() && registry.accept().is_err());

    let checks = Checks::of(&project, "--check-timeout=300ms");
    assert_eq!(
        checks.texts("registry", "code"),
        ["timeout"],
        "{}",
        checks.1
    );
    assert_eq!(checks.texts("cluster", "code"), ["timeout"], "{}", checks.1);
    let run = checks.1.succeeds().never_says("sesame");
    run.says("kubectl --context=team cluster-info");
}

#[test]
fn a_login_that_hangs_is_ended() {
    let project = Project::new();
    let (_cluster, server) = silent_server();
    let plugin = json!({"exec": {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": "sh",
        "args": ["-c", "echo $$ >plugin.new && mv plugin.new plugin && exec sleep 1000"],
    }});
    use_context(&project, "team", &server, plugin);
    configure(&project, "manifests: {rawYaml: [a.yaml]}");
    project.write("a.yaml", SETTINGS);
    // On a busy machine, the time can be up before the plugin has started.
    eventually("the plugin to have run", || {
        Checks::of(&project, "--check-timeout=500ms")
            .says("the login for context `team` did not end");
        project.path("plugin").exists()
    });
    let id = project.read("plugin").trim().parse().unwrap();
    eventually("the plugin to end", || !is_alive(id));
}

#[test]
fn the_folders_are_counted_as_the_watcher_follows_them_and_no_base_is_looked_up() {
    let mut project = Project::new();
    without_docker(&mut project);
    let (registry, host) = silent_server();
    configure(
        &project,
        "build: {artifacts: [{image: app}], local: {push: false}}",
    );
    project
        .write("Dockerfile", format!("FROM {host}/base\nCOPY src /src\n"))
        .write(".dockerignore", "src/node_modules\n")
        .write("src/main.js", "");
    let needed = || -> usize {
        let checks = Checks::of(&project, "");
        assert!(checks.texts("cluster", "status").is_empty(), "{}", checks.1);
        checks.texts("watches", "message")[0]
            .split(' ')
            .next()
            .unwrap()
            .parse()
            .unwrap()
    };
    let before = needed();
    for folder in ["src/a/b", "src/c", "src/node_modules/d/e", "docs/f"] {
        project.write(&format!("{folder}/file"), "");
    }
    assert_eq!(needed(), before + 3);
    assert!(registry.accept().is_err());
}
