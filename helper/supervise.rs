//! Runs the container's program, and passes on its signals and its exit code.

use crate::path::{self, Path};
use crate::protocol::{Header, Kind};
use crate::runtime::Words;
use crate::sys::{self, Errno, Fd, Result};
use crate::{SOCKET, fail, files};

/// If the program ends this soon after an update, the container stays. A new container would run
/// the image's older code, and hide the failure.
const UPDATE_IS_RECENT_MS: u64 = 10_000;
const DEFAULT_GRACE_MS: u64 = 5000;
/// A process of another user cannot be killed, and is then left alone.
const KILL_MS: u64 = 2000;
const DEFAULT_PATH: &[u8] = b"/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

struct Supervisor {
    command: Words,
    environment: Words,
    /// The process that leads the program's group, while it runs.
    program: Option<isize>,
    last_code: u64,
    /// The connection of `helper attach`.
    session: Option<Fd>,
    grace_ms: u64,
    version: u64,
    /// Some files may be of the next version.
    is_updating: bool,
    is_terminating: bool,
    update_is_recent_until: u64,
}

pub fn run(command: Words, environment: Words) -> Result<()> {
    // With a read-only root no update can come, so the helper makes way for the program.
    let Ok(listener) = sys::listen(SOCKET) else {
        execute(command, environment)
    };
    files::set_mode(SOCKET, 0o666)?;
    sys::block_signals(u64::MAX);
    sys::adopt_orphans();
    let signals = sys::signal_file()?;
    let mut supervisor = Supervisor {
        command,
        environment,
        program: None,
        last_code: 0,
        session: None,
        grace_ms: DEFAULT_GRACE_MS,
        version: 0,
        is_updating: false,
        is_terminating: false,
        update_is_recent_until: 0,
    };
    supervisor.start()?;
    loop {
        let sources = [Some(&signals), supervisor.session.as_ref(), Some(&listener)];
        match sys::poll(sources, None) {
            [true, ..] => supervisor.take_signal(signals.next_signal()?),
            [_, true, _] => supervisor.take_message()?,
            [_, _, true] => supervisor.take_connection(listener.accept()?)?,
            _ => {}
        }
    }
}

impl Supervisor {
    fn take_signal(&mut self, signal: u32) {
        self.is_terminating |= signal == sys::SIGTERM;
        match (signal, self.program) {
            (sys::SIGCHLD, _) => self.reap(),
            // It comes from a write to a session that has closed.
            (sys::SIGPIPE, _) => {}
            (_, Some(program)) => sys::kill(program, signal),
            (sys::SIGTERM | sys::SIGINT | sys::SIGQUIT, None) => sys::exit(self.last_code),
            _ => {}
        }
    }

    fn reap(&mut self) {
        let Some(program) = self.program else {
            self.reap_all();
            return;
        };
        self.reap_all();
        if self.program.is_some() {
            return;
        }
        let follows_update = self.is_updating || sys::now() < self.update_is_recent_until;
        if self.is_terminating || self.session.is_none() || !follows_update {
            sys::exit(self.last_code);
        }
        self.end_group(program);
        if !self.is_updating {
            self.report(Kind::Exited, self.last_code);
        }
    }

