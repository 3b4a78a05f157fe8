//! The sandbox's processes and their folder, none of which outlives devloop.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::error::{Error, Result};
use crate::platform::{self, ChildGuard};

const LOG_LINES: usize = 8;

pub struct Servers {
    running: Vec<Server>,
    guard: ChildGuard,
    folder: tempfile::TempDir,
}

struct Server {
    name: String,
    log: PathBuf,
    process: Child,
}

impl Servers {
    pub fn new() -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("devloop-sandbox-")
            .tempdir()?;
        platform::set_file_mode(folder.path(), 0o700)?;
        Ok(Self {
            running: Vec::new(),
            guard: ChildGuard::start(folder.path())?,
            folder,
        })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn start(&mut self, program: &Path, flags: Vec<String>) -> Result<()> {
        let name = program.file_stem().unwrap_or_default().display();
        let log = self.folder().join(format!("{name}.log"));
        let output = fs_err::File::create(&log)?.into_file();
        let mut command = Command::new(program);
        command
            .args(flags)
            .current_dir(self.folder())
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output);
        // etcd refuses to start when a variable repeats one of its flags.
        for (variable, _) in std::env::vars_os() {
            if variable.as_encoded_bytes().starts_with(b"ETCD_") {
                command.env_remove(variable);
            }
        }
        if cfg!(target_arch = "aarch64") {
            command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
        }
        let process = self
            .guard
            .spawn(&mut command)
            .map_err(|error| Error::new(format!("cannot run {}: {error}", program.display())))?;
        self.running.push(Server {
            name: name.to_string(),
            log,
            process,
        });
        Ok(())
    }

    /// Fails if a server has exited, with the end of its output.
    pub fn check(&mut self) -> Result<()> {
        for server in &mut self.running {
            if let Some(status) = server.process.try_wait()? {
                let message = format!("the sandbox's {} stopped ({status})", server.name);
                return Err(server.with_log(Error::new(message)));
            }
        }
        Ok(())
    }

    pub fn with_newest_log(&self, error: Error) -> Error {
        match self.running.last() {
            Some(server) => server.with_log(error),
            None => error,
        }
    }

    pub fn lost_a_port(&self) -> bool {
        let lost = |server: &Server| server.output().contains("address already in use");
        self.running.iter().any(lost)
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        for server in self.running.iter_mut().rev() {
            let _ = server.process.kill();
            let _ = server.process.wait();
        }
    }
}

impl Server {
    fn output(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    fn with_log(&self, error: Error) -> Error {
        let output = self.output();
        let lines = output.lines().filter(|line| !line.trim().is_empty());
        let last: Vec<_> = lines.rev().take(LOG_LINES).collect();
        last.into_iter().rev().fold(error, Error::note)
    }
}
