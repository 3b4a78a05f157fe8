//! What is known of one image: how it starts, its programs, and the debuggers added to it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::command_line::CommandLine;
use super::{Runtime, buildpacks};

const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// Linux gives up after as many.
const MOST_LINKS: usize = 40;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Image {
    pub artifact: String,
    /// The artifact's `runtimeType`.
    pub runtime: Option<Runtime>,
    pub entrypoint: Vec<String>,
    pub cmd: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub labels: BTreeMap<String, String>,
    pub working_dir: String,
    /// Empty if they were not read.
    pub files: Files,
    /// The words that start each debugger that was added, or else why it was not.
    pub debuggers: BTreeMap<Runtime, Result<Vec<String>, String>>,
}

/// Both by absolute path.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Files {
    pub executables: BTreeMap<String, Executable>,
    pub links: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Executable {
    Go {
        /// As Go names it, such as `arm64`.
        architecture: String,
        has_debug_info: bool,
        is_optimised: bool,
    },
    Script {
        /// The words after `#!`, less a leading `env`.
        interpreter: Vec<String>,
        /// It ends by running its arguments as a command.
        is_wrapper: bool,
    },
    Other,
}

impl Image {
    /// The runtime of the image's own command.
    pub fn own_runtime(&self) -> Option<Runtime> {
        let line = CommandLine::of(&Value::Null, self);
        Runtime::choose(self, &line, |name| self.env.contains_key(name))
    }

    /// Whether there is more to learn from its files, which take a while to read.
    pub fn needs_files(&self) -> bool {
        let line = CommandLine::of(&Value::Null, self);
        let certain = self.runtime.or_else(|| Runtime::of_program(self, &line));
        matches!(certain, None | Some(Runtime::Go | Runtime::Python))
    }

    /// The runtimes that its containers are likely to use.
    pub fn likely_runtimes(&self) -> Vec<Runtime> {
        if let Some(runtime) = self.own_runtime() {
            return vec![runtime];
        }
        // With no command of its own, the manifests choose among its programs.
        let mut likely = Vec::new();
        if CommandLine::of(&Value::Null, self).is_placeholder() {
            likely.extend(self.go_architecture().map(|_| Runtime::Go));
            likely.extend(self.files.newest_python().map(|_| Runtime::Python));
        }
        likely
    }

    /// The processor of its Go programs, if any of them can be debugged.
    pub fn go_architecture(&self) -> Option<&str> {
        let line = CommandLine::of(&Value::Null, self);
        let own = self.find(&line).map(|(_, executable)| executable);
        let mut all = own.into_iter().chain(self.files.executables.values());
        all.find_map(|executable| match executable {
            Executable::Go {
                architecture,
                has_debug_info: true,
                ..
            } => Some(architecture.as_str()),
            _ => None,
        })
    }

    pub(super) fn working_dir(&self) -> &str {
        buildpacks::app_dir(self).unwrap_or(&self.working_dir)
    }

    /// The path of the line's program, and what it is.
    pub(super) fn find(&self, line: &CommandLine) -> Option<(String, &Executable)> {
        self.find_word(line.words.first()?, &line.working_dir)
    }

    pub(super) fn find_word(&self, word: &str, working_dir: &str) -> Option<(String, &Executable)> {
        let at = |path: String| {
            let executable = self.files.executable(&path)?;
            Some((path, executable))
        };
        if word.starts_with('/') {
            return at(word.to_owned());
        }
        if word.contains('/') {
            return at(format!("{}/{word}", working_dir.trim_end_matches('/')));
        }
        let path = self.env.get("PATH").map_or(DEFAULT_PATH, String::as_str);
        let mut on_path = path.split(':').map(|dir| format!("{dir}/{word}"));
        // The Buildpacks launcher adds each layer's folder to PATH.
        let in_layers = || {
            let ending = format!("/bin/{word}");
            let mut all = self.files.executables.keys();
            at(all
                .find(|it| it.starts_with("/layers/") && it.ends_with(&ending))?
                .clone())
        };
        on_path.find_map(at).or_else(in_layers)
    }
}

impl Files {
    /// The minor version of the newest Python 3.
    pub fn newest_python(&self) -> Option<u32> {
        let minor = |path: &String| base_name(path).strip_prefix("python3.")?.parse().ok();
        let paths = self.executables.keys().chain(self.links.keys());
        paths.filter_map(minor).max()
    }

    fn executable(&self, path: &str) -> Option<&Executable> {
        let mut left: Vec<_> = path.rsplit('/').collect();
        let (mut real, mut links) = (String::new(), 0);
        while let Some(part) = left.pop() {
            let parent = real.len();
            match part {
                "" | "." => continue,
                ".." => real.truncate(real.rfind('/').unwrap_or(0)),
                name => real.extend(["/", name]),
            }
            if let Some(target) = self.links.get(&real).filter(|_| part != "..") {
                links += 1;
                if links > MOST_LINKS {
                    return None;
                }
                real.truncate(if target.starts_with('/') { 0 } else { parent });
                left.extend(target.rsplit('/'));
            }
        }
        self.executables.get(&real)
    }
}

pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
