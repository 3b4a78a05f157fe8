//! Carries out what keys, the page and other terminals ask for.

use std::collections::HashSet;

use futures::future::join_all;
use tokio::time::Instant;

use super::{Driver, LAST_WRITES};
use crate::dev::action::{Input, Request};
use crate::dev::message::{Command, Message, Reply};
use crate::error::{Error, Result};
use crate::event::{Cause, Parts, Selection, Service, Status};
use crate::manifest::ObjectId;
use crate::observe::cluster_events;

pub struct Restarted {
    outcomes: Vec<(ObjectId, Result<()>)>,
    reply: Reply<Result<()>>,
}

impl Driver<'_> {
    pub(super) fn take_message(&mut self, message: Message) {
        let (stages, on_exit) = (self.stages, self.on_exit);
        let context = &stages.target.options.context;
        match message {
            Message::Stop | Message::Command(Command::Stop, ..) => {
                self.leave_at.get_or_insert(Instant::now() + LAST_WRITES);
                if !self.state.is_watching {
                    self.failure.get_or_insert_with(Error::cancelled);
                }
                self.take_news(Input::Stop);
            }
            Message::Command(Command::Restart(_), services, reply) => {
                self.restart(&services.in_context(context), reply);
            }
            Message::Command(command, services, reply) => {
                self.take_command(&command, &services.in_context(context));
                let _ = reply.send(Ok(()));
            }
            Message::Wait(names, reply) => self.add_wait(names, reply),
            Message::Release(kinds, reply) => self.ask_release(kinds, reply),
            Message::Automatic(automatic) => self.set_automatic(automatic),
            Message::Events(services, reply) => self.errands.push(Box::pin(async move {
                let services = services.in_context(context);
                let _ = reply.send(cluster_events(&stages.target.cluster, &services).await);
                None
            })),
            Message::PreviewExit(reply) => self.errands.push(Box::pin(async move {
                let _ = reply.send(stages.preview_exit(on_exit).await);
                None
            })),
        }
    }

    fn take_command(&mut self, command: &Command, services: &Selection) {
        self.update_pauses();
        let artifacts = self.artifacts_of(services);
        let input = match command {
            _ if services.services.is_empty() => return,
            Command::Go => Input::Request(Request::Go),
            Command::Rebuild(_) if services.is_all => Input::Request(Request::Rebuild),
            Command::Rebuild(_) => {
                let needs_deploy = |status: &Status| {
                    let failed = status.failed().filter_map(|task| task.object());
                    (failed.chain(status.drifted.keys())).any(|id| services.has_object(id))
                };
                Input::Rebuild {
                    redeploys: artifacts.is_empty() || self.reporter.with_status(needs_deploy),
                    artifacts: artifacts.clone(),
                }
            }
            Command::Resume(_) => return self.take_news(Input::Proceed(artifacts)),
            Command::Pause(_) | Command::Restart(_) | Command::Stop => return,
        };
        let deploys = !matches!(
            input,
            Input::Rebuild {
                redeploys: false,
                ..
            }
        );
        self.report_work(Cause::Request, &artifacts, deploys);
        if let Some(changes) = &mut self.changes {
            changes.self_writes.reset();
        }
        self.take_news(input);
    }

    pub(super) fn artifacts_of(&self, services: &Selection) -> Vec<usize> {
        let mut artifacts = self.all_artifacts();
        artifacts.retain(|index| services.has_artifact(&self.state.artifacts[*index].outline.name));
        artifacts
    }

    /// The paused services, and the others.
    fn split_by_pause(&self) -> (Selection, Selection) {
        self.reporter.with_status(|status| {
            let all = status.services.all().iter().cloned();
            let (paused, others): (Vec<Service>, _) =
                all.partition(|it| status.is_paused(it) && !self.is_left_with_helper(&it.parts));
            (Selection::of(paused), Selection::of(others))
        })
    }

    /// An artifact is paused if every service that has it is.
    pub(super) fn update_pauses(&mut self) {
        let (paused, others) = self.split_by_pause();
        let mut artifacts = self.artifacts_of(&paused);
        artifacts.retain(|index| !others.has_artifact(&self.state.artifacts[*index].outline.name));
        let is_all = self.reporter.with_status(|status| status.is_all_paused);
        self.state.update(Input::Paused { artifacts, is_all });
    }

    /// The same goes for an object. A release is deployed as a whole, so one service pauses it.
    pub(super) fn paused_objects(&self) -> HashSet<ObjectId> {
        let (paused, others) = self.split_by_pause();
        let ids = paused.parts().flat_map(Parts::ids);
        let ids = ids.filter(|id| id.is_release() || !others.has_object(id));
        ids.cloned().collect()
    }

    fn restart(&mut self, services: &Selection, reply: Reply<Result<()>>) {
        let target = &self.stages.target;
        let workloads = services.parts().filter_map(|parts| parts.workload.clone());
        let is_deployed = |id: &ObjectId| self.stages.declared.borrow().get(id).is_some();
        let ids: Vec<_> = workloads
            .filter(|id| id.can_restart() && (!services.is_all || is_deployed(id)))
            .collect();
        self.waits.restarts += 1;
        self.errands.push(Box::pin(async move {
            let outcomes = join_all(ids.iter().map(|id| target.restart(id))).await;
            let outcomes = ids.into_iter().zip(outcomes).collect();
            Some(Restarted { outcomes, reply })
        }));
    }

    pub(super) fn finish_restart(&mut self, Restarted { outcomes, reply }: Restarted) {
        self.waits.restarts -= 1;
        let mut answer = Ok(());
        for (id, outcome) in outcomes {
            if outcome.is_ok() {
                self.reporter.notice(format!("Restarting {id}"));
                self.check_rollout_again(&id);
            }
            answer = answer.and(outcome);
        }
        let _ = reply.send(answer);
    }

    /// Does nothing if rollouts are not checked.
    pub(super) fn check_rollout_again(&mut self, id: &ObjectId) {
        // A release that waits for its own objects has left no options.
        let of_release = || self.loaded.rollouts.iter().flatten().next();
        let options = self.rollout_options.get(id).or_else(of_release).cloned();
        let object = self.stages.declared.borrow().get(id);
        if let Some((object, options)) = object.zip(options)
            && self.rollouts.watch(object, options)
        {
            self.state.update(Input::RolloutStarted(id.clone()));
        }
    }
}
