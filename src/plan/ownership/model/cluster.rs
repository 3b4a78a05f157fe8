//! A cluster in memory. It asks the oracle about each deletion, and can stop after any write.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::json;

use super::history::{Command, Deployment, Kind, Name, PEOPLE};
use super::oracle::{Oracle, Phase};
use crate::manifest::ObjectId;
use crate::plan::ownership::{Content, Record};

/// Why a command ended early.
pub enum Stop {
    /// It was killed, or it failed as it should.
    Interrupted,
    WrongDeletion(String),
}

#[derive(Default)]
pub struct Cluster {
    /// Releases are among them.
    pub objects: BTreeMap<ObjectId, Content>,
    /// Each release's objects, with those that have left it and are yet to be pruned.
    pub releases: BTreeMap<ObjectId, BTreeSet<ObjectId>>,
    pub records: BTreeMap<Deployment, Record>,
    pub oracle: Oracle,
    /// What `delete --all` has named as kept.
    pub named: BTreeSet<ObjectId>,
    /// The uids of what the current command has created.
    pub created: HashSet<String>,
    pub writes_left: Option<usize>,
    last_uid: usize,
}

const KINDS: [(Kind, &str); 6] = [
    (Kind::Namespace, ""),
    (Kind::ConfigMap, ""),
    (Kind::PersistentVolumeClaim, ""),
    (Kind::Deployment, "apps"),
    (Kind::ClusterRole, "rbac.authorization.k8s.io"),
    (Kind::Release, "helm.sh"),
];

pub fn id_of(name: &Name) -> ObjectId {
    let (kind, group) = KINDS.iter().find(|(kind, _)| *kind == name.kind).unwrap();
    ObjectId::new(group, &format!("{kind:?}"), &name.namespace, &name.name)
}

pub fn name_of(id: &ObjectId) -> Name {
    let (kind, _) = KINDS
        .iter()
        .find(|(kind, _)| format!("{kind:?}") == id.kind)
        .unwrap();
    Name::new(*kind, &id.namespace, &id.name)
}

impl Cluster {
    pub fn write(&mut self) -> Result<(), Stop> {
        if let Some(left) = &mut self.writes_left {
            *left = left.checked_sub(1).ok_or(Stop::Interrupted)?;
        }
        Ok(())
    }

    /// Gives the object, which gets the project's label only if it is new.
    pub fn apply(&mut self, id: &ObjectId, project: Option<&str>) -> Result<&mut Content, Stop> {
        let has_namespace = id.namespace.is_empty()
            || PEOPLE
                .iter()
                .any(|(_, namespace)| *namespace == id.namespace)
            || (self.objects).contains_key(&ObjectId::new("", "Namespace", "", &id.namespace));
        if !has_namespace {
            return Err(Stop::Interrupted);
        }
        if !self.objects.contains_key(id) {
            self.write()?;
            self.last_uid += 1;
            let mut body = json!({"metadata": {"name": id.name, "namespace": id.namespace}});
            if id.name == "reader" {
                body["spec"] = json!({"template": {"spec": {"volumes": [{"configMap": {"name": "settings"}}]}}});
            }
            let mut content = Content::of(&id.group, &id.kind, &body);
            content.uid = self.last_uid.to_string();
            content.project = project.map(str::to_owned);
            self.created.insert(content.uid.clone());
            self.objects.insert(id.clone(), content);
        }
        Ok(self.objects.get_mut(id).unwrap())
    }

    /// A Namespace takes its contents along.
    pub fn delete(&mut self, id: &ObjectId, command: &Command, phase: Phase) -> Result<(), Stop> {
        self.write()?;
        let is_lost =
            |other: &ObjectId| other == id || (id.is_namespace() && other.namespace == id.name);
        for lost in self.objects.values().filter(|it| is_lost(&it.id)) {
            let is_new = self.created.contains(&lost.uid);
            let verdict = self
                .oracle
                .check_loss(command, phase, &name_of(&lost.id), is_new);
            verdict.map_err(Stop::WrongDeletion)?;
        }
        self.objects.retain(|other, _| !is_lost(other));
        self.releases.remove(id);
        Ok(())
    }

    /// The records that can be read, of this project or else of all others.
    pub fn records(&self, project: &str, are_own: bool) -> Vec<(&'static str, Record)> {
        let readable = (self.records.iter()).filter(|(it, _)| !self.oracle.damaged.contains(it));
        let chosen = readable.filter(|(it, _)| (it.project == project) == are_own);
        chosen
            .map(|(it, record)| (it.project, record.clone()))
            .collect()
    }

    /// A new record becomes that of the command's deployment.
    pub fn store(&mut self, records: Vec<Record>, command: &Command) -> Result<(), Stop> {
        for mut record in records {
            record.drop_empty_modules();
            let mut stored = self.records.iter();
            let found = stored.find(|(_, other)| other.name == record.name);
            let deployment = found.map_or(command.deployment, |(deployment, _)| *deployment);
            if record.name.is_empty() {
                assert!(
                    !self.records.contains_key(&deployment),
                    "a deployment missed its own record"
                );
                record.name = format!("{deployment:?}");
                record.namespace = deployment.namespace.into();
            }
            self.write()?;
            if record.modules.is_empty() {
                self.records.remove(&deployment);
            } else {
                self.records.insert(deployment, record);
            }
        }
        Ok(())
    }
}
