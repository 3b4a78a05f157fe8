//! Local ports that lead to the cluster.
//!
//! A port is held for as long as it is wanted, and the pod is chosen for each connection. So the
//! address stays the same across redeploys, and a connection made during one waits for the new pod.

mod relay;
mod route;
mod wanted;

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use route::Route;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
use wanted::{PortSpec, Target};

use super::pod::Pod;
use super::pods::Pods;
use super::{lock, spawn};
use crate::cluster::Backoff;
use crate::config::Project;
use crate::error::{Code, Error, Result};
use crate::event::{Detail, Event, Port, Reporter};
use crate::manifest::Object;

/// How long a connection waits for a pod to run.
const POD_TIMEOUT: Duration = Duration::from_secs(30);
/// Skaffold's fallback, so that the same project gets the same ports.
const SPARE_PORTS: std::ops::RangeInclusive<u16> = 4503..=4533;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Modes {
    /// The config's `portForward` entries.
    pub user: bool,
    pub services: bool,
    /// Every `containerPort`.
    pub pods: bool,
    /// The ports of debuggers, as the pods' annotations name them.
    pub debug: bool,
}

pub struct Forwards {
    modes: Modes,
    pods: Pods,
    reporter: Reporter,
    open: Vec<Forward>,
}

struct Forward {
    wanted: PortSpec,
    port: Port,
    forwarder: Arc<Forwarder>,
    task: AbortOnDropHandle<()>,
}

struct Forwarder {
    target: Target,
    pods: Pods,
    reporter: Reporter,
    /// The route is looked up again after each deploy and each failure.
    route: Mutex<Option<Arc<Route>>>,
    /// A client that keeps retrying gets one warning.
    is_failing: Mutex<bool>,
}

impl Forwards {
    pub fn new(modes: Modes, pods: &Pods, reporter: &Reporter) -> Self {
        Self {
            modes,
            pods: pods.clone(),
            reporter: reporter.clone(),
            open: Vec::new(),
        }
    }

    pub fn namespaces(&self) -> impl Iterator<Item = String> {
        self.open
            .iter()
            .map(|it| it.wanted.target.id.namespace.clone())
    }

    pub async fn update(
        &mut self,
        project: &Project,
        objects: &[&Object],
        namespace: &str,
    ) -> Result<()> {
        let wanted = wanted::wanted(self.modes, project, objects, namespace)?;
        let unwanted: Vec<_> = self
            .open
            .extract_if(.., |it| !wanted.contains(&it.wanted))
            .collect();
        for forward in unwanted {
            // Its port must be free before another entry asks for it.
            forward.task.abort();
            let _ = forward.task.await;
            self.reporter.detail(Detail::PortClosed(forward.port));
        }
        self.open
            .iter()
            .for_each(|it| *lock(&it.forwarder.route) = None);
        for wanted in wanted {
            if self.open.iter().all(|it| it.wanted != wanted) {
                let subject = format!("cannot forward {} from {}", wanted.target, wanted.address);
                let is_declared = objects.iter().any(|object| object.id == wanted.target.id);
                self.start(wanted, is_declared)
                    .await
                    .map_err(|error| Error::from(error).about(subject))?;
            }
        }
        Ok(())
    }

    async fn start(&mut self, wanted: PortSpec, is_declared: bool) -> io::Result<()> {
        let listener = listen(&wanted.address, wanted.local_port).await?;
        let address = listener.local_addr()?;
        if ![0, address.port()].contains(&wanted.local_port) {
            let (asked, target) = (wanted.local_port, &wanted.target);
            self.reporter.notice(format!(
                "Local port {asked} is not free, so {target} gets {}",
                address.port()
            ));
        }
        self.reporter.send(Event::Forward {
            target: wanted.target.to_string(),
            address: address.to_string(),
        });
        let port = Port {
            id: wanted.target.id.clone(),
            port: wanted.target.port.clone(),
            address,
        };
        self.reporter.detail(Detail::PortOpened(port.clone()));
        let forwarder = Arc::new(Forwarder {
            target: wanted.target.clone(),
            pods: self.pods.clone(),
            reporter: self.reporter.clone(),
            route: Mutex::default(),
            is_failing: Mutex::default(),
        });
        let task = spawn(forwarder.clone().serve(listener, is_declared));
        self.open.push(Forward {
            wanted,
            port,
            forwarder,
            task,
        });
        Ok(())
    }
}

async fn listen(address: &str, port: u16) -> io::Result<TcpListener> {
    let near = (port..=port.saturating_add(10)).filter(|_| port > 0);
    for port in near.chain(SPARE_PORTS) {
        match TcpListener::bind((address, port)).await {
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::AddrInUse | io::ErrorKind::PermissionDenied
                ) => {}
            outcome => return outcome,
        }
    }
    TcpListener::bind((address, 0)).await
}

impl Forwarder {
    async fn serve(self: Arc<Self>, listener: TcpListener, is_declared: bool) {
        // A wrong name or port is reported now, not at the first connection. A declared object that
        // is missing is only waiting for its turn to be deployed.
        if let Err(error) = self.route().await
            && !(is_declared && error.code() == Code::Rejected)
        {
            self.warn(error);
        }
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                Some(_) = connections.join_next() => {}
                accepted = listener.accept() => match accepted {
                    Ok((local, _)) => drop(connections.spawn(self.clone().carry(local))),
                    Err(error) => {
                        self.warn(error.into());
                        Backoff::default().pause().await;
                    }
                },
            }
        }
    }

    async fn carry(self: Arc<Self>, local: TcpStream) {
        let carried = async {
            let route = self.route().await?;
            let pod = self.running_pod(&route).await?;
            relay::relay(&self.pods.cluster, local, &pod, route.port_in(&pod)?).await
        };
        match carried.await {
            Ok(()) => *lock(&self.is_failing) = false,
            Err(error) => self.warn(error),
        }
    }

    async fn route(&self) -> Result<Arc<Route>> {
        if let Some(known) = lock(&self.route).clone() {
            return Ok(known);
        }
        let found = Route::find(&self.pods.cluster, &self.target).await?;
        Ok(lock(&self.route).insert(Arc::new(found)).clone())
    }

    async fn running_pod(&self, route: &Route) -> Result<Arc<Pod>> {
        let deadline = tokio::time::Instant::now() + POD_TIMEOUT;
        let mut changes = self.pods.changes();
        loop {
            if let Some(pod) = route.pick(self.pods.all_in(&self.target.id.namespace)) {
                return Ok(pod);
            }
            if tokio::time::timeout_at(deadline, changes.changed())
                .await
                .is_err()
            {
                return Err(self
                    .pods
                    .api_error()
                    .map_or_else(|| Error::new("it has no running pod"), Error::from));
            }
        }
    }

    fn warn(&self, error: Error) {
        *lock(&self.route) = None;
        if !std::mem::replace(&mut lock(&self.is_failing), true) {
            self.reporter
                .warn(error.about(format_args!("cannot forward to {}", self.target)));
        }
    }
}
