//! Picks the names that a command asks to delete, and finds who else declares them.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::key::Match;
use super::{APPLIED, Declared, Dependent, Entry, ModuleRecord, Record, Scope, Sharer, Subject};
use crate::manifest::{Object, ObjectId};
use crate::plan::holds_data;

pub type Candidates = BTreeMap<ObjectId, Candidate>;

/// A name whose object may have to go.
#[derive(Debug, Clone, Default)]
pub struct Candidate {
    pub version: String,
    pub is_recorded: bool,
    pub is_declared: bool,
    /// Only a search by label found it.
    pub is_unlisted: bool,
    pub is_left_behind: bool,
    /// That of its manifest, which may not have been applied yet.
    pub keep_annotation: Option<&'static str>,
    /// Helm spares it, by what the release's manifest says.
    pub is_kept_by_helm: bool,
    /// The Helm release that it is leaving, or that is being uninstalled.
    pub release: Option<ObjectId>,
    /// It is one of that release's hooks, which Helm does not annotate.
    pub is_hook: bool,
    /// The file that declared it, as in [`Entry::file`].
    pub file: String,
    /// That file is empty or still being written.
    pub is_file_unsettled: bool,
}

impl Candidate {
    pub fn new(version: &str) -> Self {
        Self {
            version: version.into(),
            ..Self::default()
        }
    }

    pub fn unlisted(version: &str) -> Self {
        Self {
            is_unlisted: true,
            ..Self::new(version)
        }
    }

    pub fn of_release(release: &ObjectId, object: &Object, is_hook: bool) -> Self {
        Self {
            is_recorded: true,
            keep_annotation: super::keep_annotation(&object.body),
            is_kept_by_helm: super::is_kept_by_helm(&object.body),
            release: Some(release.clone()),
            is_hook,
            ..Self::new(&object.version)
        }
    }
}

/// Some of the modules on a project's records, each by the names of the record and the module.
#[derive(Default)]
pub struct Selection(BTreeSet<(String, String)>);

