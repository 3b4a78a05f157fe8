//! Tells one deployment of a project from another.
//!
//! An object that a render lacks has been removed only if the render is a later state of the same
//! deployment. A missed match costs a message, and a false one can cost someone's database.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{APPLIED, Declared, Record};

/// Everything outside the files that chose what was rendered, but for the modules: a record has a
/// section for each of those.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeploymentKey {
    pub context: String,
    /// That of `-n`, or else the context's.
    pub namespace: String,
    /// Those of `-p`.
    pub profiles: BTreeSet<String>,
    /// The config's path in its repository.
    pub config: String,
    /// The working folder, from the config's.
    pub folder: String,
    /// What each template in a path, a release's name or a namespace gave.
    pub templates: BTreeMap<String, TemplateValue>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TemplateValue {
    pub value: String,
    /// What it read, where that is known. A variable that was not set is empty.
    pub variables: BTreeMap<String, String>,
}

/// The deployment that a command is about, and which of its modules.
#[derive(Clone, Default)]
pub struct Scope {
    pub key: DeploymentKey,
    /// Each chosen module, with its active profiles.
    pub modules: BTreeMap<String, BTreeSet<String>>,
    /// For each of those in declared order, where objects that name no namespace go.
    pub default_namespaces: Vec<(String, String)>,
    /// Whether every module was chosen, so that one on record but not here has left the config.
    pub is_whole_project: bool,
    /// Whether the namespace is from `-n`.
    pub has_chosen_namespace: bool,
    /// The variables that are set now, to compare with those of a record.
    pub environment: BTreeMap<String, String>,
    pub dev_run_id: Option<String>,
    /// The working folder. Absolute.
    pub dir: std::path::PathBuf,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Match {
    Same,
    /// The same deployment only if the render shares an object with the record.
    Doubtful,
    Different,
}

impl Scope {
    /// The namespace to name: the command's own, unless every module goes elsewhere.
    pub fn main_namespace(&self) -> &str {
        let mut namespaces = self.default_namespaces.iter().map(|(_, name)| name);
        let own = namespaces.clone().find(|name| **name == self.key.namespace);
        own.or(namespaces.next()).unwrap_or(&self.key.namespace)
    }

