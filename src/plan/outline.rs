//! A deploy plan in words.

use std::collections::HashMap;
use std::fmt::Write;

use super::steps::HoistReason;
use super::{DeployPlan, ModuleInput, Position, Section, Step, When};
use crate::manifest::{Object, ObjectId};

/// A module as the outline shows it.
pub struct Outlined {
    /// None in a project of one module.
    pub title: Option<String>,
    /// Whether its rollouts are checked, so that later steps can wait for them.
    pub checks_rollouts: bool,
    /// The objects that the chart of each release renders to.
    pub release_objects: HashMap<ObjectId, Vec<Object>>,
}

/// The numbered steps. The lines under one number go out at once.
pub fn outline(plan: &DeployPlan, inputs: &[ModuleInput], modules: &[Outlined]) -> String {
    let object = |position: &Position| inputs[position.module].objects[position.item].0;
    let mut text = Text::default();
    for step in &plan.steps {
        match step {
            Step::WaitForModules(_) | Step::WaitForEntries(_) => text.wait(),
            Step::Hooks(module, section, when) => {
                let count = section.hooks(inputs[*module].config, *when).len();
                if count > 0 && *when == When::After {
                    text.wait();
                }
                let line = (count > 0).then(|| hooks_line(*section, *when, count));
                text.step(*module, modules, Vec::from_iter(line));
            }
            Step::Hoist(module, hoisted) => {
                let line = |(position, reason): &(Position, HoistReason)| {
                    let (id, at) = (&object(position).id, &object(position).at);
                    match reason {
                        HoistReason::DeclaredFirst => id.to_string(),
                        HoistReason::Prerequisite => {
                            format!("{id}  (hoisted: Namespaces and CRDs go first)")
                        }
                        HoistReason::NeededBy(other) => {
                            format!("{id}  (hoisted from {at}: {other} needs it)")
                        }
                    }
                };
                text.step(*module, modules, hoisted.iter().map(line).collect());
            }
            Step::Releases(module, groups) => {
                for group in groups {
                    let mut lines = Vec::new();
                    let mut sent = Vec::new();
                    for release in group {
                        lines.push(format!("{release:#}"));
                        let objects = modules[*module].release_objects.get(release);
                        for object in objects.into_iter().flatten() {
                            let id = &object.id;
                            match object.body["metadata"]["annotations"]["helm.sh/hook"].as_str() {
                                Some(events) => lines.push(format!("  {id:#}  (hook: {events})")),
                                None => {
                                    lines.push(format!("  {id:#}"));
                                    sent.push(id);
                                }
                            }
                        }
                    }
                    text.step(*module, modules, lines);
                    for id in sent {
                        text.note_sent(id, &modules[*module]);
                    }
                }
            }
            Step::Apply { module, waves, .. } => {
                for wave in waves {
                    let ids = || wave.iter().map(|position| &object(position).id);
                    text.step(
                        *module,
                        modules,
                        ids().map(|id| format!("{id:#}")).collect(),
                    );
                    for id in ids() {
                        text.note_sent(id, &modules[*module]);
                    }
                }
            }
            // An empty cluster has nothing to prune.
            Step::Prune => {}
        }
    }
    text.written
}

fn hooks_line(section: Section, when: When, count: usize) -> String {
    let section = match section {
        Section::Helm => "helm",
        Section::Kubectl => "kubectl",
    };
    let when = match when {
        When::Before => "before",
        When::After => "after",
    };
    let hooks = if count == 1 { "hook" } else { "hooks" };
    format!("Run {count} {hooks} of deploy.{section}.hooks.{when}")
}

#[derive(Default)]
struct Text {
    written: String,
    number: usize,
    module: Option<usize>,
    /// The workloads that have been sent since the last wait.
    rolling_out: Vec<ObjectId>,
    /// A wait that is written only if a step follows it.
    awaited: Vec<ObjectId>,
}

impl Text {
    fn note_sent(&mut self, id: &ObjectId, module: &Outlined) {
        if module.checks_rollouts && super::is_workload(id) && id.kind != "CronJob" {
            self.rolling_out.push(id.clone());
        }
    }

    fn wait(&mut self) {
        self.awaited.append(&mut self.rolling_out);
    }

    fn step(&mut self, module: usize, modules: &[Outlined], lines: Vec<String>) {
        if lines.is_empty() {
            return;
        }
        match &std::mem::take(&mut self.awaited)[..] {
            [] => {}
            [only] => self.write(&[format!("Wait for {only} to roll out")]),
            all => self.write(&[format!("Wait for {} workloads to roll out", all.len())]),
        }
        if self.module.replace(module) != Some(module) {
            let title = modules[module].title.iter();
            self.written
                .extend(title.map(|title| format!("Module {title}\n")));
        }
        self.write(&lines);
    }

    fn write(&mut self, lines: &[String]) {
        self.number += 1;
        let mut number = format!("{}.", self.number);
        for line in lines {
            let _ = writeln!(self.written, "{:>4} {line}", std::mem::take(&mut number));
        }
    }
}
