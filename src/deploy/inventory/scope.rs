//! Which of a project's deployments a command is about.

use super::{Record, Selection};

#[derive(Clone, Default)]
pub struct Scope {
    /// One for each chosen module.
    pub selections: Vec<Selection>,
    /// Whether every module was chosen, so that one on record but not here has left the config.
    pub is_whole_project: bool,
    /// The namespace of `-n`, or else the context's.
    pub namespace: String,
}

impl Scope {
    pub fn includes(&self, recorded: &Selection) -> bool {
        self.selections.contains(recorded) || self.has_lost(recorded)
    }

    /// The same, and also what this very `dev` deployed before its config changed.
    pub fn covers(&self, record: &Record, holder: Option<&String>) -> bool {
        self.includes(&record.selection) || (holder.is_some() && record.holder.as_ref() == holder)
    }

    /// The namespace to name: the command's own, unless every module goes elsewhere.
    pub fn main_namespace(&self) -> &str {
        let mut namespaces = self.selections.iter().map(|selection| &selection.namespace);
        let shared = namespaces
            .clone()
            .find(|namespace| **namespace == self.namespace);
        shared.or(namespaces.next()).unwrap_or(&self.namespace)
    }

    /// Whether it is of a module that is gone, deployed the way that the others are now.
    fn has_lost(&self, recorded: &Selection) -> bool {
        let mut namespaces = self
            .selections
            .iter()
            .map(|selection| &selection.namespace)
            .chain([&self.namespace]);
        let is_active = |profile| {
            self.selections
                .iter()
                .any(|selection| selection.profiles.contains(profile))
        };
        self.is_whole_project
            && self
                .selections
                .iter()
                .all(|selection| selection.module != recorded.module)
            && namespaces.any(|namespace| *namespace == recorded.namespace)
            && recorded.profiles.iter().all(is_active)
    }
}

impl Selection {
    /// The flags that choose this deployment, for messages.
    pub fn flags(&self) -> String {
        let mut flags = format!("-n {}", self.namespace);
        // A module with no name is known by its file, which has a dot or no name at all.
        if !self.module.is_empty() && !self.module.contains(['.', '/', '#']) {
            flags += &format!(" -m {}", self.module);
        }
        if !self.profiles.is_empty() {
            flags += &format!(" -p {}", self.profiles.join(","));
        }
        flags
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selection(module: &str, profiles: &[&str], namespace: &str) -> Selection {
        Selection {
            module: module.into(),
            profiles: profiles.iter().map(|name| (*name).into()).collect(),
            namespace: namespace.into(),
        }
    }

    #[test]
    fn other_profiles_namespaces_and_unchosen_modules_are_out_of_scope() {
        let mut scope = Scope {
            selections: vec![selection("web", &["dev"], "a")],
            is_whole_project: true,
            namespace: "a".into(),
        };
        assert!(scope.includes(&selection("web", &["dev"], "a")));
        assert!(scope.includes(&selection("removed", &[], "a")));
        assert!(!scope.includes(&selection("web", &[], "a")));
        assert!(!scope.includes(&selection("web", &["dev"], "b")));
        assert!(!scope.includes(&selection("removed", &["prod"], "a")));
        assert!(!scope.includes(&selection("removed", &[], "b")));
        scope.is_whole_project = false;
        assert!(!scope.includes(&selection("unchosen", &[], "a")));
    }
}
