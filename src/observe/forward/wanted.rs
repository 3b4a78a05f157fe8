//! Which ports to forward: `portForward` entries, and those that `--port-forward` adds. No I/O.

use std::collections::BTreeSet;
use std::fmt;

use serde_json::Value;

use super::Modes;
use crate::config::Project;
use crate::config::model::{Located, PortForward};
use crate::error::{Error, Result};
use crate::manifest::{Object, ObjectId};
use crate::observe::scope::makes_pods;
use crate::template::Vars;
use crate::transform::debug::annotation;

const LOOPBACK: &str = "127.0.0.1";

/// Group, kind and kubectl's short name.
const KINDS: [(&str, &str, &str); 9] = [
    ("", "Service", "svc"),
    ("", "Pod", "po"),
    ("", "ReplicationController", "rc"),
    ("apps", "Deployment", "deploy"),
    ("apps", "StatefulSet", "sts"),
    ("apps", "DaemonSet", "ds"),
    ("apps", "ReplicaSet", "rs"),
    ("batch", "Job", "job"),
    ("batch", "CronJob", "cj"),
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PortSpec {
    pub target: Target,
    pub address: String,
    /// 0 stands for any free port.
    pub local_port: u16,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Target {
    pub id: ObjectId,
    /// A number or a name.
    pub port: String,
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.id, self.port)
    }
}

/// The user's own entries come first, so that they get the local ports that they name.
pub fn wanted(
    modes: Modes,
    project: &Project,
    objects: &[&Object],
    namespace: &str,
) -> Result<Vec<PortSpec>> {
    let entries = project
        .modules
        .iter()
        .flat_map(|module| &module.config.port_forward);
    let entries = entries
        .filter(|_| modes.user)
        .map(|entry| of_entry(entry, objects, namespace));
    let mut all = entries.collect::<Result<Vec<_>>>()?;
    for object in objects {
        for port in declared_ports(modes, object) {
            let target = Target {
                id: object.id.clone(),
                port: port.to_string(),
            };
            if all.iter().all(|known| known.target != target) {
                // Ports below 1024 need privileges.
                let local_port = if port < 1024 { 0 } else { port };
                all.push(PortSpec {
                    target,
                    address: LOOPBACK.into(),
                    local_port,
                });
            }
        }
    }
    Ok(all)
}

fn of_entry(
    entry: &Located<PortForward>,
    objects: &[&Object],
    default_namespace: &str,
) -> Result<PortSpec> {
    let written = entry.resource_type.to_lowercase();
    let is_named = |(_, kind, short): &(&str, &str, &str)| {
        written == *short
            || written
                .strip_suffix('s')
                .unwrap_or(&written)
                .eq_ignore_ascii_case(kind)
    };
    let (group, kind, _) = KINDS.into_iter().find(is_named).ok_or_else(|| {
        Error::new(format!("cannot forward to a `{}`", entry.resource_type))
            .at(&entry.resource_type.at)
            .at(&entry.at)
            .suggest(&written, KINDS.map(|(_, kind, _)| kind.to_lowercase()))
            .hint("use service, pod, deployment or another workload's kind")
    })?;
    let name = entry.resource_name.expand_strict(&Vars::new())?;
    let namespace = entry
        .namespace
        .as_ref()
        .map(|it| it.expand_strict(&Vars::new()))
        .transpose()?;
    let namespace = namespace.filter(|it| !it.is_empty()).unwrap_or_else(|| {
        let declared = objects
            .iter()
            .map(|it| &it.id)
            .filter(|id| id.is(group, kind) && id.name == name);
        let declared = declared.min_by_key(|id| id.namespace != default_namespace);
        declared
            .map_or(default_namespace, |id| &id.namespace)
            .to_owned()
    });
    let port = serde_json::to_value(&entry.port).unwrap_or_default();
    Ok(PortSpec {
        target: Target {
            id: ObjectId::new(group, kind, &namespace, &name),
            port: port_text(&port),
        },
        address: entry.address.to_string(),
        local_port: entry.local_port.or(entry.port.number()).unwrap_or(0),
    })
}

pub fn port_text(port: &Value) -> String {
    port.as_str()
        .map_or_else(|| port.to_string(), str::to_owned)
}

/// The TCP ports among a Service's or a container's.
pub fn tcp_ports(holder: &Value) -> impl Iterator<Item = &Value> {
    let ports = holder["ports"].as_array().into_iter().flatten();
    ports.filter(|port| port["protocol"].as_str().is_none_or(|it| it == "TCP"))
}

fn declared_ports(modes: Modes, Object { id, body, .. }: &Object) -> BTreeSet<u16> {
    let number = |port: &Value| u16::try_from(port.as_u64()?).ok();
    let spec = &body["spec"];
    if modes.services && id.is("", "Service") && spec["selector"].is_object() {
        tcp_ports(spec)
            .filter_map(|port| number(&port["port"]))
            .collect()
    } else if makes_pods(id) {
        let templates = ["/spec/jobTemplate/spec/template", "/spec/template"];
        let pod = templates.into_iter().find_map(|path| body.pointer(path));
        let pod = pod.unwrap_or(body);
        let mut ports = BTreeSet::new();
        if modes.pods {
            let containers = pod["spec"]["containers"].as_array().into_iter().flatten();
            let declared = containers.flat_map(tcp_ports);
            ports.extend(declared.filter_map(|port| number(&port["containerPort"])));
        }
        if modes.debug {
            ports.extend(annotation::ports(&annotation::of(pod)));
        }
        ports
    } else {
        BTreeSet::new()
    }
}
