//! The records, in the cluster, of what a project may have created.
//!
//! A name is written to a record before its object is created, and taken out after it is deleted.
//! So a kill at any moment neither loses an object nor claims a stranger's. Writes are guarded by
//! version, so no lock can go stale.

mod files;
mod format;
mod scope;
mod store;

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard};

pub use files::{file_of, mark_unsettled};
pub use scope::{declared, scope};
use store::{Store, Stored, Written};

use super::DeployTarget;
use super::live::Live;
use super::marks::{ORIGIN_LABEL, PROJECT_LABEL};
use crate::error::{Error, Result};
use crate::event::Warnings;
use crate::manifest::ObjectId;
use crate::mutex::lock;
use crate::plan::ownership::{BlindSpot, Candidates, Declared, Record, Scope, Selection};

/// Each conflict means that another writer got through, so only a stampede reaches this.
const MOST_CONFLICTS: usize = 20;

/// Every deployment of the project that the user can see. Clones share what was read.
#[derive(Clone)]
pub struct Inventory {
    store: Store,
    scope: Arc<Scope>,
    stored: Arc<Mutex<Stored>>,
    /// Is held for the length of an update.
    writer: Arc<tokio::sync::Mutex<Warnings>>,
}

impl Inventory {
    /// Looks in every namespace, or in `namespaces` if the user may not.
    pub async fn read(
        target: &DeployTarget,
        scope: &Scope,
        namespaces: Vec<String>,
    ) -> Result<Self> {
        let inventory = Self {
            store: Store::new(target, namespaces),
            scope: Arc::new(scope.clone()),
            stored: Arc::default(),
            writer: Arc::new(Warnings::new(&target.reporter).into()),
        };
        inventory.read_again().await?;
        Ok(inventory)
    }

    pub async fn read_again(&self) -> Result<()> {
        let labels = format!("{PROJECT_LABEL}={}", self.target().project);
        let stored = self.store.list_own(&labels).await?;
        *self.stored() = stored;
        Ok(())
    }

