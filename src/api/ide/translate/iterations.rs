//! Groups tasks into stages and iterations.
//!
//! Skaffold builds everything, then deploys, then waits, and its clients expect that. devloop's
//! tasks overlap, so a stage lasts from the start of its first task until no more are expected.
//! For `Deploy` that is when the loop is at rest and the rollouts are over.

use serde_json::json;

use super::Translator;
use crate::api::ide::schema::Version;
use crate::api::ide::stage::{Stage, Standing};
use crate::event::{Phase, Task};

pub fn is_end(phase: &Phase) -> bool {
    Standing::of(phase).is_some_and(|it| !matches!(it, Standing::InProgress))
}

impl Translator {
    pub(super) fn take_phase(&mut self, task: &Task, phase: &Phase) {
        let Some(standing) = Standing::of(phase) else {
            return;
        };
        let subtask = Stage::of(task);
        if matches!(phase, Phase::Started) {
            self.start_task(task, subtask.as_ref().map(|(stage, _)| *stage));
        }
        if let Some((stage, id)) = &subtask {
            self.open_stage(*stage);
            self.send_subtask(*stage, id, phase, &standing);
        }
        if is_end(phase) {
            self.end_task(task, subtask.map(|(stage, _)| stage), &standing);
        }
    }

    fn start_task(&mut self, task: &Task, stage: Option<Stage>) {
        // A deploy or a rollout that starts at rest only carries on with earlier work.
        let is_new_work = matches!(
            task,
            Task::Config | Task::Build(_) | Task::Test(_) | Task::Sync(_) | Task::Render
        );
        if is_new_work && std::mem::take(&mut self.is_at_rest) {
            self.close_all(true);
        }
        if *task == Task::Config {
            self.open_iteration();
        }
        // Only the start of a later stage shows that these have no more to come.
        for earlier in [Stage::Build, Stage::Test, Stage::Render] {
            if stage.is_some_and(|stage| stage != earlier) && !self.is_running(earlier) {
                self.close_stage(earlier);
            }
        }
        self.running.push(task.clone());
    }

    fn end_task(&mut self, task: &Task, stage: Option<Stage>, end: &Standing) {
        if let Some(index) = self.running.iter().position(|it| it == task) {
            self.running.swap_remove(index);
        }
        let has_failed = matches!(end, Standing::Failed(_));
        let counts_for = match task {
            Task::Config | Task::BuildHooks(_) if has_failed => Some(Stage::DevLoop),
            _ => stage,
        };
        if let Some(so_far) = counts_for.and_then(|stage| self.open.get_mut(&stage)) {
            so_far.add(end);
        }
        // A rollout that is cancelled has a newer one behind it.
        let is_over = stage == Some(Stage::Sync)
            || (stage == Some(Stage::StatusCheck) && !matches!(end, Standing::Canceled));
        if self.is_at_rest {
            self.come_to_rest();
        } else if let Some(stage) = stage.filter(|it| is_over && !self.is_running(*it)) {
            self.close_stage(stage);
        }
    }

    /// An iteration ends when its rollouts have.
    pub(super) fn come_to_rest(&mut self) {
        self.is_at_rest = true;
        self.close_all(false);
    }

    /// Stages with a running task are cancelled if `cuts_short`, and else keep the iteration open.
    pub(super) fn close_all(&mut self, cuts_short: bool) {
        let stages = Vec::from_iter(self.open.keys().rev().copied());
        for stage in stages.into_iter().filter(|stage| *stage != Stage::DevLoop) {
            match (self.is_running(stage), cuts_short) {
                (true, false) => continue,
                (true, true) => self.open[&stage].add(&Standing::Canceled),
                (false, _) => {}
            }
            self.close_stage(stage);
        }
        if self.open.len() == 1 {
            self.close_stage(Stage::DevLoop);
        }
    }

    fn is_running(&self, stage: Stage) -> bool {
        let mut stages = self.running.iter().filter_map(Stage::of);
        stages.any(|(other, _)| other == stage || other.parent() == stage)
    }

    fn open_iteration(&mut self) {
        let is_first = !self.has_described_project;
        self.describe_project_once();
        if !self.has_loop || self.open.contains_key(&Stage::DevLoop) {
            return;
        }
        self.iteration += 1;
        if !is_first {
            self.streams.histories.containers.start_over();
        }
        self.open.insert(Stage::DevLoop, Standing::Succeeded);
        self.send_stage(Stage::DevLoop, &Standing::InProgress);
        self.describe_project(Version::V2);
    }

    fn open_stage(&mut self, stage: Stage) {
        if !self.open.contains_key(&stage) {
            match stage.parent() {
                Stage::DevLoop => self.open_iteration(),
                parent => self.open_stage(parent),
            }
            self.open.insert(stage, Standing::Succeeded);
            self.send_stage(stage, &Standing::InProgress);
        }
    }

    fn close_stage(&mut self, stage: Stage) {
        let Some(end) = self.open.shift_remove(&stage) else {
            return;
        };
        self.send_stage(stage, &end);
        // A sync that gives way to a build is no outcome of the iteration.
        let counts = stage != Stage::Sync || !matches!(end, Standing::Canceled);
        if let Some(so_far) = self.open.get_mut(&stage.parent()).filter(|_| counts) {
            so_far.add(&end);
        }
        // Skaffold's forwards start again after each deploy, so its clients hear of them each time.
        if stage == Stage::Deploy && !self.has_ended {
            let ports = self.state.ports.values().filter(|it| it.debugger.is_none());
            self.announce_ports(&Vec::from_iter(ports.cloned()));
        }
    }

    pub(super) fn send_stage(&mut self, stage: Stage, standing: &Standing) {
        self.state.stages.insert(stage, standing.clone());
        let is_start = matches!(standing, Standing::InProgress);
        let (problem, word) = (stage.problem(standing), stage.word(standing, Version::V1));
        let task = json!({
            "id": self.task_id(stage),
            "task": format!("{stage:?}"),
            "description": if is_start { stage.description() } else { "" },
            "iteration": self.iteration,
            "status": stage.word(standing, Version::V2),
            "actionableErr": problem,
        });
        self.streams.v2("taskEvent", task);
        let (kind, fields) = match stage {
            Stage::DevLoop => {
                let iteration = self.iteration - 1;
                let fields = json!({"iteration": iteration, "status": word, "err": problem});
                ("devLoopEvent", fields)
            }
            Stage::Test => (
                "TestEvent",
                json!({"status": word, "actionableErr": problem}),
            ),
            Stage::Deploy => ("deployEvent", super::subtasks::v1_fields(stage, standing)),
            Stage::StatusCheck if is_start => ("statusCheckEvent", json!({"status": "Started"})),
            Stage::StatusCheck => (
                "statusCheckEvent",
                super::subtasks::v1_fields(stage, standing),
            ),
            _ => return,
        };
        self.streams.v1(kind, fields, format!("{stage:?}: {word}"));
    }

    /// This waits for the first task, by when the cluster is known too.
    pub(super) fn describe_project_once(&mut self) {
        if self.state.project.is_some() && !std::mem::replace(&mut self.has_described_project, true)
        {
            self.describe_project(Version::V1);
            self.describe_project(Version::V2);
        }
    }

    fn describe_project(&mut self, version: Version) {
        let entry = concat!("devloop ", env!("CARGO_PKG_VERSION"));
        let fields = json!({"entry": entry, "metadata": self.state.metadata(version)});
        match version {
            Version::V1 => self.streams.v1("metaEvent", fields, String::new()),
            Version::V2 => self.streams.v2("metaEvent", fields),
        }
    }
}
