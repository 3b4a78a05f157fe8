//! A named pipe. By default only its creator and administrators may write to one.

use std::io;
use std::path::{Path, PathBuf};

use tokio::net::windows::named_pipe::{NamedPipeServer, ServerOptions};

pub type Connection = NamedPipeServer;

pub struct Listener {
    path: PathBuf,
    /// The instance that the next client gets.
    next: NamedPipeServer,
}

impl Listener {
    pub fn bind(_folder: &Path, name: &str) -> io::Result<(Self, PathBuf)> {
        let path = PathBuf::from(format!(r"\\.\pipe\devloop-{name}"));
        let next = ServerOptions::new()
            .first_pipe_instance(true)
            .create(&path)?;
        Ok((
            Self {
                path: path.clone(),
                next,
            },
            path,
        ))
    }

    pub async fn accept(&mut self) -> io::Result<Connection> {
        let connected = self.next.connect().await;
        let fresh = ServerOptions::new().create(&self.path)?;
        let connection = std::mem::replace(&mut self.next, fresh);
        connected.map(|()| connection)
    }
}

/// A pipe goes with its process.
pub fn remove(_path: &Path) {}
