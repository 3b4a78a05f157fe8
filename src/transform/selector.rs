//! Which fields of which kinds take built images and `--label`: Skaffold's `resourceSelector`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::manifest::ObjectId;

/// Every `image` field, or every `metadata`, at any depth.
const ANYWHERE: &str = ".*";

/// Kinds in which images and labels go anywhere, by group.
const WORKLOADS: &[(&str, &str)] = &[
    ("", "Pod Service"),
    ("apps", "DaemonSet Deployment ReplicaSet StatefulSet"),
    ("batch", "CronJob Job"),
    ("extensions", "DaemonSet Deployment ReplicaSet"),
    ("serving.knative.dev", "Service"),
    ("agones.dev", "Fleet GameServer"),
    (
        "argoproj.io",
        "Rollout Workflow CronWorkflow WorkflowTemplate ClusterWorkflowTemplate",
    ),
    ("run.googleapis.com", "Job WorkerPool"),
];

/// Kinds that keep images in fields of their own.
const OPERATORS: &[(&str, &str, &str)] = &[
    (
        "platform.confluent.io",
        "Connect ControlCenter Kafka KsqlDB SchemaRegistry Zookeeper",
        ".spec.image.application .spec.image.init",
    ),
    ("kafka.strimzi.io", "KafkaConnect", ".spec.image"),
    (
        "kafka.strimzi.io",
        "Kafka",
        ".spec.kafka.image .spec.zookeeper.image .spec.kafkaExporter.image \
         .spec.entityOperator.topicOperator.image .spec.entityOperator.userOperator.image",
    ),
];

/// Labels that cannot change once the object exists.
const FIXED_LABELS: &[(&str, &str)] = &[
    ("Job.batch", ".spec.template.metadata.labels"),
    (
        "StatefulSet.apps",
        ".spec.volumeClaimTemplates.metadata.labels",
    ),
];

const CONFIG_CONNECTOR: &str = ".cnrm.cloud.google.com";

/// Rules by `Kind.group`. A kind with no rule is left alone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Selector {
    rules: BTreeMap<String, Rule>,
    config_connector: Rule,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    images: Vec<String>,
    labels: Vec<String>,
    fixed_labels: Option<String>,
}

impl Default for Selector {
    fn default() -> Self {
        let workloads = WORKLOADS.iter();
        let workloads = workloads.map(|(group, kinds)| (*group, *kinds, ANYWHERE));
        let mut rules = BTreeMap::new();
        for (group, kinds, images) in workloads.chain(OPERATORS.iter().copied()) {
            for kind in kinds.split_whitespace() {
                let name = group_kind(group, kind);
                let mut rule = Rule::new(images.split_whitespace(), [ANYWHERE]);
                let fixed = FIXED_LABELS.iter().find(|(kind, _)| *kind == name);
                rule.fixed_labels = fixed.map(|(_, path)| (*path).to_owned());
                rules.insert(name, rule);
            }
        }
        Self {
            rules,
            config_connector: Rule::new([ANYWHERE], [ANYWHERE]),
        }
    }
}

impl Selector {
    /// Replaces the kind's rule.
    pub fn allow(&mut self, group_kind: &str, rule: Rule) {
        self.rules.insert(group_kind.to_owned(), rule);
    }

    /// As in Skaffold, this denies the whole kind, whichever paths the entry lists.
    pub fn deny(&mut self, group_kind: &str) {
        self.allow(group_kind, Rule::default());
    }

    pub fn rule(&self, id: &ObjectId) -> Option<&Rule> {
        let rule = self.rules.get(&group_kind(&id.group, &id.kind));
        let is_connector = id.group.ends_with(CONFIG_CONNECTOR);
        rule.or(is_connector.then_some(&self.config_connector))
            .filter(|rule| **rule != Rule::default())
    }
}

impl Rule {
    pub fn new(
        images: impl IntoIterator<Item = impl AsRef<str>>,
        labels: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        Self {
            images: images.into_iter().map(without_indexes).collect(),
            labels: labels.into_iter().map(without_indexes).collect(),
            fixed_labels: None,
        }
    }

    /// `path` is like `.spec.containers.image`: lists add nothing to it.
    pub fn takes_image(&self, path: &str, key: &str) -> bool {
        let fits = |allowed: &String| allowed == path || allowed == ANYWHERE && key == "image";
        self.images.iter().any(fits)
    }

    /// The field that holds labels in the map at `path`, if labels go there.
    pub fn labels_field(&self, path: &str, key: &str) -> Option<&str> {
        fn field_below<'a>(allowed: &'a str, path: &str) -> Option<&'a str> {
            let (parent, field) = allowed.rsplit_once('.')?;
            (parent == path).then_some(field)
        }
        let fixed = self.fixed_labels.as_deref();
        if fixed.is_some_and(|fixed| field_below(fixed, path).is_some()) {
            return None;
        }
        self.labels.iter().find_map(|allowed| match &**allowed {
            ANYWHERE => (key == "metadata").then_some("labels"),
            allowed => field_below(allowed, path),
        })
    }
}

fn without_indexes(path: impl AsRef<str>) -> String {
    match path.as_ref() {
        ANYWHERE => ANYWHERE.to_owned(),
        path => path.replace(ANYWHERE, ""),
    }
}

fn group_kind(group: &str, kind: &str) -> String {
    match group {
        "" => kind.to_owned(),
        group => format!("{kind}.{group}"),
    }
}
