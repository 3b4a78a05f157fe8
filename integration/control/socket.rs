//! How commands find their `dev`, and who may open its socket.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use nix::sys::signal::Signal;

use super::*;
use crate::support::Exec;

fn mode(path: &Path) -> u32 {
    fs_err::metadata(path).unwrap().permissions().mode() & 0o777
}

#[test]
fn it_is_found_from_any_folder_of_the_project_and_from_no_other_project() {
    let project = shop();
    project
        .write("deep/down/file", "")
        .write("nested/devloop.yaml", CONFIG);
    std::os::unix::fs::symlink(&project.dir, project.home.join("link")).unwrap();
    let _dev = start(&project, "");
    let socket = socket_of(&records(&project)[0]);
    assert_eq!(
        [mode(&socket), mode(socket.parent().unwrap())],
        [0o600, 0o700]
    );
    let run_in = |folder: PathBuf, command| project.command(command).current_dir(folder).run();
    run_in(project.path("deep/down"), "wait").succeeds();
    run_in(project.home.join("link/k8s"), "wait").succeeds();
    run_in(project.home.clone(), "wait -f link/devloop.yaml").succeeds();
    run_in(project.path("nested"), "stop")
        .exits(1)
        .says("no `devloop dev` is running");
    project.devloop("wait").succeeds();
}

#[test]
fn a_long_home_and_a_killed_dev_do_no_harm() {
    let mut project = shop();
    project.home = project.home.join("long-".repeat(30));
    fs_err::create_dir(&project.home).unwrap();
    let killed = start(&project, "");
    let socket = socket_of(&records(&project)[0]);
    assert_eq!(mode(socket.parent().unwrap()), 0o700);
    killed.signal(Signal::SIGKILL);
    killed.finish();
    assert_eq!(
        project.devloop("status -o json").succeeds().json()["source"],
        "cluster"
    );
    assert!(records(&project).is_empty() && !socket.parent().unwrap().exists());
    start(&project, "").stop().never_says("already running");
}

#[test]
fn a_second_dev_on_the_same_deployment_says_where_the_first_runs() {
    let project = shop();
    project.kubectl("create namespace @ID@-other").succeeds();
    let first = start(&project, "");
    let mut elsewhere = start(&project, "-n @ID@-other");
    assert!(!elsewhere.output().contains("already running"));
    project.devloop("wait").exits(1).says("more than one");
    project.devloop("stop -n @ID@-other").succeeds();
    elsewhere.finish().succeeds();

    let place = format!("process {}, in {}", first.id(), project.dir.display());
    start(&project, "")
        .stop()
        .says("is already running")
        .says(&place);
}

#[test]
fn a_dev_of_another_format_version_is_named_and_left_alone() {
    let project = shop();
    let _dev = start(&project, "");
    let file = &records(&project)[0];
    let text = fs_err::read_to_string(file).unwrap();
    fs_err::write(file, text.replace(r#""version":1"#, r#""version":2"#)).unwrap();
    project
        .devloop("stop")
        .exits(1)
        .says("another version of devloop");
    assert!(file.exists());
}
