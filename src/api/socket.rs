//! Serves the routes on a socket that only this user can open.

use std::path::PathBuf;
use std::time::Duration;

use tokio_util::task::AbortOnDropHandle;

use super::{Handle, Record, record, routes};
use crate::error::{Error, Result};
use crate::platform::socket::{Connection, Listener};
use crate::{platform, text};

/// A reader that has stalled must not keep `dev` alive.
const LAST_ANSWERS: Duration = Duration::from_millis(500);
/// An accept fails when the process has run out of files.
const AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(500);

/// Dropping it takes the socket and its record away.
pub struct Socket {
    record: Record,
    file: PathBuf,
    server: Option<AbortOnDropHandle<()>>,
}

impl Socket {
    pub fn open(handle: &Handle, record: Record) -> Result<Self> {
        let folder = record::folder()?;
        fs_err::create_dir_all(&folder)?;
        platform::set_file_mode(&folder, 0o700)?;
        let name = format!("{:08x}", fastrand::u32(..));
        let (listener, socket) = Listener::bind(&folder, &name)?;
        let (routes, handle) = (routes(handle.clone()), handle.clone());
        let ended = async move { drop(handle.ended().await) };
        let server = axum::serve(Accepting(listener), routes).with_graceful_shutdown(ended);
        let mut socket = Self {
            record: Record {
                version: record::VERSION,
                pid: std::process::id(),
                socket,
                ..record
            },
            file: folder.join(format!("{name}.json")),
            server: Some(AbortOnDropHandle::new(tokio::spawn(async {
                drop(server.await)
            }))),
        };
        socket.update(|_| {})?;
        Ok(socket)
    }

    pub fn record(&self) -> &Record {
        &self.record
    }

    pub fn update(&mut self, change: impl FnOnce(&mut Record)) -> Result<()> {
        change(&mut self.record);
        let json = serde_json::to_string(&self.record);
        text::replace_file(
            &self.file,
            &json.map_err(|error| Error::new(error.to_string()))?,
        )
    }

    /// Whoever is told of the end no longer finds this `dev`.
    pub async fn close(mut self, handle: &Handle, outcome: &Result<()>) {
        let server = self.server.take();
        drop(self);
        handle.end(outcome);
        if let Some(server) = server {
            let _ = tokio::time::timeout(LAST_ANSWERS, server).await;
        }
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.record.remove(&self.file);
    }
}

struct Accepting(Listener);

impl axum::serve::Listener for Accepting {
    type Io = Connection;
    type Addr = ();

    async fn accept(&mut self) -> (Connection, ()) {
        loop {
            match self.0.accept().await {
                Ok(connection) => return (connection, ()),
                Err(_) => tokio::time::sleep(AFTER_FAILED_ACCEPT).await,
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<()> {
        Ok(())
    }
}
