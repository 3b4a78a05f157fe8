//! A command that is still running, such as `devloop dev`. It is killed when dropped.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use super::{Run, patience};

pub struct Running {
    child: Child,
    lines: Receiver<(Stream, String)>,
    seen: Run,
    /// How much of the output `wait_for` has passed over.
    cursor: usize,
}

#[derive(Clone, Copy)]
enum Stream {
    Stdout,
    Stderr,
}

impl Running {
    #[track_caller]
    pub(super) fn start(command: &mut Command) -> Self {
        let words = std::iter::once(command.get_program()).chain(command.get_args());
        let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
        let line = words.join(" ");
        let (sender, lines) = mpsc::channel();
        let (reader, stdout) = std::io::pipe().unwrap();
        relay(reader, Stream::Stdout, sender.clone());
        // Tests of `dev` rely on the order of errors and other lines, which two pipes would not keep.
        let stderr = if command
            .get_args()
            .next()
            .is_some_and(|word| word == "dev" || word == "debug")
        {
            stdout.try_clone().unwrap()
        } else {
            let (reader, stderr) = std::io::pipe().unwrap();
            relay(reader, Stream::Stderr, sender);
            stderr
        };
        command.stdout(stdout).stderr(stderr);
        let child = match command.process_group(0).spawn() {
            Ok(child) => child,
            Err(error) => panic!("cannot run `{line}`: {error}"),
        };
        // The command holds the pipes open until it is given others.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        Self {
            child,
            lines,
            seen: Run::pending(line),
            cursor: 0,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Waits for a line with this text, after the line that the last wait found, and returns it.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> String {
        let (line, end) = self.find(text, self.cursor);
        self.cursor = end;
        line
    }

    /// Waits for a line with this text anywhere in the output, for lines in no fixed order.
    #[track_caller]
    pub fn wait_for_anywhere(&mut self, text: &str) -> String {
        self.find(text, 0).0
    }

    /// Everything printed so far, on stdout and stderr.
    pub fn output(&mut self) -> &str {
        while self.receive(Duration::ZERO).is_ok() {}
        &self.seen.output
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Writes to its stdin, which must be piped.
    pub fn type_in(&mut self, text: &str) {
        let stdin = self.child.stdin.as_mut().expect("stdin is not piped");
        stdin.write_all(text.as_bytes()).unwrap();
    }

    /// Signals the process alone.
    pub fn signal(&self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
    }

    /// Interrupts its whole group, as a terminal does.
    pub fn ctrl_c(&self) {
        killpg(self.pid(), Signal::SIGINT).unwrap();
    }

    /// Ctrl-C, then waits for its end.
    #[track_caller]
    pub fn stop(self) -> Run {
        self.ctrl_c();
        self.finish()
    }

    /// Waits for its end.
    #[track_caller]
    pub fn finish(self) -> Run {
        self.finish_within(patience())
    }

    #[track_caller]
    pub fn finish_within(mut self, limit: Duration) -> Run {
        drop(self.child.stdin.take());
        let started = Instant::now();
        loop {
            assert!(started.elapsed() < limit, "`{}` hung", self.seen.command);
            // Asked first, since its last lines may come between a wait and this question.
            let had_ended = !self.is_running();
            match self.receive(Duration::from_secs(1)) {
                Err(RecvTimeoutError::Disconnected) => break,
                // Something that it left behind may hold the pipes open.
                Err(RecvTimeoutError::Timeout) if had_ended => break,
                _ => {}
            }
        }
        self.seen.code = self.child.wait().unwrap().code();
        std::mem::replace(&mut self.seen, Run::pending(String::new()))
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.id().cast_signed())
    }

    /// The first line with `text` after byte `from`, and where that line ends.
    #[track_caller]
    fn find(&mut self, text: &str, mut from: usize) -> (String, usize) {
        let started = Instant::now();
        loop {
            for line in self.seen.output[from..].split_inclusive('\n') {
                from += line.len();
                if line.contains(text) {
                    return (line.trim_end().to_owned(), from);
                }
            }
            let left = patience().saturating_sub(started.elapsed());
            assert!(!left.is_zero(), "gave up waiting for {text:?}");
            let ended = self.receive(left) == Err(RecvTimeoutError::Disconnected);
            assert!(!ended, "it ended without printing {text:?}");
        }
    }

    fn receive(&mut self, wait: Duration) -> Result<(), RecvTimeoutError> {
        let (stream, line) = self.lines.recv_timeout(wait)?;
        self.seen.output.push_str(&line);
        match stream {
            Stream::Stdout => self.seen.stdout.push_str(&line),
            Stream::Stderr => self.seen.stderr.push_str(&line),
        }
        Ok(())
    }
}

impl Drop for Running {
    #[expect(clippy::print_stderr, reason = "the test runner shows it on failure")]
    fn drop(&mut self) {
        if self.is_running() {
            let _ = killpg(self.pid(), Signal::SIGKILL);
            let _ = self.child.wait();
        }
        if std::thread::panicking() && !self.seen.command.is_empty() {
            let command = self.seen.command.clone();
            eprintln!("--- output of `{command}`:\n{}---", self.output());
        }
    }
}

impl Run {
    fn pending(command: String) -> Self {
        Self {
            command,
            code: None,
            stdout: String::new(),
            stderr: String::new(),
            output: String::new(),
        }
    }
}

fn relay(pipe: impl Read + Send + 'static, stream: Stream, lines: Sender<(Stream, String)>) {
    std::thread::spawn(move || {
        let (mut pipe, mut line) = (BufReader::new(pipe), Vec::new());
        while pipe.read_until(b'\n', &mut line).is_ok_and(|read| read > 0) {
            let _ = lines.send((stream, String::from_utf8_lossy(&line).into_owned()));
            line.clear();
        }
    });
}
