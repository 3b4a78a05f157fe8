//! devloop's one long session in a container: updates come in, and news of the program goes out.

use crate::protocol::{Header, Kind};
use crate::stage::{Refusal, Stage};
use crate::sys::{self, Fd, Result, STDIN, STDOUT};
use crate::{WORK_FOLDER, files, path};

/// How long a program with no known port must run.
const SETTLING_MS: u64 = 2000;
const LOOK_EVERY_MS: u64 = 50;

struct Session {
    supervisor: Fd,
    /// The one that its readiness probe uses, or 0.
    port: u64,
    /// When the program started, until it has settled.
    started_at: Option<u64>,
}

pub fn run(port: u64, grace_ms: u64) -> Result<()> {
    // A connection that is cut must not end this process in the middle of an update.
    sys::block_signals(1 << (sys::SIGPIPE - 1));
    if let Err(error) = files::check_writable(&path::Path::of(WORK_FOLDER)) {
        return refuse(&Refusal::new(error, b"/"));
    }
    let Some(supervisor) = crate::connect() else {
        return STDOUT.send(Header::of(Kind::Unsupervised, 0));
    };
    supervisor.send(Header::of(Kind::Attach, grace_ms))?;
    let version = supervisor.receive()?;
    STDOUT.send(version)?;
    let mut session = Session {
        supervisor,
        port,
        started_at: (version.number > 0).then(sys::now),
    };
    let mut stage = Stage::new()?;
    let outcome = session.serve(&mut stage);
    stage.clear();
    outcome
}

impl Session {
    fn serve(&mut self, stage: &mut Stage) -> Result<()> {
        loop {
            let limit = self.started_at.map(|_| LOOK_EVERY_MS);
            match sys::poll([Some(&self.supervisor), Some(&STDIN)], limit) {
                [true, _] => self.pass_on(self.supervisor.receive()?)?,
                [_, true] => match STDIN.receive() {
                    Err(_) => return Ok(()),
                    Ok(header) if matches!(header.kind, Kind::Commit | Kind::CommitAndRestart) => {
                        self.commit(header, stage)?;
                        stage.clear();
                    }
                    Ok(header) => stage.add(header)?,
                },
                _ if self.has_settled() => {
                    self.started_at = None;
                    STDOUT.send(Header::of(Kind::Settled, 0))?;
                }
                _ => {}
            }
        }
    }

    fn pass_on(&mut self, news: Header) -> Result<()> {
        match news.kind {
            Kind::Started => self.started_at = Some(sys::now()),
            Kind::Exited => self.started_at = None,
            _ => {}
        }
        STDOUT.send(news)
    }

    /// If this fails half-way, the session ends, and the supervisor then ends the container.
    fn commit(&mut self, commit: Header, stage: &Stage) -> Result<()> {
        if let Some(refusal) = &stage.refusal {
            return refuse(refusal);
        }
        self.supervisor.send(commit)?;
        loop {
            match self.supervisor.receive()? {
                answer if answer.kind == Kind::Commit => break,
                news => drop(self.pass_on(news)),
            }
        }
        let mut failure = None;
        if let Err(error) = stage.put_in_place(&mut failure) {
            failure.as_ref().map(refuse);
            return Err(error);
        }
        (self.supervisor).send(Header::of(Kind::Version, commit.number))
    }

    fn has_settled(&self) -> bool {
        match (self.started_at, self.port) {
            (None, _) => false,
            (Some(start), 0) => sys::now() >= start + SETTLING_MS,
            (_, port) => is_listening(port),
        }
    }
}

fn refuse(refusal: &Refusal) -> Result<()> {
    let path = refusal.path.bytes();
    STDOUT.send(Header {
        path_length: path.len(),
        ..Header::of(Kind::Refused, refusal.error.0)
    })?;
    STDOUT.write_all(path)
}

/// Looks at the kernel's tables, which list the listening sockets first, so the program gets no traffic.
fn is_listening(port: u64) -> bool {
    let is_wanted = |line: &[u8]| {
        let mut fields = line.split(|byte| *byte == b' ').filter(|it| !it.is_empty());
        let local = fields.nth(1).and_then(<[u8]>::last_chunk::<4>);
        local.and_then(|it| path::number(it, 16)) == Some(port) && fields.nth(1) == Some(b"0A")
    };
    let mut buffer = [0; 1 << 15];
    [c"/proc/net/tcp", c"/proc/net/tcp6"].iter().any(|table| {
        let mut lines = files::read(table, &mut buffer).split(|byte| *byte == b'\n');
        lines.any(is_wanted)
    })
}
