//! A Unix socket that only this user can open.

use std::io;
use std::path::{Path, PathBuf};

use tokio::net::{UnixListener, UnixStream};

use super::set_file_mode;

/// macOS takes 103 bytes, and Linux 107.
const LONGEST_PATH: usize = 100;
const SPARE_FOLDER: &str = "devloop-socket-";

pub type Connection = UnixStream;

pub struct Listener(UnixListener);

impl Listener {
    /// Listens in `folder`, which must be private. Where its path is too long or its file system
    /// has no sockets, a private temporary folder stands in.
    pub fn bind(folder: &Path, name: &str) -> io::Result<(Self, PathBuf)> {
        let bind = |folder: &Path| {
            let path = folder.join(format!("{name}.sock"));
            if path.as_os_str().len() > LONGEST_PATH {
                return Err(io::Error::other("the path is too long for a socket"));
            }
            let listener = UnixListener::bind(&path)?;
            set_file_mode(&path, 0o600)?;
            Ok((Self(listener), path))
        };
        let bind_below = |parent: &Path| {
            let mut spare = tempfile::Builder::new()
                .prefix(SPARE_FOLDER)
                .tempdir_in(parent)?;
            set_file_mode(spare.path(), 0o700)?;
            let bound = bind(spare.path());
            spare.disable_cleanup(bound.is_ok());
            bound
        };
        bind(folder)
            .or_else(|_| bind_below(&std::env::temp_dir()))
            .or_else(|_| bind_below(Path::new("/tmp")))
    }

    pub async fn accept(&mut self) -> io::Result<Connection> {
        Ok(self.0.accept().await?.0)
    }
}

/// Removes what [`Listener::bind`] has made.
pub fn remove(path: &Path) {
    if path.extension().is_some_and(|it| it == "sock") {
        let _ = std::fs::remove_file(path);
    }
    let is_spare = |folder: &&Path| {
        let name = folder.file_name().unwrap_or_default();
        name.to_string_lossy().starts_with(SPARE_FOLDER)
    };
    if let Some(folder) = path.parent().filter(is_spare) {
        let _ = std::fs::remove_dir(folder);
    }
}
