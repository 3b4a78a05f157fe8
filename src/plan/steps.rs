//! The steps of a deploy, in order. `plan` prints them, `diff` dry-runs them, and `run` and `dev`
//! carry them out.

use std::collections::{HashMap, HashSet};

use super::{is_workload, waves};
use crate::config::model::{ApplyMode, Deploy, DeployHook};
use crate::error::Error;
use crate::manifest::{Object, ObjectId};

/// What one module declares, and how that compares with the cluster.
pub struct ModuleInput<'a> {
    pub config: &'a Deploy,
    pub mode: ApplyMode,
    /// In groups, each of which needs the one before.
    pub releases: Vec<Vec<ObjectId>>,
    /// In declared order, with their namespaces filled in.
    pub objects: Vec<(&'a Object, LiveState)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LiveState {
    Absent,
    /// It exists, and may differ from its manifest.
    Outdated,
    Current,
    /// Neither the cluster nor a CRD of the project defines its kind.
    UnknownKind,
}

/// Where an object is declared.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub module: usize,
    pub item: usize,
}

#[derive(Debug, Default)]
pub struct DeployPlan {
    pub steps: Vec<Step>,
    /// The objects that are sure to fail.
    pub problems: Vec<(Position, Problem)>,
    /// The first position that follows something which runs code.
    provided_from: Option<Position>,
    /// The same, counting only what this deploy starts or changes.
    started_from: Option<Position>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    /// The modules before this one roll out.
    WaitForModules(usize),
    /// The entries before the next one of this module roll out.
    WaitForEntries(usize),
    /// After-hooks run once the module has rolled out.
    Hooks(usize, Section, When),
    /// Namespaces and CRDs that go ahead of a module, all at once.
    Hoist(usize, Vec<(Position, HoistReason)>),
    Releases(usize, Vec<Vec<ObjectId>>),
    Apply {
        module: usize,
        /// A wave is sent at once, and starts when the one before has ended.
        waves: Vec<Vec<Position>>,
        /// These need no request, but their rollouts are still checked.
        current: Vec<Position>,
    },
    /// Everything rolls out, and then what has left the manifests is judged for deletion.
    Prune,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum HoistReason {
    /// It is at the front as declared.
    DeclaredFirst,
    Prerequisite,
    NeededBy(ObjectId),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Problem {
    /// Its kind is unknown, and nothing before it could add the kind.
    UnknownKind,
    /// `sequential` sends it before the Namespace or CRD that it needs.
    DeclaredBefore(Position),
}

/// The part of `deploy` that a list of hooks belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Section {
    Helm,
    Kubectl,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum When {
    Before,
    After,
}

impl Section {
    pub fn hooks(self, config: &Deploy, when: When) -> &[DeployHook] {
        let hooks = match self {
            Self::Helm => config.helm.as_ref().map(|helm| &helm.hooks),
            Self::Kubectl => config.kubectl.as_ref().map(|kubectl| &kubectl.hooks),
        };
        hooks.map_or(&[], |hooks| match when {
            When::Before => &hooks.before,
            When::After => &hooks.after,
        })
    }

    fn has_hooks(self, config: &Deploy) -> bool {
        !self.hooks(config, When::Before).is_empty() || !self.hooks(config, When::After).is_empty()
    }
}

pub fn has_hooks(config: &Deploy) -> bool {
    Section::Helm.has_hooks(config) || Section::Kubectl.has_hooks(config)
}

impl DeployPlan {
    pub fn problem_at(&self, position: Position) -> Option<Problem> {
        let found = self.problems.iter().find(|(at, _)| *at == position);
        found.map(|(_, problem)| *problem)
    }

    /// Whether this deploy starts code before the object, which may add the object's kind.
    pub fn starts_code_before(&self, position: Position) -> bool {
        self.started_from.is_some_and(|from| from <= position)
    }

    /// Whether hooks or releases come before the module's objects. They may create anything.
    pub fn runs_programs_by(&self, module: usize) -> bool {
        self.steps.iter().any(|step| match step {
            Step::Hooks(own, Section::Kubectl, When::After) => *own < module,
            Step::Hooks(own, ..) | Step::Releases(own, _) => *own <= module,
            _ => false,
        })
    }

    /// Whether this module or an earlier one runs code, which may be the backend of a webhook.
    pub fn runs_code_by(&self, module: usize) -> bool {
        self.provided_from.is_some_and(|from| from.module <= module)
    }
}

/// The error for [`Problem::DeclaredBefore`].
pub fn declared_too_early(object: &Object, needed: &Object) -> Error {
    let (id, at) = (&needed.id, &needed.at);
    object
        .error(format!("it needs {id}, which is declared later, at {at}"))
        .hint("move that up, or use `--apply-mode batch`, which sends it first")
}

pub fn plan(modules: &[ModuleInput], prunes: bool) -> DeployPlan {
    let mut planner = Planner {
        modules,
        prerequisites: due_prerequisites(modules),
        planned: HashSet::new(),
        plan: DeployPlan {
            provided_from: after_first_code(modules, |_| true),
            started_from: after_first_code(modules, |state| state != LiveState::Current),
            ..DeployPlan::default()
        },
    };
    for module in 0..modules.len() {
        planner.add_module(module);
    }
    planner.plan.steps.extend(prunes.then_some(Step::Prune));
    planner.plan
}

/// A Namespace by its name under an empty group, or a CRD by the group and kind that it adds.
type PrerequisiteKey<'a> = (&'a str, &'a str);

struct Planner<'a> {
    modules: &'a [ModuleInput<'a>],
    prerequisites: HashMap<PrerequisiteKey<'a>, Position>,
    /// An object that two modules declare goes out with the first.
    planned: HashSet<&'a ObjectId>,
    plan: DeployPlan,
}

