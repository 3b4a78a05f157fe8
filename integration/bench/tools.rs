//! devloop and its peers, and how to run each without it calling home.

use std::net::{Ipv4Addr, TcpListener};
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use clap::ValueEnum;

use crate::OPTIONS;
use crate::results::Sample;
use crate::support::{Cluster, Exec, Project, Proxy, Run, find_tool, tool};

const LONGEST_RUN: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Tool {
    Devloop,
    Kubectl,
    Kustomize,
    Skaffold,
    Tilt,
    Helm,
}

impl Tool {
    pub fn name(self) -> &'static str {
        match self {
            Self::Devloop => "devloop",
            Self::Kubectl => "kubectl",
            Self::Kustomize => "kustomize",
            Self::Skaffold => "Skaffold",
            Self::Tilt => "Tilt",
            Self::Helm => "Helm",
        }
    }

    pub fn is_installed(self) -> bool {
        self == Self::Devloop || find_tool(&self.name().to_lowercase()).is_some()
    }

    pub fn command(self, project: &Project, arguments: &str) -> Command {
        if self == Self::Devloop {
            return project.program(std::path::absolute(&OPTIONS.binary).unwrap(), arguments);
        }
        let settings = project.home.join(".skaffold");
        if !settings.exists() {
            let silent = "global: {collect-metrics: false, survey: {disable-prompt: true}}";
            fs_err::create_dir(&settings).unwrap();
            fs_err::write(settings.join("config"), silent).unwrap();
        }
        let mut command = project.program(self.name().to_lowercase(), arguments);
        command.envs([
            ("SKAFFOLD_UPDATE_CHECK", "false"),
            ("SKAFFOLD_INTERACTIVE", "false"),
            ("TILT_DISABLE_ANALYTICS", "1"),
            ("HTTPS_PROXY", &DEAD_END),
            ("HTTP_PROXY", &DEAD_END),
        ]);
        command
    }

    /// Runs it to its end, and expects success.
    pub fn timed(self, project: &Project, arguments: &str) -> (Sample, Run) {
        let mut command = self.command(project, arguments);
        let started = Instant::now();
        let run = command.start().finish_within(LONGEST_RUN);
        (Sample::time(started.elapsed()), run.succeeds())
    }

    fn version(self) -> String {
        let arguments = match self {
            Self::Kubectl => "version --client",
            _ => "version",
        };
        let printed = self.command(&Project::new(), arguments).run().stdout;
        let number = regex::Regex::new(r"\d+\.\d+\.\d+").unwrap();
        let number = number.find(&printed).map_or("", |found| found.as_str());
        format!("{} {number}", self.name()).trim_end().to_owned()
    }
}

/// A web proxy that hangs up, so that a peer's update check goes nowhere. Loopback bypasses it.
static DEAD_END: LazyLock<String> = LazyLock::new(|| {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    url
});

/// A project that reaches the cluster through the proxy, with kubectl's caches warm.
pub fn proxied_project(cluster: &Cluster) -> (Project, Proxy) {
    let project = Project::on(cluster);
    let proxy = project.proxy();
    Tool::Kubectl.timed(&project, "get configmaps");
    (project, proxy)
}

/// Resident memory.
pub fn memory_of(process: u32) -> Sample {
    let mut ps = tool("ps");
    let kilobytes = ps.args(["-o", "rss=", "-p", &process.to_string()]).run();
    Sample::megabytes(kilobytes.stdout.trim().parse::<f64>().unwrap() * 1024.0 / 1e6)
}

/// The versions and the hardware, as a sentence.
pub fn setting() -> String {
    let installed = Tool::value_variants().iter().filter(|it| it.is_installed());
    let versions: Vec<_> = installed.map(|tool| tool.version()).collect();
    let server = Project::with_cluster().kubectl("get --raw /version").json();
    let server = server["gitVersion"].as_str().unwrap_or_default();
    let cpu = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = cpu.lines().find(|line| line.starts_with("model name"));
    let model = model.and_then(|line| line.split_once(": "));
    let unoptimised = if OPTIONS.binary.to_string_lossy().contains("/debug/") {
        " This devloop was not an optimised build."
    } else {
        ""
    };
    format!(
        "Measured with {} and Kubernetes {}, on {} cores ({}, {}).{unoptimised}",
        versions.join(", "),
        server.split('-').next().unwrap_or_default(),
        std::thread::available_parallelism().unwrap(),
        model.map_or(std::env::consts::ARCH, |(_, model)| model),
        std::env::consts::OS,
    )
}
