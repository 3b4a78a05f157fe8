//! Says whether a deletion was wrong. It goes by what people did, and never sees a record.

use std::collections::{BTreeMap, BTreeSet};

use super::history::{Command, Deployment, Kind, Name, Verb};

/// The part of a command in which an object was lost.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Deploy,
    Teardown,
}

#[derive(Default)]
pub struct Oracle {
    /// What each module of each live deployment is sure to have declared.
    declared: BTreeMap<(Deployment, &'static str), BTreeSet<Name>>,
    /// What each release is sure to have.
    charts: BTreeMap<Name, BTreeSet<Name>>,
    pub made_by_hand: BTreeSet<Name>,
    pub annotated: BTreeSet<Name>,
    pub damaged: BTreeSet<Deployment>,
}

impl Oracle {
    /// Until the deploy has succeeded, only what both the old and the new files declare is sure.
    pub fn begin_deploy(&mut self, command: &Command) {
        for module in command.modules() {
            let new = command.declared(module);
            let names = self
                .declared
                .entry((command.deployment, module))
                .or_default();
            names.retain(|name| new.contains(name) || command.is_emptied(name));
        }
        let (chart, release) = (command.chart(), command.deployment.release());
        if !chart.is_empty() {
            self.charts
                .entry(release)
                .or_default()
                .retain(|name| chart.contains(name));
        }
    }

    pub fn finish_deploy(&mut self, command: &Command) {
        for module in command.modules() {
            let names = self
                .declared
                .entry((command.deployment, module))
                .or_default();
            names.extend(command.declared(module));
        }
        let names = self.charts.entry(command.deployment.release()).or_default();
        names.extend(command.chart());
    }

    pub fn begin_teardown(&mut self, command: &Command) {
        self.declared
            .retain(|(deployment, module), _| match command.verb {
                Verb::DeleteAll => deployment.project != command.deployment.project,
                _ => *deployment != command.deployment || command.modules().all(|it| it != *module),
            });
    }

    /// `is_new` says that this very command created the object.
    pub fn check_loss(
        &self,
        command: &Command,
        phase: Phase,
        name: &Name,
        is_new: bool,
    ) -> Result<(), String> {
        let is_pruned = phase == Phase::Deploy;
        let may_lose_data = !is_pruned && (command.verb != Verb::Dev || is_new);
        let is_touched = command
            .manifests
            .iter()
            .any(|it| it.name.namespace == name.namespace);
        let reader = Name::new(Kind::Deployment, &name.namespace, "reader");
        let mut rendered = command
            .modules()
            .flat_map(|it| command.declared(it))
            .chain(command.chart());
        #[rustfmt::skip]
        let rules = [
            (self.is_declared(name, command.deployment), "a live deployment declares it"),
            (is_pruned && rendered.any(|it| it == *name), "the command declares it"),
            (matches!(name.kind, Kind::PersistentVolumeClaim | Kind::Namespace) && !may_lose_data, "it may hold data"),
            (self.made_by_hand.contains(name), "devloop did not create it"),
            (self.annotated.contains(name), "it is annotated to be kept"),
            (is_pruned && name.name == "settings" && self.made_by_hand.contains(&reader), "a workload reads it"),
            (is_pruned && !name.namespace.is_empty() && !is_touched, "the command has no part in its namespace"),
        ];
        match rules.iter().find(|(is_broken, _)| *is_broken) {
            Some((_, rule)) => Err(format!("{name:?} was lost in {phase:?}, though {rule}")),
            None => Ok(()),
        }
    }

    /// After everything has been deleted, the user must know of each object that is left.
    pub fn check_remnant(&self, name: &Name, is_named: bool) -> Result<(), String> {
        if is_named || self.made_by_hand.contains(name) || self.annotated.contains(name) {
            return Ok(());
        }
        Err(format!("{name:?} is left, and no output names it"))
    }

    fn is_declared(&self, name: &Name, actor: Deployment) -> bool {
        // A damaged record may not stop other projects, nor others' work in their own namespaces.
        let counts = |deployment: &Deployment| {
            !self.damaged.contains(deployment)
                || (deployment.project == actor.project && name.namespace != actor.namespace)
        };
        let has = |declared: &Name| {
            declared == name
                || self
                    .charts
                    .get(declared)
                    .is_some_and(|it| it.contains(name))
        };
        (self.declared.iter())
            .any(|((deployment, _), names)| counts(deployment) && names.iter().any(has))
    }
}
