//! A command on a pseudo-terminal of its own, as a user's shell would run it.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use nix::sys::signal::{Signal, killpg};
use nix::sys::termios::{LocalFlags, tcgetattr};
use nix::unistd::Pid;

use super::eventually_some;

/// The command is killed when this is dropped.
pub struct Terminal {
    child: Child,
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
    /// How much of the screen `wait_for` has passed over.
    cursor: usize,
}

impl Terminal {
    pub fn start(mut command: Command) -> Self {
        let terminal = nix::pty::openpty(None, None).unwrap();
        // Copies are closed on exec, so no command holds the terminal open by accident.
        let keyboard = File::from(terminal.master.try_clone().unwrap());
        drop(terminal.master);
        let end = || Stdio::from(terminal.slave.try_clone().unwrap());
        command.env("TERM", "dumb").env("NO_COLOR", "1");
        command.stdin(end()).stdout(end()).stderr(end());
        // SAFETY: both calls are allowed between fork and exec.
        unsafe {
            command.pre_exec(|| {
                nix::unistd::setsid()?;
                nix::libc::ioctl(0, nix::libc::TIOCSCTTY as _, 0);
                Ok(())
            });
        }
        let screen = Arc::<Mutex<Vec<u8>>>::default();
        let (mut output, shown) = (keyboard.try_clone().unwrap(), screen.clone());
        std::thread::spawn(move || {
            let mut part = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut part) {
                shown.lock().unwrap().extend(&part[..length]);
            }
        });
        Self {
            child: command.spawn().unwrap(),
            keyboard,
            screen,
            cursor: 0,
        }
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(&self.screen.lock().unwrap()).into_owned()
    }

    /// Waits for this text, after what the last wait found. It need not end a line.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> &mut Self {
        let found = eventually_some(text, || self.output()[self.cursor..].find(text));
        self.cursor += found + text.len();
        self
    }

    pub fn type_in(&mut self, text: &str) -> &mut Self {
        self.keyboard.write_all(text.as_bytes()).unwrap();
        self
    }

    /// Whether the terminal echoes and waits for Enter, as a shell leaves it.
    pub fn reads_lines(&self) -> bool {
        let flags = tcgetattr(&self.keyboard).unwrap().local_flags;
        flags.contains(LocalFlags::ICANON | LocalFlags::ECHO)
    }

    /// Waits for the command's end, and gives its exit code.
    #[track_caller]
    pub fn finish(&mut self) -> Option<i32> {
        eventually_some("the command to end", || self.child.try_wait().unwrap()).code()
    }
}

impl Drop for Terminal {
    #[expect(clippy::print_stderr, reason = "the test runner shows it on failure")]
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            let _ = killpg(
                Pid::from_raw(self.child.id().cast_signed()),
                Signal::SIGKILL,
            );
            let _ = self.child.wait();
        }
        if std::thread::panicking() {
            eprintln!("--- the terminal:\n{}---", self.output());
        }
    }
}
