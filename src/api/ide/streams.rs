//! Where translated events go: to the history of each stream, and to the log files.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use prost::Message;
use prost_reflect::DynamicMessage;
use serde_json::{Value, json};

use super::history::History;
use super::schema::Version;
use crate::error::{Error, Result};
use crate::platform;

#[derive(Clone, Default)]
pub struct Histories {
    pub v1: History,
    pub v2: History,
    pub containers: History,
}

pub struct Streams {
    pub histories: Histories,
    /// When the event that is being translated happened.
    pub time: Timestamp,
    v1_file: LogFile,
    v2_file: LogFile,
    text_file: LogFile,
}

impl Streams {
    pub fn open(event_log: Option<&Path>, last_log: Option<&Path>) -> Result<Self> {
        let v2_log = event_log.map(|path| path.with_added_extension("v2"));
        Ok(Self {
            histories: Histories::default(),
            time: Timestamp::now(),
            v1_file: LogFile::open(event_log, true)?,
            v2_file: LogFile::open(v2_log.as_deref(), true)?,
            text_file: LogFile::open(last_log, false)?,
        })
    }

    /// `entry` is a line for people.
    pub fn v1(&mut self, kind: &str, fields: Value, entry: String) {
        let fields = json!({"timestamp": self.time, "event": {kind: fields}, "entry": entry});
        self.push(Version::V1, &Version::V1.event(fields), false);
    }

    pub fn v2(&mut self, kind: &str, fields: Value) {
        self.push(Version::V2, &self.v2_event(kind, fields), false);
    }

    /// One of devloop's own lines, or one from a build or a hook.
    pub fn own_line(&mut self, task_id: &str, subtask_id: &str, level: &str, line: &str) {
        let message = format!("{line}\n");
        self.text_file.write(|| message.clone());
        let fields = json!({"task_id": task_id, "subtask_id": subtask_id, "level": level, "message": message});
        let event = self.v2_event("skaffoldLogEvent", fields);
        self.push(Version::V2, &event, true);
    }

    pub fn container_line(&mut self, fields: Value) {
        let event = self.v2_event("applicationLogEvent", fields);
        (self.histories.containers).push(event.encode_to_vec().into(), true);
    }

    pub fn push(&mut self, version: Version, event: &DynamicMessage, is_line: bool) {
        let file = version.pick(&mut self.v1_file, &mut self.v2_file);
        file.write(|| serde_json::to_string(event).unwrap_or_default() + "\n");
        let history = version.pick(&self.histories.v1, &self.histories.v2);
        history.push(event.encode_to_vec().into(), is_line);
    }

    /// Ends the streams, and gives the first failure to write each file.
    pub fn close(&mut self) -> Vec<Error> {
        let Histories { v1, v2, containers } = &self.histories;
        [v1, v2, containers].into_iter().for_each(History::close);
        let files = [&mut self.v1_file, &mut self.v2_file, &mut self.text_file];
        Vec::from_iter(files.into_iter().filter_map(|file| file.failure.take()))
    }

    fn v2_event(&self, kind: &str, fields: Value) -> DynamicMessage {
        Version::V2.event(json!({"timestamp": self.time, kind: fields}))
    }
}

/// It is written as events come, so it needs no memory and survives a kill.
#[derive(Default)]
struct LogFile {
    file: Option<(PathBuf, File)>,
    failure: Option<Error>,
}

impl LogFile {
    fn open(path: Option<&Path>, appends: bool) -> Result<Self> {
        let Some(path) = path else {
            return Ok(Self::default());
        };
        let open = || {
            path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
            let is_new = !path.exists();
            let mut options = File::options();
            options.create(true).write(true);
            let file = options.append(appends).truncate(!appends).open(path)?;
            // The output of a build or a hook may hold secrets.
            if is_new {
                platform::set_file_mode(path, 0o600)?;
            }
            Ok(file)
        };
        let file = open().map_err(|error| cannot_write(path, &error))?;
        Ok(Self {
            file: Some((path.to_owned(), file)),
            failure: None,
        })
    }

    fn write(&mut self, text: impl FnOnce() -> String) {
        if let Some((path, file)) = &mut self.file
            && let Err(error) = file.write_all(text().as_bytes())
        {
            self.failure = Some(cannot_write(path, &error));
            self.file = None;
        }
    }
}

fn cannot_write(path: &Path, error: &std::io::Error) -> Error {
    Error::new(format!("cannot write {}: {error}", path.display()))
}
