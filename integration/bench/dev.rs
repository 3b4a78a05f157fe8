//! A running `dev`: the time from a save to the server's taking it, and the memory held.

use std::time::{Duration, Instant};

use crate::Bench;
use crate::fixtures::{SERVICES, manifest_file, revision, write_services};
use crate::results::Sample;
use crate::support::{Cluster, Exec, Project, Proxy, Running, eventually, eventually_some};
use crate::tools::Tool::{self, Devloop, Skaffold, Tilt};
use crate::tools::{distant_project, memory_of};

/// What devloop and Skaffold print when they are idle.
pub const IDLE: &str = "Watching for changes";

pub fn run(bench: &mut Bench) {
    bench.each_round_trip(&[Devloop, Skaffold, Tilt], |bench, tool, round_trip| {
        let (project, proxy) = distant_project(&Cluster::shared(), round_trip);
        write_services(&project);
        let mut session = Session::start(tool, &project, &proxy, SERVICES);
        for _ in bench.repeats() {
            pause_until_quiet(&proxy, tool);
            let sample = session.edit();
            (bench.results).add("Save to applied", Some(round_trip), tool, sample);
        }
        let memory = session.memory();
        bench
            .results
            .add("Memory while watching", None, tool, memory);
    });
}

pub struct Session<'a> {
    tool: Tool,
    project: &'a Project,
    proxy: &'a Proxy,
    running: Running,
    /// The file in the middle, since some tools work through them in order.
    file: String,
    edits: usize,
}

impl<'a> Session<'a> {
    /// Returns once a project of this many files is deployed.
    pub fn start(tool: Tool, project: &'a Project, proxy: &'a Proxy, files: usize) -> Self {
        let arguments = match tool {
            Tilt => "up --stream --port 0",
            _ => "dev --status-check=false --cleanup=false",
        };
        let mut session = Self {
            tool,
            project,
            proxy,
            running: tool.command(project, arguments).start(),
            file: manifest_file(files / 2),
            edits: 0,
        };
        if tool == Tilt {
            eventually("Tilt to deploy", || {
                crate::fixtures::deployed(project) == files * 5
            });
        }
        session.wait_until_idle();
        session
    }

    /// Changes one value, and times it until the server has answered the write that carries it.
    pub fn edit(&mut self) -> Sample {
        let (old, new) = (revision(self.edits), revision(self.edits + 1));
        self.edits += 1;
        let text = self.project.read(&self.file).replacen(&old, &new, 1);
        let before = self.proxy.request_count();
        let saved = Instant::now();
        self.project.write(&self.file, text);
        let applied = eventually_some("the edit to be applied", || {
            let requests = self.proxy.requests_after(before).into_iter();
            let mut writes = requests.filter(|it| it.is_write() && it.mentions(&new));
            writes.find_map(|write| write.answer.filter(|(status, _)| *status < 300))
        });
        self.wait_until_idle();
        Sample::time(applied.1 - saved).with_requests(self.proxy.request_count() - before)
    }

    pub fn memory(&self) -> Sample {
        memory_of(self.running.id())
    }

    fn wait_until_idle(&mut self) {
        if self.tool == Tilt {
            pause_until_quiet(self.proxy, Tilt);
        } else {
            self.running.wait_for(IDLE);
        }
    }
}

/// A person's saves are seconds apart, so the tool and the controllers get time to come to rest.
pub fn pause_until_quiet(proxy: &Proxy, tool: Tool) {
    let pause = Duration::from_millis(if tool == Tilt { 1500 } else { 500 });
    eventually("a pause in requests", || {
        let before = proxy.request_count();
        std::thread::sleep(pause);
        !proxy.requests_after(before).iter().any(|it| it.is_write())
    });
}
