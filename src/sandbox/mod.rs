//! A throwaway, empty Kubernetes control plane: real servers as plain processes on loopback.
//!
//! It has no node, so pods are accepted and stay pending. Its processes and its files go when
//! it is dropped, and also when devloop is killed.

mod credentials;
mod flags;
mod programs;
mod servers;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::error::{Error, Result, with_causes};
use crate::event::{Progress, Reporter, Task};
use credentials::Credentials;
use flags::Ports;
use programs::Programs;
use servers::Servers;

/// The name of the only context in the sandbox's kubeconfig.
pub const CONTEXT: &str = "devloop-sandbox";

const START_DEADLINE: Duration = Duration::from_secs(180);
const PROBE_INTERVAL: Duration = Duration::from_millis(50);
/// Another program can take a free port before a server binds it.
const PORT_ATTEMPTS: usize = 3;

pub struct Sandbox {
    kubeconfig: PathBuf,
    _servers: Servers,
}

impl Sandbox {
    pub async fn start(reporter: &Reporter) -> Result<Self> {
        Self::start_with(&[], reporter).await
    }

    /// `apiserver_flags` go to kube-apiserver last, so they win over the sandbox's own.
    pub async fn start_with(apiserver_flags: &[String], reporter: &Reporter) -> Result<Self> {
        let programs = Programs::find()?;
        let task = reporter.start(Task::Sandbox);
        task.progress(Progress::Starting);
        let sandbox = task.finish(Self::launch(&programs, apiserver_flags).await)?;
        reporter
            .notice("The sandbox has no node of its own, so pods stay pending unless one joins.");
        if programs.controllers.is_none() {
            reporter.notice(
                "kube-controller-manager was not found: workloads make no pods, \
                 and deleted namespaces stay Terminating.",
            );
        }
        Ok(sandbox)
    }

    /// An administrator's kubeconfig, complete in one file.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    async fn launch(programs: &Programs, apiserver_flags: &[String]) -> Result<Self> {
        let mut attempts = 0;
        loop {
            attempts += 1;
            let mut servers = Servers::new()?;
            match boot(&mut servers, programs, apiserver_flags).await {
                Err(_) if attempts < PORT_ATTEMPTS && servers.lost_a_port() => {}
                kubeconfig => {
                    return Ok(Self {
                        kubeconfig: kubeconfig?,
                        _servers: servers,
                    });
                }
            }
        }
    }
}

async fn boot(servers: &mut Servers, programs: &Programs, extra: &[String]) -> Result<PathBuf> {
    let ports = Ports::free()?;
    let credentials = Credentials::create(servers.folder(), &ports.api_url())?;
    let probe = Probe::new(&credentials, ports.api_url())?;

    servers.start(&programs.etcd, flags::etcd(&ports))?;
    // The API server backs off for a whole second if its first call to etcd is refused.
    wait_until(servers, || async {
        let address = (std::net::Ipv4Addr::LOCALHOST, ports.etcd);
        let connected = tokio::net::TcpStream::connect(address).await;
        connected
            .map(drop)
            .map_err(|error| format!("etcd: {error}"))
    })
    .await?;

    let mut apiserver = flags::apiserver(&ports, programs.controllers.is_some());
    apiserver.extend_from_slice(extra);
    servers.start(&programs.apiserver, apiserver)?;
    wait_until(servers, || probe.get("/readyz")).await?;

    // Pods are refused until their namespace has its default service account.
    let last_to_appear = match &programs.controllers {
        Some(controllers) => {
            servers.start(controllers, flags::controllers())?;
            "/api/v1/namespaces/default/serviceaccounts/default"
        }
        None => "/api/v1/namespaces/default",
    };
    wait_until(servers, || probe.get(last_to_appear)).await?;
    Ok(credentials.kubeconfig)
}

/// Fails at once if a server has exited.
async fn wait_until<F>(servers: &mut Servers, ready: impl Fn() -> F) -> Result<()>
where
    F: Future<Output = Result<(), String>>,
{
    let started = Instant::now();
    while let Err(reason) = ready().await {
        servers.check()?;
        if started.elapsed() > START_DEADLINE {
            let seconds = START_DEADLINE.as_secs();
            let error = Error::new(format!("the sandbox was not ready after {seconds}s"));
            return Err(servers.with_newest_log(error.note(reason)));
        }
        tokio::time::sleep(PROBE_INTERVAL).await;
    }
    Ok(())
}

struct Probe {
    client: reqwest::Client,
    server: String,
    token: String,
}

impl Probe {
    fn new(credentials: &Credentials, server: String) -> Result<Self> {
        let client = reqwest::Certificate::from_pem(credentials.authority_pem.as_bytes())
            .and_then(|authority| {
                reqwest::Client::builder()
                    .tls_certs_only([authority])
                    .no_proxy()
                    .timeout(Duration::from_secs(5))
                    .build()
            })
            .map_err(|error| Error::new(with_causes(&error)))?;
        Ok(Self {
            client,
            server,
            token: credentials.token.clone(),
        })
    }

    async fn get(&self, path: &str) -> Result<(), String> {
        let request = self.client.get(format!("{}{path}", self.server));
        let response = request.bearer_auth(&self.token).send().await;
        match response.and_then(reqwest::Response::error_for_status) {
            Ok(_) => Ok(()),
            Err(error) => Err(with_causes(&error)),
        }
    }
}
