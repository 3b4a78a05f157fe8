//! How services reach one another, and how this machine reaches them.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use indexmap::{IndexMap, IndexSet};
use regex::Regex;
use serde_json::{Value as Json, json};

use super::credentials::regex;
use super::names::{Names, is_label, label};
use super::notes::Notes;
use super::service::Service;
use super::value::{HOLE, Value};
use crate::config::model::{Located, Port, PortForward};

/// With more, a Service lists none and is headless, and none is forwarded.
const MAX_PORTS: usize = 100;

/// The end of a variable's name, a flag or a setting whose value is a host.
static NAMES_A_HOST: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)((host(name)?|server|addr(ess)?|endpoint|node|broker|upstream|url|uri)s?|(^|\s)-h)[= ]?$",
    )
});
static HOST_AND_PORT: LazyLock<Regex> = LazyLock::new(|| regex(r"([\w.-]+):(\d+)"));

pub struct Hosts {
    /// The names that no Service can have, and the ones that replace them.
    renamed: IndexMap<String, String>,
    /// Each host and port that some service's settings name together.
    mentioned: BTreeSet<(String, u16)>,
}

impl Hosts {
    /// Gives each service its label, and keeps only the aliases that need a Service.
    pub fn assign(services: &mut [Service], names: &mut Names, notes: &mut Notes) -> Self {
        // A name that is valid goes first, so that `my-db` does not lose it to `my_db`.
        for is_valid in [true, false] {
            let chosen = services
                .iter_mut()
                .filter(|it| is_label(&it.name) == is_valid);
            for service in chosen {
                service.label = names.unique(&label(&service.name));
            }
        }
        let mut renamed = IndexMap::new();
        for service in services.iter_mut() {
            let (name, label) = (&service.name, &service.label);
            let mut lost = IndexSet::new();
            lost.extend((!label.eq_ignore_ascii_case(name)).then(|| name.clone()));
            for alias in std::mem::take(&mut service.aliases) {
                if !is_label(&alias) {
                    lost.insert(alias);
                } else if names.take(&alias.to_lowercase()) {
                    service.aliases.push(alias.to_lowercase());
                }
            }
            for old in lost.into_iter().filter(|_| !service.is_job) {
                let message =
                    format!("no Service can be called `{old}`, so use the host name `{label}`");
                let hint = "it was replaced in `environment` and in commands; change it in your code and files";
                notes.warn(name, &service.at, &message, hint);
                renamed.insert(old, label.clone());
            }
        }
        let mut mentioned = BTreeSet::new();
        for text in services.iter().flat_map(Service::settings) {
            for found in HOST_AND_PORT.captures_iter(&text) {
                let host = renamed.get(&found[1]).map_or(&found[1], String::as_str);
                let port = found[2].parse().ok().filter(|port| *port > 0);
                mentioned.extend(port.map(|port| (host.to_lowercase(), port)));
            }
        }
        Self { renamed, mentioned }
    }

    /// With the new host names. `key` is the variable's name, or the word before this one.
    pub fn renamed(&self, key: &str, value: &Value) -> Value {
        let mut value = value.clone();
        for (old, new) in &self.renamed {
            for start in uses_as_host(old, key, &value.text).into_iter().rev() {
                value.text.replace_range(start..start + old.len(), new);
            }
        }
        value
    }

    pub fn renamed_words(&self, words: &[Value]) -> Vec<Value> {
        let before = std::iter::once("").chain(words.iter().map(|word| &*word.text));
        let pairs = before.zip(words);
        pairs.map(|(key, word)| self.renamed(key, word)).collect()
    }

    /// The values of variables are the user's, and are not rewritten.
    pub fn warn_of_old_names(&self, service: &Service, notes: &mut Notes) {
        let in_files = service
            .env_files
            .iter()
            .flat_map(|it| it.variables.values());
        let in_values = service.environment.values().flat_map(|it| &it.variables);
        for variable in in_files.chain(in_values) {
            for (old, new) in &self.renamed {
                if !uses_as_host(old, &variable.name, &variable.value).is_empty() {
                    let message = format!("the value of {} names the host `{old}`", variable.name);
                    let hint = format!("change it to `{new}`");
                    notes.warn(&service.name, &service.at, &message, &hint);
                }
            }
        }
    }

