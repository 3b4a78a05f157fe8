//! `sync.auto` for Jib: the plugin compiles, and says where each file goes in the image.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use serde::Deserialize;

use crate::error::{Error, Result};
use crate::location::{absolute, shown};
use crate::mutex::lock;
use crate::program::Program;

const MARKER: &str = "BEGIN JIB JSON: SYNCMAP/1";

pub struct JibSync {
    compile: Box<dyn Fn() -> Program + Send + Sync>,
    built_at: SystemTime,
    /// From the plugin's last answer. An edit to these needs no compiler.
    direct: Mutex<Vec<Entry>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SyncMap {
    direct: Vec<Entry>,
    generated: Vec<Entry>,
}

#[derive(Clone, Deserialize)]
struct Entry {
    src: PathBuf,
    dest: String,
}

impl JibSync {
    pub(super) fn new(
        compile: impl Fn() -> Program + Send + Sync + 'static,
        built_at: SystemTime,
    ) -> Self {
        Self {
            compile: Box::new(compile),
            built_at,
            direct: Mutex::default(),
        }
    }

    /// After a compile, these are all the files that are newer than the image, so that a sync which
    /// failed leaves none of them out of the next.
    pub async fn files_after(&self, changed: &[PathBuf]) -> Result<Vec<(PathBuf, String)>> {
        if let Some(gone) = changed.iter().find(|path| !path.exists()) {
            let message = format!("Jib cannot sync the deletion of {}", shown(gone).display());
            return Err(Error::new(message));
        }
        let mut entries = lock(&self.direct).clone();
        let is_direct = |path: &PathBuf| entries.iter().any(|entry| entry.src == *path);
        let compiles = !changed.iter().all(is_direct);
        if compiles {
            let printed = (self.compile)().text().await;
            let map = (printed.and_then(|printed| SyncMap::parse(&printed)))
                .map_err(|error| error.about("cannot ask Jib what to sync"))?;
            lock(&self.direct).clone_from(&map.direct);
            entries = [map.direct, map.generated].concat();
        }
        entries.retain(|it| changed.contains(&it.src) || (compiles && self.is_new(&it.src)));
        Ok(entries.into_iter().map(|it| (it.src, it.dest)).collect())
    }

    fn is_new(&self, file: &Path) -> bool {
        let modified = file.metadata().and_then(|metadata| metadata.modified());
        modified.is_ok_and(|time| time > self.built_at)
    }
}

impl SyncMap {
    fn parse(printed: &str) -> Result<Self> {
        let mut lines = printed
            .lines()
            .skip_while(|line| !line.trim_end().ends_with(MARKER));
        let line = lines
            .nth(1)
            .ok_or_else(|| Error::new("it printed no sync map"))?;
        let mut map: Self = serde_json::from_str(line)
            .map_err(|error| Error::new(format!("its answer is not valid: {error}")))?;
        for entry in map.direct.iter_mut().chain(&mut map.generated) {
            entry.src = absolute(&entry.src);
        }
        Ok(map)
    }
}