    /// Returns whether any child is left.
    fn reap_all(&mut self) -> bool {
        loop {
            match sys::reap() {
                Ok(Some((child, code))) if Some(child) == self.program => {
                    (self.program, self.last_code) = (None, code);
                }
                Ok(Some(_)) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    fn take_connection(&mut self, connection: Fd) -> Result<()> {
        let has_spoken = sys::poll([Some(&connection)], Some(KILL_MS)) == [true];
        let Some(Ok(first)) = has_spoken.then(|| connection.receive()) else {
            return Ok(());
        };
        // Another session may have been cut off in the middle of its update.
        if self.is_updating && first.kind == Kind::Attach {
            give_up();
        }
        if first.kind == Kind::Attach {
            (self.session, self.grace_ms) = (Some(connection), first.number);
            self.report(Kind::Version, self.version);
            if self.program.is_none() {
                self.report(Kind::Exited, self.last_code);
            }
            return Ok(());
        }
        self.stop();
        if !self.is_updating {
            self.start_after_update()?;
        }
        let _ = connection.send(Header::of(Kind::Started, 0));
        Ok(())
    }

    /// An update opens with its commit, which is echoed, and closes with its version.
    fn take_message(&mut self) -> Result<()> {
        match self.session.as_ref().and_then(|it| it.receive().ok()) {
            None if self.is_updating => give_up(),
            None if self.program.is_none() => sys::exit(self.last_code),
            None => self.session = None,
            Some(message) if message.kind == Kind::Version => {
                (self.version, self.is_updating) = (message.number, false);
                self.start_after_update()?;
                self.report(Kind::Version, self.version);
            }
            Some(message) => {
                self.is_updating = true;
                if message.kind == Kind::CommitAndRestart {
                    self.stop();
                }
                self.report(Kind::Commit, message.number);
            }
        }
        Ok(())
    }

    fn report(&self, kind: Kind, number: u64) {
        if let Some(session) = &self.session {
            let _ = session.send(Header::of(kind, number));
        }
    }

    fn start_after_update(&mut self) -> Result<()> {
        self.update_is_recent_until = sys::now() + UPDATE_IS_RECENT_MS;
        if self.is_terminating && self.program.is_none() {
            sys::exit(self.last_code);
        }
        if self.program.is_none() {
            self.start()?;
            self.report(Kind::Started, 0);
        }
        Ok(())
    }

    fn start(&mut self) -> Result<()> {
        let child = sys::fork()?;
        // Both sides do it, since either may run first.
        if child == 0 {
            sys::lead_group(sys::process_id());
            sys::block_signals(0);
            execute(self.command, self.environment);
        }
        sys::lead_group(child);
        self.program = Some(child);
        Ok(())
    }

    fn stop(&mut self) {
        if let Some(program) = self.program {
            self.end_group(program);
            self.program = None;
        }
    }

    /// Also ends what has left the group, such as a daemon, which would keep its port.
    fn end_group(&mut self, group: isize) {
        let deadline = sys::now() + self.grace_ms;
        let mut has_asked_others = false;
        sys::kill(-group, sys::SIGTERM);
        while self.reap_all() && sys::now() < deadline + KILL_MS {
            if sys::now() >= deadline {
                sys::kill(-group, sys::SIGKILL);
                signal_children_outside(group, sys::SIGKILL);
            } else if self.program.is_none() && !has_asked_others {
                signal_children_outside(group, sys::SIGTERM);
                has_asked_others = true;
            }
            sys::sleep(2);
        }
    }
}

/// The next container starts from the image's own files.
fn give_up() -> ! {
    fail(&[b"an update was cut short, so the container ends"], 125)
}

fn signal_children_outside(group: isize, signal: u32) {
    let mut buffer = [0; 4096];
    let listed = files::read(c"/proc/thread-self/children", &mut buffer);
    let words = listed.split_inclusive(|byte| *byte == b' ');
    for child in words.filter_map(|word| path::number(word.strip_suffix(b" ")?, 10)) {
        if sys::group_of(child as isize) != group {
            sys::kill(child as isize, signal);
        }
    }
}

/// Finds the program as a container runtime does.
fn execute(command: Words, environment: Words) -> ! {
    let Some(name) = command.get(0) else {
        fail(&[b"the container has no command"], 127)
    };
    let mut error = Errno::NOT_FOUND;
    if name.contains(&b'/') {
        error = sys::execute(&Path::of(name), command, environment);
    } else {
        let folders = environment.iter().find_map(|it| it.strip_prefix(b"PATH="));
        for folder in folders.unwrap_or(DEFAULT_PATH).split(|byte| *byte == b':') {
            let mut file = Path::of(if folder.is_empty() { b"." } else { folder });
            if file.join(name).is_ok() && files::metadata(&file).is_ok() {
                error = sys::execute(&file, command, environment);
            }
        }
    }
    let (cause, code): (&[u8], _) = match error {
        Errno::NOT_FOUND => (b": no such file", 127),
        Errno::DENIED => (b": permission denied", 126),
        _ => (b": it is not a program for this node", 126),
    };
    fail(&[b"cannot run ", name, cause], code)
}
