//! The one way in to a running `dev`, for keys, the page and the socket.

use std::sync::{Arc, OnceLock};

use futures::future::BoxFuture;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::deploy::ExitOutcome;
use crate::dev::{Automatic, Command, Failure, Message, Reply};
use crate::error::{Code, Error, Result};
use crate::event::{Detail, LogRange, Origin, Reporter, Selection, Status};
use crate::location::absolute;
use crate::observe::ClusterEvent;
use crate::report::view::{self, Overview, Problem};

/// How much of a failed build's output goes with its error.
const OUTPUT_LINES: usize = 30;

#[derive(Clone)]
pub struct Handle(Arc<Inner>);

struct Inner {
    reporter: Reporter,
    messages: UnboundedSender<Message>,
    stop: CancellationToken,
    /// How `dev` has ended, cleanup included.
    end: watch::Sender<Option<Result<()>>>,
    started_at: Timestamp,
    page: OnceLock<String>,
}

/// What `devloop wait` is told.
#[derive(Default, Serialize, Deserialize)]
pub struct Answer {
    /// Empty if the edits are live.
    pub problems: Vec<Problem>,
    /// The last lines of the builds and tests that have failed.
    pub output: Vec<view::LogLine>,
    pub drifted: Vec<String>,
}

impl Handle {
    /// Every loop must be given each of the messages.
    pub fn new(reporter: &Reporter, stop: CancellationToken) -> (Self, UnboundedReceiver<Message>) {
        if let Err(error) = reporter.keep_logs() {
            reporter
                .warn(Error::from(error).about("cannot keep logs for `devloop logs` and the page"));
        }
        let (messages, received) = mpsc::unbounded_channel();
        let inner = Inner {
            reporter: reporter.clone(),
            messages,
            stop,
            end: watch::Sender::new(None),
            started_at: Timestamp::now(),
            page: OnceLock::new(),
        };
        (Self(Arc::new(inner)), received)
    }

    /// Lets `devloop status` show the page's address.
    pub fn set_page(&self, url: String) {
        let _ = self.0.page.set(url);
    }

    pub fn dev(&self) -> view::Dev {
        view::Dev {
            pid: std::process::id(),
            folder: absolute(".").display().to_string(),
            started_at: self.0.started_at,
            page: self.0.page.get().cloned(),
        }
    }

    pub fn overview(&self) -> Overview {
        Overview {
            dev: Some(self.dev()),
            ..self.0.reporter.with_status(view::of)
        }
    }

