//! Child processes that must end with devloop, even when it is killed and runs no code.
//!
//! A small shell waits on a pipe that only devloop holds open. However devloop ends, the kernel
//! closes the pipe, and the shell tidies up.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpgrp, tcgetpgrp};
use tokio::signal::unix::{SignalKind, signal};

/// Ends the processes that it started and removes a folder, when dropped or when devloop dies.
pub struct ChildGuard {
    /// Leads the process group that the children join, and kills the whole group.
    leader: Child,
    /// Removes the folder after the leader has ended, so that nothing is still writing to it.
    sweeper: Child,
}

impl ChildGuard {
    pub fn start(folder: &Path) -> io::Result<Self> {
        let mut leader = after_end_of_input("kill -s KILL 0")
            .stdout(Stdio::piped())
            .spawn()?;
        let sweeper = after_end_of_input(r#"rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }"#)
            .arg(folder)
            .stdin(leader.stdout.take().map_or_else(Stdio::null, Stdio::from))
            .spawn()?;
        Ok(Self { leader, sweeper })
    }

    /// The process is out of reach of the terminal's Ctrl-C.
    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        command
            .process_group(self.leader.id().cast_signed())
            .spawn()
    }
}

impl Drop for ChildGuard {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        let _ = self.leader.wait();
        let _ = self.sweeper.wait();
    }
}

fn after_end_of_input(script: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-c", &format!("trap '' INT TERM HUP; read -r _; {script}")])
        .arg("devloop-guard")
        .env("PATH", guard_path())
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    shell
}

/// The user's `PATH` may hold nothing but the servers.
fn guard_path() -> std::ffi::OsString {
    let mut path = std::ffi::OsString::from("/usr/bin:/bin:");
    path.push(std::env::var_os("PATH").unwrap_or_default());
    path
}

/// Runs a command on devloop's terminal and gives its exit code as a shell would. It gets each
/// stop signal exactly once, and SIGTERM if devloop is killed.
pub async fn run_in_foreground(mut command: Command) -> io::Result<u8> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    // Only the foreground group may read the terminal, and the terminal signals all of it.
    let shares_terminal =
        std::fs::File::open("/dev/tty").is_ok_and(|terminal| tcgetpgrp(terminal) == Ok(getpgrp()));
    if !shares_terminal {
        command.process_group(0);
    }
    let mut child = tokio::process::Command::from(command).spawn()?;
    let id = child.id().ok_or(io::ErrorKind::NotFound)?.cast_signed();
    let target = if shares_terminal { id } else { -id };
    let mut guard = after_end_of_input(&format!("kill -s TERM -- {target}")).spawn()?;
    let status = loop {
        let received = tokio::select! {
            status = child.wait() => break status?,
            _ = interrupt.recv(), if !shares_terminal => Signal::SIGINT,
            _ = terminate.recv() => Signal::SIGTERM,
            _ = hangup.recv() => Signal::SIGHUP,
        };
        let _ = kill(Pid::from_raw(target), received);
    };
    guard.kill()?;
    guard.wait()?;
    let code = status.code().or(status.signal().map(|number| 128 + number));
    Ok(code.and_then(|code| code.try_into().ok()).unwrap_or(1))
}
