//! From a Service or workload and one of its ports to a pod and a port number.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::wanted::{Target, port_text, tcp_ports};
use crate::cluster::{Cluster, Request};
use crate::error::{Error, Result};
use crate::manifest::ObjectId;
use crate::observe::model::Meta;
use crate::observe::pod::Pod;
use crate::transform::debug::annotation;

pub struct Route {
    pods: Choice,
    /// The container's port, by number or name.
    port: String,
}

enum Choice {
    Named(String),
    Labelled(Selector),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Selector {
    match_labels: BTreeMap<String, String>,
    match_expressions: Vec<Expression>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Expression {
    key: String,
    operator: String,
    values: Vec<String>,
}

impl Route {
    pub async fn find(cluster: &Cluster, target: &Target) -> Result<Self> {
        let ObjectId {
            group,
            kind,
            namespace,
            name,
        } = &target.id;
        if kind == "Pod" {
            return Ok(Self {
                pods: Choice::Named(name.clone()),
                port: target.port.clone(),
            });
        }
        let request =
            Request::collection(group, "v1", namespace, &format!("{}s", kind.to_lowercase()))
                .join(name);
        Self::through(&cluster.read_once::<Value>(&request).await?["spec"], target)
    }

    fn through(spec: &Value, target: &Target) -> Result<Self> {
        let selector = match &*target.id.kind {
            "Service" | "ReplicationController" => json!({"matchLabels": spec["selector"]}),
            "CronJob" => {
                json!({"matchLabels": spec["jobTemplate"]["spec"]["template"]["metadata"]["labels"]})
            }
            _ => spec["selector"].clone(),
        };
        let selector = Selector::deserialize(selector).unwrap_or_default();
        if selector.match_labels.is_empty() && selector.match_expressions.is_empty() {
            return Err(Error::new("it selects no pods by label"));
        }
        let mut port = target.port.clone();
        if target.id.kind == "Service" {
            let found =
                tcp_ports(spec).find(|it| port_text(&it["port"]) == port || it["name"] == *port);
            let found = found.ok_or_else(|| {
                let known: Vec<_> = tcp_ports(spec).map(|it| port_text(&it["port"])).collect();
                Error::new("the Service has no such TCP port")
                    .hint(format!("it has: {}", known.join(", ")))
            })?;
            port = port_text(&found["targetPort"]);
        }
        Ok(Self {
            pods: Choice::Labelled(selector),
            port,
        })
    }

    /// The newest ready pod, or else the newest running one: a debugger may have paused it.
    pub fn pick(&self, pods: Vec<Arc<Pod>>) -> Option<Arc<Pod>> {
        let chosen = pods.into_iter().filter(|pod| match &self.pods {
            Choice::Named(name) => pod.metadata.name == *name,
            Choice::Labelled(selector) => selector.matches(&pod.metadata),
        });
        chosen
            .filter(|pod| {
                !pod.is_over()
                    && pod
                        .status
                        .container_statuses
                        .iter()
                        .any(|it| it.is_running())
            })
            .max_by_key(|pod| {
                let can_answer = pod.is_ready() || self.leads_to_debugger_in(pod);
                (can_answer, pod.metadata.creation_timestamp.clone())
            })
    }

    /// A debugger listens before its program is ready, and an IDE attaches as soon as it does.
    fn leads_to_debugger_in(&self, pod: &Pod) -> bool {
        annotation::ports(&pod.debuggers()).any(|port| port.to_string() == self.port)
    }

    pub fn port_in(&self, pod: &Pod) -> Result<u16> {
        let named = pod
            .containers()
            .flat_map(|it| &it.ports)
            .find(|port| port.name == self.port);
        let number = self
            .port
            .parse()
            .ok()
            .or(named.map(|port| port.container_port));
        number.ok_or_else(|| {
            Error::new(format!(
                "pod {} has no port named {}",
                pod.metadata.name, self.port
            ))
        })
    }
}

impl Selector {
    fn matches(&self, pod: &Meta) -> bool {
        let holds = |Expression {
                         key,
                         operator,
                         values,
                     }: &Expression| {
            let value = pod.labels.get(key);
            let is_listed = value.is_some_and(|value| values.contains(value));
            match &**operator {
                "In" => is_listed,
                "NotIn" => !is_listed,
                "Exists" => value.is_some(),
                _ => value.is_none(),
            }
        };
        self.match_labels
            .iter()
            .all(|(key, value)| pod.label(key) == Some(value))
            && self.match_expressions.iter().all(holds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn route(kind: &str, port: &str, spec: &str) -> Result<Route> {
        let target = Target {
            id: ObjectId::new("", kind, "a", "web"),
            port: port.into(),
        };
        Route::through(&serde_yaml::from_str(spec).unwrap(), &target)
    }

    fn pod(name: &str, app: &str, ready: &str) -> Arc<Pod> {
        let text = format!(
            "{{metadata: {{name: '{name}', creationTimestamp: '{name}', labels: {{app: {app}}}}}, \
             spec: {{containers: [{{ports: [{{name: http, containerPort: 8080}}]}}]}}, \
             status: {{conditions: [{{type: Ready, status: '{ready}'}}], containerStatuses: [{{state: {{running: {{}}}}}}]}}}}"
        );
        Arc::new(serde_yaml::from_str(&text).unwrap())
    }

    #[test]
    fn a_service_port_leads_to_its_target_port_on_the_newest_ready_pod() {
        let spec = "{selector: {app: web}, ports: [{name: site, port: 80, targetPort: http}]}";
        for port in ["80", "site"] {
            let route = route("Service", port, spec).unwrap();
            let pods = vec![
                pod("1", "web", "True"),
                pod("2", "web", "True"),
                pod("3", "web", "False"),
                pod("4", "db", "True"),
            ];
            let picked = route.pick(pods).unwrap();
            assert_eq!(
                (&*picked.metadata.name, route.port_in(&picked).unwrap()),
                ("2", 8080)
            );
        }
        assert_eq!(
            route("Service", "81", spec).err().unwrap().next_step(),
            Some("it has: 80")
        );
    }

    #[test]
    fn expressions_select_and_an_empty_selector_selects_nothing() {
        let spec = "selector: {matchExpressions: [{key: app, operator: NotIn, values: [db]}]}";
        let picked = route("Deployment", "80", spec)
            .unwrap()
            .pick(vec![pod("1", "web", "True"), pod("2", "db", "True")]);
        assert_eq!(picked.unwrap().metadata.name, "1");
        assert!(route("Service", "80", "ports: [{port: 80}]").is_err());
    }
}
