//! Runs other programs. Dropping the future cancels the program and everything that it started.

mod cancel;
mod liveness;
mod pipes;

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output, Stdio};
use std::sync::Arc;

use tokio::io::AsyncWriteExt;
use tokio::process::ChildStdin;

use crate::error::{Code, Error, Result};
use crate::location::absolute;
use crate::platform;
use cancel::{LineSink, Running};
pub use cancel::{cancelled_programs_ended, kill_cancelled_programs, until_cancelled};
pub use liveness::LivenessFile;

const ERROR_LINES: usize = 20;

/// For a program that [`Program`] cannot run, such as one that needs the terminal.
pub fn command(name: impl AsRef<OsStr>) -> Command {
    Program::new(name).command()
}

pub struct Program {
    name: OsString,
    /// The line to run, if the program is the shell.
    script: Option<String>,
    args: Vec<OsString>,
    dir: Option<PathBuf>,
    /// In the order in which they were set. None removes one.
    variables: Vec<(OsString, Option<OsString>)>,
    input: Option<Vec<u8>>,
    input_file: Option<std::fs::File>,
}

/// A command that removes something. It runs when dropped, so also after Ctrl-C.
pub struct Removal(pub Option<Program>);

impl Drop for Removal {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.0.take().map(Program::text_blocking) {
            tracing::info!("{error:#}");
        }
    }
}

impl Program {
    pub fn new(name: impl AsRef<OsStr>) -> Self {
        Self {
            name: name.as_ref().into(),
            script: None,
            args: Vec::new(),
            dir: None,
            variables: Vec::new(),
            input: None,
            input_file: None,
        }
    }

    /// A line of the user's own shell script.
    pub fn shell(line: &str) -> Self {
        Self {
            script: Some(line.into()),
            ..Self::new(platform::SHELL)
        }
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args
            .extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub fn dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.dir = Some(dir.as_ref().into());
        self
    }

