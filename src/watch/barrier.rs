//! Tells a caller when every change that came before its call has been delivered.

use std::path::PathBuf;

use tokio::sync::oneshot;

use super::settle::Pending;

#[derive(Default)]
pub struct Barriers {
    /// Those that came since the last scan.
    new: Vec<oneshot::Sender<()>>,
    /// Events may be late or missing, so only a scan of every file is sure to find a save.
    needs_full_scan: bool,
    /// Each with the changes that were found by then, and have yet to settle.
    waiting: Vec<(oneshot::Sender<()>, Vec<PathBuf>)>,
}

impl Barriers {
    pub fn add(&mut self, done: oneshot::Sender<()>, needs_full_scan: bool) {
        self.new.push(done);
        self.needs_full_scan |= needs_full_scan;
    }

    pub fn await_scan(&self) -> bool {
        !self.new.is_empty()
    }

    pub fn take_full_scan(&mut self) -> bool {
        std::mem::take(&mut self.needs_full_scan)
    }

    /// Follows each scan and its delivery, and answers those that have nothing left to wait for.
    pub fn release(&mut self, pending: &Pending) {
        let scanned = self.new.drain(..);
        (self.waiting).extend(scanned.map(|done| (done, pending.paths().cloned().collect())));
        for (done, mut paths) in std::mem::take(&mut self.waiting) {
            paths.retain(|path| pending.has(path));
            if paths.is_empty() {
                let _ = done.send(());
            } else {
                self.waiting.push((done, paths));
            }
        }
    }
}
