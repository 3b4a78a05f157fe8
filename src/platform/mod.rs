//! Everything that differs between operating systems.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;
#[cfg(unix)]
mod unix_children;
#[cfg(unix)]
mod unix_keys;

pub use system::*;
#[cfg(unix)]
pub use unix_children::{ChildGuard, run_in_foreground};
#[cfg(unix)]
pub use unix_keys::*;

/// A temporary folder that only the user can enter, for files that may hold secrets.
pub fn private_folder() -> std::io::Result<tempfile::TempDir> {
    let folder = tempfile::Builder::new().prefix("devloop-").tempdir()?;
    set_file_mode(folder.path(), 0o700)?;
    Ok(folder)
}
