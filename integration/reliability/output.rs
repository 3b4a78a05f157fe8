//! A closed pipe, a closed terminal and a full disk.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use super::shop::{RUN, Shop};
use crate::support::{DEVLOOP, Exec, Project, Run, eventually, eventually_some};

/// Runs a line of shell in which `devloop` is the program under test.
fn shell(project: &Project, line: &str) -> Run {
    let script = format!(r#"devloop() {{ "$0" "$@"; }}; {line}"#);
    project.program("sh", "-c").args([&script, &*DEVLOOP]).run()
}

/// Every write to a file fails, as on a full disk.
fn without_space(project: &Project, arguments: &str) -> Run {
    shell(
        project,
        &format!("trap '' XFSZ; ulimit -f 0; devloop {arguments}"),
    )
}

fn into_closed_pipe(mut command: Command) -> Option<i32> {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    command.stdout(writer.try_clone().unwrap()).stderr(writer);
    command.status().unwrap().code()
}

#[test]
fn a_closed_pipe_stops_neither_a_deploy_nor_a_delete() {
    let shop = Shop::new();
    assert_eq!(into_closed_pipe(shop.command(RUN)), Some(0));
    shop.expect_deployed("with a closed pipe");
    assert_eq!(
        into_closed_pipe(shop.command("delete --events json -v debug")),
        Some(0)
    );
    shop.expect_deleted("with a closed pipe");
}

#[test]
fn printing_into_a_closed_pipe_is_no_fault() {
    let shop = Shop::new();
    for arguments in [
        "render",
        "diagnose",
        "plan",
        "--help",
        "version",
        "man",
        "completion bash",
    ] {
        assert_eq!(
            into_closed_pipe(shop.command(arguments)),
            Some(0),
            "{arguments}"
        );
    }
}

#[test]
fn dev_cleans_up_when_its_terminal_closes() {
    let shop = Shop::new();
    let terminal = nix::pty::openpty(None, None).unwrap();
    // A copy is closed on exec, so devloop does not hold its own terminal open.
    let window = terminal.master.try_clone().unwrap();
    drop(terminal.master);
    let end = || Stdio::from(terminal.slave.try_clone().unwrap());
    let mut command = shop.command("dev --status-check=false --allow-context .*");
    command
        .env("TERM", "xterm")
        .stdin(end())
        .stdout(end())
        .stderr(end());
    // SAFETY: both calls are allowed between fork and exec.
    unsafe {
        command.pre_exec(|| {
            nix::unistd::setsid()?;
            nix::libc::ioctl(0, nix::libc::TIOCSCTTY as _, 0);
            Ok(())
        });
    }
    let mut dev = command.spawn().unwrap();
    eventually("the deploy", || shop.exists("configmap/settings"));
    drop(window);
    let status = eventually_some("dev to end", || dev.try_wait().unwrap());
    assert!(matches!(status.code(), Some(0 | 130)), "{status}");
    shop.expect_deleted("after the terminal closed");
}

#[test]
#[cfg(target_os = "linux")]
fn a_result_that_cannot_be_written_is_an_error_but_progress_is_not() {
    let shop = Shop::new();
    shell(&shop, "devloop render >/dev/full")
        .fails()
        .says("No space left");
    shop.devloop("render --output /dev/full")
        .fails()
        .says("/dev/full")
        .says("No space left");
    shell(&shop, &format!("devloop {RUN} >/dev/full 2>&1")).succeeds();
    shop.expect_deployed("with a full log file");
}

#[test]
fn a_deploy_needs_no_disk_space() {
    let shop = Shop::new();
    without_space(&shop, RUN).succeeds();
    shop.expect_deployed("on a full disk");
    without_space(&shop, "delete").succeeds();
    shop.expect_deleted("on a full disk");
}

#[test]
fn a_full_disk_leaves_the_file_that_was_to_be_replaced() {
    let project = Project::new();
    let config =
        "apiVersion: skaffold/v2beta29\nkind: Config\ndeploy: {kubectl: {manifests: [a.yaml]}}\n";
    project
        .write("skaffold.yaml", config)
        .write("a.yaml", super::shop::config_map("a", "1"));
    project.write("rendered.yaml", "# yesterday's\n");
    project
        .devloop("config set --global default-repo example.com/old")
        .succeeds();
    let cases = [
        ("fix --overwrite", "skaffold.yaml"),
        ("render --output rendered.yaml", "rendered.yaml"),
        (
            "config set --global default-repo example.com/new",
            "../home/.skaffold/config",
        ),
    ];
    for (arguments, file) in cases {
        let before = project.read(file);
        without_space(&project, arguments)
            .fails()
            .says("File too large");
        assert_eq!(project.read(file), before, "{arguments}");
    }
}

#[test]
fn a_sandbox_on_a_full_disk_says_so_and_leaves_nothing() {
    let mut project = Project::new();
    let temporary = project.dir.clone();
    project.env("TMPDIR", &temporary);
    without_space(&project, "sandbox -- true")
        .fails()
        .says("File too large");
    assert_eq!(fs_err::read_dir(temporary).unwrap().count(), 0);
}
