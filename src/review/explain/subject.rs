//! Finds the objects that `KIND/NAME` means.

use std::collections::BTreeSet;
use std::str::FromStr;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::manifest::Trace;
use crate::manifest::{Object, ObjectId};

const NAMES_SHOWN: usize = 20;

/// kubectl's short names, which only a cluster could tell.
const SHORT_NAMES: &[(&str, &str)] = &[
    ("cj", "cronjob"),
    ("cm", "configmap"),
    ("crd", "customresourcedefinition"),
    ("deploy", "deployment"),
    ("ds", "daemonset"),
    ("hpa", "horizontalpodautoscaler"),
    ("ing", "ingress"),
    ("netpol", "networkpolicy"),
    ("ns", "namespace"),
    ("pdb", "poddisruptionbudget"),
    ("po", "pod"),
    ("pv", "persistentvolume"),
    ("pvc", "persistentvolumeclaim"),
    ("rs", "replicaset"),
    ("sa", "serviceaccount"),
    ("sts", "statefulset"),
    ("svc", "service"),
];

#[derive(Debug, Clone)]
pub struct Subject {
    kind: String,
    group: Option<String>,
    name: String,
}

impl FromStr for Subject {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts = text.split_once('/');
        let parts = parts.filter(|(kind, name)| !kind.is_empty() && !name.is_empty());
        let (kind, name) =
            parts.ok_or_else(|| Error::new("expected KIND/NAME, such as deployment/web"))?;
        let (kind, group) = kind
            .split_once('.')
            .map_or((kind, None), |(kind, group)| (kind, Some(group)));
        Ok(Self {
            kind: kind.to_owned(),
            group: group.map(str::to_owned),
            name: name.to_owned(),
        })
    }
}

impl Subject {
    /// By their final names, or else by one that they had before a prefix or a hash.
    pub fn find<'a>(
        &self,
        objects: &'a [Arc<Object>],
        namespace: Option<&str>,
        trace: &Trace,
    ) -> Result<Vec<&'a Object>> {
        let is_here = |id: &ObjectId| {
            id.namespace.is_empty() || namespace.is_none_or(|wanted| wanted == id.namespace)
        };
        let all = || {
            objects
                .iter()
                .map(Arc::as_ref)
                .filter(|object| is_here(&object.id))
        };
        let of_kind = || all().filter(|object| self.is_kind_of(&object.id));
        let mut found: Vec<_> = of_kind()
            .filter(|object| object.id.name == self.name)
            .collect();
        if found.is_empty() {
            let was_named = |object: &&Object| {
                let mut steps = trace.history(object).into_iter();
                steps.any(|step| step.body["metadata"]["name"] == self.name)
            };
            found.extend(of_kind().filter(was_named));
        }
        if !found.is_empty() {
            return Ok(found);
        }
        let (names, kinds) = (
            distinct(of_kind().map(|object| &object.id.name)),
            distinct(all().map(|object| &object.id.kind)),
        );
        let place = namespace
            .map(|name| format!(" in {name}"))
            .unwrap_or_default();
        let error = Error::new(format!(
            "the project has no {}/{}{place}",
            self.kind, self.name
        ));
        let listed = |names| super::some_of(names, NAMES_SHOWN);
        Err(match (&names[..], &kinds[..]) {
            (_, []) => error.note("it has no objects"),
            ([], _) => error
                .note(format!("its kinds are {}", listed(&kinds)))
                .suggest(&self.kind, &kinds),
            _ => error
                .note(format!("of that kind it has {}", listed(&names)))
                .suggest(&self.name, &names),
        })
    }

    fn is_kind_of(&self, id: &ObjectId) -> bool {
        let (typed, kind) = (self.kind.to_lowercase(), id.kind.to_lowercase());
        let ending = typed.strip_prefix(&kind);
        let is_spelled = matches!(ending, Some("" | "s" | "es"))
            || typed
                .strip_suffix("ies")
                .is_some_and(|stem| kind.strip_suffix('y') == Some(stem))
            || id.is_built_in() && SHORT_NAMES.contains(&(&typed, &kind));
        is_spelled && self.group.as_ref().is_none_or(|group| *group == id.group)
    }
}

fn distinct<'a>(names: impl Iterator<Item = &'a String>) -> Vec<String> {
    names
        .collect::<BTreeSet<_>>()
        .into_iter()
        .cloned()
        .collect()
}
