//! Runs the hooks around a module's releases or objects.
//!
//! One deploy of a module can take several passes, so the deployer remembers how far its hooks
//! have got. In `dev` a slow hook goes on in the background, and holds only its own module.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::Pass;
use crate::deploy::parts::ModulePlan;
use crate::error::{Error, Result};
use crate::event::Hold;
use crate::hooks::HookEnv;
use crate::manifest::ObjectId;
use crate::observe;
use crate::plan::{Position, Section, Unfinished, Wait, When};

/// Only hooks see it: in an object it would make every run a change.
static RUN_ID: LazyLock<String> = LazyLock::new(|| format!("{:032x}", fastrand::u128(..)));

/// Most hooks end within this, and then cost `dev` no second pass.
const QUICK: Duration = Duration::from_millis(250);

/// By module and section. One that is absent has not run since the config was read.
#[derive(Default)]
pub struct HookRuns(HashMap<(usize, Section), HookRun>);

#[derive(Default)]
struct HookRun {
    state: State,
    /// The digest of each change that the before-hooks have run for. It is None for an object
    /// that was waiting for its image, which is still the same change once the image is there.
    covered: HashMap<ObjectId, Option<String>>,
}

#[derive(Default)]
enum State {
    #[default]
    Idle,
    Running(When, Running),
    /// The before-hooks have run, and the after-hooks have not.
    Between,
    Failed(When),
}

impl State {
    fn after(when: When) -> Self {
        match when {
            When::Before => Self::Between,
            When::After => Self::Idle,
        }
    }
}

struct Running {
    task: AbortOnDropHandle<Result<()>>,
    ended: CancellationToken,
}

impl HookRuns {
    /// Makes every hook due again, but lets those that are running finish.
    pub fn reset(&mut self) {
        self.0
            .retain(|_, run| matches!(run.state, State::Running(..)));
    }

    pub fn is_running(&self) -> bool {
        (self.0.values()).any(|run| matches!(run.state, State::Running(..)))
    }

    pub fn has_failed(&self) -> bool {
        (self.0.values()).any(|run| matches!(run.state, State::Failed(_)))
    }

    pub fn retry_failed(&mut self) {
        self.0
            .retain(|_, run| !matches!(run.state, State::Failed(When::Before)));
        for run in self.0.values_mut() {
            if matches!(run.state, State::Failed(When::After)) {
                run.state = State::Between;
            }
        }
    }
}

