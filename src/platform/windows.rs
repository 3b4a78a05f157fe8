//! Windows. It has no process groups or file modes, so these do the nearest thing.

use std::fs::Metadata;
use std::io;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::SystemTime;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::windows::named_pipe::ClientOptions;
use tokio::signal::windows::{CtrlBreak, CtrlC, CtrlClose, ctrl_break, ctrl_c, ctrl_close};

const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;

pub const SHELL: &str = "cmd.exe";

/// Makes [`SHELL`] run one line.
pub fn pass_script(shell: &mut Command, line: &str) {
    shell.raw_arg(super::cmd_arguments(line));
}

/// Windows has no small limit on open files.
pub fn raise_file_limit() {}

pub fn restore_file_limit(_command: &mut Command) {}

/// Starts the command out of reach of the console's Ctrl-C.
pub fn lead_process_group(command: &mut Command) {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP);
}

/// Ends the process and all that it started. A console program cannot be asked politely, so this
/// always ends it at once and leaves nothing to force later.
pub fn end_process_group(leader: u32, _force: bool) {
    let _ = Command::new("taskkill")
        .args(["/T", "/F", "/PID", &leader.to_string()])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status();
}

pub fn end_process(id: u32) {
    end_process_group(id, true);
}

pub fn is_own(_metadata: &std::fs::Metadata) -> bool {
    true
}

/// [`end_process_group`] returns only after the processes have ended.
pub fn process_group_is_alive(_leader: u32) -> bool {
    false
}

/// Every file counts as executable, as it does in a Docker build context sent from Windows.
pub fn file_mode(metadata: &Metadata) -> u32 {
    if metadata.permissions().readonly() {
        0o555
    } else {
        0o755
    }
}

/// Files take their permissions from their folder.
pub fn set_file_mode(_path: &Path, _mode: u32) -> io::Result<()> {
    Ok(())
}

/// Makes `link` lead to the folder `target`. This needs Developer Mode or an administrator.
pub fn link_dir(target: &Path, link: &Path) -> io::Result<()> {
    fs_err::os::windows::fs::symlink_dir(target, link)
}

/// The times of creation and last write in nanoseconds, which stand in for Unix's inode and
/// change time.
pub fn change_stamp(metadata: &Metadata) -> (u64, i64) {
    let nanoseconds = |time: io::Result<SystemTime>| {
        let since = time.ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()?;
        i64::try_from(since.as_nanos()).ok()
    };
    (
        nanoseconds(metadata.created()).map_or(0, i64::cast_unsigned),
        nanoseconds(metadata.modified()).unwrap_or_default(),
    )
}

/// devloop's own folder for what can be made again. It may not exist yet.
pub fn cache_dir() -> Option<PathBuf> {
    Some(PathBuf::from(std::env::var_os("LOCALAPPDATA")?).join("devloop"))
}

/// Connects to a local server's named pipe, such as Docker's.
pub async fn connect_socket(
    path: &Path,
) -> io::Result<impl AsyncRead + AsyncWrite + Unpin + Send + use<>> {
    ClientOptions::new().open(path)
}

/// Ctrl-C, Ctrl-Break and the closing of the console.
pub struct StopSignals(CtrlC, CtrlBreak, CtrlClose);

impl StopSignals {
    pub fn listen() -> io::Result<Self> {
        Ok(Self(ctrl_c()?, ctrl_break()?, ctrl_close()?))
    }

    /// Waits for the next one. True if the console is closing.
    pub async fn next(&mut self) -> bool {
        tokio::select! {
            _ = self.0.recv() => false,
            _ = self.1.recv() => false,
            _ = self.2.recv() => true,
        }
    }
}

/// Starts processes that Ctrl-C does not reach. Unlike Unix's, they outlive a killed devloop.
pub struct ChildGuard;

impl ChildGuard {
    pub fn start(_folder: &Path) -> io::Result<Self> {
        Ok(Self)
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        lead_process_group(command);
        command.spawn()
    }
}

/// Runs a command on devloop's console, which sends it Ctrl-C, and gives its exit code.
pub async fn run_in_foreground(command: Command) -> io::Result<u8> {
    let status = tokio::process::Command::from(command).status().await?;
    let code = status.code().and_then(|code| code.try_into().ok());
    Ok(code.unwrap_or(1))
}

/// The console keeps its line mode, so a key counts when Enter follows it.
pub struct SingleKeys;

impl SingleKeys {
    pub fn enter() -> Option<Self> {
        None
    }

    pub fn has_terminal() -> bool {
        false
    }

    pub fn pin_panel(&self, _redraw: impl Fn() + Send + Sync + 'static) {}

    pub fn restore() {}

    pub fn read() -> Option<Vec<u8>> {
        None
    }
}

/// A console has no Ctrl-Z, and with no panel its size does not matter.
pub struct TerminalSignals;

impl TerminalSignals {
    pub fn listen() -> io::Result<Self> {
        Ok(Self)
    }

    pub async fn next(&mut self) {
        std::future::pending().await
    }
}

/// The console's mode is never changed, so there is nothing to put back.
pub struct TerminalLoan;

impl TerminalLoan {
    pub fn begin() -> Self {
        Self
    }
}

pub fn can_read_terminal() -> bool {
    std::io::IsTerminal::is_terminal(&io::stdin())
}
