//! Ends cancelled programs in the background, and lets callers wait until they are gone.
//!
//! A cancelled program's group gets SIGTERM. Its pipes stay open and are read, since a script that
//! prints while it cleans up would otherwise die of SIGPIPE. After [`GRACE`] the group is killed.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::time::Duration;

use tokio::process::Child;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::pipes::Pipes;
use crate::error::{Error, Result};
use crate::mutex::lock;
use crate::platform;

/// How long a program has to clean up after it is asked to end.
const GRACE: Duration = Duration::from_secs(10);
/// How long a killed program may take to go. One that is stuck in the kernel is left behind.
const AFTER_KILL: Duration = Duration::from_secs(1);
/// The system sends no event when the last process of a group ends.
const GROUP_POLL: Duration = Duration::from_millis(20);

/// The leader of each live group, and whether that group has been asked to end.
static GROUPS: Mutex<BTreeMap<u32, bool>> = Mutex::new(BTreeMap::new());
/// Holds a token for each entry of [`GROUPS`].
static ALL_PROGRAMS: LazyLock<TaskTracker> = LazyLock::new(closed_tracker);

tokio::task_local! {
    /// One tracker for each [`until_cancelled`] around the code that is running.
    static SCOPES: Vec<TaskTracker>;
}

pub type LineSink = Arc<dyn Fn(String) + Send + Sync>;

/// Runs `work` until `token` is cancelled, which drops it and gives [`Error::cancelled`].
///
/// Either way, this returns only after every program that `work` started and dropped has ended.
/// Programs of tasks that `work` spawns do not count.
pub fn until_cancelled<T>(
    token: &CancellationToken,
    work: impl Future<Output = Result<T>>,
) -> impl Future<Output = Result<T>> {
    let work = Box::pin(work);
    async move {
        let tracker = closed_tracker();
        let mut scopes = SCOPES.try_with(Vec::clone).unwrap_or_default();
        scopes.push(tracker.clone());
        let outcome = SCOPES.scope(scopes, token.run_until_cancelled(work)).await;
        tracker.wait().await;
        outcome.unwrap_or_else(|| Err(Error::cancelled()))
    }
}

/// Waits until every program has ended. Only `main` may call this, just before it exits, because
/// it also cancels the programs of tasks that are still running.
pub async fn cancelled_programs_ended() {
    for (leader, was_asked) in groups().iter_mut() {
        ask_to_end(*leader, was_asked);
    }
    if timeout(GRACE, ALL_PROGRAMS.wait()).await.is_err() {
        kill_cancelled_programs();
    }
}

/// For an exit that cannot wait: kills the programs that are cleaning up, and asks the rest to end.
pub fn kill_cancelled_programs() {
    for (leader, was_asked) in groups().iter() {
        platform::end_process_group(*leader, *was_asked);
    }
}

/// A started program. Dropping it before [`Self::finished`] cancels it.
pub struct Running(Option<Process>);

pub struct Process {
    pub child: Child,
    pub pipes: Pipes,
    group: Group,
    scopes: Vec<TaskTracker>,
    after_cancel: Option<LineSink>,
}

impl Running {
    /// `child` must lead a process group. `after_cancel` gets the lines that follow a cancel.
    pub fn new(mut child: Child, after_cancel: Option<LineSink>) -> Self {
        Self(Some(Process {
            pipes: Pipes::of(&mut child),
            group: Group::register(child.id().expect("the child has not been waited for")),
            scopes: SCOPES.try_with(Vec::clone).unwrap_or_default(),
            child,
            after_cancel,
        }))
    }

    pub fn process(&mut self) -> &mut Process {
        self.0.as_mut().expect("only the end of `self` takes it")
    }

    /// The program ended by itself. What it left in the background, such as a build daemon, stays.
    pub fn finished(mut self) {
        self.0 = None;
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let Some(process) = self.0.take() else {
            return;
        };
        let leader = process.group.leader;
        ask_to_end(leader, groups().entry(leader).or_default());
        let waiters: Vec<_> = process.scopes.iter().map(TaskTracker::token).collect();
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move {
                process.wait_or_kill().await;
                drop(waiters);
            });
        }
    }
}

