//! Runs the `helm` program against one cluster.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use tokio::sync::OnceCell;

use crate::error::{Error, Result};
use crate::manifest::Secrets;
use crate::program::Program;

/// The first version that can label a release.
const OLDEST: (u32, u32) = (3, 13);
const ERROR_LINES: usize = 20;

/// Which cluster `helm` talks to. What is not set is left to its own defaults.
#[derive(Debug, Clone, Default)]
pub struct Access {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

#[derive(Clone)]
pub struct Helm {
    pub access: Access,
    major_version: Arc<OnceCell<u32>>,
    plugin_folders: Arc<OnceCell<Vec<PathBuf>>>,
}

pub struct Call {
    pub args: Vec<String>,
    pub dir: PathBuf,
    pub variables: Vec<(&'static str, PathBuf)>,
    /// For standard input.
    pub input: Option<Vec<u8>>,
    /// What to keep out of an error.
    pub secrets: Secrets,
}

impl Call {
    pub fn new(args: &[&str]) -> Self {
        Self {
            args: args.iter().map(|arg| (*arg).to_owned()).collect(),
            dir: ".".into(),
            variables: Vec::new(),
            input: None,
            secrets: Secrets::default(),
        }
    }

    pub fn flag(&mut self, name: &str, value: impl Into<String>) {
        self.args.extend([name.to_owned(), value.into()]);
    }

    pub fn optional(&mut self, name: &str, value: &Option<String>) {
        value.iter().for_each(|value| self.flag(name, value));
    }

    pub fn switch(&mut self, name: &str, is_on: bool) {
        self.args.extend(is_on.then(|| name.to_owned()));
    }
}

impl Helm {
    pub fn new(access: Access) -> Self {
        Self {
            access,
            major_version: Arc::default(),
            plugin_folders: Arc::default(),
        }
    }

    /// The same `helm`, with another kubeconfig.
    pub(super) fn through(&self, kubeconfig: PathBuf, context: &str) -> Self {
        let mut helm = self.clone();
        helm.access.kubeconfig = Some(kubeconfig);
        helm.access.context = Some(context.into());
        helm
    }

    /// Its stdout, or an error in Helm's own words.
    pub async fn run(&self, mut call: Call) -> Result<String> {
        call.optional("--kube-context", &self.access.context);
        if let Some(file) = &self.access.kubeconfig {
            call.flag(
                "--kubeconfig",
                crate::location::absolute(file).to_string_lossy(),
            );
        }
        let mut program = Program::new("helm").args(&call.args).dir(&call.dir);
        if let Some(input) = call.input {
            program = program.input(input);
        }
        let output = program.envs(call.variables).output().await?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let said = String::from_utf8_lossy(&output.stderr);
        Err(failure(&said, &call.secrets)
            .unwrap_or_else(|| Error::new(format!("`helm` failed ({})", output.status))))
    }

    pub async fn major_version(&self) -> Result<u32> {
        let ask = || async {
            let printed = self.run(Call::new(&["version", "--short"])).await?;
            let printed = printed.trim();
            let mut numbers = printed.trim_start_matches('v').split('.').map(str::parse);
            match numbers.next().zip(numbers.next()) {
                Some((Ok(major), Ok(minor))) if (major, minor) >= OLDEST => Ok(major),
                _ => Err(
                    Error::new(format!("this version of Helm is too old: {printed}"))
                        .hint(format!("install Helm {}.{} or later", OLDEST.0, OLDEST.1)),
                ),
            }
        };
        self.major_version.get_or_try_init(ask).await.copied()
    }

    pub async fn plugin_folders(&self) -> Result<Vec<PathBuf>> {
        let ask = || async {
            let printed = self.run(Call::new(&["env", "HELM_PLUGINS"])).await?;
            let folders = std::env::split_paths(printed.trim());
            Ok(folders.map(crate::location::absolute).collect())
        };
        self.plugin_folders.get_or_try_init(ask).await.cloned()
    }
}

/// Helm's YAML parser quotes the text that it cannot read, which is often an unquoted password.
fn without_yaml_quote(line: &str) -> Cow<'_, str> {
    static QUOTE: LazyLock<Regex> = LazyLock::new(|| {
        let before = r"unknown anchor|invalid map key:|unsupported map key|cannot (?:unmarshal|decode) !!\w+";
        Regex::new(&format!("({before}) .*")).expect("a fixed pattern")
    });
    QUOTE.replace(line, "$1 ***")
}

/// The error starts at Helm's `Error:` line; what comes before it is warnings and debugging.
fn failure(stderr: &str, secrets: &Secrets) -> Option<Error> {
    let lines: Vec<_> = stderr
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    let start = lines.iter().position(|line| line.starts_with("Error: "));
    let start = start.unwrap_or(lines.len().saturating_sub(ERROR_LINES));
    let lines = lines.into_iter().skip(start).take(ERROR_LINES);
    let mut lines =
        lines.map(|line| secrets.hide(&without_yaml_quote(line.trim_start_matches("Error: "))));
    let error = Error::new(lines.next()?);
    Some(lines.fold(error, Error::note))
}