    pub fn target(&self) -> &DeployTarget {
        &self.store.target
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// For when the config has changed.
    pub fn with_scope(self, scope: &Scope) -> Self {
        Self {
            scope: Arc::new(scope.clone()),
            ..self
        }
    }

    pub fn records(&self) -> Arc<[Record]> {
        self.stored().records.clone()
    }

    pub fn lists(&self, id: &ObjectId) -> bool {
        self.stored().records.iter().any(|record| record.lists(id))
    }

    /// The modules of the deployment's own records that a deploy may prune from, and what they
    /// list that is no longer declared.
    pub fn leftovers(&self, declared: &Declared) -> (Selection, Candidates) {
        let records = self.records();
        let selection =
            Selection::for_prune(&self.scope, &self.scope.find(&records, Some(declared)));
        let leftovers = selection.leftovers(&records, &self.scope, declared);
        (selection, leftovers)
    }

    /// Whether the object is just as it was after a recorded apply.
    pub fn proves(&self, id: &ObjectId, live: &Live) -> bool {
        let records = self.records();
        let mut entries = records.iter().flat_map(|record| record.entries(id));
        entries.any(|entry| live.proof.as_ref() == Some(&entry.proof))
    }

    /// Comes before anything is written. Fails if the deployment's own record cannot be read.
    pub async fn find_deployment(&self, declared: Option<&Declared<'_>>) -> Result<()> {
        let is_found = || !self.scope.find(&self.records(), declared).is_empty();
        if !is_found() {
            let names = self.store.likely_names(&self.scope);
            let damaged = self.stored().damaged.clone();
            if let Some((_, error)) = damaged.iter().find(|(id, _)| names.contains(&id.name)) {
                return Err(error.clone());
            }
            if let Some(declared) = declared {
                self.recognise_project(declared).await?;
            }
        }
        let project = &self.target().project;
        project.recognise_as(project.as_str().to_owned());
        self.warn_of_damage();
        Ok(())
    }

    pub fn warn_of_damage(&self) {
        for (_, error) in &self.stored().damaged {
            let warning = error
                .clone()
                .note("what that deployment created is left alone");
            self.target().reporter.warn(warning);
        }
    }

    /// A derived id has the name of the config's first module in it, which an edit can change. If
    /// this very deployment is on record under an earlier id, the project goes on using that.
    async fn recognise_project(&self, declared: &Declared<'_>) -> Result<()> {
        let project = &self.target().project;
        let Some((origin, aliases)) = project.clues() else {
            return Ok(());
        };
        let is_this = |record: &Record| {
            let (kept, gone): (Vec<_>, Vec<_>) = record.ids().partition(|id| declared.contains(id));
            !self
                .scope
                .find(std::slice::from_ref(record), Some(declared))
                .is_empty()
                && declared.overlaps(record)
                && kept.len() >= gone.len()
        };
        let mut searches = vec![format!(
            "{ORIGIN_LABEL}={origin},{PROJECT_LABEL}!={project}"
        )];
        // A record of format 1 has no origin.
        if !aliases.is_empty() {
            searches.push(format!(
                "!{ORIGIN_LABEL},{PROJECT_LABEL} in ({})",
                aliases.join(",")
            ));
        }
        let searches = searches
            .iter()
            .map(|labels| self.store.list_others(labels, is_this));
        let found = futures::future::try_join_all(searches).await?;
        if let Some((id, _)) = found.into_iter().flatten().next() {
            self.target().reporter.notice(format!(
                "This project is on record as {id}, from before its first module changed, and keeps that id."
            ));
            project.recognise_as(id);
            self.read_again().await?;
        }
        Ok(())
    }

    /// The records of other projects that list one of `ids`, or something in one of those
    /// Namespaces. Each comes with its project's id.
    pub async fn of_other_projects(
        &self,
        ids: &HashSet<&ObjectId>,
    ) -> Result<Vec<(String, Record)>> {
        let namespaces = ids.iter().filter(|id| id.is_namespace());
        let namespaces: HashSet<_> = namespaces.map(|id| &id.name).collect();
        let is_relevant = |record: &Record| {
            (record.ids()).any(|id| ids.contains(id) || namespaces.contains(&id.namespace))
        };
        let labels = format!("{PROJECT_LABEL}!={}", self.target().project);
        self.store.list_others(&labels, is_relevant).await
    }

    /// Why a teammate's deployment may be missing from the records, if one may.
    pub fn blind_spot(
        &self,
        selection: &Selection,
        declared: Option<&Declared>,
    ) -> Option<BlindSpot> {
        let stored = self.stored();
        let cause = match stored.damaged.first() {
            Some((id, _)) => format!("the record {id:#} cannot be read"),
            None if stored.is_partial => "you may not list ConfigMaps in every namespace".into(),
            None => return None,
        };
        let reason =
            format!("a teammate may use it too, and {cause}; `devloop delete --all` removes it");
        Some(BlindSpot {
            reason,
            own_namespaces: selection.own_namespaces(&stored.records, &self.scope, declared),
        })
    }

    /// Where the user is likely to have rights, the likeliest first.
    pub fn namespaces(&self) -> &[String] {
        &self.store.namespaces
    }

    /// Notes that a namespace was created anew, and so holds no record any more.
    pub fn forget_home(&self, namespace: &str) {
        let mut stored = self.stored();
        let mut records = stored.records.to_vec();
        for record in records
            .iter_mut()
            .filter(|record| record.namespace == namespace)
        {
            record.resource_version.clear();
        }
        stored.records = records.into();
    }

    /// Edits the deployment's own record. It is created, or takes over older ones, as needed.
    pub async fn update_own(
        &self,
        declared: &Declared<'_>,
        edit: impl Fn(&mut Record),
    ) -> Result<()> {
        let change = |records: &[Record]| {
            let own = self.scope.find(records, Some(declared));
            let mut changed = Record::merged(&self.scope, &own, declared, self.namespaces());
            edit(&mut changed[0]);
            changed
        };
        self.update(change).await
    }

    /// Stores the records that `change` gives, in that order, and removes those that are empty.
    /// `change` runs again on newer records if someone else wrote one meanwhile.
    pub async fn update(&self, change: impl Fn(&[Record]) -> Vec<Record>) -> Result<()> {
        let warnings = self.writer.lock().await;
        'attempts: for _ in 0..MOST_CONFLICTS {
            for mut record in change(&self.records()) {
                record.drop_empty_modules();
                let stored = self.stored().clone();
                if stored.has(&record) {
                    continue;
                }
                let id = record.id();
                match self.store.write(record, &self.scope, &stored).await? {
                    Written::Done(record) => self.stored().replace(&id, record.map(|it| *it)),
                    Written::Overtaken => {
                        self.read_again().await?;
                        continue 'attempts;
                    }
                    // This deploy may be the one that mends the webhook. Its objects get the
                    // project's label all the same, and the next deploy records them.
                    Written::WebhookDown(warning) => {
                        warnings.once(&warning);
                        break;
                    }
                }
            }
            return Ok(());
        }
        Err(
            Error::new("cannot write the inventory: others keep changing it")
                .hint("wait for the other deploys of this project to end"),
        )
    }

    fn stored(&self) -> MutexGuard<'_, Stored> {
        lock(&self.stored)
    }
}