impl<'a> Planner<'a> {
    fn at(&self, position: Position) -> (&'a Object, LiveState) {
        self.modules[position.module].objects[position.item]
    }

    fn add_module(&mut self, module: usize) {
        let input = &self.modules[module];
        if module > 0 {
            self.plan.steps.push(Step::WaitForModules(module));
        }
        self.add_hooks(module, Section::Helm, When::Before);
        if !input.releases.is_empty() {
            self.add_hoist(module);
            let releases = Step::Releases(module, input.releases.clone());
            self.plan.steps.push(releases);
        }
        self.add_hooks(module, Section::Helm, When::After);
        self.add_hooks(module, Section::Kubectl, When::Before);
        self.add_hoist(module);
        let positions: Vec<_> = positions(module, input).collect();
        let go_together = |one: &Position, next: &Position| {
            input.mode == ApplyMode::Batch
                || input.objects[one.item].0.entry == input.objects[next.item].0.entry
        };
        for (index, group) in positions.chunk_by(go_together).enumerate() {
            if index > 0 {
                self.plan.steps.push(Step::WaitForEntries(module));
            }
            self.add_apply(module, group);
        }
        self.add_hooks(module, Section::Kubectl, When::After);
    }

    fn add_hooks(&mut self, module: usize, section: Section, when: When) {
        if section.has_hooks(self.modules[module].config) {
            self.plan.steps.push(Step::Hooks(module, section, when));
        }
    }

    /// Takes the module's own Namespaces and CRDs, and those of later modules that it needs.
    fn add_hoist(&mut self, module: usize) {
        let input = &self.modules[module];
        if input.mode == ApplyMode::Sequential || self.prerequisites.is_empty() {
            return;
        }
        let mut hoisted = Vec::new();
        let mut passes_others = !input.releases.is_empty();
        let releases = input.releases.iter().flatten().map(|id| (id, None));
        let objects = positions(module, input).map(|at| (&input.objects[at.item].0.id, Some(at)));
        for (id, position) in releases.chain(objects) {
            for needed in self.unplanned_prerequisites(id) {
                self.planned.insert(&self.at(needed).0.id);
                hoisted.push((needed, HoistReason::NeededBy(id.clone())));
            }
            let Some(position) = position.filter(|_| id.is_namespace() || id.is_crd()) else {
                passes_others = true;
                continue;
            };
            if self.at(position).1 != LiveState::Current && self.planned.insert(id) {
                let reason = match passes_others {
                    true => HoistReason::Prerequisite,
                    false => HoistReason::DeclaredFirst,
                };
                hoisted.push((position, reason));
            }
        }
        if !hoisted.is_empty() {
            self.plan.steps.push(Step::Hoist(module, hoisted));
        }
    }

    fn add_apply(&mut self, module: usize, positions: &[Position]) {
        let (mut due, mut current) = (Vec::new(), Vec::new());
        for &position in positions {
            let (object, state) = self.at(position);
            if state == LiveState::Current {
                current.push(position);
            } else if self.planned.insert(&object.id) {
                let problem = self.problem_of(position);
                (self.plan.problems).extend(problem.map(|problem| (position, problem)));
                due.push(position);
            }
        }
        let objects: Vec<_> = due.iter().map(|position| self.at(*position).0).collect();
        let waves = waves(&objects, self.modules[module].mode).into_iter();
        let waves = waves.map(|wave| wave.into_iter().map(|index| due[index]).collect());
        self.plan.steps.push(Step::Apply {
            module,
            waves: waves.collect(),
            current,
        });
    }

    fn problem_of(&self, position: Position) -> Option<Problem> {
        let (object, state) = self.at(position);
        let may_be_added = !object.id.is_built_in()
            && self.plan.provided_from.is_some_and(|from| from <= position);
        if state == LiveState::UnknownKind && !may_be_added {
            return Some(Problem::UnknownKind);
        }
        let mut needed = self.unplanned_prerequisites(&object.id).into_iter();
        let absent = needed.find(|needed| self.at(*needed).1 == LiveState::Absent);
        absent.map(Problem::DeclaredBefore)
    }

    fn unplanned_prerequisites(&self, id: &ObjectId) -> Vec<Position> {
        let found = keys_needed_by(id).filter_map(|key| self.prerequisites.get(&key).copied());
        found
            .filter(|position| !self.planned.contains(&self.at(*position).0.id))
            .collect()
    }
}