impl Selection {
    pub fn of<'r>(
        records: impl IntoIterator<Item = &'r Record>,
        is_chosen: impl Fn(&str, &ModuleRecord) -> bool,
    ) -> Self {
        let mut chosen = BTreeSet::new();
        for record in records {
            let modules = record.modules.iter();
            let modules = modules.filter(|(name, module)| is_chosen(name, module));
            chosen.extend(modules.map(|(name, _)| (record.name.clone(), name.clone())));
        }
        Self(chosen)
    }

    /// What a deploy may prune from.
    pub fn for_prune(scope: &Scope, own: &[&Record]) -> Self {
        Self::of(own.iter().copied(), |name, _| {
            scope.covers(name) && name != APPLIED
        })
    }

    /// What `delete` removes.
    pub fn for_delete(scope: &Scope, records: &[Record], declared: Option<&Declared>) -> Self {
        let mut own = scope.find(records, declared);
        if let Some(declared) = declared.filter(|_| own.is_empty() && scope.is_whole_project) {
            own.extend(
                records
                    .iter()
                    .filter(|record| stands_for(record, scope, declared)),
            );
            if own.len() > 1 {
                own.clear();
            }
        }
        Self::of(own, |name, _| scope.covers(name))
    }

    /// What `delete` removes if the config does not load: the one deployment that went to the
    /// namespace. Where there are several, nothing tells which is meant.
    pub fn for_namespace(scope: &Scope, records: &[Record]) -> Self {
        let is_there = |record: &&Record| {
            [&record.namespace, &record.key.namespace].contains(&&scope.key.namespace)
                && scope.compare_templates(&record.key) != Match::Different
        };
        let mut found: Vec<_> = records.iter().filter(is_there).collect();
        if found.iter().filter(|record| !record.is_format_1).count() > 1 {
            found.clear();
        }
        Self::of(found, |_, _| true)
    }

    /// What the `dev` with this id deployed last.
    pub fn for_dev_exit(scope: &Scope, records: &[Record]) -> Self {
        Self::of(records, |_, module| {
            module.dev_run_id.is_some() && module.dev_run_id == scope.dev_run_id
        })
    }

    /// Whether another process has deployed one of the command's modules since this one did.
    pub fn is_taken_over(&self, records: &[Record], scope: &Scope) -> bool {
        modules_of(records).any(|(record, name, module)| {
            self.contains(record, name)
                && scope.modules.contains_key(name)
                && module.dev_run_id != scope.dev_run_id
        })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, record: &Record, module: &str) -> bool {
        self.0.contains(&(record.name.clone(), module.to_owned()))
    }

    pub fn touches(&self, record: &Record) -> bool {
        record
            .modules
            .keys()
            .any(|name| self.contains(record, name))
    }

    pub fn modules<'r>(&self, records: &'r [Record]) -> Vec<(&'r Record, &'r ModuleRecord)> {
        let modules = modules_of(records).filter(|(record, name, _)| self.contains(record, name));
        modules
            .map(|(record, _, module)| (record, module))
            .collect()
    }

    fn entries<'r>(
        &self,
        records: &'r [Record],
    ) -> impl Iterator<Item = (&'r Record, &'r ObjectId, &'r Entry)> {
        self.modules(records)
            .into_iter()
            .flat_map(|(record, module)| {
                module
                    .objects
                    .iter()
                    .map(move |(id, entry)| (record, id, entry))
            })
    }

    /// All that is listed.
    pub fn everything(&self, records: &[Record]) -> Candidates {
        (self.entries(records))
            .map(|(_, id, entry)| (id.clone(), recorded(entry)))
            .collect()
    }

    /// What is listed but no longer declared.
    pub fn leftovers(&self, records: &[Record], scope: &Scope, declared: &Declared) -> Candidates {
        let mut leftovers = self.undeclared(records, scope, declared);
        mark_left_behind(&mut leftovers, |namespace| declared.touches(namespace));
        leftovers
    }

    fn undeclared(&self, records: &[Record], scope: &Scope, declared: &Declared) -> Candidates {
        (self.entries(records))
            .filter(|(_, id, _)| !declared.contains(id))
            .filter(|(record, id, _)| !record.is_of_unknown_module(id, scope, declared))
            .map(|(_, id, entry)| (id.clone(), recorded(entry)))
            .collect()
    }

    /// All that is listed or declared. Something that is not in the key may be choosing between
    /// environments, so what is in a namespace that the command has no part in is left behind.
    pub fn to_delete(&self, records: &[Record], scope: &Scope, declared: &Declared) -> Candidates {
        let mut candidates = self.undeclared(records, scope, declared);
        mark_left_behind(&mut candidates, |namespace| {
            declared.touches(namespace) || scope.own_namespaces().any(|own| own == namespace)
        });
        let listed: HashSet<_> = self.entries(records).map(|(_, id, _)| id).collect();
        for (id, version) in declared.modules().flat_map(|(_, names)| names) {
            let candidate = Candidate {
                is_declared: true,
                is_recorded: listed.contains(id),
                ..Candidate::new(version)
            };
            candidates.insert((*id).clone(), candidate);
        }
        candidates
    }

    /// The same for the end of `dev`, but only what is listed. `declared` is all that it ever did.
    pub fn to_clean_up(
        &self,
        records: &[Record],
        scope: &Scope,
        declared: &Declared,
    ) -> Candidates {
        let mut candidates = self.to_delete(records, scope, declared);
        candidates.retain(|_, candidate| candidate.is_recorded);
        candidates
            .values_mut()
            .for_each(|it| it.is_declared = false);
        candidates
    }

    /// The records that change when these names have gone. With `ends_dev`, what is left of them
    /// is no longer a running `dev`'s.
    pub fn shrunk(
        &self,
        records: &[Record],
        removed: &HashSet<ObjectId>,
        ends_dev: bool,
    ) -> Vec<Record> {
        let mut changed = Vec::new();
        for record in records.iter().filter(|record| self.touches(record)) {
            let mut new = record.clone();
            for (name, module) in &mut new.modules {
                if self.contains(record, name) || name == APPLIED {
                    module.objects.retain(|id, _| !removed.contains(id));
                    module.dev_run_id.take_if(|_| ends_dev);
                }
            }
            changed.push(new);
        }
        changed
    }

    /// The records that change when objects outlive their release: each goes beside that release.
    pub fn with_orphans(&self, records: &[Record], orphans: &[&Subject]) -> Vec<Record> {
        let mut changed: Vec<_> = records
            .iter()
            .filter(|it| self.touches(it))
            .cloned()
            .collect();
        for module in changed
            .iter_mut()
            .flat_map(|record| record.modules.values_mut())
        {
            for Subject {
                candidate, live, ..
            } in orphans
            {
                if candidate
                    .release
                    .as_ref()
                    .is_some_and(|it| module.objects.contains_key(it))
                {
                    module.list(&live.id, &candidate.version).file = candidate.file.clone();
                }
            }
        }
        changed
    }

    /// The namespaces that no teammate's deployment is expected in: the command's own, or else, if
    /// nothing goes to those, the ones that the manifests name.
    pub fn own_namespaces(
        &self,
        records: &[Record],
        scope: &Scope,
        declared: Option<&Declared>,
    ) -> Vec<String> {
        let used: BTreeSet<_> = self
            .entries(records)
            .map(|(_, id, _)| &id.namespace)
            .collect();
        let mut own: Vec<_> = scope.own_namespaces().collect();
        let is_declared = |namespace: &str| declared.is_some_and(|it| it.touches(namespace));
        if !own.iter().any(|it| used.contains(it) || is_declared(it)) {
            own.extend(used.into_iter().filter(|namespace| !namespace.is_empty()));
        }
        own.into_iter().cloned().collect()
    }

    /// The modules that are not selected.
    pub fn others<'r>(&self, records: &'r [Record]) -> Others<'r> {
        let mut others = Others::default();
        for (record, name, module) in modules_of(records) {
            let description = match self.touches(record) {
                true if name == APPLIED || self.contains(record, name) => continue,
                true => format!("the module `{name}`"),
                false => format!("the deployment {}", record.describe()),
            };
            others.add(None, description, record, module);
        }
        others
    }
}

