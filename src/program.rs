//! Runs other programs. Dropping the future ends the program and everything that it started.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus, Output, Stdio};
use std::time::Duration;

use futures::StreamExt;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin};

use crate::error::{Code, Error, Result};
use crate::platform;

/// How long a program has to tidy up after it is asked to end.
const GRACE: Duration = Duration::from_secs(3);
const ERROR_LINES: usize = 20;
const MAX_LINE_BYTES: u64 = 1 << 20;

pub struct Program {
    command: Command,
    input: Option<Vec<u8>>,
}

impl Program {
    pub fn new(name: impl AsRef<OsStr>) -> Self {
        Self {
            command: Command::new(name),
            input: None,
        }
    }

    /// A line of the user's own shell script.
    pub fn shell(line: &str) -> Self {
        Self::new(platform::SHELL[0]).args([platform::SHELL[1], line])
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.command.current_dir(dir);
        self
    }

    pub fn envs(
        mut self,
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Self {
        self.command.envs(variables);
        self
    }

    pub fn without_env(mut self, name: impl AsRef<OsStr>) -> Self {
        self.command.env_remove(name);
        self
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = Some(bytes.into());
        self
    }

    /// Its stdout, or an error that ends with its stderr.
    pub async fn text(self) -> Result<String> {
        let name = self.name();
        stdout_of(&name, self.output().await?)
    }

    /// The same, for code that is not async. The program shares the terminal's signals.
    pub fn text_blocking(mut self) -> Result<String> {
        let name = self.name();
        self.connect_pipes();
        let mut child = self
            .command
            .spawn()
            .map_err(|error| self.start_error(&error))?;
        let feed = child.stdin.take().zip(self.input);
        let output = std::thread::scope(|scope| {
            if let Some((mut stdin, input)) = feed {
                scope.spawn(move || io::Write::write_all(&mut stdin, &input));
            }
            child.wait_with_output()
        })?;
        stdout_of(&name, output)
    }

    /// Everything that it printed and its status, whether or not it succeeded.
    pub async fn output(mut self) -> Result<Output> {
        let input = self.input.clone();
        let (mut child, group) = self.spawn()?;
        let ((), output) = tokio::join!(feed(child.stdin.take(), input), child.wait_with_output());
        group.release();
        Ok(output?)
    }

    /// Passes on each line of stdout and stderr as it comes. A failure is an error.
    pub async fn stream(mut self, mut on_line: impl FnMut(String)) -> Result<()> {
        let (name, input) = (self.name(), self.input.clone());
        let (mut child, group) = self.spawn()?;
        let stdin = child.stdin.take();
        let mut lines =
            futures::stream::select(lines(child.stdout.take()), lines(child.stderr.take()));
        let relay = async {
            let status = loop {
                tokio::select! {
                    Some(line) = lines.next() => on_line(line),
                    status = child.wait() => break status,
                }
            };
            // Something that it left in the background may hold the pipes open for ever.
            while let Ok(Some(line)) =
                tokio::time::timeout(Duration::from_millis(50), lines.next()).await
            {
                on_line(line);
            }
            status
        };
        let ((), status) = tokio::join!(feed(stdin, input), relay);
        group.release();
        let status = status?;
        if status.success() {
            Ok(())
        } else {
            Err(failure(&name, status))
        }
    }

    fn name(&self) -> OsString {
        self.command.get_program().to_owned()
    }

    fn connect_pipes(&mut self) {
        // Arguments can hold secrets, so only the name is logged.
        tracing::debug!("running {}", self.name().display());
        let stdin = if self.input.is_some() {
            Stdio::piped()
        } else {
            Stdio::null()
        };
        self.command
            .stdin(stdin)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
    }

    fn spawn(&mut self) -> Result<(Child, Group)> {
        self.connect_pipes();
        platform::lead_process_group(&mut self.command);
        let mut command =
            tokio::process::Command::from(std::mem::replace(&mut self.command, Command::new("")));
        let spawned = command.spawn();
        self.command = command.into_std();
        let child = spawned.map_err(|error| self.start_error(&error))?;
        let group = Group(child.id());
        Ok((child, group))
    }

    fn start_error(&self, error: &io::Error) -> Error {
        let name = self.command.get_program().display();
        match self.command.get_current_dir() {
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

/// Ends a process group when dropped, unless its leader finished by itself.
struct Group(Option<u32>);

impl Group {
    fn release(mut self) {
        self.0 = None;
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self
            .0
            .filter(|leader| platform::end_process_group(*leader, false))
        {
            std::thread::spawn(move || {
                std::thread::sleep(GRACE);
                platform::end_process_group(leader, true);
            });
        }
    }
}

async fn feed(stdin: Option<ChildStdin>, input: Option<Vec<u8>>) {
    if let Some((mut stdin, input)) = stdin.zip(input) {
        // A program may exit without reading; its status tells the story.
        let _ = stdin.write_all(&input).await;
    }
}

fn lines(pipe: Option<impl AsyncRead + Unpin>) -> impl futures::Stream<Item = String> + Unpin {
    Box::pin(futures::stream::unfold(
        pipe.map(BufReader::new),
        |reader| async {
            let (mut reader, mut line) = (reader?, Vec::new());
            let read = (&mut reader)
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut line)
                .await
                .ok()?;
            let text = String::from_utf8_lossy(&line)
                .trim_end_matches(['\r', '\n'])
                .to_owned();
            (read > 0).then_some((text, Some(reader)))
        },
    ))
}

fn stdout_of(name: &OsStr, output: Output) -> Result<String> {
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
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