fn positions(module: usize, input: &ModuleInput) -> impl Iterator<Item = Position> + use<> {
    (0..input.objects.len()).map(move |item| Position { module, item })
}

fn due_prerequisites<'a>(modules: &[ModuleInput<'a>]) -> HashMap<PrerequisiteKey<'a>, Position> {
    let mut found = HashMap::new();
    for (module, input) in modules.iter().enumerate() {
        for (item, (object, state)) in input.objects.iter().enumerate() {
            if let Some(key) = key_provided_by(object).filter(|_| *state != LiveState::Current) {
                found.entry(key).or_insert(Position { module, item });
            }
        }
    }
    found
}

pub(super) fn key_provided_by(object: &Object) -> Option<PrerequisiteKey<'_>> {
    if object.id.is_crd() {
        let spec = &object.body["spec"];
        let text = |value| serde_json::Value::as_str(value).unwrap_or("?");
        return Some((text(&spec["group"]), text(&spec["names"]["kind"])));
    }
    object.id.is_namespace().then_some(("", &object.id.name))
}

pub(super) fn keys_needed_by(id: &ObjectId) -> impl Iterator<Item = PrerequisiteKey<'_>> {
    let definition = (!id.is_built_in()).then_some((&*id.group, &*id.kind));
    std::iter::once(("", &*id.namespace)).chain(definition)
}

/// A release, a hook, a workload, an aggregated API or an operator's resource can add a kind.
fn after_first_code(modules: &[ModuleInput], counts: fn(LiveState) -> bool) -> Option<Position> {
    let runs_code = |(object, state): &(&Object, LiveState)| {
        let id = &object.id;
        *state != LiveState::UnknownKind
            && counts(*state)
            && (is_workload(id) || !id.is_built_in() || id.kind == "APIService")
    };
    modules.iter().enumerate().find_map(|(module, input)| {
        let item = match input.releases.is_empty() && !has_hooks(input.config) {
            true => input.objects.iter().position(runs_code)? + 1,
            false => 0,
        };
        Some(Position { module, item })
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::location::Location;

    /// Plans modules of `Kind` words. A `=` marks a current object, and a `?` an unknown kind.
    fn planned(modules: &[&str], mode: ApplyMode) -> DeployPlan {
        let object = |word: &str| {
            let kind = word.trim_end_matches(['=', '?']);
            let (api_version, name, namespace) = match kind {
                "Namespace" => ("v1", "shop", ""),
                "Deployment" | "Typo" => ("apps/v1", "web", "shop"),
                "Queue" => ("bus.example.com/v1", "web", "shop"),
                _ => ("v1", "web", "shop"),
            };
            let metadata = json!({"name": name, "namespace": namespace});
            let body = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
            let state = match &word[kind.len()..] {
                "=" => LiveState::Current,
                "?" => LiveState::UnknownKind,
                _ => LiveState::Absent,
            };
            (Object::new(body, &Location::default()).unwrap(), state)
        };
        let objects: Vec<Vec<_>> = (modules.iter())
            .map(|words| words.split(' ').map(object).collect())
            .collect();
        let config = Deploy::default();
        let inputs = objects.iter().map(|objects| ModuleInput {
            config: &config,
            mode,
            releases: Vec::new(),
            objects: objects
                .iter()
                .map(|(object, state)| (object, *state))
                .collect(),
        });
        plan(&inputs.collect::<Vec<_>>(), true)
    }

    fn at(module: usize, item: usize) -> Position {
        Position { module, item }
    }

    #[test]
    fn a_later_module_lends_its_namespace_and_current_objects_are_not_sent() {
        let plan = planned(&["Secret Service=", "Namespace"], ApplyMode::Batch);
        let secret = ObjectId::new("", "Secret", "shop", "web");
        let apply = |module, waves, current| Step::Apply {
            module,
            waves,
            current,
        };
        let expected = [
            Step::Hoist(0, vec![(at(1, 0), HoistReason::NeededBy(secret))]),
            apply(0, vec![vec![at(0, 0)]], vec![at(0, 1)]),
            Step::WaitForModules(1),
            apply(1, Vec::new(), Vec::new()),
            Step::Prune,
        ];
        assert_eq!(plan.steps, expected);
    }

    #[test]
    fn sequential_hoists_nothing_and_names_what_comes_too_late() {
        let plan = planned(&["Secret Namespace"], ApplyMode::Sequential);
        assert_eq!(
            plan.problems,
            [(at(0, 0), Problem::DeclaredBefore(at(0, 1)))]
        );
    }

    #[test]
    fn an_unknown_kind_is_sure_to_fail_unless_code_runs_before_it() {
        let cases = [
            ("Secret Queue?", true, false),
            ("Deployment Typo?", true, true),
            ("Deployment Queue?", false, true),
            ("Deployment= Queue?", false, false),
            ("Secret Queue? Deployment", true, false),
        ];
        for (declared, fails, starts_code) in cases {
            let plan = planned(&[declared], ApplyMode::Batch);
            let found = (
                plan.problem_at(at(0, 1)).is_some(),
                plan.starts_code_before(at(0, 1)),
            );
            assert_eq!(found, (fails, starts_code), "{declared}");
        }
    }
}
