//! The edits and keys that have come, and are yet to be acted on.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::keys::{Key, Keys};
use crate::watch::Watcher;

pub struct Inbox {
    pub watcher: Watcher,
    pub keys: Keys,
    pub changed: BTreeSet<PathBuf>,
    pub key: Option<Key>,
    /// An edit could not be synced during a build, and needs a pass of its own.
    pub has_rebuild: bool,
}

impl Inbox {
    /// Waits for the next thing, and gives the paths if it is a change.
    pub async fn receive(&mut self) -> BTreeSet<PathBuf> {
        tokio::select! {
            changed = self.watcher.changes() => {
                self.changed.extend(changed.iter().cloned());
                changed
            }
            key = self.keys.next() => {
                self.key = self.key.max(Some(key));
                BTreeSet::new()
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.changed.is_empty() && self.key.is_none() && !self.has_rebuild
    }

    pub fn says_quit(&self) -> bool {
        self.key == Some(Key::Quit)
    }
}
