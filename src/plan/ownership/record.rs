//! The list of what one deployment may have created, and how a deploy changes it.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::{DeploymentKey, Scope};
use crate::manifest::ObjectId;

/// Stands for the module in what `devloop apply` deploys. Nothing is ever pruned from it.
pub const APPLIED: &str = "(apply)";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Record {
    /// The name of its ConfigMap. This and the next two are empty until it is stored.
    pub name: String,
    /// The namespace of its ConfigMap.
    pub namespace: String,
    pub resource_version: String,
    /// Then it has one module, and its key has only that module's default namespace.
    pub is_format_1: bool,
    pub key: DeploymentKey,
    pub modules: BTreeMap<String, ModuleRecord>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ModuleRecord {
    /// Those that were active.
    pub profiles: BTreeSet<String>,
    /// Set if a `dev` deployed it last.
    pub dev_run_id: Option<String>,
    /// Every name that may have been created. Each is written here before its object is.
    pub objects: BTreeMap<ObjectId, Entry>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Entry {
    pub version: String,
    /// The object's proof as of the last apply; empty if unknown.
    pub proof: String,
    /// The file that declared it, from the working folder; empty if unknown.
    pub file: String,
    /// It belongs with a namespace in which the deployment no longer declares anything.
    pub is_left_behind: bool,
}

/// A name, with the version of its kind.
type Name<'a> = (&'a ObjectId, &'a str);

/// The names in a render.
pub struct Declared<'a> {
    modules: Vec<(&'a str, Vec<Name<'a>>)>,
    ids: HashSet<&'a ObjectId>,
    namespaces: HashSet<&'a str>,
}

impl<'a> Declared<'a> {
    pub fn new(modules: impl Iterator<Item = (&'a str, Vec<Name<'a>>)>) -> Self {
        let modules: Vec<_> = modules.collect();
        let names = modules.iter().flat_map(|(_, names)| names);
        let ids: HashSet<_> = names.map(|(id, _)| *id).collect();
        let namespace_of = |id: &&'a ObjectId| match id.is_namespace() {
            true => id.name.as_str(),
            false => id.namespace.as_str(),
        };
        Self {
            namespaces: ids.iter().map(namespace_of).collect(),
            modules,
            ids,
        }
    }

    pub fn contains(&self, id: &ObjectId) -> bool {
        self.ids.contains(id)
    }

    pub fn touches(&self, namespace: &str) -> bool {
        self.namespaces.contains(namespace)
    }

    pub fn modules(&self) -> impl Iterator<Item = (&'a str, &[Name<'a>])> {
        self.modules.iter().map(|(name, names)| (*name, &names[..]))
    }

    pub(super) fn ids(&self) -> &HashSet<&'a ObjectId> {
        &self.ids
    }

    /// Unrelated deployments often declare the same Namespace or CRD, so those count only in a
    /// record that has nothing else.
    pub fn overlaps(&self, record: &Record) -> bool {
        let is_telling = |id: &&ObjectId| !id.is_namespace() && !id.is_crd();
        match record.ids().any(|id| is_telling(&id)) {
            true => record.ids().filter(is_telling).any(|id| self.contains(id)),
            false => record.ids().any(|id| self.contains(id)),
        }
    }
}

impl Record {
    pub fn new(scope: &Scope) -> Self {
        Self {
            key: scope.key.clone(),
            ..Self::default()
        }
    }

    /// The deployment's records as one, and then the others emptied. Written in this order, a
    /// name is always on some record. `namespaces` are those in which a record can be found again.
    pub fn merged(
        scope: &Scope,
        own: &[&Self],
        declared: &Declared,
        namespaces: &[String],
    ) -> Vec<Self> {
        let can_stay = |record: &&Self| {
            !record.is_format_1
                && (!scope.is_whole_project || namespaces.contains(&record.namespace))
        };
        let main = own.iter().position(can_stay);
        let mut merged = main.map_or_else(|| Self::new(scope), |index| own[index].clone());
        let mut emptied = Vec::new();
        for (_, other) in own
            .iter()
            .enumerate()
            .filter(|(index, _)| Some(*index) != main)
        {
            merged.absorb(other, scope, declared);
            emptied.push(Self {
                modules: BTreeMap::new(),
                ..(*other).clone()
            });
        }
        // The modules that this command leaves out still have their templates.
        let mut templates = std::mem::replace(&mut merged.key, scope.key.clone()).templates;
        if !scope.is_whole_project {
            templates.append(&mut merged.key.templates);
            merged.key.templates = templates;
        }
        emptied.insert(0, merged);
        emptied
    }

    fn absorb(&mut self, other: &Self, scope: &Scope, declared: &Declared) {
        for (name, module) in &other.modules {
            for (id, entry) in &module.objects {
                let name = if other.is_of_unknown_module(id, scope, declared) {
                    APPLIED
                } else {
                    name
                };
                let own = self
                    .modules
                    .entry(name.to_owned())
                    .or_insert_with(|| ModuleRecord {
                        profiles: module.profiles.clone(),
                        dev_run_id: module.dev_run_id.clone(),
                        objects: BTreeMap::new(),
                    });
                own.objects
                    .entry(id.clone())
                    .or_insert_with(|| entry.clone());
            }
        }
    }

