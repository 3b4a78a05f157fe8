//! Ctrl-C, SIGTERM and SIGHUP: the first asks for a tidy stop, and a second leaves at once.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::exit::Exit;
use crate::error::{Error, Result};
use crate::event::Reporter;
use crate::platform::{SingleKeys, StopSignals};
use crate::{program, report};

/// `timeout` and `cargo run` pass on a signal that the whole group has just had.
const ECHO: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct Stop {
    asked: CancellationToken,
    how_to_finish: Arc<OnceLock<String>>,
}

impl Stop {
    pub fn listen(reporter: &Reporter) -> Result<Self> {
        let mut signals = StopSignals::listen()?;
        let stop = Self {
            asked: CancellationToken::new(),
            how_to_finish: Arc::default(),
        };
        let (listener, reporter) = (stop.clone(), reporter.clone());
        tokio::spawn(async move {
            tokio::select! {
                _ = signals.next() => listener.request(),
                () = listener.requested() => {}
            }
            let first = tokio::time::Instant::now();
            while signals.next().await || first.elapsed() < ECHO {}
            program::kill_cancelled_programs();
            let how_to_finish = listener.how_to_finish.get().cloned();
            // The output may be a full pipe, which must not keep devloop alive.
            let farewell = tokio::task::spawn_blocking(move || {
                if let Some(hint) = how_to_finish {
                    reporter.warn(Error::new("left before cleaning up").hint(hint));
                }
                report::flush();
            });
            let _ = tokio::time::timeout(Duration::from_secs(1), farewell).await;
            SingleKeys::restore();
            std::process::exit(Exit::Interrupted as i32);
        });
        Ok(stop)
    }

    /// As if the first signal had come.
    pub fn request(&self) {
        self.asked.cancel();
    }

    /// Cancelling it is a [`Self::request`].
    pub fn token(&self) -> CancellationToken {
        self.asked.clone()
    }

    pub async fn requested(&self) {
        self.asked.cancelled().await;
    }

    /// What to tell a user who does not wait.
    pub fn set_how_to_finish(&self, hint: String) {
        let _ = self.how_to_finish.set(hint);
    }
}

/// Lets cancelled builds and hooks clean up before devloop exits.
pub async fn wait_for_programs(reporter: &Reporter) {
    let mut ended = std::pin::pin!(program::cancelled_programs_ended());
    let briefly = tokio::time::timeout(Duration::from_secs(1), &mut ended);
    if briefly.await.is_err() {
        reporter.notice("Waiting for cancelled programs to clean up. Ctrl-C again kills them.");
        ended.await;
    }
}