impl Pass<'_> {
    /// Nothing of a section goes out while its hooks run, or after its before-hooks have failed.
    pub(super) fn hook_hold(&self, index: usize, section: Section) -> Option<Hold> {
        let state = &self.deployer.hooks.0.get(&(index, section))?.state;
        matches!(state, State::Running(..) | State::Failed(When::Before)).then_some(Hold::Hooks)
    }

    pub(super) async fn advance_hooks(
        &mut self,
        index: usize,
        section: Section,
        when: When,
    ) -> Result<()> {
        let key = (index, section);
        let earlier = self.deployer.hooks.0.remove(&key);
        let is_first = earlier.is_none();
        let mut run = earlier.unwrap_or_default();
        if is_first && let Some(hold) = self.hold_of_first_hooks(index, section, when) {
            let has_failed = self.has_failed_with_no_retry(&hold);
            self.note_hooks(index, hold, has_failed, true);
            return Ok(());
        }
        let config = &self.parts[index].module.config.deploy;
        let is_empty = section.hooks(config, when).is_empty();
        let is_due = match (&run.state, when) {
            (State::Running(..), _) => false,
            (_, When::Before) => self.has_new_work(index, section, &mut run) || is_first,
            (State::Between, When::After) if is_empty => self.has_sent_all(index),
            (State::Between, When::After) => self.is_rolled_out(index),
            (_, When::After) => false,
        };
        if is_due && is_empty {
            run.state = State::after(when);
            self.cover(index, section, when, &mut run);
        } else if is_due {
            run.state = self.start_hooks(index, section, when);
            self.wait_briefly(&run.state).await;
        }
        let advanced = self.collect_hooks(index, section, &mut run).await;
        match (&run.state, when) {
            (State::Running(_, running), _) => {
                self.wakeups
                    .push(Box::pin(running.ended.clone().cancelled_owned()));
                self.note_hooks(index, Hold::Hooks, false, true);
            }
            (State::Failed(_), _) => self.note_hooks(index, Hold::Hooks, true, false),
            (State::Between, When::After) if !is_empty => self.postpone_after_hooks(),
            _ => {}
        }
        self.deployer.hooks.0.insert(key, run);
        self.wait(index, false);
        advanced
    }

    /// The first hooks run even if nothing is due, but not while all that is due has to wait.
    fn hold_of_first_hooks(&mut self, index: usize, section: Section, when: When) -> Option<Hold> {
        let mut holds = (self.due_changes(index, section).into_iter()).map(|(.., hold)| hold);
        let barrier = self.holds.barrier().cloned();
        match (when, holds.next()) {
            // The before-hooks have not run, so they are held.
            (When::After, first) => barrier.or(first.flatten()).or(Some(Hold::Hooks)),
            (When::Before, None) => barrier,
            (When::Before, Some(first)) => first.filter(|_| holds.all(|hold| hold.is_some())),
        }
    }

    fn note_hooks(&mut self, module: usize, hold: Hold, has_failed: bool, is_first: bool) {
        self.deployed.awaits |= matches!(hold, Hold::Rollout(_));
        self.holds.add(Unfinished {
            module,
            hold,
            has_failed,
            is_first,
        });
    }

    fn has_sent_all(&self, index: usize) -> bool {
        let mut unfinished = self.holds.unfinished().iter();
        !unfinished.any(|it| it.module == index && !it.is_rollout())
    }

    fn is_rolled_out(&self, index: usize) -> bool {
        let mut unfinished = self.holds.unfinished().iter();
        !self.has_given_up_waiting() && !unfinished.any(|it| it.module == index)
    }

    /// What is declared after the hooks follows them, and so the rollouts that they wait for.
    fn postpone_after_hooks(&mut self) {
        if !self.has_given_up_waiting() {
            self.deployed.awaits = true;
            self.holds.wait(Wait {
                for_rollouts: true,
                is_strict: false,
            });
        }
    }

    /// Whether something would now go out that the before-hooks have not run for. Notes it too.
    fn has_new_work(&mut self, index: usize, section: Section, run: &mut HookRun) -> bool {
        let mut is_new = false;
        for (id, digest, hold) in self.due_changes(index, section) {
            let is_covered = (run.covered.get(&id))
                .is_some_and(|earlier| earlier.as_ref().is_none_or(|earlier| *earlier == digest));
            is_new |= !is_covered && hold.is_none();
            if is_covered || hold.is_none() {
                let digest = (!matches!(hold, Some(Hold::Image(_)))).then_some(digest);
                run.covered.insert(id, digest);
            }
        }
        is_new
    }

    fn due_changes(
        &mut self,
        index: usize,
        section: Section,
    ) -> Vec<(ObjectId, String, Option<Hold>)> {
        if section == Section::Helm {
            return self.due_releases(index);
        }
        let items = self.parts[index].items.iter().enumerate();
        let due = items.filter(|(_, item)| {
            self.is_due(item) && !self.deployer.failed.contains_key(&item.object().id)
        });
        let changes = due.map(|(position, item)| {
            let hold = self.hold_of(Position {
                module: index,
                item: position,
            });
            (item.object().id.clone(), item.digest().into_owned(), hold)
        });
        changes.collect()
    }

    async fn wait_briefly(&self, state: &State) {
        let State::Running(_, running) = state else {
            return;
        };
        tokio::select! {
            () = running.ended.cancelled() => {}
            () = self.request.interrupt.cancelled() => {}
            () = tokio::time::sleep(QUICK), if self.is_dev() => {}
        }
    }

    /// Takes the outcome of hooks that have ended.
    async fn collect_hooks(
        &mut self,
        index: usize,
        section: Section,
        run: &mut HookRun,
    ) -> Result<()> {
        let State::Running(when, running) = &mut run.state else {
            return Ok(());
        };
        if !running.ended.is_cancelled() {
            return Ok(());
        }
        let when = *when;
        let outcome = (&mut running.task).await;
        run.state = State::Failed(when);
        match outcome.unwrap_or_else(|error| Err(Error::new(error.to_string()))) {
            Err(error) if self.is_dev() => {
                self.results.fail_step(error);
                self.has_failed = true;
            }
            Err(error) => return Err(error),
            Ok(()) => {
                run.state = State::after(when);
                // A hook may change the cluster, as when it deletes a Job so that it runs again.
                let first = index + usize::from(when == When::After);
                self.is_plan_outdated = true;
                self.detect_unchanged(first).await?;
            }
        }
        self.cover(index, section, when, run);
        Ok(())
    }

    fn cover(&mut self, index: usize, section: Section, when: When, run: &mut HookRun) {
        // A failed object that is sent again is still the change that the hooks ran for.
        let failed = &self.deployer.failed;
        run.covered
            .retain(|id, _| when == When::Before && failed.contains_key(id));
        if when == When::After {
            return;
        }
        for (id, digest, hold) in self.due_changes(index, section) {
            let digest = (!matches!(hold, Some(Hold::Image(_)))).then_some(digest);
            run.covered.insert(id, digest);
        }
    }

    /// The objects' namespaces and the module's default one, sorted.
    fn namespaces_of<'a>(
        &self,
        index: usize,
        ids: impl Iterator<Item = &'a ObjectId>,
    ) -> Vec<String> {
        let mut names = BTreeSet::from_iter(ids.map(|id| id.namespace.to_string()));
        names.insert(self.settings(index).namespace().to_owned());
        names.into_iter().filter(|name| !name.is_empty()).collect()
    }

    /// Skaffold adds those of a module's objects only once it has applied them. So a before-hook
    /// may pass the value to `kubectl -n`, whatever the manifests name.
    fn skaffolds_namespaces(&self, index: usize, when: When) -> Vec<String> {
        let releases = self.parts.iter().flat_map(|part| &part.release_ids);
        let applied = self.parts[index].names().filter(|_| when == When::After);
        self.namespaces_of(index, releases.chain(applied.map(|(id, _)| id)))
    }

    fn start_hooks(&self, index: usize, section: Section, when: When) -> State {
        let (target, module) = (self.deployer.target.clone(), self.parts[index].module);
        let hooks = section.hooks(&module.config.deploy, when).to_vec();
        let everything = self.parts.iter().flat_map(ModulePlan::names);
        let namespaces = self.namespaces_of(index, everything.map(|(id, _)| id));
        let listed = match module.native {
            true => namespaces.clone(),
            false => self.skaffolds_namespaces(index, when),
        };
        let env = HookEnv::new(&self.request.project.dir)
            .with("RUN_ID", &*RUN_ID)
            .with("KUBE_CONTEXT", &target.options.context)
            .with("NAMESPACES", listed.join(","))
            .with_optional("DEFAULT_REPO", target.options.default_repo.as_ref())
            .with_kubeconfig(target.options.access.kubeconfig.as_deref());
        let dir = module.dir.clone();
        let ended = CancellationToken::new();
        let on_end = ended.clone().drop_guard();
        let task = tokio::spawn(async move {
            let _on_end = on_end;
            for hook in &hooks {
                if let Some(host) = &hook.host {
                    env.run(host, &dir, &target.reporter).await?;
                }
                if let Some(container) = &hook.container {
                    let (cluster, reporter) = (&target.cluster, &target.reporter);
                    observe::hooks::run_named(
                        cluster,
                        container,
                        namespaces.iter().map(String::as_str),
                        reporter,
                    )
                    .await?;
                }
            }
            Ok(())
        });
        let task = AbortOnDropHandle::new(task);
        State::Running(when, Running { task, ended })
    }
}
