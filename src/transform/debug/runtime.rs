//! Which language a container runs.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::buildpacks;
use super::command_line::CommandLine;
use super::image::{Executable, Image, base_name};
use crate::error::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Runtime {
    Go,
    Jvm,
    Nodejs,
    Python,
    Netcore,
}

/// The variables that give each runtime away. The first runtime with one of them is chosen.
const VARIABLES: [(Runtime, &str); 5] = [
    (Runtime::Jvm, "JAVA_TOOL_OPTIONS JAVA_VERSION"),
    (Runtime::Nodejs, "NODE_VERSION NODEJS_VERSION NODE_ENV"),
    (
        Runtime::Python,
        "PYTHON_VERSION PYTHONCASEOK PYTHONDONTWRITEBYTECODE PYTHONHASHSEED PYTHONHOME \
         PYTHONINSPECT PYTHONIOENCODING PYTHONOPTIMIZE PYTHONPATH PYTHONUNBUFFERED PYTHONUSERBASE \
         PYTHONUSERSITE PYTHONVERBOSE PYTHONWARNINGS",
    ),
    (
        Runtime::Netcore,
        "ASPNETCORE_URLS DOTNET_RUNNING_IN_CONTAINER DOTNET_SYSTEM_GLOBALIZATION_INVARIANT",
    ),
    (
        Runtime::Go,
        "GODEBUG GOGC GOMAXPROCS GOTRACEBACK KO_DATA_PATH",
    ),
];

impl Runtime {
    /// Reads an artifact's `runtimeType`.
    pub fn named(name: &str) -> Result<Self> {
        Ok(match &*name.to_lowercase() {
            "go" | "golang" => Self::Go,
            "jvm" | "java" => Self::Jvm,
            "nodejs" | "node" | "npm" => Self::Nodejs,
            "python" => Self::Python,
            "netcore" | "dotnet" | ".net" => Self::Netcore,
            _ => {
                return Err(Error::new(format!("`{name}` is not a `runtimeType`"))
                    .hint("use go, jvm, nodejs, python or netcore"));
            }
        })
    }

    /// As annotations and helper images spell it.
    pub fn id(self) -> &'static str {
        match self {
            Self::Go => "go",
            Self::Jvm => "jvm",
            Self::Nodejs => "nodejs",
            Self::Python => "python",
            Self::Netcore => "netcore",
        }
    }

    /// The others have theirs built in.
    pub fn needs_debugger(self) -> bool {
        matches!(self, Self::Go | Self::Python | Self::Netcore)
    }

    /// By `runtimeType`, or else the program, or else the variables, or else the buildpacks.
    pub(super) fn choose(
        image: &Image,
        line: &CommandLine,
        has_variable: impl Fn(&str) -> bool,
    ) -> Option<Self> {
        let by_variables = || {
            let mut all = VARIABLES.into_iter();
            let found = all.find(|(_, names)| names.split(' ').any(&has_variable));
            found.map(|(runtime, _)| runtime)
        };
        (image.runtime)
            .or_else(|| Self::of_program(image, line))
            .or_else(by_variables)
            .or_else(|| buildpacks::has_built_go(image).then_some(Self::Go))
    }

    pub(super) fn of_program(image: &Image, line: &CommandLine) -> Option<Self> {
        Self::of_word(image, line.words.first()?, &line.working_dir)
    }

    pub(super) fn of_word(image: &Image, word: &str, working_dir: &str) -> Option<Self> {
        Self::of_name(word).or_else(|| match image.find_word(word, working_dir)?.1 {
            Executable::Go { .. } => Some(Self::Go),
            Executable::Script { interpreter, .. } => Self::of_name(interpreter.first()?),
            Executable::Other => None,
        })
    }

    pub(super) fn of_name(program: &str) -> Option<Self> {
        let is_version = |rest: &str| rest.chars().all(|c| c.is_ascii_digit() || c == '.');
        match base_name(program) {
            "dlv" => Some(Self::Go),
            "java" => Some(Self::Jvm),
            "node" | "nodemon" | "npm" => Some(Self::Nodejs),
            "dotnet" => Some(Self::Netcore),
            name if name.strip_prefix("python").is_some_and(is_version) => Some(Self::Python),
            _ => None,
        }
    }
}

impl fmt::Display for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.id())
    }
}
