//! Linux and macOS.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use nix::sys::resource::{Resource, getrlimit, rlim_t, setrlimit};
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::signal::unix::{self, SignalKind, signal};

pub const SHELL: &str = "sh";

/// Makes [`SHELL`] run one line.
pub fn pass_script(shell: &mut Command, line: &str) {
    shell.args(["-c", line]);
}

/// The soft and hard limits on open files at the start, if devloop has raised the first.
static FIRST_FILE_LIMITS: OnceLock<(rlim_t, rlim_t)> = OnceLock::new();

/// Each log, watch and forwarded connection takes a socket, and macOS starts with a limit of 256.
pub fn raise_file_limit() {
    let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) else {
        return;
    };
    // macOS reports no hard limit, but may refuse more than 10,240.
    for wanted in [hard.min(65_536), hard.min(10_240)] {
        if wanted > soft && setrlimit(Resource::RLIMIT_NOFILE, wanted, hard).is_ok() {
            let _ = FIRST_FILE_LIMITS.set((soft, hard));
            return;
        }
    }
}

/// Gives the program the user's own limit: one that uses `select` breaks above 1,024 files.
pub fn restore_file_limit(command: &mut Command) {
    let Some(&(soft, hard)) = FIRST_FILE_LIMITS.get() else {
        return;
    };
    let restore = move || {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, soft, hard);
        Ok(())
    };
    // SAFETY: between fork and exec, it makes one system call, and takes no lock or memory.
    unsafe { command.pre_exec(restore) };
}

/// Starts the command as the leader of a group, so that it can be ended with all it started.
pub fn lead_process_group(command: &mut Command) {
    command.process_group(0);
}

/// Asks the group to end, or with `force` kills it.
pub fn end_process_group(leader: u32, force: bool) {
    let signal = if force {
        Signal::SIGKILL
    } else {
        Signal::SIGTERM
    };
    let _ = killpg(Pid::from_raw(leader.cast_signed()), signal);
}

/// For a program that shares devloop's own group.
pub fn end_process(id: u32) {
    let _ = kill(Pid::from_raw(id.cast_signed()), Signal::SIGTERM);
}

/// Whether the file belongs to this user.
pub fn is_own(metadata: &Metadata) -> bool {
    metadata.uid() == nix::unistd::geteuid().as_raw()
}

/// Whether any process of the group is still running.
pub fn process_group_is_alive(leader: u32) -> bool {
    killpg(Pid::from_raw(leader.cast_signed()), None).is_ok() && !has_only_zombies(leader)
}

/// In a container whose first process reaps nothing, an orphan stays in its group after it exits.
fn has_only_zombies(leader: u32) -> bool {
    let group = leader.to_string();
    let is_zombie_member = |process: std::fs::DirEntry| {
        let stat = std::fs::read_to_string(process.path().join("stat")).ok()?;
        // The state, the parent and the group follow the name, which may hold any character.
        let mut fields = stat.rsplit_once(") ")?.1.split(' ');
        let state = fields.next()?;
        (fields.nth(1)? == group).then_some(state == "Z")
    };
    let processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let mut members = processes.filter_map(is_zombie_member).peekable();
    members.peek().is_some() && members.all(|is_zombie| is_zombie)
}

pub fn file_mode(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o7777
}

pub fn set_file_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs_err::set_permissions(path, PermissionsExt::from_mode(mode))
}

/// Makes `link` lead to the folder `target`.
pub fn link_dir(target: &Path, link: &Path) -> io::Result<()> {
    fs_err::os::unix::fs::symlink(target, link)
}

/// The inode and its change time in nanoseconds: unlike the modification time, no tool can keep
/// them the same across an edit.
pub fn change_stamp(metadata: &Metadata) -> (u64, i64) {
    let nanoseconds = metadata.ctime().wrapping_mul(1_000_000_000);
    (
        metadata.ino(),
        nanoseconds.wrapping_add(metadata.ctime_nsec()),
    )
}

/// devloop's own folder for what can be made again. It may not exist yet.
pub fn cache_dir() -> Option<PathBuf> {
    let chosen = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let usual = || Some(std::env::home_dir()?.join(".cache"));
    let base = chosen.filter(|path| path.is_absolute()).or_else(usual)?;
    Some(base.join("devloop"))
}

/// Connects to a local server's socket, such as Docker's.
pub async fn connect_socket(
    path: &Path,
) -> io::Result<impl AsyncRead + AsyncWrite + Unpin + Send + use<>> {
    tokio::net::UnixStream::connect(path).await
}

/// Ctrl-C, SIGTERM and SIGHUP.
pub struct StopSignals([unix::Signal; 3]);

impl StopSignals {
    pub fn listen() -> io::Result<Self> {
        Ok(Self([
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
            signal(SignalKind::hangup())?,
        ]))
    }

    /// Waits for the next one. True if it was a hang-up, which a closing terminal may send twice.
    pub async fn next(&mut self) -> bool {
        let [interrupt, terminate, hangup] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => false,
            _ = terminate.recv() => false,
            _ = hangup.recv() => true,
        }
    }
}