    /// One Service for each of the service's names.
    ///
    /// In Compose every port of a container can be reached, and only a headless Service gives that.
    /// But its address changes with each rebuild, and some clients look it up only once. So an image
    /// that is built here, and that says which ports it has, gets a stable address.
    pub fn services(&self, service: &Service) -> Vec<Json> {
        if service.is_job {
            return Vec::new();
        }
        let names = Vec::from_iter(std::iter::once(&service.label).chain(&service.aliases));
        let mut ports = listed_ports(service);
        let is_headless = service.runtime.exposed.is_empty() || ports.is_empty();
        if !is_headless {
            let mentioned = self
                .mentioned
                .iter()
                .filter(|(host, _)| names.contains(&host));
            ports.extend(mentioned.map(|(_, port)| (*port, "TCP")));
        }
        let is_named = ports.len() > 1;
        let ports = Json::from_iter(ports.iter().map(|(number, protocol)| {
            json!({
                "name": is_named.then(|| format!("{}-{number}", protocol.to_lowercase())),
                "port": number,
                "protocol": (*protocol != "TCP").then_some(protocol),
            })
        }));
        // A server may have to find itself by name before it is ready.
        let probes_itself =
            |name: &&String| service.probe().iter().any(|it| it.text.contains(&**name));
        let is_early =
            !service.probe().is_empty() && (is_headless || names.iter().any(probes_itself));
        let object = |name: &&String| {
            json!({
                "apiVersion": "v1",
                "kind": "Service",
                "metadata": {"name": name},
                "spec": {
                    "clusterIP": is_headless.then_some("None"),
                    "publishNotReadyAddresses": is_early.then_some(true),
                    "selector": {"app": service.label},
                    "ports": ports,
                },
            })
        };
        names.iter().map(object).collect()
    }
}

/// Where `name` is a host in `text`, and not a user or a database that is called the same.
fn uses_as_host(name: &str, key: &str, text: &str) -> Vec<usize> {
    let is_name_part = |c: char| c.is_alphanumeric() || "_.-".contains(c);
    let starts = text.match_indices(name).map(|(start, _)| start);
    let starts = starts.filter(|start| {
        let (before, after) = (&text[..*start], &text[start + name.len()..]);
        if before.ends_with(is_name_part) || after.starts_with(is_name_part) {
            return false;
        }
        let authority = after.split(['/', ' ']).next().unwrap_or_default();
        let port = after.strip_prefix(':');
        let has_port =
            port.is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit() || c == HOLE));
        let is_in_url = before.ends_with("//") || before.ends_with('@');
        let is_announced = NAMES_A_HOST.is_match(if before.is_empty() { key } else { before });
        (has_port || is_in_url || is_announced)
            && !(before.ends_with("//") && authority.contains('@'))
    });
    starts.collect()
}

/// Each of the container's ports once, with its protocol.
pub fn listed_ports(service: &Service) -> IndexSet<(u16, &'static str)> {
    let ports = IndexSet::from_iter(service.ports.iter().map(|it| (it.number, it.protocol)));
    match ports.len() > MAX_PORTS {
        true => IndexSet::new(),
        false => ports,
    }
}

pub fn forwards(services: &[Service], notes: &mut Notes) -> Vec<Located<PortForward>> {
    let mut forwards = Vec::new();
    for service in services {
        let mut warn = |message: &str, hint| notes.warn(&service.name, &service.at, message, hint);
        let is_listed = !listed_ports(service).is_empty();
        let mut seen = BTreeSet::new();
        for port in service.ports.iter().filter(|port| port.local.is_some()) {
            if service.is_job {
                warn(
                    "the ports of a Job are not forwarded",
                    "use `kubectl port-forward` while it runs",
                );
            } else if !is_listed {
                let message = format!("more than {MAX_PORTS} ports are too many to forward");
                warn(
                    &message,
                    "list those that you need in its Service, and under `portForward`",
                );
            } else if port.protocol != "TCP" {
                let message = format!("Kubernetes cannot forward {} ports", port.protocol);
                warn(
                    &message,
                    "other services reach them; from this machine, use a NodePort Service",
                );
            } else if seen.insert((port.number, port.local)) {
                forwards.push(Located::from(PortForward {
                    resource_type: "service".into(),
                    resource_name: service.label.clone().into(),
                    port: Port::Number(port.number),
                    address: port.address.clone().unwrap_or_default().into(),
                    local_port: port.local,
                    ..PortForward::default()
                }));
            }
        }
    }
    forwards
}
