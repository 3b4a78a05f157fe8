//! Starts the jobs of a module's Helm releases in order, and takes their results.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::Pass;
use crate::config::model::ApplyMode;
use crate::deploy::deployer::{Failed, Known};
use crate::deploy::release::{Context, Failure, Status};
use crate::error::Error;
use crate::event::{Hold, Outcome};
use crate::helm::{self, Release};
use crate::manifest::ObjectId;
use crate::plan::{Section, When, has_hooks};

/// Most saves are deployed within this, and then cost `dev` no second pass.
const QUICK: Duration = Duration::from_millis(1500);

/// One module's releases during one step of the plan.
struct Group<'a> {
    module: usize,
    /// In declared order, but each after those that it depends on.
    members: Vec<Member<'a>>,
    most_at_once: usize,
    /// What keeps all of them from starting.
    hold: Option<Hold>,
    /// Those that have failed, or that wait for something which has.
    stuck: HashSet<ObjectId>,
}

struct Member<'a> {
    release: &'a Release,
    id: ObjectId,
    depends_on: Vec<ObjectId>,
}

impl Group<'_> {
    fn ids(&self) -> impl Iterator<Item = &ObjectId> {
        self.members.iter().map(|member| &member.id)
    }

    fn before(&self, id: &ObjectId) -> impl Iterator<Item = &ObjectId> {
        self.ids().take_while(move |other| *other != id)
    }
}

impl<'a> Pass<'a> {
    pub(super) async fn advance_releases(&mut self, module: usize) {
        let mut group = self.group(module);
        if group.hold.is_none() && group.ids().any(|id| matches!(self.status(id), Status::Due)) {
            self.create_implied(module, |_| true).await;
            self.read_releases_from(module).await;
        }
        self.run_jobs(&mut group).await;
        for member in &group.members {
            self.note_release(&group, member);
        }
        self.wait(module, false);
    }

    /// The module's releases that its hooks have to run for, each with a digest and its hold.
    pub(super) fn due_releases(&self, module: usize) -> Vec<(ObjectId, String, Option<Hold>)> {
        let change = |id: &ObjectId| {
            let inputs = &self.release_inputs[id];
            let hold = match self.status(id) {
                Status::Due => self.pause_hold(id).or(self.hold_of_releases(module)),
                Status::Running { is_outdated, .. } if is_outdated => None,
                Status::Ended(Err(Failure::Held(hold))) => Some(hold.clone()),
                _ => return None,
            };
            // Outside `dev` only a finished build changes a release, and that is the same deploy.
            let digest = if self.is_dev() { inputs.digest() } else { "" };
            Some((id.clone(), digest.to_owned(), hold))
        };
        let ids = self.parts[module].release_ids.iter();
        ids.filter_map(change).collect()
    }

    /// Takes note of what each release would be deployed from, and stops those that are no longer declared.
    pub(super) async fn look_at_releases(&mut self) {
        let (is_dev, held) = (self.is_dev(), self.request.held_images);
        let tracker = &mut self.deployer.releases;
        for part in &self.parts {
            for (release, id) in part.releases.iter().zip(&part.release_ids) {
                let inputs = tracker.inputs(release, id, held, is_dev);
                self.release_inputs.insert(id.clone(), inputs);
            }
        }
        let declared = &self.release_inputs;
        tracker.stop(|id| !declared.contains_key(id)).await;
        tracker.forget(|id| !declared.contains_key(id));
    }

    /// Calls for another pass if this one leaves something to do for a release.
    pub(super) fn follow_up_releases(&mut self) {
        let has_added = self.is_dev() && self.results.has(&[Outcome::Created]);
        let is_edit = self.is_edit();
        let tracker = &mut self.deployer.releases;
        // A pass over a few edited objects does not prune.
        if (has_added && tracker.retry_too_early()) || (is_edit && tracker.has_leftovers()) {
            self.wakeups.push(Box::pin(async {}));
        }
    }

