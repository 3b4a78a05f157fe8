//! Writes batches of files to one run of one container, in order.
//!
//! Starting a process in a container takes far longer than copying a file, so a `tar` is started
//! ahead of each save and waits for its input.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use super::batch::Batch;
use crate::cluster::{ApiError, Cluster, Exec, ExecError};
use crate::observe::messages::{Meaning, meaning};
use crate::observe::pod::PodContainer;

/// `m` dates the files now, so that watchers in the container see them as new.
const UNPACK: [&str; 6] = ["tar", "xmf", "-", "-C", "/", "--no-same-owner"];
/// Sets owners too, which fails for a root that may not, so it is used only when they are asked for.
const UNPACK_WITH_ATTRIBUTES: [&str; 5] = ["tar", "xmpf", "-", "-C", "/"];
/// Paths travel in the URL.
const PATHS_AT_ONCE: usize = 30;
const MAX_OUTPUT_BYTES: usize = 2048;
const SLOWEST_BYTES_PER_SECOND: usize = 50_000;

pub struct Write {
    pub batch: Arc<Batch>,
    pub outcome: oneshot::Sender<Result<(), String>>,
}

pub struct ContainerWriter {
    cluster: Cluster,
    container: PodContainer,
    waiting_tar: Option<Exec>,
    /// The command that the last batch needed, as the next is likely to.
    unpack: &'static [&'static str],
}

impl ContainerWriter {
    pub fn new(cluster: &Cluster, container: PodContainer) -> Self {
        Self {
            cluster: cluster.clone(),
            container,
            waiting_tar: None,
            unpack: &UNPACK,
        }
    }

    pub async fn serve(mut self, mut writes: mpsc::UnboundedReceiver<Write>, start_ahead: bool) {
        loop {
            if start_ahead && self.waiting_tar.is_none() {
                let started = self.start(self.unpack, true).await;
                self.waiting_tar = started.ok().filter(Exec::can_end_input);
            }
            let Some(write) = self.next(&mut writes).await else {
                return;
            };
            let _ = write.outcome.send(self.write(&write.batch).await);
        }
    }

    async fn next(&mut self, writes: &mut mpsc::UnboundedReceiver<Write>) -> Option<Write> {
        if let Some(tar) = &mut self.waiting_tar {
            tokio::select! {
                write = writes.recv() => return write,
                () = tar.idle() => self.waiting_tar = None,
            }
        }
        writes.recv().await
    }

    /// Removes first, since a folder may take the place of a file.
    pub async fn write(&mut self, batch: &Batch) -> Result<(), String> {
        let deleted: Vec<_> = batch.deleted.iter().map(String::as_str).collect();
        for paths in deleted.chunks(PATHS_AT_ONCE) {
            let started = self
                .start(&[&["rm", "-f", "--"], paths].concat(), false)
                .await;
            self.finish("rm", started, &[], 30).await?;
        }
        if batch.archive.is_empty() {
            return Ok(());
        }
        let unpack: &[&str] = if batch.has_attributes {
            &UNPACK_WITH_ATTRIBUTES
        } else {
            &UNPACK
        };
        if std::mem::replace(&mut self.unpack, unpack) != unpack {
            self.waiting_tar = None;
        }
        // Its connection may have died in silence, so it gets little time and a second try.
        if let Some(tar) = self.waiting_tar.take()
            && self.finish("tar", Ok(tar), &batch.archive, 3).await.is_ok()
        {
            return Ok(());
        }
        let started = self.start_tar(batch.archive.len()).await;
        self.finish("tar", started, &batch.archive, 30).await
    }

    async fn start(&self, command: &[&str], stdin: bool) -> Result<Exec, ExecError> {
        self.container.exec(&self.cluster, command, stdin).await
    }

    async fn start_tar(&self, length: usize) -> Result<Exec, ExecError> {
        let tar = self.start(self.unpack, true).await?;
        if tar.can_end_input() {
            return Ok(tar);
        }
        // BusyBox's tar reads until its input ends, which an old server cannot signal.
        let script = format!("head -c {length} | {}", self.unpack.join(" "));
        self.start(&["sh", "-c", &script], true).await
    }

    async fn finish(
        &self,
        program: &str,
        started: Result<Exec, ExecError>,
        input: &[u8],
        seconds: usize,
    ) -> Result<(), String> {
        let mut output = Vec::new();
        let run = async {
            let keep = |_, data: &[u8]| {
                output.extend(
                    data.iter()
                        .take(MAX_OUTPUT_BYTES.saturating_sub(output.len())),
                )
            };
            started?.finish(input, keep).await
        };
        let limit = Duration::from_secs((seconds + input.len() / SLOWEST_BYTES_PER_SECOND) as u64);
        let outcome = tokio::time::timeout(limit, run).await;
        let Err(failure) = outcome.unwrap_or_else(|_| Err(ExecError::Api(ApiError::timed_out())))
        else {
            return Ok(());
        };
        Err(explain(program, &self.container, &output, &failure))
    }
}

/// Says why a program failed, in its own words if it printed any.
pub fn explain(
    program: &str,
    container: &PodContainer,
    output: &[u8],
    failure: &ExecError,
) -> String {
    let output = String::from_utf8_lossy(output);
    let text = (output.lines().next()).map_or_else(|| failure.to_string(), str::to_owned);
    match meaning(&text) {
        Meaning::ProgramMissing => format!("{container} has no `{program}`"),
        _ => format!("`{program}` failed in {container}: {text}"),
    }
}