    pub fn envs(
        mut self,
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Self {
        for (name, value) in variables {
            self.variables
                .push((name.as_ref().into(), Some(value.as_ref().into())));
        }
        self
    }

    pub fn without_env(mut self, name: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.as_ref().into(), None));
        self
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = Some(bytes.into());
        self
    }

    /// For input that is too large to hold in memory.
    pub fn input_file(mut self, file: std::fs::File) -> Self {
        self.input_file = Some(file);
        self
    }

    pub fn name(&self) -> &OsStr {
        &self.name
    }

    /// The file that would run, or the error that running it would give.
    pub fn find(&self) -> Result<PathBuf> {
        (self.file()).ok_or_else(|| self.start_error(&io::ErrorKind::NotFound.into()))
    }

    /// Returns its stdout, or an error that ends with its stderr.
    pub async fn text(self) -> Result<String> {
        self.bytes().await.map(lossy)
    }

    /// The same for output that is not text.
    pub async fn bytes(self) -> Result<Vec<u8>> {
        let name = self.name.clone();
        stdout_of(&name, self.output().await?)
    }

    /// Like [`Self::text`], for code that is not async. The program shares the terminal's signals.
    pub fn text_blocking(self) -> Result<String> {
        let name = self.name.clone();
        let mut child = self
            .piped_command()
            .spawn()
            .map_err(|error| self.start_error(&error))?;
        let feed = child.stdin.take().zip(self.input);
        let output = std::thread::scope(|scope| {
            if let Some((mut stdin, input)) = feed {
                scope.spawn(move || io::Write::write_all(&mut stdin, &input));
            }
            child.wait_with_output()
        })?;
        stdout_of(&name, output).map(lossy)
    }

    /// Everything that it printed and its status, whether or not it succeeded.
    pub async fn output(self) -> Result<Output> {
        let mut running = self.spawn(None)?;
        let process = running.process();
        let stdin = feed(process.child.stdin.take(), self.input);
        let ((), printed) = tokio::join!(stdin, process.pipes.read_to_end());
        let (stdout, stderr) = printed?;
        let status = process.child.wait().await?;
        running.finished();
        Ok(Output {
            status,
            stdout,
            stderr,
        })
    }

    /// Passes on each line of stdout and stderr as it comes. A failure is an error.
    pub async fn stream(self, on_line: impl FnMut(String)) -> Result<()> {
        self.read_lines(on_line, None).await
    }

    /// Like [`Self::stream`], and also passes on what the program prints after it is cancelled.
    pub async fn relay(self, on_line: impl Fn(String) + Send + Sync + 'static) -> Result<()> {
        let sink: LineSink = Arc::new(on_line);
        self.read_lines(|line| sink(line), Some(sink.clone())).await
    }

    async fn read_lines(
        self,
        on_line: impl FnMut(String),
        after_cancel: Option<LineSink>,
    ) -> Result<()> {
        let name = self.name.clone();
        let mut running = self.spawn(after_cancel)?;
        let process = running.process();
        let stdin = feed(process.child.stdin.take(), self.input);
        let lines = process
            .pipes
            .read_lines_until(process.child.wait(), on_line);
        let ((), status) = tokio::join!(stdin, lines);
        running.finished();
        let status = status?;
        if status.success() {
            Ok(())
        } else {
            Err(failure(&name, status))
        }
    }

    fn command(&self) -> Command {
        let mut command = Command::new(self.file().as_deref().unwrap_or(self.name.as_ref()));
        platform::restore_file_limit(&mut command);
        if let Some(line) = &self.script {
            platform::pass_script(&mut command, line);
        }
        command.args(&self.args);
        if let Some(dir) = &self.dir {
            command.current_dir(dir);
        }
        for (name, value) in &self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }

    /// Finds the program as a shell in its folder would. On Windows, `Command` itself finds no
    /// `.cmd` or `.bat` file, and takes a relative path from devloop's folder.
    fn file(&self) -> Option<PathBuf> {
        let own = self.variables.iter().rfind(|(name, _)| name == "PATH");
        let path = own.map_or_else(|| std::env::var_os("PATH"), |(_, value)| value.clone());
        let dir = absolute(self.dir.as_deref().unwrap_or(".".as_ref()));
        let found = which::which_in(&self.name, path, dir).ok();
        found.filter(|file| file.is_absolute())
    }

    fn piped_command(&self) -> Command {
        // Arguments can hold secrets, so only the name is logged.
        tracing::debug!("running {}", self.name.display());
        let stdin = if self.input.is_some() {
            Stdio::piped()
        } else {
            let file = self.input_file.as_ref().and_then(|it| it.try_clone().ok());
            file.map_or_else(Stdio::null, Stdio::from)
        };
        let mut command = self.command();
        command
            .stdin(stdin)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    fn spawn(&self, after_cancel: Option<LineSink>) -> Result<Running> {
        let mut command = self.piped_command();
        platform::lead_process_group(&mut command);
        let spawned = tokio::process::Command::from(command).spawn();
        let child = spawned.map_err(|error| self.start_error(&error))?;
        Ok(Running::new(child, after_cancel))
    }

    fn start_error(&self, error: &io::Error) -> Error {
        let name = self.name.display();
        match &self.dir {
            Some(dir) if !dir.is_dir() => Error::new(format!(
                "cannot run `{name}` in {}: no such folder",
                dir.display()
            )),
            _ if error.kind() == io::ErrorKind::NotFound => {
                Error::of(Code::ProgramMissing, format!("`{name}` was not found"))
                    .hint("install it, or add its folder to PATH")
            }
            _ => Error::new(format!("cannot run `{name}`: {error}")),
        }
    }
}

async fn feed(stdin: Option<ChildStdin>, input: Option<Vec<u8>>) {
    if let Some((mut stdin, input)) = stdin.zip(input) {
        // A program may exit without reading; its status says whether that is a failure.
        let _ = stdin.write_all(&input).await;
    }
}

fn lossy(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes).into_owned()
}

fn stdout_of(name: &OsStr, output: Output) -> Result<Vec<u8>> {
    if output.status.success() {
        return Ok(output.stdout);
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    let lines: Vec<_> = stderr
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    let last = &lines[lines.len().saturating_sub(ERROR_LINES)..];
    Err(last
        .iter()
        .fold(failure(name, output.status), |error, line| {
            error.note(*line)
        }))
}

fn failure(name: &OsStr, status: ExitStatus) -> Error {
    Error::new(format!("`{}` failed ({status})", name.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_is_found_from_its_own_folder_and_on_its_own_path() {
        let folder = tempfile::tempdir().unwrap();
        let name = if cfg!(windows) { "mvnw.cmd" } else { "mvnw" };
        let file = folder.path().join(name);
        fs_err::write(&file, "").unwrap();
        platform::set_file_mode(&file, 0o755).unwrap();
        let started = |program: Program| PathBuf::from(program.command().get_program());
        assert_eq!(started(Program::new("./mvnw").dir(&folder)), file);
        assert_eq!(
            started(Program::new("mvnw").envs([("PATH", folder.path())])),
            file
        );
        assert_eq!(started(Program::new("./mvnw")), Path::new("./mvnw"));
    }
}