    fn group(&self, module: usize) -> Group<'a> {
        let part = &self.parts[module];
        let (releases, ids) = (part.releases, &part.release_ids);
        let member = |index: usize| Member {
            release: &releases[index],
            id: ids[index].clone(),
            depends_on: Vec::from_iter(
                releases[index].depends_on.iter().map(|it| ids[*it].clone()),
            ),
        };
        Group {
            module,
            members: helm::in_order(releases).into_iter().map(member).collect(),
            most_at_once: helm::most_at_once(releases, part.settings.mode == ApplyMode::Sequential),
            hold: (self.hold_of_releases(module)).or_else(|| self.hook_hold(module, Section::Helm)),
            stuck: HashSet::new(),
        }
    }

    /// Why none of the module's releases may start.
    fn hold_of_releases(&self, module: usize) -> Option<Hold> {
        let part = &self.parts[module];
        if !part.release_ids.iter().all(|id| self.is_first(id)) {
            return None;
        }
        // Only a render tells which images a chart uses, and the before-hooks come ahead of that.
        let has_hooks = !Section::Helm
            .hooks(&part.module.config.deploy, When::Before)
            .is_empty();
        let building = (self.request.held_images.iter()).find(|it| has_hooks && it.is_building);
        let for_order = part
            .release_ids
            .iter()
            .find_map(|id| self.holds.of_release(id));
        (for_order.cloned()).or(building.map(|held| Hold::Image(held.artifact.clone())))
    }

    fn status(&self, id: &ObjectId) -> Status<'_> {
        self.deployer.releases.status(id, &self.release_inputs[id])
    }

    /// Later modules are read in the same round trips, up to a hook that could change what is read.
    async fn read_releases_from(&mut self, module: usize) {
        let mut releases = Vec::new();
        for (index, part) in self.parts.iter().enumerate().skip(module) {
            let has_hooks = has_hooks(&part.module.config.deploy);
            if index == module || !has_hooks {
                releases.extend(part.releases);
            }
            if has_hooks {
                break;
            }
        }
        let deployer = &mut *self.deployer;
        // What was read while the old namespace was being deleted has gone with it.
        deployer.releases.forget_read_ahead(|id| {
            let namespace = ObjectId::new("", "Namespace", "", &id.namespace);
            self.results.outcome(&namespace) == Some(Outcome::Created)
        });
        let read = deployer.releases.read_ahead(&deployer.target, releases);
        self.request.interrupt.run_until_cancelled(read).await;
    }

    /// Returns once no job is left that is about to end.
    async fn run_jobs(&mut self, group: &mut Group<'a>) {
        let has_other_work = self.is_dev() || !self.request.held_images.is_empty();
        let (mut deadline, mut context) = (Instant::now(), None);
        loop {
            self.collect_jobs(group);
            group.stuck = self.stuck(group);
            let is_outdated = |id| {
                matches!(
                    self.status(id),
                    Status::Running {
                        is_outdated: true,
                        ..
                    }
                )
            };
            let is_replacing = group.ids().any(is_outdated);
            if self.start_jobs(group, &mut context) || is_replacing {
                deadline = Instant::now() + QUICK;
            }
            // After a failure in `run` no other pass follows, so the jobs that have begun end here.
            let is_awaited = |id| match self.status(id) {
                Status::Running {
                    is_waiting,
                    is_outdated,
                } => !is_waiting || is_outdated || self.is_halted,
                _ => false,
            };
            if !group.ids().any(is_awaited) {
                return;
            }
            tokio::select! {
                () = self.deployer.releases.any_progress(group.ids()) => {}
                () = self.request.interrupt.cancelled() => return,
                () = sleep_until(deadline), if has_other_work && !self.is_halted => return,
            }
        }
    }

    fn collect_jobs(&mut self, group: &Group) {
        for id in group.ids() {
            let (objects, result) = self.deployer.releases.collect(id);
            if let Some(objects) = objects {
                let left = self.deployer.replace_release_objects(id, objects);
                self.deployed.removed.extend(left);
            }
            match result {
                Some(Ok(done)) => {
                    for object in done
                        .changed
                        .iter()
                        .filter(|it| !done.ready.contains(&it.id))
                    {
                        self.watch_rollout(group.module, object);
                    }
                    self.results
                        .record(id, done.outcome, done.reason, Vec::new());
                }
                Some(Err(Failure::TooEarly(error) | Failure::Other(error))) => {
                    self.fail(group.module, id, error);
                }
                Some(Err(Failure::Held(_))) | None => {}
            }
        }
    }

    fn stuck(&self, group: &Group) -> HashSet<ObjectId> {
        let mut stuck = HashSet::new();
        for Member { id, depends_on, .. } in &group.members {
            let is_stuck = match self.status(id) {
                Status::Due => self.is_first(id) && depends_on.iter().any(|it| stuck.contains(it)),
                Status::Running { .. } | Status::Ended(Ok(_)) => false,
                Status::Ended(Err(Failure::Held(hold))) => self.has_failed_with_no_retry(hold),
                Status::Ended(Err(_)) => true,
            };
            stuck.extend(is_stuck.then(|| id.clone()));
        }
        stuck
    }

    /// Returns whether any was started.
    fn start_jobs(&mut self, group: &Group, context: &mut Option<Arc<Context>>) -> bool {
        self.is_halted |= self.request.interrupt.is_cancelled();
        let mut has_started = false;
        for member in &group.members {
            let id = &member.id;
            if self.is_halted
                || !matches!(self.status(id), Status::Due)
                || self.hold_of_release(group, member).is_some()
            {
                continue;
            }
            let context = context.get_or_insert_with(|| Arc::new(self.context(group.module)));
            let overtakes = group
                .before(id)
                .any(|it| !self.is_up(it) && !group.stuck.contains(it));
            let (inputs, depends_on) = (self.release_inputs[id].clone(), member.depends_on.clone());
            (self.deployer.releases).start(context, member.release, depends_on, inputs, overtakes);
            self.unused.remove(id);
            has_started = true;
        }
        has_started
    }

    fn context(&self, module: usize) -> Context {
        Context {
            held_images: self.request.held_images.to_vec(),
            ..Context::new(self.deployer, &self.parts, &self.inventory, module)
        }
    }

    /// Why a release that is due cannot start. After its first deploy, it waits only for writes.
    fn hold_of_release(&self, group: &Group, member: &Member) -> Option<Hold> {
        if let Some(hold) = self.pause_hold(&member.id).or(group.hold.clone()) {
            return Some(hold);
        }
        let (id, settings) = (&member.id, self.settings(group.module));
        let is_first = self.is_first(id);
        let is_running = |other: &&ObjectId| matches!(self.status(other), Status::Running { is_waiting, .. } if is_first || !is_waiting);
        let is_needed = |other: &&ObjectId| match self.status(other) {
            Status::Due => true,
            Status::Running { .. } => is_running(other),
            Status::Ended(result) => is_first && result.is_err(),
        };
        // Skaffold installs in declared order, and a project may rely on that without saying so.
        let keeps_order =
            self.deployer.releases.came_too_early(id) || (is_first && group.most_at_once == 1);
        let is_strict =
            is_first && settings.mode == ApplyMode::Sequential && !settings.continue_on_error;
        let is_ahead = |other: &&ObjectId| {
            keeps_order && !self.is_up(other) && (is_strict || !group.stuck.contains(*other))
        };
        let other = (member.depends_on.iter().find(is_needed))
            .or_else(|| group.before(id).find(is_ahead))
            .or_else(|| group.ids().filter(is_running).nth(group.most_at_once - 1))?;
        Some(Hold::After(other.clone()))
    }

    fn is_up(&self, id: &ObjectId) -> bool {
        matches!(self.status(id), Status::Ended(Ok(_)))
    }

    /// Shows the release's result, and tells later steps whether it is done.
    fn note_release(&mut self, group: &Group, member: &Member) {
        let (module, id) = (group.module, &member.id);
        match self.status(id) {
            Status::Due if self.is_halted => {}
            Status::Due => match self.hold_of_release(group, member) {
                Some(hold) if group.stuck.contains(id) => {
                    self.note_stuck_release(module, member, hold)
                }
                Some(hold) => self.note_held_release(module, id, hold),
                None => self.resume_when(module, id, async {}),
            },
            Status::Running { .. } => {
                self.resume_when(module, id, self.deployer.releases.progress(id))
            }
            Status::Ended(Err(Failure::Held(hold))) => {
                let hold = hold.clone();
                self.note_held_release(module, id, hold);
            }
            Status::Ended(Err(_)) => {
                self.visit(id);
                self.note_failed_release(module, id);
            }
            Status::Ended(Ok(_)) => {
                self.visit(id);
                self.results
                    .record(id, Outcome::Unchanged, None, Vec::new());
            }
        }
        self.results.flush(id);
        let objects = self.deployer.release_objects.get(id).cloned();
        for object in objects.unwrap_or_default() {
            self.note_rollout(module, &object.id);
        }
    }

    /// The release is under way, and can carry on once `wakeup` completes.
    fn resume_when(
        &mut self,
        module: usize,
        id: &ObjectId,
        wakeup: impl Future<Output = ()> + Send + 'static,
    ) {
        self.wakeups.push(Box::pin(wakeup));
        self.note_waiting(module, id, Hold::After(id.clone()));
    }

    fn note_held_release(&mut self, module: usize, id: &ObjectId, hold: Hold) {
        self.deployed.held.push((id.clone(), hold.clone()));
        self.note_waiting(module, id, hold);
    }

    /// In `dev` it goes out once what it depends on is mended.
    fn note_stuck_release(&mut self, module: usize, member: &Member, hold: Hold) {
        let id = &member.id;
        if self.is_dev() {
            self.deployed.held.push((id.clone(), hold));
            return self.note_failure(module, id);
        }
        if !self.results.has_failed(id) {
            let error = Error::new("not started, because a release that it depends on failed");
            self.fail(module, id, member.release.blame(error));
        }
        self.note_failed_release(module, id);
    }

    fn note_failed_release(&mut self, module: usize, id: &ObjectId) {
        let failed = Failed {
            digest: self.release_inputs[id].digest().to_owned(),
            is_curable: false,
        };
        self.deployer.failed.insert(id.clone(), failed);
        self.note_failure(module, id);
    }

    /// Creates the namespaces that releases ask for. One that exists is not touched.
    pub(super) async fn create_implied(
        &mut self,
        index: usize,
        is_chosen: impl Fn(&ObjectId) -> bool,
    ) {
        for desired in self.parts[index].implied.clone() {
            if !is_chosen(desired.id()) || self.deployer.is_current(&desired) {
                continue;
            }
            match self.deployer.target.fetch(&desired).await {
                Ok(live) if live.as_ref().is_none_or(|live| live.terminating) => {
                    self.send_all(index, vec![desired.clone()]).await;
                    self.results.flush(desired.id());
                }
                // A user who may not look leaves it to Helm.
                found => {
                    let known = Known {
                        live: found.ok().flatten(),
                        applied: Some(desired.digest.clone()),
                    };
                    self.unused.remove(desired.id());
                    self.deployer.known.insert(desired.id().clone(), known);
                }
            }
        }
    }
}
