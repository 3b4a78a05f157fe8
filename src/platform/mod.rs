//! Everything that differs between operating systems.

mod browser;
#[cfg_attr(unix, path = "unix_socket.rs")]
#[cfg_attr(windows, path = "windows_socket.rs")]
pub mod socket;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;
#[cfg(unix)]
mod unix_children;
#[cfg(unix)]
mod unix_keys;
#[cfg(unix)]
mod unix_signals;

use std::collections::HashSet;
use std::path::PathBuf;

pub use browser::open_in_browser;
pub use system::*;
#[cfg(unix)]
pub use unix_children::{ChildGuard, run_in_foreground};
#[cfg(unix)]
pub use unix_keys::*;
#[cfg(unix)]
pub use unix_signals::TerminalSignals;

/// This machine as Go names it, such as `linux/amd64`.
pub fn name() -> String {
    let system = std::env::consts::OS.replace("macos", "darwin");
    let processor = std::env::consts::ARCH.replace("x86_64", "amd64");
    format!("{system}/{}", processor.replace("aarch64", "arm64"))
}

/// A temporary folder that only the user can enter, for files that may hold secrets.
pub fn private_folder() -> std::io::Result<tempfile::TempDir> {
    let folder = tempfile::Builder::new().prefix("devloop-").tempdir()?;
    set_file_mode(folder.path(), 0o700)?;
    Ok(folder)
}

/// The real paths that a process has open for writing. Only Linux tells, and only of the processes
/// that the user may inspect.
pub fn files_open_for_writing() -> HashSet<PathBuf> {
    let entries = |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten();
    let descriptors =
        entries("/proc".into()).flat_map(|process| entries(process.path().join("fd")));
    // A descriptor's link has the permissions that its file was opened with.
    let writing =
        descriptors.filter(|link| link.metadata().is_ok_and(|it| !it.permissions().readonly()));
    writing
        .filter_map(|link| std::fs::read_link(link.path()).ok())
        .collect()
}

/// `cmd.exe` knows no escapes, so the usual quoting of an argument would change the line. With
/// `/S` it removes the first and the last quote, and runs what is between them as it is.
#[cfg(any(windows, test))]
fn cmd_arguments(line: &str) -> String {
    format!("/S /C \"{line}\"")
}

#[cfg(test)]
mod tests {
    #[test]
    fn quotes_and_backslashes_reach_cmd_as_they_were_typed() {
        assert_eq!(
            super::cmd_arguments(r#""C:\my tools\make" -C "a b\""#),
            r#"/S /C ""C:\my tools\make" -C "a b\"""#
        );
    }
}
