//! Reports each container that a debugger can attach to, when it starts and when it ends.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::pod::Pod;
use super::pods::Pods;
use crate::event::{DebugPort, DebuggedContainer, Event, Reporter};
use crate::manifest::ObjectId;

/// By pod uid, container and restart count, since a restart ends the debugger's session too.
type Running = BTreeMap<(String, String, u32), Arc<DebuggedContainer>>;

pub async fn follow(pods: Pods, reporter: Reporter) {
    let (mut changes, mut reported) = (pods.changes(), Running::new());
    let send = |container, is_running| {
        reporter.send(Event::Debugging {
            container,
            is_running,
        });
    };
    loop {
        let mut running = Running::new();
        for pod in pods.ours() {
            if let Some(workload) = pods.workload_of(&pod) {
                add_running(&mut running, &pod, &workload, &reporter);
            }
        }
        for (_, ended) in reported.extract_if(.., |key, _| !running.contains_key(key)) {
            send(ended, false);
        }
        for (key, container) in running {
            reported.entry(key).or_insert_with(|| {
                send(container.clone(), true);
                container
            });
        }
        if changes.changed().await.is_err() {
            return;
        }
    }
}

fn add_running(running: &mut Running, pod: &Pod, workload: &Arc<ObjectId>, reporter: &Reporter) {
    let port = |(protocol, port): (String, u16)| DebugPort {
        local: reporter.with_status(|status| {
            let mut open = status.ports.iter();
            let found = open.find(|it| it.id == **workload && it.port == port.to_string());
            found.map(|it| it.address)
        }),
        protocol,
        port,
    };
    for (name, debugger) in pod.debuggers() {
        let Some(status) = pod.status_of(&name).filter(|it| it.is_running()) else {
            continue;
        };
        let key = (pod.metadata.uid.clone(), name.clone(), status.restart_count);
        let container = DebuggedContainer {
            workload: workload.clone(),
            namespace: pod.metadata.namespace.clone(),
            pod: pod.metadata.name.clone(),
            container: name,
            artifact: debugger.artifact,
            runtime: debugger.runtime,
            working_dir: debugger.working_dir,
            ports: debugger.ports.into_iter().map(port).collect(),
        };
        running.insert(key, Arc::new(container));
    }
}
