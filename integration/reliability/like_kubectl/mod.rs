//! Whatever kubeconfig and environment work with kubectl work with devloop.
//!
//! Each row runs the real kubectl and devloop against the real API server, and expects the same
//! of both.

mod certificates;
mod files;
mod logins;
mod proxies;
mod tunnel;

use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Value, json};

use super::shop::RUN;
use crate::support::{Cluster, Exec, Project, Run, Running};

#[derive(Clone, Copy)]
enum Expect<'a> {
    Works,
    /// Both fail, and devloop says this.
    Fails(&'a str),
    /// A known limit: kubectl works, and devloop says this.
    OnlyKubectl(&'a str),
    /// kubectl refuses it, and devloop has always taken it.
    OnlyDevloop,
}

/// Fails when it is dropped, with every row that went wrong.
struct Table {
    project: Project,
    /// A kubeconfig that works, with one cluster, one user and one context.
    usual: Value,
    wrong: Vec<String>,
}

impl Table {
    fn on(cluster: &Cluster) -> Self {
        let mut project = Project::on(cluster);
        project.kubectl("create configmap marker").succeeds();
        project.write(
            "skaffold.yaml",
            // The profile makes the config's loader read the kubeconfig too.
            "
            apiVersion: skaffold/v4beta11
            kind: Config
            profiles:
            - {name: here, activation: [{kubeContext: '.+'}], manifests: {rawYaml: [app.yaml]}}
            ",
        );
        project.write(
            "app.yaml",
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: marker}}",
        );
        let usual = project.kubectl("config view --raw -o json").json();
        for name in ["HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"] {
            project.env(name, "").env(&name.to_lowercase(), "");
        }
        project.env("KUBECONFIG", "kube/config");
        Self {
            project,
            usual,
            wrong: Vec::new(),
        }
    }

    fn cluster(&self, field: &str) -> String {
        self.usual["clusters"][0]["cluster"][field]
            .as_str()
            .unwrap()
            .into()
    }

    fn port(&self) -> u16 {
        self.cluster("server")
            .rsplit(':')
            .next()
            .unwrap()
            .parse()
            .unwrap()
    }

    fn authority(&self) -> String {
        let pem = BASE64.decode(self.cluster("certificate-authority-data"));
        String::from_utf8(pem.unwrap()).unwrap()
    }

    /// The usual kubeconfig with these fields of its cluster changed, and with this user if any.
    fn with(&self, cluster: &Value, user: &Value) -> Value {
        let mut settings = self.usual.clone();
        for (name, value) in cluster.as_object().into_iter().flatten() {
            settings["clusters"][0]["cluster"][name] = value.clone();
        }
        if !user.is_null() {
            settings["users"][0]["user"] = user.clone();
        }
        settings
    }

    fn cluster_row(&mut self, name: &str, fields: &Value, expect: Expect) {
        self.row(name, self.with(fields, &Value::Null).to_string(), expect);
    }

    fn user_row(&mut self, name: &str, user: &Value, expect: Expect) {
        self.row(name, self.with(&Value::Null, user).to_string(), expect);
    }

    fn row(&mut self, name: &str, kubeconfig: impl AsRef<[u8]>, expect: Expect) {
        self.project.write_bytes("kube/config", kubeconfig);
        self.compare(name, &[], expect, || true);
    }

    /// `holds` is asked after each of the two programs.
    fn compare(
        &mut self,
        name: &str,
        variables: &[(&str, String)],
        expect: Expect,
        mut holds: impl FnMut() -> bool,
    ) {
        let mut run = |mut command: Command| -> (Run, bool) {
            (command.envs(variables.iter().cloned()).run(), holds())
        };
        let (kubectl, for_kubectl) = run(self.project.program("kubectl", "get configmap marker"));
        let (devloop, for_devloop) = run(self.project.command(RUN));
        let says = |code, text: &str| devloop.code == Some(code) && devloop.output.contains(text);
        let is_right = match expect {
            Expect::Works => {
                let place = format!("namespace {}", self.project.id);
                kubectl.code == Some(0) && says(0, &place) && says(0, "changed")
            }
            Expect::OnlyDevloop => kubectl.code == Some(1) && says(0, "changed"),
            Expect::Fails(text) => kubectl.code == Some(1) && says(1, text),
            Expect::OnlyKubectl(text) => kubectl.code == Some(0) && says(1, text),
        };
        if !(is_right && for_kubectl && for_devloop) || devloop.output.contains("sesame") {
            let row = format!("== {name} (holds: {for_kubectl}, {for_devloop})");
            self.wrong.push(format!("{row}\n{kubectl}{devloop}"));
        }
    }

    /// `kubectl proxy`, which serves the API without TLS or a login, and its port.
    fn plain_server(&self, prefix: &str) -> (Running, u16) {
        let proxy = format!("proxy --port 0 --accept-hosts .* --api-prefix {prefix}");
        let mut server = self.project.admin(&proxy).start();
        let line = server.wait_for("Starting to serve on");
        (server, line.rsplit(':').next().unwrap().parse().unwrap())
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        assert!(
            self.wrong.is_empty() || std::thread::panicking(),
            "{}",
            self.wrong.join("\n")
        );
    }
}

/// The fields of a cluster that trusts these certificates.
fn trusting(pem: impl AsRef<[u8]>) -> Value {
    json!({"certificate-authority-data": BASE64.encode(pem)})
}
