//! The control planes that tests deploy to.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, LazyLock};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use super::{DEVLOOP, Exec, children_of, eventually, is_alive, tool};

/// Names the kubeconfig of a cluster to use in place of a sandbox. Its user must be an admin.
const NAMED: &str = "DEVLOOP_TEST_KUBECONFIG";

/// A sandbox stops when its last clone is dropped, or when the test process ends in any way.
#[derive(Clone)]
pub struct Cluster(Arc<Handle>);

struct Handle {
    kubeconfig: PathBuf,
    /// The current context alone, with every file that it names inlined.
    settings: Value,
    sandbox: Option<Child>,
}

impl Cluster {
    /// The one that most tests share: the named cluster, or else a sandbox started on first use.
    pub fn shared() -> Self {
        static SHARED: LazyLock<Cluster> =
            LazyLock::new(|| Cluster::named().unwrap_or_else(|| Cluster::private(&[])));
        SHARED.clone()
    }

    /// The cluster that `DEVLOOP_TEST_KUBECONFIG` names.
    pub fn named() -> Option<Self> {
        Self::named_by(NAMED)
    }

    /// The cluster whose kubeconfig this variable names.
    pub fn named_by(variable: &str) -> Option<Self> {
        let kubeconfig = std::env::var_os(variable).filter(|path| !path.is_empty())?;
        Some(Self::at(std::path::absolute(kubeconfig).unwrap(), None))
    }

    /// A sandbox of the caller's own, for a test that needs an empty cluster or disturbs it.
    pub fn private(apiserver_flags: &[&str]) -> Self {
        let mut sandbox = tool(&*DEVLOOP)
            .arg("sandbox")
            .args(
                apiserver_flags
                    .iter()
                    .map(|f| format!("--apiserver-arg={f}")),
            )
            .args(["--", "sh", "-c", r#"echo "$KUBECONFIG"; read -r _"#])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(sandbox.stdout.as_mut().unwrap()).lines();
        match lines.next() {
            Some(Ok(kubeconfig)) => Self::at(kubeconfig.into(), Some(sandbox)),
            _ => {
                let stderr = sandbox.wait_with_output().unwrap().stderr;
                let reason = String::from_utf8_lossy(&stderr);
                panic!("no sandbox (integration/test installs its programs):\n{reason}")
            }
        }
    }

    fn at(kubeconfig: PathBuf, sandbox: Option<Child>) -> Self {
        let view = tool("kubectl")
            .args(["config", "view", "--minify", "--flatten", "-o", "json"])
            .env("KUBECONFIG", &kubeconfig)
            .run();
        Self(Arc::new(Handle {
            kubeconfig,
            settings: view.succeeds().json(),
            sandbox,
        }))
    }

    /// An admin's kubeconfig. Do not change it: each project has a copy of its own.
    pub fn kubeconfig(&self) -> &Path {
        &self.0.kubeconfig
    }

    pub(super) fn settings(&self) -> &Value {
        &self.0.settings
    }

    /// Kills a private sandbox's API server, and gives the command that starts it again.
    pub fn kill_api_server(&self) -> Command {
        let sandbox = self.0.sandbox.as_ref().expect("not a sandbox");
        let mut servers = children_of(sandbox.id()).into_iter();
        let (id, line) = servers
            .find(|(_, line)| line.contains("--etcd-servers"))
            .unwrap();
        kill(Pid::from_raw(id.cast_signed()), Signal::SIGKILL).unwrap();
        eventually("the API server to end", || !is_alive(id));
        let (program, flags) = line.split_at(line.find(" --").unwrap());
        let mut restart = tool(program);
        restart
            .args(flags.split_whitespace())
            .current_dir(self.kubeconfig().parent().unwrap());
        restart
    }

    /// Whether it goes when the tests end, so that nothing in it needs cleaning up.
    pub fn is_sandbox(&self) -> bool {
        self.0.sandbox.is_some()
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // Waiting closes the shell's input, which ends it and so the sandbox.
        if let Some(sandbox) = &mut self.sandbox {
            let _ = sandbox.wait();
        }
    }
}