impl Process {
    async fn wait_or_kill(mut self) {
        if timeout(GRACE, self.wait_for_group()).await.is_err() {
            platform::end_process_group(self.group.leader, true);
            let _ = timeout(AFTER_KILL, self.wait_for_group()).await;
        }
    }

    /// The leader is often a shell that dies at once, while the script that it ran cleans up.
    async fn wait_for_group(&mut self) {
        let ended = async {
            let _ = self.child.wait().await;
            while platform::process_group_is_alive(self.group.leader) {
                sleep(GROUP_POLL).await;
            }
        };
        let on_line = |line| {
            if let Some(sink) = &self.after_cancel {
                sink(line);
            }
        };
        self.pipes.read_lines_until(ended, on_line).await;
    }
}

/// Keeps a group in [`GROUPS`] while it lives.
struct Group {
    leader: u32,
    _token: TaskTrackerToken,
}

impl Group {
    fn register(leader: u32) -> Self {
        groups().insert(leader, false);
        let _token = ALL_PROGRAMS.token();
        Self { leader, _token }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        groups().remove(&self.leader);
    }
}

/// Signals only once, because many programs skip their clean-up at a second signal.
fn ask_to_end(leader: u32, was_asked: &mut bool) {
    if !std::mem::replace(was_asked, true) {
        platform::end_process_group(leader, false);
    }
}

fn groups() -> MutexGuard<'static, BTreeMap<u32, bool>> {
    lock(&GROUPS)
}

/// A closed tracker still takes tokens, and its `wait` ends whenever it has none.
fn closed_tracker() -> TaskTracker {
    let tracker = TaskTracker::new();
    tracker.close();
    tracker
}

#[cfg(all(test, unix))]
mod tests {
    use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

    use super::*;
    use crate::error::Code;
    use crate::program::Program;

    /// Runs `script` in a shell below the group's leader, and cancels at its first line.
    async fn cancel_when_started(script: &str) -> (Result<()>, UnboundedReceiver<String>) {
        let token = CancellationToken::new();
        let (sender, lines) = unbounded_channel();
        let cancel = token.clone();
        let sink = move |line| {
            cancel.cancel();
            let _ = sender.send(line);
        };
        let program = Program::shell(r#"sh -c "$SCRIPT"; exit"#).envs([("SCRIPT", script)]);
        let outcome = until_cancelled(&token, program.relay(sink)).await;
        (outcome, lines)
    }

    #[tokio::test]
    async fn a_cancelled_script_is_waited_for_and_its_last_lines_are_passed_on() {
        let script = "exec 2>/dev/null; trap 'echo cleaning; sleep 0.2; echo clean; exit' TERM; \
            echo started; while :; do sleep 0.05; done";
        let (outcome, mut lines) = cancel_when_started(script).await;
        assert_eq!(outcome.unwrap_err().code(), Code::Cancelled);
        let lines: Vec<_> = std::iter::from_fn(|| lines.try_recv().ok()).collect();
        assert_eq!(lines, ["started", "cleaning", "clean"]);
    }

    #[tokio::test]
    async fn a_scope_does_not_wait_for_the_programs_of_another() {
        let folder = tempfile::tempdir().unwrap();
        let release = folder.path().join("release");
        let stubborn = format!(
            "trap '' TERM; echo started; until [ -e '{}' ]; do sleep 0.05; done; echo released",
            release.display()
        );
        let quick = async {
            drop(cancel_when_started("echo started; exec sleep 60").await);
            fs_err::write(&release, "").unwrap();
        };
        let ((_, mut lines), ()) = tokio::join!(cancel_when_started(&stubborn), quick);
        let last = std::iter::from_fn(|| lines.try_recv().ok()).last();
        assert_eq!(last.as_deref(), Some("released"));
    }
}