    /// Signals each change to the overview or the saves.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.0.reporter.status_changes()
    }

    pub fn log_changes(&self) -> watch::Receiver<()> {
        self.0.reporter.log_changes()
    }

    pub fn logs(
        &self,
        names: &[String],
        range: LogRange,
        is_wanted: impl Fn(&Origin) -> bool,
    ) -> Result<view::LogPage> {
        let (reporter, selection) = (&self.0.reporter, self.select(names)?);
        let page = reporter.read_logs(range, |it| is_wanted(it) && selection.has_origin(it));
        let services = reporter.with_status(|status| status.services.clone());
        Ok(view::log_page(page, &services))
    }

    pub fn saves(&self, names: &[String], limit: usize) -> Result<Vec<view::Save>> {
        (self.0.reporter)
            .with_status(|status| Ok(view::saves(status, &status.select(names)?, limit)))
    }

    pub async fn events(&self, names: &[String]) -> Result<Vec<ClusterEvent>> {
        let services = self.select(names)?;
        let mut events = Vec::new();
        for of_context in self.ask(|reply| Message::Events(services, reply)).await? {
            events.extend(of_context?);
        }
        events.sort_by_key(|event| std::cmp::Reverse(event.time));
        Ok(events)
    }

    pub async fn preview_exit(&self) -> Result<Vec<ExitOutcome>> {
        let mut outcomes = Vec::new();
        for of_context in self.ask(Message::PreviewExit).await? {
            outcomes.extend(of_context?);
        }
        Ok(outcomes)
    }

    /// Queues the command at once. The result tells that it was taken, not that its work is done.
    pub fn send(&self, command: Command) -> impl Future<Output = Result<()>> + Send + use<> {
        let asked = self.prepare(&command).map(|services| {
            let is_stop = command == Command::Stop;
            (!is_stop).then(|| self.ask(|reply| Message::Command(command, services, reply)))
        });
        async move {
            match asked? {
                Some(answers) => answers.await?.into_iter().collect(),
                None => Ok(()),
            }
        }
    }

    /// Lets these kinds of held work start, once. It covers all that was saved before the call.
    pub async fn release(&self, kinds: Automatic) -> Result<()> {
        self.ask(|reply| Message::Release(kinds, reply)).await?;
        Ok(())
    }

    pub fn set_automatic(&self, automatic: Automatic) {
        let _ = self.0.messages.send(Message::Automatic(automatic));
    }

    /// A refusal becomes a warning.
    pub fn send_and_forget(&self, command: Command) {
        let (sent, handle) = (self.send(command), self.clone());
        tokio::spawn(async move {
            if let Err(error) = sent.await
                && !handle.0.stop.is_cancelled()
            {
                handle.0.reporter.warn(error);
            }
        });
    }

    /// Refuses a command that cannot work, and does the part that is the same for every loop.
    fn prepare(&self, command: &Command) -> Result<Selection> {
        let (reporter, services) = (&self.0.reporter, self.select(command.services())?);
        let named = services.services.iter().filter(|_| !services.is_all);
        let names: Vec<_> = named.map(|service| service.name.clone()).collect();
        match command {
            Command::Go => {}
            Command::Stop => self.0.stop.cancel(),
            Command::Rebuild(_) => reporter.with_status(|it| check_unpaused(it, &services))?,
            // An image or a release may name several services, of which some have no pods to replace.
            Command::Restart(named) => {
                check_restartable(&services)?;
                for name in named {
                    check_restartable(&self.select(std::slice::from_ref(name))?)?;
                }
            }
            Command::Pause(_) | Command::Resume(_) => {
                let is_paused = matches!(command, Command::Pause(_));
                let verb = if is_paused { "Paused" } else { "Resumed" };
                reporter.notice(match services.is_all {
                    true => format!("{verb} every service."),
                    false => format!("{verb} {}.", names.join(", ")),
                });
                reporter.detail(Detail::Paused { names, is_paused });
            }
        }
        Ok(services)
    }

    /// Returns when all that was saved before the call is deployed and ready, or cannot be.
    pub async fn wait(&self, names: &[String]) -> Result<Answer> {
        let answers = self.ask(|reply| Message::Wait(names.into(), reply)).await?;
        let mut answer = Answer::default();
        for failure in answers.iter().flatten() {
            // Every context reads the same config.
            let problem = Problem::of(Some(&failure.task), &failure.error);
            if !answer.problems.contains(&problem) {
                answer.problems.push(problem);
                answer.output.extend(self.output_of(failure)?);
            }
        }
        if answer.problems.is_empty() {
            let services = self.select(names)?;
            answer.drifted = self.0.reporter.with_status(|status| {
                let drifted = status.drifted.keys().filter(|id| services.has_object(id));
                drifted.map(ToString::to_string).collect()
            });
        }
        Ok(answer)
    }

    fn output_of(&self, Failure { task, error }: &Failure) -> Result<Vec<view::LogLine>> {
        let since = self.0.reporter.with_status(|status| {
            let mut tasks = status.tasks().filter(|_| error.code() != Code::Held);
            tasks.find_map(|(other, current)| (other == task).then_some(current.since))
        });
        let range = LogRange {
            after: 0,
            before: Some(u64::MAX),
            since: since.or(Some(Timestamp::MAX)),
            limit: Some(OUTPUT_LINES),
        };
        let is_own = |origin: &Origin| match origin {
            Origin::Task(other) => other == task,
            Origin::Hooks => error.code() == Code::Hook,
            Origin::Workload(_) => false,
        };
        Ok(self.logs(&[], range, is_own)?.lines)
    }

    /// Tells everyone how `dev` has ended.
    pub fn end(&self, outcome: &Result<()>) {
        self.0.end.send_replace(Some(outcome.clone()));
    }

    pub async fn ended(&self) -> Result<()> {
        let mut end = self.0.end.subscribe();
        let outcome = end.wait_for(Option::is_some).await;
        outcome.ok().and_then(|it| it.clone()).unwrap_or(Ok(()))
    }

    fn select(&self, names: &[String]) -> Result<Selection> {
        self.0.reporter.with_status(|status| status.select(names))
    }

    /// Sends the message at once, and gives the answer of each loop.
    fn ask<T: Send + 'static>(
        &self,
        message: impl FnOnce(Reply<T>) -> Message,
    ) -> BoxFuture<'static, Result<Vec<T>>> {
        let (reply, mut replies) = mpsc::unbounded_channel();
        let _ = self.0.messages.send(message(reply));
        let handle = self.clone();
        Box::pin(async move {
            let mut answers = Vec::new();
            while let Some(answer) = replies.recv().await {
                answers.push(answer);
            }
            let is_stopping = handle.0.stop.is_cancelled();
            if answers.is_empty() && !is_stopping {
                handle.ended().await?;
            }
            match answers.is_empty() || is_stopping {
                true => Err(Error::of(Code::NotRunning, "`devloop dev` is stopping")),
                false => Ok(answers),
            }
        })
    }
}

fn check_unpaused(status: &Status, services: &Selection) -> Result<()> {
    let mut named = services.services.iter().filter(|_| !services.is_all);
    let subject = match named.find(|service| status.is_paused(service)) {
        Some(service) => &service.name,
        None if status.is_all_paused => "every service",
        None => return Ok(()),
    };
    Err(Error::of(Code::Held, format!("{subject} is paused")).hint("resume it first"))
}

fn check_restartable(services: &Selection) -> Result<()> {
    let (able, unable): (Vec<_>, Vec<_>) = (services.services.iter()).partition(|it| {
        it.parts
            .workload
            .as_ref()
            .is_some_and(|id| id.can_restart())
    });
    let subject = match unable.first() {
        Some(service) if !services.is_all && able.is_empty() => &service.name,
        _ if able.is_empty() => "the project",
        _ => return Ok(()),
    };
    let message = format!("{subject} has no Deployment, StatefulSet or DaemonSet to restart");
    Err(Error::new(message))
}
