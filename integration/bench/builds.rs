//! Builds with nothing to do: ten cached artifacts, and `dev` at rest on a large tree.

use std::time::Duration;

use crate::dev::IDLE;
use crate::fixtures::{config_map, yaml};
use crate::images::{can_build, write_artifact, write_config};
use crate::results::Sample;
use crate::support::{Docker, Exec, Project};
use crate::tools::Tool::{Devloop, Skaffold};
use crate::tools::memory_of;
use crate::{Bench, repeats, sized};

const IDLE_TIME: Duration = Duration::from_secs(5);

pub fn cached(bench: &mut Bench) {
    if !can_build() {
        return;
    }
    let mut project = Project::new();
    let _docker = Docker::for_project(&mut project);
    let artifacts: Vec<_> = (0..sized(10))
        .map(|number| write_artifact(&project, &format!("app{number}")))
        .collect();
    write_config(&project, &artifacts, &[]);
    bench.each(&[Devloop, Skaffold], |results, tool| {
        tool.timed(&project, "build");
        for _ in repeats() {
            let (time, run) = tool.timed(&project, "build --quiet");
            assert_eq!(
                run.json()["builds"].as_array().unwrap().len(),
                artifacts.len()
            );
            results.add("Cached build of ten artifacts", None, tool, time);
        }
    });
}

/// 100,000 files, of which `.dockerignore` leaves 2,000.
pub fn idle(bench: &mut Bench) {
    if !can_build() || !cfg!(target_os = "linux") {
        return;
    }
    let mut project = Project::with_cluster();
    let _docker = Docker::for_project(&mut project);
    let artifact = write_artifact(&project, "app");
    project
        .write("app/.dockerignore", "node_modules")
        .write(".gitignore", "node_modules");
    for file in 0..sized(100_000) {
        let top = if file < sized(2000) {
            "src"
        } else {
            "node_modules"
        };
        project.write_bytes(
            &format!("app/{top}/{}/{}/{file}.js", file / 1000, file / 20),
            "",
        );
    }
    project.write("settings.yaml", yaml(&[config_map("settings")]));
    write_config(&project, &[artifact], &["settings.yaml"]);
    bench.each(&[Devloop, Skaffold], |results, tool| {
        let mut dev = tool.command(&project, "dev --status-check=false").start();
        dev.wait_for(IDLE);
        std::thread::sleep(Duration::from_secs(1));
        let before = cpu_time(dev.id());
        std::thread::sleep(IDLE_TIME);
        let spent = Sample::time(cpu_time(dev.id()).saturating_sub(before));
        results.add("Idle on 100,000 files: CPU time in 5 s", None, tool, spent);
        results.add(
            "Idle on 100,000 files: memory",
            None,
            tool,
            memory_of(dev.id()),
        );
        results.add(
            "Idle on 100,000 files: folders watched",
            None,
            tool,
            Sample::count(watches(dev.id())),
        );
        dev.stop();
    });
}

/// The text of `file` in each entry of a folder of the process's part of /proc.
fn read_each(process: u32, folder: &str, file: &str) -> Vec<String> {
    let entries = fs_err::read_dir(format!("/proc/{process}/{folder}"))
        .unwrap()
        .flatten();
    entries
        .filter_map(|entry| {
            std::fs::read_to_string(format!("{}{file}", entry.path().display())).ok()
        })
        .collect()
}

pub fn cpu_time(process: u32) -> Duration {
    let threads = read_each(process, "task", "/schedstat");
    let nanoseconds = threads
        .iter()
        .filter_map(|line| line.split(' ').next()?.parse::<u64>().ok());
    Duration::from_nanos(nanoseconds.sum())
}

fn watches(process: u32) -> usize {
    read_each(process, "fdinfo", "")
        .concat()
        .matches("inotify wd:")
        .count()
}