/// The deployments that stay, of this project and of others.
#[derive(Default, Clone)]
pub struct Others<'r>(Vec<(Sharer, &'r Record, &'r ModuleRecord)>);

impl<'r> Others<'r> {
    pub fn add_project(&mut self, project: &str, record: &'r Record) {
        for module in record.modules.values() {
            self.add(
                Some(project.into()),
                format!("project {project}"),
                record,
                module,
            );
        }
    }

    fn add(
        &mut self,
        project: Option<String>,
        description: String,
        record: &'r Record,
        module: &'r ModuleRecord,
    ) {
        let sharer = Sharer {
            project,
            description,
        };
        self.0.push((sharer, record, module));
    }

    /// One that declares the object; of this project, if there is one.
    pub fn sharer(&self, id: &ObjectId) -> Option<&Sharer> {
        let found = self
            .0
            .iter()
            .find(|(_, _, module)| module.objects.contains_key(id));
        found.map(|(sharer, ..)| sharer)
    }

    /// One that has an object or its record in the namespace.
    pub fn in_namespace(&self, namespace: &str) -> Option<Dependent> {
        let (sharer, ..) = self.0.iter().find(|(_, record, module)| {
            record.namespace == namespace
                || module.objects.keys().any(|id| id.namespace == namespace)
        })?;
        Some(Dependent::Deployment(sharer.description.clone()))
    }
}

fn modules_of(records: &[Record]) -> impl Iterator<Item = (&Record, &str, &ModuleRecord)> {
    records.iter().flat_map(|record| {
        let modules = record.modules.iter();
        modules.map(move |(name, module)| (record, name.as_str(), module))
    })
}

fn recorded(entry: &Entry) -> Candidate {
    Candidate {
        is_recorded: true,
        is_left_behind: entry.is_left_behind,
        file: entry.file.clone(),
        ..Candidate::new(&entry.version)
    }
}

/// Marks what is in a namespace that the render does not touch. A cluster-wide object that leaves
/// the manifests at the same time may serve what still runs there.
fn mark_left_behind(leftovers: &mut Candidates, is_touched: impl Fn(&str) -> bool) {
    let mut is_leaving_a_namespace = false;
    for (id, candidate) in leftovers
        .iter_mut()
        .filter(|(id, _)| !id.namespace.is_empty())
    {
        let is_untouched = !is_touched(&id.namespace);
        is_leaving_a_namespace |= is_untouched && !candidate.is_left_behind && !holds_data(id);
        candidate.is_left_behind = is_untouched;
    }
    for (_, candidate) in leftovers
        .iter_mut()
        .filter(|(id, _)| id.namespace.is_empty())
    {
        candidate.is_left_behind |= is_leaving_a_namespace;
    }
}

/// Whether `delete` means a deployment that was made with other flags: one of exactly the declared
/// objects, or one that has more only by a profile that switched itself on, as for `dev`.
fn stands_for(record: &Record, scope: &Scope, declared: &Declared) -> bool {
    let listed: HashSet<_> = record.ids().collect();
    let is_same_namespace = record.key.namespace == scope.key.namespace;
    let has_same_flags = is_same_namespace && record.key.profiles == scope.key.profiles;
    let may_differ = is_same_namespace || !scope.has_chosen_namespace;
    !declared.ids().is_empty()
        && listed.is_superset(declared.ids())
        && record.key.folder == scope.key.folder
        && scope.compare_templates(&record.key) == Match::Same
        && ((has_same_flags && !record.is_format_1) || (may_differ && listed == *declared.ids()))
}