    /// The records of this deployment, those of the current format first. `declared` is None if
    /// the manifests do not render.
    pub fn find<'r>(&self, records: &'r [Record], declared: Option<&Declared>) -> Vec<&'r Record> {
        let is_own = |record: &&Record| match (self.compare(record, declared), declared) {
            (Match::Same, _) => true,
            (Match::Doubtful, Some(declared)) => declared.overlaps(record),
            // The old key is the whole key for a command that has nothing more in its own.
            (Match::Doubtful, None) => {
                record.is_format_1 && self.key.templates.is_empty() && self.key.folder.is_empty()
            }
            (Match::Different, _) => false,
        };
        let mut found: Vec<_> = records.iter().filter(is_own).collect();
        // Modules that this command leaves out can tell two deployments apart.
        let current = || found.iter().filter(|record| !record.is_format_1);
        if !self.is_whole_project && current().count() > 1 {
            let profiles = self.profiles();
            let has_same_profiles = |record: &&&Record| record.profiles() == profiles;
            let best = current().filter(has_same_profiles);
            let best = best.min_by_key(|record| self.compare(record, declared));
            let best = best.map(|record| &record.name);
            found.retain(|record| record.is_format_1 || Some(&record.name) == best);
        }
        found.sort_by_key(|record| record.is_format_1);
        found
    }

    /// The command's namespace, and those of its modules.
    pub fn own_namespaces(&self) -> impl Iterator<Item = &String> {
        let of_modules = self.default_namespaces.iter().map(|(_, name)| name);
        of_modules.chain([&self.key.namespace])
    }

    /// Whether the command speaks for this module of its own record.
    pub fn covers(&self, module: &str) -> bool {
        self.is_whole_project || self.modules.contains_key(module)
    }

    fn compare(&self, record: &Record, declared: Option<&Declared>) -> Match {
        let mut run_ids = record.modules.values().map(|module| &module.dev_run_id);
        // An edit of the config can change the key of a running `dev`.
        if self.dev_run_id.is_some() && run_ids.all(|id| *id == self.dev_run_id) {
            return Match::Same;
        }
        if record.is_format_1 {
            return self.compare_format_1(record);
        }
        if self.key.folder != record.key.folder || !self.has_profiles_of(record) {
            return Match::Different;
        }
        (self.compare_templates(&record.key))
            .max(self.compare_namespace(record, declared))
            .max(self.compare_names(record))
    }

    /// Such a record is of one module, and knows only its profiles and default namespace.
    fn compare_format_1(&self, record: &Record) -> Match {
        let namespace = &record.key.namespace;
        let is_at = |module: &str| {
            let mut namespaces = self.default_namespaces.iter();
            namespaces.any(|(name, default)| name == module && default == namespace)
        };
        let is_in_use = *namespace == self.key.namespace || self.modules.keys().any(|it| is_at(it));
        let mut modules = record.modules.iter();
        let has_old_key = modules.all(|(name, module)| match self.modules.get(name) {
            Some(profiles) => *profiles == module.profiles && is_at(name),
            None => {
                self.is_whole_project && is_in_use && module.profiles.is_subset(&self.profiles())
            }
        });
        if has_old_key {
            Match::Doubtful
        } else {
            Match::Different
        }
    }

    /// Each side has all that the other asked for, or has active in a module that both know.
    fn has_profiles_of(&self, record: &Record) -> bool {
        let recorded = (record.modules.iter())
            .filter(|(name, _)| self.covers(name))
            .flat_map(|(_, module)| &module.profiles);
        let active = (self.modules.iter())
            .filter(|(name, _)| record.modules.contains_key(*name))
            .flat_map(|(_, profiles)| profiles);
        let ours = self.profiles();
        let theirs = record.profiles();
        (recorded.chain(&record.key.profiles)).all(|name| ours.contains(name))
            && (active.chain(&self.key.profiles)).all(|name| theirs.contains(name))
    }

    /// Templates come and go with edits and with `-m`. One from the cluster is never run, as it
    /// could call a program: its variables are compared instead.
    pub(super) fn compare_templates(&self, recorded: &DeploymentKey) -> Match {
        let is_current = |(name, value): (&String, &String)| {
            self.environment.get(name).map_or("", String::as_str) == value
        };
        let mut result = Match::Same;
        for (template, old) in &recorded.templates {
            result = result.max(match self.key.templates.get(template) {
                Some(new) if new.value == old.value => Match::Same,
                Some(_) => Match::Different,
                None if old.variables.is_empty() => Match::Doubtful,
                None if old.variables.iter().all(is_current) => Match::Same,
                None => Match::Different,
            });
        }
        let mut templates = self.key.templates.keys();
        if templates.any(|template| !recorded.templates.contains_key(template)) {
            result = result.max(Match::Doubtful);
        }
        result
    }

    /// The context's namespace chooses nothing in a project that sends nothing there.
    fn compare_namespace(&self, record: &Record, declared: Option<&Declared>) -> Match {
        if record.key.namespace == self.key.namespace {
            return Match::Same;
        }
        let is_unused = declared.is_some_and(|declared| !declared.touches(&self.key.namespace))
            && record.ids().all(|id| id.namespace != record.key.namespace);
        if is_unused && self.is_whole_project && !self.has_chosen_namespace {
            Match::Doubtful
        } else {
            Match::Different
        }
    }

    /// People have their own names for one context, and a project with a fixed id can move.
    fn compare_names(&self, record: &Record) -> Match {
        let is_common = |module: &String| module == APPLIED || self.modules.contains_key(module);
        if (&record.key.context, &record.key.config) == (&self.key.context, &self.key.config) {
            Match::Same
        } else if record.modules.keys().any(is_common) {
            Match::Doubtful
        } else {
            Match::Different
        }
    }

    /// Those that were asked for, and those that are active.
    pub fn profiles(&self) -> BTreeSet<String> {
        let active = self.modules.values().flatten();
        active.chain(&self.key.profiles).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::ObjectId;

    fn scope(modules: &[(&str, &[&str])]) -> Scope {
        let names = |profiles: &[&str]| profiles.iter().map(|it| (*it).to_owned()).collect();
        Scope {
            key: DeploymentKey {
                namespace: "team".into(),
                ..DeploymentKey::default()
            },
            modules: (modules.iter())
                .map(|(name, profiles)| ((*name).to_owned(), names(profiles)))
                .collect(),
            default_namespaces: (modules.iter())
                .map(|(name, _)| ((*name).to_owned(), "team".to_owned()))
                .collect(),
            is_whole_project: true,
            ..Scope::default()
        }
    }

    fn with_stage(mut scope: Scope, template: &str, stage: &str) -> Scope {
        scope.environment.insert("STAGE".into(), stage.into());
        let value = TemplateValue {
            value: template.replace("{{.STAGE}}", stage),
            variables: scope.environment.clone(),
        };
        scope.key.templates.insert(template.into(), value);
        scope
    }

    fn compare(earlier: &Scope, later: &Scope) -> Match {
        let id = ObjectId::new("", "ConfigMap", "team", "settings");
        let names = |module| (module, vec![(&id, "v1")]);
        let declared = Declared::new(earlier.modules.keys().map(String::as_str).map(names));
        let mut record = Record::new(earlier);
        record.declare(earlier, &declared, true);
        later.compare(&record, Some(&declared))
    }

    #[test]
    fn edits_keep_a_deployment_and_choices_make_another() {
        let both = || scope(&[("web", &[]), ("db", &[])]);
        let changed = |change: fn(&mut Scope)| {
            let mut scope = both();
            change(&mut scope);
            scope
        };
        let gpu = || scope(&[("web", &[]), ("db", &["gpu"])]);
        let one_module = Scope {
            is_whole_project: false,
            ..scope(&[("web", &[])])
        };
        let live = || with_stage(both(), "overlays/{{.STAGE}}", "live");
        #[rustfmt::skip]
        let cases = [
            ("a module left", both(), scope(&[("web", &[])]), Match::Same),
            ("a module came", scope(&[("web", &[])]), gpu(), Match::Same),
            ("-m", gpu(), one_module, Match::Same),
            ("a profile reaches one more module", gpu(), scope(&[("web", &["gpu"]), ("db", &["gpu"])]), Match::Same),
            ("a profile of one module", gpu(), both(), Match::Different),
            ("a profile of a module that left", gpu(), scope(&[("web", &[])]), Match::Different),
            ("-p", both(), changed(|it| it.key.profiles = ["gpu".into()].into()), Match::Different),
            ("namespace", both(), changed(|it| it.key.namespace = "other".into()), Match::Different),
            ("folder", both(), changed(|it| it.key.folder = "b".into()), Match::Different),
            ("context's name", both(), changed(|it| it.key.context = "mine".into()), Match::Doubtful),
            ("variable", live(), with_stage(both(), "overlays/{{.STAGE}}", "trial"), Match::Different),
            ("variable and template", live(), with_stage(both(), "envs/{{.STAGE}}", "trial"), Match::Different),
            ("template", live(), with_stage(both(), "envs/{{.STAGE}}", "live"), Match::Doubtful),
        ];
        for (what, earlier, later, expected) in cases {
            assert_eq!(compare(&earlier, &later), expected, "{what}");
        }
    }
}