    /// In format 1, `apply` recorded the objects of all modules under one of them.
    pub(super) fn is_of_unknown_module(
        &self,
        id: &ObjectId,
        scope: &Scope,
        declared: &Declared,
    ) -> bool {
        self.is_format_1 && !scope.is_whole_project && !declared.contains(id)
    }

    /// Lists every declared name. With `takes_over`, the modules become this process's to prune
    /// and clean up.
    pub fn declare(&mut self, scope: &Scope, declared: &Declared, takes_over: bool) {
        for (name, names) in declared.modules() {
            let module = self.module_mut(scope, name);
            if takes_over {
                module.dev_run_id.clone_from(&scope.dev_run_id);
            }
            for (id, version) in names {
                module.list(id, version);
            }
        }
    }

    pub fn module_mut(&mut self, scope: &Scope, name: &str) -> &mut ModuleRecord {
        let module = self.modules.entry(name.to_owned()).or_default();
        if module.objects.is_empty() {
            module.dev_run_id.clone_from(&scope.dev_run_id);
        }
        module.profiles = scope.modules.get(name).cloned().unwrap_or_default();
        module
    }

    /// Takes each declared name out of the modules that no longer declare it.
    pub fn drop_moved(&mut self, scope: &Scope, declared: &Declared) {
        for (name, module) in &mut self.modules {
            if scope.covers(name) || name == APPLIED {
                let own = declared.modules().filter(|(other, _)| other == name);
                let own: HashSet<_> = own
                    .flat_map(|(_, names)| names)
                    .map(|(id, _)| *id)
                    .collect();
                (module.objects).retain(|id, _| own.contains(id) || !declared.contains(id));
            }
        }
    }

    /// Notes what a prune did.
    pub fn settle(
        &mut self,
        scope: &Scope,
        removed: &HashSet<ObjectId>,
        left_behind: &HashSet<ObjectId>,
    ) {
        for (_, module) in self
            .modules
            .iter_mut()
            .filter(|(name, _)| scope.covers(name) || *name == APPLIED)
        {
            module.objects.retain(|id, _| !removed.contains(id));
            for id in left_behind {
                if let Some(entry) = module.objects.get_mut(id) {
                    entry.is_left_behind = true;
                }
            }
        }
    }

    pub fn lists(&self, id: &ObjectId) -> bool {
        self.entries(id).next().is_some()
    }

    /// The id of its ConfigMap.
    pub fn id(&self) -> ObjectId {
        ObjectId::new("", "ConfigMap", &self.namespace, &self.name)
    }

    pub fn drop_empty_modules(&mut self) {
        self.modules.retain(|_, module| !module.objects.is_empty());
    }

    pub fn ids(&self) -> impl Iterator<Item = &ObjectId> {
        self.modules
            .values()
            .flat_map(|module| module.objects.keys())
    }

    pub fn entries<'r>(&'r self, id: &'r ObjectId) -> impl Iterator<Item = &'r Entry> {
        self.modules
            .values()
            .filter_map(|module| module.objects.get(id))
    }

    /// Those that were asked for, and those that were active.
    pub(super) fn profiles(&self) -> BTreeSet<String> {
        let active = self.modules.values().flat_map(|module| &module.profiles);
        active.chain(&self.key.profiles).cloned().collect()
    }

    /// What `devloop delete --deployment` takes.
    pub fn short_name(&self) -> &str {
        self.name.rsplit('-').next().unwrap_or_default()
    }

    /// The variables, flags and folder that choose this deployment.
    pub fn describe(&self) -> String {
        let quoted = |text: &str| shlex::try_quote(text).unwrap_or_default().into_owned();
        let templates = || self.key.templates.values();
        let variables: BTreeMap<_, _> = templates().flat_map(|it| &it.variables).collect();
        let mut words: Vec<_> = (variables.iter())
            .map(|(name, value)| format!("{name}={}", quoted(value)))
            .collect();
        words.push(format!("-n {}", quoted(&self.key.namespace)));
        let profiles: Vec<_> = self.profiles().iter().map(|name| quoted(name)).collect();
        if !profiles.is_empty() {
            words.push(format!("-p {}", profiles.join(",")));
        }
        let mut text = format!("`{}`", words.join(" "));
        for template in templates().filter(|it| it.variables.is_empty()) {
            text += &format!(" for {}", template.value);
        }
        if !self.key.folder.is_empty() {
            text += &format!(" from the folder {}", self.key.folder);
        }
        text
    }
}

impl ModuleRecord {
    pub fn list(&mut self, id: &ObjectId, version: &str) -> &mut Entry {
        let entry = self.objects.entry(id.clone()).or_default();
        version.clone_into(&mut entry.version);
        entry.is_left_behind = false;
        entry
    }
}
