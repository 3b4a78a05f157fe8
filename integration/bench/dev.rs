//! A running `dev`: the time from a save to the server's taking it, and the memory held.

use std::time::{Duration, Instant};

use crate::fixtures::{deployed, manifest_file, revision, services, wait_for_pods, write_services};
use crate::results::Sample;
use crate::support::{Cluster, Exec, Project, Proxy, Running, eventually, eventually_some};
use crate::tools::Tool::{self, Devloop, Skaffold, Tilt};
use crate::tools::{memory_of, proxied_project};
use crate::{Bench, OPTIONS, repeats};

/// What devloop and Skaffold print when they are idle.
pub const IDLE: &str = "Watching for changes";

pub fn run(bench: &mut Bench) {
    bench.each(&[Devloop, Skaffold, Tilt], |results, tool| {
        let (project, proxy) = proxied_project(&Cluster::shared());
        write_services(&project);
        let mut session = Session::start(tool, &project, &proxy, services());
        wait_for_pods(&project, services());
        for &round_trip in &OPTIONS.round_trips {
            proxy.set_round_trip(Duration::from_millis(round_trip));
            for _ in repeats() {
                pause_until_quiet(&proxy, tool);
                results.add("Save to applied", Some(round_trip), tool, session.edit());
            }
        }
        results.add("Memory while watching", None, tool, session.memory());
        session.stop();
    });
}

pub struct Session<'a> {
    tool: Tool,
    project: &'a Project,
    proxy: &'a Proxy,
    running: Running,
    /// The file that is edited.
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
        let running = tool.command(project, arguments).start();
        // The file in the middle, since some tools work through them in order.
        let mut session = Self::attach(tool, project, proxy, running, &manifest_file(files / 2));
        if tool == Tilt {
            eventually("Tilt to deploy", || deployed(project) == files * 5);
        }
        session.wait_until_idle();
        session
    }

    /// Takes over a `dev` that the caller has started. `file` must hold `revision(0)`.
    pub fn attach(
        tool: Tool,
        project: &'a Project,
        proxy: &'a Proxy,
        running: Running,
        file: &str,
    ) -> Self {
        Self {
            tool,
            project,
            proxy,
            running,
            file: file.to_owned(),
            edits: 0,
        }
    }

    /// Like [`Self::save`], and also counts the requests until the tool is idle again.
    pub fn edit(&mut self) -> Sample {
        let before = self.proxy.request_count();
        let time = self.save();
        self.wait_until_idle();
        time.with_requests(self.proxy.request_count() - before)
    }

    /// Changes one value, and times it until the server has answered the write that carries it.
    pub fn save(&mut self) -> Sample {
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
        Sample::time(applied.1 - saved)
    }

    pub fn memory(&self) -> Sample {
        memory_of(self.running.id())
    }

    pub fn stop(self) {
        self.running.stop();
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
    let pause = Duration::from_millis(if tool == Tilt { 1000 } else { 300 });
    eventually("a pause in requests", || {
        let before = proxy.request_count();
        std::thread::sleep(pause);
        !proxy.requests_after(before).iter().any(|it| it.is_write())
    });
}
