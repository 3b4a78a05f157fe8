//! A finished command, and assertions that show all of its output when they fail.

use std::fmt;
use std::process::Command;

use serde::Deserialize;
use serde_json::Value;

use super::Running;

pub trait Exec {
    /// Starts the command in a process group of its own, as a terminal would.
    fn start(&mut self) -> Running;

    /// Runs it to its end. A hang fails the test.
    #[track_caller]
    fn run(&mut self) -> Run {
        self.start().finish()
    }
}

impl Exec for Command {
    #[track_caller]
    fn start(&mut self) -> Running {
        Running::start(self)
    }
}

pub struct Run {
    pub(super) command: String,
    /// None if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// Both, line by line as they arrived.
    pub output: String,
}

impl Run {
    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    /// Exits with an error of its own making: neither a panic nor a signal.
    #[track_caller]
    pub fn fails(self) -> Self {
        let failed = !matches!(self.code, None | Some(0 | 101));
        assert!(failed, "expected a failure from {self}");
        self
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == Some(code), "expected exit {code} from {self}");
        self
    }

    /// The text is on stdout or stderr.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.output.contains(text), "expected {text:?} from {self}");
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.output.contains(text), "unwanted {text:?} from {self}");
        self
    }

    #[track_caller]
    pub fn says_in_order(self, texts: &[&str]) -> Self {
        let mut rest = self.output.as_str();
        for text in texts {
            let Some((_, after)) = rest.split_once(text) else {
                panic!("expected {text:?}, in the order {texts:?}, from {self}");
            };
            rest = after;
        }
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("expected JSON ({error}) from {self}"),
        }
    }

    /// The YAML documents on stdout, less the empty ones.
    #[track_caller]
    pub fn documents(&self) -> Vec<Value> {
        let documents = serde_yaml::Deserializer::from_str(&self.stdout).map(Value::deserialize);
        match documents.collect::<Result<Vec<_>, _>>() {
            Ok(documents) => documents.into_iter().filter(|d| !d.is_null()).collect(),
            Err(error) => panic!("expected YAML ({error}) from {self}"),
        }
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let code = self.code.map_or("a signal".into(), |code| code.to_string());
        write!(
            f,
            "`{}`, which ended with {code}:\n{}",
            self.command, self.output
        )
    }
}
